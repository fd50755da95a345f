"""The answer to a causal question, as tables and in words."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
import pandas as pd

from lib.causal.estimators import COLUMNS, Effects
from lib.causal.graphs import path_text

BALANCED = 0.1


@dataclass(frozen=True)
class Answer:
    """Either `adjust` and `effects`, or the `open_path` that rules them out."""

    graph: nx.DiGraph
    treatment: str
    outcome: str
    adjust: list[str] | None
    open_path: list[str] | None
    effects: Effects | None
    notes: list[str]

    @property
    def estimates(self) -> pd.DataFrame:
        """The table of estimates. It is empty when no adjustment gives the effect."""
        return self.effects.estimates if self.effects else pd.DataFrame(columns=COLUMNS)

    @property
    def verdict(self) -> str:
        """What the graph allows."""
        if self.open_path and nx.has_path(self.graph, self.outcome, self.treatment):
            return (
                f"No valid adjustment set exists: in this graph {self.outcome} causes "
                f"{self.treatment}. Check the arrows, or swap treatment and outcome."
            )
        if self.open_path:
            return (
                f"No valid adjustment set exists, so no effect of {self.treatment} on "
                f"{self.outcome} is estimated. With every eligible variable adjusted for, the path "
                f"{path_text(self.graph, self.open_path)} stays open. Measure a variable that "
                "blocks it, or run an experiment."
            )
        if not self.adjust:
            return "The graph has no open back-door path, so the crude difference is the effect."
        return f"Adjusting for {', '.join(self.adjust)} blocks every back-door path in the graph."

    @property
    def findings(self) -> list[str]:
        """The effects in words and the checks on them, or the reason why there are none."""
        if self.effects is None:
            return [self.verdict]
        table, spec = self.estimates, self.effects.number_format
        robust = table[table["method"] == "doubly_robust"]
        crude = table.loc[table["method"] == "crude", "effect"]
        changes = [
            f"{self.treatment} = {row.level} rather than {row.reference} changes the mean of "
            f"{self.effects.outcome} by {row.effect:+{spec}} (95% interval {row.low:{spec}} to "
            f"{row.high:{spec}}{', so no clear effect' if row.low <= 0 <= row.high else ''}; "
            f"the crude difference is {gap:+{spec}})"
            for row, gap in zip(robust.itertuples(), crude, strict=True)
        ]
        headline = f"If the graph is right, {'; '.join(changes)}."
        if (robust["population"] == "overlap").any():
            headline += " This holds only for the rows that could have had every level."
        return [headline, " ".join(filter(None, [_balance(self.effects), _strength(robust)]))]


def _balance(effects: Effects) -> str:
    if effects.balance.empty:
        return ""
    worst = effects.balance.loc[effects.balance["after"].idxmax()]
    if worst["after"] <= BALANCED:
        return f"Weighting brings every covariate within {worst['after']:.2f} standard deviations."
    return (
        f"Weighting leaves a gap of {worst['after']:.2f} standard deviations in {worst['term']}, "
        "so the estimate leans on the outcome model."
    )


def _strength(robust: pd.DataFrame) -> str:
    clearest = robust.loc[robust["e_value_interval"].idxmax()]
    if np.isclose(clearest["e_value_interval"], 1):
        return "Chance alone could explain the result, with no hidden confounder."
    return (
        f"To explain {'the effect' if len(robust) == 1 else 'the clearest effect'} away, a hidden "
        f"confounder would need risk ratios of {clearest['e_value']:.1f} with both treatment and "
        f"outcome, or {clearest['e_value_interval']:.1f} to bring the interval to zero."
    )
