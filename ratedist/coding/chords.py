"""The stretch of a curve between two codes, which may turn out to be a straight segment."""

import math
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from ratedist.solvers.fixed import FixedProblem
from ratedist.solvers.problem import Code, Problem

_ROUNDING = 1e-14
_STEPS_OUT = (1e-4, 1e-6, 1e-2)


@dataclass(frozen=True)
class Chord:
    """Two codes of one problem; ``low`` has the smaller slope and rate."""

    low: Code
    high: Code

    @property
    def rise(self) -> float:
        """The gain in rate."""
        return self.high.rate - self.low.rate

    @property
    def run(self) -> float:
        """The fall in distortion."""
        return self.low.distortion - self.high.distortion

    @property
    def slope(self) -> float:
        """The chord's slope, kept between those of its ends where rounding would put it outside."""
        least, most = sorted((self.low.beta, self.high.beta))
        slope = self.rise / self.run if self.run > 0 else math.inf
        if 0 < min(slope, most) < math.inf and slope > 0:
            return min(max(slope, least), most)
        return 2 * least if math.isinf(most) else (least + most) / 2

    @property
    def is_closed(self) -> bool:
        """Whether no slope is left between the ends."""
        return self.low.beta >= self.high.beta * (1 - _ROUNDING)

    def nearer_end(self, beta: float) -> Code:
        """The better warm start for a slope between the ends."""
        if math.isinf(self.high.beta):
            return self.low
        return self.low if beta / self.high.beta < self.low.beta / beta else self.high

    @property
    def is_resolved(self) -> bool:
        """Whether the ends are far enough apart for a curve's dip to show above rounding."""
        return self.rise**2 > 100 * self._rounding

    @property
    def _rounding(self) -> float:
        return _ROUNDING * (1 + self.high.rate + self.slope * abs(self.low.distortion))

    def is_straight_by(self, probe: Code) -> bool:
        """Whether ``probe``, the best code at the chord's slope, fails to dip below the chord."""
        dip = self.low.rate - probe.rate + probe.beta * (self.low.distortion - probe.distortion)
        return dip <= self._rounding

    def sharpened(self, problem: Problem) -> "Chord":
        """A straight chord whose ends, found at nearby slopes, are made optimal at its own."""
        return Chord(self._corner(problem, self.low, -1), self._corner(problem, self.high, 1))

    def _corner(self, problem: Problem, end: Code, side: int) -> Code:
        """Every point of the segment is optimal at its slope, so a solver may slide inwards.

        It does if its start has a trace of the other corner, so start from a little further out.
        """
        slope = self.slope
        further = (
            problem.solve(slope * (1 + side * step), end, prove=False) for step in _STEPS_OUT
        )
        for start in chain(further, [end]):
            code = _continued(problem, start, slope)
            slide = side * (code.distortion - end.distortion)
            is_best = code.gap <= problem.tol or not isinstance(problem, FixedProblem)
            if slide <= 1e-3 * self.run and is_best:
                return code
        return end

    def mixed(self, problem: Problem, share: float, *, prove: bool = True) -> Code:
        """The code ``share`` of the way from ``low`` to ``high``."""
        ends = low, high = self.low, self.high
        is_sharp = low.beta == high.beta
        code = problem.mix(low, high, share, self.slope, prove=prove and not is_sharp)
        if is_sharp:  # the ends' proofs bound F at this very slope
            gaps = [end.gap + max(code.objective - end.objective, 0.0) for end in ends]
            code = replace(code, gap=min(code.gap, max(gaps)))
        return replace(
            code, n_iter=low.n_iter + high.n_iter, converged=low.converged and high.converged
        )


def _continued(problem: Problem, code: Code, beta: float) -> Code:
    """The best code at ``beta`` near ``code``: on a fixed alphabet, with the same letters."""
    if not isinstance(problem, FixedProblem):
        return problem.solve(beta, code)
    used = code.marginal > 0
    few = FixedProblem(problem.p, problem.distortions[:, used], tol=problem.tol / 10)
    marginal = np.zeros(len(used))
    marginal[used] = few.solve(beta, replace(code, marginal=code.marginal[used])).marginal
    moved = replace(code, marginal=marginal)
    return problem.mix(moved, moved, 0.0, beta, prove=True)
