"""The answer to a causal question, in words."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import ndtri

from lib.causal.estimators import Effects
from lib.causal.graphs import path_text

if TYPE_CHECKING:
    from lib.causal.question import Answer

BALANCED = 0.1
METHODS = {
    "crude": "Crude (not adjusted)",
    "standardisation": "Standardisation",
    "ipw": "Inverse probability weights",
    "doubly_robust": "Doubly robust",
}


def number_format(intervals: pd.DataFrame) -> str:
    """A format spec with as many decimals as the `intervals`, from low to high, can carry."""
    width = max((intervals["high"] - intervals["low"]).max(), 1e-9)
    return f"z,.{max(0, 2 - int(np.floor(np.log10(2 * width))))}f"


def columns_used(
    treatment: str, outcome: str, adjust: list[str] | None, names: Mapping[str, str]
) -> str:
    """Which column was the `treatment`, the `outcome` and those to `adjust` for, with `names`."""

    def quoted(column: str) -> str:
        return f"“{column}” for {names[column]}" if column in names else f"“{column}”"

    adjusted = f" Columns adjusted for: {', '.join(map(quoted, adjust))}." if adjust else ""
    return f"Treatment column: {quoted(treatment)}. Outcome column: {quoted(outcome)}.{adjusted}"


def comparison(answer: "Answer", level: str, reference: str) -> str:
    """The words for one `level` of the `answer`'s treatment against the `reference`."""
    name = answer.readable(answer.treatment)
    is_switch = (level.lower(), reference.lower()) in [("1", "0"), ("yes", "no"), ("true", "false")]
    if is_switch and answer.estimates["level"].nunique() == 1:
        return name if answer.treatment in answer.names else f"“{name}”"
    return f"“{level}” rather than “{reference}”"


def verdict(answer: "Answer") -> str:
    """What the `answer`'s graph allows."""
    treatment, outcome = answer.readable(answer.treatment), answer.readable(answer.outcome)
    if answer.open_path and nx.has_path(answer.graph, answer.outcome, answer.treatment):
        return (
            f"No valid adjustment set exists: in this graph {outcome} causes {treatment}. "
            "Check the arrows, or swap treatment and outcome."
        )
    if answer.open_path:
        path = answer.readable(path_text(answer.graph, answer.open_path))
        return (
            f"This table cannot tell what {treatment} does to {outcome}. No valid adjustment set "
            f"exists: with every eligible variable adjusted for, the path {path} stays open. "
            "Measure a variable that blocks it, or run an experiment."
        )
    if not answer.adjust:
        return "The graph has no open back-door path, so the crude difference is the effect."
    adjusted = ", ".join(map(answer.readable, answer.adjust))
    return f"Adjusting for {adjusted} blocks every back-door path in the graph."


def findings(answer: "Answer", effects: Effects) -> list[str]:
    """The `effects` of an `answer` in plain words, then how far to trust them."""
    table = effects.estimates
    robust = table[table["method"] == "doubly_robust"]
    changes = [_change(answer, effects, rows) for _, rows in table.groupby("level", sort=False)]
    if (robust["population"] == "overlap").any():
        changes.append("This holds only for the rows that could have had every level.")
    if answer.is_randomised:
        name = answer.readable(answer.treatment)
        return [
            " ".join(changes),
            f"This holds if “{name}” was assigned at random, as the graph says. The only doubt is "
            "then chance, which the intervals measure.",
        ]
    trust = ["This holds if the graph is right.", _balance(answer, effects)]
    trust.append(_strength(robust, effects.is_share))
    return [" ".join(changes), " ".join(filter(None, trust))]


def _change(answer: "Answer", effects: Effects, rows: pd.DataFrame) -> str:
    scale, unit = (100, " percentage points") if effects.is_share else (1, "")
    by_method = rows.set_index("method")[["effect", "low", "high"]] * scale
    (effect, low, high), spec = by_method.loc["doubly_robust"], number_format(by_method)
    subject = comparison(answer, *rows[["level", "reference"]].iloc[0])
    outcome = answer.readable(effects.outcome)
    outcome = f"the share with “{outcome}”" if effects.is_share else f"average {outcome}"
    interval = f"95% interval {low:+{spec}} to {high:+{spec}}"
    change = f"{'raises' if effect > 0 else 'lowers'} {outcome} by {abs(effect):{spec}}{unit}"
    if low <= 0 <= high:
        change = f"has no clear effect on {outcome}: {effect:+{spec}}{unit}"
    elif effect < 0:  # "lowers by 2" is unsigned, and the figures that follow are not
        interval = f"a change of {effect:+{spec}}, with {interval}"
    crude = f"; a plain comparison gives {by_method.loc['crude', 'effect']:+{spec}}"
    return (
        f"{subject[0].upper()}{subject[1:]} {change} ({interval}{crude if answer.adjust else ''})."
    )


def _balance(answer: "Answer", effects: Effects) -> str:
    if effects.balance.empty:
        return ""
    worst = effects.balance.loc[effects.balance["after"].idxmax()]
    if worst["after"] <= BALANCED:
        return "After weighting, the groups are alike in the means, tails and products checked."
    # The widest of so many gaps that a randomised trial of this size would seldom pass.
    noise = np.sqrt((1 / effects.levels["effective_rows"]).nlargest(2).sum())
    by_chance = noise * ndtri(1 - 0.005 / len(effects.balance))
    meaning = "so the estimate leans on the outcome model"
    if worst["after"] <= by_chance:
        meaning = "which chance alone can give with so few rows"
    gap = f"{worst['after']:.2f} standard deviations"
    return f"Weighting leaves a gap of {gap} in {answer.readable(worst['term'])}, {meaning}."


def _strength(robust: pd.DataFrame, is_share: bool) -> str:
    outcome = "the outcome" if is_share else "a high outcome"
    clearest = robust.loc[robust["e_value_interval"].idxmax()]
    if np.isclose(clearest["e_value_interval"], 1):
        return ""
    return (
        f"To explain {'the effect' if len(robust) == 1 else 'the clearest effect'} away, a hidden "
        f"confounder, or common cause, would have to be {clearest['e_value']:.1f} times as common "
        f"in one group, and make {outcome} {clearest['e_value']:.1f} times as likely. At "
        f"{clearest['e_value_interval']:.1f} times, the effect would no longer be clear."
    )
