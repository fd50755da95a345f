"""The actions and non-history features that a model knows, fixed when it is trained."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lib.consumers.data.examples import Examples
from lib.consumers.data.log import DAY, Log
from lib.errors import InputError
from lib.tables.values import fold

MOST_ACTIONS = 48
MOST_VALUES = 20  # of one attribute
HOUR_BLOCKS = 8


@dataclass(frozen=True)
class Vocabulary:
    """Token 0 is the order. The last token stands for all rare and unseen actions."""

    actions: list[str]
    attributes: dict[str, list[Any]]  # the commonest values, or for numbers each band's lowest
    hour_blocks: int
    weekdays: bool

    @classmethod
    def learn(cls, train: Examples) -> "Vocabulary":
        log = train.log
        common = [name for name in _commonest(log.actions, log.action) if name != log.order]
        attributes = {name: _levels(values) for name, values in log.attributes.items()}
        # Only at visits is the clock the consumer's choice. And with under two weeks of them, a
        # weekday's weight would only memorise one date.
        hour_blocks = HOUR_BLOCKS if train.at_visits else 1
        weekdays = bool(train.at_visits and np.ptp(train.time) >= 14 * DAY)
        return cls([log.order, *common][:MOST_ACTIONS], attributes, hour_blocks, weekdays)

    @property
    def n_tokens(self) -> int:
        return len(self.actions) + 1

    @property
    def n_context(self) -> int:
        return self.hour_blocks + 7 * self.weekdays + sum(map(len, self.attributes.values()))

    def tokens(self, log: Log) -> np.ndarray:
        """The token for each of the log's action names: index it with `log.action`."""
        return _positions(log.actions, self.actions)

    def context(self, examples: Examples) -> np.ndarray:
        """Binary features for the hour, the weekday and each attribute as last seen."""
        log, seen = examples.log, examples.stop > examples.first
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


def _levels(values: pd.Categorical) -> list[Any]:
    if values.categories.dtype.kind not in "iuf":
        return _commonest(values.categories, values.codes)[:MOST_VALUES]
    numbers = values.categories.to_numpy(float)[values.codes[values.codes >= 0]]
    if len(pd.unique(numbers)) > MOST_VALUES:
        numbers = np.quantile(numbers, np.arange(10) / 10, method="lower")
    return np.unique(numbers[np.isfinite(numbers)]).tolist()


def _level_of(values: pd.Index, levels: list[Any]) -> np.ndarray:
    if not levels or isinstance(levels[0], str):
        return _positions(values, levels)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(float)
    return np.where(np.isnan(numbers), -1, np.searchsorted(levels[1:], numbers, "right"))


def _commonest(names: Iterable[object], codes: np.ndarray) -> list[str]:
    counts = zip(np.bincount(codes[codes >= 0]), map(str, names), strict=False)
    return [name for _, name in sorted((-count, name) for count, name in counts if count)]


def _positions(names: Iterable[object], known: list[str]) -> np.ndarray:
    """Where each name stands in `known`, ignoring case and spacing; unknown ones come last."""
    position = {fold(name): i for i, name in reversed(list(enumerate(known)))}
    return np.array([position.get(fold(name), len(known)) for name in names], np.int32)
