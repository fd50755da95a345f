"""Where the table starts in a file made for people: separator, title rows and header."""

import csv
import re
from collections import Counter
from collections.abc import Sequence, Set

from lib.tables.columns import plain

SAMPLE_LINES = 100
SEPARATORS = ",;\t|"
_VALUE = re.compile(
    r"[-+]?\d[\d\s.,:/TZ+\-]*(UTC|[AP]M)?|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d\d.*",
    re.IGNORECASE,
)
Rows = Sequence[Sequence[str]]


def find_separator(lines: Sequence[str]) -> str:
    """The separator that splits the most lines into the same number of fields."""

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in csv.reader(lines, delimiter=separator))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    return max(SEPARATORS, key=regularity)


def find_header(rows: Rows, wanted: Set[str]) -> tuple[list[str], int]:
    """The column names and the index of the first data row. Without a header, names are 0, 1, …"""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(n for n in reversed(filled) if n > 1).most_common(1) or [(1, 0)]
    start = next(i for i, n in enumerate(filled) if n >= usual[0][0])

    matches = [_matches(row, wanted) for row in rows]
    if max(matches) > 1 or max(matches[start:]) > 0:
        start = max(range(len(rows)), key=lambda i: (matches[i], i >= start))
    names = [cell.strip() for cell in rows[start]]
    positions = [str(i) for i in range(len(names))]
    if matches[start] or names == positions or not _holds_values(names):
        return names, start + 1
    # A first record with a blank cell is still a record, not a title.
    while start and len(rows[start - 1]) == len(names) and _is_record(rows[start - 1]):
        start -= 1
    return [str(i) for i in range(max(map(len, rows[start:])))], start


def _matches(row: Sequence[str], wanted: Set[str]) -> int:
    count = len({plain(cell) for cell in row if not _holds_values([cell])} & wanted)
    return 0 if count == 1 and _holds_values(row) else count


def _holds_values(row: Sequence[str]) -> bool:
    return any(_VALUE.fullmatch(cell.strip()) for cell in row)


def _is_record(row: Sequence[str]) -> bool:
    return _holds_values(row) and sum(bool(cell.strip()) for cell in row) > 1
