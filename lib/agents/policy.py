"""What agents have learned: a rating of every plan in every state."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from lib.agents._engine.decisions import keys_of, weigh
from lib.agents.world import RESULTS, World, all_plans, one_hot
from lib.errors import InputError, require_whole
from lib.trees import leaf_tests

ROWS_AT_ONCE = 100_000


@dataclass(frozen=True, eq=False, repr=False)
class Policy:
    """What `train` returns. Its models read the inputs, then one-hot columns for each action.

    Attributes:
        model: The fitted model behind the ratings.
        inputs: The names of the senses, and of what agents remember.
        plan_columns: The columns that hold a plan's actions.
        actions: The names of the actions.
        limits: The lowest and highest value that each input is read as.
        states: A sample of the states met in training.
        fit_classifier: Fits `classifier` on first use, where `model` has learned amounts.
        tie_unit: What a world's `tie_margin` is multiplied by.
        mixed: Whether ratings are log odds to choose by, as in a simultaneous world.
        familiar_keys: In a world of few states, the sorted keys of those met in training.
        familiar_ratings: Their ratings, in which their own experience corrects the model.
    """

    model: Any
    inputs: list[str]
    plan_columns: list[str]
    actions: list[str]
    limits: np.ndarray
    states: np.ndarray
    fit_classifier: Callable[[], Any] | None = None
    tie_unit: float = 1.0
    mixed: bool = False
    familiar_keys: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    familiar_ratings: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))

    def __repr__(self) -> str:
        return f"Policy({self.model!r})"

    @cached_property
    def classifier(self) -> Any:
        """The model of a decision's result: decreased, same or increased."""
        return self.fit_classifier() if self.fit_classifier else self.model

    @cached_property
    def plans(self) -> np.ndarray:
        """Every plan, as a row of positions in `actions`."""
        return all_plans(len(self.actions), len(self.plan_columns))

    def predict_proba(self, table: pd.DataFrame) -> pd.DataFrame:
        """The confidence in each result, for each row of senses and actions in `table`."""
        chances = np.zeros((len(table), len(RESULTS)))
        for rows, inputs in self._batches(*self._read(table)):
            chances[rows, self.classifier.classes_] = self.classifier.predict_proba(inputs)
        return pd.DataFrame(chances, index=table.index, columns=RESULTS)

    def rate(self, table: pd.DataFrame) -> pd.Series:
        """The rating of each row of senses and actions in `table`.

        Returns:
            Under "signs", the confidence in a rise minus that in a fall. Under "amounts", the
            expected gain over staying put, or for a mixed policy the log odds against staying.
        """
        states, plans = self._read(table)
        ratings = self.rate_pairs(states, plans)
        if self.fit_classifier:
            ratings -= self.rate_pairs(states, np.zeros_like(plans))
        return pd.Series(ratings, table.index, name="rating")

    def rate_pairs(self, states: np.ndarray, plans: np.ndarray) -> np.ndarray:
        """One rating for each row of `states` and the matching row number in `plans`."""
        ratings, classes = np.empty(len(states)), getattr(self.model, "classes_", np.empty(0))
        for rows, inputs in self._batches(states, plans):
            if len(classes):
                ratings[rows] = self.model.predict_proba(inputs) @ (classes - 1.0)
            else:
                ratings[rows] = self.model.predict(inputs)
        if len(self.familiar_keys):
            at = pd.Index(self.familiar_keys).get_indexer(keys_of(states))
            ratings[at >= 0] = self.familiar_ratings[at[at >= 0], plans[at >= 0]]
        return ratings

    def rate_plans(self, states: np.ndarray) -> np.ndarray:
        """The rating of every plan in each of the `states`, as state × plan."""
        plans = np.tile(np.arange(len(self.plans)), len(states))
        return self.rate_pairs(states.repeat(len(self.plans), 0), plans).reshape(len(states), -1)

    def chances(self, states: np.ndarray, tie_margin: float = World.tie_margin) -> np.ndarray:
        """How likely each plan is in each of the `states`, at this `tie_margin`: state × plan."""
        weights = self.rate_plans(states)
        for row in weights:
            weigh(row, float(tie_margin * self.tie_unit), self.mixed)
        return weights / weights.sum(axis=1, keepdims=True)

    def describe(self, experience: pd.DataFrame | None = None, lines: int = 8) -> pd.DataFrame:
        """The learned rule in the names of its senses and actions, as a small tree sums it up.

        Args:
            experience: The states to sum it up over. None takes those met in training.
            lines: The most lines to use.

        Returns:
            A row per line: `when` it holds, what the agents `then` do and how often, and the
            `share` of the states that it covers.
        """
        from sklearn.tree import DecisionTreeRegressor

        require_whole("lines", lines, 2, 1000)
        states = self.states if experience is None else self._states(experience)
        states = states[:: max(1, len(states) // 2000)]
        chances = self.chances(states)
        tree = DecisionTreeRegressor(
            max_leaf_nodes=lines, min_impurity_decrease=0.002 / len(self.plans), random_state=0
        )
        terms = _with_differences(pd.DataFrame(states, columns=self.inputs))
        leaves = tree.fit(terms, chances).apply(terms)
        names = [" + ".join(self.actions[action] for action in plan) for plan in self.plans]
        rows = []
        for leaf, tests in leaf_tests(tree.tree_):
            taken = pd.Series(chances[leaves == leaf].mean(axis=0), names).nlargest(3)
            shown = taken[taken >= min(0.05, taken.max())]
            when = " and ".join(
                f"{terms.columns[k]} {'>' if is_above else '≤'} {tree.tree_.threshold[node]:.4g}"
                for (k, is_above), node in tests.items()
            )
            then = ", ".join(f"{name} {share:.0%}" for name, share in shown.items())
            rows.append((when or "always", then, np.mean(leaves == leaf)))
        return pd.DataFrame(rows, columns=["when", "then", "share"])

    def _states(self, table: pd.DataFrame) -> np.ndarray:
        if missing := [name for name in self.inputs if name not in table]:
            raise InputError(f"The table needs a column for each sense, and lacks {missing}.")
        return table[self.inputs].to_numpy(np.float32)

    def _read(self, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        named = table.reindex(columns=self.plan_columns)
        codes = [pd.Index(self.actions).get_indexer(named[name]) for name in named]
        if np.min(codes, initial=0) < 0:
            columns, actions = ", ".join(self.plan_columns), ", ".join(self.actions)
            raise InputError(f"The table needs {columns}, with values among {actions}.")
        return self._states(table), np.ravel_multi_index(codes, [len(self.actions)] * len(codes))

    def _batches(self, states: np.ndarray, plans: np.ndarray) -> Iterator[tuple[slice, Any]]:
        for start in range(0, len(states), ROWS_AT_ONCE):
            rows = slice(start, start + ROWS_AT_ONCE)
            actions = one_hot(self.plans[plans[rows]], len(self.actions))
            yield rows, np.hstack([states[rows].clip(*self.limits), actions], dtype=float)


def _with_differences(senses: pd.DataFrame) -> pd.DataFrame:
    """Add the gaps between senses of one family, such as sugar_north − sugar_here."""
    related = [name for name in senses if "_" in name and " " not in name and senses[name].std()]
    gaps = {
        f"{second} − {first}": senses[second] - senses[first]
        for first, second in combinations(related[:30], 2)
        if first.partition("_")[0] == second.partition("_")[0]
    }
    return senses.join(pd.DataFrame(gaps))
