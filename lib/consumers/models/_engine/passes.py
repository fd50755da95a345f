"""Grouping examples so that one pass over a history serves all that lie along it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

MOST_STEPS = 50_000  # in a batch


class Passes(NamedTuple):
    """Pass `p` reads `length[p]` steps from `begin[p]`, for `examples[reads[p]:reads[p + 1]]`."""

    begin: np.ndarray
    length: np.ndarray
    reads: np.ndarray
    examples: np.ndarray
    position: np.ndarray  # how many steps each of them has read, ascending within a pass

    @property
    def starts(self) -> np.ndarray:
        """Where each pass starts when they are laid end to end, and lastly where they end."""
        return np.append(0, np.cumsum(self.length))

    @property
    def owner(self) -> np.ndarray:
        """The pass that serves each example."""
        return np.repeat(np.arange(len(self.begin)), np.diff(self.reads))


def window_starts(first: np.ndarray, stop: np.ndarray, most: int, stride: int) -> np.ndarray:
    """Where to start reading at most `most` steps. Starts move by strides, so they are shared."""
    excess = np.maximum(stop - first - most, 0)
    return first + -(-excess // stride) * stride


def plan_passes(
    begin: np.ndarray,
    stop: np.ndarray,
    keys: np.ndarray,
    batch_size: int,
    shuffle: np.random.Generator | None = None,
) -> list[Passes]:
    """One pass for each key, batched by similar length to save padding, or else at random."""
    _, one, owner = np.unique(keys, return_index=True, return_inverse=True)
    position, length = stop - begin, np.zeros(len(one), np.int64)
    np.maximum.at(length, owner, position)
    order = shuffle.permutation(len(one)) if shuffle else np.argsort(length, kind="stable")
    begin, length, owner = begin[one][order], length[order], np.argsort(order)[owner]
    served = np.lexsort((position, owner))
    reads = np.searchsorted(owner[served], np.arange(len(one) + 1))
    load = np.maximum(np.diff(reads) / batch_size, length / MOST_STEPS)
    batch = (np.cumsum(load) - load).astype(int)
    edges = [*np.unique(batch, return_index=True)[1], len(one)]
    plans = []
    for low, high in zip(edges, edges[1:], strict=False):
        rows, own_reads = served[reads[low] : reads[high]], reads[low : high + 1] - reads[low]
        plans.append(Passes(begin[low:high], length[low:high], own_reads, rows, position[rows]))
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
