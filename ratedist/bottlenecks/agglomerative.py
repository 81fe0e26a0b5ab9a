"""The agglomerative bottleneck: a tree of hard clusterings."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, check_non_negative

from ratedist.bottlenecks.partitions import MAX_MERGED_ROWS, labels_after, merges
from ratedist.bottlenecks.table import JointTable
from ratedist.core.entropy import entropy_terms
from ratedist.learning.estimator import all_or_nothing, checked_data, checked_size
from ratedist.support.arrays import Integers
from ratedist.support.progress import track
from ratedist.support.units import nats_per


class AgglomerativeBottleneck(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Start with a cluster for each row, and keep merging the pair that loses least relevance.

    Parameters
    ----------
    n_clusters : int
        Where to cut the tree for ``labels_``. The whole tree is always built.
    unit : {"bits", "nats"}

    Attributes
    ----------
    labels_ : array of shape (n_x,)
    complexity_, relevance_ : float
        I(X;T) and I(T;Y) of ``labels_``.
    linkage_ : array of shape (n_x − 1, 4)
        The tree, for `scipy.cluster.hierarchy`. A merge's height is all the relevance lost so
        far, so the heights never fall and the last one is I(X;Y).
    complexities_, relevances_ : arrays of shape (n_x,)
        I(X;T) and I(T;Y) with 1, 2, …, n_x clusters.

    Examples
    --------
    >>> import ratedist as rd
    >>> rd.AgglomerativeBottleneck(2).fit([[9, 1], [8, 2], [1, 9]]).labels_
    array([0, 0, 1])
    """

    def __init__(self, n_clusters: int = 2, *, unit: str = "bits") -> None:
        self.n_clusters = n_clusters
        self.unit = unit

    @all_or_nothing
    def fit(self, X: Any, y: object = None) -> Self:
        """Build the tree for a joint table of counts or probabilities, dense or sparse."""
        nats = nats_per(self.unit)
        checked = checked_data(self, X, reset=True)
        check_non_negative(checked, type(self).__name__)
        n = checked.shape[0]
        checked_size(self.n_clusters, "n_clusters", n)
        if n > MAX_MERGED_ROWS:
            raise ValueError(
                f"X has {n:,} rows, above the limit of {MAX_MERGED_ROWS:,} for comparing all "
                "pairs: use SequentialBottleneck"
            )
        joint = JointTable(checked).probabilities
        self._steps = list(track(merges(joint, price=0), "Merging", total=n - 1))
        self.linkage_ = np.zeros((n - 1, 4))
        nodes, sizes, masses = np.arange(n), np.ones(n), joint.sum(axis=1)
        falls, lost = np.zeros(n), 0.0
        for i, (kept, absorbed, loss) in enumerate(self._steps):
            pair = [kept, absorbed]
            lost += max(loss, 0.0) / nats
            self.linkage_[i] = *sorted(nodes[pair]), lost, sizes[pair].sum()
            apart = entropy_terms(masses[pair]).sum()
            nodes[kept], sizes[kept], masses[kept] = n + i, sizes[pair].sum(), masses[pair].sum()
            falls[i] = (apart - entropy_terms(masses[[kept]])[0]) / nats
        self.complexities_ = np.cumsum(falls[::-1])
        self.relevances_ = lost - np.append(0.0, self.linkage_[:, 2])[::-1]
        self.labels_ = self.cut(self.n_clusters)
        self.complexity_ = float(self.complexities_[self.n_clusters - 1])
        self.relevance_ = float(self.relevances_[self.n_clusters - 1])
        return self

    def cut(self, n_clusters: int) -> Integers:
        """Each row's label at the level of the tree that has ``n_clusters`` clusters."""
        check_is_fitted(self)
        n = len(self.relevances_)
        return labels_after(self._steps[: n - checked_size(n_clusters, "n_clusters", n)], n)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags
