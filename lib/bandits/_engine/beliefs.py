"""What a policy knows, for a block of experiments that advance in step.

`beliefs[offer, field, lane]` keeps the experiments (lanes) side by side, so that one vector
instruction serves several of them.
"""

import math

import numpy as np

from lib.bandits._engine.compiled import inline, lowest_bit, pasted
from lib.bandits._engine.draws import (
    SAMPLE,
    Key,
    beta,
    child,
    normal_pair,
    three_uniforms,
    try_beta,
)

LANES = 64  # at most 64: a word of bits marks the lanes whose draw failed
CLICKS, IMPRESSIONS, PENDING, PRIOR_A, PRIOR_B, VALUE, BORN, HORIZON, TOLD = range(9)
DRAW, NOISY, RIVAL_MEAN, RIVAL_SD, SCORE = range(9, 14)
FIELDS = 14
ENOUGH_CLICKS = 4  # with this many, an offer has half its full weight in the typical rate
# Rows of single-precision scratch space, for each offer and for one queue of second tries.
A, B, FIRST, SECOND, TEST, PLACE = range(6)
ROOM = 6
VECTOR = 16  # second tries made at once


@inline
def posterior(beliefs: np.ndarray, offer: int, lane: int) -> tuple[float, float]:
    clicks = beliefs[offer, CLICKS, lane]
    misses = beliefs[offer, IMPRESSIONS, lane] - clicks
    return beliefs[offer, PRIOR_A, lane] + clicks, beliefs[offer, PRIOR_B, lane] + misses


@inline
def moments(a: float, b: float) -> tuple[float, float]:
    mean = a / (a + b)
    return mean, math.sqrt(mean * (1 - mean) / (a + b + 1))


@pasted
def find_rivals(beliefs: np.ndarray, top: np.ndarray) -> None:
    """Note beside each offer the worth of the best other one. `top` is room for the best two."""
    for lane in range(LANES):
        top[0, lane] = top[2, lane] = -1.0
    for offer in range(len(beliefs)):
        for lane in range(LANES):
            mean, sd = moments(*posterior(beliefs, offer, lane))
            mean, sd = mean * beliefs[offer, VALUE, lane], sd * beliefs[offer, VALUE, lane]
            beliefs[offer, RIVAL_MEAN, lane] = mean
            if mean > top[0, lane]:
                mean, sd, top[0, lane], top[1, lane] = top[0, lane], top[1, lane], mean, sd
            if mean > top[2, lane]:
                top[2, lane], top[3, lane] = mean, sd
    for offer in range(len(beliefs)):
        for lane in range(LANES):
            leads = beliefs[offer, RIVAL_MEAN, lane] == top[0, lane]
            first, second = (top[0, lane], top[1, lane]), (top[2, lane], top[3, lane])
            rival = second if leads else first
            beliefs[offer, RIVAL_MEAN, lane], beliefs[offer, RIVAL_SD, lane] = rival


@pasted
def find_leader(beliefs: np.ndarray, highest: np.ndarray) -> None:
    for lane in range(LANES):
        highest[lane] = 0.0
    for offer in range(len(beliefs)):
        for lane in range(LANES):
            a, b = posterior(beliefs, offer, lane)
            highest[lane] = max(highest[lane], a / (a + b))


@pasted
def find_typical(beliefs: np.ndarray, sums: np.ndarray) -> None:
    """Leave the offers' average rate in `sums[0]`. No offer dominates it, however often shown."""
    for lane in range(LANES):
        sums[0, lane], sums[1, lane] = 0.5, 1.0
    for offer in range(len(beliefs)):
        for lane in range(LANES):
            sums[0, lane] += beliefs[offer, CLICKS, lane]
            sums[1, lane] += beliefs[offer, IMPRESSIONS, lane]
    for lane in range(LANES):
        overall = sums[0, lane] / sums[1, lane]
        sums[2, lane] = overall / ENOUGH_CLICKS
        sums[0, lane], sums[1, lane] = 0.5, 1.0
    for offer in range(len(beliefs)):
        for lane in range(LANES):
            weight = 1 / (1 + beliefs[offer, IMPRESSIONS, lane] * sums[2, lane])
            sums[0, lane] += weight * beliefs[offer, CLICKS, lane]
            sums[1, lane] += weight * beliefs[offer, IMPRESSIONS, lane]
    for lane in range(LANES):
        sums[0, lane] /= sums[1, lane]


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
    """Draw from every posterior: all at once, the failures at once, the last few one by one."""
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
            lane = lowest_bit(failed)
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
