"""A campaign's figures: the gains chart and the spread of the scores."""

import numpy as np
import pandas as pd
from matplotlib.ticker import FuncFormatter, LogLocator, PercentFormatter, StrMethodFormatter

from lib import plots
from lib.consumers.plots.models import MODEL_COLOURS
from lib.plots import Chart


def gains(table: pd.DataFrame, marked: float, title: str) -> Chart:
    """Draw a backtest's gains, with the model's point at the `marked` share contacted."""
    alt = "Share of buyers reached against share of consumers contacted, best scores first."
    chart, axes = plots.figure(title, alt=alt)
    for ranking, own in table.groupby("ranking", sort=False):
        colour = MODEL_COLOURS.get(str(ranking), "black")
        axes.plot(own["contacted"], own["reached"], color=colour, label=ranking)
        axes.fill_between(own["contacted"], own["low"], own["high"], color=colour, alpha=0.12, lw=0)
    axes.plot([0, 1], [0, 1], label="at random", **plots.BASELINE)
    point = table[table["contacted"] == marked].iloc[0]
    axes.plot(marked, point["reached"], "o", color=MODEL_COLOURS[point["ranking"]])
    axes.set(xlabel="Known consumers contacted", ylabel="Buyers reached (higher is better)")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right")
    return chart


def score_spread(scores: pd.DataFrame, title: str) -> Chart:
    chart, axes = plots.figure(title, size=(8.5, 3), alt="A histogram on a logarithmic axis.")
    probability = scores["probability"].clip(lower=1e-6)
    edges = np.geomspace(probability.min() / 2, min(1, probability.max() * 2), 50)
    axes.hist(probability, edges, color=plots.GREY)
    plots.log_axis(axes)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if edges[-1] < 1000 * edges[0] else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{100 * value:g}%"))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.set(xlabel="Probability of an order (log scale)", ylabel="Consumers")
    return chart
