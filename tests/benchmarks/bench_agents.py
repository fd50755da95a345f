"""Sugarscape beside Mesa 3 and scikit-learn."""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import baseline_agents as baseline
import numpy as np
from harness import Race, command_seconds, timed
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from lib import agents
from lib.agents import public_goods

WORLD = agents.Sugarscape(n_agents=200, rating="signs")
WHOLE_RUN = """
from lib import agents
world = agents.Sugarscape(n_agents=200, rating="signs")
assert agents.apply(world, agents.train(agents.explore(world, 5000)), 200).score > 20
"""


def _warm_up(world):
    agents.apply(world, agents.train(agents.explore(world, 5), updates=1), 5)


def _best_of_three(function, *arguments):
    return min((timed(partial(function, *arguments)) for _ in range(3)), key=lambda pair: pair[0])


def _time_to_reach(goal, predictors, held_out):
    """Add up the time spent on ever better predictors until one is good enough."""
    total = 0.0
    for _ in range(100):
        seconds, predict = timed(partial(next, predictors))
        total += seconds
        if _recall(predict, held_out) >= goal:
            return total
    raise AssertionError(f"A mean recall of {goal} was not reached.")


def _recall(predict_proba, held_out):
    predicted = predict_proba(baseline.features(held_out, WORLD.senses)).argmax(axis=1)
    return balanced_accuracy_score(held_out["result"], predicted)


def _as_codes(experience):
    return experience.assign(**{name: experience[name].cat.codes for name in ("action", "result")})


def workloads() -> Iterator[Race]:
    _warm_up(WORLD)
    ours, experience = _best_of_three(agents.explore, WORLD, 5000)
    theirs, expected = timed(lambda: baseline.explore(WORLD, 5000, 0))
    shares = [np.bincount(r) / len(r) for r in (experience["result"].cat.codes, expected["result"])]
    np.testing.assert_allclose(*shares, atol=0.005)
    senses = list(WORLD.senses)
    np.testing.assert_allclose(experience[senses].mean(), expected[senses].mean(), rtol=0.05)
    yield Race("Sugarscape explore, 200 agents × 5,000 steps", "Mesa 3", ours, theirs, 20)

    rows, held_out = _as_codes(experience), _as_codes(agents.explore(WORLD, 500, seed=1))
    ours, network = _best_of_three(agents.train, experience)
    theirs, rival = timed(lambda: baseline.train(rows, WORLD.senses))
    recalls = [_recall(policy.classifier.predict_proba, held_out) for policy in (network, rival)]
    assert recalls[0] >= recalls[1] - 0.0005, recalls
    name = "train on 1 million decisions, each to its own stop"
    yield Race(name, "MLPClassifier.fit on merged rows", ours, theirs, 2)

    # Both stop as early as they can. Ours starts afresh with twice the updates until it passes.
    tries = (agents.train(experience, updates=1000 << k).model.predict_proba for k in range(8))
    ours = _time_to_reach(0.999, tries, held_out)
    theirs = _time_to_reach(0.999, baseline.train_by_epoch(rows, WORLD.senses), held_out)
    name = "train on 1 million decisions, stopped at a held-out mean recall of 0.999"
    yield Race(name, "MLPClassifier.partial_fit on merged rows", ours, theirs, 2)

    ours, run = _best_of_three(agents.apply, WORLD, network, 200)
    theirs, score = _best_of_three(baseline.apply, WORLD, network, 200, 0)
    np.testing.assert_allclose(run.score, score, rtol=0.01)
    name = "Sugarscape apply with the network, 200 agents × 200 steps"
    yield Race(name, "Mesa 3, remembering each state's best actions", ours, theirs, 2)

    with tempfile.TemporaryDirectory() as folder:  # each script checks its own score
        np.save(sugar := Path(folder, "sugar.npy"), WORLD.sugar)
        theirs = command_seconds([sys.executable, baseline.__file__, sugar], repeats=1)
    ours = command_seconds([sys.executable, "-c", WHOLE_RUN])
    name = "Sugarscape explore, train and apply, as a whole script"
    yield Race(name, "Mesa 3 and scikit-learn, with the same tricks", ours, theirs, 2)


def timings() -> Iterator[tuple[str, float]]:
    _warm_up(WORLD)
    cases = {
        "20 agents × 5,000 steps": (replace(WORLD, n_agents=20), 5000),
        "200 agents × 5,000 steps": (WORLD, 5000),
        "200 agents × 50,000 steps": (WORLD, 50_000),
        "100,000 agents × 50 steps": (replace(WORLD, n_agents=100_000, size=1100), 50),
        "amounts, 200 agents × 5,000 steps": (replace(WORLD, rating="amounts"), 5000),
        "regrowth, 200 agents × 5,000 steps": (replace(WORLD, regrowth=1), 5000),
        "look_ahead 3, 200 agents × 5,000 steps": (replace(WORLD, look_ahead=3), 5000),
        "memory 2, 200 agents × 5,000 steps": (replace(WORLD, memory=2), 5000),
        "public goods, 400 agents × 1,000 steps": (
            public_goods.PublicGoods(altruism=(0, 1), rating="signs"),
            1000,
        ),
    }
    for name, (world, steps) in cases.items():
        agents.explore(world, 1)
        seconds, experience = timed(partial(agents.explore, world, steps))
        yield f"explore: {name}", seconds
        seconds, network = timed(partial(agents.train, experience))
        yield f"train: {name}", seconds
        applied = name.partition(" ×")[0]
        if steps < 50_000:
            yield f"apply: {applied} × 150 steps", timed(partial(agents.apply, world, network))[0]

    experience = agents.explore(WORLD, 5000)
    for name, model in {"forest": "forest", "uncompiled tree": DecisionTreeClassifier()}.items():
        seconds, policy = timed(partial(agents.train, experience, model))
        yield f"train: {name}, 200 agents × 5,000 steps", seconds
        yield (
            f"apply: {name}, 200 agents × 150 steps",
            timed(partial(agents.apply, WORLD, policy))[0],
        )
