"""Compilation with a disk cache that is never stale.

numba checks only the file that holds a cached function, not those of its callees, so each entry
point is cached under a name that carries a digest of this whole package.
"""

import hashlib
from collections.abc import Callable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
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


def identity(value: Any, names: tuple[str, ...] = (), within: tuple[Any, ...] = ()) -> str:
    """Spell out all that numba would freeze into a function: its code and what that refers to."""
    value = getattr(value, "py_func", value)
    if any(value is outer for outer in within):
        return ""
    parts: list[Any]
    if isinstance(value, FunctionType):
        names = _names(value.__code__)
        parts = [value.__code__, value.__defaults__, *map(value.__globals__.get, names)]
        parts += [cell.cell_contents for cell in value.__closure__ or ()]
    elif isinstance(value, CodeType):
        parts = [value.co_code, value.co_names, value.co_varnames, *value.co_consts]
    elif isinstance(value, ModuleType):
        is_library = value.__name__.partition(".")[0] in ("math", "numpy")
        parts = [value.__name__, *([] if is_library else map(vars(value).get, names))]
    elif isinstance(value, tuple):
        parts = list(value)
    else:
        return repr(value.tolist() if isinstance(value, np.ndarray) else value)
    return f"({','.join(identity(part, names, (*within, value)) for part in parts)})"


def _names(code: CodeType) -> tuple[str, ...]:
    inner = (_names(const) for const in code.co_consts if isinstance(const, CodeType))
    return sum(inner, code.co_names)
