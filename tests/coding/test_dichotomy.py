import math

import pytest
from scipy import stats

import ratedist as rd

PAIR = stats.multivariate_normal([0, 0], [[2, 1], [1, 2]])  # principal variances 3 and 1


@pytest.mark.parametrize(
    ("source", "distortion", "beta", "expected"),
    [
        (stats.norm(), "squared", 2, "tight"),
        (stats.norm(), "squared", 0.49, "finite"),
        (stats.gamma(3), "itakura-saito", 4, "tight"),
        (stats.gamma(3), "itakura-saito", 2.9, "finite"),
        (stats.uniform(-1, 2), "half-squared", 30, "finite"),
        (stats.gennorm(4), "squared", 5, "finite"),
        (stats.norm(), rd.PNorm(1.5), 3, "finite"),
        (stats.nbinom(3, 1 / 3), "i-divergence", 1, "tight"),
        (stats.laplace(), "absolute", 2, "tight"),
        (PAIR, "squared", 0.16, "finite"),
        (PAIR, "squared", 0.3, "neither"),
        (PAIR, "squared", 1, "tight"),
        # Each of these needs infinitely many atoms, however few the quadrature shows.
        (stats.laplace(), "half-squared", 1e-3, "neither"),
        (stats.laplace(), "half-squared", 2, "neither"),
        (stats.t(3), "squared", 0.1, "neither"),
        (stats.uniform(), "itakura-saito", 3, "neither"),
        (stats.poisson(3), "i-divergence", 1.01, "neither"),
        (stats.poisson(3), "squared", math.inf, "neither"),
        (stats.poisson(3), "i-divergence", 0.9, "finite"),
        (stats.poisson(3), "hamming", 2, "finite"),
        (rd.Source([0, 1], [7, 3]), "logistic", 1, "tight"),
        (rd.Source([0.1, 0.5, 2.0]), "squared", 3, "finite"),
        ([0.7, 0.3], "hamming", 2, "tight"),
        ([0.7, 0.3], "hamming", 1e-12, "finite"),
    ],
)
def test_regime(source, distortion, beta, expected):
    assert rd.solve(source, distortion, beta=beta).regime == expected


def test_a_fixed_alphabet_is_finite():
    assert rd.solve(stats.laplace(), "squared", beta=1, reproduction=[-1, 1]).regime == "finite"
