"""Gradient-boosted trees on a pair's features."""

from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from threadpoolctl import threadpool_limits

MOST_EXAMPLES = 1_000_000


class Boosting:
    """The trees take no offset, so they get it as a feature and it is subtracted afterwards."""

    def __init__(self, training: tuple[Any, ...], validation: tuple[Any, ...], seed: int) -> None:
        features, _, offset, labels = (array[:MOST_EXAMPLES] for array in training)
        self.trees = HistGradientBoostingClassifier(
            learning_rate=0.08,
            max_iter=250,
            max_leaf_nodes=int(np.clip(len(labels) // 8000, 6, 48)),
            min_samples_leaf=int(np.clip(len(labels) // 500, 5, 500)),
            l2_regularization=30,
            max_features=0.3,
            max_bins=63,
            early_stopping=True,
            random_state=seed,
        )
        held_out = {"X_val": np.c_[validation[0], validation[2]], "y_val": validation[3]}
        with threadpool_limits(1):
            self.trees.fit(np.c_[features, offset], labels, **held_out)

    def log_odds(self, features: np.ndarray, series: np.ndarray, offset: np.ndarray) -> np.ndarray:
        starts = range(0, len(offset), 8192)  # blocks that stay in the processor's cache
        blocks = (np.c_[features[i : i + 8192], offset[i : i + 8192]] for i in starts)
        with threadpool_limits(1):
            return np.concatenate([self.trees.decision_function(x) for x in blocks]) - offset
