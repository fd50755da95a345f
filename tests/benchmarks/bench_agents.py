"""Sugarscape beside Mesa 3 and scikit-learn."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import baseline_agents as baseline
import numpy as np
from harness import Race, timed
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from lib import agents
from lib.agents import public_goods

WORLD = agents.Sugarscape(n_agents=200)


def _warm_up(world):
    agents.apply(world, agents.train(agents.explore(world, 5), updates=1), 5)


def _best_of_three(function, *arguments):
    return min((timed(partial(function, *arguments)) for _ in range(3)), key=lambda pair: pair[0])


def _time_to_reach(goal, predictors, held_out):
    """Add up the time spent on ever better predictors until one is good enough."""
    total = 0.0
    for _ in range(30):
        seconds, predict = timed(partial(next, predictors))
        total += seconds
        if _recall(predict, held_out) >= goal:
            return total
    raise AssertionError(f"A mean recall of {goal} was not reached.")


def _recall(predict, held_out):
    return balanced_accuracy_score(held_out["result"].cat.codes, predict(held_out))


def _predictor(policy):
    return lambda table: policy.predict_proba(table).to_numpy().argmax(axis=1)


def workloads() -> Iterator[Race]:
    _warm_up(WORLD)
    ours, experience = _best_of_three(agents.explore, WORLD, 5000)
    theirs, expected = _best_of_three(baseline.explore, WORLD, 5000, 0)
    shares = [np.bincount(r) / len(r) for r in (experience["result"].cat.codes, expected["result"])]
    np.testing.assert_allclose(*shares, atol=0.005)
    senses = list(WORLD.senses)
    np.testing.assert_allclose(experience[senses].mean(), expected[senses].mean(), rtol=0.05)
    yield Race("Sugarscape explore, 200 agents × 5,000 steps", "Mesa 3", ours, theirs, 50)

    training, network = timed(lambda: agents.train(experience))
    ours, run = _best_of_three(agents.apply, WORLD, network, 200)
    theirs, score = _best_of_three(baseline.apply, WORLD, network, 200, 0)
    np.testing.assert_allclose(run.score, score, rtol=0.01)
    name = "Sugarscape apply with the network, 200 agents × 200 steps"
    yield Race(name, "Mesa 3 with predict_proba per agent", ours, theirs, 200)

    held_out = agents.explore(WORLD, 500, seed=1)
    theirs, predict = timed(lambda: baseline.train(experience, WORLD.senses))
    assert _recall(_predictor(network), held_out) >= _recall(predict, held_out) - 0.0005
    name = "train on 1 million decisions, both at their defaults"
    yield Race(name, "MLPClassifier.fit on all rows", training, theirs, 10)

    # Both stop as early as they can. Ours starts afresh with twice the updates until it passes.
    tries = (_predictor(agents.train(experience, updates=1000 << k)) for k in range(8))
    ours = _time_to_reach(0.999, tries, held_out)
    theirs = _time_to_reach(0.999, baseline.train_by_epoch(experience, WORLD.senses), held_out)
    name = "train on 1 million decisions, stopped at a held-out mean recall of 0.999"
    yield Race(name, "MLPClassifier.partial_fit on all rows", ours, theirs, 10)


def timings() -> Iterator[tuple[str, float]]:
    _warm_up(WORLD)
    cases = {
        "20 agents × 5,000 steps": (replace(WORLD, n_agents=20), 5000),
        "200 agents × 5,000 steps": (WORLD, 5000),
        "200 agents × 50,000 steps": (WORLD, 50_000),
        "100,000 agents × 50 steps": (replace(WORLD, n_agents=100_000, size=1100), 50),
        "regrowth, 200 agents × 5,000 steps": (replace(WORLD, regrowth=1), 5000),
        "look_ahead 3, 200 agents × 5,000 steps": (replace(WORLD, look_ahead=3), 5000),
        "memory 2, 200 agents × 5,000 steps": (replace(WORLD, memory=2), 5000),
        "public goods, 400 agents × 1,000 steps": (public_goods.ALL_MOTIVES, 1000),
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
