"""A channel program at any slope or distortion, the two ends of its curve included."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ratedist.certificate.analytic import bounded_by
from ratedist.certificate.code import Code
from ratedist.certificate.tangent import (
    TOLERANCE,
    certify_channels,
    distortion_tolerance,
    keeps_limits,
    least_distortion,
)
from ratedist.core.evaluation import Law
from ratedist.core.program import ChannelLaw, ChannelProgram, Limit
from ratedist.solvers.channel.interior import minimise
from ratedist.solvers.problem import Problem
from ratedist.support.arrays import Floats, blocks

_STACK_ENTRIES = 1 << 18
_TRACE = 1e-30  # left on each allowed pair, because a proof needs P > 0


class ChannelProblem(Problem):
    """A ``program`` whose columns stand for ``letters``. Infeasible limits are refused."""

    stacks = True

    def __init__(
        self, program: ChannelProgram, letters: Floats, *, tol: float, max_iter: int | None
    ) -> None:
        self.program, self.letters, self.tol, self.max_iter = program, letters, tol, max_iter
        self._goal = min(tol / 50, TOLERANCE)  # a search over slopes needs D to this accuracy
        self._latest: Code | None = None
        self.typical_beta = 1 / program.scale
        self.least_distortion = self._proven_least = program.least_distortion
        if (law := self._least_distortion_law(program)) is None:
            raise ValueError(
                "the limits are infeasible: no channel with finite distortion was found to meet "
                "them all, at any rate; raise one of them, or add reproduction letters"
            )
        self._nearest = law
        excess = float(program.mean_excess(program.joint(law.rows)))
        if excess > distortion_tolerance(program, self.least_distortion):
            self.least_distortion += excess
            self._proven_least = least_distortion(program, law)
        self._near = distortion_tolerance(program, self._proven_least)

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        return next(self.sweep([beta]))

    def sweep(self, betas: Sequence[float]) -> Iterator[Code]:
        for stack in self._stacks(betas):
            codes = iter(self._solved([beta for beta in stack if 0 < beta < math.inf]))
            for beta in stack:
                if math.isinf(beta):
                    yield self._last
                else:
                    yield self._or_first(next(codes)) if beta else self._first

    def at_distortions(self, distortions: Sequence[float]) -> Iterator[Code]:
        """D is one more limit, and its multiplier is the slope."""
        for stack in self._stacks(distortions):
            rooms = np.array(stack) - self.program.least_distortion
            found = self._minimise(self.program, [0.0] * len(stack), rooms)
            slopes = np.array([law.slope for law, _ in found])
            rising = np.maximum.accumulate(slopes)  # along a straight segment, only noise differs
            slopes = np.where(rising < slopes * (1 + 1e-9), rising, slopes)
            yield from self._certified(found, slopes.tolist())

    def at_distortion(self, D: float) -> Code | None:
        """The code of least rate within ``D``; None if that is out of reach."""
        near = self._near
        if self._first.distortion - near / 10 <= D:
            return self._first
        if self.least_distortion + near / 10 < D:
            return self._proven(next(self.at_distortions([D])))
        return self._last if self.least_distortion - near <= D else None

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        assert isinstance(law, ChannelLaw)
        (code,) = self._certified([(law, 0)], [beta])
        return self._proven(code) if prove else code

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        names = ("marginal", "rows", "multipliers", "potential")
        mixed = {n: (1 - share) * getattr(first, n) + share * getattr(second, n) for n in names}
        return ChannelLaw(atoms=first.atoms, slope=beta, **mixed)

    def channel(self, code: Code) -> Floats:
        assert isinstance(code.law, ChannelLaw)
        rows = code.law.rows[: len(self.program.weights)]
        return np.asarray(rows / rows.sum(axis=1, keepdims=True))

    def _stacks(self, values: Sequence[float]) -> list[Sequence[float]]:
        size = _STACK_ENTRIES // (self.program.allowed.size * self.program.side.shape[1])
        return [values[stack] for stack in blocks(len(values), size)]

    def _minimise(
        self, program: ChannelProgram, betas: list[float], rooms: Floats | None = None
    ) -> list[tuple[ChannelLaw, int]]:
        return minimise(program, np.array(betas), self.letters, self._goal, self.max_iter, rooms)

    def _certified(self, found: list[tuple[ChannelLaw, int]], betas: list[float]) -> list[Code]:
        laws, steps = zip(*found, strict=True)
        codes = certify_channels(self.program, laws, betas, self._proven_least)
        return [
            replace(code, converged=code.gap <= self.tol, n_iter=n_iter, alphabet="exact")
            for code, n_iter in zip(codes, steps, strict=True)
        ]

    def _solved(self, betas: list[float]) -> list[Code]:
        return self._certified(self._minimise(self.program, betas), betas) if betas else []

    def _proven(self, code: Code) -> Code:
        """The tangent plane at a mixture is loose to first order; the optimum's is not."""
        if not self.tol < code.gap < math.inf or math.isinf(code.beta):
            return code
        if self._latest is None or self._latest.beta != code.beta:  # a segment has one slope
            (self._latest,) = self._solved([code.beta])
        code = bounded_by(code, self._latest)
        return replace(code, converged=code.gap <= self.tol)

    def _or_first(self, code: Code) -> Code:
        """Below the first critical slope, the code at β = 0 stays optimal."""
        first = self._first
        if first.rate + code.beta * first.distortion > code.objective or math.isinf(first.gap):
            return code
        same = bounded_by(self.certify(first.law, code.beta, prove=False), code)
        return replace(same, converged=code.converged, n_iter=code.n_iter)

    @cached_property
    def _first(self) -> Code:
        """Of the codes of least rate, that of least distortion."""
        given, p = self.program, self.program.weights
        # At rate 0 all rows are alike, which is the same program for a source of one letter.
        limits = [
            limit._replace(costs=(p @ np.asarray(limit.costs))[None])
            if limit.reference is None
            else limit
            for limit in given.limits
        ]
        one = ChannelProgram(np.ones(1), (p @ given.distortions)[None], np.ones((1, 1)), limits)
        if law := self._least_distortion_law(one):
            rows = np.vstack([np.tile(law.rows[0], (len(p), 1)), law.rows[1:]])
            law = replace(law, multipliers=0 * law.multipliers, potential=0 * law.potential)
            found = [(replace(law, rows=rows * (rows > least)), 0) for least in (TOLERANCE, 0)]
            return min(self._certified(found, [0.0, 0.0]), key=lambda code: math.isinf(code.gap))
        # A very gentle slope breaks the ties, at a cost in rate that is of second order.
        flat, gentle = self._solved([0.0, 1e-6 * self.typical_beta])
        code = bounded_by(self.certify(gentle.law, 0.0, prove=False), flat)
        is_better = gentle.converged and code.gap <= self.tol
        return replace(code, converged=True, n_iter=gentle.n_iter) if is_better else flat

    @cached_property
    def _last(self) -> Code:
        """Of the codes of least distortion, that of least rate."""
        codes = []
        for law, n_iter in self._candidates_for_last():
            if keeps_limits(self.program, self.program.joint(law.rows)):
                codes += self._certified([(law, n_iter)], [math.inf])
                if codes[-1].gap <= self.tol:
                    break
        codes = codes or self._certified([(self._nearest, 0)], [math.inf])
        return min(reversed(codes), key=lambda code: code.gap)

    def _candidates_for_last(self) -> Iterator[tuple[ChannelLaw, int]]:
        given = self.program
        if math.isinf(self._nearest.slope):
            yield self._nearest, 0
        if self.least_distortion == given.least_distortion:
            limits = [Limit(given.distortions, given.least_distortion), *given.limits]
            held = ChannelProgram(given.weights, given.distortions, given.side, limits)
            ((law, n_iter),) = self._minimise(held, [0.0])
            yield replace(law, multipliers=law.multipliers[1:], slope=math.inf), n_iter
        # Where the limits leave no room around this end, it is approached by steeper slopes.
        # A gap's rounding grows with the slope, and what is left of D falls as its square at least.
        slope = 10 / max(given.scale, self.least_distortion - given.least_distortion)
        for _ in range(9):
            ((law, n_iter),) = self._minimise(given, [slope])
            yield law, n_iter
            D = given.least_distortion + given.mean_excess(given.joint(law.rows))
            slope *= math.sqrt(np.clip(1.5 * (D - self._proven_least) / self._near, 2, 100))

    def _least_distortion_law(self, program: ChannelProgram) -> ChannelLaw | None:
        """The solution of the program without its rate, or None if it is infeasible."""
        nearest = program.allowed & (program.excess == 0)
        if not ((program.rooms >= 0).all() and program.allowed.any(axis=1).all()):
            return None
        if nearest.any(axis=1).all():  # the limits may let each row go where it costs least
            is_dear = (program.signs[:, None] < 0) & program.scaled[-1:].any(axis=0)
            rows, m = nearest * np.where(is_dear, _TRACE, 1.0), len(self.letters)
            if keeps_limits(program, program.joint(rows)):
                rows /= rows.sum(axis=1, keepdims=True)
                prices = np.zeros(len(program.limits))
                return ChannelLaw(np.zeros(m), self.letters, rows, prices, np.zeros(m), math.inf)
        slope = np.array([1 / program.scale])
        ((law, _),) = minimise(program, slope, self.letters, TOLERANCE / 100, rate_weight=0.0)
        return law if keeps_limits(program, program.joint(law.rows)) else None
