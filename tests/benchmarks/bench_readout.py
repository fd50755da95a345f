"""The readout beside an analyst's script, and its bar beside a mixture sequential test.

`python tests/benchmarks/bench_readout.py` prints the false winners and the days to a verdict.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import baseline_readout as baseline
import numpy as np
import pandas as pd
from harness import Race, command_seconds, notebook_seconds, timed

from lib import bandits

MONTH = np.arange(30)
MOVING = {
    "split": np.column_stack([np.linspace(95, 30, 30), np.linspace(5, 70, 30)]),
    "base": np.linspace(2, 0.6, 30) * (1 + 0.3 * np.sin(MONTH)),
}
EQUAL_OFFERS = {
    "Two offers": {},
    "Five offers": {"rates": [0.03] * 5},
    "Two of five tied at the top": {"rates": [0.03, 0.03, 0.02, 0.02, 0.02]},
    "Base rate and split move": MOVING,
    "Traffic grows 10% a day": {"visitors": 500 * 1.1**MONTH},
    "Revenue, σ = 1": {"order_sigma": 1, "visitors": 2000},
    "Revenue, σ = 2": {"order_sigma": 2, "visitors": 2000},
    "Revenue, σ = 2, base rate and split move": {"order_sigma": 2, "visitors": 2000, **MOVING},
}
REAL_LIFTS = [(2, 0.05), (2, 0.1), (2, 0.15), (2, 0.3), (5, 0.2), (5, 0.4)]


def write_tests(folder, n_tests):
    path = Path(folder, f"{n_tests}.csv")
    bandits.simulate_results([0.03, 0.03, 0.036], n_tests, visitors=6000).to_csv(path, index=False)
    return path


def read_out(path):
    results = bandits.read_results(path)
    return bandits.decide(results), bandits.lifts(results), bandits.tomorrow(results)


def found(verdicts):
    leader = verdicts.get("leader", verdicts["offer"])
    return ((verdicts["decision"] == "winner") & (leader == "C")).mean()


def workloads():
    with tempfile.TemporaryDirectory() as folder:
        for n_tests, name in [(1, "one test"), (2000, "2,000 tests")]:
            path = write_tests(folder, n_tests)
            ours = notebook_seconds("12", out=folder, results=path)
            theirs = command_seconds([sys.executable, baseline.__file__, path, folder])
            verdicts = pd.read_csv(Path(folder, "12_experiment_readout", "verdict.csv"))
            assert found(verdicts) >= found(pd.read_csv(Path(folder, "readout.csv")))
            yield Race(f"`choicelab run 12`, {name} of 30 days", "pandas script", ours, theirs, 1)
        read_out(write_tests(folder, 1))
        ours, (verdicts, _, _) = timed(lambda: read_out(path))
        theirs, table = timed(lambda: baseline.read_out_all(path))
        assert found(verdicts) >= found(table)
        yield Race("Read out 2,000 tests through `lib`", "pandas script", ours, theirs, 2)


def timings():
    with tempfile.TemporaryDirectory() as folder:
        path = write_tests(folder, 20_000)
        yield (
            "Read 20,000 tests of 30 days, and decide",
            timed(lambda: bandits.decide(bandits.read_results(path)))[0],
        )
        rng, path, size = np.random.default_rng(0), Path(folder, "visitors.parquet"), 1_000_000
        visitors = {"user_id": rng.permutation(size), "day": rng.integers(1, 31, size)}
        visitors |= {"variant": rng.choice(["A", "B"], size), "converted": rng.random(size) < 0.03}
        pd.DataFrame(visitors).to_parquet(path)
        yield "Read out a million visitors", timed(lambda: read_out(path))[0]


def mixture_bar(look, width):
    evidence = np.maximum((width / look.error) ** 2, 1e-12)
    return np.sqrt((1 + 1 / evidence) * np.log((1 + evidence) / 0.05**2))


def first_wins(days, bar, offer=None):
    history = bandits.replay(days, bar=bar)
    wins = history[(history["decision"] == "winner") & (offer is None or history["offer"] == offer)]
    return wins.groupby("test")["day"].min().reindex(days["test"].unique())


def false_winners(n_tests=5000):
    print("| Equal offers | Daily bar | Mixture test | Textbook test |\n|---|--:|--:|--:|")
    bars = bandits.daily_bar, partial(mixture_bar, width=0.1), lambda look: 1.96
    for name, setting in EQUAL_OFFERS.items():
        days = bandits.simulate_results(**{"rates": [0.03] * 2} | setting, n_tests=n_tests, seed=1)
        shares = [f"{first_wins(days, bar).notna().mean():.1%}" for bar in bars]
        print(f"| {name} | {' | '.join(shares)} |", flush=True)


def days_to_a_winner(n_tests=2000):
    """The mixture test gets the best of three widths, chosen with hindsight."""
    print("\n| Offers | True lift | Daily bar | Mixture test |\n|--:|--:|--:|--:|")
    for n_offers, lift in REAL_LIFTS:
        rates = [0.03 * (1 + lift), *[0.03] * (n_offers - 1)]
        days = bandits.simulate_results(rates, n_tests, seed=1)
        mixtures = (partial(mixture_bar, width=width * lift) for width in (0.5, 1, 2))
        ours, *rivals = (first_wins(days, bar, "A") for bar in (bandits.daily_bar, *mixtures))
        theirs = min(rivals, key=lambda day: day.fillna(30).mean())
        cells = [
            f"{day.fillna(30).mean():.1f} ({day.notna().mean():.0%})" for day in (ours, theirs)
        ]
        print(f"| {n_offers} | {lift:+.0%} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    false_winners()
    days_to_a_winner()
