"""Calendar snapshots: on one date, every consumer known by then, and who ordered next."""

import math

import numpy as np

from lib.consumers._engine.absent_days import close_holes
from lib.consumers.examples import Examples, examples_at
from lib.consumers.log import Log
from lib.consumers.splits import Split
from lib.errors import InputError, require_between
from lib.tables.times import DAY

ENOUGH_EXAMPLES = 1_000_000
MOST_CONSUMERS = 400_000  # to learn from; every consumer is scored


def snapshots(log: Log, score_days: float, seed: int = 0) -> Examples:
    """Snapshots whole days apart, counted back from the last one whose outcome is known.

    Args:
        log: The shop's events. Its absent days are cut out first.
        score_days: How far ahead of each snapshot an order counts.
        seed: Draws the consumers, in a log that has too many to learn from them all.

    Returns:
        An example for each date and each consumer known by then.
    """
    require_between("score_days", score_days, 0.25, 365)
    log, horizon = close_holes(log, score_days), whole_days(score_days)
    last = log.end - horizon
    room = last - horizon - log.busy_from - min(round(score_days * DAY), DAY)
    if room < 0:
        raise InputError(
            f"The log is too short for score_days = {score_days:g}. It has {log.days:.1f} days "
            "of data, and needs one such period to train on, one to test on and a day of history. "
            "Lower score_days or use a longer log."
        )
    users = np.sort(np.random.default_rng(seed).permutation(log.seen_users())[:MOST_CONSUMERS])
    # Ten steps cross a short log. On a long one they go back only so far, and skip no order.
    step = DAY * int(np.clip(np.ceil(room / DAY / 10), 1, min(np.ceil(score_days), 14)))
    most = int(np.clip(ENOUGH_EXAMPLES // len(users), 11, 26))
    earlier = last - horizon - step * np.arange(min(room // step + 1, most))
    between = last - step * np.arange(math.ceil(horizon / step))
    times = np.sort(np.concatenate([earlier, between[:most]]))
    user, time = np.nonzero(log.time[log.starts[users], None] < times)
    return examples_at(log, users[user], times[time], score_days)


def snapshot_at(log: Log, time: int, score_days: float) -> Examples:
    """Everyone whom the `log` knew at one `time`, and who ordered within `score_days`."""
    return examples_at(log, known_at(log, time), time, score_days)


def known_at(log: Log, time: int) -> np.ndarray:
    """The consumers with an event in the `log` before `time`."""
    users = log.seen_users()
    return users[log.time[log.starts[users]] < time]


def snapshot_split(examples: Examples) -> Split:
    """The last snapshot of the `examples` to test on, and all that was known then to train on."""
    test = last_snapshot(examples)
    return Split(examples.before(test.time[0]), test)


def last_snapshot(examples: Examples) -> Examples:
    """The latest of the `examples`, which must hold both buyers and others."""
    test = examples[examples.time == examples.time.max()]
    if not can_be_ranked(test):
        raise InputError(
            f"Too few examples: {test.label.sum():,} of the {len(test):,} known consumers order in "
            "the test period, so no ranking can be checked. Change score_days or order_action."
        )
    return test


def can_be_ranked(snapshot: Examples) -> bool:
    """Whether the `snapshot` holds both buyers and others."""
    return bool(0 < snapshot.label.sum() < len(snapshot))


def whole_days(score_days: float) -> int:
    """`score_days` rounded up, as a span of time: all snapshots share the list's time of day."""
    return DAY * int(np.ceil(score_days))
