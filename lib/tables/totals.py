"""Which rows of a report are totals or subtotals, by their labels and by arithmetic."""

import re
from collections.abc import Sequence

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
    "|filtered|removed|enabled|shown|but"
    "|experiments?|tests?|variants?|variations?|offers?|daily|day|week|month|period|overall"
    "|general|général|geral|generale|complessivo|konto|compte|cuenta|conta|kampagnen?|anzeigen"
)
_SURE = (
    "(?:grand|sub|sous)[ -]?tota(?:ls?|al|le)|gesamt(?:summe|ergebnis)|zwischensumme|teilergebnis"
    r"|eindtotaal|小计|小計|results from \d+ .*"
    "|total(?::| -) (?:search|display|video|shopping|performance max|demand gen)"
)
_MEAN = "average|mean|durchschnitt|moyenne|promedio"
_OPENING = f"all|alle|tous|todos|combined|account|{_MEAN}"
_HINT = rf"(?i)(^|[^\pL])({_TOTAL}|{_SURE})([^\pL]|$)|^\W*({_OPENING})\b"
_EVERYONE = "all(?: (?:users|visitors|traffic|devices|segments))?"
_FOOTNOTE = (
    r"(?i)^\s*([#*] |©|```|(rows|source|note|applied filters):|copyright|end of|\(\d+ rows?\b)"
    "|(generated|exported) "
)
_BLANK = r"^([\s\-–—]*|NA|<NA>|NULL|null)$"  # the last are how R and SQL name a total's group
_FIGURE = r"^([^\pL]|[TZ])*$"

# How strongly a label says so: "All in", "Total Care", "Total", "Total: Spring", "Total: Account".
HINT, WORD, BARE, HEADED, SURE = 1, 2, 3, 4, 5
MANY_ROWS = 10  # among this many rows with one label, some add up others by chance
ROUNDING = 0.005  # the share by which a total of decimals may miss their sum
PIVOT_ADVICE = (
    "The same names stand under several headings, as in a pivot table. Show it in tabular form, "
    "so that each level has a column of its own, and save it again."
)


def is_total_label(label: str) -> bool:
    """Whether `label` reads as a total's, and not merely like a name with that word in it."""
    return _strength(label) >= BARE


def _strength(label: str) -> int:
    words = fold(label).strip(" *:=_-–()[]")
    scoped = rf"(?:{_TOTAL})(?:[\s:(–-]+(?:{_SCOPE}))+|(?:(?:{_SCOPE}) )+(?:{_TOTAL})"
    if re.fullmatch(rf"(?:{_SURE})(?:\W.*)?|{scoped}", words):
        return SURE
    if re.match(rf"(?:{_TOTAL})(?: ?:| [-–(])|(?:{_MEAN})$", words):
        return HEADED
    if re.fullmatch(f"{_TOTAL}|{_EVERYONE}", words):
        return BARE
    return WORD if re.search(rf"\b(?:{_TOTAL}|{_SURE})\b", words) else HINT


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
    label, strength, among_figures = _labels(figures, [*names, *others], len(amounts))
    unnamed = _unnamed(names, strength > 0)
    found = among_figures | (strength == SURE) | (unnamed & (strength >= WORD))
    amounts = _additive(amounts)
    if not amounts.shape[1]:
        found[[0, -1]] |= strength[[0, -1]] >= BARE
        return _by_label(found, label)
    if (empty := np.isnan(amounts).all(axis=1)).any():
        for cells in (*names, *figures):
            found[empty] |= matches(cells.filter(empty), _FOOTNOTE)

    # One number may equal a few others by chance, so without a label it must sum the whole file.
    sums_all = _agree(2 * amounts, np.nansum(amounts, axis=0), 0).all(axis=1)
    suspects = (strength > 0) | (unnamed & (sums_all | ((amounts > 1).sum(axis=1) > 1)))
    equals, covers = _against_groups(amounts, suspects, found, strength, names, others)
    covers &= not may_be_means
    found |= equals | (covers & (strength == HEADED))
    found = _by_label(_sum_their_neighbours(amounts, suspects, found), label)

    # Among many rows without a name, a few add up others by chance.
    nameless = suspects & (strength == 0)
    if nameless.sum() >= MANY_ROWS and found[nameless].mean() <= 2 / 3:
        found[nameless] &= sums_all[nameless]
    # Rows that lack only some names are all subtotals, or else all details of the row above.
    half_named = nameless & np.any([~_is_blank(cells) for cells in names], axis=0)
    if not found[half_named].all():
        found[half_named] &= sums_all[half_named]

    if may_be_means:  # then one column that adds up is enough
        rest = np.nansum(amounts[~found], axis=0) - amounts
        found |= (strength >= BARE) & (_agree(amounts, rest, 0.001) & (amounts > 1)).any(axis=1)
    if re.fullmatch(_MEAN, fold(label.get(len(found) - 1))) and len(found) > 2:
        found[-1] |= np.allclose(amounts[-1], pd.DataFrame(amounts[~found]).mean(), atol=0.5)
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
    found |= _ends_that_sum_the_rest(amounts, found)
    return _with_headings(amounts, found, names)


def _labels(
    figures: Sequence[pa.ChunkedArray], words: Sequence[pa.ChunkedArray], n_rows: int
) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """The label of the rows that have one, its strength, and whether it stands among figures."""
    label, strength = np.full(n_rows, None), np.zeros(n_rows, np.int8)
    among_figures = np.zeros(n_rows, bool)
    for position, cells in enumerate([*figures, *words]):
        hinted = matches(cells, _HINT)
        if hinted.all() or not hinted.any():
            continue
        codes, texts = distinct(cells.filter(hinted))
        rows, own = np.flatnonzero(hinted), texts.map(_strength).to_numpy()[codes]
        rest = cells.filter(~hinted & ~_is_blank(cells))
        if position < len(figures):
            among_figures[rows] = True
        elif matches(rest, _FIGURE).all():
            among_figures[rows[own >= BARE]] = True
        stronger = own > strength[rows]
        label[rows[stronger]] = texts.to_numpy()[codes[stronger]]
        strength[rows[stronger]] = own[stronger]
    return pd.Series(label).dropna(), strength, among_figures


def _unnamed(names: Sequence[pa.ChunkedArray], labelled: np.ndarray) -> np.ndarray:
    """Rows without a name that most rows have."""
    unnamed = np.zeros(len(labelled), bool)
    for blank in map(_is_blank, names):
        if blank[~labelled].sum() <= (~labelled).sum() / 2:
            unnamed |= blank
    return unnamed


def _is_blank(cells: pa.ChunkedArray) -> np.ndarray:
    return matches(cells.fill_null(""), _BLANK)


def _additive(amounts: np.ndarray) -> np.ndarray:
    """Leave out rates, which a total does not add up, unless there is nothing else."""
    is_rate = ~(amounts > 1).any(axis=0) & (amounts % 1 > 0).any(axis=0)
    return amounts if is_rate.all() else amounts[:, ~is_rate]


def _by_label(found: np.ndarray, label: pd.Series) -> np.ndarray:
    """Rows with the same label share a verdict, unless they are few and divided."""
    alike = pd.Series(found[label.index], label.index).groupby(label)
    share, is_many = alike.transform("mean"), alike.transform("size") >= MANY_ROWS
    verdict = found.copy()
    verdict[label.index[(share < 1 / 4) | is_many]] = False
    verdict[label.index[share > 2 / 3]] = True
    return verdict


def _agree(amounts: np.ndarray, sums: np.ndarray, slack: np.ndarray | float) -> np.ndarray:
    """Which amounts are within a share `slack` of their sums. A blank is, if its row has one."""
    close = abs(amounts - sums) <= (slack + 1e-9) * abs(sums)
    return close | (np.isnan(amounts) & close.any(axis=-1, keepdims=True))


def _against_groups(
    amounts: np.ndarray,
    suspects: np.ndarray,
    found: np.ndarray,
    strength: np.ndarray,
    names: Sequence[pa.ChunkedArray],
    others: Sequence[pa.ChunkedArray],
) -> tuple[np.ndarray, np.ndarray]:
    """Which `suspects` not yet `found` equal their file's or group's sum, and which reach 90%."""
    equals, covers = np.zeros((2, len(amounts)), bool)
    open_cases = suspects & ~found & (amounts > 1).any(axis=1)
    if not open_cases.any():
        return equals, covers
    ordinary = np.where(suspects[:, None], 0, np.nan_to_num(amounts))
    table = pd.DataFrame(ordinary).assign(n_rows=ordinary.any(axis=1))
    # A row that is called a total needs less proof, and decimals may have been rounded.
    is_called_total, has_decimals = strength >= BARE, (amounts % 1 > 0).any(axis=0)
    slack = 0.01 * is_called_total[:, None] + ROUNDING * has_decimals
    fewest = np.where(is_called_total & (amounts.shape[1] > 1), 1, 2)

    # A group is the file, or the rows with a suspect's value in one column or in all its names.
    codes = [distinct(cells)[0] for cells in [*names, *others]]
    shared = [i for i, code in enumerate(codes) if np.isin(code[suspects], code[~suspects]).any()]
    groupings = {(), *((i,) for i in shared), tuple(i for i in shared if i < len(names))}
    for grouping in groupings:
        keys = [codes[i] for i in grouping] or np.zeros(len(amounts))
        sums = table.groupby(keys).transform("sum").to_numpy(float)
        sums, n_rows = sums[:, :-1], sums[:, -1]
        allowed = slack * (n_rows > 1)[:, None]
        equals |= (n_rows >= fewest) & _agree(amounts, sums, allowed).all(axis=1)
        covers |= (n_rows > 1) & (amounts >= 0.9 * sums).all(axis=1)
    return equals & open_cases, covers & open_cases


def _sum_their_neighbours(
    amounts: np.ndarray, suspects: np.ndarray, found: np.ndarray
) -> np.ndarray:
    """Suspects that add up two or more rows just above or below. Subtotals go first."""
    found = found.copy()
    is_count = ~((amounts < 0) | (amounts % 1 > 0)).any(axis=0)
    lead = np.argmax(np.nansum(amounts, axis=0) * is_count)
    slack = ROUNDING * ~is_count
    while (suspects & ~found).any():
        n_before, left = found.sum(), np.flatnonzero(~found)
        for rows in (left, left[::-1]):
            found[rows[_sum_the_rows_above(amounts[rows], suspects[rows], lead, slack)]] = True
        if found.sum() == n_before:
            break
    return found


def _sum_the_rows_above(
    amounts: np.ndarray, suspects: np.ndarray, lead: np.intp, slack: np.ndarray
) -> np.ndarray:
    """The positions of such `suspects`. The `lead` column says how far up each sum would reach."""
    values = np.nan_to_num(amounts)
    sum_above = np.vstack([np.zeros(values.shape[1]), values.cumsum(axis=0)])
    n_above = np.append(0, (values[:, lead] > 0).cumsum())
    at = np.flatnonzero(suspects & (values[:, lead] > 1))
    before_run = sum_above[at, lead] - values[at, lead]
    first = np.searchsorted(sum_above[:, lead], before_run - 1e-6).clip(max=len(values))
    agree = _agree(amounts[at], sum_above[at] - sum_above[first], slack).all(axis=1)
    return at[agree & (n_above[at] - n_above[first] >= 2)]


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


def _with_headings(
    amounts: np.ndarray, found: np.ndarray, names: Sequence[pa.ChunkedArray]
) -> np.ndarray:
    """Where the rows add up to twice a total, some head the others, as in a pivot table."""
    rest = np.nansum(amounts[~found], axis=0)
    if not _agree(2 * amounts[found], rest, 0).all(axis=1).any():
        return found
    more = _sum_their_neighbours(amounts, ~found, found)
    if not np.allclose(2 * np.nansum(amounts[~more], axis=0), rest):
        return found
    inner = pd.DataFrame({i: distinct(cells)[0] for i, cells in enumerate(names)})[~more]
    if (more & ~found).any() and inner.duplicated().any():  # only their headings told them apart
        raise InputError(PIVOT_ADVICE)
    return more
