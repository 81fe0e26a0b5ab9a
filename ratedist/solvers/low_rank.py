"""Smooth kernels have low numerical rank, so their Newton systems cost (n + m)·rank²."""

import numpy as np
from scipy.linalg import blas

from ratedist.solvers.kernels import Kernel, Solver, cholesky, cholesky_factor, gram
from ratedist.support.arrays import Floats

ERROR = 2e-14  # allowed in products with the kernel
_COARSE = 1e-11  # allowed in its Newton systems, whose errors the next step corrects
_DAMPING = 1e-13  # Woodbury's identity divides by the diagonal term
_NEIGHBOURS = 24


class LowRank(Kernel):
    """One kernel as leftᵀ·right, largest terms first. Solves by Woodbury's identity."""

    def __init__(self, left: Floats, right: Floats, leading: int) -> None:
        self.rank = len(left)
        self.left, self.right = left, right
        self.leading_left = np.ascontiguousarray(left[:leading].T)
        self.leading_right = right[:leading]

    @classmethod
    def of(cls, values: Floats) -> "LowRank":
        """A kernel with few rows, as it is."""
        return cls(np.eye(len(values)), values, len(values))

    def mix(self, q: Floats) -> Floats:
        return (q @ self.right.T) @ self.left

    def pull(self, u: Floats) -> Floats:
        return (u @ self.left.T) @ self.right

    def factor(self, roots: Floats, extra: Floats) -> Solver:
        scale = (extra + _DAMPING * np.abs(self.pull(roots**2)) + 1e-100) ** -0.5
        half = cholesky_factor(gram(self.leading_left, roots[0]), 0.0)
        tall = blas.dtrmm(1.0, half, (self.leading_right * scale).T, side=1, lower=1, overwrite_b=1)
        core = cholesky(blas.dsyrk(1.0, tall, trans=1, lower=1), 1.0)
        return lambda b: scale * (scale * b - tall @ core((scale * b)[0] @ tall))


def compress(values: Floats, limit: int) -> LowRank | None:
    """Cross approximation of a kernel, or None if its rank exceeds ``limit``.

    The error's product with a fixed pseudo-random vector shows which row is the worst.
    """
    n, m = values.shape
    probe = np.random.default_rng(0).standard_normal(m)
    error = values @ probe
    left, right = np.empty((limit, n)), np.empty((limit, m))
    scale, leading = np.linalg.norm(probe * values[0]) + np.abs(error).max(), 0
    for k in range(limit + 1):
        i = np.abs(error).argmax()
        row = values[i] - left[:k, i] @ right[:k]
        j = np.abs(row).argmax()
        if abs(error[i]) < ERROR * scale or row[j] == 0:
            return LowRank(left[:k], right[:k], leading)
        if k == limit:
            break
        leading = k + 1 if abs(error[i]) > _COARSE * scale else leading
        left[k], right[k] = (values[:, j] - right[:k, j] @ left[:k]) / row[j], row
        error -= left[k] * (row @ probe)
    return None


def is_smooth(values: Floats, row: int) -> bool:
    """Whether the columns nearest to a row are nearly dependent, as on a fine grid."""
    nearest = np.argsort(-values[row], kind="stable")[:_NEIGHBOURS]
    sizes = np.linalg.eigvalsh(gram(values[:, nearest], np.ones(len(values))))
    return bool(sizes[0] < 1e-7 * sizes[-1])
