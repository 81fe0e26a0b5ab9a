"""The bottleneck's iteration, with momentum, for many slopes in one array.

A step assigns the rows, p(t|x) ∝ p(t)·exp(−β·KL(p(y|x) ‖ p(y|t))), and pools them into a new
p(t, y). Since −KL is Σ_y p(y|x)·log p(y|t) plus the row's entropy, each half is one matrix product.

Laws are held as ``roots``, the square root of p(t, y), of shape (atoms, slopes, columns); an atom
that a slope does not use is a row of zeros. In these coordinates a step is close to a gradient
step, so Nesterov's momentum applies, and any extrapolation is again a law once it is squared. The
momentum also takes a share of the last step itself, and is dropped whenever F rises.
"""

from typing import NamedTuple

import numpy as np

from ratedist.core.assignment import quiet_log, soft_assign
from ratedist.core.entropy import entropy_terms
from ratedist.core.points import WeightedPoints
from ratedist.support.arrays import Booleans, Floats, Integers

_FLOOR = 1e-150  # added to p(t, y), so that its logarithm is finite
_SINGLE_FLOOR = 1e-18  # its square is still a normal number in single precision
_NOISE = 1e-14  # of F, for each unit of β
_OVERSTEP = 0.7  # that share; at 1, the directions that one step settles would swing without end
_CALM_STEPS = 3  # in a row, that end a descent
_CLOSE = 1e-3  # βd below which two atoms are merged
_UNUSED = 1e-5  # an atom is dropped if no row goes to it more often than this
_FEW = 24  # atoms, whose step costs little more than reading the table


class _State(NamedTuple):
    roots: Floats
    velocity: Floats
    objectives: Floats
    run: Floats  # steps since the momentum was last dropped
    calm: Floats  # steps since F last fell by more than a little

    @classmethod
    def at_rest(cls, roots: Floats) -> "_State":
        zeros = np.zeros(roots.shape[1])
        return cls(roots, np.zeros(roots.shape), zeros + np.inf, zeros, zeros)

    def of_slopes(self, kept: Booleans) -> "_State":
        laws = self.roots.compress(kept, 1), self.velocity.compress(kept, 1)
        return _State(*laws, self.objectives[kept], self.run[kept], self.calm[kept])

    def of_atoms(self, kept: Integers) -> "_State":
        unknown = self.objectives + np.inf
        return _State(self.roots[kept], self.velocity[kept], unknown, self.run, self.calm)


class _Products:
    """The two products of a step: with p(y|x) transposed, and with p(x, y)."""

    def __init__(self, columns: Floats, joint: Floats) -> None:
        self.columns, self.joint = columns, joint

    def logits(self, scores: Floats) -> Floats:
        return _times(scores, self.columns)

    def pooled(self, encoder: Floats) -> Floats:
        return _times(encoder, self.joint)


class _Rounded(_Products):
    """The same in single precision, for one descent, whose first logits are ``exact``.

    After that only the change in the scores is rounded, and it shrinks as the descent converges.
    The rounding of p(t, y) enters F to second order.
    """

    def __init__(self, exact: _Products, single: _Products) -> None:
        self.exact, self.single = exact, single
        self.scores: Floats = np.empty(0)
        self.sums: Floats = np.empty(0)

    def logits(self, scores: Floats) -> Floats:
        if scores.shape == self.scores.shape:
            self.sums += self.single.logits((scores - self.scores).astype(np.float32))
        else:
            self.sums = self.exact.logits(scores)
        self.scores = scores
        return self.sums.copy()

    def pooled(self, encoder: Floats) -> Floats:
        rounded = np.maximum(encoder, _SINGLE_FLOOR, dtype=np.float32)
        return self.single.pooled(rounded).astype(float)


class Batch:
    """The iteration on the rows p(y|x), with their weights p(x)."""

    def __init__(self, data: WeightedPoints) -> None:
        self.weights = data.weights
        self.joint: Floats = data.weights[:, None] * data.points
        tables = np.ascontiguousarray(data.points.T), self.joint
        self._exact = _Products(*tables)
        # Without the entries whose products would be subnormal, and slow.
        self._single = _Products(*((t * (t > _SINGLE_FLOOR)).astype(np.float32) for t in tables))
        self._ones = np.ones(data.dimension)
        self._entropies = entropy_terms(data.points).sum(axis=1)
        self._mean_entropy = float(data.weights @ self._entropies)

    def assign(
        self,
        betas: Floats,
        roots: Floats,
        held: Floats | None = None,
        products: _Products | None = None,
    ) -> tuple[Floats, Floats, Floats]:
        """F at each slope, p(t|x) as (atoms, slopes, rows), and log Z less β times the entropy.

        ``held`` is the logit of further atoms, taken together. The weights need not sum to 1:
        F plus their sum, less 1, is least where they do.
        """
        pooled = roots * roots
        pooled += _FLOOR
        masses = pooled @ self._ones
        scores = np.log(pooled, out=pooled)
        # The rows sum to 1, so a constant added to an atom's scores is added to its logits.
        scores += ((1 / betas - 1) * np.log(masses))[..., None]
        scores *= betas[:, None]
        logits = (products or self._exact).logits(scores)
        if held is not None:
            logits = np.concatenate([logits, held[None]])
        encoder, sums = soft_assign(logits.reshape(len(logits), -1))
        sums = sums.reshape(len(betas), -1)
        objectives = masses.sum(axis=0) - 1 - sums @ self.weights - betas * self._mean_entropy
        return objectives, encoder.reshape(logits.shape)[: len(roots)], sums

    def descend(
        self, betas: Floats, roots: Floats, accuracy: float, max_steps: int
    ) -> tuple[Floats, Integers]:
        """Iterate until F seems within ``accuracy`` of its limit. Returns the laws and the steps.

        On a slow descent, what is left is about the last fall times the number of steps so far.
        """
        roots, n_steps = roots.copy(), np.full(len(betas), max_steps)
        active, state = np.arange(len(betas)), _State.at_rest(roots)
        for step in range(1, max_steps + 1):
            state = self._advance(betas[active], state, accuracy / step, self._exact)[0]
            if state.calm.max() >= _CALM_STEPS:
                left = state.calm < _CALM_STEPS
                roots[:, active], n_steps[active[~left]] = state.roots, step
                active, state = active[left], state.of_slopes(left)
                if not len(active):
                    break
        roots[:, active] = state.roots
        return roots, n_steps

    def descend_in_parts(
        self, beta: Floats, roots: Floats, accuracy: float, max_steps: int
    ) -> tuple[Floats, Integers]:
        """The same for one slope of a large table.

        Most steps wait for a few atoms that are about to merge, so the others are held meanwhile.
        """
        roots, step = roots.copy(), 0
        while True:
            state, moving, held = _State.at_rest(roots), np.arange(len(roots)), None
            products = _Rounded(self._exact, self._single)
            for age in range(1, max_steps - step + 1):
                step += 1
                # A few heavy atoms can pause on a plateau, and their steps are cheap: wait longer.
                patience = 10 if len(roots) <= 32 and 4 * step < max_steps else 1
                small = accuracy / age / patience
                state, encoder, sums = self._advance(beta, state, small, products, held)
                if state.calm[0] >= _CALM_STEPS:
                    break
                if age % 6 == 0 and len(moving) > _FEW:
                    speeds = np.square(state.velocity).sum(axis=(1, 2))
                    is_fast = speeds > 1e-3 * speeds.max()
                    if 0 < is_fast.mean() < 0.75:
                        roots[moving] = state.roots
                        slow = quiet_log(encoder[~is_fast].sum(axis=0)) + sums
                        held = slow if held is None else np.logaddexp(held, slow)
                        moving, state = moving[is_fast], state.of_atoms(np.flatnonzero(is_fast))
            roots[moving] = state.roots
            if held is None or step == max_steps:
                return roots, np.array([step])

    def _advance(
        self,
        betas: Floats,
        state: _State,
        small: float,
        products: _Products,
        held: Floats | None = None,
    ) -> tuple[_State, Floats, Floats]:
        """One step, with the encoder and sums of `assign`. A fall below ``small`` is calm."""
        ahead = state.roots + state.velocity * (state.run / (state.run + 3))[:, None]
        reached, encoder, sums = self.assign(betas, ahead, held, products)
        moved, fall = np.sqrt(products.pooled(encoder)), state.objectives - reached
        run, overshot = state.run + 1, (fall < 0) & (state.run > 0)
        if overshot.any():
            moved[:, overshot], run[overshot] = state.roots[:, overshot], 0
            reached[overshot] = state.objectives[overshot]
        calm = (state.calm + 1) * (np.abs(fall) < small + _NOISE * betas)
        velocity = moved - state.roots + _OVERSTEP * (moved - np.abs(ahead))
        return _State(moved, velocity, reached, run, calm), encoder, sums

    def tidied(self, betas: Floats, roots: Floats) -> Floats:
        """One plain step, with unused atoms dropped and close ones merged; the rest come first."""
        encoder = self.assign(betas, roots)[1]
        encoder *= encoder.max(axis=-1, keepdims=True) > _UNUSED
        pooled = self._exact.pooled(encoder).swapaxes(0, 1)
        units = directions(pooled)
        close = units @ units.mT >= 1 - _CLOSE / 4 / betas[:, None, None]
        merged = (close.argmax(axis=-1)[:, None] == np.arange(len(roots))[:, None]) @ pooled
        merged /= merged.sum(axis=(1, 2), keepdims=True)
        empty = ~merged.any(axis=-1)
        order = np.argsort(empty, kind="stable")[:, : (~empty).sum(axis=-1).max()]
        kept: Floats = merged[np.arange(len(betas)), order.T]
        return np.sqrt(kept)

    def climb(self, betas: Floats, roots: Floats, points: Floats) -> tuple[Floats, Floats]:
        """Move ``points`` (seeds, slopes, columns) up c, and give a lower bound on log c there."""
        log_weights = (np.log(self.weights) - self.assign(betas, roots)[2]).T
        # Seeds run along the last axis, as NumPy is slow to reduce short rows.
        n_seeds, points = len(points), np.ascontiguousarray(points.reshape(-1, points.shape[2]).T)
        slopes, log_weights = np.tile(betas, n_seeds), np.tile(log_weights, n_seeds)
        # Only the last step, which gives the heights, needs double precision.
        for columns, n_steps in (self._single.columns, 9), (self._exact.columns, 1):
            scales, offsets, points = (
                x.astype(columns.dtype) for x in (slopes, log_weights, points)
            )
            for _ in range(n_steps):
                points += _SINGLE_FLOOR
                logits = columns.T @ (np.log(points / points.sum(axis=0)) * scales)
                logits += offsets
                logits -= (peaks := logits.max(axis=0))
                points = columns @ np.exp(np.maximum(logits, -40, out=logits), out=logits)
        totals, shape = points.sum(axis=0), (n_seeds, len(betas))
        return (points / totals).T.reshape(*shape, -1), (peaks + np.log(totals)).reshape(shape)


def decoders(pooled: Floats) -> Floats:
    """p(y|t) from p(t, y), and zeros for an unused atom."""
    shapes: Floats = pooled / np.maximum(pooled.sum(axis=-1, keepdims=True), 1e-300)
    return shapes


def directions(pooled: Floats) -> Floats:
    """√p(y|t). For close atoms, KL is 4·(1 − the inner product of these)."""
    return np.sqrt(decoders(pooled))


def _times(stack: Floats, matrix: Floats) -> Floats:
    """``stack @ matrix`` as one product, which NumPy would do slice by slice."""
    return (stack.reshape(-1, len(matrix)) @ matrix).reshape(*stack.shape[:-1], -1)
