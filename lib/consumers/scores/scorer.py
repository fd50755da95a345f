"""Choose a model, fit it on snapshots, and score a log with it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from lib import parallel
from lib.consumers import models as built_in
from lib.consumers._engine.absent_days import close_holes, hidden_buyers, shown_share
from lib.consumers.comparison import compare, untrained
from lib.consumers.examples import Examples
from lib.consumers.log import Log
from lib.consumers.models.base import probabilities
from lib.consumers.scores.calendar_snapshots import snapshot_at
from lib.consumers.scores.reasons import reasons
from lib.consumers.scores.scorecard import Scorecard
from lib.consumers.splits import Split, consumer_folds, require_trainable
from lib.errors import InputError, require_whole, suggest
from lib.progress import progress
from lib.tables.times import DAY
from lib.tables.values import fold

MODEL_NAMES = {Scorecard.name: "the scorecard"} | built_in.MODEL_NAMES
LEAST_HISTORY = 0.5  # of the log that the model learnt from
CHUNK = 25_000  # examples scored at a time
LEVEL_SAMPLE = 10_000  # examples drawn evenly, and as many again by activity


@dataclass(frozen=True)
class Scorer:
    """A fitted model, ready to score a log.

    Attributes:
        model: Anything with `predict_proba(examples)`.
        shift: Added to its log-odds, to set how many buyers it expects.
        score_days: How far ahead it predicts.
        history_days: The length of the log that set the level; None where that is not known.
        learnt_until: The end of the log that it learnt from, in microseconds since 1970, or None.
    """

    model: Any
    shift: float
    score_days: float
    history_days: float | None = None
    learnt_until: int | None = None

    def predict_proba(self, examples: Examples) -> np.ndarray:
        """The probability of an order for each of the `examples`."""
        return expit(self.log_odds(examples))

    def log_odds(self, examples: Examples) -> np.ndarray:
        """The log-odds of an order for each of the `examples`."""
        chunks = replace(examples, log=self._aligned(examples.log)).chunks(CHUNK)
        predict, label = partial(probabilities, self.model), "Scoring" if len(chunks) > 1 else ""
        if workers_for(self.model) == "threads":
            parts = parallel.map(predict, chunks, label=label)
        else:  # a process would need its own copy of the log
            parts = [predict(chunk) for chunk in progress(chunks, label)]
        return logit(np.concatenate([np.empty(0), *parts]).clip(1e-12, 1 - 1e-12)) + self.shift

    def score(self, log: Log) -> pd.DataFrame:
        """Every consumer's chance of an order as of the end of the `log`, highest first.

        Returns:
            `user`, `probability` and up to three reasons. `action_1` is an action or attribute,
            `effect_1` the probability minus what it would be if the consumer were typical in that
            respect, and `reason_1` says it in words.
        """
        closed = close_holes(self._aligned(log), self.score_days)
        if self.history_days and closed.days < LEAST_HISTORY * self.history_days:
            raise InputError(
                f"The log is too short for this model: it has {closed.days:.1f} days of "
                f"history, and the model learnt from {self.history_days:.0f}. Use a longer log, "
                "train on this one, or let scores.recheck correct the model's level."
            )
        now = snapshot_at(closed, closed.end, self.score_days)
        log_odds = self.log_odds(now)
        if hidden := hidden_buyers(closed):
            log_odds += shift_to((1 + hidden) * expit(log_odds).sum(), log_odds)
        scores = pd.DataFrame({"user": log.users[now.user], "probability": expit(log_odds)})
        scores = scores.join(reasons(self.model, now, log_odds))
        return scores.sort_values("probability", ascending=False, kind="stable", ignore_index=True)

    def unseen_share(self, log: Log) -> float:
        """The share of the `log`'s events whose action the model reads as rare or unseen."""
        if not hasattr(self.model, "vocabulary"):
            return 0.0
        vocabulary = self.model.vocabulary
        unseen = vocabulary.tokens(self._aligned(log)) == len(vocabulary.actions)
        return float(unseen[log.action].mean())

    def _aligned(self, log: Log) -> Log:
        """The log with its order action under the name that the model learnt."""
        if not hasattr(self.model, "vocabulary"):
            return log
        known = self.model.vocabulary.actions
        names = tuple(known[0] if fold(name) == fold(log.order) else name for name in log.actions)
        if set(map(fold, known)).isdisjoint(map(fold, names)):
            listed = ", ".join(known[:8])
            raise InputError(f"The model knows none of this log's actions. It knows: {listed}.")
        return replace(log, actions=names, order=known[0])


def validate(
    train: Examples,
    models: Iterable[str] | Mapping[str, Any] = tuple(MODEL_NAMES),
    max_examples: int = 20_000,
    seed: int = 0,
) -> pd.DataFrame:
    """Each model's NLL and AUC on two fifths of the consumers, held out. The best comes first.

    Args:
        train: The training snapshots.
        models: Names from `MODEL_NAMES`, or a mapping from any names to what `fit` takes.
        max_examples: The commoner outcome is thinned to about this many examples in all.
        seed: Of the thinning, the held-out consumers and the training.
    """
    named = models if isinstance(models, Mapping) else {name: name for name in models}
    candidates = {name: _untrained(model, 0) for name, model in named.items()}
    thinned = _thin(train, max_examples, seed)
    held_out = np.zeros(len(train.log.users), bool)
    held_out[thinned.user[consumer_folds(thinned, seed) < 2]] = True
    split = Split(thinned.of(~held_out), thinned.of(held_out))
    require_trainable(split.train)
    return compare([split], candidates, seed=seed).evaluation.table().sort_values("nll")


def fit(name: Any, train: Examples, max_examples: int = 20_000, seed: int = 0) -> Scorer:
    """Train a model, and set its level so that it expects as many buyers as there were.

    Args:
        name: One of `MODEL_NAMES`, or a model of your own: a scikit-learn classifier, or anything
            with `fit(train)` and `predict_proba(examples)`. A copy is trained.
        train: Snapshots whose outcome is known.
        max_examples: The commoner outcome is thinned to about this many examples in all.
        seed: Of the thinning and the training.

    Returns:
        A scorer, whose `score(log)` gives each known consumer's probability.
    """
    model = _untrained(name, seed)
    model.fit(_thin(train, max_examples, seed))
    scorer = Scorer(model, 0.0, train.horizon_days, train.log.days, train.log.end)
    sample, weights = weighted_sample(train, seed)
    shift = shift_to(train.label.sum(), scorer.log_odds(sample), weights * shown_share(sample))
    return replace(scorer, shift=shift)


def weighted_sample(examples: Examples, seed: int) -> tuple[Examples, np.ndarray]:
    """Some of the `examples`, drawn with `seed`, and weights under which they stand for all.

    The number of buyers hangs on the few active consumers, so those are drawn more often.
    """
    activity = examples.n_events / (examples.pause + examples.horizon_days * DAY)
    chance = np.minimum(LEVEL_SAMPLE * (1 / len(examples) + activity / activity.sum()), 1)
    drawn = np.flatnonzero(np.random.default_rng([seed, 1]).random(len(examples)) < chance)
    return examples[drawn], 1 / chance[drawn]


def shift_to(buyers: float, log_odds: np.ndarray, weights: np.ndarray | None = None) -> float:
    """The shift of these `log_odds` after which they expect so many `buyers`, given `weights`."""
    people = len(log_odds) if weights is None else weights.sum()
    wanted, shift = logit(np.clip(buyers / people, 1e-9, 0.999)), 0.0
    for _ in range(200):
        miss = wanted - logit(np.average(expit(log_odds + shift), weights=weights))
        shift += miss
        if abs(miss) < 1e-6:
            break
    return float(shift)


def workers_for(model: Any) -> Literal["threads", "processes"]:
    """The scorecard is safe in threads, and done before a process has started."""
    return "threads" if model == Scorecard.name or type(model) is Scorecard else "processes"


def _untrained(model: Any, seed: int) -> Any:
    if isinstance(model, str) and model not in MODEL_NAMES:
        raise InputError(f"There is no model {model!r}. {suggest(model, MODEL_NAMES)}")
    return untrained(Scorecard() if model == Scorecard.name else model, seed)


def _thin(examples: Examples, most: int, seed: int) -> Examples:
    """Draw about `most` examples, sparing the rarer label, which carries most of the evidence."""
    require_whole("max_examples", most, 200, 2_000_000)
    buys = examples.label == 1
    counts = np.maximum([len(buys) - buys.sum(), buys.sum()], 1)
    room = np.maximum(most / 2, most - counts[::-1])  # half, or all that the other label leaves
    rates = np.minimum(room / counts, 1)
    drawn = np.random.default_rng(seed).random(len(examples)) < np.where(buys, rates[1], rates[0])
    thinned = examples[drawn]
    require_trainable(thinned)
    their_own = thinned.of(np.bincount(thinned.user, minlength=len(examples.log.users)) > 0)
    return their_own.before(thinned.until.max())  # so that no model can read past its labels
