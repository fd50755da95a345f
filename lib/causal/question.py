"""From a table and a graph to an effect, or to the reason why none can be given."""

import difflib
import re
from collections.abc import Sequence

import networkx as nx

from lib.causal import graphs
from lib.causal.answers import Answer
from lib.causal.estimators import estimate
from lib.causal.graph_text import parse_graph
from lib.errors import InputError, suggest
from lib.tables import Column, Source, column_names, read_table
from lib.tables.columns import plain

# Hernán and Robins' analysis: the effect of quitting smoking on weight gain.
NHEFS_CONFOUNDERS = "sex, race, age, education, smokeintensity, smokeyrs, exercise, active, wt71"
NHEFS_GRAPH = f"{NHEFS_CONFOUNDERS} -> qsmk, wt82_71; qsmk -> wt82_71"


def answer(
    data: Source = "nhefs",
    graph: str | None = None,
    treatment: str | None = None,
    outcome: str | None = None,
    *,
    reference: object = None,
    modifiers: Sequence[str] | None = None,
) -> Answer:
    """Find what to adjust for and estimate the effect. "nhefs" brings its own question."""
    if isinstance(data, str) and data.casefold() == "nhefs":
        from causaldata import nhefs  # slow to import

        data = nhefs.load_pandas().data
        if (graph, treatment, outcome, modifiers) == (None,) * 4:
            modifiers = ["smokeintensity"]
        graph, treatment, outcome = graph or NHEFS_GRAPH, treatment or "qsmk", outcome or "wt82_71"
    if graph is None or treatment is None or outcome is None:
        raise InputError(
            "Your own data needs graph, treatment and outcome, such as "
            "'age -> email, order; email -> order', 'email' and 'order'."
        )
    columns = [str(name) for name in column_names(data)]
    treatment, outcome = _column(treatment, columns), _column(outcome, columns)
    dag, notes = _match_to_columns(parse_graph(graph), columns)
    adjust = graphs.adjustment_set(dag, treatment, outcome)
    for name in (treatment, outcome):
        if not dag.nodes[name]["measured"]:
            raise InputError(f"The graph marks {name!r} as unmeasured. Remove its brackets.")
    if not nx.has_path(dag, treatment, outcome):
        notes.append(f"No arrows lead from {treatment} to {outcome}: the graph assumes no effect.")
    if adjust is None:
        path = graphs.open_path(dag, treatment, outcome)
        return Answer(dag, treatment, outcome, None, path, None, notes)
    wanted = {name: Column("auto", given=name) for name in (treatment, outcome, *adjust)}
    modifiers = modifiers and [_column(name, columns) for name in modifiers]
    effects = estimate(
        read_table(data, wanted),
        treatment,
        outcome,
        adjust,
        reference=reference,
        modifiers=modifiers,
    )
    return Answer(dag, treatment, outcome, adjust, None, effects, notes + effects.notes)


def _column(name: str | int, columns: list[str]) -> str:
    found = _find(str(name), columns)
    if found is None:
        raise InputError(f"The data has no column {name!r}. {suggest(name, columns)}")
    return found


def _find(name: str, columns: list[str]) -> str | None:
    alike = [column for column in columns if plain(column) == plain(name)]
    return name if name in alike else next(iter(alike), None)


def _match_to_columns(graph: nx.DiGraph, columns: list[str]) -> tuple[nx.DiGraph, list[str]]:
    """Give nodes their columns' spelling. A node with no column is unmeasured, or misspelt."""
    measured = [node for node, known in graph.nodes("measured") if known]
    found = {node: _find(node, columns) for node in measured}
    absent = [node for node in measured if found[node] is None]
    for node in absent:
        # Read as a new hidden variable, a typo would break a back-door path and bias the result.
        twin = _probable_spelling(node, [*columns, *graph])
        if twin is not None:
            raise InputError(
                f"The graph's node {node!r} is not a column of the data. Did you mean {twin!r}? "
                f"If it is an unmeasured variable, write it in brackets: ({node})."
            )
        graph.nodes[node]["measured"] = False
    graph = nx.relabel_nodes(graph, {node: name for node, name in found.items() if name})
    if not nx.is_directed_acyclic_graph(graph):
        raise InputError("The graph has a cycle once its nodes are spelt as the data's columns.")
    note = f"Taken as unmeasured, since the data has no such column: {', '.join(absent)}."
    return graph, [note] if absent else []


def _probable_spelling(node: str, names: list[str]) -> str | None:
    def likeness(name: str) -> float:
        a, b = plain(node), plain(name)
        if a != b and (len(a) < 3 or re.sub(r"\d", "", a) == re.sub(r"\d", "", b)):
            return 0  # U beside A, or hidden1 beside hidden2
        slips = sum(x != y for x, y in zip(a, b, strict=False))
        if len(a) == len(b) and (slips <= 1 or sorted(a) == sorted(b)):
            return 1
        return difflib.SequenceMatcher(None, a, b).ratio()

    nearest = max((name for name in names if name != node), key=likeness)
    return nearest if likeness(nearest) >= 0.75 else None
