"""What each decision earned, later payoffs included.

States are grouped into cells. Experience says where each plan leads from each cell, so value
iteration gives each cell's worth under the best play. A decision then earned its own score, plus
the discounted worth of the cell that it led to, plus any later surprises that it caused unsensed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from lib.agents._engine.decisions import keys_of

MOST_CELLS = 2000
ROWS_TO_GROW_CELLS = 40_000
ROWS_TO_FIND_DELAYS = 300_000
LONGEST_UNSENSED_DELAY = 30  # decisions


@dataclass(frozen=True)
class Decisions:
    """Rows of experience as arrays."""

    states: np.ndarray
    plans: np.ndarray  # the row of `all_plans`
    n_plans: int
    scores: np.ndarray
    gains: np.ndarray  # over staying put
    weights: np.ndarray  # undo a guide's preferences, so that plans are compared fairly
    ids: np.ndarray  # an agent's next decision has the next number
    performed: np.ndarray


class Valuation:
    """Sorts rows into lives and cells once, and then values them at any discount.

    Attributes:
        path: The performed rows, life by life and in order.
        rewards: What each of those added to the score.
        is_exact: Whether every state is a cell of its own.
        is_sure: Whether, besides, each state and plan was met often.
    """

    def __init__(self, rows: Decisions, *, simultaneous: bool, rows_per_plan: int = 20) -> None:
        self.rows, self.simultaneous = rows, simultaneous
        done = np.flatnonzero(rows.performed)
        self.path = done[np.unique(rows.ids[done], return_index=True)[1]]
        self.rewards = _rewards(rows, self.path)
        most = int(np.clip(len(self.path) // (rows_per_plan * rows.n_plans), 2, MOST_CELLS))
        self.distinct = pd.Index(pd.unique(keys_of(rows.states)))
        self.is_exact = len(self.distinct) <= min(2 * most, MOST_CELLS)
        self.tree = None if self.is_exact else _grow_tree(rows, self.path, self.rewards, most)
        self.cells = self.cell_of(rows.states)
        self.pairs = self.cells * rows.n_plans + rows.plans  # each row's place in cell × plan
        self.is_sure = self.is_exact and len(self.path) > 200 * len(self.distinct) * rows.n_plans

    def cell_of(self, states: np.ndarray) -> np.ndarray:
        """Few states are a cell each, and a new one is -1. Many are grouped by a tree."""
        if self.tree is None:
            return self.distinct.get_indexer(keys_of(states))
        leaf_number = np.cumsum(self.tree.tree_.feature < 0) - 1
        return leaf_number[self.tree.apply(states)]

    def advantages(self, discount: float) -> np.ndarray:
        """What each row earned, less what is usual in its cell."""
        earned, weights = self.rows.gains.copy(), self.rows.weights
        if self.simultaneous:  # a trial of staying may have seen the agent's own move
            earned[self.path], weights = self.rewards, weights * self.rows.performed
        if discount:
            earned += self._later(discount)
        advantages = earned - group_mean(self.cells, earned, weights)[self.cells]
        return advantages * (weights > 0)

    def _later(self, discount: float) -> np.ndarray:
        rows, path = self.rows, self.path
        ids, cells, plans = rows.ids[path], self.cells[path], rows.plans[path]
        gains, weights = rows.gains[path], rows.weights[path]
        goes_on, shape = _same_agent(ids, 1), (self.cells.max() + 1, rows.n_plans)
        if not goes_on.any():
            return np.zeros(len(rows.ids))
        pairs, counted = self.pairs[path], weights * goes_on
        # What the next step pays whatever is done then, such as a harvest, is owed to this one.
        ahead, next_cells = discount * np.roll(self.rewards - gains, -1), np.roll(cells, -1)
        moves = (each[goes_on] for each in (pairs, next_cells, gains + ahead, weights))
        ahead += discount * _cell_values(*moves, shape=shape, discount=discount)[next_cells]
        surprises = (gains + ahead - group_mean(pairs, gains + ahead, counted)[pairs]) * goes_on
        for delay in range(1, _longest_delay(surprises, plans, weights, ids) + 1):
            ahead += discount**delay * np.roll(surprises, -delay) * _same_agent(ids, delay)
        ahead -= group_mean(cells, ahead, counted)[cells]
        # A row with no sequel is credited with what usually follows its plan.
        usual = group_mean(pairs, ahead, counted, shape[0] * shape[1])
        later = usual[self.pairs]
        later[path[goes_on]] = ahead[goes_on]
        return later


def group_mean(
    groups: np.ndarray, values: np.ndarray, weights: np.ndarray, size: int = 0
) -> np.ndarray:
    """The weighted mean in each group, or 0 where it is empty."""
    totals = np.bincount(groups, weights, size)
    return np.bincount(groups, values * weights, size) / np.where(totals > 0, totals, 1)


def group_error(
    pairs: np.ndarray, values: np.ndarray, weights: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """The standard error of each cell × plan's mean. Rare cells borrow the plan's variance."""
    size = shape[0] * shape[1]
    misses = values - group_mean(pairs, values, weights, size)[pairs]
    squares = np.bincount(pairs, misses**2, size).reshape(shape)
    counts = np.bincount(pairs, minlength=size).reshape(shape)
    pooled = squares.sum(axis=0) / (counts - 1).clip(0).sum(axis=0).clip(1)
    return np.sqrt((squares + 3 * pooled) / (counts + 2) / counts.clip(1)).ravel()


def _same_agent(ids: np.ndarray, delay: int) -> np.ndarray:
    """Whether the row `delay` further on is that many decisions later in the same life."""
    return np.roll(ids, -delay) == ids + delay


def _rewards(rows: Decisions, path: np.ndarray) -> np.ndarray:
    """What each step added. For a score that accumulates, such as wealth, that is its change.

    The discounted sums of a score and of its changes rank plans alike, so this only cuts noise.
    """
    scores, gains, ids = rows.scores[path], rows.gains[path], rows.ids[path]
    near, far = _same_agent(ids, 1), _same_agent(ids, 16)
    changes, far_changes = np.roll(scores, -1) - scores, np.roll(scores, -16) - scores
    if far.any() and np.mean(far_changes[far] ** 2) > 6 * np.mean(changes[near] ** 2):
        # Weighted, or a guide who shuns a later payoff would make its gains seem not to last.
        weights, staying = rows.weights[path][near], scores - gains
        gain = gains[near] - np.average(gains[near], weights=weights)
        carried_over = (np.roll(staying, -1) - staying)[near]
        gains_last = (weights * gain) @ (carried_over - gain / 2) >= 0
        if gains_last or gain.std() < 1e-9 * changes[near].std():
            scores = np.where(np.roll(near, 1), np.roll(changes, 1), gains)
    return scores - scores.mean()


def _grow_tree(rows: Decisions, path: np.ndarray, rewards: np.ndarray, most: int) -> Any:
    from sklearn.tree import DecisionTreeRegressor

    ids = rows.ids[path]
    drawn = np.random.default_rng(0).permutation(len(path))[:ROWS_TO_GROW_CELLS]
    soon = np.zeros(len(drawn))
    for delay in range(1, 9):
        then = (drawn + delay) % len(path)
        soon += rewards[then] * (ids[then] == ids[drawn] + delay)
    # Without the last columns, states would be lumped where plans differ but their mean does not.
    by_plan = (rows.plans[path[drawn], None] % 4 == np.arange(4)) * rows.gains[path[drawn], None]
    targets = np.column_stack([rewards[drawn], soon, by_plan])
    targets = targets / (targets.std(axis=0) + 1e-30) * [1, 1, 0.5, 0.5, 0.5, 0.5]
    tree = DecisionTreeRegressor(min_samples_leaf=max(1, len(drawn) // (2 * most)), random_state=0)
    return tree.fit(rows.states[path[drawn]], targets)


def _cell_values(
    pairs: np.ndarray,
    next_cells: np.ndarray,
    rewards: np.ndarray,
    weights: np.ndarray,
    *,
    shape: tuple[int, int],
    discount: float,
) -> np.ndarray:
    """Value iteration. Each mean is docked its standard error, so that luck is no lure."""
    size = shape[0] * shape[1]
    pay = group_mean(pairs, rewards, weights, size) - group_error(pairs, rewards, weights, shape)
    totals = np.bincount(pairs, weights, size)
    pay[totals == 0] = -np.inf
    leads_to = sparse.csr_array((weights / totals[pairs], (pairs, next_cells)), (size, shape[0]))
    worth = np.zeros(shape[0])
    for _ in range(int(7 / (1 - discount))):
        better = (pay + discount * (leads_to @ worth)).reshape(shape).max(axis=1)
        is_known = np.isfinite(better)
        better[~is_known] = better[is_known].min()
        change, worth = np.ptp(better - worth), better
        if change <= 1e-6 * np.ptp(worth):
            break
    return worth


def _longest_delay(
    surprises: np.ndarray, plans: np.ndarray, weights: np.ndarray, ids: np.ndarray
) -> int:
    """The longest delay at which surprises still depend on the plan, by a chi-square test."""
    surprises, plans, weights, ids = (
        each[:ROWS_TO_FIND_DELAYS] for each in (surprises, plans, weights, ids)
    )
    totals = np.bincount(plans, weights)
    tried = totals > 0
    freedom = tried.sum() - 1
    for delay in range(LONGEST_UNSENSED_DELAY, 0, -1):
        later = weights * np.roll(surprises, -delay) * _same_agent(ids, delay)
        means = np.bincount(plans, later)[tried] / totals[tried]
        precisions = totals[tried] ** 2 / (np.bincount(plans, later**2)[tried] + 1e-100)
        spread = precisions @ (means - np.average(means, weights=precisions)) ** 2
        if spread > freedom + 6 * np.sqrt(2 * freedom) + 10:
            return delay
    return 0
