import pytest

from lib import causal
from lib.errors import InputError
from tests.notebook_code import definitions

GRAPH = causal.parse_graph("(U) -> A, Y; A -> Y")
CHANCES = {"U": 0.5, "A": lambda U: 0.2 + 0.6 * U, "Y": lambda U, A: 0.1 + 0.5 * U + 0.1 * A}


def test_intervening_and_conditioning_match_hand_calculation():
    assert causal.chance(causal.joint(GRAPH, CHANCES, do={"A": 1}), "Y") == pytest.approx(0.45)
    assert causal.chance(causal.joint(GRAPH, CHANCES), "Y", {"A": 1}) == pytest.approx(0.6)


def test_sampling_the_cut_graph_gives_the_truncated_factorisation():
    exact = causal.joint(GRAPH, CHANCES, do={"A": 1}).set_index(list(GRAPH))["probability"]
    people = causal.sample(causal.cut(GRAPH, "A"), CHANCES | {"A": 1}, 100_000)
    assert exact.sum() == pytest.approx(1)
    assert people.value_counts(normalize=True).to_dict() == pytest.approx(exact.to_dict(), abs=6e-3)


def test_adjusting_for_the_confounder_recovers_the_effect():
    notebook = definitions("11")
    surrogate = causal.parse_graph("(U) -> L, A, Y; A -> Y")
    perfect, useless = (notebook.differences(surrogate, notebook.tracking(a)) for a in (1, 0.5))
    assert perfect == pytest.approx({"true effect": 0.1, "crude": 0.34, "adjusted for L": 0.1})
    assert useless["adjusted for L"] == pytest.approx(0.34)


def test_impossible_chances_are_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        causal.joint(GRAPH, CHANCES | {"A": lambda U: 0.5 + U})
