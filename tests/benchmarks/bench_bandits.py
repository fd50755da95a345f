"""The bandit engine beside numba, NumPy and two libraries, and at the edges of its range."""

import sys
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import baseline_bandits as baseline
import joblib
import numba
import numpy as np
import pandas as pd
from harness import Race, command_seconds, notebook_seconds, timed

from lib import bandits

RATES = np.array([0.1, 0.5, 0.6, 0.8, 0.3, 0.25, 0.6, 0.45, 0.75, 0.65])
EXPERIMENTS, EPISODES = 1000, 3000
PEER_EXPERIMENTS = {"rovingbandit": 40, "MABWiser": 4}  # their time is scaled up to 1,000
WORLDS = {
    "drift": {"drift": 0.5},
    "switches": {"switch_every": 1000},
    "seasons": {"season": 1000},
    "turnover": {"replace_every": 150},
    "rivalry": {"rivalry": 0.5},
    "segments": {"segments": 3},
    "values": {"values": np.arange(1, 11)},
    "delay": {"delay": 100},
    "batches": {"batch": 100},
}


def best_of_three(work):
    """The first run also warms up compiled code and worker processes."""
    return min((timed(work) for _ in range(3)), key=lambda run: run[0])


def on_all_cores(function, jobs):
    return joblib.Parallel(-1, batch_size=1)(joblib.delayed(function)(*job) for job in jobs)


def assert_same_regret(ours, theirs):
    spread = max(np.std(ours), np.std(theirs))
    margin = 4 * spread * np.sqrt(1 / len(ours) + 1 / len(theirs))
    assert abs(np.mean(ours) - np.mean(theirs)) < margin


def with_numba(recorded):
    """The seven policies in halves on threads, so that Thompson sampling uses both cores."""
    campaign = numba.njit(nogil=True)(baseline.one_campaign)
    sizes = EXPERIMENTS // 2, EPISODES, np.array(sorted(recorded))
    jobs = [(campaign, seed // 2, RATES, *sizes, seed) for seed in range(14)]
    pool = joblib.Parallel(-1, prefer="threads")
    seconds, halves = best_of_three(
        lambda: pool(joblib.delayed(baseline.compiled)(*job) for job in jobs)
    )
    return seconds, np.reshape(halves, (7, -1))


def offer_table(folder, n_offers):
    clicks = np.random.default_rng(0).binomial(7000, np.linspace(0.028, 0.036, n_offers))
    names = [f"headline {number}" for number in range(n_offers)]
    table = pd.DataFrame({"offer": names, "impressions": 7000, "clicks": clicks})
    table.to_csv(Path(folder, "offers.csv"), index=False)
    return Path(folder, "offers.csv")


def whole_run():
    with tempfile.TemporaryDirectory() as folder:
        offers = offer_table(folder, 6)
        script = command_seconds([sys.executable, baseline.__file__, offers, folder])
        ours = notebook_seconds("01", folder, offers=offers)
        plans = [pd.read_csv(path) for path in Path(folder).rglob("tomorrow.csv")]
    assert len(plans) == 2 and plans[0]["p_best"].idxmax() == plans[1]["p_best"].idxmax()
    workload = "01 on six offers: 17 policies and a report, from the command line"
    return Race(workload, "NumPy script: 5 policies and a figure", ours, script, 1)


def workloads():
    names = [policy.__name__ for policy in baseline.SEVEN]
    seconds, ours = best_of_three(lambda: bandits.compare(RATES, names, EXPERIMENTS, EPISODES))
    recorded = set(ours.curves["episode"])
    # Thompson takes as long as the other six together, so whole policies share two cores evenly.
    jobs = [(p, RATES, EXPERIMENTS, EPISODES, recorded, i) for i, p in enumerate(baseline.SEVEN)]
    numpy_seconds, theirs = best_of_three(lambda: on_all_cores(baseline.vectorised, jobs))
    for name, (regrets, _) in zip(names, theirs, strict=True):
        assert_same_regret(ours.regrets[name], regrets)
    workload = "Seven bandit policies, 1,000 × 3,000, with all curves"
    yield Race(workload, "NumPy, vectorised over experiments", seconds, numpy_seconds, 10)
    numba_seconds, theirs = with_numba(recorded)
    for name, regrets in zip(names, theirs, strict=True):
        assert_same_regret(ours.regrets[name], regrets)
    yield Race(
        workload, "A numba loop that updates only the shown offer", seconds, numba_seconds, 2
    )
    yield whole_run()

    for name in ("thompson_sampling", "ucb1", "epsilon_greedy"):
        seconds, ours = best_of_three(partial(bandits.compare, RATES, name, EXPERIMENTS, EPISODES))
        peers = {}
        for library, run in baseline.PEERS.items():
            on_all_cores(run, [(name, RATES, 20, seed) for seed in range(4)])
            jobs = [(name, RATES, EPISODES, seed) for seed in range(PEER_EXPERIMENTS[library])]
            peer_seconds, regrets = timed(partial(on_all_cores, run, jobs))
            assert_same_regret(ours.regrets[name], regrets)
            peers[f"{library}, {len(jobs)} experiments scaled"] = (
                peer_seconds * EXPERIMENTS / len(jobs)
            )
        fastest = min(peers, key=peers.get)
        yield Race(f"{name}, 1,000 × 3,000", fastest, seconds, peers[fastest], 100)


def seconds_for(
    world, policy="thompson_sampling", n_experiments=EXPERIMENTS, n_episodes=EPISODES, stride=1
):
    bandits.compare(world, policy, 2, 2)
    return timed(lambda: bandits.compare(world, policy, n_experiments, n_episodes, stride=stride))[
        0
    ]


def timings():
    for name in bandits.POLICIES:
        yield f"{name}, 10 offers, 1,000 × 3,000", seconds_for(RATES, name)
    everything = {key: value for change in WORLDS.values() for key, value in change.items()}
    for name, change in (WORLDS | {"all of those": everything}).items():
        yield f"Thompson with {name}", seconds_for(bandits.World(RATES, **change))
    for n_offers in (2, 1000):
        for name in ("thompson_sampling", "finite_horizon", "ucb1"):
            yield f"{name}, {n_offers:,} offers", seconds_for(np.linspace(0.1, 0.8, n_offers), name)
    yield "Thompson, 10,000 experiments", seconds_for(RATES, n_experiments=10_000)
    yield "Thompson, 30,000 episodes", seconds_for(RATES, n_episodes=30_000)
    stride = bandits.stride_for(10**8, 10)
    yield (
        "Thompson, 100 million impressions",
        seconds_for(RATES / 30, n_episodes=10**8, stride=stride),
    )
    tests, log = bandits.simulate_tests(2000), bandits.simulate_log(RATES, RATES, 1_000_000)
    yield (
        "Backtest of Thompson, 2,000 tests",
        timed(lambda: bandits.backtest(tests, "thompson_sampling"))[0],
    )
    yield "Off-policy estimates, a million rows", timed(lambda: bandits.evaluate_log(log))[0]
    yield "01 on 60 offers, from the command line", ten_times_the_offers()
    assert peak_memory(10_000, 30_000) < 2 * peak_memory(EXPERIMENTS, EPISODES) + 2**20


def ten_times_the_offers():
    with tempfile.TemporaryDirectory() as folder:
        return notebook_seconds("01", repeats=1, offers=offer_table(folder, 60))


def peak_memory(n_experiments, n_episodes):
    tracemalloc.start()
    bandits.compare(RATES, "ucb1", n_experiments, n_episodes)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak
