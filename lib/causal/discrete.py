"""Small models of yes/no variables, where every probability can be worked out exactly."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from lib.causal.graphs import require_nodes
from lib.errors import InputError

MAX_NODES = 20

# Each node's chance of being 1: a number, or a function of its parents, passed by name.
Chances = Mapping[str, float | Callable[..., Any]]


def joint(graph: nx.DiGraph, chances: Chances, do: Mapping[str, int] | None = None) -> pd.DataFrame:
    """Every state with its `probability`: the product of one factor per node.

    Args:
        graph: The variables and their parents.
        chances: Each node's chance of being 1: a number, or a function of its parents by name.
        do: Nodes to fix at 0 or 1. Their factors are left out: the truncated factorisation.
    """
    if len(graph) > MAX_NODES:
        raise InputError(f"An exact table may have at most {MAX_NODES} variables.")
    fixed = do or {}
    require_nodes(graph, *fixed)
    values = [[fixed[node]] if node in fixed else [0, 1] for node in graph]
    states = pd.DataFrame(itertools.product(*values), columns=list(graph))
    probability = np.ones(len(states))
    for node in graph:
        if node not in fixed:
            yes = _chance_of_yes(graph, chances, node, states)
            probability *= np.where(states[node], yes, 1 - yes)
    return states.assign(probability=probability)


def sample(graph: nx.DiGraph, chances: Chances, n: int, seed: int = 0) -> pd.DataFrame:
    """A table of `n` people drawn by `seed`, from a `graph` and `chances` as in `joint`."""
    random = np.random.default_rng(seed)
    people = pd.DataFrame(index=range(n))
    for node in nx.topological_sort(graph):
        people[node] = (random.random(n) < _chance_of_yes(graph, chances, node, people)).astype(int)
    return people[list(graph)]


def chance(states: pd.DataFrame, node: str, given: Mapping[str, int] | None = None) -> float:
    """The chance that `node` is 1 where `given` holds, in `states` from `joint` or `sample`."""
    for name, value in (given or {}).items():
        states = states[states[name] == value]
    return float(np.average(states[node], weights=states.get("probability")))


def _chance_of_yes(graph: nx.DiGraph, chances: Chances, node: str, states: pd.DataFrame) -> Any:
    if node not in chances:
        raise InputError(f"No chance is given for the node {node!r}.")
    rule = chances[node]
    parents = {parent: states[parent].to_numpy() for parent in graph.predecessors(node)}
    yes = rule(**parents) if callable(rule) else rule
    if not np.all((yes >= 0) & (yes <= 1)):
        raise InputError(f"The chance of {node!r} must lie between 0 and 1.")
    return yes
