"""The best weights for a given kernel: min over the simplex of −Σ p log Kq, with a certificate.

Quick methods are tried first, and each passes on the slopes that it could not certify. The last,
an interior-point method on the kernel as it is, needs no luck.
"""

import contextlib

import numpy as np

from ratedist.solvers import low_rank
from ratedist.solvers.interior import Point, follow_path, gaps, pruned, unused
from ratedist.solvers.kernels import Banded, Dense, Kernel, as_kernel
from ratedist.solvers.newton import refine
from ratedist.solvers.patterns import as_laplace, hamming_weights
from ratedist.solvers.sweeps import sweep_weights
from ratedist.support.arrays import Booleans, Floats, Integers

STACKED = 128  # up to this many letters, slopes are solved together as dense matrices

_STACK_ENTRIES = 1 << 18
_LIGHTEST = 1e-30  # lighter rows are raised to this, which can only overstate c
_LOOSE = 2e-5  # sweeps alone reach a gap of this size sooner than Newton's method does
_LOOSE_SWEEPS, _WARMING_SWEEPS, _NEWTON_STEPS, _INTERIOR_STEPS = 300, 25, 12, 80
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
    return 1 if m > STACKED else min(max(_STACK_ENTRIES // (max(n, m) * m), 1), 64)


def stacked_weights(
    kernels: Floats, p: Floats, tol: float, max_iter: int | None, start: Floats | None = None
) -> tuple[Floats, Integers]:
    """``optimal_weights`` for a stack of kernels at different slopes of one distortion."""
    with np.errstate(all="ignore"):  # a trial that breaks down fails its certificate
        search = _Search(kernels, p, tol, max_iter)
        if tol >= _LOOSE:
            search.accept(search.sweep(_LOOSE_SWEEPS))
        if kernels.shape[2] > STACKED and search.is_open:
            with contextlib.suppress(np.linalg.LinAlgError):
                _try_shortcuts(search, kernels[0], start)
        elif start is not None:
            search.newton(np.tile(start, (len(search.q), 1)))
        search.interior(search.kernel, search.p)
    return search.result()


def _try_shortcuts(search: "_Search", values: Floats, start: Floats | None) -> None:
    """Spare one large kernel the dense interior-point method, whose steps cost m³."""
    p, (n, m) = search.p, values.shape
    if (exact := hamming_weights(values, p)) is not None:
        search.accept(exact[None])
    elif laplace := as_laplace(values):
        search.interior(laplace, p)
    elif not low_rank.is_smooth(values, int(p.argmax())):
        search.newton(search.sweep(_WARMING_SWEEPS) if start is None else start[None])
    if not search.is_open:
        return
    # Past this rank, the kernel as it is has the cheaper steps.
    limit = min(m // 2, int(1.2 * search.kernel.width) if isinstance(search.kernel, Banded) else m)
    if n <= limit:
        search.interior(low_rank.LowRank.of(values), p, n)
    elif compressed := low_rank.compress(values, min(limit, _LARGEST_RANK)):
        margin = min(low_rank.ERROR, search.goal / (4 * n))  # lifts light rows above its error
        search.interior(compressed, p + margin, compressed.rank)


class _Search:
    """The slopes that are still open, with their ``kernel`` and latest weights ``q``."""

    def __init__(self, kernels: Floats, p: Floats, tol: float, max_iter: int | None) -> None:
        slopes, _, m = kernels.shape
        self.kernel: Kernel = as_kernel(kernels[0]) if m > STACKED else Dense(kernels)
        self.p = np.maximum(p, _LIGHTEST)
        self.goal = 0.9 * tol  # room for whoever recomputes the gap with other rounding
        self.q = self.kernel.pull(self.p / self.kernel.mix(np.ones((slopes, m))))
        self._steepest, self._max_iter = kernels[-1], max_iter or np.iinfo(int).max
        self._live, self._found = np.arange(slopes), np.empty((slopes, m))
        self._n_iter = np.zeros(slopes, int)

    @property
    def is_open(self) -> bool:
        return len(self._live) > 0

    def result(self) -> tuple[Floats, Integers]:
        self._found[self._live] = self.q
        return self._found / self._found.sum(axis=1, keepdims=True), self._n_iter

    def accept(self, q: Floats, wanted: Booleans | bool = True) -> Booleans:
        """Close the slopes at which ``q`` is certified. Returns which of them stay open."""
        good = wanted & (gaps(self.kernel, self.p, q) <= self.goal)
        self._found[self._live[good]] = q[good]
        self.kernel, self.q = self.kernel.take(~good), self.q[~good]
        self._live = self._live[~good]
        return ~good

    def sweep(self, steps: int) -> Floats:
        """Improve ``q`` by sweeps, and return it."""
        goal, steps = 0.999 * self.goal, self._allowed(steps)
        self.q, n_iter = sweep_weights(self.kernel, self.p, self.q, goal, steps)
        self._n_iter[self._live] += n_iter
        return self.q

    def newton(self, q: Floats) -> None:
        """Try Newton's method from weights that may be far from the answer."""
        if self.is_open:
            self._refine(self.kernel, self.p, q, patience=3)

    def interior(self, kernel: Kernel, p: Floats, rank: float = np.inf) -> None:
        """Follow the central path, then make the zeros exact as far as the certificate allows."""
        if not (self.is_open and (steps := self._allowed(_INTERIOR_STEPS))):
            return
        end, n_iter = follow_path(kernel, p, self.q, self.goal / 2, steps)
        self._n_iter[self._live] += n_iter
        # With more letters in use than the rank, Newton's system would be singular.
        if (~unused(kernel, end)).sum(axis=1).min() <= rank:
            still = self._refine(kernel, p, end.q, patience=2)
            kernel, end = kernel.take(still), Point(*(x[still] for x in end))
        if self.is_open:
            q = end.q[self.accept(pruned(kernel, end))]
        if self.is_open:
            self.q = np.where(np.isfinite(q).all(axis=1, keepdims=True), q, self.q)
            self.accept(self.q)

    def _refine(self, kernel: Kernel, p: Floats, q: Floats, patience: int) -> Booleans:
        steps = self._allowed(_NEWTON_STEPS)
        try:
            q, residual, n_iter = refine(kernel, p, self._nearest, q, self.goal, steps, patience)
        except np.linalg.LinAlgError:
            return np.ones(len(q), bool)
        self._n_iter[self._live] += n_iter
        return self.accept(q, residual <= self.goal)

    def _allowed(self, steps: int) -> int:
        return min(steps, self._max_iter - int(self._n_iter[self._live].max()))

    def _nearest(self, rows: Integers) -> Integers:
        return np.asarray(self._steepest[rows].argmax(axis=1))
