"""Bind one world's rules into the loop, and refuse those that would go wrong without a word.

numba's cache misses when functions arrive as arguments. So the rules are bound as globals, and
the cached loop is named after a digest of everything that it calls or reads.
"""

import inspect
import linecache
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import product
from numbers import Real
from types import FunctionType, SimpleNamespace
from typing import Any

import numba
import numpy as np

from lib.agents._engine.loop import take_turns
from lib.agents._engine.mistakes import at_definition, at_line, is_readers
from lib.agents.world import World
from lib.compiling import cached_jit, fingerprint, renamed_copy

RULES = {
    "sense": "board, me",
    "act": "board, me, action",
    "score": "board, me",
    "leave": "board, me",
    "arrive": "board, me",
    "prepare": "board, agents, rng",
}
_loops: dict[str, Callable[..., int]] = {}
_lock = threading.Lock()


def compiled_loop(world: World) -> Callable[..., int]:
    rules = _rules(world)
    digest = fingerprint(take_turns, *rules.values())

    def compile_rule(function: Any, options: dict[str, Any]) -> Any:
        # Bounds are checked, so that a slip raises instead of corrupting memory.
        checked: dict[str, Any] = options | {"boundscheck": True, "_nrt": True}
        return numba.jit(**checked)(function)

    with _lock:
        if digest not in _loops:
            inline = {"forceinline": True}
            bound = {name: _bind(f, digest, compile_rule, inline) for name, f in rules.items()}
            # Without numba's runtime the loop counts no references, and is three times as fast.
            jit = cached_jit(nogil=True, _nrt=False)
            _loops[digest] = jit(renamed_copy(take_turns, digest, **bound))
        return _loops[digest]


def plain_loop(world: World) -> Callable[..., int]:
    """The same loop in ordinary Python, where an error has a traceback."""
    rules = {name: _uncompiled(f) for name, f in _rules(world).items()}
    n_senses = len(world.senses)

    def sense(board: Any, me: Any) -> Any:
        values = rules["sense"](board, me)
        if not isinstance(values, tuple | list | np.ndarray) or len(values) != n_senses:
            wanted = f"a tuple with one number for each name in senses ({n_senses})"
            raise at_definition(rules["sense"], f"It must return {wanted}, not {values}.")
        return tuple(np.array(values, float))

    def score(board: Any, me: Any) -> Any:
        value = rules["score"](board, me)
        if not isinstance(value, Real | np.bool_):
            raise at_definition(rules["score"], f"It must return a number, not {value}.")
        return value

    return renamed_copy(take_turns, "plain", **rules | {"sense": sense, "score": score})


def _rules(world: World) -> dict[str, Any]:
    rules = {name: getattr(world, name) for name in RULES}
    for name, rule in rules.items():
        rules[name] = plain = getattr(rule, "py_func", rule)
        if inspect.ismethod(plain):
            raise at_definition(plain, f"Make it a @staticmethod that takes ({RULES[name]}).")
        try:
            inspect.signature(plain).bind(*RULES[name].split())
        except TypeError:
            raise at_definition(plain, f"It must take ({RULES[name]}).") from None
    _refuse_names_for_actions(rules["act"])
    return rules


def _refuse_names_for_actions(act: Any) -> None:
    """Python and numba both take `action == "work"` for false, without a word."""
    code, action = act.__code__, list(inspect.signature(act).parameters)[2]
    compares = re.compile(rf"""[^#]*(?<![.\w]){action}\s*([=!]=|(not )?in [(\[{{])\s*["']""")
    for line in sorted({line for *_, line in code.co_lines() if line}):
        if compares.match(linecache.getline(code.co_filename, line)):
            problem = f"{action} is a position in actions, from 0. Compare it with a number."
            raise at_line(code.co_filename, line, "act()", problem)


def try_actions(world: World, board: Any, agents: np.ndarray) -> None:
    """Try each action in Python, to catch two slips that compiled code lets pass."""
    act, table = _uncompiled(_rules(world)["act"]), agents[:5]
    names = table.dtype.names or ()
    whole = [name for name in names if table[name].dtype.kind in "iu"]
    only_returns = True
    for values, action in product(table, range(len(world.actions))):
        fields = dict(zip(names, values, strict=True))
        me, returned = SimpleNamespace(**fields), None
        with suppress(Exception):  # the loop explains any other slip
            returned = act(board, me, action)
        only_returns &= returned is not None and vars(me) == fields
        for name in whole:
            if isinstance(value := getattr(me, name), float | np.floating) and value % 1 > 0:
                problem = f"It sets {name} to {value:g}, but start() made that column whole."
                raise at_definition(act, f"{problem} Start it with floats, or round with int().")
    if only_returns:
        raise at_definition(act, "What it returns is not used. Set a field of me instead.")


def _uncompiled(rule: Any) -> Any:
    return _bind(rule, "plain", wrap=lambda function, options: function, options={})


def _bind(function: Any, suffix: str, wrap: Any, options: Any, callers: tuple = ()) -> Any:
    """A wrapped copy of the function, calling copies of the reader's helpers wrapped alike."""
    helpers = {}
    for name in function.__code__.co_names:
        helper = function.__globals__.get(name)
        plain = getattr(helper, "py_func", helper) if callable(helper) else None
        is_new = plain is not function and not any(plain is caller for caller in callers)
        if isinstance(plain, FunctionType) and is_new and is_readers(plain.__code__.co_filename):
            own_options = getattr(helper, "targetoptions", {})
            helpers[name] = _bind(plain, suffix, wrap, own_options, (*callers, function))
    return wrap(renamed_copy(function, suffix, **helpers), options)
