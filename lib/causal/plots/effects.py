"""Draw effect estimates and the checks on them, and beside the truth in simulations."""

import math

import numpy as np
import seaborn as sns
from matplotlib.ticker import PercentFormatter

from lib.causal._engine.wording import BALANCED, METHODS, comparison
from lib.causal.estimators import Effects
from lib.causal.question import Answer
from lib.errors import InputError
from lib.plots import (
    BASELINE,
    BLUE,
    GREY,
    ORANGE,
    Chart,
    colours,
    figure,
    intervals,
    panels,
    shorten,
)

MOST_TERMS = 20


def estimates(answer: Answer) -> Chart:
    """Each method's estimate and interval in an `answer`, for each level against the reference."""
    effects = _effects(answer)
    table, outcome = effects.estimates, shorten(answer.readable(effects.outcome))
    if not answer.adjust:  # the four methods are then one
        table = table[table["method"] == "crude"]
    levels = table.groupby("level", sort=False)
    title = f"Effect of {shorten(answer.readable(answer.treatment))} on {outcome}"
    title += ", where the levels overlap" if (table["population"] == "overlap").any() else ""
    size = (8.5, 1.1 + 0.5 * len(levels) + 0.28 * len(table))
    alt = "Differences with 95% intervals."
    chart, axes = panels(title, len(levels), 1, size, alt, sharex=True)
    for ax, (level, rows) in zip(axes, levels, strict=True):
        is_biased = rows["method"].eq("crude") & bool(answer.adjust)
        labels = rows["method"].replace(METHODS) if answer.adjust else ["Difference in means"]
        scaled = rows[["effect", "low", "high"]] * (100 if effects.is_share else 1)
        intervals(ax, scaled, labels, np.where(is_biased, GREY, BLUE))
        ax.axvline(0, **BASELINE)
        words = comparison(answer, str(level), rows["reference"].iloc[0])
        ax.set_title(shorten(words, 70) if "rather than" in words else "")
    measure = "Change in percentage points" if effects.is_share else f"Change in average {outcome}"
    ax.set_xlabel(f"{measure}, with 95% intervals")
    return chart


def overlap(answer: Answer) -> Chart:
    """The chance of each level in an `answer`, among those who got it and those who did not."""
    chances = _effects(answer).propensities
    shown = chances.columns[1:] if chances.shape[1] == 2 else chances.columns
    title = "Overlap: could each row have had another level?"
    alt = "Histograms of the fitted chance of treatment, by the level received."
    chart, axes = panels(title, len(shown), 3, (8.5, 0.9 + 2.4 * math.ceil(len(shown) / 3)), alt)
    for ax, level in zip(axes, shown, strict=True):
        values, received = chances[level].to_numpy(), chances.index == level
        for who, colour, label in ((~received, GREY, "Did not"), (received, ORANGE, "Received it")):
            style = {"color": colour, "alpha": 0.45, "label": label, "element": "step"}
            bins = np.histogram_bin_edges(values, 40).tolist()
            sns.histplot(x=values[who], bins=bins, stat="proportion", ax=ax, **style)
        is_named = level == "1" and answer.treatment in answer.names
        name = answer.readable(answer.treatment) + ("" if is_named else f" = {level}")
        ax.set(title=shorten(name, 78 // min(len(shown), 3)), xlabel="Fitted chance", ylabel="")
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0].set_ylabel("Share of the group")
    axes[0].legend()
    return chart


def balance(answer: Answer) -> Chart:
    """How far apart an `answer`'s treatment groups are, before and after weighting."""
    table = _effects(answer).balance
    # Half the rows go to the gaps that remain, which are the ones that matter.
    remaining = table["after"].nlargest(MOST_TERMS // 2).index
    others = table["before"].drop(remaining).nlargest(MOST_TERMS // 2).index
    worst = table.loc[remaining.union(others)].sort_values("before", ascending=False)
    title = "Balance in means, tails and products, before and after weighting"
    title += f" ({len(worst)} of {len(table)} gaps)" if len(table) > len(worst) else ""
    alt = "Standardised differences for each covariate."
    chart, ax = figure(title, size=(8.5, 1.8 + 0.19 * len(worst)), alt=alt)
    rows = np.arange(len(worst))
    for when, colour in (("before", GREY), ("after", BLUE)):
        style = {"color": colour, "label": when.capitalize(), "clip_on": False, "legend": False}
        sns.scatterplot(x=worst[when].to_numpy(), y=rows, ax=ax, **style)
    ax.axvline(BALANCED, **BASELINE, label="Usual limit")
    ax.set_yticks(rows, [shorten(answer.readable(term)) for term in worst["term"]], fontsize=9)
    ax.set(xlim=(0, None), ylim=(len(worst) - 0.3, -0.7))
    ax.set_xlabel("Widest gap between levels, in standard deviations (lower is better)")
    chart.legend(loc="outside lower center", ncols=3)
    return chart


def sensitivity(answer: Answer) -> Chart:
    """The pairs of strengths at which a hidden confounder would explain an `answer` away."""
    robust = answer.estimates.query("method == 'doubly_robust'")
    title = "How strong a hidden confounder would have to be"
    alt = "Curves of the confounder's risk ratios with treatment and outcome."
    chart, ax = figure(title, size=(8.5, 3.8), alt=alt)
    top = max(4, 2.5 * robust["e_value"].max())
    colour = colours(robust["level"])
    for row in robust.itertuples():
        for e_value, style in ((row.e_value, "-"), (row.e_value_interval, ":")):
            ratio = e_value**2 / (2 * e_value - 1)
            x = ratio + np.geomspace(1e-4, top, 300)
            label = shorten(row.level) if style == "-" and len(robust) > 1 else None
            ax.plot(x, ratio * (x - 1) / (x - ratio), style, color=colour[row.level], label=label)
        ax.plot(row.e_value, row.e_value, "o", color=colour[row.level])
    ax.plot([], [], "-", color=GREY, label="Estimate falls to zero")
    ax.plot([], [], ":", color=GREY, label="Interval reaches zero")
    ax.set(xlim=(1, top), ylim=(1, top))
    ax.set(xlabel="Its risk ratio with the treatment", ylabel="Its risk ratio with the outcome")
    chart.legend(loc="outside right center")
    return chart


def _effects(answer: Answer) -> Effects:
    if answer.effects is None:
        raise InputError(f"There is no estimate to draw. {answer.verdict}")
    return answer.effects
