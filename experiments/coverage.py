"""How often do a population's 95% limits hold the truth?

    python -m experiments.coverage [--repeats 200] [--samples 1000]

Each repeat draws fresh samples. The truth is `ratedist.solve` on the distribution itself, which
for the normal and the gamma is a closed form.
"""

import argparse

import numpy as np
from scipy import stats

import ratedist as rd

CASES = {
    "normal, squared error": (stats.norm(), "squared", [1, 8]),
    "uniform, squared error": (stats.uniform(), "squared", [10, 80]),
    "gamma(3), Itakura–Saito": (stats.gamma(3), "itakura-saito", [6, 40]),
    "exponential, squared error": (stats.expon(), "squared", [0.05, 2]),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--repeats", type=int, default=200)
    parser.add_argument("--samples", type=int, default=1000)
    options, rng = parser.parse_args(), np.random.default_rng(2027)
    print("| Source | β | Limits held | Mean width (nats) |\n|---|--:|--:|--:|")
    for name, (law, distortion, betas) in CASES.items():
        truth = rd.curve(law, distortion, betas=betas, unit="nats").objectives
        draws = law.rvs((options.repeats, options.samples), random_state=rng)
        bands = [rd.estimate_curve(x, distortion, betas=betas, unit="nats") for x in draws]
        lower, upper = np.array([(band.lower, band.upper) for band in bands]).swapaxes(0, 1)
        held, widths = ((lower <= truth) & (truth <= upper)).mean(0), (upper - lower).mean(0)
        for beta, share, width in zip(betas, held, widths, strict=True):
            print(f"| {name} | {beta} | {share:.1%} | {width:.3f} |")


if __name__ == "__main__":
    main()
