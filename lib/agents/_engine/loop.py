"""The one loop. Each step, agents take their turns in a fresh random order.

Where moves are simultaneous, a step goes round three times: to choose, to move and to be scored.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import literal_unroll, njit

from lib.agents._engine.decisions import PYTHON, RANDOM, RULE, Chooser, key_of, slot_of, think
from lib.agents.world import World

# Stand-ins: `rules.compiled_loop` replaces them with one world's own.
sense, act, score = World.sense, World.act, World.score
leave, arrive, prepare = World.leave, World.arrive, World.prepare

TURN, STEPS_BEGUN, PREPARE_CHANGED_AGENTS = range(3)
SCORE, GAIN, CHANCE, AGENT = range(4)


class Setup(NamedTuple):
    simultaneous: bool
    can_leave: bool
    sums_steps: bool  # a plan is worth the sum of its scores, or else its last one
    tries_all: bool  # try every plan at each decision, to count the good ones
    rows_per_decision: int  # of experience: none, the plan performed, or that and one other
    curiosity: float  # the share of decisions taken at random


class Memory(NamedTuple):
    """The loop's working memory. It allocates nothing itself."""

    plans: np.ndarray  # plan × action
    order: np.ndarray  # who moves when in this step
    chosen: np.ndarray  # each agent's current plan
    rows: np.ndarray  # and the row of experience that holds it
    past: np.ndarray  # each agent's remembered plans (one-hot) and results, latest first
    seen: np.ndarray  # the inputs of the agent whose turn it is
    before: np.ndarray  # each agent as it was before it acted
    trial: np.ndarray  # a copy of one agent, to try plans on
    outcomes: np.ndarray  # what each plan would be worth
    status: np.ndarray  # see TURN


class Records(NamedTuple):
    total_score: np.ndarray  # per agent
    tally: np.ndarray  # step × (total score, good decisions)
    paths: np.ndarray  # step × agent; no rows unless asked for
    inputs: np.ndarray  # these four have a row per row of experience
    plans: np.ndarray
    results: np.ndarray
    amounts: np.ndarray  # see SCORE; no rows under the paper's rating


def take_turns(
    board: Any,
    view: Any,
    agents: Any,
    chooser: Chooser,
    setup: Setup,
    memory: Memory,
    records: Records,
    rng: Any,
    dice: Any,
    first: int,
    last: int,
) -> int:
    """Play turns `first` to `last` - 1, or stop at one that Python must think about.

    `view` is `board` made read-only, so that trying a plan out cannot change the world. `rng` is
    the world's source of chance, and `dice` the agents'.
    """
    plans, order, chosen, rows, past, seen, before, trial, outcomes, status = memory
    n_agents, (n_plans, look_ahead), bits = len(agents), plans.shape, seen.view(np.uint32)
    n_rounds, amounts = 3 if setup.simultaneous else 1, records.amounts

    def outcome(agent: int, plan: int) -> float:
        trial[0], worth = before[agent], 0.0
        for k in range(look_ahead):
            act(view, trial[0], plans[plan, k])
            if setup.sums_steps or k == look_ahead - 1:
                worth += score(view, trial[0])
        return worth

    rounds_done, place = divmod(first, n_agents)
    step, this_round = divmod(rounds_done, n_rounds)
    decision, stage = divmod(step, look_ahead)
    for turn in range(first, last):
        status[TURN] = turn
        if status[STEPS_BEGUN] == step:
            status[STEPS_BEGUN] += 1
            watching = setup.tries_all and not status[PREPARE_CHANGED_AGENTS]
            if watching:
                for agent in range(n_agents):
                    before[agent] = agents[agent]
            prepare(board, agents, rng)
            if watching:
                status[PREPARE_CHANGED_AGENTS] = _differ(before, agents)
            _shuffle(order, dice)
        agent = order[place]
        me, plan = agents[agent], chosen[agent]
        moves, is_scored = this_round == n_rounds // 2, this_round == n_rounds - 1
        is_judged = is_scored and stage == 0

        if this_round == 0 and stage == 0:
            _observe(sense(view, me), past[agent], seen)
            chance = 1 / n_plans
            if chooser.kind == RANDOM:
                plan = int(dice.random() * n_plans)
            elif chooser.kind != RULE:
                key = key_of(bits)
                slot = slot_of(key, len(chooser.known))
                if chooser.known[slot] != key:
                    if chooser.kind == PYTHON:
                        return turn
                    think(chooser, seen, key, slot)
                plan, chance = _draw(chooser.odds[slot], setup.curiosity, dice)
            chosen[agent] = plan
            rows[agent] = (decision * n_agents + place) * setup.rows_per_decision
            for row in range(rows[agent], rows[agent] + setup.rows_per_decision):
                for k in range(len(seen)):
                    records.inputs[row, k] = seen[k]
                if len(amounts):
                    amounts[row, CHANCE], amounts[row, AGENT] = chance, agent

        steps_off = moves or (is_scored and setup.can_leave)
        if steps_off:
            leave(board, me)
        if moves:
            before[agent] = me
        best = -np.inf
        if is_judged:
            for other in range(n_plans if setup.tries_all else 1):
                outcomes[other] = outcome(agent, other)
                best = max(best, outcomes[other])
            if chooser.kind == RULE:
                plan = chosen[agent] = _any_best(outcomes, best, dice.random())
        if moves:
            act(view, me, plans[plan, stage])
        if is_scored:
            gained, row, staying = score(view, me), rows[agent], outcomes[0]
            records.total_score[agent] += gained
            records.tally[step, 0] += gained
            if len(amounts):
                amounts[row, SCORE] += gained
                amounts[row, GAIN] += gained - (staying if is_judged else 0.0)
            if is_judged:
                worth = gained if look_ahead == 1 else outcome(agent, plan)
                result = _sign(worth, staying)
                if setup.sums_steps:
                    records.tally[step, 1] += _sign(worth, (best + staying) / 2) >= 0
                else:
                    records.tally[step, 1] += result == _sign(best, staying)
                if past.size:
                    _remember(past[agent], chooser.plan_inputs[plan], result)
                if setup.rows_per_decision:
                    records.plans[row], records.results[row] = plan, result + 1
                if setup.rows_per_decision == 2:
                    other = (plan + 1 + int(dice.random() * (n_plans - 1))) % n_plans
                    worth = outcome(agent, other)
                    records.plans[row + 1] = other
                    records.results[row + 1] = _sign(worth, staying) + 1
                    if len(amounts):
                        amounts[row + 1, SCORE], amounts[row + 1, GAIN] = worth, worth - staying
        if steps_off:
            arrive(board, me)
        if is_scored and len(records.paths):
            records.paths[step + 1, agent] = me

        place += 1
        if place == n_agents:
            rounds_done, place = rounds_done + 1, 0
            step, this_round = divmod(rounds_done, n_rounds)
            decision, stage = divmod(step, look_ahead)
    return last


@njit(forceinline=True)
def _draw(odds: np.ndarray, curiosity: float, dice: Any) -> tuple[int, float]:
    """A plan, and the chance that it had. `odds` are cumulative."""
    plan, draw = 0, dice.random()
    if curiosity and dice.random() < curiosity:
        plan = int(draw * len(odds))
    else:
        while odds[plan] <= draw * odds[-1]:
            plan += 1
    share = (odds[plan] - (odds[plan - 1] if plan else 0.0)) / odds[-1]
    return plan, (1 - curiosity) * share + curiosity / len(odds)


@njit(forceinline=True)
def _shuffle(order: np.ndarray, dice: Any) -> None:
    for place in range(len(order) - 1, 0, -1):  # dice.shuffle is slower, and slow to compile
        other = int(dice.random() * (place + 1))
        order[place], order[other] = order[other], order[place]


@njit(forceinline=True)
def _differ(first: np.ndarray, second: np.ndarray) -> bool:
    old, new, differ = first.view(np.uint8), second.view(np.uint8), False
    for k in range(len(old)):
        differ |= old[k] != new[k]
    return differ


@njit(forceinline=True)
def _observe(senses: Any, past: np.ndarray, seen: np.ndarray) -> None:
    if len(senses) + len(past) != len(seen):
        raise ValueError("sense() must return one number for each name in senses.")
    count = 0
    for value in literal_unroll(senses):  # a tuple may mix whole numbers and floats
        seen[count] = value
        count += 1  # noqa: SIM113
    for k in range(len(past)):
        seen[count + k] = past[k]


@njit(forceinline=True)
def _remember(past: np.ndarray, plan: np.ndarray, result: int) -> None:
    for k in range(len(past) - 1, len(plan), -1):
        past[k] = past[k - len(plan) - 1]
    for k in range(len(plan)):
        past[k] = plan[k]
    past[len(plan)] = result


@njit(forceinline=True)
def _sign(new: float, old: float) -> int:
    """1 for a rise and -1 for a fall. A difference of rounding size is neither."""
    noise = 1e-12 * abs(old)
    return int(new > old + noise) - int(new < old - noise)


@njit
def _any_best(outcomes: np.ndarray, best: float, draw: float) -> int:
    ties = 0
    for value in outcomes:
        ties += _sign(value, best) == 0
    skip = int(draw * ties)
    for plan in range(len(outcomes)):
        skip -= _sign(outcomes[plan], best) == 0
        if skip < 0:
            return plan
    return 0
