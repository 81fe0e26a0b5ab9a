"""The free problem with at most k atoms, which is not convex: a mixture of k components."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ratedist.certificate.code import Code
from ratedist.core.condensing import Condenser
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.free.problem import FreeProblem
from ratedist.solvers.mixture.em import descend
from ratedist.solvers.mixture.model import Bregman
from ratedist.solvers.mixture.moves import without_twins
from ratedist.solvers.mixture.search import fit_mixture
from ratedist.solvers.problem import Problem
from ratedist.support.arrays import Floats
from ratedist.support.threads import one_blas_thread

_NEARLY_PROVEN = 3e-3  # a gap, in nats, that may be only EM's slowness near a transition


class LimitedProblem(Problem):
    """The best mixture that the fitter finds, judged as a solution of the free problem.

    The gap is to the optimum with any number of atoms, so it vanishes only if k are enough.
    """

    def __init__(self, free: FreeProblem, n_atoms: int) -> None:
        self.free, self.n_atoms = free, n_atoms
        self.tol, self.typical_beta = free.tol, free.typical_beta
        self.least_distortion = free.least_distortion  # a lower bound: k atoms may not reach it
        self._condenser = Condenser(free.data)

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if self.n_atoms >= self.free.data.size or beta * self.free.data.information < 1e-200:
            return self.free.solve(beta, start, prove=prove)
        if beta == math.inf:
            return self._hard
        data = self._condenser.for_search(beta)
        laws = [] if start is None or len(start.marginal) > self.n_atoms else [start.law]
        if data.dimension == 1:  # the best hard quantiser, which suits steep slopes, is known there
            laws.append(self._quantiser(data)[0])
        starts = [
            (law.marginal, data.off_edge(np.clip(law.atoms, *data.inside), beta)) for law in laws
        ]
        steps = self.free.max_iter
        with one_blas_thread():
            model = Bregman(data, beta)
            fit = fit_mixture(
                model,
                self.n_atoms,
                tol=self.tol / 100,
                max_steps=steps,
                starts=starts,
                n_starts=3 if data.dimension == 1 else None,
                effort=6,
            )
            law = without_twins(model, fit, self.tol / 100 / beta)
            spare = len(law.atoms) < self.n_atoms
            # The rate is only as accurate as the square root of the objective's error.
            law = descend(model, [law], self.tol * 1e-8, min(steps - fit.n_steps, 150))[0]
            code = self.certify(Law(law.marginal, law.atoms), beta, prove=prove)
        if prove and code.gap > self.tol and (spare or code.gap < _NEARLY_PROVEN):
            unlimited = self.free.solve(beta, code)  # the limit may not bind at all
            if len(unlimited.marginal) <= self.n_atoms:
                return unlimited
        return replace(code, n_iter=fit.n_steps, converged=fit.converged)

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        """Where the mixture would have too many atoms, the nearer of the two stands for it."""
        mixed = self.free.mix(first, second, share, beta)
        if len(mixed.marginal) <= self.n_atoms:
            return mixed
        return first if share < 0.5 else second

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        return self.free.certify(law, beta, prove=prove)

    def channel(self, code: Code) -> Floats:
        return self.free.channel(code)

    @cached_property
    def _hard(self) -> Code:
        """The best hard quantiser found. Against lossless coding at β = ∞, its gap is infinite."""
        law, n_iter = self._quantiser(self.free.data)
        return replace(self.certify(law, math.inf), n_iter=n_iter)

    def _quantiser(self, data: WeightedPoints) -> tuple[Law, int]:
        from ratedist.solvers.hard.quantisation import quantise_points  # slow to import

        found = quantise_points(data.points, data.weights, data.divergence, self.n_atoms)
        return Law(found.masses, found.levels), found.n_iter
