"""Settings of BLAS and NumPy that suit many short calls."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

# The setting belongs to the whole process: the first block to start changes it, and the last to
# end restores it.
_lock, _limit = threading.Lock(), ExitStack()
_blocks: set[object] = set()


@functools.cache
def _libraries() -> Any:
    # SciPy brings a BLAS of its own, and the controller sees only what is already loaded.
    import scipy.linalg  # noqa: F401

    return ThreadpoolController().select(user_api="blas").lib_controllers


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Run a block with single-threaded BLAS. Blocks may nest, and may overlap in several threads.

    The solvers alternate short calls to NumPy's and SciPy's BLAS, whose idle threads would spin
    against each other. One thread also makes the rounding the same for every ``n_jobs``.
    """
    block = object()
    try:
        with _lock:
            for library in () if _blocks else _libraries():
                _limit.callback(library.set_num_threads, library.num_threads)
                library.set_num_threads(1)
            _blocks.add(block)
        yield
    finally:
        with _lock:
            _blocks.discard(block)
            if not _blocks:
                _limit.close()


@contextmanager
def short_buffers() -> Iterator[None]:
    """To broadcast, NumPy copies rows that are under half its buffer, at up to twice the cost."""
    with np.errstate():  # which restores the size
        np.setbufsize(1024)
        yield
