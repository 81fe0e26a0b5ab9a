"""Reverse annealing: good laws for a bottleneck at many slopes.

The slopes are taken from the steepest down, starting from more clusters than are needed, so that
these have only to merge. Descent can still lose a cluster that the optimum has. It shows as a point
where the certificate's c exceeds 1, so each slope climbs c from many seeds and tries the peaks as
atoms. Last, each slope tries its neighbours' laws, which makes the curve concave.
"""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.annealing.batch import Batch, decoders, directions
from ratedist.solvers.free.starts import first_fit
from ratedist.support.arrays import Floats, blocks
from ratedist.support.progress import track
from ratedist.support.threads import one_blas_thread

ROUNDING = 1e-13  # of F in a batch, for each unit of β
_GROUP = 12_000  # entries of an array that is worth the interpreter's overhead
_TALL = 400  # rows, above which an atom for each is too costly a start
_SEARCH_WORK = 1e6  # seeds × rows × columns, at one slope
_SEARCHES = 10
_PEAK = 4e-5  # log c from which a peak is tried as an atom


class Candidate(NamedTuple):
    """A law found at one slope. Its objective only guides the search, and is never reported."""

    beta: float
    roots: Floats  # √p(t, y)
    objective: float
    n_steps: int
    converged: bool
    was_mended: bool = False  # descent alone missed it, so its neighbours may have too
    is_exact: bool = False  # Newton's method found every atom to be needed

    @property
    def law(self) -> Law:
        pooled = np.square(self.roots)
        return Law(pooled.sum(axis=1), decoders(pooled))


class Annealer:
    """Finds laws whose F is within about ``accuracy`` of a local minimum."""

    def __init__(self, data: WeightedPoints, accuracy: float, max_steps: int) -> None:
        self.data, self.batch = data, Batch(data)
        self.accuracy, self.max_steps = accuracy, max_steps
        self.is_large = data.points.size > 0.7 * _GROUP

    def anneal(
        self, betas: Sequence[float], start: Law | None = None, progress: bool | None = False
    ) -> list[Candidate]:
        """A candidate for each of the increasing ``betas``. ``start`` suits the last of them."""
        if start is None and betas and self.data.size > _TALL:
            with np.errstate(all="ignore"):  # a start for a steeper slope has atoms to spare
                start = first_fit(self.data, 4 * betas[-1], None).law
        roots = np.sqrt(self.batch.joint) if start is None else roots_of(start)
        with one_blas_thread():
            falling = self._downwards(betas[::-1], roots)
            found = list(track(falling, "slopes", len(betas), progress))
            return self._exchanged(self._exchanged(found[::-1])[::-1])[::-1]

    def _downwards(self, betas: Sequence[float], roots: Floats) -> Iterator[Candidate]:
        done = 0
        while done < len(betas):
            group = np.array(betas[done : done + self._together(len(roots))])
            first = self._descended(group, np.repeat(roots[:, None], len(group), axis=1))
            found = self._searched(first, roots, done)
            yield from found
            roots, done = found[-1].roots, done + len(group)

    def _exchanged(self, found: list[Candidate]) -> list[Candidate]:
        """Start each slope again from the one before it, where that could do better."""
        given = found[:]
        offers = self._objectives([own.beta for own in found[1:]], found[:-1])
        for here, offer in enumerate(offers, 1):
            source, own = found[here - 1], found[here]
            if source is not given[here - 1]:
                (offer,) = self._objectives([own.beta], [source])
            beats = offer < own.objective - 1e3 * ROUNDING * own.beta
            if beats or (source.was_mended and source.beta < own.beta):
                (rival,) = self._descended(np.array([own.beta]), source.roots[:, None])
                if (gain := own.objective - rival.objective) > 0:
                    found[here] = rival._replace(was_mended=gain > self.accuracy)
        return found

    def _objectives(self, betas: list[float], laws: list[Candidate]) -> Iterator[float]:
        """F of each law at the slope that goes with it."""
        count = self._together(max((len(law.roots) for law in laws), default=1))
        for group in blocks(len(laws), count):
            stack = _stacked([law.roots for law in laws[group]])
            yield from self.batch.assign(np.array(betas[group]), stack)[0]

    def _together(self, n_atoms: int) -> int:
        """How many slopes share one array."""
        return 1 if self.is_large else 1 + _GROUP // (n_atoms * max(self.data.points.shape))

    def _searched(self, found: list[Candidate], start: Floats, turn: int) -> list[Candidate]:
        """Add the highest peaks of c as atoms, for as long as that helps."""
        active = np.arange(len(found))
        for search in range(turn, turn + _SEARCHES):
            betas = np.array([found[i].beta for i in active])
            stack = _stacked([found[i].roots for i in active])
            peaks, heights = self.batch.climb(
                betas, stack, self._seeds(betas, stack, start, search)
            )
            rising = heights.max(axis=0) > _PEAK
            if not rising.any():
                break
            best = np.argsort(-heights, axis=0)[:4], np.arange(len(active))
            weights = np.where(heights[best] > _PEAK, 0.01 / len(stack), 0.0)
            starts = np.concatenate([stack, np.sqrt(weights[..., None] * peaks[best])])
            active, rivals = active[rising], self._descended(betas[rising], starts[:, rising])
            gains = np.array([found[i].objective for i in active]) - [r.objective for r in rivals]
            for i, rival, gain in compress(zip(active, rivals, gains, strict=True), gains > 0):
                found[i] = rival._replace(
                    n_steps=rival.n_steps + found[i].n_steps,
                    was_mended=found[i].was_mended or gain > 10 * self.accuracy,
                )
            active = active[gains > self.accuracy]
            if not len(active):
                break
        return found

    def _seeds(self, betas: Floats, stack: Floats, start: Floats, turn: int) -> Floats:
        """Where a missing atom may lie: by a row, nearer the mean, between two, or where one was.

        A large table offers a share of its rows, and ``turn`` says which.
        """
        rows, mean = self.data.points, self.data.mean
        count = max(int(_SEARCH_WORK / rows.size), 8)
        stride = -(-len(rows) // count)
        offsets = np.vstack([rows[turn % stride :: stride], mean])[:, None] - mean
        by_rows = [mean + offsets * (betas / (1 + betas))[:, None]]
        by_rows.append(np.broadcast_to(mean + 0.4 * offsets, by_rows[0].shape))
        pooled, before = np.square(stack).swapaxes(0, 1), np.square(start)
        now = directions(pooled).astype(np.float32)  # these only rank the seeds
        nearness = now @ now.mT - 2 * np.eye(len(stack))
        slopes, first = np.arange(len(betas)), np.argsort(-nearness.max(axis=-1))[:, :count].T
        pairs = pooled[slopes, first] + pooled[slopes, nearness.argmax(axis=-1)[slopes, first]]
        kept = (directions(before).astype(np.float32) @ now.mT).max(axis=-1)
        lost = before[np.argsort(kept)[:, :count].T]
        return np.concatenate([*by_rows, decoders(pairs), decoders(lost)])

    def _descended(self, betas: Floats, roots: Floats) -> list[Candidate]:
        """What the iteration reaches, or a single atom where that is as good."""
        descend = self.batch.descend_in_parts if self.is_large else self.batch.descend
        roots, n_steps = descend(betas, roots, self.accuracy, self.max_steps)
        roots = self.batch.tidied(betas, roots)
        objectives, found = self.batch.assign(betas, roots)[0], []
        for i, (beta, steps) in enumerate(zip(betas.tolist(), n_steps.tolist(), strict=True)):
            own, objective = roots[roots[:, i].any(axis=1), i], objectives[i]
            if objective > beta * (self.data.information - ROUNDING):
                own, objective = np.sqrt(self.data.mean[None]), beta * self.data.information
            found.append(Candidate(beta, own, objective, steps, steps < self.max_steps))
        return found


def roots_of(law: Law) -> Floats:
    """√p(t, y)."""
    roots: Floats = np.sqrt(law.marginal[:, None] * law.atoms)
    return roots


def _stacked(laws: list[Floats]) -> Floats:
    """Laws with any numbers of atoms, in the form that a `Batch` takes."""
    stack = np.zeros((max(map(len, laws)), len(laws), laws[0].shape[1]))
    for i, law in enumerate(laws):
        stack[: len(law), i] = law
    return stack
