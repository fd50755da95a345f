"""Fitting several models on the same splits, and pooling their test predictions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lib import parallel
from lib.consumers.data.splits import Split, require_trainable
from lib.consumers.evaluation import Evaluation, calibration, evaluate
from lib.consumers.models import MODELS, Model, make_model
from lib.errors import InputError, require_between


@dataclass(frozen=True)
class Comparison:
    labels: np.ndarray  # of all test periods, one after another
    predictions: dict[str, np.ndarray]  # seed × example
    evaluation: Evaluation
    models: dict[str, Model]  # as fitted on the last split with the first seed

    def calibration(self, models: Iterable[str]) -> pd.DataFrame:
        return calibration(self.labels, {name: self.predictions[name] for name in models})


def compare(
    splits: Sequence[Split], models: Iterable[str] = MODELS, n_seeds: int = 1, seed: int = 0
) -> Comparison:
    """Fit each model on each split, the networks once per seed, and score them all."""
    require_between("n_seeds", n_seeds, 1, 20)
    seeds = {name: range(seed, seed + (n_seeds if "rnn" in name else 1)) for name in models}
    fits = [(make_model(name, s), split) for name in seeds for s in seeds[name] for split in splits]
    results = parallel.map(_fit_and_predict, fits, label="Training", prefer="processes")
    predictions, fitted = {}, {}
    for name in seeds:
        runs = [(model, scores) for model, scores in results if model.name == name]
        predictions[name] = np.concatenate([s for _, s in runs]).reshape(len(seeds[name]), -1)
        fitted[name] = runs[len(splits) - 1][0]
    tests = [split.test for split in splits]
    labels, users = np.hstack([(test.label, test.user) for test in tests])
    period = np.repeat(np.arange(len(tests)), [len(test) for test in tests])
    evaluation = evaluate(labels, predictions, users, period, seed=seed)
    return Comparison(labels, predictions, evaluation, fitted)


def _fit_and_predict(task: tuple[Model, Split]) -> tuple[Model, np.ndarray]:
    model, split = task
    return model.fit(split.train), model.predict_proba(split.test)


def learning_curve(
    splits: Sequence[Split], full: Comparison, models: Sequence[str], seed: int = 0
) -> pd.DataFrame:
    """Test metrics after training on 1/27, 1/9 and 1/3 of the consumers, and `full`'s on all.

    A share that leaves too little to train on is skipped.
    """

    def point(splits: Sequence[Split], comparison: Comparison) -> pd.DataFrame:
        size = round(np.mean([len(split.train) for split in splits]))
        return comparison.evaluation.table().loc[list(models)].assign(examples=size).reset_index()

    points = [point(splits, full)]
    for parts in (3, 9, 27):
        smaller = [Split(train.sample(len(train) // parts, seed), test) for train, test in splits]
        try:
            for train, _ in smaller:
                require_trainable(train)
        except InputError:
            break
        points.append(point(smaller, compare(smaller, models, seed=seed)))
    return pd.concat(points[::-1], ignore_index=True)
