import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import ratedist as rd
from tests.coding import textbook

J = np.array([[0.25, 0.05], [0.1, 0.2], [0.05, 0.35]])
SQUARED = np.subtract.outer(np.arange(3.0), np.arange(3.0)) ** 2
CROSSOVER = [[3, 1], [1, 3]]
FLIPS = [[0.75, 0.25], [0.25, 0.75]]
LN2 = math.log(2)


def h(p):
    return stats.entropy([p, 1 - p], base=2)


def binary_wyner_ziv(D):
    """Wyner and Ziv's curve for a crossover of 1/4: g(D), then its tangent to (1/4, 0)."""

    def g(d):
        return h(0.25 + d / 2) - h(d)

    chords = optimize.minimize_scalar(lambda d: g(d) / (0.25 - d), bounds=(0.01, 0.2))
    return g(D) if chords.x >= D else chords.fun * (0.25 - D)


def random_table(rng):
    shape = rng.integers(2, 5), rng.integers(1, 4)
    table = rng.exponential(size=shape) * (rng.random(shape) > 0.3)
    table[0, 0] += 0.1
    return table / table.sum(), rng.integers(0, 6, (shape[0], rng.integers(2, 4))) / 2


@pytest.mark.parametrize(
    ("source", "distortion", "D", "formula", "printed"),
    [
        (rd.Noisy([[9, 1], [1, 9]]), "hamming", 0.2, 1 - h(0.1 / 0.8), 0.456436),
        (rd.SideInformation(CROSSOVER), "hamming", 0.1, h(0.25) - h(0.1), 0.342283),
        (rd.SideInformation(CROSSOVER, "decoder"), "hamming", 0.1, binary_wyner_ziv(0.1), 0.411179),
        (rd.SideInformation(CROSSOVER, "decoder"), "hamming", 0.05, h(0.275) - h(0.05), 0.562151),
        (
            rd.Independent([[0.5, 0.5], [0.7, 0.3], [0.95, 0.05]]),
            "hamming",
            0.3,
            1 + h(0.3) - 2 * h(0.125),
            0.794162,
        ),
    ],
)
def test_closed_forms(source, distortion, D, formula, printed):
    solution = rd.solve(source, distortion, D=D)
    assert solution.rate == pytest.approx(formula, abs=1e-8)
    assert solution.rate == pytest.approx(printed, abs=1e-6)
    assert solution.distortion == pytest.approx(D, abs=1e-10)
    assert solution.gap <= 1e-9
    assert rd.solve(source, distortion, R=formula).distortion == pytest.approx(D, abs=1e-8)
    assert rd.cross_check(solution).verdict == "agree"


def test_the_three_curves_of_one_table():
    sources = J.sum(axis=1), rd.SideInformation(J, "decoder"), rd.SideInformation(J)
    models = (
        textbook.limited(J.sum(axis=1), SQUARED, D=0.15),
        textbook.wyner_ziv(J, SQUARED, D=0.15),
    )
    models += (textbook.parts(J.T, [SQUARED] * 2, D=0.15),)
    rates = [rd.solve(source, SQUARED, D=0.15).rate for source in sources]
    assert rates == pytest.approx(np.array(models) / LN2, abs=1e-6)
    assert rates == pytest.approx([0.908328, 0.682801, 0.625299], abs=1e-6)


def test_the_wyner_ziv_curve_has_its_straight_part_and_corner():
    curve = rd.curve(rd.SideInformation(CROSSOVER, "decoder"), "hamming")
    assert curve.rates == pytest.approx(list(map(binary_wyner_ziv, curve.distortions)), abs=1e-8)
    assert curve.gaps.max() <= 1e-9
    assert np.abs(curve.distortions - 0.088021).min() < 1e-5
    assert curve.distortions[[0, -1]] == pytest.approx([0.25, 0], abs=1e-12)


@pytest.mark.parametrize("n_points", [2, 3, 4, 9, 300])
def test_a_wyner_ziv_curve_has_the_points_asked_for_and_can_be_read_off(n_points):
    curve = rd.curve(rd.SideInformation(CROSSOVER, "decoder"), "hamming", n_points=n_points)
    assert len(np.unique(curve.distortions)) == len(curve) == n_points
    targets = [0.05, 0.088, 0.1, 0.2]
    rates = list(map(binary_wyner_ziv, targets))
    assert curve.distortion_at(rates) == pytest.approx(targets, abs=1e-8)


def test_the_wyner_ziv_channel_and_maps_give_the_reported_numbers():
    code = rd.solve(rd.SideInformation(J, "decoder"), SQUARED, D=0.15)
    joint = J[:, :, None] * code.channel[:, None]  # x, y, map
    rate = stats.entropy(joint.sum(0).ravel()) - stats.entropy(J.sum(0))
    rate -= J.sum(1) @ stats.entropy(code.channel, axis=1)
    assert rate / LN2 == pytest.approx(code.rate, abs=1e-12)
    assert (joint * SQUARED[:, code.reproduction.astype(int).T]).sum() == pytest.approx(0.15)


def test_a_wyner_ziv_table_lists_only_the_maps_in_use():
    table = rd.solve(rd.SideInformation(CROSSOVER, "decoder"), "hamming", D=0.1).to_frame()
    assert table.iloc[:, :2].to_numpy().tolist() == [[0, 0], [0, 1], [1, 1]]
    assert table.marginal.sum() == pytest.approx(1, abs=1e-9)
    # A map that serves only a very rare letter is in use.
    rare = rd.SideInformation([[3, 1], [1, 3], [1e-11, 1e-11]], "decoder")
    assert len(rd.solve(rare, "hamming", beta=math.inf).to_frame()) == 3


def test_a_curve_that_is_a_single_point_but_for_rounding_ends():
    # The first letter reproduces both best, and the limit asks for about 1e-11 of the third.
    d = [[0.5, 1, 1.5], [1, 0, 1.5], [0.5, 1.5, 1]]
    curve = rd.curve([0.98571449, 0, 0.01428551], d, perception=("kl", 0.3), unit="nats")
    assert curve.distortions == pytest.approx(0.5, abs=1e-9)
    assert curve.rates == pytest.approx(0, abs=1e-7)


@pytest.mark.filterwarnings("ignore:out of iterations")
def test_an_end_that_is_not_proven_still_keeps_to_the_limit():
    p, d = [0.170333197, 1.64749962e-8, 0.829666786], [[0, 0, 0.5], [0, 0.5, 0.5], [1, 0, 1]]
    costs = np.array(
        [[0, 0.73155456, 0.43289546], [0.06116667, 0, 0.81792897], [0.764, 0.78375, 0]]
    )
    curve = rd.curve(p, d, perception=(costs, 0.3))
    # Only the middle letter reproduces the third for nothing, and moving mass there costs 0.78375.
    assert curve.distortions[-1] == pytest.approx(p[2] - 0.3 / 0.78375, abs=1e-6)
    assert (curve.statuses[:-1] == "optimal").all()


@pytest.mark.parametrize("kind", [rd.Noisy, rd.SideInformation, rd.Markov])
def test_letters_that_doubles_cannot_tell_apart_are_not_merged(kind):
    names = 1234567890123456789 + np.arange(4)
    with pytest.raises(ValueError, match="points"):
        kind(pd.DataFrame(np.full((4, 4), 0.25), index=names))


def test_a_part_has_the_names_of_its_own_letters():
    table = pd.DataFrame([[0.75, 0.25], [0.4, 0.6]], index=list("sr"), columns=list("sr"))
    (blocks,) = rd.solve(rd.Markov(table, block=2), "hamming", beta=1.5).parts
    assert blocks.to_frame().label.tolist() == ["s, s", "s, r", "r, s", "r, r"]
    seen = rd.Noisy(table.set_axis(["dry", "wet"], axis=1))
    (observed,) = rd.solve(seen, "hamming", beta=3).parts
    assert (observed.source_labels, observed.reproduction_labels) == (("dry", "wet"), ("s", "r"))


def test_the_same_law_is_proven_at_every_slope():
    rng = np.random.default_rng(0)
    for _ in range(40):
        p, x = rng.dirichlet(np.ones(7)), rng.normal(size=7)
        betas = np.geomspace(1, 100, 12)
        curve = rd.curve(p, np.subtract.outer(x, x) ** 2, perception=("tv", 0), betas=betas)
        assert (curve.statuses == "optimal").all()


def test_random_tables_agree_with_cvxpy_and_are_ordered():
    compared = 0
    for seed in range(40):
        rng = np.random.default_rng(seed)
        (table, d), beta = random_table(rng), rng.choice([0.3, 1.0, 3.0])
        pairs = [
            (rd.SideInformation(table), textbook.parts(table.T, [d] * table.shape[1], beta=beta)),
            (rd.SideInformation(table, "decoder"), textbook.wyner_ziv(table, d, beta=beta)),
            (rd.Noisy(table), textbook.noisy(table, d, beta=beta)),
            (
                rd.Independent([table.sum(1)] * 2),
                textbook.parts([table.sum(1)] * 2, [d] * 2, beta=beta),
            ),
        ]
        ours = [rd.solve(source, d, beta=beta, unit="nats") for source, _ in pairs]
        for solution, (_, theirs) in zip(ours, pairs, strict=True):
            assert solution.gap <= 1e-9
            compared += abs(solution.objective - theirs) < 1e-6
            assert not abs(solution.objective - theirs) > 1e-6
        plain = rd.solve(table.sum(1), d, beta=beta, unit="nats")
        assert ours[0].objective - 1e-9 <= ours[1].objective <= plain.objective + 1e-9
    assert compared >= 150


@pytest.mark.parametrize("block", [1, 2, 5])
def test_a_markov_chain_is_bracketed(block):
    code = rd.solve(rd.Markov(FLIPS, block=block), "hamming", D=0.02)
    assert code.rate - code.gap == pytest.approx(h(0.25) - h(0.02), abs=1e-8)  # 0.669838
    assert code.rate == pytest.approx((1 + (block - 1) * h(0.25)) / block - h(0.02), abs=1e-8)
    assert code.status != "optimal"
    assert code.prove().gap == pytest.approx(code.gap)
    assert rd.cross_check(code).verdict == "agree"


def test_a_markov_curve_keeps_the_gap_of_its_memory():
    chain = rd.Markov(FLIPS, block=3)
    for curve in (rd.curve(chain, "hamming", n_points=6), rd.curve(chain, "hamming", betas=[9])):
        assert curve.gaps[-1] == pytest.approx((1 - h(0.25)) / 3)
    assert curve.rate_at(0.02) == pytest.approx((1 + 2 * h(0.25)) / 3 - h(0.02), abs=1e-8)


def test_a_lopsided_chain_matches_cvxpy_and_longer_blocks_tighten_both_ends():
    transitions, stationary = np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0.75, 0.25])
    pairs = (stationary[:, None] * transitions).ravel()
    errors = np.array([[0, 1, 1, 2], [1, 0, 2, 1], [1, 2, 0, 1], [2, 1, 1, 0]])
    two, six = (rd.solve(rd.Markov(transitions, n), "hamming", D=0.1) for n in (2, 6))
    assert two.rate == pytest.approx(textbook.limited(pairs, errors, D=0.2) / 2 / LN2, abs=1e-6)
    assert two.rate - two.gap <= six.rate - six.gap < six.rate < two.rate


def test_a_chain_without_memory_is_optimal_and_transient_letters_are_left_out():
    chain = rd.Markov([[0, 0.5, 0.5], [0, 0.7, 0.3], [0, 0.7, 0.3]], block=2)
    code = rd.solve(chain, "hamming", D=0.1)
    assert (code.rate, code.status) == (pytest.approx(h(0.3) - h(0.1)), "optimal")


def test_independent_distributions_fill_water_in_reverse():
    source = rd.Independent([stats.norm(0, 2), stats.norm(), stats.norm(0, 0.3)])
    code = rd.solve(source, "squared", D=0.89)
    assert code.rate == pytest.approx(math.log2(4 / 0.4**2) / 2, abs=1e-6)
    assert [part.distortion for part in code.parts] == pytest.approx([0.4, 0.4, 0.09])


def test_independent_sources_may_differ_in_kind_and_distortion():
    source = rd.Independent([stats.norm(), [0.5, 0.5], rd.Noisy([[9, 1], [1, 9]])])
    code = rd.solve(source, ["squared", [[0, 1], [1, 0]], "hamming"], beta=2)
    flips = 1 / (1 + np.exp([2, 1.6]))
    assert code.rate == pytest.approx(1 + 2 - h(flips[0]) - h(flips[1]), abs=1e-6)
    assert code.distortion == pytest.approx(0.25 + flips[0] + 0.1 + 0.8 * flips[1], abs=1e-6)


def test_a_straight_segment_of_one_part_is_shared():
    erasure = [[0, 1, 0.3], [1, 0, 0.3]]
    one = rd.curve([1, 1], erasure)
    both = rd.curve(rd.Independent([[1, 1], [1, 1]]), erasure, n_points=12)
    assert both.rates == pytest.approx(2 * one.rate_at(both.distortions / 2), abs=1e-8)
    assert both.gaps.max() <= 1e-9


def test_a_smooth_part_is_proven_on_the_straight_segment_of_another():
    curve = rd.curve(rd.Independent([rd.SideInformation(J, "decoder"), [1, 2]]), "hamming")
    assert set(curve.statuses) == {"optimal"}


@pytest.mark.parametrize("source", [rd.Noisy(J), rd.SideInformation(J)])
def test_free_points_match_a_fine_grid(source):
    free = rd.solve(source, "squared", beta=3)
    grid = rd.solve(source, "squared", beta=3, reproduction=np.linspace(0, 2, 401))
    assert free.status == "optimal"
    assert -1e-6 <= grid.objective - free.objective < 1e-4
    assert free.dispersion == pytest.approx(grid.dispersion, rel=0.02)
    assert free.channel.sum(axis=-1) == pytest.approx(1)


def test_rounding_does_not_break_a_tie_at_the_least_distortion():
    # The middle letter is among the best for both observations, so no rate is needed.
    assert rd.solve(rd.Noisy(J), SQUARED, beta=math.inf).rate == pytest.approx(0, abs=1e-9)


def test_labels_are_kept_and_checked():
    table = pd.DataFrame(J, index=["low", "mid", "high"], columns=["dry", "wet"])
    noisy = rd.solve(rd.Noisy(table), "hamming", beta=3)
    assert (noisy.source_labels, noisy.reproduction_labels) == (("dry", "wet"), tuple(table.index))
    maps = rd.solve(rd.SideInformation(table, "decoder"), "hamming", beta=0).to_frame()
    assert maps.label[maps.marginal.idxmax()] == "dry→low, wet→high"
    shuffled = pd.DataFrame(SQUARED, index=table.index[::-1], columns=table.index)
    with pytest.raises(ValueError, match="different orders"):
        rd.solve(rd.Noisy(table), shuffled, beta=1)
    with pytest.raises(ValueError, match="points="):
        rd.solve(rd.Noisy(table), "squared", beta=1)
    doubled = rd.solve(rd.SideInformation(table.set_axis([0, 2, 4])), "squared", beta=0)
    assert doubled.distortion == pytest.approx(4 * 0.45)


@pytest.mark.parametrize(
    ("source", "options"),
    [
        (rd.Noisy(J), {}),
        (rd.Noisy(J), {"perception": ("kl", 0.1)}),
        (rd.SideInformation(J), {}),
        (rd.SideInformation(J, "decoder"), {"constraints": [("hamming", 0.2)]}),
        (rd.Markov(np.eye(3) / 4 + 0.25, block=2), {}),
        (rd.Independent([rd.Source([0, 1, 2], [5, 3, 2]), rd.SideInformation(J, "decoder")]), {}),
        (rd.Source([0, 1, 2], [5, 3, 2]), {"perception": ("tv", 0)}),
    ],
)
def test_results_are_saved_whole(source, options, tmp_path):
    curve = rd.curve(source, lambda x, y: abs(x - y), reproduction=[0, 1, 2], n_points=4, **options)
    curve.save(tmp_path / "curve.rd")
    loaded = rd.load(tmp_path / "curve.rd")
    assert loaded.to_dict() == curve.to_dict()
    np.testing.assert_array_equal(loaded[1].channel, curve[1].channel)
    D = curve.distortions[1:3].mean()
    assert loaded.rate_at(D) == pytest.approx(curve.rate_at(D), abs=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rd.solve(rd.SideInformation(np.ones((4, 30)), "decoder"), "hamming", D=0), "4.30"),
        (lambda: rd.solve(rd.Markov(FLIPS, block=10**6), "hamming", D=0), "use block=12"),
        (lambda: rd.solve(rd.SideInformation(J, "decoder"), "squared", D=1), "give reproduction="),
        (lambda: rd.solve(rd.Noisy(J), "squared", D=1, n_atoms=2), "n_atoms= .* rd.Noisy"),
        (lambda: rd.solve(rd.Markov(FLIPS), "hamming", D=1, perception=("tv", 0)), "perception="),
        (lambda: rd.solve(rd.Noisy(J), "hamming", D=1).regime, "regime .* rd.Noisy"),
        (lambda: rd.solve(rd.Independent([[1, 1], [1, -1]]), "hamming", D=1), "source 1"),
        (lambda: rd.Markov(np.eye(2)), "more than one stationary law"),
        (lambda: rd.Markov([[1, 1], [1, 1]]), "sum to 1"),
        (lambda: rd.Noisy([[1, -1]]), "negative"),
        (lambda: rd.Noisy(pd.crosstab([0, 1], [0, 1], margins=True)), "totals"),
        (lambda: rd.SideInformation(J, at="encoder"), "unknown at"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_wrong_sum_of_parts_is_caught():
    right = rd.solve(rd.SideInformation(J), "hamming", beta=3)
    wrong = replace(right, code=replace(right.code, rate=right.code.rate - 1e-4))
    assert rd.cross_check(wrong).verdict == "disagree"


@pytest.mark.parametrize(
    "limit", [{"constraints": [("squared", 0.25)]}, {"perception": ("absolute", 0.05)}]
)
def test_a_distance_between_named_letters_is_refused(limit):
    with pytest.raises(ValueError, match="named letters"):
        rd.solve({10: 0.5, 20: 0.3, 40: 0.2}, "hamming", D=0.2, **limit)


def test_the_end_of_a_markov_curve_reaches_down_to_the_entropy_rate():
    chain = rd.Markov([[0.75, 0.25], [0.25, 0.75]], block=2, points=[1, 3])
    end = rd.curve(chain, "squared", n_points=5)[-1]
    assert end.rate - end.gap == pytest.approx(2 - 0.75 * np.log2(3))
