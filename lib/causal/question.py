"""From a table and a graph to an effect, or to the reason why none can be given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import pandas as pd

from lib.causal import graphs
from lib.causal._engine import wording
from lib.causal._engine.coding import MAX_ROWS, without_unassigned
from lib.causal._engine.graph_text import parse_graph
from lib.causal.estimators import COLUMNS, Effects, estimate
from lib.errors import InputError, suggest
from lib.tables import PERSON, Column, Source, column_names, describe_set_aside, read_table
from lib.tables.columns import plain
from lib.tables.reading import REPEATS

# Hernán and Robins' analysis: the effect of quitting smoking on weight gain.
NHEFS_CONFOUNDERS = "sex, race, age, education, smokeintensity, smokeyrs, exercise, active, wt71"
NHEFS_GRAPH = f"{NHEFS_CONFOUNDERS} -> qsmk, wt82_71; qsmk -> wt82_71"
NHEFS_NAMES = {
    "qsmk": "quitting smoking",
    "wt82_71": "weight gained (kg)",
    "smokeintensity": "cigarettes a day",
    "smokeyrs": "years of smoking",
    "active": "daily activity",
    "wt71": "weight in 1971",
    "death": "death by 1992",
}


@dataclass(frozen=True)
class Answer:
    """An effect, or the path that rules one out.

    Attributes:
        graph: The causal graph, with nodes spelt as the table's columns.
        treatment: The column to intervene on.
        outcome: The column to move.
        adjust: The columns adjusted for, or None if no set will do.
        open_path: The back-door path that stays open, or None.
        effects: The estimates and the checks on them, or None.
        notes: Sentences on the columns and rows used.
        names: Readable names for columns, used in sentences and figures.
    """

    graph: nx.DiGraph
    treatment: str
    outcome: str
    adjust: list[str] | None
    open_path: list[str] | None
    effects: Effects | None
    notes: list[str]
    names: Mapping[str, str] = field(default_factory=dict)

    @property
    def estimates(self) -> pd.DataFrame:
        """The table of estimates. It is empty when no adjustment gives the effect."""
        return self.effects.estimates if self.effects else pd.DataFrame(columns=COLUMNS)

    @property
    def is_randomised(self) -> bool:
        """Whether the graph gives the treatment no cause, as in a randomised trial."""
        return not self.graph.in_degree(self.treatment)

    @property
    def verdict(self) -> str:
        """What the graph allows, in a sentence or two."""
        return wording.verdict(self)

    @property
    def findings(self) -> list[str]:
        """The effects in words and the checks on them, or the reason why there are none."""
        return wording.findings(self, self.effects) if self.effects else [self.verdict]

    def readable(self, text: str) -> str:
        """A column's name, or a `text` such as "age above 50", with readable names."""
        return " ".join(self.names.get(word, word) for word in text.split(" "))


def answer(
    data: Source = "nhefs",
    graph: str | None = None,
    treatment: str | None = None,
    outcome: str | None = None,
    *,
    reference: object = None,
    outcome_value: object = None,
    modifiers: Sequence[str] | None = None,
    learner: Any = None,
    seed: int = 0,
) -> Answer:
    """Find what to adjust for, and estimate the effect.

    Args:
        data: A file or DataFrame with one row per person. "nhefs" is the smoking study, which
            brings its own question and the textbook's models.
        graph: Causes and effects, as arrows, dagitty or DOT; see `parse_graph`.
        treatment: The column to intervene on. None takes the graph's `[exposure]`.
        outcome: The column to move. None takes the graph's `[outcome]`.
        reference: The level to compare with. None picks "no", "control" or the lowest.
        outcome_value: The value of a text outcome that counts as 1.
        modifiers: The only covariates with which the effect varies. With None it may be any.
        learner: The scikit-learn regressor to cross-fit, or "textbook"; see `estimate`.
        seed: Seed of the folds and the trees.

    Returns:
        The estimates, or the open path that rules them out.
    """
    names: Mapping[str, str] = {}
    if isinstance(data, str) and data.casefold() == "nhefs":
        from causaldata import nhefs  # slow to import

        if (graph, treatment, outcome, modifiers, learner) == (None,) * 5:
            modifiers = ["smokeintensity"]
        data, names = nhefs.load_pandas().data, NHEFS_NAMES
        graph, treatment, outcome = graph or NHEFS_GRAPH, treatment or "qsmk", outcome or "wt82_71"
        learner = "textbook" if learner is None else learner
    columns = column_names(data, filter(None, [treatment, outcome]))
    dag = nx.DiGraph() if graph is None else _match_to_columns(parse_graph(graph, columns), columns)
    treatment = _role(treatment, "exposure", dag, columns)
    outcome = _role(outcome, "outcome", dag, columns)
    for name in (treatment, outcome):
        if any(plain(node) == plain(name) and not known for node, known in dag.nodes("measured")):
            raise InputError(f"The graph marks {name!r} as unmeasured. Remove its brackets.")
    adjust = graphs.adjustment_set(dag, treatment, outcome)
    notes = [wording.columns_used(treatment, outcome, adjust, names)]
    if not nx.has_path(dag, treatment, outcome):
        notes.append(f"No arrows lead from {treatment} to {outcome}: the graph assumes no effect.")
    if adjust is None:
        path = graphs.open_path(dag, treatment, outcome)
        return Answer(dag, treatment, outcome, None, path, None, notes, names)
    table = _read_people(data, [treatment, outcome, *adjust])
    notes += filter(None, [describe_set_aside(table)])
    table[treatment] = without_unassigned(table[treatment], reference)
    effects = estimate(
        table,
        treatment,
        outcome,
        adjust,
        reference=reference,
        outcome_value=outcome_value,
        modifiers=modifiers and [_column(name, columns) for name in modifiers],
        learner=learner,
        seed=seed,
    )
    return Answer(dag, treatment, outcome, adjust, None, effects, notes + effects.notes, names)


def _read_people(data: Source, names: list[str]) -> pd.DataFrame:
    """The columns with these `names`. A person whom several files hold counts once."""
    wanted = {name: Column("auto", given=name) for name in names}
    person = {} if PERSON.candidates("person", names) else {"(person)": PERSON}
    table = read_table(
        data, wanted | person, max_rows=MAX_ROWS, identified_by=list(person), origins=True
    )
    has_copies = table.attrs["set_aside"][REPEATS] > 0
    if has_copies and table.groupby("(person)")["source_file"].nunique().max() > 1:
        raise InputError(
            f"The files share ids in {table.attrs['columns']['(person)']!r}, some with the same "
            "values and some with others. Join them into one file, with each person once."
        )
    return table[names]


def _role(given: str | None, mark: str, graph: nx.DiGraph, columns: list[str]) -> str:
    """The column given, or else the one node that the graph marks."""
    marked = [node for node, has in graph.nodes(mark) if has]
    if not graph or (given is None and len(marked) != 1):
        raise InputError(
            "Your own data needs graph, treatment and outcome, such as "
            "'age -> email, order; email -> order', 'email' and 'order'."
        )
    return _column(marked[0] if given is None else given, columns)


def _column(name: str, columns: list[str], advice: str = "") -> str:
    alike = [column for column in columns if plain(column) == plain(name)]
    if name not in alike and len(alike) != 1:
        raise InputError(f"The data has no column {name!r}. {suggest(name, columns)}{advice}")
    return name if name in alike else alike[0]


def _match_to_columns(graph: nx.DiGraph, columns: list[str]) -> nx.DiGraph:
    """Give nodes their columns' spelling, and merge spellings of an unmeasured one."""
    hidden = {plain(node): node for node, known in graph.nodes("measured") if not known}
    spelling = {}
    for node in graph:
        # Read as a new hidden variable, a typo would break a back-door path and bias the result.
        advice = f" If this node of the graph is unmeasured, mark it: ({node}) or {node} [latent]."
        spelling[node] = hidden.get(plain(node)) or _column(node, columns, advice)
    graph = nx.relabel_nodes(graph, spelling)
    nx.set_node_attributes(graph, dict.fromkeys(hidden.values(), False), "measured")
    if not nx.is_directed_acyclic_graph(graph):
        raise InputError("The graph has a cycle once its nodes are spelt as the data's columns.")
    return graph
