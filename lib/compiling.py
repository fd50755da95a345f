"""A digest of functions and all they refer to, for naming their compiled copies on disk.

numba's own cache checks only the file that holds a function, not its callees or constants.
"""

import dis
import functools
import hashlib
import pickle
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np


def fingerprint(*functions: Any) -> str:
    return hashlib.sha256(b"\0".join(_contents(functions, (), set()))).hexdigest()[:16]


def _contents(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[bytes]:
    """Yield all that numba would freeze into machine code. `names` are the attributes in use."""
    value = getattr(value, "py_func", value) if callable(value) else value
    inner: list[Any] = []
    if isinstance(value, FunctionType | ModuleType):
        yield value.__name__.encode()
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        key = hash((id(value), names)) if isinstance(value, ModuleType) else id(value)
        if key in seen or home.partition(".")[0] in ("numba", "numpy", "math"):
            return
        seen.add(key)
        if isinstance(value, FunctionType):
            wanted, names = _names(value.__code__)
            scope = value.__globals__
            closure = [cell.cell_contents for cell in value.__closure__ or ()]
            inner = [value.__code__, value.__defaults__, *closure]
        else:
            wanted, scope = names, vars(value)
        inner += [scope[name] for name in wanted if name in scope]
    elif isinstance(value, CodeType):
        yield value.co_code + repr((value.co_names, value.co_varnames)).encode()
        inner = list(value.co_consts)
    elif isinstance(value, tuple):
        yield repr((len(value), getattr(value, "_fields", None))).encode()
        inner = list(value)
    elif isinstance(value, np.ndarray):
        yield pickle.dumps((value.dtype.descr, value.shape)) + value.tobytes()
    else:
        yield repr(value).encode()
    for item in inner:
        yield from _contents(item, names, seen)


@functools.lru_cache(maxsize=256)
def _names(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that this code reads, and every name that it uses, attributes included."""
    read = tuple(op.argval for op in dis.get_instructions(code) if op.opname == "LOAD_GLOBAL")
    nested = [_names(inner) for inner in code.co_consts if isinstance(inner, CodeType)]
    return sum((n[0] for n in nested), read), sum((n[1] for n in nested), code.co_names)
