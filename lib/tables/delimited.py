"""Open a CSV or TSV file, gzipped or not."""

import csv
import glob
import gzip
from collections.abc import Sequence, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError
from lib.tables.layout import SAMPLE_LINES, find_header, find_separator
from lib.tables.sheet import Sheet

LONGEST_LINE = 100_000


def open_delimited(
    database: duckdb.DuckDBPyConnection, path: Path, wanted: Set[str], limit: int
) -> Sheet:
    with _open(path) as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), SAMPLE_LINES))
    separator = find_separator(lines)
    sample = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    if not any(cell.strip() for row in sample for cell in row):
        raise InputError("It is empty.")
    header, start = find_header(sample, wanted)
    width = len(header)

    def scan(positions: Sequence[int], ragged: bool) -> list[pa.ChunkedArray]:
        rows = database.read_csv(
            glob.escape(str(path.absolute())),
            columns={f"c{i}": "VARCHAR" for i in range(width + ragged)},
            compression="gzip" if _zipped(path) else "none",
            sep=separator,
            skiprows=start,
            header=False,
            auto_detect=False,
            quotechar='"',
            escapechar='"',
            null_padding=ragged,
            strict_mode=not ragged,
            parallel=not ragged,
        )
        return (
            rows.limit(limit)
            .project(", ".join(f"c{i}" for i in positions))
            .to_arrow_table()
            .columns
        )

    def fetch(positions: Sequence[int]) -> list[pa.ChunkedArray]:
        with suppress(duckdb.InvalidInputException):
            return scan(positions, ragged=False)
        # Short rows and mixed line ends are harmless, but a lenient scan would also hide faults.
        _require_closed_quotes(path, separator)
        *columns, spare = scan([*positions, width], ragged=True)
        overflow = pc.match_substring_regex(spare, r"\S")
        if row := overflow.index(True).as_py() + 1:
            raise InputError(
                f"Data row {row:,} has more fields than the header. "
                f"Put quotes around values that contain {separator!r}."
            )
        return columns

    longest = max(len(line.encode()) for line in lines)
    return Sheet(header, fetch, path.stat().st_size // (2 * longest), separator)


def _zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path) -> IO[str]:
    return (gzip.open if _zipped(path) else open)(path, "rt", encoding="utf-8-sig")


def _require_closed_quotes(path: Path, separator: str) -> None:
    """Line breaks inside quotes are fine, but a quote left open would swallow the later rows."""
    with _open(path) as file:
        rows, line = csv.reader(map(str.rstrip, file), delimiter=separator, strict=True), 0
        try:
            for _ in rows:
                line = rows.line_num
        except csv.Error:
            raise InputError(
                f'Line {line + 1:,} has a stray quote. Remove it, or write it "".'
            ) from None
