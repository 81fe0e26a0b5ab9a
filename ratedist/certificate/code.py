"""A code: a reproduction law, what it achieves, and a proven bound on its distance from the best.

Every result holds a `Code`, and only this package makes one or lowers its gap. A code starts with
the weakest bound, that a rate is never negative, so that min F ≥ β·D_min. Each of the other
modules can replace that with a better one.
"""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from ratedist.certificate.rounding import excess
from ratedist.core.evaluation import DistortedSource, OperatingPoint
from ratedist.sources.points import Source
from ratedist.support.arrays import Floats


@dataclass(frozen=True, eq=False, kw_only=True)
class Code(OperatingPoint):
    """An operating point with a gap. The true minimum of F lies in [objective − gap, objective].

    At β = ∞ the channel keeps to each point's nearest atoms, and ``objective`` is a rate.
    """

    gap: float
    certificate: str  # the name of the inequality behind ``gap``
    # The rest is what a solver says of its own work. None of it bears on "optimal".
    converged: bool = True  # False if the iteration ran out of steps
    n_iter: int = 0
    history: Floats | None = None  # (n_iter, 2): lower and upper bound on F, step by step
    alphabet: str = "stand-in"  # "exact" if the atoms are known to be the optimal alphabet
    nodes: Source | None = None  # the quadrature that took the place of a distribution
    quadrature_error: float = 0.0  # an estimate, apart from the gap

    @classmethod
    def at(cls, point: OperatingPoint, gap: float, certificate: str, **notes: Any) -> Self:
        """The point, as `core` has computed it, under a proven gap. NaN proves nothing."""
        numbers = point.law, point.beta, point.rate, point.distortion, point.objective
        gap = math.inf if math.isnan(gap) else gap
        return cls(*numbers, gap=gap, certificate=certificate, **notes)

    @property
    def marginal(self) -> Floats:
        """The probability of each atom."""
        return self.law.marginal

    @property
    def atoms(self) -> Floats:
        """The reproduction points, of shape (m, d)."""
        return self.law.atoms

    def with_gap(self, gap: float, certificate: str) -> Self:
        """The same code under another proven gap, if that is smaller. NaN proves nothing."""
        if not gap < self.gap:
            return self
        return replace(self, gap=max(float(gap), 0.0), certificate=certificate)

    def with_point(self, point: OperatingPoint, gap: float) -> Self:
        """The same notes and certificate, for another point of this slope."""
        names = "law", "rate", "distortion", "objective"
        return replace(self, gap=gap, **{name: getattr(point, name) for name in names})

    def status(self, tol: float) -> str:
        """``"optimal"`` if the gap is within ``tol``; else ``"local"`` or ``"stopped"``."""
        if self.gap <= tol:
            return "optimal"
        return "local" if self.converged else "stopped"


def first_code(source: DistortedSource, point: OperatingPoint) -> Code:
    """The code of an evaluated law, under the bound min F ≥ β·D_min."""
    if point.beta < math.inf:
        gap = excess(point.objective, point.beta * source.least_distortion)
    else:
        gap = point.objective if point.distortion <= source.least_distortion else math.inf
    return Code.at(point, gap, "non-negative rate")
