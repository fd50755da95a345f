"""People and their models in the public goods game."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from lib.agents.plots.style import colour
from lib.agents.public_goods.game import TOKENS
from lib.plots import BASELINE, Chart, figure


def contributions(halves: pd.DataFrame, games: pd.DataFrame, title: str) -> Chart:
    """Each half of the cities beside the models in `games` that were held out from it."""
    alt = "Lines of mean contribution by period, for people and models, one panel per half."
    chart, grid = figure(title, 1, 2, size=(8.5, 4.6), alt=alt, sharey=True)
    for axes, half, other in zip(grid, halves, halves.columns[::-1], strict=True):
        axes.plot(halves[half], "o-", color="black", markersize=4, label="people", zorder=3)
        axes.plot(halves[other], **BASELINE, label="people in the other half")
        for name, rows in games[games["held_out"] == half].groupby("model", sort=False):
            means = rows.groupby("period")["contribution"].mean()
            axes.plot(means, color=colour(name), linewidth=2, label=str(name).replace("_", " "))
        axes.set(title=f"Half {half}, by models fitted to half {other}", xlabel="Period")
        axes.set_xticks(halves.index)
    grid[0].set(ylabel=f"Mean contribution (tokens of {TOKENS})", ylim=(-0.3, None))
    chart.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return chart


def player_means(decisions: Mapping[str, pd.DataFrame], title: str) -> Chart:
    alt = f"Histograms of each player's mean contribution: {', '.join(decisions)}."
    chart, grid = figure(title, 1, len(decisions), size=(8.5, 3), alt=alt, sharey=True)
    edges = np.linspace(0, TOKENS, 11)
    for axes, (name, rows) in zip(grid, decisions.items(), strict=True):
        means = rows.groupby("player")["contribution"].mean()
        axes.stairs(
            np.histogram(means, edges)[0] / len(means), edges, fill=True, color=colour(name)
        )
        axes.set_title(name.replace("_", "\n"))
    grid[0].set_ylabel("Share of players")
    chart.supxlabel("A player's mean contribution over the game (tokens)", fontsize=10)
    return chart
