"""A hard partition of weighted points by their nearest centres.

Under a Bregman divergence the best centre of a cell is its mean, so a cell is summed up by its mass
and the sum of its points. See Banerjee, Merugu, Dhillon and Ghosh, "Clustering with Bregman
divergences" (2005).
"""

import copy
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ratedist.core.extent import Box
from ratedist.core.points import CANCELLED, WeightedPoints
from ratedist.geometry.remainders import quiet
from ratedist.solvers.hard.nearest import Block, Centres, blocks
from ratedist.support.arrays import Booleans, Floats, Integers

_CLEARANCE = 1e-10  # of a centre from the domain's edge, less if the column's middle is within 1


class Frame:
    """Where centres may lie and what sums are measured from, for all partitions of ``data``."""

    def __init__(self, data: WeightedPoints) -> None:
        self.data, self.extent = data, Box(data.low, data.high)
        self.counts = data.weights / data.weights.max()  # equal weights become exactly 1
        # Sums are taken from here, so that data far from 0 and data very near it keep their digits.
        self.origin = self.extent.clip(np.zeros(data.dimension)) * data.dense
        self._columns: list[Block] = []
        self._widest = 0  # the most centres that those suit

    @cached_property
    def interior(self) -> Box:
        """Where centres are kept: just off any edge of the domain that the points touch.

        A centre on such an edge may be infinitely far from every point that is not. Clipping a
        mean to this box gives the best centre in it, so Lloyd's objective still never rises.
        """
        domain, (least, most) = self.data.divergence.domain, self.extent
        low, high = domain.bounds(len(least))
        inner = np.where(least < most, (least + most) / 2, domain.centre(len(least)))
        with np.errstate(invalid="ignore"):  # no edge: −inf + inf, which fmin and fmax pass over
            below, above = _CLEARANCE * np.minimum([inner - low, high - inner], 1.0)
            floor = np.maximum(low + below, np.nextafter(low, inner))
            ceiling = np.minimum(high - above, np.nextafter(high, inner))
        floor = np.where(least > low, np.minimum(floor, least), floor)
        ceiling = np.where(most < high, np.maximum(ceiling, most), ceiling)
        return Box(np.fmax(floor, low), np.fmin(ceiling, high))

    @cached_property
    def anchor(self) -> Floats:
        """A central point inside the domain. Any would do; a median keeps rounding small."""
        if not self.data.dense:
            return self.interior.clip(self.data.mean)
        few = self.data.points[:: max(1, self.data.size // 256)]
        median = np.median(few, axis=0)
        inside = (self.extent.low < median) & (median < self.extent.high)
        return self.interior.clip(np.where(inside, median, few.mean(axis=0)))

    @cached_property
    @quiet
    def information(self) -> float:
        """The Bregman information: the mean of φ less φ of the mean, unless that cancels."""
        data, generator = self.data, self.data.divergence.generator
        if data.dense:
            values = np.concatenate(
                [generator(data.points[b]) for b in data.blocks(4 * data.dimension)]
            )
            information = float(data.weights @ values - generator(data.mean))
            if 100 * CANCELLED * (data.weights @ np.abs(values)) < information < np.inf:
                return information
        return data.information

    @cached_property
    def shifted(self) -> Floats:
        """The points measured from the origin; for sparse ones, the weighted entries."""
        points = self.data.points
        if not self.data.dense:
            return np.asarray(np.repeat(self.counts, np.diff(points.indptr)) * points.data)
        return np.asarray(points - self.origin if self.origin.any() else points)

    @quiet
    def nearest(self, centres: Centres) -> Integers:
        """Each point's label. Sparse points are kept by columns, which makes a product quicker."""
        points, k = self.data.points, centres.offsets.size
        if not self.data.dense and k > self._widest:
            self._columns = [(b, rows.tocsc(), norms) for b, rows, norms in blocks(points, k)]
            self._widest = k
        return centres.nearest(points, self._columns)


class Cells:
    """Each point's label, with each cell's mass and the weighted sum of its points.

    With the ``shape`` (starts, k) it holds a partition for each start. These `assign` and take
    their `means` together; the other methods are for one partition, ``cells[start]``.
    """

    _STACKED: tuple[str, ...] = ("labels", "masses", "sums", "centres")

    def __init__(self, frame: Frame, *shape: int) -> None:
        self.frame, self.data, self.k = frame, frame.data, shape[-1]
        self.labels: Integers = np.zeros((*shape[:-1], frame.data.size), dtype=np.int32)
        self.masses: Floats = np.zeros(shape)  # in units of the heaviest point
        self.sums: Floats = np.zeros((*shape, frame.data.dimension))  # measured from the origin
        self.centres: Floats = np.zeros_like(self.sums)  # of the last assignment

    def __getitem__(self, starts: Any) -> Self:
        """A view of one start's partition, or a copy of several."""
        part = copy.copy(self)
        vars(part).update({name: getattr(self, name)[starts] for name in self._STACKED})
        return part

    @quiet
    def assign(self, places: Floats, penalties: Any = 0.0) -> tuple[Floats, Booleans]:
        """Move each point to the cell of least d + penalty.

        Returns the fall in their total, and whether any cell changed.
        """
        frame, self.centres = self.frame, places
        centres = Centres(places, self.data.divergence, frame.anchor, penalties)
        masses, sums = self._move(centres)
        offsets = centres.offsets + centres.slopes @ (frame.anchor - frame.origin)
        fall = (np.vecdot(sums, centres.slopes) - masses * offsets).sum(axis=-1)
        changed = masses.any(axis=-1) | sums.any(axis=(-2, -1))
        return np.maximum(fall, 0.0), np.asarray(changed)

    def _move(self, centres: Centres) -> tuple[Floats, Floats]:
        """Relabel the points; return the changes in the masses and in the sums."""
        masses, sums, labels = -self.masses, -self.sums, self.labels
        self.labels = self.frame.nearest(centres)
        for start in np.argwhere((labels != self.labels).any(axis=-1) | ~masses.any(axis=-1)):
            self.recount(tuple(start))
        return masses + self.masses, np.add(sums, self.sums, out=sums)

    def distortions(self, centres: Floats) -> Floats:
        """Each point's divergence from the centre of its cell, to full relative accuracy."""
        data, labels = self.data, self.labels
        if not data.dense:
            blocks = data.stream(centres)
            return np.concatenate([np.take_along_axis(d, labels[None, b], 0)[0] for b, d in blocks])
        pairs = ((data.points[b], centres[labels[b]]) for b in data.blocks(data.dimension))
        return np.concatenate([data.divergence.between(*pair) for pair in pairs])

    @quiet
    def inertia(self) -> float:
        """The weighted sum of the points' divergences from the centres they were assigned to."""
        # The Bregman information is the part within the cells plus the part between their means.
        between, means = self.data.divergence.between, self.means(self.centres)
        total, held = self.frame.information * self.masses.sum(), self.masses > 0
        parts = between(means, self.data.mean) - between(means, self.centres)
        inertia = total - float(self.masses[held] @ parts[held])
        # Far from 0 for their spread, the means are too coarsely rounded for this.
        low, high = self.frame.extent
        is_near = (np.maximum(low, -high) <= 1e3 * (high - low)).all()
        if is_near and CANCELLED * total < inertia < np.inf:
            return float(inertia)
        return float(self.frame.counts @ self.distortions(self.centres))

    def relabel(self, rows: Integers, labels: Integers) -> None:
        """Put some points in other cells, nearest or not."""
        self.labels[rows] = labels
        self.recount()

    def recount(self, start: Any = ()) -> None:
        """Compute the masses and sums from the labels."""
        labels, members = self.labels[start], self._members
        self.masses[start] = np.bincount(labels, self.frame.counts, self.k)
        if self.data.dense:
            members.indices[:] = labels
            self.sums[start] = members @ self.frame.shifted
        else:  # SciPy adds up the entries that fall in one place
            members.row = np.repeat(labels, np.diff(self.data.points.indptr))
            members.toarray(out=self.sums[start])

    @cached_property
    def _members(self) -> Any:
        """The weight of each point, or each weighted entry, in the row of its cell."""
        (n, d), frame = self.data.points.shape, self.frame
        if self.data.dense:
            return sparse.csc_array((frame.counts, np.zeros(n, int), np.arange(n + 1)), (self.k, n))
        columns = self.data.points.indices
        return sparse.coo_array((frame.shifted, (np.zeros_like(columns), columns)), (self.k, d))

    def means(self, otherwise: Floats) -> Floats:
        """Each cell's mean, or its row of ``otherwise`` if it is empty."""
        empty = self.masses <= 0
        means: Floats = self.sums / np.where(empty, 1, self.masses)[..., None]
        means += self.frame.origin
        means = self.frame.extent.clip(means)
        means[empty] = otherwise[empty]
        return means
