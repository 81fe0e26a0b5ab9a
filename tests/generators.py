"""The nine generators, each with a density and a range of points inside its domain."""

import pytest
from scipy import stats

import ratedist as rd

NINE = [
    pytest.param("half-squared", stats.triang(0.3, -1, 3), id="half-squared"),
    pytest.param("i-divergence", stats.gamma(4), id="i-divergence"),
    pytest.param("logistic", stats.beta(2, 3), id="logistic"),
    pytest.param("itakura-saito", stats.lognorm(0.5), id="itakura-saito"),
    pytest.param("hellinger", stats.beta(3, 2, -1, 2), id="hellinger"),
    pytest.param(rd.QuasiNorm(0.5), stats.uniform(0.5, 3), id="quasi-norm"),
    pytest.param(rd.PNorm(3), stats.uniform(-1, 3), id="p-norm"),
    pytest.param("exponential", stats.uniform(-1, 2), id="exponential"),
    pytest.param("inverse", stats.uniform(1, 2), id="inverse"),
]
