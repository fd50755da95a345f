import itertools

import networkx as nx
import numpy as np
import pytest

from lib import causal
from lib.errors import InputError


def edges(text):
    return set(causal.parse_graph(text).edges)


@pytest.mark.parametrize(
    "text",
    [
        "U -> A; U -> Y; A -> Y",
        "U->A,Y\nA-->Y;",
        "A <- U -> Y; A → Y",
        "U, A -> Y;\r\n U -> A",
        '"U" -> A -> Y; Y ← U',
    ],
)
def test_spellings_of_one_graph(text):
    assert edges(text) == {("U", "A"), ("U", "Y"), ("A", "Y")}


@pytest.mark.parametrize("mark", ["(U)", "[U]", "U [unmeasured]", "U (latent)"])
def test_one_mark_makes_a_node_unmeasured_everywhere(mark):
    for text in (f"{mark} -> A; U -> Y", f"U -> A, Y; {mark}"):
        assert dict(causal.parse_graph(text).nodes("measured")) == {"U": 0, "A": 1, "Y": 1}


def test_names_stay_as_written():
    text = '<b>x</b>, spend ($), "a; b -> c", 购买 -> e-mail sent'
    assert {a for a, _ in edges(text)} == {"<b>x</b>", "spend ($)", "a; b -> c", "购买"}


def test_a_double_arrow_is_a_hidden_common_cause():
    assert causal.adjustment_set(causal.parse_graph("A <-> Y; A -> Y"), "A", "Y") is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A -> B; B -> C; C -> A", "cycle: A → B → C → A"),
        ("A -> A", "cycle: A → A"),
        ("A -> ; B -> C", "lacks a node"),
        ("A -> Y; L > A", "has no arrow"),
        ("A => Y", "not a node's name"),
        ("Z -> A, L -> Y", "two ways"),
        ("", "at least one arrow"),
        ("; ".join(f"n{i} -> n{i + 1}" for i in range(600)), "at most 500"),
    ],
)
def test_bad_graphs_name_their_cause(text, message):
    with pytest.raises(InputError, match=message):
        causal.parse_graph(text)


def test_cut_removes_only_the_arrows_into_the_node():
    graph = causal.parse_graph("U -> A, Y; A -> Y")
    assert set(causal.cut(graph, "A").edges) == {("U", "Y"), ("A", "Y")}
    assert graph.has_edge("U", "A")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("L -> A, Y; A -> Y", ["L"]),
        ("(U) -> A, Y, L; A -> Y", None),
        ("A -> M -> Y", []),
        ("(U) -> A, L; (V) -> L, Y; A -> Y", []),
        ("(U) -> A, L; L -> Y; A -> Y", ["L"]),
        ("(U) -> A, M; A -> M -> Y", None),
        ("Y -> A", None),
    ],
)
def test_textbook_adjustment_sets(text, expected):
    assert causal.adjustment_set(causal.parse_graph(text), "A", "Y") == expected


def is_open(graph, path, held):
    for before, node, after in zip(path, path[1:], path[2:], strict=False):
        if graph.has_edge(before, node) and graph.has_edge(after, node):
            if not ({node} | nx.descendants(graph, node)) & held:
                return False
        elif node in held:
            return False
    return True


def is_valid(graph, treatment, outcome, held):
    """The general adjustment criterion, path by path. It allows more sets than the back door."""
    paths = list(nx.all_simple_paths(graph.to_undirected(), treatment, outcome))
    causal_paths = [path for path in paths if nx.is_path(graph, path)]
    mediators = {node for path in causal_paths for node in path[1:]}
    if held & mediators.union(*(nx.descendants(graph, node) for node in mediators)):
        return False
    return not any(is_open(graph, path, held) for path in paths if path not in causal_paths)


def test_adjustment_sets_agree_with_brute_force():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        graph = nx.DiGraph()
        for node in "abcdefg":
            causes = [cause for cause in graph if random.random() < 0.35]
            graph.add_node(node, measured=random.random() < 0.65)
            graph.add_edges_from((cause, node) for cause in causes)
        pair = sorted(map(str, random.choice(list(graph), 2, replace=False)))
        a, y = pair if random.random() < 0.9 else pair[::-1]
        measured = [n for n, known in graph.nodes("measured") if known and n not in (a, y)]
        subsets = [set(s) for k in range(6) for s in itertools.combinations(measured, k)]
        valid = [held for held in subsets if is_valid(graph, a, y, held)]

        found, path = causal.adjustment_set(graph, a, y), causal.open_path(graph, a, y)
        verdicts.append(None if found is None else len(found) > 0)
        assert (found is None) == (not valid) == (path is not None)
        if found is None:
            causes = (nx.ancestors(graph, a) | nx.ancestors(graph, y)) - nx.descendants(graph, a)
            assert nx.is_simple_path(graph.to_undirected(), path)
            assert (path[0], path[-1]) == (a, y) and graph.has_edge(path[1], a)
            assert is_open(graph, path, causes & set(measured))
        else:
            assert set(found) in valid
            assert not any(held < set(found) for held in valid)
    assert min(verdicts.count(kind) for kind in (None, True, False)) > 40
