"""Sugarscape: agents on a torus gather sugar, and share it with others on their patch."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from lib.agents.landscapes import LANDSCAPES
from lib.agents.world import World, require_whole
from lib.errors import InputError, require_between, suggest

PLACES = ("here", "north", "south", "east", "west")


class Board(NamedTuple):
    sugar: np.ndarray
    capacity: np.ndarray
    crowd: np.ndarray
    competition: float
    regrowth: float  # negative where sugar is never used up


@njit(forceinline=True)
def _wrap(position: int, size: int) -> int:
    return size - 1 if position < 0 else 0 if position == size else position


@dataclass(frozen=True)
class Sugarscape(World):
    """An agent gathers sugar / (1 + competition × other agents on its patch)."""

    n_agents: int = 200
    competition: float = 1.0
    landscape: str | ArrayLike = "two_hills"  # a name, or sugar per patch as an array [x, y]
    size: int = 50  # width of a named landscape
    regrowth: float | None = (
        None  # if given, gathered sugar is gone and grows back this much a step
    )

    senses = tuple(f"{what}_{place}" for what in ("sugar", "agents") for place in PLACES)
    actions = ("stay", *PLACES[1:])

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("n_agents", self.n_agents, 1, 10_000_000)
        require_whole("size", self.size, 3, 5000)
        require_between("competition", self.competition, 0, 1000)
        if self.regrowth is not None:
            require_between("regrowth", self.regrowth, 0, 1_000_000)
        if isinstance(self.landscape, str):
            if self.landscape not in LANDSCAPES:
                hint = suggest(self.landscape, LANDSCAPES)
                raise InputError(f"Unknown landscape {self.landscape!r}. {hint}")
        elif (
            (sugar := self.sugar).ndim != 2
            or not sugar.size
            or not 0 <= sugar.min() <= sugar.max() < np.inf
        ):
            raise InputError("landscape must be a name or a 2-D array of amounts of 0 or more.")

    @property
    def sugar(self) -> np.ndarray:
        """The map, as an array [x, y]."""
        if isinstance(self.landscape, str):
            return LANDSCAPES[self.landscape](self.size)
        return np.array(self.landscape, dtype=float, order="C")

    def start(self, rng: np.random.Generator) -> tuple[Board, dict[str, np.ndarray]]:
        sugar = self.sugar
        x, y = (rng.integers(side, size=self.n_agents) for side in sugar.shape)
        crowd = np.zeros(sugar.shape, np.int32)
        np.add.at(crowd, (x, y), 1)
        regrowth = -1.0 if self.regrowth is None else float(self.regrowth)
        return Board(sugar.copy(), sugar, crowd, float(self.competition), regrowth), {
            "x": x,
            "y": y,
        }

    @staticmethod
    def sense(board: Board, me: Any) -> tuple[float, ...]:
        sugar, crowd, x, y = board.sugar, board.crowd, me.x, me.y
        east, west = _wrap(x + 1, sugar.shape[0]), _wrap(x - 1, sugar.shape[0])
        north, south = _wrap(y + 1, sugar.shape[1]), _wrap(y - 1, sugar.shape[1])
        amounts = sugar[x, y], sugar[x, north], sugar[x, south], sugar[east, y], sugar[west, y]
        counts = crowd[x, y], crowd[x, north], crowd[x, south], crowd[east, y], crowd[west, y]
        return amounts + counts

    @staticmethod
    def act(board: Board, me: Any, action: int) -> None:
        me.x = _wrap(me.x + (action == 3) - (action == 4), board.sugar.shape[0])
        me.y = _wrap(me.y + (action == 1) - (action == 2), board.sugar.shape[1])

    @staticmethod
    def score(board: Board, me: Any) -> float:
        return board.sugar[me.x, me.y] / (1 + board.competition * board.crowd[me.x, me.y])

    @staticmethod
    def leave(board: Board, me: Any) -> None:
        board.crowd[me.x, me.y] -= 1

    @staticmethod
    def arrive(board: Board, me: Any) -> None:
        if board.regrowth >= 0:
            board.sugar[me.x, me.y] *= 1 - 1 / (1 + board.competition * board.crowd[me.x, me.y])
        board.crowd[me.x, me.y] += 1

    @staticmethod
    def prepare(board: Board, agents: Any, rng: np.random.Generator) -> None:
        if board.regrowth > 0:
            for x in range(board.sugar.shape[0]):
                for y in range(board.sugar.shape[1]):
                    grown = board.sugar[x, y] + board.regrowth
                    board.sugar[x, y] = min(grown, board.capacity[x, y])
