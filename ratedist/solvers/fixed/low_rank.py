"""Smooth kernels have low numerical rank, so their Newton systems cost (n + m)·rank²."""

import numpy as np
from scipy.linalg import blas

from ratedist.solvers.fixed.kernels import Kernel, Solver, cholesky, cholesky_factor, gram
from ratedist.support.arrays import Floats

ERROR = 2e-14  # allowed in products with the kernel
_COARSE = 1e-11  # allowed in its Newton systems, whose errors the next step corrects
_SHARE = 1e-3  # and more is allowed while it is this small beside their diagonal term
_DAMPING = 1e-13  # Woodbury's identity divides by the diagonal term
_NEIGHBOURS = 24


class LowRank(Kernel):
    """One kernel as leftᵀ·right, with the largest of its terms' ``sizes`` first."""

    def __init__(self, left: Floats, right: Floats, sizes: Floats) -> None:
        self.left, self.right, self.rank = left, right, len(left)
        self.errors = np.maximum.accumulate(sizes[::-1])[::-1]  # of stopping before each term

    @classmethod
    def of(cls, values: Floats) -> "LowRank":
        """A kernel with few rows, as it is."""
        return cls(np.eye(len(values)), values, np.full(len(values), np.inf))

    def mix(self, q: Floats) -> Floats:
        return (q @ self.right.T) @ self.left

    def pull(self, u: Floats) -> Floats:
        return (u @ self.left.T) @ self.right

    def factor(self, roots: Floats, extra: Floats) -> Solver:
        """By Woodbury's identity, on as many terms as this system needs."""
        scale = (extra + _DAMPING * np.abs(self.pull(roots**2)) + 1e-100) ** -0.5
        allowed = max(_SHARE / (roots.max() * scale.max()), _COARSE)
        terms = max(np.count_nonzero(self.errors > allowed), 1)
        half = cholesky_factor(blas.dsyrk(1.0, (self.left[:terms] * roots).T, trans=1, lower=1), 0)
        tall = blas.dtrmm(1.0, half, (self.right[:terms] * scale).T, side=1, lower=1, overwrite_b=1)
        core = cholesky(blas.dsyrk(1.0, tall, trans=1, lower=1), 1.0)
        return lambda b: scale * (scale * b - tall @ core((scale * b)[0] @ tall))


def compress(values: Floats, limit: int) -> LowRank | None:
    """Cross approximation of a kernel, or None if its rank reaches ``limit``.

    The error's product with a fixed pseudo-random vector shows which row is the worst.
    """
    n, m = values.shape
    probe = np.random.default_rng(0).standard_normal(m)
    error = values @ probe
    error, probe = error / np.abs(error).max(), probe / np.abs(error).max()
    left, right, sizes = np.empty((limit, n)), np.empty((limit, m)), np.empty(limit)
    for k in range(limit):
        i = np.abs(error).argmax()
        row = values[i] - left[:k, i] @ right[:k]
        j = np.abs(row).argmax()
        sizes[k] = abs(error[i])
        if sizes[k] < ERROR or row[j] == 0:
            return LowRank(left[:k], right[:k], sizes[:k])
        left[k], right[k] = (values[:, j] - right[:k, j] @ left[:k]) / row[j], row
        error -= left[k] * (row @ probe)
    return None


def is_smooth(values: Floats, row: int) -> bool:
    """Whether the columns nearest to a row are nearly dependent, as on a fine grid."""
    nearest = np.argsort(-values[row], kind="stable")[:_NEIGHBOURS]
    sizes = np.linalg.eigvalsh(gram(values[:, nearest], np.ones(len(values))))
    return bool(sizes[0] < 1e-7 * sizes[-1])
