"""Newton's method on the support, which gives exact zeros and the last digits of the weights.

A small gap alone leaves rate and distortion wrong by its square root. Every array has a row for
each slope.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from ratedist.solvers.fixed.kernels import Kernel
from ratedist.support.arrays import Booleans, Floats, Integers

Nearest: TypeAlias = Callable[[Integers], Integers]

_ROUNDING = 4e-15  # of c
_PIVOTS = 5


def refine(
    kernel: Kernel, p: Floats, nearest: Nearest, q: Floats, goal: float, steps: int, patience: int
) -> tuple[Floats, Floats, Integers]:
    """Iterate from ``q`` until c = 1 on the support and c ≤ 1 off it, or progress ends.

    ``nearest`` gives columns at which rows are 1. A slope is given up after ``patience`` steps
    that fail to halve its residual. Returns the best weights, their residuals and the steps taken.
    """
    best, least = q.copy(), np.full(len(q), np.inf)
    n_iter, strikes = np.zeros(len(q), int), np.zeros(len(q), int)
    live = np.arange(len(q))
    for step in range(steps + 1):
        q = _covered(kernel, p, nearest, q)
        z = kernel.mix(q)
        c = kernel.pull(p / z)
        residual = np.where(q > 0, np.abs(c - 1), c - 1).max(axis=1)
        stalled = ~(residual < least[live] / 2)
        better = residual < least[live]
        best[live[better]], least[live[better]] = q[better], residual[better]
        strikes[live] += stalled
        going = (residual > _ROUNDING) & (strikes[live] < patience)
        going &= ~(stalled & (least[live] <= goal))
        if step == steps or not going.any():
            break
        kernel, live = kernel.take(going), live[going]
        q = _newton_step(kernel, p, q[going], z[going], c[going])
        n_iter[live] += 1
    return best, least, n_iter


def _covered(kernel: Kernel, p: Floats, nearest: Nearest, q: Floats) -> Floats:
    """Give starved rows their due, Z ≥ p, and rescale as Blahut–Arimoto does.

    Newton's method is poor at weights that are wrong by orders of magnitude; this step is exact
    for a light row with a letter of its own.
    """
    z = kernel.mix(q)
    slopes, rows = np.nonzero(z < p / 2)
    if len(rows):
        q = q.copy()
        np.add.at(q, (slopes, nearest(rows)), p[rows])
        z = kernel.mix(q)
    return q * kernel.pull(p / z)


def _newton_step(kernel: Kernel, p: Floats, q: Floats, z: Floats, c: Floats) -> Floats:
    """Minimise the quadratic model, dropping the letters that it would make negative."""
    roots = np.sqrt(p) / z
    # K ≤ 1, so this bounds the Hessian's diagonal: it drops only letters that a step in their
    # own weight would take past zero.
    free: Booleans = q * kernel.pull(roots**2) + (c - 1) > _ROUNDING / 4
    moved, live = q.copy(), np.arange(len(q))
    for _ in range(_PIVOTS):
        dropped = np.where(free, 0.0, q)
        slope = c - 1 + kernel.pull(roots**2 * kernel.mix(dropped))
        trial = q - dropped + kernel.factor(roots, np.where(free, 0.0, np.inf))(slope)
        moved[live] = trial
        free &= trial > 0
        again = np.asarray((trial < 0).any(axis=1) & free.any(axis=1))
        if not again.any():
            break
        kernel, live = kernel.take(again), live[again]
        q, c, roots, free = q[again], c[again], roots[again], free[again]
    return np.maximum(moved, 0.0)
