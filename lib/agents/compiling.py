"""Compile the engine together with one world's rules, and keep the result on disk.

numba's cache misses when functions arrive as arguments, and goes stale when a callee in another
file changes. So the rules are bound as globals, and the cached function is named after a digest
of everything that it calls or reads.
"""

import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numba

from lib.compiling import fingerprint

_compiled: dict[str, Callable[..., Any]] = {}
_lock = threading.Lock()
# Bounds are checked, so that a slip in a world raises instead of corrupting memory.
_RULE: dict[str, Any] = {"boundscheck": True, "forceinline": True, "_nrt": True}
# Without numba's runtime the loop cannot allocate, but it counts no references and is 3× faster.
_LOOP: dict[str, Any] = {"cache": True, "nogil": True, "_nrt": False}


def specialise(template: Any, rules: dict[str, Any]) -> Callable[..., Any]:
    """Return `template` compiled, with its globals of these names replaced by the rules."""
    plain = {name: getattr(rule, "py_func", rule) for name, rule in rules.items()}
    digest = fingerprint(template, *plain.values())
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
