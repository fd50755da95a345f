"""The rows that can be compared, and the checks on them: overlap, balance and hidden causes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib.causal._engine import coding
from lib.causal._engine.coding import MAX_ROWS, MAX_TERMS
from lib.causal._engine.regressions import TreatmentModel, standardised
from lib.causal._engine.terms import Terms
from lib.errors import InputError, suggest

MIN_LEVEL_ROWS = 10
# A row is out of reach if its chance of some level is under this share of the usual chance.
OUT_OF_REACH = 0.01
TOLERATED_SHARE = 0.02
# VanderWeele and Ding's conversion from a standardised difference to a log risk ratio.
LOG_RATIO_PER_DEVIATION = 0.91
CUTS = (0.1, 0.25, 0.5, 0.75, 0.9)
PRODUCTS_SHOWN = 5

Blocks = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Cohort:
    """The rows kept, ready for the estimators. `levels` has the reference first."""

    y: np.ndarray
    levels: list[str]
    blocks: Blocks
    treatment: TreatmentModel
    population: str
    n_plain_terms: int
    widening: float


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
    make_terms: Callable[[Blocks, np.ndarray, np.ndarray], Terms],
) -> Cohort:
    """Fit the chances of the `arms` of `treatment`, and trim the rows that are out of reach.

    `make_terms` turns blocks of `covariates`, the arms' codes and the outcome `y` into terms.
    """
    blocks, arm = coding.covariate_blocks(covariates), arms.codes.astype(int)
    _require_size(arms, blocks, treatment, trimmed=False)
    terms, kept = make_terms(blocks, arm, y), np.arange(len(y))
    while True:
        model = TreatmentModel(terms.matrix[kept], arm[kept])
        reachable = (model.chances >= OUT_OF_REACH * model.received.mean(axis=0)).all(axis=1)
        if reachable.mean() >= 1 - TOLERATED_SHARE:
            break
        kept = kept[reachable]
        _require_size(arms[kept], blocks, treatment, trimmed=True)
    population = "everyone" if len(kept) == len(y) else "overlap"
    blocks = {name: block.iloc[kept] for name, block in blocks.items()}
    n_plain = terms.matrix.shape[1] - terms.found
    return Cohort(
        y[kept], list(arms.categories), blocks, model, population, n_plain, terms.widening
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


def level_sizes(cohort: Cohort) -> pd.DataFrame:
    """The `cohort`'s rows per level, and how many equally weighted rows their weights are worth."""
    received = cohort.treatment.received
    weights = received * cohort.treatment.weights[:, None]
    return pd.DataFrame(
        {
            "level": cohort.levels,
            "rows": received.sum(axis=0),
            "effective_rows": weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0),
            "mean_outcome": cohort.y @ received / received.sum(axis=0),
        }
    )


def propensities(cohort: Cohort) -> pd.DataFrame:
    """Each row's chance of each level in the `cohort`, indexed by the level that it received."""
    received = pd.Categorical.from_codes(cohort.treatment.arm, cohort.levels)
    index = pd.CategoricalIndex(received, name="received")
    return pd.DataFrame(cohort.treatment.chances, index=index, columns=cohort.levels)


def balance(cohort: Cohort) -> pd.DataFrame:
    """The widest gaps between the `cohort`'s levels, in deviations, before and after weighting.

    Equal means can hide unequal shapes, so the `kind` of gap is in a covariate's mean, in the
    share above one of its quantiles, or in the product of two covariates.
    """
    received = cohort.treatment.received
    weightings = (received / 1, received * cohort.treatment.weights[:, None])
    shares = [weights / weights.sum(axis=0) for weights in weightings]

    def gaps(values: np.ndarray) -> tuple[float, ...]:
        variances = values**2 @ shares[0] - (values @ shares[0]) ** 2
        within = np.sqrt(max(variances.mean(), 1e-12))
        return tuple(np.ptp(values @ share) / within for share in shares)

    rows = []
    for block in cohort.blocks.values():
        for name, column in block.items():
            values = column.to_numpy(float)
            rows.append((name, *gaps(standardised(values)), "mean"))
            if coding.is_smooth(block):
                tails = {cut: gaps(1.0 * (values > cut)) for cut in np.quantile(values, CUTS)}
                cut = max(tails, key=lambda cut: tails[cut][1])
                rows.append((f"{name} above {coding.number_text(cut)}", *tails[cut], "tail"))
    rows += [
        (name, *gaps(values), "product") for name, values in _least_even_products(cohort, shares[1])
    ]
    return pd.DataFrame(rows, columns=["term", "before", "after", "kind"])


def _least_even_products(cohort: Cohort, shares: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The products of two numeric or yes/no covariates that weighting leaves furthest apart."""
    single = {
        name: block.iloc[:, 0] for name, block in cohort.blocks.items() if block.shape[1] == 1
    }
    if len(single) < 2:
        return
    names, ranks = list(single), standardised(np.column_stack([c.rank() for c in single.values()]))
    means = [(ranks * share[:, None]).T @ ranks for share in shares.T]
    first, second = np.triu_indices(len(names), 1)
    for pair in np.argsort(-np.ptp(means, axis=0)[first, second])[:PRODUCTS_SHOWN]:
        i, j = first[pair], second[pair]
        yield f"{names[i]} × {names[j]}", ranks[:, i] * ranks[:, j]


def e_values(effect: float, margin: float, control: float, y: np.ndarray) -> tuple[float, float]:
    """The E-values of an `effect` ± `margin`, and of the interval's end nearer to zero.

    A hidden confounder needs a risk ratio this large with both the treatment and the outcome to
    explain the effect away. `control` is the mean of the outcomes `y` under the reference.
    """
    nearer = np.sign(effect) * max(abs(effect) - margin, 0)
    ends = np.array([effect, nearer])
    if np.isin(y, (y.min(), y.max())).all():
        risks = np.clip((control + np.append(ends, 0) - y.min()) / np.ptp(y), 0.5 / len(y), 1)
        log_ratios = np.log(risks[:2] / risks[2])
    else:
        log_ratios = LOG_RATIO_PER_DEVIATION * ends / y.std()
    ratios = np.exp(np.abs(log_ratios))
    point, bound = ratios + np.sqrt(ratios * (ratios - 1))
    return point, bound
