"""A policy: a function that scores one offer, and a way of remembering outcomes."""

from collections.abc import Callable
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from lib.bandits._engine.scoring import settings_of
from lib.bandits.world import MAX_EPISODES, require_whole
from lib.errors import InputError, require_between


@dataclass(frozen=True)
class Policy:
    """Show the offer with the highest `score`. A bare function serves where the rest is default."""

    score: Callable[..., float]
    batch: int = 1  # learn only this often, in episodes
    half_life: float = 0.0  # share of the campaign after which evidence counts half; 0 is never
    window: float = 0.0  # share of the campaign that is remembered; 0 is all of it
    per_segment: bool = False  # keep separate counts for each segment of customers

    def __post_init__(self) -> None:
        if not isinstance(self.function, FunctionType):
            raise InputError(f"A policy is a name or a plain function, not {self.score!r:.60}.")
        settings_of(self.score)
        require_whole("batch", self.batch, 1, MAX_EPISODES)
        require_between("half_life", self.half_life, 0, 1)
        require_between("window", self.window, 0, 1)
        if self.half_life and self.window:
            raise InputError("A policy forgets by half_life or by window: give only one.")

    @property
    def function(self) -> Any:
        """The scoring function itself, without settings given through `functools.partial`."""
        return getattr(self.score, "func", self.score)
