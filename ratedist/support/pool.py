"""Threads for compiled loops that release the interpreter's lock."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from ratedist.support.threads import blas_threads, one_blas_thread

Item = TypeVar("Item")
Result = TypeVar("Result")

_ROWS = 2**14
_MAX_TASKS = 64


def shares(n: int) -> list[slice]:
    """Equal tasks for n rows: the same whatever the threads, so that sums round alike."""
    if n < _ROWS // 2:
        return [slice(0, n)]
    length = math.ceil(n / min(2 * math.ceil(n / (2 * _ROWS)), _MAX_TASKS))
    return [slice(start, min(start + length, n)) for start in range(0, n, length)]


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``function`` of each item, in order, on as many threads as BLAS was allowed.

    So ``OMP_NUM_THREADS``, threadpoolctl and joblib's workers all limit it.
    """
    n_threads = min(blas_threads(), len(items)) if len(items) > 1 else 1
    if n_threads == 1:
        return [function(item) for item in items]
    with one_blas_thread():
        results: dict[int, Result] = {}
        queue = enumerate(items)

        def work() -> None:
            for index, item in queue:
                results[index] = function(item)

        helpers = [_pool(os.getpid()).submit(work) for _ in range(n_threads - 1)]
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return [results[index] for index in range(len(items))]


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count())
