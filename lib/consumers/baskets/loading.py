"""From order lines, or Complete Journey, to a history that ends with a whole day."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from lib.consumers._engine import journey, names, reading
from lib.consumers._engine.coverage import is_absent, note_coverage
from lib.consumers.baskets.history import History
from lib.errors import InputError, as_whole, suggest
from lib.tables import ColumnName, Source
from lib.tables.values import fold

MAX_LINES = 20_000_000
FEWEST_MISSED = 5  # consumers who would still have come, for a day to count as unfinished
JOURNEY_LAST_DAY = "2017-12-17"  # week 51; the shops close for Christmas in what follows


def load_purchases(
    purchases: Source = "complete_journey",
    user_column: ColumnName = None,
    time_column: ColumnName = None,
    item_column: ColumnName = None,
    period_days: int = 7,
    *,
    quantity_column: ColumnName = None,
    category_column: ColumnName = None,
    name_column: ColumnName = None,
    exclude_items: Sequence[str] | None = None,
    action_column: ColumnName = None,
    order_action: str | None = None,
    first_day: str | None = None,
    last_day: str | None = None,
    timezone: str = "UTC",
    time_format: str | None = None,
    n_households: int = 250,
    seed: int = 0,
) -> History:
    """Read order lines, without returns and cancelled orders.

    Args:
        purchases: A path, a glob, a DataFrame or "complete_journey".
        user_column: The consumers' column, by name or position. One with a usual name is found.
        time_column: Likewise for the times.
        item_column: Likewise for the items.
        period_days: The length of the periods to predict.
        quantity_column: Likewise for quantities, if there are any.
        category_column: Likewise for the items' categories.
        name_column: Likewise for the items' names.
        exclude_items: Ids or names of items to leave out, such as postage, in any letter case.
        action_column: Likewise for actions, in a log that has more than purchases.
        order_action: The action that is a purchase, if its name is unusual.
        first_day: The first date to keep, such as "2024-03-01".
        last_day: The last date to keep. By default, the last that looks finished.
        timezone: The shop's time zone.
        time_format: How times are written, where the data does not show it.
        n_households: How many of Complete Journey's households to take. A file is used whole.
        seed: Draws those households.

    Returns:
        The history, with `notes` on what was read and set aside.
    """
    period_days = as_whole("period_days", period_days, 1, 366)
    if isinstance(purchases, str) and purchases == "complete_journey":
        rows, credit = journey.order_lines(n_households, seed)
        notes, last_day = [credit], last_day or JOURNEY_LAST_DAY
    else:
        columns = names.line_columns(
            user=user_column,
            time=time_column,
            action=action_column,
            item=item_column,
            item_name=name_column,
            quantity=quantity_column,
            category=category_column,
        )
        rows = reading.read_rows(purchases, columns, timezone, time_format, MAX_LINES)
        notes = []
    order = reading.find_action(rows, order_action)
    rows = reading.set_aside(rows, rows["action"] != order, f"an action other than “{order}”")
    rows = reading.without_returns(rows, order)
    rows = reading.with_items(rows)
    if exclude_items:
        rows = _without(rows, [exclude_items] if isinstance(exclude_items, str) else exclude_items)
    rows["quantity"] = rows["quantity"].fillna(1) if "quantity" in rows else 1.0
    rows, end = _until(reading.between(rows, first_day, None), last_day)
    notes += [*reading.describe_reading(rows), *note_coverage(rows)]
    return replace(index_lines(rows, end, period_days), notes=tuple(notes))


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
    # One line for each day, consumer and item, in that order.
    visit = day * len(labels["user"].categories) + codes["user"]
    keys = pd.factorize(visit, sort=True)[0] * len(labels["item"].categories) + codes["item"]
    _, first, merged = np.unique(keys, return_index=True, return_inverse=True)
    lines, texts = {"day": day[first]}, {}
    for key in ("user", "item"):
        lines[key], seen = pd.factorize(codes[key][first])
        texts[key] = labels[key].categories[seen]
    if "item_name" in rows:
        latest = rows["item_name"].take(first).groupby(lines["item"]).last()
        texts["item_name"] = pd.Index(latest.astype(object).fillna(""), dtype="str")
    lines["pair"] = _joint_codes(lines["user"], lines["item"])
    by_pair = pd.Series(lines["day"]).groupby(lines["pair"], sort=False)
    lines["nth"], lines["gap"] = by_pair.cumcount().to_numpy(), by_pair.diff().fillna(0).to_numpy()
    is_new = lines["nth"] == 0

    # A pair keeps the category it was first bought under. An item without one is its own.
    category = codes.get("category", np.full(len(rows), -1))[first]
    category = np.where(category < 0, -1 - lines["item"], category)[is_new][lines["pair"]]
    lines["category"], seen = pd.factorize(category)
    if "category" in labels:
        texts["category"] = labels["category"].categories.insert(0, "")[seen.clip(-1) + 1]
    lines["shelf"] = _joint_codes(lines["user"], lines["category"])
    pairs = {key: lines[key][is_new] for key in ("day", "user", "item", "category", "shelf")}

    lines |= _visit_counts(lines)
    lines, pairs = ({k: v.astype(np.int32) for k, v in table.items()} for table in (lines, pairs))
    lines["quantity"] = np.bincount(merged, rows["quantity"].clip(0.01, 20)).astype(np.float32)
    busy_from = pd.Timestamp(rows.attrs["busy_from"], unit="us", tz=zone).tz_localize(None)
    first_busy_day = int(calendar.searchsorted(busy_from.normalize()))
    today = len(calendar) - period_days
    return History(lines, pairs, texts, calendar, today, period_days, first_busy_day)


def _visit_counts(lines: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each line: the lines of its trip, and its consumer's and its shelf's days so far."""
    trip = _joint_codes(lines["user"], lines["day"])
    counts = {"trip_size": np.bincount(trip)[trip]}
    for key in ("user", "shelf"):
        opens = ~pd.Series(_joint_codes(lines[key], lines["day"])).duplicated()
        counts[f"{key}_visit"] = opens.groupby(lines[key], sort=False).cumsum().to_numpy()
    return counts


def _without(rows: pd.DataFrame, unwanted: Sequence[str]) -> pd.DataFrame:
    """Set aside every line of the items that have these ids or names."""
    items = rows.filter(["item", "item_name"]).drop_duplicates()
    spellings = items.set_index("item", drop=False).astype(object).stack().dropna()
    folded = spellings.map(fold)
    for name in unwanted:
        if not (folded == fold(name)).any():
            raise InputError(f"There is no item {name!r} to exclude. {suggest(name, spellings)}")
    ids = folded.index[folded.isin(map(fold, unwanted))].get_level_values(0)
    return reading.set_aside(rows, rows["item"].isin(ids), "an item in exclude_items")


def _until(rows: pd.DataFrame, last_day: str | None) -> tuple[pd.DataFrame, pd.Timestamp]:
    """Cut the log after its last whole day. Periods count back from there, so none is partial."""
    clock = rows["time"].dt.tz_localize(None)
    rows["date"] = date = clock.dt.normalize()
    if last_day is None:
        closing = (clock - date).groupby(date).max()
        unfinished = closing.iloc[-1] < closing.iloc[:-1].quantile(0.1) - pd.Timedelta(hours=1)
        if unfinished:  # in a quiet shop, an early end is chance
            later = rows.loc[clock - date > closing.iloc[-1], ["user", "date"]].drop_duplicates()
            unfinished = len(later) >= FEWEST_MISSED * len(closing)
        end = date.max() - pd.Timedelta(days=int(unfinished))
        return reading.set_aside(rows, date > end, "a time in the unfinished last day"), end
    rows, end = reading.between(rows, None, last_day), pd.Timestamp(str(last_day)[:10])
    if end > date.max():
        raise InputError(f"last_day must be a date {reading.day_range(date)}, not {last_day!r}.")
    return rows, end


def _calendar(rows: pd.DataFrame, last_day: pd.Timestamp, period_days: int) -> pd.DatetimeIndex:
    """Every date up to a period after `last_day`, except those that the export lacks."""
    dates = pd.date_range(rows["date"].min(), last_day + pd.Timedelta(days=period_days), unit="us")
    return dates[~is_absent(dates, rows) | (dates > last_day)]


def _joint_codes(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each combination of two codes, in order of first appearance."""
    return pd.factorize(first * (second.max() + 1) + second)[0]
