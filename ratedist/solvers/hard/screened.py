"""The partition of many dense points: the same labels, at a fraction of the arithmetic."""

from itertools import product
from typing import Any, Self

import numpy as np

from ratedist.solvers.hard import screening
from ratedist.solvers.hard.cells import Cells, Frame
from ratedist.solvers.hard.nearest import Centres
from ratedist.solvers.hard.screening import TILE, Points, Scores
from ratedist.support.arrays import Floats, Integers

_MAX_PAIRED = 1024  # centres whose movements are compared pair by pair
_UNDERFLOW = 1e-150  # what a norm may lose when its squares vanish
_RESIDUE = 1e-5  # a running sum this far below its peak has lost too many digits


class ScreenedCells(Cells):
    """Scores points in single precision, and again more exactly where rounding leaves a doubt.

    A point is skipped while its own centre's lead exceeds all that the scores can have changed
    since, and only points that move touch the sums.
    """

    _STACKED = ("labels", "centres", "_leads", "_counted", "_totals", "_peaks", "_previous")

    def __init__(self, frame: Frame, *shape: int) -> None:
        super().__init__(frame, *shape)
        n, d = self.data.points.shape
        points = np.ascontiguousarray(self.data.points).view()
        points.flags.writeable = False  # one compiled version serves all inputs
        self._shared = points, frame.counts, np.empty((n, d), np.float32), np.empty(n, np.float32)
        self._leads, self._counted = np.zeros(self.labels.shape), np.full_like(self.labels, -1)
        spread = np.abs(points[:: max(1, n // 256)] - frame.anchor).mean(axis=0)
        self._axes = np.array([frame.anchor, 1 / np.where(spread > 1e-300, spread, 1)])
        screening.standardise(self._points((0,) * (len(shape) - 1)), self._axes)
        self._unit = 0.0  # of the scores: set at first use, to keep them in float32's range
        self._totals, self._peaks, self._previous = np.zeros((3, *shape, d + 1))
        self.sums, self.masses = self._totals[..., :-1], self._totals[..., -1]

    def __getitem__(self, starts: Any) -> Self:
        part = super().__getitem__(starts)
        part.sums, part.masses = part._totals[..., :-1], part._totals[..., -1]
        return part

    def _points(self, start: Any) -> Points:
        return Points(*self._shared, self._leads[start], self.labels[start], self._counted[start])

    def _move(self, centres: Centres) -> tuple[Floats, Floats]:
        origin, changes = self.frame.origin, np.zeros(self._peaks.shape)
        unit = self._unit = self._unit or _typical(centres.offsets)
        scores = self._scores(centres.slopes / unit / self._axes[1], centres.offsets / unit)
        for start in product(*map(range, self.masses.shape[:-1])):
            points, own = self._points(start), Scores(*[part[start] for part in scores])
            doubtful = screening.update(points, own, self._axes, origin, changes[start])
            if len(doubtful):
                points.labels[doubtful] = centres.exactly_nearest(points.points[doubtful], start)
                screening.transfer(points, doubtful, origin, changes[start])
        self._totals += changes
        sizes = np.abs(self._totals)
        np.maximum(self._peaks, sizes, out=self._peaks)
        if (worn := sizes < _RESIDUE * self._peaks).any():
            for start in map(tuple, np.argwhere(worn.any(axis=(-2, -1)))):
                self.recount(start)
        return changes[..., -1], changes[..., :-1]

    def _scores(self, slopes: Floats, offsets: Floats) -> Scores:
        *starts, k, d = slopes.shape
        tiled = np.zeros((*starts, k + -k % TILE, d + -d % TILE), np.float32)
        tiled[..., :k, :d] = slopes
        last_slopes, last_offsets = self._previous[..., :-1], self._previous[..., -1]
        shifts = offsets - last_offsets
        drifts = shifts - shifts.min(axis=-1, keepdims=True)
        turns = _widest_gaps(slopes - last_slopes) + _UNDERFLOW
        last_slopes[:], last_offsets[:] = slopes, offsets
        return Scores(slopes, offsets, np.sqrt(np.vecdot(slopes, slopes)), tiled, drifts, turns)

    def recount(self, start: Any = ()) -> None:
        self._counted[start], self._totals[start] = -1, 0
        rows = np.arange(self.data.size, dtype=np.uint32)
        screening.transfer(self._points(start), rows, self.frame.origin, self._totals[start])
        self._peaks[start] = np.abs(self._totals[start])

    def relabel(self, rows: Integers, labels: Integers) -> None:
        self._leads[rows] = 0
        super().relabel(rows, labels)


def _typical(values: Floats) -> float:
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if len(sizes) else 1.0


def _widest_gaps(vectors: Floats) -> Floats:
    """For each vector, a bound on its distance to any other."""
    squares = np.vecdot(vectors, vectors) * (1 + 1e-9)
    if vectors.shape[-2] > _MAX_PAIRED:
        return np.asarray(np.sqrt(squares) + np.sqrt(squares.max()))
    gaps = squares[..., None] - 2 * vectors @ vectors.mT
    return np.asarray(np.sqrt(squares + gaps.max(axis=-2)))
