"""Find the tables that a path, a glob or a zip stands for."""

import csv
import filecmp
import glob
import os
import re
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from lib.errors import InputError
from lib.tables import formats
from lib.tables.columns import plain
from lib.tables.delimited import MAX_GIGABYTES, open_delimited
from lib.tables.sheet import Sheet, require_within
from lib.tables.sql import UnreadableError

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame
BLANK_BYTES = 5  # a byte-order mark and a line end: a day without rows
_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_OPENERS = {
    ".parquet": formats.open_parquet,
    ".pq": formats.open_parquet,
    ".json": formats.open_json,
    ".jsonl": formats.open_json,
    ".ndjson": formats.open_json,
}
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
    if isinstance(source, pd.DataFrame):
        with errors_about("The DataFrame"):
            sheet = formats.open_frame(source, wanted)
        require_within(len(source), limit)
        yield [replace(sheet, name="The DataFrame")]
        return

    def open_file(path: Path) -> list[Sheet]:
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix in _WORKBOOKS:
            return _best(formats.open_workbook(path, wanted), wanted, join_sheets)
        opener = _OPENERS.get(suffix, open_delimited)
        return [replace(opener(path, wanted, limit), name=path.name)]

    sheets: list[Sheet] = []
    with ExitStack() as scratch:
        for path in _find_files(source):
            with errors_about(path.name):
                if path.suffix.lower() == ".zip":
                    folder = scratch.enter_context(tempfile.TemporaryDirectory())
                    inside = [sheet for file in _unzip(path, folder) for sheet in open_file(file)]
                    sheets += _best(inside, wanted, join=True)
                else:
                    sheets += open_file(path)
            require_within(sum(sheet.n_rows for sheet in sheets), limit)
        yield sheets


@contextmanager
def errors_about(subject: str) -> Iterator[None]:
    """Say in one line which file or column, the `subject`, a failure is about."""
    try:
        yield
    except UnicodeError:
        raise InputError(f"{subject} mixes text encodings. Save it as 'CSV UTF-8'.") from None
    except InputError as error:
        raise InputError(f"{subject}: {error}") from None
    except (*_DAMAGE, OSError) as error:
        cause = " ".join(str(error).split())[:300]
        raise InputError(f"{subject} cannot be read: {cause}") from None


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
        members = [
            member
            for member in sorted(archive.infolist(), key=lambda member: member.filename)
            if member.file_size > BLANK_BYTES and not _NOT_DATA.search(member.filename)
        ]
        if sum(member.file_size for member in members) > MAX_GIGABYTES * 1e9:
            raise InputError(f"It unpacks to over {MAX_GIGABYTES} GB. Export less of it.")
        try:
            return [Path(archive.extract(member, folder)) for member in members]
        except RuntimeError:
            raise InputError("It has a password or an unusual compression. Unpack it.") from None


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
