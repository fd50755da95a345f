"""Policies side by side at the end of a campaign."""

from typing import Any

import pandas as pd
from matplotlib import ticker

from lib import plots
from lib.bandits.plots import style


def ranking(summary: pd.DataFrame, title: str, optimum: float | None = None) -> plots.Chart:
    """Mean regret with its 95% interval, and the 95th percentile or else the `optimum`."""
    alt = f"Bars of mean regret by policy; {summary['policy'].iloc[0]} has the lowest."
    chart, axes = _bars(summary, "regret", title, alt)
    if optimum is None:
        tail = "95th percentile (1 campaign in 20 is worse), with its interval"
        axes.hlines(range(len(summary)), summary["p95_low"], summary["p95_high"], "black", lw=0.8)
        axes.plot(summary["regret_p95"], range(len(summary)), "D", color="black", ms=4, label=tail)
    else:
        axes.axvline(optimum, **plots.BASELINE, label=f"Bayes optimum: {optimum:.2f}")
    axes.set_xlabel("regret: clicks lost against always showing the best offer (lower is better)")
    chart.legend(loc="outside lower center", ncols=2)
    return chart


def gains(backtest: pd.DataFrame, title: str) -> plots.Chart:
    alt = f"Bars of clicks gained per test by policy; {backtest['policy'].iloc[0]} gains most."
    chart, axes = _bars(backtest, "gain", title, alt)
    axes.set_xlabel("clicks gained per test over an even split (higher is better)")
    chart.legend(loc="outside lower center")
    return chart


def _bars(rows: pd.DataFrame, column: str, title: str, alt: str) -> tuple[plots.Chart, Any]:
    chart, axes = plots.figure(title, size=(8.5, 1.7 + 0.26 * len(rows)), alt=alt)
    places, names, means = range(len(rows)), rows["policy"], rows[column]
    axes.barh(places, means, 0.7, color=[style.colour(name) for name in names], alpha=0.65)
    margins, label = 1.96 * rows[f"{column}_se"], "95% interval of the mean"
    axes.errorbar(
        means, places, xerr=margins, fmt="none", color="black", capsize=2, lw=1, label=label
    )
    axes.set(yticks=places, yticklabels=list(names.map(style.short)), ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axes.grid(axis="y", visible=False)
    return chart, axes
