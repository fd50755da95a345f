"""Order lines as arrays in time order, cut into training, validation and test periods."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lib.errors import InputError, require_between

BLOCK_PAIRS = 100_000
MOST_PERIODS = 40
FEWEST_REPEATS = {"training": 20, "validation": 5, "test": 5}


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


@dataclass(frozen=True)
class Periods:
    """The first days of the `training`, `validation` and `test` periods, which follow in turn."""

    training: Sequence[int]
    validation: Sequence[int]
    test: Sequence[int]

    def describe(self, history: History) -> pd.DataFrame:
        """The dates and sizes of the three parts in this `history`."""
        rows = {}
        for name, days in vars(self).items():
            labels = np.concatenate([history.labels(day) for day in days])
            dates = history.span(days[0], days[-1])
            rows[name] = dates, len(days), len(labels), labels.sum(), labels.mean()
        columns = ["dates", "periods", "examples", "bought", "share bought"]
        return pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("part")


def split_periods(history: History, n_test_periods: int = 4) -> Periods:
    """Count whole periods back from the end of the `history`.

    The test takes `n_test_periods`, or a third of all periods if that is fewer.
    """
    require_between("n_test_periods", n_test_periods, 1, 26)
    length, step = history.today - history.busy_from, history.period_days
    days = range(history.busy_from + length % step, history.today, step)
    if len(days) < 4:
        fits = f"Set period_days to {length // 4} or less, or export" if length >= 4 else "Export"
        raise InputError(
            f"The log is too short: it has {len(days)} of the 4 whole periods needed, for "
            f"history, training, validation and test. {fits} a longer log."
        )
    test = len(days) - min(int(n_test_periods), len(days) // 3)
    validation = test - (2 if len(days) >= 10 else 1)
    training = days[max(1, len(days) // 10) : validation][-MOST_PERIODS:]
    periods = Periods(training, days[validation:test], days[test:])
    for name, dates, _, examples, bought, _ in periods.describe(history).itertuples():
        where = f"the {name} periods ({dates})"
        if bought < FEWEST_REPEATS[name]:
            raise InputError(
                f"Too few repeat purchases: {bought} in {where}, and {FEWEST_REPEATS[name]} are "
                "needed. Use more consumers, a longer period_days or a broader item_column, such "
                "as the category."
            )
        if examples - bought < FEWEST_REPEATS[name]:
            raise InputError(f"Nearly every pair is bought in {where}. Shorten period_days.")
    return periods


def _between(table: dict[str, np.ndarray], first: int, stop: int) -> dict[str, np.ndarray]:
    low, high = np.searchsorted(table["day"], np.array([first, stop], table["day"].dtype))
    return {name: column[low:high] for name, column in table.items()}
