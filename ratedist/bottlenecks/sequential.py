"""The sequential bottleneck of Slonim, Friedman and Tishby: hard clusters of sparse counts."""

from __future__ import annotations

from functools import partial
from types import ModuleType
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClusterMixin

from ratedist.bottlenecks import sweeps
from ratedist.bottlenecks.partitions import labels_after, merges
from ratedist.bottlenecks.sweeps import Rows, with_terms
from ratedist.core.entropy import entropy, mutual_information
from ratedist.learning.estimator import (
    all_or_nothing,
    best_of,
    checked_data,
    checked_size,
    refuse_entries,
    streams,
    warn,
)
from ratedist.support.arguments import as_choice, as_count, as_number, limit_size
from ratedist.support.arrays import Booleans, Floats, Integers
from ratedist.support.parallel import parallel_stream
from ratedist.support.progress import track
from ratedist.support.units import nats_per

MAX_TABLE = 2**27  # clusters × columns: 1 GB

_COMPILED_ROWS = 300  # with fewer, loading the compiler takes longer than the fit
_BATCH = 10_000  # rows predicted between updates of the progress bar
_SPARE = 0.5  # extra clusters at the start, as a share of those asked for
_MAX_SPARE = 30
_SPARE_SWEEPS = 3
_REVISITED = 0.15  # the share of rows, those closest to moving, that get further visits
_REVISITS = 3


class SequentialBottleneck(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Maximise I(T;Y) over hard clusterings T of the rows, by moving one row at a time.

    Parameters
    ----------
    n_clusters : int
    prior : {"uniform", "counts"}
        p(x): the same for every row, as is usual for documents, or in proportion to its total.
    n_init : int
        The number of random starts; the one of most relevance is kept.
    max_iter : int
        Sweeps over the rows, for each start.
    tol : float
        Stop when a sweep moves at most this share of the rows. At 0, no single move can gain.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        Processes for the starts. The result does not depend on it.
    unit : {"bits", "nats"}

    Attributes
    ----------
    labels_ : array of shape (n_x,)
        An empty row has no weight, and gets the heaviest cluster.
    cluster_centers_ : array of shape (n_clusters, n_y)
        p(y|t).
    marginal_ : array of shape (n_clusters,)
        p(t).
    complexity_, relevance_ : float
        I(X;T) and I(T;Y) of ``labels_``.
    n_iter_ : int

    Examples
    --------
    >>> import ratedist as rd
    >>> round(rd.SequentialBottleneck(2).fit([[3, 0], [5, 0], [0, 2], [0, 7]]).relevance_, 6)
    1.0
    """

    def __init__(
        self,
        n_clusters: int = 2,
        *,
        prior: str = "uniform",
        n_init: int = 10,
        max_iter: int = 100,
        tol: float = 0.004,
        random_state: Any = None,
        n_jobs: int | None = None,
        unit: str = "bits",
    ) -> None:
        self.n_clusters = n_clusters
        self.prior = prior
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.unit = unit

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster the rows of a table of counts or probabilities, dense or sparse."""
        nats = nats_per(self.unit)
        max_iter, tol = as_count(self.max_iter, "max_iter"), as_number(self.tol, "tol")
        self._prior = as_choice(self.prior, "prior", ("uniform", "counts"))
        joint, filled = self._weighted_rows(X, reset=True)
        k = _checked_clusters(self.n_clusters, filled, joint.shape[1])
        self._total = joint.data[joint.indptr[1:] - 1].sum()
        joint.data = np.maximum(joint.data / self._total, 1e-300)  # no row may round to nothing
        run, rngs = partial(_run, joint, k, max_iter, tol), streams(self.n_init, self.random_state)
        runs = parallel_stream(run, rngs, self.n_jobs)
        best = best_of(runs, lambda found: -mutual_information(found.table[:-1]), len(rngs))
        self._table = with_terms(best.table)
        self.marginal_ = best.table[-1]
        self.cluster_centers_ = (best.table[:-1] / self.marginal_).T
        self.labels_ = self._with_empty_rows(best.labels, filled)
        self.complexity_ = entropy(self.marginal_) / nats
        self.relevance_ = mutual_information(best.table[:-1]) / nats
        self.n_iter_ = best.n_iter
        if not best.converged:
            warn(f"rows still moved after max_iter={max_iter} sweeps: raise max_iter or tol")
        return self

    def predict(self, X: Any) -> Integers:
        """The cluster that each row would join with the least loss of relevance."""
        joint, filled = self._weighted_rows(X, reset=False)
        joint.data /= self._total
        rows, labels = _rows(joint), np.empty(joint.shape[0], dtype=np.intp)
        choose, longest = _loops(len(labels)).choose, np.diff(rows.indptr).max(initial=0)
        scratch = np.empty(longest * len(self.marginal_))
        for start in track(range(0, len(labels), _BATCH), "batches"):
            batch = rows._replace(indptr=rows.indptr[start:])
            choose(batch, self._table, labels[start : start + _BATCH], scratch)
        return self._with_empty_rows(labels, filled)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    def _weighted_rows(self, X: Any, *, reset: bool) -> tuple[Any, Booleans]:
        """The rows that are not empty, each followed by its mass; and which they are."""
        counts = sparse.csr_array(checked_data(self, X, reset=reset))
        refuse_entries(counts, counts.data < 0, "Negative values in data are not counts")
        refuse_entries(counts, counts.data > 1e300, "sums could overflow; rescale the table")
        lengths = np.diff(counts.indptr)
        starts = counts.indptr[:-1][lengths > 0]
        values, masses = counts.data, np.add.reduceat(counts.data, starts)
        if self._prior == "uniform":
            values, masses = values / np.repeat(masses, lengths[lengths > 0]), np.ones(len(masses))
        ends, width = counts.indptr[1:][lengths > 0], counts.shape[1]
        entries = np.insert(values, ends, masses), np.insert(counts.indices, ends, width)
        indptr = np.append(0, ends) + np.arange(len(ends) + 1)
        indptr = indptr.astype(sparse.get_index_dtype(maxval=indptr[-1]))  # or columns are widened
        return sparse.csr_array((*entries, indptr), (len(ends), width + 1)), lengths > 0

    def _with_empty_rows(self, labels: Integers, filled: Booleans) -> Integers:
        all_labels = np.full(len(filled), self.marginal_.argmax())
        all_labels[filled] = labels
        return all_labels


def _checked_clusters(n_clusters: object, filled: Booleans, n_columns: int) -> int:
    k = checked_size(n_clusters, "n_clusters", len(filled))
    if k > filled.sum():
        raise ValueError(f"n_clusters={k}, but only {filled.sum()} rows of X hold any counts")
    advice = "lower n_clusters or drop rare columns"
    limit_size((k, n_columns - 1), "the table of clusters", advice, MAX_TABLE)
    return k


class _Run(NamedTuple):
    labels: Integers
    table: Floats  # p(y, t), and p(t) in the last row
    n_iter: int
    converged: bool


def _run(joint: Any, k: int, max_iter: int, tol: float, rng: np.random.Generator) -> _Run:
    """Start with spare clusters and merge them away, so that fewer topics end up sharing one."""
    n = joint.shape[0]
    spare = min(int(_SPARE * k), _MAX_SPARE, n - k)
    labels = rng.permutation(n) % (k + spare)
    if spare:
        rough = _swept(joint, labels, _SPARE_SWEEPS, tol, rng)
        steps = merges(rough.table[:-1].T, price=0)
        labels = labels_after([next(steps) for _ in range(spare)], k + spare)[rough.labels]
    return _swept(joint, labels, max_iter, tol, rng)


def _swept(
    joint: Any, labels: Integers, max_iter: int, tol: float, rng: np.random.Generator
) -> _Run:
    n, sweep, rows = len(labels), _loops(len(labels)).sweep, _rows(joint)
    margins = np.zeros(n)
    state = labels, np.bincount(labels), with_terms(_table(joint, labels)), margins
    for n_iter in track(range(1, max_iter + 1), "sweeps"):
        n_moved = sweep(rows, rng.permutation(n), *state)
        if n_moved <= tol * n:
            return _Run(labels, _table(joint, labels), n_iter, True)
        if n_moved < _REVISITED * n:
            closest = np.argsort(margins)[: int(_REVISITED * n)]
            for _ in range(_REVISITS):
                sweep(rows, rng.permutation(closest), *state)
    return _Run(labels, _table(joint, labels), max_iter, False)


def _loops(n_rows: int) -> ModuleType:
    """The inner loops that are quickest for this many rows."""
    if n_rows < _COMPILED_ROWS:
        return sweeps
    from ratedist.bottlenecks import compiled_sweeps

    return compiled_sweeps


def _rows(joint: Any) -> Rows:
    columns = joint.indices.astype(np.int32, copy=False)
    return Rows(joint.indptr.astype(np.int64), columns, joint.data)


def _table(joint: Any, labels: Integers) -> Floats:
    k = labels.max() + 1
    cells = np.repeat(labels, np.diff(joint.indptr))
    cells += joint.indices * np.int32(k)
    return np.asarray(np.bincount(cells, joint.data, joint.shape[1] * k), float).reshape(-1, k)
