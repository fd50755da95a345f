"""Keep numba's machine code on disk, and never run a stale or damaged copy.

numba's own cache checks only the file that holds a function, not its callees or constants. So an
engine compiles a `renamed_copy` whose name carries the `fingerprint` of all that it refers to.
"""

import dis
import functools
import hashlib
import pickle
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core.errors import NumbaError


def cached_jit(**options: Any) -> Callable[[Any], Any]:
    """A decorator like `numba.njit(cache=True)` that also works without a usable cache.

    Args:
        options: Passed on to `numba.njit`.
    """

    def decorate(function: Any) -> Any:
        try:
            compiled = numba.njit(cache=True, **options)(function)
        except RuntimeError:  # no folder can be written to
            return numba.njit(**options)(function)
        load_or_compile = compiled.compile

        def compile_despite_damage(signature: Any) -> Any:
            try:
                return load_or_compile(signature)
            except NumbaError:
                raise
            except Exception:  # unpickling a damaged file can raise anything
                compiled.recompile()  # forgets what is on disk
                return load_or_compile(signature)

        compiled.compile = compile_despite_damage
        return compiled

    return decorate


def renamed_copy(function: Any, suffix: str, **bindings: Any) -> Any:
    """A copy of a function that numba caches apart from the original.

    Args:
        function: A plain Python function.
        suffix: Added to the copy's name, usually a `fingerprint`.
        bindings: Globals to add or replace in the copy.
    """
    scope = function.__globals__ | bindings if bindings else function.__globals__
    copy = FunctionType(function.__code__, scope, None, function.__defaults__, function.__closure__)
    copy.__qualname__ = f"{function.__name__}_{suffix}"
    return copy


def fingerprint(*functions: Any) -> str:
    """A short digest that changes with these `functions`, their callees or their constants."""
    return hashlib.sha256(b"\0".join(_contents(functions, (), set()))).hexdigest()[:16]


def _contents(value: Any, names: tuple[str, ...], seen: set[int]) -> Iterator[bytes]:
    """Yield all that numba would freeze into machine code. `names` are the attributes in use."""
    value = getattr(value, "py_func", value) if callable(value) else value
    inner: list[Any] = []
    if isinstance(value, FunctionType | ModuleType):
        yield value.__name__.encode()
        home = value.__name__ if isinstance(value, ModuleType) else value.__module__ or ""
        key = hash((id(value), names)) if isinstance(value, ModuleType) else id(value)
        if key in seen or home.partition(".")[0] in ("numba", "numpy", "math", "random"):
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
