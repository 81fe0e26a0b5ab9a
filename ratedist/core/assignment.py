"""The soft assignment of points to atoms."""

import math

import numpy as np

from ratedist.support.arrays import Floats

# Further down, exp and the products after it meet subnormal numbers, which are very slow.
_FLOOR = -500.0
_AT_FLOOR = math.exp(_FLOOR) * (1 + 1e-12)


def soft_assign(logits: Floats) -> tuple[Floats, Floats]:
    """Turn log(q·exp(−βd)) into the posterior, in place, and return it with log Z.

    Atoms run along axis −2 and points along axis −1. A point that no atom can reach gets a column
    of zeros and log Z = −∞.
    """
    peak, floored = _exponentiate(logits)
    if floored:
        logits -= _AT_FLOOR
        np.maximum(logits, 0.0, out=logits)
    total = np.maximum(logits.sum(axis=-2, keepdims=True), 0.5)  # below 1 only if it is 0
    logits *= 1 / total
    return logits, (np.log(total) + peak)[..., 0, :]


def log_sum(logits: Floats) -> Floats:
    """The log Z of ``soft_assign`` alone. It overwrites ``logits``."""
    peak = exponentiate(logits)[..., 0, :]
    log_z: Floats = np.log(logits.sum(axis=-2)) + peak
    return log_z


def exponentiate(logits: Floats) -> Floats:
    """exp(logits − their peak along axis −2), in place. Returns the peak."""
    return _exponentiate(logits)[0]


def _exponentiate(logits: Floats) -> tuple[Floats, bool]:
    """exp(logits − their peak), in place. Returns the peak, and whether any met the floor."""
    peak = logits.max(axis=-2, keepdims=True)
    logits -= np.maximum(peak, -np.finfo(logits.dtype).max)
    if floored := bool(logits.min() < _FLOOR):
        np.maximum(logits, _FLOOR, out=logits)
    np.exp(logits, out=logits)
    return peak, floored


@np.errstate(divide="ignore")
def quiet_log(values: Floats) -> Floats:
    """The logarithm, with log 0 = −∞ and no warning."""
    return np.log(values)
