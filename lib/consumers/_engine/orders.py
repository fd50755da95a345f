"""A shop's export as orders and refunds with their amounts."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lib.consumers._engine import coverage, journey, names, reading, row_kinds
from lib.errors import InputError
from lib.tables import ColumnName, Source
from lib.tables.columns import plain


def read_orders(
    source: Source,
    user_column: ColumnName = None,
    time_column: ColumnName = None,
    amount_column: ColumnName = None,
    *,
    action_column: ColumnName = None,
    order_action: str | None = None,
    timezone: str = "UTC",
    time_format: str | None = None,
    first_day: str | None = None,
    last_day: str | None = None,
) -> pd.DataFrame:
    """Read who ordered when and for how much, without cancelled orders.

    Args:
        source: A path, a glob, a DataFrame or "complete_journey".
        user_column: The consumers' column, by name or position. One with a usual name is found.
        time_column: Likewise for the times.
        amount_column: Likewise for the money, if there is any.
        action_column: Likewise for actions, in a log that has more than orders.
        order_action: The action that is an order, if its name is unusual.
        timezone: The shop's time zone.
        time_format: How times are written, where the data does not show it.
        first_day: The first date to keep, such as "2024-03-01".
        last_day: The last date to keep.

    Returns:
        A row for each order line or refund, sorted by `user` and `time`. `is_order` is False for
        a refund. `amount` is the row's total, negative for a refund; an order's total stands on
        its first line alone, and an order without any has NaN. `attrs` has the `name`, `notes` on
        the reading, and `absent` and `busy_from` as in a `Log`.
    """
    if isinstance(source, str) and source == "complete_journey":
        rows, notes = journey.baskets(), [journey.CREDIT]
    else:
        columns = names.columns_of(
            user=user_column,
            time=time_column,
            amount=amount_column,
            action=action_column,
            refund_date=None,
            currency=None,
        )
        for key in {"quantity", "amount", "unit_price"} & set(columns):
            columns[key] = replace(columns[key], lenient=False)
        rows, notes = reading.read_rows(source, columns, timezone, time_format), []
        rows = _orders_and_refunds(rows, reading.find_action(rows, order_action))
        if amount_column is None and "amount" in rows:
            _require_one_currency(rows)
    rows = reading.between(rows, first_day, last_day)
    notes += reading.describe_reading(rows)
    if "refunded_amount" in rows:
        rows = _with_refund_rows(rows, notes)
    orders = reading.by_user_and_time(rows.filter(["user", "time", "is_order", "amount"]))
    notes += coverage.note_coverage(orders)
    orders.attrs |= {"notes": notes, "name": reading.name_of(source)}
    return orders


def _orders_and_refunds(rows: pd.DataFrame, order: str) -> pd.DataFrame:
    kept = row_kinds.is_one_of(rows, "action", (order, *names.REFUND_NAMES))
    rows = reading.set_aside(rows, ~kept, f"an action other than “{order}”")
    rows["is_order"] = (rows["action"] == order) & ~row_kinds.is_return(rows)

    void = row_kinds.is_void(rows) & rows["is_order"]
    if "refund_date" in rows and "refunded_amount" in rows:
        # With a date, a refund is a later event, which must not change what was known before it.
        void &= ~(rows["refund_date"].notna() & (rows["refunded_amount"].abs() > 0))
    if "order_id" in rows:  # the refund of an order that is left out goes too
        of_void = void.groupby([rows["user"], rows["order_id"]], dropna=False).transform("any")
        void |= of_void & ~rows["is_order"] & rows["order_id"].notna()
    if (amount := _amounts(rows)).any():
        if amount.isna().any():  # a blank beside a total is a later line of the same order
            has_total = amount.notna().groupby([rows["user"], rows["time"]]).transform("any")
            amount = amount.mask(amount.isna() & (has_total | ~rows["is_order"]), 0)
        rows["amount"] = amount.where(rows["is_order"], -amount.abs())
    else:
        rows = rows.drop(columns="amount", errors="ignore")
        rows.attrs["columns"].pop("amount", None)
    rows = reading.set_aside(rows, void, "a cancelled, voided or refunded order")
    if "quantity" in rows:
        is_empty = (rows["quantity"] == 0) & rows["is_order"]
        rows = reading.set_aside(rows, is_empty, "a quantity of 0")
    return rows


def _amounts(rows: pd.DataFrame) -> pd.Series:
    """Each row's own share of the money. It is NaN where the file has none."""
    taken, blank = rows.attrs["columns"], pd.Series(np.nan, rows.index)
    amount, price = rows.get("amount", blank), rows.get("unit_price", blank)
    quantity = rows.get("quantity", blank).fillna(1)
    if "quantity" not in rows and not (amount % 1).any() and (amount / price).median() < 0.5:
        amount, quantity = blank, amount  # too small for money: an amount of goods
    if taken.get("unit_price") == "item-price":  # in Amazon's reports, a line's total
        quantity = 1
    by_price = price * quantity
    if amount.isna().all() or taken["amount"] == taken.get("unit_price"):
        return by_price
    amount = amount.fillna(rows.get("refunded_amount", blank).where(~rows["is_order"]))
    return amount.mask(_repeats_its_order(rows, amount, by_price), 0)


def _repeats_its_order(rows: pd.DataFrame, amount: pd.Series, by_price: pd.Series) -> pd.Series:
    """Later lines that repeat their order's total, if the lines of every order agree on it."""
    name, none = plain(rows.attrs["columns"]["amount"]), pd.Series(False, rows.index)
    if "line" in name or np.allclose(amount, by_price, atol=0.011):
        return none
    is_of_order = "order" in name or "grand" in name or by_price.notna().any()
    if "order_id" not in rows and not is_of_order:
        return none
    lines = pd.DataFrame({"order": row_kinds.order_numbers(rows), "amount": amount})
    lines = lines[amount.notna() & rows.get("order_id", amount).notna()]
    later = lines["order"].duplicated()
    # In a shop with a single price, the lines of an order agree as well.
    is_plausible = is_of_order or "total" in name or lines["amount"][later].nunique() > 1
    if not is_plausible or (lines.duplicated() != later).any():
        return none
    return later.reindex(rows.index, fill_value=False)


def _with_refund_rows(rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Add a row for what was refunded of each order: at its own date, or else at the order's."""
    refunds = rows[rows["is_order"] & (rows["refunded_amount"].abs() > 0)]
    if "amount" not in rows or refunds.empty:
        return rows
    keys = [key for key in ("user", "time", "order_id", "refunded_amount") if key in rows]
    refunds = refunds.drop_duplicates(keys)
    time = refunds.get("refund_date", refunds["time"]).fillna(refunds["time"])
    refunds = refunds.assign(time=time, is_order=False, amount=-refunds["refunded_amount"].abs())
    is_late = time > rows["time"].max()
    if is_late.any():
        notes.append(f"Refunds after the last order ({is_late.sum():,} of them) are not counted.")
    return pd.concat([rows, refunds[~is_late]], ignore_index=True)


def _require_one_currency(rows: pd.DataFrame) -> None:
    if "currency" in rows and len(found := rows["currency"].cat.categories) > 1:
        raise InputError(
            f"The amounts are in several currencies: {', '.join(found[:5])}. Convert them to one, "
            "and name that column in amount_column."
        )
