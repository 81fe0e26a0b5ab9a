"""The problem with free reproduction points: the true R(D) of weighted points.

The search proposes a law, and `certify_free` bounds its c over the whole hull. Where that proof
fails it has met a peak, which becomes an atom, and the search goes on.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ratedist.certificate import rounding
from ratedist.certificate.analytic import lossless_code
from ratedist.certificate.code import Code
from ratedist.certificate.free import can_search, certify_free
from ratedist.core.channels import channel_at
from ratedist.core.condensing import WIDTH
from ratedist.core.evaluation import Law
from ratedist.core.points import WeightedPoints
from ratedist.geometry.divergence import Divergence
from ratedist.geometry.quadratic import Squared
from ratedist.solvers.free.coordinates import Coordinates, centred, spanned
from ratedist.solvers.free.fit import Fit
from ratedist.solvers.free.merging import merged
from ratedist.solvers.free.peaks import Peaks, tilt, with_peaks
from ratedist.solvers.free.search import search
from ratedist.solvers.free.starts import binned, check_atoms, first_fit
from ratedist.solvers.problem import Problem
from ratedist.support.arrays import Floats
from ratedist.support.threads import one_blas_thread

_MAX_STEPS = 2000
_PROOFS = 20  # attempts at one slope
_MOST_LOST = 1e-3  # of βd to rounding, past which even the estimate of the loss is unsafe
_WARM = 3.0  # a code is a good start for slopes within this factor of its own


class FreeProblem(Problem):
    """Weighted points of any dimension under a Bregman divergence.

    ``scales`` multiply each point's distortion. Duplicates and points of weight zero are allowed;
    ``data`` holds the distinct points that have weight, sorted. ``effort`` is that of all proofs at
    one slope. Without ``exact``, any law within ``tol`` will do, and its alphabet is a stand-in.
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
        effort: float = 1.0,
        exact: bool = True,
    ) -> None:
        self.points, self.weights, self.scales, self.effort = points, weights, scales, effort
        self.divergence, self.tol, self.max_iter = divergence, tol, max_iter or _MAX_STEPS
        self.data, self.exact = WeightedPoints.distinct(points, weights, divergence, scales), exact
        self._centred = centred(self.data)
        self.least_distortion, self.information = 0.0, self.data.information
        if not np.isfinite(self.information):
            raise ValueError(
                f"the {divergence.name} distortion of these points overflows: rescale them"
            )
        self.typical_beta = min(1 / self.information, 1e300) if self.information > 0 else 1.0

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if beta == np.inf:
            return lossless_code(self._lossless)
        if self.data.size > 1 and self.divergence.rounding(self.data.points, beta) > _MOST_LOST:
            raise ValueError(
                f"at beta={beta:g}, phi and grad lose too many digits on these points: remove any "
                "affine term from phi, rescale the points, or lower beta"
            )
        if beta * self.information < 1e-200:
            code = self.certify(Law(np.ones(1), self.data.mean[None]), beta, prove=False)
            return replace(code, alphabet="exact")
        self.check_slope(beta)
        # On a domain's edge infinities are right, and a trial step that breaks down is rejected.
        with one_blas_thread(), np.errstate(all="ignore"):
            return self._generate(beta, start, self.effort if prove else 0.0)

    def check_slope(self, beta: float) -> None:
        check_atoms(self._centred.condenser.length(beta) / 3, f"beta={beta:g}")

    def check_rate(self, rate: float) -> None:
        """Refuse a rate below the lossless one that takes too many atoms: k of them give log k."""
        marginal = self._lossless.marginal
        if rate < -(marginal @ np.log(marginal)) - self.tol:
            check_atoms(np.exp(rate), f"a rate of {rate / np.log(2):.4g} bits")

    def start_between(self, beta: float, low: Code, high: Code) -> Code:
        return richer_start(beta, low, high) or super().start_between(beta, low, high)

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        marginal = np.concatenate([(1 - share) * first.marginal, share * second.marginal])
        atoms = np.concatenate([first.atoms, second.atoms])
        return merged(self.divergence, Law(marginal, atoms), 1e-12 / beta)

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        effort = self.effort if prove and 0 < beta < np.inf else 0.0
        return certify_free(self.data, [law.sorted()], [beta], self.tol, effort=effort)[0].code

    def channel(self, code: Code) -> Floats:
        return channel_at(code.law, code.beta, self.points, self.divergence, self.scales)

    def coordinates(self, beta: float) -> Coordinates:
        """Those in which to search at slopes up to ``beta``."""
        data = self.data
        is_few = isinstance(self.divergence, Squared) and 1 < data.size < min(data.dimension, 100)
        return self._spanned if is_few and rounding.may_rotate(data, beta) else self._centred

    def _generate(self, beta: float, start: Code | None, effort: float) -> Code:
        tol, exact, must_prove = self.tol, self.exact and self.is_provable, effort > 0
        width = WIDTH * min(tol / 1e-8, 1.0) ** 0.1  # condensing errs by its tenth power
        view, n_steps = self.coordinates(beta), 0
        data = view.condenser.for_search(beta, width)
        law = None
        if start is not None and _is_near(start, beta, data.dimension):
            law = Law(start.marginal, view.inward(start.atoms))
        elif data.dimension == 1 and data.scales is not None and data.size > 3000:
            coarse = first_fit(binned(data, beta), beta, None)
            law = search(coarse, 1e-6, self.max_iter, is_near=False).fit.law
        fit, is_near = first_fit(data, beta, law, exact=exact), law is not None
        for attempt in range(_PROOFS):
            found = search(fit, tol, self.max_iter - n_steps, is_near=is_near, exact=exact)
            fit, n_steps, is_near = found.fit, n_steps + found.n_steps, True
            law = Law(fit.marginal, view.outward(fit.atoms)).sorted()
            goes_on = n_steps < self.max_iter and attempt < _PROOFS - 1
            (proof,) = certify_free(
                self.data, [law], [beta], tol, effort=effort, stop_at_peak=goes_on
            )
            code, effort, places = proof.code, effort - proof.spent, view.inward(proof.peaks)
            is_proven = code.gap <= tol
            if not (goes_on and len(places) and (is_proven or proof.heights.max() > 0.8 * tol)):
                break
            # A peak too low to matter to the gap may still show that an atom is missing.
            low = 10 * fit.residual + 100 * fit.noise if found.is_exact else np.inf
            if is_proven and proof.heights.max() < low / 2:
                break
            peaks = Peaks(places, tilt(fit.data, beta, fit.dual, places).heights)
            if len((peaks := peaks.above(low if is_proven else tol / 2)).heights) and effort > 0:
                fit = with_peaks(fit, peaks)
            elif is_proven:
                break
            elif fit.data.size < self.data.size:  # the peak is an error of the condensed points
                fit = Fit(view.condenser.for_search(beta, width := width / 2), beta, fit.law)
            else:  # or of rounding the atoms, when no double is near enough to the best
                code = certify_free(self.data, [law], [beta], tol, effort=effort)[0].code
                break
        is_exact = found.is_exact and (code.gap <= tol or not must_prove)
        alphabet = "exact" if is_exact else "stand-in"
        return replace(code, n_iter=n_steps, converged=n_steps < self.max_iter, alphabet=alphabet)

    @cached_property
    def _spanned(self) -> Coordinates:
        return spanned(self.data)

    @cached_property
    def is_provable(self) -> bool:
        """Whether the points spread in few enough dimensions for a proof to be likely."""
        return self.data.dimension <= 40 or can_search(self.data)

    @cached_property
    def _lossless(self) -> Law:
        data = self.data
        if self.scales is not None:
            data = WeightedPoints.distinct(data.points, data.weights, self.divergence)
        return Law(data.weights, data.points)


def richer_start(beta: float, low: Code, high: Code) -> Code | None:
    """``high``, if it is near and has more atoms: they are dropped faster than they are found."""
    return high if high.beta <= _WARM * beta and len(high.atoms) > len(low.atoms) else None


def _is_near(start: Code, beta: float, dimension: int) -> bool:
    """Whether ``start`` is the better first law. On a line, not if it lacks several atoms."""
    if not beta / _WARM <= start.beta <= beta * _WARM:
        return False
    return dimension > 1 or len(start.marginal) * ((beta / start.beta) ** 0.5 - 1) <= 1
