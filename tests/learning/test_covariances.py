import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import logsumexp
from sklearn.datasets import load_digits, load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture
from sklearn.utils.estimator_checks import parametrize_with_checks

import ratedist as rd

TYPES = ["spherical", "diag", "tied", "full"]
IRIS = load_iris().data


def groups(n, d, k, spread=6, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.integers(k, size=n)
    noise = rng.normal(size=(n, d)) * rng.uniform(0.6, 1.4, (k, d))[labels]
    return spread * rng.normal(size=(k, d))[labels] + noise, labels


def matrices(fit):
    k, d = fit.means_.shape
    if fit.covariance_type in ("tied", "full"):
        return np.broadcast_to(fit.covariances_, (k, d, d))
    return np.eye(d) * np.reshape(
        fit.covariances_, (-1, d if fit.covariance_type == "diag" else 1, 1)
    )


def scipys_scores(fit, X):
    laws = zip(
        fit.means_, np.broadcast_to(matrices(fit), (len(fit.means_), *2 * X.shape[1:])), strict=True
    )
    logs = [stats.multivariate_normal(*law).logpdf(X) for law in laws]
    return logsumexp(logs, b=fit.weights_[:, None], axis=0)


@pytest.mark.filterwarnings("ignore:components .* collapsed")  # some checks fit a few rows
@parametrize_with_checks([rd.BregmanMixture(2, covariance_type=kind, n_init=2) for kind in TYPES])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


# R's mclust and scikit-learn agree on these.
@pytest.mark.parametrize(
    ("kind", "expected"),
    list(zip(TYPES, [-1709.52928, -1147.80635, -1140.18676, -1130.26396], strict=True)),
)
def test_old_faithful(data, kind, expected):
    X = pd.read_csv(data / "faithful.csv")[["eruptions", "waiting"]]
    fit = rd.BregmanMixture(2, covariance_type=kind).fit(X)
    assert fit.log_likelihood_ == pytest.approx(expected, abs=1e-5)


def test_bic_finds_old_faithfuls_two_groups(data):
    X = pd.read_csv(data / "faithful.csv")[["eruptions", "waiting"]]
    scores = [rd.BregmanMixture(k, covariance_type="full").fit(X).bic(X) for k in range(1, 7)]
    assert np.argmin(scores) + 1 == 2


@pytest.mark.parametrize(
    ("kind", "theirs"),
    list(zip(TYPES, [-384.31410, -307.17757, -256.35404, -180.18548], strict=True)),
)
def test_iris_is_at_a_maximum_of_scikit_learns_model(kind, theirs):
    fit = rd.BregmanMixture(3, covariance_type=kind).fit(IRIS)
    assert fit.log_likelihood_ > theirs - 1e-5
    spreads = fit.covariances_
    peer = GaussianMixture(
        3,
        covariance_type=kind,
        reg_covar=0,
        weights_init=fit.weights_,
        means_init=fit.means_,
        precisions_init=np.linalg.inv(spreads) if kind in ("tied", "full") else 1 / spreads,
    ).fit(IRIS)
    assert_allclose(fit.covariances_, peer.covariances_, atol=1e-5)
    assert fit.log_likelihood_ == pytest.approx(150 * peer.score(IRIS), abs=1e-7)
    assert_allclose([fit.bic(IRIS), fit.aic(IRIS)], [peer.bic(IRIS), peer.aic(IRIS)])
    assert_allclose(fit.predict_proba(IRIS), peer.predict_proba(IRIS), atol=1e-4)
    draws, labels = fit.sample(20_000)
    assert_allclose(np.cov(draws[labels == 2].T), matrices(fit)[2], atol=0.03)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(("n", "d", "k"), [(6000, 3, 5), (900, 30, 2)])
def test_large_and_wide_tables(kind, n, d, k):
    X, labels = groups(n, d, k)
    fit = rd.BregmanMixture(k, covariance_type=kind).fit(X)
    assert adjusted_rand_score(labels, fit.predict(X)) > 0.97
    assert_allclose(fit.score_samples(X), scipys_scores(fit, X), rtol=1e-9)
    assert fit.log_likelihood_ == pytest.approx(n * fit.score(X), rel=1e-11)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("unit", [1, 1e30])
def test_overlapping_groups_end_at_a_maximum_with_all_its_digits(kind, unit):
    X = groups(20_000, 4, 4, spread=1.5)[0]
    fit = rd.BregmanMixture(4, covariance_type=kind).fit(unit * X)
    assert fit.converged_
    assert np.diff(fit.history_).min() >= 0
    assert fit.weights_.sum() == pytest.approx(1, abs=1e-14)
    assert fit.history_[-1] == pytest.approx(scipys_scores(fit, unit * X).mean(), rel=1e-12)
    spreads = fit.covariances_ / unit**2
    further = GaussianMixture(
        4,
        covariance_type=kind,
        tol=1e-8,
        weights_init=fit.weights_,
        means_init=fit.means_ / unit,
        precisions_init=np.linalg.inv(spreads) if kind in ("tied", "full") else 1 / spreads,
    ).fit(X)
    assert further.score(X) < fit.history_[-1] + 4 * np.log(unit) + 1e-6


@pytest.mark.parametrize("kind", ["common", *TYPES])
def test_distant_groups_keep_their_digits(kind):
    noise = np.random.default_rng(0).normal(size=(2, 60, 2))
    X = np.vstack(noise + np.array([0, 1e7])[:, None, None])
    fit = rd.BregmanMixture(2, covariance_type=kind).fit(X)
    variance = np.trace(matrices(fit), axis1=1, axis2=2).mean() / 2
    assert variance == pytest.approx(noise.var(axis=1).mean(), rel=1e-7)
    assert_allclose(fit.score_samples(X), scipys_scores(fit, X), rtol=1e-7)


def test_a_small_remote_group_survives_the_sampling():
    X = np.vstack([groups(20_000, 2, 2)[0], np.random.default_rng(0).normal(300, 1, (12, 2))])
    fit = rd.BregmanMixture(3, covariance_type="full").fit(X)
    assert fit.weights_[2] == pytest.approx(12 / len(X))


@pytest.mark.parametrize("kind", ["spherical", "diag", "full"])
def test_a_collapse_is_reported_and_its_floor_follows_the_units(kind):
    X = np.vstack([np.random.default_rng(0).normal(size=(80, 2)), np.full((20, 2), 30.0)])
    units = np.array([1e-9, 1e-9 if kind == "spherical" else 1e5])
    with pytest.warns(rd.ConvergenceWarning, match=r"components \[1\] collapsed"):
        plain, scaled = (rd.BregmanMixture(2, covariance_type=kind).fit(x) for x in (X, X * units))
    assert_array_equal(plain.collapsed_, [False, True])
    assert_allclose(
        matrices(scaled) / np.outer(units, units), matrices(plain), atol=1e-14, rtol=1e-6
    )
    assert scaled.score(X * units) == pytest.approx(plain.score(X) - np.log(units).sum())
    assert plain.log_likelihood_ == pytest.approx(100 * plain.score(X))


def test_a_tied_fit_is_a_code_under_its_mahalanobis_divergence():
    fit = rd.BregmanMixture(3, covariance_type="tied").fit(IRIS)
    code = rd.mixture_to_code(fit, IRIS, unit="nats")
    constant = -np.linalg.slogdet(2 * np.pi * fit.covariances_)[1] / 2
    assert fit.score(IRIS) == pytest.approx(constant - code.rate - code.beta * code.distortion)
    assert_allclose(code.channel, fit.predict_proba(IRIS), atol=1e-10)
    assert rd.code_to_mixture(code).score(IRIS) == pytest.approx(fit.score(IRIS))
    with pytest.raises(ValueError, match="its own divergence"):
        rd.mixture_to_code(rd.BregmanMixture(2, covariance_type="diag").fit(IRIS), IRIS)


@pytest.mark.parametrize("kind", ["common", "diag", "full"])
def test_assigned_parameters_are_the_ones_used(kind):
    fit = rd.BregmanMixture(2, covariance_type=kind).fit(IRIS)
    fit.means_, fit.weights_ = fit.means_[::-1] + 0.1, np.array([0.9, 0.1])
    fit.covariances_ = 3 * fit.covariances_
    assert_allclose(fit.score_samples(IRIS), scipys_scores(fit, IRIS))


@pytest.mark.parametrize("kind", ["common", *TYPES])
def test_given_means_keep_their_order(kind):
    X, labels = groups(200, 3, 3, spread=40)
    init = [X[labels == j][0] for j in range(3)]
    fit = rd.BregmanMixture(3, covariance_type=kind, init=init)
    assert_array_equal(fit.fit_predict(X), labels)


def test_an_outlier_neither_raises_the_floor_nor_drags_a_group():
    X = groups(300, 3, 3, spread=40)[0]
    clean = rd.BregmanMixture(3, covariance_type="full").fit(X)
    with pytest.warns(rd.ConvergenceWarning, match=r"\[3\] collapsed"):
        fit = rd.BregmanMixture(4, covariance_type="full").fit(np.vstack([X, [99999] * 3]))
    assert_allclose(fit.covariances_[:3], clean.covariances_, atol=1e-9)


def test_columns_that_are_constant_in_some_groups_are_scored_as_fitted():
    X = load_digits().data[:400, :24]
    with pytest.warns(rd.ConvergenceWarning, match="collapsed"):
        fit = rd.BregmanMixture(5, covariance_type="full", n_init=1).fit(X)
    assert fit.log_likelihood_ == pytest.approx(400 * fit.score(X), rel=1e-7)


@pytest.mark.parametrize("seed", range(4))
def test_groups_that_differ_only_in_shape_are_found(seed):
    """The fit must be at least as likely as the mixture that the rows were drawn from."""
    rng, (k, d) = np.random.default_rng(seed), (6, 24)
    axes = np.linalg.qr(rng.normal(size=(k, d, d)))[0]
    roots = axes * np.exp(rng.normal(size=(k, 1, d)) + 0.5 * rng.normal(size=(k, 1, 1)))
    X = np.vstack([rng.normal(size=(1000, d)) @ root.T for root in roots])
    logs = [stats.multivariate_normal(np.zeros(d), root @ root.T).logpdf(X) for root in roots]
    fit = rd.BregmanMixture(k, covariance_type="full").fit(X)
    assert fit.log_likelihood_ > logsumexp(logs, b=1 / k, axis=0).sum()
    assert fit.log_likelihood_ == pytest.approx(fit.score(X) * len(X), rel=1e-12)


def test_a_matrix_that_rounding_makes_singular_is_reported():
    X = np.random.default_rng(0).normal(size=(2000, 20))
    X[:2] *= 3e8
    with pytest.warns(rd.ConvergenceWarning, match="collapsed"):
        rd.BregmanMixture(1, covariance_type="full").fit(X)
