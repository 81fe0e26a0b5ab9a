"""Hard clustering under any Bregman divergence."""

from __future__ import annotations

from functools import partial
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)

from ratedist.core.points import WeightedPoints
from ratedist.geometry import registry
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.quadratic import Squared
from ratedist.learning.estimator import (
    all_or_nothing,
    best_of,
    checked_data,
    checked_size,
    checked_weights,
    streams,
    warn,
)
from ratedist.learning.zeros import Reading, read_points, zero_floor
from ratedist.solvers.hard.cells import Cells, Frame
from ratedist.solvers.hard.lloyd import (
    Clustering,
    batches,
    descend,
    inertia_at,
    lloyd,
    split_centres,
)
from ratedist.solvers.hard.nearest import Centres, Check, distortions_to, no_check
from ratedist.solvers.seeding import seed_centres, seeding_sample
from ratedist.support.arguments import (
    as_choice,
    as_count,
    as_floats,
    as_number,
    limit_size,
    normalised,
)
from ratedist.support.arrays import Floats, Integers
from ratedist.support.labels import Axis, columns_of, require_same_order
from ratedist.support.parallel import parallel_stream

STARTS = ("k-means++", "random", "split")
MAX_CENTRE_ENTRIES = 2**27  # clusters × columns: 1 GB for each copy of the centres


class BregmanKMeans(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Find k centres that minimise Σᵢ wᵢ·minⱼ d(xᵢ, μⱼ), by Lloyd's iteration.

    Parameters
    ----------
    n_clusters : int
    divergence : str or Divergence
        Under ``"kl"``, rows of counts are read as proportions.
    init : {"k-means++", "random", "split"} or array of shape (n_clusters, n_features)
        ``"split"`` grows the centres from the mean. It and an array are run once.
    n_init : int
        The number of random starts; the one of least inertia is kept.
    max_iter : int
        For each start.
    tol : float
        Stop when the centres' steps add up to at most ``tol`` × the Bregman information of an
        average column: with squared error, scikit-learn's rule. If the clusters leave under 1% of
        that information, what they leave takes its place. At 0, stop when no point moves.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        Processes for the starts. The result does not depend on it.
    zero_floor : float or array of shape (n_features,), optional
        What a zero stands for where 0 is outside the domain, as under Itakura–Saito. By default,
        a thousandth of the median of the column's positive values.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
    labels_ : array of shape (n_samples,)
    cluster_weights_ : array of shape (n_clusters,)
        The total weight of each cluster's points.
    inertia_ : float
        The objective.
    history_ : array of shape (n_iter,)
        The objective after each iteration of the start that was kept.
    n_iter_ : int
    divergence_ : Divergence
    zero_floor_ : array of shape (n_features,)
        What a zero stood for in each column; 0 where it was left alone.

    Examples
    --------
    >>> import ratedist as rd
    >>> model = rd.BregmanKMeans(2, "i-divergence").fit([[0], [1], [2], [30], [50]])
    >>> sorted(model.cluster_centers_[:, 0].tolist())
    [1.0, 40.0]
    """

    _rows_have_any_scale = False
    _columns: Axis  # of the table that was fitted

    def __init__(
        self,
        n_clusters: int = 8,
        divergence: str | Divergence = "squared",
        *,
        init: str | ArrayLike = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        tol: float = 1e-4,
        random_state: Any = None,
        n_jobs: int | None = None,
        zero_floor: ArrayLike | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.divergence = divergence
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.zero_floor = zero_floor

    @all_or_nothing
    def fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of ``X``, dense or sparse. A weight acts as repeated rows do."""
        X = self._checked(X, sample_weight, reset=True)
        weights = checked_weights(sample_weight, X.shape[0])
        k = checked_size(self.n_clusters, "n_clusters", X.shape[0])
        advice = "lower n_clusters or drop rare columns"
        limit_size((k, X.shape[1]), "the centres", advice, MAX_CENTRE_ENTRIES)
        self.divergence_ = registry.divergence(self.divergence)
        require_same_order(
            X=self._columns,
            divergence=columns_of(self.divergence_),
            zero_floor=columns_of(self.zero_floor),
        )
        self.zero_floor_ = zero_floor(X, weights, self.divergence_, self.zero_floor)
        reading = self._read(X)
        frame = self._counted(reading, weights)
        best = self._best_clustering(frame, k)

        self._interior, self._anchor = frame.interior, frame.anchor
        self.cluster_centers_ = best.centres.astype(X.dtype)
        unit = weights[~reading.blank].max()
        self.cluster_weights_, self.history_ = best.masses * unit, best.history * unit
        self.inertia_, self.n_iter_ = float(self.history_[-1]), len(best.history)
        self.labels_ = best.labels if frame.data.size == len(weights) else self._labels(reading)
        self._n_features_out = k
        if not best.converged:
            warn(f"the centres still moved after max_iter={self.max_iter}: raise max_iter or tol")
        elif (found := np.count_nonzero(best.masses)) < k:
            warn(f"only {found} distinct clusters exist in X, fewer than n_clusters={k}")
        return self

    @all_or_nothing
    def partial_fit(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the first batch; after that, keep each centre the mean of all that it was given.

        ``labels_`` and ``inertia_`` are those of the latest batch.
        """
        if not hasattr(self, "cluster_centers_"):
            return self.fit(X, sample_weight=sample_weight)
        X = self._checked(X, sample_weight)
        weights, reading = checked_weights(sample_weight, X.shape[0]), self._read(X)
        if weights[~reading.blank].any():
            cells = self._assigned(self._counted(reading, weights))
            added = cells.masses * weights[~reading.blank].max()
            self.cluster_weights_ = self.cluster_weights_ + added
            shares = (added / np.where(added > 0, self.cluster_weights_, 1))[:, None]
            centres = self._centres()
            centres = (1 - shares) * centres + shares * cells.means(centres)
            self.cluster_centers_ = centres.astype(X.dtype)
        self.labels_, self.inertia_ = self._labels(reading), self._inertia(weights, reading)
        self.history_, self.n_iter_ = np.append(self.history_, self.inertia_), self.n_iter_ + 1
        return self

    def predict(self, X: Any) -> Integers:
        """The nearest centre to each row."""
        return self._labels(*self._read_lazily(self._checked(X)))

    def transform(self, X: Any) -> Floats:
        """d(row, centre), of shape (n_samples, n_clusters). Squared error is not rooted."""
        X = self._checked(X)
        (points, _), check = self._read_lazily(X)
        places = self._interior.clip(self._centres())
        distortions = distortions_to(places, points, self.divergence_, least=False, check=check)
        return distortions.astype(X.dtype, copy=False).T

    def score(self, X: Any, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the objective on ``X``: larger is better."""
        X = self._checked(X, sample_weight)
        return -self._inertia(checked_weights(sample_weight, X.shape[0]), *self._read_lazily(X))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    def _checked(self, X: Any, weights: object = None, reset: bool = False) -> Any:
        # Reading the points checks their values too, but a fit needs them before that.
        return checked_data(
            self, X, reset=reset, keep_float32=True, check_values=reset, sample_weight=weights
        )

    def _centres(self) -> Floats:
        """``cluster_centers_`` as they are now: a user may have assigned others."""
        return self._as_centres(self.cluster_centers_, "cluster_centers_")

    def _read(self, X: Any) -> Reading:
        return read_points(
            X, self.divergence_, self.zero_floor_, any_scale=self._rows_have_any_scale
        )

    def _read_lazily(self, X: Any) -> tuple[Reading, Check]:
        """Squared error takes rows as they are, so their check can wait until one looks odd."""
        if type(self.divergence_) is not Squared:
            return self._read(X), no_check
        return Reading(X, np.zeros(X.shape[0], bool)), partial(self._read, X)

    def _counted(self, reading: Reading, weights: Floats) -> Frame:
        """The rows that count: those with a weight and with something in them."""
        points, counted = reading.points, (weights > 0) & ~reading.blank
        if not counted.any():
            raise ValueError("every row of X that has a weight is all zero: give some counts")
        if not counted.all():
            points, weights = points[counted], weights[counted]
        points = points.astype(np.float64, copy=False)
        return Frame(WeightedPoints(points, normalised(weights), self.divergence_))

    def _assigned(self, frame: Frame) -> Cells:
        places = self._interior.clip(self._centres())
        cells = Cells(frame, len(places))
        cells.assign(places)
        return cells

    def _labels(self, reading: Reading, check: Check = no_check) -> Integers:
        centres = Centres(self._interior.clip(self._centres()), self.divergence_, self._anchor)
        labels = centres.nearest(reading.points, check=check)
        labels[reading.blank] = self.cluster_weights_.argmax()
        return labels

    def _inertia(self, weights: Floats, reading: Reading, check: Check = no_check) -> float:
        if reading.blank.any() and not (weights := weights * ~reading.blank).any():
            return 0.0
        centres, points = self._centres(), reading.points
        if np.array_equal(self._interior.clip(centres), centres):
            (least,) = distortions_to(centres, points, self.divergence_, least=True, check=check)
            least[weights == 0] = 0.0  # it may be infinite
            return float(weights @ least)
        inertia = inertia_at(self._assigned(self._counted(reading, weights)), centres)
        return inertia * float(weights.max())

    def _best_clustering(self, frame: Frame, k: int) -> Clustering:
        n_init = as_count(self.n_init, "n_init")
        max_iter, tol = as_count(self.max_iter, "max_iter"), as_number(self.tol, "tol")
        if not isinstance(self.init, str):
            return lloyd(frame, self._given_centres(k)[None], max_iter=max_iter, tol=tol)[0]
        if as_choice(self.init, "init", STARTS) == "split":
            centres = split_centres(frame, k, max_iter=max_iter, tol=tol)
            return descend(frame, centres[None], max_iter=max_iter, tol=tol)[0]
        rngs = streams(n_init, self.random_state)
        spread = self.init == "k-means++"
        seeds = seed_centres(
            seeding_sample(frame.data, k) if spread else frame.data, k, rngs, spread=spread
        )
        run = partial(descend, frame, max_iter=max_iter, tol=tol)
        runs = parallel_stream(run, batches(frame, seeds, k), self.n_jobs)
        return best_of(chain.from_iterable(runs), lambda found: found.inertia, n_init)

    def _as_centres(self, given: object, name: str, k: int | None = None) -> Floats:
        require_same_order(X=self._columns, **{name: columns_of(given)})
        centres, d = as_floats(given, name), self.n_features_in_
        if centres.shape[1:] != (d,) or k not in (None, len(centres)):
            raise ValueError(f"{name} has shape {centres.shape}, but ({k or 'k'}, {d}) is needed")
        return centres

    def _given_centres(self, k: int) -> Floats:
        centres = self._as_centres(self.init, "init", k)
        try:
            return np.asarray(self._read(centres).points)
        except ValueError as error:
            raise ValueError(f"init, read as X is, has a fault: {error}") from None
