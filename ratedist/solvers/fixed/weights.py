"""The best weights for a given kernel: the minimum over the simplex of −Σ p log Kq.

The methods that suit the kernel are tried in turn, until one reaches the gap that was asked for.
The last is the interior-point method, which is the slowest and the surest.
"""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ratedist.core.matrix import c_of
from ratedist.solvers.fixed.blahut_arimoto import accelerated
from ratedist.solvers.fixed.interior import interior_point
from ratedist.solvers.fixed.kernels import Banded, Dense, as_kernel, gap_of
from ratedist.solvers.fixed.laplace import laplace_weights
from ratedist.solvers.fixed.newton import constrained_newton, covering
from ratedist.solvers.fixed.patterns import hamming_weights, laplace_points
from ratedist.support.arrays import Floats

Method = Callable[[float, int], tuple[Floats, int]]  # from a goal and a number of steps

_MANY_LETTERS = 128  # from here on, it pays to look for structure
_MOST_IN_USE = 256  # with more letters in use, other methods may beat Newton's
_LOOSE = 2e-5  # the accelerated iteration reaches a gap of this size sooner than Newton's method


def optimal_weights(
    kernel: Floats, p: Floats, tol: float, max_iter: int | None = None, start: Floats | None = None
) -> tuple[Floats, int]:
    """Weights q with log max c ≤ tol, unless ``max_iter`` runs out, and the steps taken.

    ``kernel`` is non-negative, of shape (n, m), and each row's largest entry is 1. ``start`` is
    the answer to a nearby problem.
    """
    goal = 0.9 * tol  # room for the certificate, which rounds differently
    p = np.maximum(p, 1e-8 * goal / len(p))  # raising the lightest rows can only overstate c
    best: Floats = np.ones(kernel.shape[1])
    least, n_iter = np.inf, 0
    with np.errstate(all="ignore"):  # a method that breaks down has no finite gap
        for method, steps in _methods(kernel, p, tol, start):
            # SciPy's least squares raises a RuntimeError if rounding makes it cycle.
            with contextlib.suppress(np.linalg.LinAlgError, RuntimeError):
                q, taken = method(goal, min(steps, max_iter - n_iter) if max_iter else steps)
                n_iter += taken
                if (gap := gap_of(Dense(kernel), p, q)) < least:
                    best, least = q, gap
            if least <= 1.05 * goal or n_iter == max_iter:
                break
    return best / best.sum(), n_iter


def _methods(
    values: Floats, p: Floats, tol: float, start: Floats | None
) -> Iterator[tuple[Method, int]]:
    """Each method, with the most steps that it is worth."""
    m = values.shape[1]
    if m > _MANY_LETTERS and (exact := hamming_weights(values, p)) is not None:
        yield lambda *_: (exact, 0), 0
    if tol >= _LOOSE:
        yield partial(accelerated, values, p, start), 300
    if m > _MANY_LETTERS and (points := laplace_points(values)) is not None:
        yield partial(laplace_weights, points, 1.0, p), 80
    q = covering(values, p, np.zeros(m) if start is None else start)
    is_large = min(values.shape) > _MOST_IN_USE
    is_rough = is_large and not _is_smooth(values, int(p.argmax()))
    if start is not None and not is_rough and np.count_nonzero(q) > _MOST_IN_USE:
        # A loose answer is spread over far more letters than Newton's method could drop quickly.
        fresh = covering(values, p, np.zeros(m))
        q = fresh if np.count_nonzero(q) > 4 * np.count_nonzero(fresh) else q
    if np.count_nonzero(q) <= _MOST_IN_USE:
        yield partial(constrained_newton, values, p, q, most=_MOST_IN_USE), 16 if is_rough else 60
    kernel = as_kernel(values)
    if isinstance(kernel, Banded) and not (is_rough and kernel.width > _MOST_IN_USE):
        yield partial(interior_point, kernel, p, _first(values, p)), 80
    elif is_rough:
        yield partial(_screened_newton, values, p, start), 200
    if is_large:
        yield partial(constrained_newton, values, p, q), 60
    yield partial(interior_point, Dense(values), p, _first(values, p)), 80


def _first(values: Floats, p: Floats) -> Floats:
    """One step of Blahut and Arimoto from equal weights."""
    return c_of(values, p, np.ones(values.shape[1]))


def _is_smooth(values: Floats, row: int) -> bool:
    """Whether the columns nearest to a row are nearly dependent, as on a fine grid."""
    nearest = values.take(np.argsort(-values[row])[:24], axis=1)
    sizes = np.linalg.eigvalsh(nearest.T @ nearest)
    return bool(sizes[0] < 1e-7 * sizes[-1])


def _screened_newton(
    values: Floats, p: Floats, start: Floats | None, goal: float, steps: int
) -> tuple[Floats, int]:
    """With many letters in use Newton's steps are dear, so cheap ones first find most of them."""
    q, taken = accelerated(values, p, start, 3e-4, 3 * steps // 4)
    # K ≤ 1 bounds the curvature, so a step in its own weight would take a dropped letter past 0.
    z = values @ q
    q[q * ((p / z**2) @ values) < 1 - (p / z) @ values] = 0.0
    q[np.argsort(-q)[len(p) :]] = 0.0  # some optimum uses no more letters than there are rows
    q, more = constrained_newton(values, p, covering(values, p, q), goal, steps - taken)
    return q, taken + more
