"""BregmanKMeans against scikit-learn's KMeans, and other divergences against squared error."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import ThreadpoolController

import ratedist as rd
from experiments.benchmarks.harness import Row, best_of, method_rows
from experiments.benchmarks.sequential import documents

SHAPES = ((100_000, 32, 32), (60_000, 12, 50))  # rows, columns, clusters
CASES = (  # the spread of the true centres in units of the noise, the data type, and threads
    ("separated", 5.0, np.float64, 1),
    ("overlapping", 0.7, np.float64, 1),
    ("overlapping", 0.7, np.float32, 1),
    ("overlapping", 0.7, np.float64, 2),
)
STEPS = 20
METHODS = {"predict": np.asarray, "transform": np.square, "score": np.asarray}
DEFAULT_JOBS = (  # rows, columns, clusters, and the kind of table
    (
        (150, 4, 3, "float64"),
        (4_000, 20, 10, "float64"),
        (30_000, 16, 20, "float64"),
        (6_000, 20_000, 20, "sparse"),
    ),
    ((12_000, 128, 24, "float32"), (1_500, 4_000, 6, "sparse")),
)


def blobs(variant: int, spread: float) -> np.ndarray:
    n, d, k = SHAPES[variant]
    rng = np.random.default_rng(variant)
    return spread * rng.normal(size=(k, d))[rng.integers(k, size=n)] + rng.normal(size=(n, d))


def timed_fit(model: Any, X: np.ndarray, threads: int = 1) -> float:
    controller = ThreadpoolController()

    def fit() -> None:
        with controller.limit(limits=threads):
            model.fit(X)

    with warnings.catch_warnings(action="ignore", category=rd.ConvergenceWarning):
        rd.BregmanKMeans(8, init=X[:8], max_iter=1).fit(X)  # loads the compiled loops
        return best_of(fit, repeats=3, budget=0.5)[0]


def inertia_error(model: Any, X: np.ndarray) -> float:
    """Relative to the sum over rows of the least divergence, computed directly."""
    distortions = model.divergence_.pairwise(X, model.cluster_centers_)
    return float(abs(model.inertia_ / distortions.min(axis=1).sum() - 1))


def to_convergence(variant: int) -> Iterator[Row]:
    """Whole fits from the same start, against the faster of Lloyd's and Elkan's algorithms."""
    n, d, k = SHAPES[variant]
    for name, spread, dtype, threads in CASES:
        X = blobs(variant, spread).astype(dtype)
        timed = partial(timed_fit, X=X, threads=threads)
        ours = rd.BregmanKMeans(k, init=X[:k])
        peers = [KMeans(k, init=X[:k], n_init=1, algorithm=kind) for kind in ("lloyd", "elkan")]
        our_time, times = timed(ours), [timed(peer) for peer in peers]
        peer = peers[int(np.argmin(times))]
        differing = int((ours.labels_ != peer.labels_).sum())
        # In single precision the peer's rounding sends it down a slightly different path.
        agrees = differing == 0 if dtype is np.float64 else ours.inertia_ < peer.inertia_ * 1.001
        yield Row(
            f"k-means, n = {n:,}, d = {d}, k = {k}, {name}, {dtype.__name__}, threads: {threads}",
            f"scikit-learn KMeans ({peer.algorithm})",
            our_time,
            min(times),
            2,
            f"{ours.n_iter_} iterations, peer {peer.n_iter_}; {differing} labels differ; "
            f"inertia ratio {ours.inertia_ / peer.inertia_:.6f}",
            bool(agrees and inertia_error(ours, X) < 1e-6),
        )


def other_divergences(variant: int) -> Iterator[Row]:
    """An iteration, set-up included, against one of squared error on the same data."""
    n, d, k = SHAPES[variant]
    positive = np.exp(blobs(variant, 0.7) / 3)
    inputs = {
        "i-divergence": positive,
        "kl": positive / positive.sum(axis=1, keepdims=True),
        "itakura-saito": positive,
        "logistic": positive / (1 + positive),
    }
    for name, X in inputs.items():
        ours, squared = (
            rd.BregmanKMeans(k, divergence, init=X[:k], max_iter=STEPS, tol=0)
            for divergence in (name, "squared")
        )
        our_time, squared_time = timed_fit(ours, X), timed_fit(squared, X)
        error = inertia_error(ours, X)
        yield Row(
            f"k-means iteration, {name}, n = {n:,}, d = {d}, k = {k}",
            "our squared error",
            our_time / ours.n_iter_,
            squared_time / squared.n_iter_,
            1 / 1.5,
            f"inertia within {error:.0e} of a direct sum",
            error < 1e-9,
        )


def table(n: int, d: int, k: int, kind: str) -> Any:
    rng = np.random.default_rng(n)
    if kind == "sparse":
        return TfidfTransformer().fit_transform(documents(rng, n, d, k, 80, 0.6)).sorted_indices()
    centres = 4 / d**0.5 * rng.normal(size=(k, d))
    return (centres[rng.integers(k, size=n)] + rng.normal(size=(n, d))).astype(kind)


def as_called(variant: int) -> Iterator[Row]:
    """Ten seeded starts on each side; then each method, with the same centres on both."""
    for n, d, k, kind in DEFAULT_JOBS[variant]:
        X, job = table(n, d, k, kind), f"n = {n:,}, d = {d:,}, k = {k}, {kind}"
        ours, peer = rd.BregmanKMeans(k), KMeans(k, n_init=10, random_state=0)
        times = timed_fit(ours, X), timed_fit(peer, X)
        ratio = ours.inertia_ / peer.inertia_
        yield Row(
            f"k-means fit, 10 starts, {job}",
            "scikit-learn KMeans",
            *times,
            2,
            f"inertia ratio {ratio:.4f}",
            bool(ratio < 1.01),
        )
        if n in (30_000, 6_000):
            peer.cluster_centers_ = np.ascontiguousarray(ours.cluster_centers_)
            yield from method_rows("k-means", job, ours, peer, X, METHODS)


def streamed(variant: int) -> Iterator[Row]:
    """One more batch, after a first one from the same centres."""
    n, d, k = ((1_024, 16, 20), (20_000, 32, 32))[variant]
    X = table(n, d, k, "float64")
    ours = rd.BregmanKMeans(k, init=X[:k]).partial_fit(X)
    peer = MiniBatchKMeans(k, init=ours.cluster_centers_, n_init=1, reassignment_ratio=0)
    times = [best_of(partial(model.partial_fit, X), repeats=30)[0] for model in (ours, peer)]
    ratio = ours.inertia_ / peer.inertia_
    yield Row(
        f"k-means partial_fit, n = {n:,}, d = {d}, k = {k}",
        "scikit-learn MiniBatchKMeans",
        *times,
        2,
        f"inertia ratio {ratio:.4f}",
        bool(ratio < 1.001),
    )


WORKLOADS = [to_convergence, other_divergences, as_called, streamed]
