"""The best weights for the kernel exp(−β·|x − y|), on points of a line that are their own alphabet.

Between neighbouring atoms, Z is a sum of exp(βx) and exp(−βx), so it is fixed by its values at the
two. In those values the Hessian of −Σ p log Z + Σ q is tridiagonal, and each weight is the bend of
Z at its atom. So a step of the constrained Newton method takes time linear in the number of points.
"""

import numpy as np
from scipy.linalg import lapack

from ratedist.core.absolute import laplace_product
from ratedist.solvers.fixed.kernels import shown_steps
from ratedist.solvers.fixed.newton import damped, peaks_of
from ratedist.support.arrays import Floats, Integers

_ROUNDING = 1e-13  # of c, whose recurrence runs over all the points


def laplace_weights(
    x: Floats, beta: float, p: Floats, goal: float, steps: int
) -> tuple[Floats, int]:
    """The best weights reached on the rising points ``x``, and the steps taken.

    The iteration goes on past the ``goal`` for as long as it gains, which settles the atoms.
    """
    p = np.maximum(p, 1e-40)  # raising the lightest rows can only overstate c
    gaps = beta * np.diff(x)
    decays, q = np.exp(-gaps), _medians(np.floor(np.cumsum(np.append(0, gaps.clip(0, 2)))), p)
    q *= laplace_product(p / laplace_product(q, decays), decays)
    z = laplace_product(q, decays)
    best, least, reach = q, np.inf, 2
    for step in shown_steps(steps + 1, "Newton", 20 * len(x)):
        excess = laplace_product(p / z, decays) - 1
        residual = max(excess.max(), -excess.min(where=q > 0, initial=0.0))
        has_stalled = not residual < least
        if not has_stalled:
            best, least = q, residual
        if step == steps or not residual > _ROUNDING or (least <= goal and has_stalled):
            break
        if has_stalled:  # dropping many atoms at once can cycle, and one at a time cannot
            reach = min(2 * reach, len(x))
        atoms = np.flatnonzero((q > 0) | (peaks_of(excess) & (excess > _ROUNDING / 2)))
        q, z = damped(q, z, *_model_minimum(x, beta, p, z, q, atoms, reach))
    return best, step


def _medians(cells: Floats, p: Floats) -> Floats:
    """The mass of each cell, on its median point.

    With cells as wide as the kernel, no Z is far too small, and at β = 0 this is the best code.
    """
    firsts = np.flatnonzero(np.diff(cells, prepend=-1))
    masses, q = np.add.reduceat(p, firsts), np.zeros(len(p))
    middles = np.searchsorted(np.cumsum(p), np.cumsum(masses) - masses / 2)
    q[middles.clip(firsts, np.append(firsts[1:], len(p)) - 1)] = masses
    return q


def _model_minimum(
    x: Floats, beta: float, p: Floats, z: Floats, q: Floats, atoms: Integers, reach: int
) -> tuple[Floats, Floats]:
    """Positive weights that minimise the quadratic model at ``z`` on some ``atoms``, and their Z.

    On the way from ``q`` to the model's minimum, weights reach 0. Each that is the first to do so,
    within ``reach`` atoms on either side, is dropped, and the minimum is found again.
    """
    from scipy.ndimage import minimum_filter1d

    ratios, held, following = p / z, q[atoms], np.zeros(len(x))
    while len(atoms):
        weights, fitted = _fit(x, beta, ratios / z, 2 * ratios, atoms)
        if not weights.min() < 0:
            following[atoms] = weights
            return following, fitted
        zeros = np.where(weights < 0, held / (held - weights), np.inf)
        kept = (weights >= 0) | (zeros > minimum_filter1d(zeros, 2 * reach + 1))
        atoms, held = atoms[kept], np.maximum(held + zeros.min() * (weights - held), 0.0)[kept]
    return following, following


def _fit(
    x: Floats, beta: float, curvature: Floats, gain: Floats, atoms: Integers
) -> tuple[Floats, Floats]:
    """The weights, of any sign, that minimise Σ (½·curvature·Z² − gain·Z) + Σ q, and their Z."""
    edges = np.concatenate([[-np.inf], x[atoms], [np.inf]])
    bounds = np.concatenate([[0], atoms, [len(x)]])
    widths, counts = beta * np.diff(edges), np.diff(bounds)
    behind, ahead = beta * (edges[:-1].repeat(counts) - x), beta * (x - edges[1:].repeat(counts))
    # Z at a point is these multiples of its values at the atoms on the left and on the right.
    scale = (1 / np.expm1(-2 * widths)).repeat(counts)
    left = np.exp(behind) * np.expm1(2 * ahead) * scale
    right = np.exp(ahead) * np.expm1(2 * behind) * scale

    def totals(values: Floats) -> Floats:
        return np.asarray(np.add.reduceat(values, bounds[:-1]) * (counts > 0))

    halves = np.tanh(widths / 2) / 2
    masses = halves[1:] + halves[:-1]  # Σ q is masses·Z
    diagonal = totals(curvature * left * left)[1:] + totals(curvature * right * right)[:-1]
    beside = totals(curvature * left * right)[1:]
    target = totals(gain * left)[1:] + totals(gain * right)[:-1] - masses
    diagonal *= 1 + 1e-15  # two very light atoms around one heavy point make the system singular
    values = np.zeros(len(edges))
    values[1:-1] = lapack.dptsv(diagonal, beside[: max(len(atoms) - 1, 1)], target)[2]
    weights = masses * values[1:-1] - np.diff(np.diff(values) / (2 * np.sinh(widths)))
    return weights, left * values[:-1].repeat(counts) + right * values[1:].repeat(counts)
