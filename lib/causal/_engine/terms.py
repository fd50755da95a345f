"""Learn the shapes in which covariates act on the treatment and the outcome.

Both regressions get every shape that either needs, without shrinkage. A bias can then come only
from a shape too faint to show in either, whereas shrunken models each leave part of every shape.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from lib.causal._engine import shapes
from lib.causal._engine.coding import MAX_CELLS, is_smooth, linear_block
from lib.causal._engine.regressions import (
    Regression,
    inverse,
    logistic,
    residuals_from,
    standardised,
)
from lib.causal.crossfit import cross_fit, deal_folds
from lib.progress import progress

ROWS_PER_TERM = 10
MAX_ADDED_TERMS = 100
MAX_ROUNDS = 16
PRODUCTS_PER_ROUND, CORNERS_PER_ROUND = 25, 5
# The chance that one useless term gets in. A few such terms cost little, and a missed one biases.
STEP_CHANCE, PRODUCT_CHANCE, LEARNER_CHANCE = 3e-3, 3e-4, 0.025


class Terms(NamedTuple):
    """The inputs of both regressions.

    Attributes:
        matrix: A column per term. The first is the constant 1.
        n_plain: How many of them, at the start, were not learnt from the data.
        widening: The factor on intervals that allows for the learning.
    """

    matrix: np.ndarray
    n_plain: int
    widening: float = 1.0


@dataclass(frozen=True)
class _Fit:
    """Both regressions' linear predictors and residuals: a column per level, then the outcome."""

    indexes: np.ndarray
    residuals: np.ndarray


def textbook_terms(blocks: dict[str, pd.DataFrame], n: int) -> Terms:
    """`n` rows of a constant, the covariates' `blocks`, and the square of each number."""
    squares = [linear_block(block) ** 2 for block in blocks.values() if is_smooth(block)]
    terms = np.hstack([np.ones((n, 1)), *map(linear_block, blocks.values()), *squares])
    return Terms(terms, terms.shape[1])


def learnt_terms(
    blocks: dict[str, pd.DataFrame], arm: np.ndarray, y: np.ndarray, learner: Any, seed: int
) -> Terms:
    """A constant, the covariates' `blocks`, and the shapes that `arm` or `y` shows in them.

    Steps and products are added for as long as they explain something, and then a step in a sum.
    Last, the `learner`, cross-fitted by `seed`, looks for whatever is left.
    """
    ranks, numbers = _ranks_and_numbers(list(filter(is_smooth, blocks.values())), len(y))
    categories = [linear_block(block) for block in blocks.values() if not is_smooth(block)]
    skewed = numbers[:, (numbers != ranks).any(axis=0)]
    terms = np.hstack([np.ones((len(y), 1)), ranks, *categories, skewed])
    n_plain, n_numbers = terms.shape[1], numbers.shape[1]
    if not n_numbers and len(categories) <= 1:
        return Terms(terms, n_plain)  # the indicators of one category can take any shape already
    arm = pd.factorize(arm)[0]  # the same terms whichever level is the reference
    smallest_level = np.bincount(arm).min()
    most_added = min(smallest_level // ROWS_PER_TERM, MAX_ADDED_TERMS)
    budget = min(n_plain + most_added, MAX_CELLS // len(y))
    orders = [np.argsort(column) for column in ranks.T]

    fit = _fit(terms, arm, y)
    slanted, blends = None, terms[:, :0]
    if n_numbers > 1:
        slanted = _slanted_step(terms, (ranks, numbers), fit, arm, y)
        blends = shapes.blends(ranks, numbers, fit.residuals, _bar(fit, PRODUCT_CHANCE))
    for _ in progress(range(MAX_ROUNDS), "Looking for steps and products"):
        if (room := budget - terms.shape[1]) <= 0:
            break
        proposals, bars = _propose(terms, n_plain, blends, fit, orders)
        if not (added := _select(proposals, bars, terms, fit.residuals, room)):
            break
        terms = np.column_stack([terms, *added])
        fit = _fit(terms, arm, y)
    # Added sooner, it would hide the corners that it resembles.
    if slanted is not None and _is_useful_step(slanted, terms, fit, n_weights=n_numbers):
        terms = np.column_stack([terms, slanted])
        fit = _fit(terms, arm, y)
    terms = np.column_stack([terms, *_learner_terms(terms, fit, arm, learner, seed)])
    # Sandwich errors miss the noise that the terms fit. And the more shapes were found, the more
    # lie just under the bar, each with a bias of the order of 1 / √n standard errors.
    spent = 2 * terms.shape[1] / smallest_level + (terms.shape[1] - n_plain) / np.sqrt(len(y))
    return Terms(terms, n_plain, np.sqrt(1 + spent))


def _ranks_and_numbers(blocks: list[pd.DataFrame], n: int) -> tuple[np.ndarray, np.ndarray]:
    """A column per number: its ranks on the normal scale, which undo any skew, and itself."""
    ranks, numbers = np.empty((2, n, len(blocks)))
    for i, block in enumerate(blocks):
        number = linear_block(block)
        rank = standardised(ndtri(block.rank().to_numpy() / (n + 1)))
        # Two forms that differ only in a few extreme rows would let the models extrapolate wildly.
        is_normal = np.mean(number * rank) > 0.99
        ranks[:, [i]], numbers[:, [i]] = number if is_normal else rank, number
    return ranks, numbers


def _fit(terms: np.ndarray, arm: np.ndarray, y: np.ndarray) -> _Fit:
    treated = arm[:, None] == np.arange(1, arm.max() + 1)
    chances = logistic(terms, arm).predict_proba(terms).clip(1e-9)
    with_treatment = np.hstack([terms, treated])
    outcome = Regression(with_treatment, y)
    indexes = np.log(chances[:, 1:] / chances[:, :1]), terms @ outcome.coefficients[: len(terms.T)]
    residuals = treated - chances[:, 1:], y - outcome.predict(with_treatment)[0]
    uncorrelated = np.linalg.qr(np.column_stack(residuals)).Q
    return _Fit(standardised(np.column_stack(indexes)), standardised(uncorrelated))


def _slanted_step(
    terms: np.ndarray, forms: Iterable[np.ndarray], fit: _Fit, arm: np.ndarray, y: np.ndarray
) -> np.ndarray | None:
    """A step in a weighted sum of the numbers, in one of their `forms`, if residuals show it.

    That is what a rule such as "a score above 50" leaves. Steps in single covariates and trees
    can only approach it by stairs.
    """
    beyond_terms = residuals_from(terms)
    targets = standardised(np.column_stack([arm[:, None] == np.arange(1, arm.max() + 1), y]))
    left = standardised(np.linalg.qr(beyond_terms(targets)).Q)
    steps: list[tuple[float, np.ndarray]] = []
    for form in forms:
        parts = np.column_stack([terms[:, :1], form])
        fitted = parts @ (inverse(parts.T @ parts) @ (parts.T @ targets))
        score = standardised(np.linalg.svd(fitted, full_matrices=False).U[:, 0])
        above = shapes.best_step(score, np.argsort(score), fit.residuals)
        if _is_useful_step(standardised(1.0 * above), terms, fit):
            steps.append(
                shapes.reweighed_step(score - score[above].min(), parts, left, beyond_terms)
            )
    if not steps:
        return None
    _, best = max(steps, key=lambda step: step[0])
    return standardised(best)


def _propose(
    terms: np.ndarray, n_plain: int, blends: np.ndarray, fit: _Fit, orders: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The steps and products that follow the residuals best, and the bar that each must pass.

    `orders` sorts each number. The numbers are the first terms after the constant.
    """
    residuals = fit.residuals
    parents = np.hstack([terms[:, 1:], fit.indexes])
    derived = np.hstack([terms[:, n_plain:], blends, fit.indexes])
    steps = [shapes.best_step(parents[:, i], order, residuals) for i, order in enumerate(orders)]
    steps += [shapes.best_step(values, np.argsort(values), residuals) for values in derived.T]

    strength = shapes.product_strength(parents, residuals)
    pairs = shapes.strongest_pairs(strength, PRODUCTS_PER_ROUND)
    products = [parents[:, i] * parents[:, j] for i, j in pairs] + list(blends.T)
    among_numbers = np.triu(strength[: len(orders), : len(orders)], 1)
    for i, j in shapes.strongest_pairs(among_numbers, CORNERS_PER_ROUND):
        products += shapes.best_corner(
            parents[:, i], orders[i], parents[:, j], orders[j], residuals
        )
    bars = [_bar(fit, STEP_CHANCE)] * len(steps) + [_bar(fit, PRODUCT_CHANCE)] * len(products)
    return standardised(np.column_stack([*steps, *products]).astype(float)), np.array(bars)


def _bar(fit: _Fit, chance: float, n_weights: int = 0) -> float:
    """The score statistic that a useless term with some fitted weights passes by this `chance`."""
    return chdtri(fit.residuals.shape[1] + n_weights, chance)


def _is_useful_step(step: np.ndarray, terms: np.ndarray, fit: _Fit, n_weights: int = 0) -> bool:
    bars = np.array([_bar(fit, STEP_CHANCE, n_weights)])
    return bool(_select(step[:, None], bars, terms, fit.residuals, room=1))


def _select(
    proposals: np.ndarray, bars: np.ndarray, terms: np.ndarray, residuals: np.ndarray, room: int
) -> list[np.ndarray]:
    """Forward selection of the proposals whose score statistic passes their bar."""
    # What each proposal adds to the terms, kept up to date as others are chosen.
    new = residuals_from(terms)(proposals)
    gram, explained = new.T @ new, new.T @ residuals
    noise = np.maximum((new**2).T @ residuals**2 / (gram.diagonal()[:, None] + 1e-9), 1)
    chosen: list[np.ndarray] = []
    while len(chosen) < room:
        size = gram.diagonal()
        strength = (explained**2 / noise).sum(axis=1) / np.maximum(size, 1)
        best = np.argmax(strength - bars)
        if strength[best] < bars[best]:
            break
        chosen.append(proposals[:, best])
        share = gram[:, [best]] / size[best]
        gram, explained = gram - share * gram[best], explained - share * explained[best]
    return chosen


def _learner_terms(
    terms: np.ndarray, fit: _Fit, arm: np.ndarray, learner: Any, seed: int
) -> list[np.ndarray]:
    """The learner's held-out prediction of each residual, where it does predict."""
    folds, found = deal_folds(arm, seed=seed), []
    for residual in fit.residuals.T:
        left = cross_fit(learner, terms[:, 1:], residual, folds, "Cross-fitting").held_out
        left = standardised(left)
        if left @ residual > ndtri(1 - LEARNER_CHANCE) * np.linalg.norm(left * residual):
            found.append(left)
    return found
