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
        "\ufeff# my graph\nU -> A  # the old get more, so -> Y\n# Y -> U\nU -> Y // too\nA -> Y",
        'U -> A [pos="0.3,0.7; 1"]\nU [pos="0,1"]\nU -> Y /* a\nnote */; A -> Y [weight=2]',
        'dag {\nbb="0,0,1,1"\nA [exposure,pos="1,1"]\nY [outcome]\nU\nU -> A\nU -> Y\nA -> Y\n}',
        "dag{ U -> { A Y } Y <- A }",
        'dag G { {U; A} -> Y; // note\n A <- U [pos="1,2"] }',
        "digraph {U -> A; U -> Y; A -> Y;}",
        'digraph { U -> {A, "Y"}; A -> Y [label="{a, b}", color=red] }',
        'strict digraph "my graph" { rankdir=LR node [shape=box] "U" -> {A Y} A:e -> Y:w }',
        '// x\ndigraph G { subgraph cluster_0 { U -> A -> Y [label="a -> b"] } Y -> U [dir=back] }',
        "digraph { U -> A; A -> U [style=invis]; edge [dir=back]; Y -> {U A} }",
    ],
)
def test_spellings_of_one_graph(text):
    assert edges(text) == {("U", "A"), ("U", "Y"), ("A", "Y")}


@pytest.mark.parametrize("mark", ["(U)", "[U]", "U [unmeasured]", "U (latent)"])
def test_one_mark_makes_a_node_unmeasured_everywhere(mark):
    for text in (f"{mark} -> A; U -> Y", f"U -> A, Y; {mark}"):
        assert dict(causal.parse_graph(text).nodes("measured")) == {"U": 0, "A": 1, "Y": 1}


@pytest.mark.parametrize(
    "text",
    [
        'dag { U [latent,pos="0,0"] U -> A U -> Y A -> Y }',
        "dag { U -> A -> Y <- U  U [unobserved] }",
        "digraph { U [latent]; U -> {A Y}; A -> Y }",
        'digraph { U [label="Intent", observed="no"]; U -> {A Y}; A -> Y }',
        "digraph { A -> Y; { node [latent=true]; U } U -> {A Y} }",
    ],
)
def test_dagitty_and_dot_mark_unmeasured_nodes(text):
    assert dict(causal.parse_graph(text).nodes("measured")) == {"U": 0, "A": 1, "Y": 1}


def test_a_column_is_not_taken_for_a_comment():
    text = "# of visits -> A, order #; A -> weight [kg]  # a comment"
    graph = causal.parse_graph(text, ["#", "# of visits", "order #"])
    assert set(graph) == {"# of visits", "A", "order #", "weight [kg]"}


def test_names_stay_as_written():
    text = '<b>x</b>, spend ($), "a; b -> c", 购买 -> e-mail sent'
    assert {a for a, _ in edges(text)} == {"<b>x</b>", "spend ($)", "a; b -> c", "购买"}


@pytest.mark.parametrize(
    "text", ["A <-> Y; A -> Y", "dag { A <-> Y A -> Y }", "digraph { A -> Y [dir=both]; A -> Y }"]
)
def test_a_double_arrow_is_a_hidden_common_cause(text):
    assert causal.adjustment_set(causal.parse_graph(text), "A", "Y") is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("A -> B; B -> C; C -> A", "cycle: A → B → C → A"),
        ("A -> A", "cycle: A → A"),
        ("A -> ; B -> C", "lacks a node"),
        ("A -> Y; L > A", "has no arrow"),
        ("A => Y", "not a node's name"),
        ("Z -> A, L -> Y", "two ways"),
        ("A -> Y # note; L -> A", "would hide arrows"),
        ("(U) (V) -> A", "not a node's name"),
        ('L -> A [pos="1,2"; A -> Y', "not a node's name"),
        ("A -> Y; L -> A [weight=2] Z", "not understood"),
        ("dag { A -> Y L -- A }", "not understood from '-- A"),
        ("dag { A -> Y L -> }", "not understood"),
        ("dag { A -> Y } L -> A", "must end with"),
        ("dag { A -> Y", "must end with"),
        ("dag { A -> Y S [selected] }", "selected"),
        ("dag { A -> Y U [latnet] }", "'latnet' on 'U' is not understood"),
        ("pdag { A -> Y }", "not every edge"),
        ("graph { A -- Y }", "not every edge"),
        ("digraph { A -> Y; L -- A }", "no direction"),
        ("digraph { A -> Y; L -> A [dir=none] }", "no direction"),
        ("digraph { A -> Y }\nL -> A", "Line 2 of the graph is not DOT"),
        ("digraph { A -> Y } digraph { L -> A }", "several graphs"),
        ("digraph " + "{" * 30 + "A -> Y" + "}" * 30, "nested"),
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
