"""Turn a plain scoring function into a compiled chooser that the engine calls by address."""

import inspect
import math
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import intrinsic

from lib.bandits._engine import beliefs as field
from lib.bandits._engine.beliefs import FIELDS, LANES, ROOM
from lib.bandits._engine.compiled import OPTIONS, inline
from lib.bandits._engine.draws import COIN, NOISE, child, uniform
from lib.compiling import fingerprint, renamed_copy
from lib.errors import InputError, suggest

# What a scoring function can ask for by naming an argument. docs/bandits.md explains each.
INPUTS = (
    *("clicks", "impressions", "pending", "value", "age", "episode", "n_episodes"),
    *("mean", "sd", "evidence", "sample", "noise", "coin"),
    *("leader", "rival_mean", "rival_sd", "previous", "typical", "n_offers"),
)
MAX_SETTINGS = 8
_FLOATS, _SINGLES, _KEYS = map(types.CPointer, (types.float64, types.float32, types.uint64))
SIGNATURE = types.void(_FLOATS, types.int64, _KEYS, types.float64, _FLOATS, _FLOATS, _SINGLES)

_compiled: dict[str, Any] = {}
_lock = threading.Lock()

# Bound anew in each policy's copy of _choose.
_score: Any = None
_arguments: Any = None
_SAMPLES = _NOISE = _RIVALS = _LEADER = _TYPICAL = False


def _choose(
    state: Any, n_offers: int, step_keys: Any, episode: float, fixed: Any, out: Any, room: Any
) -> None:
    """Write each lane's highest score and the offer that has it; the first wins ties."""
    beliefs = numba.carray(state, (n_offers, FIELDS, LANES))
    keys, best = numba.carray(step_keys, LANES), numba.carray(out, (5, LANES))
    settings = fixed[0], fixed[1], fixed[2], fixed[3], fixed[4], fixed[5], fixed[6], fixed[7]
    if _SAMPLES:
        field.draw_samples(beliefs, keys, numba.carray(room, (n_offers + 1, ROOM, LANES)))
    if _NOISE:
        for offer in range(n_offers):
            for lane in range(LANES):
                beliefs[offer, field.NOISY, lane] = uniform(child(keys[lane], NOISE + offer))
    if _RIVALS:
        field.find_rivals(beliefs, best)
    if _TYPICAL:
        field.find_typical(beliefs, best)
        for lane in range(LANES):
            best[4, lane] = best[0, lane]
    if _LEADER:
        field.find_leader(beliefs, best[3])
    for lane in range(LANES):
        best[0, lane], best[1, lane] = -np.inf, 0.0
        best[2, lane] = uniform(child(keys[lane], COIN))
    for offer in range(n_offers):
        for lane in range(LANES):
            a, b = field.posterior(beliefs, offer, lane)
            mean, sd = field.moments(a, b)
            inputs = (
                beliefs[offer, field.CLICKS, lane],
                beliefs[offer, field.IMPRESSIONS, lane],
                beliefs[offer, field.PENDING, lane],
                beliefs[offer, field.VALUE, lane],
                episode - beliefs[offer, field.BORN, lane],
                episode,
                beliefs[offer, field.TOLD, lane],
                mean,
                sd,
                a + b,
                beliefs[offer, field.DRAW, lane],
                beliefs[offer, field.NOISY, lane],
                best[2, lane],
                best[3, lane],
                beliefs[offer, field.RIVAL_MEAN, lane],
                beliefs[offer, field.RIVAL_SD, lane],
                beliefs[offer, field.SCORE, lane],
                best[4, lane],
                np.float64(n_offers),
            )  # the compiler drops those that the policy does not ask for
            score: float = np.float64(_score(*_arguments(inputs + settings)))
            # 0 / 0 is what an untried offer's click rate gives, and such an offer must be tried.
            score = np.inf if math.isnan(score) else score
            beliefs[offer, field.SCORE, lane] = score
            top, leader = best[0, lane], best[1, lane]
            best[0, lane] = score if score > top else top
            best[1, lane] = np.float64(offer) if score > top else leader


def settings_of(score: Callable[..., float]) -> dict[str, float]:
    """The function's arguments that are not inputs, with their default values."""
    settings = {}
    for name, argument in inspect.signature(score).parameters.items():
        if name in INPUTS:
            continue
        if not isinstance(argument.default, int | float):
            raise InputError(
                f"A policy cannot ask for {name!r}, unless it has a number as its default. "
                + suggest(name, INPUTS, most=len(INPUTS))
            )
        settings[name] = float(argument.default)
    if isinstance(score, partial) and (score.args or score.keywords.keys() - settings.keys()):
        raise InputError("functools.partial can only set a policy's settings, and only by name.")
    if len(settings) > MAX_SETTINGS:
        raise InputError(f"A policy can have up to {MAX_SETTINGS} settings, not {len(settings)}.")
    return settings


class Chooser:
    """A scoring function on its way to whichever process will compile and run it."""

    def __init__(self, score: Any) -> None:
        settings = settings_of(score)
        self.function = getattr(score, "func", score)
        self.asked = list(inspect.signature(score).parameters)
        self.positions = [[*INPUTS, *settings].index(name) for name in self.asked]
        # Settings arrive at run time, so that trying other values compiles nothing.
        self.settings = np.array([*settings.values(), *[0.0] * (MAX_SETTINGS - len(settings))])
        self.key = fingerprint(self.function)

    def compiled(self) -> Any:
        """The C function, from memory, from disk or compiled now."""
        with _lock:
            if self.key not in _compiled:
                _compiled[self.key] = self._compile()
            return _compiled[self.key].ctypes

    def _compile(self) -> Any:
        choose = renamed_copy(
            _choose,
            self.key + _engine_key(),
            _score=inline(renamed_copy(self.function, self.key)),
            _arguments=_picker(self.positions),
            _SAMPLES="sample" in self.asked,
            _RIVALS="rival_mean" in self.asked or "rival_sd" in self.asked,
            _NOISE="noise" in self.asked,
            _LEADER="leader" in self.asked,
            _TYPICAL="typical" in self.asked,
        )
        with suppress(Exception):  # a damaged or unwritable cache can raise anything
            return numba.cfunc(SIGNATURE, cache=True, **OPTIONS)(choose)
        try:
            return numba.cfunc(SIGNATURE, **OPTIONS)(choose)
        except Exception as error:  # so can code that numba does not understand
            raise InputError(
                f"The policy {self.function.__name__!r} does not compile. It must return one "
                "number, using only arithmetic, math, NumPy and numba-compiled functions. For "
                "chance, ask for `noise` or `sample`, or call a function of np.random."
            ) from error


@cache
def _engine_key() -> str:
    return fingerprint(_choose, INPUTS)


def _picker(positions: list[int]) -> Any:
    """A compiled function that takes these positions out of a tuple of floats."""

    @intrinsic
    def pick(typing_context: Any, values: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            picked = [builder.extract_value(arguments[0], position) for position in positions]
            return context.make_tuple(builder, signature.return_type, picked)

        return types.Tuple([types.float64] * len(positions))(values), build

    return pick
