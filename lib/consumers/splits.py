"""Training and test periods, and the consumers held out for tuning."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lib.consumers.examples import UNKNOWN, Examples
from lib.errors import InputError, require_between, require_whole

N_FOLDS = 5
FEWEST_EXAMPLES = 50


class Split(NamedTuple):
    """The `test` examples of one period, and the `train` examples known when it began."""

    train: Examples
    test: Examples


def time_splits(
    examples: Examples,
    n_splits: int = 1,
    *,
    test_share: float = 0.3,
    max_examples: int = 200_000,
    seed: int = 0,
) -> list[Split]:
    """Cut the latest examples into test periods, each with all that was known when it began.

    Args:
        examples: Usually from `visit_examples`. Those whose label is unknown are left out.
        n_splits: How many test periods, of equally many examples.
        test_share: The share of the examples that they hold together.
        max_examples: A larger training or test set is cut down to a random sample of consumers.
        seed: Of that sample.

    Returns:
        One split per test period, earliest first.
    """
    require_whole("n_splits", n_splits, 1, 20)
    require_between("test_share", test_share, 0.01, 0.9)
    require_whole("max_examples", max_examples, FEWEST_EXAMPLES, 2_000_000)
    examples = examples[examples.label != UNKNOWN]
    log, horizon = examples.log, examples.horizon_days
    if not log.is_one_of(log.order).any():
        raise InputError(f"The log has no orders: no event is {log.order!r}. Change order_action.")
    too_short = InputError(
        f"The log is too short for a horizon of {horizon:g} days. It covers {log.days:.1f} days, "
        "and training and test labels need one horizon each. Lower horizon_days or use a longer "
        "log."
    )
    if log.days <= 2 * horizon:
        raise too_short
    _require_examples(examples, "The log")
    shares = np.linspace(1 - test_share, 1, n_splits + 1)[:-1]
    cutoffs = [*np.quantile(examples.time, shares, method="lower"), log.end]
    if horizon and np.sum(examples.until <= cutoffs[0]) < min(FEWEST_EXAMPLES, len(examples) / 10):
        raise too_short
    splits = []
    for start, end in pairwise(cutoffs):
        train = examples.before(start).sample(max_examples, seed)
        test = examples[(start <= examples.time) & (examples.time < end)].sample(max_examples, seed)
        require_trainable(train)
        if len(np.unique(test.label)) < 2:
            raise InputError(
                f"Too few examples: a test period has {len(test):,}, and {test.label.sum():,} of "
                "them end in an order. Lower n_splits or min_history, or use a longer log."
            )
        if not test.n_events.any():
            raise InputError(
                "No consumer in a test period has an earlier event. Check that user_column names "
                "consumers rather than sessions."
            )
        splits.append(Split(train, test))
    return splits


def require_trainable(train: Examples) -> None:
    """Refuse a set `train` from which nothing can be learnt, and say what to change."""
    if (train.label == UNKNOWN).any():
        raise InputError(
            "Some labels lie past the log's end or in absent days. Train on "
            "examples.before(log.end), which leaves those out."
        )
    _require_examples(train, "The training period")
    # Visits and calendar snapshots are made with different parameters.
    more = "Lower min_history" if train.at_visits else "Raise score_days"
    horizon = "horizon_days" if train.at_visits else "score_days"
    buyers, others = (len(np.unique(train.user[train.label == label])) for label in (1, 0))
    if buyers < N_FOLDS:
        raise InputError(
            f"Too few orders: in the training period, {train.log.order!r} follows an example for "
            f"{buyers} consumers, and {N_FOLDS} are needed. {more}, choose a commoner "
            "order_action or use a larger log."
        )
    if others < N_FOLDS:
        raise InputError(
            f"Nearly every example ends in {train.log.order!r}, so there is nothing to predict. "
            f"Lower {horizon}, or choose a rarer order_action."
        )


def consumer_folds(examples: Any, seed: int) -> np.ndarray:
    """The fold of each of the `examples`, of which only `user` and `label` are read.

    The `seed` deals out whole consumers, and buyers evenly.
    """
    users, consumer = np.unique(examples.user, return_inverse=True)
    share = np.bincount(consumer, examples.label) / np.bincount(consumer)
    kind = np.sign(share) + (share == 1)  # orders never, sometimes or always
    order = np.lexsort((np.random.default_rng(seed).random(len(users)), kind))
    return (np.argsort(order) % N_FOLDS)[consumer]


def tuning_masks(examples: Examples, seed: int) -> list[np.ndarray]:
    """Held-out `examples` to tune on: each of the `seed`'s folds, or fewer as they grow."""
    folds = consumer_folds(examples, seed)
    return [folds == fold for fold in range(min(N_FOLDS, max(1, 40_000 // len(examples))))]


def _require_examples(examples: Examples, where: str) -> None:
    if len(examples) < FEWEST_EXAMPLES:
        lower = "min_history or horizon_days" if examples.at_visits else "score_days"
        raise InputError(
            f"Too few examples. {where} gives {len(examples)}, and {FEWEST_EXAMPLES} are needed. "
            f"Lower {lower}, or use a larger log."
        )
