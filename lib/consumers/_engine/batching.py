"""Histories as batches of steps, where a step is an event or a session.

One pass over a history serves all the examples that lie along it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from lib.compiling import cached_jit
from lib.consumers.examples import Examples

MOST_STEPS = 50_000  # in a batch
MOST_KEPT = 5_000_000  # steps whose batches stay in memory between epochs
PRESENT, COUNTED, LATEST = range(3)  # the views that `pool_actions` gives
FADE = 0.7  # in the last view, each event outweighs the one before it by 1 / FADE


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

    def padded(self, steps: np.ndarray) -> np.ndarray:
        """Steps that lie end to end, as step × pass × input. Zeros follow a shorter pass."""
        n = len(self.length)
        table = np.zeros((max(1, self.length.max()) * n, steps.shape[1]), steps.dtype)
        offset = np.repeat(np.arange(n) - n * self.starts[:-1], self.length)
        table[n * np.arange(len(steps)) + offset] = steps
        return table.reshape(-1, n, steps.shape[1])


def _plan(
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
    for low, high in pairwise(edges):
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

    def kept(self) -> Sequence[tuple]:
        """The batches built once and for all, unless they would take too much memory."""
        return list(self) if sum(plan.starts[-1] for plan in self.plans) <= MOST_KEPT else self


@dataclass(frozen=True)
class Stream:
    """Example `i` has read steps `first[i]:stop[i]`."""

    examples: Examples
    first: np.ndarray
    stop: np.ndarray
    bounds: np.ndarray | None = None  # each step's first row; None where steps are rows

    @classmethod
    def of_events(cls, examples: Examples) -> "Stream":
        return cls(examples, examples.first, examples.stop)

    @classmethod
    def of_sessions(cls, examples: Examples) -> "Stream":
        bounds = examples.log.sessions()
        first, stop = np.searchsorted(bounds, [examples.first, examples.stop])
        return cls(examples, first, stop, bounds)

    def plan(
        self, most: int, stride: int, batch_size: int, shuffle: np.random.Generator | None = None
    ) -> list[Passes]:
        """Passes of at most `most` steps. Their starts move by strides, so they are shared."""
        excess = np.maximum(self.stop - self.first - most, 0)
        begin = self.first + np.ceil(excess / stride).astype(np.int64) * stride
        # An example that cuts a session short needs a pass of its own.
        cut = self._rows(self.stop) != self.examples.stop
        keys = np.where(cut, -1 - np.arange(len(begin)), begin)
        return _plan(begin, self.stop, keys, batch_size, shuffle)

    def spans(self, plan: Passes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the steps of these passes, end to end: rows `low:high`, and the gap before them."""
        longest = self.examples[plan.examples[plan.reads[1:] - 1]]
        steps = np.arange(plan.starts[-1]) + np.repeat(plan.begin - plan.starts[:-1], plan.length)
        low = self._rows(steps)
        high = np.minimum(self._rows(steps + 1), np.repeat(longest.stop, plan.length))
        return low, high, longest.log.gaps(low, np.repeat(longest.first, plan.length))

    def _rows(self, steps: np.ndarray) -> np.ndarray:
        return steps if self.bounds is None else self.bounds[steps]


@cached_jit(nogil=True)
def pool_actions(
    action: np.ndarray, token: np.ndarray, n_tokens: int, low: np.ndarray, high: np.ndarray
) -> np.ndarray:
    """Add up each span's one-hot actions, as span × view × token. A last token is any action."""
    views = np.zeros((len(low), 3, n_tokens + 1), np.float32)
    for i in range(len(low)):
        weight = 1.0
        for row in range(high[i] - 1, low[i] - 1, -1):
            for k in (np.int64(token[action[row]]), n_tokens):
                views[i, PRESENT, k] = 1
                views[i, COUNTED, k] += 1
                views[i, LATEST, k] += weight
            weight = weight * FADE if weight > 1e-6 else 0.0
    return views
