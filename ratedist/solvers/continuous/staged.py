"""A distribution's problem, solved on quadratures that are refined until a finer one agrees."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

from ratedist.geometry.distortion import Distortion
from ratedist.solvers.channels import channel_on_nodes
from ratedist.solvers.problem import Code, Problem
from ratedist.sources.distribution import Univariate
from ratedist.sources.points import Source
from ratedist.support.arrays import Floats

Rule = TypeVar("Rule")

_LEVELS = 4
_KEPT_RULES = 8
_OFFSET = 0.0123  # keeps round slopes away from the places where the rule changes


class Stage(NamedTuple):
    """Names a rule: the greatest slope that it serves, and how often it was refined."""

    beta: float
    level: int

    @classmethod
    def at(cls, beta: float, level: int = 0) -> "Stage":
        """Slopes within a factor √2 share a rule, so that R and D are smooth among them."""
        if 0 < beta < math.inf:
            beta = 2 ** ((math.ceil(2 * math.log2(beta) - _OFFSET) + _OFFSET) / 2)
        return cls(beta, level)

    def accuracy(self, tol: float) -> float:
        """The error in F to aim at. R and D are more sensitive than F, and nodes are cheap."""
        return max(min(tol, 1e-3) / 20 * 30.0**-self.level, 1e-15)


@dataclass(frozen=True, eq=False, kw_only=True)
class _WholeCode(Code):
    """A code for the whole distribution, which remembers its part on the nodes."""

    core: Code
    stage: Stage


class StagedProblem(Problem, Generic[Rule]):
    """A subclass says how to build a rule, and how to judge a code found on it."""

    def __init__(
        self, distribution: Univariate, measure: Distortion, tol: float, max_iter: int | None
    ) -> None:
        self.distribution, self.measure = distribution, measure
        self.tol, self.max_iter, self.least_distortion = tol, max_iter, 0.0
        self._built: dict[Stage, tuple[Rule, Problem]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": {}}

    @abstractmethod
    def build(self, stage: Stage) -> tuple[Rule, Problem]:
        """A quadrature, and the problem on its nodes."""

    @abstractmethod
    def complete(self, core: Code, rule: Rule) -> Code:
        """The code for the distribution, with its nodes and quadrature error."""

    def built(self, stage: Stage) -> tuple[Rule, Problem]:
        """`build`, remembered."""
        if stage not in self._built:
            if len(self._built) == _KEPT_RULES:
                del self._built[next(iter(self._built))]
            self._built[stage] = self.build(stage)
        return self._built[stage]

    def check_slope(self, beta: float) -> None:
        self.built(Stage.at(beta))[1].check_slope(beta)

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        code = start
        for level in range(_LEVELS):
            stage = Stage.at(beta, level)
            found = self.built(stage)[1].solve(beta, code and _core(code), prove=prove)
            code = self._whole(found, stage)
            if code.quadrature_error <= self.tol * (0.5 if level < _LEVELS - 1 else 1):
                return code
        assert code is not None
        raise ValueError(
            f"at beta={beta:.6g}, source {self.distribution!r} can be integrated only to "
            f"{code.quadrature_error:.2g} nats, but tol is {self.tol:.2g} nats: raise tol, or "
            "centre the source if it lies far from 0"
        )

    def mix(self, first: Code, second: Code, share: float, beta: float, *, prove: bool) -> Code:
        if not 0 < beta < math.inf:
            return self.solve(beta)
        # A code keeps its proof only on the rule that it was found on.
        codes = (first, second) if share < 0.5 else (second, first)
        stages = (code.stage for code in codes if isinstance(code, _WholeCode))
        stage = next((s for s in stages if 0.99 < s.beta / beta < 1.43), Stage.at(beta))
        mixed = self.built(stage)[1].mix(_core(first), _core(second), share, beta, prove=prove)
        return self._whole(mixed, stage)

    def channel(self, code: Code) -> Floats:
        return channel_on_nodes(code, self.measure)

    def _whole(self, core: Code, stage: Stage) -> Code:
        code = self.complete(core, self.built(stage)[0])
        return _WholeCode(**vars(code), core=core, stage=stage)


def _core(code: Code) -> Code:
    return code.core if isinstance(code, _WholeCode) else code


def lossless_code(distribution: Univariate) -> Code:
    """Every point of a discrete source is its own atom."""
    if not distribution.is_discrete:
        raise ValueError(
            f"source {distribution!r} is continuous, so zero distortion takes infinite rate: ask "
            "for a positive D, or a finite beta or R"
        )
    x, weights, _ = distribution.panels.points()
    nodes, rate = Source(x[weights > 1e-16], weights[weights > 1e-16]), distribution.entropy()
    return Code(math.inf, nodes.weights, nodes.rows, rate, 0.0, rate, 0.0, True, 0, nodes=nodes)
