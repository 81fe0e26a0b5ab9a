"""Allowances for rounding. The certificates work in double precision, and add these to a bound.

An error of at most e in every exponent moves the log of a sum of exponentials by at most e. So
each allowance is the size of the terms that are added in an exponent, times a few units in the
last place. They are estimates of that error, not enclosures of it.
"""

import math
from typing import TypeVar

import numpy as np

from ratedist.core.points import WeightedPoints
from ratedist.support.arrays import Floats

Size = TypeVar("Size", float, Floats)

ULPS = 2 * float(np.finfo(float).eps)  # the relative error allowed to a short sum of products
# Far from the points, βd and the amount taken off it are both huge, and each has 11 good digits.
INFLATION = 1 + 1e-10
UNRESOLVED = 1e-9  # numbers this close, for their size, have a midpoint that rounding spoils
_GAUSS_ROUNDINGS = 100  # between a bin's points and the weights of its Gauss rule
_RECOMPUTED = 2e4  # past this size of βd, the kernel recomputes the entries that would cancel


def of_kernel(data: WeightedPoints, beta: float) -> float:
    """The error of F and of log c: that of βd, and the digits that a user's generator loses."""
    own = data.divergence.rounding(data.points, beta * data.largest_scale)
    return ULPS * (4 + min(data.span(beta), _RECOMPUTED)) + own


def of_rotation(data: WeightedPoints, beta: float) -> float:
    """The error of log c when the points are rotated: each moves by ULPS·√span kernel widths."""
    return float(8 * ULPS * data.span(beta) ** 0.5)


def of_condensing(nodes: WeightedPoints, beta: float) -> float:
    """The error of log c on the nodes of a line: that of their weights, and of their places.

    A place is rounded in proportion to its distance from 0, which is counted in kernel widths.
    """
    x = nodes.points[:, 0]
    widths = nodes.gaps * np.abs(x[1:]) / np.maximum(np.abs(np.diff(x)), 1e-300)
    return float(ULPS * (_GAUSS_ROUNDINGS + beta**0.5 * widths.max(initial=0.0)))


def may_rotate(data: WeightedPoints, beta: float) -> bool:
    """Whether the error of a rotation is well below any tolerance that can be proven."""
    return of_rotation(data, beta) < 3e-10


def of_sum(size: Size, n_roundings: int) -> Size:
    """The error of a sum that is rounded so many times, if its terms' sizes add up to ``size``."""
    return n_roundings * ULPS * size


def excess(objective: float, floor: float) -> float:
    """How far an objective may be above a ``floor``. A constant in d can make both of them huge."""
    return max(objective - floor, 0.0) + of_sum(abs(floor), 2)


def of_product(largest: Floats, vectors: Floats) -> Floats:
    """The error of a row times each of the ``vectors``, if no row has entries above ``largest``."""
    error: Floats = 4 * ULPS * largest @ np.abs(vectors)
    return error


def of_interpolant(
    series: Floats, error: float, log_weights: Floats, log_c: float, widths: float
) -> float:
    """The relative error of c's Chebyshev ``series``, which have that ``error`` along each axis.

    The mean size of the exponents that count in c follows from their entropy, at most log n. A
    node lies up to ``widths`` from 0, and its rounding moves c by its slope, at most √e to a kernel
    width by Cauchy's estimate. Interpolation magnifies both by the Lebesgue constant, and finding
    the coefficients, on the tiles and on their pieces, adds its own error.
    """
    d, m = series.ndim - 1, series.shape[1]
    size = abs(log_weights.max()) + 2 * abs(log_c) + 2 * math.log(len(log_weights)) + 4
    lebesgue = 1 + 2 / math.pi * math.log(m)
    sums = 2 * d * m * float(np.abs(series).reshape(len(series), -1).sum(axis=1).max())
    noise = ULPS * (lebesgue**d * (size + 2 * widths) + sums)
    return float(error * (1 + (d - 1) * lebesgue) + noise)
