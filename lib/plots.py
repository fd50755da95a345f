"""The theme that every study's figures share."""

import base64
import io
import math
import textwrap
from collections.abc import Hashable, Iterable
from typing import Any, Literal

import matplotlib as mpl
import numpy as np
from matplotlib import font_manager, rcsetup, ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from noto_cjk_sans_otc import FONT_PATH
from numpy.typing import ArrayLike

# Okabe and Ito's colour-blind safe palette, extended from Paul Tol's muted one.
BLUE, ORANGE, GREEN = "#0072B2", "#E69F00", "#009E73"
RED, PINK, SKY = "#D55E00", "#CC79A7", "#56B4E9"
INDIGO, OLIVE, WINE, TEAL = "#332288", "#999933", "#882255", "#44AA99"
PALETTE = [BLUE, ORANGE, GREEN, RED, PINK, SKY, INDIGO, OLIVE, WINE, TEAL, "#000000"]
GREY = "#767676"
BASELINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 1.2}

# DejaVu has no Chinese, Japanese or Korean, and users' labels must appear as written.
_CJK_FAMILY = "Bundled Noto Sans CJK"
font_manager.fontManager.ttflist += [
    font_manager.FontEntry(str(FONT_PATH), name=_CJK_FAMILY, weight=weight, size="scalable")
    for weight in (400, 700)
]

mpl.rcParams.update(
    {
        "font.family": ["DejaVu Sans", _CJK_FAMILY],
        "font.size": 10,
        "text.parse_math": False,  # "$5 off $20" is an offer, not a formula
        "figure.titlesize": 12,
        "figure.titleweight": "bold",
        "axes.titlesize": 10.5,
        "axes.titlelocation": "left",
        "axes.prop_cycle": rcsetup.cycler(color=PALETTE),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "axes.axisbelow": True,
        "axes.grid": True,
        "axes.formatter.useoffset": False,
        "grid.color": "#ECECEC",
        "legend.frameon": False,
        "legend.fontsize": 9,
    }
)


class Chart(Figure):
    """A figure that shows itself once, with alt text, when it is a cell's last value."""

    alt = ""

    def png(self) -> bytes:
        """The figure as the bytes of a PNG file."""
        buffer = io.BytesIO()
        self.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
        return buffer.getvalue()

    def _ipython_display_(self) -> None:
        from IPython.display import display

        bundle = {"image/png": base64.b64encode(self.png()).decode(), "text/plain": self.alt}
        display(bundle, raw=True, metadata={"image/png": {"alt": self.alt}})


def figure(
    title: str,
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] = (8.5, 4.2),
    alt: str = "",
    **subplot_options: Any,
) -> tuple[Chart, Any]:
    """Start a titled figure.

    Args:
        title: What the figure shows.
        rows: How many panels it has from top to bottom.
        columns: How many from left to right.
        size: Its width and height in inches.
        alt: A description that follows the title for screen readers.
        subplot_options: Passed on to matplotlib's `subplots`, such as `sharey`.

    Returns:
        The figure, and its axes or an array of them.
    """
    chart = Chart(figsize=size, layout="constrained")
    chart.suptitle(_wrapped(title, int(size[0] * 9.5)), x=0.01, ha="left")
    chart.alt = f"{title}. {alt}".strip()
    return chart, chart.subplots(rows, columns, **subplot_options)


def panels(
    title: str, count: int, columns: int, size: tuple[float, float], alt: str, **options: Any
) -> tuple[Chart, list[Axes]]:
    """Start a figure of `count` panels, in rows of at most `columns`.

    The `title`, `size`, `alt` and `options` are those of `figure`.
    """
    shape = math.ceil(count / columns), min(count, columns)
    chart, grid = figure(title, *shape, size=size, alt=alt, squeeze=False, **options)
    for spare in grid.flat[count:]:
        spare.remove()
    return chart, list(grid.flat[:count])


def intervals(axes: Axes, table: ArrayLike, labels: Iterable[object], shades: Any) -> None:
    """Draw estimates as dots on their intervals, from the top down.

    Args:
        axes: Where to draw.
        table: A row of estimate, low and high for each.
        labels: Their names.
        shades: One colour, or one for each.
    """
    estimate, low, high = np.asarray(table, float).T
    rows = range(len(estimate))
    axes.hlines(rows, low, high, shades, linewidth=2)
    axes.scatter(estimate, rows, color=shades, zorder=3)
    axes.set_yticks(rows, [shorten(label, 60) for label in labels])
    axes.set_ylim(len(rows) - 0.4, -0.6)


def colours(names: Iterable[Hashable]) -> dict[Any, str]:
    """Give each of the distinct `names` a colour, in order of first appearance."""
    return {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(dict.fromkeys(names))}


def log_axis(axes: Axes, which: Literal["x", "y"] = "x") -> None:
    """Make one axis of `axes`, named by `which`, logarithmic, with tick labels in plain text."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:,.10g}"))
    axis.set_minor_formatter(ticker.NullFormatter())


def shorten(label: object, width: int = 40) -> str:
    """The `label` in at most `width` characters. Its end stays, to tell similar ones apart."""
    text, tail = " ".join(str(label).split()), width // 4
    return text if len(text) <= width else f"{text[: width - tail - 1]}…{text[-tail:]}"


def _wrapped(title: str, width: int) -> str:
    """Break a long title into lines of similar length."""
    n_lines = len(textwrap.wrap(title, width)) or 1
    return textwrap.fill(title, min(width, len(title) // n_lines + 12))
