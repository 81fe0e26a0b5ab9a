import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import ratedist as rd
from tests.geometry.cases import DIVERGENCES, inside

every = pytest.mark.parametrize("div", DIVERGENCES.values(), ids=DIVERGENCES)
Y = np.array([0.6, 0.3, 0.1])


@every
def test_pythagoras_is_an_equality_on_an_affine_set(div):
    line = rd.Affine([[1, 1, 1], [1, 0, 0]], [1, 0.2])
    z = div.project(Y, line)
    X = np.array([[0.2, t, 0.8 - t] for t in (0.1, 0.4, 0.7)])
    assert_allclose(np.dot(line.normal, z), line.offset, rtol=1e-11)
    assert_allclose(div(X, Y), div(X, z) + div(z, Y), rtol=1e-9)


@every
def test_pythagoras_is_an_inequality_on_an_intersection(div):
    z = div.project(Y, [rd.Simplex(), rd.Box(high=0.45), rd.HalfSpace([0, 1, -1], 0.05)])
    X = inside(500)
    X = X[(X.max(axis=1) <= 0.45) & (X[:, 1] - X[:, 2] <= 0.05)]
    assert abs(z.sum() - 1) < 1e-11
    assert max(z.max() - 0.45, z[1] - z[2] - 0.05) < 1e-11
    assert (div(X, Y) > div(X, z) + div(z, Y)).all()


def test_closed_forms():
    squared, shannon = rd.divergence("squared"), rd.divergence("i-divergence")
    assert_allclose(squared.project([2, 1.5, -1], rd.Simplex()), [0.75, 0.25, 0])
    assert_allclose(shannon.project([[1, 3, 0], [2, 2, 4]], rd.Simplex(8)), [[2, 6, 0], [2, 2, 4]])
    assert_allclose(shannon.project([1, 3, 9], rd.Box(2, 5)), [2, 3, 5])
    assert_allclose(shannon.project([1, 3], rd.Affine([1, 0], 0)), [0, 3], atol=1e-14)
    assert squared.project([1, 2], rd.HalfSpace([1, 1], 4)).tolist() == [1, 2]
    far = squared.project([1e9, 1e9], rd.HalfSpace([1, -1], -1))
    assert_allclose(far - 1e9, [-0.5, 0.5], atol=1e-6)


@pytest.mark.parametrize("size", [1e15, 1e30, 1e100])
def test_a_far_point_lands_on_the_set(size):
    squared, shannon = rd.divergence("squared"), rd.divergence("i-divergence")
    assert_allclose(shannon.project(size * Y, rd.Simplex()), Y, rtol=1e-11)
    assert_allclose(squared.project([size, 1, 3], rd.Affine([0, 1, -1], 0)), [size, 2, 2])
    with pytest.raises(ValueError, match="no point in common"):
        squared.project(size * Y, [rd.Simplex(), rd.Box(high=0.1)])


def test_given_margins_give_iterative_proportional_fitting():
    table = np.random.default_rng(0).random((4, 5))
    rows = rd.Affine(np.repeat(np.eye(4), 5, axis=1), np.full(4, 1 / 4))
    columns = rd.Affine(np.tile(np.eye(5), 4), np.full(5, 1 / 5))
    fitted = rd.divergence("kl").project(table.ravel() / table.sum(), [rows, columns])
    for _ in range(200):
        table /= 4 * table.sum(axis=1, keepdims=True)
        table /= 5 * table.sum(axis=0)
    assert_allclose(fitted, table.ravel(), rtol=1e-11)


@pytest.mark.parametrize("seed", range(12))
def test_random_polyhedra_against_a_general_optimiser(seed):
    rng = np.random.default_rng(seed)
    div = rd.divergence(["squared", "itakura-saito", "i-divergence", rd.PNorm(3)][seed % 4])
    member, y = rng.uniform(0.5, 2, 5), rng.uniform(0.1, 5, 5)
    A = rng.normal(size=(12, 5))
    A[1] = A[0] + 1e-4 * A[2]
    b = A @ member + rng.uniform(0, 0.3, 12)
    z = div.project(y, [rd.HalfSpace(A, b), rd.Box(0.4, 3)])
    constraint = {"type": "ineq", "fun": lambda x: b - A @ x}
    best = minimize(
        div.between, member, (y,), bounds=[(0.4, 3)] * 5, constraints=constraint, tol=1e-12
    )
    assert (A @ z - b).max() < 1e-11
    assert div(z, y) == pytest.approx(best.fun, rel=1e-7)


@pytest.mark.parametrize(
    ("name", "y", "onto", "message"),
    [
        ("squared", [1, 1], [rd.Box(0, 1), rd.Affine([1, 1], 3)], "no point in common"),
        ("itakura-saito", [1, 1], rd.HalfSpace([1, 1], -1), "within the domain"),
        ("i-divergence", [0, 1], rd.Box(1, 2), "finite divergence"),
        ("i-divergence", [0, 1], rd.Affine([1, 0], 2), "finite divergence"),
        ("squared", [1, 1], rd.Affine([1, 1, 1], 3), "shapes"),
        ("squared", [1, 1], rd.Box(2, 1), "empty"),
    ],
)
def test_bad_input_is_named(name, y, onto, message):
    with pytest.raises(ValueError, match=message):
        rd.divergence(name).project(y, onto)


@pytest.mark.parametrize("seed", range(6))
def test_many_constraints_where_the_generator_is_nearly_flat(seed):
    rng, div = np.random.default_rng(seed), rd.PNorm(4)
    member, y = rng.dirichlet(np.ones(30), 2)
    A, E = rng.normal(size=(50, 30)), rng.normal(size=(12, 30))
    z = div.project(y, [rd.HalfSpace(A, A @ member + 1e-3), rd.Affine(E, E @ member), rd.Simplex()])
    assert max((A @ (z - member)).max() - 1e-3, np.abs(E @ (z - member)).max(), -z.min()) < 1e-10
    assert div(member, y) >= div(member, z) + div(z, y)
