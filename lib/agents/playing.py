"""Start a world, allocate what the engine needs, and drive it to the last step."""

from typing import Any

import numpy as np
from numba.core.errors import NumbaError

from lib.agents.blas import one_blas_thread
from lib.agents.engine import Game, engine_for
from lib.agents.wiring import Decider, think_in_python, wire
from lib.agents.world import World, all_plans, require_whole
from lib.errors import InputError

MAX_BYTES = 4 << 30
PLANS_BETWEEN_PAUSES = 1 << 20  # compiled code cannot be interrupted, so it returns now and then
RESERVED = ("step", "agent", "total_score")


def play(
    world: World, decider: Decider, steps: int, seed: int, rows_per_decision: int, paths: bool
) -> tuple[Any, np.ndarray, Game]:
    """Return the board, the agents and the engine's records after the last step."""
    require_whole("steps", steps, 1, 10_000_000)
    require_whole("seed", seed, 0, 2**63)
    # Each phase has a stream of its own, so application never replays a start that was explored.
    rng = np.random.default_rng([seed, rows_per_decision])
    board, columns = world.start(rng)
    agents, view = _records(columns), _read_only(board)
    n_decisions = len(agents) * -(-steps // world.look_ahead)
    game = _new_game(world, agents, steps, n_decisions, rows_per_decision, paths)
    brain, take_turns = wire(world, decider, n_decisions), engine_for(world)
    turn, end = 0, len(agents) * steps
    with one_blas_thread():
        while turn < end:
            pause = min(end, turn + PLANS_BETWEEN_PAUSES // len(game.plans))
            try:
                turn = take_turns(board, view, agents, brain, game, rng, turn, pause)
            except NumbaError as error:
                raise InputError(
                    f"{type(world).__name__} does not compile. Its rules must be static methods on "
                    "numbers and arrays, their helpers need @numba.njit, and sense, act and score "
                    f"may not change the board. numba says: {error}"
                ) from None
            if turn < pause:
                think_in_python(world, decider, brain, game.seen)
    if not np.isfinite(game.tally).all():
        raise InputError("score() returned NaN or infinity. Make it return a finite number.")
    return board, agents, game


def _records(columns: Any) -> np.ndarray:
    arrays = {name: np.asarray(columns[name]) for name in columns}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) != 1 or any(a.ndim != 1 or a.dtype.kind not in "biuf" for a in arrays.values()):
        raise InputError("start() must return the agents as equally long columns of numbers.")
    if shapes == {(0,)} or arrays.keys() & RESERVED:
        raise InputError(f"start() must return some agents, with no field among {RESERVED}.")
    fields = np.dtype([(name, array.dtype) for name, array in arrays.items()], align=True)
    records = np.zeros(shapes.pop(), fields)
    for name, array in arrays.items():
        records[name] = array
    return records


def _read_only(board: Any) -> Any:
    if isinstance(board, tuple):
        return getattr(board, "_make", tuple)([_read_only(part) for part in board])
    if isinstance(board, np.ndarray):
        board = board.view()
        board.flags.writeable = False
    return board


def _new_game(
    world: World, agents: np.ndarray, steps: int, n_decisions: int, copies: int, paths: bool
) -> Game:
    n_agents, n_inputs, n_rows = len(agents), len(world.inputs), n_decisions * copies
    n_frames = steps + 1 if paths else 0
    needed = n_rows * (4 * n_inputs + 6) + n_frames * (2 * agents.nbytes + 32 * n_agents)
    if needed > MAX_BYTES:
        raise InputError(
            f"Recording {n_agents:,} agents for {steps:,} steps needs {needed / 2**30:,.1f} GiB, "
            f"and the limit is {MAX_BYTES >> 30}. Use fewer steps or fewer agents."
        )
    plans = all_plans(len(world.actions), world.look_ahead)
    frames = np.empty((n_frames, n_agents), agents.dtype)
    frames[:1] = agents
    return Game(
        plans=plans,
        order=np.arange(n_agents),
        chosen=np.zeros(n_agents, np.int64),
        past=np.zeros((n_agents, n_inputs - len(world.senses)), np.int8),
        seen=np.zeros(n_inputs, np.float32),
        trial=agents[:1].copy(),
        outcomes=np.empty(len(plans)),
        total_score=np.zeros(n_agents),
        tally=np.tile([0.0, -1.0], (steps, 1)),
        paths=frames,
        rows_per_decision=copies,
        logged_inputs=np.empty((n_rows, n_inputs), np.float32),
        logged_plans=np.empty(n_rows, np.int16),
        logged_results=np.empty(n_rows, np.int8),
    )
