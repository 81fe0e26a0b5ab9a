"""Samples, counts, categories and names are read as what they are, or refused."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import ratedist as rd

RNG = np.random.default_rng(0)
FLIPS = RNG.integers(2, size=1000)
ACTIONS = ["left", "right", "wait"]
COSTS = pd.DataFrame(1 - np.eye(3), index=ACTIONS, columns=["L", "R", "W"])


def bits(counts):
    return entropy(counts, base=2)


@pytest.mark.parametrize(
    "samples",
    [
        FLIPS,
        pd.Series(FLIPS),
        FLIPS.tolist(),
        FLIPS[:12],
        FLIPS[:5].astype(bool),
        FLIPS / 2 + 0.25,
        RNG.integers(1, 7, size=10),
        RNG.poisson(400, size=60),
        pd.Series(FLIPS[:40], index=[f"subject {i}" for i in range(40)]),
    ],
)
def test_an_array_that_could_be_samples_or_counts_is_refused_with_both_spellings(samples):
    with pytest.raises(ValueError, match=r"rd\.Source\(samples\).*counts / counts\.sum\(\)"):
        rd.solve(samples, "hamming", D=0.1)


@pytest.mark.parametrize(
    "counts",
    [
        [1, 3],
        [3, 1, 1, 1],
        np.ones(500),
        FLIPS / FLIPS.sum(),
        1 / np.arange(1, 200),
        [162, 267, 271, 185, 111, 61, 27, 8, 3, 1],
        pd.Series(RNG.integers(50, size=300)).value_counts(),
    ],
)
def test_counts_and_probabilities_are_a_pmf(counts):
    solution = rd.solve(counts, "hamming", D=0)
    assert solution.rate == pytest.approx(bits(counts))
    assert f"a pmf on {len(counts):,} letters" in repr(solution)


def test_samples_say_that_they_are_samples():
    solution = rd.solve(rd.Source(FLIPS), "hamming", D=0.1)
    assert solution.rate == pytest.approx(bits(np.bincount(FLIPS)) - bits([0.1, 0.9]))
    assert "1,000 samples" in repr(solution)
    assert "curve of these 1,000 samples" in repr(rd.curve(rd.Source(FLIPS), "hamming", n_points=3))


@pytest.mark.parametrize(
    "points",
    [
        1234567890123456789 + np.arange(4),
        1234567890123456789 + 1000 * np.arange(4),
        [10**30, 10**30 + 1],
        pd.DataFrame({"id": 2**60 + np.arange(3), "x": [0.5, 0.5, 0.5]}),
        ["1234567890123456789", "1234567890123456790"],
    ],
)
def test_whole_numbers_that_doubles_cannot_hold_are_refused(points):
    with pytest.raises(ValueError, match="double precision cannot tell apart"):
        rd.Source(points)


def test_large_whole_numbers_that_are_far_apart_are_points():
    times = 1_700_000_000_000_000_001 + 10**15 * np.arange(4)
    assert rd.solve(rd.Source(times), "hamming", D=0).rate == pytest.approx(2)


@pytest.mark.parametrize(
    "source",
    [
        {"left": 2, "right": 1, "wait": 1},
        pd.Series([2, 1, 1], index=ACTIONS),
        ["wait", "left", "right", "left"],
        rd.Source(pd.Series(["wait", "left", "right"], dtype="category"), [1, 2, 1]),
    ],
)
def test_names_reach_tables_and_saved_files(source, tmp_path):
    for distortion, names in (("hamming", ACTIONS), (COSTS, ["L", "R", "W"])):
        rd.solve(source, distortion, D=0).save(tmp_path / "named.rd")
        solution = rd.load(tmp_path / "named.rd")
        assert solution.source_labels == tuple(ACTIONS)
        table = solution.to_frame().set_index("label")
        assert table.marginal[names].tolist() == pytest.approx([0.5, 0.25, 0.25])


def test_categories_take_the_order_of_a_labelled_matrix():
    costs = pd.DataFrame([[5, 0], [0, 1], [9, 9]], index=["wait", "left", "right"])
    assert rd.solve(["left", "left", "left", "wait"], costs, R=0).distortion == pytest.approx(0.75)
    for unnamed in (costs.to_numpy(), costs.drop("wait")):
        with pytest.raises(ValueError, match="one row named after each"):
            rd.solve(["left", "wait"], unnamed, R=0)


def test_reproduction_lists_named_letters_by_name():
    die = pd.Series([1, 2, 7], index=[1, 2, 3])
    solution = rd.solve(die, "hamming", R=0, reproduction=[1, 2])
    assert solution.reproduction_labels == ("1", "2")
    assert solution.distortion == pytest.approx(0.8)


def test_text_is_not_measured_by_a_divergence():
    with pytest.raises(ValueError, match="source holds text"):
        rd.solve(rd.Source(["1.5", "2.5", "NA"]), "squared", R=1)


def test_a_half_space_does_not_depend_on_the_scale_of_its_normal():
    for scale in (1e-10, 1e-100, 1e25):
        point = rd.divergence("squared").project([0, 0], rd.HalfSpace([scale, 0], -1))
        assert point == pytest.approx([-1 / scale, 0], rel=1e-12, abs=0)
    skewed = [rd.HalfSpace([1e-10, 1], -1), rd.Box(low=[-np.inf, 0])]
    assert rd.divergence("squared").project([0, 0], skewed) == pytest.approx([-1e10, 0])


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: rd.curve([1, 1], "hamming", D=0.1), r"rd\.solve"),
        (lambda: rd.curve([1, 1], "hamming", beta=1), "betas="),
        (lambda: rd.solve([1, 1], "hamming", d=0.1), "'D'"),
        (lambda: rd.solve([1, 1], "hamming", R=1, units="nats"), "'unit'"),
        (lambda: rd.quantize, "'quantise'"),
        (lambda: rd.solve(rd.Source([0, 1]), "MSE", R=1), "did you mean 'squared'"),
        (lambda: rd.solve(rd.Source([0, 1]), "l1", R=1), "did you mean 'absolute'"),
    ],
)
def test_a_near_miss_is_told_the_spelling_that_works(call, hint):
    with pytest.raises((TypeError, ValueError, AttributeError), match=hint):
        call()


def test_a_result_says_that_two_columns_were_read_as_counts():
    frame = pd.DataFrame({"x": np.arange(200) % 2, "y": 1})
    assert "a table of 200 × 2 counts" in repr(rd.bottleneck(frame, beta=2))


def test_a_tally_is_not_paired_with_a_bare_matrix_against_its_letters():
    tally, costs = pd.Series([1, 1, 1, 1, 0]).value_counts(), [[0, 5], [1, 0]]
    with pytest.raises(ValueError, match="sort_index"):
        rd.solve(tally, costs, beta=0)
    assert rd.solve(tally.sort_index(), costs, beta=0).distortion == pytest.approx(0.8)


@pytest.mark.parametrize(
    "flips", [[0, 1, 1, 0, 1], pd.Series([1, 2, 2], dtype="category"), np.arange(12) < 1]
)
def test_a_few_flips_or_categories_are_not_taken_for_counts(flips):
    with pytest.raises(ValueError, match=r"rd.Source\(samples\), or counts / counts.sum"):
        rd.solve(flips, "hamming", D=0.1)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA])
def test_a_missing_category_is_named(gap):
    with pytest.raises(ValueError, match=r"points\[2\] is missing"):
        rd.solve(pd.Series(["yes", "no", gap, "no"]), "hamming", D=0.1)


def test_categories_with_shares_are_not_counted_as_samples():
    assert rd.Source(["a", "b", "a"], [0.2, 0.3, 0.5]).description == "a pmf on 2 letters"
    assert rd.Source(["a", "b", "a"], [2, 3, 5]).description == "10 samples of 2 categories"
