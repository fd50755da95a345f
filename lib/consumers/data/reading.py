"""A shop's export as a tidy event log, with an account of every row set aside."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lib.errors import InputError, suggest
from lib.tables import Column, Source, read_table
from lib.tables.values import fold

_PEOPLE = ("user", "visitor", "customer", "consumer", "shopper")
_HOLDERS = (*_PEOPLE, "client", "household", "member", "anonymous", "distinct")
USER_NAMES = (*_PEOPLE, *(f"{name}_id" for name in _HOLDERS), "uid")
TIME_NAMES = ("timestamp", "ts", "datetime", "date", "event_time", "event_date", "created_at")
ACTION_NAMES = ("event", "event_type", "event_name", "action_type", "behavior", "behavior_type")
ITEM_NAMES = ("item_id", "product", "product_id", "sku", "stock_code")
ORDER_NAMES = ("order", "purchase", "transaction", "buy")
_NO_ID = ["null", "none", "nan", "n/a", "#n/a", "(not set)", "undefined", r"\n"]
DAY = 86_400_000_000


def read_events(
    source: Source,
    user: str | int | None = None,
    time: str | int | None = None,
    action: str | int | None = None,
    item: str | int | None = None,
    attributes: Sequence[str | int] = (),
    timezone: str = "UTC",
    time_format: str | None = None,
) -> pd.DataFrame:
    """Read `user`, `time` and `action`, sorted by user and time; equal times keep file order.

    Columns with a usual name are found by themselves. `item` and `attributes` are read if named.
    """
    columns = {
        "user": Column("id", user, USER_NAMES, ["user_pseudo_id"], "user_column"),
        "time": Column("time", time, TIME_NAMES, ["event_timestamp"], "time_column"),
        "action": Column("label", action, ACTION_NAMES, [], "action_column"),
    }
    if item is not None:
        columns["item"] = Column("id", item)
    for name in attributes:
        if str(name) in columns:
            raise InputError(f"An attribute cannot be called {name!r}. Rename that column.")
        columns[str(name)] = Column("auto", name)
    events = usable_rows(read_table(source, columns, timezone=timezone, time_format=time_format))
    order = _by_user_and_time(events["user"].array.codes, events["time"].array.asi8)
    return events.take(order).reset_index(drop=True)


def usable_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Drop rows without a user, time, action or item, or with a stray date.

    `attrs["set_aside"]` counts them by reason.
    """
    users = rows["user"].array
    placeholders = np.append(users.categories.str.lower().isin(_NO_ID), True)
    faults = {"no id": placeholders[users.codes], "no time": rows["time"].isna().to_numpy()}
    needed = "action" if "action" in rows else "item"
    faults[f"no {needed}"] = rows[needed].isna().to_numpy()
    kept, set_aside = np.ones(len(rows), bool), {}
    for reason, faulty in faults.items():
        set_aside[reason] = int((faulty & kept).sum())
        kept &= ~faulty
    if not kept.any():
        raise InputError(f"No row can be used: {_counted(set_aside)}. Check the column parameters.")
    stray = _stray(rows["time"].array[kept].tz_localize(None).asi8 // DAY)
    set_aside["a stray date far outside the log"] = int(stray.sum())
    kept[kept] = ~stray
    usable = rows.copy(deep=False) if kept.all() else rows[kept].reset_index(drop=True)
    if not kept.all():
        for name in usable.select_dtypes("category"):
            usable[name] = _without_unused(usable[name].array)
    usable.attrs["set_aside"] = set_aside
    return usable


def describe_reading(rows: pd.DataFrame) -> list[str]:
    """Sentences on what was read and what was set aside."""
    set_aside, time = rows.attrs.get("set_aside", {}), rows["time"]
    n_aside = sum(set_aside.values())
    columns = ", ".join(
        f"{key} from “{name}”" for key, name in rows.attrs.get("columns", {}).items()
    )
    return [
        f"Read {len(rows) + n_aside:,} rows{f' ({columns})' if columns else ''}.",
        f"Set aside {n_aside:,}: {_counted(set_aside)}." if n_aside else "No row was set aside.",
        f"The {len(rows):,} rows used cover {rows['user'].nunique():,} consumers, "
        f"from {time.min():%Y-%m-%d} to {time.max():%Y-%m-%d} ({time.dt.tz}).",
    ]


def find_action(events: pd.DataFrame, name: str | None) -> str:
    """The log's spelling of an action. With None, its one action that clearly means an order."""
    counts = events["action"].value_counts()
    actions = list(counts.index[counts > 0])
    found = [a for a in actions if fold(a) in (ORDER_NAMES if name is None else [fold(name)])]
    if len(found) == 1:
        return found[0]
    if found:
        raise InputError(f"Several actions could be the order: {found}. Set order_action to one.")
    raise InputError(
        f"The log has no orders: no action is called {name or ORDER_NAMES[0]!r}. "
        f"Set order_action to the action to predict. {suggest(name or '', actions)}"
    )


def _counted(set_aside: dict[str, int]) -> str:
    return ", ".join(f"{n:,} with {reason}" for reason, n in set_aside.items() if n)


def _without_unused(values: pd.Categorical) -> pd.Categorical:
    """As `remove_unused_categories`, without sorting every row."""
    used = np.zeros(len(values.categories) + 1, bool)
    used[values.codes] = True
    return values.set_categories(values.categories[used[:-1]])


def _stray(days: np.ndarray) -> np.ndarray:
    """Mark rows dated far outside the log: past a long silence, or a trickle before a cliff."""
    offset = days.min()
    counts = np.bincount(days - offset)
    seen = np.flatnonzero(counts)
    middle = seen[np.searchsorted(counts[seen].cumsum(), len(days) / 2)]
    seen = seen[abs(seen - middle) < 25 * 365]  # placeholders such as 1970, however many
    first = seen[_n_stray_days(seen, counts[seen])]
    last = seen[::-1][_n_stray_days(-seen[::-1], counts[seen[::-1]])]
    return (days < first + offset) | (days > last + offset)


def _n_stray_days(days: np.ndarray, counts: np.ndarray) -> int:
    """How many of the first days lie outside the log. They hold at most 2% of its rows."""
    total = counts.cumsum()
    few = max(0.02 * total[-1], 1) if total[-1] >= 20 else 0
    low, high = np.searchsorted(total, few, "right"), np.searchsorted(total, total[-1] - few)
    gaps = np.diff(days)
    gap, usual = gaps[:low], gaps[low:high].max(initial=0)
    long_silence = gap > max(7, (days[high] - days[low]) / 4, 3 * usual)
    # Where traffic starts abruptly, a short silence is enough to tell what lies outside.
    soon_after = total[np.searchsorted(days, days[1 : low + 1] + 3) - 1] - total[:low]
    abrupt = (gap > max(2, usual)) & (soon_after >= 20 * total[:low])
    n = int(np.flatnonzero(long_silence | abrupt).max(initial=-1)) + 1
    # One thin day may be where the export was cut; several before a cliff are bad clocks.
    cliffs = counts[n + 2 : low + 1] >= 100 * counts[n:low].cumsum()[1:]
    return n + 2 + int(np.flatnonzero(cliffs)[-1]) if cliffs.any() else n


def _by_user_and_time(users: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A stable order. Sorting keys that carry their row number beats `lexsort` several times."""
    order = np.argsort(times, kind="stable")
    keys = users[order].astype(np.int64) << 32 | np.arange(len(order))
    keys.sort()
    return order[keys & 0xFFFFFFFF]
