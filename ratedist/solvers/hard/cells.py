"""A hard partition of weighted points by their nearest centres."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ratedist.geometry.distortion import BLOCK
from ratedist.geometry.divergence import Divergence
from ratedist.solvers.cloud import Cloud
from ratedist.support.arrays import Floats, Integers
from ratedist.support.pool import in_threads, shares

_THREADED = 2**19  # entries from which a pass over the points is shared among threads
_CLEARANCE = 1e-10  # of a centre from the domain's edge, relative to the mean's


class Box(NamedTuple):
    """The least and greatest value of each column."""

    low: Floats
    high: Floats

    def clip(self, points: Floats) -> Floats:
        return np.minimum(np.maximum(points, self.low), self.high)


def bounding_box(points: Any) -> Box:
    """The extremes of dense or CSR points."""
    if sparse.issparse(points):
        return Box(*(ends.toarray().ravel() for ends in (points.min(axis=0), points.max(axis=0))))
    if points.size < _THREADED:
        return _dense_box(points)
    boxes = in_threads(lambda share: _dense_box(points[share]), shares(len(points)))
    return _dense_box(np.vstack(boxes))


def _dense_box(points: Floats) -> Box:
    # NumPy reduces long rows several times faster than short ones.
    n, d = points.shape
    fold = max(1, min(n, 2048 // d))
    wide, rest = points[: n - n % fold].reshape(-1, fold * d), points[n - n % fold :]
    low = np.vstack([wide.min(axis=0).reshape(fold, d), rest]).min(axis=0)
    high = np.vstack([wide.max(axis=0).reshape(fold, d), rest]).max(axis=0)
    return Box(low.astype(np.float64), high.astype(np.float64))


class Sample:
    """Dense or CSR points with positive weights: what every start of a clustering shares."""

    def __init__(
        self, points: Any, weights: Floats, divergence: Divergence, extent: Box | None = None
    ) -> None:
        self.points, self.weights, self.divergence = points, weights / weights.max(), divergence
        self.size, self.dimension = points.shape
        self.dense = not sparse.issparse(points)
        self.extent = extent or bounding_box(points)
        self.total = float(self.weights.sum())
        # Sums are taken from here, so that data far from 0 and data very near it keep their digits.
        self.origin = self.extent.clip(np.zeros(self.dimension)) * self.dense

    @cached_property
    def cloud(self) -> Cloud:
        points = self.points.astype(np.float64, copy=False)
        return Cloud(points, self.weights / self.total, self.divergence)

    @cached_property
    def interior(self) -> Box:
        """Where centres are kept: just off any edge of the domain that the points touch.

        A centre on such an edge may be infinitely far from every point that is not. Clipping a
        mean to this box gives the best centre in it, so Lloyd's objective still never rises.
        """
        domain, (least, most) = self.divergence.domain, self.extent
        low, high = domain.bounds(self.dimension)
        inner = np.where(least < most, (least + most) / 2, domain.centre(self.dimension))
        with np.errstate(invalid="ignore"):  # no edge: −inf + inf, which fmin and fmax pass over
            floor = np.maximum(low + _CLEARANCE * (inner - low), np.nextafter(low, inner))
            ceiling = np.minimum(high + _CLEARANCE * (inner - high), np.nextafter(high, inner))
        floor = np.where(least > low, np.minimum(floor, least), floor)
        ceiling = np.where(most < high, np.maximum(ceiling, most), ceiling)
        return Box(np.fmax(floor, low), np.fmin(ceiling, high))

    @cached_property
    def generator_sums(self) -> tuple[float, float]:
        """Σ w·φ(x) and Σ w·|φ(x)|."""
        values = self.each(lambda rows, _: self.divergence.generator(rows))
        return float(self.weights @ values), float(self.weights @ np.abs(values))

    def rows(self, index: Any) -> Floats:
        """The chosen points, as a dense float64 array."""
        rows = self.points[index]
        return np.asarray(rows if self.dense else rows.toarray(), dtype=np.float64)

    def each(self, function: Callable[[Floats, slice], Floats]) -> Floats:
        """A number for each point, from ``function(rows, where)`` on blocks that fit the cache."""
        values, length = np.empty(self.size), max(BLOCK // self.dimension, 1)

        def fill(share: slice) -> None:
            for start in range(share.start, share.stop, length):
                block = slice(start, min(start + length, share.stop))
                values[block] = function(self.rows(block), block)

        in_threads(fill, shares(self.size))
        return values

    def distortions(self, centres: Floats, labels: Integers) -> Floats:
        """Each point's divergence from its centre, to full relative accuracy."""
        return self.each(lambda rows, where: self.divergence.between(rows, centres[labels[where]]))


class Cells:
    """Each point's label, with each cell's mass and the weighted sum of its points."""

    def __init__(self, sample: Sample, k: int) -> None:
        self.sample, self.k = sample, k
        self.labels: Integers = np.zeros(sample.size, dtype=np.int32)
        self.masses: Floats = np.zeros(k)
        self.sums: Floats = np.zeros((k, sample.dimension))  # measured from the sample's origin
        self._distortions = np.empty(sample.size)

    def assign(self, centres: Floats, penalties: Floats | None = None) -> float:
        """Move each point to the cell of least d + penalty; return the fall in their total."""
        fall = 0.0
        for block, costs in self.sample.cloud.stream(centres):
            if penalties is not None:
                costs += penalties[:, None]
            labels, width = self.labels[block], costs.shape[1]
            before = costs.ravel()[labels * np.intp(width) + np.arange(width)]
            # An argmin down the columns is slow, so only points with a rival get one.
            rivalled = np.flatnonzero((costs <= before).sum(axis=0, dtype=np.int32) > 1)
            labels[rivalled] = costs[:, rivalled].argmin(axis=0)
            after = costs[labels[rivalled], rivalled]
            with np.errstate(invalid="ignore"):  # infinitely far from both
                fall += self.sample.weights[block][rivalled] @ np.fmax(before[rivalled] - after, 0)
            before[rivalled] = after
            self._distortions[block] = before
        if penalties is not None:
            self._distortions -= penalties[self.labels]
        self.recount()
        return fall

    def distortions(self) -> Floats:
        """Each point's divergence from the centre it was last assigned to."""
        return self._distortions

    def inertia(self) -> float:
        """The weighted sum of `distortions`."""
        return float(self.sample.weights @ self.distortions())

    def relabel(self, rows: Integers, labels: Integers) -> None:
        """Put some points in other cells, nearest or not."""
        self.labels[rows] = labels
        self.recount()

    def recount(self) -> None:
        """Compute the masses and sums from the labels."""
        sample, n = self.sample, self.sample.size
        members = sparse.csc_array((sample.weights, self.labels, np.arange(n + 1)), (self.k, n))
        self.masses = np.bincount(self.labels, sample.weights, self.k)
        sums = members @ (sample.points - sample.origin if sample.origin.any() else sample.points)
        self.sums = sums if sample.dense else sums.toarray()

    def means(self, otherwise: Floats) -> Floats:
        """Each cell's mean, or its row of ``otherwise`` if it is empty."""
        filled = (self.masses > 0)[:, None]
        means = self.sample.origin + self.sums / np.where(filled, self.masses[:, None], 1)
        return np.where(filled, self.sample.extent.clip(means), otherwise)
