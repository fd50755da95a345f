"""Start a world, hand it to the compiled loop, and drive it to the last step."""

import copy
import functools
import math
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import ThreadpoolController

from lib.agents._engine import mistakes, rules, seeding
from lib.agents._engine.decisions import chooser_for, keys_of, slot_of
from lib.agents._engine.loop import PREPARE_CHANGED_AGENTS, TURN, Memory, Records, Setup
from lib.agents.world import World, all_plans
from lib.errors import InputError

MAX_BYTES = 4 << 30
PLANS_BETWEEN_PAUSES = 1 << 20  # compiled code cannot be interrupted, so it returns now and then
TURNS_TO_FIND_A_SLIP = 2000
RESERVED = ("step", "agent", "total_score")
_libraries = functools.cache(ThreadpoolController)  # finding them takes milliseconds


def one_blas_thread() -> AbstractContextManager[Any]:
    """Our matrices are tiny. Extra threads only slow them, and could change their rounding."""
    return _libraries().limit(limits=1, user_api="blas")


@dataclass
class Game:
    """One run of a world, from its start."""

    board: Any
    agents: np.ndarray
    memory: Memory
    records: Records
    rng: np.random.Generator
    dice: np.random.Generator
    statistics: dict[str, list[Any]] = field(default_factory=dict)
    drew_luck: bool = False

    @property
    def prepare_changed_agents(self) -> bool:
        return bool(self.memory.status[PREPARE_CHANGED_AGENTS])

    def note(self, record: Mapping) -> None:
        """Add the present value of each statistic in `record`."""
        for name, statistic in record.items():
            value = mistakes.call(statistic, _read_only(self.board), as_table(self.agents))
            if value is None:
                raise mistakes.at_definition(statistic, "It must return a value, not None.")
            self.statistics.setdefault(name, []).append(copy.deepcopy(value))


class Simulator:
    """Plays a world with one kind of agent, as often as asked. See `Setup` for the options."""

    def __init__(
        self,
        world: World,
        agents: Any,
        *,
        tries_all: bool = False,
        rows_per_decision: int = 0,
        curiosity: float = 0.0,
    ) -> None:
        self.world, self.agents = world, agents
        self.loop, self.chooser = rules.compiled_loop(world), chooser_for(world, agents)
        self.setup = Setup(
            simultaneous=bool(world.simultaneous),
            can_leave=world.leave is not World.leave,
            sums_steps=world.rating == "amounts",
            tries_all=tries_all,
            rows_per_decision=rows_per_decision,
            curiosity=float(curiosity),
        )
        self.answers_checked = 0
        board, everyone = start(world, [0])
        self.n_agents = len(everyone)
        if not _alike((board, everyone), start(world, [0])):
            problem = "It gives another world each time for the same seed. Draw chance from rng."
            raise mistakes.at_definition(world.start, problem)
        with seeding.in_python([0]), np.errstate(all="ignore"):
            rules.try_actions(world, _read_only(board), everyone)

    def play(
        self, steps: int, seeds: list[int], paths: bool = False, record: Mapping | None = None
    ) -> Game:
        game = self._new_game(steps, seeds, paths)
        per_step = len(game.agents) * (3 if self.setup.simultaneous else 1)
        seeding.in_numba(seeds)
        untouched = game.rng.bit_generator.state, seeding.next_in_numba()
        seeding.in_numba(seeds)
        try:
            if record:
                for step in range(steps):
                    self._advance(game, self.loop, step * per_step, (step + 1) * per_step)
                    game.note(record)
            else:
                self._advance(game, self.loop, 0, steps * per_step)
        except (InputError, MemoryError):
            raise
        except Exception as error:
            raise self._explain(error, game, seeds, steps * per_step) from None
        game.drew_luck = untouched != (game.rng.bit_generator.state, seeding.next_in_numba())
        if not np.isfinite(game.records.tally).all():
            problem = "It returned NaN or infinity. Make it return a finite number."
            raise mistakes.at_definition(self.world.score, problem)
        if self.setup.simultaneous and self.setup.can_leave:
            self._require_leave_undoes_arrive(game)
        return game

    def _advance(self, game: Game, loop: Callable[..., int], turn: int, end: int) -> None:
        state = game.board, _read_only(game.board), game.agents, self.chooser, self.setup
        with one_blas_thread():
            while turn < end:
                pause = min(end, turn + PLANS_BETWEEN_PAUSES // len(game.memory.plans))
                turn = loop(*state, game.memory, game.records, game.rng, game.dice, turn, pause)
                if turn < pause:
                    self._think(game.memory.seen)

    def _think(self, seen: np.ndarray) -> None:
        """Do for any model or function what `decisions.think` does for the compiled ones."""
        chooser = self.chooser
        weights = (
            self._ask(seen)
            if callable(self.agents)
            else self.agents.chances(seen[None], self.world.tie_margin)[0]
        )
        key = keys_of(seen[None])[0]
        slot = slot_of(key, len(chooser.known))
        chooser.known[slot], chooser.odds[slot] = key, (weights / weights.max()).cumsum()

    def _ask(self, seen: np.ndarray) -> np.ndarray:
        function, n_plans = self.agents, self.chooser.odds.shape[1]
        if self.answers_checked < 20:
            self.answers_checked += 1
            with seeding.in_python([0]):
                first_draw = seeding.next_in_python()
            with seeding.in_python([0]):
                mistakes.call(function, *seen.tolist())
                drew = seeding.next_in_python() != first_draw
            if drew:
                problem = "It draws random numbers, but its answers are reused. Return chances."
                raise mistakes.at_definition(function, problem)
        answer = mistakes.call(function, *seen.tolist())
        weights = np.asarray(answer)
        is_numbers = weights.shape == (n_plans,) and weights.dtype.kind in "biuf"
        if not (is_numbers and weights.min() >= 0 and 0 < weights.sum() < np.inf):
            wanted = f"{n_plans} chances, none negative and not all zero"
            raise mistakes.at_definition(function, f"It must return {wanted}, not {answer!r:.80}.")
        return weights.astype(float)

    def _explain(self, error: Exception, failed: Game, seeds: list[int], end: int) -> InputError:
        """Play up to the turn that failed again, and go on from there in ordinary Python."""
        turn = int(failed.memory.status[TURN])
        game = self._new_game(len(failed.records.tally), seeds, paths=False)
        seeding.in_numba(seeds)
        try:
            self._advance(game, self.loop, 0, turn)
            with seeding.in_python(seeds), np.errstate(divide="raise", invalid="raise"):
                end = min(end, turn + TURNS_TO_FIND_A_SLIP)
                self._advance(game, rules.plain_loop(self.world), turn, end)
        except Exception as plain_error:
            if located := mistakes.at_fault(plain_error, game.agents.dtype.names or ()):
                return located
        return mistakes.at_compiler(self.world, error)

    def _require_leave_undoes_arrive(self, game: Game) -> None:
        board = copy.deepcopy(game.board)
        with suppress(AttributeError, TypeError):  # a field may share its name with a numpy method
            for me in game.agents[:20].copy():
                self.world.leave(board, me)
                self.world.arrive(board, me)
        if not _alike(board, game.board):
            problem = "Where moves are simultaneous, leave must undo all that arrive does."
            raise mistakes.at_definition(self.world.arrive, f"{problem} Move the rest to prepare.")

    def _new_game(self, steps: int, seeds: list[int], paths: bool) -> Game:
        world, (board, agents) = self.world, start(self.world, seeds)
        n_agents, n_inputs = len(agents), len(world.inputs)
        n_frames = steps + 1 if paths else 0
        n_rows = n_agents * math.ceil(steps / world.look_ahead) * self.setup.rows_per_decision
        n_amounts = n_rows if world.rating == "amounts" else 0
        needed = n_rows * (4 * n_inputs + 6) + 32 * n_amounts
        needed += n_frames * (2 * agents.nbytes + 32 * n_agents)
        if needed > MAX_BYTES:
            raise InputError(
                f"Recording {n_agents:,} agents for {steps:,} steps needs {needed / 2**30:,.1f} "
                f"GiB, and the limit is {MAX_BYTES >> 30}. Use fewer steps or fewer agents."
            )
        plans = all_plans(len(world.actions), world.look_ahead)
        memory = Memory(
            plans=plans,
            order=np.arange(n_agents),
            chosen=np.zeros(n_agents, np.int64),
            rows=np.zeros(n_agents, np.int64),
            past=np.zeros((n_agents, n_inputs - len(world.senses)), np.int8),
            seen=np.zeros(n_inputs, np.float32),
            before=agents.copy(),
            trial=agents[:1].copy(),
            outcomes=np.zeros(len(plans)),
            status=np.zeros(3, np.int64),
        )
        records = Records(
            total_score=np.zeros(n_agents),
            tally=np.zeros((steps, 2)),
            paths=np.empty((n_frames, n_agents), agents.dtype),
            inputs=np.empty((n_rows, n_inputs), np.float32),
            plans=np.empty(n_rows, np.int16),
            results=np.empty(n_rows, np.int8),
            amounts=np.zeros((n_amounts, 4)),
        )
        records.paths[:1] = agents
        rng, dice = (np.random.default_rng([*seeds, stream]) for stream in (1, 2))
        return Game(board, agents, memory, records, rng, dice)


def start(world: World, seeds: list[int]) -> tuple[Any, np.ndarray]:
    """A fresh board, and the agents as records."""
    with seeding.in_python(seeds):
        started = mistakes.call(world.start, np.random.default_rng(seeds))
    if not (isinstance(started, tuple | list) and len(started) == 2):
        raise mistakes.at_definition(world.start, "It must return two things: board, agents.")
    board, columns = started
    parts = board if isinstance(board, tuple) else [board]
    if any(isinstance(part, dict | set) for part in parts):
        problem = "The board must be an array, or a tuple or NamedTuple of arrays and numbers"
        raise mistakes.at_definition(world.start, f"{problem}, not a dict or set.")
    names = columns.keys() if hasattr(columns, "keys") else ()
    arrays = {name: np.asarray(columns[name]) for name in names}
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) != 1 or any(a.ndim != 1 or a.dtype.kind not in "biuf" for a in arrays.values()):
        problem = "It must return the agents as a dict of equally long columns of numbers."
        raise mistakes.at_definition(world.start, problem)
    if shapes == {(0,)} or arrays.keys() & RESERVED:
        problem = f"It must return some agents, with no field among {RESERVED}."
        raise mistakes.at_definition(world.start, problem)
    fields = np.dtype([(name, array.dtype) for name, array in arrays.items()], align=True)
    records = np.zeros(shapes.pop(), (np.record, fields))
    for name, array in arrays.items():
        records[name] = array
    return board, records


def as_table(records: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame({name: records[name] for name in records.dtype.names or ()})


def _alike(first: Any, second: Any) -> bool:
    """Whether two boards, or sets of agents, hold the same numbers up to rounding."""
    if isinstance(first, tuple):
        return all(map(_alike, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.dtype.names:
        return all(_alike(first[name], second[name]) for name in first.dtype.names)
    if first.shape != second.shape or first.dtype.kind not in "biuf":
        return first.shape == second.shape
    return np.allclose(first, second, equal_nan=True)


def _read_only(board: Any) -> Any:
    if isinstance(board, tuple):
        parts = [_read_only(part) for part in board]
        return board._make(parts) if hasattr(board, "_make") else tuple(parts)  # named, or plain
    if isinstance(board, np.ndarray):
        board = board.view()
        board.flags.writeable = False
    return board
