import numpy as np
import pytest

import ratedist as rd
from tests.bottlenecks.tables import SYMMETRIC

COUNTS = np.array([[30, 10, 10], [10, 30, 10], [10, 10, 30]])


def test_the_bias_is_that_of_the_chi_squared_law():
    curve = rd.bottleneck_curve(COUNTS, betas=[0, 8, np.inf], unit="nats")
    baseline = rd.shuffle_baseline(curve, 16, random_state=1)
    # 2N·I has mean 4 and variance 8, so its mean over 16 shuffles has deviation 0.71.
    assert 2 * COUNTS.sum() * baseline.relevances[-1] == pytest.approx(4, abs=2.1)
    assert baseline.shuffled[:, -1] == pytest.approx(baseline.informations)
    assert baseline.relevances[0] == 0 < baseline.relevances[1] < baseline.relevances[2]
    assert baseline.p_value == 1 / 17


def test_an_independent_table_is_no_better_than_its_shuffles():
    curve = rd.bottleneck_curve([[2, 2], [2, 2]], betas=[2])
    assert rd.shuffle_baseline(curve, 5).p_value == 1


def test_probabilities_cannot_be_shuffled():
    with pytest.raises(ValueError, match="whole counts"):
        rd.shuffle_baseline(rd.bottleneck_curve(SYMMETRIC, betas=[2]))
