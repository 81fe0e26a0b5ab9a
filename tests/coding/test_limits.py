import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import ratedist as rd
from tests.coding import textbook

P = np.array([0.5, 0.3, 0.2])
SQUARED = np.subtract.outer(np.arange(3.0), np.arange(3.0)) ** 2
HAMMING = 1.0 - np.eye(3)
LN2 = math.log(2)


def bernoulli_with_perception(p, D, limit):
    """The joint law is fixed by D and by the output's mean, which is as far from p as allowed."""
    shift = min(limit, p - (p - D) / (1 - 2 * D))
    lost, gained = (D + shift) / 2, (D - shift) / 2
    joint = np.array([[1 - p - gained, gained], [lost, p - lost]])
    return stats.entropy(joint.ravel(), np.outer(joint.sum(1), joint.sum(0)).ravel(), base=2)


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 6)
    p = rng.dirichlet(np.ones(n)) * (rng.random(n) > 0.2) + 0.01 * np.eye(n)[0]
    d, other = rng.integers(0, 4, (n, n)) / 2, rng.random((n, n))
    limit = rng.choice([0, 0.01, 0.1, 0.3])
    p /= p.sum()
    choices = [
        {"constraints": [(c, p @ c.min(axis=1) + limit + 0.01) for c in (other, other.T)]},
        {"perception": ("tv", limit)},
        {"perception": ("kl", limit)},
        {"perception": (other * (1 - np.eye(n)), limit)},
        {"perception": ("tv", limit), "constraints": [(other, p @ other.mean(axis=1))]},
    ]
    return p, d, choices[seed % 5]


@pytest.mark.parametrize(("limit", "printed"), [(0, 0.191108), (0.02, 0.166716), (0.1, 0.141551)])
def test_a_bernoulli_source_under_total_variation(limit, printed):
    code = rd.solve([0.9, 0.1], "hamming", D=0.06, perception=("tv", limit))
    assert code.rate == pytest.approx(bernoulli_with_perception(0.1, 0.06, limit), abs=1e-9)
    assert code.rate == pytest.approx(printed, abs=1e-6)
    assert code.gap <= 1e-9
    assert abs(code.marginal[1] - 0.1) <= limit + 1e-10


@pytest.mark.parametrize(
    ("limit", "printed"), [(math.inf, 0.322305), (0.02, 0.351172), (0, 0.376729)]
)
def test_a_limit_on_kl_is_in_the_unit_of_the_rate(limit, printed):
    code = rd.solve(P, SQUARED, D=0.4, perception=("kl", limit))
    model = textbook.limited(P, SQUARED, perception=("kl", min(limit, 9) * LN2), D=0.4)
    assert [code.rate, code.rate] == pytest.approx([model / LN2, printed], abs=1e-6)
    assert stats.entropy(P, P @ code.channel, base=2) <= limit + 1e-10


def test_two_distortions_and_the_price_of_the_second():
    def solved(limit):
        return rd.solve(P, "hamming", D=0.2, constraints=[("squared", limit), (SQUARED, 5)])

    code, model = solved(0.25), textbook.limited(P, HAMMING, [(SQUARED, 0.25)], D=0.2)
    assert [code.rate, code.rate] == pytest.approx([model / LN2, 0.625037], abs=1e-6)
    slope = (solved(0.2499).rate - solved(0.2501).rate) * LN2 / 2e-4
    assert code.multipliers == pytest.approx([slope, 0], abs=1e-5)


def test_random_problems_agree_with_cvxpy_along_their_curves():
    compared = 0
    for seed in range(60):
        p, d, limits = random_problem(seed)
        if textbook.limited(p, d, **limits) == np.inf:
            with pytest.raises(ValueError, match="infeasible"):
                rd.solve(p, d, beta=1, unit="nats", **limits)
            continue
        curve = rd.curve(p, d, n_points=4, unit="nats", **limits)
        assert curve.gaps.max() <= 1e-9
        D = curve.distortions.mean()
        error = abs(curve.rate_at(D) - textbook.limited(p, d, D=D, **limits))
        assert len(curve) == 1 or not error > 1e-6
        compared += error <= 1e-6
    assert compared >= 45


def test_the_ends_of_a_curve_obey_the_limits():
    # Realism doubles the squared error at rate 0.
    curve = rd.curve(P, SQUARED, perception=("tv", 0), n_points=3)
    assert curve.distortions[[0, -1]] == pytest.approx([2 * 0.61, 0], abs=1e-11)
    assert curve.rates[[0, -1]] == pytest.approx([0, stats.entropy(P, base=2)], abs=1e-9)
    # A limit on exact hits raises the least distortion.
    rows = np.kron(np.eye(3), np.ones(3))
    least = optimize.linprog(SQUARED.ravel(), [np.eye(3).ravel()], [0.6], rows, P).fun
    limits = {"constraints": [(np.eye(3), 0.6)]}
    assert rd.solve(P, SQUARED, D=least, **limits).status == "optimal"
    with pytest.raises(ValueError, match="least reachable"):
        rd.solve(P, SQUARED, D=least - 1e-6, **limits)


def test_of_the_codes_of_least_rate_the_first_has_the_least_distortion():
    # Keeping the first of two bits costs its entropy, and the second is best guessed as 0.
    first, second = (np.not_equal.outer(bit, bit) * 1.0 for bit in ([0, 0, 1, 1], [0, 1, 0, 1]))
    code = rd.solve([0.4, 0.1, 0.4, 0.1], second, beta=0, constraints=[(first, 0)])
    assert (code.rate, code.distortion) == pytest.approx((1, 0.2), abs=1e-5)


def test_perception_of_a_noisy_source_concerns_the_hidden_law():
    code = rd.solve(rd.Noisy([[0.5, 0.2], [0.05, 0.25]]), "hamming", beta=3, perception=("tv", 0))
    assert code.marginal == pytest.approx([0.7, 0.3], abs=1e-10)


def test_repeated_samples_share_a_row_and_labels_pair_the_two_laws():
    samples = rd.Source(np.repeat([0, 1], [9000, 1000]))
    code = rd.solve(samples, "hamming", D=0.06, perception=("tv", 0))
    assert (code.rate, code.channel.shape) == (pytest.approx(0.191108, abs=1e-6), (10000, 2))
    swapped = pd.DataFrame([[1, 0], [0, 1]], index=["a", "b"], columns=["b", "a"])
    code = rd.solve({"a": 0.9, "b": 0.1}, swapped, D=0.06, perception=("tv", 0))
    assert code.rate == pytest.approx(0.191108, abs=1e-6)


@pytest.mark.parametrize("width", [5, 12])
def test_a_normal_law_on_a_grid_with_very_light_tails(width):
    # Off the grid, W₂² ≤ 0.01 would let the output be a normal law of deviation 0.9.
    x = np.linspace(-width, width, 41)
    source, correlation = rd.Source(x, stats.norm.pdf(x)), (1 + 0.9**2 - 1) / (2 * 0.9)
    realistic = rd.solve(source, "squared", D=1, reproduction=x, perception=("tv", 0))
    assert realistic.rate == pytest.approx(-math.log2(1 - 0.5**2) / 2, abs=1e-5)
    near = rd.solve(source, "squared", D=1, reproduction=x, perception=("squared", 0.01))
    assert -math.log2(1 - correlation**2) / 2 < near.rate < realistic.rate
    assert max(near.gap, realistic.gap) <= 1e-9


@pytest.mark.parametrize("limit", [1e-6, 1e-8, 1e-9, 1e-10, 1e-14])
def test_a_tiny_limit_comes_close_to_the_same_law(limit):
    code = rd.solve([0.9, 0.1], "hamming", D=0.06, perception=("tv", limit))
    assert code.rate == pytest.approx(bernoulli_with_perception(0.1, 0.06, limit), abs=1e-9)


def test_a_spoiled_channel_gets_an_honest_gap():
    best = rd.solve(P, SQUARED, beta=1, perception=("kl", 0.02), unit="nats")
    law, problem = best.code.law, best.spec.problem
    blurred = problem.certify(replace(law, rows=0.9 * law.rows + 0.1 * P), 1.0)
    assert blurred.gap >= blurred.objective - best.objective > 1e-4
    unlimited = replace(law, rows=rd.solve(P, SQUARED, beta=1).channel + 1e-9)
    assert problem.certify(unlimited, 1.0).gap == math.inf
    forged = replace(best, code=replace(best.code, law=unlimited))
    assert rd.cross_check(forged).verdict == "disagree"


def test_too_few_iterations_are_reported():
    with pytest.warns(rd.ConvergenceWarning):
        assert rd.solve(P, SQUARED, beta=1, perception=("tv", 0), max_iter=2).status == "stopped"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": [(HAMMING, 0.4), (np.eye(3), 0.5)]}, "infeasible"),
        ({"constraints": [(HAMMING + 1, 0.9)]}, r"constraints\[0\] is infeasible"),
        ({"constraints": [(np.eye(2), 1)]}, "shape"),
        ({"constraints": ("squared", 1)}, "must be a pair"),
        ({"perception": ("tvv", 0)}, "'tv' or 'kl'"),
        ({"perception": ("tv", -1)}, "infeasible"),
        ({"perception": ("kl", 0.1), "reproduction": [0, 1]}, "source letter 2"),
        ({"perception": ("tv", 0), "method": "convex"}, "method= is not supported"),
    ],
)
def test_bad_limits_are_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rd.solve(P, "hamming", beta=1, **options)


def test_a_curve_under_total_variation_follows_its_closed_form():
    curve = rd.curve([0.9, 0.1], "hamming", perception=("tv", 0))
    inner = curve[1:-1]
    expected = [bernoulli_with_perception(0.1, D, 0) for D in inner.distortions]
    assert inner.rates == pytest.approx(expected, abs=1e-9)
    assert (len(curve), set(curve.statuses)) == (50, {"optimal"})
    assert (np.diff(curve.betas) > 0).all()


def test_points_reach_the_part_of_a_curve_that_is_nearly_vertical():
    # A third of the rate goes on the last millionth of the distortion.
    x = np.array([0, 1e-3, 1, 1.001, 2, 2.001])
    curve = rd.curve(rd.Source(x), "squared", reproduction=x, perception=("tv", 0))
    assert (len(curve), set(curve.statuses)) == (50, {"optimal"})
    assert np.diff(curve.rates).max() < 0.15 * math.log2(6)


def test_a_curve_with_too_few_iterations_is_reported():
    with pytest.warns(rd.ConvergenceWarning):
        assert "stopped" in rd.curve(P, SQUARED, perception=("tv", 0), max_iter=2).statuses


@pytest.mark.parametrize("limit", [1e-9, 1e-7, 1e-4])
@pytest.mark.parametrize("p", [0.1, 0.3, 0.45])
def test_the_least_distortion_under_a_tight_limit_on_kl_is_proven(p, limit):
    # Both letters prefer the output 0, so as few ones are kept as the limit allows.
    d, law = [[0, 1], [0.2, 0.6]], [1 - p, p]
    q = optimize.brentq(lambda q: stats.entropy(law, [1 - q, q]) - limit, p / 2, p, xtol=1e-15)
    joint = np.array([[1 - p, 0], [p - q, q]])
    code = rd.solve(law, d, beta=math.inf, perception=("kl", limit), unit="nats")
    assert code.status == "optimal"
    assert code.distortion == pytest.approx(np.vdot(joint, d), abs=1e-10)
    assert code.rate == pytest.approx(
        stats.entropy(joint.ravel(), np.outer(law, [1 - q, q]).ravel())
    )


def test_a_limit_may_force_far_more_distortion_than_the_source_has_at_rate_zero():
    # Only the rare letter minds the output 0, but the output must keep nearly the source's law.
    d = [[1, 0, 1], [0, 0, 1], [0, 1, 1]]
    code = rd.solve([0.6, 0.4 - 1e-10, 1e-10], d, beta=math.inf, perception=("tv", 0.01))
    assert code.status == "optimal"
    assert code.distortion == pytest.approx(0.6 - 0.41, abs=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_a_curve_under_a_tight_limit_on_kl_is_proven_to_its_end(seed):
    rng = np.random.default_rng(seed)
    p, d = rng.dirichlet(np.ones(7)), rng.random((7, 7))
    curve = rd.curve(p, d, perception=("kl", 1e-7), n_points=3, tol=3e-9, unit="nats")
    assert set(curve.statuses) == {"optimal"}
