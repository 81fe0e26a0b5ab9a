"""Independent parts under a sum of distortions: each is solved by itself, at one slope."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ratedist.certificate.analytic import bounded_by
from ratedist.certificate.code import Code
from ratedist.certificate.independent import independent_code
from ratedist.certificate.memory import process_code
from ratedist.core.channels import MAX_ENTRIES
from ratedist.core.evaluation import Law
from ratedist.solvers.problem import Problem
from ratedist.sources.composite import Markov
from ratedist.sources.product import combinations, is_listed, product_of
from ratedist.support.arguments import limit_size
from ratedist.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class ProductLaw(Law):
    """A joint law, with the code of each part."""

    parts: tuple[Code, ...]


class IndependentProblem(Problem):
    """The sum of the problems ``parts``, with ``weights`` that are all 1 by default.

    Its tolerance is the weighted sum of theirs. A problem that appears twice is solved once.
    """

    def __init__(self, parts: Sequence[Problem], weights: Sequence[float] | None = None) -> None:
        self.parts = parts
        self.weights = [1.0] * len(parts) if weights is None else list(weights)
        self.tol = float(np.dot(self.weights, [part.tol for part in parts]))
        self.least_distortion = float(np.dot(self.weights, [p.least_distortion for p in parts]))
        self.typical_beta = min(part.typical_beta for part in parts)
        self.stacks = any(part.stacks for part in parts)

    def check_slope(self, beta: float) -> None:
        for part in self.parts:
            part.check_slope(beta)

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        starts = self._by_part(start)
        solved = {p: p.solve(beta, starts.get(p), prove=prove) for p in dict.fromkeys(self.parts)}
        return self.combine([solved[part] for part in self.parts])

    def sweep(self, betas: Sequence[float]) -> Iterator[Code]:
        runs = {part: part.sweep(betas) for part in self.parts}
        for codes in zip(*runs.values(), strict=True):
            solved = dict(zip(runs, codes, strict=True))
            yield self.combine([solved[part] for part in self.parts])

    def _by_part(self, code: Code | None) -> dict[Problem, Code]:
        if code and isinstance(code.law, ProductLaw):
            return dict(zip(self.parts, code.law.parts, strict=True))
        return {}

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        if not (isinstance(first, ProductLaw) and isinstance(second, ProductLaw)):
            return self.solve(beta, prove=False).law
        ends = zip(self.parts, first.parts, second.parts, strict=True)
        mixed = [p.certify(p.mix(a.law, b.law, share, beta), beta, prove=False) for p, a, b in ends]
        return self.combine(mixed).law

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        """Only the parts' laws are judged. A law that has lost them is solved for again."""
        if not isinstance(law, ProductLaw):
            return self.solve(beta, prove=prove)
        codes = []
        for part, own in zip(self.parts, law.parts, strict=True):
            code = part.certify(own.law, beta, prove=prove)
            if prove and self.stacks and code.gap > part.tol and 0 < beta < math.inf:
                # On another part's straight segment, this law may be from a slightly wrong slope.
                code = bounded_by(code, part.solve(beta, code))
            codes.append(code)
        return self.combine(codes)

    def combine(self, codes: Sequence[Code]) -> Code:
        """The code of the whole, from a code for each part."""
        joint = self.joint_law(codes)
        law = ProductLaw(joint.marginal, joint.atoms, tuple(codes))
        is_exact = is_listed([c.atoms for c in codes]) and all(c.alphabet == "exact" for c in codes)
        nodes = [code.nodes for code in codes if code.nodes is not None]
        return independent_code(
            codes,
            self.weights,
            law,
            alphabet="exact" if is_exact else "stand-in",
            nodes=product_of(nodes) if len(nodes) == len(codes) else None,
        )

    def joint_law(self, codes: Sequence[Code]) -> Law:
        """The parts' atoms side by side, in every combination or else in an even sample."""
        atoms, marginal = combinations([c.atoms for c in codes], [c.marginal for c in codes])
        return Law(marginal, atoms)

    def channel(self, code: Code) -> Floats:
        """The product of the parts' channels. In rows and columns the last part runs fastest."""
        law = code.law if isinstance(code.law, ProductLaw) else self.solve(code.beta).law
        assert isinstance(law, ProductLaw)
        channels = [part.channel(c) for part, c in zip(self.parts, law.parts, strict=True)]
        rows, columns = (math.prod(sizes) for sizes in zip(*map(np.shape, channels), strict=True))
        advice = "take the channel of each of solution.parts"
        if not is_listed([part.atoms for part in law.parts]):
            raise ValueError(f"the product has too many reproduction points to list: {advice}")
        limit_size((rows, columns), "the channel", advice, MAX_ENTRIES)
        return reduce(np.kron, channels)


class ConditionalProblem(IndependentProblem):
    """One of the parts occurs, with the probabilities ``weights``, and both ends know which."""

    def __init__(self, parts: Sequence[Problem], weights: Floats, one_alphabet: bool) -> None:
        super().__init__(parts, weights.tolist())
        self.one_alphabet = one_alphabet

    def joint_law(self, codes: Sequence[Code]) -> Law:
        """The mixture of the parts' laws."""
        shares = [w * code.marginal for w, code in zip(self.weights, codes, strict=True)]
        if self.one_alphabet:
            return Law(reduce(np.add, shares), codes[0].atoms)
        return Law(np.concatenate(shares), np.vstack([code.atoms for code in codes]))


class FirstPartProblem(IndependentProblem):
    """One problem, scaled by its weight. Any further parts only add constants."""

    def joint_law(self, codes: Sequence[Code]) -> Law:
        return codes[0].law


class MarkovProblem(FirstPartProblem):
    """The problem of a chain's ``blocks``, per letter, with a gap against the process itself."""

    def __init__(self, blocks: Problem, chain: Markov) -> None:
        super().__init__([blocks], [1 / chain.block])
        self.chain = chain

    def combine(self, codes: Sequence[Code]) -> Code:
        return process_code(super().combine(codes), self.chain, self.least_distortion)


def part_codes(code: Code) -> tuple[Code, ...]:
    """The codes that `IndependentProblem.combine` was given."""
    assert isinstance(code.law, ProductLaw)
    return code.law.parts
