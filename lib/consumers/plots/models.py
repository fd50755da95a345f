"""Models side by side: metrics with intervals, calibration and learning curves."""

import itertools
import textwrap
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from lib import plots
from lib.consumers.evaluation import ERRORS, METRIC_NAMES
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


def _label(metric: str, prefix: str = "") -> str:
    better = "lower" if metric.endswith(ERRORS) else "higher"
    text = prefix + METRIC_NAMES.get(metric, metric.replace("_", " "))
    return f"{text[0].upper()}{text[1:]}\n({better} is better)"
