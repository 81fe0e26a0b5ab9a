"""An EM iteration of BregmanMixture against one of scikit-learn's spherical GaussianMixture."""

import warnings
from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

import ratedist as rd
from experiments.benchmarks.harness import Row, best_of

SHAPES = ((100_000, 32, 32), (300_000, 6, 12))  # rows, columns, components
STEPS = 20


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
            best_of(lambda model=model: model.fit(X))[0] for model in (ours, peer)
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


WORKLOADS = [em_iteration]
