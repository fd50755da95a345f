"""Rolling periods, and how forecasts fared in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib.consumers.evaluation import Evaluation, evaluate
from lib.consumers.value.history import OrderHistory
from lib.errors import InputError, require_whole

FEWEST_DAYS = 14
MOST_CUSTOMERS = 5_000_000


@dataclass(frozen=True)
class Period:
    """Some days to forecast, and what was known when they began.

    Attributes:
        known: The history until then, with one-off giant orders trimmed.
        days: How many days are forecast.
        start: The date of the first.
        actual: Each known customer's `orders` and `revenue` in those days, and their
            `usual_revenue` with one-off giant orders trimmed. None for the coming period.
    """

    known: OrderHistory
    days: int
    start: pd.Timestamp
    actual: pd.DataFrame | None


def rolling_periods(
    history: OrderHistory, horizon_days: int = 91, n_backtests: int = 3
) -> list[Period]:
    """Cut the end of a history into periods that follow each other.

    Args:
        history: All the orders.
        horizon_days: How many days to forecast. In a log of less than two and a half times that,
            the past periods are shorter.
        n_backtests: The most periods to test on.

    Returns:
        Oldest first: a period that only serves to validate, one or more to test on, and the
        coming period, which begins when the history ends.
    """
    require_whole("horizon_days", horizon_days, 1, 1_830)
    require_whole("n_backtests", n_backtests, 1, 24)
    _require_enough(history, horizon_days)
    days = min(horizon_days, history.span * 2 // 5)
    n_past = min(n_backtests + 1, (history.span - max(days // 2, 1)) // days)
    periods = []
    for start in range(history.n_days - n_past * days, history.n_days, days):
        usual = history.before(start + days).trimmed().outcomes(start, days)
        actual = history.outcomes(start, days).assign(usual_revenue=usual["revenue"])
        periods.append(Period(history.before(start).trimmed(), days, history.dates[start], actual))
    tomorrow = history.dates[-1] + pd.Timedelta(days=1)
    return [*periods, Period(history.trimmed(), horizon_days, tomorrow, None)]


def backtest(
    periods: Sequence[Period], forecasts: Mapping[str, Sequence[pd.DataFrame]], seed: int = 0
) -> Evaluation:
    """Score forecasts in the test periods, with paired intervals from resampling customers.

    Args:
        periods: From `rolling_periods`.
        forecasts: For each model, a table per period with each known customer's `p_order`,
            `orders` and `revenue`.
        seed: Of the resamples.

    Returns:
        `orders_rmse`, `revenue_rmse` (NaN without amounts) and the `auc` of `p_order`. Each is
        taken within periods, then averaged by their numbers of customers.
    """
    actual = pd.concat({n: period.actual for n, period in enumerate(periods[1:-1])})
    period, customer = (actual.index.get_level_values(level) for level in (0, 1))
    # Each resample takes a byte per customer, and a large log's intervals are narrow anyway.
    n_resamples = 383 if len(periods[-1].known.users) < 200_000 else 127

    def draws(column: str, outcome: str, metric: str) -> dict[str, pd.DataFrame]:
        predictions = {
            name: np.concatenate([table[column] for table in tables[1:-1]])
            for name, tables in forecasts.items()
        }
        return evaluate(
            actual[outcome],
            predictions,
            customer,
            period,
            metrics=[metric],
            n_resamples=n_resamples,
            seed=seed,
        ).draws

    orders, ranking = draws("orders", "orders", "rmse"), draws("p_order", "orders", "auc")
    revenue = draws("revenue", "revenue", "rmse") if periods[0].known.has_amounts else None
    tables = {}
    for name in forecasts:
        errors = {
            "orders_rmse": orders[name]["rmse"],
            "revenue_rmse": revenue[name]["rmse"] if revenue else np.nan,
        }
        tables[name] = pd.DataFrame(errors).join(ranking[name])
    return Evaluation(tables)


def _require_enough(history: OrderHistory, horizon_days: int) -> None:
    span = history.span
    if len(history.users) > MOST_CUSTOMERS:
        raise InputError(
            f"The log has {len(history.users):,} customers, and the limit is {MOST_CUSTOMERS:,}. "
            "Split the export by customer."
        )
    if span < FEWEST_DAYS:
        raise InputError(f"The log covers {span} days, and at least {FEWEST_DAYS} are needed.")
    if horizon_days > 5 * span:
        raise InputError(
            f"The log covers {span} days, too few to look {horizon_days} days ahead. Lower "
            f"horizon_days to {5 * span} or less, or use a longer log."
        )
    if len(history.orders) == len(history.users):
        raise InputError(
            "No customer has ordered on two different days, so there is nothing to learn from. "
            "Check that user_column names the customer and not the order."
        )
