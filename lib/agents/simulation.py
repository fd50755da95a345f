"""The Experience and Application phases: both run the one engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.agents.playing import play
from lib.agents.wiring import Decider
from lib.agents.world import RESULTS, World
from lib.errors import InputError


@dataclass(frozen=True, eq=False)
class Run:
    """What `apply` returns. `score` and `good_share` are means over the last third of the steps."""

    score: float
    good_share: float
    history: pd.DataFrame  # step, score, good_share
    agents: pd.DataFrame  # each agent's fields at the end, and its total_score
    board: Any
    paths: pd.DataFrame | None  # step, agent and the agent's fields; step 0 is the start

    def __repr__(self) -> str:
        return f"Run(score={self.score:.3f}, good_share={self.good_share:.3f})"


def explore(
    world: World, steps: int = 5000, seed: int = 0, *, guide: Decider | None = None
) -> pd.DataFrame:
    """Gather experience: one row of senses, action and result for each random decision.

    With a `guide`, agents do as it says. Each decision then adds a second row, for one random
    other action that is evaluated but not performed.
    """
    if isinstance(guide, str):
        raise InputError("guide must be what train() returned, or a function.")
    copies = 1 if guide is None else 2
    _, _, game = play(world, guide or "random", steps, seed, copies, False)
    table = pd.DataFrame(game.logged_inputs, columns=world.inputs, copy=False)
    for name, actions in zip(world.plan_columns, game.plans.T.astype(np.int16), strict=True):
        table[name] = pd.Categorical.from_codes(actions.take(game.logged_plans), world.actions)
    table["result"] = pd.Categorical.from_codes(game.logged_results, RESULTS)
    performed = np.zeros(len(table), bool)
    performed[::copies] = True
    table["performed"] = performed
    return table


def apply(
    world: World, agents: Decider, steps: int = 150, seed: int = 0, *, paths: bool = False
) -> Run:
    """Start the world afresh and let these agents act in it.

    `agents` is what `train` returned; "random"; "rule", which knows the score and takes the best
    plan; or a function from the senses to the chance of each plan.
    """
    board, people, game = play(world, agents, steps, seed, 0, paths)
    score, good = (game.tally / len(people)).T
    good[np.arange(steps) % world.look_ahead > 0] = np.nan  # no decisions while a plan runs
    late = steps - max(steps // 3, 1)
    trail = None
    if paths:
        step, agent = np.indices(game.paths.shape).reshape(2, -1)
        trail = pd.DataFrame({"step": step, "agent": agent} | _columns(game.paths.ravel()))
    return Run(
        score=float(score[late:].mean()),
        good_share=float(np.nanmean(good[late - late % world.look_ahead :])),
        history=pd.DataFrame({"step": np.arange(1, steps + 1), "score": score, "good_share": good}),
        agents=pd.DataFrame(_columns(people) | {"total_score": game.total_score}),
        board=board,
        paths=trail,
    )


def _columns(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}
