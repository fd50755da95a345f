"""What a list would have been worth on past snapshots, beside rules that need no model."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit
from threadpoolctl import threadpool_limits

from lib import parallel
from lib.consumers._engine.absent_days import shown_share
from lib.consumers.evaluation import SMALLEST_AUC
from lib.consumers.examples import Examples
from lib.consumers.scores.calendar_snapshots import (
    can_be_ranked,
    known_at,
    last_snapshot,
    snapshot_at,
    whole_days,
)
from lib.consumers.scores.scorer import Scorer, fit, weighted_sample, workers_for
from lib.errors import InputError, require_between
from lib.intervals import margin
from lib.tables.times import DAY, HOUR

MOST_BACKTESTS = 4
VALIDATION_BUYERS = 200  # the rule is chosen on as many earlier periods as hold these
PERCENTS = np.arange(101) / 100


def recency(examples: Examples) -> np.ndarray:
    """The shorter the pause before each of the `examples`, the higher."""
    return -examples.pause


def frequency(examples: Examples) -> np.ndarray:
    """The number of events before each of the `examples`."""
    return examples.n_events


def rfm(examples: Examples) -> np.ndarray:
    """The `examples`' ranks in recency, frequency and orders (in place of money), added up."""
    order_rows = np.flatnonzero(examples.log.is_one_of(examples.log.order))
    orders = order_rows.searchsorted(examples.stop) - order_rows.searchsorted(examples.first)
    return _rank(frequency(examples)) + _rank(orders) - _rank(examples.pause // HOUR)


RULES = {"most recent first": recency, "most events first": frequency, "RFM score": rfm}


@dataclass(frozen=True)
class ListCheck:
    """A model's list against the rules that need no model. It holds no consumer's id.

    Attributes:
        gains: For each `ranking`, the model's first, the rows of the function `gains`.
        rule: The rule that did best on earlier periods.
        auc: The model's, over the whole list.
        rule_auc: That rule's.
        verdict: Whether the model's AUC is "better", "worse" or shows "no clear difference".
        consumers: How many were known on the test date.
        buyers: How many of those ordered: the returning buyers.
        new_buyers: How many ordered whom no list could have held; None if it was not recorded.
        expected_buyers: The sum of the model's probabilities, less what absent days hid.
        levels: A row per backtest, the latest first: `days_ago`, `expected` and actual `buyers`.
    """

    gains: pd.DataFrame
    rule: str
    auc: float
    rule_auc: float
    verdict: str
    consumers: int
    buyers: int
    new_buyers: int | None
    expected_buyers: float
    levels: pd.DataFrame

    def at(self, *shares: float) -> pd.DataFrame:
        """The rows of `gains` for these `shares` contacted."""
        return self.gains[self.gains["contacted"].isin(shares)]

    def likely_range(self, expected: float) -> tuple[float, float]:
        """A 90% range of buyers around an `expected` number, from the misses in `levels`."""
        misses = np.log((self.levels["buyers"] + 1) / (self.levels["expected"] + 1))
        # Chance counts as one more backtest, and is a floor: a few of them can all be lucky.
        chance = 1 / (expected + 1)
        variance = max(np.mean([*misses**2, chance]), chance)
        factor = np.exp(stdtrit(len(misses) + 1, 0.95) * np.sqrt(variance))
        return float(max((expected + 1) / factor - 1, 0)), float((expected + 1) * factor - 1)


def backtest(scorer: Scorer, test: Examples, share: float = 0.1) -> ListCheck:
    """Rank one snapshot by the model and by each of the `RULES`.

    Args:
        scorer: Fitted on what was known before the snapshot.
        test: The snapshot.
        share: The rival is the rule that reached most buyers in this top share, before the test.

    Returns:
        The share of buyers that each ranking reaches, and the model's AUC beside the rule's.
    """
    require_between("share", share, 0.01, 0.99)
    name = getattr(scorer.model, "name", "") or "your model"
    probability, rule = scorer.predict_proba(test), _best_rule(test, share)
    rankings = {name: probability} | {key: rank(test) for key, rank in RULES.items()}
    curves = [gains(test.label, score).assign(ranking=key) for key, score in rankings.items()]
    auc, rule_auc, verdict = _compare_auc(test.label == 1, probability, rankings[rule])
    expected = float(probability @ shown_share(test))
    return ListCheck(
        gains=pd.concat(curves, ignore_index=True),
        rule=rule,
        auc=auc,
        rule_auc=rule_auc,
        verdict=verdict,
        consumers=len(test),
        buyers=int(test.label.sum()),
        new_buyers=_new_buyers(test),
        expected_buyers=expected,
        levels=pd.DataFrame([_level(test, expected)]),
    )


def rolling_backtests(
    model: Any, examples: Examples, max_examples: int = 20_000, seed: int = 0, share: float = 0.1
) -> ListCheck:
    """The `backtest` of the last snapshot, with the `levels` of up to four separate periods.

    Args:
        model: What `fit` takes. It is trained anew on what was known before each period.
        examples: All snapshots.
        max_examples: As in `fit`.
        seed: As in `fit`.
        share: As in `backtest`.

    Returns:
        That check, whose `levels` give each period's `expected` and actual `buyers`.
    """
    test, horizon = last_snapshot(examples), round(examples.horizon_days * DAY)
    dates = [test.time[0]]
    for date in np.sort(pd.unique(examples.time))[::-1]:
        if date + horizon <= dates[-1] and len(dates) < MOST_BACKTESTS:
            dates.append(date)

    def replay(date: int) -> Any:
        train = examples[examples.until <= date]
        if date == dates[0]:
            return backtest(fit(model, train, max_examples, seed), test, share)
        try:
            scorer = fit(model, train, max_examples, seed)
        except InputError:  # too little was known that early
            return None
        snapshot = examples[examples.time == date]
        sample, weights = weighted_sample(snapshot, seed)
        return _level(snapshot, scorer.predict_proba(sample) @ (weights * shown_share(sample)))

    with threadpool_limits(1):  # each fit sets that limit too, and would lift it for the others
        check, *earlier = parallel.map(replay, dates, label="Backtests", prefer=workers_for(model))
    levels = [*check.levels.to_dict("records"), *filter(None, earlier)]
    return replace(check, levels=pd.DataFrame(levels))


def gains(labels: np.ndarray, score: np.ndarray) -> pd.DataFrame:
    """The share of buyers `reached` in each top percent `contacted`, from `low` to `high`.

    Args:
        labels: 1 for each buyer, and 0 for the others.
        score: Higher comes first. Consumers with equal scores are contacted in random order.
    """
    ranked, buyers = np.sort(-score), np.sort(-score[labels == 1])
    steps = np.unique(buyers)
    # Buyers are reached evenly between the first and the last consumer with the same score.
    people, found = (
        np.column_stack([among.searchsorted(steps), among.searchsorted(steps, "right")]).ravel()
        for among in (ranked, buyers)
    )
    reached, n = np.interp(PERCENTS * len(score), people, found) / len(buyers), len(buyers)
    pull = 1.96**2 / n  # Wilson's 95% interval
    centre = (reached + pull / 2) / (1 + pull)
    reach = np.sqrt(pull * reached * (1 - reached) + pull**2 / 4) / (1 + pull)
    bounds = {"low": np.maximum(centre - reach, 0), "high": np.minimum(centre + reach, 1)}
    return pd.DataFrame({"contacted": PERCENTS, "reached": reached} | bounds)


def _rank(counts: np.ndarray) -> np.ndarray:
    """Mid-ranks of small whole numbers, without the cost of a sort."""
    tied = np.bincount(counts)
    return (np.cumsum(tied) - tied / 2)[counts]


def _compare_auc(buys: np.ndarray, ours: np.ndarray, rule: np.ndarray) -> tuple[float, float, str]:
    """Both AUCs, and DeLong's paired test, which needs no resampling: no consumer occurs twice."""

    def outranked(score: np.ndarray, group: np.ndarray) -> np.ndarray:
        """For each member of the group, the share of the others who score lower."""
        others, own = np.sort(score[~group]), score[group]
        return (others.searchsorted(own) + others.searchsorted(own, "right")) / 2 / len(others)

    auc, rule_auc = (float(outranked(score, buys).mean()) for score in (ours, rule))
    leads = [outranked(ours, group) - outranked(rule, group) for group in (buys, ~buys)]
    error = np.sqrt(sum(lead.var() / max(len(lead) - 1, 1) for lead in leads))
    if not abs(auc - rule_auc) > np.maximum(margin(error, min(map(len, leads))), SMALLEST_AUC):
        return auc, rule_auc, "no clear difference"
    return auc, rule_auc, "better" if auc > rule_auc else "worse"


def _best_rule(test: Examples, share: float) -> str:
    """Chosen on the periods before the test. With no buyer in those, the test itself decides."""
    periods: list[Examples] = []
    for back in range(1, MOST_BACKTESTS):
        date = test.time[0] - back * whole_days(test.horizon_days)
        if date > test.log.busy_from and sum(p.label.sum() for p in periods) < VALIDATION_BUYERS:
            snapshot = snapshot_at(test.log, date, test.horizon_days)
            if can_be_ranked(snapshot):
                periods.append(snapshot)

    def buyers_reached(rule: str) -> float:
        return sum(
            period.label.sum()
            * np.interp(share, PERCENTS, gains(period.label, RULES[rule](period))["reached"])
            for period in periods or [test]
        )

    return max(RULES, key=buyers_reached)


def _new_buyers(test: Examples) -> int:
    """Buyers first seen in the test period, scaled down if the test is a sample of the known."""
    log, date, until = test.log, test.time[0], test.until[0]
    rows = np.flatnonzero(log.is_one_of(log.order) & (log.time >= date) & (log.time < until))
    known = known_at(log, date)
    return round(len(np.setdiff1d(log.user_of(rows), known)) * len(test) / len(known))


def _level(snapshot: Examples, expected: float) -> dict[str, Any]:
    days_ago = (snapshot.log.end - snapshot.time[0]) / DAY
    return {"days_ago": days_ago, "expected": expected, "buyers": snapshot.label.sum()}
