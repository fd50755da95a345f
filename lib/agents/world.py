"""What a researcher writes to get the whole framework: senses, actions and a score."""

import difflib
import inspect
import itertools
from abc import ABCMeta, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, fields
from types import MethodType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from lib.errors import InputError, require_between, require_whole, suggest

RESULTS = ("decreased", "same", "increased")
RATINGS = ("amounts", "signs")
AMOUNT_COLUMNS = ("plan_score", "plan_gain", "plan_chance", "decision_id")
MAX_PLANS = 10_000


class _WorldType(ABCMeta):
    """Lets a subclass say `simultaneous = True`. A dataclass ignores a line without a type."""

    @property
    def __signature__(cls) -> inspect.Signature:
        return inspect.signature(MethodType(cls.__init__, cls))  # type: ignore[misc]

    def __call__(cls, *args: Any, **settings: Any) -> Any:
        if cls.__abstractmethods__:
            missing = ", ".join(sorted(cls.__abstractmethods__))
            raise InputError(f"{cls.__name__} must define {missing}.")
        _refuse_misspellings(cls)
        accepted = cls.__signature__.parameters
        for name in (field.name for field in fields(World)):
            if name in accepted and accepted[name].kind is inspect.Parameter.KEYWORD_ONLY:
                settings.setdefault(name, getattr(cls, name))
        return super().__call__(*args, **settings)


@dataclass(frozen=True, kw_only=True)
class World(metaclass=_WorldType):
    """Subclass this. `start` is ordinary Python; the static methods are compiled by numba.

    A turn runs sense, leave, act, score, arrive. `act` and `score` also run on copies of the
    agent, to try plans out, so they get a board that cannot be changed.

    Attributes:
        senses: The name of each number that `sense` returns.
        actions: The name of each action. The first is staying put, which gains are measured from.
        rating: With "amounts", agents learn how much a decision earns, now and later. With
            "signs", the paper's rating, they learn whether it raises or lowers the score.
        discount: What a payoff counts for with each step of waiting, under "amounts".
        simultaneous: Whether all choose before any moves, and are scored after all have moved.
        look_ahead: Actions per decision.
        memory: Earlier decisions that an agent senses, each with its result.
        tie_margin: Ratings this close to the highest count as tied with it. Under "amounts" its
            unit is the usual lead of the best plan over the next.
    """

    senses: ClassVar[tuple[str, ...]]
    actions: ClassVar[tuple[str, ...]]

    rating: str = "amounts"
    discount: float = 0.98
    simultaneous: bool = False
    look_ahead: int = 1
    memory: int = 0
    tie_margin: float = 0.1

    def __post_init__(self) -> None:
        if self.rating not in RATINGS:
            raise InputError(f"Unknown rating {self.rating!r}. {suggest(self.rating, RATINGS)}")
        require_between("discount", self.discount, 0, 0.999)
        require_whole("look_ahead", self.look_ahead, 1, 13)
        require_whole("memory", self.memory, 0, 100)
        require_between("tie_margin", self.tie_margin, 0, 2)
        for kind in ("senses", "actions"):
            names = getattr(self, kind, None)
            if names is None or isinstance(names, str) or not len(names):
                raise InputError(f"{kind} must be a tuple of names. Write one name as ('name',).")
        if len(set(self.actions)) != len(self.actions) or len(self.actions) < 2:
            raise InputError("A world needs at least two actions, each with a name of its own.")
        if len(self.actions) ** self.look_ahead > MAX_PLANS:
            raise InputError(
                f"{len(self.actions)} actions and look_ahead={self.look_ahead} make more than "
                f"{MAX_PLANS:,} plans to rate at each decision. Lower look_ahead."
            )
        taken = [*self.plan_columns, "result", "performed", *AMOUNT_COLUMNS]
        if len({*self.inputs, *taken}) != len(self.inputs) + len(taken):
            raise InputError(f"Senses need distinct names, other than {', '.join(taken)}.")

    @abstractmethod
    def start(self, rng: np.random.Generator) -> tuple[Any, Mapping[str, ArrayLike]]:
        """Set the world up, drawing any chance from `rng`.

        Returns:
            A fresh board with the agents on it (an array, or a tuple of arrays and numbers), and
            the agents as columns of numbers. Each column becomes a field of `me`.
        """

    @staticmethod
    @abstractmethod
    def sense(board: Any, me: Any) -> tuple[float, ...]:
        """Return what the agent `me` knows of itself and the `board`: a number per sense."""

    @staticmethod
    @abstractmethod
    def act(board: Any, me: Any, action: int) -> None:
        """Change `me`, but not the `board`, by the `action` at this position in `actions`."""

    @staticmethod
    @abstractmethod
    def score(board: Any, me: Any) -> float:
        """Return how well off `me` is in this step, among the others on the `board`."""

    @staticmethod
    def leave(board: Any, me: Any) -> None:
        """Take `me` off the `board` before it acts or is scored."""

    @staticmethod
    def arrive(board: Any, me: Any) -> None:
        """Put `me` back on the `board`, with any effect that it has there."""

    @staticmethod
    def prepare(board: Any, agents: Any, rng: np.random.Generator) -> None:
        """Change the `board` or the `agents` before each step, drawing any chance from `rng`."""

    @property
    def inputs(self) -> list[str]:
        """The names of the senses, followed by those of what the agent remembers."""
        plan = [f"{column}={action}" for column in self.plan_columns for action in self.actions]
        ages = range(1, self.memory + 1)
        return [*self.senses, *(f"{name} {age} ago" for age in ages for name in [*plan, "result"])]

    @property
    def plan_columns(self) -> list[str]:
        """The columns of an experience table that hold a plan's actions."""
        return ["action", *(f"action_{k}" for k in range(2, self.look_ahead + 1))]


def _refuse_misspellings(world: type) -> None:
    """A misspelt setting or optional rule would leave the default in force without a word."""
    own = {name for kind in world.__mro__[: world.__mro__.index(World)] for name in vars(kind)}
    for meant in {"simultaneous", "look_ahead", "discount", "leave", "arrive", "prepare"} - own:
        for name in difflib.get_close_matches(meant, own, cutoff=0.85):
            if meant not in name:
                raise InputError(f"{world.__name__} defines {name!r}. Did you mean {meant!r}?")


def all_plans(n_actions: int, look_ahead: int) -> np.ndarray:
    """Every sequence of `look_ahead` out of `n_actions`, one per row. Row 0 stays put."""
    return np.array(list(itertools.product(range(n_actions), repeat=look_ahead)), dtype=np.int64)


def one_hot(plans: np.ndarray, n_actions: int) -> np.ndarray:
    """The `plans` as a model reads them: `n_actions` columns of 0 or 1 for each step."""
    return (plans[:, :, None] == np.arange(n_actions)).reshape(len(plans), -1).astype(np.float32)
