"""The bottleneck as a free problem: the points are the rows p(y|x), and the divergence is KL.

Annealing proposes the laws. A proof to a tight tolerance needs more digits than annealing gives,
so where that is affordable the general solver takes over: it converges by Newton's method, and
makes an atom of each peak that its proof meets. The bound from data processing settles the slopes
below 1/η, and the tables whose curve is one straight line, with no search at all.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ratedist.certificate.code import Code
from ratedist.certificate.data_processing import by_data_processing, contraction, least_objective
from ratedist.certificate.free import certify_free
from ratedist.core.channels import channel_from
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.solvers.annealing.search import ROUNDING, Annealer, Candidate, roots_of
from ratedist.solvers.free.problem import FreeProblem
from ratedist.solvers.free.starts import MAX_ATOMS
from ratedist.support.arrays import Floats
from ratedist.support.progress import track

_ROUGH = 1e-4  # a tolerance that annealing alone can meet


class AnnealedProblem(FreeProblem):
    """A free problem whose points sum to 1, and whose divergence is KL."""

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if beta < math.inf and beta * contraction(self.data) <= 1:
            one_atom = self.certify(Law(np.ones(1), self.data.mean[None]), beta, prove=False)
            return replace(one_atom, alphabet="exact")
        if beta < math.inf and self._is_straight:
            return self.certify(self._lossless_code.law, beta)
        if not self._anneals(beta):
            return super().solve(beta, start, prove=prove)
        suits = start and (beta <= start.beta < math.inf or _is_near(beta, start.beta))
        found = self._annealer.anneal([beta], start.law if start and suits else None)
        return next(self._finished(found, prove=prove))

    def start_between(self, beta: float, low: Code, high: Code) -> Code:
        if self._is_tall or _is_near(beta, low.beta):
            return super().start_between(beta, low, high)
        return high  # descent merges clusters far more surely than it makes them

    def sweep(self, betas: Sequence[float], progress: bool | None = False) -> Iterator[Code]:
        if self._is_tall:
            return iter(track(super().sweep(betas), "slopes", len(betas), progress))
        slopes = [beta for beta in betas if self._anneals(beta)]
        codes = self._finished(self._annealer.anneal(slopes, progress=progress))
        annealed = dict(zip(slopes, track(codes, "proofs", len(slopes), progress), strict=True))
        return iter([annealed.get(beta) or self.solve(beta) for beta in betas])

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        code = super().certify(law, beta, prove=False)
        if beta == math.inf:
            return code
        code = by_data_processing(code, self.data)
        if not prove or code.gap <= self.tol:
            return code
        return by_data_processing(super().certify(law, beta), self.data)

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        if not self._is_straight:
            return super().mix(first, second, share, beta)
        marginal = np.concatenate([(1 - share) * first.marginal, share * second.marginal])
        atoms = np.concatenate([first.atoms, second.atoms])[marginal > 0]
        atoms, places = np.unique(atoms, axis=0, return_inverse=True)
        return Law(np.bincount(places.ravel(), marginal[marginal > 0]).astype(float), atoms)

    def channel(self, code: Code) -> Floats:
        distortions = self.all_rows.distortions(code.atoms, code.beta or math.inf)
        return channel_from(code.beta, code.marginal, distortions.T)

    @cached_property
    def all_rows(self) -> WeightedPoints:
        """The rows as they were given, equal ones included."""
        return WeightedPoints(self.points, self.weights, self.data.divergence)

    @cached_property
    def _annealer(self) -> Annealer:
        return Annealer(self.data, float(np.clip(self.tol / 20, 1e-12, 5e-8)), self.max_iter)

    @cached_property
    def _lossless_code(self) -> Code:
        return super().solve(math.inf)

    @cached_property
    def _is_straight(self) -> bool:
        """Whether the whole curve meets the bound I(T;Y) ≤ η·I(X;T)."""
        reach = self._lossless_code.rate * contraction(self.data)
        return reach <= self.data.information * (1 + ROUNDING)

    @property
    def _is_tall(self) -> bool:
        """With so many rows and so few columns, the general solver alone is quicker."""
        return bool(self.data.size > 400 and self.data.dimension <= 5)

    def _anneals(self, beta: float) -> bool:
        """Not where data processing gives the answer, nor where a batch has too few digits."""
        has_digits = 100 * ROUNDING * beta <= min(self.tol, _ROUGH)
        is_open = beta * contraction(self.data) > 1 and not self._is_straight
        return is_open and has_digits and self.data.size <= MAX_ATOMS and not self._is_tall

    def _finished(self, found: list[Candidate], *, prove: bool = True) -> Iterator[Code]:
        """The candidates' codes, proven together as far as the effort allows."""
        if self.tol < _ROUGH:
            found = [self._refined(each) if self._suits_newton(each) else each for each in found]
        proofs = certify_free(
            self.data,
            [each.law for each in found],
            [each.beta for each in found],
            self.tol,
            effort=self.effort * prove,
            to_beat=[each.objective - least_objective(self.data, each.beta) for each in found],
        )
        for each, proof in zip(found, proofs, strict=True):
            code = by_data_processing(proof.code, self.data)
            has_peak = code.gap > self.tol and (proof.heights > self.tol / 2).any()
            if has_peak and each.converged and self._suits_newton(each):
                code = by_data_processing(super().solve(each.beta, code), self.data)
            is_exact = each.is_exact and code is proof.code and code.gap <= self.tol
            yield replace(
                code,
                n_iter=each.n_steps + code.n_iter,
                converged=each.converged and code.converged,
                alphabet="exact" if is_exact else code.alphabet,
            )

    def _refined(self, found: Candidate) -> Candidate:
        start = self.certify(found.law, found.beta, prove=False)
        code = super().solve(found.beta, start, prove=False)
        n_steps, is_exact = found.n_steps + code.n_iter, code.alphabet == "exact"
        roots = roots_of(code.law)
        return Candidate(
            code.beta, roots, code.objective, n_steps, code.converged, is_exact=is_exact
        )

    def _suits_newton(self, found: Candidate) -> bool:
        """Whether the general solver can refine this law for about the cost of annealing it."""
        n, m = self.data.points.shape
        is_small = m <= 40 and min(n * m, 2 * found.roots.size) <= 1000
        return bool(m <= 5 or n <= 12 or is_small)


def _is_near(beta: float, other: float) -> bool:
    """Clusters appear at a pace that is set by β − 1."""
    return abs(beta - other) <= 0.02 * (beta - 1)
