"""From a table of order lines to a `History`."""

import numpy as np
import pandas as pd

from lib.consumers.baskets.history import History
from lib.consumers.data._engine.coverage import is_absent


def index_lines(rows: pd.DataFrame, last_day: pd.Timestamp, period_days: int) -> History:
    """A history up to `last_day`, in periods of `period_days`.

    The `rows` hold `date`, `quantity`, and categorical `user`, `item` and optionally `category`
    and `item_name`. Their `attrs` say where the log is busy and which spans it lacks.
    """
    calendar, zone = _calendar(rows, last_day, period_days), rows["time"].dt.tz
    labels = {key: rows[key].array for key in ("user", "item", "category") if key in rows}
    # Sorting by text makes the result independent of the order of the file's rows.
    labels = {key: c.reorder_categories(c.categories.sort_values()) for key, c in labels.items()}
    codes = {key: c.codes.astype(np.int64) for key, c in labels.items()}
    day = calendar.searchsorted(rows["date"]).astype(np.int64)
    visit = day * len(labels["user"].categories) + codes["user"]
    keys = pd.factorize(visit, sort=True)[0] * len(labels["item"].categories) + codes["item"]
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    lines, names = {"day": day[first]}, {}
    for key in ("user", "item"):
        lines[key], seen = pd.factorize(codes[key][first])
        names[key] = labels[key].categories[seen]
    if "item_name" in rows:
        latest = rows["item_name"].take(first).groupby(lines["item"]).last()
        names["item_name"] = pd.Index(latest.astype(object).fillna(""), dtype="str")
    lines["pair"] = _crossed(lines["user"], lines["item"])
    by_pair = pd.Series(lines["day"]).groupby(lines["pair"], sort=False)
    lines["nth"], lines["gap"] = by_pair.cumcount().to_numpy(), by_pair.diff().fillna(0).to_numpy()
    is_new = lines["nth"] == 0

    # A pair keeps the category it was first bought under. An item without one is its own.
    category = codes.get("category", np.full(len(rows), -1))[first]
    category = np.where(category < 0, -1 - lines["item"], category)[is_new][lines["pair"]]
    lines["category"], seen = pd.factorize(category)
    if "category" in labels:
        names["category"] = labels["category"].categories.insert(0, "")[seen.clip(-1) + 1]
    lines["shelf"] = _crossed(lines["user"], lines["category"])
    pairs = {key: lines[key][is_new] for key in ("day", "user", "item", "category", "shelf")}

    trip = _crossed(lines["user"], lines["day"])
    lines["trip_size"] = np.bincount(trip)[trip]
    for key in ("user", "shelf"):
        opens = ~pd.Series(_crossed(lines[key], lines["day"])).duplicated()
        lines[f"{key}_visit"] = opens.groupby(lines[key], sort=False).cumsum().to_numpy()
    lines, pairs = ({k: v.astype(np.int32) for k, v in table.items()} for table in (lines, pairs))
    lines["quantity"] = np.bincount(merged, rows["quantity"].clip(0.01, 20)).astype(np.float32)
    busy_from = pd.Timestamp(rows.attrs["busy_from"], unit="us", tz=zone).tz_localize(None)
    first_busy_day = int(calendar.searchsorted(busy_from.normalize()))
    today = len(calendar) - period_days
    return History(lines, pairs, names, calendar, today, period_days, first_busy_day)


def _calendar(rows: pd.DataFrame, last_day: pd.Timestamp, period_days: int) -> pd.DatetimeIndex:
    """Every date up to a period after `last_day`, except those that the export lacks."""
    dates = pd.date_range(rows["date"].min(), last_day + pd.Timedelta(days=period_days), unit="us")
    return dates[~is_absent(dates, rows) | (dates > last_day)]


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * (second.max() + 1) + second)[0]
