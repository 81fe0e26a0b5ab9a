"""Newton's method on the weights and places of the atoms together.

Give atom j the weight qⱼ·(1 + aⱼ), and move it by bⱼ/(1 + aⱼ) kernel widths. With Pᵢⱼ the
posterior and uᵢⱼ the score, Zᵢ changes by the share ζᵢ = Σⱼ Pᵢⱼ·(aⱼ + uᵢⱼ·bⱼ), and F + Σq by

    −Σⱼ qⱼ·((c(yⱼ) − 1)·aⱼ + ∇c(yⱼ)·bⱼ)  +  ½ Σᵢ pᵢ ζᵢ²  +  ½ Σⱼ qⱼ·bⱼᵀSⱼbⱼ,

where Sⱼ = −∇²c(yⱼ) is the atom's stiffness. The unknowns are √qⱼ·(aⱼ, bⱼ), in which the EM step
is the negative gradient, however light an atom is. A step minimises this model, with Levenberg and
Marquardt's damping, subject to aⱼ ≥ −1. An atom that it empties is dropped.

Where atoms are dense, c is nearly flat and the optimum lies along a curved valley. A step of length
t leaves the valley's floor by t², and the next step mends that. Two things keep this from slowing
the descent. S is taken from the last step's forecast of p/Z, as in a primal–dual method, since
the true p/Z errs by far more than S. And a step may raise F by a multiple of t⁴.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from ratedist.solvers.free.fit import Axes, Fit, principal
from ratedist.support.arrays import Floats

_REACH = 0.7  # the longest move, in kernel widths
_MOST_DAMPING = 1e3
_KEPT_ENTRIES = 1e7  # of the first derivatives; more are computed again for a forecast


class Step(NamedTuple):
    """The factor on each atom's weight, 0 for one that is emptied, and its move in widths."""

    growth: Floats
    moves: Floats
    length: float  # of the longest move
    change: Floats  # of the unknowns


class Expansion:
    """The model around one law. On a line its Hessian is a narrow band.

    Unless ``coupled``, it holds only the stiffness.
    """

    def __init__(self, fit: Fit, *, coupled: bool = True) -> None:
        self.fit, self._roots = fit, np.sqrt(fit.marginal)
        data, (k, d) = fit.data, fit.atoms.shape
        self._descent, spread, pull = np.zeros((k, d + 1)), np.zeros((k, d, d)), np.zeros(k)
        dual, grams = np.exp(fit.miss), dict[tuple[int, int], Floats]()  # for each run of unknowns
        is_kept, self._kept = coupled and data.size * k * (d + 1) <= _KEPT_ENTRIES, []
        for near, block, posterior, scores, columns in self._columns():
            roots, flat = data.root_weights[block], columns.reshape(-1, columns.shape[2])
            scores *= roots * dual[block]
            spread[near] += columns[:, 1:] @ scores.swapaxes(1, 2)
            pull[near] += posterior @ (data.scaled_weights[block] * dual[block])
            self._descent[near] += (flat @ roots).reshape(-1, d + 1)
            if coupled:
                first = (near.start or 0) * (d + 1)
                gram = grams.get((first, len(flat)))
                grams[first, len(flat)] = blas.dsyrk(1.0, flat.T, 1.0, gram, 1, 1, overwrite_c=1)
            if is_kept:
                self._kept.append((near, block, columns))
        self._band = _band(grams, k, d)
        self._descent[:, 0] -= self._roots
        self.stiffness = spread / -self._roots[:, None, None]
        self.stiffness.reshape(k, -1)[:, :: d + 1] += (pull / fit.marginal / fit.scales)[:, None]

    def _columns(self) -> Iterator[tuple[slice, slice, Floats, Floats, Floats]]:
        """Runs of atoms and blocks of points, with their P, their u, and each unknown's √p·ζ."""
        fit = self.fit
        for near, block, posterior, _ in fit.blocks:
            scores = fit.frame.scores(near, block)
            columns = np.empty((len(scores), scores.shape[1] + 1, scores.shape[2]))
            shares = posterior * fit.data.root_weights[block]
            shares *= 1 / self._roots[near, None]
            np.copyto(shares, 0.0, where=shares < 1e-100)  # their products would be subnormal
            columns[:, 0] = shares
            np.multiply(scores, shares[:, None], out=columns[:, 1:])
            yield near, block, posterior, scores, columns

    @cached_property
    def axes(self) -> Axes:
        """The eigenvalues of each atom's stiffness, the least first, and its eigenvectors."""
        return principal(self.stiffness)

    def exceeds(self, least: float) -> bool:
        """Whether every eigenvalue of the Hessian is above ``least``."""
        return not lapack.dpbtrf(self._hessian(self.stiffness, -least).T, lower=1)[1]

    def _hessian(self, stiffness: Floats, damping: float) -> Floats:
        k, d, _ = stiffness.shape
        band = self._band.copy()
        rows = band.reshape(k, d + 1, -1)
        for a in range(d):
            rows[:, 1 + a, : d - a] += stiffness[:, a, a:]
        rows[:, 0, 0] *= 1 + damping  # a new atom's weight matters little, and must be free to grow
        rows[:, 1:, 0] += damping
        return band

    def step(self, damping: float, floor: float) -> Step | None:
        """The damped step, or None if the damping is too weak to make the model convex.

        A weight that would turn negative keeps the share ``floor`` of itself.
        """
        band, right = self._hessian(self.stiffness, damping), self._descent.copy()
        if (change := _solve(band, right)) is None:  # near a saddle: mirror c's upward curvature
            values, vectors = self.axes
            mirrored = (vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2)
            change = _solve(band := self._hessian(mirrored, damping), right)
        emptied = np.zeros(len(right), dtype=bool)
        while change is not None and not emptied.all():
            growth = np.where(emptied, floor, 1 + change[:, 0] / self._roots)
            if (least := growth.min()) >= 0:
                moves = change[:, 1:] / (self._roots * np.maximum(growth, 0.3))[:, None]
                return Step(growth, moves, float((moves * moves).sum(axis=1).max() ** 0.5), change)
            # The worst offenders go first. A huge diagonal entry holds an unknown at its value.
            emptied |= growth <= least / 2
            band.reshape(*right.shape, -1)[emptied, :, 0], right[emptied] = 1e30, 0.0
            right[emptied, 0] = 1e30 * (floor - 1) * self._roots[emptied]
            change = _solve(band, right)
        return None

    def forecast(self, step: Step) -> Floats:
        """The log Z at which p/Z has changed to first order, by the factor 1 − ζ."""
        fit, data = self.fit, self.fit.data
        zeta = np.empty(data.size)
        for near, block, *_, columns in self._kept or self._columns():
            zeta[block] = step.change[near].ravel() @ columns.reshape(-1, columns.shape[2])
        return fit.log_z - np.log1p(-zeta / data.root_weights)


def _band(grams: dict[tuple[int, int], Floats], k: int, d: int) -> Floats:
    """Each row of the ζ² term, from its diagonal on. A run of rows has a square in ``grams``."""
    band = np.zeros((k * (d + 1), max((m for _, m in grams), default=0)))
    for (first, m), gram in grams.items():
        skewed = np.zeros(m * (2 * m + 1))  # read in rows one longer, each starts at the diagonal
        skewed[: 2 * m * m].reshape(m, -1)[:, :m] = gram.T
        band[first : first + m, :m] += skewed.reshape(m, -1)[:, :m]
    if band.shape[1] <= 32:
        return band
    # Atoms far apart in the order share no points.
    felt = (~(np.abs(band).max(axis=0) < 1e-18 * band[:: d + 1, 0].min())).nonzero()[0]
    return band[:, : max(felt[-1], d) + 1]


def _solve(band: Floats, right: Floats) -> Floats | None:
    """Solve a symmetric system, unless it is not positive definite."""
    _, solution, failed = lapack.dpbsv(band.T, right.ravel(), lower=1)
    return None if failed or not np.isfinite(solution).all() else solution.reshape(right.shape)


def suits_newton(fit: Fit) -> bool:
    """Whether the Hessian is worth writing out. In few dimensions atoms crowd, and EM crawls."""
    k, d = fit.atoms.shape
    return bool(d == 1 or (d <= 40 and k * (d + 1) <= (2500 if d <= 4 else 8000 // d)))


class Options(NamedTuple):
    """How far to descend, and how boldly."""

    steps: int
    residual: float  # that is wanted
    radius: float  # βd within which atoms merge
    damping: float = 1e-4  # of the first step
    size: float = 1e-5  # of the last step; the error that it leaves is about its square
    least_damping: float = 1e-14
    may_rise: bool = True


class Descent(NamedTuple):
    """Where a descent ended, with an expansion there or a short step before."""

    fit: Fit
    expansion: Expansion
    damping: float
    n_steps: int
    converged: bool


def descend(fit: Fit, options: Options, expansion: Expansion | None = None) -> Descent:
    """Take steps until one is short and hardly damped. An ``expansion`` of ``fit`` is reused."""
    damping, reach, floor = max(options.damping, options.least_damping), _REACH, 0.0
    converged, n_steps, noise = False, 0, fit.noise
    # Far from the optimum the stiffness is wrong, and a bold step would have to be undone.
    damping = max(damping, min(fit.residual**2 / 20, 0.01))
    while n_steps < options.steps and damping < _MOST_DAMPING and not converged:
        n_steps += 1
        if n_steps % 3 and fit.c.max() > 3:  # Newton's method would only double such a weight
            fit, expansion = fit.after_em(options.radius), None
            continue
        if expansion is None or expansion.fit is not fit:
            expansion = Expansion(fit)
        step = expansion.step(damping, floor)
        while (step is None or step.length > reach) and damping < _MOST_DAMPING:
            step = expansion.step(damping := 4 * damping, floor)
        if step is None:
            fit = fit.after_em(options.radius)
            break
        marginal, atoms = fit.marginal * step.growth, fit.frame.moved(step.moves, fit.centroids)
        trial = fit.moved_to(marginal, atoms, options.radius, expansion.forecast(step))
        size = max(np.abs(fit.frame.way_to(atoms)).max(), np.abs(step.growth - 1).max())
        allowed = noise + 4e-16 * abs(fit.objective)
        allowed += options.radius**2 * (len(trial.atoms) < np.count_nonzero(marginal))
        allowed += 0.01 * step.length**4 * (options.may_rise and damping < 1e-4)
        # F does not feel light points, so see that none is left without an atom: p ≤ Z.
        is_served = trial.dual.max() <= max(fit.dual.max(), 0) + 1
        # The model fails for an atom that some points rely on. Dropped, it would be found again.
        is_missed = not step.growth.all() and (fit.log_z - trial.log_z).max() > 0.3
        if (is_missed or not is_served) and not floor:
            fit, floor = fit if is_served else fit.after_em(options.radius), 0.2
            continue
        is_better = trial.objective <= fit.objective + allowed
        if not (is_served and (is_better or (size < 1e-4 and trial.residual < fit.residual))):
            # Unless a long move is at fault, the weights need damping.
            is_long = step.length > 0.05
            damping = 4 * damping if is_long else max(10 * damping, 1e-3)
            reach = step.length / 2 if is_long else reach
            continue
        # Where the Hessian is nearly singular, rounding alone makes steps of some length.
        if size < max(options.size, 1e-3) or (size < 1e-2 and fit.residual < 1e-7):
            is_close = size < options.size and trial.residual <= options.residual
            is_free = damping <= max(options.least_damping, 1e-13)
            converged = (is_close or trial.residual >= fit.residual / 2) and (
                is_free or expansion.exceeds(100 * damping)
            )
        fit, reach, floor = trial, min(2 * reach, _REACH), 0.0
        damping = max(damping * min(max(step.length, 1e-4), 0.25), options.least_damping)
    # The last expansion serves if it has the same atoms, and is too near to mistake a sign of S.
    if not (
        converged
        and expansion
        and np.array_equal(atoms, fit.atoms)
        and expansion.axes[0].min() > 10 * (size + np.abs(expansion.fit.miss).max())
    ):
        expansion = Expansion(fit)
    return Descent(fit, expansion, damping, n_steps, converged)
