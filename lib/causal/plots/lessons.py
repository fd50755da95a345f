"""Draw the simulated lessons, where the truth is known."""

import pandas as pd
import seaborn as sns
from matplotlib.ticker import PercentFormatter

from lib.causal.advice import policy_name
from lib.causal.plots.effects import draw_intervals
from lib.plots import BASELINE, BLUE, GREY, ORANGE, Chart, figure


def surrogate_bias(exact: pd.DataFrame, sampled: pd.DataFrame) -> Chart:
    """Bias against how often L agrees with U: an `exact` curve, and `sampled` estimates."""
    title = "Bias left after adjusting for L, as L tracks U more closely (simulated)"
    chart, ax = figure(title, size=(8.5, 3.8), alt="A curve of bias against agreement.")
    sns.lineplot(exact, x="agreement", y="bias", color=BLUE, label="Exact", ax=ax)
    errors = (sampled["high"] - sampled["low"]) / 2
    label = "Doubly robust estimate from a sample, with its 95% interval"
    ax.errorbar(sampled["agreement"], sampled["bias"], errors, fmt="o", color=ORANGE, label=label)
    ax.axhline(0, **BASELINE, label="No bias")
    ax.set(xlabel="Share of people whose L equals their U", ylabel="Estimate minus true effect")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 0.2))
    return chart


def attribution_and_effect(comparison: pd.DataFrame) -> Chart:
    """A panel per action of a `comparison`, whose first measure is predictive and last true."""
    actions = comparison.groupby("action", sort=False)
    title = "What an action predicts and what it causes, in the simulated shop"
    alt = "Attributions, adjusted estimates and the true effect of each action."
    chart, axes = figure(title, 1, len(actions), size=(9, 3.4), alt=alt, sharex=True, sharey=True)
    for ax, (action, rows) in zip(axes, actions, strict=True):
        points = 100 * rows[["effect", "low", "high"]]
        draw_intervals(ax, points, rows["measure"], [ORANGE, *[GREY] * (len(rows) - 2), BLUE])
        ax.axvline(points["effect"].iloc[-1], color=BLUE, linewidth=1, alpha=0.5)
        ax.set_title(str(action).replace("_", " ").capitalize())
    label = "Change in the chance of an order, in percentage points, with 95% intervals"
    chart.supxlabel(label, fontsize=10)
    return chart


def kinds_contacted(shares: pd.DataFrame) -> Chart:
    """Bars of `shares` contacted, with a row per kind of customer and a column per policy."""
    title = "Whom each policy contacts in the simulated shop"
    chart, ax = figure(title, size=(8.5, 3.4), alt="Bars by kind of customer.")
    long = shares.rename(columns=policy_name, index=str.capitalize).melt(ignore_index=False)
    palette = [ORANGE, BLUE]
    sns.barplot(
        long.reset_index(),
        x="value",
        y="kind",
        hue="variable",
        palette=palette,
        saturation=1,
        ax=ax,
    )
    ax.set(xlabel="Share of that kind contacted", ylabel="", xlim=(0, 1))
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.legend(loc="center left", bbox_to_anchor=(1, 0.5))
    return chart
