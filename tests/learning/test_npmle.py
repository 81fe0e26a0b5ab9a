import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import ratedist as rd
from tests.learning.test_mixture import DAYS, NOTICES


def test_the_death_notices_want_an_atom_at_zero():
    law = rd.npmle(rd.Source(NOTICES[:, 0], DAYS), "poisson")
    assert law.log_likelihood == pytest.approx(-1989.927105, abs=1e-6)
    assert (law.status, len(law.atoms)) == ("optimal", 3)
    assert law.gap <= 1e-6
    assert_allclose([law.atoms[0], law.weights[0]], [0, 0.0067], atol=1e-4)


def test_published_data_sets(data):
    saxony, galaxies, tacks, norberg = (
        pd.read_csv(data / f"{name}.csv") for name in ("saxony", "galaxies", "tacks", "norberg")
    )
    laws = {
        -12490.769788: rd.npmle(rd.Source(saxony.boys, saxony["count"]), rd.Binomial(12)),
        -199.342362: rd.npmle(galaxies.velocity / 1000, rd.Gaussian(1)),
        -640.275681: rd.npmle(tacks.up, "binomial", trials=tacks.trials),
        -140.290960: rd.npmle(norberg.deaths, "poisson", exposure=norberg.exposure / 344),
    }
    assert_allclose([law.log_likelihood for law in laws.values()], list(laws), rtol=0, atol=1e-6)
    assert [len(law.atoms) for law in laws.values()] == [4, 6, 3, 5]
    assert max(law.gap for law in laws.values()) <= 1e-6


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("family", "option", "law"),
    [
        ("poisson", "exposure", lambda mean, known: stats.poisson(mean * known)),
        ("binomial", "trials", lambda mean, known: stats.binom(known, mean)),
        ("gaussian", "variance", lambda mean, known: stats.norm(mean, (known / 400) ** 0.5)),
    ],
)
def test_the_gap_is_lindsays_bound_on_a_fine_grid(family, option, law, seed):
    rng = np.random.default_rng(seed)
    known = rng.integers(option == "variance", 20, 80)  # some have no trials or exposure
    x = law(rng.beta(0.5, 0.8, 80), known).rvs(random_state=rng)
    fit = rd.npmle(x, family, **{option: known / 400 if option == "variance" else known})

    def likelihoods(means):
        laws = law(means, known[:, None])
        return (laws.pdf if family == "gaussian" else laws.pmf)(x[:, None])

    joint = fit.weights * likelihoods(fit.atoms)
    marginal = joint.sum(axis=1)
    grid = np.linspace(*{"poisson": (0, 3), "binomial": (0, 1), "gaussian": (-1, 2)}[family], 3001)
    gradient = (likelihoods(grid) / marginal[:, None]).mean(axis=0)
    assert 80 * np.log(gradient.max()) <= fit.gap + 1e-11 <= 1e-6
    assert fit.log_likelihood == pytest.approx(np.log(marginal).sum(), rel=1e-11)
    assert_allclose(fit.posterior_means, joint @ fit.atoms / marginal, atol=1e-10)


def test_it_is_the_solution_at_the_familys_slope():
    source = rd.Source(np.random.default_rng(0).gamma(2, size=60))
    law = rd.npmle(source, rd.Gamma(6))
    solution = rd.solve(source, "itakura-saito", beta=6, tol=1e-9)
    assert_allclose(law.atoms, solution.reproduction, rtol=1e-4)


def test_one_value_needs_one_atom():
    law = rd.npmle([0, 0, 0], "poisson")
    assert (law.atoms.tolist(), law.log_likelihood, law.status) == ([0], 0, "optimal")


@pytest.mark.parametrize(
    ("family", "options", "message"),
    [
        ("gaussian", {}, r"Gaussian\(variance\)"),
        (rd.Gaussian(1), {"variance": 2}, "twice"),
        ("gaussian", {"variance": [1, 0, 1]}, r"variance\[1\] is 0"),
        ("poisson", {"trials": 5}, "takes exposure="),
        ("poisson", {"exposure": [1, 2]}, "3 observations"),
        ("poisson", {"exposure": [1, 0, 1]}, r"exposure\[1\] is 0"),
        ("binomial", {"trials": [3, 3, 3]}, "more successes"),
    ],
)
def test_bad_input_is_named(family, options, message):
    with pytest.raises(ValueError, match=message):
        rd.npmle([0, 2, 5], family, **options)
