"""Fitting several models on the same splits, and pooling their test predictions."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib import parallel
from lib.consumers.evaluation import Evaluation, evaluate
from lib.consumers.models import MODELS, ScikitModel, make_model
from lib.consumers.models.base import is_built_in, looks_ahead, probabilities, takes_a_table
from lib.consumers.splits import Split, require_trainable
from lib.errors import InputError, require_whole, suggest

Models = Iterable[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        labels: Those of all test periods, one after another.
        predictions: For each model, its probabilities as run of training × example.
        evaluation: The metrics, with paired intervals.
        models: Each model as fitted on the last split in its first run.
        entries: Each model as it entered, untrained.
    """

    labels: np.ndarray
    predictions: dict[str, np.ndarray]
    evaluation: Evaluation
    models: dict[str, Any]
    entries: dict[str, Any]

    def __repr__(self) -> str:
        return repr(self.evaluation)


def compare(
    splits: Sequence[Split], models: Models = MODELS, n_seeds: int = 1, seed: int = 0
) -> Comparison:
    """Fit a copy of each model on each split, in parallel, and score them all alike.

    Args:
        splits: Training and test examples, from `time_splits`.
        models: Names from `MODELS`, or a dict from any names to models. A model is anything with
            `fit(train)` and `predict_proba(examples)`, or a scikit-learn classifier or pipeline,
            which becomes a `ScikitModel`. One that uses later events or test labels is refused.
        n_seeds: How often to train each model that has a `seed` attribute, unless it is marked
            `repeatable`. With two or more, the intervals cover the luck of training.
        seed: Of the intervals. It is also added to each model's own seed.

    Returns:
        The predictions, their metrics and the fitted models.
    """
    require_whole("n_seeds", n_seeds, 1, 20)
    if models is MODELS or not isinstance(models, Mapping):
        names = [models] if isinstance(models, str) else models
        models = {name: name for name in names}
    if not models or not all(isinstance(name, str) for name in models):
        raise InputError('Give the models as a dict with a name for each: {"mine": MyModel()}.')
    entries = {name: untrained(model) for name, model in models.items()}
    runs = [
        (name, seed + run)
        for name, model in entries.items()
        for run in range(n_seeds if _depends_on_seed(model) else 1)
    ]
    tasks = [(untrained(entries[name], by), split) for name, by in runs for split in splits]
    results = iter(parallel.map(_fit_and_predict, tasks, label="Training", prefer="processes"))
    rows: dict[str, list[np.ndarray]] = {name: [] for name in entries}
    fitted: dict[str, Any] = {}
    for name, _ in runs:
        trained, predicted = zip(*(next(results) for _ in splits), strict=True)
        rows[name].append(np.concatenate(predicted))
        fitted.setdefault(name, trained[-1])
    predictions = {name: np.array(own) for name, own in rows.items()}
    tests = [split.test for split in splits]
    labels = np.concatenate([test.label for test in tests], dtype=np.int64)
    users = np.concatenate([test.user for test in tests])
    period = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
    evaluation = evaluate(labels, predictions, users, period, seed=seed)
    return Comparison(labels, predictions, evaluation, fitted, entries)


def learning_curve(
    splits: Sequence[Split], full: Comparison, models: Iterable[str], seed: int = 0
) -> pd.DataFrame:
    """The last test period's metrics after training on 1/27, 1/9, 1/3 and all of the consumers.

    Args:
        splits: Those that `full` was made from.
        full: The result of `compare`, which supplies the models and the last point.
        models: The names, in `full`, of the models to train again.
        seed: Draws the consumers, and is added to each model's own seed.

    Returns:
        A row per model and number of training `examples`, with the columns of `Evaluation.table`.
        A share that leaves too little to train on is left out.
    """
    names, (train, test) = list(models), splits[-1]
    for name in set(names) - set(full.entries):
        raise InputError(f"No model {name!r} was compared. {suggest(name, full.entries)}")
    samples = []
    for parts in (3, 9, 27):
        with suppress(InputError):
            require_trainable(sample := train.sample(len(train) // parts, seed))
            samples.append(sample)
    fits = [(name, sample) for sample in samples for name in names]
    tasks = [(untrained(full.entries[name], seed), Split(sample, test)) for name, sample in fits]
    results = parallel.map(_fit_and_predict, tasks, label="Learning curve", prefer="processes")
    points = {len(train): {name: full.predictions[name][:, -len(test) :] for name in names}}
    for (name, sample), (_, probability) in zip(fits, results, strict=True):
        points.setdefault(len(sample), {})[name] = probability
    tables = [
        evaluate(test.label, points[size], test.user, seed=seed).table().assign(examples=size)
        for size in sorted(points)
    ]
    return pd.concat(tables).reset_index()


def untrained(model: Any, seed: int = 0) -> Any:
    """A copy of a model to train, so that the caller's stays as it is.

    Args:
        model: A name from `MODELS`, or a model as `compare` takes them.
        seed: Added to the copy's `seed`, if it has one.
    """
    model = make_model(model) if isinstance(model, str) else model
    if isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "predict_proba")):
        raise InputError(
            f"{model!r} is no model. Give an object, not a class, that has fit(train) and "
            "predict_proba(examples)."
        )
    twin = copy.deepcopy(ScikitModel(model) if takes_a_table(model) else model)
    if hasattr(twin, "seed"):
        twin.seed = (twin.seed or 0) + seed
    return twin


def _depends_on_seed(model: Any) -> bool:
    return hasattr(model, "seed") and not getattr(model, "repeatable", False)


def _fit_and_predict(task: tuple[Any, Split]) -> tuple[Any, np.ndarray]:
    model, (train, test) = task
    model.fit(train)
    if not is_built_in(model) and looks_ahead(model, test):  # tests cover the built-in ones
        raise InputError(
            f"{type(model).__name__} sees the future: its predictions change when later events and "
            "labels are taken away. Example i may read only what happened before examples.time[i], "
            "such as the log's rows examples.first[i] : examples.stop[i]."
        )
    return model, probabilities(model, test)
