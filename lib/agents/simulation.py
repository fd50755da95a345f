"""The Experience and Application phases: both run the one engine."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.agents.engine import Game, engine_for
from lib.agents.wiring import Decider, think_in_python, wire
from lib.agents.world import RESULTS, World, all_plans, require_whole
from lib.errors import InputError

MAX_BYTES = 4 << 30
PLANS_BETWEEN_PAUSES = 1 << 20  # compiled code cannot be interrupted, so it returns now and then


@dataclass(frozen=True, eq=False)
class Run:
    """What `apply` returns. `score` and `good_share` are means over the last third of the steps."""

    score: float
    good_share: float
    history: pd.DataFrame  # step, score, good_share
    agents: pd.DataFrame  # each agent's fields at the end, and wealth: the sum of its scores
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
    _, _, game = _play(world, guide or "random", steps, seed, copies, False)
    table = pd.DataFrame(game.logged_inputs, columns=world.inputs, copy=False)
    for name, actions in zip(world.plan_columns, game.plans.T, strict=True):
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
    board, people, game = _play(world, agents, steps, seed, 0, paths)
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
        agents=pd.DataFrame(_columns(people) | {"wealth": game.wealth}),
        board=board,
        paths=trail,
    )


def _columns(records: np.ndarray) -> dict[str, np.ndarray]:
    return {name: records[name] for name in records.dtype.names or ()}


def _play(
    world: World, decider: Decider, steps: int, seed: int, copies: int, paths: bool
) -> tuple[Any, np.ndarray, Game]:
    require_whole("steps", steps, 1, 10_000_000)
    require_whole("seed", seed, 0, 2**63)
    # Application draws from a stream of its own, so it never replays the start that was explored.
    rng = np.random.default_rng([seed, copies])
    board, columns = world.start(rng)
    arrays = {name: np.asarray(columns[name]) for name in columns}
    fields = np.dtype([(name, array.dtype) for name, array in arrays.items()], align=True)
    agents = np.rec.fromarrays(list(arrays.values()), dtype=fields)
    if not len(agents):
        raise InputError("start() returned no agents.")
    seen = world.sense(board, agents[0])
    if not isinstance(seen, tuple) or len(seen) != len(world.senses):
        raise InputError(f"sense() must return a tuple of {len(world.senses)}: {world.senses}.")
    agents = np.asarray(agents)
    n_decisions = len(agents) * -(-steps // world.look_ahead)
    game = _new_game(world, agents, steps, n_decisions * copies, copies, paths)
    brain, take_turns = wire(world, decider, n_decisions), engine_for(world)
    turn, end = 0, len(agents) * steps
    while turn < end:
        pause = min(end, turn + PLANS_BETWEEN_PAUSES // len(game.plans))
        turn = take_turns(board, agents, brain, game, rng, turn, pause)
        if turn < pause:
            think_in_python(world, decider, brain, game.seen)
    if not np.isfinite(game.tally).all():
        raise InputError("score() returned NaN or infinity. Make it return a finite number.")
    return board, agents, game


def _new_game(
    world: World, agents: np.ndarray, steps: int, n_rows: int, copies: int, paths: bool
) -> Game:
    n_agents, n_inputs, n_frames = len(agents), len(world.inputs), (steps + 1) * paths
    needed = n_rows * (4 * n_inputs + 6) + n_frames * (2 * agents.nbytes + 32 * n_agents)
    if needed > MAX_BYTES:
        raise InputError(
            f"Recording {n_agents:,} agents for {steps:,} steps needs {needed / 2**30:,.1f} GiB, "
            f"and the limit is {MAX_BYTES >> 30}. Use fewer steps or fewer agents."
        )
    frames = np.empty((n_frames, n_agents), agents.dtype)
    frames[:1] = agents
    return Game(
        plans=all_plans(len(world.actions), world.look_ahead),
        order=np.arange(n_agents),
        chosen=np.zeros(n_agents, np.int64),
        past=np.zeros((n_agents, n_inputs - len(world.senses)), np.int8),
        seen=np.zeros(n_inputs, np.float32),
        wealth=np.zeros(n_agents),
        tally=np.tile([0.0, -1.0], (steps, 1)),
        paths=frames,
        rows_per_decision=copies,
        logged_inputs=np.empty((n_rows, n_inputs), np.float32),
        logged_plans=np.empty(n_rows, np.int16),
        logged_results=np.empty(n_rows, np.int8),
        trial=agents[:1].copy(),
        outcomes=np.empty(len(world.actions) ** world.look_ahead),
    )
