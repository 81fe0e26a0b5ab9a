"""Methods that need a fixed alphabet, on free reproduction points."""

import math
from dataclasses import replace

import numpy as np

from ratedist.solvers.fixed.problem import FixedProblem
from ratedist.solvers.free.problem import FreeProblem
from ratedist.solvers.problem import Code, Problem
from ratedist.support.arrays import Floats

_MARGIN = 1e-4  # the weights get a much smaller gap than the points, which fixes D as well as F


class ReweightedProblem(Problem):
    """The atom search places the points and ``method`` weights them; the proof is global."""

    def __init__(self, free: FreeProblem, method: str, max_iter: int | None) -> None:
        self.free, self.method, self.max_iter = free, method, max_iter
        self.tol, self.typical_beta = free.tol, free.typical_beta
        self.least_distortion = free.least_distortion

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        placed = self.free.solve(beta, start)
        if beta in (0, math.inf):
            return placed
        assert placed.atoms is not None
        cloud = self.free.cloud
        weighted = FixedProblem(
            cloud.weights,
            cloud.distortions(placed.atoms).T,
            letters=placed.atoms,
            method=self.method,
            tol=max(self.tol * _MARGIN, 1e-12),
            max_iter=self.max_iter,
        ).solve(beta)
        code = self.free.certify(
            beta, weighted.marginal, placed.atoms, weighted.n_iter, weighted.converged, prove
        )
        if weighted.history is None:
            return code
        # A bound from below for these points is one for all points, less the gap of their search.
        return replace(code, history=weighted.history - np.array([placed.gap, 0.0]))

    def mix(self, first: Code, second: Code, share: float, beta: float, *, prove: bool) -> Code:
        return self.free.mix(first, second, share, beta, prove=prove)

    def channel(self, code: Code) -> Floats:
        return self.free.channel(code)
