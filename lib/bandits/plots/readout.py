"""Figures of a reader's own offers: what is known, the verdicts and the next split."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import ticker
from matplotlib.axes import Axes

from lib import plots
from lib.bandits.readout.wording import DECISIONS, units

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
