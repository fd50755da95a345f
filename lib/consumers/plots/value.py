"""The figures of customer value."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from lib import plots
from lib.plots import Chart

COLOURS = {"Forecast": plots.BLUE, "Actual": "#C9C9C9"}


def value_totals(table: pd.DataFrame, title: str) -> Chart:
    """Draw each period's forecast total and its range beside the actual total.

    Args:
        table: A row per `measure` and period: `start`, `forecast`, `low`, `high` and `actual`.
        title: The figure's title.
    """
    import seaborn as sns

    measures = table.groupby("measure", sort=False)
    alt = "Bars show what happened; points with whiskers show forecasts and their ranges."
    chart, panels = plots.panels(title, len(measures), 2, (8.5, 3.8), alt)
    for axes, (measure, rows) in zip(panels, measures, strict=True):
        dates = rows["start"].dt.strftime("%d %b\n%Y")
        sns.barplot(x=dates, y=rows["actual"], color=COLOURS["Actual"], label="Actual", ax=axes)
        reach = [rows["forecast"] - rows["low"], rows["high"] - rows["forecast"]]
        style: dict[str, Any] = {"fmt": "o", "capsize": 5, "color": COLOURS["Forecast"]}
        axes.errorbar(range(len(rows)), rows["forecast"], reach, label="Forecast, range", **style)
        axes.set(xlabel="First day of the period", ylabel=f"{str(measure).capitalize()} in total")
        axes.set(xlim=(-0.5, len(rows) - 0.5))
        axes.set_xticks(range(len(rows))[:: -(len(rows) // 6 + 1)])
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axes.legend().remove()
    chart.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return chart


def value_errors(changes: pd.DataFrame, names: Mapping[str, str], title: str) -> Chart:
    """Draw how each model's error differs from Pareto/NBD's, with its interval.

    Args:
        changes: A row per model, with `orders_rmse` and `revenue_rmse` and their `_low` and
            `_high`, as shares of Pareto/NBD's error. An empty measure is left out.
        names: The models' readable names.
        title: The figure's title.
    """
    measures = [name for name in ("orders", "revenue") if changes[f"{name}_rmse"].notna().any()]
    alt = "Points left of the dashed line have a smaller error than Pareto/NBD."
    chart, panels = plots.panels(title, len(measures), 2, (8.5, 2.8), alt, sharey=True)
    labels = [names.get(model, model) for model in changes.index]
    colours = [COLOURS.get(label, "black") for label in labels]
    for axes, measure in zip(panels, measures, strict=True):
        plots.intervals(axes, changes.filter(like=f"{measure}_rmse"), labels, colours)
        axes.axvline(0, **plots.BASELINE)
        axes.set_xlabel(f"RMSE of {measure} against Pareto/NBD's")
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(
            lambda share, _: f"{100 * share:+z.3g}%" if round(share, 9) else "0"
        )
    return chart


def value_tenths(table: pd.DataFrame, measure: str, title: str) -> Chart:
    """Draw forecast against actual means, for groups of customers from the top of the list down.

    Args:
        table: A row per `tenth`, with a column for each of Forecast and Actual.
        measure: What was averaged, such as "revenue".
        title: The figure's title.
    """
    import seaborn as sns

    alt = "Pairs of bars of equal height mean that the forecast was right on average."
    chart, axes = plots.figure(title, size=(8.5, 3.2), alt=alt)
    bars = table.reset_index().melt("tenth", var_name="kind")
    sns.barplot(bars, x="tenth", y="value", hue="kind", palette=COLOURS, saturation=1, ax=axes)
    axes.set(xlabel="Tenth of the list (1 is the top)", ylabel=f"Mean {measure} per customer")
    axes.legend(title=None)
    return chart
