"""What models learn from: a consumer, a prediction time, and whether an order followed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lib.consumers.data.log import DAY, LONG_AGO, SESSION_GAP, Log
from lib.errors import require_between

UNKNOWN = -1


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Example `i` reads rows `first[i]:stop[i]` of the log, and is labelled from those after."""

    log: Log
    user: np.ndarray  # positions in log.users
    time: np.ndarray  # the prediction time
    stop: np.ndarray
    until: np.ndarray  # the label covers time <= t < until
    label: np.ndarray  # 1, 0, or UNKNOWN where that window passes the log's end
    horizon_days: float
    at_visits: bool = False

    def __len__(self) -> int:
        return len(self.user)

    def __repr__(self) -> str:
        return f"Examples({len(self):,}, of which {np.sum(self.label == 1):,} end in an order)"

    def __getitem__(self, rows: Any) -> "Examples":
        rows = [rows] if np.isscalar(rows) else rows
        names = ("user", "time", "stop", "until", "label")
        return replace(self, **{name: getattr(self, name)[rows] for name in names})

    @property
    def first(self) -> np.ndarray:
        return self.log.starts[self.user]

    @property
    def pause(self) -> np.ndarray:
        """Time from the last event to the prediction."""
        pause, seen = np.full(len(self), LONG_AGO), self.stop > self.first
        pause[seen] = self.time[seen] - self.log.time[self.stop[seen] - 1]
        return pause

    @property
    def unseen(self) -> np.ndarray:
        """From 0 to 1, how much of the label's window is cut off. Its early days count most."""
        seen = (self.until - self.time + 1) / (round(self.horizon_days * DAY) + 1)
        return 1 - np.sqrt(np.minimum(seen, 1), dtype=np.float32)

    def before(self, cutoff: int) -> "Examples":
        """The examples whose labels are known by the cutoff, on a log that ends there."""
        log = self.log
        known = self[(self.until <= cutoff) & (self.label != UNKNOWN)]
        known = replace(known, log=replace(log, end=min(int(cutoff), log.end)))
        return known._on_rows(np.flatnonzero(log.time < cutoff))

    def of(self, consumers: np.ndarray) -> "Examples":
        """The examples and events of the consumers marked in a mask over `log.users`."""
        rows = np.flatnonzero(np.repeat(consumers, np.diff(self.log.starts)))
        return self[consumers[self.user]]._on_rows(rows)

    def sample(self, most: int, seed: int = 0) -> "Examples":
        """Whole consumers, drawn at random until they have about `most` examples."""
        if len(self) <= most:
            return self
        order = np.random.default_rng(seed).permutation(len(self.log.users))
        counts = np.bincount(self.user, minlength=len(order))[order]
        chosen = np.zeros(len(order), bool)
        chosen[order] = np.cumsum(counts) - counts < most
        return self.of(chosen)

    def with_histories(self, rows: np.ndarray, lengths: np.ndarray) -> "Examples":
        """The same predictions from edited pasts: each reads the next `lengths[i]` of `rows`."""
        starts = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int64)
        log = self.log.gather(rows, starts, pd.RangeIndex(len(self)))
        return replace(self, log=log, user=np.arange(len(self)), stop=starts[1:])

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "user": self.log.users[self.user],
                "time": self.log.local(self.time),
                "history": self.stop - self.first,
                "label": self.label,
            }
        )

    def _on_rows(self, rows: np.ndarray) -> "Examples":
        return replace(self, log=self.log.keep(rows), stop=np.searchsorted(rows, self.stop))


def examples_at(log: Log, user: np.ndarray, time: Any, horizon_days: float) -> Examples:
    """Will these consumers order within the horizon of these times, or of this one time?"""
    require_between("horizon_days", horizon_days, 0, 3650)
    user = np.asarray(user, np.int64)
    time = np.broadcast_to(time, user.shape).astype(np.int64)
    return _labelled(log, user, time, time + round(horizon_days * DAY), horizon_days)


def visit_examples(log: Log, horizon_days: float = 7, min_history: int = 15) -> Examples:
    """At the start of each session: will there be an order in it, or within the horizon?"""
    require_between("horizon_days", horizon_days, 0, 3650)
    require_between("min_history", min_history, 0, 1_000_000)
    own = log.keep(np.flatnonzero(~log.is_one_of(*log.contacts))) if log.contacts else log
    bounds = own.sessions()
    user = np.repeat(np.arange(len(log.users)), np.diff(np.searchsorted(bounds, own.starts)))
    time = own.time[bounds[:-1]]
    closed = own.time[bounds[1:] - 1] + SESSION_GAP + 1
    until = np.maximum(closed, time + round(horizon_days * DAY))
    visits = replace(_labelled(log, user, time, until, horizon_days), at_visits=True)
    return visits[(visits.label != UNKNOWN) & (visits.stop - visits.first >= min_history)]


def with_all_visits(train: Examples, seed: int = 0) -> Examples:
    """Visit examples widened to all that their period offers, to give a network more to learn.

    That adds short histories, and the latest visits with their label windows cut short.
    """
    if not train.at_visits:
        return train
    end, horizon = int(train.until.max()), train.horizon_days
    log = replace(train.log, end=end)
    visits = visit_examples(log, 0, min(1, (train.stop - train.first).min()))
    until = np.clip(visits.time + round(horizon * DAY), visits.until, end)
    widened = _labelled(log, visits.user, visits.time, until, horizon)
    return widened.sample(2 * len(train) + 100_000, seed)


def _labelled(
    log: Log, user: np.ndarray, time: np.ndarray, until: np.ndarray, horizon_days: float
) -> Examples:
    stop = log.locate(user, time)
    orders = np.append(np.flatnonzero(log.is_one_of(log.order)), len(log))
    ordered = orders[np.searchsorted(orders, stop)] < log.locate(user, until)
    label = np.where(until <= log.end, ordered, UNKNOWN).astype(np.int8)
    return Examples(log, user, time, stop, until, label, horizon_days)
