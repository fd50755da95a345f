"""Sums and rhythms over the past lines of a pair, or of its consumer, item, category or shelf."""

import numpy as np
import pandas as pd

from lib.compiling import cached_jit
from lib.consumers.baskets.history import History


class Groups:
    """The lines that share `key` with the chosen pairs. Every result has a row per chosen pair."""

    def __init__(self, past: History, key: str, pairs: np.ndarray) -> None:
        codes = pairs if key == "pair" else past.pairs[key][pairs]
        self._of_pair, wanted = pd.factorize(codes.astype(np.int32))
        slots = pd.Index(wanted).get_indexer(past.lines[key])
        self._past, self._n, self._lines = past, len(wanted), np.flatnonzero(slots >= 0)
        self._of_line = slots[self._lines]
        self.age = past.today - 1 - self["day"]  # yesterday is 0

    def __getitem__(self, column: str) -> np.ndarray:
        return self._past.lines[column][self._lines]

    def sum(
        self, curves: np.ndarray, values: np.ndarray | None = None, age: np.ndarray | None = None
    ) -> np.ndarray:
        """Add up the lines' values (or 1), each weighted by every curve at its age: age × curve."""
        age = self.age if age is None else age
        values = np.ones(len(age), np.float32) if values is None else values.astype(np.float32)
        curves = np.ascontiguousarray(curves, np.float32)
        return _sum(self._of_line, age, values, curves, self._n)[self._of_pair]

    def per_period(self, n_periods: int) -> np.ndarray:
        """Lines in each of the last periods, the latest first."""
        ago = np.minimum(self.age // self._past.period_days, n_periods)
        return self.sum(np.eye(n_periods + 1, n_periods), age=ago)

    def total(self, values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self._of_line, values, self._n).astype(np.float32)[self._of_pair]

    def last(self, values: np.ndarray) -> np.ndarray:
        latest = np.zeros(self._n, np.int64)
        np.maximum.at(latest, self._of_line, np.arange(len(values)))
        return values[latest][self._of_pair]

    def on_lines(self, values: np.ndarray) -> np.ndarray:
        """The other way round: from a value per chosen pair to its group's lines."""
        of_group = np.zeros(self._n, values.dtype)
        of_group[self._of_pair] = values
        return of_group[self._of_line]

    def rhythm(self, only: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Days with a line, age of the first and last, last two gaps, mean and sd of log gaps."""
        return _rhythm(self._of_line[only], self.age[only], self._n)[self._of_pair]


@cached_jit(nogil=True)
def _sum(
    group: np.ndarray, age: np.ndarray, values: np.ndarray, curves: np.ndarray, n: int
) -> np.ndarray:
    sums = np.zeros((n, curves.shape[1]), np.float32)
    for i in range(len(group)):
        if values[i] != 0:
            for k in range(curves.shape[1]):
                sums[group[i], k] += values[i] * curves[age[i], k]
    return sums


@cached_jit(nogil=True)
def _rhythm(group: np.ndarray, age: np.ndarray, n: int) -> np.ndarray:
    days, first, last, gap, gap_before, mean, spread = 0, 1, 2, 3, 4, 5, 6
    rhythms = np.zeros((n, 7), np.float32)
    for i in range(len(group)):
        own = rhythms[group[i]]
        if own[days] == 0:
            own[first] = age[i]
        elif own[last] == age[i]:
            continue
        else:  # Welford's running mean and sum of squares
            own[gap_before], own[gap] = own[gap], own[last] - age[i]
            step = np.log(own[gap]) - own[mean]
            own[mean] += step / own[days]
            own[spread] += step * step * (1 - 1 / own[days])
        own[days] += 1
        own[last] = age[i]
    for own in rhythms:
        own[spread] = np.sqrt(own[spread] / max(own[days] - 1, 1))
    return rhythms
