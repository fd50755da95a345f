"""The one simulation loop, for every policy and world, and the parts of one of its steps."""

from typing import Any

import numpy as np
from numba import carray

from lib.bandits._engine.beliefs import (
    BORN,
    CLICKS,
    FIELDS,
    HORIZON,
    IMPRESSIONS,
    LANES,
    PENDING,
    SCORE,
    VALUE,
)
from lib.bandits._engine.compiled import pasted, pointer
from lib.bandits._engine.draws import REWARD, TIES, binomial, child, uniform
from lib.bandits._engine.dynamics import (
    FACTS,
    RATE,
    RECENT,
    SHOWN,
    Rules,
    refresh,
    segment_at,
    shocks,
    shuffle_rates,
    wander,
)

# Rows of a block's ledger, a number per lane. The first five are scratch space, where the chooser
# leaves the top score and its choice. BEST starts one row per segment.
TOP, CHOICE, LOT = range(3)
SERVED, CHANCE, WORTH, REGRET, EARNED, ATTAINABLE, BEST = range(5, 12)
# Rows of a step's entry in the history.
OFFER, WON, VIEW = range(3)


def run_block(
    choose: Any,
    settings: np.ndarray,
    rules: Rules,
    beliefs: np.ndarray,
    truth: np.ndarray,
    keys: np.ndarray,
    order: np.ndarray,
    ledger: np.ndarray,
    history: np.ndarray,
    room: np.ndarray,
    checkpoints: np.ndarray,
    curves: np.ndarray,
    traces: np.ndarray,
) -> None:
    """Run LANES experiments in step, and add them to `curves` and `traces` at the checkpoints.

    A lane with a horizon of 0 is padding. `order[position, lane]` is the offer listed there.
    `keys` has a row for the experiments' keys, and a spare one.
    """
    n_offers, stride = len(order), rules.stride
    # The same memory, with strides that the compiler knows and no reference counts.
    beliefs = carray(pointer(beliefs), (len(beliefs), n_offers, FIELDS, LANES))
    truth = carray(pointer(truth), (len(truth), n_offers, FACTS, LANES))
    ledger = carray(pointer(ledger), (len(ledger), LANES))
    history, kept_steps = carray(pointer(history), (len(history), 3, LANES)), len(history)
    best, step_keys = ledger[BEST:], carray(pointer(keys[1]), LANES)
    fixed, spare = pointer(settings), pointer(room)
    n_steps = int(np.ceil(beliefs[0, 0, HORIZON].max() / stride))
    moves = rules.drift > 0 or rules.season > 0 or rules.rivalry > 0
    for segment in range(1, len(truth)):
        for lane in range(LANES):
            shuffle_rates(truth, segment, lane, child(keys[0, lane], -1 - segment))
    learnt = reached = 0
    waits = rules.delay + rules.batch > 1

    for step in range(n_steps):
        for lane in range(LANES):
            step_keys[lane] = child(keys[0, lane], step)
        stale = step == 0
        if rules.switch_chance or rules.replace_chance:
            stale |= shocks(truth, beliefs, step_keys, step, rules)
        if moves and step and step % rules.tick == 0:
            wander(truth, step_keys, rules)
            stale = True
        if stale:
            refresh(truth, beliefs[0, :, VALUE], best, ledger, step, rules)

        segment = segment_at(step / n_steps, step, rules) if rules.segments > 1 else 0
        view, now = segment if rules.per_segment else 0, history[step % kept_steps]
        known, now[VIEW, 0] = beliefs[view], view
        episode = rules.elapsed + step * stride + 1.0
        choose(pointer(known), n_offers, pointer(step_keys), episode, fixed, pointer(ledger), spare)
        if waits:
            break_ties(known, ledger, step_keys)
        serve(truth, known, ledger, now, segment, step, stride)
        settle(ledger, now, best[segment], step_keys, stride)

        if rules.rivalry:
            count(truth[0], RECENT, now, 1.0)
        if waits:
            count(known, PENDING, now, stride)
        if rules.discount < 1:
            fade(beliefs, rules.discount)
        while (step + 1) % rules.batch == 0 and learnt <= step - rules.delay:
            learn(beliefs, history[learnt % kept_steps], learnt, rules, 1.0)
            if 0 < rules.window <= learnt:
                old = learnt - rules.window
                learn(beliefs, history[old % kept_steps], old, rules, -1.0)
            learnt += 1
        if reached < len(checkpoints) and step + 1 == checkpoints[reached]:
            record(beliefs[0], truth[0], ledger, order, curves[reached], traces[reached])
            reached += 1


@pasted
def break_ties(known: np.ndarray, ledger: np.ndarray, keys: np.ndarray) -> None:
    """Draw lots among the top scores, or the first listed would get all until outcomes arrive."""
    for lane in range(LANES):
        ledger[LOT, lane] = 0.0
    for offer in range(len(known)):
        for lane in range(LANES):
            lot, held = uniform(child(keys[lane], TIES + offer)), ledger[LOT, lane]
            wins = (known[offer, SCORE, lane] == ledger[TOP, lane]) & (lot > held)
            ledger[LOT, lane] = lot if wins else held
            ledger[CHOICE, lane] = np.float64(offer) if wins else ledger[CHOICE, lane]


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
