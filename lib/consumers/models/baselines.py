"""The rivals of the networks: models of hand-made features. scikit-learn loads only to train."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import logit

from lib.consumers.evaluation import log_losses
from lib.consumers.examples import Examples, with_all_visits
from lib.consumers.models.base import Model, Weights
from lib.consumers.models.features import (
    bucketed,
    decayed_features,
    decayed_names,
    history_features,
)
from lib.consumers.models.vocabulary import Vocabulary
from lib.consumers.splits import require_trainable, tuning_masks
from lib.trees import as_arrays, boosted_logits


class BaseRate(Model):
    """The share of orders in training, for everyone. The `seed` changes nothing."""

    name, repeatable = "base_rate", True

    def _learn(self, train: Examples) -> Weights:
        return {"intercept": logit([train.label.mean()])}

    def _logits(self, examples: Examples) -> np.ndarray:
        return np.repeat(self.weights["intercept"], len(examples))


class ContextLogistic(Model):
    """Logistic regression on hour, weekday and attributes. The `seed` deals the tuning folds."""

    name, repeatable = "logistic_context", True

    def inputs(self, examples: Examples) -> np.ndarray:
        """A row of features for each of the `examples`."""
        return self.vocabulary.context(examples)

    def _learn(self, train: Examples) -> Weights:
        return tuned_logistic(self.inputs(train), train.label, tuning_masks(train, self.seed))

    def _logits(self, examples: Examples) -> np.ndarray:
        return self.inputs(examples) @ self.weights["coefficients"] + self.weights["intercept"]


class Logistic(ContextLogistic):
    """The paper's baseline, on bucketed counts and recencies. The `seed` deals the tuning folds."""

    name = "logistic"

    def inputs(self, examples: Examples) -> np.ndarray:
        """A row of binary features for each of the `examples`."""
        history = history_features(examples, self.vocabulary)
        return np.hstack([self.vocabulary.context(examples), bucketed(history)])


class BoostedTrees(Model):
    """Boosting on those features without buckets. The `seed` draws tuning folds and features."""

    name = "boosting"

    def inputs(self, examples: Examples) -> np.ndarray:
        """A row of features for each of the `examples`."""
        history = history_features(examples, self.vocabulary).reshape(len(examples), -1)
        return np.hstack([self.vocabulary.context(examples), history])

    def _learn(self, train: Examples) -> Weights:
        sizes = (3, 8, 24) if len(train) < 20_000 else (16,)
        masks = tuning_masks(train, self.seed)
        return tuned_trees(self.inputs(train), train.label, masks, sizes, self.seed)

    def _logits(self, examples: Examples) -> np.ndarray:
        return boosted_logits(self.weights, self.inputs(examples))


class DecayedLogistic(ContextLogistic):
    """Logistic regression on decayed counts, from all visits. The `seed` deals the tuning folds."""

    name = "logistic_decayed"

    def inputs(self, examples: Examples) -> np.ndarray:
        """A row of `decayed_features` for each of the `examples`."""
        return decayed_features(examples, self.vocabulary)

    def _learn(self, train: Examples) -> Weights:
        return super()._learn(with_all_visits(train, self.seed))


class DecayedBlend(DecayedLogistic):
    """The mean of that regression and of trees. The `seed` draws tuning folds and features."""

    name, repeatable = "boosting_decayed", False

    def _learn(self, train: Examples) -> Weights:
        visits = with_all_visits(train, self.seed)
        data = self.inputs(visits), visits.label, tuning_masks(visits, self.seed)
        line, trees = tuned_logistic(*data), tuned_trees(*data, [6], self.seed)
        return line | trees | {"intercept": line["intercept"] + trees["intercept"]}

    def _logits(self, examples: Examples) -> np.ndarray:
        x = self.inputs(examples)
        return (x @ self.weights["coefficients"] + boosted_logits(self.weights, x)) / 2


@dataclass(eq=False)
class ScikitModel:
    """Any scikit-learn classifier or pipeline, as a model of orders.

    Args:
        estimator: The classifier. A clone of it is fitted, and kept as `fitted`.
        features: Turns examples into its inputs. With None it gets a table of the decayed
            baselines' features, and learns from the same visits as they do.
        seed: Goes to each `random_state` in the estimator that is None.
    """

    estimator: Any
    features: Callable[[Examples], Any] | None = None
    seed: int = 0

    @property
    def repeatable(self) -> bool:
        """Whether the seed has nothing to change."""
        return not self._unseeded()

    def fit(self, train: Examples) -> Self:
        """Learn from the examples in `train`. Returns itself."""
        from sklearn.base import clone

        require_trainable(train)
        self.vocabulary = Vocabulary.learn(train)
        visits = train if self.features else with_all_visits(train, self.seed)
        estimator = clone(self.estimator).set_params(**dict.fromkeys(self._unseeded(), self.seed))
        self.fitted = estimator.fit(self._inputs(visits), visits.label)
        return self

    def predict_proba(self, examples: Examples) -> np.ndarray:
        """The probability of an order for each of the `examples`."""
        if not len(examples):
            return np.empty(0)
        return self.fitted.predict_proba(self._inputs(examples))[:, 1]

    def _inputs(self, examples: Examples) -> Any:
        if self.features:
            return self.features(examples)
        x = decayed_features(examples, self.vocabulary)
        return pd.DataFrame(x, columns=decayed_names(self.vocabulary), copy=False)

    def _unseeded(self) -> list[str]:
        settings = self.estimator.get_params().items()
        return [name for name, value in settings if name.endswith("random_state") and value is None]


def tuned_logistic(x: np.ndarray, y: np.ndarray, masks: list[np.ndarray]) -> Weights:
    """Regress `y` on `x`, loosening the penalty until the rows in `masks` are predicted worse."""
    from sklearn.linear_model import LogisticRegression

    centre = x.mean(axis=0)
    x = x - centre  # the solver then needs far fewer steps
    folds = [
        (LogisticRegression(max_iter=300, warm_start=True, tol=3e-4), x[~m], y[~m], x[m], y[m])
        for m in masks
    ]
    best_loss, best_c = np.inf, 0.0
    for c in np.logspace(-3, 2, 11):
        loss = 0.0
        for fit, x_in, y_in, x_out, y_out in folds:
            fit.set_params(C=c).fit(x_in, y_in)
            loss += log_losses(y_out, fit.predict_proba(x_out)[:, 1].astype(float)).sum()
        if loss >= best_loss:
            break
        best_loss, best_c = loss, c
    fit = folds[0][0].set_params(C=best_c).fit(x, y)
    coefficients = fit.coef_[0].astype(float)
    return {"coefficients": coefficients, "intercept": fit.intercept_ - centre @ coefficients}


def tuned_trees(
    x: np.ndarray, y: np.ndarray, masks: list[np.ndarray], sizes: Sequence[int], seed: int
) -> Weights:
    """The mean of boosters from `x` to `y`, each stopped early on the rows of one of the `masks`.

    Trees take the `sizes`, in leaves, in turn until one does worse. The `seed` draws features.
    """
    from sklearn.ensemble import HistGradientBoostingClassifier

    def boost(leaves: int, held: np.ndarray) -> Any:
        booster = HistGradientBoostingClassifier(
            max_leaf_nodes=leaves,
            learning_rate=0.1 if len(y) < 100_000 else 0.25,  # many rows make long steps safe
            l2_regularization=10,
            max_features=0.3,
            max_bins=63,
            max_iter=400,
            early_stopping=True,
            tol=1e-4,
            random_state=seed,
        )
        return booster.fit(x[~held], y[~held], X_val=x[held], y_val=y[held])

    best_score, best = -np.inf, []
    for leaves in sizes:
        boosters = [boost(leaves, held) for held in masks[:3]]
        score = np.mean([booster.validation_score_.max() for booster in boosters])
        if score <= best_score:
            break
        best_score, best = score, boosters
    return as_arrays(*best)
