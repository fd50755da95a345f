"""Each event's share of a prediction: Shapley values, with an absent event left out of the log."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib.consumers.data.examples import Examples, examples_at
from lib.consumers.data.log import Log
from lib.consumers.data.splits import Split
from lib.consumers.explain.edits import Edit, history_lengths, predict_edits, recent
from lib.consumers.models.predictions import TOLERANCE, Predictor, probabilities
from lib.errors import InputError, require_whole
from lib.intervals import group_means
from lib.tables.times import DAY

MOST_SEPARATE = 200
MOST_STEPS = 100_000_000  # events times shuffles
HELD_OUT_SHARE = 0.2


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
    whole = lengths == examples.stop - examples.first
    if np.abs(prediction - from_recent)[whole].max(initial=0) > 10 * TOLERANCE:
        raise InputError(
            f"{type(model).__name__} cannot be explained by events: it predicts differently for a "
            "copy of the same history. It may use chance, the consumer's id or others' events."
        )
    baseline = probabilities(model, examples.with_histories(np.empty(0, int), 0 * lengths))
    players = [np.maximum(np.arange(n) - max(n - most_separate - 1, 0), 0) for n in lengths]
    random, edits = np.random.default_rng(seed), []
    for example, player in enumerate(players):
        n_players = player.max(initial=-1) + 1
        for _ in range(n_pairs):
            # An order and its reverse err in opposite directions.
            turn = random.permutation(n_players)
            for order in (turn, n_players - 1 - turn):
                edits.append(Edit(example, order[player], np.arange(1, n_players)))

    steps = [
        np.diff(path, prepend=baseline[edit.example], append=from_recent[edit.example])[edit.rank]
        for edit, path in zip(edits, predict_edits(model, examples, edits, "Shapley"), strict=True)
    ]
    means, errors = [], []
    for example, player in enumerate(players):
        own = np.array(steps[2 * n_pairs * example : 2 * n_pairs * (example + 1)])
        own[:, player == 0] += prediction[example] - from_recent[example]
        pairs = (own[::2] + own[1::2]) / 2 / np.bincount(player)[player]
        means.append(pairs.mean(axis=0))
        errors.append(pairs.std(axis=0, ddof=1) / np.sqrt(n_pairs))
    events = describe_events(examples)
    events = events.assign(contribution=np.concatenate(means), error=np.concatenate(errors))
    totals = {"baseline": baseline, "contribution": [m.sum() for m in means]}
    return Attribution(events, pd.DataFrame(totals | {"prediction": prediction}))


def describe_events(examples: Examples) -> pd.DataFrame:
    """The events that can be credited, in order, with no id or date."""
    log = recent(examples).log
    example = np.repeat(np.arange(len(examples)), np.diff(log.starts))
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
    test = test[test.stop > test.first]
    shuffled = np.random.default_rng(seed).permutation(len(test))
    visits = shuffled[np.unique(test.user[shuffled], return_index=True)[1]]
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
    user = np.flatnonzero(ids.str.lower() == typed.lower() if "@" in typed else ids == typed)[:1]
    if not len(user) or log.starts[user[0]] == log.starts[user[0] + 1]:
        raise InputError(
            f"There is no consumer {consumer!r} in {log.name}. Give the id as text, exactly as "
            "the log has it: 007 and 7 are different consumers. log.users lists the ids."
        )
    return examples_at(log, user, log.time[log.starts[user + 1] - 1] + DAY, horizon_days)
