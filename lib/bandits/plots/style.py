"""A policy looks the same in every figure."""

import math
import textwrap
from typing import Any

from lib import plots

_COLOURS = {
    "random": plots.GREY,
    "thompson_sampling": plots.BLUE,
    "finite_horizon": plots.RED,
    "finite_horizon_cautious": plots.ORANGE,
    "kl_ucb": plots.GREEN,
    "ucb1": plots.PALETTE[9],
    "probability_matching": plots.SKY,
    "epsilon_greedy": plots.PINK,
    "decayed_epsilon_greedy": plots.PINK,
    "epsilon_first": plots.PALETTE[8],
    "ab_win": plots.PALETTE[8],
    "greedy": plots.PALETTE[7],
    "greedy_tie_breaker": plots.PALETTE[7],
    "propensity_smoothing": plots.PALETTE[6],
    "roulette_wheel": plots.PALETTE[6],
}
_DASHED = {"random", "decayed_epsilon_greedy", "ab_win", "greedy_tie_breaker", "roulette_wheel"}


def colour(policy: str) -> str:
    return _COLOURS.get(policy, "black")


def line(policy: str) -> dict[str, Any]:
    return {"color": colour(policy), "linestyle": "--" if policy in _DASHED else "-"}


def short(text: object, width: int = 40) -> str:
    label = " ".join(str(text).split())
    return label if len(label) <= width else f"{label[: width - 1]}…"


def panels(title: str, names: list[str], x: str, y: str, alt: str) -> tuple[plots.Chart, list[Any]]:
    """A small panel for each name, all on the same axes."""
    columns = min(len(names), 4)
    rows = math.ceil(len(names) / columns)
    size = (9.5, 1.3 + 1.65 * rows)
    chart, grid = plots.figure(
        title, rows, columns, size=size, alt=alt, squeeze=False, sharex=True, sharey=True
    )
    for i, axes in enumerate(grid.flat):
        if i < len(names):
            axes.set_title(textwrap.fill(short(names[i]), 26), fontsize=9.5)
            axes.tick_params(labelsize=8, labelbottom=i + columns >= len(names))
            axes.set_xlabel(x if i + columns >= len(names) else "", fontsize=9)
        else:
            axes.remove()
    chart.supylabel(y, fontsize=10)
    return chart, list(grid.flat)[: len(names)]
