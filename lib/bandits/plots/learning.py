"""How policies learn over time."""

import math
import textwrap
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import cm, colors, ticker
from matplotlib.collections import LineCollection

from lib import plots
from lib.bandits.plots._style import DASHED, colour, labels

MOST_OFFERS = 20


def propensities(offers: pd.DataFrame) -> plots.Chart:
    """A comparison's `offers`: estimated rates over time, as wide as their share of traffic."""
    names = list(offers["policy"].unique())
    title = "What each policy believes about the offers in simulation, and which it shows"
    alt = "Estimated click rates over time in a panel per policy; thicker lines were shown more."
    chart, panels = _panels(title, names, "episode", "estimated click rate", alt)
    rates = offers.groupby("offer")["rate"].last().sort_values()
    drawn = rates.iloc[np.unique(np.linspace(0, len(rates) - 1, MOST_OFFERS).round().astype(int))]
    shades = cm.ScalarMappable(colors.Normalize(rates.min(), rates.max() + 1e-9), "cividis_r")
    for axes, (_, own) in zip(panels, offers.groupby("policy", sort=False), strict=True):
        wide = own[own["offer"].isin(drawn.index)].pivot(index="episode", columns="offer")
        episodes = wide.index.to_numpy(float)
        for offer, rate in drawn.items():
            points = np.c_[episodes, wide["estimate"][offer]]
            share = wide["impressions"][offer].diff().to_numpy()[1:] / np.diff(episodes)
            pieces, widths = list(np.stack([points[:-1], points[1:]], axis=1)), 0.6 + 5 * share
            shade = shades.to_rgba(rate)
            axes.add_collection(
                LineCollection(
                    pieces, linewidths=widths, colors=[shade], capstyle="round", snap=False
                )
            )
        axes.hlines(drawn, 0.96, 1, "black", lw=0.8, transform=axes.get_yaxis_transform())
    panels[0].set(xlim=(0, 1.07 * offers["episode"].max()), ylim=(0, 1.2 * rates.max() + 1e-6))
    panels[0].xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    chart.colorbar(shades, ax=panels, label="true click rate", shrink=0.6, aspect=30, pad=0.02)
    return chart


def explore_exploit(curves: pd.DataFrame) -> plots.Chart:
    """A comparison's `curves`: the estimates' error beside the reward, worst policy first."""
    import seaborn as sns

    names = list(curves.groupby("policy")["mean_regret"].last().sort_values(ascending=False).index)
    title = (
        "Exploring against exploiting in simulation, from the highest final regret to the lowest"
    )
    alt = "Error of the estimated rates and mean reward over time, in a panel per policy."
    chart, panels = _panels(title, names, "episode", "clicks per impression", alt)
    for axes, name in zip(panels, names, strict=True):
        own = curves[curves["policy"] == name]
        sns.lineplot(own, x="episode", y="mean_reward", color=colour(name), estimator=None, ax=axes)
        sns.lineplot(own, x="episode", y="rmse", color="black", ls=":", estimator=None, ax=axes)
        axes.set_ylabel("")
    plots.log_axis(panels[0])
    panels[0].xaxis.set(
        major_formatter=ticker.EngFormatter(sep=""), minor_locator=ticker.NullLocator()
    )
    panels[0].set_ylim(bottom=0)
    panels[0].plot([], [], ":", color="black", lw=2, label="RMSE of the estimates (explore)")
    panels[0].plot([], [], color="black", lw=2, label="mean reward (exploit)")
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return chart


def regret_curves(curves: pd.DataFrame, asymptote: float | None = None) -> plots.Chart:
    """Regret in `curves`, per impression and in total. `asymptote` is Lai and Robbins' c."""
    import seaborn as sns

    alt = "Mean and cumulative regret of every policy against the number of episodes."
    title = "Simulated regret over time (lower is better)"
    chart, (mean, total) = plots.figure(title, 1, 2, size=(10, 5.2), alt=alt)
    ends, last = {}, curves["episode"].max()
    for name, own in curves.groupby("policy", sort=False):
        x, y, margin = own["episode"], own["regret"], 1.96 * own["regret_se"]
        shade = colour(str(name))
        look = {"color": shade, "ls": "--" if name in DASHED else "-", "estimator": None}
        sns.lineplot(x=x, y=y / x, ax=mean, **look)
        sns.lineplot(x=x, y=y, ax=total, **look)
        total.fill_between(x, y - margin, y + margin, color=shade, alpha=0.15, lw=0)
        ends[str(name)] = y.iloc[-1]
    if asymptote:
        x = np.unique(curves["episode"])
        total.plot(x, asymptote * np.log(x), ":", color="black", lw=2)
        ends["Lai–Robbins asymptote"] = asymptote * np.log(last)
    low, high = max(min(ends.values()), 1e-6) / 4, max(*ends.values(), 1e-6) * 1.3
    mean.set(title="Per impression so far", xlabel="episode", ylabel="clicks lost per impression")
    total.set(
        title="In total, with 95% bands",
        xlabel="episode",
        ylabel="clicks lost (log scale)",
        ylim=(low, high),
    )
    plots.log_axis(total, "y")
    total.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    settled = curves[curves["episode"] >= last / 100]  # the very first episodes would set the scale
    mean.set_ylim(0, 1.1 * (settled["regret"] / settled["episode"]).max() + 1e-9)
    for axes in (mean, total):
        axes.set_xlim(0, last)
        axes.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    _label_ends(total, pd.Series(ends).clip(low).map(np.log).sub(np.log(low)) / np.log(high / low))
    return chart


def _label_ends(axes: Any, heights: pd.Series) -> None:
    """Name lines at their right ends, given as shares of the height, with the labels kept apart."""
    heights, gap = heights.sort_values(), min(0.042, 1 / len(heights))
    steps = gap * np.arange(len(heights))
    places = np.minimum(np.maximum.accumulate(heights.to_numpy() - steps), 1 - steps[-1]) + steps
    for (name, height), place in zip(heights.items(), places, strict=True):
        shade, [text] = colour(str(name)), labels([str(name)])
        link = {"arrowstyle": "-", "color": shade, "lw": 0.6, "relpos": (0, 0.5), "patchA": None}
        where = {"xy": (1, height), "xytext": (1.07, place), "xycoords": "axes fraction"}
        axes.annotate(text, **where, color=shade, va="center", size=9, arrowprops=link)


def _panels(
    title: str, names: list[str], x: str, y: str, alt: str
) -> tuple[plots.Chart, list[Any]]:
    """A small panel for each policy, all on the same axes."""
    columns = min(len(names), 4 if len(names) <= 16 else 6)
    size = 10, 1.3 + 1.8 * math.ceil(len(names) / columns)
    chart, panels = plots.panels(title, len(names), columns, size, alt, sharex=True, sharey=True)
    for i, (axes, name) in enumerate(zip(panels, labels(names), strict=True)):
        is_lowest = i + columns >= len(names)
        axes.set_title(textwrap.fill(name, 104 // columns), fontsize=9)
        axes.tick_params(labelsize=8, labelbottom=is_lowest)
        axes.set_xlabel(x, fontsize=9, visible=is_lowest)
    chart.supylabel(y, fontsize=10)
    return chart, panels
