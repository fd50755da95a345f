"""The causal study's figures: graphs, estimates, the checks on them, and effects by group."""

import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from lib.causal._engine.wording import BALANCED, METHODS, comparison
from lib.causal.estimators import Effects
from lib.causal.question import Answer
from lib.causal.trial import Trial
from lib.causal.uplift import EVERYONE
from lib.errors import InputError
from lib.plots import (
    BASELINE,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    Chart,
    colours,
    figure,
    intervals,
    panels,
    shorten,
)

MOST_BOXES = 24
MOST_NAMES_IN_A_BOX = 12
Positions = dict[str, np.ndarray]
MOST_TERMS = 20
MOST_COVARIATES = 6


def graphs(title: str, panels: Mapping[str, nx.DiGraph], marked: Sequence[str] = ()) -> Chart:
    """Named `panels` under one `title`, with `marked` nodes coloured and hidden ones dashed."""
    arrows = (f"{k}: " + ", ".join(f"{a} to {b}" for a, b in g.edges) for k, g in panels.items())
    chart, axes = figure(title, 1, len(panels), size=(9, 2.9), alt=". ".join(arrows), squeeze=False)
    first = next(iter(panels.values()))
    for ax, (name, graph) in zip(axes[0], panels.items(), strict=True):
        # The same places in both panels make a removed arrow easy to spot.
        is_cut = set(graph) == set(first) and graph.edges <= first.edges
        _draw(ax, graph, _layout(first if is_cut else graph), dict.fromkeys(marked, ORANGE))
        ax.set_title(name, loc="center")
    return chart


def question(answer: Answer) -> Chart:
    """An `answer`'s graph, with what to adjust for, or with the path that stays open."""
    path = answer.open_path or []
    fills = dict.fromkeys(answer.adjust or [], GREEN) | {answer.treatment: ORANGE}
    fills[answer.outcome] = BLUE
    graph = _merge_alike(answer, fills, path)
    key = "Orange: treatment. Blue: outcome. Green: adjusted for. Dashed: unmeasured."
    if len(graph) > MOST_BOXES:
        near = nx.multi_source_dijkstra_path_length(
            graph.to_undirected(), [answer.treatment, answer.outcome, *path]
        )
        graph = graph.subgraph(list(near)[:MOST_BOXES])
        key += " Distant nodes are left out."
    treatment = answer.readable(answer.treatment)
    title = f"Adjusting for the green variables isolates the effect of {treatment}"
    if path:
        title = "The thick red path stays open, so adjustment cannot give the effect"
    elif not answer.adjust:
        title = "No back-door path is open, so no adjustment is needed"
    layers = list(nx.topological_generations(graph))
    lines = max(sum(2 + graph.nodes[n]["label"].count("\n") for n in layer) for layer in layers)
    size = (max(8.5, 1.3 * len(layers)), max(3.2, 1.4 + 0.26 * lines))
    chart, ax = figure(title, size=size, alt=key)
    _draw(ax, graph, _layout(graph), fills, path)
    ax.set_title(key, fontsize=9, color=GREY)
    return chart


def estimates(answer: Answer) -> Chart:
    """Each method's estimate and interval in an `answer`, for each level against the reference."""
    effects = _effects(answer)
    table, outcome = effects.estimates, shorten(answer.readable(effects.outcome))
    if not answer.adjust:  # the four methods are then one
        table = table[table["method"] == "crude"]
    levels = table.groupby("level", sort=False)
    title = f"Effect of {shorten(answer.readable(answer.treatment))} on {outcome}"
    title += ", where the levels overlap" if (table["population"] == "overlap").any() else ""
    size = (8.5, 1.1 + 0.5 * len(levels) + 0.28 * len(table))
    alt = "Differences with 95% intervals."
    chart, axes = panels(title, len(levels), 1, size, alt, sharex=True)
    for ax, (level, rows) in zip(axes, levels, strict=True):
        is_biased = rows["method"].eq("crude") & bool(answer.adjust)
        labels = rows["method"].replace(METHODS) if answer.adjust else ["Difference in means"]
        scaled = rows[["effect", "low", "high"]] * (100 if effects.is_share else 1)
        intervals(ax, scaled, labels, np.where(is_biased, GREY, BLUE))
        ax.axvline(0, **BASELINE)
        words = comparison(answer, str(level), rows["reference"].iloc[0])
        ax.set_title(shorten(words, 70) if "rather than" in words else "")
    measure = "Change in percentage points" if effects.is_share else f"Change in average {outcome}"
    ax.set_xlabel(f"{measure}, with 95% intervals")
    return chart


def overlap(answer: Answer) -> Chart:
    """The chance of each level in an `answer`, among those who got it and those who did not."""
    chances = _effects(answer).propensities
    shown = chances.columns[1:] if chances.shape[1] == 2 else chances.columns
    title = "Overlap: could each row have had another level?"
    alt = "Histograms of the fitted chance of treatment, by the level received."
    chart, axes = panels(title, len(shown), 3, (8.5, 0.9 + 2.4 * math.ceil(len(shown) / 3)), alt)
    for ax, level in zip(axes, shown, strict=True):
        values, received = chances[level].to_numpy(), chances.index == level
        for who, colour, label in ((~received, GREY, "Did not"), (received, ORANGE, "Received it")):
            style = {"color": colour, "alpha": 0.45, "label": label, "element": "step"}
            bins = np.histogram_bin_edges(values, 40).tolist()
            sns.histplot(x=values[who], bins=bins, stat="proportion", ax=ax, **style)
        is_named = level == "1" and answer.treatment in answer.names
        name = answer.readable(answer.treatment) + ("" if is_named else f" = {level}")
        ax.set(title=shorten(name, 78 // min(len(shown), 3)), xlabel="Fitted chance", ylabel="")
        ax.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes[0].set_ylabel("Share of the group")
    axes[0].legend()
    return chart


def balance(answer: Answer) -> Chart:
    """How far apart an `answer`'s treatment groups are, before and after weighting."""
    table = _effects(answer).balance
    # Half the rows go to the gaps that remain, which are the ones that matter.
    remaining = table["after"].nlargest(MOST_TERMS // 2).index
    others = table["before"].drop(remaining).nlargest(MOST_TERMS // 2).index
    worst = table.loc[remaining.union(others)].sort_values("before", ascending=False)
    title = "Balance in means, tails and products, before and after weighting"
    title += f" ({len(worst)} of {len(table)} gaps)" if len(table) > len(worst) else ""
    alt = "Standardised differences for each covariate."
    chart, ax = figure(title, size=(8.5, 1.8 + 0.19 * len(worst)), alt=alt)
    rows = np.arange(len(worst))
    for when, colour in (("before", GREY), ("after", BLUE)):
        style = {"color": colour, "label": when.capitalize(), "clip_on": False, "legend": False}
        sns.scatterplot(x=worst[when].to_numpy(), y=rows, ax=ax, **style)
    ax.axvline(BALANCED, **BASELINE, label="Usual limit")
    ax.set_yticks(rows, [shorten(answer.readable(term)) for term in worst["term"]], fontsize=9)
    ax.set(xlim=(0, None), ylim=(len(worst) - 0.3, -0.7))
    ax.set_xlabel("Widest gap between levels, in standard deviations (lower is better)")
    chart.legend(loc="outside lower center", ncols=3)
    return chart


def sensitivity(answer: Answer) -> Chart:
    """The pairs of strengths at which a hidden confounder would explain an `answer` away."""
    robust = answer.estimates.query("method == 'doubly_robust'")
    title = "How strong a hidden confounder would have to be"
    alt = "Curves of the confounder's risk ratios with treatment and outcome."
    chart, ax = figure(title, size=(8.5, 3.8), alt=alt)
    top = max(4, 2.5 * robust["e_value"].max())
    colour = colours(robust["level"])
    for row in robust.itertuples():
        for e_value, style in ((row.e_value, "-"), (row.e_value_interval, ":")):
            ratio = e_value**2 / (2 * e_value - 1)
            x = ratio + np.geomspace(1e-4, top, 300)
            label = shorten(row.level) if style == "-" and len(robust) > 1 else None
            ax.plot(x, ratio * (x - 1) / (x - ratio), style, color=colour[row.level], label=label)
        ax.plot(row.e_value, row.e_value, "o", color=colour[row.level])
    ax.plot([], [], "-", color=GREY, label="Estimate falls to zero")
    ax.plot([], [], ":", color=GREY, label="Interval reaches zero")
    ax.set(xlim=(1, top), ylim=(1, top))
    ax.set(xlabel="Its risk ratio with the treatment", ylabel="Its risk ratio with the outcome")
    chart.legend(loc="outside right center")
    return chart


def group_effects(trial: Trial, effects: pd.DataFrame, note: str = "") -> Chart:
    """The `effects` of a `trial`'s offers by group, with a `note` after the title."""
    contrasts = effects["contrast"].abs().groupby(effects["covariate"]).max().drop("")
    shown = effects[effects["covariate"].isin(["", *contrasts.nlargest(MOST_COVARIATES).index])]
    is_share, n_groups = trial.y.isin([0, 1]).all(), len(shown) // len(trial.offers)
    title = f"Effect on {shorten(trial.outcome)} by group of customers{note}"
    title += f", for the {MOST_COVARIATES} most telling covariates" * (len(shown) < len(effects))
    alt = "Effects with intervals that allow for the search."
    height = 0.7 + 0.21 * n_groups
    chart, axes = per_offer(trial, title, height, alt, sharex=True)
    for ax, (level, rows) in zip(axes, shown.groupby("level", sort=False), strict=True):
        scaled = rows[["effect", "low", "high"]] * (100 if is_share else 1)
        shades = np.select([rows["group"] == EVERYONE, rows["differs"]], ["black", GREEN], GREY)
        intervals(ax, scaled, rows["group"].replace(EVERYONE, "All customers"), shades)
        ax.axvline(0, **BASELINE)
        ax.axvline(scaled["effect"].iloc[0], color="black", linewidth=0.6)
        ax.set_title(shorten(level, 25))
    measure = "Change in percentage points" if is_share else "Change in the average"
    key = ". Green: clearly differs from the other customers" * bool(shown["differs"].any())
    chart.supxlabel(f"{measure}, with joint 95% intervals{key}", fontsize=10)
    return chart


def per_offer(
    trial: Trial, title: str, height: float, alt: str, sharex: bool = False
) -> tuple[Chart, list[Axes]]:
    """Start a figure with a panel of this `height` for each offer of the `trial`.

    The `title`, `alt` and `sharex` are as in `lib.plots.figure`.
    """
    size = 8.5, 0.9 + height * math.ceil(len(trial.offers) / 3)
    return panels(title, len(trial.offers), 3, size, alt, sharex=sharex, sharey=True)


def _merge_alike(answer: Answer, fills: Mapping[str, str], apart: list[str]) -> nx.DiGraph:
    """One box for nodes with the same arrows and the same role."""
    graph = answer.graph
    groups: dict[object, list[str]] = {}
    for node, measured in graph.nodes("measured"):
        arrows = frozenset(graph.predecessors(node)), frozenset(graph.successors(node))
        role = node if node in apart else fills.get(node)
        groups.setdefault((arrows, measured, role), []).append(node)
    merged = graph.copy()
    for names in groups.values():
        merged.remove_nodes_from(names[1:])
        shown = [textwrap.fill(answer.readable(n), 18, max_lines=3, placeholder="…") for n in names]
        if len(shown) > MOST_NAMES_IN_A_BOX:
            shown[MOST_NAMES_IN_A_BOX - 1 :] = [f"and {len(shown) - MOST_NAMES_IN_A_BOX + 1} more"]
        merged.nodes[names[0]]["label"] = "\n".join(shown)
    return merged


def _layout(graph: nx.DiGraph) -> Positions:
    """Columns by causal order; heights by a local search that keeps arrows clear of boxes."""
    layers = list(nx.topological_generations(graph))
    nodes = [node for layer in layers for node in layer]
    slots = np.linspace(0, 1, max(3, *map(len, layers)))
    places = np.array([(x, y) for x, layer in enumerate(layers) for y in slots[: len(layer)]])
    ends = np.array([(nodes.index(a), nodes.index(b)) for a, b in graph.edges], int).reshape(-1, 2)

    def clutter(at: np.ndarray) -> float:
        start, step = at[ends[:, 0]], at[ends[:, 1]] - at[ends[:, 0]]
        along = (at[:, 0] - start[:, :1]) / step[:, :1]
        gaps = np.abs(start[:, 1:] + along * step[:, 1:] - at[:, 1]) / slots[1]
        crossed = ((along > 0) & (along < 1)) * np.maximum(0, 1 - gaps) ** 2
        return 20 * crossed.sum() + (step[:, 1] ** 2).sum()

    for _, node, y in itertools.product(range(3), range(len(nodes)), slots):
        trial = places.copy()
        trial[(places == (places[node, 0], y)).all(axis=1), 1] = places[node, 1]
        trial[node, 1] = y
        places = min(places, trial, key=clutter)
    return dict(zip(nodes, places * (1, -1), strict=True))


def _draw(
    ax: Axes, graph: nx.DiGraph, at: Positions, fills: Mapping[str, str], path: Sequence[str] = ()
) -> None:
    boxes = {}
    for node, facts in graph.nodes(data=True):
        box = {
            "boxstyle": "round,pad=0.45",
            "facecolor": fills[node] + "44" if node in fills else "white",
            "edgecolor": GREY,
            "linestyle": "-" if facts.get("measured", True) else "--",
        }
        x, y = at[node]
        label = ax.text(
            x, y, facts.get("label", node), ha="center", va="center", bbox=box, zorder=2
        )
        boxes[node] = label.get_bbox_patch()
    on_path = {frozenset(pair) for pair in itertools.pairwise(path)}
    for cause, effect in graph.edges:
        is_open = frozenset((cause, effect)) in on_path
        style: dict[str, object] = {"arrowstyle": "-|>"}
        style |= {"patchA": boxes[cause], "patchB": boxes[effect]}
        style |= {"color": RED if is_open else "#444444", "linewidth": 2 if is_open else 1.1}
        ax.annotate("", tuple(at[effect]), tuple(at[cause]), arrowprops=style, zorder=3)
    low, high = np.min(list(at.values()), axis=0), np.max(list(at.values()), axis=0)
    tall = max(label.count("\n") for _, label in graph.nodes("label", "")) > 3
    room = (0.7 if tall else 0.2) * max(high[1] - low[1], 0.5)
    ax.set(xlim=(low[0] - 0.55, high[0] + 0.55), ylim=(low[1] - room, high[1] + room))
    ax.set_axis_off()


def _effects(answer: Answer) -> Effects:
    if answer.effects is None:
        raise InputError(f"There is no estimate to draw. {answer.verdict}")
    return answer.effects
