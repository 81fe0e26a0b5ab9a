import math

import numpy as np
import pytest
from scipy import stats

import ratedist as rd
from tests.coding.known import BERGER_SLOPE, FIXED, FREE, KNOWN


@pytest.mark.parametrize(
    ("name", "slopes"),
    [
        ("bernoulli", [math.log(0.7 / 0.3)]),
        ("erokhin", [math.log(0.5 / 0.25), math.log(0.6 / 0.15), math.log(0.7 / 0.1)]),
        ("fair erasure", [math.log(2)]),
        ("half-squared", [2 * math.log(9) / 0.8]),
        ("logistic", [1]),
    ],
)
def test_closed_forms(name, slopes):
    curve = rd.curve(KNOWN[name].source, KNOWN[name].distortion, n_points=2, tol=1e-3)
    assert curve.transitions == pytest.approx(slopes, rel=1e-9)


def test_one_letter_replaces_another_on_a_straight_segment():
    first, second = rd.curve(FIXED["berger"].source, FIXED["berger"].distortion).transitions
    assert 0.4 * math.exp(-0.7 * first) + 0.6 * math.exp(0.3 * first) == pytest.approx(1, abs=1e-10)
    assert second == pytest.approx(BERGER_SLOPE, rel=1e-9)


def test_the_uniform_source():
    curve = rd.curve(stats.uniform(-1, 2), "half-squared", betas=[1, 12])
    assert curve.transitions == pytest.approx([3, 8.880035771209933], rel=1e-8)


def test_a_gaussian_has_one_transition_and_no_artefacts_after_it():
    curve = rd.curve(stats.norm(5, 2), "half-squared", betas=[0.01, 0.1, 1, 10])
    assert curve.transitions == pytest.approx([1 / 4], rel=1e-7)


def test_only_the_curves_own_range_is_searched():
    source = FREE["half-squared"].source
    for betas in ([1, 5], [6, 20], [3]):
        assert rd.curve(source, "half-squared", betas=betas).transitions.size == 0


@pytest.mark.parametrize("shape", [(5,), (3, 2)])
def test_an_atom_is_gained_at_each_transition_of_a_sample(shape):
    source = rd.Source(np.random.default_rng(3).gamma(3, size=shape))
    slopes = rd.curve(source, "i-divergence", n_points=5).transitions
    assert len(slopes) >= len(source) - 1
    for beta in slopes:
        around = rd.curve(source, "i-divergence", betas=beta * np.array([0.999, 1.001]), tol=1e-10)
        assert len(around[0].marginal) < len(around[1].marginal)


@pytest.mark.parametrize("offset", [0.0, 1e6])
def test_births_close_together_are_told_apart(offset):
    # Each far-apart pair splits at 1 / (2·its variance).
    points = offset + np.array([0, 1, 100, 101.0001])
    curve = rd.curve(rd.Source(points), "squared", betas=[1, 3])
    assert curve.transitions == pytest.approx([2 / 1.0001**2, 2], rel=1e-8)


def test_no_birth_is_missed_where_c_is_nearly_flat():
    curve = rd.curve(stats.truncnorm(-4, 4), "squared", betas=[2.5, 3])
    (birth,) = curve.transitions
    assert 2.7 < birth < 2.75
    assert curve.transitions_complete_to == 3


def test_transitions_say_where_they_stop_being_complete():
    curve = rd.curve(stats.uniform(), "squared", betas=[20_000, 21_000])
    assert curve.transitions_complete_to < 21_000


@pytest.mark.parametrize("seed", range(3))
def test_the_count_of_atoms_changes_only_at_transitions(seed):
    source = rd.Source(np.random.default_rng(seed).normal(size=(14, 1 + seed % 2)))
    curve = rd.curve(source, "squared", betas=[0, 8])
    slopes = curve.transitions
    assert curve.transitions_complete_to == 8
    around = rd.curve(source, "squared", betas=np.outer(slopes, [1 - 1e-5, 1 + 1e-5]).ravel())
    counts = np.array([1, *(len(s.marginal) for s in around), len(curve[-1].marginal)])
    assert (np.diff(counts)[1::2] > 0).all()
    assert (np.diff(counts)[::2] <= 0).all()


def test_the_list_goes_on_past_two_births_that_nearly_coincide():
    rng = np.random.default_rng(1)  # two atoms are born within 1e-5 of β = 1.42317
    times = np.r_[rng.normal(54.6, 5.9, 98), rng.normal(80, 5.9, 174)].round()
    curve = rd.curve(rd.Source(times), "squared")
    assert curve.transitions_complete_to == math.inf
    assert len(curve.transitions) >= len(np.unique(times)) - 1
