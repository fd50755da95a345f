"""Which rows are purchases, which are returns, and which belong to cancelled orders."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from lib.consumers._engine import names
from lib.tables.columns import plain

_STATUSES = ("status", "payment_status", "line_status")


def is_purchase(rows: pd.DataFrame, order: str | None) -> np.ndarray:
    """Which `rows` have the action `order`, or another that means a purchase."""
    usual = filter(means_purchase, rows["action"].cat.categories)
    return is_one_of(rows, "action", (*usual, order or names.ORDER_NAMES[0]))


def means_purchase(action: str) -> bool:
    """Whether `action` is a usual name for a purchase."""
    return plain(action) in map(plain, (*names.ORDER_NAMES, *names.OTHER_ORDER_NAMES))


def is_one_of(rows: pd.DataFrame, key: str, words: Sequence[str]) -> np.ndarray:
    """Which `rows` have one of the `words` in the column `key`, if there is such a column."""
    if key not in rows:
        return np.zeros(len(rows), bool)
    cells = rows[key].array
    written = cells.categories.str.lower().str.replace(r"[\s_-]+", "", regex=True)
    return np.append(written.isin(list(map(plain, words))), False)[cells.codes]


def is_return(rows: pd.DataFrame) -> np.ndarray:
    """Which `rows` give money or goods back."""
    negative = [rows[key] < 0 for key in ("quantity", "amount", "unit_price") if key in rows]
    named = [is_one_of(rows, key, names.REFUND_NAMES) for key in ("row_type", "status")]
    return np.logical_or.reduce([*named, *negative])


def is_void(rows: pd.DataFrame) -> np.ndarray:
    """Which `rows` belong to an order that was cancelled, voided or refunded in full."""
    statuses = [rows[key].array for key in _STATUSES if key in rows]
    marks = [is_like(s, names.VOID_STATUS) & ~is_like(s, names.PARTLY_OR_NOT) for s in statuses]
    if "cancellation" in rows:
        cells = rows["cancellation"].array
        marks.append(cells.notna() & ~is_like(cells, names.NOT_SET))
    if "refund" in rows:
        cells = rows["refund"].array
        is_set = cells.notna() & ~is_like(cells, names.NOT_SET)
        if is_like(cells, names.YES)[is_set].all():
            marks.append(is_set)
        elif "refunded_amount" not in rows:  # then a refund's date stands for all of the order
            marks.append(is_set & is_like(cells, r"\d+[-/.]\d+[-/.]\d+.*"))
    if "refunded_amount" in rows and "amount" in rows:
        marks.append((rows["refunded_amount"].abs() >= rows["amount"]) & (rows["amount"] > 0))
    void = np.logical_or.reduce([np.zeros(len(rows), bool), *marks])
    if "order_id" in rows and void.any():
        # Shops write an order's status on its first line alone.
        stated = rows[[key for key in (*_STATUSES[:2], "cancellation") if key in rows]].notna()
        lines = pd.Series(void & stated.any(axis=1)).groupby(order_numbers(rows))
        void |= lines.transform("any") & ~stated.any(axis=1) & rows["order_id"].notna()
    return np.asarray(void)


def order_numbers(rows: pd.DataFrame) -> np.ndarray:
    """A number that the `rows` of one order share: they have one consumer, time and order id."""
    keys = [key for key in ("user", "time", "order_id") if key in rows]
    return rows.groupby(keys, sort=False, dropna=False).ngroup().to_numpy()


def is_like(cells: pd.Categorical, pattern: str) -> np.ndarray:
    """Which `cells` match the whole `pattern`, in any letter case."""
    matches = cells.categories.str.fullmatch(f"(?:{pattern})", case=False)
    return np.append(matches, False)[cells.codes]  # blanks have code -1
