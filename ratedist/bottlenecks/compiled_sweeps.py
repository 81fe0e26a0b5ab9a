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
    return x * (np.int32(exponent) * _LOG_2 + s * series)  # type: ignore[return-value]


def _losses(table: Floats, columns: Integers, values: Floats, scratch: Floats) -> Floats:
    n, k = np.uint64(len(columns)), np.uint64(table.shape[1])
    before, after = scratch[0], scratch[1]
    for i in range(n):
        cells, value = table[np.uint64(columns[i])], values[i]
        for t in range(k):
            before[i * k + t] = cells[t]
            after[i * k + t] = cells[t] + value
    for cell in range(n * k):
        after[cell] = _x_log_x(after[cell]) - _x_log_x(before[cell])
    costs = np.empty(k)
    for t in range(k):
        gain = 0.0
        for i in range(n - np.uint64(1)):
            gain += after[i * k + t]
        costs[t] = after[n * k - k + t] - gain
    return costs


def _shift(table: Floats, cluster: int, columns: Integers, values: Floats, sign: float) -> None:
    for i in range(len(columns)):
        cells = table[np.uint64(columns[i])]
        cells[cluster] = max(cells[cluster] + sign * values[i], 0.0)


def _substitute(plain: Any, loops: Any) -> None:
    overload(plain, jit_options=OPTIONS, strict=False)(lambda *types: loops)


_substitute(sweeps.losses, _losses)
_substitute(sweeps.shift, _shift)
sweep = compiled(sweeps.sweep)
