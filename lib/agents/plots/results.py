"""Results over seeds."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from lib.agents.comparison import summarise
from lib.agents.plots.style import colour
from lib.plots import Chart, figure, log_axis

RULE = {"color": colour("rule"), "linestyle": (0, (3, 3)), "zorder": 3}
LABELS = {
    "score": "Score (sugar per step)",
    "good_share": "Share of good decisions",
    "accuracy": "Accuracy on held-out random decisions",
    "agreement": "Agreement with the previous network",
    "experience_steps": "Steps of random experience",
    "iteration": "Iteration",
    "step": "Step",
}


def side_by_side(runs: pd.DataFrame, title: str) -> Chart:
    """Each kind of agent's score and good share, with a row of panels for each world."""
    worlds = list(runs.groupby("world", sort=False))
    alt = "Bars of mean score and share of good decisions, with one dot per seed."
    size = (8.5, 0.7 + 1.9 * len(worlds))
    chart, grid = figure(title, len(worlds), 2, size=size, alt=alt, squeeze=False, sharey="row")
    for row, (world, rows) in zip(grid, worlds, strict=True):
        for axes, column in zip(row, ("score", "good_share"), strict=True):
            for name, values in rows.groupby("agents", sort=False)[column]:
                axes.barh(name, values.mean(), 0.7, color=colour(name), alpha=0.8)
                axes.plot(values, [name] * len(values), "o", color="black", markersize=2.5)
            axes.grid(False, axis="y")
            axes.set_xlabel(LABELS[column])
        row[0].invert_yaxis()
        row[0].set_title(str(world).replace("_", " ").capitalize())
    return chart


def trends(
    runs: pd.DataFrame, x: str, columns: list[str], title: str, rule: float | None = None
) -> Chart:
    """One panel per column: means with 95% bands, by kind of agent if `runs` names any."""
    alt = f"Lines of {' and '.join(LABELS[c].lower() for c in columns)} by {LABELS[x].lower()}."
    chart, grid = figure(
        title, 1, len(columns), size=(8.5, 3.6), alt=alt, squeeze=False, sharex=True
    )
    runs = runs if "agents" in runs else runs.assign(agents="network")
    for axes, column in zip(grid[0], columns, strict=True):
        for name, rows in runs.groupby("agents", sort=False):
            mean, low, high = summarise(rows, x, column).sort_index().T.to_numpy()
            places = np.sort(rows[x].unique())
            marker = "o" if len(places) < 20 else None
            look = RULE if name == "rule" else {"color": colour(name), "marker": marker}
            axes.plot(places, mean, markersize=4, label=name, **look)
            axes.fill_between(places, low, high, color=colour(name), alpha=0.15, linewidth=0)
        axes.set(xlabel=LABELS[x], ylabel=LABELS[column])
        if column != "score":
            axes.set_ylim(0, 1.04)
        elif rule is not None:
            axes.axhline(rule, label="rule", **RULE)
        if len(axes.lines) > 1:
            axes.legend()
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        if x == "experience_steps":
            log_axis(axes)
    return chart


def crowds(phases: Mapping[str, pd.DataFrame], title: str) -> Chart:
    """The sugar and the crowd on an agent's own patch, in each kind of agent's experience."""
    alt = "Histograms of the sugar and the number of agents on the deciding agent's patch."
    chart, grid = figure(title, 1, 2, size=(8.5, 3.6), alt=alt)
    names = {"sugar_here": "Sugar on the own patch", "agents_here": "Agents on the own patch"}
    for axes, (column, label) in zip(grid, names.items(), strict=True):
        top = int(max(states[column].max() for states in phases.values()))
        edges = np.arange(-0.5, top + 1.5 + top // 100, 1 + top // 100)
        for name, states in phases.items():
            shares = np.histogram(states[column], edges)[0] / len(states)
            axes.stairs(shares, edges, fill=True, color=colour(name), alpha=0.55, label=name)
        axes.set(xlabel=label, ylabel="Share of decisions (log scale)")
        log_axis(axes, "y")
        axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.10g}%")
    grid[0].legend(title="Agents", loc="upper left")
    return chart


def wealth(agents: pd.DataFrame, ginis: pd.Series, title: str) -> Chart:
    alt = "Histograms of wealth and Lorenz curves for each kind of agent."
    chart, (spread, lorenz) = figure(title, 1, 2, size=(8.5, 3.6), alt=alt)
    edges = np.histogram_bin_edges(agents["total_score"], 40)
    for name, values in agents.groupby("agents", sort=False)["total_score"]:
        shares = np.histogram(values, edges)[0] / len(values)
        spread.stairs(shares, edges, color=colour(name), linewidth=1.6)
        owned = np.append(0, np.sort(values).cumsum()) / (values.sum() or 1)
        label = f"{name}: Gini {ginis[name]:.2f}"
        lorenz.plot(np.linspace(0, 1, len(owned)), owned, color=colour(name), label=label)
    lorenz.plot([0, 1], [0, 1], color="black", linewidth=0.8, linestyle=":", label="all equal")
    spread.set(xlabel="Wealth (sugar gathered in all)", ylabel="Share of agents")
    lorenz.set(xlabel="Poorest share of agents", ylabel="Their share of all wealth")
    lorenz.legend()
    return chart
