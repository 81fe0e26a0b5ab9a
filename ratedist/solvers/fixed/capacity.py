"""The capacity of a channel whose inputs have a cost.

With ``excess`` = cost − budget, any input law r with excess·r ≤ 0 and any price λ ≥ 0 give

    I(r) ≤ C ≤ max over x of KL(W(·|x) ‖ rW) − λ·excess(x).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from ratedist.solvers.fixed.kernels import Dense, Kernel
from ratedist.solvers.fixed.low_rank import LowRank
from ratedist.support.arrays import Floats

_TINY = 1e-300


class Bracket(NamedTuple):
    """An input law and the bounds on the capacity that it proves, in nats."""

    law: Floats
    lower: float
    upper: float


class Channel:
    """A row-stochastic ``matrix``, and an ``excess`` cost for each row, some of it negative."""

    def __init__(self, matrix: Floats, excess: Floats) -> None:
        self.matrix = matrix[:, matrix.any(axis=0)]
        self.excess = excess / np.abs(excess).max()
        self.noise = entr(self.matrix).sum(axis=1)

    def divergences(self, law: Floats) -> Floats:
        """KL from each row to the output law."""
        divergences: Floats = -self.noise - self.matrix @ np.log(law @ self.matrix + _TINY)
        return divergences

    def bracket(self, law: Floats, price: float) -> Bracket:
        """The bounds from a law that keeps to the budget."""
        law = law / law.sum()
        divergences = self.divergences(law)
        lower = max(float(law @ divergences), 0.0)
        return Bracket(law, lower, max(float((divergences - price * self.excess).max()), lower))

    def first_law(self) -> Floats:
        """Equal weights, with the dear inputs scaled down until the budget is kept with room."""
        dear = self.excess > 0
        saved, spent = -self.excess[~dear].sum(), self.excess[dear].sum()
        law = np.where(dear, min(1.0, saved / (2 * spent + _TINY)), 1.0)
        return np.asarray(law / law.sum())


def blahut_arimoto(channel: Channel, tol: float) -> Iterator[Bracket]:
    """The classic iteration r ← r·exp(KL − λ·excess), with the least λ that keeps the budget."""
    law = channel.first_law()
    while True:
        divergences = channel.divergences(law)
        following, price = _tilted(np.log(law + _TINY) + divergences, channel.excess)
        bracket = channel.bracket(law, price)
        yield bracket
        if bracket.upper - bracket.lower <= tol:
            return
        law = following


def _tilted(logits: Floats, excess: Floats) -> tuple[Floats, float]:
    from scipy.optimize import brentq
    from scipy.special import softmax

    def overspend(price: float) -> float:
        return float(softmax(logits - price * excess) @ excess)

    price, high = 0.0, 1.0
    if overspend(0.0) > 0:
        while overspend(high) > 0:
            high *= 4
        price = brentq(overspend, 0.0, high, xtol=1e-15, rtol=1e-15, maxiter=2000)
    return softmax(logits - price * excess), price


def interior_point(channel: Channel, tol: float) -> Iterator[Bracket]:
    """Newton steps on min Σ (o log o − o) + noise·r, with o = rW, whose answer is exp(C)·law.

    The budget's slack is one more unknown, kept last in ``x``; the last entry of ``s`` is λ.
    """
    outputs, excess = channel.matrix.T, channel.excess
    n, m = outputs.shape
    kernel: Kernel = Dense(outputs[None]) if m <= max(2 * n, 200) else LowRank.of(outputs)
    law = channel.first_law()
    x = np.append(law, -excess @ law)
    s = 1 / (m * x)
    while True:
        x, s = _advance(channel, kernel, x, s)
        bracket = channel.bracket(x[:-1], s[-1])
        slack = x @ s / x[:-1].sum()
        # Going well past tol makes the law, too, accurate.
        if slack < 1e-17 or (slack < 1e-4 * tol and bracket.upper - bracket.lower <= tol):
            break
        yield bracket
    sparse = np.where(x[:-1] < 1e-4 * s[:-1], 0.0, x[:-1])
    if sparse.any() and sparse @ excess <= 1e-15 * sparse.sum():
        cleaned = channel.bracket(sparse, s[-1])
        bracket = cleaned if cleaned.upper - cleaned.lower <= tol else bracket
    yield bracket


def _advance(channel: Channel, kernel: Kernel, x: Floats, s: Floats) -> tuple[Floats, Floats]:
    r, excess, ratio = x[:-1], channel.excess, s / x
    pull = channel.divergences(r) - s[-1] * excess
    solve = kernel.factor((kernel.mix(r[None]) + _TINY) ** -0.5, ratio[None, :-1])
    by_price = solve(excess[None])[0]

    def direction(goal: Floats) -> tuple[Floats, Floats, float]:
        """Newton's step to x·s = goal, and how far it can go."""
        free = solve((pull + goal[:-1] / r)[None])[0]
        rise = (excess @ (r + free) + goal[-1] / s[-1]) / (excess @ by_price + 1 / ratio[-1])
        dx = np.append(free - rise * by_price, goal[-1] / s[-1] - x[-1] - rise / ratio[-1])
        ds = goal / x - s - ratio * dx
        return dx, ds, 1 / max(-(dx / x).min(), -(ds / s).min(), 0.5)

    dx, ds, reach = direction(np.zeros_like(x))
    length = min(reach, 1.0)
    share = ((x + length * dx) @ (s + length * ds) / (x @ s)) ** 2
    # The barrier may not fall faster than the error that the logarithm leaves in each step.
    goal = max(np.clip(share, 0.02, 1) * (x @ s), min(r @ np.abs(pull + s[:-1]) / 10, x @ s))
    dx, ds, reach = direction(goal / len(x) - length**2 * dx * ds)
    length = min(0.98 * reach, 1.0)
    return x + length * dx, s + length * ds
