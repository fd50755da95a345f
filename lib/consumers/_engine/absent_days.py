"""Days that an export lost are cut out of the calendar, so that no model reads them as quiet.

That still costs returning buyers, in two ways. The history is shorter, so fewer consumers are
known. And around a seam, visits seem closer in time than they were, so fewer seem to come back.
Both costs are measured by cutting the same holes a second time, at other dates.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from lib.consumers.examples import Examples
from lib.consumers.log import Log
from lib.tables.times import DAY

MOST_BUYERS, MOST_DAYS, MOST_TRIALS = 2000, 400, 32  # to measure those costs


@dataclass(frozen=True, eq=False, repr=False)
class ClosedLog(Log):
    """A log without its absent days."""

    seams: tuple[tuple[int, float], ...] = ()  # when, and the share of buyers lost there
    cut: tuple[int, ...] = ()  # how much time each seam took out
    hidden_buyers: float = 0.0  # as a share of those whom the shorter history still shows


def close_holes(log: Log, score_days: float) -> Log:
    """The `log` with its past moved up over absent days, for periods of `score_days`."""
    if not len(log.absent):
        return log
    starts, ends = log.absent.T
    still_to_come = np.append(np.cumsum((ends - starts)[::-1])[::-1], 0)
    next_start = np.append(starts, np.iinfo(np.int64).max)

    def moved(time: Any) -> Any:
        hole = np.searchsorted(ends, time, "right")
        return np.minimum(time, next_start[hole]) + still_to_come[hole]

    end, busy_from = int(moved(log.end - 1)) + 1, int(moved(log.busy_from))
    hidden, mean_loss = _costs(log, max(1, round(score_days)))
    # Each seam takes its part of the mean loss, from the dates within a period of it.
    losses = mean_loss * (end - busy_from) / (score_days * DAY) * (ends - starts) / still_to_come[0]
    seams = tuple(zip(moved(starts).tolist(), losses.tolist(), strict=True))
    times = {"time": moved(log.time), "end": end, "busy_from": busy_from, "absent": log.absent[:0]}
    cut = tuple((ends - starts).tolist())
    return ClosedLog(**vars(log) | times, seams=seams, cut=cut, hidden_buyers=hidden)


def hidden_buyers(log: Log) -> float:
    """The buyers whose earlier visits all fell on absent days, per buyer that the `log` shows."""
    return log.hidden_buyers if isinstance(log, ClosedLog) else 0.0


def calendar_days(log: Log, days_ago: np.ndarray) -> np.ndarray:
    """These `days_ago` before the end of the `log`, with its absent days counted again."""
    if not isinstance(log, ClosedLog):
        return days_ago
    seams_ago = np.array([(log.end - seam) / DAY for seam, _ in reversed(log.seams)])
    crossed = seams_ago.searchsorted(days_ago - 1e-3)  # an event on a seam came after the hole
    return days_ago + np.append(0, np.cumsum(log.cut[::-1]) / DAY)[crossed]


def shown_share(examples: Examples) -> np.ndarray:
    """For each of the `examples`, the share of returning buyers that nearby seams leave."""
    lost = np.zeros(len(examples))
    for seam, loss in examples.log.seams if isinstance(examples.log, ClosedLog) else ():
        lost += loss * (1 - np.abs(examples.time - seam) / (examples.horizon_days * DAY)).clip(0)
    return 1 - np.minimum(lost, 0.9)


def _costs(log: Log, period: int) -> tuple[float, float]:
    """The `hidden_buyers`, and the mean share of buyers lost at seams."""
    present, seen, ordered = _buyers_by_day(log)
    days = np.flatnonzero(present)
    latest = days[: min(len(days) // 4, 28) + 1]

    def histories(kept: np.ndarray) -> Iterator[np.ndarray]:
        """For each of the latest days, its buyers' visits on the kept days before, newest first."""
        return (seen[day + 1 :, ordered[day]][kept[day + 1 :]] for day in latest)

    def known(kept: np.ndarray, share: float = 1) -> Any:
        """How many of those buyers were seen in the newest share of that history."""
        return 1 + sum(v[: round(share * len(v))].any(axis=0).sum() for v in histories(kept))

    def still_known(kept: np.ndarray) -> float:
        """How many of those stay known as a history of fixed length recedes by up to a period."""
        nearest = on_average = 1.0
        for visits in histories(kept):
            if (length := len(visits) - period + 1) > 0:
                so_far = np.cumulative_sum(visits, axis=0, dtype=np.int16, include_initial=True)
                by_distance = np.count_nonzero(so_far[length:] > so_far[:-length], axis=1)
                nearest, on_average = nearest + by_distance[0], on_average + by_distance.mean()
        return on_average / nearest

    def buyers_per_order(kept: np.ndarray) -> float:
        """Lower where a period misses one regular's usual day, and holds another's twice."""
        n_periods = kept.sum() // period
        orders = ordered[kept][: n_periods * period].reshape(n_periods, period, ordered.shape[1])
        return (1 + np.count_nonzero(orders.any(axis=1))) / (1 + np.count_nonzero(orders))

    def returning(kept: np.ndarray) -> float:
        return known(kept) * still_known(kept) * buyers_per_order(kept)

    by_length = max(known(present, present.mean()) / known(present), present.mean())
    turns = range(0, len(present), len(present) // MOST_TRIALS + 1)
    twice = np.mean([returning(present & np.roll(present, turn)) for turn in turns])
    chance = 0.5 / np.sqrt(known(present))  # a loss this small may be noise, and is left alone
    at_seams = 1 - twice / returning(present) / by_length - chance
    return float(1 / by_length - 1), float(max(at_seams, 0))


def _buyers_by_day(log: Log) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each day back from the end: whether it is present, and which buyers came and ordered."""
    n_days = min(int(np.ceil(log.days)), MOST_DAYS)
    time_of_day = log.local(np.array([log.end - 1])).tz_localize(None).asi8[0] % DAY
    midnight = log.end - 1 - time_of_day + DAY
    day_ends = midnight - DAY * np.arange(n_days)
    is_recent, is_order = log.time >= midnight - n_days * DAY, log.is_one_of(log.order)
    buyers = np.unique(log.user_of(np.flatnonzero(is_order & is_recent)))
    buyers = buyers[:: len(buyers) // MOST_BUYERS + 1]
    is_theirs = np.repeat(np.bincount(buyers, minlength=len(log.users)) > 0, np.diff(log.starts))
    rows = np.flatnonzero(is_theirs & is_recent)
    seen, ordered = np.zeros((2, n_days, len(buyers)), bool)
    for marks, own in ((seen, rows), (ordered, rows[is_order[rows]])):
        buyer = buyers.searchsorted(log.user_of(own))
        marks[(midnight - 1 - log.time[own]) // DAY, buyer] = True
    return log.absent_share(day_ends - DAY, day_ends) < 0.5, seen, ordered
