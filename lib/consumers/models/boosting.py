"""Gradient boosting on the unbucketed history features."""

import numba
import numpy as np
from scipy.special import logit
from sklearn.ensemble import HistGradientBoostingClassifier

from lib.consumers.data.examples import Examples
from lib.consumers.data.splits import tuning_masks
from lib.consumers.models.base import Model, Weights
from lib.consumers.models.features import history_features

NODE_FIELDS = ("is_leaf", "value", "feature_idx", "num_threshold", "left", "right")


class Boosting(Model):
    """The size and number of trees are tuned. The trees are kept as arrays, to need no pickle."""

    name = "boosting"

    def _inputs(self, examples: Examples) -> np.ndarray:
        history = history_features(examples, self.vocabulary).reshape(len(examples), -1)
        return np.hstack([self.vocabulary.context(examples), history])

    def _booster(self, leaves: int, **options: object) -> HistGradientBoostingClassifier:
        return HistGradientBoostingClassifier(
            max_leaf_nodes=leaves,
            learning_rate=0.07,
            l2_regularization=10,
            max_features=0.3,
            max_bins=63,
            random_state=self.seed,
            **options,
        )

    def _learn(self, train: Examples) -> Weights:
        x, y = self._inputs(train), train.label
        masks, trials = tuning_masks(train, self.seed), []
        for leaves in (3, 8, 24) if len(train) < 20_000 else (8, 24, 64):
            booster = self._booster(leaves, max_iter=600, early_stopping=True, n_iter_no_change=15)
            curves = [
                booster.fit(x[~m], y[~m], X_val=x[m], y_val=y[m]).validation_score_ for m in masks
            ]
            longest = max(map(len, curves))
            curve = np.mean([np.pad(c, (0, longest - len(c)), "edge") for c in curves], axis=0)
            trials.append((curve.max(), leaves, max(1, int(curve.argmax()))))
            if trials[-1] != max(trials):
                break
        _, leaves, n_trees = max(trials)
        return as_arrays(self._booster(leaves, max_iter=n_trees, early_stopping=False).fit(x, y), y)

    def _logits(self, examples: Examples) -> np.ndarray:
        return boosted_logits(self.weights, self._inputs(examples))


def as_arrays(booster: HistGradientBoostingClassifier, labels: np.ndarray) -> Weights:
    # scikit-learn has no public view of these trees; a test compares the two predictions.
    trees = [tree.nodes for (tree,) in booster._predictors]
    nodes = np.concatenate(trees)
    roots = np.cumsum([0, *map(len, trees[:-1])])
    fields = {name: np.ascontiguousarray(nodes[name]) for name in NODE_FIELDS}
    return fields | {"roots": roots, "intercept": logit([labels.mean()])}


def boosted_logits(weights: Weights, x: np.ndarray) -> np.ndarray:
    nodes = (weights[name] for name in NODE_FIELDS)
    return weights["intercept"] + _sum_of_leaves(x, weights["roots"], *nodes)


@numba.njit(cache=True, nogil=True, boundscheck=True)  # the arrays may come from a file
def _sum_of_leaves(
    x: np.ndarray,
    roots: np.ndarray,
    is_leaf: np.ndarray,
    value: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
) -> np.ndarray:
    total = np.zeros(len(x))
    for i in range(len(x)):
        for root in roots:
            node = root
            while not is_leaf[node]:
                node = root + (left if x[i, feature[node]] <= threshold[node] else right)[node]
            total[i] += value[node]
    return total
