"""The table of experience: from the loop's records to a DataFrame, and back to arrays."""

import math
import zlib
from typing import Any

import numpy as np
import pandas as pd

from lib.agents._engine.loop import AGENT, CHANCE, GAIN, SCORE, Records
from lib.agents._engine.simulator import Simulator
from lib.agents._engine.values import Decisions
from lib.agents.world import AMOUNT_COLUMNS, RESULTS, World, all_plans
from lib.errors import InputError

RUNS, SHORTEST_RUN, LONGEST_RUN = 20, 150, 1000


class Origin(str):
    """Names a table's world in its `attrs`, and carries it. As text, it survives `concat`."""

    world: World

    def __deepcopy__(self, memo: Any) -> "Origin":
        return self

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str(self),)  # a saved table must open without the world's code


def gather(
    world: World,
    agents: Any,
    seed: int,
    decisions: int,
    *,
    steps: int | None = None,
    rows_per_decision: int = 1,
    curiosity: float = 0.0,
) -> pd.DataFrame:
    """Play enough fresh runs for so many `decisions`, or else one run of `steps`."""
    simulator = Simulator(world, agents, rows_per_decision=rows_per_decision, curiosity=curiosity)
    n_runs = 1
    if steps is None:
        steps_in_all = decisions * world.look_ahead // simulator.n_agents + 1
        steps = min(max(steps_in_all // RUNS, SHORTEST_RUN), LONGEST_RUN)
        n_runs = math.ceil(steps_in_all / steps)
    steps += -steps % world.look_ahead  # whole plans only
    # Each phase has a stream of its own, so application never replays a start that was explored.
    runs = [simulator.play(steps, [seed, rows_per_decision, run]).records for run in range(n_runs)]
    return _as_table(world, runs, rows_per_decision)


def _as_table(world: World, runs: list[Records], rows_per_decision: int) -> pd.DataFrame:
    def joined(name: str) -> np.ndarray:
        parts = [getattr(run, name) for run in runs]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    table = pd.DataFrame(joined("inputs"), columns=world.inputs, copy=False)
    plans = joined("plans")
    by_step = all_plans(len(world.actions), world.look_ahead).T.astype(np.int16)
    for name, actions in zip(world.plan_columns, by_step, strict=True):
        table[name] = pd.Categorical.from_codes(actions.take(plans), world.actions)
    table["result"] = pd.Categorical.from_codes(joined("results"), RESULTS)
    is_first = np.arange(rows_per_decision) == 0
    table["performed"] = np.tile(is_first, len(table) // rows_per_decision)
    if world.rating == "amounts":
        amounts = joined("amounts")
        ids = [_decision_ids(run, rows_per_decision, k) for k, run in enumerate(runs)]
        columns = amounts[:, SCORE], amounts[:, GAIN], amounts[:, CHANCE], np.concatenate(ids)
        for name, column in zip(AMOUNT_COLUMNS, columns, strict=True):
            table[name] = column
        origin = table.attrs["world"] = Origin(type(world).__name__)
        origin.world = world
    return table


def _decision_ids(run: Records, rows_per_decision: int, number: int) -> np.ndarray:
    """Numbered from a point that depends on the run's content, so that tables can be joined."""
    rows_per_round = len(run.total_score) * rows_per_decision
    n_decisions = len(run.plans) // rows_per_round
    content = [number, zlib.crc32(run.plans), zlib.crc32(run.tally), zlib.crc32(run.inputs[:1000])]
    first = np.random.default_rng(content).integers(2**62)
    agents = run.amounts[:, AGENT].astype(np.int64)
    return first + agents * (n_decisions + 100) + np.arange(n_decisions).repeat(rows_per_round)


def layout(experience: pd.DataFrame) -> tuple[list[str], list[str], list[str]]:
    """The inputs, plan columns and actions of a table that `explore` made."""
    names = list(getattr(experience, "columns", ()))
    if "action" in names and "result" in names and len(experience):
        first, last = names.index("action"), names.index("result")
        labels = experience.iloc[:, first : last + 1]
        if (
            0 < first < last
            and all(dtype == "category" for dtype in labels.dtypes)
            and tuple(experience["result"].cat.categories) == RESULTS
            and labels.notna().all(axis=None)
        ):
            return names[:first], names[first:last], list(experience["action"].cat.categories)
    raise InputError("train() needs one or more rows of a table that explore() returned.")


def states_and_plans(experience: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, int]:
    """Each row's inputs and its row of `all_plans`, and how many plans there are."""
    inputs, plan_columns, actions = layout(experience)
    states = np.ascontiguousarray(experience[inputs].to_numpy(np.float32))
    if not np.isfinite(states).all():
        raise InputError("The experience has senses that are NaN or infinite. Check sense().")
    codes = [experience[name].cat.codes.to_numpy() for name in plan_columns]
    plans = np.ravel_multi_index(codes, [len(actions)] * len(codes))
    return states, plans, len(actions) ** len(codes)


def has_amounts(experience: pd.DataFrame) -> bool:
    return set(AMOUNT_COLUMNS) <= set(experience.columns)


def as_decisions(experience: pd.DataFrame) -> Decisions:
    states, plans, n_plans = states_and_plans(experience)
    if experience[list(AMOUNT_COLUMNS)].isna().any(axis=None):
        raise InputError("The experience mixes tables of both ratings. Train on one kind.")
    scores, gains, chances, ids = (experience[name].to_numpy() for name in AMOUNT_COLUMNS)
    performed = experience["performed"].to_numpy() if "performed" in experience else chances > 0
    if not performed.any():
        raise InputError("Learning amounts needs some rows that were performed.")
    weights = 1 / (n_plans * chances)
    return Decisions(states, plans, n_plans, scores, gains, weights, ids, performed)
