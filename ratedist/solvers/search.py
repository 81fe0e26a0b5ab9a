"""Column generation: polish the atoms, look for peaks of c above 1, add them, and repeat."""

import numpy as np

from ratedist.solvers.assignment import soft_assign
from ratedist.solvers.cloud import Cloud
from ratedist.solvers.merging import groups
from ratedist.solvers.peaks import find_peaks
from ratedist.solvers.polish import Fit, local_model, polish, suits_newton
from ratedist.support.arrays import Floats

_COARSE = 1e-3  # βd below which atoms merge at first; a wrong merge shows as a peak, and is undone
_FINE = 1e-7
_DISTINCT = 0.1  # peaks closer than this in βd count as one
DEBUG = False


def search(
    cloud: Cloud,
    beta: float,
    marginal: Floats,
    atoms: Floats,
    *,
    tol: float,
    max_steps: int,
    coarse: bool = True,
) -> tuple[Fit, bool]:
    """The best law found from this start, and whether the search ended by itself.

    Peaks far below ``tol`` are still followed for a few rounds: rate, distortion and the atoms
    converge only like the square root of the error in F.
    """
    goal = min(max(tol * 1e-5, 1e-13), 1e-7)
    radius, n_steps, patience = _COARSE if coarse else _FINE, 0, 2
    best, best_height = None, np.inf
    while True:
        fit = polish(
            cloud,
            beta,
            marginal,
            atoms,
            goal=goal,
            enough=tol / 20,
            radius=radius,
            max_steps=min(40, max_steps - n_steps),
        )
        n_steps += fit.n_steps
        log_weights = np.log(cloud.weights) - fit.step.log_z
        peaks, heights = find_peaks(cloud, beta, log_weights, _split_seeds(cloud, beta, fit))
        height = max(float(heights.max()), fit.residual)
        if DEBUG:
            print(
                len(fit.atoms),
                fit.n_steps,
                f"{fit.step.objective:.14f} res {fit.residual:.1e} height {heights.max():.1e}",
            )
        noise = 10 * cloud.rounding(beta)
        if best is None or (
            height < best_height
            if best_height > tol / 4
            else height <= tol / 4 and fit.step.objective < best.step.objective - noise
        ):
            best, best_height = fit, height
        patience -= best_height <= tol / 4
        new = heights > max(2 * fit.residual, goal / 10, noise)
        settled = not new.any() and (fit.residual <= tol / 4 or fit.n_steps < 40)
        if settled or patience < 0 or n_steps >= max_steps:
            return best._replace(n_steps=n_steps), settled or best_height <= tol / 4
        marginal, atoms = fit.marginal, fit.atoms
        if new.any():
            marginal, atoms = with_peaks(cloud, beta, fit, peaks[new], heights[new])
        radius = _FINE


def with_peaks(
    cloud: Cloud, beta: float, fit: Fit, peaks: Floats, heights: Floats
) -> tuple[Floats, Floats]:
    """Add the distinct peaks as atoms, each with the weight of a Newton step of its own."""
    leader = groups(cloud.divergence, peaks, heights, _DISTINCT / (beta * cloud.largest_scale))
    distinct = leader == np.arange(len(peaks))
    peaks, heights = peaks[distinct], heights[distinct]
    # F's second derivative in a new atom's weight is Σ p (K/Z)².
    log_weights = np.log(cloud.weights) - 2 * fit.step.log_z
    bends = [
        soft_assign((logits + log_weights[block]).T)[1]
        for block, logits in cloud.stream(peaks, beta, -2 * beta)
    ]
    log_step = (
        2 * heights + np.log(np.clip(-np.expm1(-heights), 0.03, 1)) - np.logaddexp.reduce(bends)
    )
    marginal = np.concatenate([fit.marginal, np.exp(np.maximum(log_step, -700))])
    return marginal / marginal.sum(), np.concatenate([fit.atoms, peaks])


def _split_seeds(cloud: Cloud, beta: float, fit: Fit) -> Floats:
    """Points on either side of each atom at which c curves upward."""
    if not suits_newton(cloud, 1):
        return fit.atoms[:0]
    model = local_model(cloud, beta, fit.marginal, fit.atoms, coupled=False)
    values, vectors = np.linalg.eigh(model.stiffness)
    unstable = values[:, 0] < 0
    moves = np.einsum("ka,kab->kb", vectors[unstable, :, 0], model.widths[unstable])
    lengths = np.sqrt(np.minimum(-values[unstable, :1], 0.3)) * np.array([-2, -1, 1, 2])
    seeds = fit.atoms[unstable, None] + lengths[:, :, None] * moves[:, None]
    return np.clip(seeds.reshape(-1, cloud.dimension), cloud.low, cloud.high)
