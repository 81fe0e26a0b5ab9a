"""BregmanMixture against scikit-learn's GaussianMixture."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import ratedist as rd
from experiments.benchmarks.harness import Row, best_of, method_rows

STEPS = 20
# Rows, columns, true groups, the spread of their means, and components.
STEP_INPUTS = ((100_000, 32, 32, 1.0, 32), (150_000, 20, 40, 0.7, 24))
# The same, with a component for each group.
FIT_INPUTS = ((20_000, 8, 8, 1.0), (50_000, 16, 12, 3.0), (20_000, 40, 10, 0.5))
# The peer's (n_init, tol), from the cheapest up; the first is its default.
EFFORTS = ((1, 1e-3), (1, 1e-4), (1, 1e-5), (3, 1e-3), (3, 1e-5))
SAME = 1e-4  # in the mean log-likelihood


def groups(n: int, d: int, k: int, spread: float, variant: int) -> np.ndarray:
    """Gaussian groups, each with its own standard deviation in each column."""
    rng = np.random.default_rng(variant)
    labels = rng.integers(k, size=n)
    noise = rng.normal(size=(n, d)) * rng.uniform(0.6, 1.4, (k, d))[labels]
    return spread * rng.normal(size=(k, d))[labels] + noise


def em_iteration(variant: int) -> Iterator[Row]:
    """Both run the same number of steps from the same means; set-up is included."""
    for n, d, n_groups, spread, k in STEP_INPUTS:
        X = groups(n, d, n_groups, spread, variant)
        shared = {"covariance_type": "spherical", "max_iter": STEPS, "tol": 0}
        ours = rd.BregmanMixture(k, init=X[:k], **shared)
        peer = GaussianMixture(
            k,
            init_params="random_from_data",
            means_init=X[:k],
            weights_init=np.full(k, 1 / k),
            precisions_init=np.ones(k),
            **shared,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            our_time, peer_time = (
                best_of(partial(model.fit, X), budget=1)[0] for model in (ours, peer)
            )
        peer_score = peer.score(X)
        peer.weights_, peer.means_ = ours.weights_, ours.means_  # so that it scores our model
        peer.precisions_cholesky_ = ours.covariances_**-0.5
        error = abs(peer.score(X) - ours.history_[-1])
        job = f"n = {n:,}, d = {d}, k = {k}"
        yield Row(
            f"mixture iteration, {job}, {n_groups} groups",
            "scikit-learn spherical GaussianMixture",
            our_time / ours.n_iter_,
            peer_time / peer.n_iter_,
            3,
            f"log-likelihood {ours.history_[-1]:.3f} (error {error:.0e}); peer {peer_score:.3f}",
            bool(error < 1e-9),
        )
    methods = dict.fromkeys(("predict", "predict_proba", "score"), np.asarray)
    yield from method_rows("mixture", job, ours, peer, X, methods)


def whole_fit(variant: int) -> Iterator[Row]:
    """Our defaults, against the least effort with which the peer reaches our likelihood."""
    for n, d, k, spread in FIT_INPUTS:
        X = groups(n, d, k, spread, variant)
        for kind in ("spherical", "diag", "tied", "full"):
            ours = rd.BregmanMixture(k, covariance_type=kind)
            our_time = best_of(partial(ours.fit, X), budget=0.5)[0]
            our_score = ours.score(X)
            for n_init, tol in EFFORTS:
                peer = GaussianMixture(
                    k, covariance_type=kind, n_init=n_init, tol=tol, max_iter=1000, random_state=0
                )
                peer_time = best_of(partial(peer.fit, X), budget=0.3)[0]
                if (peer_score := peer.score(X)) > our_score - SAME or peer_time > 10 * our_time:
                    break
            yield Row(
                f"mixture fit, {kind}, n = {n:,}, d = {d}, k = {k}",
                f"scikit-learn GaussianMixture(n_init={n_init}, tol={tol:g})",
                our_time,
                peer_time,
                2,
                f"mean log-likelihood {our_score:.4f}; peer {peer_score:.4f}",
                bool(our_score > peer_score - SAME),
            )


WORKLOADS = [em_iteration, whole_fit]
