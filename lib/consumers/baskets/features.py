"""What is known about a pair on a period's first morning: consumer, item, time and crossings.

Each function sees only `History.before(day)`. Small constants shrink thin counts.
"""

import numpy as np
import pandas as pd

from lib.consumers.baskets.history import History
from lib.consumers.baskets.line_groups import Groups

HALF_LIVES = (1, 3, 9, 27)  # periods
STEPS = 27  # periods in the series that the LSTM and the TCN read
CYCLES = (7, 14, 28, 30.44, 15.22)  # days: shopping routines and paydays
RHYTHM = ("days", "first", "last", "gap", "gap_before", "gap_mean", "gap_sd")
Columns = dict[str, np.ndarray]


class Inputs:
    """Makes the models' inputs from the `past`. What all consumers share is worked out once."""

    def __init__(self, past: History) -> None:
        self.past = past
        self.decay = _halving(past, *(periods * past.period_days for periods in HALF_LIVES))
        self.markets = {}
        for key in ("item", "category"):
            one_pair_each = np.flatnonzero(~pd.Series(past.pairs[key]).duplicated())
            self.markets[key] = _market(past, Groups(past, key, one_pair_each), self.decay)

    def of(self, pairs: np.ndarray, own: History | None = None) -> tuple[pd.DataFrame, np.ndarray]:
        """The inputs of some pairs.

        Args:
            pairs: Their numbers.
            own: A block of the past that holds all lines of their consumers, to save a search.

        Returns:
            Their features, and their series: pair × period × (item, shelf, items bought).
        """
        past, decay = own or self.past, self.decay
        pair, shelf, user = (Groups(past, key, pairs) for key in ("pair", "shelf", "user"))
        counts = [group.per_period(STEPS) for group in (pair, shelf, user)]
        parts = {
            "pair": of_pair(past, pair, user, decay),
            "shelf": _shelf(past, pair, shelf, decay),
            "user": _user(past, user, decay, counts[2]),
        }
        for key, market in self.markets.items():
            codes = past.pairs[key][pairs]
            parts[key] = {name: values[codes] for name, values in market.items()}
        parts["time"] = _time(past, len(pairs))
        columns = {f"{part}_{name}": v for part, own in parts.items() for name, v in own.items()}
        channels = [counts[0] > 0, counts[1] > 0, np.log1p(counts[2]) / 3]
        table = np.stack(list(columns.values()), dtype=np.float32).T
        series = np.stack(channels, 2, dtype=np.float16)[:, ::-1]
        return pd.DataFrame(table, columns=list(columns), copy=False), series


def of_pair(past: History, pair: Groups, user: Groups, decay: np.ndarray) -> Columns:
    """The `pair`'s own purchases in the `past`, under each `decay` and among its `user`'s."""
    bought, rhythm, quantity = pair.sum(decay), pair.rhythm(), pair["quantity"]
    days, first, last = rhythm[:, :3].T
    trips_ago = pair.on_lines(user.last(user["user_visit"])) - pair["user_visit"]
    latest, size = pair.last(quantity), np.log(pair["trip_size"])
    supply = latest * (first - last) / np.maximum(pair.total(quantity) - latest, 1)
    return {
        **_numbered("decayed", np.log(bought + 0.02)),
        **_numbered("share", np.log((bought + 0.02) / (user.sum(decay) + 3))[:, 1:]),
        **_numbered("by_trip", np.log(pair.sum(_halving(past, 2, 8), age=trips_ago) + 0.02)),
        **_numbered("cycle", pair.sum(_cycles(past, decay)) / (bought[:, 3:] + 4)),
        **_rhythm(past, rhythm),
        "rate": np.log((days - 0.7) / (first + 4 * past.period_days)),
        "trips_since": np.log1p(pair.last(trips_ago)),
        "last_quantity": np.log(latest),
        "quantity": pair.total(np.log(quantity)) / days,
        "stock": (days > 1) * np.log((supply + 1) / (last + past.period_days / 2)),
        "trip_size": pair.total(size) / days,
        "last_trip_size": pair.last(size),
    }


def _shelf(past: History, pair: Groups, shelf: Groups, decay: np.ndarray) -> Columns:
    """The consumer and the item's category: is the need met, and by this item or a substitute?"""
    bought = shelf.sum(decay[:, :3])
    visits_ago = pair.on_lines(shelf.last(shelf["shelf_visit"])) - pair["shelf_visit"]
    return {
        **_numbered("decayed", np.log(bought + 0.02)),
        **_numbered("share", (pair.sum(decay[:, 1:3]) + 0.01) / (bought[:, 1:] + 0.05)),
        **_numbered("by_visit", pair.sum(_halving(past, 1, 4), age=visits_ago)),
        **_rhythm(past, shelf.rhythm()),
        **_loyalty(past, shelf, decay),
        "visits_since": np.log1p(pair.last(visits_ago)),
        "items": np.log(shelf.total(shelf["nth"] == 0)),
    }


def _user(past: History, user: Groups, decay: np.ndarray, counts: np.ndarray) -> Columns:
    """Will the consumer shop at all, and how much?"""
    rhythm, bought, size = user.rhythm(), user.sum(decay), user["trip_size"]
    tenure = np.maximum(rhythm[:, 1].astype(int), past.period_days - 1).clip(max=past.today - 1)
    periods = decay.cumsum(0)[tenure] / past.period_days
    usual = (user.sum(decay[:, 2:3], np.log(size))[:, 0] + 1e-3) / (bought[:, 2] + 1e-3)
    main_shops = user.rhythm(np.log(size) >= user.on_lines(usual) - 0.5)
    weights = 0.5 ** (np.arange(STEPS, dtype=np.float32) / 9)
    known = weights.cumsum()[(tenure // past.period_days).clip(max=STEPS - 1)]
    return {
        **_numbered("items", np.log1p(bought / periods)),
        **_numbered("trips", np.log(user.sum(decay, 1 / size) / periods + 0.1)[:, 1:3]),
        **_numbered("lag", np.log1p(counts[:, :4])),
        **_numbered("cycle", user.sum(_cycles(past, decay)) / (bought[:, 3:] + 60)),
        **_rhythm(past, rhythm),
        **{f"main_{name}": v for name, v in _rhythm(past, main_shops).items()},
        **_loyalty(past, user, decay),
        "trip_size": usual,
        "active": ((counts > 0) * weights).sum(1) / known,
        "period_size": (np.log1p(counts) * weights).sum(1) / known,
    }


def _market(past: History, group: Groups, decay: np.ndarray) -> Columns:
    """An item or a category among all consumers. A sudden lift is often a promotion."""
    days = past.period_days
    curves = np.c_[decay, _halving(past, days / 4), np.arange(past.today) < 0.7 * days]
    everything = np.diff(np.searchsorted(past.lines["day"], np.arange(past.today + 1, dtype="i4")))
    sold, all_sold, nth = group.sum(curves), everything[::-1] @ curves + 1e-9, group["nth"]
    share = sold[:, 2:3] / all_sold[2]
    firsts, seconds, lines = group.total(nth == 0), group.total(nth == 1), group.total()
    return {
        **_numbered("lift", np.log((sold + 2) / (share * all_sold + 2))[:, [0, 1, 3, 4, 5]]),
        **_loyalty(past, group, decay),
        "popularity": np.log(share[:, 0] + 1e-6),
        "bought_again": (seconds + 0.5) / (firsts + 3),
        "gap": (group.total(np.log1p(group["gap"])) + np.log(4 * days)) / (lines - firsts + 1),
        "last": np.log1p(group.last(group.age)),
    }


def _time(past: History, n: int) -> Columns:
    coming = past.calendar[past.today : past.today + past.period_days]
    phases = {"month": (coming.day - 4) / 30.44, "week": coming.day_of_week / 7}
    return {
        f"{name}_{wave.__name__}": np.full(n, wave(2 * np.pi * phase.to_numpy()).mean(), np.float32)
        for name, phase in phases.items()
        for wave in (np.cos, np.sin)
    }


def _loyalty(past: History, group: Groups, decay: np.ndarray) -> Columns:
    """Shares of recent lines that repeat a purchase: at all, soon, a little later, by habit."""
    gap, recent = group["gap"] / past.period_days, decay[:, 2:3]
    kinds = {
        "repeats": gap > 0,
        "soon": (gap > 0) & (gap <= 1.5),
        "later": (gap > 1.5) & (gap <= 3.5),
        "habits": group["nth"] >= 5,
    }
    lines = group.sum(recent) + 4
    return {name: np.log((group.sum(recent, k) + 0.5) / lines)[:, 0] for name, k in kinds.items()}


def _rhythm(past: History, rhythm: np.ndarray) -> Columns:
    columns = dict(zip(RHYTHM, [*np.log1p(rhythm[:, :5].T), *rhythm[:, 5:].T], strict=True))
    waited = np.log(rhythm[:, 2] + past.period_days / 2)
    return columns | {"overdue": (rhythm[:, 0] > 1) * (waited - columns["gap_mean"])}


def _cycles(past: History, decay: np.ndarray) -> np.ndarray:
    """By age: how well a day's place in each cycle matches the coming period's, centred on 0."""
    turn = 2j * np.pi / np.array(CYCLES)
    ahead = (past.calendar - past.calendar[past.today - 1]).days.to_numpy()[:, None]
    coming = np.exp(turn * ahead[past.today : past.today + past.period_days]).mean(0)
    match = (np.exp(-turn * ahead[past.today - 1 :: -1]) * coming).real
    return (match - np.average(match, 0, decay[:, 3])) * decay[:, 3:]


def _halving(past: History, *half_lives: float) -> np.ndarray:
    return 0.5 ** (np.arange(past.today)[:, None] / np.array(half_lives))


def _numbered(name: str, table: np.ndarray) -> Columns:
    return {f"{name}_{i}": column for i, column in enumerate(table.T)}
