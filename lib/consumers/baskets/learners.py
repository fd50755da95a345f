"""What a learner is given and must do, the boosted trees, and the built-in learners by name."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

from lib.consumers.baskets.history import History
from lib.errors import InputError, suggest
from lib.trees import as_arrays, boosted_logits

LEARNERS = ("boosting", "mlp", "lstm", "tcn")
MOST_PAIRS_FOR_SERIES = 200_000
MOST_PAIRS_FOR_TREES = 600_000


class Pairs(NamedTuple):
    """Pairs as a learner sees them, each on the first morning of some period.

    Attributes:
        features: Pair × feature, standardised.
        series: Pair × 27 periods, the oldest first × (item, category, number of items bought).
        offset: How far sampling raises the pair's log-odds. In training, add it to the model's.
        labels: Whether the period brought a purchase. All false when predicting.
    """

    features: np.ndarray
    series: np.ndarray
    offset: np.ndarray
    labels: np.ndarray


class Learner(ABC):
    """A member of the stack."""

    @abstractmethod
    def fit(self, training: Pairs, validation: Pairs, seed: int) -> None:
        """Learn from `training` with this `seed`. The `validation` pairs only say when to stop."""

    @abstractmethod
    def log_odds(self, pairs: Pairs) -> np.ndarray:
        """The log-odds that each of the `pairs` is bought, without the offset."""

    def catch_up(self, training: Pairs, validation: Pairs, seed: int) -> None:  # noqa: B027
        """Once the stack has judged it, a learner may learn from the `validation` pairs too.

        The `training` pairs and the `seed` are those of `fit`.
        """


class Boosting(Learner):
    """Gradient-boosted trees on the features of at most `MOST_PAIRS_FOR_TREES` pairs.

    The trees take no offset, so they get it as a feature and it is subtracted afterwards.
    """

    def fit(self, training: Pairs, validation: Pairs, seed: int) -> None:
        features, _, offset, labels = (array[:MOST_PAIRS_FOR_TREES] for array in training)
        booster = HistGradientBoostingClassifier(
            learning_rate=0.12,
            max_iter=120,
            max_leaf_nodes=int(np.clip(len(labels) // 8000, 6, 48)),
            min_samples_leaf=int(np.clip(len(labels) // 500, 5, 500)),
            l2_regularization=30,
            max_features=0.3,
            max_bins=63,
            early_stopping=True,
            random_state=seed,
        )
        held_out = np.c_[validation.features, validation.offset]
        with threadpool_limits(1):
            booster.fit(np.c_[features, offset], labels, X_val=held_out, y_val=validation.labels)
        self.trees = as_arrays(booster)  # which predict twice as fast

    def log_odds(self, pairs: Pairs) -> np.ndarray:
        return boosted_logits(self.trees, np.c_[pairs.features, pairs.offset]) - pairs.offset


def make_learners(
    history: History, names: Sequence[str] | None = None, accelerator: str = "cpu"
) -> dict[str, Learner]:
    """Built-in learners, ready for `fit`.

    Args:
        history: What they will learn from.
        names: Some of "boosting", "mlp", "lstm" and "tcn". None takes all four up to 200,000
            pairs, and the first two above that, where the others would double the time.
        accelerator: Where the networks train: "cpu" or "gpu".
    """
    if names is None:
        names = LEARNERS if history.n_pairs <= MOST_PAIRS_FOR_SERIES else LEARNERS[:2]
    return {name: _make(name, accelerator) for name in names}


def _make(name: str, accelerator: str) -> Learner:
    if name not in LEARNERS:
        raise InputError(f"There is no learner {name!r}. {suggest(name, LEARNERS)}")
    if name == "boosting":
        return Boosting()
    from lib.consumers.baskets.networks import Lstm, Neural, Tcn

    return Neural({"mlp": None, "lstm": Lstm, "tcn": Tcn}[name], accelerator)
