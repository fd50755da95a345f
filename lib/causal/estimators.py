"""Average effects by standardisation, inverse probability weights and both together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor

from lib.causal import checks
from lib.causal._engine import coding
from lib.causal._engine.cohort import Cohort, comparable_rows, complete_rows
from lib.causal._engine.regressions import OutcomeModel, standardised
from lib.errors import InputError, suggest
from lib.intervals import margin

COLUMNS = ["method", "effect", "low", "high", "level", "reference", "population"]
COLUMNS += ["e_value", "e_value_interval"]
ROWS_PER_MODIFIER = 20


@dataclass(frozen=True)
class Effects:
    """Estimates, and what is needed to judge them.

    Attributes:
        estimates: One row per method and level, with the effect and its 95% interval.
        levels: Each level's rows, what their weights are worth, and its mean outcome.
        propensities: Each row's chance of each level, indexed by the level that it received.
        balance: The gaps between levels in each covariate, before and after weighting.
        outcome: The outcome's name, with the value that counts as 1 if it is text.
        is_share: Whether the outcome is 0 or 1, so that its mean is a share.
        notes: Sentences on the rows used and set aside.
    """

    estimates: pd.DataFrame
    levels: pd.DataFrame
    propensities: pd.DataFrame
    balance: pd.DataFrame
    outcome: str
    is_share: bool
    notes: list[str]


class Mean(NamedTuple):
    """An estimated mean as its `value`, and each row's `influence` on it."""

    value: float
    influence: np.ndarray


def estimate(
    data: pd.DataFrame,
    treatment: str,
    outcome: str,
    adjust: Sequence[str] = (),
    *,
    reference: object = None,
    outcome_value: object = None,
    modifiers: Sequence[str] | None = None,
    learner: Any = None,
    seed: int = 0,
) -> Effects:
    """Compare each treatment level with the reference, adjusting for the given columns.

    The result is an effect only if `adjust` is a valid adjustment set; `answer` sees to that.

    Args:
        data: One row per person.
        treatment: The column to intervene on.
        outcome: The column to move.
        adjust: The columns to adjust for.
        reference: The level to compare with. None picks "no", "control" or the lowest.
        outcome_value: The value of a text outcome that counts as 1.
        modifiers: The only covariates with which the effect varies. With None it may be any.
        learner: The scikit-learn regressor to cross-fit, by default boosted trees. With
            "textbook" nothing is learnt: the models take each covariate and its square.
        seed: Seed of the folds and the trees.

    Returns:
        Four estimates per level, and the checks on them.
    """
    for name in modifiers or ():
        if name not in adjust:
            raise InputError(f"The modifier {name!r} is not adjusted for. {suggest(name, adjust)}")
    if isinstance(learner, str) and learner != "textbook":
        raise InputError(f"learner must be a regressor or 'textbook', not {learner!r}.")
    learner = _trees(seed) if learner is None else learner

    rows, notes = complete_rows(data, [treatment, outcome, *adjust])
    arms = coding.levels(rows[treatment], reference)
    y, outcome_name = coding.outcome_values(rows[outcome], outcome_value)
    cohort = comparable_rows(rows[list(adjust)], arms, y, treatment, learner, seed)
    if cohort.population == "overlap":
        notes.append(
            f"Overlap fails: {len(y) - len(cohort.y):,} of {len(y):,} rows had almost no chance "
            f"of some level of {treatment}, and the data cannot say what it would do to them. "
            f"The estimates hold only for the other {len(cohort.y):,}."
        )
    return Effects(
        estimates=_contrasts(cohort, _outcome_model(cohort, modifiers)),
        levels=checks.level_sizes(cohort),
        propensities=checks.propensities(cohort),
        balance=checks.balance(cohort),
        outcome=outcome_name,
        is_share=bool(np.isin(y, (0, 1)).all()),
        notes=[*notes, f"The estimates use {len(cohort.y):,} rows."],
    )


def mean_outcomes(
    y: np.ndarray, weights: np.ndarray, expected: np.ndarray
) -> tuple[float, float, float]:
    """Three estimates of the mean outcome if everyone had one level of the treatment.

    Args:
        y: The outcomes.
        weights: 1 / the chance of the level for those who had it, and 0 for the others.
        expected: The outcome model's prediction for everyone under the level.

    Returns:
        The estimates by standardisation, by inverse probability weights, and by both.
    """
    by_model = expected.mean()
    by_weights = np.average(y, weights=weights)
    doubly_robust = by_model + np.average(y - expected, weights=weights)
    return by_model, by_weights, doubly_robust


def _trees(seed: int) -> HistGradientBoostingRegressor:
    return HistGradientBoostingRegressor(
        learning_rate=0.15,
        max_iter=200,
        max_leaf_nodes=12,
        min_samples_leaf=40,
        early_stopping=True,
        validation_fraction=0.2,
        n_iter_no_change=5,
        random_state=seed,
    )


def _means(cohort: Cohort, model: OutcomeModel, level: int) -> dict[str, Mean]:
    """Each method's estimate of the mean outcome if everyone had this level."""
    y, treatment = cohort.y, cohort.treatment
    received = treatment.received[:, level]
    weights = received * treatment.weights
    weights /= weights.mean()
    expected, feedback = model.under(level)

    crude = y[received].mean()
    by_model, by_weights, by_both = mean_outcomes(y, weights, expected)
    spread = expected - by_model
    off_mean = weights * (y - by_weights)
    off_model = weights * (model.residuals - (by_both - by_model))
    return {
        "crude": Mean(crude, received * (y - crude) / received.mean()),
        "standardisation": Mean(by_model, spread + feedback(np.ones(len(y)))),
        "ipw": Mean(by_weights, off_mean + treatment.feedback(off_mean)),
        "doubly_robust": Mean(
            by_both,
            spread + off_model + treatment.feedback(off_model) + feedback(1 - weights),
        ),
    }


def _outcome_model(cohort: Cohort, modifiers: Sequence[str] | None) -> OutcomeModel:
    """One model for all levels. Learnt terms are shared, since a level's own would extrapolate."""
    shared, received = cohort.terms.matrix, cohort.treatment.received
    plain = shared[:, 1 : cohort.terms.n_plain]
    if modifiers is not None:
        varying = [coding.linear_block(cohort.blocks[m]) for m in modifiers if m in cohort.blocks]
    elif cohort.blocks:
        # An effect that varies biases its average only where it varies with the chances.
        chances = cohort.treatment.chances.clip(1e-6)
        varying = [
            standardised(chances[:, 1:]),
            standardised(np.log(chances[:, 1:] / chances[:, :1])),
        ]
        shared = np.hstack([shared, *varying])
        room = min(
            received.sum(axis=0).min() // ROWS_PER_MODIFIER, coding.MAX_CELLS // received.size
        )
        varying += [plain] if plain.shape[1] <= room else []
    else:
        varying = []
    return OutcomeModel(shared, np.hstack([shared[:, :1], *varying]), received, cohort.y)


def _contrasts(cohort: Cohort, model: OutcomeModel) -> pd.DataFrame:
    """Each level against the reference by each method, with its interval and E-values."""
    received = cohort.treatment.received
    squares, sizes = model.residuals**2 @ received, received.sum(axis=0)
    controls, rows = _means(cohort, model, 0), []
    for level in range(1, len(cohort.levels)):
        # The error of a trial in which both levels vary alike. No interval is narrower, or a small
        # level that happens to lack buyers would look certain.
        least_error = np.sqrt((squares[level] + squares[0]) / (sizes[level] * sizes[0]))
        for method, treated in _means(cohort, model, level).items():
            control, is_adjusted = controls[method], method != "crude"
            effect = treated.value - control.value
            error = (treated.influence - control.influence).std() / np.sqrt(len(cohort.y))
            error *= cohort.terms.widening if is_adjusted else 1
            reach = margin(max(error, least_error), sizes.min())
            row: dict[str, object] = {"method": method, "level": cohort.levels[level]}
            row |= {"effect": effect, "low": effect - reach, "high": effect + reach}
            if is_adjusted:
                e_values = checks.e_values(effect, reach, control.value, cohort.y)
                row["e_value"], row["e_value_interval"] = e_values
            rows.append(row)
    table = pd.DataFrame(rows).assign(reference=cohort.levels[0], population=cohort.population)
    return table[COLUMNS]
