"""A pmf with a matrix of distortions, and its kernel K = exp(−βd), for which Z = Kq."""

import numpy as np

from ratedist.core.evaluation import ChannelSums, Evaluation, Law
from ratedist.support.arrays import Floats, blocks

BLOCK = 1 << 16  # entries handled at a time, so that they stay in the cache
_CUT = 320.0  # exp(−320)² is still a normal number; subnormal arithmetic is very slow
_LEAST_Z = 1e-300


class DistortionMatrix:
    """Positive ``weights``, and ``distortions`` of shape (n, m) with a finite entry in each row."""

    def __init__(self, weights: Floats, distortions: Floats) -> None:
        self.weights, self.least = weights, distortions.min(axis=1)
        self.least_distortion = float(weights @ self.least)
        self.excess = distortions - self.least[:, None] if self.least.any() else distortions
        forbidden = np.isinf(self.excess)
        self.finite = np.where(forbidden, 0.0, self.excess) if forbidden.any() else self.excess
        self._latest = np.nan, self.excess

    def kernel(self, beta: float) -> Floats:
        """exp(−β·excess). The latest is kept, since a solver and its certificate both need it."""
        latest = self._latest
        if latest[0] != beta:
            latest = self._latest = beta, exponentiate(self.excess, beta)
        return latest[1]

    def channel_sums(self, law: Law, beta: float) -> ChannelSums:
        output, used = np.zeros(len(law.marginal)), law.marginal.nonzero()[0]
        # Gathering the columns in use pays only on a fine alphabet, where they are few.
        columns = used if 12 * len(used) < len(output) else slice(None)
        kernel, finite = self.kernel(beta)[:, columns], self.finite[:, columns]
        q = law.marginal[columns]
        z = np.maximum(kernel @ q, _LEAST_Z)
        ratios = self.weights / z
        runs = row_blocks(len(kernel), len(q) or 1)
        excess = sum(ratios[rows] @ ((kernel[rows] * finite[rows]) @ q) for rows in runs)
        output[columns] = q * (ratios @ kernel)
        return ChannelSums(self.least, np.log(z), float(excess), output)

    def c(self, evaluation: Evaluation) -> Floats:
        """c at every letter; infinite if the law leaves some row with nothing in reach."""
        z, kernel = np.exp(evaluation.sums.log_z), self.kernel(evaluation.beta)
        if z.min() < 2 * _LEAST_Z:
            return np.full(kernel.shape[1], np.inf)
        return np.asarray((self.weights / z) @ kernel)


def c_of(kernel: Floats, p: Floats, q: Floats) -> Floats:
    """c at every letter, for a marginal ``q``."""
    return np.asarray((p / (kernel @ q)) @ kernel)


def row_blocks(n: int, m: int, least: int = 1) -> list[slice]:
    """Split the rows of an (n, m) matrix into cache-sized runs of at least ``least`` rows."""
    return list(blocks(n, max(BLOCK // m, least)))


def exponentiate(excess: Floats, beta: float) -> Floats:
    """exp(−β·excess) for β in [0, ∞]; an infinite excess always gives 0."""
    if beta in (0, np.inf):
        return (excess == 0 if beta else np.isfinite(excess)).astype(float)
    kernel = np.empty(excess.shape)
    for rows in row_blocks(*excess.shape):
        with np.errstate(over="ignore"):
            block = np.multiply(excess[rows], -beta, out=kernel[rows])
        is_cut = block.min() < -_CUT
        np.exp(block.clip(-_CUT, 0.0, out=block) if is_cut else block, out=block)
        if is_cut:  # entries at the cut become exact zeros
            np.subtract(block, 2 * np.exp(-_CUT), out=block).clip(0.0, 1.0, out=block)
    return kernel
