"""Open a DataFrame, a Parquet or JSON file, or a workbook. `delimited` opens text files."""

import glob
import json
import re
import zipfile
from collections.abc import Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from lib.errors import InputError
from lib.tables import nested
from lib.tables.columns import plain
from lib.tables.delimited import survey
from lib.tables.sheet import SAMPLE_ROWS, Sheet, find_header, require_within
from lib.tables.sql import UnreadableError, literal, query

MAX_WORKBOOK_MEGABYTES, MAX_UNPACKED_WORKBOOK_MEGABYTES = 100, 1000


def open_frame(frame: pd.DataFrame, wanted: Set[str]) -> Sheet:
    """Open a `frame`, with its named index. Records are opened up if a field of one is `wanted`."""
    in_index = [name for name in frame.index.names if name and name not in frame]
    frame = frame.reset_index(in_index) if in_index else frame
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


def open_parquet(path: Path, wanted: Set[str], limit: int) -> Sheet:
    """Open the file at `path`, of at most `limit` rows. Only the fields fetched are read."""
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        schema, n_rows = file.schema_arrow, file.metadata.num_rows
        stored = [file.schema.column(i).path for i in range(len(file.schema))]
    require_within(n_rows, limit)
    # Parquet stores the field items.item_id under a name such as items.list.element.item_id.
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


def open_json(path: Path, wanted: Set[str], limit: int) -> Sheet:
    """Open the file at `path`, of at most `limit` records. Every value is fetched as text."""
    n_rows = survey(path, limit, line_start=b"{").n_lines
    require_within(n_rows, limit)
    file = f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning = false"
    every_key = "sample_size = -1, field_appearance_threshold = 0, map_inference_threshold = -1"
    schema = query(f"FROM read_json({file}, {every_key}) LIMIT 0").schema

    def read(paths: Sequence[nested.Path], n: int) -> pa.Table:
        # Decimals are quoted before parsing, or the ids 1.10 and 1.1 would become one float.
        line = r"""regexp_replace(json, '([^\\]":\s*)(-?\d+\.[\deE+-]+)', '\1"\2"', 'g')"""
        parts = literal(json.dumps(_json_shape(pa.struct(list(schema)), paths)))
        return query(f"""
            SELECT unnest(from_json({line}, {parts}))
            FROM read_json_objects({file}, format = 'auto') LIMIT {n}""")

    return nested.open_nested(schema, read, n_rows, wanted, limit)


def _json_shape(kind: Any, paths: Sequence[nested.Path]) -> Any:
    """The parts of a record that lie on these paths, as DuckDB's `from_json` wants them."""
    if nested.is_list(kind):
        return [_json_shape(kind.value_type, paths)]
    if not pa.types.is_struct(kind):
        return "VARCHAR"
    shape = {}
    for field in kind:
        if below := [path[1:] for path in paths if not path or path[0] == field.name]:
            shape[field.name] = _json_shape(field.type, below)
    return shape


def open_workbook(path: Path, wanted: Set[str]) -> list[Sheet]:
    """The visible sheets at `path` that are not empty. `wanted` names help find their headers."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _require_small_workbook(path)
    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            pages = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
    except CalamineError as error:
        raise UnreadableError(f"{error}. Open it in a spreadsheet and save it as CSV.") from None

    def open_page(page: Any) -> Sheet | None:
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

    return list(filter(None, map(open_page, pages)))


def _require_small_workbook(path: Path) -> None:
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


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell)) if abs(cell) < 2**53 else f"{cell:.15E}"
    return str(cell)
