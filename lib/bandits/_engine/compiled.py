"""Compilation with a disk cache that is never stale.

numba checks only the file that holds a cached function, not those of its callees, so each entry
point is cached under a name that carries a digest of this whole package.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.extending import intrinsic

# A check for division by zero would stop loops from vectorising. "contract" fuses a × b + c.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}}
jit: Callable[..., Any] = numba.njit(**OPTIONS)
inline: Callable[..., Any] = numba.njit(forceinline=True, **OPTIONS)
# For loops over lanes: optimised only inside the caller, where the arrays' strides are constants.
pasted: Callable[..., Any] = numba.njit(inline="always", **OPTIONS)

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))


def _pointer(typing_context: Any, array: Any) -> Any:
    """An array's address, in the form that `numba.carray` and C functions take."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return numba.types.CPointer(array.dtype)(array), build


pointer: Callable[..., Any] = intrinsic(_pointer)


def stamped(function: Any, identity: str = "", **bindings: Any) -> Any:
    """Copy a function, with added globals, under a name unique to this code and `identity`."""
    scope = function.__globals__ | bindings if bindings else function.__globals__
    copy = FunctionType(function.__code__, scope, closure=function.__closure__)
    digest = hashlib.sha256(_SOURCES + identity.encode()).hexdigest()[:20]
    copy.__qualname__ = f"{function.__name__}_{digest}"
    return copy


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: cached on disk, and free to run on threads."""
    return numba.njit(stamped(function), nogil=True, cache=True, **OPTIONS)
