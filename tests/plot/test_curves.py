import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy.special import entr

import ratedist as rd

COIN = [0.25, 0.75]
PAIR = rd.Source([-1, 1])


def bits(p):
    return (entr(p) + entr(1 - p)) / math.log(2)


def drawn(ax, label):
    (line,) = [line for line in ax.lines if line.get_label() == label]
    return line.get_data()


def test_curve_is_drawn_in_order_with_its_bound_and_check():
    ax = rd.curve(COIN, "hamming", betas=[3, 1.5, 6]).plot(label="coin", bound=True, check=True)
    D = 1 / (1 + np.exp([6, 3, 1.5]))
    for label in "coin", "Shannon–Bregman bound":
        np.testing.assert_allclose(drawn(ax, label), [D, bits(0.25) - bits(D)], atol=1e-8)
    np.testing.assert_allclose(np.sort(drawn(ax, "cvxpy agrees")[0]), D, atol=1e-4)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("distortion D (hamming)", "rate R (bits)")


def test_a_legend_never_leaves_out_the_curve_itself():
    curve = rd.curve(COIN, "hamming", n_points=3)
    assert curve.plot().get_legend() is None
    assert curve.plot(bound=True).get_legend().texts[0].get_text() == "R(D)"


def test_letters_get_whole_ticks():
    curve = rd.curve(COIN, "hamming", betas=[2, 3])
    assert not (rd.plot.bifurcation(curve).get_yticks() % 1).any()
    assert not (curve[0].plot().get_xticks() % 1).any()


def test_curves_on_one_axes_differ_without_colour_and_leave_settings_alone():
    settings = dict(plt.rcParams)
    curve, ax = rd.curve(COIN, "hamming", n_points=3), None
    for _ in range(3):
        ax = curve.plot(ax)
    assert len({line.get_linestyle() + str(line._unscaled_dash_pattern) for line in ax.lines}) == 3
    assert dict(plt.rcParams) == settings


def test_shared_axes_never_mislabel_a_curve():
    ax = rd.curve(COIN, "hamming", n_points=3).plot()
    for _ in range(2):
        rd.curve(PAIR, "squared", betas=[1]).plot(ax)
        assert ax.get_xlabel() == "distortion D"
    with pytest.raises(ValueError, match=r"bits.*nats.*one unit"):
        rd.curve(COIN, "hamming", n_points=3, unit="nats").plot(ax)


def test_points_without_a_proof_are_marked():
    with pytest.warns(rd.ConvergenceWarning):
        curve = rd.curve(COIN, "hamming", betas=[0, 1.5], method="blahut-arimoto", max_iter=2)
    assert list(drawn(curve.plot(), "stopped early")[0]) == [curve.distortions[1]]


@pytest.mark.parametrize("label", [r"$\nonsense{$", "_hidden", "from $1 to $2"])
def test_labels_are_shown_as_written(label, tmp_path):
    ax = rd.curve(COIN, "hamming", n_points=3).plot(label=label, c="k")
    with plt.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(tmp_path / "curve.svg")
    assert f"{label}</text>" in (tmp_path / "curve.svg").read_text(encoding="utf-8")


def test_information_runs_from_nothing_to_the_variance():
    ax = rd.plot.information(rd.curve(PAIR, "squared", betas=[0, math.inf]), label="pair")
    np.testing.assert_allclose(drawn(ax, "pair"), [[1, 0], [1, 0]], atol=1e-12)


def test_bifurcation_shows_the_pitchfork():
    ax = rd.plot.bifurcation(rd.curve(PAIR, "half-squared", betas=[0, 0.5, 2, math.inf]))
    betas, atoms = ax.collections[0].get_offsets().T
    assert list(betas) == [0.5, 2, 2]
    np.testing.assert_allclose(atoms, np.tanh(betas * atoms), atol=1e-8)
    assert np.ptp(atoms) > 1
    assert drawn(ax, "transition")[0][0] == pytest.approx(1)


def test_bifurcation_starts_from_the_mean():
    ax = rd.plot.bifurcation(rd.curve(rd.Source([1, 3]), "half-squared", betas=[0, 2]))
    ((start, end),) = ax.collections[1].get_segments()
    assert start[0] < end[0]
    np.testing.assert_allclose(end, [1, 2])  # 1/variance, and the mean


def test_bound_marks_a_finite_alphabet():
    curve = rd.curve(rd.Source([0, 1, 3]), "squared", betas=[0.5, 2])
    ax = rd.plot.bound(curve)
    D, R = drawn(ax, "R(D)")
    assert (drawn(ax, "Shannon–Bregman bound")[1] <= R + 1e-9).all()
    assert list(drawn(ax, "finite alphabet")[0]) == list(D)


def test_what_cannot_be_drawn_is_refused_before_a_figure_opens():
    curve = rd.curve(COIN, "hamming", n_points=3)
    with pytest.raises(TypeError, match="curve must be a Curve, not Solution"):
        rd.plot.curve(curve[0])
    with pytest.raises(ValueError, match="not a divergence"):
        rd.plot.information(curve)
    with pytest.raises(ValueError, match="coordinate must be less than 1"):
        rd.plot.bifurcation(curve, coordinate=1)
    assert not plt.get_fignums()
