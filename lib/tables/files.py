"""Open a path, a glob or a DataFrame as named columns that can be fetched."""

import glob
import os
from collections.abc import Sequence, Set
from pathlib import Path

import duckdb
import pandas as pd
import pyarrow as pa

from lib.errors import InputError
from lib.tables.columns import plain
from lib.tables.delimited import open_delimited
from lib.tables.layout import SAMPLE_LINES, find_header
from lib.tables.sheet import Sheet, literal

Source = str | os.PathLike[str] | pd.DataFrame
BLANK_BYTES = 5  # a byte-order mark and a line end: a day without rows
MAX_GIGABYTES = 20
MAX_WORKBOOK_MEGABYTES = 100


def find_files(source: str | os.PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    paths = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, or a glob such as '{path / '*.csv'}'.")
    paths = [path for path in paths if path.is_file()]
    if not paths:
        raise InputError(f"No file matches {os.fspath(source)!r}.")
    if sum(path.stat().st_size for path in paths) > MAX_GIGABYTES * 1e9:
        raise InputError(f"The input is over the limit of {MAX_GIGABYTES} GB. Export less of it.")
    return [path for path in paths if path.stat().st_size > BLANK_BYTES] or paths[:1]


def open_sheet(
    database: duckdb.DuckDBPyConnection, source: Path | pd.DataFrame, wanted: Set[str], limit: int
) -> Sheet:
    """Open one file. `wanted` names help find its header; at most `limit` rows are fetched."""
    if isinstance(source, pd.DataFrame):
        return _frame(source.reset_index() if any(source.index.names) else source)
    suffix = Path(source.name.lower().removesuffix(".gz")).suffix
    pattern = glob.escape(str(source.absolute()))
    if suffix in (".parquet", ".pq"):
        return _parquet(database.read_parquet(pattern))
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json(database, pattern, limit)
    if suffix in (".xlsx", ".xlsm"):
        return _workbook(source, wanted)
    if suffix in (".xls", ".ods", ".zip"):
        raise InputError(f"{suffix} files are not read. Save it as CSV, Parquet or xlsx.")
    return open_delimited(database, source, wanted, limit)


def _frame(frame: pd.DataFrame) -> Sheet:
    def column(position: int) -> pa.ChunkedArray:
        values = frame.iloc[:, position]
        array = pa.array(values.astype("str") if values.dtype == object else values)
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

    return Sheet([str(name) for name in frame], lambda at: [column(i) for i in at], len(frame))


def _fields(rows: duckdb.DuckDBPyRelation) -> list[tuple[str, ...]]:
    """Fields of nested records are columns too, named like `device.category`."""
    paths: list[tuple[str, ...]] = []
    for name, kind in zip(rows.columns, rows.types, strict=True):
        paths += [(name, field) for field, _ in kind.children] if kind.id == "struct" else [(name,)]
    return paths


def _parquet(rows: duckdb.DuckDBPyRelation) -> Sheet:
    paths = _fields(rows)
    quoted = [".".join('"' + part.replace('"', '""') + '"' for part in path) for path in paths]

    def fetch(positions: Sequence[int]) -> list[pa.ChunkedArray]:
        return rows.project(", ".join(quoted[i] for i in positions)).to_arrow_table().columns

    return Sheet([".".join(path) for path in paths], fetch, len(rows))


def _json(database: duckdb.DuckDBPyConnection, file: str, limit: int) -> Sheet:
    paths = _fields(database.read_json(file))
    pointers = [
        "".join("/" + p.replace("~", "~0").replace("/", "~1") for p in path) for path in paths
    ]

    def fetch(positions: Sequence[int]) -> list[pa.ChunkedArray]:
        fields = ", ".join(literal(pointers[i]) for i in positions)
        # Decimals are quoted before parsing, or the ids 1.10 and 1.1 would become one float.
        line = r"""regexp_replace(json, '([^\\]":\s*)(-?\d+\.[\deE+-]+)', '\1"\2"', 'g')"""
        query = f"""
            SELECT {", ".join(f"cells[{i + 1}]" for i in range(len(positions)))} FROM (
                SELECT json_extract_string({line}, [{fields}]) AS cells
                FROM read_json_objects({literal(file)}, format = 'auto') LIMIT {limit})"""
        return database.sql(query).to_arrow_table().columns

    return Sheet([".".join(path) for path in paths], fetch)


def _workbook(path: Path, wanted: Set[str]) -> Sheet:
    if path.stat().st_size > MAX_WORKBOOK_MEGABYTES * 1e6:
        raise InputError(f"It is over the {MAX_WORKBOOK_MEGABYTES} MB limit for xlsx. Use CSV.")
    sheets = {}
    try:
        book = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except KeyError:
        raise InputError("It is not a workbook.") from None
    for name, cells in book.items():
        if not cells.empty:
            header, start = find_header(cells.head(SAMPLE_LINES).to_numpy().tolist(), wanted)
            sheets[name] = _frame(cells.iloc[start:].set_axis(header, axis="columns"))
    fit = {name: len(wanted & set(map(plain, sheet.header))) for name, sheet in sheets.items()}
    best = [name for name in fit if fit[name] == max(fit.values())]
    if not best:
        raise InputError("It is empty.")
    if len(best) > 1 and fit[best[0]]:
        raise InputError(f"Several sheets could hold the table: {best}. Save one on its own.")
    return sheets[max(best, key=lambda name: sheets[name].least_rows)]
