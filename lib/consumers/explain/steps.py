"""Choosing histories to follow step by step, and summing up their steps."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from lib.consumers.data.examples import Examples


def follow(model: Any, examples: Examples, n_consumers: int = 500, seed: int = 0) -> pd.DataFrame:
    """Trace `event_rnn` or `session_rnn` along the latest example of some random consumers."""
    from lib.consumers.explain.traces import trace

    examples = examples[examples.stop > examples.first]
    latest = pd.Series(examples.time).groupby(examples.user).idxmax()
    chosen = latest.sample(min(n_consumers, len(latest)), random_state=seed)
    return trace(model, examples[chosen.to_numpy()])


def liveliest(traces: pd.DataFrame, n_steps: int) -> pd.DataFrame:
    """The last steps of the history whose probability ranges most widely over them."""
    tails = traces.groupby("example").tail(n_steps)
    probability = tails.groupby("example")["probability"]
    reach = (probability.max() - probability.min()) * probability.size()
    return tails[tails["example"] == reach.idxmax()]


def average_steps(traces: pd.DataFrame, fewest: int = 10) -> pd.DataFrame:
    """The mean change at steps that hold each action, with a 95% interval over consumers.

    Actions seen in fewer than `fewest` histories are left out.
    """
    steps = traces[["example", "actions", "change"]].dropna().explode("actions")
    own = steps.groupby([steps["actions"].rename("action"), "example"])["change"].agg(
        ["sum", "size"]
    )
    totals, n = own.groupby("action").sum(), own.groupby("action").size()
    change = totals["sum"] / totals["size"]
    residuals = own["sum"] - own["size"].mul(change, level="action")
    error = np.sqrt((residuals**2).groupby("action").sum() * n / (n - 1)) / totals["size"]
    margin = error * stats.t.ppf(0.975, n - 1)
    table = {
        "steps": totals["size"],
        "change": change,
        "low": change - margin,
        "high": change + margin,
    }
    return pd.DataFrame(table)[n >= fewest].sort_values("change", ascending=False)
