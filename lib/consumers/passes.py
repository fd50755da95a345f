"""Grouping examples so that one pass over a history serves all that lie along it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np


class Passes(NamedTuple):
    """Pass `p` runs over steps `begin[p]:begin[p] + length[p]`."""

    begin: np.ndarray
    length: np.ndarray
    examples: np.ndarray  # the examples served, pass by pass and in order along each
    owner: np.ndarray  # the pass that serves each of them
    position: np.ndarray  # how many of its steps each has read


def window_starts(first: np.ndarray, stop: np.ndarray, most: int, stride: int) -> np.ndarray:
    """Where to start reading at most `most` steps. Starts move by strides, so they are shared."""
    excess = np.maximum(stop - first - most, 0)
    return first + -(-excess // stride) * stride


def plan_passes(
    begin: np.ndarray,
    stop: np.ndarray,
    *,
    most_examples: int,
    most_steps: int,
    alone: np.ndarray | None = None,
    shuffle: np.random.Generator | None = None,
) -> list[Passes]:
    """Batches of passes: of similar length, to save padding, or else in shuffled order."""
    key = begin if alone is None else np.where(alone, -1 - np.arange(len(begin)), begin)
    _, one, owner = np.unique(key, return_index=True, return_inverse=True)
    position, length = stop - begin, np.zeros(len(one), np.int64)
    np.maximum.at(length, owner, position)
    order = shuffle.permutation(len(one)) if shuffle else np.argsort(length, kind="stable")
    begin, length, owner = begin[one][order], length[order], np.argsort(order)[owner]
    served = np.lexsort((position, owner))
    offsets = np.searchsorted(owner[served], np.arange(len(one) + 1))
    load = np.maximum(np.diff(offsets) / most_examples, length / most_steps)
    batch = (np.cumsum(load) - load).astype(int)
    edges = [*np.unique(batch, return_index=True)[1], len(one)]
    plans = []
    for low, high in zip(edges, edges[1:], strict=False):
        rows = served[offsets[low] : offsets[high]]
        plans.append(
            Passes(begin[low:high], length[low:high], rows, owner[rows] - low, position[rows])
        )
    return plans


@dataclass
class Batches(Sequence):
    """Batches built as they are needed, so that memory holds one at a time."""

    plans: list[Passes]
    build: Callable[[Passes], tuple]

    def __len__(self) -> int:
        return len(self.plans)

    def __getitem__(self, index: Any) -> Any:
        return self.build(self.plans[index])
