import numpy as np
import pytest
from scipy import integrate

import ratedist as rd


def mass(div, gamma, y, low, high):
    def density(x):
        x = x[..., None]
        return np.exp(div.log_normaliser(x, gamma) - gamma * div.between(x, np.array([y])))

    return integrate.tanhsinh(density, [low, y], [y, high], rtol=1e-11, minlevel=5).integral.sum()


@pytest.mark.parametrize("gamma", [0.3, 4, 300, 1e6])
@pytest.mark.parametrize(
    "div", ["squared", "half-squared", "itakura-saito", "inverse", "exponential"]
)
def test_exact_normalisers_give_a_density(div, gamma):
    div = 2 * rd.divergence(div)
    assert div.normaliser_is_exact
    assert mass(div, gamma, 0.7, div.domain.low, np.inf) == pytest.approx(1, abs=1e-8)


@pytest.mark.parametrize("gamma", [0.3, 4, 3000])
@pytest.mark.parametrize("p", [0.25, 0.5, 0.9])
def test_the_quasi_norms_law_lacks_only_its_atom_at_zero(p, gamma):
    expected = -np.expm1(-gamma * (1 - p) * 0.7**p)
    assert mass(rd.QuasiNorm(p), gamma, 0.7, 0, np.inf) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("gamma", [0.3, 4, 300])
def test_admissible_normalisers(gamma):
    r = gamma / 0.8
    expected = np.expm1(-0.4 * r) * np.expm1(-1.6 * r)
    assert mass(rd.divergence("hellinger"), gamma, 0.6, -1, 1) == pytest.approx(expected, rel=1e-8)
    for name, high in [("i-divergence", np.inf), ("logistic", 1)]:
        assert min(gamma / 5, 0.8) < mass(rd.divergence(name), gamma, 0.6, 0, high) < 1 + 1e-10


@pytest.mark.parametrize(
    ("name", "lattice", "n", "y"),
    [
        ("i-divergence", np.arange(200.0)[:, None], 1, [3.3]),
        ("i-divergence", np.arange(200.0)[:, None] / 3, 3, [3.3]),
        ("geometric", np.arange(900.0)[:, None] / 2, 2, [3.3]),
        ("logistic", np.arange(8)[:, None] / 7, 7, [0.2]),
        ("kl", np.array([[k, 5 - k] for k in range(6)]) / 5, 5, [0.2, 0.8]),
    ],
)
def test_lattice_normalisers_are_exact_at_one_slope_and_safe_at_all(name, lattice, n, y):
    div = rd.divergence(name)
    for gamma in n * np.array([0.3, 1, 4]):
        logs = div.log_lattice_normaliser(lattice, gamma)
        if gamma >= n or logs is not None:
            total = np.exp(logs - gamma * div(lattice, y)).sum()
            assert total == pytest.approx(1, abs=1e-12) if gamma == n else total < 1
    assert div.log_lattice_normaliser(lattice / np.pi, n) is None
