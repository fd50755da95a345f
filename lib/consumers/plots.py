"""The consumer study's figures. Each takes DataFrames and returns a chart.

seaborn's import would add a tenth to a run of notebook 09, so figures that need it import it.
"""

import itertools
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter, StrMethodFormatter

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
INITIALS = ("auc", "f1", *ERRORS)
RAISES, LOWERS = plots.RED, plots.BLUE
MOST_ROWS, MOST_TICKS = 14, 11
POINTS = FuncFormatter(lambda value, _: f"{round(100 * value, 8):+g}" if value else "0")
REMOVALS = {
    "largest": ("Largest contributions, either sign", {"color": plots.GREEN}),
    "supporting": ("Largest in the prediction's direction", {"color": plots.PINK}),
    "latest": ("Latest events", {"color": plots.ORANGE}),
    "random": ("Random events", plots.BASELINE),
}
RANKING_COLOURS = [plots.BLUE, plots.ORANGE, plots.GREEN, plots.PINK]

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
    spare = [colour for colour in plots.PALETTE if colour not in taken]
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
    colours, rows = colours or model_colours(labels), -(-len(labels) // 4)
    columns = -(-len(labels) // rows)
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


def learning_curve(
    table: pd.DataFrame, title: str, colours: Names = None, names: Names = None
) -> Chart:
    """Draw test metrics against the amount of training data.

    Args:
        table: From `consumers.learning_curve`.
        title: The figure's title.
        colours: Each model's colour.
        names: Readable names of the models.
    """
    import seaborn as sns

    alt = "Test NLL and AUC of each model against the number of training examples."
    chart, panels = plots.figure(title, 1, 2, size=(8.5, 4.2), alt=alt, sharex=True)
    labels = model_labels(table["model"].unique(), names)
    colours = colours or model_colours(labels)
    palette = {label: colours[model] for model, label in labels.items()}
    label = table["model"].map(labels)
    lines = {"hue": label, "palette": palette, "style": label, "markers": True, "dashes": False}
    for axes, metric in zip(panels, ("nll", "auc"), strict=True):
        sns.lineplot(table, x="examples", y=metric, errorbar=None, ax=axes, **lines)
        axes.get_legend().remove()
        plots.log_axis(axes)
        axes.minorticks_off()
        axes.set(xlabel="Training examples", ylabel=_label(metric))
        axes.set_xticks(np.unique(table["examples"]))
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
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
    numbered = np.arange(0, states.shape[1], -(-states.shape[1] // 10))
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


def gains(table: pd.DataFrame, marked: float, title: str) -> Chart:
    """Draw the share of buyers reached against the share of the list contacted.

    Args:
        table: A backtest's `gains`. Its first ranking is the model's, which gets a 95% band.
        marked: The share contacted at which each ranking gets a dot.
        title: The figure's title.
    """
    alt = "Share of returning buyers reached against share of consumers contacted, best first."
    chart, axes = plots.figure(title, alt=alt)
    rankings = table.groupby("ranking", sort=False)
    for (ranking, own), colour in zip(rankings, RANKING_COLOURS, strict=False):
        point = own[own["contacted"] == marked]
        label = f"{ranking}: {point['reached'].item():.0%}"
        axes.plot("contacted", "reached", data=own, color=colour, label=label)
        axes.plot(marked, point["reached"], "o", color=colour)
        if colour == RANKING_COLOURS[0]:
            axes.fill_between("contacted", "low", "high", data=own, color=colour, alpha=0.15, lw=0)
    axes.plot([0, 1], [0, 1], label=f"at random: {marked:.0%}", **plots.BASELINE)
    axes.set(xlabel="Known consumers contacted", ylabel="Returning buyers reached")
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower right", title=f"Reached in the top {marked:.0%}", alignment="left")
    return chart


def buyer_levels(
    levels: pd.DataFrame, expected: float, likely: tuple[float, float], title: str
) -> Chart:
    """Draw expected and actual buyers in each backtest, and then the forecast.

    Args:
        levels: A backtest's `levels`. Rows without a date come from a saved model's own log.
        expected: The buyers expected in the coming period.
        likely: The low and high end of their range.
        title: The figure's title.
    """
    alt = "Bars of actual buyers in past periods, dots for the expected, and the forecast's range."
    chart, axes = plots.figure(title, size=(8.5, 3.2), alt=alt)
    past = levels[::-1].reset_index(drop=True)
    axes.bar(past.index, past["buyers"], 0.5, color="#D5D5D5", label="actual")
    axes.plot(past["expected"], "o", color=plots.BLUE, label="expected")
    reach = [[expected - likely[0]], [likely[1] - expected]]
    axes.errorbar(len(past), expected, reach, fmt="o", capsize=5, label="forecast, 90% range")
    labels = [
        "the model's\nown log" if pd.isna(days) else f"from {days:.3g} days\nbefore the end"
        for days in past["days_ago"]
    ]
    axes.set_xticks(range(len(past) + 1), [*labels, "the coming\nperiod"])
    axes.set(ylabel="Returning buyers", ylim=(0, None), xlim=(-0.5, len(past) + 0.5))
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.grid(False, axis="x")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
    return chart


def basket(series: pd.DataFrame, items: pd.DataFrame, title: str) -> Chart:
    """Draw one consumer's `series` beside the same `items` of `next_purchases`, with a `title`."""
    alt = "Each item's past purchases as dots, and its chance in the coming period as a bar."
    size = (8.5, 1.7 + 0.22 * len(items))
    chart, (past, coming) = plots.figure(
        title, 1, 2, size=size, alt=alt, sharey=True, width_ratios=(3, 2)
    )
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
    coming.xaxis.set(
        major_locator=MaxNLocator(4, steps=[1, 2, 5], min_n_ticks=2),
        major_formatter=StrMethodFormatter("{x:.0%}"),
    )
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
