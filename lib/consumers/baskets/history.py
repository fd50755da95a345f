"""Order lines as arrays in time order, so that "everything before a day" is a slice."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

BLOCK_PAIRS = 100_000


@dataclass(frozen=True)
class History:
    """One line per consumer, item and day. No value on a line depends on a later day.

    Codes count up in order of first appearance, so the pairs known on a day are 0 … n − 1.
    A *trip* is a consumer's day of shopping, and a *shelf* is a consumer and a category.
    Days that the export lacks have no number, so they never look like days without orders.

    Attributes:
        lines: The columns of the lines, `day` and `pair` among them.
        pairs: The first day, user, item, category and shelf of each pair.
        names: The text behind the codes of user, item and category, and any item names.
        calendar: The date of each day, and of the period after the log.
        today: The first day that is not in the history.
        period_days: The length of a period.
        busy_from: The day on which the log proper begins. Earlier lines are only history.
        notes: Sentences on what was read and what was set aside.
    """

    lines: dict[str, np.ndarray]
    pairs: dict[str, np.ndarray]
    names: dict[str, pd.Index]
    calendar: pd.DatetimeIndex
    today: int
    period_days: int
    busy_from: int = 0
    notes: tuple[str, ...] = ()

    @property
    def n_pairs(self) -> int:
        """How many pairs of a consumer and an item are known."""
        return len(self.pairs["user"])

    def blocks(self) -> Iterator[tuple["History", np.ndarray]]:
        """The consumers in blocks whose features fit in memory: each one's lines, and its pairs."""
        of_user = (np.bincount(self.pairs["user"]).cumsum() // BLOCK_PAIRS).astype(np.uint16)
        lines, pairs = (
            pd.RangeIndex(len(table["user"])).groupby(of_user[table["user"]])
            for table in (self.lines, self.pairs)
        )
        for block, rows in lines.items():
            own = {name: column[rows] for name, column in self.lines.items()}
            yield replace(self, lines=own), pairs[block].to_numpy()

    def span(self, first: int, last: int) -> str:
        """The dates from the period that starts on day `first` to the one that starts on `last`."""
        return " to ".join(self.calendar[[first, last + self.period_days - 1]].strftime("%Y-%m-%d"))

    def named(self, pairs: np.ndarray) -> pd.DataFrame:
        """The user, item, item name and category of these `pairs`, as the file wrote them."""
        codes = self.pairs | {"item_name": self.pairs["item"]}
        return pd.DataFrame({key: text[codes[key][pairs]] for key, text in self.names.items()})

    def before(self, day: int) -> "History":
        """What was known on the morning of `day`. Models' inputs are made from this alone."""
        lines, pairs = (_between(table, 0, day) for table in (self.lines, self.pairs))
        return replace(self, lines=lines, pairs=pairs, today=day)

    def bought(self, day: int) -> np.ndarray:
        """The distinct pairs bought in the period that starts on `day`, first-time ones too."""
        if day + self.period_days > self.today:
            raise ValueError("The period runs past the end of the log.")
        return np.unique(_between(self.lines, day, day + self.period_days)["pair"])

    def labels(self, day: int) -> np.ndarray:
        """For each pair known on `day`, whether it is bought in the period that starts then."""
        return np.isin(np.arange(self.before(day).n_pairs), self.bought(day), kind="table")


def _between(table: dict[str, np.ndarray], first: int, stop: int) -> dict[str, np.ndarray]:
    low, high = np.searchsorted(table["day"], np.array([first, stop], table["day"].dtype))
    return {name: column[low:high] for name, column in table.items()}
