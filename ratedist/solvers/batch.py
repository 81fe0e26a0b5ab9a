"""EM under KL for many slopes in one array, with momentum.

A law is held as the square root of p(t, y), of shape (slopes, atoms, columns). In these
coordinates an EM step is close to a gradient step, so Nesterov's momentum applies, and any
extrapolation is again a law once it is squared.
"""

from typing import NamedTuple

import numpy as np

from ratedist.solvers.assignment import soft_assign
from ratedist.solvers.cloud import Cloud
from ratedist.support.arrays import Booleans, Floats, Integers

_FLOOR = 1e-150  # added to p(t, y), so that its logarithm is finite
_PROBE = 1e-30  # the root of a weight that changes no other atom's share


class Descents(NamedTuple):
    """Where the iteration ended at each slope."""

    roots: Floats
    n_steps: Integers
    converged: Booleans


class Batch:
    """A cloud of distributions, for which −d(x, y) is x·log y plus the entropy of x."""

    def __init__(self, cloud: Cloud) -> None:
        self.cloud = cloud
        self.joint: Floats = cloud.weights[:, None] * cloud.points
        entropies = -np.einsum("xy,xy->x", cloud.points, np.log(cloud.points + _FLOOR))
        self._noise = float(cloud.weights @ entropies)
        self._columns = np.ascontiguousarray(cloud.points.T)
        self._ones = np.ones(cloud.dimension)

    def assign(self, betas: Floats, roots: Floats) -> tuple[Floats, Floats]:
        """F at each slope, and the posterior, of shape (atoms, slopes, points)."""
        pooled = roots * roots
        pooled += _FLOOR
        masses = pooled @ self._ones
        scores = np.log(pooled, out=pooled)
        scores *= betas[:, None]
        # The points sum to 1, so a constant added to a row of scores is added to its logits.
        scores += ((1 - betas) * np.log(masses))[..., None]
        logits = scores.reshape(-1, scores.shape[-1]) @ self._columns
        posterior, log_z = soft_assign(logits.reshape(len(roots), -1))
        fits = log_z.reshape(len(betas), -1) @ self.cloud.weights
        objectives = np.log(masses.sum(axis=0)) - fits - betas * self._noise
        return objectives, posterior.reshape(len(roots), len(betas), -1)

    def step(self, betas: Floats, roots: Floats) -> tuple[Floats, Floats]:
        """F at each slope, and the laws after one step of EM."""
        objectives, posterior = self.assign(betas, roots)
        pooled = posterior.reshape(-1, self.cloud.size) @ self.joint
        return objectives, np.sqrt(pooled, out=pooled).reshape(roots.shape)

    def descend(self, betas: Floats, roots: Floats, accuracy: float, max_steps: int) -> Descents:
        """Iterate until F seems within ``accuracy`` of its limit. Slopes leave as they settle."""
        ends = Descents(roots.copy(), np.full(len(betas), max_steps), np.zeros(len(betas), bool))
        active, previous = np.arange(len(betas)), roots
        objectives, run, calm = (
            np.full(len(betas), np.inf),
            np.zeros(len(betas)),
            np.zeros(len(betas)),
        )
        for step in range(1, max_steps + 1):
            ahead = roots - previous
            ahead *= (run / (run + 3))[:, None]
            ahead += roots
            reached, moved = self.step(betas, ahead)
            fall = objectives - reached
            overshot = (fall < 0) & (run > 0)
            if overshot.any():
                moved[:, overshot], reached[overshot] = roots[:, overshot], objectives[overshot]
            previous, roots, objectives = roots, moved, reached
            run = np.where(overshot, 0, run + 1)
            # On a slow descent, what is left is about the last fall times the steps so far.
            calm = np.where(np.abs(fall) * step < accuracy + 1e-14 * step * betas, calm + 1, 0)
            settled = calm >= 4
            if settled.any():
                done, left = active[settled], ~settled
                ends.roots[:, done], ends.n_steps[done], ends.converged[done] = (
                    roots[:, settled],
                    step,
                    True,
                )
                roots, previous = roots.compress(left, 1), previous.compress(left, 1)
                active, betas, objectives, run, calm = (
                    a[left] for a in (active, betas, objectives, run, calm)
                )
                if not len(active):
                    break
        ends.roots[:, active] = roots
        return ends
