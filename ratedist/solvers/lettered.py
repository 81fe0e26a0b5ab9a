"""A distribution on the line, reproduced by a fixed alphabet."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from ratedist.geometry.distortion import Distortion, Hamming
from ratedist.geometry.remainders import quiet, times
from ratedist.solvers.fixed import FixedProblem
from ratedist.solvers.problem import Code, Problem
from ratedist.solvers.staged import MAX_ENTRIES, Stage, StagedProblem, assigned, lossless_code
from ratedist.sources.distribution import Univariate
from ratedist.sources.panels import Panels
from ratedist.sources.points import Source
from ratedist.support.arrays import Floats

_MAX_HAMMING_LETTERS = 1000


class _Rule(NamedTuple):
    nodes: Source
    fine: Source
    fine_distortions: Floats
    beyond: float  # the distortion of tails that reach past the last node


class LetteredProblem(StagedProblem[_Rule]):
    """Panels are halved until the channel is smooth on each, however sharp its boundaries."""

    def __init__(
        self,
        distribution: Univariate,
        measure: Distortion,
        letters: Floats,
        *,
        method: str,
        tol: float,
        max_iter: int | None,
    ) -> None:
        super().__init__(distribution, measure, tol, max_iter)
        self.letters, self.method = letters, method
        self.panels = distribution.panels.cut_at(np.unique(letters))
        self._nearest = self.panels.expectation(self._least)
        if math.isinf(self._nearest):
            raise ValueError(
                f"source {distribution!r} has infinite expected {measure.name} distortion with "
                "every code on these reproduction points: truncate it, or add points"
            )
        rule, top = self.built(Stage.at(math.inf))
        self.least_distortion = top.least_distortion + rule.beyond
        self.typical_beta = top.typical_beta

    def _distortions(self, x: Floats) -> Floats:
        if x.size * len(self.letters) > MAX_ENTRIES:
            raise ValueError(
                f"{len(self.letters):,} reproduction points need {x.size:,} quadrature nodes, and "
                f"so a matrix of over {MAX_ENTRIES:,} entries: pass fewer, or leave them free"
            )
        return self.measure.matrix(x.reshape(-1, 1), self.letters)

    def _least(self, x: Floats) -> Floats:
        return self._distortions(x).min(axis=1).reshape(x.shape)

    @quiet
    def build(self, stage: Stage) -> tuple[_Rule, Problem]:
        accuracy = stage.accuracy(self.tol) / 10
        evenly, ranks = np.ones(len(self.letters)), np.argsort(np.argsort(self.letters[:, 0]))
        scale = min(self._nearest or 1.0, 1 / max(stage.beta, 1e-300)) or self._nearest

        def signature(x: Floats) -> Floats:
            """Has a kink or a step wherever the channel or its distortion has one."""
            distortions = self._distortions(x)
            posterior = assigned(stage.beta, evenly, distortions)
            expected = times(posterior, distortions.T).sum(axis=0)
            return (1 + ranks @ posterior + expected / (scale or 1.0)).reshape(x.shape)  # type: ignore[no-any-return]

        panels = self.panels.resolved(signature, accuracy)
        for _ in range(stage.level):
            panels = _halved(panels, accuracy)
        matters = 1e-3 * accuracy
        nodes, fine = (self._source(p, matters, scale) for p in (panels, _halved(panels, accuracy)))
        x, weights, _ = panels.points()
        beyond = panels.expectation(self._least) - float(weights @ self._least(x))
        problem = FixedProblem(
            nodes.weights,
            self._distortions(nodes.points),
            letters=self.letters,
            method=self.method,
            tol=self.tol,
            max_iter=self.max_iter,
        )
        return _Rule(nodes, fine, self._distortions(fine.points), beyond), problem

    def _source(self, panels: Panels, matters: float, scale: float) -> Source:
        x, weights, _ = panels.points()
        kept = weights * (scale + np.abs(self._least(x))) >= matters * scale * 1e-2
        return Source(x[kept], weights[kept])

    @quiet
    def complete(self, core: Code, rule: _Rule) -> Code:
        posterior = assigned(core.beta, core.marginal, rule.fine_distortions)
        weights = rule.fine.weights
        rate = entr(posterior @ weights).sum() - entr(posterior).sum(axis=0) @ weights
        distortion = times(posterior, rule.fine_distortions.T).sum(axis=0) @ weights
        slope = core.beta if core.beta < math.inf else 0.0
        shift = slope * (distortion - core.distortion)
        return replace(
            core,
            distortion=core.distortion + rule.beyond,
            objective=core.objective + slope * rule.beyond,
            nodes=rule.nodes,
            quadrature_error=float(abs(rate - core.rate) + abs(shift)),
        )


def _halved(panels: Panels, dust: float) -> Panels:
    return panels.cut(panels.is_divisible & (panels.masses > dust))


class HammingProblem(StagedProblem[Source]):
    """A discrete law, reproduced by its likeliest points. The rest share one row."""

    def __init__(
        self, distribution: Univariate, *, method: str, tol: float, max_iter: int | None
    ) -> None:
        if not distribution.is_discrete:
            raise ValueError(
                f"source {distribution!r} is continuous, so under 'hamming' every finite rate has "
                "distortion 1: use a discrete source, or 'absolute' or 'squared'"
            )
        super().__init__(distribution, Hamming(), tol, max_iter)
        x, weights, masses = distribution.panels.points()
        order = np.argsort(-masses, kind="stable")
        count = min(np.count_nonzero(masses > 1e-6 * tol), _MAX_HAMMING_LETTERS)
        kept, rest = np.sort(order[:count]), order[count:]
        self.letters, self.typical_beta = x[kept, None], 2.0
        self.nodes = Source(x[kept], weights[kept])
        self.rest_entropy = 0.0
        if len(rest):
            mass = weights[rest].sum()
            self.nodes = Source(np.append(x[kept], x[rest[0]]), np.append(weights[kept], mass))
            self.rest_entropy = float(weights[rest] @ np.log(mass / masses[rest]) + entr(mass))
        self._problem = FixedProblem(
            self.nodes.weights,
            self.measure.matrix(self.nodes.rows, self.letters),
            letters=self.letters,
            method=method,
            tol=tol,
            max_iter=max_iter,
        )

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if math.isinf(beta):
            return lossless_code(self.distribution)
        usable = start if start is not None and start.beta < math.inf else None
        return super().solve(beta, usable, prove=prove)

    def build(self, stage: Stage) -> tuple[Source, Problem]:
        return self.nodes, self._problem

    def complete(self, core: Code, rule: Source) -> Code:
        # Letters drop out in order of probability: while one is unused, so are all of the rest.
        error = 0.0
        if self.rest_entropy and core.beta > 0:
            rarest = np.argmin(rule.weights[:-1])
            is_used = core.marginal[rarest] > 1e-3 * rule.weights[rarest]
            error = is_used * max(self.rest_entropy, core.beta * rule.weights[-1])
        return replace(core, nodes=rule, quadrature_error=float(error))
