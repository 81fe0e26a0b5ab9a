"""A distribution on the line, with free reproduction points under a Bregman divergence.

The core of the distribution is solved on its nodes. Its truncated mass and any long tails are added
by formula, and a finer rule measures the same code again, to estimate the error.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ratedist.certificate.code import Code
from ratedist.certificate.distributions import with_tails, with_truncated_mass, zero_rate_code
from ratedist.core.evaluation import Law, evaluate
from ratedist.core.points import WeightedPoints
from ratedist.solvers.free.problem import FreeProblem, richer_start
from ratedist.solvers.free.starts import respaced
from ratedist.solvers.problem import Problem
from ratedist.solvers.quadrature.problem import (
    QuadratureProblem,
    Resolution,
    code_without_distortion,
)
from ratedist.sources.line import Line
from ratedist.sources.points import Source
from ratedist.sources.quadrature import Quadrature, quadrature
from ratedist.sources.tails import Tail, Tails, long_tails

_PRECISE = 3e-13  # gives F to about 1e-14, so that the nodes have the source's optimal alphabet
_PRECISE_WIDTHS = 200  # across a longer source, double precision does not determine that alphabet
_SHORTEST, _SHORT = 10, 32  # kernel widths across a bounded source


class _Rule(NamedTuple):
    core: Quadrature
    fine: WeightedPoints
    tails: Tails | None
    nodes: Source  # the core's and the tails'
    is_precise: bool


class FreeQuadrature(QuadratureProblem[_Rule]):
    """``effort`` is that of the proof on the nodes."""

    def __init__(self, line: Line, tol: float, max_iter: int | None, effort: float) -> None:
        if math.isinf(line.information):
            raise ValueError(
                f"source {line.distribution!r} has infinite Bregman information under "
                f"{line.divergence.name}, so its distortion at rate 0 is infinite: truncate it "
                "with scipy.stats.truncate, or choose another distortion"
            )
        super().__init__(line.distribution, line.divergence, tol)
        self.line, self.max_iter, self.effort = line, max_iter, effort
        self.typical_beta = line.typical_beta

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if beta == math.inf:
            return code_without_distortion(self.distribution)
        if beta > 0:
            return super().solve(beta, start, prove=prove)
        nodes = self.built(self.resolution(self.typical_beta / 10))[0].nodes
        code = zero_rate_code(self.line.panels, self.measure, self.line.mean)
        return replace(code, nodes=nodes, alphabet="exact")

    def start_between(self, beta: float, low: Code, high: Code) -> Code:
        # The atoms of an unbounded density follow its truncation, so their number tells nothing.
        is_counted = self.line.length < math.inf or self.distribution.is_discrete
        if not self.distribution.is_discrete and is_counted and (law := respaced(beta, low, high)):
            return self.resumed(low, law, beta)
        richer = richer_start(beta, low, high) if is_counted else None
        return richer or super().start_between(beta, low, high)

    def resolution(self, beta: float, level: int = 0) -> Resolution:
        """A short source has few nodes, which cost less than rules do, so more slopes share one."""
        length = self.line.length
        if 0 < length * math.sqrt(beta) < _SHORT:
            beta = 2.0 ** math.ceil(math.log2(max(beta, (_SHORTEST / length) ** 2)) - 0.006)
        return super().resolution(beta, level)

    def tails(self, resolution: Resolution) -> list[Tail]:
        """The tails that are coded by formula."""
        stretch = 1.5**resolution.level if self.distribution.is_discrete else 1.0
        return long_tails(self.line, resolution.beta, resolution.accuracy(self.tol), stretch)

    def build(self, resolution: Resolution) -> tuple[_Rule, Problem]:
        line, beta, accuracy = self.line, resolution.beta, resolution.accuracy(self.tol)
        is_precise = line.length * math.sqrt(beta) <= _PRECISE_WIDTHS
        by_formula = [] if is_precise else self.tails(resolution)
        core = quadrature(
            line, beta, min(accuracy, _PRECISE) if is_precise else accuracy, by_formula
        )
        fine = WeightedPoints(core.fine.rows, core.fine.weights, line.divergence)
        tails = Tails(line, core.panels, by_formula, beta, accuracy) if by_formula else None
        nodes = tails.beside(core.nodes.points, core.nodes.weights) if tails else core.nodes
        problem = FreeProblem(
            core.nodes.rows,
            core.nodes.weights,
            line.divergence,
            tol=self.tol / max(1 - tails.mass, 0.01) if tails else self.tol,
            max_iter=self.max_iter,
            effort=self.effort,
            exact=is_precise,
        )
        return _Rule(core, fine, tails, nodes, is_precise), problem

    def on_nodes(self, law: Law, rule: _Rule) -> Law:
        if rule.tails is None:
            return law
        is_core = ~np.isin(law.atoms[:, 0], rule.tails.points)
        return Law(law.marginal[is_core], law.atoms[is_core]).sorted() if is_core.any() else law

    def complete(self, code: Code, rule: _Rule) -> Code:
        beta, truncated = code.beta, rule.core.truncated
        finer = evaluate(rule.fine, code.law, beta)
        error = max(
            abs(finer.objective - code.objective), beta * abs(finer.distortion - code.distortion)
        )
        code = replace(code, nodes=rule.nodes, quadrature_error=error)
        masses = truncated.masses / rule.core.nodes.total
        code = with_truncated_mass(code, masses, truncated.spreads, power=2)
        if rule.tails:
            error = code.quadrature_error + rule.tails.error(rule.core.fine, finer.log_z, beta)
            code = with_tails(replace(code, quadrature_error=error), rule.tails)
        # However light, a truncated interval as wide as the kernel could hide an atom.
        is_own = rule.is_precise and error < 1e-11 and (beta * truncated.spreads < 0.05).all()
        return code if is_own else replace(code, alphabet="stand-in")
