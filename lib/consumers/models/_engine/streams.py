"""Histories as the networks read them: step by step, where a step is an event or a session."""

from dataclasses import dataclass

import numba
import numpy as np

from lib.consumers.data.examples import Examples
from lib.consumers.models._engine.passes import Passes

PRESENT, COUNTED, LATEST = range(3)  # the views that `pool` gives
FADE = 0.7  # in the last view, each event outweighs the one before it by 1 / FADE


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

    def keys(self, begin: np.ndarray) -> np.ndarray:
        """Equal for examples that can share a pass. One that cuts a session short cannot."""
        cut = self._rows(self.stop) != self.examples.stop
        return np.where(cut, -1 - np.arange(len(begin)), begin)

    def spans(self, plan: Passes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For the steps of these passes, end to end: rows `low:high`, and the gap before them."""
        longest = self.examples[plan.examples[plan.reads[1:] - 1]]
        steps = np.arange(plan.starts[-1]) + np.repeat(plan.begin - plan.starts[:-1], plan.length)
        low = self._rows(steps)
        high = np.minimum(self._rows(steps + 1), np.repeat(longest.stop, plan.length))
        return low, high, longest.log.gaps(low, np.repeat(longest.first, plan.length))

    def _rows(self, steps: np.ndarray) -> np.ndarray:
        return steps if self.bounds is None else self.bounds[steps]


@numba.njit(cache=True, nogil=True)
def pool(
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
