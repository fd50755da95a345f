"""What every file format is opened as, and the database that reads it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import duckdb
import pyarrow as pa


@dataclass
class Sheet:
    """One file's header, and a way to fetch the columns at some positions."""

    header: list[str]
    fetch: Callable[[Sequence[int]], list[pa.ChunkedArray]]
    least_rows: int = 0
    separator: str = ""


def connect() -> duckdb.DuckDBPyConnection:
    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    database.execute("SET TimeZone = 'UTC'")
    # In a kernel without ipywidgets the bar is off already, and DuckDB refuses to touch it.
    with suppress(duckdb.InvalidInputException):
        database.execute("SET enable_progress_bar = false")
    return database


def literal(text: str) -> str:
    """Text as a SQL string, quoted by DuckDB."""
    return str(duckdb.ConstantExpression(text))
