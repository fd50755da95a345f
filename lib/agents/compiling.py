"""Compile the engine together with one world's rules, and keep the result on disk.

numba's cache misses when functions arrive as arguments, and goes stale when a callee in another
file changes. So the rules are bound as globals, and the cached function is named after a digest
of everything that it calls or reads.
"""

import dis
import functools
import hashlib
import pickle
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np

_compiled: dict[str, Callable[..., Any]] = {}
_lock = threading.Lock()
# Bounds are checked, so that a slip in a world raises instead of corrupting memory.
_RULE: dict[str, Any] = {"boundscheck": True, "forceinline": True, "_nrt": True}
# Without numba's runtime the loop cannot allocate, but it counts no references and is 3× faster.
_LOOP: dict[str, Any] = {"cache": True, "nogil": True, "_nrt": False}


def specialise(template: Any, rules: dict[str, Any]) -> Callable[..., Any]:
    """Return `template` compiled, with its globals of these names replaced by the rules."""
    plain = {name: getattr(rule, "py_func", rule) for name, rule in rules.items()}
    seen: set[int] = set()
    parts = [part for item in (template, *plain.values()) for part in _contents(item, (), seen)]
    digest = hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]
    with _lock:
        if digest not in _compiled:
            bound = {k: numba.njit(**_RULE)(_copy(rule, digest, {})) for k, rule in plain.items()}
            _compiled[digest] = numba.njit(**_LOOP)(_copy(template, digest, bound))
        return _compiled[digest]


def _copy(function: FunctionType, suffix: str, replaced: dict[str, Any]) -> FunctionType:
    scope = function.__globals__ | replaced
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{suffix}"
    return copy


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
        yield value.co_code + repr(value.co_names).encode()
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
