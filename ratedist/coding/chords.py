"""The stretch of a curve between two codes, which may turn out to be a straight segment."""

import math
from dataclasses import dataclass, replace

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

    def is_straight_by(self, probe: Code) -> bool:
        """Whether ``probe``, the best code at the chord's slope, fails to dip below the chord."""
        dip = self.low.rate - probe.rate + probe.beta * (self.low.distortion - probe.distortion)
        return dip <= _ROUNDING * (self.high.rate + probe.beta * abs(self.low.distortion))

    def cornered(self, problem: Problem, *, prove: bool) -> "Chord":
        """The ends of the straight segment, found just either side of its slope."""
        slope, step = self.slope, problem.tol / 10
        low, high = (
            problem.solve(slope * (1 + side), end if 0 < end.beta < math.inf else None, prove=prove)
            for side, end in ((-step, self.low), (step, self.high))
        )
        return Chord(low, high)

    def mixed(self, problem: Problem, share: float, *, prove: bool = True) -> Code:
        """The code ``share`` of the way from ``low`` to ``high``."""
        code = problem.mix(self.low, self.high, share, self.slope, prove=prove)
        return replace(
            code,
            n_iter=self.low.n_iter + self.high.n_iter,
            converged=self.low.converged and self.high.converged,
        )
