"""BregmanMixture against scikit-learn's spherical GaussianMixture."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import ratedist as rd
from experiments.benchmarks.harness import Row, best_of, method_rows

SHAPES = ((100_000, 32, 32), (300_000, 6, 12))  # rows, columns, components
STEPS = 20
MATCHED = {"n_init": 1, "tol": 1e-6}
FITS = (  # rows, columns, components, the spread of the true means, and both sides' settings
    ((300, 2, 3, 2.0, MATCHED), (30_000, 5, 6, 1.0, MATCHED), (100_000, 16, 16, 1.5, {})),
    ((3_000, 8, 5, 1.0, MATCHED), (60_000, 16, 12, 0.8, MATCHED), (3_000, 8, 5, 1.0, {})),
)


def em_iteration(variant: int) -> Iterator[Row]:
    """Both run the same number of steps from the same means; set-up is included."""
    n, d, k = SHAPES[variant]
    rng = np.random.default_rng(variant)
    X = rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))
    ours = rd.BregmanMixture(k, init=X[:k], max_iter=STEPS, tol=0)
    peer = GaussianMixture(
        k,
        covariance_type="spherical",
        init_params="random_from_data",
        means_init=X[:k],
        weights_init=np.full(k, 1 / k),
        precisions_init=np.ones(k),
        max_iter=STEPS,
        tol=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        our_time, peer_time = (
            best_of(partial(model.fit, X), budget=2)[0] for model in (ours, peer)
        )
    peer_score = peer.score(X)
    # The peer fits a variance for each component and we fit one, so it also scores our model.
    peer.weights_, peer.means_ = ours.weights_, ours.means_
    peer.precisions_cholesky_ = np.full(k, ours.variance_**-0.5)
    error = abs(peer.score(X) - ours.history_[-1])
    yield Row(
        f"mixture iteration, n = {n:,}, d = {d}, k = {k}",
        "scikit-learn spherical GaussianMixture",
        our_time / ours.n_iter_,
        peer_time / peer.n_iter_,
        3,
        f"mean log-likelihood {ours.history_[-1]:.3f} (error {error:.0e}); peer {peer_score:.3f}",
        bool(error < 1e-9),
    )
    methods = dict.fromkeys(("predict", "predict_proba", "score"), np.asarray)
    yield from method_rows("mixture", f"n = {n:,}, d = {d}, k = {k}", ours, peer, X, methods)


def whole_fit(variant: int) -> Iterator[Row]:
    """Seeding included: with the same starts and tolerance, and with each side's defaults."""
    for n, d, k, spread, settings in FITS[variant]:
        rng = np.random.default_rng(n)
        X = spread * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))
        ours = rd.BregmanMixture(k, **settings)
        peer = GaussianMixture(k, covariance_type="spherical", random_state=0, max_iter=5000)
        peer.set_params(**settings)
        times = [best_of(partial(model.fit, X), budget=1)[0] for model in (ours, peer)]
        our_score, peer_score = ours.score(X), peer.score(X)
        terms = "one start to 1e-6" if settings else "defaults (the peer's: one start to 1e-3)"
        yield Row(
            f"mixture fit, n = {n:,}, d = {d}, k = {k}, {terms}",
            "scikit-learn spherical GaussianMixture",
            *times,
            2,
            f"mean log-likelihood {our_score:.4f}; peer, with k variances, {peer_score:.4f}",
            bool(our_score > peer_score - 2 * k / n),  # what k − 1 more parameters gain by chance
        )


WORKLOADS = [em_iteration, whole_fit]
