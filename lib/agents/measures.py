"""What a policy has learned and what came of it, over seeds, since single runs are noisy."""

from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib import parallel
from lib.agents._engine.simulator import one_blas_thread
from lib.agents.phases import MODELS, Agents, apply, explore, train
from lib.agents.policy import Policy
from lib.agents.world import RESULTS, World
from lib.errors import InputError, suggest
from lib.intervals import margin

KINDS = ("random", "network", "forest", "rule")
MAX_SEEDS = 10_000


def quality(policy: Policy, experience: pd.DataFrame) -> pd.DataFrame:
    """For each result: its share of the `experience`, and the `policy`'s precision and recall."""
    actual = experience["result"].cat.codes.to_numpy()
    predicted = policy.predict_proba(experience).to_numpy().argmax(axis=1)

    def count(results: np.ndarray) -> pd.Series:
        counts = np.bincount(results, minlength=len(RESULTS))
        return pd.Series(counts, pd.Index(RESULTS, name="result"))

    rows, calls, hits = count(actual), count(predicted), count(actual[actual == predicted])
    return pd.DataFrame(
        {"share": rows / len(actual), "precision": hits / calls, "recall": hits / rows}
    )


def agreement(world: World, first: Policy, second: Policy, states: pd.DataFrame) -> float:
    """The share of a `world`'s `states` in which `first` and `second` draw from the same plans."""
    counts = states[world.inputs].value_counts()
    distinct = counts.index.to_frame().to_numpy(np.float32)
    ours, theirs = (policy.chances(distinct, world.tie_margin) > 0 for policy in (first, second))
    return float(np.average((ours == theirs).all(axis=1), weights=counts))


def gini(wealth: ArrayLike) -> float:
    """The inequality of `wealth`: 0 when all own the same, and near 1 when one owns everything."""
    ordered = np.sort(np.asarray(wealth, dtype=float))
    n, total = len(ordered), ordered.sum()
    return float((2 * np.arange(n) - n + 1) @ ordered / (n * total)) if total else 0.0


def over_seeds(experiment: Callable[[int], Any], seeds: Iterable[int]) -> pd.DataFrame:
    """Run `experiment` for all `seeds` in parallel, and stack its rows under a seed column."""
    seeds = list(islice(seeds, MAX_SEEDS + 1))
    if not 0 < len(seeds) <= MAX_SEEDS:
        raise InputError(f"The number of seeds must be between 1 and {MAX_SEEDS:,}.")
    with one_blas_thread():  # set once out here, so that threads do not undo each other's limit
        tables = parallel.map(lambda seed: pd.DataFrame(experiment(seed)), seeds, label="Seeds")
    return pd.concat(tables, keys=seeds, names=["seed"]).reset_index(0).reset_index(drop=True)


def compare(
    world: World,
    agents: Sequence[str] = KINDS,
    seeds: Iterable[int] = range(10),
    experience_steps: int | None = None,
) -> pd.DataFrame:
    """Score several kinds of agent.

    Args:
        world: The world to play.
        agents: Any of "random", "network", "forest" and "rule".
        seeds: One for each repeat. In each, the learners share one fresh random experience.
        experience_steps: Its length, as in `explore`.

    Returns:
        `seed`, `agents`, `score` and `good_share`.
    """
    for kind in agents:
        if kind not in KINDS:
            raise InputError(f"Unknown agents {kind!r}. {suggest(kind, KINDS)}")

    def experiment(seed: int) -> Iterable[dict[str, Any]]:
        players: dict[str, Agents] = {kind: kind for kind in agents}
        if learners := [kind for kind in agents if kind in MODELS]:
            experience = explore(world, experience_steps, seed)
            players |= {kind: train(experience, kind, seed) for kind in learners}
        for kind in agents:
            run = apply(world, players[kind], seed=seed)
            yield {"agents": kind, "score": run.score, "good_share": run.good_share}

    return over_seeds(experiment, seeds)


def summarise(runs: pd.DataFrame, by: str | list[str], *columns: str) -> pd.DataFrame:
    """The mean of `columns` of `runs` for each group `by`, with a 95% `_low` and `_high`."""
    groups = runs.groupby(by, sort=False)
    summary: dict[str, pd.Series] = {}
    for name in columns:
        mean, reach = groups[name].mean(), margin(groups[name].sem(), groups[name].count())
        summary |= {name: mean, f"{name}_low": mean - reach, f"{name}_high": mean + reach}
    return pd.DataFrame(summary)


def gains(runs: pd.DataFrame, over: str) -> pd.DataFrame:
    """Each kind's score in `runs`, and its relative gain `over` one kind, paired by seed."""
    base = runs["seed"].map(runs[runs["agents"] == over].set_index("seed")["score"])
    paired = runs.assign(gain=(runs["score"] - base) / base.abs().replace(0, np.nan))
    return summarise(paired, "agents", "score", "gain").drop(columns=["score_low", "score_high"])


def with_interval(row: pd.Series, column: str, spec: str) -> str:
    """Word a `column` of a `row` from `summarise` in the format `spec`, with any interval."""
    mean, low, high = (row[column + end] for end in ("", "_low", "_high"))
    return f"{mean:{spec}}" + ("" if np.isnan(low) else f" ({low:{spec}} to {high:{spec}})")
