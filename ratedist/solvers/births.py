"""The slopes at which a free reproduction alphabet gains an atom.

The best law with today's atoms can be followed smoothly past such a slope. There one of two
smooth quantities crosses zero: the curvature of c at an atom that splits, or the height of log c
at a peak where one appears. So the slope is a root, and does not depend on any tolerance.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from scipy.optimize import brentq

from ratedist.solvers.cloud import Cloud
from ratedist.solvers.expansion import local_model
from ratedist.solvers.free import FreeProblem
from ratedist.solvers.peaks import climb, find_peaks
from ratedist.solvers.polish import Fit, polish
from ratedist.solvers.problem import Code
from ratedist.support.arrays import Floats

_NOISE = 1e-11  # of log c
_AT_AN_ATOM = 1e-7  # βd within which a peak is the atom's own
_PAST = 1e-3  # the first relative step beyond a birth: closer ones count as one


def births(problem: FreeProblem, slopes: Iterable[float]) -> Iterator[tuple[float, int]]:
    """Each birth along closely spaced rising ``slopes``, with the number of atoms before it."""
    branch = None
    for beta in slopes:
        if branch is None:
            branch = _Branch(problem, beta, problem.solve(beta, prove=False))
        while branch.beta < beta and branch.margin(beta) > 0:
            birth = branch.end_before(beta)
            if birth:
                yield birth, len(branch.fit(birth).marginal)
            branch = _after(problem, birth or branch.beta, branch.fit(birth or branch.beta))
        if branch.beta < beta:
            branch = branch.moved(beta)


def _after(problem: FreeProblem, birth: float, before: Fit) -> "_Branch":
    """The first law beyond a birth in which the solver sees the new atom."""
    code = problem.certify(birth, before.marginal, before.atoms, 0, True, prove=False)
    for step in _PAST * 3.0 ** np.arange(6):
        code = problem.solve(birth * (1 + step), code, prove=False)
        branch = _Branch(problem, code.beta, code)
        if branch.margin(code.beta) <= 0:
            break
    return branch


class _Branch:
    """A law at one slope, continued to others with no new atoms."""

    def __init__(self, problem: FreeProblem, beta: float, law: Code | Fit) -> None:
        assert law.atoms is not None
        self.problem, self.beta, self.law = problem, beta, (law.marginal, law.atoms)
        self._states: dict[float, tuple[Fit, float]] = {}

    def fit(self, beta: float) -> Fit:
        return self._state(beta)[0]

    def margin(self, beta: float) -> float:
        """Negative while the continued law is optimal."""
        return self._state(beta)[1]

    def end_before(self, beta: float) -> float | None:
        """The slope at which the law stops being optimal; None if it never was."""
        if self.margin(self.beta) > 0:
            return None
        return float(brentq(self.margin, self.beta, beta, xtol=1e-300, rtol=1e-10))

    def moved(self, beta: float) -> "_Branch":
        """The same branch, to be continued from ``beta``."""
        branch = _Branch(self.problem, beta, self.fit(beta))
        branch._states[beta] = self._state(beta)
        return branch

    def _state(self, beta: float) -> tuple[Fit, float]:
        if beta not in self._states:
            sound = [slope for slope, (_, margin) in self._states.items() if margin <= 0]
            start = self._states[max(sound)][0][:2] if sound else self.law
            cloud = self.problem.condensed(beta)
            fit = polish(cloud, beta, *start, goal=1e-10, enough=1e-6, max_steps=100, radius=1e-10)
            self._states[beta] = fit, _margin(cloud, beta, fit)
        return self._states[beta]


def _margin(cloud: Cloud, beta: float, fit: Fit) -> float:
    model = local_model(cloud, beta, fit.marginal, fit.atoms, coupled=False)
    splitting = -float(np.linalg.eigvalsh(model.stiffness).min())
    log_weights = np.log(cloud.weights) - fit.step.log_z
    points, _ = find_peaks(cloud, beta, log_weights, fit.atoms)
    heights = _summits(cloud, beta, log_weights, points, fit.atoms)
    return min(max(splitting, heights.max(initial=-np.inf)), 1.0) - _NOISE


def _summits(
    cloud: Cloud, beta: float, log_weights: Floats, points: Floats, atoms: Floats
) -> Floats:
    """log c at the peaks above ``points``, but for the atoms' own, by Aitken-accelerated climbs."""
    heights: Floats = np.empty(0)
    for _ in range(25):
        points = points[beta * cloud.divergence.matrix(points, atoms).min(axis=1) > _AT_AN_ATOM]
        if not len(points):
            return np.empty(0)
        before, once = climb(cloud, beta, log_weights, points)
        heights, twice = climb(cloud, beta, log_weights, once)
        first, second = once - points, twice - once
        shrink = (first * second).sum(axis=1) / np.maximum((first * first).sum(axis=1), 1e-300)
        if (heights - before <= 1e-15).all():
            break
        leap = once + second / (1 - np.clip(shrink, 0, 0.999))[:, None]
        reached, landed = climb(cloud, beta, log_weights, np.clip(leap, cloud.low, cloud.high))
        points = np.where((reached >= heights)[:, None], landed, twice)
    return heights
