"""What a researcher writes to get the whole framework: senses, actions and a score."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lib.errors import InputError, require_between

RESULTS = ("decreased", "same", "increased")
MAX_PLANS = 10_000


def require_whole(name: str, value: object, low: int, high: int) -> None:
    require_between(name, value, low, high)
    if not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class World(ABC):
    """Subclass this. `start` is ordinary Python; the static methods are compiled by numba.

    `board` is what agents share: an array, or a tuple of arrays and numbers. `me` is one agent,
    with a field per column that `start` returned. A turn runs sense, leave, act, score, arrive.
    `act` and `score` also run on copies of `me`, to try plans out, so they must not touch `board`.
    """

    senses: ClassVar[tuple[str, ...]]
    actions: ClassVar[tuple[str, ...]]  # the first is staying put, which results are judged against

    look_ahead: int = 1  # actions per decision
    memory: int = 0  # earlier decisions that an agent senses, each with its result
    tie_margin: float = 0.1  # ratings this close to the highest count as tied with it

    def __post_init__(self) -> None:
        require_whole("look_ahead", self.look_ahead, 1, 13)
        require_whole("memory", self.memory, 0, 100)
        require_between("tie_margin", self.tie_margin, 0, 2)
        if len(set(self.actions)) != len(self.actions) or len(self.actions) < 2:
            raise InputError("A world needs at least two actions, each with a name of its own.")
        if len(self.actions) ** self.look_ahead > MAX_PLANS:
            raise InputError(
                f"{len(self.actions)} actions and look_ahead={self.look_ahead} make more than "
                f"{MAX_PLANS:,} plans to rate at each decision. Lower look_ahead."
            )
        columns = [*self.inputs, *self.plan_columns, "result", "performed"]
        if len(set(columns)) != len(columns):
            raise InputError("Senses need distinct names, other than action, result and performed.")

    @abstractmethod
    def start(self, rng: np.random.Generator) -> tuple[Any, Mapping[str, ArrayLike]]:
        """Return a fresh board with the agents on it, and the agents as columns of numbers."""

    @staticmethod
    @abstractmethod
    def sense(board: Any, me: Any) -> tuple[float, ...]:
        """Return one number for each name in `senses`."""

    @staticmethod
    @abstractmethod
    def act(board: Any, me: Any, action: int) -> None:
        """Change `me` by the action at this position in `actions`."""

    @staticmethod
    @abstractmethod
    def score(board: Any, me: Any) -> float:
        """Say how well off `me` is among the others."""

    @staticmethod
    def leave(board: Any, me: Any) -> None:
        """Take the agent off the board before it acts."""
        return

    @staticmethod
    def arrive(board: Any, me: Any) -> None:
        """Put the agent back, with any effect that it has on the board."""
        return

    @staticmethod
    def prepare(board: Any, agents: Any, rng: np.random.Generator) -> None:
        """Let the world itself change before each step. All its chance is drawn here."""
        return

    @property
    def inputs(self) -> list[str]:
        """The senses, followed by what the agent remembers."""
        plan = [f"{column}={action}" for column in self.plan_columns for action in self.actions]
        ages = range(1, self.memory + 1)
        return [*self.senses, *(f"{name} {age} ago" for age in ages for name in [*plan, "result"])]

    @property
    def plan_columns(self) -> list[str]:
        return ["action", *(f"action_{k}" for k in range(2, self.look_ahead + 1))]


def all_plans(n_actions: int, look_ahead: int) -> np.ndarray:
    """Every sequence of actions, one per row. Row 0 stays put throughout."""
    return np.array(list(itertools.product(range(n_actions), repeat=look_ahead)), dtype=np.int64)
