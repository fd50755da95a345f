"""Read the named columns of a file, a glob of files or a DataFrame into a tidy DataFrame."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError
from lib.tables import nested, values
from lib.tables.columns import Column, plain
from lib.tables.formats import Source, blaming, open_sheets, require_within
from lib.tables.sheet import SAMPLE_ROWS, Sheet
from lib.tables.times import find_clock, require_timezone, times
from lib.tables.totals import find_totals

MAX_ROWS = 100_000_000
MAX_REPORT_CELLS = 10_000_000  # in a larger file, totals are sought only in the columns read
TOTALS, REPEATS = "totals", "a copy in another file"
_NUMERIC = ("number", "count")
Cells = dict[str, pa.ChunkedArray]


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
    pieces, rows, names, n_totals = list[Cells](), list[np.ndarray](), dict[str, str](), 0
    with open_sheets(source, wanted, max_rows, join_sheets=is_log) as sheets:
        headers = {frozenset(map(plain, sheet.header)) for sheet in sheets}
        for sheet in sheets:
            with blaming(sheet.name):
                found = _find_columns(sheet, columns)
                for key, at in found.items():
                    name = " and ".join(sheet.header[i] for i in at)
                    _require_same(key, names.setdefault(key, name), name, headers)
                cells, row = _fetch(sheet, columns, found, max_rows + 1)
                require_within(len(row) + sum(map(len, rows)), max_rows)
                if len(row) and not is_log:
                    n_totals += _blank_totals(sheet, columns, found, cells)
                for key in (key for key in cells if columns[key].kind in _NUMERIC):
                    with blaming(f"Column {names[key]!r}"):
                        cells[key] = _numbers(cells[key], columns[key], sheet)
            pieces.append(cells)
            rows.append(row)

    sizes = list(map(len, rows))
    file = np.repeat(np.arange(len(sheets), dtype=np.int32), sizes)
    parsed: dict[str, Any] = {}
    for key in (key for key in columns if key in names):
        if not columns[key].lenient and any(key not in piece for piece in pieces):
            raise InputError(f"Only some of the files have the {key} column.")
        parts = [piece.pop(key, None) for piece in pieces]
        if columns[key].kind == "id" and len(parts) > 1:
            parts = [None if part is None else values.without_point_zero(part) for part in parts]
        joined = _join(parts, sizes)
        with blaming(f"Column {names[key]!r}"):
            if columns[key].kind == "time":
                parsed[key] = times(joined, timezone, time_format, file, names[key])
            else:
                parsed[key] = _parse(joined, columns[key].kind, sheets)
    pa.default_memory_pool().release_unused()
    frame = pd.DataFrame(parsed, copy=False)

    filled = np.logical_or.reduce([frame[key].notna().to_numpy() for key in frame])
    repeated = filled & (repeats(frame, file) if set(identified_by) & set(frame) else False)
    if origins:
        files = pd.Index([sheet.name for sheet in sheets])
        files = files if files.is_unique else files + [f" #{i + 1}" for i in range(len(files))]
        frame["source_file"] = pd.Categorical.from_codes(file, files, validate=False)
        frame["source_row"] = np.concatenate(rows)
    frame = keep_rows(frame, filled & ~repeated)
    if frame.empty:
        raise InputError("The table has no data rows.")
    for key in (key for key in names if columns[key].kind == "count"):
        frame[key] = frame[key].fillna(0).astype(np.int64)
    frame.attrs["columns"] = {key: names[key] for key in parsed}
    frame.attrs["set_aside"] = {TOTALS: n_totals, REPEATS: int(repeated.sum())}
    return frame


def column_names(source: Source, wanted: Iterable[object] = ()) -> list[str]:
    """The header of the first file of `source`. `wanted` names help find its sheet and row."""
    with open_sheets(source, set(map(plain, wanted)), MAX_ROWS) as sheets:
        return [name for name in sheets[0].header if name]


def describe_columns(frame: pd.DataFrame) -> str:
    """A sentence on which of a file's columns was taken for what, for a `frame` read from it."""
    taken = frame.attrs.get("columns", {}).items()
    roles = ((name, key.partition(":")[0].replace("_", " ")) for key, name in taken)
    listed = ", ".join(f"“{name}” as the {role}" for name, role in roles)
    return f"Took {listed}." if listed else ""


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
    for key in frame.select_dtypes("category"):
        codes, names = frame[key].array.codes, frame[key].array.categories
        used = np.zeros(len(names) + 1, bool)
        used[codes] = True
        renumbered = np.append(used[:-1].cumsum() - 1, -1).astype(codes.dtype)
        frame[key] = pd.Categorical.from_codes(renumbered[codes], names[used[:-1]], validate=False)
    return frame


def _find_columns(sheet: Sheet, columns: Mapping[str, Column]) -> dict[str, list[int]]:
    """Each key's position in the header. A date and its time of day have two."""
    found = {}
    for key, column in columns.items():
        if column.kind == "time" and (
            pair := find_clock(sheet, column.candidates(key, sheet.header))
        ):
            found[key] = pair
        elif (position := column.find(key, sheet.header)) is not None:
            found[key] = [position]
    for key, column in columns.items():
        if column.holding and key not in found:
            # Its cells say more about a column than a vague name such as "type" does.
            taken = {k: at for k, at in found.items() if column.lenient or not columns[k].lenient}
            words = set(map(plain, column.holding))
            for position, cells in _free_columns(sheet, taken, SAMPLE_ROWS).items():
                if 2 * sum(plain(cell) in words for cell in cells.to_pylist()) > len(cells):
                    found = {k: at for k, at in found.items() if at != [position]} | {
                        key: [position]
                    }
                    break
    return found


def _free_columns(sheet: Sheet, found: dict[str, list[int]], n: int) -> dict[int, pa.ChunkedArray]:
    """The first rows of the columns of text that no key takes."""
    taken = {i for at in found.values() for i in at}
    free = [i for i in range(len(sheet.header)) if i not in taken]
    fetched = zip(free, sheet.fetch(free, n) if free else [], strict=True)
    return {
        i: cells
        for i, cells in fetched
        if "string" in str(cells.type) and not cells.type.num_fields
    }


def _fetch(
    sheet: Sheet, columns: Mapping[str, Column], found: dict[str, list[int]], n: int
) -> tuple[Cells, np.ndarray]:
    """Each key's raw cells, and the number of each row in its file."""
    if not found:
        raise InputError(f"No column is known among: {', '.join(sheet.header[:30])}.")
    positions = sorted({i for at in found.values() for i in at})
    fetched = dict(zip(positions, sheet.fetch(positions, n), strict=True))
    fetched = _without_headers(fetched, sheet) if sheet.separator else fetched
    cells = {key: fetched[at[0]] for key, at in found.items()}
    for key in (key for key, at in found.items() if len(at) == 2):
        date, clock = (values.as_text(fetched[i]).cast(pa.string()) for i in found[key])
        date = pc.replace_substring_regex(date, r"[ T]00:00:00(\.0+)?Z?$|\s+$", "")
        date = pc.replace_substring_regex(date, r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3")
        cells[key] = pc.binary_join_element_wise(date, clock.fill_null(""), " ")
    if listed := [key for key in cells if columns[key].listed and nested.is_list(cells[key].type)]:
        return cells, nested.one_row_per_entry(cells, listed)
    return cells, np.arange(len(fetched[positions[0]]), dtype=np.int32)


def _without_headers(fetched: dict[int, Any], sheet: Sheet) -> dict[int, Any]:
    """Empty the rows that repeat the header, as in files that were joined end to end."""
    again = pa.scalar(len(fetched) > 1)
    for position, cells in fetched.items():
        name = sheet.header[position]
        again = pc.and_(again, pc.equal(cells, name).fill_null(False))
        if name.isdecimal() or not pc.any(again).as_py():
            return fetched
    return {position: pc.if_else(again, None, cells) for position, cells in fetched.items()}


def _blank_totals(
    sheet: Sheet, columns: Mapping[str, Column], found: dict[str, list[int]], cells: Cells
) -> int:
    """Empty the rows of totals, so that the others keep their numbers, and count them."""
    n_rows = len(next(iter(cells.values())))
    is_report = n_rows * len(sheet.header) <= MAX_REPORT_CELLS
    others = list(_free_columns(sheet, found, n_rows).values()) if is_report else []
    names, figures, amounts = [], [], []
    for key in (key for key in cells if not pa.types.is_nested(cells[key].type)):
        kind, column = columns[key].kind, cells[key]
        if kind in (*_NUMERIC, "auto"):
            read = values.numbers(
                column, whole=kind == "count", decimal=sheet.decimal, lenient=True
            )
            amounts += [read] if np.isnan(read).mean() < (0.5 if kind == "auto" else 1) else []
        if kind in (*_NUMERIC, "time") and not values.is_numeric(column):
            figures.append(column)
        if kind == "auto":
            others += [] if values.is_numeric(column) else [column]
        elif kind not in _NUMERIC:
            names.append(column)
    table = np.column_stack(amounts) if amounts else np.empty((n_rows, 0))
    may_be_means = any(columns[key].kind == "auto" for key in cells)
    totals = find_totals(names, figures, others, table, may_be_means=may_be_means)
    if totals.any():
        kept = pa.array(np.arange(n_rows), mask=totals)
        for key, column in cells.items():
            cells[key] = (column if values.is_numeric(column) else values.as_text(column)).take(
                kept
            )
    return int(totals.sum())


def _numbers(cells: pa.ChunkedArray, column: Column, sheet: Sheet) -> pa.ChunkedArray:
    whole = column.kind == "count"
    read = values.numbers(cells, whole=whole, decimal=_decimal([sheet]), lenient=column.lenient)
    if whole and (bad := (read < 0) | (read % 1 > 0) | (read >= 2**53)).any():
        raise InputError(
            f"it has {read[bad.argmax()]:g} in data row {bad.argmax() + 1:,}, "
            "and needs a whole number, 0 or more."
        )
    return pa.chunked_array([read])


def _decimal(sheets: Sequence[Sheet]) -> str:
    marks = {sheet.decimal or "?" * (sheet.separator == ";") for sheet in sheets}
    return marks.pop() if len(marks) == 1 else "?" * bool(marks & {",", "?"})


def _parse(cells: pa.ChunkedArray, kind: str, sheets: Sequence[Sheet]) -> Any:
    if kind in _NUMERIC:
        return np.require(cells.to_numpy(), float, "W")
    if kind == "auto":
        return values.numbers_or_labels(cells, _decimal(sheets))
    readers: dict[str, Any] = {"id": values.ids, "text": values.text, "label": values.labels}
    return readers[kind](cells)


def _require_same(key: str, first: str, later: str, headers: set[frozenset[str]]) -> None:
    """Two names may spell one column, unless some file has both."""
    both = {plain(first), plain(later)}
    if len(both) > 1 and any(both <= header for header in headers):
        raise InputError(
            f"its {key} would be {later!r}, but an earlier file's is {first!r}. Name one."
        )


def _join(pieces: list[Any], sizes: list[int]) -> pa.ChunkedArray:
    """One column of all files' pieces, blank where a file has none."""
    if len({piece.type for piece in pieces if piece is not None}) > 1:
        pieces = [None if p is None else values.as_text(p).cast(pa.string()) for p in pieces]
    kind = next(piece.type for piece in pieces if piece is not None)
    chunks = [
        [pa.nulls(n, kind)] if p is None else p.chunks for p, n in zip(pieces, sizes, strict=True)
    ]
    return pa.chunked_array([chunk for piece in chunks for chunk in piece], kind)
