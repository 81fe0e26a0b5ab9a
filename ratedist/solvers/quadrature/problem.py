"""A distribution's problem, solved on quadratures that are refined until a finer one agrees."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ratedist.certificate.code import Code
from ratedist.certificate.distributions import annotated, lossless_lattice_code
from ratedist.core.channels import channel_at
from ratedist.core.evaluation import Law
from ratedist.geometry.distortion import Distortion
from ratedist.solvers.problem import Problem
from ratedist.sources.distribution import Distribution, Univariate
from ratedist.support.arrays import Floats

Rule = TypeVar("Rule")

_LEVELS = 4
_KEPT_RULES = 24


class Resolution(NamedTuple):
    """Names a rule: the steepest slope that it serves, and how often it was refined."""

    beta: float
    level: int = 0

    def accuracy(self, tol: float) -> float:
        """The error in F to aim at. R and D are more sensitive than F, and nodes are cheap."""
        return max(min(tol, 1e-3) / 20 * 30.0**-self.level, 1e-15)


@dataclass(frozen=True, eq=False)
class _WholeLaw(Law):
    """A law for the whole distribution, with the code on the nodes from which it came."""

    on_nodes: Code
    resolution: Resolution


class QuadratureProblem(Problem, Generic[Rule]):
    """A subclass says how to build a rule, and what a code found on it is worth."""

    def __init__(self, distribution: Univariate, measure: Distortion, tol: float) -> None:
        self.distribution, self.measure = distribution, measure
        self.tol, self.least_distortion = tol, 0.0
        self._built: dict[Resolution, tuple[Rule, Problem]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": {}}

    @abstractmethod
    def build(self, resolution: Resolution) -> tuple[Rule, Problem]:
        """A quadrature rule, and the problem on its nodes."""

    @abstractmethod
    def complete(self, code: Code, rule: Rule) -> Code:
        """The distribution's code, with its nodes and quadrature error, from one on the nodes."""

    def on_nodes(self, law: Law, rule: Rule) -> Law:
        """The part of a law, such as a saved one, that codes the rule's nodes."""
        return law

    def resolution(self, beta: float, level: int = 0) -> Resolution:
        """Slopes within a factor √2 share a rule, so that R and D are smooth among them."""
        if 0 < beta < math.inf:
            offset = 0.0123  # keeps round slopes away from the places where the rule changes
            beta = 2 ** ((math.ceil(2 * math.log2(beta) - offset) + offset) / 2)
        return Resolution(beta, level)

    def built(self, resolution: Resolution) -> tuple[Rule, Problem]:
        """`build`, remembered."""
        if resolution not in self._built:
            if len(self._built) == _KEPT_RULES:
                del self._built[next(iter(self._built))]
            self._built[resolution] = self.build(resolution)
        return self._built[resolution]

    def check_slope(self, beta: float) -> None:
        self.built(self.resolution(beta))[1].check_slope(beta)

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        found = start.law.on_nodes if start and isinstance(start.law, _WholeLaw) else None
        for level in range(_LEVELS):
            resolution = self.resolution(beta, level)
            # Without a proof, a solver may measure its code on fewer points than the nodes.
            found = self.built(resolution)[1].solve(beta, found, prove=prove or level > 0)
            code = self._whole(found, resolution)
            if code.quadrature_error <= self.tol * (0.5 if level < _LEVELS - 1 else 1):
                return code
        raise ValueError(
            f"at beta={beta:.6g}, source {self.distribution!r} can be integrated only to "
            f"{code.quadrature_error:.2g} nats, but tol is {self.tol:.2g} nats: raise tol, or "
            "centre the source if it lies far from 0"
        )

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        if not 0 < beta < math.inf:
            return first
        resolution = self._resolution_of((first, second) if share < 0.5 else (second, first), beta)
        problem = self.built(resolution)[1]
        mixed = problem.mix(
            self._part(first, resolution), self._part(second, resolution), share, beta
        )
        return self._whole(problem.certify(mixed, beta, prove=False), resolution).law

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        if not 0 < beta < math.inf:
            return self.solve(beta)
        resolution = self._resolution_of((law,), beta)
        code = self.built(resolution)[1].certify(self._part(law, resolution), beta, prove=prove)
        return self._whole(code, resolution)

    def channel(self, code: Code) -> Floats:
        return channel_on_nodes(code, self.measure)

    def resumed(self, code: Code, law: Law, beta: float) -> Code:
        """``code`` as a start from which `solve` goes on with this other law on the nodes."""
        resolution = self.resolution(beta)
        on_nodes = self.built(resolution)[1].certify(law, beta, prove=False)
        return annotated(code, _WholeLaw(code.marginal, code.atoms, on_nodes, resolution))

    def _whole(self, on_nodes: Code, resolution: Resolution) -> Code:
        code = self.complete(on_nodes, self.built(resolution)[0])
        return annotated(code, _WholeLaw(code.marginal, code.atoms, on_nodes, resolution))

    def _part(self, law: Law, resolution: Resolution) -> Law:
        if isinstance(law, _WholeLaw):
            return law.on_nodes.law
        return self.on_nodes(law, self.built(resolution)[0])

    def _resolution_of(self, laws: tuple[Law, ...], beta: float) -> Resolution:
        """A law keeps its proof only on the rule that it was found on."""
        used = (law.resolution for law in laws if isinstance(law, _WholeLaw))
        near = {self.resolution(beta * shift).beta for shift in (0.99, 1.01)}
        return next((r for r in used if r.beta in near), self.resolution(beta))


def channel_on_nodes(code: Code, measure: Distortion) -> Floats:
    """The channel of a distribution's code, with a row for each node of its quadrature."""
    assert code.nodes is not None
    return channel_at(code.law, code.beta, code.nodes.rows, measure)


def code_without_distortion(distribution: Distribution) -> Code:
    """The code at β = ∞, which only a discrete source has."""
    if not (isinstance(distribution, Univariate) and distribution.is_discrete):
        raise ValueError(
            f"source {distribution!r} is continuous, so zero distortion takes infinite rate: ask "
            "for a positive D, or a finite beta or R"
        )
    return lossless_lattice_code(distribution)
