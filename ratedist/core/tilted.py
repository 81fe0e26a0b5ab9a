"""The tilted information j(x) = −log Z(x) − βD: what one source letter adds to the rate.

Its mean is the rate, and its variance is the dispersion V. Blocks of n letters whose distortion may
pass D with probability ε need a rate of about R + √(V/n)·Q⁻¹(ε). See Kostina and Verdú,
"Fixed-length lossy compression in the finite blocklength regime" (2012).

A slope may be infinite, and the terms that it multiplies may cancel in a sum over parts. So j is
built from pairs, along the last axis: a finite term, and the coefficient of ∞.
"""

from collections.abc import Iterable

import numpy as np

from ratedist.core.evaluation import Law
from ratedist.core.matrix import DistortionMatrix
from ratedist.support.arrays import Floats


def tilts(p: Floats, distortions: Iterable[Floats], law: Law, beta: float) -> Floats:
    """The pairs of j(x) less its mean, from blocks of rows of the distortions to the atoms."""
    used = law.marginal > 0
    few, least, log_z = Law(law.marginal[used], law.atoms[used]), [], []
    with np.errstate(invalid="ignore"):  # a point of weight 0 may have no atom in reach
        for block in distortions:
            sums = DistortionMatrix(np.ones(len(block)), block[:, used]).channel_sums(few, beta)
            least.append(sums.least)
            log_z.append(sums.log_z)
    return centred(np.concatenate(least), p, beta) - centred(np.concatenate(log_z), p)


def centred(values: Floats, p: Floats, slope: float = 1.0) -> Floats:
    """The pairs of slope·(values − their mean). Differences of rounding count as 0."""
    mean = p[p > 0] @ values[p > 0]
    differs = np.isfinite(values) & (np.abs(values - mean) > 1e-14 * abs(mean))
    return np.outer(np.where(differs, values - mean, 0.0), [slope, 0] if slope < np.inf else [0, 1])


def resolved(pairs: Floats) -> Floats:
    """The number that each pair stands for."""
    finite, infinite = pairs[..., 0], pairs[..., 1]
    has_cancelled = np.abs(infinite) <= 1e-14 * np.abs(infinite).max()
    return np.where(has_cancelled, finite, np.copysign(np.inf, infinite))


def variance(values: Floats, p: Floats) -> float:
    """The variance under ``p``; infinite if any value that occurs is."""
    is_finite = np.isfinite(values[p > 0]).all()
    return float(p @ centred(values, p)[:, 0] ** 2) if is_finite else np.inf
