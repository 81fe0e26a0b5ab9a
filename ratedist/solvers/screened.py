"""The partition of many dense points: the same labels, at a fraction of the arithmetic."""

import numpy as np

from ratedist.geometry.remainders import quiet
from ratedist.solvers import screening
from ratedist.solvers.cells import Cells, Sample
from ratedist.support.arrays import Floats, Integers
from ratedist.support.pool import in_threads

_PART = 2**14  # points in a thread's task; fixed, so that sums round alike for any thread count
_RESIDUE = 1e-5  # a running sum this far below its peak has lost too many digits
_CANCELLED = 1e-5  # likewise an inertia this far below the values of φ that it came from


class ScreenedCells(Cells):
    """Scores points in single precision, and again more exactly where rounding leaves a doubt.

    A point is skipped while its own centre's lead exceeds all that the scores can have changed
    since, and only points that move touch the sums.
    """

    def __init__(self, sample: Sample, k: int) -> None:
        super().__init__(sample, k)
        n = sample.size
        self._points = sample.points.view()
        self._points.flags.writeable = False  # one compiled version serves all inputs
        self._parts = [slice(start, start + _PART) for start in range(0, n, _PART)]
        self._frame = _frame(sample)
        self._leads, self._radii = np.zeros(n), np.zeros(n, dtype=np.float32)
        self._counted = np.full(n, -1, dtype=np.int32)  # the labels that the sums reflect
        self._totals, self._peaks = np.zeros((2, k, sample.dimension + 1))
        self.sums, self.masses = self._totals[:, :-1], self._totals[:, -1]
        self._centres = self._slopes = np.zeros((k, sample.dimension))
        self._offsets = np.zeros(k)

    @quiet
    def assign(self, centres: Floats, penalties: Floats | None = None) -> float:
        divergence, (anchor, scale) = self.sample.divergence, self._frame
        penalties = np.zeros(self.k) if penalties is None else penalties
        natural = divergence.natural(centres, anchor)
        slopes, offsets = natural / scale, divergence.between(anchor, centres) + penalties
        drifts, turns = self._movement(slopes, offsets)
        self._centres, self._slopes, self._offsets = centres, slopes, offsets
        table = np.array([offsets, np.linalg.norm(slopes, axis=1)])
        single = slopes.astype(np.float32), table.astype(np.float32)
        fits_single = np.abs(table).max() < 1e18

        def update(part: slice) -> Floats:
            points, labels = self._points[part], self.labels[part]
            leads, radii = self._leads[part], self._radii[part]
            rows = np.empty(len(labels), dtype=np.int32)
            rows = rows[: screening.expire(labels, leads, radii, drifts, turns, rows)]
            screening.screen(points, rows, self._frame, *single, labels, leads, radii)
            if not fits_single:
                leads[rows] = 0
            rows = rows[: screening.settle(points, rows, self._frame, slopes, table, labels, leads)]
            if len(rows):
                costs = divergence.matrix(points[rows].astype(np.float64), centres) + penalties
                labels[rows] = costs.argmin(axis=1)
            return self._changes(part)

        changes = self._add(in_threads(update, self._parts))
        masses = changes[:, -1]
        sums = changes[:, :-1] + masses[:, None] * (self.sample.origin - anchor)
        return max(float(np.vdot(sums, natural) - masses @ offsets), 0.0)

    def _movement(self, slopes: Floats, offsets: Floats) -> tuple[Floats, Floats]:
        """For each cell, a and b such that no point's lead has fallen by over a + b·radius."""
        shifts, swings = offsets - self._offsets, slopes - self._slopes
        return shifts - shifts.min(), (norms := np.linalg.norm(swings, axis=1)) + norms.max()

    def _changes(self, part: slice) -> Floats:
        sample, changes = self.sample, np.zeros_like(self._totals)
        points, weights = self._points[part], sample.weights[part]
        screening.transfer(
            points, weights, sample.origin, self.labels[part], self._counted[part], changes
        )
        return changes

    def _add(self, parts: list[Floats]) -> Floats:
        changes: Floats = sum(parts[1:], parts[0])
        self._totals += changes
        sizes = np.abs(self._totals)
        np.maximum(self._peaks, sizes, out=self._peaks)
        if (sizes < _RESIDUE * self._peaks).any():
            self.recount()
        return changes

    def recount(self) -> None:
        self._counted[:], self._totals[:], self._peaks[:] = -1, 0, 0
        self._add(in_threads(self._changes, self._parts))

    def relabel(self, rows: Integers, labels: Integers) -> None:
        self._leads[rows] = 0
        super().relabel(rows, labels)

    def distortions(self) -> Floats:
        sample, between = self.sample, self.sample.divergence.between
        return np.concatenate(
            [between(sample.rows(b), self._centres[self.labels[b]]) for b in sample.blocks()]
        )

    @quiet
    def inertia(self) -> float:
        # Σ w·d(x, c) = Σ w·φ(x) − W·φ(mean) + W·d(mean, c) in each cell, whose first term is known.
        divergence, means = self.sample.divergence, self.means(self._centres)
        total, size = self.sample.generator_sums
        between = divergence.generator(means) - divergence.between(means, self._centres)
        inertia = total - float(self.masses @ between)
        return inertia if inertia > _CANCELLED * size else super().inertia()


def _frame(sample: Sample) -> Floats:
    """A central point inside the domain, and the inverse of each column's spread.

    Any would give the same labels; these make the bounds tight, whatever outliers there are.
    """
    few = sample.rows(slice(None, None, max(1, sample.size // 256)))
    median = np.median(few, axis=0)
    inside = (sample.extent.low < median) & (median < sample.extent.high)
    anchor = sample.interior.clip(np.where(inside, median, few.mean(axis=0)))
    spread = np.abs(few - anchor).mean(axis=0)
    return np.array([anchor, 1 / np.where(spread > 1e-300, spread, 1)])
