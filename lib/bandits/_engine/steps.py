"""The parts of one step of the simulation loop, each for a whole block of experiments."""

import numpy as np

from lib.bandits._engine.beliefs import BORN, CLICKS, HORIZON, IMPRESSIONS, LANES, PENDING, VALUE
from lib.bandits._engine.compiled import pasted
from lib.bandits._engine.draws import REWARD, binomial, child, uniform
from lib.bandits._engine.dynamics import RATE, SHOWN, Rules

# Rows of a block's ledger, a number per lane. The first four are scratch space, where the chooser
# leaves its choice. BEST starts one row per segment.
CHOICE, SERVED, CHANCE, WORTH, REGRET, EARNED, ATTAINABLE, BEST = 1, *range(4, 11)
# Rows of a step's entry in the history.
OFFER, WON, VIEW = range(3)


@pasted
def serve(
    truth: np.ndarray,
    known: np.ndarray,
    ledger: np.ndarray,
    now: np.ndarray,
    segment: int,
    step: int,
    stride: int,
) -> None:
    """Show each lane's chosen offer to as many customers as its campaign still has."""
    for lane in range(LANES):
        now[OFFER, lane] = ledger[CHOICE, lane]
        ledger[SERVED, lane] = min(max(known[0, HORIZON, lane] - step * stride, 0.0), stride)
    for lane in range(LANES):
        offer = np.uint32(now[OFFER, lane])
        ledger[CHANCE, lane] = truth[segment, offer, RATE, lane]
        ledger[WORTH, lane] = known[offer, VALUE, lane]
        truth[0, offer, SHOWN, lane] += ledger[SERVED, lane]


@pasted
def settle(
    ledger: np.ndarray, now: np.ndarray, best: np.ndarray, keys: np.ndarray, stride: int
) -> None:
    """Draw the clicks and keep the accounts."""
    if stride > 1:
        for lane in range(LANES):
            key = child(keys[lane], REWARD)
            now[WON, lane] = binomial(int(ledger[SERVED, lane]), ledger[CHANCE, lane], key)
    else:
        for lane in range(LANES):
            chance = ledger[SERVED, lane] * ledger[CHANCE, lane]
            now[WON, lane] = uniform(child(keys[lane], REWARD)) < chance
    for lane in range(LANES):
        served, worth, top = ledger[SERVED, lane], ledger[WORTH, lane], best[lane]
        ledger[REGRET, lane] += served * (top - ledger[CHANCE, lane] * worth)
        ledger[EARNED, lane] += now[WON, lane] * worth
        ledger[ATTAINABLE, lane] += served * top


@pasted
def count(known: np.ndarray, field: int, past: np.ndarray, amount: float) -> None:
    for lane in range(LANES):
        known[np.uint32(past[OFFER, lane]), field, lane] += amount


@pasted
def learn(beliefs: np.ndarray, past: np.ndarray, step: int, rules: Rules, sign: float) -> None:
    """Add the outcomes of a past step to the counts or, with a sign of -1, take them out again."""
    known, awaited = beliefs[np.uint32(past[VIEW, 0])], sign > 0 and rules.delay + rules.batch > 1
    for lane in range(LANES):
        offer = np.uint32(past[OFFER, lane])
        if rules.replace_chance and known[offer, BORN, lane] > step * rules.stride:
            continue  # that offer has retired since
        known[offer, CLICKS, lane] += sign * past[WON, lane]
        known[offer, IMPRESSIONS, lane] += sign * rules.stride
        if awaited:
            known[offer, PENDING, lane] -= rules.stride


@pasted
def fade(beliefs: np.ndarray, discount: float) -> None:
    for view in range(len(beliefs)):
        for offer in range(beliefs.shape[1]):
            for lane in range(LANES):
                beliefs[view, offer, CLICKS, lane] *= discount
                beliefs[view, offer, IMPRESSIONS, lane] *= discount


@pasted
def record(
    known: np.ndarray,
    truth: np.ndarray,
    ledger: np.ndarray,
    order: np.ndarray,
    curves: np.ndarray,
    traces: np.ndarray,
) -> None:
    """Add up: regret, its square, earnings and the most attainable; then four numbers per offer."""
    for lane in range(LANES):
        if not known[0, HORIZON, lane]:
            break
        curves[0] += ledger[REGRET, lane]
        curves[1] += ledger[REGRET, lane] ** 2
        curves[2] += ledger[EARNED, lane]
        curves[3] += ledger[ATTAINABLE, lane]
        for position in range(len(order)):
            offer, seen = np.uint32(order[position, lane]), known[position, IMPRESSIONS, lane]
            traces[offer, 0] += truth[position, SHOWN, lane]
            traces[offer, 1] += truth[position, RATE, lane]
            traces[offer, 2] += known[position, CLICKS, lane] / max(seen, 1e-300)
            traces[offer, 3] += seen > 0
