"""The actions and non-history features that a model knows, fixed when it is trained."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.compiling import cached_jit
from lib.consumers.examples import Examples
from lib.consumers.log import Log
from lib.errors import InputError
from lib.tables.times import DAY
from lib.tables.values import fold

MOST_ACTIONS = 48
MOST_VALUES = 20  # of one attribute
HOUR_BLOCKS = 8
# A saved model holds its vocabulary, so a name gets in only when this many consumers share it.
FEWEST_FOR_ACTION, FEWEST_FOR_VALUE = 3, 10
ADDRESS = re.compile(r"\S@\S+\.\w")


@dataclass(frozen=True)
class Vocabulary:
    """What a model can tell apart. It holds nothing that points to one consumer.

    Attributes:
        actions: Their positions are tokens. Token 0 is the order, and one more token stands for
            all rare and unseen actions.
        attributes: Each one's commonest values, or for numbers the start of each band.
        hour_blocks: How many parts the day is cut into.
        weekdays: Whether the weekday is a feature.
    """

    actions: list[str]
    attributes: dict[str, list[Any]]
    hour_blocks: int
    weekdays: bool

    @classmethod
    def learn(cls, train: Examples) -> "Vocabulary":
        """The vocabulary of the examples in `train`."""
        log = train.log
        shared = _shared(log.actions, log.action, log.starts, FEWEST_FOR_ACTION)
        common = [name for name in shared if name != log.order]
        attributes = {name: _levels(values, log.starts) for name, values in log.attributes.items()}
        # Only at visits is the clock the consumer's choice. And with under two weeks of them, a
        # weekday's weight would only memorise one date.
        hour_blocks = HOUR_BLOCKS if train.at_visits else 1
        weekdays = bool(train.at_visits and np.ptp(train.time) >= 14 * DAY)
        return cls([log.order, *common][:MOST_ACTIONS], attributes, hour_blocks, weekdays)

    @property
    def n_tokens(self) -> int:
        """How many tokens there are."""
        return len(self.actions) + 1

    @property
    def context_names(self) -> list[str]:
        """The name of each column of `context`."""
        hours = [f"hour from {h}" for h in range(0, 24, 24 // self.hour_blocks)]
        days = [f"weekday {day}" for day in range(1, 8) if self.weekdays]
        values = [f"{name} = {v}" for name, known in self.attributes.items() for v in known]
        return hours + days + values

    @property
    def n_context(self) -> int:
        """How many columns `context` has."""
        return len(self.context_names)

    def tokens(self, log: Log) -> np.ndarray:
        """The token for each of the `log`'s action names: index it with `log.action`."""
        return _positions(log.actions, self.actions)

    def context(self, examples: Examples) -> np.ndarray:
        """The `examples`' binary features: hour, weekday and each attribute as last seen."""
        log, seen = examples.log, examples.n_events > 0
        clock = log.local(examples.time)
        groups = [(clock.hour.to_numpy() * self.hour_blocks // 24, self.hour_blocks)]
        if self.weekdays:
            groups.append((clock.day_of_week.to_numpy(), 7))
        for name, known in self.attributes.items():
            if name not in log.attributes:
                raise InputError(f"The model was trained with {name!r}. Add it to attributes.")
            values, code = log.attributes[name], np.full(len(examples), -1)
            lookup = np.append(_level_of(values.categories, known), -1)  # blanks have code -1
            code[seen] = lookup[values.codes[examples.stop[seen] - 1]]
            groups.append((code, len(known)))
        return np.hstack([code[:, None] == np.arange(n) for code, n in groups], dtype=np.float32)


def _levels(values: pd.Categorical, starts: np.ndarray) -> list[Any]:
    shared = _shared(values.categories, values.codes, starts, FEWEST_FOR_VALUE)[:MOST_VALUES]
    if values.categories.dtype.kind not in "iuf":
        return [str(value) for value in shared]
    numbers = values.categories.to_numpy(float)[values.codes[values.codes >= 0]]
    numbers = numbers[np.isfinite(numbers)]
    if len(pd.unique(numbers)) <= MOST_VALUES:
        return sorted(float(value) for value in shared if np.isfinite(value))
    # Deciles, rounded as far as keeps them apart: an exact one could be someone's phone number.
    edges = np.unique(np.quantile(numbers, np.arange(10) / 10, method="lower"))
    if len(edges) < 2:
        return []
    return np.unique(edges.round(-int(np.floor(np.log10(np.diff(edges).min()))))).tolist()


def _level_of(values: pd.Index, levels: list[Any]) -> np.ndarray:
    if not levels or isinstance(levels[0], str):
        return _positions(values, levels)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    return np.where(np.isnan(numbers), -1, np.searchsorted(levels[1:], numbers, "right"))


def _shared(names: Any, codes: np.ndarray, starts: np.ndarray, fewest: int) -> list[Any]:
    """The names that enough consumers have, commonest first, and none that is an address."""
    events, consumers = _count(codes.astype(np.int32, copy=False), starts, len(names))
    common = [(-events[i], str(names[i]), names[i]) for i in np.flatnonzero(consumers >= fewest)]
    return [name for _, text, name in sorted(common) if not ADDRESS.search(text)]


@cached_jit(nogil=True)
def _count(codes: np.ndarray, starts: np.ndarray, n_codes: int) -> np.ndarray:
    """How many events, and how many consumers, have each code."""
    counts, last_owner = np.zeros((2, n_codes), np.int64), np.full(n_codes, -1)
    for consumer in range(len(starts) - 1):
        for code in codes[starts[consumer] : starts[consumer + 1]]:
            if code >= 0:
                counts[0, code] += 1
                counts[1, code] += last_owner[code] != consumer
                last_owner[code] = consumer
    return counts


def _positions(names: Iterable[object], known: list[str]) -> np.ndarray:
    """Where each name stands in `known`, ignoring case and spacing; unknown ones come last."""
    position = {fold(name): i for i, name in reversed(list(enumerate(known)))}
    return np.array([position.get(fold(name), len(known)) for name in names], np.int32)
