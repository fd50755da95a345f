"""Timings of attribution, small and large."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import timed

from lib import consumers
from tests.notebook_code import definitions


def timings() -> Iterator[tuple[str, float]]:
    log = consumers.load_log("simulated")
    visits = consumers.visit_examples(log)
    model = consumers.make_model("best_rnn").fit(visits.sample(3000))
    visits = visits[np.random.default_rng(0).permutation(len(visits))]
    consumers.attribute(model, visits[:150])  # starts the workers
    for n in (1, 200, 2000):
        seconds, result = timed(partial(consumers.attribute, model, visits[:n]))
        yield f"Shapley values, histories: {n:,}, events: {len(result.events):,}", seconds
    checks = partial(consumers.deletion_test, model, visits[:n], result)
    yield f"Deletion test, {n:,} histories", timed(checks)[0]
    sequences = partial(definitions("08").sequence_effects, model, visits[:n], result.events)
    yield f"Sequence effects, {n:,} histories", timed(sequences)[0]

    long = log.frame().iloc[:1000].sort_values("time").assign(user="a")
    visit = consumers.next_visit(consumers.Log.from_events(long, "order"), "a", 7)
    explain = partial(consumers.attribute, model, visit, most_separate=1000)
    yield "Shapley values, one history of 1,000 events", timed(explain)[0]
