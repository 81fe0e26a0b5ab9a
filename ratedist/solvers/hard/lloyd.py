"""Lloyd's iteration for any Bregman divergence: the limit of EM at an infinite slope.

It minimises Σᵢ wᵢ·minⱼ d(xᵢ, μⱼ) over the assignment and over the centres in turn. Several starts,
of shape (starts, k, d), take their steps together, which spreads the cost of each call over them.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np

from ratedist.solvers.hard.cells import Cells, Frame
from ratedist.support.arrays import Booleans, Floats, Integers
from ratedist.support.progress import track
from ratedist.support.threads import short_buffers

_COMPILED_WORK = 1_000_000  # in an iteration: with less, compiling costs more than it saves
_TOGETHER = 2**19  # scores of the starts that share a batch
_SPLIT = 0.01  # how far the twin of a split centre moves towards its cell's worst point
_SMOOTHING = 0.05  # the mean's share in each centre during annealing
_SHARPNESS = np.geomspace(1.5, 10, 24)  # the slope at each step, in units of the contrast


class Clustering(NamedTuple):
    """The end of one run. Masses and objectives are in the units of the heaviest point."""

    centres: Floats
    labels: Integers
    masses: Floats
    history: Floats  # the objective after each iteration; the last belongs to centres and labels
    converged: bool

    @property
    def inertia(self) -> float:
        return float(self.history[-1])


def new_cells(frame: Frame, *shape: int) -> Cells:
    """The kind of partition that is quickest at this size."""
    data = frame.data
    if not data.dense or data.size * shape[-1] * (data.dimension + 16) < _COMPILED_WORK:
        return Cells(frame, *shape)
    from ratedist.solvers.hard.screened import ScreenedCells

    return ScreenedCells(frame, *shape)


def batches(frame: Frame, seeds: Iterator[Floats], k: int) -> Iterator[Floats]:
    """The seeds, each repeated to ``k`` centres, in stacks that fit in the processor's cache."""
    size = max(_TOGETHER // (k * max(frame.data.size, 4 * frame.data.dimension)), 1)
    while batch := [centres[np.arange(k) % len(centres)] for centres in islice(seeds, size)]:
        yield np.array(batch)


@short_buffers()
def lloyd(frame: Frame, centres: Floats, *, max_iter: int, tol: float) -> list[Clustering]:
    """For each start, move centres to means and points to centres, in turn.

    A run ends when the centres' steps, each measured by the divergence, add up to at most
    ``tol`` × the Bregman information of an average column. An outlier or a far group can make up
    nearly all of that information; then what the clusters leave of it takes its place.
    """
    between, inside = frame.data.divergence.between, frame.interior.clip
    cells, places = new_cells(frame, *centres.shape[:2]), inside(centres)
    cells.assign(places)
    going = runs = [_Run(frame.information, tol, max_iter) for _ in centres]
    for _ in track(range(max_iter), "k-means"):
        falls = np.zeros(len(going))
        for start in () if cells.masses.all() else range(len(going)):
            falls[start] = _fill_empty_cells(cells[start])
        centres = cells.means(centres)
        previous, places = places, inside(centres)
        steps = between(places, previous)
        falls += np.vecdot(cells.masses, steps)
        gains, changed = cells.assign(places)
        falls, steps = falls + gains, steps.sum(axis=1) * frame.data.dimension
        for start, run in enumerate(going):
            run.falls.append(falls[start])
            if steps[start] <= tol * run.scale or not changed[start] or len(run.falls) == max_iter:
                run.judge(cells[start], centres[start], steps[start], changed[start])
        if not (left := [start for start, run in enumerate(going) if run.end is None]):
            break
        if len(left) < len(going):
            cells, centres, places = cells[left], centres[left], places[left]
            going = [going[start] for start in left]
    return [run.end for run in runs if run.end]


class _Run:
    """One start's falls in the objective so far, and in time its end."""

    def __init__(self, scale: float, tol: float, max_iter: int) -> None:
        self.scale, self.tol, self.max_iter = scale, tol, max_iter
        self.falls: list[float] = []
        self.end: Clustering | None = None

    def judge(self, cells: Cells, centres: Floats, step: float, changed: bool) -> None:
        """End the run, if it has converged or used up its iterations."""
        if 0 < step <= self.tol * self.scale:
            left = cells.inertia() / cells.masses.sum()
            self.scale = left if left < self.scale / 100 else self.scale
        small, last = step <= self.tol * self.scale, len(self.falls) == self.max_iter
        still = not (small or changed or last)  # the next iteration would find nothing to move
        converged = (small or still) and (cells.masses.all() or not _divisible(cells).any())
        if converged or last:
            # Built backwards from the exact last value, the history needs no pass over the points.
            falls = np.cumsum([0.0] * (1 + still) + self.falls[:0:-1])[::-1]
            history = inertia_at(cells, centres) + falls
            self.end = Clustering(centres, cells.labels, cells.masses, history, bool(converged))


def inertia_at(cells: Cells, centres: Floats) -> float:
    """The objective at the centres themselves, of cells assigned to their interior stand-ins.

    A cell keeps its stand-in only if it holds a point that is infinitely far from its centre.
    """
    inside, between = cells.frame.interior.clip(centres), cells.data.divergence.between
    if np.array_equal(inside, centres):
        return cells.inertia()
    means = cells.means(centres)
    excess = np.maximum(between(means, inside) - between(means, centres), 0.0)
    return max(cells.inertia() - float(cells.masses @ excess), 0.0)


def descend(frame: Frame, seeds: Floats, *, max_iter: int, tol: float) -> list[Clustering]:
    """`lloyd`, tried again after annealing from each start that ends with a centre on an edge.

    A centre with a zero shuts out every point without that zero, so on sparse data the plain
    iteration stops almost where it began.
    """
    found = lloyd(frame, seeds, max_iter=max_iter, tol=tol)
    varying = frame.extent.low < frame.extent.high
    for start, plain in enumerate(found):
        if ((frame.interior.clip(plain.centres) != plain.centres) & varying).any():
            centres = _annealed(frame, seeds[start])
            (annealed,) = lloyd(frame, centres[None], max_iter=max_iter, tol=tol)
            found[start] = annealed if annealed.inertia < plain.inertia * (1 - 1e-9) else plain
    return found


def split_centres(frame: Frame, k: int, *, max_iter: int, tol: float) -> Floats:
    """Linde, Buzo and Gray's start: from the mean, split the costliest cells and settle, to k."""
    centres: Floats = frame.data.mean[None]
    while len(centres) < k:
        if len(centres) > 1:
            centres = descend(frame, centres[None], max_iter=max_iter, tol=tol)[0].centres
        cells = new_cells(frame, len(centres))
        cells.assign(frame.interior.clip(centres))
        distortions = cells.distortions(cells.centres)
        costs = np.bincount(cells.labels, frame.counts * distortions, len(centres))
        chosen = np.argsort(-costs, kind="stable")[: k - len(centres)]
        worst = [np.argmax(np.where(cells.labels == j, distortions, -1)) for j in chosen]
        twins = centres[chosen] + _SPLIT * (frame.data.rows(worst) - centres[chosen])
        centres = np.vstack([centres, twins])
    return centres


def _divisible(cells: Cells) -> Booleans:
    """Which points lie in a cell that holds more than one distinct point."""
    points, labels = cells.data.points, cells.labels
    member = np.zeros(cells.k, dtype=int)
    member[labels] = np.arange(len(labels))
    differs = (points != points[member[labels]]).sum(axis=1)
    divisible: Booleans = np.bincount(labels, differs, cells.k)[labels] > 0
    return divisible


def _fill_empty_cells(cells: Cells) -> float:
    """Give each empty cell one of the worst-served points; return the fall in the objective."""
    if cells.masses.all():
        return 0.0
    empty = np.flatnonzero(cells.masses == 0)
    distortions = np.where(_divisible(cells), cells.distortions(cells.centres), 0.0)
    empty = empty[: np.count_nonzero(distortions)]
    if not len(empty):
        return 0.0
    worst = np.argpartition(distortions, -len(empty))[: -len(empty) - 1 : -1]
    cells.relabel(worst, empty)
    return float(cells.frame.counts[worst] @ distortions[worst])


def _annealed(frame: Frame, centres: Floats) -> Floats:
    """Ever harder soft assignments, to centres that are drawn a little towards the mean."""
    data, k = frame.data, len(centres)
    for sharpness in _SHARPNESS:
        atoms = frame.interior.clip(centres + _SMOOTHING * (data.mean - centres))
        # Setting the slope by how much nearer the nearest centre is keeps the centres apart.
        contrast = sum(
            float((values.mean(axis=0) - values.min(axis=0)) @ data.weights[block])
            for block, values in data.stream(atoms)
        )
        if not 1e-300 < contrast < np.inf:
            break
        centres = data.em_step(sharpness / contrast, np.full(k, 1 / k), atoms).atoms
    return centres
