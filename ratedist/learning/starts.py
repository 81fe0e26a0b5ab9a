"""Where EM begins: at given means, at random seeds, or after deterministic annealing."""

import numpy as np

from ratedist.solvers.cloud import Cloud
from ratedist.solvers.em import Fit, fit_atoms, greatest_beta, likeliest_beta
from ratedist.solvers.merging import merge_close
from ratedist.solvers.seeding import seed_centres
from ratedist.support.arrays import Floats

_COOLING = 1.3  # the factor on β from one stage to the next
_STAGE_STEPS = 40
_NUDGE = 0.02  # how far toward one of its points a split atom moves


def from_means(cloud: Cloud, beta: float | None, atoms: Floats, tol: float, max_steps: int) -> Fit:
    """EM from equal weights on ``atoms``. A slope of None is fitted."""
    slope = beta
    if slope is None:
        nearest = sum(d.min(axis=0) @ cloud.weights[block] for block, d in cloud.stream(atoms))
        slope = likeliest_beta(cloud, float(nearest))
    marginal = np.full(len(atoms), 1 / len(atoms))
    return fit_atoms(
        cloud, slope, marginal, atoms, tol=tol, max_steps=max_steps, fit_beta=beta is None
    )


def from_seeds(
    cloud: Cloud, beta: float | None, k: int, tol: float, max_steps: int, rng: np.random.Generator
) -> Fit:
    """EM from Bregman k-means++ seeds."""
    seeds = seed_centres(cloud, k, rng)
    return from_means(cloud, beta, seeds[np.arange(k) % len(seeds)], tol, max_steps)


def annealed(cloud: Cloud, beta: float | None, k: int) -> Floats:
    """k means, grown from one as the slope rises to ``beta``, or until there are k of them.

    At each slope the spare atoms split others, and come back if that split is not yet due.
    """
    marginal, atoms = np.ones(1), cloud.mean[None]
    information = float(cloud.distortions(atoms)[0] @ cloud.weights)
    slope = likeliest_beta(cloud, information) / cloud.dimension  # before the first split
    last = greatest_beta(cloud) if beta is None else beta
    while slope < last and not (beta is None and len(atoms) == k):
        split = _split(cloud, slope, marginal, atoms, k)
        fit = fit_atoms(cloud, slope, *split, tol=1e-9, max_steps=_STAGE_STEPS)
        marginal, atoms = merge_close(cloud.divergence, fit.marginal, fit.atoms, 0.01 / slope)
        slope *= _COOLING if len(atoms) < k else _COOLING**4
    while len(atoms) < k:
        marginal, atoms = _split(cloud, min(slope, last), marginal, atoms, k)
    return atoms


def _split(
    cloud: Cloud, beta: float, marginal: Floats, atoms: Floats, k: int
) -> tuple[Floats, Floats]:
    """Double the most spread-out atoms, up to k in all, each toward its costliest point."""
    if len(atoms) == k:
        return marginal, atoms
    spread, worst, target = np.zeros(len(atoms)), np.zeros(len(atoms)), atoms.copy()
    pairs = zip(cloud.posteriors(beta, marginal, atoms), cloud.stream(atoms), strict=True)
    for (block, posterior, _), (_, distortions) in pairs:
        costs = posterior * np.where(posterior > 0, distortions, 0)
        spread += costs @ cloud.weights[block]
        further = costs.max(axis=1) > worst
        target[further] = cloud.rows(block.start + costs.argmax(axis=1)[further])
        worst = np.maximum(worst, costs.max(axis=1))
    chosen = np.argsort(-spread / marginal, kind="stable")[: k - len(atoms)]
    halves = marginal.copy()
    halves[chosen] /= 2
    moved = atoms[chosen] + _NUDGE * (target - atoms)[chosen]
    return np.append(halves, halves[chosen]), np.vstack([atoms, moved])
