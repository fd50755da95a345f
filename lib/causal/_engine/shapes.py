"""Propose the steps and products of covariates that best follow some residuals."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from lib.causal._engine.regressions import standardised

PAIRS_BLENDED, TRIPLES_TRIED, MOST_NUMBERS_IN_TRIPLES = 3, 3, 40
FEWEST_ROWS_IN_A_STEP = 20
SHARPNESSES = np.geomspace(4, 150, 16)  # of a slanted step, per standard deviation of its score


def reweighed_step(
    score: np.ndarray,
    parts: np.ndarray,
    left: np.ndarray,
    beyond_terms: Callable[[np.ndarray], np.ndarray],
) -> tuple[float, np.ndarray]:
    """Reweigh the `parts` of a `score` until a step at its zero best explains what is `left`.

    A sharp step has no gradient, so Gauss-Newton moves a soft one that is sharpened by stages.
    The result is the best step met, after the sum of squares that it explains.
    """
    best = 0.0, 1.0 * (score >= 0)
    for sharpness in SHARPNESSES:
        step = expit(sharpness * score)
        term = beyond_terms(step)
        if (size := term @ term) < 1:  # the step has left the data, or the terms hold it already
            break
        jump = term @ left / size
        best = max(best, (size * jump @ jump, step), key=lambda met: met[0])
        slopes = beyond_terms(parts * (sharpness * step * (1 - step))[:, None])
        slopes -= np.outer(term, term @ slopes / size)
        damped = slopes.T @ slopes * (jump @ jump) + sharpness**2 * np.eye(parts.shape[1])
        score = score + parts @ np.linalg.solve(damped, slopes.T @ (left @ jump))
        score /= score.std()
    return best


def blends(ranks: np.ndarray, numbers: np.ndarray, residuals: np.ndarray, bar: float) -> np.ndarray:
    """Differences and sums of two numbers, and products of three, that the residuals point to.

    A rule such as "the two prices are close" is two steps in such a blend. A product must pass
    the `bar` to count as pointed to.
    """
    found = [ranks[:, :0]]
    strength = np.triu(product_strength(ranks, residuals), 1)
    for i, j in strongest_pairs(strength, PAIRS_BLENDED, bar):
        for form in (ranks, numbers):
            found += [form[:, i] - form[:, j], form[:, i] + form[:, j]]
    if ranks.shape[1] > MOST_NUMBERS_IN_TRIPLES:
        return np.column_stack(found)
    triples = []
    for k in range(2, ranks.shape[1]):
        strength = np.triu(product_strength(ranks[:, :k], residuals * ranks[:, [k]]), 1)
        triples += [(strength[i, j], [i, j, k]) for i, j in strongest_pairs(strength, 1, bar)]
    for _, three in sorted(triples)[-TRIPLES_TRIED:]:
        found += [ranks[:, three].prod(axis=1), _joint_steps(ranks[:, three], residuals)]
    return np.column_stack(found)


def _joint_steps(numbers: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """The product of a step from -1 to 1 in each of the `numbers`, placed in turn."""
    steps = np.where(numbers > 0, 1.0, -1.0)
    for _ in range(2):
        for i, values in enumerate(numbers.T):
            others = np.delete(steps, i, axis=1).prod(axis=1, keepdims=True)
            steps[:, i] = 2.0 * best_step(values, np.argsort(values), residuals * others) - 1
    return steps.prod(axis=1)


def best_step(values: np.ndarray, order: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Whether each value lies above the cut that best separates the residuals."""
    below = np.arange(1, len(order))
    above = len(order) - below
    strength = (residuals[order[:-1]].cumsum(axis=0) ** 2).sum(axis=1) / (below * above)
    allowed = (np.diff(values[order]) > 0) & (np.minimum(below, above) >= FEWEST_ROWS_IN_A_STEP)
    return values > values[order[np.argmax(strength * allowed)]] if allowed.any() else values * 0


def best_corner(
    x: np.ndarray, x_order: np.ndarray, z: np.ndarray, z_order: np.ndarray, residuals: np.ndarray
) -> list[np.ndarray]:
    """A step in each of two covariates, placed in turn to act together, and their products."""
    z_step = z
    for _ in range(2):
        x_step = standardised(best_step(x, x_order, residuals * z_step[:, None]))
        z_step = standardised(best_step(z, z_order, residuals * x_step[:, None]))
    return [x_step, z_step, x_step * z_step, x_step * z, x * z_step]


def product_strength(parents: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """How much the product of each two terms goes with the residuals. Squares are included."""
    single = parents.astype(np.float32)
    squares = single**2
    strength = sum(((single * r[:, None]).T @ single) ** 2 for r in residuals.astype(np.float32).T)
    return np.triu(strength / (squares.T @ squares + 1))


def strongest_pairs(strength: np.ndarray, most: int, bar: float = 0) -> list[tuple[int, int]]:
    """The row and column of the `most` highest cells of `strength` that pass the `bar`."""
    strongest = np.argsort(-strength, axis=None)[:most]
    return [divmod(at, len(strength)) for at in strongest if strength.flat[at] > bar]
