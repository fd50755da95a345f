"""What models learn from: a consumer, a prediction time, and whether an order followed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from lib.consumers.log import LONG_AGO, SESSION_GAP, Log
from lib.errors import InputError, require_between, require_whole
from lib.tables.times import DAY

UNKNOWN = -1
MOST_ADDED = 50_000  # by `with_all_visits`; past that, more rows cost time and teach little


@dataclass(frozen=True, eq=False, repr=False)
class Examples:
    """Example `i` reads rows `first[i]:stop[i]` of the log, and is labelled from those after.

    Index it like an array to pick examples.

    Attributes:
        log: The events.
        user: Each example's consumer, as a position in `log.users`.
        time: The prediction time, in microseconds since 1970.
        stop: The log's first row that is not in the example's past.
        until: The label covers time <= t < until.
        label: 1 for an order, 0 for none, or -1 where the log does not cover that window.
        horizon_days: How far ahead the labels look.
        at_visits: Whether these are the starts of sessions.
        stretched: Whether windows were lengthened by the absent days within them.
        reorders: Whether every visit is an order, so that the label is another one after it.
    """

    log: Log
    user: np.ndarray
    time: np.ndarray
    stop: np.ndarray
    until: np.ndarray
    label: np.ndarray
    horizon_days: float
    at_visits: bool = False
    stretched: bool = False
    reorders: bool = False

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
        """The log's first row of each example's consumer."""
        return self.log.starts[self.user]

    @property
    def n_events(self) -> np.ndarray:
        """The length of each example's history."""
        return self.stop - self.first

    @property
    def pause(self) -> np.ndarray:
        """Time from the last event to the prediction."""
        pause, seen = np.full(len(self), LONG_AGO), self.n_events > 0
        pause[seen] = self.time[seen] - self.log.time[self.stop[seen] - 1]
        return pause

    @property
    def unseen(self) -> np.ndarray:
        """From 0 to 1, how much of the label's window is cut off. Its early days count most."""
        seen = (self.until - self.time + 1) / (round(self.horizon_days * DAY) + 1)
        return 1 - np.sqrt(np.minimum(seen, 1), dtype=np.float32)

    def chunks(self, size: int) -> list["Examples"]:
        """The examples in order, at most `size` at a time."""
        return [self[start : start + size] for start in range(0, len(self), size)]

    def before(self, cutoff: Any) -> "Examples":
        """The examples whose labels are known by the time `cutoff`, on a log that ends there."""
        cutoff = _microseconds(self.log, cutoff).item()
        known = self.as_of(cutoff)
        return known[known.label != UNKNOWN]

    def as_of(self, cutoff: int) -> "Examples":
        """All the examples, without the events and labels not known by `cutoff` (microseconds)."""
        log = replace(self.log, end=min(int(cutoff), self.log.end))
        known = replace(self, log=log, label=np.where(self.until <= cutoff, self.label, UNKNOWN))
        return known._on_rows(np.flatnonzero(log.time < cutoff))

    def of(self, consumers: np.ndarray) -> "Examples":
        """The examples and events of the `consumers` marked in a mask over `log.users`."""
        rows = np.flatnonzero(np.repeat(consumers, np.diff(self.log.starts)))
        return self[consumers[self.user]]._on_rows(rows)

    def sample(self, most: int, seed: int = 0) -> "Examples":
        """Whole consumers, drawn with this `seed` until they have about `most` examples."""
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
        """A row per example: the user's id, the time, the events in its history and the label."""
        return pd.DataFrame(
            {
                "user": self.log.users[self.user],
                "time": self.log.local(self.time),
                "history": self.n_events,
                "label": self.label,
            }
        )

    def _on_rows(self, rows: np.ndarray) -> "Examples":
        return replace(self, log=self.log.keep(rows), stop=np.searchsorted(rows, self.stop))


def examples_at(
    log: Log, user: Any, time: Any, horizon_days: float, *, partial: bool = False
) -> Examples:
    """Will these consumers order within the horizon of these times?

    Args:
        log: The events.
        user: Consumers, as positions in `log.users`.
        time: One time, or one for each: a Timestamp, datetime64 or text such as "2024-03-01 18:00",
            in the log's time zone unless it names one; or a number of microseconds since 1970.
        horizon_days: The length of the label's window.
        partial: Label a window that touches absent days by what the log holds, not as unknown.

    Returns:
        One example for each of `user`.
    """
    require_between("horizon_days", horizon_days, 0, 3650)
    user, time = np.atleast_1d(user), _microseconds(log, time)
    if len(user) and (
        user.dtype.kind not in "iu" or user.min() < 0 or user.max() >= len(log.users)
    ):
        raise InputError("Give each user as a position in log.users: log.users.get_indexer(ids).")
    if len(time) not in (1, len(user)):
        raise InputError(f"Give one time, or one for each of the {len(user):,} users.")
    user, time = user.astype(np.int64), np.broadcast_to(time, user.shape).copy()
    examples = _labelled(log, user, time, time, time + round(horizon_days * DAY), horizon_days)
    if not partial:
        examples.label[_past_absent_days(log, time, examples.until) > examples.until] = UNKNOWN
    return examples


def visit_examples(log: Log, horizon_days: float = 7, min_history: int | None = None) -> Examples:
    """At the start of each session: will there be an order in it, or within the horizon?

    A visit is left out if its window passes the log's end or touches absent days. Where absent
    days would take over half of the visits, each window is lengthened by them instead.
    In a log of orders alone the question is whether another order follows within the horizon.

    Args:
        log: The events. A trickle of rows before `log.busy_from` is history only.
        horizon_days: Orders this soon count too. With 0, only the session itself does.
        min_history: The fewest earlier events that a consumer needs. None is 15, or 1 in a log
            of orders alone.

    Returns:
        One example per visit.
    """
    require_between("horizon_days", horizon_days, 0, 3650)
    reorders = bool(log.is_one_of(log.order, *log.contacts).all())
    if reorders and not horizon_days:
        raise InputError(
            "Every visit in this log is an order, so the question is whether another follows. "
            "Set horizon_days above 0."
        )
    if min_history is None:
        min_history = 1 if reorders else 15
    require_whole("min_history", min_history, 0, 1_000_000)
    user, time, closed = _visits(log)
    opens = closed if reorders else time
    until = np.maximum(closed, opens + round(horizon_days * DAY))
    longer = _past_absent_days(log, time, until)
    visits = _labelled(log, user, time, opens, longer, horizon_days)
    usable = (visits.label != UNKNOWN) & (visits.n_events >= min_history)
    untouched = usable & (longer == until)
    stretched = bool(untouched.sum() < usable.sum() / 2)
    visits = replace(visits, at_visits=True, stretched=stretched, reorders=reorders)
    return visits[usable if stretched else untouched]


def with_all_visits(train: Examples, seed: int = 0) -> Examples:
    """The visits in `train`, widened to all that their period offers.

    That adds short histories, and visits whose label windows are cut short by the period's end or
    by absent days. If that adds too many, the `seed` draws a sample of consumers.
    """
    if not train.at_visits:
        return train
    log = replace(train.log, end=int(train.until.max()))
    user, time, closed = _visits(log)
    limits = np.sort(np.append([] if train.stretched else log.absent[:, 0], log.end).astype(int))
    limit = np.minimum(log.end, limits.take(np.searchsorted(limits, time), mode="clip"))
    opens = closed if train.reorders else time
    wanted = _past_absent_days(log, time, opens + round(train.horizon_days * DAY))
    until = np.maximum(closed, np.minimum(wanted, limit))
    visits = _labelled(log, user, time, opens, until, train.horizon_days)
    enough = visits.n_events >= min(1, train.n_events.min())
    return visits[(closed <= limit) & enough].sample(len(train) + MOST_ADDED, seed)


def _visits(log: Log) -> tuple[np.ndarray, ...]:
    """Each visit's consumer, its start, and when it is known to be over."""
    own = log.keep(np.flatnonzero(~log.is_one_of(*log.contacts))) if log.contacts else log
    bounds = own.sessions()
    user = np.repeat(np.arange(len(log.users)), np.diff(np.searchsorted(bounds, own.starts)))
    time, closed = own.time[bounds[:-1]], own.time[bounds[1:] - 1] + SESSION_GAP + 1
    return tuple(values[time >= log.busy_from] for values in (user, time, closed))


def _past_absent_days(log: Log, time: np.ndarray, until: np.ndarray) -> np.ndarray:
    """Where these windows end if absent days do not count towards their length."""
    for start, end in log.absent:
        until = until + np.where(until > start, np.maximum(end - np.maximum(time, start), 0), 0)
    return until


def _microseconds(log: Log, time: Any) -> np.ndarray:
    times = pd.Index(time if np.ndim(time) else [np.asarray(time)[()]])
    if times.hasnans:
        raise InputError("A time is missing.")
    if times.dtype.kind in "iuf":
        return times.to_numpy().astype(np.int64)
    try:
        stamps = pd.DatetimeIndex(pd.to_datetime(times, format="ISO8601"))
        return (stamps if stamps.tz else stamps.tz_localize(log.timezone)).as_unit("us").asi8
    except (TypeError, ValueError):
        raise InputError(
            f"Cannot read times such as {times[0]!r}. Write them like '2024-03-01 18:00', and add "
            "an offset such as +01:00 to all of them if one falls where the clocks change."
        ) from None


def _labelled(
    log: Log,
    user: np.ndarray,
    time: np.ndarray,
    opens: np.ndarray,
    until: np.ndarray,
    horizon_days: float,
) -> Examples:
    """Examples at `time`, labelled by the orders from `opens` to `until`."""
    stop = log.locate(user, time)
    first = stop if opens is time else log.locate(user, opens)
    orders = np.append(np.flatnonzero(log.is_one_of(log.order)), len(log))
    ordered = orders[np.searchsorted(orders, first)] < log.locate(user, until)
    label = np.where(until <= log.end, ordered, UNKNOWN).astype(np.int8)
    return Examples(log, user, time, stop, until, label, horizon_days)
