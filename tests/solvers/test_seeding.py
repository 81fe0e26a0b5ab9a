import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import ratedist as rd
from ratedist.core.points import WeightedPoints
from ratedist.solvers import seeding


def seeds(points, name, streams):
    rngs = [np.random.default_rng(stream) for stream in streams]
    return list(seeding.seed_centres(WeightedPoints.uniform(points, rd.divergence(name)), 5, rngs))


@pytest.mark.parametrize("name", ["squared", "i-divergence"])
def test_sparse_starts_in_step_choose_as_dense_ones_do_alone(name):
    rng = np.random.default_rng(0)
    points = rng.gamma(1, size=(200, 30)) * (rng.random((200, 30)) < 0.2)
    alone = [seeds(points, name, [stream])[0] for stream in range(4)]
    assert_allclose(seeds(sparse.csr_array(points), name, range(4)), alone)


def test_a_coreset_holds_the_costly_points_and_undoes_its_bias():
    costs = np.append(np.full(3, 1e4), np.ones(9997))
    order = np.random.default_rng(0).permutation(10_000)
    rows, weights = seeding.coreset(np.full(10_000, 1e-4), costs, 500, order)
    assert len(rows) <= 500
    assert_allclose(weights[rows < 3], [1e-4] * 3, rtol=0.03)


@pytest.mark.parametrize("n", [1, 63, 64, 65, 1000])
def test_a_draw_inverts_the_running_sum(n):
    rng = np.random.default_rng(n)
    odds = rng.integers(5, size=(3, n)) * (rng.random((3, n)) < 0.3) * 1.0
    odds[:, n // 2] += 1
    uniforms = np.column_stack([rng.random((3, 200)), np.zeros(3), np.full(3, 1 - 1e-16)])
    sums = odds.cumsum(axis=1)
    expected = [row.searchsorted((1 - u) * row[-1]) for row, u in zip(sums, uniforms, strict=True)]
    np.testing.assert_array_equal(seeding._draw(odds, uniforms), expected)


@pytest.mark.parametrize("n", [5, 20_000])  # the longer columns are copied in several parts
def test_the_sparse_product(n):
    rng = np.random.default_rng(0)
    few, columns = rng.poisson(0.5, (25, 30)) * 1.0, rng.poisson(0.5, (30, n)) * 1.0
    few[[0, 7, -1]] = 0
    found = seeding._product(sparse.csr_array(few), sparse.csr_array(columns))
    np.testing.assert_array_equal(found, few @ columns)
