"""EM under KL for many slopes in one array, with momentum.

Laws are held as the square root of p(t, y), of shape (atoms, slopes, columns); an atom that a
slope does not use is a row of zeros. In these coordinates a step of EM is close to a gradient
step, so Nesterov's momentum applies, and any extrapolation is again a law once it is squared.
"""

from typing import NamedTuple

import numpy as np

from ratedist.solvers.assignment import quiet_log, soft_assign
from ratedist.solvers.cloud import Cloud
from ratedist.support.arrays import Booleans, Floats, Integers

_FLOOR = 1e-150  # added to p(t, y), so that its logarithm is finite
_SINGLE_FLOOR = 1e-18  # the product of two such numbers is still normal in single precision
_WIDE = 96  # points and columns, from which the matrix products outweigh the rest of a step
_NOISE = 1e-14  # of F, for each unit of β
_CALM_STEPS = 3
_CLOSE = 1e-3  # βd below which two atoms are merged
_UNUSED = 1e-5  # an atom is dropped if no point goes to it more often than this
_CLIMBS = 10
_FOCUS_STEPS = 8
_FEW = 24  # atoms, whose step costs little more than reading the table
_RESTLESS = 1e-3  # of the greatest squared move
_SHARE = 0.5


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
        self._entropies = -np.einsum("xy,xy->x", cloud.points, np.log(cloud.points + _FLOOR))
        self._mean_entropy = float(cloud.weights @ self._entropies)
        self._columns = np.ascontiguousarray(cloud.points.T)
        self._ones = np.ones(cloud.dimension)
        self._exact = _Products(self._columns, self.joint)
        self.is_wide = min(cloud.size, cloud.dimension) >= _WIDE
        if self.is_wide:
            self._singles = tuple(map(_single, (self._columns, self.joint)))

    def assign(self, betas: Floats, roots: Floats) -> tuple[Floats, Floats, Floats]:
        """F at each slope, the posterior (atoms, slopes, points) and log Z (slopes, points)."""
        objectives, posterior, sums = self._assign(betas, roots, self._exact)
        return objectives, posterior, sums + betas[:, None] * self._entropies

    def descend(
        self,
        betas: Floats,
        roots: Floats,
        accuracy: float,
        max_steps: int,
        held: Floats | None = None,
    ) -> Descents:
        """Iterate until F seems within ``accuracy`` of its limit. Slopes leave as they settle.

        ``held`` is the joint logit of further atoms, which stay as they are.
        """
        count = len(betas)
        ends = Descents(roots.copy(), np.full(count, max_steps), np.zeros(count, dtype=bool))
        products = self._exact
        if self.is_wide:
            products = _QuickProducts(self._columns, self.joint, *self._singles)
        active, previous, objectives = np.arange(count), roots, np.full(count, np.inf)
        run, calm = np.zeros(count), np.zeros(count)  # steps since a restart, and since a real fall
        for step in range(1, max_steps + 1):
            ahead = roots - previous
            ahead *= (run / (run + 3))[:, None]
            ahead += roots
            reached, posterior, sums = self._assign(betas, ahead, products, held)
            moved, fall = products.roots(posterior[: len(roots)]), objectives - reached
            overshot = (fall < 0) & (run > 0)
            run += 1
            if overshot.any():
                moved[:, overshot], reached[overshot] = roots[:, overshot], objectives[overshot]
                run[overshot] = 0
            previous, roots, objectives = roots, moved, reached
            # On a slow descent, what is left is about the last fall times the steps so far.
            calm = (calm + 1) * (np.abs(fall) < accuracy / step + _NOISE * betas)
            if calm.max() >= _CALM_STEPS:
                left = calm < _CALM_STEPS
                ends.roots[:, active] = roots
                ends.n_steps[active[~left]], ends.converged[active[~left]] = step, True
                roots, previous = roots.compress(left, 1), previous.compress(left, 1)
                active, betas, objectives = active[left], betas[left], objectives[left]
                run, calm = run[left], calm[left]
                if not len(active):
                    break
            elif self.is_wide and count == 1 and step % _FOCUS_STEPS == 0 and len(roots) > _FEW:
                # What is left is mostly a few atoms about to merge: finish those on their own.
                speeds = np.square(roots - previous).sum(axis=(1, 2))
                restless = np.flatnonzero(speeds > _RESTLESS * speeds.max())
                if 0 < len(restless) < _SHARE * len(roots):
                    others = quiet_log(np.delete(posterior, restless, 0).sum(axis=0)) + sums
                    focus = self.descend(betas, roots[restless], accuracy, max_steps, others)
                    roots[restless], run[:] = focus.roots, 0
        ends.roots[:, active] = roots
        return ends

    def tidied(self, betas: Floats, roots: Floats) -> Floats:
        """One exact step, with unused atoms dropped and close ones merged; the rest come first."""
        posterior = self.assign(betas, roots)[1]
        posterior *= posterior.max(axis=-1, keepdims=True) > _UNUSED
        pooled = _times(posterior, self.joint).swapaxes(0, 1)
        close = _overlaps(pooled) >= 1 - _CLOSE / 4 / betas[:, None, None]
        merged = (close.argmax(axis=-1)[:, None] == np.arange(len(roots))[:, None]) @ pooled
        merged /= merged.sum(axis=(1, 2), keepdims=True)
        empty = ~merged.any(axis=-1)
        order = np.argsort(empty, kind="stable")[:, : (~empty).sum(axis=-1).max()]
        return np.sqrt(merged[np.arange(len(betas)), order.T])

    def climb(self, betas: Floats, log_z: Floats, points: Floats) -> tuple[Floats, Floats]:
        """Move ``points`` (seeds, slopes, columns) up c, and give a lower bound on log c there."""
        cloud = self.cloud
        log_weights = np.log(cloud.weights) - log_z + betas[:, None] * self._entropies
        for _ in range(_CLIMBS):
            logits = self._exact.logits(betas[:, None] * np.log(points + _FLOOR)) + log_weights
            tilted, heights = soft_assign(logits.reshape(-1, cloud.size).T)
            points = (tilted.T @ cloud.points).reshape(points.shape)
        return points, heights.reshape(points.shape[:-1])

    def _assign(
        self, betas: Floats, roots: Floats, products: "_Products", held: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """The weights need not sum to 1: F plus their sum, less 1, is least where they do."""
        pooled = roots * roots
        pooled += _FLOOR
        masses = pooled @ self._ones
        scores = np.log(pooled, out=pooled)
        # The points sum to 1, so a constant added to a row of scores is added to its logits.
        scores += ((1 / betas - 1) * np.log(masses))[..., None]
        scores *= betas[:, None]
        logits = products.logits(scores)
        if held is not None:
            logits = np.concatenate([logits, held[None]])
        posterior, sums = soft_assign(logits.reshape(len(logits), -1))
        sums = sums.reshape(len(betas), -1)
        objectives = masses.sum(axis=0) - 1 - sums @ self.cloud.weights - betas * self._mean_entropy
        return objectives, posterior.reshape(logits.shape), sums


class _Products:
    """The two matrix products of a step."""

    def __init__(self, columns: Floats, joint: Floats) -> None:
        self.columns, self.joint = columns, joint

    def logits(self, scores: Floats) -> Floats:
        return _times(scores, self.columns)

    def roots(self, posterior: Floats) -> Floats:
        return np.sqrt(_times(posterior, self.joint))


class _QuickProducts(_Products):
    """The same in single precision, at twice the speed, for one descent.

    Only the change in the scores since an exact product is rounded, and that shrinks as the
    descent converges. The rounding of the centroids enters F to second order.
    """

    def __init__(
        self, columns: Floats, joint: Floats, single_columns: Floats, single_joint: Floats
    ) -> None:
        super().__init__(columns, joint)
        self.single_columns, self.single_joint = single_columns, single_joint
        self.calls, self.base_scores, self.base_logits = 0, np.empty(0), np.empty(0)

    def logits(self, scores: Floats) -> Floats:
        self.calls += 1
        if self.calls.bit_count() == 1 or scores.shape != self.base_scores.shape:
            self.base_scores, self.base_logits = scores, super().logits(scores)
            return self.base_logits.copy()
        change = (scores - self.base_scores).astype(np.float32)
        return self.base_logits + _times(change, self.single_columns)

    def roots(self, posterior: Floats) -> Floats:
        single = np.maximum(posterior, _SINGLE_FLOOR, dtype=np.float32)
        return np.sqrt(_times(single, self.single_joint)).astype(np.float64)


def _single(matrix: Floats) -> Floats:
    return np.where(matrix > _SINGLE_FLOOR, matrix, 0).astype(np.float32)


def _times(stack: Floats, matrix: Floats) -> Floats:
    """``stack @ matrix`` as one product, which NumPy would do slice by slice."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)


def midpoints(roots: Floats, count: int) -> Floats:
    """At each slope, the centroids of the ``count`` atoms nearest to another, with that other."""
    pooled = np.square(roots).swapaxes(0, 1)
    overlaps = _overlaps(pooled) - 2 * np.eye(len(roots))
    slopes, first = np.arange(len(pooled)), np.argsort(-overlaps.max(axis=-1))[:, :count].T
    pairs = pooled[slopes, first] + pooled[slopes, overlaps.argmax(axis=-1)[slopes, first]] + _FLOOR
    centroids: Floats = pairs / pairs.sum(axis=-1, keepdims=True)
    return centroids


def _overlaps(pooled: Floats) -> Floats:
    """Σ√(y·y′) for the pairs of atoms at each slope. For close ones, KL is 4·(1 − that)."""
    units = np.sqrt(pooled / np.maximum(pooled.sum(axis=-1, keepdims=True), 1e-300))
    return units @ units.swapaxes(1, 2)
