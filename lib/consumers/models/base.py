"""The base class of the built-in models, which can be saved as plain arrays."""

import inspect
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from lib.consumers.data.examples import Examples
from lib.consumers.data.splits import require_trainable
from lib.consumers.models.vocabulary import Vocabulary
from lib.errors import InputError

Weights = dict[str, np.ndarray]
CHUNK = 50_000  # examples scored at a time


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
        chunks = (examples[start : start + CHUNK] for start in range(0, len(examples), CHUNK))
        return expit(np.concatenate([np.empty(0), *map(self._logits, chunks)]))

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
