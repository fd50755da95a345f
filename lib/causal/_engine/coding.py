"""Turn a table's columns into the levels and numbers that the models take."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from lib.causal._engine.regressions import standardised
from lib.errors import InputError, suggest
from lib.tables.values import MISSING

MAX_ROWS = 5_000_000
MAX_LEVELS = 12
MAX_TERMS = 400
MAX_CELLS = 100_000_000  # rows times terms
FEW_VALUES = 6

# Each is tried on a label's words in turn, so that "control" wins over "no minimum spend".
_UNTREATED = (
    r"\b(control|ctrl|placebo|hold ?out|held out|baseline|untreated|unexposed)\b",
    r"^(n|no|none|never|nothing|false|off|0( 0+)?)$",
    r"^(no|not|non|none|never|nothing|false|without|did not|didn t)\b",
)
_HAPPENED = (
    r"^(y|yes|true|1|won|win|success(ful)?|convert(ed|er)?|conversion|bought|buy(er)?|"
    r"purchased?|order(ed)?|sale|paid|click(ed)?|respon(ded|se)|subscribed|retained|renewed)$"
)


def levels(column: pd.Series, reference: object = None, *, guess: bool = True) -> pd.Categorical:
    """The `column` as text levels, with the `reference` first.

    Without one it is a level that reads as untreated or zero, else, if we may `guess`, the lowest
    number or the first in the alphabet.
    """
    coded = _as_labels(column)
    names = list(coded.categories)
    if len(names) < 2:
        raise InputError(
            f"{column.name!r} has only one value, so there is nothing to compare. "
            "If the control group is left blank, write 'none' there."
        )
    if len(names) > MAX_LEVELS:
        raise InputError(
            f"The treatment {column.name!r} has {len(names):,} different values, and the limit "
            f"is {MAX_LEVELS}. Group them into a few levels, such as low, medium and high."
        )
    untreated = _negatives(names) if reference is None else [_named(reference, names, column.name)]
    if len(untreated) != 1 and not guess:
        raise InputError(
            f"Which level of {column.name!r} is the control group? Set reference to one of: "
            f"{', '.join(names)}. If the control group is left blank, write 'none' there."
        )
    first = (untreated or names)[0]
    return coded.reorder_categories([first, *(name for name in names if name != first)])


def without_unassigned(column: pd.Series, reference: object = None) -> pd.Series:
    """Blank a `column`'s "NA" where another level is the `reference` or reads as untreated."""
    names = [name for name in column.dropna().unique() if isinstance(name, str)]
    blanks = [name for name in names if name.casefold() in (*MISSING, "na", ".")]
    others = [name for name in names if name not in blanks]
    has_control = (
        _negatives(others) if reference is None else _words(str(reference)) in map(_words, others)
    )
    return column.mask(column.isin(blanks)) if has_control and len(others) > 1 else column


def outcome_values(
    column: pd.Series, outcome_value: object = None, *, guess: bool = True
) -> tuple[np.ndarray, str]:
    """The `column` as numbers, and its name. Text counts as 1 where it is the `outcome_value`.

    Without one, that is the value that reads as "it happened", else, if we may `guess`, the later
    in the alphabet.
    """
    distinct = column.nunique()
    if distinct < 2:
        raise InputError(
            f"The outcome {column.name!r} never varies, so no effect can be seen. "
            "If a blank means that nothing happened, fill the blanks with 0."
        )
    if is_number(column) and outcome_value is None:
        return column.to_numpy(float), str(column.name)
    if distinct > 2 and outcome_value is None:
        raise InputError(
            f"The outcome {column.name!r} must be a number or have two values, such as yes and "
            f"no. It has {distinct:,}, among them {_odd_value(column)!r}. Correct it, or set "
            "outcome_value to the value that counts."
        )
    coded = _as_labels(column)
    names = list(coded.categories)
    counted = (
        _positive(names) if outcome_value is None else _named(outcome_value, names, column.name)
    )
    if counted is None and not guess:
        raise InputError(
            f"Which value of {column.name!r} earns the margin? Set outcome_value to "
            f"{names[0]!r} or {names[1]!r}."
        )
    counted = names[1] if counted is None else counted
    return np.asarray(coded == counted, float), f"{column.name} = {counted}"


def covariate_blocks(covariates: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each of the `covariates` as it stands, or as indicators if it is text or has few values."""
    counts = covariates.nunique()
    smooth = {
        name: is_number(covariates[name]) and counts[name] > FEW_VALUES for name in covariates
    }
    total = 0
    for name, distinct in counts.items():
        total += 2 if smooth[name] else distinct - 1
        if total > MAX_TERMS or (not smooth[name] and is_too_varied(covariates[name])):
            raise InputError(
                f"The covariates need too many terms (the limit is {MAX_TERMS}, and one value per "
                f"10 rows): {name!r} has {distinct:,} values, among them "
                f"{_odd_value(covariates[name])!r}. Group its rare values, or blank the cells "
                "that are not numbers."
            )
    if len(covariates) * total > MAX_CELLS:
        raise InputError(
            f"{len(covariates):,} rows by {total} terms is too large. Sample the data down to "
            f"{MAX_CELLS // total:,} rows."
        )
    blocks = {}
    for name, column in covariates.items():
        if smooth[name]:
            blocks[str(name)] = _without_strays(column.astype(float)).to_frame(str(name))
        elif counts[name] > 1:
            indicators = pd.get_dummies(_as_labels(column), drop_first=counts[name] == 2)
            blocks[str(name)] = indicators.add_prefix(f"{name} = ")
    return blocks


def linear_block(block: pd.DataFrame) -> np.ndarray:
    """A covariate's `block`, centred and scaled, without the redundant indicator."""
    values = block.to_numpy(float)
    return standardised(values[:, 1:] if block.shape[1] > 1 else values)


def width(block: pd.DataFrame) -> int:
    """How many terms a covariate's `block` takes in the simplest model."""
    return 2 if is_smooth(block) else max(block.shape[1] - 1, 1)


def is_smooth(block: pd.DataFrame) -> bool:
    """Whether a covariate's `block` is one column of numbers, rather than indicators."""
    return block.dtypes.iloc[0].kind == "f"


def is_number(column: pd.Series) -> bool:
    """Whether the `column` holds numbers."""
    return column.dtype.kind in "iuf"


def is_too_varied(column: pd.Series) -> bool:
    """Whether a text `column` has so many values that it names rows rather than groups."""
    return column.nunique() > max(FEW_VALUES, len(column) / 10)


def number_text(value: float) -> str:
    """A `value` in a label: whole from 1,000, and otherwise to four digits."""
    return f"{value:.0f}" if abs(value) >= 1000 else f"{value:z.4g}"


def _as_labels(column: pd.Series) -> pd.Categorical:
    """The values as text, in the order of their amounts if they all have one."""
    codes, values = pd.factorize(column)
    names = [f"{value:.15g}" if is_number(column) else str(value) for value in values]
    amounts = _amounts(names)
    order = np.argsort(amounts if amounts.notna().all() else names, kind="stable")
    return pd.Categorical.from_codes(codes, names).reorder_categories([names[i] for i in order])


def _amounts(names: Sequence[str]) -> pd.Series:
    bare = pd.Series(names, dtype="str").str.strip("$€£% ").str.replace(",", ".")
    return pd.to_numeric(bare, errors="coerce")


def _named(wanted: object, names: list[str], column: object) -> str:
    text = str(wanted).strip()
    matches = [name for name in names if name.casefold() == text.casefold()]
    matches += [names[i] for i in np.flatnonzero(_amounts(names) == _amounts([text])[0])]
    if not matches:
        raise InputError(f"{column!r} is never {wanted!r}. {suggest(wanted, names)}")
    return matches[0]


def _negatives(names: list[str]) -> list[str]:
    """The labels that say "none" or "not", or that are another with "un" or the like before it."""
    words = {name: _words(name) for name in names}
    negated = "|".join(re.escape(text) for text in words.values())
    for pattern in (*_UNTREATED, rf"^(un|non|not|no|in|dis) ?({negated})$"):
        if found := [name for name in names if re.search(pattern, words[name])]:
            return found
    return []


def _positive(pair: list[str]) -> str | None:
    if negatives := _negatives(pair):
        return next(name for name in pair if name != negatives[0])
    found = [name for name in pair if re.search(_HAPPENED, _words(name))]
    return found[0] if len(found) == 1 else None


def _words(label: str) -> str:
    """`No_Email`, `NoEmail` and `no email` alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _without_strays(column: pd.Series) -> pd.Series:
    """Pull in far-out values. From a code such as 999999, a model would extrapolate wildly."""
    low, high = column.quantile([0.01, 0.99])
    return column.clip(low - 2 * (high - low), high + 2 * (high - low)) if high > low else column


def _odd_value(column: pd.Series) -> str:
    """A value to show in a message: one that keeps the column from being numbers, if any."""
    values = pd.Series(column.unique()).astype(str)
    return values[pd.to_numeric(values, errors="coerce").isna().argmax()]
