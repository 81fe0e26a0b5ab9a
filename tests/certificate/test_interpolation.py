"""The bound from a Chebyshev interpolant, against a dense grid refined by Brent's method."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import logsumexp

import ratedist as rd
from ratedist.certificate.interpolation import by_interpolation
from ratedist.core.points import WeightedPoints
from ratedist.geometry.quadratic import Mahalanobis


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_is_true_and_tight(seed):
    rng = np.random.default_rng(seed)
    n, beta = rng.integers(2, 200), 10 ** rng.uniform(-2, 1.5)
    x, scales = np.sort(rng.normal(size=n)) + rng.choice([0, 30]), 10 ** rng.uniform(-1, 1, n)
    log_weights = rng.normal(size=n) * rng.choice([0.1, 5])

    def log_c(y):
        return logsumexp(log_weights - beta * scales * np.subtract.outer(y, x) ** 2, axis=-1)

    grid = np.linspace(x[0], x[-1], 3000)
    best, step = grid[log_c(grid).argmax()], grid[1] - grid[0]
    options = {"bounds": (-step, step), "options": {"xatol": 1e-12}}
    height = -minimize_scalar(lambda t: -log_c(best + t), **options).fun
    data = WeightedPoints(x[:, None], np.full(n, 1 / n), rd.divergence("squared"), scales)
    bound, found, place = by_interpolation(data, beta, log_weights - height, 1e-10)
    assert 0 <= bound <= 1e-9
    assert found == pytest.approx(log_c(place[0]) - height, abs=1e-11)
    assert 1 <= by_interpolation(data, beta, log_weights - height + 1, 1e-10)[0] <= 1 + 1e-9


def test_other_divergences_and_very_narrow_kernels_are_left_to_the_boxes():
    x, p = np.array([[1.0], [2.0]]), np.full(2, 0.5)
    for name, beta in [("itakura-saito", 1.0), ("squared", 1e12)]:
        data = WeightedPoints(x, p, rd.divergence(name))
        assert by_interpolation(data, beta, np.log(p), 1e-7) is None


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_on_a_plane_is_true_and_tight(seed):
    rng = np.random.default_rng(seed)
    n, beta, form = rng.integers(40, 200), 10 ** rng.uniform(-2, 0.3), rng.uniform(0.1, 1, 2)
    x, scales = rng.normal(size=(n, 2)) + rng.choice([0, 9], 2), rng.uniform(0.3, 2, n)
    log_weights = rng.normal(size=n) * rng.choice([0.1, 5])

    def logits(y):
        return log_weights - beta * scales * ((y[:, None] - x) ** 2 @ form)

    y = x
    for _ in range(1000):  # the mean shift, from every point
        pulls = scales * np.exp(logits(y))
        y = pulls @ x / pulls.sum(axis=1, keepdims=True)
    height = logsumexp(logits(y), axis=1).max()
    data = WeightedPoints(x, np.full(n, 1 / n), Mahalanobis(np.diag(form)), scales)
    bound, found, place = by_interpolation(data, beta, log_weights, 1e-9)
    assert height <= bound <= height + 1e-9
    assert found == pytest.approx(logsumexp(logits(place[None])), abs=2e-10)
