"""From a notebook's data parameters to a log."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from lib.consumers import shop
from lib.consumers._engine import journey, names, reading, row_kinds
from lib.consumers._engine.reading import find_action
from lib.consumers.log import Log
from lib.errors import InputError, require_whole, suggest
from lib.tables import ColumnName
from lib.tables.reading import keep_rows

BUILT_IN = {"simulated": "the simulated shop", "complete_journey": journey.NAME}


def load_log(
    events: Any = "simulated",
    user_column: ColumnName = None,
    time_column: ColumnName = None,
    action_column: ColumnName = None,
    order_action: str | None = None,
    *,
    item_column: ColumnName = None,
    order_items: Sequence[object] | None = None,
    attributes: Sequence[str] | None = None,
    timezone: str = "UTC",
    time_format: str | None = None,
    first_day: str | None = None,
    last_day: str | None = None,
    data_name: str | None = None,
    n_consumers: int = 3000,
    seed: int = 0,
    needs_orders: bool = True,
) -> Log:
    """Load an event log, or a file of orders alone.

    Args:
        events: "simulated", "complete_journey", a path, a glob or a DataFrame.
        user_column: The consumers' column, by name or position. One with a usual name is found.
        time_column: Likewise for the times.
        action_column: Likewise for the actions. Without one, or with False, every row is an order.
        order_action: The action to predict. By default, the one that means a purchase.
        item_column: Likewise for the items, which only `order_items` needs.
        order_items: If given, only orders of these items count.
        attributes: Further columns for the models to use.
        timezone: The shop's time zone.
        time_format: How times are written, where the data does not show it.
        first_day: The first date to keep, such as "2024-03-01".
        last_day: The last date to keep.
        data_name: What sentences and figures call a file's log. By default, the file's name.
        n_consumers: The size of the simulated shop.
        seed: Draws the simulated shop.
        needs_orders: False for a log that is only to be scored, which may have no orders.

    Returns:
        The log, with `notes` on what was read, set aside and found absent.
    """
    require_whole("seed", seed, 0, 2**32 - 1)
    attributes, items = _as_list(attributes), [str(item) for item in _as_list(order_items)]
    built_in = events if isinstance(events, str) and events in BUILT_IN else None
    name = BUILT_IN[built_in] if built_in else data_name or reading.name_of(events)
    contacts: tuple[str, ...] = ()
    if built_in == "simulated":
        table = reading.between(shop.simulate_shop(n_consumers, seed=seed), first_day, last_day)
        notes = [f"The data is simulated: {_size(table)}. It describes no real shop."]
    elif built_in == "complete_journey":
        table = reading.between(journey.complete_journey(), first_day, last_day)
        order_action, contacts = order_action or journey.ORDER, journey.CONTACTS
        notes = [
            f"Complete Journey (84.51°) is a real grocery log: {_size(table)}.",
            "Each department in a basket is an action. Campaigns and redeemed coupons count from "
            "the next day, and start no visit.",
        ]
    else:
        given = {"user": user_column, "time": time_column, "action": action_column}
        if items:
            given["item"] = item_column
        columns = names.columns_of(**given) | reading.attribute_columns(attributes)
        table = reading.read_rows(events, columns, timezone, time_format)
        table = reading.without_returns(reading.between(table, first_day, last_day), order_action)

    order = find_action(table, order_action) if needs_orders else _any_order(table, order_action)
    missing = None if order in table["action"].cat.categories else order
    if items:
        table, order = _mark_items(table, order, items, needs_orders)
    if not built_in:
        table = keep_rows(table, reading.opens_event(table))
        notes, table = reading.describe_reading(table), reading.as_events(table, attributes)
    attributes = [str(attribute) for attribute in attributes]
    for unknown in sorted(set(attributes) - set(table)):
        known = table.columns.drop(["user", "time", "action"])
        raise InputError(f"There is no attribute {unknown!r} in {name}. {suggest(unknown, known)}")
    if missing:
        notes.append(f"No event is {missing!r}. If orders have another name, set order_action.")
    notes.append(f"The action to predict is {order!r}.")
    return Log.from_events(table, order, attributes, notes, contacts=contacts, name=name)


def default_horizon(log: Log) -> float:
    """The days to look ahead in `log`: the paper's seven, but 0 where every visit is a purchase."""
    return 0.0 if log.name == journey.NAME else 7.0


def _any_order(events: pd.DataFrame, name: str | None) -> str:
    """A log to be scored may have no orders, or another of the usual names for them."""
    for candidate in (name, None) if name and row_kinds.means_purchase(name) else (name,):
        with suppress(InputError):
            return find_action(events, candidate)
    return name or reading.ORDER


def _mark_items(
    events: pd.DataFrame, order: str, items: list[str], needs_orders: bool
) -> tuple[pd.DataFrame, str]:
    """Make orders of these items an action of their own."""
    if "item" not in events:
        raise InputError("order_items needs a file with items. Name its column in item_column.")
    chosen = (events["action"] == order) & events["item"].isin(items)
    if needs_orders and not chosen.any():
        ordered = events.loc[events["action"] == order, "item"].value_counts().index[:1000]
        raise InputError(f"The log has no orders of order_items. {suggest(items[0], ordered)}")
    # An order with a list of items is one event, chosen if any of them is.
    chosen = chosen.groupby(reading.opens_event(events).cumsum()).transform("any")
    name = f"{order} of the chosen items"
    return events.assign(action=events["action"].cat.add_categories(name).mask(chosen, name)), name


def _as_list(values: Any) -> list[Any]:
    if pd.api.types.is_list_like(values):
        return list(values)
    return [] if values is None else [values]


def _size(events: pd.DataFrame) -> str:
    days = (events["time"].max() - events["time"].min()) / pd.Timedelta(days=1)
    return f"{len(events):,} events of {events['user'].nunique():,} consumers over {days:.0f} days"
