"""The kernel K = exp(−βd) as a linear map, dense or banded, and its Newton systems."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided
from scipy.linalg import blas, lapack

from ratedist.certificate.alphabet import gap_from
from ratedist.core.matrix import row_blocks
from ratedist.support.arrays import Floats, Integers
from ratedist.support.progress import track

Solver: TypeAlias = Callable[[Floats], Floats]

_NEGLIGIBLE = 1e-18  # dropping less than this lowers Z, and raises c by at most n times as much
_BAND_ROWS = 64
_RIDGES = [10.0**power for power in range(-15, 2, 2)]


class Kernel(Protocol):
    """What the solvers need of a kernel of shape (n, m)."""

    def matvec(self, q: Floats) -> Floats:
        """K·q."""

    def rmatvec(self, u: Floats) -> Floats:
        """Kᵀ·u."""

    def factor(self, roots: Floats, extra: Floats) -> Solver:
        """Solve with Kᵀ·diag(roots²)·K + diag(extra); an infinite extra holds its unknown at 0."""


def gap_of(kernel: Kernel, p: Floats, q: Floats) -> float:
    """log max c for ``q``, once it is scaled to sum to 1: it tells a solver when to stop."""
    return float(gap_from(kernel.rmatvec(p / kernel.matvec(q)) * q.sum()))


def shown_steps(steps: int, name: str, entries: int) -> Iterable[int]:
    """``range(steps)``, with a progress bar if a kernel of so many entries can take seconds."""
    return track(range(steps), name, total=0) if entries > 2_000_000 else range(steps)


def gram_factor(rows: Floats, *, ridge: float = 0.0, extra: float = 0.0) -> Floats:
    """The lower factor of rows·rowsᵀ, its diagonal raised by ``extra`` and the share ``ridge``."""
    gram = blas.dsyrk(1.0, rows.T, trans=1, lower=1)
    return _cholesky(lapack.dpotrf, gram, _diagonal(gram), extra, ridge)


def _diagonal(matrix: Floats) -> Floats:
    """A view of the diagonal of a matrix that is stored by columns."""
    return matrix.T.ravel()[:: len(matrix) + 1]


def _cholesky(
    routine: Callable[..., tuple[Floats, int]],
    gram: Floats,
    diagonal: Floats,
    extra: Floats | float,
    ridge: float = 0.0,
) -> Floats:
    """Add ``extra`` to the ``diagonal``, a view of the matrix, and factorise by LAPACK's routine.

    Twin columns make a Gram matrix singular, so the diagonal is inflated as little as works.
    """
    diagonal += extra
    for inflation in _RIDGES:
        diagonal *= 1 + ridge + inflation
        factor, failed = routine(gram, lower=1)
        if not failed:
            return factor
    raise np.linalg.LinAlgError("the Newton system is not positive definite")


class Dense(Kernel):
    """The kernel as it is."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    def matvec(self, q: Floats) -> Floats:
        return self.values @ q

    def rmatvec(self, u: Floats) -> Floats:
        return u @ self.values

    def factor(self, roots: Floats, extra: Floats) -> Solver:
        n, m = self.values.shape
        if m > max(2 * n, 200):
            return self._by_rows(roots, extra)
        free, gram = np.isfinite(extra), np.zeros((m, m), order="F")
        for rows in row_blocks(n, m, least=256):
            scaled = self.values[rows] * roots[rows, None]
            scaled[:, ~free] = 0.0
            gram = blas.dsyrk(1.0, scaled.T, beta=1.0, c=gram, lower=1, overwrite_c=1)
        factor = _cholesky(lapack.dpotrf, gram, _diagonal(gram), np.where(free, extra, 1.0))
        return lambda b: _solved(factor, b * free)

    def _by_rows(self, roots: Floats, extra: Floats) -> Solver:
        """Woodbury's identity leaves a system of n equations. It divides by the diagonal term."""
        scale = (extra + 1e-13 * self.rmatvec(roots**2) + 1e-100) ** -0.5
        scaled = self.values * scale
        scaled *= roots[:, None]
        factor = gram_factor(scaled, extra=1.0)
        return lambda b: scale * (scale * b - _solved(factor, scaled @ (scale * b)) @ scaled)


def _solved(factor: Floats, b: Floats) -> Floats:
    return np.asarray(blas.dtrsv(factor, blas.dtrsv(factor, b, lower=1), lower=1, trans=1))


class Banded(Kernel):
    """A kernel whose runs of rows each reach only a window of columns."""

    def __init__(self, kernel: Floats, firsts: Integers, width: int) -> None:
        self.n, self.m = kernel.shape
        self.width = width
        self.firsts = np.minimum(firsts, self.m - width)
        self.windows = self.firsts[:, None] + np.arange(width)
        self.blocks = np.zeros((len(firsts), _BAND_ROWS, width))
        for i, first in enumerate(self.firsts):
            rows = kernel[i * _BAND_ROWS : (i + 1) * _BAND_ROWS, first : first + width]
            self.blocks[i, : len(rows)] = rows

    def _by_block(self, u: Floats) -> Floats:
        padded = np.zeros(self.blocks.shape[:2])
        padded.ravel()[: self.n] = u
        return padded

    def matvec(self, q: Floats) -> Floats:
        return np.asarray((self.blocks @ q[self.windows, None]).ravel()[: self.n])

    def rmatvec(self, u: Floats) -> Floats:
        parts = self._by_block(u)[:, None] @ self.blocks
        return np.asarray(np.bincount(self.windows.ravel(), parts.ravel(), self.m), float)

    def factor(self, roots: Floats, extra: Floats) -> Solver:
        width, free = self.width, np.isfinite(extra)
        scaled = self.blocks * self._by_block(roots)[:, :, None]
        if not free.all():
            scaled *= free[self.windows][:, None, :]
        band = np.zeros((width + 1, self.m), order="F")
        # In LAPACK's band storage, entry (i, j) of the matrix lies at offset i + j·width.
        square = as_strided(band, (self.m, self.m), (band.itemsize, band.itemsize * width))
        for first, block in zip(self.firsts, scaled, strict=True):
            window = slice(first, first + width)
            square[window, window] += blas.dsyrk(1.0, block.T, lower=1)
        factor = _cholesky(lapack.dpbtrf, band, band[0], np.where(free, extra, 1.0))
        return lambda b: lapack.dpbtrs(factor, b * free, lower=1)[0]


def as_kernel(values: Floats) -> Dense | Banded:
    """The cheaper form of a kernel."""
    n, m = values.shape
    firsts, width = [], 0
    for first in range(0, n, _BAND_ROWS):
        reached = np.flatnonzero(values[first : first + _BAND_ROWS].max(axis=0) > _NEGLIGIBLE)
        firsts.append(reached[0])
        width = max(width, reached[-1] + 1 - reached[0])
        if width > min(0.6 * m, n) or m < 2 * _BAND_ROWS:
            return Dense(values)
    return Banded(values, np.array(firsts), width)
