"""The compiled inner loops, and the one way in which they are compiled. Importing any loads numba.

No kernel calls another or allocates: a callee is optimised again inside each caller, which triples the wait at first use.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# An unsigned index needs no test for counting from the end, which would stop a loop from being vectorised.
unsigned: Callable[[int], int] = cast(Any, np.uint64)


def compiled(function: Function) -> Function:
    """Compile on first use and keep the code on disk. Sums may be reordered; NaN and infinity keep their meaning."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}}
    try:
        return cast(Function, cast(Any, numba).njit(cache=True, **options)(function))
    except RuntimeError:  # no folder can be written to, so each process compiles for itself
        return cast(Function, cast(Any, numba).njit(**options)(function))
