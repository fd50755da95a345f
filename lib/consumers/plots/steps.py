"""The paper's figures: a prediction along one history, and the average step of each action."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lib import plots
from lib.consumers.plots.models import MODEL_COLOURS
from lib.plots import Chart


def history(steps: pd.DataFrame, model: str, title: str) -> Chart:
    """Draw one example's `steps` from `consumers.follow`, in `model`'s colour, with a `title`."""
    alt = "Each row is a step: its actions, the probability after it and the cell states."
    labels = [_describe(step) for _, step in steps.iterrows()]
    lines = 1 + max(label.count("\n") for label in labels)
    size = (8.5, 1.7 + max(8, len(steps) * lines) * 0.18)
    chart, (line, cells) = plots.figure(
        title, 1, 2, size=size, alt=alt, sharey=True, width_ratios=[3, 1.5]
    )
    y, probability, change = np.arange(len(steps)), steps["probability"], steps["change"].fillna(0)
    line.plot(probability, y, color=plots.GREY, linewidth=1)
    for moved, marker in ((change >= 0, ">"), (change < 0, "<")):
        line.plot(probability[moved], y[moved], marker, color=MODEL_COLOURS[model], mec="black")
    line.set_yticks(y, labels, fontsize=8.5)
    line.set(xlabel="Chance of an order after the step", xlim=0)
    line.xaxis.set(
        major_locator=MaxNLocator(5, steps=[1, 2, 5, 10]), major_formatter=PercentFormatter(1)
    )
    states = np.tanh(steps.filter(like="cell_").to_numpy())
    numbered = np.arange(0, states.shape[1], -(-states.shape[1] // 10))
    image = cells.imshow(states, aspect="auto", cmap="PuOr", vmin=-1, vmax=1)
    cells.set(xlabel="LSTM cell", xticks=numbered, xticklabels=numbered + 1)
    cells.tick_params(left=False, labelsize=8.5)
    cells.grid(False)
    chart.colorbar(image, label="Cell state (tanh)", ticks=[-1, 0, 1], aspect=35)
    return chart


def _describe(step: pd.Series) -> str:
    gap = "first" if pd.isna(step["gap"]) else f"+{_duration(step['gap'].total_seconds())}"
    actions = ", ".join(map(plots.shorten, step["actions"]))
    if step["events"] == 1:
        return f"{actions}  ({gap})"
    listed = textwrap.fill(
        f"{step['events']:,} events: {actions}", 52, max_lines=2, placeholder=" …"
    )
    return f"{listed}  ({gap})"


def _duration(seconds: float) -> str:
    units = (("d", 86_400), ("h", 3600), ("min", 60))
    unit, size = next(((unit, size) for unit, size in units if seconds >= size), ("s", 1))
    return f"{seconds / size:.0f} {unit}"
