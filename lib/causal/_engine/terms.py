"""Learn the shapes in which covariates act on the treatment and the outcome.

Both regressions get every shape that either needs, without shrinkage. A bias can then come only
from a shape too faint to show in either, whereas shrunken models each leave part of every shape.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtri, ndtri

from lib.causal._engine import shapes
from lib.causal._engine.coding import MAX_CELLS, is_smooth, linear_block
from lib.causal._engine.regressions import Regression, inverse, logistic, standardised
from lib.causal.crossfit import cross_fit, deal_folds
from lib.progress import progress

ROWS_PER_TERM = 10
MAX_ADDED_TERMS = 100
MAX_ROUNDS = 16
PRODUCTS_PER_ROUND, CORNERS_PER_ROUND = 25, 5
# The chance that one useless term gets in. A few such terms cost little, and a missed one biases.
STEP_CHANCE, PRODUCT_CHANCE, LEARNER_CHANCE = 3e-3, 3e-4, 0.025


class Terms(NamedTuple):
    """A `matrix` that starts with 1, its last `found` columns learnt, and intervals' `widening`."""

    matrix: np.ndarray
    found: int = 0
    widening: float = 1.0


@dataclass(frozen=True)
class _Fit:
    """Both regressions' linear predictors and residuals: a column per level, then the outcome."""

    indexes: np.ndarray
    residuals: np.ndarray


def textbook_terms(blocks: dict[str, pd.DataFrame], n: int) -> Terms:
    """`n` rows of a constant, the covariates' `blocks`, and the square of each number."""
    squares = [linear_block(block) ** 2 for block in blocks.values() if is_smooth(block)]
    return Terms(np.hstack([np.ones((n, 1)), *map(linear_block, blocks.values()), *squares]))


def learnt_terms(
    blocks: dict[str, pd.DataFrame], arm: np.ndarray, y: np.ndarray, learner: Any, seed: int
) -> Terms:
    """A constant, the covariates' `blocks`, and the shapes that `arm` or `y` shows in them.

    Steps and products are added for as long as they explain something, and then a step in a sum.
    Last, the `learner`, cross-fitted by `seed`, looks for whatever is left.
    """
    numbers = [block for block in blocks.values() if is_smooth(block)]
    others = [linear_block(block) for block in blocks.values() if not is_smooth(block)]
    forms = [_forms(block) for block in numbers]
    skewed = [form for pair in forms for form in pair[1:]]
    terms = np.hstack([np.ones((len(y), 1)), *(pair[0] for pair in forms), *others, *skewed])
    if not blocks or (len(blocks) == 1 and not numbers):
        return Terms(terms)  # the indicators of one category can take any shape already
    arm = pd.factorize(arm)[0]  # the same terms whichever level is the reference
    n_plain = terms.shape[1]
    room = min(np.bincount(arm).min() // ROWS_PER_TERM, MAX_ADDED_TERMS)
    budget = min(terms.shape[1] + room, MAX_CELLS // len(y))
    orders = [np.argsort(score) for score in terms[:, 1 : 1 + len(numbers)].T]

    fit = _fit(terms, arm, y)
    slanted = _slanted_step(terms, forms, fit, arm, y) if len(numbers) > 1 else []
    product_bar = chdtri(fit.residuals.shape[1], PRODUCT_CHANCE)
    blends = shapes.blends(forms, fit.residuals, product_bar) if len(numbers) > 1 else terms[:, :0]
    for _ in progress(range(MAX_ROUNDS), "Looking for steps and products"):
        added = _useful_terms(terms, blends, fit, orders, n_plain, room=budget - terms.shape[1])
        if not added:
            break
        terms = np.column_stack([terms, *added])
        fit = _fit(terms, arm, y)
    # Added sooner, it would hide the corners that it resembles. The bar counts its weights too.
    bar = chdtri(fit.residuals.shape[1] + len(numbers), [STEP_CHANCE])
    if slanted and _chosen(np.column_stack(slanted), bar, terms, fit.residuals, room=1):
        terms = np.column_stack([terms, *slanted])
        fit = _fit(terms, arm, y)
    terms = np.column_stack([terms, *_learner_terms(terms, fit, arm, learner, seed)])
    found = terms.shape[1] - n_plain
    # Sandwich errors miss the noise that the terms fit. And the more shapes were found, the more
    # lie just under the bar, each with a bias of the order of 1 / √n standard errors.
    spent = 2 * terms.shape[1] / np.bincount(arm).min() + found / np.sqrt(len(y))
    return Terms(terms, found, np.sqrt(1 + spent))


def _forms(block: pd.DataFrame) -> list[np.ndarray]:
    """A number's ranks on the normal scale, which undo any skew, and the number itself."""
    number = linear_block(block)
    ranks = standardised(ndtri(block.rank().to_numpy() / (len(block) + 1)))
    # Two forms that differ only in a few extreme rows would let the models extrapolate wildly.
    return [number] if np.mean(number * ranks) > 0.99 else [ranks, number]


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
    terms: np.ndarray, forms: list[list[np.ndarray]], fit: _Fit, arm: np.ndarray, y: np.ndarray
) -> list[np.ndarray]:
    """A step in a weighted sum of the numbers or of their ranks, if the residuals show one.

    That is what a rule such as "a score above 50" leaves. Steps in single covariates and trees
    can only approach it by stairs.
    """
    solve = inverse(terms.T @ terms)

    def beyond_terms(values: np.ndarray) -> np.ndarray:
        return values - terms @ (solve @ (terms.T @ values))

    targets = standardised(np.column_stack([arm[:, None] == np.arange(1, arm.max() + 1), y]))
    left = standardised(np.linalg.qr(beyond_terms(targets)).Q)
    bar = chdtri(targets.shape[1], [STEP_CHANCE])
    steps: list[tuple[float, np.ndarray]] = []
    for form in (0, -1):
        parts = np.column_stack([terms[:, :1], *(pair[form] for pair in forms)])
        fitted = parts @ (inverse(parts.T @ parts) @ (parts.T @ targets))
        score = standardised(np.linalg.svd(fitted, full_matrices=False).U[:, 0])
        above = shapes.best_step(score, np.argsort(score), fit.residuals)
        if _chosen(standardised(above[:, None] * 1.0), bar, terms, fit.residuals, room=1):
            steps.append(shapes.tilted(score - score[above].min(), parts, left, beyond_terms))
    return [standardised(max(steps, key=lambda step: step[0])[1])] if steps else []


def _useful_terms(
    terms: np.ndarray,
    blends: np.ndarray,
    fit: _Fit,
    orders: list[np.ndarray],
    n_plain: int,
    room: int,
) -> list[np.ndarray]:
    """Of the best steps and products, those that explain the residuals, strongest first."""
    if room <= 0:
        return []
    residuals = fit.residuals
    parents = np.hstack([terms[:, 1:], fit.indexes])
    derived = np.hstack([terms[:, n_plain:], blends, fit.indexes])
    steps = [shapes.best_step(parents[:, i], order, residuals) for i, order in enumerate(orders)]
    steps += [shapes.best_step(values, np.argsort(values), residuals) for values in derived.T]
    strength = shapes.product_strength(parents, residuals)
    products = [parents[:, i] * parents[:, j] for i, j in shapes.top(strength, PRODUCTS_PER_ROUND)]
    products += list(blends.T)
    for i, j in shapes.top(np.triu(strength[: len(orders), : len(orders)], 1), CORNERS_PER_ROUND):
        products += shapes.best_corner(
            parents[:, i], orders[i], parents[:, j], orders[j], residuals
        )
    proposals = standardised(np.column_stack([*steps, *products]).astype(float))
    chances = np.repeat([STEP_CHANCE, PRODUCT_CHANCE], [len(steps), len(products)])
    bars = chdtri(residuals.shape[1], chances)
    return _chosen(proposals, bars, terms, residuals, room)


def _chosen(
    proposals: np.ndarray, bars: np.ndarray, terms: np.ndarray, residuals: np.ndarray, room: int
) -> list[np.ndarray]:
    """Forward selection of the proposals whose score statistic passes their bar."""
    # What each proposal adds to the terms, kept up to date as others are chosen.
    new = proposals - terms @ (inverse(terms.T @ terms) @ (terms.T @ proposals))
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
