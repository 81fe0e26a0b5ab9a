"""Independent jobs on several processes, or on whatever backend joblib is set to use."""

import numbers
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def parallel_map(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> list[Result]:
    """``function`` of each item, in order. ``n_jobs`` has joblib's meaning: −1 is every core."""
    return list(parallel_stream(function, items, n_jobs))


def parallel_stream(
    function: Callable[[Item], Result], items: Iterable[Item], n_jobs: int | None
) -> Iterator[Result]:
    """Like `parallel_map`, but hands over each result as soon as its turn comes."""
    if is_serial(n_jobs):
        return map(function, items)
    from joblib import Parallel, delayed

    jobs = (delayed(function)(item) for item in items)
    results: Iterator[Result] = Parallel(n_jobs, return_as="generator")(jobs)
    return results


def is_serial(n_jobs: int | None) -> bool:
    """Whether the work stays in this thread."""
    if n_jobs is None:
        # Only an imported joblib can have been configured, and importing it is slow.
        return "joblib" not in sys.modules or sys.modules["joblib"].effective_n_jobs(None) == 1
    if isinstance(n_jobs, bool) or not isinstance(n_jobs, numbers.Integral):
        raise TypeError(f"n_jobs must be a whole number or None, not {n_jobs!r}")
    if n_jobs == 0:
        raise ValueError("n_jobs cannot be 0: give a number of processes, or -1 for every core")
    return n_jobs == 1
