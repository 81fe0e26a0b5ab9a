"""Descent to a local optimum of F over the atoms and their weights together."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ratedist.solvers.acceleration import squarem
from ratedist.solvers.cloud import Cloud, Step
from ratedist.solvers.merging import merge_close
from ratedist.support.arrays import Booleans, Floats

_NEWTON_UNKNOWNS = 2500
_NEWTON_DIMENSION = 40
_LEAST_DAMPING = 1e-13


class Fit(NamedTuple):
    """A reproduction law, and the EM step from it."""

    marginal: Floats
    atoms: Floats
    step: Step
    residual: float  # the largest move of that step: relative in weight, kernel widths in place
    n_steps: int = 0


def fit_of(cloud: Cloud, beta: float, marginal: Floats, atoms: Floats) -> Fit:
    """Evaluate a reproduction law."""
    step = cloud.em_step(beta, marginal, atoms)
    return Fit(
        marginal, atoms, step, _residual(cloud, beta, marginal, atoms, step.marginal, step.atoms)
    )


def _residual(
    cloud: Cloud, beta: float, marginal: Floats, atoms: Floats, new_marginal: Floats, moved: Floats
) -> float:
    growth = np.abs(new_marginal - marginal) / np.maximum(new_marginal + marginal, 1e-320)
    # A move within rounding of an atom's coordinates is no move.
    moved = np.where(np.abs(moved - atoms) <= 1e-15 * np.abs(atoms), atoms, moved)
    shift = beta * cloud.largest_scale * float(cloud.divergence.between(moved, atoms).max())
    return max(2 * float(growth.max()), np.sqrt(2 * max(shift, 0.0)))


def polish(
    cloud: Cloud,
    beta: float,
    marginal: Floats,
    atoms: Floats,
    *,
    goal: float,
    enough: float,
    radius: float,
    max_steps: int,
) -> Fit:
    """Descend until the residual is below ``goal``, merging atoms with βd below ``radius``."""
    fit = _relaxed(cloud, beta, marginal, atoms, radius)
    n_steps, damping, patience = 1, 1e-2, 3
    while fit.residual > goal and n_steps < max_steps and damping < 1e4 and patience:
        before = fit.residual
        if suits_newton(cloud, len(fit.atoms)):
            fit, damping = _newton_step(cloud, beta, fit, damping, radius)
        else:
            fit = _extrapolated(cloud, beta, fit, goal, radius)
        n_steps += 1
        patience -= before / 3 < fit.residual <= enough
    return fit._replace(n_steps=n_steps)


def suits_newton(cloud: Cloud, n_atoms: int) -> bool:
    unknowns = n_atoms * (cloud.dimension + 1)
    return cloud.dense and cloud.dimension <= _NEWTON_DIMENSION and unknowns <= _NEWTON_UNKNOWNS


def _relaxed(cloud: Cloud, beta: float, marginal: Floats, atoms: Floats, radius: float) -> Fit:
    """The law after one EM step, which also brings the atoms back into the hull."""
    step = cloud.em_step(beta, marginal, atoms)
    if not np.isfinite(step.objective):
        return Fit(marginal, atoms, step, np.inf)
    close = radius / (beta * cloud.largest_scale)
    return fit_of(cloud, beta, *merge_close(cloud.divergence, step.marginal, step.atoms, close))


def _extrapolated(cloud: Cloud, beta: float, fit: Fit, goal: float, radius: float) -> Fit:
    """A run of accelerated EM steps, for problems too large for Newton's method."""
    k = len(fit.atoms)

    def split(point: Floats) -> tuple[Floats, Floats]:
        return point[:k], point[k:].reshape(k, -1)

    def step(point: Floats) -> tuple[float, Floats]:
        result = cloud.em_step(beta, *split(point))
        return result.objective, np.concatenate([result.marginal, result.atoms.ravel()])

    def feasible(point: Floats) -> bool:
        marginal, atoms = split(point)
        return bool(marginal.min() >= 0 and ((cloud.low <= atoms) & (atoms <= cloud.high)).all())

    descent = squarem(
        step,
        np.concatenate([fit.marginal, fit.atoms.ravel()]),
        feasible=feasible,
        settled=lambda old, new, fall: (
            fall < 1e-13 and _residual(cloud, beta, *split(old), *split(new)) <= goal
        ),
        max_steps=24,
    )
    marginal, atoms = split(descent.point)
    return _relaxed(cloud, beta, _without_dying(cloud, beta, marginal, atoms), atoms, radius)


def _without_dying(cloud: Cloud, beta: float, marginal: Floats, atoms: Floats) -> Floats:
    """EM shrinks a needless atom without end: drop the shrinking that no point depends on."""
    grown, share = np.zeros(len(atoms)), np.zeros(len(atoms))
    for block, posterior, _ in cloud.posteriors(beta, marginal, atoms):
        grown += posterior @ cloud.weights[block]
        share = np.maximum(share, posterior.max(axis=1))
    return np.where((share < 1e-5) & (grown < marginal), 0.0, marginal)


class Model(NamedTuple):
    """F to second order, in units that make the EM step the negative gradient.

    Each atom has d + 1 unknowns: its relative change in weight and its move in kernel widths, both
    times the root of its weight.
    """

    gradient: Floats  # (k, d + 1)
    coupling: Floats  # the Gauss–Newton part of the Hessian
    stiffness: Floats  # (k, d, d): −∇²c at each atom; an atom splits where this turns negative
    widths: Floats  # (k, d, d): a move of one kernel width along each axis


def local_model(
    cloud: Cloud, beta: float, marginal: Floats, atoms: Floats, *, coupled: bool = True
) -> Model:
    """Expand F around a reproduction law."""
    k, d = atoms.shape
    curvature = beta * cloud.divergence.curvature(atoms, np.eye(d))
    edge = ~(np.einsum("kii->ki", curvature) < 1e290)  # such a coordinate stays where it is
    curvature = np.where(edge[:, :, None] | edge[:, None, :], 0.0, curvature)
    floor = 1e-12 / np.maximum(cloud.high - cloud.low, 1e-140) ** 2
    diagonal = np.einsum("kii->ki", curvature)
    diagonal[:] = np.where(edge, 1.0, np.where(diagonal > 0, diagonal * (1 + 1e-13), floor))
    root = np.linalg.cholesky(curvature)
    widths = np.linalg.inv(root) * ~edge[:, None, :]
    root *= ~edge[:, :, None]
    moments, pull = np.zeros((k, d + 1, d + 1)), np.zeros(k)
    coupling = np.zeros((k * (d + 1),) * 2 if coupled else (0, 0))
    for block, posterior, _ in cloud.posteriors(beta, marginal, atoms):
        basis = np.ones((k, d + 1, posterior.shape[1]))
        offsets = cloud.points[block].T - atoms[:, :, None]
        if d == 1:
            np.multiply(root, offsets, out=basis[:, 1:])
        else:
            np.matmul(root.swapaxes(1, 2), offsets, out=basis[:, 1:])
        if cloud.scales is not None:
            basis[:, 1:] *= cloud.scales[block]
        roots = np.sqrt(cloud.weights[block])
        columns = basis * (posterior * roots / np.sqrt(marginal)[:, None])[:, None]
        moments += (columns * roots) @ basis.swapaxes(1, 2)
        pull += posterior @ cloud.pull[block]
        if coupled:
            flat = columns.reshape(len(coupling), -1)
            flat[np.abs(flat) < 1e-100] = 0.0  # their products would be subnormal
            coupling += flat @ flat.T
    gradient = -moments[:, 0]
    gradient[:, 0] += np.sqrt(marginal)
    spread = moments[:, 1:, 1:] / np.sqrt(marginal)[:, None, None]
    return Model(gradient, coupling, (pull / marginal)[:, None, None] * np.eye(d) - spread, widths)


def _newton_step(
    cloud: Cloud, beta: float, fit: Fit, damping: float, radius: float
) -> tuple[Fit, float]:
    """One Levenberg–Marquardt step, and the damping for the next."""
    model = local_model(cloud, beta, fit.marginal, fit.atoms)
    k, size = model.gradient.shape
    # Where c curves upward the atom is at a saddle; the absolute value steps away from it.
    values, vectors = np.linalg.eigh(model.stiffness)
    blocks = np.einsum("iaib->iab", model.coupling.reshape(k, size, k, size))
    blocks[:, 1:, 1:] += (vectors * np.abs(values)[:, None]) @ vectors.swapaxes(1, 2)
    noise = 4e-15 * (1 + abs(fit.step.objective)) + cloud.rounding(beta)
    while damping < 1e4:
        proposal = _proposal(cloud, model, fit, damping)
        if proposal is not None:
            trial = _relaxed(cloud, beta, *proposal, radius)
            fall = fit.step.objective - trial.step.objective
            merged = len(trial.atoms) < np.count_nonzero(proposal[0])
            if (
                fall > noise
                or (fall > -noise and trial.residual < fit.residual)
                or (merged and fall > -radius)
            ):
                return trial, max(damping / 10, _LEAST_DAMPING)
        damping *= 10
    return fit, damping


def _proposal(cloud: Cloud, model: Model, fit: Fit, damping: float) -> tuple[Floats, Floats] | None:
    """The damped Newton step, with the atoms whose weight it would turn negative taken out."""
    roots = np.sqrt(fit.marginal)
    dead = np.zeros(len(roots), dtype=bool)
    while True:
        change = _solve(model, damping, roots, dead)
        if change is None:
            return None
        growth = 1 + change[:, 0] / roots
        if not (growth[~dead] <= 0).any():
            break
        dead |= growth <= np.where(dead, np.inf, growth).min() / 2
    growth[dead] = 0.0
    moves = change[:, 1:] / (roots * np.maximum(growth, 0.3))[:, None]
    moves /= np.maximum(np.linalg.norm(moves, axis=1, keepdims=True), 1.0)
    atoms = fit.atoms + np.einsum("ka,kab->kb", moves, model.widths)
    low, high = (end + 0.02 * (fit.atoms - end) for end in (cloud.low, cloud.high))
    return fit.marginal * growth, np.clip(atoms, low, high)


def _solve(model: Model, damping: float, roots: Floats, dead: Booleans) -> Floats | None:
    change = np.zeros(model.gradient.shape)
    matrix, right = model.coupling, -model.gradient.ravel()
    free = np.repeat(~dead, change.shape[1])
    if dead.all():
        return None
    if dead.any():
        change[dead, 0] = -roots[dead]
        matrix, right = matrix[np.ix_(free, free)], (right - matrix @ change.ravel())[free]
    else:
        matrix = matrix.copy()
    np.einsum("ii->i", matrix)[:] += damping
    _, solution, failed = lapack.dposv(matrix.T, right, overwrite_a=True)
    change.ravel()[free] = solution
    return None if failed or not np.isfinite(solution).all() else change
