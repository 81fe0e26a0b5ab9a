"""What a reproduction law achieves: its rate, distortion and objective.

A law q and a slope β give the channel Wᵢⱼ = qⱼ·exp(−β·dᵢⱼ)/Zᵢ, whose output has the law q′ = pW.
Since log(Wᵢⱼ/q′ⱼ) = −β·dᵢⱼ − log Zᵢ − log(q′ⱼ/qⱼ), taking means gives

    F = −Σᵢ pᵢ log Zᵢ,    D = Σᵢⱼ pᵢ Wᵢⱼ dᵢⱼ,    R = F − βD − KL(q′‖q).

Taking a constant off each row of d leaves W as it is. With each row's least distortion taken off,
no digits cancel at a steep slope, and β = ∞ is an ordinary case.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np

from ratedist.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Law:
    """A reproduction law: all that a solver hands over.

    A problem whose channel needs more than this to be rebuilt extends it with further fields.
    """

    marginal: Floats  # (m,), summing to 1
    atoms: Floats  # (m, d); the letters of a bare matrix are its column numbers

    def normalised(self) -> "Law":
        """This law if its weights are probabilities, or else the law that they are scaled to.

        Weights that are negative, or sum to more than 1, could put F below its minimum.
        """
        if self.marginal.min() >= 0 and abs(self.marginal.sum() - 1) <= 1e-14:
            return self
        weights = np.maximum(self.marginal, 0.0)
        return replace(self, marginal=weights / weights.sum())

    def sorted(self) -> "Law":
        """The same law, normalised, with its atoms in lexicographic order."""
        order = np.lexsort(self.atoms.T[::-1])
        return Law(self.marginal[order] / self.marginal.sum(), self.atoms[order])


class ChannelSums(NamedTuple):
    """The sums over a channel, with ``least`` taken off each row of distortions."""

    least: Floats  # (n,)
    log_z: Floats  # (n,): log Σⱼ qⱼ·exp(−β·(dᵢⱼ − leastᵢ))
    excess: float  # Σᵢⱼ pᵢ Wᵢⱼ (dᵢⱼ − leastᵢ)
    output: Floats  # (m,): q′


class DistortedSource(Protocol):
    """A finite source together with its distortion, such as weighted points or a matrix."""

    weights: Floats  # p
    least_distortion: float  # D_min, over every reproduction that is allowed

    def channel_sums(self, law: Law, beta: float) -> ChannelSums:
        """One pass over the channel of ``law``, at a slope in [0, ∞]."""


@dataclass(frozen=True, eq=False)
class OperatingPoint:
    """What a law's channel achieves at one slope, in nats. Only `core` computes one."""

    law: Law
    beta: float
    rate: float
    distortion: float
    objective: float  # F; at β = ∞, the limit of F − βD

    @staticmethod
    def of(law: Law, beta: float, rate: float, distortion: float) -> "OperatingPoint":
        """The point of a channel whose objective is R + βD itself."""
        objective = rate + beta * distortion if 0 < beta < math.inf else rate
        return OperatingPoint(law, float(beta), rate, distortion, objective)


@dataclass(frozen=True, eq=False)
class Evaluation(OperatingPoint):
    """An operating point, with the sums from which its certificate takes c."""

    sums: ChannelSums

    @property
    def log_z(self) -> Floats:
        """log Zᵢ, at a finite slope."""
        with np.errstate(over="ignore"):
            return self.sums.log_z - self.beta * self.sums.least


def evaluate(source: DistortedSource, law: Law, beta: float) -> Evaluation:
    """The rate, distortion and objective of the channel ∝ law·exp(−βd)."""
    law = law.normalised()
    sums, p = source.channel_sums(law, beta), source.weights
    slope = beta if beta < math.inf else 0.0
    shifted, least = -float(p @ sums.log_z), float(p @ sums.least)
    reached = sums.output > 0
    output = sums.output[reached]
    drift = float(output @ (np.log(output) - np.log(law.marginal[reached])))
    rate = max(shifted - slope * sums.excess - drift, 0.0) if len(output) > 1 else 0.0
    return Evaluation(law, float(beta), rate, least + sums.excess, shifted + slope * least, sums)
