"""Notebook 09 as a whole run on GA4, beside an analyst's DuckDB and LightGBM script."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import duckdb
from harness import Race, command_seconds, notebook_seconds, outside

from lib.consumers import scores

GA4 = outside("ga4/events.parquet")
RIVAL = "A DuckDB and LightGBM script"
# The script's job: a backtest, a refit and a list. Ours also tries the rules and finds reasons.
THROUGH_LIB = """
import sys
from lib import consumers
from lib.consumers import scores

log = consumers.load_log(sys.argv[1])
examples = scores.snapshots(log, 7)
train, test = scores.snapshot_split(examples)
print(scores.backtest(scores.fit("scorecard", train), test).auc)
scored = scores.fit("scorecard", examples).score(log)
scored[["user", "probability"]].to_csv(sys.argv[2], index=False)
"""


def printed_auc(command):
    return float(subprocess.run(command, capture_output=True, check=True, text=True).stdout)


def workloads() -> Iterator[Race]:
    if GA4 is None:
        return
    with tempfile.TemporaryDirectory() as folder:
        files = [GA4, Path(folder, "scores.csv")]
        script = [sys.executable, Path(__file__).with_name("baseline_scores.py"), *files]
        through_lib = [sys.executable, "-c", THROUGH_LIB, *files]
        notebook = notebook_seconds("09", out=folder, events=GA4)
        in_report = scores.load(Path(folder, "09_customer_scores", "model.npz")).backtest.auc
        theirs, ours = printed_auc(script), printed_auc(through_lib)
        assert min(ours, in_report) >= theirs, (ours, in_report, theirs)
        rival, baseline = command_seconds(script), f"{RIVAL} (AUC {theirs:.3f})"
        yield Race(f"09 on GA4, with report (AUC {in_report:.3f})", baseline, notebook, rival, 1)
        seconds = command_seconds(through_lib)
        yield Race(f"Scores on GA4 through `lib` (AUC {ours:.3f})", baseline, seconds, rival, 2)


def timings() -> Iterator[tuple[str, float]]:
    for n in (3000, 30_000):
        yield f"09 on {n:,} simulated consumers", notebook_seconds("09", repeats=1, n_consumers=n)
    if GA4 and os.environ.get("FULL_SIZE"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "events.parquet")
            copies = duckdb.read_parquet(str(GA4)).cross(duckdb.sql("from range(10)"))
            renamed = copies.select(
                "* exclude range replace (user_pseudo_id || range as user_pseudo_id)"
            )
            renamed.write_parquet(str(path))
            yield "09 on ten copies of GA4", notebook_seconds("09", repeats=1, events=path)
