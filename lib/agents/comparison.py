"""Single runs are noisy: repeat them over seeds, and put intervals on the means."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from lib import parallel
from lib.agents.blas import one_blas_thread
from lib.agents.simulation import apply, explore
from lib.agents.training import MODELS, train
from lib.agents.wiring import NAMED
from lib.agents.world import World
from lib.errors import InputError, suggest

KINDS = ("random", "network", "forest", "rule")


def over_seeds(experiment: Callable[[int], Any], seeds: Iterable[int]) -> pd.DataFrame:
    """Run `experiment(seed)` in parallel, and stack the rows it gives under a seed column."""
    seeds = list(seeds)
    if not seeds:
        raise InputError("At least one seed is needed.")
    with one_blas_thread():  # set once out here, so that threads do not undo each other's limit
        tables = parallel.map(lambda seed: pd.DataFrame(experiment(seed)), seeds, label="Seeds")
    return pd.concat(tables, keys=seeds, names=["seed"]).reset_index(0).reset_index(drop=True)


def compare(
    world: World,
    agents: Sequence[str] = KINDS,
    seeds: Iterable[int] = range(10),
    experience_steps: int = 5000,
) -> pd.DataFrame:
    """Score each kind of agent. For each seed, the learners share one fresh random experience."""
    for kind in agents:
        if kind not in KINDS:
            raise InputError(f"Unknown agents {kind!r}. {suggest(kind, KINDS)}")

    def experiment(seed: int) -> list[dict[str, Any]]:
        experience = explore(world, experience_steps if set(agents) & set(MODELS) else 1, seed)
        runs = {
            kind: apply(world, kind if kind in NAMED else train(experience, kind, seed), seed=seed)
            for kind in agents
        }
        return [
            {"agents": kind, "score": run.score, "good_share": run.good_share}
            for kind, run in runs.items()
        ]

    return over_seeds(experiment, seeds)


def summarise(runs: pd.DataFrame, by: str | list[str], *columns: str) -> pd.DataFrame:
    """Each column's mean over seeds, and `_low` and `_high`: its 95% t interval."""
    groups = runs.groupby(by, sort=False)
    summary: dict[str, pd.Series] = {}
    for name in columns:
        mean, values = groups[name].mean(), groups[name]
        reach = values.sem() * special.stdtrit(values.count() - 1, 0.975)
        summary |= {name: mean, f"{name}_low": mean - reach, f"{name}_high": mean + reach}
    return pd.DataFrame(summary)


def gains(runs: pd.DataFrame, over: str) -> pd.DataFrame:
    """Each kind's relative gain in score over one of them, paired by seed."""
    base = runs[runs["agents"] == over].set_index("seed")["score"]
    paired = runs.assign(gain=runs["score"] / runs["seed"].map(base).replace(0, np.nan) - 1)
    return summarise(paired, "agents", "score", "gain").drop(columns=["score_low", "score_high"])


def with_interval(row: pd.Series, column: str, spec: str) -> str:
    """Word one of `summarise`'s means. A single seed gives no interval."""
    mean, low, high = (row[column + end] for end in ("", "_low", "_high"))
    return f"{mean:{spec}}" + ("" if np.isnan(low) else f" ({low:{spec}} to {high:{spec}})")
