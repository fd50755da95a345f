"""Conversions that are reported days after the visit must not be set against that day's visitors.

A day with more conversions than visitors gives such a test away. Its days are then joined into
stretches with a steady split, where it does not matter on which day a conversion was counted.
"""

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

_DRIFT = 2.2  # Kolmogorov's distance, which a steady split passes about once in 10,000 tests


def stretches(results: pd.DataFrame, tests: pd.Series) -> np.ndarray:
    """The first day of the stretch that each row of `results` is in. `tests` names its test."""
    days = results["day"].to_numpy(float, copy=True)
    shown, offers = results["impressions"].to_numpy(float), results["offer"].factorize()[0]
    is_late = (results["clicks"] > results["impressions"]).to_numpy()
    for rows in tests.groupby(tests).indices.values() if is_late.any() else ():
        if is_late[rows].any():
            distinct, day = np.unique(days[rows], return_inverse=True)
            _, offer = np.unique(offers[rows], return_inverse=True)
            traffic = np.zeros((len(distinct), offer.max() + 1))
            np.add.at(traffic, (day, offer), shown[rows])
            starts = _changes(traffic)
            days[rows] = distinct[starts[np.searchsorted(starts, day, "right") - 1]]
    return days


def _changes(traffic: np.ndarray) -> np.ndarray:
    """The days on which a new split starts: cut where the shares have drifted most, and repeat."""
    starts, pieces = [0], [(0, len(traffic))]
    while pieces:
        start, end = pieces.pop()
        so_far = traffic[start:end].cumsum(axis=0)
        share = so_far[-1] / max(so_far[-1].sum(), 1)
        ahead = so_far - so_far.sum(axis=1, keepdims=True) * share
        drift = (abs(ahead) / np.sqrt(so_far[-1] * (1 - share) + 1)).max(axis=1)
        # In a long stretch, an export that is behind for a day or two is no new split.
        lasting = sliding_window_view(drift, 3 if end - start > 14 else 1).min(axis=1)
        if lasting.max() > _DRIFT:
            cut = start + int(drift.argmax()) + 1
            starts.append(cut)
            pieces += [(start, cut), (cut, end)]
    return np.sort(starts)
