"""The consumer study's colours, and figures that notebooks share or that are too long for a cell.

seaborn's import would add a tenth to a run of notebook 09, so figures that need it import it.
"""

import itertools
import math
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from lib import plots
from lib.consumers.evaluation import ERRORS
from lib.consumers.models import MODEL_NAMES
from lib.plots import Chart

Names = Mapping[str, str] | None
MODEL_COLOURS = {
    "base_rate": plots.GREY,
    "logistic_context": plots.OLIVE,
    "logistic": plots.ORANGE,
    "boosting": plots.RED,
    "logistic_decayed": plots.PINK,
    "boosting_decayed": plots.WINE,
    "event_rnn": plots.SKY,
    "session_rnn": plots.GREEN,
    "best_rnn": plots.BLUE,
}
MORE_COLOURS = ["#CC6677", "#117733", "#DDCC77", "#AA4499"]  # from Paul Tol's muted palette
INITIALS = ("auc", "f1", *ERRORS)
RAISES, LOWERS = plots.RED, plots.BLUE
MOST_ROWS, MOST_TICKS = 14, 11
POINTS = FuncFormatter(lambda value, _: f"{round(100 * value, 8):+g}" if value else "0")

BASKET_COLOURS = {
    "frequency": plots.GREY,
    "decayed_frequency": plots.ORANGE,
    "boosting": plots.RED,
    "mlp": plots.PINK,
    "lstm": plots.SKY,
    "tcn": plots.GREEN,
    "stack": plots.BLUE,
}


def model_labels(models: Iterable[str], names: Names = None) -> dict[str, str]:
    """Each of the `models` as a table or an axis calls it, from `names` or else `MODEL_NAMES`."""
    readable = {**MODEL_NAMES, **(names or {})}
    texts = {model: str(readable.get(model, model)).removeprefix("the ") for model in models}
    return {model: text[:1].upper() + text[1:] for model, text in texts.items()}


def model_colours(models: Iterable[str]) -> dict[str, str]:
    """A colour for each of the `models`. The built-in ones always have the same."""
    order = list(dict.fromkeys(models))
    taken = {MODEL_COLOURS.get(model) for model in order}
    spare = [colour for colour in [*plots.PALETTE, *MORE_COLOURS] if colour not in taken]
    colours = itertools.cycle(spare)
    return {model: MODEL_COLOURS.get(model) or next(colours) for model in order}


def comparison(
    table: pd.DataFrame,
    title: str,
    reference: str | None = None,
    colours: Names = None,
    names: Names = None,
) -> Chart:
    """Draw a dot and an interval for each model and metric.

    Args:
        table: From `Evaluation.table()`, or from `Evaluation.against(reference)`.
        title: The figure's title.
        reference: The model that the differences are from, if they are differences.
        colours: Each model's colour.
        names: Readable names of the models.
    """
    metrics = [name for name in table if f"{name}_low" in table]
    colours = colours or model_colours(table.index)
    labels = model_labels([*table.index, reference or ""], names)
    alt = "A dot with a 95% interval for each model and metric."
    size = (8.5, 1.6 + 0.34 * len(table))
    chart, panels = plots.panels(title, len(metrics), len(metrics), size, alt, sharey=True)
    shades = [colours[model] for model in table.index]
    for axes, metric in zip(panels, metrics, strict=True):
        ends = table[[metric, f"{metric}_low", f"{metric}_high"]]
        plots.intervals(axes, ends, table.index.map(labels), shades)
        if reference:
            axes.axvline(0, label=labels[reference], **plots.BASELINE)
        axes.set_xlabel(_label(metric, "Difference in " if reference else ""))
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    if reference:
        chart.legend(*panels[0].get_legend_handles_labels(), loc="outside lower right")
    return chart


def calibration(
    table: pd.DataFrame, title: str, colours: Names = None, names: Names = None
) -> Chart:
    """Draw observed against predicted rates, one panel per model.

    Args:
        table: From `consumers.calibration`.
        title: The figure's title.
        colours: Each model's colour.
        names: Readable names of the models.
    """
    import seaborn as sns

    labels = model_labels(table["model"].unique(), names)
    colours, rows = colours or model_colours(labels), math.ceil(len(labels) / 4)
    columns = math.ceil(len(labels) / rows)
    alt = "Observed against predicted rates; a calibrated model follows the diagonal."
    size = (8.5, 0.9 + rows * min(3, 8 / columns))
    chart, panels = plots.panels(title, len(labels), columns, size, alt)
    top = 1.08 * table[["predicted", "observed"]].to_numpy().max()
    for axes, (model, label) in zip(panels, labels.items(), strict=True):
        axes.plot([0, top], [0, top], **plots.BASELINE)
        own = table[table["model"] == model]
        look = {"marker": "o", "markeredgewidth": 0, "markersize": 4.5, "color": colours[model]}
        sns.lineplot(own, x="predicted", y="observed", ax=axes, **look)
        axes.set_title(textwrap.fill(label, 76 // columns), fontsize=9.5)
        axes.set(xlim=(0, top), ylim=(0, top), xlabel="", ylabel="")
        axes.tick_params(labelsize=8.5)
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(PercentFormatter(1, decimals=None if top < 0.04 else 0))
    chart.supxlabel("Predicted probability", fontsize="medium")
    chart.supylabel("Observed rate", fontsize="medium")
    return chart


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
    numbered = np.arange(0, states.shape[1], math.ceil(states.shape[1] / 10))
    image = cells.imshow(states, aspect="auto", cmap="PuOr", vmin=-1, vmax=1)
    cells.set(xlabel="LSTM cell", xticks=numbered, xticklabels=numbered + 1)
    cells.tick_params(left=False, labelsize=8.5)
    cells.grid(False)
    chart.colorbar(image, label="Cell state (tanh)", ticks=[-1, 0, 1], aspect=35)
    return chart


def event_contributions(events: pd.DataFrame, baseline: float, title: str) -> Chart:
    """Draw one history's `events` as dots, under their total from `baseline`, with a `title`."""
    value, x = events["contribution"].to_numpy(), np.arange(len(events))
    weights = events["contribution"].abs().groupby(events["action"].astype(str)).sum()
    names = list(weights.nlargest(MOST_ROWS).index)
    row = pd.Index(names).get_indexer(events["action"].astype(str))
    row[row < 0] = len(names)
    if len(weights) > MOST_ROWS:
        names.append("all other actions")
    alt = "Each event's contribution by action, and their running total."
    heights = [1.5, 0.4 + 0.27 * len(names)]
    size = (9, 1.4 + sum(heights))
    chart, (top, dots) = plots.figure(
        title, 2, size=size, alt=alt, sharex=True, height_ratios=heights
    )

    running = baseline + np.append(0, np.cumsum(value))
    top.step(np.append(-1, x), running, where="post", color="black", linewidth=1.3)
    top.axhline(baseline, **plots.BASELINE, label=f"No history: {baseline:.1%}")
    top.plot(x[-1], running[-1], "o", color="black", label=f"Prediction: {running[-1]:.1%}")
    top.set_ylabel("Running total")
    top.yaxis.set_major_formatter(PercentFormatter(1))

    area = 3 + 170 * np.abs(value) / max(np.abs(value).max(), 1e-12)
    for side, colour, label in (
        (value >= 0, RAISES, "Raises it"),
        (value < 0, LOWERS, "Lowers it"),
    ):
        dots.scatter(x[side], row[side], area[side], colour, alpha=0.65, linewidths=0)
        top.plot([], [], "o", color=colour, label=label)
    dots.set_yticks(range(len(names)), [plots.shorten(name, 28) for name in names])
    dots.set(
        ylim=(len(names) - 0.4, -0.6), xlabel="Events in order; ticks give days before the visit"
    )
    sums = dots.secondary_yaxis("right")
    sums.set_ticks(range(len(names)), [f"{100 * total:+z.1f}" for total in np.bincount(row, value)])
    sums.set_ylabel("Sum, in points")

    starts = np.flatnonzero(np.diff(events["session"], prepend=0))
    bands = list(zip(starts - 0.5, np.diff(starts, append=len(x)), strict=True))[1::2]
    for axes in (top, dots):
        axes.broken_barh(
            bands, (0, 1), transform=axes.get_xaxis_transform(), color="#F1F1F1", zorder=0
        )
        axes.grid(False, axis="x")
    ticks = [starts[-1]]
    for start in starts[::-1]:
        if ticks[-1] - start >= len(x) / MOST_TICKS:
            ticks.append(start)
    dots.set_xticks(ticks, [f"{days:,.1f}" for days in events["days_before"].iloc[ticks]])
    chart.legend(loc="outside lower center", ncols=4)
    return chart


def session_contributions(sessions: pd.DataFrame, title: str) -> Chart:
    """Draw one history's `sessions` in order, or those that matter most, with a `title`."""
    import seaborn as sns

    shown = sessions.loc[sessions["contribution"].abs().nlargest(MOST_ROWS).index].sort_index()
    labels = [
        f"{row.days_before:,.1f} days before, {row.events:,} event{'s' * (row.events > 1)}, "
        f"led by {plots.shorten(row.main_action, 28)}"
        for row in shown.itertuples()
    ]
    values = list(shown["contribution"])
    if len(shown) < len(sessions):
        labels.append(f"all other sessions ({len(sessions) - len(shown):,})")
        values.append(sessions["contribution"].drop(shown.index).sum())
    chart, axes = points_figure(title, len(labels), "A bar for each session's contribution.")
    signs, rows = sign_colours(values), np.arange(len(values))
    style = {"palette": {RAISES: RAISES, LOWERS: LOWERS}, "saturation": 1, "legend": False}
    sns.barplot(x=values, y=rows, hue=signs, orient="y", native_scale=True, ax=axes, **style)
    axes.set_yticks(rows, labels)
    axes.set(xlabel="Contribution, in points of probability", ylim=(len(rows) - 0.4, -0.6))
    return chart


def points_figure(title: str, n_rows: int, alt: str) -> tuple[Chart, Axes]:
    """Start a figure of `n_rows` effects in points of probability, with a `title` and `alt`."""
    chart, axes = plots.figure(title, size=(8.5, 1.6 + 0.26 * n_rows), alt=alt)
    axes.axvline(0, **plots.BASELINE)
    axes.xaxis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]), major_formatter=POINTS)
    return chart, axes


def sign_colours(values: Iterable[float]) -> list[str]:
    """For each of the `values`, the colour of raising or of lowering the chance of an order."""
    return [RAISES if value >= 0 else LOWERS for value in values]


def basket(series: pd.DataFrame, items: pd.DataFrame, title: str) -> Chart:
    """Draw one consumer's `series` beside the same `items` of `next_purchases`, with a `title`."""
    alt = "Each item's past purchases as dots, and its chance in the coming period as a bar."
    layout: Any = {"size": (8.5, 1.7 + 0.22 * len(items)), "sharey": True, "width_ratios": (3, 2)}
    chart, (past, coming) = plots.figure(title, 1, 2, alt=alt, **layout)
    rows, columns = np.nonzero(series.to_numpy())
    past.plot(series.columns[columns], rows, "s", color="#333333", markersize=5)
    past.set(xlabel="Periods before the forecast", xlim=(series.columns[0] - 1, -0.2))
    past.set(title="Bought", ylim=(len(items) - 0.4, -0.6))
    past.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    names = items.get("item_name", items.get("category", pd.Series("", items.index)))
    labels = (names + " · ").where(names != "", "") + items["item"]
    past.set_yticks(range(len(items)), [plots.shorten(label, 42) for label in labels], fontsize=8)
    colours = np.where(items["in_basket"], BASKET_COLOURS["stack"], "#C8C8C8")
    coming.barh(range(len(items)), items["probability"], color=colours)
    coming.set(title="Predicted (blue: in the basket)", xlabel="Chance in the coming period")
    coming.set_xlim(0, max(0.05, 1.05 * items["probability"].max()))
    coming.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5], min_n_ticks=2))
    coming.xaxis.set_major_formatter("{x:.0%}")
    return chart


def _label(metric: str, prefix: str = "") -> str:
    better = "lower" if metric.endswith(ERRORS) else "higher"
    text = prefix + (metric.upper() if metric in INITIALS else metric.replace("_", " "))
    return f"{text[0].upper()}{text[1:]}\n({better} is better)"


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
