"""The zero-rate end of the curve, where F is too flat for a small gap to mean much."""

import numpy as np

from ratedist.core.matrix import c_of, row_blocks
from ratedist.solvers.fixed.weights import optimal_weights
from ratedist.support.arrays import Floats

_ROUNDING = 1e-15


def one_letter_is_optimal(kernel: Floats, p: Floats, letter: int) -> bool:
    """Whether the code that uses only ``letter`` is optimal, to rounding."""
    with np.errstate(all="ignore"):  # a row that the letter cannot reach fails the comparison
        ratios = p / kernel[:, letter]
        if not ratios.max() <= 2:  # each row has a letter at which c is at least its ratio
            return False
        if not (ratios @ kernel).max() <= 1 + 1e-9:
            return False
        # Equal columns need not have equal sums, so c − 1 is taken from their differences.
        runs = row_blocks(*kernel.shape)
        excess = sum(ratios[rows] @ (kernel[rows] - kernel[rows, letter, None]) for rows in runs)
        return bool(np.max(excess) <= _ROUNDING)


def least_rate_weights(excess: Floats, p: Floats) -> Floats:
    """The limit of the weights as β → 0, when every letter is forbidden to some row.

    The codes of least rate all share one Z, and among them the distortion is linear in q.
    """
    allowed = np.isfinite(excess).astype(float)
    q, _ = optimal_weights(allowed, p, 1e-12)
    z = allowed @ q
    tied = np.flatnonzero(c_of(allowed, p, q) > 1 - 1e-9)
    cost = (p / z) @ np.where(allowed[:, tied], excess[:, tied], 0.0)
    if not cost.any():
        return q
    rows, first = np.unique(allowed[:, tied], axis=0, return_index=True)
    cheapest = _linear_programme(cost, rows, z[first], q[tied])
    q = np.zeros_like(q)
    q[tied] = cheapest
    return q


def _linear_programme(cost: Floats, rows: Floats, totals: Floats, feasible: Floats) -> Floats:
    """The x ≥ 0 of least cost·x with rows·x = totals, however widely the costs range.

    HiGHS overlooks savings below 1e-7 of the largest cost. The reduced costs pose the same
    problem, so they are magnified and solved again until none is negative.
    """
    from scipy.optimize import linprog

    x, unit, noise = feasible, cost.max(), _ROUNDING * cost
    while unit > 0:
        found = linprog(np.minimum(cost, 1e6 * unit) / unit, A_eq=rows, b_eq=totals)
        if not found.success:
            break
        x, prices = np.maximum(found.x, 0.0), unit * found.eqlin.marginals
        cost, noise = cost - prices @ rows, noise + _ROUNDING * np.abs(prices) @ rows
        # A letter in use must have no reduced cost, and no letter may have a negative one.
        error = np.where(x > 0, np.abs(cost), -cost)
        worst = error[error > noise].max(initial=0.0)
        unit = worst if worst < unit / 2 else 0.0
    return x
