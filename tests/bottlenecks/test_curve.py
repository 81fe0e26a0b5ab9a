import numpy as np
import pytest

import ratedist as rd
from tests.bottlenecks.tables import DETERMINISTIC, ERASURE, SYMMETRIC, information, random_table


@pytest.mark.parametrize(
    ("joint", "critical"), [(SYMMETRIC, 1 / 0.8**2), (ERASURE, 1 / 0.75), (DETERMINISTIC, 1)]
)
def test_the_default_curve_runs_from_end_to_end_through_its_critical_slope(joint, critical):
    curve = rd.bottleneck_curve(joint, n_points=8, unit="nats")
    assert (curve.complexities[0], curve.relevances[0]) == (0, 0)
    assert curve.relevances[-1] == pytest.approx(information(joint), abs=1e-12)
    assert curve.objectives == pytest.approx(curve.complexities - curve.betas * curve.relevances)
    assert np.isfinite(curve.objectives).all()
    assert set(curve.statuses) == {"optimal"}
    assert curve.transitions[0] == pytest.approx(critical, rel=1e-6)


def test_a_large_tables_default_curve_is_concave_and_smooth():
    joint = random_table(40, 50, 0, 0.2)
    curve = rd.bottleneck_curve(joint, n_points=20, unit="nats")
    runs, rises = np.diff(curve.complexities), np.diff(curve.relevances)
    assert len(curve) == 20
    assert 0 < runs.min() <= runs.max() < curve.complexities[-1] / 4
    assert (np.diff(rises / runs) < 1e-6).all()
    assert curve.relevances[-1] == pytest.approx(information(joint), abs=1e-12)


def test_given_slopes_keep_their_order():
    betas = [9, 0, np.inf, 2, 9, 0.5, 1e7]
    curve = rd.bottleneck_curve(SYMMETRIC, betas=betas)
    assert curve.betas.tolist() == betas
    singles = [rd.bottleneck(SYMMETRIC, beta=beta).complexity for beta in betas]
    assert curve.complexities == pytest.approx(singles, abs=1e-6)
    assert curve.to_frame()["relevance"].tolist() == curve.to_dict()["relevances"]
    assert "2 points" in repr(curve[:2])


def test_slopes_and_their_number_exclude_each_other():
    with pytest.raises(ValueError, match="leave out n_points"):
        rd.bottleneck_curve(SYMMETRIC, betas=[2], n_points=3)
