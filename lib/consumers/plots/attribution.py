"""Contributions of events, sessions, actions and sequences, and the test of their ranking."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from lib import plots
from lib.plots import Chart

RAISES, LOWERS = plots.RED, plots.BLUE
MOST_ROWS, MOST_TICKS = 14, 11
POINTS = FuncFormatter(lambda value, _: f"{round(100 * value, 8):+g}" if value else "0")
REMOVALS = {
    "largest": ("Largest contributions, either sign", {"color": plots.GREEN}),
    "supporting": ("Largest in the prediction's direction", {"color": plots.PINK}),
    "latest": ("Latest events", {"color": plots.ORANGE}),
    "random": ("Random events", plots.BASELINE),
}


def event_contributions(events: pd.DataFrame, baseline: float, title: str) -> Chart:
    """Draw one history's `events` as dots, under their total from `baseline`, with a `title`."""
    value, x = events["contribution"].to_numpy(), np.arange(len(events))
    weights = events["contribution"].abs().groupby(events["action"].astype(str)).sum()
    names = list(weights.nlargest(MOST_ROWS).index)
    row = pd.Index(names).get_indexer(events["action"].astype(str))
    row[row < 0] = len(names)
    names += ["all other actions"] * (len(weights) > MOST_ROWS)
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
        ticks += [start] * int(ticks[-1] - start >= len(x) / MOST_TICKS)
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
    chart, axes = _rows(title, len(labels), "A bar for each session's contribution.")
    signs, rows = _signs(values), np.arange(len(values))
    style = {"palette": {RAISES: RAISES, LOWERS: LOWERS}, "saturation": 1, "legend": False}
    sns.barplot(x=values, y=rows, hue=signs, orient="y", native_scale=True, ax=axes, **style)
    axes.set_yticks(rows, labels)
    axes.set(xlabel="Contribution, in points of probability", ylim=(len(rows) - 0.4, -0.6))
    return chart


def action_contributions(actions: pd.DataFrame, title: str) -> Chart:
    """Draw `actions` from `Attribution.by_action()`, any `second_model` as ticks, and a `title`."""
    shown = actions.head(MOST_ROWS + 6)
    labels = [f"{plots.shorten(row.action)} ({row.events:,})" for row in shown.itertuples()]
    chart, axes = _rows(
        title, len(labels), "The mean contribution of each action, with its interval."
    )
    ends = shown[["contribution", "low", "high"]]
    plots.intervals(axes, ends, labels, _signs(shown["contribution"]))
    if "second_model" in shown:
        _ticks(chart, axes, shown["second_model"], "A second model, trained with another seed")
    axes.set_xlabel("Mean contribution of one event, in points of probability (95% interval)")
    axes.set_ylabel("Action (events)")
    return chart


def sequence_effects(sequences: pd.DataFrame, title: str) -> Chart:
    """Draw the largest of notebook 08's `sequences`, with a `title`."""
    shown = sequences.head(MOST_ROWS)
    labels = list(shown["sequence"])
    chart, axes = _rows(title, len(labels), "The effect of each short sequence, with its interval.")
    plots.intervals(axes, shown[["effect", "low", "high"]], labels, _signs(shown["effect"]))
    _ticks(chart, axes, shown["one_by_one"], "Sum of removing its events one at a time")
    axes.set_xlabel("With it minus without it, in points (95% interval)")
    return chart


def deletion(table: pd.DataFrame, title: str) -> Chart:
    """Draw the `table` of `consumers.deletion_test`, as moves and as ratios, with a `title`."""
    import seaborn as sns

    alt = "How far predictions move as events are removed in four different orders."
    chart, (moves, ratios) = plots.figure(title, 1, 2, size=(8.5, 4), alt=alt, sharex=True)
    for removed, rows in table.groupby("removed", sort=False):
        label, style = REMOVALS[str(removed)]
        line = {"x": rows["share"], "marker": "o", "legend": False, **style}
        sns.lineplot(y=100 * rows["move"], label=label, ax=moves, **line)
        sns.lineplot(y=rows["ratio"], ax=ratios, **line)
        ratios.fill_between(
            rows["share"], rows["low"], rows["high"], color=style["color"], alpha=0.2, lw=0
        )
    moves.set(ylabel="Mean move, in points of probability", ylim=(0, None))
    ratios.set(ylabel="Times the random move (95% interval)", ylim=(0, None))
    for axes in (moves, ratios):
        axes.set_xlabel("Share of each history removed")
        axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    chart.legend(loc="outside lower center", ncols=2)
    return chart


def _rows(title: str, n_rows: int, alt: str) -> tuple[Chart, Axes]:
    chart, axes = plots.figure(title, size=(8.5, 1.6 + 0.26 * n_rows), alt=alt)
    axes.axvline(0, **plots.BASELINE)
    axes.xaxis.set(major_locator=MaxNLocator(6, steps=[1, 2, 5, 10]), major_formatter=POINTS)
    return chart, axes


def _ticks(chart: Chart, axes: Axes, values: pd.Series, label: str) -> None:
    axes.plot(values, range(len(values)), "|", color="black", markersize=11, label=label)
    chart.legend(loc="outside lower right")


def _signs(values: Iterable[float]) -> list[str]:
    return [RAISES if value >= 0 else LOWERS for value in values]
