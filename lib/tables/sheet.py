"""What every format is opened as, where its table starts, and the database that parses text."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from lib.tables.columns import plain

SAMPLE_ROWS = 100
_VALUE = re.compile(
    r"[-+]?\d[\d\s.,:/TZ+\-]*(UTC|[AP]M)?|(\d\d?[ -][a-z]{3,9}|[a-z]{3,9} \d\d?),?[ -]\d\d.*",
    re.IGNORECASE,
)
Rows = Sequence[Sequence[str]]


class UnreadableError(Exception):
    """The database could not parse a file."""


@dataclass
class Sheet:
    """One file's header, and a way to fetch the first rows of the columns at some positions."""

    header: list[str]
    fetch: Callable[[Sequence[int], int], list[pa.ChunkedArray]]
    n_rows: int  # as far as it is known before reading
    separator: str = ""
    decimal: str = ""  # the decimal mark, where the file's first rows show it
    name: str = ""


def find_header(rows: Rows, wanted: Set[str]) -> tuple[list[str], int]:
    """The column names and the index of the first data row. Without a header, names are 0, 1, …"""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    usual = Counter(n for n in reversed(filled) if n > 1).most_common(1) or [(1, 0)]
    start = next(i for i, n in enumerate(filled) if n >= usual[0][0])

    matches = [_matches(row, wanted) for row in rows]
    # Many usual names are also ordinary words, so a header cannot come after the first record.
    first = next((i for i in range(start, len(rows) - 1) if _are_records(rows[i : i + 2])), None)
    matches = [0 if first is not None and i > first and n < 2 else n for i, n in enumerate(matches)]
    if max(matches) > 1 or max(matches[start:]) > 0:
        start = max(range(len(rows)), key=lambda i: (matches[i], i >= start))
    names = [cell.strip() for cell in rows[start]]
    positions = [str(i) for i in range(len(names))]
    if matches[start] or names == positions or not _holds_values(names):
        return names, start + 1
    # A first record with a blank cell is still a record, not a title.
    while start and len(rows[start - 1]) == len(names) and _are_records([rows[start - 1]]):
        start -= 1
    return [str(i) for i in range(max(map(len, rows[start:])))], start


def _matches(row: Sequence[str], wanted: Set[str]) -> int:
    count = len({plain(cell) for cell in row if not _holds_values([cell])} & wanted)
    return 0 if count <= 2 * sum(_holds_values([cell]) for cell in row) and count < 3 else count


def _holds_values(row: Sequence[str]) -> bool:
    return any(_VALUE.fullmatch(cell.strip()) for cell in row)


def _are_records(rows: Rows) -> bool:
    return all(_holds_values(row) and sum(bool(c.strip()) for c in row) > 1 for row in rows)


def query(sql: str, **tables: pa.Table) -> pa.Table:
    """The result of `sql`, which may name the `tables`."""
    import duckdb

    with _database().cursor() as cursor:
        # In a kernel without ipywidgets the bar is off already, and DuckDB refuses to touch it.
        with suppress(duckdb.InvalidInputException):
            cursor.execute("SET enable_progress_bar = false")
        for name, table in tables.items():
            cursor.register(name, table)
        try:
            return cursor.sql(sql).to_arrow_table()
        except duckdb.Error as error:
            raise UnreadableError(str(error).split("Possible")[0]) from None


@functools.cache
def _database() -> Any:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    return database.execute("SET GLOBAL TimeZone = 'UTC'")


def literal(text: str) -> str:
    """`text` as a SQL string."""
    return "'" + text.replace("'", "''") + "'"
