"""From a notebook's data parameters to a log."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from lib.consumers.data import journey, shop
from lib.consumers.data.log import DAY, Log
from lib.consumers.data.reading import ORDER_NAMES, describe_reading, find_action, read_events
from lib.errors import InputError, suggest
from lib.tables.values import fold

SIMULATED, JOURNEY = "the simulated shop", "Complete Journey"


def load_log(
    events: Any = "simulated",
    user_column: str | int | None = None,
    time_column: str | int | None = None,
    action_column: str | int | None = None,
    order_action: str | None = None,
    *,
    item_column: str | int | None = None,
    order_items: Sequence[object] | None = None,
    attributes: Sequence[str] | None = None,
    timezone: str = "UTC",
    time_format: str | None = None,
    n_consumers: int = 3000,
    seed: int = 0,
    needs_orders: bool = True,
) -> Log:
    """Load "simulated", "complete_journey", or anything that `read_events` reads.

    A log that is only to be scored may lack orders: pass `needs_orders=False`.
    """
    named, source = _as_list(attributes), events if isinstance(events, str) else None
    contacts: tuple[str, ...] = ()
    if source == "simulated":
        table, name = shop.simulate_shop(n_consumers, seed=seed), SIMULATED
        notes = [f"The data is simulated: {_size(table)}. It describes no real shop."]
    elif source == "complete_journey":
        table, name, contacts = journey.complete_journey(), JOURNEY, journey.CONTACTS
        order_action = order_action or journey.ORDER
        notes = [
            f"Complete Journey (84.51°) is a real grocery log: {_size(table)}.",
            "Each department in a basket is an action. Campaigns and redeemed coupons count from "
            "the next day, and start no visit.",
        ]
    else:
        columns = user_column, time_column, action_column, item_column
        table = read_events(events, *columns, named, timezone, time_format)
        name = Path(events).name if isinstance(events, str | Path) else "the table"
        notes = describe_reading(table)
    named = [str(attribute) for attribute in named]
    for missing in sorted(set(named) - set(table)):
        known = table.columns.drop(["user", "time", "action"])
        raise InputError(f"There is no attribute {missing!r} in {name}. {suggest(missing, known)}")
    order = find_action(table, order_action) if needs_orders else _any_order(table, order_action)
    if order not in table["action"].cat.categories:
        notes.append(f"No event is {order!r}. If orders have another name, set order_action.")
    if _as_list(order_items):
        table, order = _mark_items(table, order, [*map(str, _as_list(order_items))], needs_orders)
    notes.append(f"The action to predict is {order!r}.")
    options = {"attributes": named, "contacts": contacts, "name": name, "notes": tuple(notes)}
    return Log.from_events(table, order, **options)


def default_horizon(log: Log) -> float:
    """The paper's seven days, but the visit itself where every visit is a purchase."""
    return 0.0 if log.name == JOURNEY else 7.0


def _any_order(events: pd.DataFrame, name: str | None) -> str:
    """A log to be scored may have no orders, or another of the usual names for them."""
    for candidate in (name, None) if name and fold(name) in ORDER_NAMES else (name,):
        with suppress(InputError):
            return find_action(events, candidate)
    return name or ORDER_NAMES[0]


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
    name = f"{order} of the chosen items"
    return events.assign(action=events["action"].cat.add_categories(name).mask(chosen, name)), name


def _as_list(values: Any) -> list[Any]:
    if pd.api.types.is_list_like(values):
        return list(values)
    return [] if values is None else [values]


def _size(events: pd.DataFrame) -> str:
    days = (events["time"].max() - events["time"].min()) / pd.Timedelta(microseconds=DAY)
    return f"{len(events):,} events of {events['user'].nunique():,} consumers over {days:.0f} days"
