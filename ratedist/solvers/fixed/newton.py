"""The constrained Newton method for the weights of a fixed alphabet.

Minimising −Σ p log Kq + Σ q over q ≥ 0 gives Σ q = 1 by itself. The gradient is 1 − c and the
Hessian is Kᵀ·diag(p/Z²)·K. Each step takes the letters in use and those at which c has a peak
above 1, and minimises the quadratic model over non-negative weights on them. Few letters are in
use however fine the alphabet is, so a step is cheap, and the other weights are exactly zero. While
the letters stay the same and the error falls quickly, the Hessian's factor is kept.

The method is that of Wang (2007), doi:10.1111/j.1467-9868.2007.00583.x.
"""

import numpy as np
from scipy.linalg import blas, lapack

from ratedist.solvers.fixed.kernels import gram_factor, shown_steps
from ratedist.support.arrays import Booleans, Floats, Integers

FEW_LETTERS = 32  # up to here steps are so cheap that every digit is sought
_ROUNDING = 4e-15  # of c
_MOST_PIVOTS = 80
_RIDGE = 1e-9  # on a fine grid, this share of the diagonal keeps the support from jumping about


def constrained_newton(
    kernel: Floats, p: Floats, q: Floats, goal: float, steps: int, most: float = np.inf
) -> tuple[Floats, int]:
    """The best weights reached from ``q``, which leaves no Z at 0, and the steps taken.

    A small gap leaves rate and distortion wrong by its square root, so the iteration goes on past
    the ``goal`` for as long as it gains quickly. It gives up with over ``most`` letters in use.
    """
    is_small, roots = len(q) <= FEW_LETTERS, np.sqrt(p)
    background = np.zeros(len(q)) if is_small else _for_light_rows(kernel, p, goal)
    base, goal = (kernel @ background, 0.75 * goal) if background.any() else (0.0, goal)
    letters = q.nonzero()[0]
    x, columns = q[letters], kernel.T[letters]  # the kernel's columns in use, each as a row
    for _ in range(3):  # Blahut and Arimoto's step is better for weights of the wrong magnitude
        x = x * (columns @ (p / (x @ columns + base)))
    z: Floats = x @ columns + base
    best, least, factor, is_fresh = (letters, x), np.inf, None, True
    for step in shown_steps(steps + 1, "Newton", kernel.size):
        excess = (p / z) @ kernel - 1
        if len(kept := x.nonzero()[0]) < len(x):
            letters, x, columns, factor = letters[kept], x[kept], columns.take(kept, 0), None
        residual = max(excess[excess.argmax()], -_least(excess[letters]))
        has_stalled = not residual < least / (2 if is_small else 100)
        if residual < least:
            best, least = (letters, x), residual
        if step == steps or not residual > _ROUNDING or len(letters) > most:
            break
        if least <= goal and has_stalled and is_fresh:
            break
        # Errors far below the worst are mostly caused by it: fitting them only shuffles letters.
        # The level falls in any case, so that a stubborn error in a tail holds nothing else up.
        minor = 0.0 if is_small else 1e-3 * min(residual, 0.3**step)
        level = _ROUNDING / 4 if least <= goal else max(goal / 2, minor)
        if len(entering := _entering(excess, level, letters, is_first=not step)):
            letters = np.concatenate([letters, entering])
            x = np.concatenate([x, np.zeros(len(entering))])
            columns, factor = np.concatenate([columns, kernel.T[entering]]), None
        is_fresh = factor is None or is_small or has_stalled
        if factor is None or is_fresh:
            ridge = 0.0 if is_small else max(min(_RIDGE, 1e3 * residual), minor)
            factor = gram_factor(columns * (roots / z), ridge=ridge)
        following = _model_minimum(factor, x, excess[letters])
        x, z = damped(x, z, following, following @ columns + base)
    background[best[0]] += best[1]
    return background, step


def damped(q: Floats, z: Floats, following: Floats, reached: Floats) -> tuple[Floats, Floats]:
    """The weights and their Z after a step, shortened so that every Z keeps a tenth of its size."""
    if (fall := 1 - _least(reached / z)) <= 0.9:
        return following, reached
    return q + 0.9 / fall * (following - q), z + 0.9 / fall * (reached - z)


def peaks_of(values: Floats) -> Booleans:
    """Which entries are greater than their neighbours; of equal ones, the first."""
    rises = np.zeros(len(values) + 1, bool)
    rises[0], rises[1:-1] = True, values[1:] > values[:-1]
    return rises[:-1] > rises[1:]


def _for_light_rows(kernel: Floats, p: Floats, goal: float) -> Floats:
    """Fixed weights for the rows that weigh nothing together: any letters nearby keep c below 1."""
    q: Floats = np.zeros(kernel.shape[1])
    if (light := p < goal / len(p)).any():
        q = covering(kernel, light * 1.0, q)
        q *= goal / 4 / q.sum()
    return q


def _least(values: Floats) -> float:
    """The least entry. On short vectors this takes a quarter of the time of ``min``."""
    return values[values.argmin()]  # type: ignore[no-any-return]


def covering(kernel: Floats, p: Floats, q: Floats) -> Floats:
    """``q`` with letters added, for the heaviest rows first, until no Z is far below p.

    At the optimum Z ≥ p in every row, and Newton's method would only double a small Z each step.
    """
    q, lack = q.copy(), 0.7 * p - kernel @ q
    short = np.flatnonzero(lack > 0)
    while len(short):
        row = short[p[short].argmax()]
        letter = kernel[row].argmax()
        q[letter] += p[row]
        lack[short] -= p[row] * kernel[short, letter]
        short = short[lack[short] > 0]
    return q


def _entering(excess: Floats, level: float, used: Integers, *, is_first: bool) -> Integers:
    """Unused letters at which c − 1 is above ``level``, and greater than at their neighbours.

    The first step also takes those next to a letter in use, since a new slope moves it a little.
    """
    is_peak = excess > level
    if len(excess) > FEW_LETTERS:
        is_candidate = peaks_of(excess)
        if is_first:
            is_candidate[used - 1] = is_candidate[(used + 1) % len(excess)] = True
        is_peak &= is_candidate
    is_peak[used] = False
    peaks, most = is_peak.nonzero()[0], max(len(used) // 2, 2 * FEW_LETTERS)
    if len(peaks) <= most:
        return peaks
    # The order of the letters says little, and the very highest may all be alike: take a sample.
    return peaks[np.argsort(-excess[peaks])[:: len(peaks) // most + 1]]


def _model_minimum(factor: Floats, q: Floats, descent: Floats) -> Floats:
    """The x ≥ 0 that minimises ½‖Lᵀ(x − q)‖² − descent·(x − q), for the lower ``factor`` L.

    If x₀ is the minimum without bounds, x minimises ‖Lᵀx − Lᵀx₀‖, by non-negative least squares.
    With many letters the dual is smaller: the multipliers λ ≥ 0 of the few that might turn
    negative minimise ‖L⁻¹λ + Lᵀx₀‖.
    """
    x: Floats = q + lapack.dpotrs(factor, descent, lower=1)[0]
    if _least(x) >= 0:
        return x
    if np.count_nonzero(x < 0) > _MOST_PIVOTS:  # too many to settle one by one: drop them all
        kept, x = x >= 0, np.zeros(len(q))
        descent = descent + factor @ ((q * ~kept) @ factor)
        x[kept] = _model_minimum(gram_factor(factor[kept]), q[kept], descent[kept])
        return x
    from scipy.optimize import nnls

    goal = blas.dtrsv(factor, descent, lower=1) + q @ factor  # Lᵀx₀
    if len(q) <= FEW_LETTERS:
        return nnls(factor.T, goal, maxiter=30 * len(q))[0]  # type: ignore[no-any-return]
    is_bounded = np.zeros(len(q), bool)
    while _least(x) < 0:
        is_bounded |= np.abs(x - q) > q / 2
        bounded = is_bounded.nonzero()[0]
        units = np.zeros((len(bounded), len(q)))
        units[np.arange(len(bounded)), bounded] = 1.0
        inverse = blas.dtrsm(1.0, factor, units.T, lower=1)
        multipliers = nnls(inverse, -goal, maxiter=30 * len(q))[0]
        x = q + lapack.dpotrs(factor, descent + multipliers @ units, lower=1)[0]
        x[bounded] = np.maximum(x[bounded], 0.0) * (multipliers == 0)
    return x
