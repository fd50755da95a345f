"""Choose the rows that can be compared: complete, and with a real chance of every level."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib.causal import variables
from lib.causal.models import TreatmentModel
from lib.causal.variables import MAX_CELLS, MAX_TERMS
from lib.errors import InputError, suggest

MAX_ROWS = 5_000_000
MIN_LEVEL_ROWS = 10
# A row is out of reach if its chance of some level is under this share of the usual chance.
OUT_OF_REACH = 0.01
TOLERATED_SHARE = 0.02


@dataclass(frozen=True)
class Cohort:
    """The rows kept, ready for the estimators. `levels` has the reference first."""

    y: np.ndarray
    outcome: str
    levels: list[str]
    terms: dict[str, pd.DataFrame]
    treatment: TreatmentModel
    population: str
    notes: list[str]


def comparable_rows(
    data: pd.DataFrame, treatment: str, outcome: str, adjust: list[str], reference: object
) -> Cohort:
    rows, notes = _complete_rows(data, [treatment, outcome, *adjust])
    arms = variables.levels(rows[treatment], reference)
    y, outcome_name = variables.outcome_values(rows[outcome])
    kept = np.arange(len(rows))
    while True:
        sizes = np.bincount(arms.codes[kept], minlength=len(arms.categories))
        terms = variables.plain_terms(rows[adjust].iloc[kept])
        _require_size(sizes, terms, arms, treatment, trimmed=len(kept) < len(rows))
        matrix, form = variables.design(terms, len(kept), _smallest_group(sizes, y[kept]))
        model = TreatmentModel(matrix, arms.codes[kept])
        reachable = (model.chances >= OUT_OF_REACH * sizes / len(kept)).all(axis=1)
        if reachable.mean() >= 1 - TOLERATED_SHARE:
            break
        kept = kept[reachable]
    population = "everyone" if len(kept) == len(rows) else "overlap"
    if population == "overlap":
        notes.append(
            f"Overlap fails: {len(rows) - len(kept):,} of {len(rows):,} rows had almost no chance "
            f"of some level of {treatment}, and the data cannot say what it would do to them. "
            f"The estimates hold only for the other {len(kept):,}."
        )
    notes.append(
        f"The models use {len(kept):,} rows"
        + (f", with {form} of numeric covariates." if form else ".")
    )
    return Cohort(y[kept], outcome_name, list(arms.categories), terms, model, population, notes)


def _complete_rows(data: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    for name in names:
        if name not in data:
            raise InputError(f"The data has no column {name!r}. {suggest(name, data)}")
    if len(set(names)) < len(names):
        raise InputError("The treatment, the outcome and the covariates must all differ.")
    if len(data) > MAX_ROWS:
        raise InputError(f"The data has {len(data):,} rows. Sample it down to {MAX_ROWS:,}.")
    missing = data[names].isna() | data[names].isin([np.inf, -np.inf])
    rows = data.loc[~missing.any(axis=1), names]
    gaps = ", ".join(f"{name} in {count:,}" for name, count in missing.sum().items() if count)
    if len(rows) < 2 * MIN_LEVEL_ROWS:
        cause = f" Values are missing for {gaps}." if gaps else ""
        raise InputError(
            f"Only {len(rows)} of {len(data):,} rows are complete, and at least "
            f"{2 * MIN_LEVEL_ROWS} are needed.{cause}"
        )
    note = f"{len(data) - len(rows):,} of {len(data):,} rows are set aside for missing values"
    return rows, [f"{note}: {gaps}."] if gaps else []


def _require_size(
    sizes: np.ndarray,
    terms: dict[str, pd.DataFrame],
    arms: pd.Categorical,
    treatment: str,
    trimmed: bool,
) -> None:
    width = sum(variables.width(block) for block in terms.values())
    needed = max(MIN_LEVEL_ROWS, 2 * width)
    if sizes.min() < needed and trimmed:
        raise InputError(
            f"There is no overlap: the covariates all but decide {treatment!r}, so too few rows "
            "could have had every level. Check that none of them restates the treatment."
        )
    if sizes.min() < needed:
        raise InputError(
            f"{treatment!r} is {arms.categories[sizes.argmin()]!r} in only {sizes.min()} complete "
            f"rows, and these covariates need {needed}. Merge rare levels, or bring more rows."
        )
    if (len(sizes) - 1) * width > MAX_TERMS:
        raise InputError(
            f"With {len(sizes)} treatment levels the covariates may take "
            f"{MAX_TERMS // (len(sizes) - 1)} terms, not {width}. Merge levels or categories."
        )
    if sizes.sum() * width > MAX_CELLS:
        raise InputError(
            f"{sizes.sum():,} rows by {width} terms is too large. Sample the data down to "
            f"{MAX_CELLS // width:,} rows."
        )


def _smallest_group(sizes: np.ndarray, y: np.ndarray) -> int:
    """The rows behind the weakest fit. A two-valued outcome is as strong as its rarer value."""
    share = np.mean(y == y.max())
    is_two_valued = np.isin(y, (y.min(), y.max())).all()
    return int(sizes.min() * (2 * min(share, 1 - share) if is_two_valued else 1))
