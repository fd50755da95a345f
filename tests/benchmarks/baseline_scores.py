"""The script that an analyst would write in place of notebook 09, for a GA4 export.

Usage: python baseline_scores.py EVENTS.parquet SCORES.csv. It prints the backtest's AUC.
Like choicelab, it trains on all buyers and a sample of the others.
"""

import sys

import duckdb
import numpy as np
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score

ACTIONS = ["session_start", "first_visit", "view_item", "add_to_cart", "begin_checkout", "purchase"]
KEPT = 0.1  # of those who did not buy
events = duckdb.read_parquet(sys.argv[1])
# Days are counted back from the log's end. One row per user, day and action keeps the join small.
duckdb.sql("""create table days as
    select user_pseudo_id as id, event_name as action, min(ago) as ago, count(*) as n
    from (select *, ((select max(event_timestamp) from events) - event_timestamp) / 864e8 as ago
          from events)
    group by id, action, floor(ago)""")
features = ", ".join(
    f"""coalesce(sum(n) filter ({kind} and ago >= cut), 0) as ever_{i},
        coalesce(sum(n) filter ({kind} and ago >= cut and ago < cut + 7), 0) as week_{i},
        coalesce(min(ago - cut) filter ({kind} and ago >= cut), 999) as since_{i}"""
    for i, kind in enumerate(["true", *(f"action = '{action}'" for action in ACTIONS)])
)
rows = duckdb.sql(f"""
    select id, cut, bool_or(action = 'purchase' and ago < cut and ago >= cut - 7) as y, {features}
    from days, range(0, 36, 7) as cuts(cut) where ago >= cut - 7
    group by id, cut having ever_0 > 0 order by cut, id""").df()
x, y, cut = rows.iloc[:, 3:], rows["y"], rows["cut"]
drawn = y | (np.random.default_rng(0).random(len(y)) < KEPT)


def forecast(days_ago):
    train = drawn & (cut > days_ago)
    trees = LGBMClassifier(num_leaves=8, learning_rate=0.05, reg_lambda=10, verbose=-1)
    odds = KEPT * np.exp(trees.fit(x[train], y[train]).predict(x[cut == days_ago], raw_score=True))
    return odds / (1 + odds)


print(roc_auc_score(y[cut == 7], forecast(7)))
scored = rows.loc[cut == 0, ["id"]].assign(probability=forecast(0))
scored.sort_values("probability", ascending=False).to_csv(sys.argv[2], index=False)
