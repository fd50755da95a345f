"""Open a CSV or TSV file, gzipped or not."""

import csv
import glob
import gzip
import tempfile
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from lib.errors import InputError
from lib.tables.layout import SAMPLE_LINES, find_header, find_separator
from lib.tables.sheet import Sheet

LONGEST_LINE = 100_000


def open_delimited(
    database: duckdb.DuckDBPyConnection, path: Path, wanted: Set[str], limit: int
) -> Sheet:
    with _open(path) as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), SAMPLE_LINES))
        mixed_line_ends = isinstance(file.newlines, tuple)
    separator = find_separator(lines)
    sample = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if not any(cell.strip() for row in sample for cell in row):
        raise InputError("It is empty.")
    header, start = find_header(sample, wanted)

    def scan(file: Path, skip: int, positions: Sequence[int]) -> list[pa.ChunkedArray]:
        rows = database.read_csv(
            glob.escape(str(file.absolute())),
            columns={f"c{i}": "VARCHAR" for i in range(len(header))},
            compression="gzip" if _zipped(file) else "none",
            sep=separator,
            skiprows=skip,
            header=False,
            auto_detect=False,
            quotechar='"',
            escapechar='"',
        )
        chosen = ", ".join(f"c{i}" for i in positions)
        return rows.limit(limit).project(chosen).to_arrow_table().columns

    def fetch(positions: Sequence[int]) -> list[pa.ChunkedArray]:
        if not mixed_line_ends:
            with suppress(duckdb.InvalidInputException):
                columns = scan(path, start, positions)
                if not _may_hide_rows(path, start + len(columns[0])):
                    return columns
        # DuckDB's lenient mode would drop rows after a stray quote without a word.
        with tempfile.TemporaryDirectory() as folder:
            even = Path(folder, "even.csv")
            with even.open("w", encoding="utf-8", newline="") as file:
                rows = _even_rows(path, separator, start, len(header))
                writer = csv.writer(file, delimiter=separator, lineterminator="\n")
                writer.writerows(islice(rows, limit))
            return scan(even, 0, positions)

    longest = max(len(line.encode()) for line in lines)
    return Sheet(header, fetch, path.stat().st_size // (2 * longest), separator)


def _even_rows(path: Path, separator: str, start: int, width: int) -> Iterator[list[str]]:
    """The data rows with short ones padded. A row that cannot be trusted is refused by line."""
    with _open(path) as file:
        lines = (line.rstrip() + "\n" for line in file)
        rows = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=True)
        line = 0
        try:
            for row in islice(rows, start, None):
                if rows.line_num > max(line, start) + 1 and _holds_rows(row, separator, width):
                    raise csv.Error
                line = rows.line_num
                if any(row[width:]):
                    raise InputError(
                        f"Line {line:,} has more fields than the header. "
                        f"Put quotes around values that contain {separator!r}."
                    )
                if row:
                    yield (row + [""] * width)[:width]
        except csv.Error:
            raise InputError(
                f'Line {max(line, start) + 1:,} has a stray quote. Remove it, or write it "".'
            ) from None


def _may_hide_rows(path: Path, n_rows: int) -> bool:
    """Whether quotes could span lines. Reading to the end also finds a gzip file cut short."""

    def blocks() -> Iterator[bytes]:
        with (gzip.open if _zipped(path) else open)(path, "rb") as file:
            yield from iter(lambda: file.read(1 << 20), b"")

    quoted = any(b'"' in block for block in blocks())
    return quoted and sum(block.count(b"\n") for block in blocks()) > n_rows


def _holds_rows(row: list[str], separator: str, width: int) -> bool:
    """Whether the lines inside a quoted field are whole rows, caught between stray quotes."""
    inner = ([line.count(separator) for line in cell.split("\n")[1:-1] if line] for cell in row)
    return any(set(counts) == {width - 1} for counts in inner)


def _zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> Any:
    return (gzip.open if _zipped(path) else open)(path, "rt", encoding="utf-8-sig")
