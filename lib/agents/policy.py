"""A trained classifier, and how its confidence becomes the rating of a plan."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.agents.world import RESULTS, World, all_plans
from lib.errors import InputError

ROWS_AT_ONCE = 100_000


def one_hot(plans: np.ndarray, n_actions: int) -> np.ndarray:
    return (plans[:, :, None] == np.arange(n_actions)).reshape(len(plans), -1).astype(np.float32)


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """What `train` returns. The classifier reads the inputs, then one-hot columns per action."""

    classifier: Any
    inputs: list[str]
    plan_columns: list[str]
    actions: list[str]
    limits: np.ndarray  # inputs are held to the range met in training: beyond it, nothing is known

    def __repr__(self) -> str:
        return f"Policy({self.classifier!r})"

    def predict_proba(self, table: pd.DataFrame) -> pd.DataFrame:
        """The confidence in each result, for rows of senses and actions."""
        codes = [pd.Index(self.actions).get_indexer(table[name]) for name in self.plan_columns]
        if np.min(codes) < 0:
            raise InputError(f"Actions must be among {', '.join(self.actions)}.")
        chances = self._chances(table[self.inputs].to_numpy(np.float32), np.column_stack(codes))
        return pd.DataFrame(chances, index=table.index, columns=RESULTS)

    def rate(self, table: pd.DataFrame) -> pd.Series:
        """Each row's rating: confidence in a rise minus confidence in a fall."""
        chances = self.predict_proba(table)
        return (chances["increased"] - chances["decreased"]).rename("rating")

    def rate_plans(self, states: np.ndarray) -> np.ndarray:
        """The rating of every plan in every state, as state × plan."""
        plans = all_plans(len(self.actions), len(self.plan_columns))
        chances = self._chances(states.repeat(len(plans), 0), np.tile(plans, (len(states), 1)))
        return (chances[:, 2] - chances[:, 0]).reshape(len(states), -1)

    def require_fits(self, world: World) -> None:
        learned = self.inputs, self.actions, self.plan_columns
        if learned != (world.inputs, list(world.actions), world.plan_columns):
            raise InputError(
                "These agents were trained with other senses, actions, look_ahead or memory than "
                "this world has. Train on experience of this world."
            )

    def _chances(self, states: np.ndarray, plans: np.ndarray) -> np.ndarray:
        chances, classes = np.zeros((len(states), len(RESULTS))), self.classifier.classes_
        for start in range(0, len(states), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            parts = [states[rows].clip(*self.limits), one_hot(plans[rows], len(self.actions))]
            chances[rows, classes] = self.classifier.predict_proba(np.hstack(parts, dtype=float))
        return chances
