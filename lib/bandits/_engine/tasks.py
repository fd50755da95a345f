"""Cut experiments into tasks that are the same on any number of cores, and run them."""

import math
import random
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from lib import parallel
from lib.bandits._engine import beliefs as field
from lib.bandits._engine import dynamics
from lib.bandits._engine.beliefs import LANES, ROOM
from lib.bandits._engine.compiled import OPTIONS
from lib.bandits._engine.loop import BEST, REGRET, run_block
from lib.bandits._engine.scoring import Chooser
from lib.bandits.policies import Policy
from lib.bandits.world import World, fit_beta
from lib.compiling import cached_jit, fingerprint, renamed_copy
from lib.errors import as_whole

MAX_TASKS = 8  # per policy; each returns its own curves, so this bounds memory
SCORES_PER_TASK = 8_000_000  # a few milliseconds: less is not worth handing to another thread

_run_block = cached_jit(nogil=True, **OPTIONS)(renamed_copy(run_block, fingerprint(run_block)))


@dataclass(frozen=True)
class Task:
    """Some experiments of one policy. The arrays have a row per experiment."""

    chooser: Chooser
    world: World  # its rates are one row, or one per experiment of this task
    rules: dynamics.Rules
    priors: np.ndarray
    horizons: np.ndarray
    keys: np.ndarray
    checkpoints: tuple[int, ...] = ()  # steps after which the curves are recorded
    counts: tuple[np.ndarray, np.ndarray] | None = None  # impressions and clicks known beforehand
    elapsed: float = 0.0  # episodes before those that are simulated
    later: float = 0.0  # episodes after them


class Outcome(NamedTuple):
    regrets: np.ndarray  # one per experiment
    curves: np.ndarray  # the sums that `loop.record` keeps, by checkpoint
    traces: np.ndarray  # the same by checkpoint and offer


def experiment_keys(seed: int, n_experiments: int) -> np.ndarray:
    """Every policy gets the same keys, and so meets the same worlds and the same luck."""
    sequence = np.random.SeedSequence(as_whole("seed", seed, 0, 2**64))
    return sequence.generate_state(n_experiments, np.uint64)


def cut(n_experiments: int, scores_each: int) -> list[slice]:
    """The experiments of each task, in whole blocks."""
    n_tasks = min(math.ceil(n_experiments * scores_each / SCORES_PER_TASK), MAX_TASKS)
    size = LANES * math.ceil(n_experiments / LANES / n_tasks)
    return [slice(start, start + size) for start in range(0, n_experiments, size)]


def plan(
    policy: Policy,
    world: World,
    horizons: ArrayLike,
    stride: int,
    keys: np.ndarray,
    priors: ArrayLike = (1, 1),
    checkpoints: tuple[int, ...] = (),
) -> Task:
    """A task with an experiment per key. `horizons` and `priors` are shared, or one for each."""
    lengths, starts = np.broadcast_to(horizons, len(keys)), np.broadcast_to(priors, (len(keys), 2))
    rules = _rules(world, policy, lengths.max(), stride)
    return Task(Chooser(policy.score), world, rules, starts, lengths, keys, checkpoints)


def _rules(world: World, policy: Policy, n_episodes: int, stride: int) -> dynamics.Rules:
    n_steps, season = math.ceil(n_episodes / stride), world.season / stride
    tick = max(1, int(min(n_steps / 200, season / 40 or math.inf)))
    arrivals = world.arrivals if world.arrivals is not None else fit_beta(world.rate_rows)
    return dynamics.Rules(
        stride=int(stride),
        tick=tick,
        drift=world.drift * math.sqrt(tick * stride / 1000),
        switch_chance=stride / world.switch_every if world.switch_every else 0.0,
        season=season,
        season_size=float(world.season_size),
        replace_chance=stride / world.replace_every if world.replace_every else 0.0,
        arrival_a=float(arrivals[0]),
        arrival_b=float(arrivals[1]),
        rivalry=float(world.rivalry),
        segments=int(world.segments),
        mix_drift=float(world.mix_drift),
        delay=math.ceil(world.delay / stride),
        batch=math.ceil(max(world.batch, policy.batch) / stride),
        per_segment=bool(policy.per_segment),
        discount=0.5 ** (1 / (policy.half_life * n_steps)) if policy.half_life else 1.0,
        window=math.ceil(policy.window * n_steps),
    )


def run(task: Task) -> Outcome:
    """Run a task's experiments, a block at a time."""
    rules, n_offers = task.rules._replace(elapsed=float(task.elapsed)), task.world.n_offers
    checkpoints = np.array(task.checkpoints, int)
    policy = task.chooser.compiled(), task.chooser.settings.copy()  # Dask's are read-only
    curves, traces = np.zeros((len(checkpoints), 4)), np.zeros((len(checkpoints), n_offers, 4))
    n_steps = math.ceil(task.horizons.max() / rules.stride)
    history = np.empty((min(rules.delay + rules.batch + rules.window, n_steps), 3, LANES), np.int32)
    room, regret = _aligned(n_offers + 1, ROOM // 2).view(np.float32), []
    for start in range(0, len(task.keys), LANES):
        ledger = _aligned(BEST + rules.segments)
        block = _block(task, start)
        _seed_generators(task.keys[start])
        _run_block(*policy, rules, *block, ledger, history, room, checkpoints, curves, traces)
        regret.append(ledger[REGRET])
    return Outcome(np.concatenate(regret)[: len(task.keys)], curves, traces)


def run_all(tasks: dict[str, list[Task]], label: str) -> dict[str, list[Outcome]]:
    """Run each policy's tasks, all in one parallel map."""
    outcomes = iter(parallel.map(run, list(chain(*tasks.values())), label=label))
    return {name: list(islice(outcomes, len(own))) for name, own in tasks.items()}


def regrets_of(outcomes: dict[str, list[Outcome]]) -> pd.DataFrame:
    """A row per experiment and a column per policy."""
    return pd.DataFrame(
        {name: np.concatenate([each.regrets for each in own]) for name, own in outcomes.items()}
    )


def run_for_shares(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Each experiment's regret, and each offer's share of all the traffic."""
    last = math.ceil(task.horizons.max() / task.rules.stride)
    regrets, _, traces = run(replace(task, checkpoints=(last,)))
    return regrets, traces[0, :, 0] / traces[0, :, 0].sum()


@cached_jit()
def _seed_generators(key: np.uint64) -> None:
    """For a policy that draws numbers of its own. numba keeps these generators per thread."""
    np.random.seed(np.uint32(key))  # noqa: NPY002
    random.seed(int(np.uint32(key >> np.uint64(32))))


def _block(task: Task, start: int) -> tuple[np.ndarray, ...]:
    """The beliefs, truth, keys and order of offers with which LANES experiments begin."""
    world, n, n_offers = task.world, len(task.keys), task.world.n_offers
    lanes = np.arange(start, start + LANES)
    rows, needs_chance = np.minimum(lanes, n - 1), world.shuffle or world.season
    rng: Any = np.random.default_rng(task.keys[start]) if needs_chance else None
    order = np.repeat(np.arange(n_offers)[:, None], LANES, axis=1)
    order = rng.permuted(order, axis=0) if world.shuffle else order
    truth = _aligned(world.segments, n_offers, dynamics.FACTS)
    truth[:, :, dynamics.BASE] = world.rate_rows[rows % len(world.rate_rows), order]
    truth[0, :, dynamics.PHASE] = rng.random(order.shape) if world.season else 0
    beliefs = _aligned(world.segments if task.rules.per_segment else 1, n_offers, field.FIELDS)
    beliefs[:, :, field.PRIOR_A], beliefs[:, :, field.PRIOR_B] = task.priors[rows].T
    beliefs[:, :, field.VALUE] = world.click_values[order]
    beliefs[:, :, field.HORIZON] = task.horizons[rows] * (lanes < n)
    told = np.ceil(task.horizons[rows] / world.overrun)
    beliefs[:, :, field.TOLD] = task.elapsed + told + task.later
    if task.counts is not None:
        beliefs[:, :, [field.IMPRESSIONS, field.CLICKS]] = np.transpose(task.counts)[..., None]
    return beliefs, truth, task.keys[np.array([rows, rows])], order


def _aligned(*shape: int) -> np.ndarray:
    """Zeros with a last axis of lanes, starting on a cache line so that no vector straddles two."""
    size = int(math.prod(shape)) * LANES
    room = np.zeros(size + 8)
    start = -room.ctypes.data % 64 // 8
    return room[start : start + size].reshape(*map(int, shape), LANES)
