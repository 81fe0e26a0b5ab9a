"""Keep BLAS to one thread where more would only get in each other's way."""

import functools
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController


@functools.cache
def _controller() -> ThreadpoolController:
    # SciPy brings a BLAS of its own, and the controller sees only what is already loaded.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController()


@functools.cache
def _libraries() -> list[Any]:
    return list(_controller().select(user_api="blas").lib_controllers)


def blas_threads() -> int:
    """How many threads BLAS is allowed now."""
    return min((int(library.num_threads or 1) for library in _libraries()), default=1)


def one_blas_thread() -> AbstractContextManager[object]:
    """Run a block with single-threaded BLAS.

    The solvers alternate short calls to NumPy's and SciPy's BLAS, whose idle threads would spin
    against each other. One thread also makes the rounding the same for every ``n_jobs``.
    """
    limit: AbstractContextManager[object] = _controller().limit(limits=1, user_api="blas")
    return limit
