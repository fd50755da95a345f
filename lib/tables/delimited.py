"""Open a text file with commas, semicolons, tabs, bars or spaces between its columns."""

import csv
import glob
import gzip
import re
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from lib.errors import InputError
from lib.tables.sheet import SAMPLE_ROWS, Sheet, UnreadableError, find_header, literal, query
from lib.tables.totals import is_total_label
from lib.tables.values import decimal_mark

LONGEST_LINE = 100_000
MAX_GIGABYTES = 20
SEPARATORS = ",;\t|"


class Survey(NamedTuple):
    """What one quick pass shows of a text file."""

    n_lines: int
    quoted: bool
    encoding: str


def survey(path: Path, limit: int, line_start: bytes = b"") -> Survey:
    """Count the lines that begin with `line_start`, giving up well past `limit`.

    Reading to the end also finds a gzip file that was cut short.
    """
    n_lines, n_bytes, quoted, accented = 0, 0, False, b""
    with _open(path, "rb") as file:
        while n_lines <= 2 * limit + SAMPLE_ROWS and (block := file.read(1 << 20)):
            block += file.readline(LONGEST_LINE)
            n_lines += block.count(b"\n" + line_start)
            quoted = quoted or b'"' in block
            accented = accented or (b"" if block.isascii() else block)
            if (n_bytes := n_bytes + len(block)) > MAX_GIGABYTES * 1e9:
                raise InputError(f"It unpacks to over {MAX_GIGABYTES} GB. Export less of it.")
    return Survey(n_lines, quoted, _encoding(accented) if accented else "utf_8")


def _encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    whole = sample + b"\n" * (len(sample) % 2)  # UTF-16 comes in pairs of bytes
    usual = ["utf_8", "utf_16", "cp1252"]
    fits = from_bytes(whole, cp_isolation=usual, threshold=100, preemptive_behaviour=False)
    for name in usual:
        if any(name in fit.could_be_from_charset for fit in fits):
            return name
    raise InputError("It is not UTF-8, UTF-16 or Windows-1252 text. Save it as 'CSV UTF-8'.")


def open_delimited(path: Path, wanted: Set[str], limit: int) -> Sheet:
    """Open the file at `path`. `wanted` names help find its header; `limit` is the most rows."""
    n_lines, quoted, encoding = survey(path, limit)
    encoding = encoding.replace("utf_8", "utf_8_sig")
    with _open(path, "rt", encoding=encoding) as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), SAMPLE_ROWS))
        mixed_line_ends = isinstance(file.newlines, tuple)
    if any("\0" in line for line in lines):
        raise InputError("It is not a text file. Save it as 'CSV UTF-8'.")
    separator = _find_separator(lines)
    sample = list(_split(lines, separator))
    if not any(cell.strip() for row in sample for cell in row):
        raise InputError("It is empty.")
    header, start = find_header(sample, wanted)

    def scan(file: Path, skip: int, positions: Sequence[int], n: int) -> list[pa.ChunkedArray]:
        return query(f"""
            SELECT {", ".join(f"c{i}" for i in positions)}
            FROM read_csv({literal(glob.escape(str(file.absolute())))},
                columns = { ({f"c{i}": "VARCHAR" for i in range(len(header))}) },
                compression = '{"gzip" if _zipped(file) else "none"}', skip = {skip},
                sep = '{separator}', quote = '"', escape = '"', header = false,
                auto_detect = false, hive_partitioning = false)
            LIMIT {n}""").columns

    def fetch(positions: Sequence[int], n: int) -> list[pa.ChunkedArray]:
        if n <= SAMPLE_ROWS:
            with _open(path, "rt", encoding=encoding) as file:
                rows = list(islice(_even_rows(file, separator, start, len(header)), n))
            return [
                pa.chunked_array([[row[i] or None for row in rows]], "string") for i in positions
            ]
        if encoding == "utf_8_sig" and separator != " " and not mixed_line_ends:
            with suppress(UnreadableError):
                columns = scan(path, start, positions, n)
                quotes_span_lines = quoted and n_lines > start + len(columns[0])
                if not quotes_span_lines:
                    return columns
        # DuckDB's lenient mode would drop rows after a stray quote without a word.
        with tempfile.TemporaryDirectory() as folder, _open(path, "rt", encoding=encoding) as file:
            even = Path(folder, "even.csv")
            with even.open("w", encoding="utf-8", newline="") as copy:
                writer = csv.writer(copy, delimiter=separator, lineterminator="\n")
                writer.writerows(islice(_even_rows(file, separator, start, len(header)), n))
            return scan(even, 0, positions, n)

    decimal = decimal_mark(cell for row in sample[start:] for cell in row)
    return Sheet(header, fetch, max(n_lines - SAMPLE_ROWS, 0), separator, decimal)


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that splits the most lines into the same number of fields."""

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in _split(lines, separator))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    best, n_filled = max(SEPARATORS, key=regularity), sum(bool(line.strip()) for line in lines)
    has_figures = any(re.search(r" \d", line) for line in lines)
    spaced = has_figures and regularity(" ")[0] > max(n_filled / 2, 2 * regularity(best)[0])
    return " " if spaced else best


def _split(lines: Any, separator: str, strict: bool = False) -> Any:
    trimmed = (line.rstrip("\r\n ") + "\n" for line in lines)
    return csv.reader(trimmed, delimiter=separator, strict=strict, skipinitialspace=True)


def _even_rows(file: Any, separator: str, start: int, width: int) -> Iterator[list[str]]:
    """The data rows with short ones padded. A row that cannot be trusted is refused by line."""
    rows, line = _split(file, separator, strict=True), 0
    try:
        for row in islice(rows, start, None):
            if rows.line_num > max(line, start) + 1 and _holds_rows(row, separator, width):
                raise csv.Error
            line = rows.line_num
            if extra := "".join(row[width:]).strip():
                if not is_total_label(extra):
                    raise InputError(
                        f"Line {line:,} has more fields than the header. "
                        f"Put quotes around values that contain {separator!r}."
                    )
                row[0] = "Grand total"
            if row:
                yield (row + [""] * width)[:width]
    except csv.Error:
        raise InputError(
            f'Line {max(line, start) + 1:,} has a stray quote. Remove it, or write it "".'
        ) from None


def _holds_rows(row: list[str], separator: str, width: int) -> bool:
    """Whether the lines inside a quoted field are whole rows, caught between stray quotes."""
    inner = ([line.count(separator) for line in cell.split("\n")[1:-1] if line] for cell in row)
    return any(set(counts) == {width - 1} for counts in inner)


def _zipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _open(path: Path, mode: str, **options: str) -> Any:
    opener: Any = gzip.open if _zipped(path) else open
    return opener(path, mode, **options)
