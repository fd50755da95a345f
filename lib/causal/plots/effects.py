"""Draw effect estimates and the checks on them."""

import numpy as np
import pandas as pd
from matplotlib.ticker import PercentFormatter

from lib.plots import BASELINE, BLUE, GREY, ORANGE, Chart, colours, figure

MOST_TERMS = 25


def surrogate_bias(exact: pd.DataFrame, sampled: pd.DataFrame) -> Chart:
    """Bias against how often L agrees with U: an exact curve, and estimates from samples."""
    title = "Bias left after adjusting for L, as L tracks U more closely"
    chart, ax = figure(title, size=(8.5, 3.8), alt="A curve of bias against agreement.")
    ax.plot("agreement", "bias", data=exact, color=BLUE, label="Exact")
    errors = (sampled["high"] - sampled["low"]) / 2
    label = "Doubly robust estimate from a sample, with its 95% interval"
    ax.errorbar(sampled["agreement"], sampled["bias"], errors, fmt="o", color=ORANGE, label=label)
    ax.axhline(0, **BASELINE, label="No bias")
    ax.set(xlabel="Share of people whose L equals their U", ylabel="Estimate minus true effect")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    ax.legend(loc="lower left", bbox_to_anchor=(0, 0.2))
    return chart


def attribution_and_effect(comparison: pd.DataFrame) -> Chart:
    """One panel per action, with rows of `action`, `measure`, `effect`, `low` and `high`."""
    panels = comparison.groupby("action", sort=False)
    title = "What an action predicts and what it causes, in the simulated shop"
    alt = "Attributions, adjusted estimates and the true effect of each action."
    chart, axes = figure(title, 1, len(panels), size=(9, 3.4), alt=alt, sharex=True, sharey=True)
    for ax, (action, rows) in zip(axes, panels, strict=True):
        for y, row in enumerate(rows.itertuples()):
            colour = BLUE if y == len(rows) - 1 else ORANGE if y == 0 else GREY
            ax.errorbar(row.effect, y, xerr=row.high - row.effect, fmt="o", color=colour)
        ax.axvline(rows["effect"].iloc[-1], color=BLUE, linewidth=1, alpha=0.5)
        ax.axvline(0, **BASELINE)
        ax.set_yticks(range(len(rows)), rows["measure"])
        ax.set(title=action, ylim=(len(rows) - 0.5, -0.5))
    chart.supxlabel("Change in the chance of an order, with 95% intervals", fontsize=10)
    return chart


def estimates(table: pd.DataFrame, treatment: str, outcome: str) -> Chart:
    """Each method's estimate and interval, for each level against the reference."""
    levels = table.groupby("level", sort=False)
    title = f"Effect of {treatment} on {outcome}"
    title += ", where the levels overlap" if (table["population"] == "overlap").any() else ""
    alt = "Crude and adjusted differences with 95% intervals."
    size = (8.5, 1.1 + 1.6 * len(levels))
    chart, axes = figure(title, len(levels), size=size, alt=alt, sharex=True, squeeze=False)
    for ax, (level, rows) in zip(axes[:, 0], levels, strict=True):
        for y, row in enumerate(rows.itertuples()):
            colour = GREY if row.method == "crude" else BLUE
            ax.errorbar(row.effect, y, xerr=row.high - row.effect, fmt="o", color=colour)
        ax.axvline(0, **BASELINE)
        ax.set_yticks(range(len(rows)), rows["method"].replace("crude", "crude (not adjusted)"))
        ax.set_ylim(len(rows) - 0.4, -0.6)
        ax.set_title(_short(f"{treatment} = {level} against {rows['reference'].iloc[0]}", 80))
    ax.set_xlabel(f"Difference in mean {_short(outcome)}, with 95% intervals")
    return chart


def overlap(propensities: pd.DataFrame, treatment: str) -> Chart:
    """The chance of each level, among those who received it and those who did not."""
    shown = propensities.columns[1:] if propensities.shape[1] == 2 else propensities.columns
    columns = min(len(shown), 3)
    rows = -(-len(shown) // columns)
    title = "Overlap: could each row have had another level?"
    alt = "Histograms of the fitted chance of treatment, by the level received."
    chart, axes = figure(title, rows, columns, size=(8.5, 0.8 + 2.4 * rows), alt=alt, squeeze=False)
    for ax, level in zip(axes.flat, shown, strict=False):
        chances, received = propensities[level].to_numpy(), propensities.index == level
        bins = np.linspace(0, min(1, 1.1 * chances.max()), 41)
        for who, colour, label in ((~received, GREY, "Did not"), (received, ORANGE, "Received it")):
            shares = np.histogram(chances[who], bins)[0] / who.sum()
            ax.stairs(shares, bins, fill=True, color=colour, alpha=0.55, label=label)
        ax.set_xlabel(_short(f"Chance of {treatment} = {level}", 100 // columns))
        ax.yaxis.set_major_formatter(PercentFormatter(1))
    for ax in axes.flat[len(shown) :]:
        ax.set_axis_off()
    axes[0, 0].set_ylabel("Share of the group")
    axes[0, 0].legend()
    return chart


def balance(table: pd.DataFrame) -> Chart:
    """How far apart the treatment groups are on each term, before and after weighting."""
    worst = table.loc[table[["before", "after"]].max(axis=1).nlargest(MOST_TERMS).index[::-1]]
    title = "Balance of the covariates, before and after weighting"
    title += f" (the {MOST_TERMS} widest gaps)" if len(table) > MOST_TERMS else ""
    alt = "Standardised differences for each covariate."
    chart, ax = figure(title, size=(8.5, 1.7 + 0.19 * len(worst)), alt=alt)
    rows = np.arange(len(worst))
    ax.plot(worst["before"], rows, "o", color=GREY, label="Before", clip_on=False)
    ax.plot(worst["after"], rows, "o", color=BLUE, label="After", clip_on=False)
    ax.axvline(0.1, **BASELINE, label="Usual limit")
    ax.set_yticks(rows, worst["term"].map(_short), fontsize=9)
    ax.set(xlim=(0, None), ylim=(-0.7, len(worst) - 0.3))
    ax.set_xlabel("Widest gap between levels, in standard deviations (lower is better)")
    chart.legend(loc="outside lower center", ncols=3)
    return chart


def sensitivity(table: pd.DataFrame) -> Chart:
    """The pairs of strengths at which a hidden confounder would explain an estimate away."""
    robust = table[table["method"] == "doubly_robust"]
    title = "How strong a hidden confounder would have to be"
    alt = "Curves of the confounder's risk ratios with treatment and outcome."
    chart, ax = figure(title, size=(8.5, 3.8), alt=alt)
    top = max(4, 2.5 * robust["e_value"].max())
    colour = colours(robust["level"])
    for row in robust.itertuples():
        for e_value, style in ((row.e_value, "-"), (row.e_value_interval, ":")):
            ratio = e_value**2 / (2 * e_value - 1)
            x = ratio + np.geomspace(1e-4, top, 300)
            label = _short(row.level) if style == "-" and len(robust) > 1 else None
            ax.plot(x, ratio * (x - 1) / (x - ratio), style, color=colour[row.level], label=label)
        ax.plot(row.e_value, row.e_value, "o", color=colour[row.level])
    ax.plot([], [], "-", color=GREY, label="Estimate falls to zero")
    ax.plot([], [], ":", color=GREY, label="Interval reaches zero")
    ax.set(xlim=(1, top), ylim=(1, top))
    ax.set(xlabel="Its risk ratio with the treatment", ylabel="Its risk ratio with the outcome")
    chart.legend(loc="outside right center")
    return chart


def _short(text: str, width: int = 40) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"
