"""The one reader of events and order lines, with an account of every row set aside."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lib.consumers._engine import journey, names
from lib.consumers._engine.row_kinds import (
    is_like,
    is_one_of,
    is_purchase,
    is_return,
    is_void,
    means_purchase,
    order_numbers,
)
from lib.errors import InputError, suggest
from lib.tables import (
    Column,
    ColumnName,
    Source,
    describe_columns,
    describe_set_aside,
    read_table,
    values,
)
from lib.tables.columns import plain
from lib.tables.reading import MAX_ROWS, REPEATS, keep_rows, repeats
from lib.tables.times import DAY, MINUTE

ORDER = names.ORDER_NAMES[0]  # the action of every row in a file of orders alone
POSSIBLE_DAYS = np.array(["1980-01-03", "2090-01-01"], "M8[D]").view(np.int64)
_RECORD = ("user", "time", "action", "order_id", "event_id", "place", "row_type")
_LINE = ("item", "product", "quantity", "amount", "unit_price")


def read_events(
    source: Source,
    user: ColumnName = None,
    time: ColumnName = None,
    action: ColumnName = None,
    item: ColumnName = None,
    attributes: Sequence[str | int] = (),
    timezone: str = "UTC",
    time_format: str | None = None,
    *,
    first_day: str | None = None,
    last_day: str | None = None,
) -> pd.DataFrame:
    """Read a log of events, or of orders alone. Returns and cancelled orders are left out.

    Args:
        source: A path, a glob or a DataFrame.
        user: The consumers' column, by name or position. One with a usual name is found.
        time: Likewise for the times.
        action: Likewise for the actions. Without such a column, or with False, every row is an
            "order".
        item: A column of items to read too. Of a nested list, a purchase gives a row for each
            item, and any other event its first.
        attributes: Further columns to read.
        timezone: The shop's time zone.
        time_format: How times are written, where the data does not show it.
        first_day: The first date to keep, such as "2024-03-01".
        last_day: The last date to keep.

    Returns:
        `user`, `time`, `action` and the other columns asked for, sorted by user and time. Equal
        times keep the file's order. `attrs` has `columns` and `set_aside`, as `read_table`'s.
    """
    given = {"user": user, "time": time, "action": action}
    if item is not None:
        given["item"] = item
    columns = names.columns_of(**given) | attribute_columns(attributes)
    rows = read_rows(source, columns, timezone, time_format)
    rows = without_returns(between(rows, first_day, last_day), None)
    return as_events(keep_rows(rows, opens_event(rows) | is_purchase(rows, None)), attributes)


def attribute_columns(attributes: Sequence[str | int]) -> dict[str, Column]:
    """The columns for these `attributes`, under keys that no other column has."""
    for name in set(attributes) & {"user", "time", "action", "item"}:
        raise InputError(f"An attribute cannot be called {name!r}. Rename that column.")
    return {f"attribute:{name}": Column("auto", name, listed=True) for name in attributes}


def read_rows(
    source: Source,
    columns: dict[str, Column],
    timezone: str,
    time_format: str | None,
    max_rows: int = MAX_ROWS,
) -> pd.DataFrame:
    """The `columns` of `source`: each record once, with a consumer and a possible time.

    The other arguments are `read_events`' and `read_table`'s.
    """
    is_path = isinstance(source, str | os.PathLike)
    if is_path and (not os.path.isfile(str(source)) or str(source).endswith(".zip")):
        columns = columns | names.TELLING_ROWS_APART
        if "item" in columns:
            del columns["product"]
    options: dict[str, Any] = {"timezone": timezone, "time_format": time_format}
    rows = read_table(source, columns, max_rows=max_rows, origins=True, is_log=True, **options)
    if "action" not in rows:
        rows["action"] = pd.Categorical.from_codes(np.zeros(len(rows), np.int8), [ORDER])
    if "email" in rows:
        _know_guests_by_email(rows)
    rows["user"] = values.emails_in_lower_case(rows["user"].array)
    if "order_id" in rows and not rows["order_id"].array.categories.str.contains(r"\d").any():
        del rows["order_id"], rows.attrs["columns"]["order_id"]  # "Name" is one only in Shopify
    if "order_id" in rows:
        _complete_lines(rows)
    rows = set_aside(rows, _repeated(rows), REPEATS)
    rows = set_aside(rows, _lacks_id(rows["user"].array), "no id")
    rows = set_aside(rows, _shares_id(rows), "an id that many share, such as guest")
    rows = set_aside(rows, rows["time"].isna(), "no time")
    rows = set_aside(rows, rows["action"].isna(), "no action")
    impossible = _impossible(rows["time"].array.asi8 // DAY)
    if impossible.all():
        raise InputError(
            f"Column {rows.attrs['columns']['time']!r} gives impossible dates, such as "
            f"{rows['time'].iloc[0]:%Y-%m-%d}. If it counts from some start, set time_format to "
            "its unit: seconds, minutes, hours, days or weeks."
        )
    return set_aside(rows, impossible, "an impossible date")


def set_aside(rows: pd.DataFrame, unusable: Any, reason: str) -> pd.DataFrame:
    """`rows` without the `unusable` ones, which `attrs["set_aside"]` counts under `reason`."""
    unusable = np.asarray(unusable)
    if unusable.all():
        raise InputError(
            f"No row can be used: all that remain come with {reason}. {describe_columns(rows)}"
        )
    counts = rows.attrs.setdefault("set_aside", {})
    counts[reason] = counts.get(reason, 0) + int(unusable.sum())
    return keep_rows(rows, ~unusable)


def between(rows: pd.DataFrame, first_day: str | None, last_day: str | None) -> pd.DataFrame:
    """The `rows` from `first_day` to `last_day`, either of which may be None."""
    for name, day, side in (("first_day", first_day, "before"), ("last_day", last_day, "after")):
        if day is not None:
            dates = rows["time"].dt.tz_localize(None).dt.normalize()
            edge = pd.to_datetime(str(day)[:10], format="%Y-%m-%d", errors="coerce")
            outside = dates < edge if side == "before" else dates > edge
            if pd.isna(edge) or outside.all():
                raise InputError(f"{name} must be a date {day_range(dates)}, not {day!r}.")
            rows = set_aside(rows, outside, f"a date {side} {edge:%Y-%m-%d} ({name})")
    return rows


def name_of(source: Source) -> str:
    """What to call `source` in a sentence."""
    if not isinstance(source, str | os.PathLike):
        return "the table"
    return journey.NAME if source == "complete_journey" else os.path.basename(source)


def day_range(times: pd.Series) -> str:
    """The first and last date of `times`, in words."""
    return f"from {times.min():%Y-%m-%d} to {times.max():%Y-%m-%d}"


def without_returns(rows: pd.DataFrame, order: str | None) -> pd.DataFrame:
    """`rows` without those of the action `order` that are no purchases after all.

    A return does not undo its purchase: that would put the future into earlier inputs.
    """
    tests = {
        "a cancelled, voided or refunded order": is_void,
        "a negative quantity or amount (returns)": is_return,
        "a quantity of 0": lambda rows: np.asarray(rows.get("quantity", 1) == 0),
    }
    for reason, test in tests.items():
        if (unusable := test(rows)).any():
            rows = set_aside(rows, unusable & is_purchase(rows, order), reason)
    return rows


def opens_event(rows: pd.DataFrame) -> np.ndarray:
    """Which `rows` are not just a further entry in a list of the row before."""
    row, file = rows["source_row"].to_numpy(), rows["source_file"].array.codes
    return np.append(True, (row[1:] != row[:-1]) | (file[1:] != file[:-1]))


def with_items(rows: pd.DataFrame) -> pd.DataFrame:
    """The `rows` that have an item. Where only its code is blank, its name stands in."""
    blank = rows["item"].isna() | is_one_of(rows, "item", ["(not set)"])
    if "item_name" in rows and blank.any():
        name = rows["item_name"].astype("str")
        rows["item"] = rows["item"].astype("str").mask(blank, name).astype("category")
        blank = rows["item"].isna() | is_one_of(rows, "item", ["(not set)"])
    return set_aside(rows, blank, "no item")


def as_events(rows: pd.DataFrame, attributes: Sequence[str | int] = ()) -> pd.DataFrame:
    """The columns of `rows` that make a log, `attributes` among them, by user and time."""
    keys = {key: key for key in ("user", "time", "action", "item") if key in rows}
    keys |= {f"attribute:{name}": str(name) for name in attributes}
    return by_user_and_time(rows[list(keys)].rename(columns=keys))


def by_user_and_time(rows: pd.DataFrame) -> pd.DataFrame:
    """`rows` in a stable order. Keys that carry their row number sort faster than `lexsort`."""
    order = np.argsort(rows["time"].array.asi8, kind="stable")
    keys = rows["user"].array.codes[order].astype(np.int64) << 32 | np.arange(len(order))
    keys.sort()
    return rows.take(order[keys & 0xFFFFFFFF]).reset_index(drop=True)


def describe_reading(rows: pd.DataFrame) -> list[str]:
    """Sentences on which columns `rows` came from, what was set aside and what remains."""
    columns = rows.attrs.get("columns", {})
    n_read = len(rows) + sum(rows.attrs.get("set_aside", {}).values())
    orders_only = "No column names an action, so every row is an order."
    sentences = [
        f"Read {n_read:,} rows.",
        describe_columns(rows),
        orders_only if columns and "action" not in columns else "",
        describe_set_aside(rows) or "No row was set aside.",
        f"The {len(rows):,} rows used cover {len(rows['user'].cat.categories):,} consumers, "
        f"{day_range(rows['time'])} ({rows['time'].dt.tz}).",
    ]
    return list(filter(None, sentences))


def find_action(events: pd.DataFrame, name: str | None) -> str:
    """How `events` spell the action `name`. With None, their one action that means an order."""
    counts = events["action"].value_counts()
    actions = list(counts.index[counts > 0])
    if name is None:
        found = [a for a in actions if plain(a) in names.ORDER_NAMES]
        found = found or list(filter(means_purchase, actions))
    else:
        found = [a for a in actions if values.fold(a) == values.fold(name)]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"Several actions could be the order: {found}. Set order_action to one.")
    if "action" not in events.attrs.get("columns", ["action"]):
        raise InputError("order_action needs a column of actions. Name it in action_column.")
    raise InputError(
        f"The log has no orders: no action is called {name or ORDER!r}. "
        "Set order_action to the action to predict, or action_column to False if every row is an "
        f"order. {suggest(name or '', actions)}"
    )


def _know_guests_by_email(rows: pd.DataFrame) -> None:
    """Shops give a guest's order no customer id, or 0, but keep the e-mail address."""
    users, emails, taken = rows["user"].array, rows.pop("email").array, rows.attrs["columns"]
    name = taken.pop("email")
    is_guest = _lacks_id(users) | is_like(users, names.SHARED_ID)
    is_zero = is_like(users, r"0(\.0)?")
    is_guest |= is_zero & (len(emails[is_zero].dropna().unique()) > 1)
    is_guest &= is_like(emails, ".+@.+")
    if name != taken["user"] and is_guest.any():
        codes = np.where(is_guest, emails.codes + np.int32(len(users.categories)), users.codes)
        ids = pd.Series(users.categories.append(emails.categories))
        rows["user"] = values.categories(codes, ids)
        taken["guest's_id"] = name


def _complete_lines(rows: pd.DataFrame) -> None:
    """Where only an order's first line has its consumer and time, give them to the others."""
    order, time = rows["order_id"], rows["time"]
    continues = (order == order.shift()) & (time.isna() | (time == time.ffill().shift()))
    first_line = np.flatnonzero(~continues)[(~continues).cumsum() - 1]
    for key in ("user", "time"):
        if (blank := rows[key].isna() & continues).any():
            rows[key] = rows[key].array[np.where(blank, first_line, np.arange(len(rows)))]


def _repeated(rows: pd.DataFrame) -> np.ndarray:
    """Rows that another file has too. A status or an attribute may have changed between exports."""
    file = rows["source_file"].array.codes
    if file[0] == file[-1]:
        return np.zeros(len(rows), bool)
    keys = [key for key in (*_RECORD, *_LINE) if key in rows]
    in_every_file = rows[keys].notna().groupby(file).any().all()
    # The export that reaches the latest day knows best, whatever its name.
    last_day = rows["time"].groupby(file).transform("max").array.asi8 // DAY
    newest_last = np.argsort(last_day, kind="stable")
    records = rows[[key for key in keys if in_every_file[key]]].take(newest_last)
    if (rows["time"].dt.second.fillna(0) == 0).groupby(file).all().any():  # as spreadsheets save
        records["time"] = records["time"].array.asi8 // MINUTE
    repeated = np.empty(len(rows), bool)
    repeated[newest_last] = repeats(records.reset_index(drop=True), file[newest_last])
    return repeated


def _lacks_id(users: pd.Categorical) -> np.ndarray:
    """NA and None are somebody's id only where most ids are words."""
    are_codes = users.categories[:: len(users.categories) // 200 + 1].str.contains(r"[\d@]")
    words = "|na|none" if 2 * are_codes.sum() >= len(are_codes) else "|none"
    return users.isna() | is_like(users, names.NO_ID + words)


def _shares_id(rows: pd.DataFrame) -> np.ndarray:
    """Ids such as guest, and one that comes far more often than any consumer."""
    users = rows["user"].array
    shared = is_like(users, names.SHARED_ID)
    counts = np.bincount(users.codes[~shared], minlength=2)
    top, second = counts.argmax(), np.partition(counts, -2)[-2]
    is_filler = set(users.categories[top]) in ({"0"}, {"9"}, {"-", "1"}, {"0", "."})
    most = max(3 * second, 20) if is_filler else max(50 * second, len(users) / 10)
    if len(counts) >= 20 and counts[top] > most:
        own = users.codes == top
        # A wholesale customer has many lines, but few orders.
        if is_filler or order_numbers(rows[own]).max() >= 50 * second:
            shared |= own
    return shared


def _impossible(days: np.ndarray) -> np.ndarray:
    """Placeholders such as 1970 and 2099, and dates that jump from the log into the future."""
    impossible = (days < POSSIBLE_DAYS[0]) | (days >= POSSIBLE_DAYS[1])
    today = np.datetime64("today").astype(np.int64) + 1
    if impossible.all() or days.max() <= today:
        return impossible
    middle = np.median(days[~impossible])
    later = np.unique(days[days >= middle])
    jumps = (later[1:] > today) & (np.diff(later) > (30 if middle <= today else 365))
    return impossible | (days >= later[1:][jumps].min(initial=POSSIBLE_DAYS[1]))
