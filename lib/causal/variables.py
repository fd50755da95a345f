"""Turn a table's columns into the numbers that the models take."""

import itertools
import re

import numpy as np
import pandas as pd
from sklearn.preprocessing import SplineTransformer

from lib.errors import InputError, suggest

MAX_LEVELS = 12
MAX_TERMS = 400
MAX_CELLS = 100_000_000  # rows times terms
MAX_RICH_TERMS = 60
ROWS_PER_TERM = 20
FEW_VALUES = 6

_ABSENT = re.compile(
    r"(no|not|non|none|never|nothing|false|control|ctrl|placebo|holdout|baseline|untreated|"
    r"unexposed)($|[\W_])",
    re.IGNORECASE,
)


def levels(column: pd.Series, reference: object = None) -> pd.Categorical:
    """The column as text levels, the reference first: as named, else 'no', 'control' or lowest."""
    codes, values = pd.factorize(column if _is_number(column) else column.astype(str), sort=True)
    names = [f"{value:.12g}" if _is_number(column) else value for value in values]
    if len(names) < 2:
        raise InputError(f"{column.name!r} has only one value, so there is nothing to compare.")
    if len(names) > MAX_LEVELS:
        raise InputError(
            f"The treatment {column.name!r} has {len(names):,} different values, and the limit "
            f"is {MAX_LEVELS}. Group them into a few levels, such as low, medium and high."
        )
    if reference is None:
        first = next((name for name in names if _ABSENT.match(name)), names[0])
    else:
        wanted = str(reference).strip().casefold()
        first = next((name for name in names if name.casefold() == wanted), None)
        if first is None:
            raise InputError(f"{column.name!r} is never {reference!r}. {suggest(reference, names)}")
    ordered = [first, *(name for name in names if name != first)]
    return pd.Categorical.from_codes(codes, names).reorder_categories(ordered)


def outcome_values(column: pd.Series) -> tuple[np.ndarray, str]:
    """The outcome as numbers, and its name. Text with two values becomes 0 and 1."""
    distinct = column.nunique()
    if distinct < 2:
        raise InputError(f"The outcome {column.name!r} never varies, so no effect can be seen.")
    if _is_number(column):
        return column.to_numpy(float), str(column.name)
    if distinct > 2:
        raise InputError(
            f"The outcome {column.name!r} must be a number or have two values, such as yes and "
            f"no. It has {distinct:,}, among them {_odd_value(column)!r}."
        )
    coded = levels(column)
    return coded.codes.astype(float), f"{column.name} = {coded.categories[1]}"


def plain_terms(covariates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each covariate as it stands, or one indicator per value if it is text or has few values."""
    terms, total = {}, 0
    for name, column in covariates.items():
        distinct = column.nunique()
        is_smooth = _is_number(column) and distinct > FEW_VALUES
        total += 2 if is_smooth else distinct - 1
        if total > MAX_TERMS or (not is_smooth and distinct > max(FEW_VALUES, len(column) / 10)):
            raise InputError(
                f"The covariates need too many terms (the limit is {MAX_TERMS}, and one value per "
                f"10 rows): {name!r} has {distinct:,} values, among them {_odd_value(column)!r}. "
                "Group its rare values, or blank the cells that are not numbers."
            )
        if is_smooth:
            terms[str(name)] = _without_strays(column.astype(float)).to_frame(str(name))
        elif distinct > 1:
            codes, values = pd.factorize(column, sort=True)
            labels = [f"{name} = {f'{v:.12g}' if _is_number(column) else v}" for v in values]
            indicators = pd.DataFrame(np.eye(distinct, dtype=bool)[codes], columns=labels)
            terms[str(name)] = indicators.iloc[:, 1:] if distinct == 2 else indicators
    return terms


def design(terms: dict[str, pd.DataFrame], n: int, smallest_group: int) -> tuple[np.ndarray, str]:
    """The richest of three model matrices that the smallest group can support, and its name."""
    blocks = [linear_block(block) for block in terms.values()]
    smooth = [b for b, t in zip(blocks, terms.values(), strict=True) if _is_smooth(t)]
    budget = min(smallest_group // ROWS_PER_TERM, MAX_RICH_TERMS, MAX_CELLS // n)
    with_splines = 1 + sum(block.shape[1] for block in blocks) + 5 * len(smooth)
    pairs = list(itertools.combinations(blocks, 2))
    if with_splines > budget:
        extra, form = [block**2 for block in smooth], "squares"
    else:
        extra, form = [_spline(block) for block in smooth], "splines"
    forms = [form] if smooth else []
    if pairs and with_splines + sum(a.shape[1] * b.shape[1] for a, b in pairs) <= budget:
        extra += [(a[:, :, None] * b[:, None, :]).reshape(n, -1) for a, b in pairs]
        forms.append("products of pairs")
    return np.hstack([np.ones((n, 1)), *blocks, *extra]), " and ".join(forms)


def linear_block(block: pd.DataFrame) -> np.ndarray:
    """A covariate's plain terms, centred and scaled, without the redundant indicator."""
    values = block.to_numpy(float)[:, 1:] if block.shape[1] > 1 else block.to_numpy(float)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def width(block: pd.DataFrame) -> int:
    """How many terms a covariate takes in the simplest model."""
    return 2 if _is_smooth(block) else max(block.shape[1] - 1, 1)


def _is_smooth(block: pd.DataFrame) -> bool:
    return block.dtypes.iloc[0].kind == "f"


def _without_strays(column: pd.Series) -> pd.Series:
    """Pull in far-out values. From a code such as 999999, a model would extrapolate wildly."""
    low, high = column.quantile([0.01, 0.99])
    return column.clip(low - 2 * (high - low), high + 2 * (high - low)) if high > low else column


def _spline(values: np.ndarray) -> np.ndarray:
    knots = np.unique(np.quantile(values, np.linspace(0.01, 0.99, 5)))
    if len(knots) < 3:
        return values**2
    spline = SplineTransformer(knots=knots[:, None], extrapolation="linear", include_bias=False)
    return spline.fit_transform(values)[:, 1:]


def _is_number(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf"


def _odd_value(column: pd.Series) -> str:
    """A value to show in a message: one that keeps the column from being numbers, if any."""
    values = pd.Series(column.unique()).astype(str)
    return values[pd.to_numeric(values, errors="coerce").isna().argmax()]
