"""Large alphabets: each structure is found, used, and gives a certified answer."""

import numpy as np
import pytest

from ratedist.solvers.fixed import patterns
from ratedist.solvers.fixed.kernels import Banded, Dense, as_kernel
from ratedist.solvers.fixed.laplace import laplace_weights
from ratedist.solvers.fixed.weights import optimal_weights
from tests.solvers.matrices import recomputed_gap

X = np.linspace(-5, 5, 300)
GAPS = X[:, None] - X
RNG = np.random.default_rng(0)
CLOUD = RNG.normal(size=(300, 3))
MATRICES = {
    "squared": GAPS**2,
    "absolute": abs(GAPS),
    "hamming": 1 - np.eye(300),
    "unstructured": 4 * RNG.random((300, 300)),
    "data": ((CLOUD[:, None] - CLOUD) ** 2).sum(axis=2),
    "wide": 4 * RNG.random((20, 3000)),
    "smooth and wide": (X[::15, None] - np.linspace(-5, 5, 3000)) ** 2,
    "tall": (RNG.normal(size=(5000, 1)) - X[::15]) ** 2,
}


def kernel_of(name, beta):
    return np.exp(-beta * (MATRICES[name] - MATRICES[name].min(axis=1, keepdims=True)))


@pytest.mark.parametrize("name", MATRICES)
@pytest.mark.parametrize(("beta", "width"), [(1.5, 1), (8, 0.13), (400, 2)])
def test_the_gap_is_within_tol(name, beta, width):
    d = MATRICES[name]
    p = np.exp(-0.5 * (np.linspace(-4.8, 4.7, len(d)) / width) ** 2)
    p /= p.sum()
    q = None
    for tol in 1e-3, 1e-9:
        q, _ = optimal_weights(kernel_of(name, beta), p, tol, start=q)
        assert recomputed_gap(p, d, beta, q) <= tol


@pytest.mark.parametrize("name", ["squared", "absolute", "hamming", "unstructured", "data", "wide"])
def test_letters_that_are_clearly_unused_have_no_weight_at_all(name):
    kernel = kernel_of(name, 2)
    p = np.linspace(1, 3, len(kernel)) / (2 * len(kernel))
    q, _ = optimal_weights(kernel, p, 1e-9)
    idle = p / (kernel @ q) @ kernel < 1 - 1e-4
    assert idle.any()
    assert not q[idle].any()


@pytest.mark.parametrize(
    ("name", "beta", "form"),
    [
        ("squared", 300, as_kernel),
        ("wide", 2, Dense),
    ],
)
def test_each_form_of_a_kernel_acts_as_the_matrix_does(name, beta, form):
    values = kernel_of(name, beta)[:, :300]
    kernel = form(values)
    assert (form is Dense) == isinstance(kernel, Dense)
    v, roots, extra = np.random.default_rng(1).uniform(0.5, 1.5, (3, 300))
    u, roots = v[: len(values)], roots[: len(values)]
    np.testing.assert_allclose(kernel.matvec(v), v @ values.T, rtol=1e-11)
    np.testing.assert_allclose(kernel.rmatvec(u), u @ values, rtol=1e-11)
    free = np.arange(300) % 7 > 0
    system = (values.T * roots**2 @ values + np.diag(extra))[np.ix_(free, free)]
    expected = np.zeros(300)
    expected[free] = np.linalg.solve(system, v[free])
    found = kernel.factor(roots, np.where(free, extra, np.inf))(v)
    np.testing.assert_allclose(found, expected, atol=1e-7 * abs(expected).max())


def test_absolute_error_is_seen_in_its_kernel():
    np.testing.assert_allclose(patterns.laplace_points(kernel_of("absolute", 2)), 2 * (X + 5))


@pytest.mark.parametrize("seed", range(60))
def test_absolute_error_is_solved_to_rounding_in_few_steps(seed):
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=rng.integers(2, 600))
    clusters = rng.integers(0, 5, len(noise)) + noise * 10 ** rng.uniform(-14, -1)
    x = np.unique([noise, clusters, np.exp(5 * noise), 1e9 + noise][seed % 4])
    p = rng.dirichlet(np.full(len(x), rng.choice([0.02, 1, 100]))) + 1e-200
    beta = np.exp(rng.uniform(-2, rng.choice([3, 25]))) / x.std()
    with np.errstate(all="ignore"):
        q, steps = laplace_weights(x, beta, p, 1e-9, 100)
    assert recomputed_gap(p, abs(x - x[:, None]), beta, q / q.sum()) < 1e-11
    assert steps < 30


def test_structure_is_not_seen_where_there_is_none():
    values = kernel_of("hamming", 2)
    p = np.linspace(1, 3, 300) / 600
    assert recomputed_gap(p, MATRICES["hamming"], 2, patterns.hamming_weights(values, p)) < 1e-13
    values[200, 100] *= 1.001
    assert patterns.hamming_weights(values, p) is None
    assert patterns.laplace_points(values) is None
    assert not isinstance(as_kernel(values), Banded)


@pytest.mark.parametrize("reach", [5, 12])
@pytest.mark.parametrize("order", [slice(None), RNG.permutation(300)], ids=["sorted", "shuffled"])
def test_a_fine_grid_needs_few_letters_and_few_steps(reach, order):
    x = X * reach / 5
    p, d = np.exp(-(x**2) / 2), (x[:, None] - x[order]) ** 2
    q, n_iter = optimal_weights(np.exp(-2 * d), p / p.sum(), 1e-9)
    assert recomputed_gap(p / p.sum(), d, 2, q) <= 1e-9
    assert np.count_nonzero(q) < 100
    assert n_iter < 50
