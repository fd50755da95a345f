"""Choose a model, fit it on snapshots, and score a log with it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from lib import parallel
from lib.consumers.comparison import compare
from lib.consumers.data.examples import Examples, examples_at
from lib.consumers.data.log import Log
from lib.consumers.data.splits import Split, consumer_folds, require_trainable
from lib.consumers.models import MODELS, Model, make_model
from lib.errors import InputError, require_between
from lib.tables.values import fold

N_REASONS = 3
OTHER = "(rare or unseen actions)"
EVENTS_PER_TASK = 250_000


@dataclass(frozen=True)
class Scorer:
    """A fitted model, and the shift in log-odds that undoes the thinning of its examples."""

    model: Model
    shift: float
    score_days: float

    def predict_proba(self, examples: Examples) -> np.ndarray:
        return expit(logit(self.model.predict_proba(examples)) + self.shift)

    def unseen_share(self, log: Log) -> float:
        """The share of the log's events whose action has no token of its own in the model."""
        vocabulary = self.model.vocabulary
        unseen = vocabulary.tokens(self._aligned(log)) == len(vocabulary.actions)
        return float(unseen[log.action].mean())

    def score(self, log: Log) -> pd.DataFrame:
        """Every consumer's probability as of the log's end, highest first, with its reasons.

        `effect_1` is how much the probability would fall without any event of `action_1`.
        """
        if self.unseen_share(log) == 1:
            known = ", ".join(self.model.vocabulary.actions[:8])
            raise InputError(f"The model knows none of this log's actions. It knows: {known}.")
        log = self._aligned(log)
        cuts = np.searchsorted(log.starts, np.arange(0, len(log), EVENTS_PER_TASK))
        cuts = np.unique([*cuts, len(log.users)])
        parts = [_consumers(log, first, stop) for first, stop in zip(cuts, cuts[1:], strict=False)]
        scores = pd.concat(parallel.map(self._explain, parts, label="Scoring", prefer="processes"))
        return scores.sort_values("probability", ascending=False, kind="stable", ignore_index=True)

    def _aligned(self, log: Log) -> Log:
        """The log with its order action under the name that the model learnt."""
        order = self.model.vocabulary.actions[0]
        names = tuple(order if fold(name) == fold(log.order) else name for name in log.actions)
        return replace(log, actions=names, order=order)

    def _explain(self, log: Log) -> pd.DataFrame:
        def now(history: Log, users: np.ndarray) -> np.ndarray:
            return self.predict_proba(examples_at(history, users, log.end, self.score_days))

        names = np.array([*self.model.vocabulary.actions, OTHER], object)
        token = self.model.vocabulary.tokens(log)[log.action]
        owner = np.repeat(np.arange(len(log.users)), np.diff(log.starts))
        probability = now(log, np.arange(len(log.users)))
        effects = np.zeros((len(log.users), max(len(names), N_REASONS)))
        for action in np.unique(token):
            users = np.unique(owner[token == action])
            without = log.keep(np.flatnonzero(token != action))
            effects[users, action] = probability[users] - now(without, users)
        scores = pd.DataFrame({"user": log.users, "probability": probability})
        ranked = np.argsort(-np.abs(effects), axis=1, kind="stable")[:, :N_REASONS]
        for rank, action in enumerate(ranked.T, 1):
            effect = effects[np.arange(len(action)), action]
            scores[f"action_{rank}"] = np.where(effect != 0, names.take(action, mode="clip"), None)
            scores[f"effect_{rank}"] = np.where(effect != 0, effect, np.nan)
        return scores[np.diff(log.starts) > 0]


def validate(
    train: Examples, models: Iterable[str] = MODELS, max_examples: int = 20_000, seed: int = 0
) -> pd.DataFrame:
    """Each model's NLL and AUC on two fifths of the consumers, held out. The best comes first."""
    thinned, _ = _thin(train, max_examples, seed)
    held_out = np.zeros(len(train.log.users), bool)
    held_out[thinned.user[consumer_folds(thinned, seed) < 2]] = True
    split = Split(thinned.of(~held_out), thinned.of(held_out))
    require_trainable(split.train)
    return compare([split], models, seed=seed).evaluation.table().sort_values("nll")


def fit(name: str, train: Examples, max_examples: int = 20_000, seed: int = 0) -> Scorer:
    thinned, shift = _thin(train, max_examples, seed)
    return Scorer(make_model(name, seed).fit(thinned), shift, train.horizon_days)


def _thin(examples: Examples, most: int, seed: int) -> tuple[Examples, float]:
    """Draw about `most` examples, sparing the rarer label, which carries most of the evidence.

    Sampling by label shifts the log-odds by a known constant (Prentice and Pyke 1979).
    """
    require_between("max_examples", most, 200, 2_000_000)
    require_trainable(examples)
    counts = np.bincount(examples.label, minlength=2)
    rates = np.minimum(np.maximum(most / 2, most - counts[::-1]) / counts, 1)
    thinned = examples[np.random.default_rng(seed).random(len(examples)) < rates[examples.label]]
    drawn = np.bincount(thinned.user, minlength=len(examples.log.users)) > 0
    return thinned.of(drawn), float(np.log(rates[0] / rates[1]))


def _consumers(log: Log, first: int, stop: int) -> Log:
    starts = log.starts[first : stop + 1]
    return log.gather(np.arange(starts[0], starts[-1]), starts - starts[0], log.users[first:stop])
