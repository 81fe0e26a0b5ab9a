"""How often do the NPMLE's 90% intervals hold each observation's own mean?

    python -m experiments.interval_coverage [--repeats 20] [--samples 500]

Each repeat draws fresh means from the prior, and one observation for each. Lengths are compared
with those of the textbook intervals that use no prior: exact for a Gaussian or gamma, Garwood's
for a Poisson count, and Clopper and Pearson's for a binomial.
"""

import argparse
from functools import partial

import numpy as np
from scipy import stats

import ratedist as rd

TAILS = np.array([[0.05], [0.95]])


def gaussian(means, rng, n_precise=0):
    variance = rng.uniform(0.5, 1.5, len(means))
    variance[:n_precise] *= 1e-4
    x = rng.normal(means, variance**0.5)
    return rd.npmle(x, "gaussian", variance=variance), stats.norm(x, variance**0.5).ppf(TAILS)


def poisson(means, rng):
    x = rng.poisson(means)
    return rd.npmle(x, "poisson"), np.nan_to_num(stats.gamma([x, x + 1]).ppf(TAILS))


def binomial(means, rng):
    trials = rng.integers(5, 60, len(means))
    x = rng.binomial(trials, means)
    limits = stats.beta([x, x + 1], [trials - x + 1, trials - x]).ppf(TAILS)
    return rd.npmle(x, "binomial", trials=trials), np.where(np.isnan(limits), [[0], [1]], limits)


def gamma(means, rng):
    x = rng.gamma(4, means / 4)
    return rd.npmle(x, rd.Gamma(4)), 4 * x / stats.gamma(4).isf(TAILS)


CASES = {
    "Gaussian; normal prior": (gaussian, lambda rng, n: rng.normal(0, 1, n)),
    "Gaussian; normal prior, 10 times as wide": (gaussian, lambda rng, n: rng.normal(0, 10, n)),
    "Gaussian, five errors 100 times smaller; normal prior": (
        partial(gaussian, n_precise=5),
        lambda rng, n: rng.normal(0, 1, n),
    ),
    "Gaussian; Laplace prior": (gaussian, lambda rng, n: rng.laplace(0, 1, n)),
    "Gaussian; 90% zeros": (gaussian, lambda rng, n: rng.normal(0, 3, n) * (rng.random(n) < 0.1)),
    "Gaussian; two points": (gaussian, lambda rng, n: rng.choice([-2.0, 2.0], n)),
    "Poisson; gamma prior": (poisson, lambda rng, n: rng.gamma(2, 2, n)),
    "Poisson; rare events": (poisson, lambda rng, n: rng.gamma(1, 0.5, n)),
    "Poisson; half zeros": (poisson, lambda rng, n: rng.choice([0.0, 4.0], n)),
    "binomial; beta prior": (binomial, lambda rng, n: rng.beta(2, 6, n)),
    "gamma; log-normal prior": (gamma, lambda rng, n: rng.lognormal(0, 0.7, n)),
}


def trial(case, n, seed):
    """The share of the means that are covered, and the mean length over that without a prior."""
    observe, prior = CASES[case]
    rng = np.random.default_rng(seed)
    law, plain = observe(means := prior(rng, n), rng)
    low, high = law.interval(0.9)
    return np.mean((low <= means) & (means <= high)), (high - low).sum() / np.ptp(
        plain, axis=0
    ).sum()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=20)
    parser.add_argument("--samples", type=int, default=500)
    options = parser.parse_args()
    print(
        "| Noise and prior | Covered | In the worst repeat | Relative length |\n|---|---|---|---|"
    )
    for case in CASES:
        trials = [trial(case, options.samples, seed) for seed in range(options.repeats)]
        covered, length = np.transpose(trials)
        print(f"| {case} | {covered.mean():.1%} | {covered.min():.1%} | {length.mean():.2f} |")


if __name__ == "__main__":
    main()
