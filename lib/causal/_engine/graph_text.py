"""Read a causal graph from text such as `(U) -> A, Y; A -> Y`, or from dagitty or DOT."""

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import networkx as nx

from lib.errors import InputError

MAX_CHARACTERS = 100_000
MAX_NODES = 500
MAX_NESTING = 5  # pydot's time multiplies with each level of braces

_ARROW = r"<-+>|↔|-+>|→|<-+|←"
_QUOTED = r'"[^"\n]*"'
_COMMENT = r"(?:#|//)[^\n]*|/\*[\s\S]*?\*/"
_HIDDEN = "unmeasured|unobserved|hidden|latent"
_FLAGS = f"{_HIDDEN}|exposure|outcome|adjusted|selected"
_BRACKETS = rf'\[(?:{_QUOTED}|[^"\[\]])*\]'
# Brackets after a name hold attributes only if they look the part: `weight [kg]` is a name.
_ATTRIBUTES = rf"(?=\[\s*(?:\w+\s*=|(?:{_FLAGS})\s*[,;\]])){_BRACKETS}"
_NAME = rf"(?:{_QUOTED}|(?!{_ARROW}|{_ATTRIBUTES}|(?<=\s)#|//|/\*)[^;,\n])+"
_BRACKETED = re.compile(rf"\(([^()]+|{_QUOTED})\)|\[([^\[\]]+)\]|(.+?) ?\((?:{_HIDDEN})\)", re.I)
_EXAMPLE = "Write it as in '(U) -> A, Y; A -> Y', with unusual names in double quotes."

Attributes = Mapping[str, str]


def parse_graph(text: str, names: Iterable[str] = ()) -> nx.DiGraph:
    """Build a causal graph from arrows, from dagitty's `dag { }` or from DOT's `digraph { }`.

    Args:
        text: The graph. A node in brackets, or marked `[latent]`, is unmeasured, and `A <-> B`
            gives A and B an unmeasured common cause.
        names: Names, such as a table's columns, to take whole even where they hold a `#`.

    Returns:
        The graph. Each node says whether it is `measured`.
    """
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"The graph must be text with at least one arrow. {_EXAMPLE}")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"The graph's text may have at most {MAX_CHARACTERS:,} characters.")
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff")).replace("“", '"').replace("”", '"')
    code = re.sub(rf"({_QUOTED})|{_COMMENT}", r"\1", text).strip()
    opening = re.match(r"(?:strict\s+)?(\w+)[^{};>\n]*\s*\{", code, re.IGNORECASE)
    kind = opening[1].lower() if opening else ""
    graph = nx.DiGraph()
    if kind in ("graph", "pdag", "mag", "pag"):
        raise InputError(f"In a {kind!r} not every edge has a direction. Write a dag or a digraph.")
    if kind == "digraph":
        _read_dot(graph, text, code)
    else:
        for statement in _dagitty_statements(code) if kind == "dag" else _statements(text, names):
            _add_statement(graph, statement, declares=kind == "dag")
    if not graph.number_of_edges():
        raise InputError(f"The graph has no arrow. {_EXAMPLE}")
    if not nx.is_directed_acyclic_graph(graph):
        loop = [cause for cause, _ in nx.find_cycle(graph)]
        raise InputError(
            f"The graph has a cycle: {' → '.join([*loop, loop[0]])}. Remove one of these arrows, "
            "or split a variable into its earlier and its later value."
        )
    return graph


def _statements(text: str, names: Iterable[str]) -> Iterator[list[str]]:
    """The tokens between semicolons and line ends, without comments."""
    odd = [re.escape(name) for name in names if re.search(r"#|//|/\*|=", name)]
    any_odd = "|".join(odd) or "(?!)"  # which matches nothing
    whole = rf"(?:{any_odd})(?=[ \t]*(?:{_ARROW}|[;,\n]|$))"
    token = rf"[ \t]*(?:({whole})|({_COMMENT})|({_ARROW}|[;,\n]|{_ATTRIBUTES}|{_NAME}))"
    statement: list[str] = []
    for name, comment, other in re.findall(token, text + "\n", re.IGNORECASE):
        if statement and re.search(rf";.*(?:{_ARROW})", comment):
            raise InputError(f"The comment {comment!r} would hide arrows. End the line after it.")
        if name:
            statement.append(f'"{name}"')
        elif other in (";", "\n"):
            if statement:
                yield statement
            statement = []
        elif other.strip():
            statement.append(other.strip())


def _dagitty_statements(code: str) -> Iterator[list[str]]:
    """dagitty's statements as ours. Spaces part its names, and `{ A B }` is our `A, B`."""
    if not code.endswith("}"):
        raise InputError(f"The graph must end with '}}', not with {code[-20:]!r}.")
    body = code.partition("{")[2][:-1]
    name = rf"{_QUOTED}|[\w.]+"
    group = rf"(?:(?:{name})(?![\w.])|\{{(?:[\s,;]*+(?:{name})(?![\w.]))+[\s,;]*\}})"
    statement = rf"({group}(?:\s*(?:{_ARROW})\s*{group})*)\s*({_BRACKETS})?"
    for found in re.finditer(rf"\w+\s*=\s*(?:{name})|{statement}|([^\s;,].*)", body):
        if found[3]:
            raise InputError(f"The graph's text is not understood from {found[3][:40]!r} on.")
        if found[1]:
            yield [*re.findall(rf"{_ARROW}|{name}", found[1]), *filter(None, [found[2]])]


def _add_statement(graph: nx.DiGraph, tokens: list[str], declares: bool) -> None:
    """Add a chain of arrows between lists of nodes. If it `declares`, a node may stand alone."""
    written = " ".join(tokens).replace(" ,", ",")
    arrows: list[str] = []
    groups: list[list[str]] = [[]]
    attributes: Attributes = {}
    for before, token in itertools.pairwise(["", *tokens]):
        if re.fullmatch(_ARROW, token):
            arrows.append(token)
            groups.append([])
        elif groups[-1] and re.fullmatch(_BRACKETS if declares else _ATTRIBUTES, token, re.I):
            attributes = _in_lower_case(
                re.findall(rf"(\w+)(?:\s*=\s*({_QUOTED}|[^\s,;\]]+))?", token)
            )
            for node in groups[-1] if declares and not arrows else groups[-1][-1:]:
                _add_node(graph, node, attributes)
        elif groups[-1] and "," not in (before, token) and not declares:
            raise InputError(f"{token!r} after {before!r} is not understood. {_EXAMPLE}")
        elif token != ",":
            groups[-1].append(_add_written_node(graph, token))
    if not all(groups):
        raise InputError(f"An arrow in {written!r} lacks a node at one end. {_EXAMPLE}")
    marks_hidden = not any(graph.nodes[node]["measured"] for node in groups[0])
    if not (arrows or declares or attributes or marks_hidden):
        raise InputError(f"{written!r} in the graph has no arrow. {_EXAMPLE}")
    if not declares and any(len(group) > 1 for group in groups[1:-1]):
        raise InputError(f"{written!r} can be read two ways. Separate statements with ';'.")
    for arrow, lefts, rights in zip(arrows, groups, groups[1:], strict=False):
        to_left, to_right = arrow[0] in "<←↔", arrow[-1] in ">→↔"
        direction = "both" if to_left and to_right else "back" if to_left else "forward"
        _add_arrows(graph, lefts, rights, {"dir": direction, **attributes})


def _read_dot(graph: nx.DiGraph, text: str, code: str) -> None:
    from pydot.dot_parser import graphparser  # slow to import
    from pyparsing import ParseBaseException

    braces = re.findall("[{}]", re.sub(_QUOTED, "", code))
    if max(itertools.accumulate(1 if brace == "{" else -1 for brace in braces)) > MAX_NESTING:
        raise InputError(f"The graph's braces may be nested at most {MAX_NESTING} deep.")
    if "--" in re.sub(_QUOTED, "", code):
        raise InputError("An edge written '--' has no direction. Write '->' from cause to effect.")
    # Graphviz takes commas in a list such as {a, b}, and pydot does not.
    skipped, listed = rf"{_QUOTED}|{_COMMENT}", rf"\{{(?:{_QUOTED}|[\w.,\s])*\}}"
    text = re.sub(
        rf"({skipped})|{listed}",
        lambda found: found[1] or re.sub(rf"({_QUOTED})|,", r"\1 ", found[0]),
        text,
    )
    try:
        # pydot's own entry point prints its errors, and ignores text after the graph.
        drawings = graphparser.parse_string(text, parse_all=True)
    except ParseBaseException as error:
        raise InputError(
            f"Line {error.lineno} of the graph is not DOT: {error.line.strip()[:80]!r}. "
            "Put names with spaces or hyphens in double quotes, and write lists as {a b}."
        ) from None
    if len(drawings) > 1:
        raise InputError("The text holds several graphs. Give one.")
    _add_dot_block(graph, drawings[0].obj_dict, {"node": {}, "edge": {}, "graph": {}})


def _add_dot_block(graph: nx.DiGraph, block: Any, inherited: Mapping[str, Attributes]) -> list[str]:
    """Add what stands between a pair of braces, and return its nodes."""
    defaults, nodes = dict(inherited), []

    def add(part: Any, attributes: Attributes) -> list[str]:
        if not isinstance(part, str):
            return _add_dot_block(graph, part, defaults)
        name = re.split(r':(?=(?:[^"]*"[^"]*")*[^"]*$)', part)[0].strip('"')  # without its port
        if name not in graph:
            attributes = {**defaults["node"], **attributes}
        return [_add_node(graph, name, attributes)]

    parts = [
        p for key in ("nodes", "edges", "subgraphs") for same in block[key].values() for p in same
    ]
    for part in sorted(parts, key=lambda part: part["sequence"]):
        attributes = _in_lower_case(part["attributes"].items())
        if part["type"] == "edge":
            tails, heads = (add(end, {}) for end in part["points"])
            _add_arrows(graph, tails, heads, {**defaults["edge"], **attributes})
            nodes += tails + heads
        elif part["type"] == "node" and part["name"] in defaults:
            defaults[part["name"]] = {**defaults[part["name"]], **attributes}
        else:
            nodes += add(part["name"] if part["type"] == "node" else part, attributes)
    return list(dict.fromkeys(nodes))


def _in_lower_case(attributes: Iterable[tuple[str, Any]]) -> Attributes:
    return {key.lower(): str(value or "").strip('"').lower() for key, value in attributes}


def _add_written_node(graph: nx.DiGraph, token: str) -> str:
    mark = _BRACKETED.fullmatch(token)
    name = next(filter(None, mark.groups())).strip() if mark else token
    if re.fullmatch(r'"[^"]+"', name):
        name = name[1:-1]
    elif not name or re.search(r"[{}]|--|=>|- >|\w=\"|^[(\[].*[(\[]", name):
        raise InputError(f"{token!r} in the graph is not a node's name. {_EXAMPLE}")
    return _add_node(graph, name, {"latent": ""} if mark else {})


def _add_node(graph: nx.DiGraph, name: str, attributes: Attributes) -> str:
    flags = {key for key, value in attributes.items() if value in ("", "true", "yes", "1")}
    if "selected" in flags:
        raise InputError(f"The graph marks {name!r} as selected on, which is not supported.")
    for key, value in attributes.items():
        if not value and key not in ("label", *_FLAGS.split("|")):
            raise InputError(f"The mark {key!r} on {name!r} is not understood. Try [latent].")
    hidden = bool(flags & set(_HIDDEN.split("|"))) or attributes.get("observed") in ("no", "false")
    graph.add_node(name, measured=not hidden and graph.nodes.get(name, {}).get("measured", True))
    graph.nodes[name].update(dict.fromkeys(flags & {"exposure", "outcome"}, True))
    if len(graph) > MAX_NODES:
        raise InputError(f"The graph may have at most {MAX_NODES} nodes.")
    return name


def _add_arrows(graph: nx.DiGraph, lefts: list[str], rights: list[str], style: Attributes) -> None:
    direction = style.get("dir", "forward")
    is_headless = direction == "forward" and style.get("arrowhead") == "none"
    if direction not in ("forward", "back", "both") or is_headless:
        raise InputError(f"The edge from {lefts[0]!r} to {rights[0]!r} has no direction. Give one.")
    if "invis" in style.get("style", ""):
        return  # it only arranges the drawing
    for left, right in itertools.product(lefts, rights):
        if direction == "both":
            hidden = _add_node(graph, f"cause of {left} and {right}", {"latent": ""})
            graph.add_edges_from([(hidden, left), (hidden, right)])
        else:
            graph.add_edge(*((left, right) if direction == "forward" else (right, left)))
