"""Fields of nested records as columns: `device.web_info.browser`, `items.item_id`, and the
parameters that GA4 keeps as keys and values, such as `event_params.page_title`."""

from collections.abc import Callable, Iterable, Sequence, Set

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from lib.errors import InputError
from lib.tables.columns import plain
from lib.tables.sheet import Sheet
from lib.tables.values import as_text

Path = tuple[str, ...]
Read = Callable[[Sequence[Path], int], pa.Table]  # the first rows, with at least these fields


def open_nested(schema: pa.Schema, read: Read, n_rows: int, wanted: Set[str], limit: int) -> Sheet:
    """A sheet of the fields in `schema`. Parameters are listed only if a `wanted` name is one."""
    fields: list[tuple[Path, str | None]] = []
    for path, is_parameters in _leaves(schema):
        if not is_parameters:
            fields.append((path, None))
        elif any(name.startswith(plain(".".join(path)) + ".") for name in wanted):
            keys = pc.list_flatten(_dig(read([(*path, "key")], limit), (*path, "key")))
            fields += [(path, key) for key in as_text(keys).drop_null().unique().to_pylist()]

    def fetch(positions: Sequence[int], n: int) -> list[pa.ChunkedArray]:
        chosen = [fields[i] for i in positions]
        table = read([path for path, _ in chosen], n)
        return [_parameter(_dig(table, at), key) if key else _dig(table, at) for at, key in chosen]

    return Sheet([".".join((*path, key) if key else path) for path, key in fields], fetch, n_rows)


def is_list(kind: pa.DataType) -> bool:
    """Whether cells of this `kind` are lists."""
    return pa.types.is_list(kind) or pa.types.is_large_list(kind)


def one_row_per_entry(columns: dict[str, pa.ChunkedArray], listed: Sequence[str]) -> np.ndarray:
    """Spread the `listed` ones of `columns` over rows, in place, and give each new row's old one.

    A row with an empty list stays, with a blank.
    """
    lengths = [_lengths(columns[key]) for key in listed]
    if any((other != lengths[0]).any() for other in lengths[1:]):
        raise InputError(f"The lists of {' and '.join(listed)} differ in length. Read one of them.")
    rows = np.repeat(np.arange(len(lengths[0])), np.maximum(lengths[0], 1))
    filled = lengths[0][rows] > 0
    entries = pa.array(filled.cumsum() - 1, mask=~filled)
    for key, cells in columns.items():
        columns[key] = pc.list_flatten(cells).take(entries) if key in listed else cells.take(rows)
    return rows


def _leaves(fields: Iterable[pa.Field], above: Path = ()) -> Iterable[tuple[Path, bool]]:
    for field in fields:
        path = (*above, field.name)
        kind = field.type.value_type if is_list(field.type) else field.type
        if not pa.types.is_struct(kind):
            yield path, False
        elif is_list(field.type) and {inner.name for inner in kind} == {"key", "value"}:
            yield path, True
        else:
            yield from _leaves(kind, path)


def _dig(table: pa.Table, path: Path) -> pa.ChunkedArray:
    def field(cells: pa.ChunkedArray, name: str) -> pa.ChunkedArray:
        if not is_list(cells.type):
            return pc.struct_field(cells, [name])
        entries = field(pc.list_flatten(cells), name).combine_chunks()
        offsets = np.append(0, _lengths(cells).cumsum())
        return pa.chunked_array([pa.LargeListArray.from_arrays(offsets, entries)])

    cells = table[path[0]]
    for name in path[1:]:
        cells = field(cells, name)
    return cells


def _parameter(cells: pa.ChunkedArray, key: str) -> pa.ChunkedArray:
    entries = pc.list_flatten(cells)
    chosen = pc.equal(as_text(pc.struct_field(entries, "key")), key).fill_null(False).to_numpy()
    value = pc.struct_field(entries.filter(chosen), "value")
    by_type = value.flatten() if pa.types.is_struct(value.type) else [value]
    text = pc.coalesce(*(as_text(part).cast(pa.string()) for part in by_type))
    entry = np.full(len(cells), -1)
    entry[np.repeat(np.arange(len(cells)), _lengths(cells))[chosen]] = np.arange(len(text))
    return text.take(pa.array(entry, mask=entry < 0))


def _lengths(cells: pa.ChunkedArray) -> np.ndarray:
    return pc.list_value_length(cells).fill_null(0).to_numpy().astype(np.int64)
