"""Recognise the kernels of Hamming distortion and absolute error, however they were given.

A pattern is tested by one product with a fixed irregular vector. A false match could only
waste time, because every answer is certified on the kernel itself.
"""

import numpy as np

from ratedist.core.absolute import laplace_product
from ratedist.core.hamming import water_filling
from ratedist.support.arrays import Floats


def hamming_weights(values: Floats, p: Floats) -> Floats | None:
    """Erokhin's water-filling weights, if each row is one 1 among copies of a single value."""
    rest = values[0].min()
    if np.count_nonzero(values[0] != rest) != 1:
        return None
    nearest, probe = values.argmax(axis=1), _probe(values)
    if not _is_close(rest * probe.sum() + (1 - rest) * probe[nearest], values @ probe):
        return None
    return water_filling(np.asarray(np.bincount(nearest, p, len(probe)), float), rest)


def laplace_points(values: Floats) -> Floats | None:
    """Rising points x for which the kernel is exp(−|xᵢ − xⱼ|), if there are any."""
    if len(values) != values.shape[1] or not _is_close(values[0, 1] * values[1, 2], values[0, 2]):
        return None
    if not (values.diagonal(1) < values.diagonal()[1:]).all():
        return None
    decays, probe = values.diagonal(1), _probe(values)
    if not _is_close(laplace_product(probe, decays), values @ probe):
        return None
    return np.cumsum(np.append(0.0, -np.log(decays + 1e-30)))


def _probe(values: Floats) -> Floats:
    return np.asarray(np.arange(1, values.shape[1] + 1) ** 2 * 0.6180339887498949 % 1)


def _is_close(first: Floats, second: Floats) -> bool:
    return bool((np.abs(first - second) <= 1e-11 * second + 1e-100).all())
