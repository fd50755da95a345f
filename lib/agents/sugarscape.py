"""Sugarscape: agents on a torus gather sugar, and share it with others on their patch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from numpy.typing import ArrayLike

from lib.agents.world import World
from lib.errors import InputError, require_between, require_whole, suggest

PLACES = ("here", "north", "south", "east", "west")
NORTH, SOUTH, EAST, WEST = range(1, 5)  # as positions in the actions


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
    """An agent gathers sugar / (1 + competition × other agents on its patch).

    Attributes:
        n_agents: How many agents start, at random places.
        competition: How strongly the others on a patch reduce what each gathers.
        landscape: "two_hills", "one_peak", "troughs", "plateaus", or sugar as an array [x, y].
        size: The width of a named landscape.
        regrowth: If given, gathered sugar is gone and grows back by this much each step.
    """

    n_agents: int = 200
    competition: float = 1.0
    landscape: str | ArrayLike = "two_hills"
    size: int = 50
    regrowth: float | None = None

    senses = tuple(f"{what}_{place}" for what in ("sugar", "agents") for place in PLACES)
    actions = ("stay", *PLACES[1:])

    def __post_init__(self) -> None:
        super().__post_init__()
        require_whole("n_agents", self.n_agents, 1, 10_000_000)
        require_whole("size", self.size, 3, 5000)
        require_between("competition", self.competition, 0, 1000)
        if self.regrowth is not None:
            require_between("regrowth", self.regrowth, 0, 1_000_000)
            if self.simultaneous:
                raise InputError("Sugar that runs out is eaten in turn, so not with simultaneous.")
        if isinstance(self.landscape, str):
            if self.landscape not in LANDSCAPES:
                hint = suggest(self.landscape, LANDSCAPES)
                raise InputError(f"Unknown landscape {self.landscape!r}. {hint}")
        else:
            sugar = self.sugar
            if sugar.ndim != 2 or not sugar.size or not 0 <= sugar.min() <= sugar.max() < np.inf:
                raise InputError("landscape must be a name or a 2-D array of amounts of 0 or more.")

    @property
    def sugar(self) -> np.ndarray:
        """The map, as an array [x, y]."""
        if isinstance(self.landscape, str):
            return LANDSCAPES[self.landscape](self.size)
        return np.array(self.landscape, dtype=float, order="C")

    def start(self, rng: np.random.Generator) -> tuple[Board, dict[str, np.ndarray]]:
        """Return the board, and the agents at places drawn from `rng`."""
        sugar = self.sugar
        x, y = (rng.integers(side, size=self.n_agents) for side in sugar.shape)
        crowd = np.zeros(sugar.shape, np.int32)
        np.add.at(crowd, (x, y), 1)
        regrowth = -1.0 if self.regrowth is None else float(self.regrowth)
        board = Board(sugar.copy(), sugar, crowd, float(self.competition), regrowth)
        return board, {"x": x, "y": y}

    @staticmethod
    def sense(board: Board, me: Any) -> tuple[float, ...]:
        """Return the sugar and the crowd on the `board`, under `me` and on the four sides."""
        sugar, crowd, x, y = board.sugar, board.crowd, me.x, me.y
        east, west = _wrap(x + 1, sugar.shape[0]), _wrap(x - 1, sugar.shape[0])
        north, south = _wrap(y + 1, sugar.shape[1]), _wrap(y - 1, sugar.shape[1])
        amounts = sugar[x, y], sugar[x, north], sugar[x, south], sugar[east, y], sugar[west, y]
        counts = crowd[x, y], crowd[x, north], crowd[x, south], crowd[east, y], crowd[west, y]
        return amounts + counts

    @staticmethod
    def act(board: Board, me: Any, action: int) -> None:
        """Move `me` as the `action` says. The `board` wraps round at its edges."""
        me.x = _wrap(me.x + (action == EAST) - (action == WEST), board.sugar.shape[0])
        me.y = _wrap(me.y + (action == NORTH) - (action == SOUTH), board.sugar.shape[1])

    @staticmethod
    def score(board: Board, me: Any) -> float:
        """Return the sugar that `me` gathers, sharing with the others on the `board`."""
        return board.sugar[me.x, me.y] / (1 + board.competition * board.crowd[me.x, me.y])

    @staticmethod
    def leave(board: Board, me: Any) -> None:
        """Take `me` out of the crowd on the `board`."""
        board.crowd[me.x, me.y] -= 1

    @staticmethod
    def arrive(board: Board, me: Any) -> None:
        """Add `me` to the crowd on the `board`, and use up its sugar if sugar runs out."""
        if board.regrowth >= 0:
            board.sugar[me.x, me.y] *= 1 - 1 / (1 + board.competition * board.crowd[me.x, me.y])
        board.crowd[me.x, me.y] += 1

    @staticmethod
    def prepare(board: Board, agents: Any, rng: np.random.Generator) -> None:
        """Let the sugar on the `board` grow back. `agents` and `rng` play no part."""
        if board.regrowth > 0:
            for x in range(board.sugar.shape[0]):
                for y in range(board.sugar.shape[1]):
                    grown = board.sugar[x, y] + board.regrowth
                    board.sugar[x, y] = min(grown, board.capacity[x, y])


def _distance(size: int, across: float, up: float) -> np.ndarray:
    """Each patch's distance from a point, both as shares of the map's width."""
    gaps = np.abs(np.arange(size) - np.floor(np.array([[across], [up]]) * size))
    x, y = np.minimum(gaps, size - gaps)
    return np.hypot(x[:, None], y) / size


def two_hills(size: int) -> np.ndarray:
    """Two cones of sugar, on a map `size` patches wide."""
    nearest = np.minimum(_distance(size, 0.25, 0.25), _distance(size, 0.75, 0.75))
    return np.rint(25 - 50 * nearest).clip(0)


def one_peak(size: int) -> np.ndarray:
    """One cone of sugar, on a map `size` patches wide."""
    return np.rint(36 - 50 * _distance(size, 0.5, 0.5)).clip(0)


def troughs(size: int) -> np.ndarray:
    """The one peak, cut off from its foothills by a trough two patches wide and another of one."""
    ring = np.rint(size * _distance(size, 0.5, 0.5))
    inner, outer = round(0.2 * size), round(0.36 * size)
    return np.where(np.isin(ring, (inner, inner + 1, outer)), 0, one_peak(size))


def plateaus(size: int) -> np.ndarray:
    """A stepped pyramid. Its terraces are four patches wide, so from the middle all looks flat."""
    terrace = np.abs(np.arange(size) - size // 2) // 4
    return 1.0 + terrace.max() - np.maximum(terrace[:, None], terrace)


LANDSCAPES: dict[str, Callable[[int], np.ndarray]] = {
    shape.__name__: shape for shape in (two_hills, one_peak, troughs, plateaus)
}
