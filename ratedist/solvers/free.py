"""The problem with free reproduction points: the true R(D) of weighted points."""

from functools import cached_property
from typing import Any

import numpy as np

from ratedist.geometry.divergence import Divergence
from ratedist.solvers.assignment import quiet_log, soft_assign
from ratedist.solvers.cloud import Cloud
from ratedist.solvers.condense import bin_starts, condense
from ratedist.solvers.merging import merge_close
from ratedist.solvers.peaks import gap_lengths
from ratedist.solvers.polish import fit_of
from ratedist.solvers.problem import Code, Problem
from ratedist.solvers.search import search, with_peaks
from ratedist.solvers.supremum import Prover, Supremum
from ratedist.support.arrays import Floats, Integers
from ratedist.support.threads import one_blas_thread

MAX_ATOMS = 6000
_MAX_STEPS = 2000
_BIN = 0.4  # kernel widths; condensing a line at this width changes F by about 1e-10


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
        if beta * self.information < 1e-200:
            return Code(
                beta,
                np.ones(1),
                self.cloud.mean[None],
                0.0,
                self.information,
                beta * self.information,
                beta * self.information,
                True,
                0,
            )
        with one_blas_thread():
            return self._generate(beta, start, prove)

    def _generate(self, beta: float, start: Code | None, prove: bool) -> Code:
        """Search and prove in turn: where the proof fails, it supplies the missing atom."""
        width, n_iter = _BIN, 0
        cloud = self._condensed(beta, width)
        marginal, atoms = self._start(cloud, beta, start)
        for attempt in range(30):
            fit, converged = search(
                cloud,
                beta,
                marginal,
                atoms,
                tol=self.tol,
                max_steps=self.max_iter - n_iter,
                coarse=attempt == 0,
            )
            n_iter += fit.n_steps
            marginal, atoms = fit.marginal, fit.atoms
            if not prove:
                return self._measured(cloud, beta, marginal, atoms, n_iter, converged)[0]
            code, found = self._proven(beta, marginal, atoms, n_iter, converged, width)
            if code.gap <= self.tol or found.values[0] <= self.tol / 2 or n_iter >= self.max_iter:
                return code
            if cloud is not self.cloud and found.values[0] < 1e-5:
                width /= 2
                cloud = self._condensed(beta, width)
            marginal, atoms = with_peaks(
                cloud, beta, fit_of(cloud, beta, marginal, atoms), found.points, found.values
            )
        return code

    def mix(self, first: Code, second: Code, share: float, beta: float, *, prove: bool) -> Code:
        marginal = np.concatenate([(1 - share) * first.marginal, share * second.marginal])
        atoms = np.concatenate([_atoms(first), _atoms(second)])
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
        if prove:
            return self._proven(beta, marginal, atoms, n_iter, converged, _BIN)[0]
        return self._measured(self.cloud, beta, marginal, atoms, n_iter, converged)[0]

    def channel(self, code: Code) -> Floats:
        atoms = _atoms(code)
        distortions = self.divergence.matrix(self.points, atoms).T
        least = distortions.min(axis=0)
        # A point of weight zero may be infinitely far from every atom: it then gets the marginal.
        excess = np.subtract(
            distortions, least, out=np.zeros(distortions.shape), where=np.isfinite(least)
        )
        slopes = code.beta * (1.0 if self.scales is None else self.scales)
        with np.errstate(over="ignore"):
            np.multiply(excess, slopes, out=excess, where=(excess > 0) & (excess < np.inf))
        return soft_assign(quiet_log(code.marginal)[:, None] - excess)[0].T

    @cached_property
    def prover(self) -> Prover:
        """The branch and bound over the hull of ``cloud``."""
        return Prover(self.cloud)

    def _lossless(self) -> Code:
        cloud = self.cloud
        starts = _run_starts(cloud.points)
        marginal = np.add.reduceat(cloud.weights, starts)
        entropy = abs(float(marginal @ np.log(marginal)))
        return Code(np.inf, marginal, cloud.points[starts], entropy, 0.0, entropy, 0.0, True, 0)

    def _measured(
        self,
        cloud: Cloud,
        beta: float,
        marginal: Floats,
        atoms: Floats,
        n_iter: int,
        converged: bool,
    ) -> tuple[Code, Floats]:
        """The code with the trivial gap F − 0, and log Z."""
        order = np.lexsort(atoms.T[::-1])
        marginal, atoms = marginal[order] / marginal.sum(), atoms[order]
        log_marginal, log_z = quiet_log(marginal)[:, None], np.empty(cloud.size)
        output, distortion, equivocation = np.zeros(len(atoms)), 0.0, 0.0
        for block, distortions in cloud.stream(
            atoms, np.inf if cloud.size * len(atoms) < 1e6 else beta
        ):
            with np.errstate(over="ignore"):
                posterior, log_z[block] = soft_assign(log_marginal - beta * distortions)
            weights = cloud.weights[block]
            output += posterior @ weights
            distortion += np.einsum("ji,ji->i", posterior, np.minimum(distortions, 1e308)) @ weights
            equivocation -= np.einsum("ji,ji->i", posterior, np.log(posterior + 1e-300)) @ weights
        rate = (
            max(-float(output @ np.log(output + 1e-300)) - equivocation, 0.0)
            if len(atoms) > 1
            else 0.0
        )
        objective = max(-float(log_z @ cloud.weights), 0.0)
        return Code(
            beta,
            marginal,
            atoms,
            float(rate),
            max(float(distortion), 0.0),
            objective,
            objective,
            converged,
            n_iter,
        ), log_z

    def _proven(
        self,
        beta: float,
        marginal: Floats,
        atoms: Floats,
        n_iter: int,
        converged: bool,
        width: float,
    ) -> tuple[Code, Supremum]:
        code, log_z = self._measured(self.cloud, beta, marginal, atoms, n_iter, converged)
        log_weights, starts = (
            np.log(self.cloud.weights) - np.maximum(log_z, -1e300),
            self._bins(beta, width),
        )
        if starts is None:
            prover = self.prover
        else:
            nodes, log_weights = condense(self.cloud, log_weights, starts, beta)
            prover = Prover(Cloud(nodes, np.full(len(nodes), 1 / len(nodes)), self.divergence))
        found = prover.bound([beta], log_weights[None], self.tol * 0.8, self.tol * 0.2, rough=0.5)
        gap = min(max(float(found.bounds[0]), 0.0) + self.cloud.rounding(beta), code.gap)
        return Code(**{**vars(code), "gap": gap}), found

    @cached_property
    def _positions(self) -> Floats:
        """Of points on a line: the distance from the first, in kernel widths at β = 1."""
        steps = gap_lengths(self.cloud, self.cloud.points[:, 0])
        # A cap keeps one huge gap from swamping the sum; it matters only past any usable slope.
        cap = 1e6 * float(np.median(steps)) * len(steps) ** 0.5 if len(steps) else 0.0
        return np.concatenate([[0.0], np.cumsum(np.minimum(steps, min(cap, 1e150)))])

    def _bins(self, beta: float, width: float) -> Integers | None:
        """The bins in which to condense a line of many points, if that saves work."""
        if self.cloud.dimension > 1 or self.scales is not None or self.cloud.size < 400:
            return None
        starts = bin_starts(self._positions, width / np.sqrt(beta))
        counts = np.diff(starts, append=self.cloud.size)
        return starts if np.minimum(counts, 6).sum() < 0.6 * self.cloud.size else None

    def _condensed(self, beta: float, width: float) -> Cloud:
        starts = self._bins(beta, width)
        if starts is None:
            return self.cloud
        nodes, log_weights = condense(self.cloud, np.log(self.cloud.weights), starts)
        weights = np.maximum(np.exp(log_weights), 1e-305)
        return Cloud(nodes, weights / weights.sum(), self.divergence)

    def _start(self, cloud: Cloud, beta: float, start: Code | None) -> tuple[Floats, Floats]:
        if start is not None and beta / 3 <= start.beta <= beta * 3:
            marginal, atoms = start.marginal, np.clip(_atoms(start), cloud.low, cloud.high)
            if np.isfinite(cloud.em_step(beta, marginal, atoms).objective):
                return marginal, atoms
        return _cover(cloud, beta)


def _cover(cloud: Cloud, beta: float) -> tuple[Floats, Floats]:
    """Atoms that leave no point much more than a kernel width away: always the farthest next."""
    reach = (
        beta
        * cloud.divergence.between(cloud.points, cloud.mean)
        * (1.0 if cloud.scales is None else cloud.scales)
    )
    nearest, atoms = np.zeros(cloud.size, dtype=int), [cloud.mean]
    radius = 0.7 if cloud.dimension == 1 else 0.7 * min(cloud.dimension, 2)
    while reach[farthest := reach.argmax()] > radius:
        if len(atoms) > MAX_ATOMS:
            raise ValueError(
                f"beta={beta:g} needs more than {MAX_ATOMS:,} reproduction points, the limit: "
                "ask for a smaller beta or rate, or fix their number with n_atoms="
            )
        atom = cloud.off_edge(cloud.points[farthest][None], beta)
        distance = beta * cloud.distortions(atom, beta)[0]
        distance[farthest] = 0.0
        nearest[distance < reach] = len(atoms)
        np.minimum(reach, distance, out=reach)
        atoms.append(atom[0])
    marginal = np.bincount(nearest, cloud.weights, len(atoms))
    return marginal[marginal > 0], np.array(atoms)[marginal > 0]


def _atoms(code: Code) -> Floats:
    assert code.atoms is not None  # every code of a free problem has them
    return code.atoms


def _run_starts(rows: Floats) -> Integers:
    return np.flatnonzero(np.concatenate([[True], (rows[1:] != rows[:-1]).any(axis=1)]))


def _distinct(points: Floats, weights: Floats, divergence: Divergence, scales: Any) -> Cloud:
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
