"""Each event's share of a prediction: Shapley values, and the deletion test that checks them.

Both rest on predictions from histories with events left out.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from lib import parallel
from lib.consumers.examples import Examples, examples_at
from lib.consumers.log import Log
from lib.consumers.models.base import TOLERANCE, Predictor, probabilities
from lib.consumers.splits import Split
from lib.errors import InputError, require_whole
from lib.intervals import group_means
from lib.tables.times import DAY

MOST_SEPARATE = 200
MOST_STEPS = 100_000_000  # events times shuffles
HELD_OUT_SHARE = 0.2
SHARES = (0.05, 0.1, 0.2, 0.3, 0.5)
N_RANDOM, N_RESAMPLES = 8, 1000
MOST_EVENTS = 2000  # of one history, so that a bot cannot stall the run
EVENTS_PER_TASK = 4_000_000


@dataclass(frozen=True)
class Attribution:
    """Each example's baseline plus its events' contributions is its prediction.

    Attributes:
        events: A row per event: example, session, action, days_before, contribution, error.
        totals: A row per example: baseline, contribution, prediction.
    """

    events: pd.DataFrame
    totals: pd.DataFrame

    def by_action(self) -> pd.DataFrame:
        """The mean contribution of one event, largest first, with a 95% interval over examples."""
        names = {"mean": "contribution", "rows": "events", "clusters": "consumers"}
        table = group_means(self.events, "contribution", "action", "example").rename(columns=names)
        return table.sort_values("contribution", key=abs, ascending=False).reset_index()

    def by_session(self) -> pd.DataFrame:
        """Each session's contribution, summed over its events, and the action that led it there."""
        keys = ["example", "session"]
        sessions = self.events.groupby(keys).agg(
            days_before=("days_before", "max"),
            events=("action", "size"),
            contribution=("contribution", "sum"),
        )
        parts = self.events.groupby([*keys, "action"], as_index=False)["contribution"].sum()
        parts["contribution"] *= np.sign(parts.groupby(keys)["contribution"].transform("sum"))
        main = parts.sort_values("contribution").groupby(keys)["action"].last()
        return sessions.assign(main_action=main).reset_index()


class Edit(NamedTuple):
    """One prediction per limit, from the example's events whose rank is below that limit."""

    example: int
    rank: np.ndarray
    limits: np.ndarray


def attribute(
    model: Predictor,
    examples: Examples,
    n_shuffles: int = 32,
    most_separate: int = MOST_SEPARATE,
    seed: int = 0,
) -> Attribution:
    """Put each history back together in random orders, and credit each event with its mean step.

    Args:
        model: Anything with `predict_proba(examples)`.
        examples: The predictions to explain.
        n_shuffles: The random orders behind each value.
        most_separate: Events before the latest this many come back as one block and share its step
            equally. That block also gets whatever is due to events too far back to be listed.
        seed: Of the orders.

    Returns:
        The contribution of each event, in probability.
    """
    require_whole("n_shuffles", n_shuffles, 4, 10_000)
    require_whole("most_separate", most_separate, 1, 1500)
    lengths, n_pairs = history_lengths(examples), (n_shuffles + 1) // 2
    if lengths.sum() * n_shuffles > MOST_STEPS:
        raise InputError(
            f"{lengths.sum():,} events times {n_shuffles:,} shuffles is over the limit of "
            f"{MOST_STEPS:,}. Lower n_explained or n_shuffles."
        )
    prediction, from_recent = probabilities(model, examples), probabilities(model, recent(examples))
    whole = lengths == examples.n_events
    if np.abs(prediction - from_recent)[whole].max(initial=0) > 10 * TOLERANCE:
        raise InputError(
            f"{type(model).__name__} cannot be explained by events: it predicts differently for a "
            "copy of the same history. It may use chance, the consumer's id or others' events."
        )
    no_history = examples.with_histories(np.empty(0, int), np.zeros_like(lengths))
    baseline, random = probabilities(model, no_history), np.random.default_rng(seed)
    players = [_players(n, most_separate) for n in lengths]
    edits = [
        edit
        for example, player in enumerate(players)
        for _ in range(n_pairs)
        for edit in _shuffle_and_reverse(example, player, random)
    ]
    steps: list[list[np.ndarray]] = [[] for _ in players]
    for edit, path in zip(edits, predict_edits(model, examples, edits, "Shapley"), strict=True):
        by_turn = np.diff(path, prepend=baseline[edit.example], append=from_recent[edit.example])
        steps[edit.example].append(by_turn[edit.rank])

    means, errors = [], []
    for example, player in enumerate(players):
        own = np.array(steps[example])  # shuffle × event
        own[:, player == 0] += prediction[example] - from_recent[example]
        sharing = np.bincount(player)[player]
        pairs = (own[::2] + own[1::2]) / 2 / sharing
        means.append(pairs.mean(axis=0))
        errors.append(pairs.std(axis=0, ddof=1) / np.sqrt(n_pairs))
    events = _describe_events(examples)
    events = events.assign(contribution=np.concatenate(means), error=np.concatenate(errors))
    totals = {"baseline": baseline, "contribution": [m.sum() for m in means]}
    return Attribution(events, pd.DataFrame(totals | {"prediction": prediction}))


def _players(n_events: int, most_separate: int) -> np.ndarray:
    """Each event's number in a shuffle. Those before the latest `most_separate` share number 0."""
    last_shared = max(n_events - most_separate - 1, 0)
    return np.maximum(np.arange(n_events) - last_shared, 0)


def _shuffle_and_reverse(
    example: int, player: np.ndarray, random: np.random.Generator
) -> list[Edit]:
    """Two ways to put a history back, one player at a time. They err in opposite directions."""
    n_players = player.max(initial=-1) + 1
    turn, limits = random.permutation(n_players)[player], np.arange(1, n_players)
    return [Edit(example, turn, limits), Edit(example, n_players - 1 - turn, limits)]


def _describe_events(examples: Examples) -> pd.DataFrame:
    """The events that can be credited, in order, with no id or date."""
    log = recent(examples).log
    example = log.user_of(np.arange(len(log)))
    session = np.searchsorted(log.sessions(), np.arange(len(log)), "right")
    return pd.DataFrame(
        {
            "example": example,
            "session": session - session[log.starts[example]] + 1,
            "action": pd.Categorical.from_codes(log.action, pd.Index(log.actions)),
            "days_before": (examples.time[example] - log.time) / DAY,
        }
    )


def hold_out(split: Split, n_consumers: int = 400, seed: int = 0) -> Split:
    """Draw consumers to explain, and take them out of the training set.

    Args:
        split: Training and test examples.
        n_consumers: How many to draw. They are never more than a fifth of all.
        seed: Of the draw.

    Returns:
        The other consumers' training examples, and one test visit of each consumer drawn.
    """
    require_whole("n_explained", n_consumers, 10, 20_000)
    train, test = split
    test = test[test.n_events > 0]
    shuffled = np.random.default_rng(seed).permutation(len(test))
    _, first_of_each = np.unique(test.user[shuffled], return_index=True)
    visits = shuffled[first_of_each]
    spare = int(HELD_OUT_SHARE * len(np.union1d(train.user, test.user)))
    visits = np.random.default_rng(seed).permutation(visits)[: min(n_consumers, spare)]
    if len(visits) < 2:
        raise InputError("Too few consumers to explain. Lower min_history or use a larger log.")
    others = np.ones(len(train.log.users), bool)
    others[test.user[visits]] = False
    return Split(train.of(others), test[np.sort(visits)])


def next_visit(log: Log, consumer: str, horizon_days: float) -> Examples:
    """The visit that a consumer would start one day after their last event, as one example.

    Args:
        log: The events.
        consumer: An id in `log.users`, as text.
        horizon_days: The horizon that the model was trained for.
    """
    ids, typed = log.users.astype(str), str(consumer).strip()
    if "@" in typed:
        ids, typed = ids.str.lower(), typed.lower()
    user = np.flatnonzero(ids == typed)[:1]
    if not len(user) or user[0] not in log.seen_users():
        raise InputError(
            f"There is no consumer {consumer!r} in {log.name}. Give the id as text, exactly as "
            "the log has it: 007 and 7 are different consumers. log.users lists the ids."
        )
    last_row = log.starts[user + 1] - 1
    return examples_at(log, user, log.time[last_row] + DAY, horizon_days)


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


def history_lengths(examples: Examples) -> np.ndarray:
    return np.minimum(examples.n_events, MOST_EVENTS)


def recent(examples: Examples) -> Examples:
    """The same examples on a small log of their own, with the events that can be edited."""
    lengths = history_lengths(examples)
    rows = np.arange(lengths.sum()) + np.repeat(examples.stop - np.cumsum(lengths), lengths)
    return examples.with_histories(rows, lengths)


def predict_edits(
    model: Predictor, examples: Examples, edits: Sequence[Edit], label: str = ""
) -> list[np.ndarray]:
    """Each edit's predictions. Edits are scored in batches, which bounds the memory used."""
    small = recent(examples)
    work = np.cumsum([len(edit.rank) * len(edit.limits) / 2 for edit in edits])
    ends = np.flatnonzero(np.diff(work // EVENTS_PER_TASK, append=np.inf)) + 1
    batches = [edits[start:end] for start, end in pairwise([0, *ends.tolist()])]

    def predict(batch: Sequence[Edit]) -> list[np.ndarray]:
        rows, lengths, first = [], [], small.first
        for edit in batch:
            kept = edit.rank < edit.limits[:, None]
            rows.append(first[edit.example] + np.nonzero(kept)[1])
            lengths.append(kept.sum(axis=1))
        counts = [len(edit.limits) for edit in batch]
        copies = small[np.repeat([edit.example for edit in batch], counts)]
        edited = copies.with_histories(np.concatenate(rows), np.concatenate(lengths))
        return np.split(probabilities(model, edited), np.cumsum(counts)[:-1])

    results = parallel.map(predict, batches, label=label, prefer="processes")
    return [predictions for batch in results for predictions in batch]
