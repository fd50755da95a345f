"""The one loop: agents take turns, one at a time, in a fresh random order each step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba import literal_unroll, njit

from lib.agents.brain import PYTHON, RANDOM, RULE, Brain, find_slot, think
from lib.agents.compiling import specialise
from lib.agents.world import World
from lib.errors import InputError

# Stand-ins: `engine_for` replaces them with one world's own.
sense, act, score = World.sense, World.act, World.score
leave, arrive, prepare = World.leave, World.arrive, World.prepare


class Game(NamedTuple):
    """The engine's working memory and results. It allocates nothing itself."""

    plans: np.ndarray  # plan × action
    order: np.ndarray  # who moves when in this step
    chosen: np.ndarray  # each agent's current plan
    past: np.ndarray  # each agent's remembered plans (one-hot) and results, latest first
    seen: np.ndarray  # the inputs of the agent whose turn it is
    trial: np.ndarray  # a copy of that agent, to try plans on
    outcomes: np.ndarray  # the score that each plan would end with
    total_score: np.ndarray  # per agent
    tally: np.ndarray  # step × (total score, good decisions); good is -1 until the step begins
    paths: np.ndarray  # step × agent; no rows unless asked for
    rows_per_decision: int  # of experience: none, the plan performed, or that and one other
    logged_inputs: np.ndarray
    logged_plans: np.ndarray
    logged_results: np.ndarray


def engine_for(world: World) -> Callable[..., int]:
    rules = ("sense", "act", "score", "leave", "arrive", "prepare")
    return specialise(take_turns, {name: getattr(world, name) for name in rules})


def take_turns(
    board: Any, view: Any, agents: Any, brain: Brain, game: Game, rng: Any, first: int, last: int
) -> int:
    """Play turns `first` to `last` - 1, or stop at one that Python must think about.

    `view` is `board` made read-only, so that trying a plan out cannot change the world.
    """
    plans, order, chosen, past, seen, trial, outcomes, total_score, tally, paths = game[:10]
    n_agents, (n_plans, look_ahead), bits = len(agents), plans.shape, seen.view(np.uint32)

    def outcome(agent: int, plan: int) -> float:
        trial[0] = agents[agent]
        for k in range(look_ahead):
            act(view, trial[0], plans[plan, k])
        return score(view, trial[0])

    step, place = divmod(first, n_agents)
    decision, stage = divmod(step, look_ahead)
    for turn in range(first, last):
        if tally[step, 1] < 0:
            tally[step, 1] = 0
            prepare(board, agents, rng)
            _shuffle(order, rng)
        agent = order[place]
        me, plan = agents[agent], chosen[agent]

        if stage == 0:
            _observe(sense(view, me), past[agent], seen)
            if brain.kind == RANDOM:
                plan = int(rng.random() * n_plans)
            elif brain.kind != RULE:
                slot, is_known = find_slot(brain.known, bits)
                if not is_known:
                    if brain.kind == PYTHON:
                        return turn
                    think(brain, seen, slot)
                plan, draw = 0, rng.random() * brain.odds[slot, -1]
                while brain.odds[slot, plan] <= draw:
                    plan += 1
        leave(board, me)

        if stage == 0:
            staying = outcome(agent, 0)
            if game.rows_per_decision:
                row = (decision * n_agents + place) * game.rows_per_decision
                result = _sign(outcome(agent, plan), staying)
                _log(game, row, plan, result)
                if game.rows_per_decision == 2:
                    other = (plan + 1 + int(rng.random() * (n_plans - 1))) % n_plans
                    _log(game, row + 1, other, _sign(outcome(agent, other), staying))
            else:
                outcomes[0] = best = staying
                for other in range(1, n_plans):
                    outcomes[other] = outcome(agent, other)
                    best = max(best, outcomes[other])
                if brain.kind == RULE:
                    plan = _any_best(outcomes, best, rng.random())
                result = _sign(outcomes[plan], staying)
                tally[step, 1] += result == _sign(best, staying)
            chosen[agent] = plan
            if past.size:
                _remember(past[agent], brain.plan_inputs[plan], result)

        act(view, me, plans[plan, stage])
        gained = score(view, me)
        arrive(board, me)
        total_score[agent] += gained
        tally[step, 0] += gained
        if len(paths):
            paths[step + 1, agent] = me
        place += 1
        if place == n_agents:
            step, place = step + 1, 0
            decision, stage = divmod(step, look_ahead)
    return last


@njit(forceinline=True)
def _shuffle(order: np.ndarray, rng: np.random.Generator) -> None:
    for place in range(len(order) - 1, 0, -1):  # rng.shuffle is slower, and slow to compile
        other = int(rng.random() * (place + 1))
        order[place], order[other] = order[other], order[place]


@njit(forceinline=True)
def _observe(senses: Any, past: np.ndarray, seen: np.ndarray) -> None:
    if len(senses) + len(past) != len(seen):
        raise InputError("sense() must return one number for each name in senses.")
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
def _log(game: Game, row: int, plan: int, result: int) -> None:
    for k in range(len(game.seen)):
        game.logged_inputs[row, k] = game.seen[k]
    game.logged_plans[row], game.logged_results[row] = plan, result + 1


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
