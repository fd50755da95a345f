"""Timings of attribution and of causal estimates, small and large."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from harness import timed
from scipy.special import expit

from lib import causal, consumers


def timings() -> Iterator[tuple[str, float]]:
    yield from attribution()
    yield from effects()


def attribution():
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
    sequences = partial(consumers.sequence_effects, model, visits[:n])
    yield f"Sequence effects, {n:,} histories", timed(sequences)[0]

    long = log.frame().iloc[:1000].sort_values("time").assign(user="a")
    visit = consumers.next_visit(consumers.Log.from_events(long, "order"), "a", 7)
    explain = partial(consumers.attribute, model, visit, most_separate=1000)
    yield "Shapley values, one history of 1,000 events", timed(explain)[0]


def effects():
    causal.answer("nhefs")
    yield "Causal estimates, NHEFS", timed(partial(causal.answer, "nhefs"))[0]
    random = np.random.default_rng(0)
    for n in (100_000, 1_000_000):
        people = pd.DataFrame(random.normal(size=(n, 4)), columns=list("abcd"))
        people["region"] = random.choice(list("vwxyz"), n)
        people["email"] = random.random(n) < expit(people["a"] - people["b"] / 2)
        people["order"] = random.random(n) < expit(people["a"] + people["email"] - 2)
        graph = "a, b, c, d, region -> email, order; email -> order"
        ask = partial(causal.answer, people, graph, "email", "order")
        yield f"Causal estimates, {n:,} rows, 5 confounders", timed(ask)[0]
