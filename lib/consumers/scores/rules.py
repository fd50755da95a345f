"""How a marketer ranks consumers without a model. Higher scores are contacted first."""

import numpy as np

from lib.consumers.data.examples import Examples
from lib.tables.times import HOUR


def recency(examples: Examples) -> np.ndarray:
    """The shorter the pause before each of the `examples`, the higher."""
    return -examples.pause


def frequency(examples: Examples) -> np.ndarray:
    """The number of events before each of the `examples`."""
    return examples.stop - examples.first


def rfm(examples: Examples) -> np.ndarray:
    """The `examples`' ranks in recency, frequency and orders (in place of money), added up."""
    order_rows = np.flatnonzero(examples.log.is_one_of(examples.log.order))
    orders = order_rows.searchsorted(examples.stop) - order_rows.searchsorted(examples.first)
    return _rank(frequency(examples)) + _rank(orders) - _rank(examples.pause // HOUR)


def _rank(counts: np.ndarray) -> np.ndarray:
    tied = np.bincount(counts)
    return (np.cumsum(tied) - tied / 2)[counts]


RULES = {"most recent first": recency, "most events first": frequency, "RFM score": rfm}
