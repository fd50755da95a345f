"""A readout in plain words. Offers' names appear as they were written."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from lib.bandits._engine import names
from lib.bandits._engine.cells import ORDER_SPREAD
from lib.bandits.split_check import planned_shares, split_p_values
from lib.bandits.verdicts import MIN_LIFT, SPLIT_ALARM
from lib.tables import describe_columns

DECISIONS = {
    "winner": "Winner",
    "no_difference": "No difference that matters",
    "continue": "Continue",
    "check_split": "Check the split",
}
IN_A_SENTENCE = {
    "winner": "a winner",
    "no_difference": "no difference that matters",
    "continue": "no verdict yet",
    "check_split": "a split to check",
}
MOST_TESTS_TOLD = 4
MOST_OFFERS_TOLD = 5
MOST_ROWS_SHOWN = 25


def units(results: pd.DataFrame) -> tuple[str, str]:
    """What `results` are judged by and per what, such as "conversions" and "visitor"."""
    columns = results.attrs.get("columns", {})
    size = columns.get("impressions", "").casefold()
    if re.search("deliver|recipient|sen", size):
        unit = "recipient"
    else:
        unit = "impression" if re.search("impr|view", size) else "visitor"
    if "revenue" in results and results["revenue"].any():
        return "revenue", unit
    return "clicks" if names.is_among(columns.get("clicks"), names.CLICKS) else "conversions", unit


def describe_results(results: pd.DataFrame) -> str:
    """What a table of `results` or offers holds, and how its file was read."""
    outcome, unit = units(results)
    n_offers = len(results.drop_duplicates(results.columns.intersection(["test", "offer"])))
    n_tests = results["test"].nunique() if "test" in results else 1
    tests = f"{n_tests:,} tests, " if n_tests > 1 else ""
    within = ", within days" if _has_days(results) else ""
    size = (
        f"{tests}{n_offers:,} offers and {results['impressions'].sum():,} {unit}s, "
        f"judged by {outcome} per {unit}{within}."
    )
    sentences = [size, describe_columns(results), *results.attrs.get("notes", [])]
    return " ".join(filter(None, sentences))


def describe_verdicts(
    verdicts: pd.DataFrame, plan: pd.DataFrame, min_lift: float = MIN_LIFT
) -> list[str]:
    """The `verdicts` of `decide` at this `min_lift`, with amounts from `tomorrow`'s `plan`."""
    if len(verdicts) > MOST_TESTS_TOLD:
        counts = verdicts["decision"].value_counts()
        parts = [
            f"{words} in {counts[key]:,}" for key, words in IN_A_SENTENCE.items() if key in counts
        ]
        text = f"Of {len(verdicts):,} tests, there is now {_listed(parts)}."
        if n_small := ((verdicts["decision"] == "winner") & (verdicts["lift"] < min_lift)).sum():
            text += f" Of the winners, {n_small:,} lead by under {_percent(min_lift)}."
        return [text]
    return [
        _opening(row.test, len(verdicts)) + _verdict(row, _own(plan, row.test), min_lift)
        for row in verdicts.itertuples()
    ]


def describe_plan(plan: pd.DataFrame, verdicts: pd.DataFrame, policy_name: str) -> list[str]:
    """Tomorrow's split in the `plan`, which `policy_name` made, for tests with these `verdicts`."""
    if len(verdicts) > MOST_TESTS_TOLD:
        return [f"The run writes each test's next split to tomorrow.csv (policy: {policy_name})."]
    sentences = []
    for row in verdicts.itertuples():
        own = _own(plan, row.test)
        why = "the planned split" if row.decision == "check_split" else f"policy: {policy_name}"
        sentence = (
            f"Tomorrow, give {_shares(own['offer'], own['propensity'])} of the traffic ({why})."
        )
        favoured = own.loc[own["propensity"].idxmax()]
        is_unsure = row.decision != "check_split" and favoured["p_best"] < own["p_best"].max()
        if is_unsure and favoured["propensity"] > 0.5 and favoured["offer"] != row.offer:
            state = "is not ahead" if favoured["impressions"] else "has not run yet"
            sentence += f" “{favoured['offer']}” {state}: the policy is giving it a trial."
        elif row.decision == "continue" and 0.75 < favoured["propensity"] < 1:
            sentence += " That aims at earnings. For a verdict soon, split evenly instead."
        sentences.append(_opening(row.test, len(verdicts)) + sentence)
    return sentences


def describe_trust(
    results: pd.DataFrame, verdicts: pd.DataFrame, order_spread: float = ORDER_SPREAD
) -> list[str]:
    """How far the `verdicts` on these `results` hold, and where they assume an `order_spread`."""
    looks = "every day" if "day" in results else "on up to 30 days"
    is_spread_unseen = "revenue" in results and "squares" not in results
    proviso = ", unless orders vary very widely" if is_spread_unseen else ""
    safety = (
        f"You can look {looks}: at most 5% of tests of equal offers ever name a winner{proviso}."
    )
    if "day" not in results:
        safety += (
            " Without days, this needs all offers to have run together at a steady split. Once you "
            "change the split, export the results by day."
        )
    sentences = [safety]
    if is_spread_unseen:
        counted, _ = units(results.drop(columns="revenue"))
        source = (
            "their spread is estimated from the days, starting from"
            if "day" in results
            else "the verdict assumes"
        )
        sentences.append(
            f"The table does not show single orders, so {source} a standard deviation of "
            f"{order_spread:g} times the average order, with an order for each "
            f"{counted[:-1]}. A row per visitor would decide sooner."
        )
    return sentences


def describe_split(results: pd.DataFrame, verdicts: pd.DataFrame) -> str:
    """Whether `results` are split as planned or, if the `verdicts` had no plan, evenly."""
    if verdicts["split_p"].notna().any():
        is_broken = (verdicts["decision"] == "check_split").any()
        return "" if is_broken else "The traffic is split as planned."
    totals = results.groupby(["test", "offer"], sort=False, as_index=False)["impressions"].sum()
    uneven = (split_p_values(totals, planned_shares(totals, "even")) < SPLIT_ALARM).sum()
    if not uneven:
        return ""
    where = f" in {uneven:,} of the tests" if len(verdicts) > 1 else ""
    return (
        f"The split is not even{where}. If it was meant to be, set planned_split to even: a "
        "broken split voids the verdict."
    )


def overview(offers: pd.DataFrame, verdicts: pd.DataFrame) -> tuple[pd.DataFrame, dict, str]:
    """A table for people, its formats and a caption: of `offers`, or of many tests' `verdicts`."""
    outcome, unit = units(offers)
    are_few = len(verdicts) <= MOST_TESTS_TOLD
    shown, caption = _by_offer(offers, outcome, unit) if are_few else _by_test(verdicts, unit)
    if len(shown) > MOST_ROWS_SHOWN:
        rest = "first rows; offers.csv" if are_few else "most pressing tests; verdict.csv"
        caption += f" These are the {MOST_ROWS_SHOWN} {rest} has all {len(shown):,}."
    percent = ".2%" if offers["rate"].min() > 0.001 else ".4%"
    rate = "#,.4g" if outcome == "revenue" else percent
    formats = {"lift": "+.1%", "lead": "+.1%", f"{outcome} per {unit}": rate}
    return shown.head(MOST_ROWS_SHOWN), formats, caption


def _by_offer(offers: pd.DataFrame, outcome: str, unit: str) -> tuple[pd.DataFrame, str]:
    rows = offers.assign(order=offers["test"].factorize()[0])
    rows = rows.sort_values(["order", "p_best"], ascending=[True, False])
    columns = {"test": rows["test"]} if rows["test"].nunique() > 1 else {}
    columns |= {
        "offer": rows["offer"],
        "lift": rows["lift"],
        "95% interval": list(map(_interval, rows["lift_low"], rows["lift_high"])),
        "chance of being best": rows["p_best"].map(_chance),
        f"{outcome} per {unit}": rows["rate"],
        f"{unit}s": rows["impressions"],
    }
    days = "allow for the days, and " if _has_days(offers) else ""
    caption = f"Lifts are over the control. Rates {days}are shrunk towards each other."
    if days and len(rows) > 2:
        caption += " Each pair is compared on its own days, so lifts need not subtract."
    return pd.DataFrame(columns), caption


def _by_test(verdicts: pd.DataFrame, unit: str) -> tuple[pd.DataFrame, str]:
    urgency = {"check_split": 0, "winner": 1, "continue": 2, "no_difference": 3}
    rows = verdicts.assign(order=verdicts["decision"].map(urgency))
    rows = rows.sort_values(["order", "low"], ascending=[True, False])
    columns = {
        "test": rows["test"],
        "verdict": rows["decision"].map(DECISIONS),
        "leader": rows["offer"],
        "lead": rows["lift"],
        "95% interval": list(map(_interval, rows["low"], rows["high"])),
        f"{unit}s": rows["impressions"],
    }
    return pd.DataFrame(columns), "The lead is over the closest undecided rival, if any."


def _interval(low: float, high: float) -> str:
    if pd.isna(low):
        return "–"
    digits = 2 if min(abs(low), abs(high)) < 0.0005 else 1  # show which side of zero an end is on
    upper = f"to {high:+z.{digits}%}" if high < np.inf else "or more"
    return f"{low:+z.{digits}%} {upper}"


def _chance(share: float) -> str:
    if share > 0.99:
        return "over 99%"
    return "under 1%" if share < 0.01 else f"{share:.0%}"


def _has_days(table: pd.DataFrame) -> bool:
    """Whether it has days, or had them before they were added up."""
    columns = table.attrs.get("columns", {})
    had_only_segments = "segment" in columns and "time" not in columns
    return "day" in table or ("overlap" in table and not had_only_segments)


def _verdict(row: Any, plan: pd.DataFrame, min_lift: float) -> str:
    outcome, unit = units(plan)
    if row.decision == "check_split":
        split = _shares(plan["offer"], plan["impressions"] / row.impressions)
        return (
            f"Check the split before you trust any result. Of {row.impressions:,} {unit}s, "
            f"the shares were {split}: too far from the plan to be chance. Look for a fault in "
            "the assignment or the tracking."
        )
    if pd.isna(row.rival):
        return "Only one offer has run, so there is nothing to compare."
    if row.low == -1 and row.high == np.inf:
        return (
            f"No verdict yet: “{row.offer}” and “{row.rival}” cannot be compared until both run "
            f"on the same day, and some {unit}s bring {outcome} while others do not."
        )
    lead = _lead(row, plan, outcome, unit)
    if row.decision == "winner":
        text = f"“{row.offer}” wins: run it. It {lead}"
        if row.high < min_lift:
            text += f" The gain is under the {_percent(min_lift)} that matters."
        if (plan["impressions"] == 0).any():
            text += " Offers that have not run are left out."
        return text
    if row.decision == "no_difference":
        return (
            f"No difference that matters: stop, and run “{row.offer}” or “{row.rival}”. They are "
            f"within {_percent(min_lift)} of each other. “{row.offer}” {lead}"
        )
    return (
        f"No winner yet: keep the test running. So far “{row.offer}” {lead}{_wait(row, plan, unit)}"
    )


def _lead(row: Any, plan: pd.DataFrame, outcome: str, unit: str) -> str:
    which = "closest undecided" if row.decision == "continue" else "closest"
    if pd.isna(row.lift):
        return f"has {outcome}, and on the same days “{row.rival}” has none."
    rival = f"its {which} rival, “{row.rival}”" if len(plan) > 2 else f"“{row.rival}”"
    reach = _interval(row.low, row.high)
    theirs = plan[plan["offer"] == row.rival].iloc[0]
    gain = 10_000 * abs(row.lift) * theirs["observed"] / theirs.get("day_factor", 1)
    less = "less" if outcome == "revenue" else "fewer"
    more = "more" if row.lift >= 0 else less
    amount = f"{_rounded(gain)} {more} {'in revenue' if outcome == 'revenue' else outcome}"
    return (
        f"has had {abs(row.lift):.1%} {more} {outcome} per {unit} than {rival} "
        f"(95% interval {reach}): about {amount} per 10,000 {unit}s."
    )


def _wait(row: Any, plan: pd.DataFrame, unit: str) -> str:
    if pd.isna(row.more_impressions):
        return ""
    more = _rounded(row.more_impressions)
    wait = f" At this gap and the split so far, about {more} more {unit}s would settle it"
    time = plan.attrs.get("columns", {}).get("time", "day")
    if pd.isna(row.days) or not names.is_among(time, names.DAYS + names.CLOCKS):
        return f"{wait}."
    days = math.ceil(row.more_impressions / row.impressions * row.days)
    return f"{wait} ({_rounded(days)} {'days' if days > 1 else 'day'} at the pace so far)."


def _shares(offers: pd.Series, shares: pd.Series) -> str:
    ranked = shares.set_axis(offers).sort_values(ascending=False, kind="stable")
    if len(ranked) > MOST_OFFERS_TOLD:  # name none whose share is that of an unnamed one
        top = ranked[ranked > ranked.iloc[MOST_OFFERS_TOLD]]
    else:
        top = ranked
    rest = ranked[len(top) :]
    parts = [f"“{offer}” {_percent(share)}" for offer, share in top.items()]
    if rest.nunique() == 1 and len(rest) > 1:
        others = f"the other {len(rest):,} offers" if parts else f"the {len(rest):,} offers"
        parts.append(f"each of {others} {_percent(rest.iloc[0])}")
    elif len(rest):
        parts.append(f"the {'rest' if parts else 'offers together'} {_percent(rest.sum())}")
    return _listed(parts)


def _own(plan: pd.DataFrame, test: object) -> pd.DataFrame:
    return plan[plan["test"] == test] if test in set(plan.get("test", [])) else plan


def _opening(test: object, n_tests: int) -> str:
    return f"Test “{test}”. " if n_tests > 1 else ""


def _listed(parts: list[str]) -> str:
    return f"{', '.join(parts[:-1])} and {parts[-1]}" if len(parts) > 1 else parts[0]


def _percent(share: float) -> str:
    digits = ".1f" if share >= 0.001 else ".1g"
    return f"{float(format(100 * share, digits)):g}%"


def _rounded(amount: float) -> str:
    two_digits = float(f"{amount:.2g}")
    return f"{two_digits:,.12g}"
