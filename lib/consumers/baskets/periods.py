"""The split by time into training, validation and test periods."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib.consumers.baskets.history import History
from lib.errors import InputError, require_between

MOST_PERIODS = 40
FEWEST_REPEATS = {"training": 20, "validation": 5, "test": 5}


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
