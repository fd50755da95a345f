"""Run several policies in one world, and tidy up what happened."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib.bandits._engine import tasks as engine
from lib.bandits.policies import STANDARD, Policies, resolve
from lib.bandits.world import MAX_EPISODES, World, beta_rows
from lib.errors import InputError, as_whole
from lib.intervals import margin, mean_with_margin

MAX_EXPERIMENTS = 1_000_000
MAX_DECISIONS = 2_000_000  # per experiment
MAX_STRIDE = 10**9
MAX_SCORES = 10**11  # offers × decisions × experiments: a few minutes for each policy
SMALL = 0.05  # a gap in regret of less than this share is not worth a change of policy


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        summary: A row per policy, lowest regret first: `regret`, `regret_se`, `regret_median`,
            `regret_p95` from `p95_low` to `p95_high`, and whether it is `as_good` as the lowest.
        regrets: A row per experiment and a column per policy.
        curves: A row per `policy` and recorded `episode`: `regret` and `regret_se` so far,
            `mean_reward` and `mean_regret` per impression, and the estimated rates' `rmse`.
        offers: A row per `policy`, recorded `episode` and `offer`: the true `rate`, and the mean
            `estimate` and `impressions`.
    """

    summary: pd.DataFrame
    regrets: pd.DataFrame
    curves: pd.DataFrame
    offers: pd.DataFrame

    def advantage(self, policy: str, over: str) -> tuple[float, float]:
        """How much less regret `policy` has than `over`, and the margin of its 95% interval."""
        return mean_with_margin(self.regrets[over] - self.regrets[policy])


def compare(
    rates: ArrayLike | World,
    policies: Policies = STANDARD,
    n_experiments: int = 1000,
    n_episodes: int = 3000,
    seed: int = 0,
    *,
    prior: ArrayLike = (1, 1),
    stride: int = 1,
) -> Comparison:
    """Run each policy through many simulated campaigns. All meet the same worlds and luck.

    Args:
        rates: The offers' true click rates, a row of them per experiment, or a `World`.
        policies: Names from `POLICIES`, scoring functions or `Policy` objects, or a dict of them.
        n_experiments: How often the campaign is repeated.
        n_episodes: Impressions per campaign.
        seed: Fixes every random draw.
        prior: The (a, b) of the Beta distribution that Bayesian policies start from.
        stride: Impressions that one decision serves, which lets a campaign have any length.

    Returns:
        The policies' regrets and their curves over time.
    """
    world = rates if isinstance(rates, World) else World(rates)
    chosen = resolve(policies)
    _check_size(n_experiments, n_episodes, stride, world.n_offers)
    n, rows = int(n_experiments), world.rate_rows
    if len(rows) not in (1, n):
        raise InputError(f"rates has {len(rows):,} rows: give one, or one per experiment ({n:,}).")
    priors = np.broadcast_to(beta_rows("prior", prior), (n, 2))
    keys = engine.experiment_keys(seed, n)
    n_steps = math.ceil(n_episodes / stride)
    steps = _checkpoints(n_steps)
    tasks: dict[str, list[engine.Task]] = {name: [] for name in chosen}
    for part in engine.cut(n, n_steps * world.n_offers):
        own = world if len(rows) == 1 else replace(world, rates=rows[part])
        for name, policy in chosen.items():
            task = engine.plan(policy, own, n_episodes, stride, keys[part], priors[part], steps)
            tasks[name].append(task)
    episodes = np.minimum(np.array(steps) * int(stride), int(n_episodes))
    return _tidy(engine.run_all(tasks, "Policies"), episodes)


def stride_for(n_episodes: int, n_offers: int, decisions: int = 10_000) -> int:
    """The smallest stride that cuts `n_episodes` into `decisions`, or 10 for each of `n_offers`."""
    as_whole("n_episodes", n_episodes, 1, MAX_EPISODES)
    return math.ceil(n_episodes / max(decisions, 10 * n_offers))


def _check_size(n_experiments: int, n_episodes: int, stride: int, n_offers: int) -> None:
    as_whole("n_experiments", n_experiments, 2, MAX_EXPERIMENTS)
    as_whole("n_episodes", n_episodes, 1, MAX_EPISODES)
    as_whole("stride", stride, 1, MAX_STRIDE)
    decisions = math.ceil(n_episodes / stride)
    if decisions > MAX_DECISIONS:
        raise InputError(
            f"{decisions:,} decisions per experiment are past the limit of {MAX_DECISIONS:,}. "
            "Lower n_episodes, or raise stride so that a decision serves more impressions."
        )
    if n_offers * decisions * n_experiments > MAX_SCORES:
        raise InputError(
            f"{n_offers:,} offers × {decisions:,} decisions × {n_experiments:,} experiments is "
            f"past the limit of {MAX_SCORES:,}. Lower n_experiments or n_episodes."
        )


def _checkpoints(n_steps: int) -> tuple[int, ...]:
    """Enough steps to draw smooth curves on a linear or a log axis, powers of ten among them."""
    powers = 10 ** np.arange(len(str(n_steps)))
    spread = np.r_[np.geomspace(1, n_steps, 30), np.linspace(0, n_steps, 41)[1:], powers]
    return tuple(sorted({max(round(step), 1) for step in spread}))


def _tidy(outcomes: dict[str, list[engine.Outcome]], episodes: np.ndarray) -> Comparison:
    regrets = engine.regrets_of(outcomes)
    n = len(regrets)
    # Means over the experiments, as policy × episode, and as policy × episode × offer.
    sums = np.array([sum(each.curves for each in own) for own in outcomes.values()])
    regret, squared, earned, attainable = np.moveaxis(sums / n, -1, 0)
    sums = np.array([sum(each.traces for each in own) for own in outcomes.values()])
    shown, rate, estimate, tried = np.moveaxis(sums / n, -1, 0)
    estimate = estimate / np.where(tried > 0, tried, np.nan)
    errors = np.ma.masked_invalid((estimate - rate) ** 2)
    curves = _long_table(
        {"policy": list(outcomes), "episode": episodes},
        regret=regret,
        regret_se=np.sqrt(np.maximum(squared - regret**2, 0) / (n - 1)),
        mean_reward=earned / episodes,
        mean_regret=(attainable - earned) / episodes,
        rmse=np.sqrt(errors.mean(axis=2).filled(np.nan)),
    )
    axes = {"policy": list(outcomes), "episode": episodes, "offer": range(rate.shape[2])}
    offers = _long_table(axes, rate=rate, estimate=estimate, impressions=shown)
    return Comparison(summarise(regrets), regrets, curves, offers)


def _long_table(axes: dict[str, Any], **arrays: np.ndarray) -> pd.DataFrame:
    """A row for each entry of the arrays, after its labels along their axes."""
    places = np.indices([len(labels) for labels in axes.values()])
    columns = {
        name: pd.Index(axes[name]).take(at.ravel()) for name, at in zip(axes, places, strict=True)
    }
    return pd.DataFrame(columns | {name: array.ravel() for name, array in arrays.items()})


def as_good(regrets: pd.DataFrame) -> pd.Series:
    """Which columns of paired `regrets` are not clearly, and noticeably, above the lowest."""
    lowest = regrets[regrets.mean().idxmin()]
    behind = regrets.sub(lowest, axis=0)
    return behind.mean() <= margin(behind.sem(), len(behind)).clip(lower=SMALL * lowest.mean())


def summarise(regrets: pd.DataFrame) -> pd.DataFrame:
    """A row for each column of `regrets`, lowest mean first."""
    values = regrets.to_numpy()
    # The ranks that bracket the 95th percentile 19 times in 20.
    slack = 1.96 * math.sqrt(0.95 * 0.05 / len(values))
    levels = [0.5, 0.95, 0.95 - slack, min(0.95 + slack, 1)]
    median, tail, tail_low, tail_high = np.quantile(values, levels, axis=0)
    columns = {
        "policy": regrets.columns,
        "regret": values.mean(axis=0),
        "regret_se": values.std(axis=0, ddof=1) / math.sqrt(len(values)),
        "regret_median": median,
        "regret_p95": tail,
        "p95_low": tail_low,
        "p95_high": tail_high,
        "as_good": as_good(regrets).to_numpy(),
    }
    return pd.DataFrame(columns).sort_values("regret", kind="stable", ignore_index=True)
