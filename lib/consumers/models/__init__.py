"""Models of whether a consumer orders, by name. torch loads only when a network is asked for."""

import inspect
import pkgutil
from typing import Any

from lib.consumers.models.base import Model, Predictor, Weights
from lib.consumers.models.baselines import ScikitModel
from lib.consumers.models.vocabulary import Vocabulary
from lib.errors import InputError, suggest

MODELS = {
    "base_rate": "baselines:BaseRate",
    "logistic_context": "baselines:ContextLogistic",
    "logistic": "baselines:Logistic",
    "boosting": "baselines:BoostedTrees",
    "logistic_decayed": "baselines:DecayedLogistic",
    "boosting_decayed": "baselines:DecayedBlend",
    "event_rnn": "paper_rnn:EventRNN",
    "session_rnn": "paper_rnn:SessionRNN",
    "best_rnn": "best_rnn:BestRNN",
}
# As they read in the middle of a sentence.
MODEL_NAMES = {
    "base_rate": "the base rate",
    "logistic_context": "logistic regression without history",
    "logistic": "logistic regression",
    "boosting": "boosted trees",
    "logistic_decayed": "decayed logistic regression",
    "boosting_decayed": "the decayed blend",
    "event_rnn": "the event RNN",
    "session_rnn": "the session RNN",
    "best_rnn": "the memory RNN",
}


def make_model(name: str, seed: int = 0, **settings: Any) -> Model:
    """An untrained model.

    Args:
        name: "base_rate", "logistic_context", "logistic", "boosting", "logistic_decayed",
            "boosting_decayed", "event_rnn", "session_rnn" or "best_rnn".
        seed: Of all that is random in training.
        settings: Other arguments of that model's class, such as an RNN's `width`. The event and
            session RNNs take a `network` of your own. `help` on the model lists them all.

    Returns:
        A model with `fit(train)` and `predict_proba(examples)`.
    """
    if name not in list(MODELS):
        raise InputError(f"There is no model {name!r}. {suggest(name, MODELS)}")
    kind = pkgutil.resolve_name(f"{__name__}.{MODELS[name]}")
    known = inspect.signature(kind).parameters
    for unknown in settings.keys() - known.keys():
        raise InputError(f"{name} has no setting {unknown!r}. {suggest(unknown, known)}")
    return kind(seed, **settings)


def restore_model(description: dict[str, Any], weights: Weights) -> Model:
    """The trained model whose `state()` gave this `description` and these `weights`."""
    # Format version 1 holds no settings: its models have today's defaults.
    model = make_model(description["name"], description["seed"], **description.get("settings", {}))
    model.vocabulary, model.weights = Vocabulary(**description["vocabulary"]), dict(weights)
    return model
