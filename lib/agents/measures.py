"""What a policy has learned, and what came of it."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib.agents.policy import Policy
from lib.agents.world import RESULTS, World


def quality(policy: Policy, experience: pd.DataFrame) -> pd.DataFrame:
    """For each result: its share of the rows, and how well the policy predicts it."""
    actual = experience["result"].cat.codes.to_numpy()
    predicted = policy.predict_proba(experience).to_numpy().argmax(axis=1)
    rows, calls, hits = (
        pd.Series(np.bincount(codes, minlength=len(RESULTS)), pd.Index(RESULTS, name="result"))
        for codes in (actual, predicted, actual[actual == predicted])
    )
    return pd.DataFrame(
        {"share": rows / len(actual), "precision": hits / calls, "recall": hits / rows}
    )


def agreement(world: World, first: Policy, second: Policy, states: pd.DataFrame) -> float:
    """The share of these states in which two policies would draw from the very same plans."""
    counts = states[world.inputs].value_counts()
    distinct = counts.index.to_frame().to_numpy(np.float32)
    ratings = np.stack([policy.rate_plans(distinct) for policy in (first, second)])
    best = ratings >= ratings.max(axis=2, keepdims=True) - world.tie_margin
    return float(np.average((best[0] == best[1]).all(axis=1), weights=counts))


def gini(wealth: ArrayLike) -> float:
    """0 when all own the same, and near 1 when one owns everything."""
    ordered = np.sort(np.asarray(wealth, dtype=float))
    n, total = len(ordered), ordered.sum()
    return float((2 * np.arange(n) - n + 1) @ ordered / (n * total)) if total else 0.0
