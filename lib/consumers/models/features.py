"""The hand-made features of the baselines: counts, recency and decayed counts, per action."""

from typing import NamedTuple

import numpy as np

from lib.compiling import cached_jit
from lib.consumers.examples import Examples
from lib.consumers.log import SESSION_GAP
from lib.consumers.models.vocabulary import Vocabulary
from lib.tables.times import DAY, HOUR

WINDOWS = (DAY, 7 * DAY, 30 * DAY)
STATISTICS = ("ever", "last session", "last day", "last week", "last 30 days", "hours since")
NEVER = 1e6  # hours since an action that has not happened
COUNT_STEPS = (0, 1, 5, 10, 50)  # the paper's buckets: 0, 1, 2-5, 6-10, 11-50 and more
HOUR_STEPS = (1, 24, 7 * 24, 30 * 24, NEVER)
HALF_LIVES = (0.05, 0.5, 2, 8, 32, 128)  # in days


class Histories(NamedTuple):
    """Examples for compiled code: example `i` reads rows `first[i]:stop[i]` at `at[i]`."""

    time: np.ndarray
    action: np.ndarray
    token: np.ndarray  # of each action code
    first: np.ndarray
    stop: np.ndarray
    at: np.ndarray
    session_gap: int  # as a constant, numba's cache would not notice a change to it

    @classmethod
    def of(cls, examples: Examples, vocabulary: Vocabulary) -> "Histories":
        log, token = examples.log, vocabulary.tokens(examples.log)
        rows = examples.first, examples.stop
        return cls(log.time, log.action, token, *rows, examples.time, SESSION_GAP)


def history_features(examples: Examples, vocabulary: Vocabulary) -> np.ndarray:
    """The paper's features of the `examples`, as an array of example × statistic × kind.

    The kinds are each token of the `vocabulary`, any event, and a new session.
    """
    features = np.empty((len(examples), len(STATISTICS), vocabulary.n_tokens + 2), np.float32)
    order = np.lexsort((examples.time, examples.user))
    _count(Histories.of(examples, vocabulary), order, features)
    return features


def bucketed(features: np.ndarray) -> np.ndarray:
    """Binary `features`. Each says "past this step", so that neighbouring buckets share weight."""
    counts, hours = features[:, :-1].reshape(len(features), -1), features[:, -1]
    steps = [counts > step for step in COUNT_STEPS] + [hours < step for step in HOUR_STEPS]
    return np.hstack(steps)


def decayed_features(examples: Examples, vocabulary: Vocabulary) -> np.ndarray:
    """The features that a sceptic would bring, with a row for each of the `examples`.

    For each action in the `vocabulary`: the sessions that held it, each fading with the
    `HALF_LIVES`, on a log scale and as a share of all sessions; its count in the last session and
    ever; and its recency. `decayed_names` names the columns.
    """
    history = history_features(examples, vocabulary)
    held = np.zeros((len(examples), len(HALF_LIVES), vocabulary.n_tokens + 1), np.float32)
    order = np.lexsort((examples.time, examples.user))
    rates = np.log(2) / DAY / np.array(HALF_LIVES)
    _decay(Histories.of(examples, vocabulary), order, rates, held)
    parts = [
        np.log1p(held),
        2 * held[..., :-1] / (held[..., -1:] + 0.5),
        np.log1p(history[:, :2]) / 2,
        1 - np.log1p(np.minimum(history[:, -1], 1000)) / 7,
        vocabulary.context(examples),
        examples.unseen,
    ]
    return np.hstack([part.reshape(len(examples), -1) for part in parts], dtype=np.float32)


def decayed_names(vocabulary: Vocabulary) -> list[str]:
    """The name of each column of `decayed_features` with this `vocabulary`."""
    actions = [*vocabulary.actions, "(other)"]
    kinds = [*actions, "(any event)", "(session)"]
    return [
        *(f"{a}: sessions, half-life {h} d" for h in HALF_LIVES for a in [*actions, "(any event)"]),
        *(f"{a}: share, half-life {h} d" for h in HALF_LIVES for a in actions),
        *(f"{kind}: {what}" for what in (*STATISTICS[:2], "recency") for kind in kinds),
        *vocabulary.context_names,
        "(label window cut short)",
    ]


@cached_jit(nogil=True)
def _count(histories: Histories, order: np.ndarray, features: np.ndarray) -> None:
    """Walk each history once. Events enter the counts at the front and leave at each tail."""
    time, action, token, first, stop, at, session_gap = histories
    n_kinds = features.shape[2]
    event, session = n_kinds - 2, n_kinds - 1
    counts = np.zeros((2 + len(WINDOWS), n_kinds), np.int32)
    latest, tails = np.zeros(n_kinds, np.int64), np.zeros(len(WINDOWS), np.int64)
    start = row = -1
    for i in order:
        if first[i] != start or stop[i] < row:
            start = row = first[i]
            counts[:], tails[:] = 0, start
        while row < stop[i]:
            kind = token[action[row]]
            if row == start or time[row] - time[row - 1] > session_gap:
                counts[1] = 0
                counts[:, session] += 1
                latest[session] = time[row]
            for statistic in range(len(counts)):
                counts[statistic, kind] += 1
                counts[statistic, event] += 1
            latest[kind] = latest[event] = time[row]
            row += 1
        for w in range(len(WINDOWS)):
            tail = tails[w]
            while tail < row and time[tail] < at[i] - WINDOWS[w]:
                counts[2 + w, token[action[tail]]] -= 1
                counts[2 + w, event] -= 1
                if tail == start or time[tail] - time[tail - 1] > session_gap:
                    counts[2 + w, session] -= 1
                tail += 1
            tails[w] = tail
        for statistic in range(len(counts)):
            for kind in range(n_kinds):
                features[i, statistic, kind] = counts[statistic, kind]
        for kind in range(n_kinds):
            features[i, -1, kind] = (at[i] - latest[kind]) / HOUR if counts[0, kind] else NEVER


@cached_jit(nogil=True)
def _decay(histories: Histories, order: np.ndarray, rates: np.ndarray, held: np.ndarray) -> None:
    """Walk each history once. A session fades from its start, and the last kind is any session."""
    time, action, token, first, stop, at, session_gap = histories
    n_kinds = held.shape[2]
    sums, counted_in = np.zeros((len(rates), n_kinds)), np.full(n_kinds, -1)
    start = row = session = -1
    for i in order:
        if first[i] != start or stop[i] < row:
            start = row = session = first[i]
            sums[:], counted_in[:] = 0, -1
        while row < stop[i]:
            if row == start or time[row] - time[row - 1] > session_gap:
                for h in range(len(rates)):
                    fade = np.exp(-rates[h] * (time[row] - time[session]))
                    for kind in range(n_kinds):
                        sums[h, kind] = sums[h, kind] * fade if fade > 1e-12 else 0.0
                    sums[h, -1] += 1
                session = row
            kind = token[action[row]]
            if counted_in[kind] != session:
                counted_in[kind] = session
                for h in range(len(rates)):
                    sums[h, kind] += 1
            row += 1
        for h in range(len(rates) if row > start else 0):
            fade = np.exp(-rates[h] * (at[i] - time[session]))
            for kind in range(n_kinds):
                value = sums[h, kind] * fade
                held[i, h, kind] = value if value > 1e-9 else 0.0  # tinier numbers are slow
