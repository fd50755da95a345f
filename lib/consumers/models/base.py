"""What a model is: the base class of the built-in ones, and the checks on any other."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from lib.consumers.examples import Examples
from lib.consumers.models.vocabulary import Vocabulary
from lib.consumers.splits import require_trainable
from lib.errors import InputError

Weights = dict[str, np.ndarray]
CHUNK = 50_000  # examples scored at a time
MOST_PROBED = 2000  # examples
TOLERANCE = 1e-4  # well above what float32 sums change by with the batch


@dataclass(eq=False)
class Model(ABC):
    """A model whose settings are its constructor's arguments, and whose knowledge is arrays.

    A subclass writes `_learn` and `_logits`. After `fit`, it has a `vocabulary` and `weights`.

    Args:
        seed: Of all that is random in training.
    """

    seed: int = 0
    name: ClassVar[str] = ""  # its key in MODELS
    repeatable: ClassVar[bool] = False  # whether every seed gives practically the same model

    def fit(self, train: Examples) -> Self:
        """Learn from the examples in `train`, tuning on some of its consumers. Returns itself."""
        require_trainable(train)
        self.vocabulary = Vocabulary.learn(train)
        with threadpool_limits(1):  # sums split over threads would depend on the number of cores
            self.weights = self._learn(train)
        return self

    def predict_proba(self, examples: Examples) -> np.ndarray:
        """The probability of an order for each of the `examples`."""
        if not hasattr(self, "weights"):
            raise InputError("This model has not been trained. Call its fit(train) first.")
        return expit(np.concatenate([np.empty(0), *map(self._logits, examples.chunks(CHUNK))]))

    def state(self) -> tuple[dict[str, Any], Weights]:
        """A description fit for JSON, and plain arrays: all that `restore_model` needs."""
        settings = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        plain = all(isinstance(value, int | float | str | None) for value in settings.values())
        if not (plain and self.name):
            raise InputError(
                "Only the models in consumers.MODELS, with their own networks, can be saved: a "
                "saved model holds no code."
            )
        seed, vocabulary = settings.pop("seed", self.seed), asdict(self.vocabulary)
        description = {"name": self.name, "seed": seed, "settings": settings}
        return description | {"vocabulary": vocabulary}, self.weights

    @abstractmethod
    def _learn(self, train: Examples) -> Weights:
        """All that is learnt from these examples."""

    @abstractmethod
    def _logits(self, examples: Examples) -> np.ndarray:
        """Each example's log-odds of an order, from `self.weights`."""


class Predictor(Protocol):
    """All that is needed of a model to explain it. To be compared, it also needs `fit(train)`."""

    def predict_proba(self, examples: Examples) -> np.ndarray:
        """The probability of an order for each of the `examples`."""


def probabilities(model: Predictor, examples: Examples) -> np.ndarray:
    """The `model`'s probability of an order for each of the `examples`, refused if it is none."""
    if takes_a_table(model):
        raise InputError(
            f"A {type(model).__name__} reads a table, not examples. Wrap it first: "
            "consumers.ScikitModel(estimator).fit(train)."
        )
    probability = np.asarray(model.predict_proba(examples), float)
    if probability.shape == (len(examples), 2):  # scikit-learn's form
        probability = probability[:, 1]
    if probability.shape != (len(examples),) or not np.all((probability >= 0) & (probability <= 1)):
        raise InputError(
            f"{type(model).__name__}.predict_proba must give one probability from 0 to 1 for each "
            "example."
        )
    return probability


def is_built_in(model: Any) -> bool:
    """Whether `model` is of one of this package's own classes of `Model`."""
    return isinstance(model, Model) and type(model).__module__.startswith("lib.")


def takes_a_table(model: Any) -> bool:
    """Whether `model` is a scikit-learn estimator, which learns by `fit(X, y)`."""
    return hasattr(model, "get_params") and "y" in inspect.signature(model.fit).parameters


def looks_ahead(model: Predictor, examples: Examples) -> bool:
    """Whether the `model`'s predictions for `examples` move when their future is taken away."""
    probe = examples[:MOST_PROBED]
    full = probabilities(model, probe)
    own_noise = np.abs(probabilities(model, probe) - full).max()
    for now in np.unique(np.quantile(probe.time, [0.25, 0.5, 0.75], method="lower")):
        moved = np.abs(probabilities(model, probe.as_of(now)) - full)[probe.time <= now]
        if moved.max() > TOLERANCE + 3 * own_noise:
            return True
    return False
