"""Draw whom a campaign moves, and what each policy earns."""

import math

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter, StrMethodFormatter

from lib.causal.advice import policy_name
from lib.causal.comparisons import EVERYONE
from lib.causal.trial import Trial
from lib.plots import BASELINE, BLUE, GREEN, GREY, ORANGE, Chart, figure, intervals, panels, shorten

MOST_COVARIATES = 6
COLOURS = {"likeliest_buyers": ORANGE, "most_persuadable": BLUE}


def policies(table: pd.DataFrame, note: str = "") -> Chart:
    """Each policy's held-out profit in a `table` of policies, with a `note` after the title."""
    title = f"Held-out profit by whom you contact{note}"
    alt = "Each policy's profit with its 95% interval."
    chart, ax = figure(title, size=(8.5, 1.4 + 0.4 * len(table)), alt=alt)
    shades = [COLOURS.get(policy, GREY) for policy in table.index]
    intervals(ax, 1000 * table[["profit", "low", "high"]], map(policy_name, table.index), shades)
    ax.axvline(0, **BASELINE)
    chosen = int(table["recommended"].argmax())
    ax.get_yticklabels()[chosen].set_fontweight("bold")
    at = (1000 * table["profit"].iloc[chosen], chosen)
    ax.annotate("recommended", at, (0, 6), textcoords="offset points", ha="center", fontsize=9)
    ax.margins(x=0.1)
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    ax.set_xlabel("Profit per 1,000 customers against contacting nobody, with 95% intervals")
    return chart


def group_effects(trial: Trial, effects: pd.DataFrame, note: str = "") -> Chart:
    """The `effects` of a `trial`'s offers by group, with a `note` after the title."""
    contrasts = effects["contrast"].abs().groupby(effects["covariate"]).max().drop("")
    shown = effects[effects["covariate"].isin(["", *contrasts.nlargest(MOST_COVARIATES).index])]
    is_share, n_groups = trial.y.isin([0, 1]).all(), len(shown) // len(trial.offers)
    title = f"Effect on {shorten(trial.outcome)} by group of customers{note}"
    title += f", for the {MOST_COVARIATES} most telling covariates" * (len(shown) < len(effects))
    alt = "Effects with intervals that allow for the search."
    height = 0.7 + 0.21 * n_groups
    chart, axes = _per_offer(trial, title, height, alt, sharex=True)
    for ax, (level, rows) in zip(axes, shown.groupby("level", sort=False), strict=True):
        scaled = rows[["effect", "low", "high"]] * (100 if is_share else 1)
        shades = np.select([rows["group"] == EVERYONE, rows["differs"]], ["black", GREEN], GREY)
        intervals(ax, scaled, rows["group"].replace(EVERYONE, "All customers"), shades)
        ax.axvline(0, **BASELINE)
        ax.axvline(scaled["effect"].iloc[0], color="black", linewidth=0.6)
        ax.set_title(shorten(level, 25))
    measure = "Change in percentage points" if is_share else "Change in the average"
    key = ". Green: clearly differs from the other customers" * bool(shown["differs"].any())
    chart.supxlabel(f"{measure}, with joint 95% intervals{key}", fontsize=10)
    return chart


def qini(trial: Trial, curves: pd.DataFrame, note: str = "") -> Chart:
    """Qini `curves` (level, ranking, share, gain) of a `trial`, with a `note` after the title."""
    title = f"Qini curves on held-out customers{note}"
    alt = "What contact adds as more customers are contacted, in the order of each ranking."
    chart, axes = _per_offer(trial, title, 3.1, alt)
    for ax, (level, rows) in zip(axes, curves.groupby("level", sort=False), strict=True):
        for ranking, line in rows.groupby("ranking", sort=False):
            style = {"color": COLOURS.get(str(ranking), GREEN), "errorbar": None, "legend": False}
            label = f"{policy_name(str(ranking))} first"
            sns.lineplot(x=line["share"], y=1000 * line["gain"], label=label, ax=ax, **style)
        ax.plot([0, 1], [0, 1000 * line["gain"].iloc[-1]], **BASELINE, label="At random")
        ax.set(title=shorten(level, 25), xlabel="Share of customers contacted", ylabel="")
        ax.xaxis.set_major_formatter(PercentFormatter(1))
    axes[0].set_ylabel(f"Extra “{shorten(trial.outcome, 22)}”\nper 1,000 customers")
    chart.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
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


def _per_offer(
    trial: Trial, title: str, height: float, alt: str, sharex: bool = False
) -> tuple[Chart, list[Axes]]:
    size = 8.5, 0.9 + height * math.ceil(len(trial.offers) / 3)
    return panels(title, len(trial.offers), 3, size, alt, sharex=sharex, sharey=True)
