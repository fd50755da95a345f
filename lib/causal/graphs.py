"""What a causal graph says: the result of an intervention, and what to adjust for."""

import itertools

import networkx as nx

from lib.errors import InputError, suggest


def cut(graph: nx.DiGraph, *nodes: str) -> nx.DiGraph:
    """The `graph` after intervening on these `nodes`: every arrow into them is removed."""
    require_nodes(graph, *nodes)
    after = graph.copy()
    after.remove_edges_from(list(graph.in_edges(nodes)))
    return after


def adjustment_set(graph: nx.DiGraph, treatment: str, outcome: str) -> list[str] | None:
    """What to adjust for, to learn the effect of `treatment` on `outcome` in this `graph`.

    Returns:
        A minimal set of measured variables that blocks every back-door path, or None.
    """
    allowed = set(eligible(graph, treatment, outcome))
    # Searching from the outcome favours its causes, which give the narrower intervals.
    found = nx.find_minimal_d_separator(
        back_doors(graph, treatment), outcome, treatment, restricted=allowed
    )
    return None if found is None else [node for node in graph if node in found]


def open_path(graph: nx.DiGraph, treatment: str, outcome: str) -> list[str] | None:
    """A shortest back-door path that stays open with every eligible variable adjusted for.

    If that set leaves a path open, so does any other.

    Returns:
        The nodes of the `graph` from `treatment` to `outcome`, or None if no path stays open.
    """
    held = set(eligible(graph, treatment, outcome))
    doors = back_doors(graph, treatment)
    opened = held.union(*(nx.ancestors(doors, node) for node in held))
    # A state is a node and whether the path came into it along an arrow.
    paths = {(treatment, False): [treatment]}
    queue = list(paths)
    for node, along in queue:
        path = paths[node, along]
        if node == outcome:
            return path
        may_climb = node in opened if along else node not in held
        steps = [(child, True) for child in doors.successors(node) if node not in held]
        steps += [(parent, False) for parent in doors.predecessors(node) if may_climb]
        for step in steps:
            if step not in paths:
                paths[step] = [*path, step[0]]
                queue.append(step)
    return None


def path_text(graph: nx.DiGraph, path: list[str]) -> str:
    """Write a `path` with its arrows in the `graph`, as in `A ← U → Y`."""
    steps = (f" {'→' if graph.has_edge(a, b) else '←'} {b}" for a, b in itertools.pairwise(path))
    return path[0] + "".join(steps)


def require_nodes(graph: nx.DiGraph, *nodes: str) -> None:
    """Refuse any of the `nodes` that the `graph` lacks."""
    for node in nodes:
        if node not in graph:
            raise InputError(f"The graph has no node {node!r}. {suggest(node, graph)}")


def eligible(graph: nx.DiGraph, treatment: str, outcome: str) -> list[str]:
    """The `graph`'s measured causes of `treatment` or `outcome`, less the treatment's effects."""
    require_nodes(graph, treatment, outcome)
    if treatment == outcome:
        raise InputError(f"treatment and outcome are both {treatment!r}. Name two variables.")
    causes = nx.ancestors(graph, treatment) | nx.ancestors(graph, outcome)
    causes -= nx.descendants(graph, treatment) | {treatment, outcome}
    return [node for node, known in graph.nodes("measured", True) if known and node in causes]


def back_doors(graph: nx.DiGraph, treatment: str) -> nx.DiGraph:
    """The `graph` without arrows out of the `treatment`, so that only back-door paths remain."""
    doors = graph.copy()
    doors.remove_edges_from(list(graph.out_edges(treatment)))
    return doors
