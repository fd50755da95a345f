"""The rows that can be compared: complete, and with some chance of every level."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.causal._engine import coding
from lib.causal._engine.coding import MAX_ROWS, MAX_TERMS
from lib.causal._engine.regressions import TreatmentModel
from lib.causal._engine.terms import Terms, learnt_terms, textbook_terms
from lib.errors import InputError, suggest

MIN_LEVEL_ROWS = 10
# A row is out of reach if its chance of some level is under this share of the usual chance.
OUT_OF_REACH = 0.01
TOLERATED_SHARE = 0.02

Blocks = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Cohort:
    """The rows kept, ready for the estimators. `levels` has the reference first."""

    y: np.ndarray
    levels: list[str]
    blocks: Blocks
    treatment: TreatmentModel
    population: str
    terms: Terms


def complete_rows(data: pd.DataFrame, names: list[str]) -> tuple[pd.DataFrame, list[str]]:
    """The rows of `data` with a value under all the `names`, and a note on the others."""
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


def comparable_rows(
    covariates: pd.DataFrame,
    arms: pd.Categorical,
    y: np.ndarray,
    treatment: str,
    learner: Any,
    seed: int,
) -> Cohort:
    """Fit the chances of the `arms` of `treatment`, and trim the rows that are out of reach.

    The terms come from the `covariates` and the outcome `y`, by `learner` and `seed` as in
    `estimate`.
    """
    blocks, arm = coding.covariate_blocks(covariates), arms.codes.astype(int)
    _require_size(arms, blocks, treatment, trimmed=False)
    if learner == "textbook":
        terms = textbook_terms(blocks, len(y))
    else:
        terms = learnt_terms(blocks, arm, y, learner, seed)
    kept = np.arange(len(y))
    while True:
        model = TreatmentModel(terms.matrix[kept], arm[kept])
        reachable = (model.chances >= OUT_OF_REACH * model.received.mean(axis=0)).all(axis=1)
        if reachable.mean() >= 1 - TOLERATED_SHARE:
            break
        kept = kept[reachable]
        _require_size(arms[kept], blocks, treatment, trimmed=True)
    return Cohort(
        y=y[kept],
        levels=list(arms.categories),
        blocks={name: block.iloc[kept] for name, block in blocks.items()},
        treatment=model,
        population="everyone" if len(kept) == len(y) else "overlap",
        terms=terms._replace(matrix=model.terms),
    )


def _require_size(arms: pd.Categorical, blocks: Blocks, treatment: str, trimmed: bool) -> None:
    sizes = np.bincount(arms.codes, minlength=len(arms.categories))
    width = sum(map(coding.width, blocks.values()))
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
