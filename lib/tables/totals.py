"""Which rows of a report are totals or subtotals, by their labels and by arithmetic."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from lib.errors import InputError
from lib.tables.values import as_text, distinct, fold, matches

_TOTAL = (
    "tota(?:ls?|le|les|li|ux|al|lt|is)|sum|summe|summa|summary|overall|insgesamt|gesamt|ergebnis|suma"
    "|soma|somme|razem|łącznie|ogółem|celkem|yhteensä|i alt|toplam|összesen|итого?|всего|합계|총계"
    "|合计|合計|总计|總計|総計|汇总"
)
_SCOPE = (
    "all|the|of|for|account|campaigns?|ads?|ad (?:groups?|sets?)|keywords?|results?|rows?|report"
    "|filtered|removed|enabled|shown|but|search|display|video|shopping|performance max|demand gen"
    "|experiments?|tests?|variants?|variations?|offers?|daily|day|week|month|period|overall"
    "|general|général|geral|generale|complessivo|konto|compte|cuenta|conta|kampagnen?|anzeigen"
)
_SURE = (
    "(?:grand|sub|sous)[ -]?tota(?:ls?|al|le)|gesamt(?:summe|ergebnis)|zwischensumme|teilergebnis"
    r"|eindtotaal|小计|小計|results from \d+ .*"
)
_HINT = rf"(?i)(^|[^\pL])({_TOTAL}|{_SURE})([^\pL]|$)|^\W*(all|alle|tous|todos|combined)\b"
_BLANK = r"^[\s\-–—]*$"
_FIGURE = r"^([^\pL]|[TZ])*$"

# How strongly a label says "total": "Total Care", "Total", "Total: Spring", "Total: Account".
HINT, BARE, HEADED, SURE = 1, 2, 3, 4


def is_total_label(label: str) -> bool:
    """Whether `label` reads as a total's, and not merely like a name with that word in it."""
    return _strength(label) >= BARE


def _strength(label: str) -> int:
    words = fold(label).strip(" *:=_-–()[]")
    scoped = rf"(?:{_TOTAL})(?:[\s:(–-]+(?:{_SCOPE}))+|(?:(?:{_SCOPE}) )+(?:{_TOTAL})"
    if re.fullmatch(rf"(?:{_SURE})(?:\W.*)?|{scoped}", words):
        return SURE
    if re.match(rf"(?:{_TOTAL})(?: ?:| [-–(])", words):
        return HEADED
    return BARE if re.fullmatch(_TOTAL, words) else HINT


def find_totals(
    names: Sequence[pa.ChunkedArray],
    figures: Sequence[pa.ChunkedArray],
    others: Sequence[pa.ChunkedArray],
    amounts: np.ndarray,
    *,
    may_be_means: bool = False,
) -> np.ndarray:
    """Mark the totals among one file's rows.

    Args:
        names: The columns that say what a row is about, such as its offer, test and day.
        figures: The columns that must hold numbers or times.
        others: The remaining columns, where a total's label may stand as well.
        amounts: The numbers that a total would add up: row × column.
        may_be_means: Whether a total's row may hold means beside its sums.
    """
    names, figures, others = ([as_text(c) for c in part] for part in (names, figures, others))
    label, strength, found = _labels(figures, [*names, *others], len(amounts))
    unnamed = np.zeros(len(amounts), bool)
    for blank in (_is_blank(cells) for cells in names):
        if blank[strength == 0].sum() <= (strength == 0).sum() / 2:
            unnamed |= blank
    amounts = _additive(amounts)
    found |= (strength == SURE) | (unnamed & (strength > 0))
    suspects = (strength > 0) | unnamed
    if not amounts.shape[1]:
        found[[0, -1]] |= strength[[0, -1]] >= BARE
        return _by_label(found, label)

    slack = np.where(strength >= BARE, 0.01, 0)[:, None] + 0.005 * (amounts % 1 > 0).any(axis=0)
    covers = np.zeros(len(amounts), bool)
    for sums in _group_sums(amounts, suspects, names, others) if (suspects & ~found).any() else ():
        found |= suspects & _agree(amounts, sums, slack).all(axis=1)
        covers |= (amounts >= 0.9 * sums).all(axis=1)
    found |= covers & (strength == HEADED)
    found |= _sum_their_neighbours(amounts, suspects, found)
    found = _by_label(found, label)
    if may_be_means:
        rest = np.nansum(amounts[~found], axis=0) - amounts
        found |= (strength >= BARE) & (_agree(amounts, rest, 0.001) & (amounts > 1)).any(axis=1)
    # A report's closing lines stay totals once they have begun.
    closing = np.logical_and.accumulate((found | (strength >= HEADED))[::-1])[::-1]
    found |= np.logical_or.accumulate(found & closing)

    doubtful = _by_label(covers & (strength == BARE) & ~found, label) & ~found
    if doubtful[[0, -1]].any():
        row = int(doubtful.argmax())
        raise InputError(
            f"Data row {row + 1:,} is called {label[row]!r} and is as large as the others "
            "together, but is not their sum. Delete it if it is a total, or else rename it."
        )
    return found | _ends_that_sum_the_rest(amounts, found)


def _labels(
    figures: Sequence[pa.ChunkedArray], words: Sequence[pa.ChunkedArray], n_rows: int
) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """The label of the rows that have one, its strength, and whether it stands among figures."""
    label, strength = np.full(n_rows, None), np.zeros(n_rows, np.int8)
    misplaced = np.zeros(n_rows, bool)
    for position, cells in enumerate([*figures, *words]):
        hinted = matches(cells, _HINT)
        if hinted.all() or not hinted.any():
            continue
        codes, texts = distinct(cells.filter(hinted))
        rows, own = np.flatnonzero(hinted), texts.map(_strength).to_numpy()[codes]
        rest = cells.filter(~hinted & ~_is_blank(cells))
        if position < len(figures):
            misplaced[rows] = True
        elif matches(rest, _FIGURE).all():
            misplaced[rows[own >= BARE]] = True
        stronger = own > strength[rows]
        label[rows[stronger]] = texts.to_numpy()[codes[stronger]]
        strength[rows[stronger]] = own[stronger]
    return pd.Series(label).dropna(), strength, misplaced


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    return matches(cells.fill_null(""), _BLANK)


def _additive(amounts: np.ndarray) -> np.ndarray:
    """Leave out rates, which a total does not add up, unless there is nothing else."""
    is_rate = ~(amounts > 1).any(axis=0) & (amounts % 1 > 0).any(axis=0)
    return amounts if is_rate.all() else amounts[:, ~is_rate]


def _by_label(found: np.ndarray, label: pd.Series) -> np.ndarray:
    """Rows with the same label share a verdict where nearly all of them agree."""
    share = pd.Series(found[label.index], label.index).groupby(label).transform("mean")
    found = found.copy()
    found[share.index[share > 2 / 3]] = True
    found[share.index[share < 1 / 4]] = False
    return found


def _agree(amounts: np.ndarray, sums: np.ndarray, slack: np.ndarray | float) -> np.ndarray:
    close = abs(amounts - sums) <= (slack + 1e-9) * abs(sums)
    return close | (np.isnan(amounts) & close.any(axis=-1, keepdims=True))


def _group_sums(
    amounts: np.ndarray,
    suspects: np.ndarray,
    names: Sequence[pa.ChunkedArray],
    others: Sequence[pa.ChunkedArray],
) -> Iterator[np.ndarray]:
    """For each row, the sums over the plain rows of the file, and of each group that it is in."""
    plain = pd.DataFrame(np.where(suspects[:, None], 0, amounts)).assign(n=~suspects)
    codes = [distinct(cells)[0] for cells in [*names, *others]]
    shared = [c for c in codes if np.isin(c[suspects], c[~suspects]).any()]
    all_names = [c for c in codes[: len(names)] if any(c is other for other in shared)]
    for keys in filter(len, [[np.zeros(len(amounts))], *([c] for c in shared), all_names]):
        sums = plain.groupby(keys).transform("sum").to_numpy(float)
        yield np.where(sums[:, -1:] >= 2, sums[:, :-1], np.nan)


def _sum_their_neighbours(
    amounts: np.ndarray, suspects: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """Suspects that add up two or more rows just above or below. Subtotals go first."""
    found, values = found.copy(), np.nan_to_num(amounts)
    exact = ((values >= 0) & (values % 1 == 0)).all(axis=0)
    main = np.argmax(values.sum(axis=0) * exact)
    slack = 0.005 * ~exact
    while (suspects & ~found).any():
        before, left = found.sum(), np.flatnonzero(~found)
        for rows in (left, left[::-1]):
            running = np.vstack([0 * values[:1], values[rows].cumsum(axis=0)])
            at = np.flatnonzero(suspects[rows] & (values[rows, main] > 1))
            target = running[at, main] - values[rows[at], main]
            first = np.searchsorted(running[:, main], target - 1e-6).clip(max=len(rows))
            agree = _agree(amounts[rows[at]], running[at] - running[first], slack).all(axis=1)
            found[rows[at[agree & (at - first >= 2)]]] = True
        if found.sum() == before:
            break
    return found


def _ends_that_sum_the_rest(amounts: np.ndarray, found: np.ndarray) -> np.ndarray:
    """Whatever its name, a first or last row that sums three or more others in several columns."""
    rows = np.flatnonzero(~found & ~np.isnan(amounts).all(axis=1))
    ends = np.zeros(len(found), bool)
    if len(rows) > 3:
        for end, rest in ((rows[0], amounts[rows[1:]]), (rows[-1], amounts[rows[:-1]])):
            own = amounts[end]
            stands_out = (own > np.nan_to_num(rest).max(axis=0)).sum() > 1
            ends[end] = stands_out and _agree(own, np.nansum(rest, axis=0), 0).all()
    return ends
