"""Models side by side: metrics with intervals, calibration and learning curves."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lib import plots
from lib.plots import Chart

MODEL_COLOURS = {
    "base_rate": plots.GREY,
    "logistic_context": plots.PINK,
    "logistic": plots.ORANGE,
    "boosting": plots.RED,
    "event_rnn": plots.SKY,
    "session_rnn": plots.GREEN,
    "best_rnn": plots.BLUE,
}
METRIC_NAMES = {"nll": "NLL", "auc": "AUC", "average_precision": "average precision", "f1": "F1"}


def comparison(
    table: pd.DataFrame,
    title: str,
    reference: str | None = None,
    colours: Mapping[str, str] | None = None,
) -> Chart:
    """Draw `Evaluation.table()`, or with `reference` the differences from `against(reference)`."""
    metrics = [name for name in table if f"{name}_low" in table]
    colours = colours or _colours(table.index)
    alt = "A dot with a 95% interval for each model and metric."
    size = (8.5, 1.5 + 0.36 * len(table))
    chart, panels = plots.figure(
        title, 1, len(metrics), size=size, alt=alt, sharey=True, squeeze=False
    )
    for axes, metric in zip(panels[0], metrics, strict=True):
        for y, (model, row) in enumerate(table.iterrows()):
            ends = row[[f"{metric}_low", f"{metric}_high"]]
            axes.plot(ends, [y, y], color=colours[model], linewidth=2.2)
            axes.plot(row[metric], y, "o", color=colours[model])
        if reference:
            axes.axvline(0, **plots.BASELINE)
        axes.set_xlabel(_label(metric, f" minus that of {reference}" if reference else ""))
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    panels[0, 0].set_yticks(range(len(table)), table.index)
    panels[0, 0].set_ylim(len(table) - 0.5, -0.5)
    return chart


def calibration(table: pd.DataFrame, title: str, colours: Mapping[str, str] | None = None) -> Chart:
    """Draw `consumers.calibration`'s table, one panel per model."""
    models = list(table["model"].unique())
    colours, columns = colours or _colours(models), min(len(models), 5)
    rows = -(-len(models) // columns)
    alt = "Observed against predicted rates; a calibrated model follows the diagonal."
    size = (8.5, 1.1 + rows * min(3, 8.5 / columns))
    chart, panels = plots.figure(
        title, rows, columns, size=size, alt=alt, sharex=True, sharey=True, squeeze=False
    )
    for axes in panels.flat[len(models) :]:
        axes.remove()
    top = 1.08 * table[["predicted", "observed"]].to_numpy().max()
    for axes, model in zip(panels.flat, models, strict=False):
        own = table[table["model"] == model]
        axes.plot([0, top], [0, top], **plots.BASELINE)
        axes.plot(own["predicted"], own["observed"], "o-", color=colours[model], markersize=4)
        axes.set(title=model, xlim=(0, top), ylim=(0, top))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set(major_locator=MaxNLocator(3), major_formatter=PercentFormatter(1))
    chart.supxlabel("Predicted probability", fontsize="medium")
    chart.supylabel("Observed rate", fontsize="medium")
    return chart


def learning_curve(table: pd.DataFrame, title: str) -> Chart:
    """Draw `consumers.learning_curve`'s table."""
    alt = "Test NLL and AUC of each model against the number of training examples."
    chart, panels = plots.figure(title, 1, 2, size=(8.5, 3.6), alt=alt, sharex=True)
    colours, sizes = _colours(table["model"]), np.unique(table["examples"])
    for axes, metric in zip(panels, ("nll", "auc"), strict=True):
        for model, own in table.groupby("model", sort=False):
            axes.plot(own["examples"], own[metric], "o-", color=colours[model], label=model)
        plots.log_axis(axes)
        axes.minorticks_off()
        axes.set(xlabel="Training examples", ylabel=_label(metric), xticks=sizes)
    chart.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return chart


def _label(metric: str, suffix: str = "") -> str:
    better = "lower" if metric == "nll" else "higher"
    return f"{METRIC_NAMES.get(metric, metric)}{suffix}\n({better} is better)"


def _colours(models: Iterable[str]) -> dict[str, str]:
    names = list(models)
    return MODEL_COLOURS if set(names) <= set(MODEL_COLOURS) else plots.colours(names)
