"""One draw from every posterior of a block of experiments: most of Thompson sampling's work."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from lib.bandits._engine.beliefs import DRAW, LANES, posterior
from lib.bandits._engine.compiled import pasted
from lib.bandits._engine.draws import (
    SAMPLE,
    Key,
    beta,
    child,
    normal_pair,
    three_uniforms,
    try_beta,
)

# Rows of single-precision scratch space, for each offer and for one queue of second tries.
A, B, FIRST, SECOND, TEST, PLACE = range(6)
ROOM = 6
VECTOR = 16  # second tries made at once


@pasted
def _prepare(room: np.ndarray, row: int, slot: int, shapes: tuple[float, float], key: Key) -> None:
    room[row, A, slot], room[row, B, slot] = shapes
    room[row, FIRST, slot], room[row, SECOND, slot], room[row, TEST, slot] = three_uniforms(key)


@pasted
def _try(room: np.ndarray, start: int, stop: int, width: int) -> None:
    """Leave a draw, or a negative number, in place of each a. Short loops overlap best."""
    for row in range(start, stop):
        for slot in range(width):
            normals = normal_pair(room[row, FIRST, slot], room[row, SECOND, slot])
            room[row, FIRST, slot], room[row, SECOND, slot] = normals
    for row in range(start, stop):
        for slot in range(width):
            normals = room[row, FIRST, slot], room[row, SECOND, slot]
            shapes = room[row, A, slot], room[row, B, slot]
            x, y = try_beta(shapes, normals, room[row, TEST, slot])
            room[row, A, slot] = x / abs(x + y)


@pasted
def draw_samples(beliefs: np.ndarray, keys: np.ndarray, room: np.ndarray) -> None:
    """Try all at once, then those that failed at once, and the last few one by one."""
    queue, waiting = len(beliefs), 0
    for offer in range(len(beliefs)):
        for lane in range(LANES):
            key = child(keys[lane], SAMPLE + offer)
            _prepare(room, offer, lane, posterior(beliefs, offer, lane), key)
    _try(room, 0, queue, LANES)
    for offer in range(len(beliefs)):
        failed = 0
        for lane in range(LANES):
            beliefs[offer, DRAW, lane] = room[offer, A, lane]
            failed |= (room[offer, A, lane] < 0) << lane
        while failed:
            lane = trailing_zeros(failed)  # type: ignore[call-arg]
            failed &= failed - 1
            key = child(child(keys[lane], SAMPLE + offer), 0)
            _prepare(room, queue, waiting, posterior(beliefs, offer, lane), key)
            room[queue, PLACE, waiting] = offer * LANES + lane
            waiting += 1
            if waiting == VECTOR:
                _retry(beliefs, keys, room, VECTOR)
                waiting = 0
    if waiting:
        _retry(beliefs, keys, room, waiting)


@pasted
def _retry(beliefs: np.ndarray, keys: np.ndarray, room: np.ndarray, waiting: int) -> None:
    queue = len(beliefs)
    _try(room, queue, queue + 1, VECTOR)
    for slot in range(waiting):
        place, draw = int(room[queue, PLACE, slot]), np.float64(room[queue, A, slot])
        offer, lane = place // LANES, place % LANES
        if draw < 0:
            a, b = posterior(beliefs, offer, lane)
            draw = beta(a, b, child(child(keys[lane], SAMPLE + offer), 0))
        beliefs[offer, DRAW, lane] = draw
