"""A campaign's figures: the gains chart, and expected against actual buyers.

Both are drawn without seaborn, whose import alone would add a tenth to a run of notebook 09.
"""

import pandas as pd
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from lib import plots
from lib.plots import Chart

RANKING_COLOURS = [plots.BLUE, plots.ORANGE, plots.GREEN, plots.PINK]


def gains(table: pd.DataFrame, marked: float, title: str) -> Chart:
    """Draw the share of buyers reached against the share of the list contacted.

    Args:
        table: A backtest's `gains`. Its first ranking is the model's, which gets a 95% band.
        marked: The share contacted at which each ranking gets a dot.
        title: The figure's title.
    """
    alt = "Share of returning buyers reached against share of consumers contacted, best first."
    chart, axes = plots.figure(title, alt=alt)
    rankings = table.groupby("ranking", sort=False)
    for (ranking, own), colour in zip(rankings, RANKING_COLOURS, strict=False):
        point = own[own["contacted"] == marked]
        label = f"{ranking}: {point['reached'].item():.0%}"
        axes.plot("contacted", "reached", data=own, color=colour, label=label)
        axes.plot(marked, point["reached"], "o", color=colour)
        if colour == RANKING_COLOURS[0]:
            axes.fill_between("contacted", "low", "high", data=own, color=colour, alpha=0.15, lw=0)
    axes.plot([0, 1], [0, 1], label=f"at random: {marked:.0%}", **plots.BASELINE)
    axes.set(xlabel="Known consumers contacted", ylabel="Returning buyers reached")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", title=f"Reached in the top {marked:.0%}", alignment="left")
    return chart


def buyer_levels(
    levels: pd.DataFrame, expected: float, likely: tuple[float, float], title: str
) -> Chart:
    """Draw expected and actual buyers in each backtest, and then the forecast.

    Args:
        levels: A backtest's `levels`. Rows without a date come from a saved model's own log.
        expected: The buyers expected in the coming period.
        likely: The low and high end of their range.
        title: The figure's title.
    """
    alt = "Bars of actual buyers in past periods, dots for the expected, and the forecast's range."
    chart, axes = plots.figure(title, size=(8.5, 3.2), alt=alt)
    past = levels[::-1].reset_index(drop=True)
    axes.bar(past.index, past["buyers"], 0.5, color="#D5D5D5", label="actual")
    axes.plot(past["expected"], "o", color=plots.BLUE, label="expected")
    reach = [[expected - likely[0]], [likely[1] - expected]]
    axes.errorbar(len(past), expected, reach, fmt="o", capsize=5, label="forecast, 90% range")
    labels = [
        "the model's\nown log" if pd.isna(days) else f"from {days:.3g} days\nbefore the end"
        for days in past["days_ago"]
    ]
    axes.set_xticks(range(len(past) + 1), [*labels, "the coming\nperiod"])
    axes.set(ylabel="Returning buyers", ylim=(0, None), xlim=(-0.5, len(past) + 0.5))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.grid(False, axis="x")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return chart
