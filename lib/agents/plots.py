"""The agent study's figures. A kind of agent has the same colour in all of them."""

import base64
import html
import io
from collections.abc import Iterable, Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage
from matplotlib.ticker import MaxNLocator, PercentFormatter
from PIL import Image

from lib.intervals import mean_with_margin
from lib.plots import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY, Chart, figure, log_axis

SUGAR = ListedColormap(mpl.colormaps["YlOrBr"](np.linspace(0, 0.65, 255)))
AGENT = (16, 24, 64)
COLOURS = {
    "random": GREY,
    "rule": ORANGE,
    "forest": GREEN,
    "the paper's rating": SKY,
    "one step": SKY,
    "one step, exact ties": GREY,
    "two steps": GREEN,
    "memory alone": RED,
    "three steps and memory": PINK,
    "people": "black",
    "selfish": RED,
    "conditional cooperator": ORANGE,
    "supervised": GREEN,
}
LABELS = {
    "score": "Score (sugar per step)",
    "good_share": "Share of good decisions",
    "accuracy": "Accuracy on held-out random decisions",
    "experience_steps": "Steps of random experience",
}


def palette(names: Iterable[str]) -> dict[str, str]:
    """A colour for each kind of agent in `names`. Any unlisted one is taken for the network."""
    return {name: COLOURS.get(name, BLUE) for name in dict.fromkeys(names)}


def by_kind(rows: pd.DataFrame) -> dict[str, Any]:
    """The arguments with which seaborn colours these `rows` by their `agents`."""
    return {"hue": "agents", "palette": palette(rows["agents"])}


def phases(iterative: bool = False) -> Chart:
    """The framework as a diagram. The loop back is drawn in full if `iterative`, else faintly."""
    alt = "Initialisation, experience, training and application, with a loop back to training."
    chart, axes = figure("The phases of the framework", size=(8.5, 2.9), alt=alt)
    axes.set(xlim=(-0.5, 3.5), ylim=(-1.4, 0.4))
    axes.set_axis_off()

    def box(x: float, y: float, text: str, colour: str) -> None:
        frame = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": colour}
        ink = GREY if colour == GREY else "black"
        axes.text(x, y, text, ha="center", va="center", color=ink, bbox=frame | {"linewidth": 2})

    def arrow(start: tuple[float, float], end: tuple[float, float], colour: str) -> None:
        axes.annotate("", end, start, arrowprops={"arrowstyle": "-|>", "color": colour, "lw": 1.5})

    steps = [
        "Initialisation\nsenses, actions\nand a score",
        "Experience\ndecide at random,\nnote each result",
        "Training\nlearn to predict\nthe result",
        "Application\ntake the action\nthat rates highest",
    ]
    for x, text in enumerate(steps):
        box(x, 0, text, BLUE)
        if x:
            arrow((x - 0.61, 0), (x - 0.39, 0), BLUE)
    loop = RED if iterative else GREY
    again = "Advanced experience (notebook 04)\nfollow the network, and evaluate one other action"
    box(2, -1.05, again, loop)
    arrow((2.12, -0.37), (2.12, -0.77), loop)
    arrow((1.88, -0.77), (1.88, -0.37), loop)
    axes.text(2.18, -0.57, "until the score settles", va="center", color=loop)
    return chart


def trends(
    runs: pd.DataFrame, x: str, columns: list[str], title: str, rule: float | None = None
) -> Chart:
    """Lines of means over seeds, with 95% bands.

    Args:
        runs: A row per seed and value of `x`, and per kind of agent if it has `agents`.
        x: The column along the horizontal axis.
        columns: One for each panel.
        title: The figure's title.
        rule: The score of the hand-written rule, to draw as a level line.
    """
    alt = f"Lines of {' and '.join(_label(c).lower() for c in columns)} by {_label(x).lower()}."
    chart, grid = figure(title, 1, len(columns), size=(8.5, 3.6), alt=alt, squeeze=False)
    runs = runs if "agents" in runs else runs.assign(agents="network")
    look = {"errorbar": _interval, "marker": "o" if runs[x].nunique() < 20 else None}
    for axes, column in zip(grid[0], columns, strict=True):
        sns.lineplot(runs, x=x, y=column, ax=axes, **by_kind(runs), **look, legend="full")
        axes.set(xlabel=_label(x), ylabel=_label(column))
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if column in ("good_share", "accuracy"):
            axes.set_ylim(0, 1.01)
            axes.yaxis.set_major_formatter(PercentFormatter(1))
        if column == "score" and rule is not None:
            axes.axhline(rule, label="rule", color=COLOURS["rule"], linestyle="--")
        legend = axes.legend()
        legend.set_visible(len(legend.texts) > 1)
        if x == "experience_steps":
            log_axis(axes)
    return chart


def snapshots(sugar: np.ndarray, frames: Mapping[str, pd.DataFrame], title: str) -> Chart:
    """Under a `title`, a map of `sugar` for each named table of agents' x and y in `frames`."""
    size = (8.5, min(4.2, 7.5 / len(frames) + 0.9))
    alt = f"Maps of sugar with agents as dots: {'; '.join(frames)}."
    chart, grid = figure(title, 1, len(frames), size=size, alt=alt, squeeze=False)
    for axes, (name, agents) in zip(grid[0], frames.items(), strict=True):
        image = _draw_map(axes, sugar)
        crowd = agents.groupby(["x", "y"]).size().reset_index(name="n")
        area = 6 * crowd["n"] / max(1, len(agents) / 400)
        axes.scatter(crowd["x"], crowd["y"], area, color=np.divide(AGENT, 255), linewidths=0)
        axes.set_title(name)
    chart.colorbar(image, ax=grid[0], label="Sugar", shrink=0.8)
    return chart


def landscape(sugar: np.ndarray, title: str) -> Chart:
    """Under a `title`, a map of `sugar` and a cut through its middle."""
    alt = "A map of sugar, and the amounts along a line through its middle."
    chart, (above, side) = figure(title, 1, 2, size=(8.5, 3.2), alt=alt, width_ratios=[1, 2])
    middle = sugar.shape[1] // 2
    _draw_map(above, sugar)
    above.axhline(middle, color="black", linewidth=0.8, linestyle="--")
    above.set_title("From above")
    side.stairs(sugar[:, middle], fill=True, color=SUGAR(0.7))
    side.set(title="Along the dashed line", xlabel="Patch, west to east", ylabel="Sugar")
    return chart


def animation(sugar: np.ndarray, paths: pd.DataFrame, alt: str) -> HTML:
    """A looping GIF of a map of `sugar`, with a frame per step in `paths` and the text `alt`."""
    zoom = max(1, 350 // max(sugar.shape))
    ground = (254 * sugar / (sugar.max() or 1)).astype(np.uint8)
    inks = [*SUGAR(np.arange(255), bytes=True)[:, :3].ravel().tolist(), *AGENT]
    dot = np.pad(np.ones((zoom - 2, zoom - 2)), 1) if zoom > 3 else np.ones((zoom, zoom))
    frames = []
    for _, agents in paths.groupby("step"):
        taken = np.zeros(sugar.shape)
        taken[agents["x"], agents["y"]] = 1
        pixels = np.where(np.kron(taken, dot), 255, np.kron(ground, np.ones_like(dot)))
        frames.append(Image.fromarray(np.rot90(pixels).astype(np.uint8)))
        frames[-1].putpalette(inks)
    gif, waits = io.BytesIO(), [800, *[150] * (len(frames) - 1)]
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=waits, loop=0)
    data = base64.b64encode(gif.getvalue()).decode()
    return HTML(f'<img alt="{html.escape(alt)}" src="data:image/gif;base64,{data}">')


def _draw_map(axes: Axes, sugar: np.ndarray) -> AxesImage:
    axes.set_axis_off()
    return axes.imshow(sugar.T, origin="lower", cmap=SUGAR, vmin=0, interpolation="nearest")


def _interval(values: pd.Series) -> tuple[float, float]:
    mean, reach = mean_with_margin(values)
    return mean - reach, mean + reach


def _label(column: str) -> str:
    return LABELS.get(column, column.replace("_", " ").capitalize())
