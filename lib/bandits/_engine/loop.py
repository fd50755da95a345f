"""The one simulation loop, for every policy and world."""

from typing import Any

import numpy as np
from numba import carray

from lib.bandits._engine.beliefs import FIELDS, HORIZON, LANES, PENDING, VALUE
from lib.bandits._engine.compiled import entry_point, pointer
from lib.bandits._engine.draws import child
from lib.bandits._engine.dynamics import (
    FACTS,
    RECENT,
    Rules,
    refresh,
    segment_at,
    shocks,
    shuffle_rates,
    wander,
)
from lib.bandits._engine.steps import BEST, VIEW, count, fade, learn, record, serve, settle


@entry_point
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
        episode = step * stride + 1.0
        choose(pointer(known), n_offers, pointer(step_keys), episode, fixed, pointer(ledger), spare)
        serve(truth, known, ledger, now, segment, step, stride)
        settle(ledger, now, best[segment], step_keys, stride)

        if rules.rivalry:
            count(truth[0], RECENT, now, 1.0)
        if rules.delay + rules.batch > 1:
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
