import numpy as np
import pandas as pd
import pytest

import ratedist as rd
from tests.bottlenecks.tables import CAITHNESS, objective, plane

EYES = ["blue", "light", "medium", "dark"]


@pytest.fixture(scope="module")
def curve():
    return rd.bottleneck_curve(
        pd.DataFrame(CAITHNESS, EYES), betas=[0.5, 5, 7, 10, 20], unit="nats"
    )


def test_an_optimal_encoder_loses_nothing_and_finds_its_slope(curve):
    judged = rd.judge_encoder(curve, rd.bottleneck(CAITHNESS, beta=8).encoder[:, ::-1])
    assert (judged.efficiency_loss, judged.gnid) == pytest.approx((0, 0), abs=1e-5)
    assert judged.beta == pytest.approx(8, rel=1e-4)


def test_the_loss_is_the_least_excess_of_the_objective(curve):
    words = np.eye(2)[[0, 1, 0, 1]]
    judged = rd.judge_encoder(curve, 7 * words, as_published=True)
    excess, beta = min(
        (objective(CAITHNESS, words, p.beta) - p.objective, p.beta) for p in curve[1:]
    )
    assert (judged.complexity, judged.accuracy) == pytest.approx(plane(CAITHNESS, words))
    assert (judged.efficiency_loss, judged.beta) == pytest.approx((excess / beta, beta))
    assert 0 < rd.judge_encoder(curve, words).efficiency_loss < judged.efficiency_loss


def test_labels_are_matched_to_the_rows(curve):
    words = pd.Series({"dark": "d", "blue": "l", "medium": "d", "light": "l"})
    expected = plane(CAITHNESS, np.eye(2)[[0, 0, 1, 1]])[1]
    assert rd.judge_encoder(curve, words, as_published=True).relevance == pytest.approx(expected)


def test_one_word_is_on_the_frontier(curve):
    judged = rd.judge_encoder(curve, [0, 0, 0, 0])
    assert (judged.efficiency_loss, judged.gnid, judged.beta) == (0, 0, 1)


def test_gnid_of_independent_and_of_soft_encoders():
    assert rd.gnid([0, 0, 1, 1], [0, 1, 0, 1], [1, 1, 1, 1]) == pytest.approx(1)
    soft = rd.gnid([[1, 0], [0.25, 0.75]], [[0.75, 0.25], [0, 1]], [0.5, 0.5])
    assert soft == pytest.approx(-0.291894, abs=1e-6)


@pytest.mark.parametrize(
    ("encoder", "message"),
    [(np.eye(3), "each of the 4"), (-np.eye(4), "negative"), (np.eye(4)[:, 1:], "needs a word")],
)
def test_bad_encoders(curve, encoder, message):
    with pytest.raises(ValueError, match=message):
        rd.judge_encoder(curve, encoder)
