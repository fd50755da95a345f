"""Figures for real campaigns: scenarios, offers and logs."""

import numpy as np
import pandas as pd
from matplotlib import colors, patches, ticker

from lib import plots
from lib.bandits.plots import style

MOST_OFFERS = 20
METHODS = {"observed": "s", "replay": "^", "snips": "o", "doubly_robust": "D"}


def scenario_map(scenarios: pd.DataFrame) -> plots.Chart:
    """Regret as a multiple of each scenario's lowest. A frame marks those that tie for it."""
    table = scenarios.pivot_table(["regret", "as_good"], "scenario", "policy", sort=False)
    regret = table["regret"].clip(lower=1e-9)
    multiple = regret.div(regret.min(axis=1), axis=0)
    multiple = multiple[np.log(multiple).mean().sort_values().index]
    winners = "; ".join(f"{row}: {name}" for row, name in multiple.idxmin(axis=1).items())
    title = "Which policy when: regret as a multiple of the scenario's best (lower is better)"
    chart, axes = plots.figure(
        title, size=(10, 2.3 + 0.36 * len(multiple)), alt=f"Best are {winners}."
    )
    axes.imshow(multiple, cmap="Greys", norm=colors.LogNorm(1, 8), aspect="auto")
    for (row, column), value in np.ndenumerate(multiple.to_numpy()):
        best = table["as_good"].loc[multiple.index[row], multiple.columns[column]] > 0
        text = f"{value:.1f}" if value < 100 else ">99"
        ink = {"color": "white" if value > 3.5 else "black", "weight": "bold" if best else "normal"}
        axes.text(column, row, text, ha="center", va="center", size=9, **ink)
        if best:
            corner = column - 0.44, row - 0.42
            axes.add_patch(
                patches.Rectangle(corner, 0.88, 0.84, fill=False, ec=plots.GREEN, lw=2.2)
            )
    labels = [style.short(name) for name in multiple.columns]
    axes.set_xticks(range(len(labels)), labels, rotation=35, ha="right", rotation_mode="anchor")
    axes.set_yticks(range(len(multiple)), multiple.index)
    axes.grid(visible=False)
    axes.spines[:].set_visible(False)
    return chart


def offer_rates(plan: pd.DataFrame) -> plots.Chart:
    """The likeliest winners: observed and shrunk rates, and the next traffic split."""
    top = plan.sort_values(["p_best", "rate"], ascending=False).head(MOST_OFFERS)
    which = "The offers" if len(top) == len(plan) else f"The {len(top)} likeliest winners"
    title, places = f"{which}: what is known, and how to split the next traffic", range(len(top))
    alt = "Click rates with intervals, and bars of each offer's share of the next traffic."
    size = (8.5, 1.9 + 0.28 * len(top))
    chart, (rates, split) = plots.figure(title, 1, 2, size=size, alt=alt, sharey=True)
    rates.hlines(places, top["low"], top["high"], color="black", lw=1)
    rates.plot(top["rate"], places, "o", color="black", label="shrunk, with 95% interval")
    rates.plot(top["observed"], places, "x", color=plots.GREY, label="observed")
    rates.set_yticks(places, [style.short(name) for name in top["offer"]])
    rates.set(xlabel="click rate", ylim=(len(top) - 0.4, -0.6))
    bars = split.barh(places, top["propensity"], 0.7, color=style.colour("probability_matching"))
    split.bar_label(bars, fmt="{:.1%}", padding=3, size=9)
    split.set(xlabel="share of the next traffic", xlim=(0, 1.2 * top["propensity"].max()))
    for axes in (rates, split):
        axes.xaxis.set(
            major_formatter=ticker.PercentFormatter(1), major_locator=ticker.MaxNLocator(5)
        )
    chart.legend(loc="outside lower center", ncols=2)
    return chart


def estimates(rows: pd.DataFrame, title: str) -> plots.Chart:
    """Off-policy estimates with their intervals, a panel per position."""
    positions, names = list(rows["position"].unique())[:4], list(rows["policy"].unique())
    alt = "Estimated reward per decision with 95% intervals, by policy and method."
    size = (9.5, 1.8 + 0.62 * len(names))
    chart, grid = plots.figure(
        title, 1, len(positions), size=size, alt=alt, squeeze=False, sharey=True
    )
    offsets, handles = dict(zip(METHODS, (0, -0.24, 0, 0.24), strict=True)), {}
    for axes, position in zip(grid.flat, positions, strict=True):
        own = rows[rows["position"] == position]
        for method, part in own.groupby("method", sort=False):
            y = part["policy"].map(names.index) + offsets[str(method)]
            axes.hlines(
                y, part["low"], part["high"], [style.colour(name) for name in part["policy"]]
            )
            marker = {"marker": METHODS[str(method)], "color": "black", "mfc": "white", "ls": ""}
            (handles[method],) = axes.plot(part["value"], y, **marker)
        if "truth" in own:
            truth = own.groupby("policy")["truth"].first().dropna()
            y = truth.index.map(names.index)
            handles["truth"] = axes.vlines(truth, y - 0.4, y + 0.4, **plots.BASELINE)
        axes.set(
            xlabel="reward per decision",
            title=f"Position {style.short(position, 20)}" * (position != "all"),
        )
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, prune="upper"))
    grid[0, 0].set_yticks(range(len(names)), [style.short(name) for name in names])
    grid[0, 0].set_ylim(len(names) - 0.5, -0.5)
    chart.legend(handles.values(), handles.keys(), loc="outside lower center", ncols=5)
    return chart
