"""The free problem with at most k atoms, which is not convex: a mixture of k components."""

import math
from functools import cached_property

import numpy as np

from ratedist.solvers.cloud import Cloud
from ratedist.solvers.em import fit_atoms, one_fewer
from ratedist.solvers.free.peaks import find_peaks
from ratedist.solvers.free.polish import Fit, polish
from ratedist.solvers.free.problem import FreeProblem
from ratedist.solvers.free.search import with_peaks
from ratedist.solvers.problem import Code, Problem
from ratedist.solvers.seeding import seed_centres
from ratedist.support.arrays import Floats
from ratedist.support.threads import one_blas_thread

_STARTS = 8
_TRIAL_STEPS = 30  # of EM, before the starts are compared
_FINALISTS = 2
_ROUND = 15
_MERGE = 1e-6  # βd below which two atoms are one

Law = tuple[Floats, Floats]  # a marginal and its atoms


class LimitedProblem(Problem):
    """The best of several seeded starts, improved by moving atoms to where c is highest.

    The gap is to the optimum with any number of atoms, so it vanishes only if k are enough.
    """

    def __init__(self, free: FreeProblem, n_atoms: int) -> None:
        self.free, self.n_atoms = free, n_atoms
        self.tol, self.typical_beta = free.tol, free.typical_beta
        self.least_distortion = free.least_distortion  # a lower bound: k atoms may not reach it

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if self.n_atoms >= self.free.cloud.size or beta * self.free.information < 1e-200:
            return self.free.solve(beta, start, prove=prove)
        if beta == math.inf:
            return self._hard
        with one_blas_thread():
            cloud = self.free.condensed(beta)
            fit = self._exchanged(cloud, beta, self._best_start(cloud, beta, start))
            converged = fit.n_steps < self.free.max_iter
            code = self.free.certify(beta, fit.marginal, fit.atoms, fit.n_steps, converged, prove)
        if len(fit.atoms) < self.n_atoms and prove and code.gap > self.tol:
            unlimited = self.free.solve(beta, code)  # the limit may not bind at all
            if len(unlimited.marginal) <= self.n_atoms:
                return unlimited
        return code

    def mix(self, first: Code, second: Code, share: float, beta: float, *, prove: bool) -> Code:
        """Where the mixture would have too many atoms, the nearer of the two stands for it."""
        mixed = self.free.mix(first, second, share, beta, prove=prove)
        if len(mixed.marginal) <= self.n_atoms:
            return mixed
        nearer = first if share < 0.5 else second
        return self.free.mix(nearer, nearer, 0.0, beta, prove=prove)

    def channel(self, code: Code) -> Floats:
        return self.free.channel(code)

    @cached_property
    def _hard(self) -> Code:
        """The best hard quantiser found. Against lossless coding at β = ∞, its gap is infinite."""
        from ratedist.solvers.hard.quantisation import quantise_points

        cloud = self.free.cloud
        found = quantise_points(cloud.points, cloud.weights, cloud.divergence, self.n_atoms)
        rate, distortion = found.entropy, found.distortion
        return Code(
            math.inf,
            found.masses,
            found.levels,
            rate,
            distortion,
            rate,
            math.inf,
            True,
            found.n_iter,
        )

    @cached_property
    def _seeded(self) -> list[Law]:
        cloud, rng = self.free.cloud, np.random.default_rng(0)
        seeds = [next(seed_centres(cloud, self.n_atoms, [rng])) for _ in range(_STARTS)]
        return [(np.full(len(atoms), 1 / len(atoms)), atoms) for atoms in seeds]

    def _best_start(self, cloud: Cloud, beta: float, start: Code | None) -> Fit:
        known = [code.law for code in (self._hard, start) if code is not None]
        laws = [(q, cloud.off_edge(y, beta)) for q, y in known if len(q) <= self.n_atoms]
        steps = min(_TRIAL_STEPS, self.free.max_iter)
        trials = [
            fit_atoms(
                cloud, beta, q, np.clip(y, cloud.low, cloud.high), tol=self.tol, max_steps=steps
            )
            for q, y in laws + self._seeded
        ]
        trials.sort(key=lambda trial: trial.objectives[-1])
        fits = [self._polished(cloud, beta, t.marginal, t.atoms) for t in trials[:_FINALISTS]]
        return min(fits, key=lambda fit: fit.step.objective)

    def _exchanged(self, cloud: Cloud, beta: float, fit: Fit) -> Fit:
        """Add an atom at the highest peak of c and drop the least useful, while that pays."""
        for _ in range(2 * self.n_atoms):
            log_weights = np.log(cloud.weights) - fit.step.log_z
            peaks, heights = find_peaks(cloud, beta, log_weights, fit.atoms[:0])
            top = heights.argmax()
            if heights[top] <= self.tol / 4:
                break
            law = with_peaks(cloud, beta, fit, peaks[top, None], heights[top, None])
            trial = self._polished(cloud, beta, *law)
            if len(trial.atoms) > self.n_atoms:
                trial = self._polished(cloud, beta, *one_fewer(cloud, trial.marginal, trial.atoms))
            if not trial.step.objective < fit.step.objective - self.tol / 100:
                break
            fit = trial
        return fit

    def _polished(self, cloud: Cloud, beta: float, marginal: Floats, atoms: Floats) -> Fit:
        """Descend in rounds, until the law or else the objective has settled."""
        limits = {"goal": max(self.tol * 1e-5, 1e-13), "enough": self.tol / 20, "radius": _MERGE}
        before, n_steps = math.inf, 0
        while True:
            steps = min(_ROUND, self.free.max_iter - n_steps)
            fit = polish(cloud, beta, marginal, atoms, max_steps=steps, **limits)
            n_steps += fit.n_steps
            objective, marginal, atoms = fit.step.objective, fit.marginal, fit.atoms
            if fit.n_steps < _ROUND or before - objective < self.tol / 100 * max(objective, 1):
                return fit._replace(n_steps=n_steps)
            before = objective
