"""Open a path, a glob or a DataFrame as sheets: named columns that can be fetched."""

import csv
import filecmp
import glob
import json
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from lib.errors import InputError
from lib.tables import nested
from lib.tables.columns import plain
from lib.tables.delimited import MAX_GIGABYTES, open_delimited, survey
from lib.tables.sheet import SAMPLE_ROWS, Sheet, UnreadableError, find_header, literal, query

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
BLANK_BYTES = 5  # a byte-order mark and a line end: a day without rows
MAX_WORKBOOK_MEGABYTES, MAX_UNPACKED_WORKBOOK_MEGABYTES = 100, 1000
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_NOT_DATA = re.compile(r"(^|/)(\.|__MACOSX|readme|licen[cs]e)|\.(md|pdf|html?|png|jpg)$|/$", re.I)
_COPY_MARK = re.compile(r"( ?\(\d+\)|( -)? copy)(?=\.)", re.I)
_DAMAGE = (UnreadableError, pa.ArrowException, csv.Error, zipfile.BadZipFile, zlib.error, EOFError)


@contextmanager
def open_sheets(
    source: Source, wanted: Set[str], limit: int, join_sheets: bool = False
) -> Iterator[list[Sheet]]:
    """The sheets of `source`, in name order, refused if they have more than `limit` rows.

    `wanted` names help find each header, and the right one of a workbook's sheets or a zip's files.
    With `join_sheets`, all of a workbook's sheets that have the same header are taken.
    """
    sheets: list[Sheet] = []
    with ExitStack() as scratch:
        if isinstance(source, pd.DataFrame):
            with blaming("The DataFrame"):
                sheets = [replace(_frame(source, wanted), name="The DataFrame")]
            require_within(len(source), limit)
        for path in [] if sheets else _find_files(source):
            with blaming(path.name):
                if path.suffix.lower() == ".zip":
                    folder = scratch.enter_context(tempfile.TemporaryDirectory())
                    inside = [
                        _open(file, wanted, limit, join_sheets) for file in _unzip(path, folder)
                    ]
                    sheets += _best([sheet for file in inside for sheet in file], wanted, True)
                else:
                    sheets += _open(path, wanted, limit, join_sheets)
            require_within(sum(sheet.n_rows for sheet in sheets), limit)
        yield sheets


def require_within(n_rows: int, limit: int) -> None:
    """Refuse an input of `n_rows` if that is over the `limit`."""
    if n_rows > limit:
        raise InputError(f"The input is over the limit of {limit:,} rows. Export less of it.")


@contextmanager
def blaming(subject: str) -> Iterator[None]:
    """Say in one line which file or column, the `subject`, a failure is about."""
    try:
        yield
    except UnicodeError:
        raise InputError(f"{subject} mixes text encodings. Save it as 'CSV UTF-8'.") from None
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
    except (*_DAMAGE, OSError) as error:
        raise InputError(
            f"{subject} cannot be read: {' '.join(str(error).split())[:300]}"
        ) from None


def _find_files(source: Any) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"Give a file's path, a glob or a DataFrame, not {type(source).__name__}.")
    path = Path(source).expanduser()
    if os.path.isdir(path):
        raise InputError(f"{path} is a folder. Name a file, or a glob such as '{path / '*.csv'}'.")
    paths = [path] if os.path.exists(path) else map(Path, glob.glob(str(path), recursive=True))
    # Where files repeat a row, the last one's is kept, and GA4's final file outranks its draft.
    files = sorted(filter(Path.is_file, paths), key=lambda p: ("intraday" not in p.name, p))
    files = [file for file in files if not file.name.startswith("~$")]  # Excel's lock files
    files = [file for file in files if not _is_copy(file, files)]
    if not files:
        raise InputError(f"No file matches {os.fspath(source)!r}.")
    if sum(file.stat().st_size for file in files) > MAX_GIGABYTES * 1e9:
        raise InputError(f"The input is over the limit of {MAX_GIGABYTES} GB. Export less of it.")
    return [file for file in files if file.stat().st_size > BLANK_BYTES] or files[:1]


def _is_copy(file: Path, files: list[Path]) -> bool:
    """Whether `report (1).csv` or `report - Copy.csv` has the same bytes as `report.csv`."""
    original = file.with_name(_COPY_MARK.sub("", file.name))
    return original != file and original in files and filecmp.cmp(original, file, shallow=False)


def _unzip(path: Path, folder: str) -> list[Path]:
    with zipfile.ZipFile(path) as archive:
        members = [m for m in archive.infolist() if not _NOT_DATA.search(m.filename)]
        members = sorted(
            (m for m in members if m.file_size > BLANK_BYTES), key=lambda m: m.filename
        )
        if sum(member.file_size for member in members) > MAX_GIGABYTES * 1e9:
            raise InputError(f"It unpacks to over {MAX_GIGABYTES} GB. Export less of it.")
        try:
            return [Path(archive.extract(member, folder)) for member in members]
        except RuntimeError:
            raise InputError("It has a password or an unusual compression. Unpack it.") from None


def _open(path: Path, wanted: Set[str], limit: int, join_sheets: bool) -> list[Sheet]:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix in _WORKBOOKS:
        return _best(_workbook(path, wanted, limit), wanted, join_sheets)
    openers = dict.fromkeys([".parquet", ".pq"], _parquet)
    openers |= dict.fromkeys([".jsonl", ".ndjson", ".json"], _json)
    return [replace(openers.get(suffix, open_delimited)(path, wanted, limit), name=path.name)]


def _best(sheets: list[Sheet], wanted: Set[str], join: bool) -> list[Sheet]:
    """The sheet with the most `wanted` names, and with `join` all that have the same header."""
    if not sheets:
        raise InputError("It is empty.")
    fits = [len(wanted & set(map(plain, sheet.header))) for sheet in sheets]
    best = [sheet for sheet, fit in zip(sheets, fits, strict=True) if fit == max(fits)]
    if join and len({frozenset(map(plain, sheet.header)) for sheet in best}) == 1:
        return best
    if len(best) > 1 and max(fits):
        names = ", ".join(sheet.name for sheet in best)
        raise InputError(f"Several sheets could hold the table: {names}. Save one on its own.")
    return [max(best, key=lambda sheet: sheet.n_rows)]


def _frame(frame: pd.DataFrame, wanted: Set[str]) -> Sheet:
    hidden = [name for name in frame.index.names if name and name not in frame]
    frame = frame.reset_index(hidden) if hidden else frame
    columns: dict[str, pd.Series] = {}
    for name, values in frame.items():  # a name that recurs is marked until the header is made
        columns[f"{name}\0{len(columns)}" if str(name) in columns else str(name)] = values

    def holds_records(name: str) -> bool:
        is_wanted = any(other.startswith(plain(name) + ".") for other in wanted)
        return is_wanted and any(map(pd.api.types.is_list_like, columns[name].dropna().head(1)))

    def cells(name: str, n: int) -> pa.Array:
        values = columns[name].iloc[:n]
        is_mixed = values.dtype.kind == "O" and values.dtype not in ("str", "category")
        return pa.array(values.astype("str") if is_mixed and name not in records else values)

    def read(paths: Sequence[nested.Path], n: int) -> pa.Table:
        return pa.table({path[0]: cells(path[0], n) for path in paths})

    records = set(filter(holds_records, columns))
    types = {
        name: cells(name, len(frame)).type if name in records else pa.null() for name in columns
    }
    sheet = nested.open_nested(pa.schema(types), read, len(frame), wanted, len(frame))
    return replace(sheet, header=[name.partition("\0")[0] for name in sheet.header])


def _parquet(path: Path, wanted: Set[str], limit: int) -> Sheet:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        stored = [file.schema.column(i).path for i in range(len(file.schema))]
    require_within(n_rows, limit)
    wrappers = r"\.(list|bag)\.(element|item|array_element|array)\b"
    fields = {leaf: re.sub(wrappers, "", leaf) + "." for leaf in stored}
    text = [f.name for f in schema if f.type in (pa.string(), pa.large_string())]

    def read(paths: Sequence[nested.Path], n: int) -> pa.Table:
        starts = tuple(".".join(path) + "." for path in paths)
        leaves = [leaf for leaf, field in fields.items() if field.startswith(starts)]
        with pq.ParquetFile(path, read_dictionary=text) as file:
            if n >= n_rows:
                return file.read(leaves)
            return pa.Table.from_batches([next(file.iter_batches(n, columns=leaves))])

    return nested.open_nested(schema, read, n_rows, wanted, limit)


def _json(path: Path, wanted: Set[str], limit: int) -> Sheet:
    n_rows = survey(path, limit, b"{").n_lines
    require_within(n_rows, limit)
    file = f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning = false"
    every_key = "sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1"
    schema = query(f"FROM read_json({file}, {every_key}) LIMIT 0").schema

    def shape(kind: Any, paths: Sequence[nested.Path]) -> Any:
        """The parts of a record that lie on these paths, with every value as text."""
        if nested.is_list(kind):
            return [shape(kind.value_type, paths)]
        if not pa.types.is_struct(kind):
            return "VARCHAR"
        below = {f: [p[1:] for p in paths if p[:1] in ((), (f.name,))] for f in kind}
        return {f.name: shape(f.type, rest) for f, rest in below.items() if rest}

    def read(paths: Sequence[nested.Path], n: int) -> pa.Table:
        # Decimals are quoted before parsing, or the ids 1.10 and 1.1 would become one float.
        line = r"""regexp_replace(json, '([^\\]":\s*)(-?\d+\.[\deE+-]+)', '\1"\2"', 'g')"""
        parts = literal(json.dumps(shape(pa.struct(list(schema)), paths)))
        return query(f"""
            SELECT unnest(from_json({line}, {parts}))
            FROM read_json_objects({file}, format = 'auto') LIMIT {n}""")

    return nested.open_nested(schema, read, n_rows, wanted, limit)


def _workbook(path: Path, wanted: Set[str], limit: int) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    unpacked = 0
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(member.file_size for member in archive.infolist())
    megabytes = path.stat().st_size / 1e6
    if megabytes > MAX_WORKBOOK_MEGABYTES or unpacked / 1e6 > MAX_UNPACKED_WORKBOOK_MEGABYTES:
        raise InputError(
            f"It is over the limit for a workbook: {MAX_WORKBOOK_MEGABYTES} MB, or "
            f"{MAX_UNPACKED_WORKBOOK_MEGABYTES:,} MB unpacked. Save it as CSV."
        )
    try:
        with (
            path.open("rb") as file,
            CalamineWorkbook.from_filelike(file) as book,
        ):
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            pages = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
    except CalamineError as error:
        raise UnreadableError(f"{error}. Open it in a spreadsheet and save it as CSV.") from None

    def opened(page: Any) -> Sheet | None:
        sample = [list(map(_cell_text, row)) for row in page.to_python(nrows=SAMPLE_ROWS)]
        if not any(cell.strip() for row in sample for cell in row):
            return None
        header, start = find_header(sample, wanted)

        def fetch(positions: Sequence[int], n: int) -> list[pa.ChunkedArray]:
            rows = page.to_python(nrows=start + n)[start:]
            columns = ([_cell_text(row[i]) for row in rows] for i in positions)
            return [pa.chunked_array([cells], pa.string()) for cells in columns]

        name = path.name if len(pages) == 1 else f"{path.name} ({page.name})"
        return Sheet(header, fetch, max(page.height - SAMPLE_ROWS, 0), decimal=".", name=name)

    return list(filter(None, map(opened, pages)))


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < 2**53 else f"{cell:.15E}"
    return str(cell)
