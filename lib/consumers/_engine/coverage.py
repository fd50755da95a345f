"""Which time a log covers: where it properly begins, and which days its export lacks."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib.tables.times import DAY, HOUR

BUSY = 10  # where this many consumers are expected, none comes once in 20,000 times
Times = Any  # a Series, index or array of dates
HOLIDAYS = ("12-25", "12-26", "01-01")


def survey(times: Times, users: ArrayLike) -> tuple[np.ndarray, int, list[str]]:
    """What `find_absent` and `busy_from` say of these `times` and `users`, and sentences on it."""
    absent, start = find_absent(times, users), busy_from(times)
    return absent, start, _describe(times, absent, start)


def note_coverage(rows: pd.DataFrame) -> list[str]:
    """Put the `absent` spans and `busy_from` of `rows` in their `attrs`. Returns the sentences."""
    absent, start, notes = survey(rows["time"], rows["user"])
    # pandas cannot join tables that hold an array in their attrs.
    rows.attrs |= {"absent": absent.tolist(), "busy_from": start}
    return notes


def busy_from(times: Times) -> int:
    """When the log of these `times` properly begins, in microseconds since 1970.

    Before that lies a trickle, if any: at most 5% of the rows, at under a twentieth of the pace.
    It ends in a fivefold jump from one week to the next, which steady growth does not have.
    """
    micros, wall = _clocks(times)
    day = wall // DAY - wall.min() // DAY
    daily = np.bincount(day)
    starts = np.flatnonzero(daily)[1:]
    before = daily.cumsum()[starts - 1]
    after = len(day) - before
    early, late = before / starts, after / (len(daily) - starts)
    possible = (20 * before <= len(day)) & (20 * early < late)
    so_far = np.append(0, daily.cumsum())
    week_before = (before - so_far[np.maximum(starts - 7, 0)]) * 7 / np.minimum(starts, 7)
    possible &= so_far[np.minimum(starts + 7, len(daily))] - before >= 5 * week_before
    if not possible.any():
        return int(micros.min())
    likelihood = before * np.log(early) + after * np.log(late)  # of two steady paces
    return int(micros[day >= starts[possible][likelihood[possible].argmax()]].min())


def find_absent(times: Times, users: ArrayLike | None = None) -> np.ndarray:
    """The spans that an export lacks: silences of a day or more where the log is busy.

    Regular closing days are not absent, and a sparse log has no absent days.

    Args:
        times: The time of each row, in the shop's time zone.
        users: Whose row each is, so that one large order does not make a day busy.

    Returns:
        A row of [start, end) for each span, in microseconds since 1970.
    """
    times = pd.DatetimeIndex(times)
    micros, wall = _clocks(times)
    proper = micros >= busy_from(times)
    first_day = wall[proper].min() // DAY
    hour = wall[proper] // HOUR - 24 * first_day
    days = pd.to_datetime(first_day + np.arange(hour.max() // 24 + 1), unit="D")

    rows = np.bincount(hour, minlength=24 * len(days)).reshape(-1, 24)
    is_open = rows.sum(axis=1) > 0.01 * _usual(rows.sum(axis=1), 57)  # stragglers fill no day
    is_open[[0, -1]] = True
    steps = np.diff(np.flatnonzero(is_open))
    if len(steps) > 2 and np.median(steps) > 7:  # such as monthly bills
        return np.empty((0, 2), np.int64)
    silent = np.zeros(rows.shape, bool)
    for start, end in _runs(((rows == 0) | ~is_open[:, None]).ravel()):
        silent.flat[start:end] = end - start >= 23 and start > 0 and end < rows.size
    if not silent.any():
        return np.empty((0, 2), np.int64)

    if users is not None:
        visit = pd.Categorical(users).codes[proper].astype(np.int64) * len(days) + hour // 24
        hour = hour[~pd.Index(visit).duplicated()]
    visitors = np.bincount(hour, minlength=rows.size).reshape(-1, 24) * is_open[:, None]
    missed = (_expected(visitors, days) * silent).sum(axis=1)
    absent = silent & _lost_days(missed, is_open, days)[:, None]
    by_the_clock = _runs(absent.ravel()).ravel() * HOUR + first_day * DAY
    edges = pd.DatetimeIndex(by_the_clock.view("M8[us]"))
    summer = np.ones(len(edges), bool)
    return edges.tz_localize(times.tz, summer, "shift_forward").asi8.reshape(-1, 2)


def absent_share(spans: ArrayLike, start: ArrayLike, end: ArrayLike) -> np.ndarray:
    """The share of each window from `start` to `end` that lies in the absent `spans`."""
    start, end = np.broadcast_arrays(start, end)
    spans = np.reshape(spans, (-1, 2))
    if not len(spans):
        return np.zeros(start.shape)
    lengths = spans[:, 1] - spans[:, 0]
    so_far = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()]).ravel()
    lost = np.interp(end, spans.ravel(), so_far) - np.interp(start, spans.ravel(), so_far)
    return (lost / np.maximum(end - start, 1)).clip(0, 1)


def is_absent(dates: pd.DatetimeIndex, rows: pd.DataFrame) -> np.ndarray:
    """Whether the noon of each of the `dates` lies in a span that `rows.attrs` notes as absent."""
    noons = (dates + pd.Timedelta(hours=12)).tz_localize(rows["time"].dt.tz, nonexistent="NaT")
    micros = noons.as_unit("us").asi8
    return absent_share(rows.attrs.get("absent", []), micros, micros + 1) > 0


def _describe(times: Times, absent: np.ndarray, start: int) -> list[str]:
    """Sentences on the `absent` spans among `times`, and on rows before the proper `start`."""
    times = pd.DatetimeIndex(times).as_unit("us")

    def date(micros: int) -> str:
        return f"{pd.Timestamp(micros, unit='us', tz='UTC').tz_convert(times.tz):%Y-%m-%d}"

    notes = []
    if n_early := np.count_nonzero(times.asi8 < start):
        notes.append(
            f"The log properly begins on {date(start)}. The trickle before that "
            f"({n_early:,} of its rows) serves as history only."
        )
    if len(absent):
        spans = [" to ".join(dict.fromkeys([date(a), date(b - 1)])) for a, b in absent[:6]]
        n_days = max(round(np.diff(absent).sum() / DAY), 1)
        notes.append(
            f"The log lacks {n_days:,} day{'s' * (n_days > 1)} on which it would have been busy "
            f"({', '.join(spans)}{', …' * (len(absent) > 6)}). Such time counts as not observed."
        )
    return notes


def _clocks(times: Times) -> tuple[np.ndarray, np.ndarray]:
    """Microseconds since 1970, and the same by the local clock."""
    index = pd.DatetimeIndex(times).as_unit("us")
    return index.asi8, index.tz_localize(None).asi8


def _runs(marked: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)


def _usual(daily: np.ndarray, n_days: int = 9) -> np.ndarray:
    """For each day, the median of the `n_days` nearest days that have rows."""
    level = pd.Series(daily)[daily > 0].rolling(n_days, center=True, min_periods=1).median()
    return level.reindex(range(len(daily))).ffill().to_numpy()


def _expected(visitors: np.ndarray, days: pd.DatetimeIndex) -> np.ndarray:
    """Consumers by day and hour: the level of the days around, in the shape of that weekday."""
    daily = visitors.sum(axis=1)
    level, expected = _usual(daily), np.zeros(visitors.shape)
    for weekday in range(7):
        alike = (days.weekday == weekday) & (daily > 0)
        alike = alike if alike.sum() > 1 else daily > 0
        shape = visitors[alike].sum(axis=0) / level[alike].sum()
        expected[days.weekday == weekday] = np.outer(level[days.weekday == weekday], shape)
    return expected


def _lost_days(missed: np.ndarray, is_open: np.ndarray, days: pd.DatetimeIndex) -> np.ndarray:
    """Days whose silence `missed` too many consumers for chance, and is no regular closing."""
    closed = _closed(is_open, days)
    closed = closed | is_open & (np.roll(closed, 1) | np.roll(closed, -1))  # eves are short
    missed = np.where(closed, 0, missed)
    # In a quieter shop it takes several days in a row to tell.
    in_a_row = pd.Series(missed * ~is_open).groupby(is_open.cumsum()).transform("sum").to_numpy()
    is_lost = (missed >= BUSY) | ((missed >= BUSY / 3) & (in_a_row >= 3 * BUSY))
    # A closing day between two absent days goes with them, or a long hole would leave only those.
    around = pd.Series(is_lost, dtype=float).mask(closed & ~is_open)
    return (around.ffill() * around.bfill() == 1).to_numpy()


def _closed(is_open: np.ndarray, days: pd.DatetimeIndex) -> np.ndarray:
    """Days on which the shop regularly closes: each week, or each year."""
    empty = pd.Series(~is_open)
    in_season = pd.Series(is_open).rolling(7, center=True, min_periods=1).max() > 0
    weekly = empty.where(in_season).astype(float).groupby(days.weekday)
    closed = (weekly.transform("mean") >= 0.8) & (weekly.transform("sum") > 1)
    dates = days.strftime("%m-%d")
    if (empty & ~closed).mean() < 0.1:  # among more gaps, dates would recur by chance
        yearly = empty.groupby(dates)
        closed |= yearly.transform("all") & (yearly.transform("size") > 1)
    else:  # and so would a weekday, a few times
        closed &= (weekly.transform("mean") == 1) | (weekly.transform("sum") > 5)
    return ((closed | dates.isin(HOLIDAYS)) & empty).to_numpy()
