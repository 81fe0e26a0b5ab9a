"""Operating points that a formula gives, or adds to: those that no sum over a channel can.

These are the lossless code, independent parts, a normal vector, and what a quadrature leaves out
of a distribution.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from ratedist.core.entropy import entropy
from ratedist.core.evaluation import Law, OperatingPoint
from ratedist.support.arrays import Floats

if TYPE_CHECKING:  # it loads SciPy, which a first curve does without
    from ratedist.sources.tails import Tails


def lossless(source: Law, rate: float | None = None) -> OperatingPoint:
    """X̂ = X, whose rate is H(X). Give that ``rate`` if ``source`` lists only some points."""
    rate = entropy(source.marginal) if rate is None else rate
    return OperatingPoint.of(source, math.inf, rate, 0.0)


def at_zero_rate(law: Law, beta: float, distortion: float) -> OperatingPoint:
    """Points that all go to one atom, at this mean ``distortion``."""
    return OperatingPoint.of(law, beta, 0.0, distortion)


def weighted_sum(
    parts: Sequence[OperatingPoint], weights: Sequence[float], law: Law
) -> OperatingPoint:
    """Independent parts, each coded by itself at one slope. ``law`` is their joint law."""
    (beta,) = {part.beta for part in parts}
    rate = distortion = objective = 0.0
    for weight, part in zip(weights, parts, strict=True):
        if weight:
            rate += weight * part.rate
            distortion += weight * part.distortion
            objective += weight * part.objective
    return OperatingPoint(law, beta, rate, distortion, objective)


def normal(source: Floats, reproduction: Floats, beta: float, law: Law) -> OperatingPoint:
    """Squared error between centred normal vectors, given the variances of their coordinates.

    For variances s and v, the channel is Y = gX + N(0, v/(1 + 2βv)), with g = 2βv/(1 + 2βv).
    """
    ratios, signal_to_noise = 2 * beta * source, 2 * beta * reproduction
    rest = 1 / (1 + signal_to_noise)  # 1 − g
    rate = float(np.log1p(signal_to_noise * rest * ratios).sum() / 2)
    distortion = float(((rest * source + reproduction) * rest).sum())
    objective = float((np.log1p(signal_to_noise) + ratios * rest).sum() / 2)
    return OperatingPoint(law, beta, rate, distortion, objective)


def of_intervals(
    law: Law, beta: float, masses: Floats, spreads: Floats, power: int
) -> OperatingPoint:
    """The share of intervals that a quadrature holds as one point each, at their worst.

    ``spreads`` are their mean distortions from those points. Each is coded as the hardest source of
    that spread would be under the distortion |x − y|^power.
    """
    rate = float(masses @ np.log(np.maximum(power * beta * spreads, 1))) / power
    distortion = float(masses @ np.minimum(spreads, 1 / (power * beta)))
    return OperatingPoint.of(law, beta, rate, distortion)


def of_tails(law: Law, beta: float, tails: Tails) -> OperatingPoint:
    """The share of long tails, as `sources.tails` derives it, with their atoms beside the law's."""
    log_sizes, energies = tails.line.kernel_size(tails.x, beta)  # −log f, and E βd
    rate = tails.entropy - float(tails.weights @ (log_sizes + energies))
    whole = tails.beside(law.atoms[:, 0], law.marginal, beta)
    distortion = float(tails.weights @ energies) / beta
    return OperatingPoint.of(Law(whole.weights, whole.rows), beta, rate, distortion)
