"""Where EM begins (given means, random seeds or annealing), and how it leaves a poor fit."""

import numpy as np

from ratedist.solvers.assignment import log_sum, quiet_log
from ratedist.solvers.cloud import Cloud
from ratedist.solvers.em import Fit, fit_atoms, greatest_beta, likeliest_beta, one_fewer
from ratedist.solvers.free.merging import merge_close
from ratedist.solvers.free.peaks import log_gradient
from ratedist.support.arrays import Floats

_COOLING = 1.3  # the factor on β from one stage to the next
_STAGE_STEPS = 40
_CANDIDATES = 32  # places tried for a freed atom, most of them badly explained points
_SHARES = 0.25 ** np.arange(1, 10)
_WORTHWHILE = 1e-10
_STEEP = 100.0  # nats: a new atom this much likelier is all that matters to a point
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
    cloud: Cloud, beta: float | None, k: int, tol: float, max_steps: int, seeds: Floats
) -> Fit:
    """EM from Bregman k-means++ seeds.

    Rows of many counts are assigned almost for certain, so EM would freeze near its seeds. For
    them it is also tried after a few steps at gentler slopes.
    """
    atoms = np.clip(seeds[np.arange(k) % len(seeds)], *cloud.inside)
    plain = from_means(cloud, beta, atoms, tol, max_steps)
    if beta is None or cloud.scales is None or cloud.pull.sum() < 4:
        return plain
    marginal = np.full(k, 1 / k)
    for slope in np.geomspace(2 * beta / cloud.pull.sum(), beta, 7, endpoint=False):
        _, marginal, atoms, *_ = fit_atoms(cloud, slope, marginal, atoms, tol=tol, max_steps=10)
    tempered = fit_atoms(cloud, beta, marginal, atoms, tol=tol, max_steps=max_steps)
    return tempered if tempered.objectives[-1] < plain.objectives[-1] - _WORTHWHILE else plain


def annealed(cloud: Cloud, beta: float | None, k: int) -> Floats:
    """k means, grown from one as the slope rises to ``beta``, or until there are k of them.

    At each slope the spare atoms split others, and come back if that split is not yet due.
    """
    marginal: Floats = np.ones(1)
    atoms: Floats = cloud.mean[None]
    slope = likeliest_beta(cloud, cloud.information) / cloud.dimension  # before the first split
    last = greatest_beta(cloud) if beta is None else beta
    while slope < last and not (beta is None and len(atoms) == k):
        split = _split(cloud, slope, marginal, atoms, k)
        fit = fit_atoms(cloud, slope, *split, tol=1e-9, max_steps=_STAGE_STEPS)
        marginal, atoms = merge_close(cloud.divergence, fit.marginal, fit.atoms, 0.01 / slope)
        slope *= _COOLING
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
    chosen = np.argsort(-spread, kind="stable")[: k - len(atoms)]
    halves = marginal.copy()
    halves[chosen] /= 2
    moved = atoms[chosen] + _NUDGE * (target - atoms)[chosen]
    return np.append(halves, halves[chosen]), np.vstack([atoms, moved])


def finished(cloud: Cloud, fit: Fit, *, tol: float, max_steps: int, fit_beta: bool) -> Fit:
    """Run a fit to the end, regrouping its atoms whenever that helps."""
    start: tuple[Floats, Floats] | None = fit.marginal, fit.atoms
    while start is not None:
        left = max_steps - fit.n_steps
        rest = fit_atoms(cloud, fit.beta, *start, tol=tol, max_steps=left, fit_beta=fit_beta)
        objectives = fit.objectives + rest.objectives[1:]
        fit = rest._replace(objectives=objectives, n_steps=fit.n_steps + rest.n_steps)
        start = _regrouped(cloud, fit) if fit.converged and fit.n_steps < max_steps else None
    return fit


def _regrouped(cloud: Cloud, fit: Fit) -> tuple[Floats, Floats] | None:
    """A likelier marginal and atoms, if one comes of merging two atoms to free one for elsewhere.

    EM cannot leave a fit in which two atoms do the work of one. The certificate's c(y) says where
    the freed atom is wanted most.
    """
    if len(fit.atoms) == 1:
        return None
    marginal, atoms = one_fewer(cloud, fit.marginal, fit.atoms)
    log_z = _log_z(cloud, fit.beta, marginal, atoms)
    if not np.isfinite(log_z).all():
        return None
    ranks = np.unique(np.geomspace(1, cloud.size, _CANDIDATES).astype(int)) - 1
    candidates = cloud.rows(np.argsort(log_z)[ranks])
    best = -_log_z(cloud, fit.beta, fit.marginal, fit.atoms) @ cloud.weights - _WORTHWHILE
    place = None
    log_weights = quiet_log(cloud.weights) - log_z
    wanted = np.argsort(-log_gradient(cloud, np.array([fit.beta]), log_weights[None], candidates))
    candidates = candidates[wanted[:3]]
    log_kernels = -fit.beta * cloud.distortions(candidates, fit.beta)
    for candidate, log_kernel in zip(candidates, log_kernels, strict=True):
        ratios = np.exp(np.minimum(log_kernel - log_z, _STEEP))
        excess = np.maximum(log_kernel - log_z - _STEEP, 0.0)
        without = -(log_z + excess) @ cloud.weights
        for share in _SHARES:
            if (objective := without - np.log(1 - share + share * ratios) @ cloud.weights) < best:
                best = objective
                place = np.append((1 - share) * marginal, share), np.vstack([atoms, candidate])
    return place


def _log_z(cloud: Cloud, beta: float, marginal: Floats, atoms: Floats) -> Floats:
    log_marginal = quiet_log(marginal)[:, None]
    blocks = cloud.stream(atoms, beta, -beta)
    return np.concatenate([log_sum(logits + log_marginal) for _, logits in blocks])
