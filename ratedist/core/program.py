"""The convex program over channels, for problems whose channel is not of the form q·exp(−βd).

    minimise I(X;T|Y) + βD over the channel W(t|x), subject to limits.

Only the decoder sees Y; without it the first term is I(X;T). The unknown is a joint law P with a
row for each source letter. A limit on a transport cost adds a row for each letter of the reference
law, holding a coupling of that law with the output: both sets of rows then have the same column
sums, and the cost is one more limit that is linear in P. A limit on KL is convex.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ratedist.core.evaluation import Law, OperatingPoint
from ratedist.core.tilted import centred
from ratedist.geometry.remainders import quiet, shannon
from ratedist.support.arrays import Floats

_ROUNDING = 1e-14


class Limit(NamedTuple):
    """E ``costs`` ≤ ``bound``; or, with a ``reference`` law, a limit on the distance to it.

    That distance is the least transport cost, or KL(reference ‖ output) if there are no ``costs``.
    """

    costs: Floats | None
    bound: float
    reference: Floats | None = None


@dataclass(frozen=True, eq=False)
class ChannelLaw(Law):
    """A channel written out, with the Lagrange multipliers that prove how good it is."""

    rows: Floats  # the channel, followed by the rows of the coupling; each sums to 1
    multipliers: Floats  # for each limit, as scaled in `ChannelProgram.slack`
    potential: Floats  # (m,): the multipliers of the coupling's column sums
    slope: float  # the multiplier of D, which may be finite at β = ∞


class ChannelProgram:
    """Positive weights p(x), distortions (n, m), p(y|x) as ``side`` (n, k), and the limits.

    Only the last limit may have a reference law. Methods take a stack of joint laws, or just one.
    """

    def __init__(
        self, weights: Floats, distortions: Floats, side: Floats, limits: Sequence[Limit]
    ) -> None:
        self.weights, self.distortions, self.side, self.limits = weights, distortions, side, limits
        n, m = distortions.shape
        linear = [limit for limit in limits if limit.costs is not None]
        self.kl = limits[-1] if len(linear) < len(limits) else None
        coupled = linear[-1].reference if linear else None
        self.masses = weights if coupled is None else np.append(weights, coupled)
        self.is_coupled = coupled is not None
        self.signs = np.where(np.arange(len(self.masses)) < n, 1.0, -1.0) * self.is_coupled
        self.padded_side = np.vstack([side, np.zeros((len(self.masses) - n, side.shape[1]))])
        self._posterior = (self.padded_side / (weights @ side)).T
        self.allowed = np.ones((len(self.masses), m), bool)
        self.excess, self.least = self._excess(distortions, slice(n))
        self.least_distortion = float(weights @ self.least)  # if there were no limits
        means = weights @ self.excess[:n]
        self.scale = float(means.min(where=means > 0, initial=means.max())) or 1.0  # a typical D

        # A linear limit is scaled to ⟨scaled, P⟩ ≤ 1. One with no room only forbids pairs.
        self.scaled = np.zeros((len(linear), *self.allowed.shape))
        self.rooms = np.ones(len(limits))
        for i, (costs, bound, reference) in enumerate(linear):
            rows = slice(n) if reference is None else slice(n, None)
            excess, least = self._excess(np.asarray(costs), rows)
            self.rooms[i] = bound - self.masses[rows] @ least
            if abs(self.rooms[i]) <= _ROUNDING * (self.masses[rows] @ np.abs(least)) < np.inf:
                self.rooms[i] = 0.0
                self.allowed &= excess == 0
            elif self.rooms[i] > 0:
                self.scaled[i] = excess / self.rooms[i]
        if self.is_coupled:
            self.allowed &= self.allowed[:n].any(axis=0) & self.allowed[n:].any(axis=0)

    def _excess(self, costs: Floats, rows: slice) -> tuple[Floats, Floats]:
        """The costs less the least of each row, and those least. An infinite cost is forbidden."""
        least, finite = costs.min(axis=1), np.isfinite(costs)
        self.allowed[rows] &= finite
        excess = np.zeros(self.allowed.shape)
        np.subtract(costs, least[:, None], out=excess[rows], where=finite)
        excess[rows] *= excess[rows] > _ROUNDING * np.abs(least[:, None])  # ties, but for rounding
        return excess, least

    def joint(self, rows: Floats) -> Floats:
        """The joint law P of a channel's rows."""
        return np.asarray(rows * (self.masses / rows.sum(axis=-1))[..., None])

    def densities(self, joint: Floats) -> Floats:
        """E[log W(t|x)/r(t|Y) | x], with r the law of T given Y; 0 where P is 0 or a coupling.

        This is the gradient of I(X;T|Y) in P, and its mean under P is I(X;T|Y) itself.
        """
        given_y = self._posterior @ joint
        densities = _log(joint / self.masses[:, None]) - self.padded_side @ _log(given_y)
        return np.asarray(densities * ((joint > 0) & (self.signs[:, None] >= 0)))

    def evaluate(
        self, laws: Sequence[ChannelLaw], betas: Sequence[float]
    ) -> tuple[list[OperatingPoint], Floats, Floats]:
        """What each channel achieves at its slope, then their joint laws and their `densities`."""
        joints = self.joint(np.array([law.rows for law in laws]))
        outputs, densities = joints[:, : len(self.weights)].sum(axis=1), self.densities(joints)
        rates = np.maximum((joints * densities).sum(axis=(1, 2)), 0.0)
        distortions = self.least_distortion + self.mean_excess(joints)
        laws = [replace(law, marginal=q) for law, q in zip(laws, outputs, strict=True)]
        points = map(OperatingPoint.of, laws, betas, rates.tolist(), distortions.tolist())
        return list(points), joints, densities

    def mean_excess(self, joint: Floats) -> Floats:
        """D less `least_distortion`."""
        return np.asarray((joint * self.excess).sum(axis=(-2, -1)))

    def slack(self, joint: Floats, scaled: Floats | None = None) -> tuple[Floats, Floats]:
        """How far each limit is from being broken, and the gradient of what it limits.

        A stack of ``scaled`` costs gives each joint law linear limits of its own.
        """
        if scaled is None:
            scaled = np.broadcast_to(self.scaled, joint.shape[:-2] + self.scaled.shape)
        slack = 1 - np.einsum("...kxt,...xt->...k", scaled, joint)
        if self.kl is None:
            return slack, scaled
        reference, output = np.asarray(self.kl.reference), joint.sum(axis=-2, keepdims=True)
        # A tight limit has a huge multiplier, so KL is taken in the form that does not cancel.
        terms = quiet(shannon)(reference, output, reference - output)
        slack = np.concatenate([slack, self.kl.bound - terms.sum(axis=-1)], axis=-1)
        rises = np.divide(output - reference, output, out=np.ones_like(output), where=reference > 0)
        tangent = (np.zeros_like(joint) + rises)[..., None, :, :]
        return slack, np.concatenate([scaled, tangent], axis=-3)

    def tilts(self, law: ChannelLaw) -> Floats:
        """The pairs of j less its mean: each letter's part of the Lagrangian."""
        p, joint = self.weights, self.joint(law.rows)
        channel = joint[: len(p)] / p[:, None]
        costs = self.densities(joint) + np.tensordot(law.multipliers, self.slack(joint)[1], 1)
        costs += law.potential + (law.slope if law.slope < np.inf else 0.0) * self.excess
        tilts = centred(np.vecdot(channel, costs[: len(p)]), p) + centred(self.least, p, law.slope)
        for limit, price in zip(self.limits, self.prices(law), strict=True):
            if limit.reference is None:
                tilts += centred(np.asarray(limit.costs).min(axis=1), p, price)
        return tilts

    def prices(self, law: ChannelLaw) -> Floats:
        """The multipliers of the limits as they were given; ∞ where a limit leaves no room."""
        prices = np.full(len(self.rooms), np.inf)
        np.divide(law.multipliers, self.rooms, out=prices, where=self.rooms > 0)
        return prices


def _log(values: Floats) -> Floats:
    return np.log(np.where(values > 0, values, 1.0))
