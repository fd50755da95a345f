"""Read a causal graph from text such as `(U) -> A, Y; A -> Y`."""

import itertools
import re

import networkx as nx

from lib.errors import InputError

MAX_CHARACTERS = 100_000
MAX_NODES = 500

_ARROW = r"<-+>|↔|-+>|→|<-+|←"
_TOKEN = re.compile(rf'({_ARROW}|[;,\n])|((?:"[^"\n]*"|(?!{_ARROW})[^;,\n])+)')
_UNMEASURED = re.compile(
    r"\((.+)\)|\[(.+)\]|(.+?) ?[\[(](?:unmeasured|unobserved|hidden|latent)[\])]", re.IGNORECASE
)
_EXAMPLE = "Write it as in '(U) -> A, Y; A -> Y', with unusual names in double quotes."


def parse_graph(text: str) -> nx.DiGraph:
    """Build the graph. A node in brackets has `measured` False; `A <-> B` adds a hidden cause."""
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The graph must be text with at least one arrow. {_EXAMPLE}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The graph's text may have at most {MAX_CHARACTERS:,} characters.")
    graph = nx.DiGraph()
    tokens = [mark or name.strip() for mark, name in _TOKEN.findall(text) if mark or name.strip()]
    for is_break, statement in itertools.groupby(tokens, key=lambda token: token in (";", "\n")):
        if not is_break:
            _add_statement(graph, list(statement))
    if not graph.number_of_edges():
        raise InputError(f"The graph has no arrow. {_EXAMPLE}")
    if not nx.is_directed_acyclic_graph(graph):
        loop = [cause for cause, _ in nx.find_cycle(graph)]
        raise InputError(
            f"The graph has a cycle: {' → '.join([*loop, loop[0]])}. Remove one of these arrows, "
            "or split a variable into its earlier and its later value."
        )
    return graph


def _add_statement(graph: nx.DiGraph, tokens: list[str]) -> None:
    written = " ".join(tokens).replace(" ,", ",")
    arrows: list[str] = []
    groups: list[list[str]] = [[]]
    for token in tokens:
        if re.fullmatch(_ARROW, token):
            arrows.append(token)
            groups.append([])
        elif token != ",":
            groups[-1].append(_add_node(graph, token))
    if not all(groups):
        raise InputError(f"An arrow in {written!r} lacks a node at one end. {_EXAMPLE}")
    if not arrows and any(graph.nodes[node]["measured"] for node in groups[0]):
        raise InputError(f"{written!r} in the graph has no arrow. {_EXAMPLE}")
    if any(len(group) > 1 for group in groups[1:-1]):
        raise InputError(f"{written!r} can be read two ways. Separate statements with ';'.")
    for arrow, lefts, rights in zip(arrows, groups, groups[1:], strict=False):
        to_left, to_right = arrow[0] in "<←↔", arrow[-1] in ">→↔"
        for left, right in itertools.product(lefts, rights):
            if to_left and to_right:
                hidden = _add_node(graph, f"(cause of {left} and {right})")
                graph.add_edges_from([(hidden, left), (hidden, right)])
            else:
                graph.add_edge(*((left, right) if to_right else (right, left)))


def _add_node(graph: nx.DiGraph, token: str) -> str:
    mark = _UNMEASURED.fullmatch(token)
    name = next(filter(None, mark.groups())).strip() if mark else token
    if re.fullmatch(r'"[^"]+"', name):
        name = name[1:-1]
    elif not name or re.search(r"[{}]|--|=>|- >", name):
        raise InputError(f"{token!r} in the graph is not a node's name. {_EXAMPLE}")
    graph.add_node(name, measured=not mark and graph.nodes.get(name, {}).get("measured", True))
    if len(graph) > MAX_NODES:
        raise InputError(f"The graph may have at most {MAX_NODES} nodes.")
    return name
