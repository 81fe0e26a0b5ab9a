"""Absolute error on points of a line that are their own alphabet, with no matrix.

Both a step of the solver and the certificate take time linear in the number of points.
"""

import math
from dataclasses import replace

import numpy as np

from ratedist.certificate.alphabet import certify_on_alphabet
from ratedist.certificate.analytic import lossless_code
from ratedist.certificate.code import Code
from ratedist.core.absolute import AbsoluteError
from ratedist.core.channels import channel_at
from ratedist.core.evaluation import Law
from ratedist.geometry.distortion import Absolute
from ratedist.solvers.fixed.laplace import laplace_weights
from ratedist.solvers.problem import Problem
from ratedist.support.arrays import Floats


class AbsoluteProblem(Problem):
    """Distinct ``letters`` of shape (n, 1), in any order, whose weights ``p`` may be zero."""

    def __init__(self, letters: Floats, p: Floats, *, tol: float, max_iter: int | None) -> None:
        self.letters, self.p, self.tol, self.max_iter = letters, p, tol, max_iter or 100
        self.source = AbsoluteError(letters[:, 0], p)
        order = np.argsort(letters[:, 0])
        self._used = order[p[order] > 0]
        median = self._used[np.searchsorted(np.cumsum(p[self._used]), 0.5)]
        deviation = float(p @ np.abs(letters[:, 0] - letters[median, 0]))
        self.least_distortion, self.typical_beta = 0.0, 1.5 / (deviation or 1.0)

    def solve(self, beta: float, start: Code | None = None, *, prove: bool = True) -> Code:
        if beta == math.inf:
            return lossless_code(Law(self.p, self.letters))
        x, p, q = self.letters[self._used, 0], self.p[self._used], np.zeros(len(self.p))
        with np.errstate(all="ignore"):  # a step that breaks down is not kept
            q[self._used], n_iter = laplace_weights(x, beta, p, self.tol / 2, self.max_iter)
        return replace(self.certify(Law(q / q.sum(), self.letters), beta), n_iter=n_iter)

    def mix(self, first: Law, second: Law, share: float, beta: float) -> Law:
        atoms, index = np.unique(np.append(first.atoms, second.atoms), return_inverse=True)
        if np.array_equal(first.atoms, second.atoms):
            return super().mix(first, second, share, beta)
        marginal = np.append((1 - share) * first.marginal, share * second.marginal)
        return Law(np.bincount(index, marginal).astype(float), atoms[:, None])

    def certify(self, law: Law, beta: float, *, prove: bool = True) -> Code:
        code = certify_on_alphabet(self.source, law, beta)
        converged = code.gap <= self.tol
        return replace(code, converged=converged, alphabet="exact" if converged else "stand-in")

    def channel(self, code: Code) -> Floats:
        return channel_at(code.law, code.beta, self.letters, Absolute())
