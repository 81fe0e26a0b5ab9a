import numpy as np
import pytest
from scipy import sparse, special
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import ratedist as rd
from ratedist.bottlenecks import sequential


def documents(n=30, seed=0):
    rng = np.random.default_rng(seed)
    return rng.multinomial(
        rng.integers(3, 30, n), rng.dirichlet([0.4] * 15, 4)[rng.integers(4, size=n)]
    )


def relevance(joint, labels):
    pooled = np.eye(labels.max() + 1)[labels].T @ joint / joint.sum()
    return special.rel_entr(pooled, np.outer(pooled.sum(1), pooled.sum(0))).sum() / np.log(2)


@parametrize_with_checks(
    [rd.SequentialBottleneck(n_init=1)],
    expected_failed_checks=lambda _: {"check_clustering": "its data are negative"},
)
@pytest.mark.filterwarnings("ignore::ratedist.ConvergenceWarning")
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("compiled_from", [0, np.inf])
@pytest.mark.parametrize("prior", ["uniform", "counts"])
@pytest.mark.parametrize("seed", range(3))
def test_no_single_move_gains(seed, prior, compiled_from, monkeypatch):
    monkeypatch.setattr(sequential, "_COMPILED_ROWS", compiled_from)
    counts = documents(seed=seed)
    joint = counts / counts.sum(1, keepdims=True) if prior == "uniform" else counts
    model = rd.SequentialBottleneck(5, prior=prior, n_init=1, tol=0).fit(sparse.csr_array(counts))
    assert model.relevance_ == pytest.approx(relevance(joint, model.labels_))
    assert model.complexity_ == pytest.approx(relevance(np.diag(joint.sum(1)), model.labels_))
    for row, cluster in np.ndindex(len(counts), 5):
        moved = np.where(np.arange(len(counts)) == row, cluster, model.labels_)
        assert relevance(joint, moved) <= model.relevance_ + 1e-12


@pytest.mark.parametrize("compiled_from", [0, np.inf])
def test_a_new_row_joins_the_cluster_that_keeps_most(compiled_from, monkeypatch):
    monkeypatch.setattr(sequential, "_COMPILED_ROWS", compiled_from)
    monkeypatch.setattr(sequential, "_BATCH", 3)
    counts, unseen = documents(), documents(8, seed=1)
    model = rd.SequentialBottleneck(3, prior="counts", n_init=1).fit(counts)
    for row, label in zip(unseen, model.predict(unseen), strict=True):
        kept = [relevance(np.vstack([counts, row]), np.append(model.labels_, t)) for t in range(3)]
        assert label == np.argmax(kept)


def test_empty_rows_and_columns_change_nothing():
    counts = documents()
    plain = rd.SequentialBottleneck(3, n_init=2).fit(counts)
    padded = rd.SequentialBottleneck(3, n_init=2).fit(np.pad(counts, 1))
    np.testing.assert_array_equal(padded.labels_[1:-1], plain.labels_)
    assert padded.relevance_ == pytest.approx(plain.relevance_)
    assert padded.predict(np.zeros((1, 17))) == plain.marginal_.argmax()


def test_identical_rows_stop_at_once():
    model = rd.SequentialBottleneck(3, n_init=1, tol=0).fit(np.tile([1, 2, 7], (20, 1)))
    assert model.n_iter_ == 1
    assert model.relevance_ == pytest.approx(0, abs=1e-12)


def test_newsgroups(data):
    model = rd.SequentialBottleneck(4).fit(sparse.load_npz(data / "newsgroups.npz"))
    topics = np.load(data / "newsgroups.npz")["labels"]
    assert model.relevance_ > 0.2804  # what the package sib reaches
    assert adjusted_mutual_info_score(topics, model.labels_) > 0.75


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, [[1, 2], [3, -1]], r"X\[1, 1\] is -1"),
        ({}, [[1, 2], [0, 0]], "only 1 rows"),
        ({"prior": "count"}, [[1, 2], [3, 1]], "did you mean 'counts'"),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises(ValueError, match=message):
        rd.SequentialBottleneck(**options).fit(X)
