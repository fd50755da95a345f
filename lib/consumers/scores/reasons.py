"""Why a consumer's score differs from a typical consumer's, in points of the scorecard.

A topic is an action, an attribute, or the recency or the number of visits. Any other model is
first approximated by a scorecard.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from lib import parallel
from lib.consumers._engine.absent_days import calendar_days
from lib.consumers.examples import Examples
from lib.consumers.models import Predictor, Vocabulary
from lib.consumers.scores.scorecard import (
    ANY,
    ORDER,
    Profile,
    Scorecard,
    profile,
    profile_features,
    stacked,
)
from lib.tables.times import DAY

N_REASONS = 3
OTHER = "(rare or unseen actions)"
ACTIVE_PERIODS = 4  # the typical consumer is the median of those seen this recently
ROUTINE_SHARE = 0.9  # an action in this share of all visits says little more than the visit
SMALLEST = 0.02  # in log-odds: less is no reason
SAMPLE, CHUNK = 10_000, 20_000  # consumers
KEY_SHAPE = (2**12, 2**24, 2**24)  # topics, and the values of each of two facts
NEVER_DAYS = KEY_SHAPE[2] - 1


def _median(values: np.ndarray) -> Any:
    return np.quantile(values, 0.5, method="lower")


@dataclass(frozen=True)
class Topic:
    """Each consumer's `points`, and two whole `facts` that `words` turns into a phrase."""

    name: str
    points: np.ndarray
    facts: tuple[np.ndarray, np.ndarray]
    words: Callable[..., tuple[str, str]]  # the phrase, and its short form for "typical: ..."
    typical: Callable[[np.ndarray], Any] = _median


def reasons(model: Predictor, now: Examples, log_odds: np.ndarray) -> pd.DataFrame:
    """Columns `action_`, `effect_` and `reason_`, for a `model` with these `log_odds` of `now`."""
    vocabulary = getattr(model, "vocabulary", None) or Vocabulary.learn(now)
    shuffled = np.random.default_rng(0).permutation(len(now))
    is_active = now.pause <= ACTIVE_PERIODS * now.horizon_days * DAY
    active = np.sort(shuffled[is_active[shuffled]][:SAMPLE])
    crowd = profile(now[active], vocabulary)
    if isinstance(model, Scorecard):
        points = model.weights["coefficients"]
    else:
        rows = np.union1d(shuffled[:SAMPLE], np.argsort(-log_odds)[:SAMPLE])
        points = _imitate(stacked(profile(now[rows], vocabulary)), log_odds[rows])
    routine = crowd.visits.sum(axis=1) >= ROUTINE_SHARE * crowd.visits[ANY].sum()
    routine[ORDER] = np.all(crowd.visits[ORDER] >= crowd.visits[ANY])  # a log of orders alone
    usual_pause = _median(crowd.since[ANY])
    topics_of = partial(_topics, points, vocabulary, routine, usual_pause, now)
    topics = topics_of(crowd)
    typical = np.array([topic.typical(topic.points) for topic in topics])
    spread = np.array([np.std(topic.points) for topic in topics]) + SMALLEST
    usual_facts = np.array([list(map(topic.typical, topic.facts)) for topic in topics])
    usually = [topic.words(*facts)[1] for topic, facts in zip(topics, usual_facts, strict=True)]
    typical_odds = _median(log_odds[active])

    def main_topics(rows: slice) -> tuple[np.ndarray, np.ndarray]:
        """Reason × consumer: the points beyond typical, and a key of topic and facts."""
        own = topics_of(profile(now[rows], vocabulary))
        beyond = np.array([topic.points for topic in own]) - typical[:, None]
        facts = np.array([topic.facts for topic in own])
        beyond *= (facts != usual_facts[..., None]).any(axis=1)  # typical facts are no reason
        direction = np.where(log_odds[rows] >= typical_odds, 1, -1)
        best = _most_telling(beyond * direction, spread)
        each = np.arange(best.shape[1])
        keys = np.ravel_multi_index((best, facts[best, 0, each], facts[best, 1, each]), KEY_SHAPE)
        return beyond[best, each], keys

    def sentence(key: int) -> str:
        number, *facts = np.unravel_index(key, KEY_SHAPE)
        return f"{topics[number].words(*facts)[0]} (typical: {usually[number]})"

    chunks = [slice(start, start + CHUNK) for start in range(0, len(now), CHUNK)]
    parts = parallel.map(main_topics, chunks, label="Finding reasons")
    beyond, keys = (np.hstack(arrays) for arrays in zip(*parts, strict=True))
    table, words = {}, {}
    for rank, (amount, key) in enumerate(zip(beyond, keys, strict=True), 1):
        code, distinct = pd.factorize(key)
        code[np.abs(amount) <= SMALLEST] = -1
        names = [topics[number].name for number in np.unravel_index(distinct, KEY_SHAPE)[0]]
        table[f"action_{rank}"] = _categories(names, code)
        effect = expit(log_odds) - expit(log_odds - amount)
        table[f"effect_{rank}"] = np.where(code < 0, np.nan, effect)
        words[f"reason_{rank}"] = _categories(list(map(sentence, distinct)), code)
    return pd.DataFrame(table | words)


def _most_telling(along: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Each consumer's topics, given their points in the direction of that consumer's score.

    The strongest in that direction are taken, and then those that offset it. The most unusual of
    the strong ones leads: what the whole top of the list shares tells nobody apart.
    """
    priority = np.where(along > SMALLEST, 1000 + along, np.abs(along))
    best = np.argsort(-priority, axis=0)[:N_REASONS]
    points = np.take_along_axis(along, best, 0)
    unusual = np.where(points > np.maximum(points[0] / 3, SMALLEST), points / spread[best], 0)
    return np.take_along_axis(best, np.argsort(-unusual, axis=0, kind="stable"), 0)


def _topics(
    points: np.ndarray,
    vocabulary: Vocabulary,
    routine: np.ndarray,
    usual_pause: float,
    now: Examples,
    past: Profile,
) -> list[Topic]:
    by_action = _points_by_action(points, past)
    # The same visits, moved in time until the last one is as long ago as is typical.
    since = np.maximum(past.since + (usual_pause - past.since[ANY]), 0)
    moved = _points_by_action(points, past._replace(since=since))[routine].sum(axis=0)
    visits = past.visits.astype(np.int64)
    last = calendar_days(now.log, past.since * now.horizon_days)
    first = calendar_days(now.log, (past.since[ANY] + past.span[ANY]) * now.horizon_days)
    days = np.where(visits, last, NEVER_DAYS).astype(np.int64)
    gap = ((first - last[ANY]) / np.maximum(visits[ANY] - 1, 1)).round().astype(np.int64)
    names = [*vocabulary.actions, OTHER]
    noun = "order" if routine[ORDER] else "visit"
    lately = by_action[routine].sum(axis=0) - moved
    recency, frequency = (days[ANY], np.zeros_like(gap)), (visits[ANY], gap)
    topics = [
        Topic(f"(last {noun})", lately, recency, partial(_recency_words, noun)),
        Topic(f"(number of {noun}s)", moved, frequency, partial(_frequency_words, noun)),
    ]
    for action, name in enumerate(names):
        own = by_action[action] * (not routine[action])
        topics.append(Topic(name, own, (visits[action], days[action]), partial(_did_words, name)))
    return topics + _attribute_topics(points, vocabulary, past)


def _attribute_topics(points: np.ndarray, vocabulary: Vocabulary, past: Profile) -> list[Topic]:
    """The attributes' values are the last rows of the context, and have the last of the points."""
    points, topics = points[-len(past.context) :], []
    stop = len(past.context) - sum(map(len, vocabulary.attributes.values()))
    for name, values in vocabulary.attributes.items():
        start, stop = stop, stop + len(values)
        marks = past.context[start:stop]
        value = (np.arange(1, len(values) + 1) @ marks).astype(np.int64)  # 0 is none of them
        is_text = all(isinstance(known, str) for known in values)
        usual = np.bincount(value).argmax() if is_text else _median(value)
        of_a_typical_consumer = itemgetter(np.argmax(value == usual))
        facts, words = (value, np.zeros_like(value)), partial(_value_words, name, values)
        topics.append(Topic(name, points[start:stop] @ marks, facts, words, of_a_typical_consumer))
    return topics


def _points_by_action(points: np.ndarray, past: Profile) -> np.ndarray:
    """Action × consumer points. The context, which comes last, is left out."""
    totals, start = np.zeros(past.visits.shape, np.float32), 0
    for action, block in profile_features(past)[:-1]:
        totals[action] += points[start : start + len(block)] @ block
        start += len(block)
    return totals


def _imitate(x: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """The scorecard's coefficients that come closest to these log-odds."""
    x = x - x.mean(axis=1, keepdims=True, dtype=float)
    return np.linalg.solve(x @ x.T + np.eye(len(x)), x @ log_odds).astype(np.float32)


def _categories(texts: list[str], code: np.ndarray) -> pd.Categorical:
    return pd.Categorical(texts).take(code, allow_fill=True)


def _recency_words(noun: str, days: int, _: int) -> tuple[str, str]:
    if days == NEVER_DAYS:
        return f"no {noun}", "none"
    return f"last {noun} {_ago(days)}", _ago(days)


def _frequency_words(noun: str, visits: int, gap: int) -> tuple[str, str]:
    rhythm = f", about {_count(gap, 'day')} apart" if gap else ""
    return _count(visits, noun) + rhythm, f"{visits:,}{rhythm}"


def _did_words(action: str, visits: int, days: int) -> tuple[str, str]:
    if not visits or days == NEVER_DAYS:
        return f"no {action}", "none"
    facts = f"once, {_ago(days)}" if visits == 1 else f"in {visits:,} visits, last {_ago(days)}"
    return f"{action} {facts}", facts


def _value_words(attribute: str, values: list[Any], number: int, _: int) -> tuple[str, str]:
    text = values[number - 1] if number else "rare or blank"
    if not isinstance(text, str):  # the lowest number of a band
        lowest, text = text, f"{text:,g}"
        if number == len(values):
            text += " or more"
        elif values[number] != lowest + 1:
            text += f" to under {values[number]:,g}"
    return f"{attribute} is {text}", text


def _ago(days: int) -> str:
    return f"{_count(days, 'day')} ago" if days else "under a day ago"


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * int(number != 1)}"
