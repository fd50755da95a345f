"""Edit histories and watch the prediction: tests of an attribution, and effects of sequences."""

from dataclasses import replace

import numpy as np
import pandas as pd

from lib.consumers.data.examples import Examples
from lib.consumers.explain.edits import Edit, history_lengths, predict_edits, recent
from lib.consumers.explain.shapley import Attribution, describe_events
from lib.consumers.models.predictions import Predictor, probabilities
from lib.intervals import group_means

SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)
N_RANDOM, N_RESAMPLES = 8, 1000
FEWEST_CONSUMERS = 5
DECOY, DECOY_SHARE = "(random decoy)", 0.05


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


def with_decoy(examples: Examples, seed: int = 0) -> Examples:
    """The `examples`, with a made-up action after a few events that the `seed` draws at random."""
    log = examples.log
    followed = np.random.default_rng(seed).random(len(log)) < DECOY_SHARE
    rows = np.repeat(np.arange(len(log)), 1 + (followed & ~log.is_one_of(*log.contacts)))
    longer = log.gather(rows, np.searchsorted(rows, log.starts), log.users)
    action = np.where(np.diff(rows, prepend=-1), longer.action, len(log.actions)).astype(np.int32)
    longer = replace(longer, action=action, actions=(*log.actions, DECOY))
    return replace(examples, log=longer, stop=np.searchsorted(rows, examples.stop))


def sequence_effects(
    model: Predictor, examples: Examples, lengths: tuple[int, ...] = (2, 3), most: int = 25
) -> pd.DataFrame:
    """The prediction with a run of consecutive actions, minus the prediction without it.

    Args:
        model: Anything with `predict_proba(examples)`.
        examples: The predictions to edit. A run is removed where it last occurs in each history.
        lengths: How many actions make a run.
        most: How many of the commonest runs of each length to cover.

    Returns:
        A row per `sequence`, largest first: its mean `effect` with a 95% interval, and
        `one_by_one`, the sum of removing each event alone. A gap between them is an interaction.
    """
    events, sizes = describe_events(examples), history_lengths(examples)
    runs = pd.concat([_common_runs(events, length, most) for length in lengths], ignore_index=True)
    edits = []
    for example, start, length in runs[["example", "start", "length"]].to_numpy():
        offset = np.arange(sizes[example]) - start
        removals = [(offset >= 0) & (offset < length), *(offset == i for i in range(length))]
        edits += [Edit(example, removed, np.ones(1)) for removed in removals]
    after = np.concatenate([[], *predict_edits(model, examples, edits)])
    drops = probabilities(model, recent(examples))[[edit.example for edit in edits]] - after
    run = np.repeat(runs.index, runs["length"] + 1)
    runs["effect"] = drops[np.searchsorted(run, runs.index)]
    runs["one_by_one"] = np.bincount(run, drops) - runs["effect"]
    table = group_means(runs, "effect", "sequence").drop(columns="clusters")
    table = table.rename(columns={"mean": "effect", "rows": "consumers"})
    table["one_by_one"] = runs.groupby("sequence")["one_by_one"].mean()
    return table.sort_values("effect", key=abs, ascending=False).reset_index()


def _common_runs(events: pd.DataFrame, length: int, most: int) -> pd.DataFrame:
    visit = events[["example", "session"]]
    steps = {i: events["action"].shift(-i) for i in range(length)}
    start = events.groupby("example").cumcount()
    runs = pd.DataFrame({"example": events["example"], "start": start, "length": length} | steps)
    runs = runs[(visit == visit.shift(1 - length)).all(axis=1)]
    runs = runs.drop_duplicates(["example", *steps], keep="last")
    names = [" → ".join(actions) for actions in runs[list(steps)].to_numpy()]
    runs["sequence"] = pd.array(names, dtype="str")
    counts = runs["sequence"].value_counts().head(most)
    return runs[runs["sequence"].isin(counts.index[counts >= FEWEST_CONSUMERS])]
