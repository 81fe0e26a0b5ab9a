"""How inner loops are compiled. Importing this loads numba, so only large inputs may."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered and fused with products, but NaN and infinity keep their meaning.
OPTIONS = {"fastmath": {"contract", "reassoc"}, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """``function`` as machine code, which is kept on disk if there is somewhere to write."""
    try:
        return cast("Function", njit(function, nogil=True, cache=True, **OPTIONS))
    except RuntimeError:
        return cast("Function", njit(function, nogil=True, **OPTIONS))


def inner(function: Function) -> Function:
    """Let compiled code call ``function``. This compiles sooner, having no entry from Python."""
    return cast("Function", register_jitable(**OPTIONS)(function))
