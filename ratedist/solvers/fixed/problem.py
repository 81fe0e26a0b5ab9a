"""The problem on a fixed reproduction alphabet, where it is convex."""

import math
from dataclasses import replace

import numpy as np

from ratedist.certificate.alphabet import certify_on_alphabet
from ratedist.certificate.code import Code
from ratedist.core.channels import MAX_ENTRIES, channel_from
from ratedist.core.evaluation import Law
from ratedist.core.matrix import DistortionMatrix, c_of
from ratedist.solvers.fixed.blahut_arimoto import blahut_arimoto
from ratedist.solvers.fixed.convex import LARGEST_CONVEX, marginal_form
from ratedist.solvers.fixed.newton import FEW_LETTERS
from ratedist.solvers.fixed.weights import optimal_weights
from ratedist.solvers.fixed.zero_rate import least_rate_weights, one_letter_is_optimal
from ratedist.solvers.problem import Problem
from ratedist.support.arguments import as_choice
from ratedist.support.arrays import Floats
from ratedist.support.threads import one_blas_thread

METHODS = ("auto", "blahut-arimoto", "convex")

_NEARLY_FLAT = 1e-5  # below this β·d, the zero-rate end is the best place to start
_WORTH_A_WORKER = 5_000_000  # kernel entries; a run of fewer is over before a process has started
_SETTLED = 1e-12  # a gap that is rounding alone


def check_size(n: int, m: int) -> None:
    """Refuse a distortion matrix that is too large, before it is built."""
    if n * m > MAX_ENTRIES:
        raise ValueError(
            f"{n:,} source points × {m:,} reproduction letters is more than the limit of "
            f"{MAX_ENTRIES:,} entries; use fewer letters, or bin the source"
        )


class FixedProblem(Problem):
    """A pmf ``p`` and a matrix of ``distortions``, of shape (n, m), which may hold +∞.

    ``letters``, of shape (m, d), are the points that the columns stand for, if any.
    """

    def __init__(
        self,
        p: Floats,
        distortions: Floats,
        *,
        letters: Floats | None = None,
        method: str = "auto",
        tol: float,
        max_iter: int | None = None,
    ) -> None:
        check_size(*distortions.shape)
        self.p, self.distortions = p, distortions
        self.letters = (
            np.arange(distortions.shape[1], dtype=float)[:, None] if letters is None else letters
        )
        self.method = as_choice(method, "method", METHODS)
        self.tol, self.max_iter = tol, max_iter
        self.run_length = max(self.run_length, _WORTH_A_WORKER // distortions.size)
        if method == "convex" and distortions.size > LARGEST_CONVEX:
            raise ValueError(
                f"method='convex' takes at most {LARGEST_CONVEX:,} distortions, not "
                f"{distortions.size:,}; use method='auto'"
            )

        used = p > 0
        if (stranded := used & np.isinf(distortions.min(axis=1))).any():
            raise ValueError(
                f"source letter {stranded.argmax()} has infinite distortion to every reproduction "
                "letter, so no code exists; add a letter that can reproduce it"
            )
        self.matrix = matrix = DistortionMatrix(
            p[used], distortions if used.all() else distortions[used]
        )
        self.least_distortion = matrix.least_distortion
        means = matrix.weights @ matrix.excess
        self._single = int(means.argmin())  # the best code of rate 0
        self._most_distortion = self.least_distortion + float(means[self._single])
        self._has_zero_rate = bool(np.isfinite(means[self._single]))
        spread = means[self._single] if self._has_zero_rate else 0.0
        spread = spread or matrix.weights @ matrix.finite.max(axis=1)
        self.typical_beta = 1 / max(float(spread), 1e-300) if spread else 1.0
        # Letters on a line are solved in rising order, in which the kernel is banded.
        is_shuffled = self.letters.shape[1] == 1 and (np.diff(self.letters[:, 0]) < 0).any()
        self._order = np.argsort(self.letters[:, 0]) if is_shuffled else slice(None)

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        """Minimise F at one slope. The proof costs nothing here, so it is always made."""
        with one_blas_thread():
            q, n_iter, history = self._propose(beta, None if start is None else start.marginal)
            code = self._code(q, beta, n_iter, history)
            if history is None and code.distortion > self._most_distortion:
                # At a gentle slope a loose gap allows this, but one letter does better at rate 0.
                single = self._code(self._one_letter(), beta, n_iter)
                return single if single.gap <= self.tol else code
            return code

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        return self._code(law.marginal, beta)

    def _code(self, q: Floats, beta: float, n_iter: int = 0, history: Floats | None = None) -> Code:
        code = certify_on_alphabet(self.matrix, Law(q, self.letters), beta)
        alphabet = "exact" if self._is_settled(code) else "stand-in"
        return replace(
            code, converged=code.gap <= self.tol, alphabet=alphabet, n_iter=n_iter, history=history
        )

    def channel(self, code: Code) -> Floats:
        return channel_from(code.beta, code.marginal, self.distortions)

    def _one_letter(self) -> Floats:
        """The weights of the best code of rate 0."""
        return np.asarray(np.eye(1, len(self.letters), self._single)[0])

    def _is_settled(self, code: Code) -> bool:
        """Whether the letters in use are known. On a fine grid, many sets of them all but tie."""
        if len(code.marginal) <= FEW_LETTERS or code.beta in (0, math.inf):
            return code.gap <= min(self.tol, 1e3 * _SETTLED)
        if code.gap > min(self.tol, _SETTLED):
            return False
        c = c_of(self.matrix.kernel(code.beta), self.matrix.weights, code.marginal)
        return bool(c.max(where=code.marginal == 0, initial=0.0) < 1 - 1e3 * _SETTLED)

    def _propose(self, beta: float, start: Floats | None) -> tuple[Floats, int, Floats | None]:
        """The weights by the chosen method, its number of steps, and its bounds at each."""
        kernel, p, n_iter = self.matrix.kernel(beta), self.matrix.weights, 0
        single = self._one_letter() if one_letter_is_optimal(kernel, p, self._single) else None
        if self.method == "blahut-arimoto" and 0 < beta < math.inf:
            q, history = blahut_arimoto(kernel, p, self.tol, self.max_iter, single)
            return q, len(history), history + beta * self.least_distortion
        if single is not None:
            return single, 0, None
        if not self._has_zero_rate and beta * float(self.matrix.finite.max()) <= _NEARLY_FLAT:
            start = least_rate_weights(self.matrix.excess, p)
        elif self.method == "convex":
            # By itself cvxpy's gap is about 1e-5, so its answer is only the start.
            start, finished, n_iter = marginal_form(kernel, p, self.max_iter)
            if start is None:
                raise ValueError("cvxpy broke down on this problem; use method='auto'")
            if not finished and self.max_iter:
                return start, n_iter, None
        order, q = self._order, np.empty(kernel.shape[1])
        start = None if start is None else start[order]
        q[order], more = optimal_weights(kernel[:, order], p, self.tol, self.max_iter, start)
        return q, n_iter + more, None
