from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from scipy.cluster import hierarchy
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import ratedist as rd
from tests.bottlenecks.tables import DETERMINISTIC, information, plane, random_table


@pytest.mark.parametrize("seed", range(3))
def test_each_merge_is_the_one_that_keeps_most_relevance(seed):
    joint = random_table(9, 5, seed)
    joint[joint < 0.005] = 0
    tree = rd.AgglomerativeBottleneck(unit="nats").fit(joint)
    for k in range(9, 1, -1):
        labels = tree.cut(k)
        expected = plane(joint, np.eye(k)[labels])
        assert (tree.complexities_[k - 1], tree.relevances_[k - 1]) == pytest.approx(expected)
        merged = (np.where(labels == a, b, labels) for a, b in combinations(range(k), 2))
        best = max(plane(joint, np.eye(k)[each])[1] for each in merged)
        assert tree.relevances_[k - 2] == pytest.approx(best, abs=1e-12)


def test_scipy_reads_the_linkage_and_cuts_it_the_same_way():
    joint = random_table(30, 6, 0)
    tree = rd.AgglomerativeBottleneck(4).fit(sparse.csr_array(joint))
    assert hierarchy.is_valid_linkage(tree.linkage_, throw=True)
    assert hierarchy.is_monotonic(tree.linkage_)
    assert tree.linkage_[-1, 2:] == pytest.approx([information(joint) / np.log(2), 30])
    assert adjusted_rand_score(tree.labels_, hierarchy.fcluster(tree.linkage_, 4, "maxclust")) == 1


def test_equal_and_empty_rows_merge_for_nothing():
    tree = rd.AgglomerativeBottleneck(3, unit="nats").fit(np.vstack([DETERMINISTIC, [0, 0, 0]]))
    assert tree.labels_[:5].tolist() == [0, 0, 1, 1, 2]
    assert tree.relevance_ == pytest.approx(information(DETERMINISTIC))


@pytest.mark.parametrize(
    ("table", "message"),
    [(np.ones((2, 3)), "n_samples=2"), (sparse.eye_array(10_001), "SequentialBottleneck")],
)
def test_too_few_or_too_many_rows_are_refused(table, message):
    with pytest.raises(ValueError, match=message):
        rd.AgglomerativeBottleneck(3).fit(table)


@parametrize_with_checks(
    [rd.AgglomerativeBottleneck()],
    expected_failed_checks=lambda _: {"check_clustering": "its data are negative, so not counts"},
)
def test_estimator_protocol(estimator, check):
    check(estimator)
