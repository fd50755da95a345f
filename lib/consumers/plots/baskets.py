"""Next purchases: the baseline's memory, and one consumer's series and basket."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from lib import plots
from lib.plots import Chart

BASKET_COLOURS = {
    "frequency": plots.GREY,
    "decayed_frequency": plots.ORANGE,
    "boosting": plots.RED,
    "mlp": plots.PINK,
    "lstm": plots.SKY,
    "tcn": plots.GREEN,
    "stack": plots.BLUE,
}


def basket(series: pd.DataFrame, items: pd.DataFrame, title: str) -> Chart:
    """Draw one consumer's `series` beside the same `items` of `next_purchases`, with a `title`."""
    alt = "Each item's past purchases as dots, and its chance in the coming period as a bar."
    size = (8.5, 1.7 + 0.22 * len(items))
    chart, (past, coming) = plots.figure(
        title, 1, 2, size=size, alt=alt, sharey=True, width_ratios=(3, 2)
    )
    rows, columns = np.nonzero(series.to_numpy())
    past.plot(series.columns[columns], rows, "s", color="#333333", markersize=5)
    past.set(xlabel="Periods before the forecast", xlim=(series.columns[0] - 1, -0.2))
    past.set(title="Bought", ylim=(len(items) - 0.4, -0.6))
    past.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    names = items.get("item_name", items.get("category", pd.Series("", items.index)))
    labels = (names + " · ").where(names != "", "") + items["item"]
    past.set_yticks(range(len(items)), [plots.shorten(label, 42) for label in labels], fontsize=8)
    colours = np.where(items["in_basket"], BASKET_COLOURS["stack"], "#C8C8C8")
    coming.barh(range(len(items)), items["probability"], color=colours)
    coming.set(title="Predicted (blue: in the basket)", xlabel="Chance in the coming period")
    coming.set_xlim(0, max(0.05, 1.05 * items["probability"].max()))
    coming.xaxis.set(
        major_locator=MaxNLocator(4, steps=[1, 2, 5], min_n_ticks=2),
        major_formatter=StrMethodFormatter("{x:.0%}"),
    )
    return chart
