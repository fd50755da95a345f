"""Policies side by side at the end of a campaign, an archive or a log."""

from typing import Any

import pandas as pd
from matplotlib import ticker

from lib import plots
from lib.bandits.plots._style import colour, labels

MOST_POSITIONS = 4
# Each method's name, its marker and how far it sits below its policy's line.
METHODS = {
    "observed": ("as logged", "s", 0.0),
    "replay": ("replay", "^", -0.26),
    "snips": ("importance weights", "o", 0.0),
    "doubly_robust": ("doubly robust", "D", 0.26),
    "live": ("simulated live: 95% of campaigns", "P", 0.0),
}


def ranking(summary: pd.DataFrame, title: str, optimum: float | None = None) -> plots.Chart:
    """Bars of a `summary`'s mean regret under a `title`, with its tail or else the `optimum`."""
    chart, axes = _bars(summary, "regret", title)
    if optimum is None:
        tail = "95th percentile (1 campaign in 20 is worse), with its interval"
        axes.hlines(range(len(summary)), summary["p95_low"], summary["p95_high"], "black", lw=0.8)
        axes.plot(summary["regret_p95"], range(len(summary)), "D", color="black", ms=4, label=tail)
    else:
        axes.axvline(optimum, **plots.BASELINE, label=f"Bayes optimum: {optimum:.2f}")
    axes.set_xlabel("regret against always showing the best offer (lower is better)")
    chart.legend(loc="outside lower center", ncols=2)
    return chart


def gains(backtest: pd.DataFrame, title: str, outcome: str = "clicks") -> plots.Chart:
    """Bars of the `outcome` that each policy of a `backtest` gains per test, under a `title`."""
    chart, axes = _bars(backtest, "gain", title)
    axes.set_xlabel(f"{outcome} gained per test over an even split (higher is better)")
    chart.legend(loc="outside lower center")
    return chart


def _bars(rows: pd.DataFrame, column: str, title: str) -> tuple[plots.Chart, Any]:
    import seaborn as sns

    names = labels(rows["policy"])
    alt = f"Bars of mean {column} by policy, with {names[0]} first."
    chart, axes = plots.figure(title, size=(8.5, 1.7 + 0.26 * len(rows)), alt=alt)
    palette = {name: colour(name) for name in rows["policy"]}
    sns.barplot(
        rows,
        x=column,
        y="policy",
        hue="policy",
        palette=palette,
        saturation=1,
        alpha=0.65,
        legend=False,
        ax=axes,
    )
    places, margins = range(len(rows)), 1.96 * rows[f"{column}_se"]
    look = {"fmt": "none", "color": "black", "capsize": 2, "lw": 1}
    axes.errorbar(rows[column], places, xerr=margins, label="95% interval of the mean", **look)
    axes.set(yticks=places, yticklabels=names, ylabel="", ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    return chart, axes


def estimates(rows: pd.DataFrame, title: str) -> plots.Chart:
    """The `rows` of `evaluate_log` with their ranges, under a `title`: a panel per position."""
    positions, names = list(rows["position"].unique()), list(rows["policy"].unique())
    if len(positions) > MOST_POSITIONS:
        title += f" (the first {MOST_POSITIONS} of {len(positions)} positions)"
    alt = "Estimated reward per decision with 95% ranges, by policy and method."
    size, columns = (9.5, 1.8 + 0.5 * len(names)), min(len(positions), MOST_POSITIONS)
    chart, grid = plots.figure(title, 1, columns, size=size, alt=alt, squeeze=False, sharey=True)
    handles = {}
    for axes, position in zip(grid.flat, positions, strict=False):
        own = rows[rows["position"] == position]
        for method, part in own.groupby("method", sort=False):
            name, marker, offset = METHODS[str(method)]
            y = part["policy"].map(names.index) + offset
            axes.hlines(y, part["low"], part["high"], list(map(colour, part["policy"])))
            [handles[name]] = axes.plot(part["value"], y, marker, color="black", mfc="white")
        if "truth" in own:
            truth = own.groupby("policy")["truth"].first().dropna()
            y = truth.index.map(names.index)
            handles["truth"] = axes.vlines(truth, y - 0.4, y + 0.4, **plots.BASELINE)
        heading = f"Position {plots.shorten(position, 20)}" * (position != "all")
        axes.set(xlabel="reward per decision", title=heading)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, prune="upper"))
    grid[0, 0].set(
        yticks=range(len(names)), yticklabels=labels(names), ylim=(len(names) - 0.5, -0.5)
    )
    chart.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=6)
    return chart
