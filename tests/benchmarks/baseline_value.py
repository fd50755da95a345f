"""The script an analyst would write with lifetimes: notebook 14's backtests, then a list.

Usage: python baseline_value.py CDNOW_master.txt FOLDER [merged]
With `merged`, customers with equal histories are fitted as one weighted row.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lifetimes import GammaGammaFitter, ParetoNBDFitter
from lifetimes.utils import summary_data_from_transaction_data
from sklearn.metrics import roc_auc_score

HORIZON = 91
RFM = ["frequency", "recency", "T"]


def forecast(orders, end, merged):
    seen = summary_data_from_transaction_data(
        orders, "customer_id", "date", "dollar_value", observation_period_end=end
    )
    rows = seen.value_counts(RFM).reset_index() if merged else seen.assign(count=1)
    counts = ParetoNBDFitter().fit(*(rows[name] for name in RFM), weights=rows["count"])
    expected = counts.predict(HORIZON, *(seen[name] for name in RFM))
    repeaters = seen[seen["monetary_value"] > 0]
    sizes = GammaGammaFitter().fit(repeaters["frequency"], repeaters["monetary_value"])
    size = sizes.conditional_expected_average_profit(seen["frequency"], seen["monetary_value"])
    return pd.DataFrame({"orders": expected, "revenue": expected * size})


def main(source, folder, merged=False):
    np.random.seed(0)  # noqa: NPY002 - lifetimes draws its starting point from here
    orders = pd.read_csv(source, sep=r"\s+", dtype={"date": str}, parse_dates=["date"])
    last, rows = orders["date"].max(), []
    for back in (4, 3, 2, 1):
        end = last - pd.Timedelta(days=back * HORIZON)
        expected = forecast(orders, end, merged)
        later = orders[(orders["date"] - end).dt.days.between(1, HORIZON)].groupby("customer_id")
        actual = later.agg(orders=("date", "nunique"), revenue=("dollar_value", "sum"))
        actual = actual.reindex(expected.index, fill_value=0)
        errors = (((expected - actual) ** 2).mean() ** 0.5).add_suffix("_rmse")
        rows.append({**errors, "auc": roc_auc_score(actual["orders"] > 0, expected["orders"])})
    pd.DataFrame(rows).to_csv(Path(folder, "metrics.csv"), index=False)
    forecast(orders, last, merged).to_csv(Path(folder, "customers.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
