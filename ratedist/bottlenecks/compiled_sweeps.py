"""The sweep as machine code, with its two array steps written as loops that vectorise."""

import math
from typing import Any

import numpy as np
from numba.extending import overload

from ratedist.bottlenecks import sweeps
from ratedist.support.arrays import Floats, Integers
from ratedist.support.compiling import OPTIONS, compiled, inner

_ATANH = tuple(2 / n for n in range(19, 0, -2))  # full precision for abs(s) < 0.172
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)


@inner
def _x_log_x(x: float) -> float:
    """For x ≥ 0, without branches. The C library's logarithm would take one number at a time."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    s = (mantissa - 1) / (mantissa + 1)
    series = 0.0
    for coefficient in _ATANH:
        series = series * (s * s) + coefficient
    return x * (np.int32(exponent) * _LOG_2 + s * series)


def _losses(table: Floats, columns: Integers, values: Floats, own: int, scratch: Floats) -> Floats:
    n, k = len(columns), table.shape[2]
    for i in range(n):
        y, value = np.uint64(columns[i]), values[i]
        for t in range(k):
            scratch[np.uint64(i * k + t)] = table[y, 0, t] + value
        if own >= 0:
            scratch[np.uint64(i * k + own)] = max(table[y, 0, np.uint64(own)] - value, 0.0)
    for cell in range(n * k):
        scratch[cell] = _x_log_x(scratch[cell])
    costs = np.zeros(k)
    for i in range(n):
        y, sign = np.uint64(columns[i]), 1.0 if i == n - 1 else -1.0
        for t in range(k):
            costs[t] += sign * (scratch[np.uint64(i * k + t)] + table[y, 1, t])
    if own >= 0:
        costs[own] = -costs[own]
    return costs


def _shift(table: Floats, cluster: int, columns: Integers, values: Floats, sign: float) -> None:
    t = np.uint64(cluster)
    for i in range(len(columns)):
        y = np.uint64(columns[i])
        cell = max(table[y, 0, t] + sign * values[i], 0.0)
        table[y, 0, t], table[y, 1, t] = cell, -_x_log_x(cell)


def _substitute(plain: Any, loops: Any) -> None:
    overload(plain, jit_options=OPTIONS, strict=False)(lambda *types: loops)


_substitute(sweeps.losses, _losses)
_substitute(sweeps.shift, _shift)
sweep, choose = compiled(sweeps.sweep), compiled(sweeps.choose)
