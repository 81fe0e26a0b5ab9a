import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from scipy import sparse
from sklearn import exceptions
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import ratedist as rd
from ratedist.core.points import WeightedPoints
from ratedist.solvers.hard import lloyd
from ratedist.solvers.hard.cells import Frame
from tests.learning.clusters import INTO_DOMAIN, blobs, textbook_lloyd


@pytest.fixture(params=["plain", "compiled"])
def route(request, monkeypatch):
    monkeypatch.setattr(lloyd, "_COMPILED_WORK", 0 if request.param == "compiled" else np.inf)


@pytest.mark.filterwarnings("ignore::ratedist.ConvergenceWarning")
@parametrize_with_checks([rd.BregmanKMeans(n_init=1)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("divergence", INTO_DOMAIN, ids=str)
def test_follows_the_textbook_iteration(divergence, route):
    X = INTO_DOMAIN[divergence](blobs())
    weights = np.random.default_rng(1).uniform(0.1, 5, len(X))
    model = rd.BregmanKMeans(4, divergence, init=X[:4], tol=0).fit(X, sample_weight=weights)
    centres, labels, history = textbook_lloyd(X, weights, divergence, X[:4], model.n_iter_)
    np.testing.assert_array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centres, rtol=1e-9)
    np.testing.assert_allclose(model.history_, history, rtol=1e-9)
    assert (np.diff(history) <= 0).all()
    np.testing.assert_array_equal(model.predict(X), labels)
    distortions = rd.divergence(divergence)(X[:, None], centres)
    np.testing.assert_allclose(model.transform(X), distortions, rtol=1e-8)
    assert model.score(X, sample_weight=weights) == pytest.approx(-history[-1], rel=1e-9)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("stranded", [0, 2])
def test_equals_scikit_learn_from_the_same_start(tol, stranded, route):
    X = blobs(2000, 5, 7, seed=3)
    start = X[:7].copy()
    start[:stranded] += 100  # these clusters begin empty
    ours = rd.BregmanKMeans(7, init=start, tol=tol).fit(X)
    peer = KMeans(7, init=start, tol=tol, n_init=1).fit(X)
    np.testing.assert_array_equal(ours.labels_, peer.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, peer.cluster_centers_, atol=1e-12)
    assert ours.inertia_ == pytest.approx(peer.inertia_, rel=1e-12)
    assert ours.n_iter_ == peer.n_iter_


HOSTILE = {
    "offset": lambda X: X + 1e9,
    "tiny": lambda X: X * 1e-100,
    "huge": lambda X: X * 1e100,
    "two far groups": lambda X: X + 1e9 * (np.arange(len(X)) % 2)[:, None],
    "outlier": lambda X: np.vstack([np.full(4, 1e13), X]),
    "unequal columns": lambda X: X * [1e-20, 1, 1e3, 0],
    "single precision": lambda X: X.astype(np.float32),
    "strided": lambda X: np.asfortranarray(X)[::2],
}


@pytest.mark.parametrize("case", HOSTILE)
def test_extreme_data_end_at_a_true_fixed_point(case, route):
    X = HOSTILE[case](blobs())
    X.flags.writeable = False
    model = rd.BregmanKMeans(6, init=X[:6], tol=0).fit(X)
    exact = X.astype(float)
    means = np.array([exact[model.labels_ == j].mean(axis=0) for j in range(6)])
    distortions = ((exact[:, None] - means) ** 2).sum(axis=2)
    np.testing.assert_array_equal(model.labels_, distortions.argmin(axis=1))
    assert model.inertia_ == pytest.approx(distortions.min(axis=1).sum(), rel=1e-7, abs=0)
    assert model.cluster_centers_.dtype == X.dtype


def test_threads_and_jobs_do_not_change_the_result():
    X = blobs(40_000, 3, 12, spread=4)
    fits = []
    for count in (1, 2):
        with threadpool_limits(count), parallel_config("threading"):
            fits.append(rd.BregmanKMeans(12, n_init=2, n_jobs=count).fit(X))
    np.testing.assert_array_equal(fits[0].cluster_centers_, fits[1].cluster_centers_)
    np.testing.assert_array_equal(fits[0].labels_, fits[0].predict(X))


@pytest.mark.parametrize("init", ["k-means++", "random", "split"])
@pytest.mark.parametrize("scale", [1, 0.1])
def test_too_few_distinct_points(init, scale, route):
    X = scale * np.array([[1.0], [1], [1], [5], [5]])
    with pytest.warns(exceptions.ConvergenceWarning, match="only 2 distinct clusters"):
        model = rd.BregmanKMeans(3, init=init).fit(X)
    assert model.n_iter_ <= 2
    assert model.inertia_ < 1e-30
    assert adjusted_rand_score(model.labels_, [0, 0, 0, 1, 1]) == 1


def test_the_best_start_is_the_one_described():
    X = blobs(k=12, spread=2)
    one, several = (rd.BregmanKMeans(9, init="random", n_init=n).fit(X) for n in (1, 8))
    assert several.inertia_ < one.inertia_
    np.testing.assert_array_equal(several.labels_, several.predict(X))
    assert several.score(X) == pytest.approx(-several.inertia_)


def test_seeding_finds_small_distant_clusters():
    sizes = [500, 500, 3, 3, 3]
    X = np.repeat(100 * np.eye(5), sizes, axis=0) + np.random.default_rng(0).normal(size=(1009, 5))
    model = rd.BregmanKMeans(5, n_init=1).fit(X)
    assert sorted(model.cluster_weights_) == sorted(sizes)


def test_sparse_equals_dense():
    X = np.random.default_rng(0).poisson(np.exp(blobs(d=12) - 1)).astype(float)
    for divergence in ("squared", "i-divergence", "kl", "itakura-saito"):
        model = rd.BregmanKMeans(3, divergence, n_init=2)
        dense = model.fit(X).labels_, model.transform(X)
        np.testing.assert_array_equal(model.fit(sparse.csc_array(X)).labels_, dense[0])
        np.testing.assert_allclose(model.transform(sparse.csr_array(X)), dense[1], rtol=1e-9)


def test_partial_fit_keeps_running_means():
    X = blobs(900, k=3, spread=20)
    weights = np.random.default_rng(0).uniform(1, 3, len(X))
    model = rd.BregmanKMeans(3)
    for batch in np.split(np.arange(900), [300, 301, 600]):
        model.partial_fit(X[batch], sample_weight=weights[batch])
    labels = model.predict(X)
    means = [np.average(X[labels == j], 0, weights[labels == j]) for j in range(3)]
    np.testing.assert_allclose(model.cluster_centers_, means)
    np.testing.assert_allclose(model.cluster_weights_, np.bincount(labels, weights))


def test_pipeline_and_grid_search():
    steps = make_pipeline(StandardScaler(), rd.BregmanKMeans(n_init=1))
    search = GridSearchCV(steps, {"bregmankmeans__n_clusters": [1, 3]}, cv=2)
    assert search.fit(blobs(k=3, spread=9)).best_params_ == {"bregmankmeans__n_clusters": 3}


def test_running_out_of_iterations_warns():
    X = blobs()
    with pytest.warns(rd.ConvergenceWarning, match="max_iter=1"):
        rd.BregmanKMeans(5, init=X[:5], max_iter=1).fit(X)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({"n_clusters": 3}, [[1.0], [2]], "n_clusters=3 is more than n_samples=2"),
        ({}, [[1.0], [np.nan]], r"X\[1, 0\] is NaN"),
        ({}, sparse.csr_array([[1.0, 0], [0, np.inf]]), r"X\[1, 1\] is inf"),
        ({}, [[1e200], [0]], "rescale"),
        ({"divergence": "kl"}, sparse.csr_array([[1.0, 0], [2, -1]]), r"X\[1, 1\] is -1"),
        ({"divergence": "kl"}, [[0.5, 0.5], [0.5, 0.7]], r"sum of X\[1\] is 1.2"),
        ({"divergence": "kl"}, [[0, 0], [0, 0]], "all zero"),
        ({"divergence": "logistic"}, [[0.5], [1.5]], r"X\[1, 0\] is 1.5"),
        ({"divergence": "absolute"}, [[1.0], [2]], "absolute"),
        ({"init": "kmeans++"}, [[1.0], [2]], "did you mean"),
        ({"init": [[1.0, 2]]}, [[1.0], [2]], "init has shape"),
        ({"init": [[1.0], [-1]], "divergence": "i-divergence"}, [[1.0], [2]], "init"),
        ({"n_init": 0}, [[1.0], [2]], "n_init"),
    ],
)
def test_bad_input(options, X, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rd.BregmanKMeans(**{"n_clusters": 2, **options}).fit(X)


def test_small_fits_do_not_load_the_compiler():
    script = (
        "import sys, numpy as np, ratedist as rd; X = np.random.default_rng(0).random((200, 5));"
        "rd.BregmanKMeans(n_init=1).fit(X); rd.SequentialBottleneck(n_init=1).fit(X);"
        "sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("seed", range(12))
def test_small_tables_with_zeros_and_ties(seed, route):
    rng = np.random.default_rng(seed)
    X = rng.poisson(rng.choice([0.3, 2]), (rng.integers(4, 30), rng.integers(1, 5))).astype(float)
    divergence = ["i-divergence", "geometric", "logistic", "itakura-saito"][seed % 4]
    X = np.minimum(X, 1) if divergence == "logistic" else X
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "only . distinct")
        model = rd.BregmanKMeans(4, divergence, n_init=2, tol=0, random_state=seed).fit(X)
    distortions = model.transform(X)
    assert np.isfinite(model.transform(1 - np.minimum(X, 1))).all()
    np.testing.assert_allclose(
        distortions[np.arange(len(X)), model.labels_], distortions.min(axis=1), atol=1e-8
    )
    assert model.inertia_ == pytest.approx(distortions.min(axis=1).sum(), abs=1e-7)
    assert len(set(model.labels_)) == min(4, len(np.unique(X, axis=0)))


def test_rows_and_columns_in_another_order_are_refused():
    X = pd.DataFrame({7: [0.0, 1, 2, 3, 20], 9: 1.0})
    n = pd.Series([50, 40, 20, 5, 1])
    model = rd.KMeans(1).fit(X, sample_weight=n)
    assert model.cluster_centers_[0, 0] == pytest.approx(115 / 116)
    for method in rd.KMeans(1).fit, model.partial_fit, model.score, rd.KMeans(1).fit_predict:
        with pytest.raises(ValueError, match="X and sample_weight"):
            method(X[::-1], sample_weight=n)
    with pytest.raises(ValueError, match="X and init"):
        rd.KMeans(1, init=X[[9, 7]][:1]).fit(X)
    with pytest.raises(ValueError, match="column labels in different orders"):
        model.predict(X[[9, 7]])


def test_a_column_may_be_named_format():
    X = pd.DataFrame(blobs(d=2), columns=["format", "size"])
    model = rd.KMeans(3, n_init=1).fit(X)
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_assigned_centres_are_the_ones_used():
    model = rd.KMeans(2).fit([[0.0], [1], [10], [11]])
    model.cluster_centers_ = np.array([[100.0], [3], [-1]])
    np.testing.assert_array_equal(model.predict([[0], [11]]), [2, 1])
    model.cluster_centers_[0] = 12
    np.testing.assert_allclose(model.transform([[11]]), [[1, 64, 144]])
    assert model.score([[0], [11]]) == pytest.approx(-2)


@pytest.mark.parametrize("far", [1, 2500])
def test_far_points_do_not_stop_the_iteration_early(far):
    X = np.random.default_rng(0).normal(size=(5001, 2))
    X[:far] += 99999
    model = rd.KMeans(8, n_init=1).fit(X)
    means = [X[model.labels_ == j].mean(axis=0) for j in range(8)]
    np.testing.assert_allclose(model.cluster_centers_, means, rtol=0, atol=0.01)


def test_seeding_on_a_sample_finds_tiny_clusters_whatever_the_order_of_the_rows():
    sizes, rng = [20_000, 20_000, 2, 2, 1], np.random.default_rng(0)
    X = np.repeat([0.0, 100, 50, 70, 1e7], sizes)[:, None] + 0.01 * rng.normal(size=(40_005, 2))
    model = rd.KMeans(5, n_init=1).fit(X)
    assert sorted(model.cluster_weights_) == sorted(sizes)
    again = rd.KMeans(5, n_init=1).fit(rng.permutation(X))
    np.testing.assert_allclose(again.cluster_centers_, model.cluster_centers_, atol=1e-9)


@pytest.mark.parametrize("method", ["predict", "transform", "score", "partial_fit"])
@pytest.mark.parametrize("name", ["squared", "i-divergence", "itakura-saito"])
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_fitted_model_names_an_entry_that_is_not_finite(method, name, bad):
    model = rd.BregmanKMeans(2, name).fit([[1.0, 2], [2, 1], [8, 9]])
    with pytest.raises(ValueError, match=r"X\[1, 0\]"):
        getattr(model, method)([[1, 1], [bad, 1]])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("max_iter", "tol"), [(300, 0), (300, 1e-2), (6, 0)])
def test_starts_that_step_together_each_equal_scikit_learn(form, max_iter, tol, route):
    X = blobs(600, 5, 7, seed=3)
    starts = X[:42].reshape(6, 7, 5).copy()
    starts[2, 0] += 100  # this cluster begins empty
    frame = Frame(WeightedPoints.uniform(form(X), rd.divergence("squared")))
    runs = lloyd.lloyd(frame, starts, max_iter=max_iter, tol=tol)
    for start, run in zip(starts, runs, strict=True):
        peer = KMeans(7, init=start, max_iter=max_iter, tol=tol, n_init=1).fit(X)
        np.testing.assert_array_equal(run.labels, peer.labels_)
        np.testing.assert_allclose(run.centres, peer.cluster_centers_, atol=1e-12)
        assert (run.inertia, len(run.history)) == (pytest.approx(peer.inertia_), peer.n_iter_)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("method", ["predict", "transform", "score"])
@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e200])
@pytest.mark.parametrize(("n", "k"), [(20, 1), (20, 3), (150_000, 3)])
def test_a_bad_entry_in_new_rows_is_named(form, method, bad, n, k):
    X = blobs(n, 3)
    model = rd.KMeans(k, n_init=1).fit(X[:20])
    X[n - 2, 1] = bad
    with pytest.raises(ValueError, match=rf"X\[{n - 2}, 1\] is"):
        getattr(model, method)(form(X))
