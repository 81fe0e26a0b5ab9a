"""What a reproduction law achieves on a cloud."""

import numpy as np

from ratedist.solvers.assignment import quiet_log, soft_assign
from ratedist.solvers.cloud import Cloud
from ratedist.solvers.problem import Code
from ratedist.support.arrays import Floats

_EXACT_ENTRIES = 1e6  # up to here even a vanishing distortion gets all its digits


def measure(cloud: Cloud, beta: float, marginal: Floats, atoms: Floats) -> tuple[Code, Floats]:
    """The law's code, with its atoms sorted and the trivial gap F − 0, and log Z at each point."""
    order = np.lexsort(atoms.T[::-1])
    marginal, atoms = marginal[order] / marginal.sum(), atoms[order]
    log_marginal, log_z = quiet_log(marginal)[:, None], np.empty(cloud.size)
    output, distortion, equivocation = np.zeros(len(atoms)), 0.0, 0.0
    exact = cloud.size * len(atoms) < _EXACT_ENTRIES
    for near, block, distortions in cloud.felt(beta, marginal, atoms, 1.0, exact=exact):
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


def _entropies(columns: Floats) -> Floats:
    entropies: Floats = -np.einsum("ji,ji->i", columns, np.log(columns + 1e-305))
    return entropies
