"""The bandit study's figures. A policy looks the same in all of them.

seaborn takes a second to import, so the figures that need it import it themselves.
"""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import cm, colors, ticker
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from lib import plots
from lib.bandits.policies import label
from lib.bandits.wording import DECISIONS, units

_COLOURS = {
    "random": plots.GREY,
    "thompson_sampling": plots.BLUE,
    "finite_horizon": plots.RED,
    "finite_horizon_cautious": plots.RED,
    "optimist": plots.ORANGE,
    "kl_ucb": plots.GREEN,
    "ucb1": plots.TEAL,
    "probability_matching": plots.SKY,
    "epsilon_greedy": plots.PINK,
    "decayed_epsilon_greedy": plots.PINK,
    "epsilon_first": plots.WINE,
    "ab_win": plots.WINE,
    "greedy": plots.OLIVE,
    "greedy_tie_breaker": plots.OLIVE,
    "propensity_smoothing": plots.INDIGO,
    "roulette_wheel": plots.INDIGO,
}
# The second of two policies that share a colour.
DASHED = {
    "finite_horizon_cautious",
    "decayed_epsilon_greedy",
    "ab_win",
    "greedy_tie_breaker",
    "roulette_wheel",
}
MOST_OFFERS = 20
MOST_POSITIONS = 4
# Each method's name, its marker and how far it sits below its policy's line.
METHODS = {
    "observed": ("as logged", "s", 0.0),
    "replay": ("replay", "^", -0.26),
    "snips": ("importance weights", "o", 0.0),
    "doubly_robust": ("doubly robust", "D", 0.26),
    "live": ("simulated live: 95% of campaigns", "P", 0.0),
}
MOST_ROWS = 30
_LOOKS = {
    "winner": (plots.GREEN, "o"),
    "no_difference": (plots.BLUE, "s"),
    "continue": (plots.GREY, "."),
    "check_split": (plots.RED, "X"),
}
_BAND: dict[str, Any] = {
    "color": plots.GREY,
    "alpha": 0.15,
    "lw": 0,
    "label": "too small to matter",
}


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
        sns.lineplot(
            own, x="episode", y="mean_reward", color=_colour(name), estimator=None, ax=axes
        )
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
        shade = _colour(str(name))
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
            axes.hlines(y, part["low"], part["high"], list(map(_colour, part["policy"])))
            [handles[name]] = axes.plot(part["value"], y, marker, color="black", mfc="white")
        if "truth" in own:
            truth = own.groupby("policy")["truth"].first().dropna()
            y = truth.index.map(names.index)
            handles["truth"] = axes.vlines(truth, y - 0.4, y + 0.4, **plots.BASELINE)
        heading = f"Position {plots.shorten(position, 20)}" * (position != "all")
        axes.set(xlabel="reward per decision", title=heading)
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, prune="upper"))
    grid[0, 0].set(
        yticks=range(len(names)), yticklabels=_labels(names), ylim=(len(names) - 0.5, -0.5)
    )
    chart.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=6)
    return chart


def offer_rates(plan: pd.DataFrame, title: str = "What each offer earns") -> plots.Chart:
    """A chart with this `title` of the rates in a `plan` from `tomorrow`, and of its split."""
    outcome, unit = units(plan)
    chart, axes, shown = _beside_split(plan, title, "Rates with intervals")
    places = range(len(shown))
    axes.hlines(places, shown["low"], shown["high"], color="black", lw=1)
    axes.plot(shown["rate"], places, "o", color="black", label="estimate, with 95% interval")
    axes.plot(shown["observed"], places, "x", color=plots.GREY, label="observed")
    axes.set_xlabel(f"{outcome} per {unit}")
    if outcome != "revenue":
        axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    chart.legend(loc="outside lower center", ncols=2)
    return chart


def offer_lifts(plan: pd.DataFrame, min_lift: float, title: str) -> plots.Chart:
    """A chart of each offer's lift over the control, and of the next split.

    Args:
        plan: A table from `tomorrow`, joined with one from `lifts`.
        min_lift: The smallest lift that matters, which is shaded.
        title: The first words of the title.
    """
    chart, axes, shown = _beside_split(plan, title, "Lifts with intervals")
    places, (left, right) = np.arange(len(shown)), _reach(shown, "lift_low", "lift_high", min_lift)
    axes.axvspan(-min_lift, min_lift, **_BAND)
    axes.axvline(0, color=plots.GREY, lw=1)
    axes.hlines(
        places, shown["lift_low"], shown["lift_high"].clip(upper=right), color="black", lw=1.2
    )
    axes.plot(shown["lift"], places, "o", color="black", label="lift, with 95% interval")
    control = places[shown["offer"] == shown["control"]]
    axes.plot(0 * control, control, "D", color="black", mfc="white", label="control")
    axes.set(xlabel="lift in {} per {}".format(*units(plan)), xlim=(left, right))
    axes.xaxis.set_major_formatter(ticker.PercentFormatter(1))
    chart.legend(loc="outside lower center", ncols=3)
    return chart


def verdict_map(verdicts: pd.DataFrame, title: str) -> plots.Chart:
    """A chart with this `title` that places each of the `verdicts` by its traffic and its lead."""
    alt = "Each test's lead against its traffic, marked by verdict."
    chart, axes = plots.figure(title, alt=alt)
    if unplaced := verdicts["lift"].isna().sum():
        axes.set_title(f"Not shown: {unplaced:,} with a broken split or no lead to measure")
    for decision, (colour, marker) in reversed(_LOOKS.items()):
        own = verdicts[verdicts["decision"] == decision]
        if own["lift"].notna().any():
            label = f"{DECISIONS[decision]} ({len(own):,})"
            style = {"color": colour, "ms": 5, "alpha": 0.7, "label": label}
            axes.plot(own["impressions"], own["lift"], marker, **style)
    plots.log_axis(axes)
    if verdicts["impressions"].max() < 100 * verdicts["impressions"].min():
        axes.xaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.set(xlabel="traffic of the test", ylabel="lead of the best offer over its closest rival")
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    chart.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=3, reverse=True
    )
    return chart


def daily_leads(history: pd.DataFrame, min_lift: float, title: str) -> plots.Chart:
    """A chart with this `title` of one test's `history` from `replay`, with `min_lift` shaded."""
    alt = "The leader's lead and its interval, as they stood on each day."
    chart, axes = plots.figure(title, size=(8.5, 3.6), alt=alt)
    bottom, top = _reach(history[len(history) // 5 :], "low", "high", min_lift)
    axes.axhspan(-min_lift, min_lift, **_BAND)
    axes.axhline(0, color=plots.GREY, lw=1)
    for offer, colour in plots.colours(history["offer"][::-1]).items():
        own = history[history["offer"] == offer]
        axes.vlines(own["day"], own["low"], own["high"].clip(upper=top), color=colour, lw=1.2)
        axes.plot(
            own["day"],
            own["lift"],
            "o",
            color=colour,
            ms=4,
            label=f"“{plots.shorten(offer, 24)}” leads",
        )
    axes.set(xlabel="day", ylabel="lead, with 95% interval", ylim=(bottom, top))
    axes.xaxis.set_major_locator(ticker.MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(ticker.PercentFormatter(1))
    chart.legend(loc="outside lower center", ncols=4)
    return chart


def _label_ends(axes: Any, heights: pd.Series) -> None:
    """Name lines at their right ends, given as shares of the height, with the labels kept apart."""
    heights, gap = heights.sort_values(), min(0.042, 1 / len(heights))
    steps = gap * np.arange(len(heights))
    places = np.minimum(np.maximum.accumulate(heights.to_numpy() - steps), 1 - steps[-1]) + steps
    for (name, height), place in zip(heights.items(), places, strict=True):
        shade, [text] = _colour(str(name)), _labels([str(name)])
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
    for i, (axes, name) in enumerate(zip(panels, _labels(names), strict=True)):
        is_lowest = i + columns >= len(names)
        axes.set_title(textwrap.fill(name, 104 // columns), fontsize=9)
        axes.tick_params(labelsize=8, labelbottom=is_lowest)
        axes.set_xlabel(x, fontsize=9, visible=is_lowest)
    chart.supylabel(y, fontsize=10)
    return chart, panels


def _bars(rows: pd.DataFrame, column: str, title: str) -> tuple[plots.Chart, Any]:
    import seaborn as sns

    names = _labels(rows["policy"])
    alt = f"Bars of mean {column} by policy, with {names[0]} first."
    chart, axes = plots.figure(title, size=(8.5, 1.7 + 0.26 * len(rows)), alt=alt)
    palette = {name: _colour(name) for name in rows["policy"]}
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


def _beside_split(
    plan: pd.DataFrame, title: str, alt: str
) -> tuple[plots.Chart, Axes, pd.DataFrame]:
    """A chart with a row per offer: an empty panel, and one with the next split."""
    shown, which = plan, ""
    if len(plan) > MOST_ROWS:
        shown = plan.nlargest(MOST_ROWS, ["propensity", "p_best", "rate"])
        which = f" (the leading {MOST_ROWS} of {len(plan):,})"
    labels = shown["offer"].map(plots.shorten)
    if "test" in plan and plan["test"].nunique() > 1:
        shown = shown.iloc[np.argsort(shown["test"].factorize()[0], kind="stable")]
        labels = [
            f"{plots.shorten(row.test, 20)}: {plots.shorten(row.offer, 24)}"
            for row in shown.itertuples()
        ]
    chart, (axes, split) = plots.figure(
        f"{title}, and the next split{which}",
        1,
        2,
        size=(8.5, 1.7 + 0.3 * len(shown)),
        alt=f"{alt}, and bars of each offer's share of the next traffic.",
        sharey=True,
        width_ratios=(3, 2),
    )
    bars = split.barh(range(len(shown)), shown["propensity"], 0.7, color=plots.SKY)
    shares = [f"{share:.{1 if share >= 0.001 else 3}%}" for share in shown["propensity"]]
    split.bar_label(bars, shares, padding=3, size=9)
    split.set(
        xlabel="share of the next traffic", xticks=[], xlim=(0, 1.25 * shown["propensity"].max())
    )
    axes.set_yticks(range(len(shown)), labels)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
    return chart, axes, shown


def _reach(rows: pd.DataFrame, low: str, high: str, min_lift: float) -> tuple[float, float]:
    """Axis limits that hold the intervals. One that is endless, or nearly, runs off the edge."""
    ends = rows[[low, high]].to_numpy(float)
    highest = 5 + 2 * rows["lift"].fillna(0).max()
    ends = np.append(
        ends[ends < highest], [-max(min_lift, 0.001), min_lift, rows["lift"].fillna(0).max()]
    )
    return ends.min() - 0.06 * np.ptp(ends), ends.max() + 0.06 * np.ptp(ends)


def _colour(policy: str) -> str:
    return _COLOURS.get(policy, "black")


def _labels(policies: Iterable[str]) -> list[str]:
    return [plots.shorten(label(name)) for name in policies]
