"""What a policy knows, for a block of experiments that advance in step.

`beliefs[offer, field, lane]` keeps the experiments (lanes) side by side, so that one vector
instruction serves several of them.
"""

import math

import numpy as np

from lib.bandits._engine.compiled import inline, pasted

LANES = 64  # at most 64: a word of bits marks the lanes whose draw failed
CLICKS, IMPRESSIONS, PENDING, PRIOR_A, PRIOR_B, VALUE, BORN, HORIZON = range(8)
DRAW, NOISY, RIVAL_MEAN, RIVAL_SD, SCORE = range(8, 13)
FIELDS = 13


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
