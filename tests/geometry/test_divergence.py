import json
import math
import pickle

import mpmath as mp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize, minimize_scalar

import ratedist as rd
from ratedist.geometry import registry
from ratedist.geometry.domain import REAL
from ratedist.geometry.separable import Separable
from tests.geometry.cases import DIVERGENCES, SCALAR, inside

every = pytest.mark.parametrize("div", DIVERGENCES.values(), ids=DIVERGENCES)
STEPS = [s * u for s in (1, -1) for u in (1e-15, 1e-12, 1e-8, 1e-4, 0.01, 0.09, 0.19, 0.3, 0.6)]


def pairs(div, centres):
    low, high = (end[0] for end in div.domain.bounds(1))
    for y in centres:
        for x in [y * (1 + u) for u in [*STEPS, 1.2, -2]] + centres:
            if low < x < high and x != y:
                yield float(x), float(y)


def exact(phi, grad, x, y):
    with mp.workdps(300):
        x, y = mp.mpf(x), mp.mpf(y)
        return float(phi(x) - phi(y) - (x - y) * grad(y)), float(grad(x) - grad(y))


@pytest.mark.parametrize("name", SCALAR)
def test_no_digits_are_lost_near_or_far(name):
    div, (_, phi, grad, centres) = DIVERGENCES[name], SCALAR[name]
    x, y = np.array(list(pairs(div, centres))).T[..., None]
    values, changes = np.array([exact(phi, grad, *p) for p in pairs(div, centres)]).T
    assert_allclose(div(x, y), values, rtol=2e-13)
    assert_allclose(div.natural(x, y)[:, 0], changes, rtol=2e-13)


@pytest.mark.parametrize(
    ("name", "phi", "grad", "domain"),
    [
        ("squared", np.square, lambda x: 2 * x, None),
        ("squared", lambda x: x * x + 1e3 * x - 7, lambda x: 2 * x + 1e3, None),
        ("i-divergence", lambda x: x * np.log(x) - x + 1, np.log, (0, np.inf)),
        ("itakura-saito", lambda x: -math.log(x), lambda x: -1 / x, "positive"),
        ("itakura-saito", lambda x: -np.sum(np.log(x)), lambda x: -1 / x, (0, None)),
        ("exponential", lambda x: np.exp(x).sum(axis=-1), np.exp, "real"),
    ],
)
def test_a_users_generator_keeps_its_digits(name, phi, grad, domain):
    div, (_, true_phi, true_grad, centres) = rd.Bregman(phi, grad, domain), SCALAR[name]
    points = list(pairs(div, centres[:3] if name != "itakura-saito" else centres[:2]))
    x, y = np.array(points).T[..., None]
    values, changes = np.array([exact(true_phi, true_grad, *p) for p in points]).T
    assert_allclose(div(x, y), values, rtol=1e-9)
    assert_allclose(div.natural(x, y)[:, 0], changes, rtol=1e-9)


def test_a_users_vector_generator_far_from_the_origin():
    A = np.array([[2, 0.5], [0.5, 1]])
    own = rd.Bregman(lambda x: x @ A @ x, lambda x: 2 * A @ x)
    step = np.array([0.25, -1.5])
    assert own(1e9 + step, [1e9, 1e9]) == pytest.approx(step @ A @ step, rel=1e-11)


@pytest.mark.parametrize(
    ("div", "x", "y", "expected"),
    [
        ("i-divergence", 0, 2, 2),
        ("i-divergence", 2, -0.0, np.inf),
        ("i-divergence", [1, 2], [2, 3], 2 - math.log(2) - 2 * math.log(1.5)),
        ("kl", [1, 0], [0.25, 0.75], math.log(4)),
        ("kl", [0.5, 0.5], [1, 0], np.inf),
        ("logistic", 0, 0.25, -math.log(0.75)),
        ("logistic", 1, 0.25, math.log(4)),
        ("logistic", 0.5, 1, np.inf),
        ("hellinger", 1, 0.6, 0.5),
        ("hellinger", -1, 1, np.inf),
        ("geometric", 0, 3, math.log(4)),
        ("geometric", 3, 0, np.inf),
        ("exponential", 0, -800, 1),
        (rd.QuasiNorm(0.5), 0, 4, 1),
        (rd.QuasiNorm(0.5), 4, 0, np.inf),
        (rd.PNorm(1.5), -4, 0, 8),
        (rd.Bregman(lambda x: x * np.log(x), lambda x: np.log(x) + 1, (0, None)), 0, 2, 2),
        (rd.Bregman(lambda x: x * np.log(x), lambda x: np.log(x) + 1, (0, None)), 2, 0, np.inf),
    ],
)
def test_values_on_the_edge(div, x, y, expected):
    div = rd.divergence(div)
    assert div(x, y) == pytest.approx(expected, rel=1e-14)
    assert div(x, x) == div(y, y) == 0


@every
def test_the_definition_and_its_derivatives(div):
    X, h = inside(9), 1e-6 * np.array([1, -2, 1])
    tangents = div.phi(X) + np.einsum("ijk,jk->ij", X[:, None] - X, div.grad(X))
    assert_allclose(div.pairwise(X), div.phi(X)[:, None] - tangents, atol=1e-12)
    assert_allclose(div.phi(X + h) - div.phi(X - h), 2 * div.grad(X) @ h, rtol=1e-6)
    assert_allclose(div.grad(X + h) - div.grad(X - h), 2 * div.hessian(X) @ h, rtol=1e-6)


@every
def test_terms_add_up(div):
    x, y = inside(8).reshape(2, 4, 3)
    assert div.terms(x, y).shape == (4, 3 if div.is_separable else 1)
    assert_allclose(div.terms(x, y).sum(axis=1), div(x, y), rtol=1e-14)


@every
def test_three_points(div):
    x, y, z = inside(30).reshape(3, 10, 3)
    corner = ((x - z) * (div.grad(y) - div.grad(z))).sum(axis=1)
    assert_allclose(div(x, y), div(x, z) + div(z, y) - corner, rtol=1e-9)


@every
def test_legendre_duality(div):
    x, y = inside(2)
    a, b = div.grad(x), div.grad(y)
    assert_allclose(div.inverse_grad(a), x, rtol=1e-10)
    assert div.conjugate(b) - div.conjugate(a) - (b - a) @ x == pytest.approx(div(x, y), rel=1e-9)


@pytest.mark.parametrize(
    ("name", "theta", "expected"),
    [
        ("squared", 3, 2.25),
        ("i-divergence", 2, math.exp(2)),
        ("kl", [0, 1], math.log(1 + math.e)),
        ("logistic", -40, math.exp(-40)),
        ("logistic", 800, 800),
        ("itakura-saito", -2, -1 - math.log(2)),
        ("itakura-saito", 1, np.inf),
        ("hellinger", 0.75, 1.25),
        ("exponential", 0, 0),
        ("exponential", -1, np.inf),
        ("inverse", -4, -4),
        ("geometric", -1, -math.log(1 - 1 / math.e)),
    ],
)
def test_conjugates(name, theta, expected):
    assert rd.divergence(name).conjugate(theta) == pytest.approx(expected, rel=1e-12, abs=0)


@every
def test_the_mean_is_the_best_centre(div):
    X, weights = inside(6), np.arange(1, 7)

    def cost(v):
        return weights @ div.between(X, np.exp(v) / np.exp(v).sum())

    best = np.exp(minimize(cost, np.zeros(3), tol=1e-7).x)
    assert_allclose(div.centroid(X, weights), best / best.sum(), atol=1e-4)


def test_the_mean_is_not_the_best_centre_for_absolute_error():
    X, absolute = np.array([0, 1, 2, 3, 50]), registry.as_distortion("absolute")
    best = minimize_scalar(lambda y: absolute.pairwise(X, [y]).sum(), bounds=(0, 50)).x
    assert best == pytest.approx(np.median(X), abs=1e-4)
    assert absolute.pairwise(X, [X.mean()]).sum() > absolute.pairwise(X, [best]).sum() + 20


@every
def test_two_centres_are_separated_by_a_hyperplane(div):
    X, (y1, y2) = inside(200), inside(2, seed=1)
    normal, offset = div.bisector(y1, y2)
    assert_allclose(X @ normal - offset, div(X, y1) - div(X, y2), atol=1e-10)


@pytest.mark.parametrize("name", ["squared", "i-divergence", "itakura-saito"])
def test_wide_matrices_keep_their_digits(name):
    div, rng = rd.divergence(name), np.random.default_rng(0)
    X = np.vstack([1e9 + rng.random((10, 6)), rng.random((10, 6)) + 1e-3])
    X[3, 2] *= name == "itakura-saito"
    assert_allclose(div.pairwise(X), div(X[:, None], X), rtol=1e-13)


def test_a_new_divergence_needs_only_its_generator_gradient_and_domain():
    class Cosh(Separable):
        name, domain = "cosh", REAL
        value, slope = staticmethod(np.cosh), staticmethod(np.sinh)

    assert Cosh()(2 + 2**-30, 2) == pytest.approx(math.cosh(2) * 2**-61, rel=1e-9, abs=0)
    assert Cosh().inverse_grad(3) == pytest.approx(math.asinh(3), rel=1e-15)
    assert Cosh().hessian(2) == pytest.approx(math.cosh(2), rel=1e-11)


@every
def test_divergences_survive_pickling_and_saving(div):
    assert pickle.loads(pickle.dumps(div)) == div
    assert div != 2 * div
    if isinstance(div, rd.Bregman):
        assert registry.describe(np.float64(2) * div) is None
    else:
        assert registry.rebuild(json.loads(json.dumps(registry.describe(div)))) == div


def test_distortions_that_are_not_bregman():
    X, Y = [[0, 1], [2, 2]], [[0, 3]]
    assert registry.as_distortion("hamming").pairwise(X, Y).tolist() == [[1], [1]]
    assert registry.as_distortion("absolute").pairwise(X, Y).tolist() == [[2], [3]]
    largest = registry.as_distortion(lambda x, y: np.abs(x - y).max())
    assert largest.pairwise(X, Y).tolist() == [[2], [2]]
    one_sided = registry.as_distortion(lambda x, y: x - y if x >= y else np.inf)
    assert one_sided.pairwise([0, 2]).tolist() == [[0, np.inf], [2, 0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rd.divergence("itakura_saito"), "did you mean 'itakura-saito'"),
        (lambda: rd.divergence("hamming"), "not a Bregman divergence"),
        (lambda: rd.divergence("kl")([1, 2], [2, 3]), "simplex.*i-divergence"),
        (lambda: rd.divergence("itakura-saito")([1, 0], 1), r"x\[1\] is 0: outside.*\(0, inf\)"),
        (lambda: rd.divergence("exponential")(1, 1e3), "not finite"),
        (lambda: rd.divergence("squared")([1, 2], [1, 2, 3]), "does not match"),
        (lambda: rd.divergence("inverse").inverse_grad(1), "never has this value"),
        (lambda: rd.divergence("logistic").bisector(0, 0.5), "edge"),
        (lambda: -1 * rd.divergence("squared"), "positive"),
        (lambda: rd.PNorm(0.5), "QuasiNorm"),
        (lambda: rd.QuasiNorm(1), "PNorm"),
        (lambda: rd.Mahalanobis([[1, 2], [2, 1]]), "positive definite"),
        (lambda: rd.Mahalanobis([[1, 0.5], [0, 1]]), "not symmetric"),
        (lambda: rd.Mahalanobis(np.eye(2)).pairwise([1, 2, 3]), "1 coordinates"),
        (lambda: rd.Product([("squared", 0)])([1, 2], [1, 2]), "column 1 of x is in 0 parts"),
        (lambda: rd.Product([("squared", 0), ("inverse", 1)])([1, -2], [1, 2]), "inverse"),
        (lambda: rd.Bregman(np.sin, np.cos).pairwise([1, 2]), "not convex"),
        (lambda: rd.Bregman(lambda x: x**3, lambda x: 3 * x**2).pairwise([-1, 9]), "not convex"),
        (lambda: rd.Bregman(np.square, lambda x: x).pairwise([1, 2]), "not the gradient"),
        (lambda: rd.Bregman(lambda x: x, np.ones_like).pairwise([1, 2]), "not strictly"),
        (lambda: rd.Bregman(lambda x: -np.log(x), lambda x: -1 / x)(-1, 1), "domain"),
        (lambda: registry.as_distortion(lambda x, y: np.nan).pairwise([1]), "NaN"),
        (lambda: registry.rebuild({"kind": "Bregman", "phi": 1, "grad": 2}), "known distortion"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
