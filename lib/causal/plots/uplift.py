"""Draw whom a campaign moves, and what each policy earns."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from lib.causal.comparisons import EVERYONE
from lib.causal.trial import Trial
from lib.plots import BASELINE, GREEN, GREY, Chart, intervals, panels, shorten

MOST_COVARIATES = 6


def group_effects(trial: Trial, effects: pd.DataFrame, note: str = "") -> Chart:
    """The `effects` of a `trial`'s offers by group, with a `note` after the title."""
    contrasts = effects["contrast"].abs().groupby(effects["covariate"]).max().drop("")
    shown = effects[effects["covariate"].isin(["", *contrasts.nlargest(MOST_COVARIATES).index])]
    is_share, n_groups = trial.y.isin([0, 1]).all(), len(shown) // len(trial.offers)
    title = f"Effect on {shorten(trial.outcome)} by group of customers{note}"
    title += f", for the {MOST_COVARIATES} most telling covariates" * (len(shown) < len(effects))
    alt = "Effects with intervals that allow for the search."
    height = 0.7 + 0.21 * n_groups
    chart, axes = per_offer(trial, title, height, alt, sharex=True)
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


def per_offer(
    trial: Trial, title: str, height: float, alt: str, sharex: bool = False
) -> tuple[Chart, list[Axes]]:
    """Start a figure with a panel of this `height` for each offer of the `trial`.

    The `title`, `alt` and `sharex` are as in `lib.plots.figure`.
    """
    size = 8.5, 0.9 + height * math.ceil(len(trial.offers) / 3)
    return panels(title, len(trial.offers), 3, size, alt, sharex=sharex, sharey=True)
