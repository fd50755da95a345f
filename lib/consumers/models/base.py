"""What every model of orders has in common, and the models by name."""

import pkgutil
from abc import ABC, abstractmethod
from dataclasses import asdict
from typing import Any, Self

import numpy as np
from scipy.special import expit
from threadpoolctl import threadpool_limits

from lib.consumers.data.examples import Examples
from lib.consumers.data.splits import require_trainable
from lib.consumers.models.vocabulary import Vocabulary
from lib.errors import InputError, suggest

Weights = dict[str, np.ndarray]
CHUNK = 50_000  # examples scored at a time

# Named rather than imported, so that torch loads only when a network is asked for.
MODELS = {
    "base_rate": "baselines:BaseRate",
    "logistic_context": "baselines:ContextLogistic",
    "logistic": "baselines:Logistic",
    "boosting": "boosting:Boosting",
    "event_rnn": "paper_rnn:EventRNN",
    "session_rnn": "paper_rnn:SessionRNN",
    "best_rnn": "best_rnn:BestRNN",
}


class Model(ABC):
    """A fitted model is its vocabulary and a few arrays. It tunes itself on held-out consumers."""

    name: str
    vocabulary: Vocabulary
    weights: Weights

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed

    def fit(self, train: Examples) -> Self:
        require_trainable(train)
        self.vocabulary = Vocabulary.learn(train)
        with threadpool_limits(1):  # sums split over threads would depend on the number of cores
            self.weights = self._learn(train)
        return self

    def predict_proba(self, examples: Examples) -> np.ndarray:
        """The probability of an order, for each example."""
        chunks = (examples[start : start + CHUNK] for start in range(0, len(examples), CHUNK))
        return expit(np.concatenate([np.empty(0), *map(self._logits, chunks)]))

    def state(self) -> tuple[dict[str, Any], Weights]:
        """Settings fit for JSON, and plain arrays: all that `restore_model` needs."""
        settings = {"name": self.name, "seed": self.seed, "vocabulary": asdict(self.vocabulary)}
        return settings, self.weights

    @abstractmethod
    def _learn(self, train: Examples) -> Weights: ...

    @abstractmethod
    def _logits(self, examples: Examples) -> np.ndarray: ...


def make_model(name: str, seed: int = 0) -> Model:
    if name not in MODELS:
        raise InputError(f"There is no model {name!r}. {suggest(name, MODELS)}")
    return pkgutil.resolve_name(f"lib.consumers.models.{MODELS[name]}")(seed)


def restore_model(settings: dict[str, Any], weights: Weights) -> Model:
    model = make_model(settings["name"], settings["seed"])
    model.vocabulary, model.weights = Vocabulary(**settings["vocabulary"]), dict(weights)
    return model
