"""Read the named columns of a file, a glob of files or a DataFrame into a tidy DataFrame."""

import csv
import re
import zipfile
import zlib
import zoneinfo
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from lib.errors import InputError, suggest
from lib.tables import values
from lib.tables.columns import Column, plain
from lib.tables.files import Source, find_files, open_sheet
from lib.tables.sheet import connect
from lib.tables.times import times

MAX_ROWS = 100_000_000
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)
_UNREADABLE = (
    duckdb.Error,
    pa.ArrowException,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
    OSError,
    EOFError,
)


def read_table(
    source: Source,
    columns: Mapping[str, Column],
    *,
    timezone: str = "UTC",
    time_format: str | None = None,
    max_rows: int = MAX_ROWS,
) -> pd.DataFrame:
    """One column per key of `columns`, in file order, without empty rows or a totals row.

    `attrs["columns"]` of the result says which of the file's columns each key was read from.
    """
    try:
        zoneinfo.ZoneInfo(timezone)
    except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
        nearest = suggest(timezone, sorted(zoneinfo.available_timezones()), most=3)
        raise InputError(f"There is no time zone {timezone!r}. {nearest}") from None
    cells, names, european = _fetch(source, columns, max_rows)
    parsed: dict[str, Any] = {}
    for key, name in names.items():
        kind, column = columns[key].kind, cells.pop(key)
        with _blaming(f"Column {name!r}"):
            if kind == "time":
                parsed[key] = times(column, timezone, time_format)
            elif kind == "auto":
                parsed[key] = values.numbers_or_labels(column, european=european)
            elif kind in ("number", "count"):
                parsed[key] = values.numbers(column, whole=kind == "count", european=european)
            else:
                parsed[key] = values.ids(column) if kind == "id" else values.labels(column)
    pa.default_memory_pool().release_unused()
    frame = _without_filler(pd.DataFrame(parsed, copy=False))
    if frame.empty:
        raise InputError("The table has no data rows.")
    for key in (key for key in names if columns[key].kind == "count"):
        frame[key] = _counts(frame[key], names[key])
    frame.attrs["columns"] = names
    return frame.reset_index(drop=True)


def column_names(source: Source) -> list[str]:
    """The header of the source's first file."""
    label, part = _parts(source)[0]
    with connect() as database, _blaming(label):
        return [name for name in open_sheet(database, part, set(), 0).header if name]


def _parts(source: Source) -> list[tuple[str, Path | pd.DataFrame]]:
    if isinstance(source, pd.DataFrame):
        return [("The DataFrame", source)]
    return [(path.name, path) for path in find_files(source)]


def _fetch(
    source: Source, columns: Mapping[str, Column], max_rows: int
) -> tuple[dict[str, pa.ChunkedArray], dict[str, str], bool]:
    """Each key's raw cells and column name, and whether commas may be decimal marks."""
    wanted = set().union(*(column.spellings(key) for key, column in columns.items()))
    too_long = InputError(f"The input is over the limit of {max_rows:,} rows. Export less of it.")
    pieces: dict[str, list[pa.ChunkedArray]] = {key: [] for key in columns}
    with connect() as database:
        sheets = []
        for label, part in _parts(source):
            with _blaming(label):
                sheets.append((label, open_sheet(database, part, wanted, max_rows + 1)))
        if sum(sheet.least_rows for _, sheet in sheets) > max_rows:
            raise too_long
        headers = {frozenset(map(plain, sheet.header)) for _, sheet in sheets}
        n_rows, names = 0, dict[str, str]()
        for label, sheet in sheets:
            with _blaming(label):
                found = {key: column.find(key, sheet.header) for key, column in columns.items()}
                positions = {key: i for key, i in found.items() if i is not None}
                for key, i in positions.items():
                    _require_same(
                        key, names.setdefault(key, sheet.header[i]), sheet.header[i], headers
                    )
                fetched = sheet.fetch(list(positions.values()))
            for key, cells in zip(positions, fetched, strict=True):
                pieces[key].append(cells)
            if (n_rows := n_rows + len(fetched[0])) > max_rows:
                raise too_long
    if partial := [key for key, found in pieces.items() if 0 < len(found) < len(sheets)]:
        raise InputError(f"Only some of the files have the {partial[0]} column.")
    return {key: _join(pieces[key]) for key in names}, names, sheet.separator == ";"


def _require_same(key: str, first: str, later: str, headers: set[frozenset[str]]) -> None:
    """Two names may spell one column, unless some file has both."""
    both = {plain(first), plain(later)}
    if len(both) > 1 and any(both <= header for header in headers):
        raise InputError(
            f"its {key} would be {later!r}, but an earlier file's is {first!r}. Name one."
        )


def _join(pieces: list[pa.ChunkedArray]) -> pa.ChunkedArray:
    if len({piece.type for piece in pieces}) > 1:
        pieces = [values.as_text(piece).cast(pa.string()) for piece in pieces]
    return pa.chunked_array([c for piece in pieces for c in piece.chunks], pieces[0].type)


def _without_filler(frame: pd.DataFrame) -> pd.DataFrame:
    kept = np.logical_or.reduce([frame[key].notna().to_numpy() for key in frame])
    if kept.all() and len(frame) and not _ends_in_total(frame):
        return frame
    frame = frame[kept]
    frame = frame.iloc[:-1] if len(frame) and _ends_in_total(frame) else frame
    named = frame.select_dtypes("category")
    return frame.assign(**{key: named[key].cat.remove_unused_categories() for key in named})


def _ends_in_total(frame: pd.DataFrame) -> bool:
    """Whether the last row sums the others, under the name "Total" or under no name."""
    amounts, words = frame.select_dtypes("number"), frame.select_dtypes("category").iloc[-1]
    sums = np.isclose(amounts.iloc[:-1].sum(), amounts.iloc[-1]) & (amounts.iloc[-1] > 0)
    if words.empty or not sums.any():
        return False
    return any(map(_TOTAL.fullmatch, words.dropna())) or bool(words.isna().all() and sums.all())


def _counts(numbers: pd.Series, name: str) -> pd.Series:
    bad = numbers[~((numbers >= 0) & (numbers % 1 == 0) & (numbers < 2**53))]
    if len(bad):
        found = "no value" if pd.isna(bad.iloc[0]) else f"{bad.iloc[0]:g}"
        raise InputError(
            f"Column {name!r} has {found} in data row {bad.index[0] + 1:,}. "
            "It needs a whole number, 0 or more."
        )
    return numbers.astype(np.int64)


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    """Say which file or column a failure is about, in one line."""
    try:
        yield
    except UnicodeDecodeError:
        raise InputError(f"{subject} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
    except _UNREADABLE as error:
        cause = " ".join(str(error).split("Possible")[0].split())[:300]
        raise InputError(f"{subject} cannot be read: {cause}") from None
