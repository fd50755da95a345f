"""The hand-made history features of the baselines: counts and recency, per action."""

import numba
import numpy as np
from scipy import sparse

from lib.consumers.data.examples import Examples
from lib.consumers.data.log import DAY, HOUR, SESSION_GAP
from lib.consumers.models.vocabulary import Vocabulary

WINDOWS = (DAY, 7 * DAY, 30 * DAY)
STATISTICS = ("ever", "last session", "last day", "last week", "last 30 days", "hours since")
NEVER = 1e6  # hours since an action that has not happened
COUNT_STEPS = (0, 1, 5, 10, 50)  # the paper's buckets: 0, 1, 2-5, 6-10, 11-50 and more
HOUR_STEPS = (1, 24, 7 * 24, 30 * 24, NEVER)


def history_features(examples: Examples, vocabulary: Vocabulary) -> np.ndarray:
    """An array of example × statistic × kind. Kinds: each token, any event, a new session."""
    log = examples.log
    features = np.empty((len(examples), len(STATISTICS), vocabulary.n_tokens + 2), np.float32)
    order = np.lexsort((examples.time, examples.user))
    rows = examples.first, examples.stop, examples.time
    _sweep(log.time, log.action, vocabulary.tokens(log), order, *rows, SESSION_GAP, features)
    return features


def bucketed(features: np.ndarray) -> sparse.csr_array:
    """Binary features. Each says "past this step", so that neighbouring buckets share weight."""
    counts, hours = features[:, :-1].reshape(len(features), -1), features[:, -1]
    steps = [counts > step for step in COUNT_STEPS] + [hours < step for step in HOUR_STEPS]
    return sparse.csr_array(np.hstack(steps)).astype(np.float32)


@numba.njit(cache=True, nogil=True)
def _sweep(
    time: np.ndarray,
    action: np.ndarray,
    token: np.ndarray,
    order: np.ndarray,
    first: np.ndarray,
    stop: np.ndarray,
    at: np.ndarray,
    session_gap: int,
    features: np.ndarray,
) -> None:
    """Walk each history once. Events enter the counts at the front and leave at each tail."""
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
