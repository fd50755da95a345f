"""The frames that the bandit notebooks draw in. A policy looks the same in all of them."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from lib import plots
from lib.bandits.policies import label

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
MOST_ROWS = 30


def colour(policy: str) -> str:
    """The colour of the `policy` with this name. One that is not built in is black."""
    return _COLOURS.get(policy, "black")


def labels(policies: Iterable[str]) -> list[str]:
    """The names of these `policies`, short enough for a figure."""
    return [plots.shorten(label(name)) for name in policies]


def bars(rows: pd.DataFrame, column: str, title: str) -> tuple[plots.Chart, Axes]:
    """Under a `title`, a bar of `column` with its 95% interval for each policy in `rows`."""
    import seaborn as sns  # it takes a second, and a run on offer tables draws no bars

    names, places = labels(rows["policy"]), range(len(rows))
    alt = f"Bars of mean {column} by policy, with {names[0]} first."
    chart, axes = plots.figure(title, size=(8.5, 1.7 + 0.26 * len(rows)), alt=alt)
    palette = {name: colour(name) for name in rows["policy"]}
    fill = {"hue": "policy", "palette": palette, "saturation": 1, "alpha": 0.65}
    sns.barplot(rows, x=column, y="policy", legend=False, ax=axes, **fill)
    whiskers = {"fmt": "none", "color": "black", "capsize": 2, "lw": 1}
    margins = 1.96 * rows[f"{column}_se"]
    axes.errorbar(rows[column], places, xerr=margins, label="95% interval of the mean", **whiskers)
    axes.set(yticks=places, yticklabels=names, ylabel="", ylim=(len(rows) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    return chart, axes


def over_time(
    policies: list[str], title: str, ylabel: str, alt: str
) -> tuple[plots.Chart, list[Axes]]:
    """An empty panel of `ylabel` by episode for each of the `policies`, all on the same axes.

    The `title` and `alt` are those of `lib.plots.figure`.
    """
    count = len(policies)
    columns = min(count, 4 if count <= 16 else 6)
    size = 10, 1.3 + 1.8 * math.ceil(count / columns)
    chart, panels = plots.panels(title, count, columns, size, alt, sharex=True, sharey=True)
    for i, (axes, name) in enumerate(zip(panels, labels(policies), strict=True)):
        is_lowest = i + columns >= count
        axes.set_title(textwrap.fill(name, 104 // columns), fontsize=9)
        axes.tick_params(labelsize=8, labelbottom=is_lowest)
        axes.set_xlabel("episode", fontsize=9, visible=is_lowest)
    chart.supylabel(ylabel, fontsize=10)
    return chart, panels


def label_ends(axes: Axes, ends: dict[str, float]) -> None:
    """Name each line beside the log scale of `axes`, at its value in `ends` or as near as fits."""
    low, high = axes.get_ylim()
    heights = np.log(pd.Series(ends).clip(low) / low).sort_values() / np.log(high / low)
    steps = min(0.042, 1 / len(ends)) * np.arange(len(ends))
    pushed_up = np.maximum.accumulate(heights.to_numpy() - steps) + steps
    places = np.minimum(pushed_up, 1 - steps[::-1])
    for name, height, place in zip(heights.index, heights, places, strict=True):
        shade, [text] = colour(name), labels([name])
        link = {"arrowstyle": "-", "color": shade, "lw": 0.6, "relpos": (0, 0.5), "patchA": None}
        where: Any = {"xy": (1, height), "xytext": (1.07, place), "xycoords": "axes fraction"}
        axes.annotate(text, **where, color=shade, va="center", size=9, arrowprops=link)


def beside_split(
    plan: pd.DataFrame, title: str, alt: str
) -> tuple[plots.Chart, Axes, pd.DataFrame]:
    """A chart with a row per offer: an empty panel, and one with the next split.

    Args:
        plan: A table from `tomorrow`.
        title: The first words of the title.
        alt: The first words of the description for screen readers.

    Returns:
        The chart, the empty panel, and the rows of `plan` that it shows, from the top down.
    """
    shown, title = plan, f"{title}, and the next split"
    if len(plan) > MOST_ROWS:
        shown = plan.nlargest(MOST_ROWS, ["propensity", "p_best", "rate"])
        title += f" (the leading {MOST_ROWS} of {len(plan):,})"
    names = [plots.shorten(offer) for offer in shown["offer"]]
    if "test" in plan and plan["test"].nunique() > 1:
        shown = shown.iloc[np.argsort(shown["test"].factorize()[0], kind="stable")]
        names = [
            f"{plots.shorten(row.test, 20)}: {plots.shorten(row.offer, 24)}"
            for row in shown.itertuples()
        ]
    alt += ", and bars of each offer's share of the next traffic."
    size = 8.5, 1.7 + 0.3 * len(shown)
    chart, (axes, split) = plots.figure(
        title, 1, 2, size=size, alt=alt, sharey=True, width_ratios=(3, 2)
    )
    places, shares = range(len(shown)), shown["propensity"]
    percents = [f"{share:.1%}" if share >= 0.001 else f"{share:.3%}" for share in shares]
    split.bar_label(split.barh(places, shares, 0.7, color=plots.SKY), percents, padding=3, size=9)
    split.set(xlabel="share of the next traffic", xticks=[], xlim=(0, 1.25 * shares.max()))
    axes.set_yticks(places, names)
    axes.set_ylim(len(shown) - 0.4, -0.6)
    axes.xaxis.set_major_locator(ticker.MaxNLocator(5))
    return chart, axes, shown
