"""Each point's nearest centre, by one matrix product.

By the three-point identity, d(x, y) = d(x, z) + d(z, y) − ⟨x − z, ∇φ(y) − ∇φ(z)⟩ for any anchor z.
The first term is the same for every centre y, and what is left is a score that is affine in x.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ratedist.core.points import CANCELLED, WeightedPoints, row_blocks
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.remainders import quiet
from ratedist.geometry.separable import Separable
from ratedist.support.arrays import Floats, Integers
from ratedist.support.threads import short_buffers

Block = tuple[slice, Any, Any]  # some rows, their points, and a bound on those points' norms
Check = Callable[[], object]  # raises an error if the points are unfit


def no_check() -> None:
    """For points that have been checked already."""


def blocks(points: Any, k: int, precision: Any = None) -> Iterator[Block]:
    """The points in pieces that suit a product with ``k`` centres."""
    for block, rows in _pieces(points, k, precision or _precision(points, k)):
        dense = isinstance(rows, np.ndarray)
        yield block, rows, _norm(rows.ravel()) if dense else np.sqrt(_sums(rows, rows.data**2))


class Centres:
    """Centres inside the domain. Centre j scores ``offsets[j] − ⟨x − anchor, slopes[j]⟩``.

    With ``places`` of shape (..., k, d), each set of k centres gives its own labels, (..., n).
    """

    @quiet
    def __init__(
        self, places: Floats, divergence: Divergence, anchor: Floats, penalties: Any = 0.0
    ) -> None:
        self.places, self.divergence, self.anchor = places, divergence, anchor
        self.penalties = penalties
        self.slopes = divergence.natural(places, anchor)
        self.offsets = divergence.between(anchor, places) + penalties

    def nearest(
        self, points: Any, kept: list[Block] | None = None, check: Check = no_check
    ) -> Integers:
        """Labels for dense or CSR points, in ever finer precision where rounding leaves a doubt.

        A caller who comes again with the same points may have ``kept`` their `blocks`. ``check``
        is called before any point whose square is not finite gets a label.
        """
        k = self.offsets.size
        precision = kept[0][1].dtype if kept else _precision(points, k)
        labels, doubtful = self._screened(points, kept or blocks(points, k), precision)
        if precision == np.float32 and len(doubtful):
            rest = points[doubtful]
            parts = blocks(rest, k, np.float64)
            labels[..., doubtful], still = self._screened(rest, parts, np.float64)
            doubtful = doubtful[still]
        if len(doubtful):
            check()
            labels[..., doubtful] = self.exactly_nearest(points[doubtful])
        return labels

    @quiet
    @short_buffers()
    def _screened(
        self, points: Any, parts: Iterable[Block], precision: Any
    ) -> tuple[Integers, Integers]:
        """Labels, and the rows for which some may be wrong."""
        (*sets, k, d), n, dense = self.places.shape, points.shape[0], isinstance(points, np.ndarray)
        slopes = self.slopes.reshape(-1, d)
        offsets = (self.offsets.ravel() + slopes @ self.anchor).astype(precision)[:, None]
        number = np.finfo(precision)
        underflow = 1e3 * float(number.tiny) ** 0.5  # what a norm may lose when its squares vanish
        steepest = math.sqrt(np.vecdot(slopes, slopes).max()) + underflow
        size = float(np.abs(self.offsets).max()) + steepest * (_norm(self.anchor) + 2 * underflow)
        error = 2 * float(number.eps) * (16 + (d if dense else int(np.diff(points.indptr).max())))
        slopes = slopes.astype(precision, "C" if dense else "F", copy=False)
        ranks = np.arange(k, dtype=np.min_scalar_type(k))[:, None]
        labels, rivals = np.empty((2, *sets, n), ranks.dtype)
        for block, rows, norms in parts:
            scores = _product(slopes, rows)
            scores = np.subtract(offsets, scores, out=scores).reshape(*sets, k, -1)
            reach = size + steepest * norms
            margin = np.where(reach + steepest < float(number.max) / 4, error * reach, math.nan)
            least = scores.min(axis=-2, keepdims=True)
            least += margin.astype(precision)
            close = (scores <= least).view(np.uint8)
            close.sum(axis=-2, dtype=ranks.dtype, out=rivals[..., block])
            (close * ranks).max(axis=-2, out=labels[..., block])
        return labels.astype(np.int32), np.flatnonzero((rivals != 1).reshape(-1, n).any(axis=0))

    def exactly_nearest(self, points: Any, which: Any = ()) -> Integers:
        """Labels from the divergences themselves, for all sets of centres or for one."""
        costs = WeightedPoints.uniform(points, self.divergence).distortions(self.places[which])
        costs = costs.mT + self.penalties
        # A tie goes to the first centre, and not by the rounding, which varies with the points.
        least = costs.min(axis=-1, keepdims=True)
        return np.asarray((costs <= least + 1e-12 * np.abs(least)).argmax(axis=-1))


@quiet
@short_buffers()
def distortions_to(
    places: Floats, points: Any, divergence: Divergence, *, least: bool, check: Check = no_check
) -> Floats:
    """d(xᵢ, yⱼ) to 12 digits, of shape (k, n); with ``least``, each point's least, as (1, n).

    It is φ(x) less the tangent at y, except where those two cancel. ``check`` is called before any
    point whose φ is not finite gets a value.
    """
    slopes, heights = -divergence.gradient(places), divergence.generator(places)
    offsets = -(np.vecdot(slopes, places) + heights)[:, None]
    size = (np.vecdot(np.abs(slopes), np.abs(places)) + np.abs(heights)).max()
    slopes = np.asarray(slopes, order="C" if isinstance(points, np.ndarray) else "F")
    found, sound = np.empty((1 if least else len(places), points.shape[0])), []
    for block, rows in _pieces(points, len(places), np.float64):
        scores, own = _product(slopes, rows), _generator(rows, divergence)
        scores += offsets
        lowest = scores.min(axis=0)
        np.add(lowest if least else scores, own, out=found[:, block])
        sound.append(lowest + own > CANCELLED * (size + np.abs(own)))
    if len(lost := np.flatnonzero(~np.concatenate(sound))):
        check()
        for block, rows in _pieces(points[lost], len(places), np.float64):
            values = WeightedPoints.uniform(rows, divergence).distortions(places)
            found[:, lost[block]] = values.min(axis=0) if least else values
    return found


def _pieces(points: Any, k: int, precision: Any) -> Iterator[tuple[slice, Any]]:
    (n, d), dense = points.shape, isinstance(points, np.ndarray)
    width = max(k, d // 4) if dense else k
    for block in row_blocks(points, math.ceil(width * np.dtype(precision).itemsize / 8)):
        rows = points if block.stop - block.start == n else points[block]
        if dense:
            yield block, rows.astype(precision, copy=False)
        else:  # SciPy's own cast would copy and check the indices too
            entries = rows.data.astype(precision, copy=False), rows.indices, rows.indptr
            yield block, type(rows)(entries, rows.shape)


def _product(slopes: Floats, rows: Any) -> Floats:
    """slopes·rowsᵀ. For sparse rows, SciPy copies slopes that are not in Fortran's order."""
    dense = isinstance(rows, np.ndarray)
    return np.ascontiguousarray(slopes @ rows.T if dense else (rows @ slopes.T).T)


def _generator(rows: Any, divergence: Divergence) -> Floats:
    """φ of each row; for sparse ones, NaN unless it is a sum over the stored entries."""
    if isinstance(rows, np.ndarray):
        return divergence.generator(rows)
    if not isinstance(divergence, Separable) or divergence.value(np.zeros(1)).any():
        return np.full(rows.shape[0], np.nan)
    return _sums(rows, divergence.value(rows.data))


def _sums(rows: Any, terms: Floats) -> Floats:
    """The sum over each CSR row of ``terms``, one for each stored entry."""
    sums, filled = np.zeros(rows.shape[0]), np.diff(rows.indptr) > 0
    sums[filled] = np.add.reduceat(terms, rows.indptr[:-1][filled])
    return sums


def _precision(points: Any, k: int) -> Any:
    return np.float32 if points.size * k > 1e6 else np.float64


def _norm(values: Floats) -> float:
    return math.sqrt(values @ values)
