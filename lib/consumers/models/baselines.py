"""The base rate and the paper's two logistic regressions."""

import numpy as np
from scipy import sparse
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from lib.consumers.data.examples import Examples
from lib.consumers.data.splits import tuning_masks
from lib.consumers.evaluation import log_losses
from lib.consumers.models.base import Model, Weights
from lib.consumers.models.features import bucketed, history_features


class BaseRate(Model):
    name = "base_rate"

    def _learn(self, train: Examples) -> Weights:
        return {"intercept": logit([train.label.mean()])}

    def _logits(self, examples: Examples) -> np.ndarray:
        return np.repeat(self.weights["intercept"], len(examples))


class ContextLogistic(Model):
    """Logistic regression on hour, weekday and attributes, with a tuned penalty."""

    name = "logistic_context"

    def _inputs(self, examples: Examples) -> sparse.csr_array:
        return sparse.csr_array(self.vocabulary.context(examples))

    def _learn(self, train: Examples) -> Weights:
        x, y = self._inputs(train).astype(float), train.label
        folds = [
            (LogisticRegression(max_iter=1000, warm_start=True), x[~m], y[~m], x[m], y[m])
            for m in tuning_masks(train, self.seed)
        ]
        # Loosen the penalty step by step, until held-out consumers are predicted worse.
        best_loss, best_c = np.inf, 0.0
        for c in np.logspace(-4, 2, 13):
            loss = 0.0
            for fit, x_in, y_in, x_out, y_out in folds:
                fit.set_params(C=c).fit(x_in, y_in)
                loss += log_losses(y_out, fit.predict_proba(x_out)[:, 1]).sum()
            if loss < best_loss:
                best_loss, best_c = loss, c
            elif loss > 1.001 * best_loss:
                break
        fit = folds[0][0].set_params(C=best_c).fit(x, y)
        return {"coefficients": fit.coef_[0], "intercept": fit.intercept_}

    def _logits(self, examples: Examples) -> np.ndarray:
        return self._inputs(examples) @ self.weights["coefficients"] + self.weights["intercept"]


class Logistic(ContextLogistic):
    """The same, with hundreds of bucketed counts and recencies from the history."""

    name = "logistic"

    def _inputs(self, examples: Examples) -> sparse.csr_array:
        history = bucketed(history_features(examples, self.vocabulary))
        return sparse.hstack([super()._inputs(examples), history], format="csr")
