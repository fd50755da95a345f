"""Predictions from histories with events left out, on which every attribution rests."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from lib import parallel
from lib.consumers.data.examples import Examples
from lib.consumers.models.predictions import Predictor, probabilities

MOST_EVENTS = 2000  # of one history, so that a bot cannot stall the run
EVENTS_PER_TASK = 4_000_000


class Edit(NamedTuple):
    """One prediction per limit, from the example's events whose rank is below that limit."""

    example: int
    rank: np.ndarray
    limits: np.ndarray


def history_lengths(examples: Examples) -> np.ndarray:
    return np.minimum(examples.stop - examples.first, MOST_EVENTS)


def recent(examples: Examples) -> Examples:
    """The same examples on a small log of their own, with the events that can be edited."""
    lengths = history_lengths(examples)
    rows = np.arange(lengths.sum()) + np.repeat(examples.stop - np.cumsum(lengths), lengths)
    return examples.with_histories(rows, lengths)


def predict_edits(
    model: Predictor, examples: Examples, edits: Sequence[Edit], label: str = ""
) -> list[np.ndarray]:
    """Each edit's predictions. Edits are scored in batches, which bounds the memory used."""
    small = recent(examples)
    work = np.cumsum([len(edit.rank) * len(edit.limits) / 2 for edit in edits])
    ends = np.flatnonzero(np.diff(work // EVENTS_PER_TASK, append=np.inf)) + 1
    batches = [edits[start:end] for start, end in pairwise([0, *ends.tolist()])]

    def predict(batch: Sequence[Edit]) -> list[np.ndarray]:
        rows, lengths, first = [], [], small.first
        for edit in batch:
            kept = edit.rank < edit.limits[:, None]
            rows.append(first[edit.example] + np.nonzero(kept)[1])
            lengths.append(kept.sum(axis=1))
        counts = [len(edit.limits) for edit in batch]
        copies = small[np.repeat([edit.example for edit in batch], counts)]
        edited = copies.with_histories(np.concatenate(rows), np.concatenate(lengths))
        return np.split(probabilities(model, edited), np.cumsum(counts)[:-1])

    results = parallel.map(predict, batches, label=label, prefer="processes")
    return [predictions for batch in results for predictions in batch]
