"""Pictures of a Sugarscape, and of what its agents have learned."""

import base64
import html
import io
from collections.abc import Mapping, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
from IPython.display import HTML
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.image import AxesImage
from PIL import Image

from lib.plots import Chart, figure

SUGAR = ListedColormap(mpl.colormaps["YlOrBr"](np.linspace(0, 0.65, 255)))
AGENT = (16, 24, 64)


def snapshots(sugar: np.ndarray, frames: Mapping[str, pd.DataFrame], title: str) -> Chart:
    """One map for each named table of agents' x and y."""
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
    """A looping GIF with one frame for each step in `paths`."""
    zoom = max(1, 350 // max(sugar.shape))
    ground = (254 * sugar / (sugar.max() or 1)).astype(np.uint8)
    palette = [*SUGAR(np.arange(255), bytes=True)[:, :3].ravel().tolist(), *AGENT]
    dot = np.pad(np.ones((zoom - 2, zoom - 2)), 1) if zoom > 3 else np.ones((zoom, zoom))
    frames = []
    for _, agents in paths.groupby("step"):
        taken = np.zeros(sugar.shape)
        taken[agents["x"], agents["y"]] = 1
        pixels = np.where(np.kron(taken, dot), 255, np.kron(ground, np.ones_like(dot)))
        frames.append(Image.fromarray(np.rot90(pixels).astype(np.uint8)))
        frames[-1].putpalette(palette)
    gif, waits = io.BytesIO(), [800, *[150] * (len(frames) - 1)]
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=waits, loop=0)
    data = base64.b64encode(gif.getvalue()).decode()
    return HTML(f'<img alt="{html.escape(alt)}" src="data:image/gif;base64,{data}">')


def rating_maps(moves: pd.DataFrame, networks: Sequence[str], title: str) -> Chart:
    """`moves` has sugar_north, agents_north, the true `break_even` and a rating per network."""
    alt = "Heat maps of a move's rating by the target's sugar and crowd, with the true boundary."
    chart, grid = figure(title, 1, len(networks), size=(8.5, 3.6), alt=alt, sharey=True)
    boundary = moves.groupby("agents_north")["break_even"].first()
    for axes, name in zip(grid, networks, strict=True):
        ratings = moves.pivot(index="agents_north", columns="sugar_north", values=name)
        mesh = axes.pcolormesh(
            ratings.columns, ratings.index, ratings, cmap="RdBu", vmin=-1, vmax=1
        )
        x, y = boundary.repeat(2), (boundary.index.to_numpy()[:, None] + [-0.5, 0.5]).ravel()
        axes.plot(x, y, color="black", linewidth=4.5, scalex=False)
        axes.plot(x, y, color="#F0E442", linewidth=2, scalex=False, label="True boundary")
        axes.set(title=name, xlabel="Sugar on the target patch", yticks=ratings.index)
        axes.set(xlim=(-0.5, ratings.columns.max() + 0.5), ylim=(-0.5, ratings.index.max() + 0.5))
        axes.grid(False)
    grid[0].set_ylabel("Agents on the target patch")
    grid[0].legend(loc="upper left", frameon=True)
    chart.colorbar(mesh, ax=grid, label="Rating of the move")
    return chart


def _draw_map(axes: Axes, sugar: np.ndarray) -> AxesImage:
    axes.set_axis_off()
    return axes.imshow(sugar.T, origin="lower", cmap=SUGAR, vmin=0, interpolation="nearest")
