"""The stretch of a curve between two codes, which may turn out to be a straight segment."""

import math
from dataclasses import dataclass, replace
from itertools import chain

from ratedist.solvers.problem import Code, Problem

_ROUNDING = 1e-14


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

    def sharpened(self, problem: Problem, *, prove: bool) -> "Chord":
        """A straight chord whose ends, found at nearby slopes, are made optimal at its own."""
        return Chord(self._corner(problem, -1, prove), self._corner(problem, 1, prove))

    def _corner(self, problem: Problem, side: int, prove: bool) -> Code:
        """Every point of the segment is optimal at its slope, so a solver may slide inwards.

        It does if its start has a trace of the other corner, so then start from further out.
        """
        end = self.low if side < 0 else self.high
        further = (
            problem.solve(self.slope * (1 + side * step), end, prove=False) for step in (1e-4, 1e-2)
        )
        for start in chain([end], further):
            code = problem.solve(self.slope, start, prove=prove)
            if side * (code.distortion - end.distortion) <= 1e-3 * self.run:
                return code
        return end

    def mixed(self, problem: Problem, share: float, *, prove: bool = True) -> Code:
        """The code ``share`` of the way from ``low`` to ``high``."""
        code = problem.mix(self.low, self.high, share, self.slope, prove=prove)
        return replace(
            code,
            n_iter=self.low.n_iter + self.high.n_iter,
            converged=self.low.converged and self.high.converged,
        )
