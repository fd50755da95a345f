"""Read the named columns of a file, a glob of files or a DataFrame into a tidy DataFrame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError
from lib.tables import nested, values
from lib.tables.columns import Column, plain
from lib.tables.sheet import SAMPLE_ROWS, Sheet, require_within
from lib.tables.sources import Source, errors_about, open_sheets
from lib.tables.times import find_clock, join_clock, require_timezone, times
from lib.tables.totals import find_totals

MAX_ROWS = 100_000_000
MAX_REPORT_CELLS = 10_000_000  # in a larger file, totals are sought only in the columns read
TOTALS, REPEATS = "totals", "a copy in another file"
_NUMERIC = ("number", "count")
_TEXT_READERS: dict[str, Any] = {"id": values.ids, "text": values.text, "label": values.labels}
Cells = dict[str, pa.ChunkedArray]
Positions = dict[str, list[int]]  # of each key in a header; a date and its time of day have two


class _Piece(NamedTuple):
    """What one sheet gives: each key's cells, and the number of each row in its file."""

    cells: Cells
    rows: np.ndarray
    n_totals: int


def read_table(
    source: Source,
    columns: Mapping[str, Column],
    *,
    timezone: str = "UTC",
    time_format: str | None = None,
    max_rows: int = MAX_ROWS,
    identified_by: Sequence[str] = (),
    origins: bool = False,
    is_log: bool = False,
) -> pd.DataFrame:
    """Read some columns of a table, without its empty rows and totals.

    Args:
        source: A path, a glob or a DataFrame.
        columns: What to read, by the key that it gets in the result.
        timezone: Where times without an offset are, and the zone of the result.
        time_format: How times are written, such as "%d/%m/%Y", or the unit that they count.
        max_rows: A longer input is refused.
        identified_by: Keys that tell one record from another, such as a day or a person. If the
            table has any of them, a row that several files hold counts once.
        origins: Whether to add each row's `source_file`, and its `source_row` there from 0.
        is_log: Whether the table is a raw log. It is not searched for totals, and may go on over
            several sheets of a workbook.

    Returns:
        A column for each key that was found, in file order. `attrs["columns"]` gives the file's
        name for each, and `attrs["set_aside"]` counts the rows left out, by reason.
    """
    require_timezone(timezone)
    wanted = set().union(*(column.spellings(key) for key, column in columns.items()))
    with open_sheets(source, wanted, max_rows, join_sheets=is_log) as sheets:
        pieces, names = _read_sheets(sheets, columns, max_rows, is_log)
    sizes = [len(piece.rows) for piece in pieces]
    file = np.repeat(np.arange(len(sheets), dtype=np.int32), sizes)

    parsed: dict[str, Any] = {}
    for key, name in names.items():
        cells, kind = _join(pieces, key, columns[key]), columns[key].kind
        with errors_about(f"Column {name!r}"):
            if kind == "time":
                parsed[key] = times(cells, timezone, time_format, file, name)
            elif kind == "auto":
                parsed[key] = values.numbers_or_labels(cells, _shared_decimal(sheets))
            elif kind in _NUMERIC:  # already parsed, each by its own file's decimal mark
                parsed[key] = np.require(cells.to_numpy(), float, "W")
            else:
                parsed[key] = _TEXT_READERS[kind](cells)
    pa.default_memory_pool().release_unused()
    frame = pd.DataFrame(parsed, copy=False)

    filled = np.logical_or.reduce([frame[key].notna().to_numpy() for key in frame])
    repeated = np.zeros(len(frame), bool)
    if any(key in frame for key in identified_by):
        repeated = filled & repeats(frame, file)
    if origins:
        frame["source_file"] = pd.Categorical.from_codes(file, _file_names(sheets), validate=False)
        frame["source_row"] = np.concatenate([piece.rows for piece in pieces])
    frame = keep_rows(frame, filled & ~repeated)
    if frame.empty:
        raise InputError("The table has no data rows.")
    for key in names:
        if columns[key].kind == "count":
            frame[key] = frame[key].fillna(0).astype(np.int64)
    n_totals = sum(piece.n_totals for piece in pieces)
    frame.attrs["columns"] = names
    frame.attrs["set_aside"] = {TOTALS: n_totals, REPEATS: int(repeated.sum())}
    return frame


def column_names(source: Source, wanted: Iterable[object] = ()) -> list[str]:
    """The header of the first file of `source`. `wanted` names help find its sheet and row."""
    with open_sheets(source, set(map(plain, wanted)), MAX_ROWS) as sheets:
        return [name for name in sheets[0].header if name]


def describe_columns(frame: pd.DataFrame) -> str:
    """A sentence on which of a file's columns was taken for what, for a `frame` read from it."""
    taken = [
        f"“{name}” as the {key.partition(':')[0].replace('_', ' ')}"
        for key, name in frame.attrs.get("columns", {}).items()
    ]
    return f"Took {', '.join(taken)}." if taken else ""


def describe_set_aside(frame: pd.DataFrame) -> str:
    """A sentence on the rows that were left out of `frame` when it was read; "" if none were."""
    counts = {reason: n for reason, n in frame.attrs.get("set_aside", {}).items() if n}
    listed = ", ".join(f"{n:,} with {reason}" for reason, n in counts.items())
    total = sum(counts.values())
    if len(counts) == 1:
        return f"Set aside {total:,} row{'s' * (total > 1)} with {next(iter(counts))}."
    return f"Set aside {total:,} rows: {listed}." if total else ""


def repeats(frame: pd.DataFrame, file: np.ndarray) -> np.ndarray:
    """Mark the rows of `frame` that a later `file` holds too. Repeats within one file stay."""
    repeated = np.zeros(len(frame), bool)
    if len(frame) and file[0] != file[-1]:
        fingerprint = pd.util.hash_pandas_object(frame, index=False)
        rows = np.flatnonzero(fingerprint.duplicated(keep=False))
        same = frame.iloc[rows].groupby(list(frame), dropna=False, sort=False).ngroup()
        copies = pd.DataFrame({"same": same, "nth": same.groupby([same, file[rows]]).cumcount()})
        repeated[rows] = copies.duplicated(keep="last")
    return repeated


def keep_rows(frame: pd.DataFrame, kept: np.ndarray) -> pd.DataFrame:
    """The `kept` rows of `frame`, numbered afresh and without unused categories."""
    if kept.all():
        return frame
    frame = frame[kept].reset_index(drop=True)
    for key in frame.select_dtypes("category"):  # remove_unused_categories would sort every row
        codes, names = frame[key].array.codes, frame[key].array.categories
        used = np.zeros(len(names) + 1, bool)
        used[codes] = True
        renumbered = np.append(used[:-1].cumsum() - 1, -1).astype(codes.dtype)
        frame[key] = pd.Categorical.from_codes(renumbered[codes], names[used[:-1]], validate=False)
    return frame


def _read_sheets(
    sheets: Sequence[Sheet], columns: Mapping[str, Column], max_rows: int, is_log: bool
) -> tuple[list[_Piece], dict[str, str]]:
    """Each sheet's piece, and the files' name for each key that was found."""
    pieces, names, n_rows = list[_Piece](), dict[str, str](), 0
    headers = {frozenset(map(plain, sheet.header)) for sheet in sheets}
    for sheet in sheets:
        with errors_about(sheet.name):
            found = _find_columns(sheet, columns)
            for key, positions in found.items():
                name = " and ".join(sheet.header[i] for i in positions)
                _require_same(key, names.setdefault(key, name), name, headers)
            cells, rows = _fetch(sheet, columns, found, max_rows + 1)
            n_rows += len(rows)
            require_within(n_rows, max_rows)
            n_totals = 0 if is_log else _blank_totals(sheet, columns, found, cells)
            for key in cells:
                if columns[key].kind in _NUMERIC:
                    with errors_about(f"Column {names[key]!r}"):
                        cells[key] = _numbers(cells[key], columns[key], sheet.decimal)
        pieces.append(_Piece(cells, rows, n_totals))
    return pieces, {key: names[key] for key in columns if key in names}


def _find_columns(sheet: Sheet, columns: Mapping[str, Column]) -> Positions:
    """Find each column by its name, or else by the words that it holds."""
    found = {}
    for key, column in columns.items():
        pair = column.kind == "time" and find_clock(sheet, column.candidates(key, sheet.header))
        if pair:
            found[key] = pair
        elif (position := column.find(key, sheet.header)) is not None:
            found[key] = [position]
    for key, column in columns.items():
        if column.holding and key not in found:
            # Its cells say more about a column than a vague name such as "type" does.
            taken = {k: at for k, at in found.items() if column.lenient or not columns[k].lenient}
            words = set(map(plain, column.holding))
            for position, cells in _other_text(sheet, taken, SAMPLE_ROWS).items():
                if sum(plain(cell) in words for cell in cells.to_pylist()) > len(cells) / 2:
                    found = {k: at for k, at in found.items() if at != [position]}
                    found[key] = [position]
                    break
    if not found:
        raise InputError(f"No column is known among: {', '.join(sheet.header[:30])}.")
    return found


def _other_text(sheet: Sheet, found: Positions, n: int) -> dict[int, pa.ChunkedArray]:
    """The first `n` rows of the columns of text that no key takes, by position."""
    taken = {i for positions in found.values() for i in positions}
    free = [i for i in range(len(sheet.header)) if i not in taken]
    fetched = zip(free, sheet.fetch(free, n) if free else [], strict=True)
    return {
        i: cells
        for i, cells in fetched
        if "string" in str(cells.type) and not cells.type.num_fields
    }


def _require_same(key: str, first: str, later: str, headers: set[frozenset[str]]) -> None:
    """Two names may spell one column, unless some file has both."""
    both = {plain(first), plain(later)}
    if len(both) > 1 and any(both <= header for header in headers):
        raise InputError(
            f"its {key} would be {later!r}, but an earlier file's is {first!r}. Name one."
        )


def _fetch(
    sheet: Sheet, columns: Mapping[str, Column], found: Positions, n: int
) -> tuple[Cells, np.ndarray]:
    """Each key's first `n` raw cells, and the number of each row in its file."""
    positions = sorted({i for at in found.values() for i in at})
    fetched = dict(zip(positions, sheet.fetch(positions, n), strict=True))
    fetched = _without_headers(fetched, sheet.header)
    cells = {
        key: fetched[at[0]] if len(at) == 1 else join_clock(fetched[at[0]], fetched[at[1]])
        for key, at in found.items()
    }
    if listed := [key for key in cells if columns[key].listed and nested.is_list(cells[key].type)]:
        return cells, nested.one_row_per_entry(cells, listed)
    return cells, np.arange(len(fetched[positions[0]]), dtype=np.int32)


def _without_headers(fetched: dict[int, Any], header: Sequence[str]) -> dict[int, Any]:
    """Empty the rows that repeat the header, as in files that were joined end to end."""
    if len(fetched) < 2 or not all(map(values.is_text, fetched.values())):
        return fetched
    again, n_named = pa.scalar(True), []
    for position, cells in fetched.items():
        is_named = pc.equal(cells, header[position]).fill_null(False)
        again = pc.and_(again, is_named)
        if header[position].isdecimal() or not pc.any(again).as_py():
            return fetched
        n_named.append(pc.sum(is_named).as_py())
    # Where other rows hold each of the names too, they are values: a column Y may hold Y and N.
    if min(n_named) > pc.sum(again).as_py():
        return fetched
    return {position: pc.if_else(again, None, cells) for position, cells in fetched.items()}


def _blank_totals(
    sheet: Sheet, columns: Mapping[str, Column], found: Positions, cells: Cells
) -> int:
    """Empty the rows of totals, so that the others keep their numbers, and count them."""
    n_rows = len(next(iter(cells.values())))
    if not n_rows:
        return 0
    is_report = n_rows * len(sheet.header) <= MAX_REPORT_CELLS
    others = list(_other_text(sheet, found, n_rows).values()) if is_report else []
    names, figures, amounts = [], [], []
    for key, column in cells.items():
        kind = columns[key].kind
        if pa.types.is_nested(column.type):
            continue
        if kind in (*_NUMERIC, "auto"):
            read = values.numbers(
                column, whole=kind == "count", decimal=sheet.decimal, lenient=True
            )
            if np.isnan(read).mean() < (0.5 if kind == "auto" else 1):
                amounts.append(read)
        else:
            names.append(column)
        if kind in (*_NUMERIC, "time") and not values.is_numeric(column):
            figures.append(column)
        if kind == "auto" and not values.is_numeric(column):
            others.append(column)
    table = np.column_stack(amounts) if amounts else np.empty((n_rows, 0))
    may_be_means = any(columns[key].kind == "auto" for key in cells)
    totals = find_totals(names, figures, others, table, may_be_means=may_be_means)
    if totals.any():
        kept = pa.array(np.arange(n_rows), mask=totals)
        for key, column in cells.items():
            column = column if values.is_numeric(column) else values.as_text(column)
            cells[key] = column.take(kept)
    return int(totals.sum())


def _numbers(cells: pa.ChunkedArray, column: Column, decimal: str) -> pa.ChunkedArray:
    whole = column.kind == "count"
    read = values.numbers(cells, whole=whole, decimal=decimal, lenient=column.lenient)
    if whole and (bad := (read < 0) | (read % 1 > 0) | (read >= 2**53)).any():
        raise InputError(
            f"it has {read[bad.argmax()]:g} in data row {bad.argmax() + 1:,}, "
            "and needs a whole number, 0 or more."
        )
    return pa.chunked_array([read])


def _join(pieces: Sequence[_Piece], key: str, column: Column) -> pa.ChunkedArray:
    """All files' cells for a key, blank where a file has none. They leave the pieces' memory."""
    parts = {i: piece.cells.pop(key) for i, piece in enumerate(pieces) if key in piece.cells}
    if len(parts) < len(pieces) and not column.lenient:
        raise InputError(f"Only some of the files have the {key} column.")
    if column.kind == "id" and len(pieces) > 1:
        parts = {i: values.without_point_zero(part) for i, part in parts.items()}
    if len({part.type for part in parts.values()}) > 1:
        parts = {i: values.as_text(part).cast(pa.string()) for i, part in parts.items()}
    [kind] = {part.type for part in parts.values()}
    chunks: list[pa.Array] = []
    for i, piece in enumerate(pieces):
        chunks += parts[i].chunks if i in parts else [pa.nulls(len(piece.rows), kind)]
    return pa.chunked_array(chunks, kind)


def _shared_decimal(sheets: Sequence[Sheet]) -> str:
    marks = {sheet.decimal for sheet in sheets}
    if len(marks) == 1:
        return marks.pop()
    return values.MAYBE_COMMA if marks & {",", values.MAYBE_COMMA} else ""


def _file_names(sheets: Sequence[Sheet]) -> pd.Index:
    """The sheets' names, numbered if files in different folders share one."""
    names = pd.Index([sheet.name for sheet in sheets])
    return names if names.is_unique else names + [f" #{i + 1}" for i in range(len(names))]
