"""Where a generator is defined."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from ratedist.support.arguments import refuse
from ratedist.support.arrays import Floats, Integers

SIMPLEX_TOLERANCE = 1e-6  # admits rows that were normalised in single precision


class Domain(ABC):
    """A box, in which some groups of columns may have to sum to 1."""

    @abstractmethod
    def bounds(self, d: int) -> tuple[Floats, Floats]:
        """The least and greatest value of each of ``d`` coordinates; either may be infinite."""

    @abstractmethod
    def check(self, points: Floats, name: str, owner: str) -> None:
        """Raise a ValueError for the first point that the divergence ``owner`` cannot take."""

    def simplices(self, d: int) -> list[Integers]:
        """The groups of columns that sum to 1."""
        return []

    def centre(self, d: int) -> Floats:
        """A point well inside."""
        low, high = self.bounds(d)
        with np.errstate(invalid="ignore"):
            middle = (low + high) / 2
        centre: Floats = np.where(np.isfinite(middle), middle, np.clip(0, low + 1, high - 1))
        for group in self.simplices(d):
            centre[group] = 1 / len(group)
        return centre


@dataclass(frozen=True)
class Interval(Domain):
    """Every coordinate lies between ``low`` and ``high``; ``closed`` includes the finite ends."""

    low: float = -math.inf
    high: float = math.inf
    closed: bool = True

    def bounds(self, d: int) -> tuple[Floats, Floats]:
        return np.full(d, float(self.low)), np.full(d, float(self.high))

    def check(self, points: Floats, name: str, owner: str) -> None:
        if self == REAL:
            return
        if self.closed:
            outside = (points < self.low) | (points > self.high)
        else:
            outside = (points <= self.low) | (points >= self.high)
        advice = "shift or rescale the data, or choose another divergence"
        refuse(outside, points, name, f"outside the domain {self} of {owner}; {advice}")

    def __str__(self) -> str:
        left = "[" if self.closed and math.isfinite(self.low) else "("
        right = "]" if self.closed and math.isfinite(self.high) else ")"
        return f"{left}{self.low:g}, {self.high:g}{right}"


@dataclass(frozen=True)
class Probabilities(Domain):
    """Non-negative vectors that sum to 1."""

    def bounds(self, d: int) -> tuple[Floats, Floats]:
        return np.zeros(d), np.ones(d)

    def simplices(self, d: int) -> list[Integers]:
        return [np.arange(d)]

    def check(self, points: Floats, name: str, owner: str) -> None:
        need = f"the domain of {owner} is the simplex"
        refuse(points < 0, points, name, f"{need}, so probabilities cannot be negative")
        sums = np.asarray(np.atleast_1d(points).sum(axis=-1))
        advice = "divide each point by its sum, or use 'i-divergence'"
        off = np.abs(sums - 1) > SIMPLEX_TOLERANCE
        refuse(off, sums, f"the sum of {name}", f"{need}, where points sum to 1; {advice}")


REAL = Interval()
NON_NEGATIVE = Interval(0.0)
POSITIVE = Interval(0.0, closed=False)
UNIT = Interval(0.0, 1.0)
SIMPLEX = Probabilities()
