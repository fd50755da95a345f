"""Judge decisions by what an agent can know.

Trying each plan on a copy of the agent is exact in a world like Sugarscape. But a trial would see
luck that is already drawn and the others' secret moves, and would miss what `prepare` does later.
There, a plan is judged by what it earns on average among agents who sense the same.
"""

import copy
import math
from typing import Any

import numpy as np
import pandas as pd

from lib.agents._engine.decisions import keys_of
from lib.agents._engine.experience import SHORTEST_RUN, as_decisions, gather
from lib.agents._engine.simulator import Game, Simulator
from lib.agents._engine.values import Valuation, group_error, group_mean
from lib.agents.world import World

DECISIONS_TO_JUDGE = 150_000
DECISIONS_TO_SCORE = 30_000


def history(world: World, agents: Any, game: Game, seed: int) -> pd.DataFrame:
    """Each step's mean score, share of good decisions and recorded statistics."""
    score, good = (game.records.tally / len(game.agents)).T
    steps, decides = len(score), np.arange(len(score)) % world.look_ahead == 0
    misses_payoffs = world.rating == "amounts" and prepare_changes_agents(world, game)
    if misses_payoffs or trials_foresee(world, game):
        # The same run again, this time keeping what each agent sensed and chose.
        again = Simulator(world, agents, tries_all=True, rows_per_decision=1)
        records = again.play(steps, [seed, 0]).records
        is_good = _good_decisions(world, agents, records.inputs, records.plans)
        good[decides] = is_good.reshape(-1, len(game.agents)).mean(axis=1)
    good[~decides] = np.nan
    columns = {"step": np.arange(1, steps + 1), "score": score, "good_share": good}
    return pd.DataFrame(columns | game.statistics)


def trial_score(world: World, agents: Any, seed: int) -> float:
    """All that the agents earn, in runs that no other phase plays."""
    players = Simulator(world, agents, tries_all=agents == "rule")
    n_runs = math.ceil(DECISIONS_TO_SCORE / (players.n_agents * SHORTEST_RUN))
    games = (players.play(SHORTEST_RUN, [seed, 3, run]) for run in range(n_runs))
    return sum(game.records.total_score.sum() for game in games)


def trials_foresee(world: World, pilot: Game) -> bool:
    """Whether a trial tells more than the senses do, in a world that was played like `pilot`."""
    if world.simultaneous:
        return True
    if not pilot.drew_luck:
        return False
    rows = as_decisions(_rehearsal(world, "random", 0.0))
    situations = keys_of(rows.states) + rows.plans.astype(np.uint64)
    gains = pd.Series(rows.gains).groupby(situations).agg(["min", "max"])
    return len(gains) > len(situations) / 5 or not np.allclose(gains["min"], gains["max"])


def prepare_changes_agents(world: World, pilot: Game) -> bool:
    """Whether it does for the agents of `pilot`, or for random ones, who also plant and gamble."""
    if pilot.prepare_changed_agents or world.prepare is World.prepare:
        return pilot.prepare_changed_agents
    steps = min(len(pilot.records.tally), SHORTEST_RUN)
    return Simulator(world, "random", tries_all=True).play(steps, [2**63]).prepare_changed_agents


def _good_decisions(world: World, agents: Any, states: np.ndarray, plans: np.ndarray) -> np.ndarray:
    """For each decision: does it clearly gain enough, or is no other plan clearly better?"""
    agents = "random" if agents == "rule" else agents  # the rule cannot be made curious
    parts = [_rehearsal(world, agents, 0.05 if world.simultaneous else 0.3)]
    if not world.simultaneous:
        parts.append(_rehearsal(world, "random", 0.0))
    rows = as_decisions(pd.concat(parts))
    discount = world.discount**world.look_ahead if world.rating == "amounts" else 0
    rows_per_plan = 1000 if world.simultaneous else 200
    valued = Valuation(rows, simultaneous=world.simultaneous, rows_per_plan=rows_per_plan)
    advantages = valued.advantages(discount)
    shape = valued.cells.max() + 2, rows.n_plans  # the last cell is for states never rehearsed
    pairs, size = valued.pairs, shape[0] * shape[1]
    means = group_mean(pairs, advantages, rows.weights, size).reshape(shape)

    # Agents share the luck of a step, so the error comes from the spread between steps.
    step = np.arange(len(pairs)) // Simulator(world, "random").n_agents
    steps, labels = pd.factorize(step * size + pairs)
    by_step = group_mean(steps, advantages, rows.weights)
    errors = group_error(labels % size, by_step, np.ones(len(labels)), shape)
    errors[np.bincount(pairs, minlength=size) == 0] = np.inf
    # Agents who mix their moves are never exactly in balance, so a small lead does not count.
    least = (0.1 if world.simultaneous else 1e-6) * min(advantages.std(), valued.rewards.std())
    reach = 1.5 * errors.reshape(shape) + least
    low, high = means - reach, means + reach
    best, staying = low.max(axis=1, keepdims=True), means[:, :1]
    enough = means >= (best + staying) / 2 if world.rating == "amounts" else True
    is_good = (high >= best) | ((low > high[:, :1]) & enough)
    return is_good[valued.cell_of(states), plans]


def with_amounts(world: World) -> World:
    world = copy.copy(world)  # not `replace`, as a reader's world may have an __init__ of its own
    object.__setattr__(world, "rating", "amounts")
    return world


def _rehearsal(world: World, agents: Any, curiosity: float) -> pd.DataFrame:
    seed = 2**63 + int(curiosity > 0)
    return gather(with_amounts(world), agents, seed, DECISIONS_TO_JUDGE, curiosity=curiosity)
