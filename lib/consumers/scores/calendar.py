"""Calendar snapshots: on one date, every consumer known by then, and who ordered next."""

import numpy as np
import pandas as pd

from lib.consumers.data.examples import Examples, examples_at
from lib.consumers.data.log import DAY, Log
from lib.consumers.data.splits import Split
from lib.errors import InputError, require_between

MOST_SNAPSHOTS = 12
MOST_CONSUMERS = 400_000  # to learn from; every consumer is scored


def snapshots(log: Log, score_days: float, seed: int = 0) -> Examples:
    """Snapshots whole days apart, counted back from the last one whose outcome is known."""
    require_between("score_days", score_days, 0.25, 365)
    horizon, start = round(score_days * DAY), log.time.min()
    warm_up = min(horizon, DAY)
    last = log.end - horizon
    room = last - horizon - start - warm_up
    if room < 0:
        days = (log.end - start) / DAY
        raise InputError(
            f"The log is too short for score_days = {score_days:g}. It covers {days:.1f} days, and "
            "needs one such period to train on, one to test on and a day of history. "
            "Lower score_days or use a longer log."
        )
    step = DAY * int(np.clip(np.ceil(room / DAY / (MOST_SNAPSHOTS - 2)), 1, 14))
    earlier = last - horizon - step * np.arange(min(room // step + 1, MOST_SNAPSHOTS - 1))
    between = last - step * np.arange(-(-horizon // step))
    times = np.sort(np.concatenate([earlier, between[:MOST_SNAPSHOTS]]))

    users = np.flatnonzero(np.diff(log.starts))
    users = np.sort(np.random.default_rng(seed).permutation(users)[:MOST_CONSUMERS])
    user, time = np.nonzero(log.time[log.starts[users], None] < times)
    return examples_at(log, users[user], times[time], score_days)


def snapshot_split(examples: Examples) -> Split:
    """The last snapshot to test on, and everything that was known on its date to train on."""
    date = examples.time.max()
    test = examples[examples.time == date]
    if len(np.unique(test.label)) < 2:
        raise InputError(
            f"Too few examples: {test.label.sum():,} of the {len(test):,} known consumers order in "
            "the test period, so no ranking can be checked. Change score_days or order_action."
        )
    return Split(examples.before(date), test)


def snapshot_table(examples: Examples) -> pd.DataFrame:
    """Per snapshot: its day in the log, its use, the known consumers and the buyers among them."""
    labels = pd.Series(examples.label, dtype=int).groupby(examples.time)
    table = labels.agg(consumers="size", buyers="sum")
    time, last = table.index.to_numpy(), table.index[-1]
    known = time + round(examples.horizon_days * DAY) <= last
    use = np.select([known, time == last], ["training", "test"], "final fit only")
    day = (time - examples.log.time.min()) / DAY
    return table.assign(day=day, use=use)[["day", "use", *table]].reset_index(drop=True)
