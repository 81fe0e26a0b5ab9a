import math

import numpy as np
import pytest
from scipy.special import kl_div, logsumexp, rel_entr, xlog1py
from sklearn.datasets import load_digits, load_wine

import ratedist as rd
from ratedist.certificate import rounding
from ratedist.certificate.boxes import Boxes, Tilted, centred, cover
from ratedist.certificate.charts import Chart, barycentric
from ratedist.certificate.free import can_search, certify_free
from ratedist.certificate.separation import by_nearest_point
from ratedist.core.condensing import Condenser
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.free.problem import FreeProblem
from tests.bottlenecks.tables import random_table

KL, SQUARED = rd.divergence("kl"), rd.divergence("squared")


def table(n, m, seed=0):
    joint = np.random.default_rng(seed).gamma(0.7, size=(n, m))
    return WeightedPoints(joint / joint.sum(1, keepdims=True), joint.sum(1) / joint.sum(), KL)


def proof(data, beta, **options):
    problem = FreeProblem(data.points, data.weights, data.divergence, tol=1e-7)
    law = problem.solve(beta, prove=False).law
    return certify_free(problem.data, [law], [beta], 1e-6, **options)[0]


def summit(data, slopes, log_weights):
    """The highest point that mean shift finds under the I-divergence, and log c there."""
    x = y = data.points
    for _ in range(400):
        logits = log_weights - slopes * (rel_entr(x, y[:, None]) - x + y[:, None]).sum(axis=2)
        heights, at = logsumexp(logits, axis=1), y
        pull = slopes * np.exp(logits - heights[:, None])
        y = pull @ x / pull.sum(axis=1, keepdims=True)
    return at[heights.argmax()], heights.max()


def counts(seed):
    rng = np.random.default_rng(seed)
    x, scales = rng.gamma(2, size=(12, 3)), rng.uniform(0.1, 3, 12) if seed % 2 else None
    data = WeightedPoints(x, np.full(12, 1 / 12), rd.divergence("i-divergence"), scales)
    log_weights = rng.normal(size=12)
    return rng, data, log_weights, *summit(data, 2.0 * (scales if seed % 2 else 1), log_weights)


@pytest.mark.parametrize("seed", range(6))
def test_a_box_around_the_maximiser_bounds_it_at_any_multiplier(seed):
    rng, data, log_weights, y, height = counts(seed)
    sizes = 10 ** rng.uniform(-6, 0, 500)
    low, high = (y[:, None] * (1 + side * sizes * rng.random((3, 500))) for side in (-1, 1))
    tilted = Tilted(data, 2.0, log_weights)
    t = np.log(y / tilted.z)[:, None] + sizes * rng.normal(size=(3, 500))
    boxes = Boxes(low, high, t, np.zeros(500, int), np.full(500, np.inf))
    at_centre = centred(Chart(data, data.points), np.array([2.0]), log_weights[None], boxes)
    for bounds in (tilted(boxes).bound, at_centre.bound):
        assert height - 1e-12 <= bounds.min() < height + 1e-9


def test_problems_that_share_a_box_each_get_their_own_bound():
    rng, data, *_ = counts(0)
    betas, log_weights = np.array([0.5, 2.0, 7.0]), rng.normal(size=(3, 12))
    corners = np.sort(rng.choice([0.5, 1.0, 3.0], (2, 3, 400)), axis=0)
    problem, middle = rng.integers(3, size=400), corners.mean(axis=0)
    boxes = Boxes(*corners, np.empty((0, 400)), problem, np.full(400, np.inf))
    to_middle = kl_div(data.points[..., None], middle).sum(axis=1)
    less = kl_div(corners, middle).max(axis=0).sum(axis=0)
    expected = logsumexp(log_weights[problem].T - betas[problem] * (to_middle - less), axis=0)
    found = centred(Chart(data, data.points), betas, log_weights, boxes)
    assert found.bound == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("seed", range(6))
def test_a_guide_that_chooses_at_random_cannot_make_the_bound_false(seed):
    rng, data, log_weights, _, height = counts(seed)

    class Careless:
        batch, rounds = 50, 0

        def select(self, boxes):
            self.rounds += 1
            stay, now = rng.random((2, len(boxes.bound))) < 0.999
            return stay & (boxes.bound > height - 1) & (self.rounds < 16), now

        def split(self, boxes, measured):
            n = len(boxes.bound)
            t = np.log((boxes.low + boxes.high) / 2 / tilted.z[:, None]).repeat(2, axis=1)
            return np.ones(n, bool), rng.integers(3, size=(1, n)), t + rng.normal(0, 0.1, t.shape)

    tilted = Tilted(data, 2.0, log_weights)
    bound = cover(Chart(data, data.points), np.zeros(3), np.full(1, np.inf), tilted, Careless())
    assert height <= bound[0] < np.inf


@pytest.mark.parametrize("name", ["kl", "i-divergence"])
def test_the_reach_of_a_box_of_weights_holds_every_mixture_in_it(name):
    rng = np.random.default_rng(0)
    x = rng.dirichlet(np.full(20, 0.3), 4) * (rng.random((4, 20)) < 0.8)
    x /= x.sum(axis=1, keepdims=True)
    chart = barycentric(WeightedPoints(x, np.full(4, 0.25), rd.divergence(name)), 4)
    u, sizes = rng.dirichlet(np.full(4, 0.5), 3000).T, 10 ** rng.uniform(-4, 0, 3000)
    upper = rng.random(u.shape) < 0.5  # u is a vertex of its box
    low, high = np.maximum(u - upper * sizes, 0), np.minimum(u + ~upper * sizes, 1)
    with np.errstate(all="ignore"):
        z, radius, _ = chart.reach(low, high)
    ratios = (rel_entr(u.T @ x, z) - u.T @ x + z).sum(axis=1) / radius
    assert 0.5 < ratios.max() <= 1 + 1e-6


@pytest.mark.parametrize("beta", [0.1, 1, 3, 10, 100])
def test_the_nearest_point_bounds_c_and_is_exact_at_steep_slopes(beta):
    _, data, log_weights, _, _ = counts(0)
    bound = by_nearest_point(data, np.array([beta, 1e5]), np.tile(log_weights, (2, 1)), np.inf)
    assert bound[0] >= summit(data, beta, log_weights)[1]
    assert bound[1] == pytest.approx(log_weights.max())


@pytest.mark.parametrize(("spread", "beta"), [(1, 2), (1, 20), (1e-3, 1e7), (1e-6, 1e13)])
def test_the_nearest_point_under_kl_is_its_formula_even_where_entropies_cancel(spread, beta):
    rng = np.random.default_rng(0)
    x = 1 + spread * rng.uniform(-1, 1, (150, 12))
    x[:, 0] *= spread < 1 or rng.integers(2, size=150)
    x /= x.sum(axis=1, keepdims=True)
    w = rng.uniform(0.5, 1, 150)
    middles = (x[:, None] + x) / 2
    t = (x[:, None] - x) / np.maximum(2 * middles, 1e-300)
    terms = xlog1py(1 + t, t) + xlog1py(1 - t, -t)  # x·log(x/m) + x′·log(x′/m), over m
    halves = np.exp(-beta / 2 * (middles * terms).sum(axis=2)) * (1 - np.eye(150))
    expected = np.maximum(w + halves**2 @ w, w * halves.max(axis=1) + halves @ w).max()
    data = WeightedPoints.uniform(x, KL)
    (bound,) = by_nearest_point(data, np.array([beta]), np.log(w)[None], np.inf)
    assert bound == pytest.approx(np.log(expected), abs=1e-7)


@pytest.mark.parametrize(("n", "m", "beta"), [(30, 6, 3), (30, 7, 20), (30, 8, 3), (6, 60, 2.5)])
def test_tables_in_many_dimensions_are_proven(n, m, beta):
    code = proof(table(n, m), beta).code
    assert (code.status(1e-6), code.certificate) == ("optimal", "supremum of c")


def test_rows_with_tiny_entries_do_not_stall_the_multipliers():
    joint = np.random.default_rng(805).gamma(0.3, size=(30, 8))
    rows = WeightedPoints(joint / joint.sum(1, keepdims=True), joint.sum(1) / joint.sum(), KL)
    assert proof(rows, 19.5, effort=0.1).code.status(1e-6) == "optimal"


def test_a_peak_among_few_points_does_not_stall_the_multipliers():
    joint = np.kron(random_table(3, 2, 0, 0.5), random_table(3, 3, 1, 0.5))
    assert rd.bottleneck(joint, beta=3, effort=0.1).status == "optimal"


def test_more_effort_buys_a_smaller_gap_on_the_wine_data():
    x = load_wine().data
    data = WeightedPoints.uniform((x - x.mean(axis=0)) / x.std(axis=0), SQUARED)
    little, more = proof(data, 0.15, effort=0.08), proof(data, 0.15, effort=0.3)
    assert more.code.gap < min(little.code.gap, 0.2 * math.log(2))
    assert little.spent == pytest.approx(0.08, rel=0.01)


def test_a_steep_slope_is_proven_in_any_dimension():
    code = proof(table(40, 200), 300).code
    assert (code.status(1e-6), code.certificate) == ("optimal", "nearest point")


def test_a_long_line_need_not_be_sorted():
    x = np.random.default_rng(0).gamma(3, size=(2000, 1))
    data = WeightedPoints.uniform(x, rd.divergence("i-divergence"))
    law = Law(np.ones(1), data.mean[None])
    in_order = WeightedPoints.uniform(np.sort(x, axis=0), data.divergence)
    gaps = [certify_free(d, [law], [0.9], 1e-6)[0].code.gap for d in (data, in_order)]
    assert gaps[0] == pytest.approx(gaps[1], rel=0.1)


def test_the_search_finds_a_missing_atom():
    x = np.random.default_rng(0).normal(size=(40, 6)) / 4
    x[:4] += 3
    law = Law(np.ones(1), x[4:].mean(axis=0, keepdims=True))
    found = certify_free(WeightedPoints.uniform(x, SQUARED), [law], [0.1], 1e-6)[0]
    assert np.abs(found.peaks[0] - 3).max() < 1
    assert found.heights[0] > 0


def test_a_search_that_cannot_tighten_the_gap_is_not_made():
    digits = WeightedPoints.uniform(load_digits().data, SQUARED)
    assert not any(can_search(data, 0.1) for data in (table(32, 16), table(128, 32), digits))
    assert proof(table(128, 32), 10).spent == 0
    assert proof(table(30, 14), 3, to_beat=[-5.0]).spent < 0.1
    assert can_search(table(1000, 5), 1e-3)


def test_points_with_very_unequal_variances_are_proven():
    found = rd.npmle([1, 2, 3, 4], "gaussian", variance=[1e-12, 1e-12, 1, 1])
    assert found.status == "optimal"


@pytest.mark.parametrize("offset", [0, 1e3, 1e7, 1e10])
@pytest.mark.parametrize("spread", [1e-3, 1])
def test_condensing_lowers_c_by_no_more_than_its_allowance(offset, spread):
    rng = np.random.default_rng(0)
    x = np.unique(offset + spread * rng.normal(size=3000))
    data, log_w = WeightedPoints.uniform(x[:, None], SQUARED), rng.normal(size=len(x))
    nodes, on_nodes = Condenser(data).for_proof(2.0, log_w)
    assert nodes.size < data.size
    y = np.linspace(x[0], x[-1], 200)[:, None]
    exact = logsumexp(log_w - 2 * (x - y) ** 2, axis=1)
    condensed = logsumexp(on_nodes - 2 * (nodes.points[:, 0] - y) ** 2, axis=1)
    assert exact.max() <= condensed.max() + rounding.of_condensing(nodes, 2.0)
