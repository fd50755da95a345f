"""What a ranking would have been worth on a past snapshot."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from lib.consumers.data.examples import Examples
from lib.consumers.evaluation import evaluate
from lib.consumers.scores.scorer import Scorer

RULE = "most recent first"


@dataclass(frozen=True)
class Backtest:
    """A model against the rule a marketer would use without one. It holds no consumer's id."""

    gains: pd.DataFrame  # ranking, contacted, reached, low, high
    auc: float
    rule_auc: float
    verdict: str  # on the model's AUC against the rule's, by their paired interval
    consumers: int
    buyers: int
    expected_buyers: float

    def at(self, *shares: float) -> pd.DataFrame:
        """The rows of `gains` for these shares contacted."""
        return self.gains[self.gains["contacted"].isin(shares)]


def backtest(scorer: Scorer, test: Examples, seed: int = 0) -> Backtest:
    name = scorer.model.name
    rankings = {name: scorer.predict_proba(test), RULE: 1 / (2 + np.log1p(test.pause))}
    evaluation = evaluate(test.label, rankings, test.user, metrics=["auc"], seed=seed)
    curves = [gains(test.label, score).assign(ranking=key) for key, score in rankings.items()]
    auc, rule_auc = evaluation.table()["auc"]
    return Backtest(
        gains=pd.concat(curves, ignore_index=True),
        auc=auc,
        rule_auc=rule_auc,
        verdict=evaluation.verdict(name, RULE, "auc"),
        consumers=len(test),
        buyers=int(test.label.sum()),
        expected_buyers=float(rankings[name].sum()),
    )


def gains(labels: np.ndarray, score: np.ndarray) -> pd.DataFrame:
    """The share of buyers reached by contacting each top percent, with Wilson's 95% interval.

    Consumers with equal scores count as contacted in random order.
    """
    tied = pd.Series(labels, dtype=int).groupby(-score).agg(["size", "sum"]).cumsum()
    people, buyers = (np.append(0, tied[column]) for column in tied)
    contacted = np.arange(101) / 100
    reached = np.interp(contacted * people[-1], people, buyers)
    bounds = [binomtest(round(n), int(buyers[-1])).proportion_ci(method="wilson") for n in reached]
    table = pd.DataFrame({"contacted": contacted, "reached": reached / buyers[-1]})
    return table.join(pd.DataFrame(bounds, columns=["low", "high"]))
