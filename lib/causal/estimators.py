"""Average effects by standardisation, inverse probability weights and both together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from lib.causal import diagnostics, variables
from lib.causal.cohort import Cohort, comparable_rows
from lib.causal.models import OutcomeModel
from lib.errors import InputError, suggest

COLUMNS = ["method", "effect", "low", "high", "level", "reference", "population"]
COLUMNS += ["e_value", "e_value_interval"]


@dataclass(frozen=True)
class Effects:
    """Estimates, and what is needed to judge them."""

    estimates: pd.DataFrame
    levels: pd.DataFrame
    propensities: pd.DataFrame
    balance: pd.DataFrame
    outcome: str
    notes: list[str]

    @property
    def number_format(self) -> str:
        """A format spec with as many decimals as the intervals can carry."""
        width = max((self.estimates["high"] - self.estimates["low"]).max(), 1e-9)
        return f",.{max(0, 2 - int(np.floor(np.log10(2 * width))))}f"


class Mean(NamedTuple):
    """An estimated mean, and each row's influence on it."""

    value: float
    influence: np.ndarray


def estimate(
    data: pd.DataFrame,
    treatment: str,
    outcome: str,
    adjust: Sequence[str] = (),
    *,
    reference: object = None,
    modifiers: Sequence[str] | None = None,
) -> Effects:
    """Compare each treatment level with the reference, adjusting for the given columns.

    The result is an effect only if `adjust` is a valid adjustment set; `answer` sees to that.
    The effect may vary with every covariate, or only linearly with `modifiers` if given.
    """
    for name in modifiers or ():
        if name not in adjust:
            raise InputError(f"The modifier {name!r} is not adjusted for. {suggest(name, adjust)}")
    cohort = comparable_rows(data, treatment, outcome, list(adjust), reference)
    means = [_means(cohort, level, modifiers) for level in range(len(cohort.levels))]
    rows = [
        {"method": method, "level": level, "reference": cohort.levels[0]}
        | {"population": cohort.population}
        | _contrast(treated[method], means[0][method], cohort, adjusted=method != "crude")
        for level, treated in zip(cohort.levels[1:], means[1:], strict=True)
        for method in treated
    ]
    return Effects(
        estimates=pd.DataFrame(rows, columns=COLUMNS),
        levels=diagnostics.level_sizes(cohort),
        propensities=diagnostics.propensities(cohort),
        balance=diagnostics.balance(cohort),
        outcome=cohort.outcome,
        notes=cohort.notes,
    )


def _means(cohort: Cohort, level: int, modifiers: Sequence[str] | None) -> dict[str, Mean]:
    """Each method's estimate of the mean outcome if everyone had this level."""
    y, treatment = cohort.y, cohort.treatment
    received = treatment.received[:, level]
    weights = received * treatment.weights
    weights /= weights.mean()
    model = _outcome_model(cohort, level, modifiers)

    crude, weighted, standardised = y[received].mean(), (weights * y).mean(), model.expected.mean()
    spread = model.expected - standardised
    correction = (weights * (y - model.expected)).mean()
    off_mean, off_model = weights * (y - weighted), weights * (model.residuals - correction)
    return {
        "crude": Mean(crude, received * (y - crude) / received.mean()),
        "standardisation": Mean(standardised, spread + model.feedback(np.ones(len(y)))),
        "ipw": Mean(weighted, off_mean + treatment.feedback(off_mean)),
        "doubly_robust": Mean(
            standardised + correction,
            spread + off_model + treatment.feedback(off_model) + model.feedback(1 - weights),
        ),
    }


def _outcome_model(cohort: Cohort, level: int, modifiers: Sequence[str] | None) -> OutcomeModel:
    terms, received = cohort.treatment.terms, cohort.treatment.received
    if modifiers is None:
        return OutcomeModel(terms, cohort.y, received[:, level], terms)
    named = [variables.linear_block(cohort.terms[m]) for m in modifiers if m in cohort.terms]
    varying = np.hstack([terms[:, :1], *named])

    def with_treatment(indicators: np.ndarray) -> np.ndarray:
        return np.hstack([terms, *(varying * has[:, None] for has in indicators.T[1:])])

    all_treated = np.broadcast_to(np.arange(received.shape[1]) == level, received.shape)
    everyone = np.ones(len(terms), dtype=bool)
    return OutcomeModel(with_treatment(received), cohort.y, everyone, with_treatment(all_treated))


def _contrast(treated: Mean, control: Mean, cohort: Cohort, adjusted: bool) -> dict[str, float]:
    smallest = cohort.treatment.received.sum(axis=0).min()
    reach = stats.t.ppf(0.975, smallest - 1) / np.sqrt(len(cohort.y))
    effect = treated.value - control.value
    margin = reach * (treated.influence - control.influence).std()
    interval = {"effect": effect, "low": effect - margin, "high": effect + margin}
    if not adjusted:
        return interval
    point, bound = diagnostics.e_values(effect, margin, control.value, cohort.y)
    return interval | {"e_value": point, "e_value_interval": bound}
