"""What every format is opened as, and where its table starts."""

import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

import pyarrow as pa

from lib.errors import InputError
from lib.tables.columns import plain

SAMPLE_ROWS = 100
_VALUE = re.compile(
    r"[-+]?\d[\d\s.,:/TZ+\-]*(UTC|[AP]M)?|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d\d.*",
    re.IGNORECASE,
)
Rows = Sequence[Sequence[str]]


@dataclass
class Sheet:
    """One table in a file, opened but not yet read.

    Attributes:
        header: The columns' names.
        fetch: Gives the columns at some positions, up to a number of rows.
        n_rows: How many rows there are, as far as that is known before reading.
        decimal: The decimal mark that the first rows show, or `values.MAYBE_COMMA`, or "".
        name: What messages call it.
    """

    header: list[str]
    fetch: Callable[[Sequence[int], int], list[pa.ChunkedArray]]
    n_rows: int
    decimal: str = ""
    name: str = ""


def require_within(n_rows: int, limit: int) -> None:
    """Refuse an input of `n_rows` if that is over the `limit`."""
    if n_rows > limit:
        raise InputError(f"The input is over the limit of {limit:,} rows. Export less of it.")


def find_header(rows: Rows, wanted: Set[str]) -> tuple[list[str], int]:
    """The column names and the index of the first data row. Without a header, names are 0, 1, …

    The header is the row with the most `wanted` names, or else the first as wide as most are.
    """
    widths = [_width(row) for row in rows]
    counts = Counter(width for width in reversed(widths) if width > 1)
    usual_width = counts.most_common(1)[0][0] if counts else 1
    start = next(i for i, width in enumerate(widths) if width >= usual_width)

    matches = [_count_names(row, wanted) for row in rows]
    # Many usual names are also ordinary words, so one alone makes no header among the records.
    records = (i for i in range(start, len(rows) - 1) if all(map(_is_record, rows[i : i + 2])))
    first_record = next(records, len(rows))
    matches = [0 if i > first_record and n == 1 else n for i, n in enumerate(matches)]
    if max(matches) > 1 or max(matches[start:]) > 0:
        start = max(range(len(rows)), key=lambda i: (matches[i], i >= start))
    names = [cell.strip() for cell in rows[start]]
    positions = [str(i) for i in range(len(names))]
    if matches[start] or names == positions or not any(map(_is_value, names)):
        return names, start + 1
    # A first record with a blank cell is still a record, not a title.
    while start and len(rows[start - 1]) == len(names) and _is_record(rows[start - 1]):
        start -= 1
    return [str(i) for i in range(max(map(len, rows[start:])))], start


def _count_names(row: Sequence[str], wanted: Set[str]) -> int:
    """How many `wanted` names the row has. One or two do not count beside a number or a date."""
    count = len({plain(cell) for cell in row if not _is_value(cell)} & wanted)
    return 0 if count <= 2 and any(map(_is_value, row)) else count


def _is_record(row: Sequence[str]) -> bool:
    return _width(row) > 1 and any(map(_is_value, row))


def _is_value(cell: str) -> bool:
    """Whether it is a number or a date, which no column is called."""
    return bool(_VALUE.fullmatch(cell.strip()))


def _width(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
