"""An event log as flat arrays, consumer by consumer and in order of time."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib.compiling import cached_jit
from lib.consumers._engine import coverage
from lib.errors import InputError
from lib.tables.times import DAY, MINUTE

SESSION_GAP = 30 * MINUTE
LONG_AGO = 30 * DAY  # stands in for the gap before a consumer's first event


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """Consumer `c` owns rows `starts[c]:starts[c + 1]` of `time`, `action` and each attribute.

    Attributes:
        users: The consumers' ids.
        actions: The name of each action code.
        starts: Each consumer's first row, and lastly the number of rows.
        time: Each event's time, in microseconds since 1970 like all times here.
        action: Each event's action code.
        order: The action to predict.
        end: The time at which the log stops.
        timezone: The shop's time zone.
        attributes: Further columns, with a value for each event.
        contacts: What the shop does, such as a mailing: history, but no visit.
        name: What to call the log in a sentence.
        notes: Sentences on what was read, set aside and found absent.
        absent: A row of [start, end) for each span that the export lacks.
        busy_from: When the log properly begins. A trickle of earlier events is only history.
    """

    users: pd.Index
    actions: tuple[str, ...]
    starts: np.ndarray
    time: np.ndarray
    action: np.ndarray
    order: str
    end: int
    timezone: str = "UTC"
    attributes: dict[str, pd.Categorical] = field(default_factory=dict)
    contacts: tuple[str, ...] = ()
    name: str = "the log"
    notes: tuple[str, ...] = ()
    absent: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    busy_from: int = 0

    @classmethod
    def from_events(
        cls,
        events: pd.DataFrame,
        order: str,
        attributes: Sequence[str] = (),
        notes: Sequence[str] = (),
        **fields: Any,
    ) -> "Log":
        """Make a log of `events`, a table like `read_events`', in which to predict `order`.

        The `attributes` name columns of the table. The `notes` and other `fields` are the log's.
        """
        if events.empty:
            raise InputError("The log holds no events. Check the file and its column parameters.")
        user, action = (events[name].astype("category").array for name in ("user", "action"))
        times = pd.DatetimeIndex(events["time"]).as_unit("us")
        codes, time = user.codes, times.asi8
        if times.hasnans or min(codes.min(), action.codes.min()) < 0:
            raise InputError("Some events lack a user, time or action. Use read_events first.")
        same = codes[1:] == codes[:-1]
        if (codes[1:] < codes[:-1]).any() or (same & (time[1:] < time[:-1])).any():
            in_order = events.iloc[np.lexsort((time, codes))]
            return cls.from_events(in_order, order, attributes, notes, **fields)
        absent, start, on_coverage = coverage.survey(times, user)
        return cls(
            users=user.categories,
            actions=tuple(map(str, action.categories)),
            starts=np.searchsorted(codes, np.arange(len(user.categories) + 1, dtype=np.int32)),
            time=time,
            action=action.codes.astype(np.int32),
            order=order,
            end=int(time.max()) + 1,
            timezone=str(times.tz or "UTC"),
            attributes={name: events[name].astype("category").array for name in attributes},
            notes=(*notes, *on_coverage),
            absent=absent,
            busy_from=start,
            **fields,
        )

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        return f"Log({len(self):,} events of {len(self.seen_users()):,} consumers)"

    @property
    def days(self) -> float:
        """The length of the log, less any trickle of old rows."""
        return (self.end - self.busy_from) / DAY

    def seen_users(self) -> np.ndarray:
        """The consumers who have any event, as positions in `users`."""
        return np.flatnonzero(np.diff(self.starts))

    def user_of(self, rows: np.ndarray) -> np.ndarray:
        """Whose each of the `rows` is, as a position in `users`."""
        return np.searchsorted(self.starts, rows, "right") - 1

    def is_one_of(self, *actions: str) -> np.ndarray:
        """For each event, whether its action is among the `actions`."""
        return np.array([name in actions for name in self.actions])[self.action]

    def absent_share(self, start: ArrayLike, end: ArrayLike) -> np.ndarray:
        """The share of each window from `start` to `end` that the export lacks."""
        return coverage.absent_share(self.absent, start, end)

    def local(self, time: np.ndarray) -> pd.DatetimeIndex:
        """Each `time` as a date and hour in the shop's time zone."""
        return pd.DatetimeIndex(time.view("datetime64[us]"), tz="UTC").tz_convert(self.timezone)

    def locate(self, user: np.ndarray, time: np.ndarray) -> np.ndarray:
        """Each `user`'s first row at or after their `time`: the rows before it are the past."""
        return _locate(self.starts, self.time, user, time)

    def sessions(self) -> np.ndarray:
        """The first row of every session, and lastly the number of rows."""
        opens = np.ones(len(self) + 1, bool)
        np.greater(np.diff(self.time), SESSION_GAP, out=opens[1:-1])
        opens[self.starts] = True
        return np.flatnonzero(opens)

    def gaps(self, rows: np.ndarray, first: np.ndarray) -> np.ndarray:
        """The time from the previous event to each of `rows`, given its consumer's `first` row."""
        return np.where(rows > first, self.time[rows] - self.time[rows - 1], LONG_AGO)

    def keep(self, rows: np.ndarray) -> "Log":
        """The log of only these ascending `rows`. Consumers keep their numbers."""
        return self.gather(rows, np.searchsorted(rows, self.starts), self.users)

    def gather(self, rows: np.ndarray, starts: np.ndarray, users: pd.Index) -> "Log":
        """A log of any `rows`, dealt out to new `users`, each from their place in `starts`."""
        return replace(
            self,
            users=users,
            starts=starts,
            time=self.time[rows],
            action=self.action[rows],
            attributes={name: values[rows] for name, values in self.attributes.items()},
        )

    def frame(self, rows: np.ndarray | None = None) -> pd.DataFrame:
        """The events, or these `rows` of them, as a table."""
        rows = np.arange(len(self)) if rows is None else rows
        columns = {
            "user": pd.Categorical.from_codes(self.user_of(rows), self.users),
            "time": self.local(self.time[rows]),
            "action": pd.Categorical.from_codes(self.action[rows], pd.Index(self.actions)),
        }
        return pd.DataFrame(columns | {name: v[rows] for name, v in self.attributes.items()})


@cached_jit(nogil=True)
def _locate(starts: np.ndarray, times: np.ndarray, user: np.ndarray, at: np.ndarray) -> np.ndarray:
    rows = np.empty(len(user), np.int64)
    for i in range(len(user)):
        first = starts[user[i]]
        rows[i] = first + np.searchsorted(times[first : starts[user[i] + 1]], at[i])
    return rows
