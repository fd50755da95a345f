"""Edit histories and watch the prediction: tests of an attribution, and effects of sequences."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from lib.consumers.data.examples import Examples
from lib.consumers.explain.edits import Edit, history_lengths, predict_edits, recent
from lib.consumers.explain.shapley import Attribution
from lib.consumers.models.predictions import Predictor, probabilities

SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)
N_RANDOM, N_RESAMPLES = 8, 1000


def deletion_test(
    model: Predictor, examples: Examples, attribution: Attribution, seed: int = 0
) -> pd.DataFrame:
    """How far predictions move when a share of each history's events is removed.

    Args:
        model: Anything with `predict_proba(examples)`.
        examples: The predictions that were explained.
        attribution: From `attribute`, for the same examples.
        seed: Of the random removals and of the intervals.

    Returns:
        A row per ranking (`removed`) and `share`: the mean `move`, and its `ratio` to that of
        "random" with a 95% interval over the examples. "largest" ranks by the size of a
        contribution, so opposite signs can cancel. "supporting" ranks by how hard it pushed the
        way the prediction went, and "latest" by time.
    """
    random, lengths = np.random.default_rng(seed), history_lengths(examples)
    values = np.split(attribution.events["contribution"].to_numpy(), np.cumsum(lengths)[:-1])
    edits = []
    for example, value in enumerate(values):
        n = len(value)
        scores = [np.abs(value), value * np.sign(value.sum()), np.arange(n)]
        scores += list(random.random((N_RANDOM, n)))
        limits = n - np.ceil(n * np.array(SHARES))
        edits += [Edit(example, score.argsort(kind="stable").argsort(), limits) for score in scores]
    after = np.reshape(predict_edits(model, examples, edits), (len(examples), -1, len(SHARES)))
    moved = np.abs(after - probabilities(model, recent(examples))[:, None, None])
    moves = {"largest": moved[:, 0], "supporting": moved[:, 1], "latest": moved[:, 2]}
    moves["random"] = moved[:, 3:].mean(axis=1)

    weights = random.multinomial(len(examples), np.full(len(moved), 1 / len(moved)), N_RESAMPLES)
    weights[0] = 1  # the real sample
    by_chance = np.maximum(weights @ moves["random"], np.finfo(float).tiny)
    tables = []
    for removed, move in moves.items():
        ratios = weights @ move / by_chance
        low, high = np.quantile(ratios, [0.025, 0.975], axis=0)
        columns = {"removed": removed, "share": SHARES, "move": move.mean(axis=0)}
        tables.append(pd.DataFrame(columns | {"ratio": ratios[0], "low": low, "high": high}))
    return pd.concat(tables, ignore_index=True)


def deletion_effects(
    model: Predictor, examples: Examples, deletions: Iterable[tuple[int, Sequence[int]]]
) -> np.ndarray:
    """How far predictions fall when chosen events are deleted.

    Args:
        model: Anything with `predict_proba(examples)`.
        examples: The predictions to edit.
        deletions: Pairs of an example's number and the events to delete from its history. Those
            are numbered from 0, in the order of that example's rows in `Attribution.events`.

    Returns:
        For each deletion, the prediction with those events minus the prediction without them.
    """
    lengths = history_lengths(examples)
    edits = [
        Edit(example, np.isin(np.arange(lengths[example]), events), np.ones(1))
        for example, events in deletions
    ]
    after = np.concatenate([[], *predict_edits(model, examples, edits)])
    return probabilities(model, recent(examples))[[edit.example for edit in edits]] - after
