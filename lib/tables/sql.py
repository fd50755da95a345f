"""DuckDB, which parses JSON and times."""

import functools
from contextlib import suppress
from typing import Any

import pyarrow as pa


class UnreadableError(Exception):
    """A library could not parse a file."""


def query(sql: str, **tables: pa.Table) -> pa.Table:
    """The result of `sql`, which may name the `tables`."""
    import duckdb

    with _database().cursor() as cursor:
        # In a kernel without ipywidgets the bar is off already, and DuckDB refuses to touch it.
        with suppress(duckdb.InvalidInputException):
            cursor.execute("SET enable_progress_bar = false")
        for name, table in tables.items():
            cursor.register(name, table)
        try:
            return cursor.sql(sql).to_arrow_table()
        except duckdb.Error as error:
            raise UnreadableError(str(error).split("Possible")[0]) from None


@functools.cache
def _database() -> Any:
    import duckdb

    database = duckdb.connect(config={"autoinstall_known_extensions": False})
    return database.execute("SET GLOBAL TimeZone = 'UTC'")


def literal(text: str) -> str:
    """`text` as a SQL string."""
    return "'" + text.replace("'", "''") + "'"
