"""Draw causal graphs, and an answer's estimates and weights."""

import itertools
import textwrap
from collections.abc import Mapping, Sequence

import networkx as nx
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes

from lib.causal._engine.wording import BALANCED, METHODS, comparison
from lib.causal.estimators import Effects
from lib.causal.question import Answer
from lib.errors import InputError
from lib.plots import (
    BASELINE,
    BLUE,
    GREEN,
    GREY,
    ORANGE,
    RED,
    Chart,
    figure,
    intervals,
    panels,
    shorten,
)

MOST_BOXES = 24
MOST_NAMES_IN_A_BOX = 12
Positions = dict[str, np.ndarray]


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
    levels = chances.columns[1:] if chances.shape[1] == 2 else chances.columns
    title = "Overlap: could each row have had another level?"
    alt = "Histograms of the fitted chance of treatment, by the level received."
    chart, grid = panels(title, len(levels), 3, (8.5, 1.2 + 2.4 * np.ceil(len(levels) / 3)), alt)
    for axes, level in zip(grid, levels, strict=True):
        values, received = chances[level].to_numpy(), chances.index == level
        bins = np.histogram_bin_edges(values, 40)
        look = {"bins": bins, "stat": "proportion", "element": "step", "alpha": 0.45, "ax": axes}
        sns.histplot(x=values[~received], color=GREY, label="Did not", **look)
        sns.histplot(x=values[received], color=ORANGE, label="Received it", **look)
        is_named = level == "1" and answer.treatment in answer.names
        name = answer.readable(answer.treatment) + ("" if is_named else f" = {level}")
        axes.set(title=shorten(name, 78 // min(len(levels), 3)), xlabel="Fitted chance", ylabel="")
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.10g}%")
    grid[0].set_ylabel("Share of the group")
    chart.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return chart


def balance(answer: Answer) -> Chart:
    """The ten widest gaps that an `answer`'s weights leave, and the ten widest others before."""
    gaps = _effects(answer).balance
    remaining = gaps["after"].nlargest(10).index
    others = gaps["before"].drop(remaining).nlargest(10).index
    worst = gaps.loc[remaining.union(others)].sort_values("before", ascending=False)
    title = "Balance in means, tails and products, before and after weighting"
    title += f" ({len(worst)} of {len(gaps)} gaps)" if len(gaps) > len(worst) else ""
    alt = "Standardised differences for each covariate."
    chart, axes = figure(title, size=(8.5, 1.8 + 0.19 * len(worst)), alt=alt)
    rows, look = np.arange(len(worst)), {"clip_on": False, "legend": False, "ax": axes}
    sns.scatterplot(x=worst["before"], y=rows, color=GREY, label="Before", **look)
    sns.scatterplot(x=worst["after"], y=rows, color=BLUE, label="After", **look)
    axes.axvline(BALANCED, **BASELINE, label="Usual limit")
    axes.set_yticks(rows, [shorten(answer.readable(term)) for term in worst["term"]], fontsize=9)
    axes.set(xlim=(0, None), ylim=(len(worst) - 0.3, -0.7))
    axes.set_xlabel("Widest gap between levels, in standard deviations (lower is better)")
    chart.legend(loc="outside lower center", ncols=3)
    return chart


def _effects(answer: Answer) -> Effects:
    if answer.effects is None:
        raise InputError(f"There is no estimate to draw. {answer.verdict}")
    return answer.effects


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
        """How closely arrows pass by other nodes, and less so how steep they are."""
        start, step = at[ends[:, 0]], at[ends[:, 1]] - at[ends[:, 0]]
        along = (at[:, 0] - start[:, :1]) / step[:, :1]
        gaps = np.abs(start[:, 1:] + along * step[:, 1:] - at[:, 1]) / slots[1]
        crossed = ((along > 0) & (along < 1)) * np.maximum(0, 1 - gaps) ** 2
        return 20 * crossed.sum() + (step[:, 1] ** 2).sum()

    for _, node, y in itertools.product(range(3), range(len(nodes)), slots):
        # Move the node to height y, and whichever is there to its old place.
        swapped = places.copy()
        swapped[(places == (places[node, 0], y)).all(axis=1), 1] = places[node, 1]
        swapped[node, 1] = y
        places = min(places, swapped, key=clutter)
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
