"""The problem with free reproduction points: the true R(D) of weighted points."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ratedist.geometry.divergence import Divergence
from ratedist.solvers.channels import channel_at
from ratedist.solvers.cloud import Cloud
from ratedist.solvers.free.condense import WIDTH, Condenser
from ratedist.solvers.free.cover import cover
from ratedist.solvers.free.line import gap_lengths
from ratedist.solvers.free.measuring import measure
from ratedist.solvers.free.merging import merge_close
from ratedist.solvers.free.polish import fit_of
from ratedist.solvers.free.search import Search, with_peaks
from ratedist.solvers.free.supremum import Goal, Prover, Supremum
from ratedist.solvers.problem import Code, Problem
from ratedist.support.arrays import Floats, Integers
from ratedist.support.threads import one_blas_thread

_MAX_STEPS = 2000
_PROOFS = 30  # attempts at one slope
_IDLE_PROOFS = 3
_MOST_LOST = 1e-3  # of βd to rounding, past which even the estimate of the loss is unsafe
_WARM = 3.0  # a code is a good start for slopes within this factor of its own
_SAME_POOL = 0.02  # and its pool of atoms serves for slopes within this share


class FreeProblem(Problem):
    """Weighted points of any dimension under a Bregman divergence.

    ``scales`` multiply each point's distortion, as in ``Cloud``. Duplicates and points of weight
    zero are allowed; ``cloud`` holds the distinct points that have weight, sorted.
    """

    def __init__(
        self,
        points: Floats,
        weights: Floats,
        divergence: Divergence,
        *,
        tol: float,
        max_iter: int | None = None,
        scales: Floats | None = None,
    ) -> None:
        self.points, self.weights, self.scales = points, weights, scales
        self.divergence, self.tol, self.max_iter = divergence, tol, max_iter or _MAX_STEPS
        self.cloud = _distinct(points, weights, divergence, scales)
        self._condenser = Condenser(self.cloud)
        self.least_distortion = 0.0
        self.information = float(
            self.cloud.pull @ divergence.between(self.cloud.points, self.cloud.mean)
        )
        if not np.isfinite(self.information):
            raise ValueError(
                f"the {divergence.name} distortion of these points overflows: rescale them"
            )
        self.typical_beta = min(1 / self.information, 1e300) if self.information > 0 else 1.0

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if beta == np.inf:
            return self._lossless()
        if self.cloud.size > 1 and self.divergence.rounding(self.cloud.points, beta) > _MOST_LOST:
            raise ValueError(
                f"at beta={beta:g}, phi and grad lose too many digits on these points: remove any "
                "affine term from phi, rescale the points, or lower beta"
            )
        if beta * self.information < 1e-200:
            return self.single_atom(beta)
        with one_blas_thread():
            return self._generate(beta, start, prove)

    def check_slope(self, beta: float) -> None:
        self._condenser.bin_edges(beta)

    def single_atom(self, beta: float) -> Code:
        """The code of rate 0, with the trivial gap."""
        law, objective = (np.ones(1), self.cloud.mean[None]), beta * self.information
        return Code(beta, *law, 0.0, self.information, objective, objective, True, 0)

    def _generate(self, beta: float, start: Code | None, prove: bool) -> Code:
        """Search and prove in turn: where the proof fails, it supplies the missing atom."""
        width = WIDTH
        search = Search(self.condensed(beta), beta, self.tol, self.max_iter)
        law = _first_law(search, start)
        if 2 * search.cloud.size < self.cloud.size:
            # Many samples have a finite alphabet, which is worth the wait.
            search.flat_work = np.inf
        least, idle = np.full(2, np.inf), 0  # of F and of c's peak; attempts that lowered neither
        for attempt in range(_PROOFS):
            law = search.run(*law)[:2]
            converged = search.n_steps < self.max_iter
            code, log_z = measure(self.cloud if prove else search.cloud, beta, *law)
            code = replace(code, n_iter=search.n_steps, converged=converged)
            if not prove:
                break
            last = not converged or attempt == _PROOFS - 1 or idle == _IDLE_PROOFS
            code, found = self._proven(code, log_z, width, np.inf if last else 0.8 * self.tol)
            if code.gap <= self.tol or found.values[0] <= 0.8 * self.tol or last:
                break
            reached = np.array([code.objective, found.values[0]])
            idle, least = idle + bool((reached >= least).all()), np.minimum(least, reached)
            if search.cloud is not self.cloud and found.values[0] < 1e-5:
                width /= 2  # so low a peak may be condensing's own error
                search.cloud = self._condenser.for_search(beta, width)
            fit = fit_of(search.cloud, beta, *law)
            law = with_peaks(search.cloud, beta, fit, found.points, found.values)
        return code

    def mix(self, first: Code, second: Code, share: float, beta: float, *, prove: bool) -> Code:
        marginal = np.concatenate([(1 - share) * first.marginal, share * second.marginal])
        atoms = np.concatenate([first.law[1], second.law[1]])
        marginal, atoms = merge_close(self.divergence, marginal, atoms, 1e-12 / beta)
        n_iter, converged = max(first.n_iter, second.n_iter), first.converged and second.converged
        return self.certify(beta, marginal, atoms, n_iter, converged, prove)

    def certify(
        self,
        beta: float,
        marginal: Floats,
        atoms: Floats,
        n_iter: int,
        converged: bool,
        prove: bool = True,
    ) -> Code:
        """The code of a given reproduction law at a positive finite slope, with its gap."""
        code, log_z = measure(self.cloud, beta, marginal, atoms)
        code = replace(code, n_iter=n_iter, converged=converged)
        return self._proven(code, log_z)[0] if prove else code

    def channel(self, code: Code) -> Floats:
        return channel_at(code, self.points, self.divergence, self.scales)

    @cached_property
    def prover(self) -> Prover:
        """The branch and bound over the hull of ``cloud``."""
        return Prover(self.cloud)

    def _lossless(self) -> Code:
        cloud = self.cloud
        starts = _run_starts(cloud.points)
        return Code.lossless(np.add.reduceat(cloud.weights, starts), cloud.points[starts])

    def condensed(self, beta: float) -> Cloud:
        """A cloud that is as good as ``cloud`` for a search at this slope, and may be smaller."""
        return self._condenser.for_search(beta)

    def supremum(
        self, beta: float, log_weights: Floats, goal: Goal, width: float = WIDTH
    ) -> Supremum:
        """Bound log sup Σ w exp(−β d(x, y)), for weights on the points of ``cloud``."""
        cloud, log_weights = self._condenser.for_proof(beta, log_weights, width)
        prover = self.prover if cloud is self.cloud else Prover(cloud)
        return prover.bound([beta], log_weights[None], goal)

    def _proven(
        self, code: Code, log_z: Floats, width: float = WIDTH, hopeless: float = np.inf
    ) -> tuple[Code, Supremum]:
        log_weights = np.log(self.cloud.weights) - np.maximum(log_z, -1e300)
        goal = Goal(0.8 * self.tol, 0.1 * self.tol, 0.05, hopeless)
        found = self.supremum(code.beta, log_weights, goal, width)
        gap = max(float(found.bounds[0]), 0.0) + self.cloud.rounding(code.beta)
        gap += self.divergence.rounding(self.cloud.points, code.beta * self.cloud.largest_scale)
        return replace(code, gap=min(gap, code.gap)), found


def _first_law(search: Search, start: Code | None) -> tuple[Floats, Floats]:
    cloud, beta = search.cloud, search.beta
    if start is None or not beta / _WARM <= start.beta <= beta * _WARM:
        return cover(cloud, beta)
    marginal, atoms = start.marginal, np.clip(start.law[1], cloud.low, cloud.high)
    if _is_pool(cloud, start.beta, atoms):
        search.flat_work = 0.0
        if abs(beta / start.beta - 1) < _SAME_POOL:
            search.pool = atoms[:, 0]
            return marginal, atoms
    elif cloud.em_step(beta, marginal, atoms).objective < np.inf:
        return marginal, atoms
    return cover(cloud, beta)


def _is_pool(cloud: Cloud, beta: float, atoms: Floats) -> bool:
    """Whether these are the crowded atoms that a flat c leaves, which hinder Newton's method."""
    if cloud.dimension > 1:
        return False
    return bool(np.count_nonzero(beta * gap_lengths(cloud, atoms[:, 0]) ** 2 < 0.5) > 8)


def _run_starts(rows: Floats) -> Integers:
    return np.flatnonzero(np.concatenate([[True], (rows[1:] != rows[:-1]).any(axis=1)]))


def _distinct(
    points: Floats, weights: Floats, divergence: Divergence, scales: Floats | None
) -> Cloud:
    used = weights > 0
    rows = points[used] if scales is None else np.column_stack([points, scales])[used]
    order = np.argsort(rows[:, 0]) if rows.shape[1] == 1 else np.lexsort(rows.T[::-1])
    rows = rows[order]
    starts = _run_starts(rows)
    rows, summed = rows[starts], np.add.reduceat(weights[used][order], starts)
    summed /= summed.sum()
    if scales is None:
        return Cloud(rows, summed, divergence)
    return Cloud(np.ascontiguousarray(rows[:, :-1]), summed, divergence, rows[:, -1].copy())
