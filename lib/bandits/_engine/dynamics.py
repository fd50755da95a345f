"""How the true rates of a block of experiments move. Times here are in steps, one per decision."""

import math
from typing import NamedTuple

import numpy as np

from lib.bandits._engine.beliefs import BORN, CLICKS, IMPRESSIONS, LANES, PENDING, SCORE
from lib.bandits._engine.compiled import inline, jit
from lib.bandits._engine.draws import (
    DRIFT,
    SWITCH,
    TURNOVER,
    Key,
    beta,
    child,
    normal_pair,
    three_uniforms,
    uniform,
)
from lib.bandits.vectormath import exp, on_circle, single


class Rules(NamedTuple):
    """A world's settings and a policy's way of remembering, as the engine takes them."""

    stride: int  # episodes that one decision serves
    tick: int  # rates that move smoothly are refreshed this often
    drift: float  # per tick
    switch_chance: float
    season: float
    season_size: float
    replace_chance: float
    arrival_a: float
    arrival_b: float
    rivalry: float
    segments: int
    mix_drift: float
    delay: int
    batch: int
    per_segment: bool
    discount: float
    window: int
    elapsed: float = 0.0  # episodes that had passed when the simulation began


# truth[segment, offer, field, lane]. The last four fields are kept in segment 0 only.
BASE, RATE, WALK, PHASE, RECENT, SHOWN = range(6)
FACTS = 6
TICKS_REMEMBERED = 10  # how long rivals feel an offer's traffic


@jit
def shuffle_rates(truth: np.ndarray, segment: int, lane: int, key: Key) -> None:
    rates = truth[segment, :, BASE, lane]
    for i in range(1, len(rates)):
        j = int(uniform(child(key, i)) * (i + 1))
        rates[i], rates[j] = rates[j], rates[i]


@jit
def segment_at(progress: float, step: int, rules: Rules) -> int:
    """Whose turn it is. Golden-ratio steps spread the segments evenly, in their current mix."""
    ratio = rules.mix_drift ** ((2 * progress - 1) / (rules.segments - 1))
    u = (step * 0.6180339887498949) % 1
    if abs(ratio - 1) > 1e-9:  # invert the truncated geometric distribution
        u = math.log1p(u * (ratio**rules.segments - 1)) / math.log(ratio) / rules.segments
    return min(int(u * rules.segments), rules.segments - 1)


@jit
def shocks(
    truth: np.ndarray, beliefs: np.ndarray, keys: np.ndarray, step: int, rules: Rules
) -> bool:
    """Swap rates and replace offers where chance says so. Returns whether anything happened."""
    happened = False
    for lane in range(LANES):
        key = child(keys[lane], SWITCH)
        if uniform(key) < rules.switch_chance:
            happened = True
            for segment in range(len(truth)):
                shuffle_rates(truth, segment, lane, child(key, segment))
        key = child(keys[lane], TURNOVER)
        if uniform(key) < rules.replace_chance:
            happened = True
            offer = int(uniform(child(key, 0)) * truth.shape[1])
            truth[0, offer, WALK, lane] = truth[0, offer, RECENT, lane] = 0.0
            for segment in range(len(truth)):
                rate = beta(rules.arrival_a, rules.arrival_b, child(key, 1 + segment))
                truth[segment, offer, BASE, lane] = rate
            for view in range(len(beliefs)):
                for field in (CLICKS, IMPRESSIONS, PENDING, SCORE):
                    beliefs[view, offer, field, lane] = 0.0
                beliefs[view, offer, BORN, lane] = step * rules.stride
    return happened


@jit
def wander(truth: np.ndarray, keys: np.ndarray, rules: Rules) -> None:
    """One tick passes: rates drift, and past traffic fades."""
    for offer in range(truth.shape[1]):
        for lane in range(LANES):
            u, turn, _ = three_uniforms(child(keys[lane], DRIFT + offer))
            truth[0, offer, WALK, lane] += rules.drift * normal_pair(u, turn)[0]
            truth[0, offer, RECENT, lane] *= 1 - 1 / TICKS_REMEMBERED


@inline
def _shifted(rate: float, log_odds: float) -> float:
    raised = rate * exp(min(max(log_odds, -30.0), 30.0))
    return rate if log_odds == 0 else raised / (raised + 1 - rate)


@jit
def refresh(
    truth: np.ndarray,
    values: np.ndarray,
    best: np.ndarray,
    spare: np.ndarray,
    step: int,
    rules: Rules,
) -> None:
    """Work out the current rates, and what the best offer would earn if it ran alone."""
    cycles, size = (step / rules.season, rules.season_size) if rules.season else (0.0, 0.0)
    traffic, shift, kept = spare[0], spare[1], spare[2]
    traffic[:] = 0.0
    for offer in range(truth.shape[1]):
        for lane in range(LANES):
            traffic[lane] += truth[0, offer, RECENT, lane]
    best[:] = 0.0
    for offer in range(truth.shape[1]):
        for lane in range(LANES):
            turn = cycles + truth[0, offer, PHASE, lane]
            wave = on_circle(single(turn - np.floor(turn)))[1]
            shift[lane] = truth[0, offer, WALK, lane] + size * wave
            rivals = (traffic[lane] - truth[0, offer, RECENT, lane]) / max(traffic[lane], 1e-9)
            kept[lane] = 1 - rules.rivalry * rivals
        for segment in range(len(truth)):
            for lane in range(LANES):
                alone = _shifted(truth[segment, offer, BASE, lane], shift[lane])
                truth[segment, offer, RATE, lane] = alone * kept[lane]
                best[segment, lane] = max(best[segment, lane], alone * values[offer, lane])
