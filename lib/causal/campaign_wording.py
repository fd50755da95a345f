"""What a campaign shows, in plain words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier

from lib.causal._engine.coding import is_number, number_text
from lib.causal._engine.wording import number_format
from lib.causal.trial import Trial
from lib.causal.uplift import EVERYONE
from lib.trees import Tests, leaf_tests

POLICIES = {"likeliest_buyers": "The likeliest buyers", "most_persuadable": "The most persuadable"}
PROFIT = ("profit", "low", "high")
OVER_SIMPLE = ("over_simple", "over_simple_low", "over_simple_high")
MOST_RULE_LINES = 6
MOST_RULE_ROWS = 50_000


def policy_name(policy: str) -> str:
    """The readable name of a `policy` in the table of policies."""
    return POLICIES.get(policy, policy[0].upper() + policy[1:])


def decision_in_words(trial: Trial, send: pd.DataFrame, policies: pd.DataFrame) -> list[str]:
    """Whom to contact, what that earns, and whether targeting pays.

    Args:
        trial: The campaign.
        send: The `level` for each customer to decide on.
        policies: Each policy's `profit` per customer from `low` to `high`, the same three above
            the best simple policy as `over_simple`, `over_simple_low` and `over_simple_high`, and
            whether it `is_simple` and `recommended`.

    Returns:
        Two sentences or short paragraphs, the decision first.
    """
    chosen = policies["recommended"].idxmax()
    simple = policies[policies["is_simple"]].sort_values("profit", ascending=False, kind="stable")
    best, second = simple.index[:2]
    if chosen == "nobody":
        decision = (
            f"Contact nobody. Against that, {_as_action(second)} earns {_amount(policies, second)}."
        )
    else:
        decision = _whom(trial, send, chosen in simple.index)
        earned = f"{_amount(policies, chosen)} against contacting nobody"
        if trial.is_own_list:
            total = float(f"{policies.loc[chosen, 'profit'] * len(send):.2g}")
            decision += f" After costs, that earns {earned}, or about {total:,.10g} in all."
        else:  # another list may hold more persuadable customers, or none
            decision += f" On the campaign's customers, the same rule earns {earned}, after costs."
    rivals = dict.fromkeys([second, "nobody"])
    close = [name for name in rivals if name != best and simple.loc[name, "over_simple_high"] > 0]
    if chosen == best and close:
        decision += f" It is a close call: {' or '.join(map(_as_action, close))} may earn as much."
    if not trial.has_covariates:
        return [decision, "No covariates were given, so the customers cannot be told apart."]
    gain = _amount(policies, "most_persuadable", OVER_SIMPLE)
    if chosen == best:
        targeting = (
            f"Targeting shows no clear gain over {_as_action(best)}: {gain} on held-out "
            "customers. So the simple policy is recommended."
        )
    else:
        targeting = (
            f"Targeting pays. Against the best simple policy, {_as_action(best)}, it earns {gain}. "
            "Against that same policy, contacting the likeliest buyers earns "
            f"{_amount(policies, 'likeliest_buyers', OVER_SIMPLE)}."
        )
        if best == "nobody":  # the gain over it has just been given
            targeting = (
                "Targeting pays, and no simple policy clearly does. Contacting the likeliest "
                f"buyers earns {_amount(policies, 'likeliest_buyers')}, and {_as_action(second)} "
                f"{_amount(policies, second)}."
            )
    return [decision, targeting]


def effects_in_words(trial: Trial, effects: pd.DataFrame) -> list[str]:
    """For each offer of the `trial`: whether it works and for whom, from its group `effects`."""
    scale, unit = (100, " percentage points") if trial.is_share else (1, "")
    outcome = f"the share with “{trial.outcome}”" if trial.is_share else f"average {trial.outcome}"
    scaled = effects.assign(**(effects[["effect", "low", "high", "rest"]] * scale))
    spec, sentences = "+" + number_format(scaled[scaled["group"] == EVERYONE]), []
    interval = "joint 95% interval" if len(trial.offers) > 1 else "95% interval"
    for level, rows in scaled.groupby("level", sort=False):
        overall, groups = rows.iloc[0], rows.iloc[1:]
        verb = "changes" if overall["low"] * overall["high"] > 0 else "does not clearly change"
        sentence = (
            f"“{level}” {verb} {outcome}: {overall['effect']:{spec}}{unit} on average "
            f"({interval} {overall['low']:{spec}} to {overall['high']:{spec}})."
        )
        if groups["differs"].any():
            sentence += " " + _for_whom(groups, np.sign(overall["effect"]), spec)
        elif len(groups):
            sentence += " No group clearly differs from the rest."
        sentences.append(sentence)
    return sentences


def rule_in_words(trial: Trial, send: pd.DataFrame) -> list[str]:
    """A few lines that sum up the `level` that `send` gives each of the `trial`'s customers."""
    if send["level"].nunique() == 1:
        return [f"Everybody: {_order(trial, send['level'].iloc[0])}."]
    sample = send.sample(min(len(send), MOST_RULE_ROWS), random_state=0)
    customers = trial.customers.loc[sample.index]
    inputs = pd.get_dummies(customers, prefix_sep=" = ", dtype=float)
    tree = DecisionTreeClassifier(
        max_leaf_nodes=MOST_RULE_LINES, min_impurity_decrease=0.005, random_state=0
    )
    tree.fit(inputs, sample["level"])
    # A branch whose customers all get one level needs no further conditions.
    levels, reaches = tree.predict(inputs), tree.decision_path(inputs).tocsc()
    below = [set(levels[reaches[:, [node]].indices]) for node in range(reaches.shape[1])]
    unanimous = {node: found.pop() for node, found in enumerate(below) if len(found) == 1}
    if 0 in unanimous:
        lines = [f"Nearly everybody: {_order(trial, unanimous[0])}."]
    else:
        lines = []
        for leaf, tests in leaf_tests(tree.tree_, unanimous):
            if unanimous[leaf] != trial.reference:
                conditions = _conditions(tree.tree_, tests, inputs, customers)
                lines.append(f"If {conditions}: {_order(trial, unanimous[leaf])}.")
        lines += ["Otherwise: no contact."] if trial.reference in levels else []
    agreement = tree.score(inputs, sample["level"])
    return [*lines, f"These lines agree with the list for {agreement:.0%} of customers."]


def _amount(policies: pd.DataFrame, policy: str, columns: Sequence[str] = PROFIT) -> str:
    spec = "+" + number_format(1000 * policies[["low", "high"]])
    profit, low, high = (format(1000 * policies.loc[policy, name], spec) for name in columns)
    return f"{profit} per 1,000 customers (95% interval {low} to {high})"


def _whom(trial: Trial, send: pd.DataFrame, is_simple: bool) -> str:
    counts = send["level"].value_counts().drop(trial.reference, errors="ignore")
    if is_simple:
        return f"Send “{counts.idxmax()}” to all {len(send):,} customers."
    if not counts.any():
        return f"Contact none of these {len(send):,} customers: none looks worth the cost."
    sent = " and ".join(f"“{level}” to {n:,}" for level, n in counts.items())
    return f"Send {sent} of the {len(send):,} customers, the most persuadable."


def _as_action(policy: str) -> str:
    offer = policy.partition(": ")[2]
    return f"sending “{offer}” to everybody" if offer else f"contacting {policy}"


def _order(trial: Trial, level: str) -> str:
    return "no contact" if level == trial.reference else f"send “{level}”"


def _for_whom(groups: pd.DataFrame, sign: float, spec: str) -> str:
    """The sharpest contrast, told from the side where the effect is stronger if there is one."""
    strength = groups["contrast"].abs() + 1e-6 * sign * groups["contrast"]
    top = groups.loc[strength.idxmax()]
    verb = (
        "It works mainly"
        if 0 <= 3 * top["rest"] * sign < top["effect"] * sign
        else "Its effect differs most clearly"
    )
    return (
        f"{verb} where {top['group']}: {top['effect']:{spec}} there, against "
        f"{top['rest']:{spec}} among the rest."
    )


def _conditions(tree: Any, tests: Tests, inputs: pd.DataFrame, customers: pd.DataFrame) -> str:
    words = []
    for (position, is_above), node in tests.items():
        name, cut = inputs.columns[position], tree.threshold[node]
        if name not in customers or not is_number(customers[name]):
            words.append(name.replace(" = ", " is " if is_above else " is not ", 1))
        elif np.isinf(cut):
            words.append(f"{name} is {'blank' if is_above else 'not blank'}")
        else:
            side = "above" if is_above else "at most"
            last = inputs[name][inputs[name] <= cut].max()  # a real value reads better than the cut
            with_blanks = inputs[name].hasnans and bool(tree.missing_go_to_left[node]) != is_above
            words.append(f"{name} is {side} {number_text(last)}" + " (or blank)" * with_blanks)
    return " and ".join(words)
