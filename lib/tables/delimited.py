"""Open a text file with commas, semicolons, tabs, bars or spaces between its columns."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from lib.errors import InputError
from lib.tables.sheet import SAMPLE_ROWS, Sheet, find_header
from lib.tables.totals import is_total_label
from lib.tables.values import MAYBE_COMMA, decimal_mark, matches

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
            n_bytes += len(block)
            if n_bytes > MAX_GIGABYTES * 1e9:
                raise InputError(f"It unpacks to over {MAX_GIGABYTES} GB. Export less of it.")
            n_lines += block.count(b"\n" + line_start) or block.count(b"\r" + line_start)
            quoted = quoted or b'"' in block
            if not accented and not block.isascii():
                accented = block
    return Survey(n_lines, quoted, _encoding(accented) if accented else "utf_8")


def _encoding(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    whole = sample + b"\n" * (len(sample) % 2)  # UTF-16 comes in pairs of bytes
    usual = ["utf_8", "utf_16", "cp1252"]
    fits = from_bytes(whole, cp_isolation=usual, threshold=100, preemptive_behaviour=False)
    for name in usual:  # the library's own ranking takes some valid UTF-8 for Windows-1252
        if any(name in fit.could_be_from_charset for fit in fits):
            return name
    raise InputError("It is not UTF-8, UTF-16 or Windows-1252 text. Save it as 'CSV UTF-8'.")


def open_delimited(path: Path, wanted: Set[str], limit: int) -> Sheet:
    """Open the file at `path`. `wanted` names help find its header; `limit` is the most rows."""
    n_lines, quoted, encoding = survey(path, limit)
    codec = encoding.replace("utf_8", "utf_8_sig")
    with _open(path, "rt", encoding=codec) as file:
        lines = list(islice(iter(lambda: file.readline(LONGEST_LINE), ""), SAMPLE_ROWS))
    if any("\0" in line for line in lines):
        raise InputError("It is not a text file. Save it as 'CSV UTF-8'.")
    separator = _find_separator(lines)
    sample = list(_split(lines, separator))
    if not any(cell.strip() for row in sample for cell in row):
        raise InputError("It is empty.")
    header, start = find_header(sample, wanted)

    above = _split(lines, separator)
    list(islice(above, start))
    n_above = above.line_num  # more than `start` if a title or the header spans lines

    def fetch(positions: Sequence[int], n: int) -> list[pa.ChunkedArray]:
        """By Arrow, which is fast, unless rows are uneven or quotes may have misled it."""
        if n > SAMPLE_ROWS and separator != " ":
            with suppress(pa.ArrowInvalid):
                columns = _read_by_arrow(path, encoding, separator, n_above, len(header), positions)
                # Arrow joins the rows between stray quotes, and misses a quote after a space.
                is_doubtful = quoted and (
                    n_above + len(columns[0]) < n_lines
                    or any(matches(column, '^ +"').any() for column in columns)
                )
                if not is_doubtful:
                    return [column[:n] for column in columns]
        with _open(path, "rt", encoding=codec) as file:
            rows = _even_rows(file, separator, start, len(header))
            return _as_columns(islice(rows, n), positions)

    decimal = decimal_mark(cell for row in sample[start:] for cell in row)
    if not decimal and separator == ";":
        decimal = MAYBE_COMMA
    return Sheet(header, fetch, max(n_lines - SAMPLE_ROWS, 0), decimal)


def _read_by_arrow(
    path: Path, encoding: str, separator: str, n_above: int, width: int, positions: Sequence[int]
) -> list[pa.ChunkedArray]:
    """The columns at `positions`, as text, if every row has `width` fields."""
    names = list(map(str, range(width)))
    with pa.input_stream(path, "gzip" if _zipped(path) else None) as file:
        return pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=n_above, encoding=encoding, block_size=1 << 23
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                include_columns=[names[i] for i in positions],
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        ).columns


def _as_columns(rows: Iterator[list[str]], positions: Sequence[int]) -> list[pa.ChunkedArray]:
    """Batch by batch, as Python's strings take many times the memory of Arrow's."""
    chunks: list[list[pa.Array]] = [[] for _ in positions]
    while batch := list(islice(rows, 1000)):
        for column, position in zip(chunks, positions, strict=True):
            column.append(pa.array([row[position] or None for row in batch], "string"))
    return [pa.chunked_array(column, "string") for column in chunks]


def _find_separator(lines: Sequence[str]) -> str:
    """The separator that splits the most lines into the same number of fields."""

    def regularity(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in _split(lines, separator))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    best = max(SEPARATORS, key=regularity)
    # Any text has spaces, so they need a clear lead.
    n_filled = sum(bool(line.strip()) for line in lines)
    has_figures = any(re.search(r" \d", line) for line in lines)
    spaced = has_figures and regularity(" ")[0] > max(n_filled / 2, 2 * regularity(best)[0])
    return " " if spaced else best


def _split(lines: Any, separator: str, strict: bool = False) -> Any:
    trimmed = (line.rstrip("\r\n ") + "\n" for line in lines)
    return csv.reader(trimmed, delimiter=separator, strict=strict, skipinitialspace=True)


def _even_rows(file: Any, separator: str, start: int, width: int) -> Iterator[list[str]]:
    """The data rows with short ones padded. A row that cannot be trusted is refused by line."""
    rows, line = _split(file, separator, strict=True), start
    try:
        for row in islice(rows, start, None):
            spans_lines = rows.line_num > line + 1
            if spans_lines and _holds_rows(row, separator, width):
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
            f'Line {line + 1:,} has a stray quote. Remove it, or write it "".'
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
