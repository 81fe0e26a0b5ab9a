"""Absolute error on many points of a line, reproduced by themselves, with no matrix."""

import math
from dataclasses import replace

import numpy as np

from ratedist.geometry.distortion import Absolute
from ratedist.solvers.channels import channel_at
from ratedist.solvers.continuous.absolute import AbsoluteProblem
from ratedist.solvers.problem import Code, Problem
from ratedist.support.arrays import Floats


class AbsoluteSamplesProblem(Problem):
    """`AbsoluteProblem` for distinct ``letters`` in any order, whose weights ``p`` may be zero."""

    def __init__(self, letters: Floats, p: Floats, *, tol: float, max_iter: int | None) -> None:
        self.letters, self.p, self.tol = letters, p, tol
        order = np.argsort(letters[:, 0])
        self._used = order[p[order] > 0]
        self._line = AbsoluteProblem(
            letters[self._used, 0], p[self._used], tol=tol, max_iter=max_iter
        )
        self.least_distortion, self.typical_beta = 0.0, self._line.typical_beta

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if beta < math.inf:
            return self._in_order(self._line.solve(beta))
        return Code.lossless(self.p, self.letters)

    def mix(self, first: Code, second: Code, share: float, beta: float, *, prove: bool) -> Code:
        return self._in_order(self._line.mix(first, second, share, beta, prove=prove))

    def channel(self, code: Code) -> Floats:
        return channel_at(code, self.letters, Absolute())

    def _in_order(self, code: Code) -> Code:
        marginal = np.zeros(len(self.p))
        marginal[self._used] = code.marginal
        return replace(code, marginal=marginal, atoms=self.letters)
