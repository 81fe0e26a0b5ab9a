"""The best weights for a given kernel: min over the simplex of −Σ p log Kq, with a certificate.

Three stages, each taking the slopes that the one before could not finish: Blahut–Arimoto sweeps
with momentum, Newton's method on the support, and an interior-point method, which always works.
"""

import contextlib

import numpy as np

from ratedist.solvers import low_rank
from ratedist.solvers.interior import Point, follow_path, gaps, pruned, unused
from ratedist.solvers.kernels import Banded, Dense, Kernel, as_kernel
from ratedist.solvers.newton import refine
from ratedist.support.arrays import Booleans, Floats, Integers

_LIGHTEST = 1e-30  # lighter rows are raised to this, which can only overstate c
_STACKED = 128  # up to this many letters, slopes are solved together as dense matrices
_STACK_ENTRIES = 1 << 18
_LOOSE = 2e-5  # sweeps alone reach a gap of this size sooner than Newton's method does
_LOOSE_SWEEPS, _WARMING_SWEEPS, _NEWTON_STEPS, _INTERIOR_STEPS = 300, 25, 12, 100
_LARGEST_RANK = 700


def optimal_weights(
    kernel: Floats, p: Floats, tol: float, max_iter: int | None = None, start: Floats | None = None
) -> tuple[Floats, int]:
    """Weights q with log max c ≤ tol, unless ``max_iter`` runs out, and the steps taken.

    ``kernel`` is non-negative, of shape (n, m), and each row's largest entry is 1. ``start`` is
    the answer to a nearby problem.
    """
    q, n_iter = stacked_weights(kernel[None], p, tol, max_iter, start)
    return q[0], int(n_iter[0])


def stack_size(n: int, m: int) -> int:
    """How many slopes ``stacked_weights`` takes at once."""
    return 1 if m > _STACKED else int(np.clip(_STACK_ENTRIES // (max(n, m) * m), 1, 64))


def stacked_weights(
    kernels: Floats, p: Floats, tol: float, max_iter: int | None, start: Floats | None = None
) -> tuple[Floats, Integers]:
    """``optimal_weights`` for a stack of kernels at different slopes of one distortion."""
    search = _Search(kernels, p, tol, max_iter)
    large = kernels.shape[2] > _STACKED
    with np.errstate(all="ignore"):  # a trial that breaks down fails its certificate
        if tol >= _LOOSE:
            search.sweep(_LOOSE_SWEEPS, finish=True)
        smooth = large and search.open.any() and low_rank.is_smooth(kernels[0], int(p.argmax()))
        if start is not None and not smooth:
            search.newton(np.tile(start, (len(kernels), 1)))
        if large and not smooth:
            search.sweep(_WARMING_SWEEPS, finish=False)
            search.newton(search.q)
        if large:
            with contextlib.suppress(np.linalg.LinAlgError):
                search.interior_low_rank()
        search.interior(search.kernel, search.p)
    return search.q / search.q.sum(axis=1, keepdims=True), search.n_iter


class _Search:
    """The weights found so far at each slope, and which slopes are still open."""

    def __init__(self, kernels: Floats, p: Floats, tol: float, max_iter: int | None) -> None:
        slopes, _, m = kernels.shape
        self.values = kernels[0]
        self.kernel = as_kernel(self.values) if m > _STACKED else Dense(kernels)
        self.p = np.maximum(p, _LIGHTEST)
        self.goal = tol / 2  # room for whoever recomputes the gap with other rounding
        self.max_iter = max_iter or np.iinfo(int).max
        self.q = self.kernel.pull(self.p / self.kernel.mix(np.ones((slopes, m))))
        self.n_iter = np.zeros(slopes, int)
        self.open = np.ones(slopes, bool)
        self._stack = kernels

    def _allowance(self, steps: int) -> int:
        """How many of the steps may be taken; none once every slope is closed."""
        if not self.open.any():
            return 0
        return min(steps, self.max_iter - int(self.n_iter[self.open].max()))

    def _accept(self, slopes: Booleans, q: Floats, wanted: Booleans | bool = True) -> None:
        """Close those of the ``slopes`` for which ``q`` is certified on the exact kernel."""
        good = wanted & (gaps(self.kernel.take(slopes), self.p, q) <= self.goal)
        closed = np.flatnonzero(slopes)[good]
        self.q[closed], self.open[closed] = q[good], False

    def sweep(self, steps: int, *, finish: bool) -> None:
        """Over-relaxed Blahut–Arimoto steps with momentum, which is dropped when it points uphill."""
        live = np.flatnonzero(self.open)
        kernel, q = self.kernel, self.q[live]
        velocity, done = np.zeros_like(q), np.zeros(len(q), bool)
        for _ in range(self._allowance(steps)):
            if len(q) < len(self.q) and kernel is self.kernel:
                kernel = kernel.take(self.open)
            slope = np.log(kernel.pull(self.p / kernel.mix(q)) + 1e-100)
            self.q[live[~done]] = q[~done]
            done |= slope.max(axis=1) <= 1.98 * self.goal
            if done.all():
                break
            self.n_iter[live] += ~done
            downhill = np.einsum("ij,ij,ij->i", q, slope, velocity) > 0
            velocity = np.clip(0.85 * downhill[:, None] * velocity + 1.6 * slope, -2, 2)
            q = np.maximum(q * np.exp(velocity), _LIGHTEST)
            q /= q.sum(axis=1, keepdims=True)
            if 2 * done.sum() > len(done):
                self.open[live[done]] = not finish
                kernel = kernel.take(~done)
                live, q, velocity, done = live[~done], q[~done], velocity[~done], done[~done]
        self.open[live[done]] = not finish

    def newton(self, q: Floats) -> None:
        """Try Newton's method from weights that may be far from the answer."""
        if steps := self._allowance(_NEWTON_STEPS):
            self._refine(self.kernel, self.p, q[self.open], steps, patience=3)

    def _refine(self, kernel: Kernel, p: Floats, q: Floats, steps: int, patience: int) -> None:
        slopes = self.open.copy()
        with contextlib.suppress(np.linalg.LinAlgError):
            q, residual, n_iter = refine(
                kernel.take(slopes), p, self._nearest, q, self.goal, steps, patience
            )
            self.n_iter[slopes] += n_iter
            self._accept(slopes, q, residual <= self.goal)

    def _nearest(self, rows: Integers) -> Integers:
        return self._stack[-1][rows].argmax(axis=1)

    def interior_low_rank(self) -> None:
        """The interior-point stage on a compressed kernel, if compression pays."""
        if not self._allowance(1):
            return
        n, m = self.values.shape
        width = self.kernel.width if isinstance(self.kernel, Banded) else m / 2
        if n <= width:
            compressed = low_rank.LowRank.of(self.values)
        else:
            compressed = low_rank.compress(self.values, int(min(0.8 * width, _LARGEST_RANK)))
        if compressed is not None:
            # The extra weight keeps light rows clear of the compression's error.
            self.interior(
                compressed, self.p + min(low_rank.ERROR, self.goal / 4 / n), compressed.rank
            )

    def interior(self, kernel: Kernel, p: Floats, rank: float = np.inf) -> None:
        """Follow the central path, then make the zeros exact as far as the certificate allows."""
        if not (steps := self._allowance(_INTERIOR_STEPS)):
            return
        slopes = self.open.copy()
        part, n_iter = follow_path(kernel.take(slopes), p, self.q[slopes], self.goal, steps)
        self.n_iter[slopes] += n_iter
        end = Point(*(np.ones((len(slopes), x.shape[1])) for x in part))
        for whole, x in zip(end, part, strict=True):
            whole[slopes] = x
        # More letters in use than the rank would leave Newton's system singular.
        if (~unused(kernel.take(slopes), part)).sum(axis=1).min() <= rank:
            self._refine(kernel, p, part.q, self._allowance(_NEWTON_STEPS), patience=2)
        if self.open.any():
            slopes = self.open.copy()
            self._accept(slopes, pruned(kernel.take(slopes), Point(*(x[slopes] for x in end))))
        if self.open.any():
            self._accept(self.open.copy(), end.q[self.open])
            usable = self.open & np.isfinite(end.q).all(axis=1)
            self.q[usable] = end.q[usable]
