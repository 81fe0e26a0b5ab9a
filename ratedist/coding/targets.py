"""The code with a given distortion or rate, found by a search over slopes.

Interpolation closes in fast where the curve is smooth. Where it fails, the next slope is that of
the chord between the two codes that bracket the target, which closes in on a straight segment.
"""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from ratedist.coding.chords import Chord
from ratedist.solvers.problem import Code, Problem
from ratedist.support.progress import track

_MAX_SOLVES = 200
_MAX_GROWTH = 6.0  # of the slope in one step: overshooting is dear, as atoms multiply
_CLIMBS_BEFORE_TOP = 4
_ROUNDING = 4e-16


@dataclass(frozen=True)
class _Goal:
    """A rate to reach, or a distortion to get down to."""

    value: float
    is_rate: bool
    floor: float  # the least distortion

    def overshoot(self, code: Code) -> float:
        """Rises with the slope, and is 0 at the goal."""
        return code.rate - self.value if self.is_rate else self.value - code.distortion

    def level(self, code: Code) -> float:
        """The overshoot on a scale on which it is nearly linear in log β."""
        if self.is_rate:
            return self.overshoot(code)
        height = code.distortion - self.floor
        return math.log(self.value - self.floor) - math.log(height) if height > 0 else math.inf

    def is_near(self, code: Code, tol: float) -> bool:
        """Whether the code stays optimal when its slope is nudged onto the goal."""
        miss = abs(self.overshoot(code))
        if miss <= _ROUNDING * abs(self.value):
            return True
        if not 0 < code.beta < math.inf:
            return False
        if self.is_rate:
            return miss <= min(tol / 20, max(1e-4 * self.value, 1e-14))
        return miss <= min(tol / 20 / code.beta, 1e-4 * (self.value - self.floor))


def at_distortion(
    problem: Problem, D: float, known: Iterable[Code] = (), *, progress: bool | None = None
) -> Code:
    """The code of least rate with distortion at most ``D``. ``known`` codes shorten the search."""
    least = problem.least_distortion
    codes = _with_foot(problem, known)
    rounding = 8 * _ROUNDING * abs(least)
    if codes[0].distortion <= D:
        return codes[0]
    if least + rounding < D:
        code = _reach(problem, _Goal(D, False, least), codes, progress)
    elif least - rounding <= D:
        return codes[-1] if math.isinf(codes[-1].beta) else problem.solve(math.inf)
    else:
        raise _unreachable(D, least)
    if math.isinf(code.beta) and code.distortion - D > 8 * _ROUNDING * abs(D):
        raise _unreachable(D, code.distortion)
    return code


def at_rate(
    problem: Problem, R: float, known: Iterable[Code] = (), *, progress: bool | None = None
) -> Code:
    """The code of least distortion with rate at most ``R`` nats."""
    codes = _with_foot(problem, known)
    foot = codes[0]
    if foot.rate - problem.tol > R:
        raise ValueError(
            f"R is below the least rate with finite distortion, {foot.rate / math.log(2):.12g} "
            f"bits ({foot.rate:.12g} nats): no one reproduction letter serves every source letter"
        )
    if foot.rate >= R:
        return foot
    if math.isinf(R):
        return problem.solve(math.inf)
    return _reach(problem, _Goal(R, True, problem.least_distortion), codes, progress)


def top_of(problem: Problem) -> Code | None:
    """The code of least distortion, or None if the rate grows without end."""
    with suppress(ValueError):
        return problem.solve(math.inf)
    return None


def _unreachable(D: float, least: float) -> ValueError:
    return ValueError(
        f"D={D:.12g} is below the least reachable distortion, {least:.12g}: ask for at least that"
    )


def _with_foot(problem: Problem, known: Iterable[Code]) -> list[Code]:
    codes = sorted(known, key=lambda code: (code.beta, -code.distortion))
    return codes if codes and codes[0].beta == 0 else [problem.solve(0.0), *codes]


def _reach(problem: Problem, goal: _Goal, codes: list[Code], progress: bool | None) -> Code:
    """Search without proofs; only if the last proof finds a better code, search with them."""
    code = _Search(problem, goal, codes, prove=False).run(progress)
    if code.gap <= problem.tol or not code.converged or math.isinf(code.beta):
        return code
    proven = problem.solve(code.beta, code)
    if proven.gap > problem.tol and proven.objective > code.objective - problem.tol:
        return code
    again = _Search(problem, goal, [codes[0], proven], prove=True).run(progress)
    return min(code, again, key=lambda found: found.gap)


class _Search:
    """The codes seen so far on the way to a goal, and the two that bracket it."""

    def __init__(self, problem: Problem, goal: _Goal, codes: list[Code], *, prove: bool) -> None:
        self.problem, self.goal, self.prove = problem, goal, prove
        self.codes = list(codes)
        self.low = [code for code in codes if goal.overshoot(code) < 0][-1]
        self.high = next((code for code in codes if goal.overshoot(code) >= 0), None)

    def run(self, progress: bool | None) -> Code:
        goal, last_miss = self.goal, math.inf
        for step in track(iter(range(_MAX_SOLVES)), "slopes tried", enabled=progress):
            best = min(self.low, self.high or self.low, key=lambda c: abs(goal.overshoot(c)))
            if math.isinf(self.low.beta):
                return self.low
            if goal.is_near(best, self.problem.tol):
                return self._nudged(best)
            miss = abs(goal.level(best))
            closing, last_miss = miss < last_miss / 2, miss
            beta = self._interpolated()
            if self.high is None:
                self._climb(beta, step)
                continue
            chord = Chord(self.low, self.high)
            if closing and self.low.beta < beta < self.high.beta:
                self._try(min(beta, _MAX_GROWTH * max(self.low.beta, self.problem.typical_beta)))
            elif chord.is_closed or chord.is_straight_by(self._try(chord.slope)):
                return self._mixed(chord)
        return self._mixed(Chord(self.low, self.high)) if self.high else self.low

    def _try(self, beta: float) -> Code:
        start = Chord(self.low, self.high).nearer_end(beta) if self.high else self.low
        return self._add(self.problem.solve(beta, start if start.beta else None, prove=self.prove))

    def _add(self, code: Code) -> Code:
        self.codes.append(code)
        if self.goal.overshoot(code) < 0:
            self.low = code
        else:
            self.high = code
        return code

    def _climb(self, beta: float, step: int) -> None:
        """Try a steeper slope, while no code is known beyond the goal."""
        if step == _CLIMBS_BEFORE_TOP and (top := top_of(self.problem)):
            self._add(top)
        elif self.low.beta == 0:
            self._try(self.problem.typical_beta)
        else:
            self._try(
                min(beta, _MAX_GROWTH * self.low.beta)
                if beta > self.low.beta
                else 3 * self.low.beta
            )

    def _interpolated(self) -> float:
        """The slope at the goal, by inverse interpolation through the three nearest codes."""
        foot = self.codes[0]
        logs = {
            self.goal.level(code): math.log(code.beta)
            for code in self.codes
            if 0 < code.beta < math.inf and code.rate > foot.rate + 1e-15
        }
        levels = sorted(filter(math.isfinite, logs), key=abs)[:3]
        if not levels:
            return math.nan
        if len(levels) == 1:  # at high rate D ∝ 1/β and R = ½ log β
            return math.exp(min(logs[levels[0]] - levels[0] * (1 + self.goal.is_rate), 700))
        log_beta = sum(
            logs[level] * math.prod(other / (other - level) for other in levels if other != level)
            for level in levels
        )
        return math.exp(min(log_beta, 700))

    def _nudged(self, code: Code) -> Code:
        """The same marginal, at the slope that puts it on the goal."""
        if not 0 < code.beta < math.inf:
            return code

        def moved(shift: float, prove: bool = False) -> Code:
            return self.problem.mix(code, code, 0.0, code.beta * (1 + shift), prove=prove)

        shift = self._root(moved, code, -1e-3, 1e-3, 1e-7)
        if shift == 0 and code.gap <= self.problem.tol:
            return code
        return replace(
            moved(shift, True), n_iter=code.n_iter, history=code.history, converged=code.converged
        )

    def _mixed(self, chord: Chord) -> Code:
        """The mixture of a straight segment's corners that lies on the goal."""
        segment = chord.cornered(self.problem, prove=self.prove)
        if not self.goal.overshoot(segment.low) < 0 <= self.goal.overshoot(segment.high):
            segment = chord
        start = segment.mixed(self.problem, 0.0, prove=False)
        share = self._root(lambda s: segment.mixed(self.problem, s, prove=False), start, 0, 1, 1)
        return self._nudged(segment.mixed(self.problem, share, prove=False))

    def _root(
        self, path: Callable[[float], Code], start: Code, least: float, most: float, first: float
    ) -> float:
        """Secant steps along a nearly linear path that begins at ``start``."""
        before, miss_before = 0.0, self.goal.overshoot(start)
        best, now = (abs(miss_before), before), first
        for _ in range(6):
            if best[0] <= _ROUNDING * abs(self.goal.value):
                break
            miss = self.goal.overshoot(path(now))
            best = min(best, (abs(miss), now))
            if miss == miss_before or abs(miss) <= 4 * _ROUNDING * abs(self.goal.value):
                break
            after = now - miss * (now - before) / (miss - miss_before)
            before, miss_before, now = now, miss, min(max(after, least), most)
        return best[1]
