import numpy as np
import pytest
from scipy.optimize import minimize

import ratedist as rd


def blocks(seed, n_x=3, n_y=2):
    factor = np.random.default_rng(seed).normal(size=(n_x + n_y, 7))
    joint = factor @ factor.T
    return joint[:n_x, :n_x], joint[n_x:, n_x:], joint[:n_x, n_x:]


def plane(projection, cov_x, cov_y, cov_xy):
    """I(X;T) and I(T;Y) of T = projection·X + noise, from determinants."""
    residual = cov_x - cov_xy @ np.linalg.solve(cov_y, cov_xy.T)
    total, left = (
        np.linalg.slogdet(projection @ cov @ projection.T + np.eye(len(projection)))[1] / 2
        for cov in (cov_x, residual)
    )
    return total, total - left


@pytest.mark.parametrize("beta", [0.5, 3, 40])
def test_the_projection_attains_the_minimum_over_linear_encoders(beta):
    covariances = blocks(0)
    found = rd.gaussian_bottleneck(*covariances, beta, unit="nats")
    assert plane(found.projection, *covariances) == pytest.approx(
        (found.complexity, found.relevance)
    )
    direct = minimize(
        lambda a: np.dot(plane(a.reshape(3, 3), *covariances), [1, -beta]), np.eye(3).ravel()
    )
    assert found.objective == pytest.approx(direct.fun, abs=1e-6)


def test_reference_values(reference):
    case = reference["ib_gaussian"]
    betas = [point["beta"] for point in case["points"]]
    found = rd.gaussian_bottleneck(case["cov_x"], case["cov_y"], case["cov_xy"], betas, unit="nats")
    for name in ("complexity", "relevance", "objective", "active_dimensions"):
        assert getattr(found, name) == pytest.approx([point[name] for point in case["points"]])
    assert found.transitions == pytest.approx(case["critical_betas"])
    assert found.information == pytest.approx(case["mutual_information"])


def test_units_and_repeated_coordinates_change_nothing():
    cov_x, cov_y, cov_xy = blocks(1)
    change = np.diag([1e-8, 1, 1e8])[[0, 1, 2, 2]]
    changed = rd.gaussian_bottleneck(change @ cov_x @ change.T, cov_y, change @ cov_xy, 9)
    assert changed.objective == pytest.approx(rd.gaussian_bottleneck(*blocks(1), 9).objective)


def test_scalars_in_bits():
    assert rd.gaussian_bottleneck(1, 1, 0.5**0.5, 5).complexity == pytest.approx(1)
    assert rd.gaussian_bottleneck(1, 1, 0, 5).objective == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, 1, 1.5, 2), "joint covariance.*not positive"),
        ((1, 1, 1, 2), "infinite"),
        ((-1, 1, 0, 2), "cov_x is not positive"),
        (([[1, 0.5], [0, 1]], 1, [0, 0], 2), "symmetric"),
        ((np.eye(3), np.eye(2), np.zeros((2, 3)), 2), r"shape \(3, 2\)"),
        ((1, 1, 0.5, -2), "beta is -2"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        rd.gaussian_bottleneck(*arguments)
