"""What a reproduction law achieves on a cloud."""

from collections.abc import Iterator

import numpy as np

from ratedist.solvers.assignment import quiet_log, soft_assign
from ratedist.solvers.cloud import Cloud
from ratedist.solvers.problem import Code
from ratedist.support.arrays import Floats

_EXACT_ENTRIES = 1e6  # up to here even a vanishing distortion gets all its digits
_RUN = 1 << 13
_UNFELT = 45.0  # nats below the likeliest atom: far beyond the last digit of Z


def measure(cloud: Cloud, beta: float, marginal: Floats, atoms: Floats) -> tuple[Code, Floats]:
    """The law's code, with its atoms sorted and the trivial gap F − 0, and log Z at each point."""
    order = np.lexsort(atoms.T[::-1])
    marginal, atoms = marginal[order] / marginal.sum(), atoms[order]
    log_marginal, log_z = quiet_log(marginal)[:, None], np.empty(cloud.size)
    output, distortion, equivocation = np.zeros(len(atoms)), 0.0, 0.0
    for near, block, distortions in _felt_distortions(cloud, beta, log_marginal, atoms):
        with np.errstate(over="ignore"):
            posterior, log_z[block] = soft_assign(log_marginal[near] - beta * distortions)
        weights = cloud.weights[block]
        output[near] += posterior @ weights
        finite = np.minimum(distortions, np.finfo(float).max, out=distortions)  # 0·∞ = 0
        distortion += float(np.einsum("ji,ji->i", posterior, finite) @ weights)
        equivocation += float(_entropies(posterior) @ weights)
    rate = float(_entropies(output[:, None])[0]) - equivocation if len(atoms) > 1 else 0.0
    objective = max(-float(log_z @ cloud.weights), 0.0)
    achieved = max(rate, 0.0), max(distortion, 0.0), objective
    return Code(beta, marginal, atoms, *achieved, gap=objective, converged=True, n_iter=0), log_z


def _felt_distortions(
    cloud: Cloud, beta: float, log_marginal: Floats, atoms: Floats
) -> Iterator[tuple[slice, slice, Floats]]:
    """Runs of the sorted atoms and of the points, with the distortions between them."""
    is_small = cloud.size * len(atoms) < _EXACT_ENTRIES
    if is_small or cloud.dimension > 1 or cloud.scales is not None:
        for block, distortions in cloud.stream(atoms, np.inf if is_small else beta):
            yield slice(None), block, distortions
        return
    for start in range(0, cloud.size, _RUN):
        # On a line, an atom that is outweighed at a run's nearer end is outweighed all along it.
        run = slice(start, start + _RUN)
        ends = np.array([[cloud.points[run].min()], [cloud.points[run].max()]])
        with np.errstate(over="ignore"):
            logits = log_marginal - beta * cloud.divergence.matrix(ends, atoms).T
        felt = np.flatnonzero((logits >= logits.max(axis=0) - _UNFELT).any(axis=1))
        near = slice(felt[0], felt[-1] + 1)
        for block, distortions in cloud.stream(atoms[near], beta, within=run):
            yield near, block, distortions


def _entropies(columns: Floats) -> Floats:
    entropies: Floats = -np.einsum("ji,ji->i", columns, np.log(columns + 1e-305))
    return entropies
