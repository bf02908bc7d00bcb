"""The compiled inner loops, and the one way in which they are compiled. Importing any loads numba.

Kernels allocate nothing, and leave what is rare to their callers in Python. A compiled callee is optimised again inside
each caller, so that deep calls multiply the wait at first use.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index needs no test for counting from the end, which would stop a loop from being vectorised.
unsigned: Callable[[int], int] = cast(Any, np.uint64)


# Sums may be reordered; NaN and infinity keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "no_cfunc_wrapper": True}


def compiled(function: Function) -> Function:
    """Compile on first use and keep the code on disk."""
    try:
        return cast(Function, cast(Any, numba).njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return cast(Function, cast(Any, numba).njit(**_OPTIONS)(function))


def inner(function: Function) -> Function:
    """A part of a kernel, which Python must not call."""
    return cast(Function, cast(Any, numba).njit(no_cpython_wrapper=True, **_OPTIONS)(function))
