"""The consumer study's speed.

The RNN also races on ga4/events.parquet where BENCH_DATA holds it. FULL_SIZE=1 adds notebook 07 on
3 and 30 million events, which takes a few minutes.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import psutil
from baseline_consumers import bucketed_lightning, pandas_features
from harness import Race, command_seconds, notebook_seconds, outside, timed

from lib import consumers
from lib.consumers.evaluation import log_losses
from lib.consumers.models.features import history_features
from lib.consumers.models.vocabulary import Vocabulary
from lib.consumers.splits import consumer_folds

EVENTS_PER_CONSUMER = 53.2


def workloads() -> Iterator[Race]:
    consumers.make_model("event_rnn").fit(training_set(consumers.load_log(n_consumers=200)))
    if ga4 := outside("ga4/events.parquet"):
        yield race_rnn("GA4", training_set(consumers.load_log(ga4)))
    journey = training_set(consumers.load_log("complete_journey"))
    yield race_rnn("a sixth of Complete Journey", journey.sample(len(journey) // 6))
    with tempfile.TemporaryDirectory() as folder:
        features(write_csv(folder, 20_000))
        path = write_csv(folder, 10_000_000)
        seconds, (ours, labels, actions) = timed(partial(features, path))
        slow, (theirs, their_labels) = timed(partial(pandas_features, path, actions, "order"))
    assert np.array_equal(labels, their_labels)
    assert np.allclose(np.delete(ours, len(actions), axis=2), theirs)  # no action is rare here
    work = "10 million CSV events to sessions, examples and features"
    yield Race(work, "pandas with groupby", seconds, slow, 3)
    if "FULL_SIZE" in os.environ:
        yield whole_run(3_000_000)


def whole_run(n_events):
    """The script has our reader and examples, and fits three models on one split."""
    script = [sys.executable, Path(__file__).with_name("baseline_consumers.py")]
    with tempfile.TemporaryDirectory() as folder:
        path = write_csv(folder, n_events)
        seconds = notebook_seconds("07", folder, repeats=1, events=path)
        slow = command_seconds([*script, path, folder], repeats=1)
        ours = pd.read_csv(Path(folder, "07_consumer_rnn", "metrics.csv"))["auc"].max()
        theirs = float(Path(folder, "auc.txt").read_text())
    assert ours > theirs - 0.005
    work = f"07 on {n_events:,} events: nine models, two splits and a report (best AUC {ours:.3f})"
    return Race(work, f"A script: three models, one split ({theirs:.3f})", seconds, slow, 1)


def timings() -> Iterator[tuple[str, float]]:
    for millions in (0.3, 3):
        log = consumers.load_log(n_consumers=int(millions * 1e6 / EVENTS_PER_CONSUMER))
        examples = consumers.visit_examples(log)
        if millions < 1:
            fit = consumers.make_model("best_rnn").fit
            fit(examples.sample(500))
            seconds, model = timed(partial(fit, examples))
            yield f"Train best_rnn on {len(examples):,} examples", seconds
        seconds, scores = timed(partial(model.predict_proba, examples))
        yield f"Score {len(examples):,} examples with best_rnn", seconds
        consumers.evaluate(examples.label[:99], {"warm-up": scores[:99]}, examples.user[:99])
        predictions = dict.fromkeys(consumers.MODELS, scores)
        seconds, _ = timed(partial(consumers.evaluate, examples.label, predictions, examples.user))
        yield f"1,000 bootstrap resamples of 9 models on {len(examples):,} examples", seconds
    if "FULL_SIZE" in os.environ:
        with tempfile.TemporaryDirectory() as folder:
            seconds, peak = timed(partial(run_notebook, write_csv(folder, 30_000_000), folder))
        yield f"Notebook 07 on 30 million events (peak {peak / 1e9:.1f} GB)", seconds


def run_notebook(path, folder):
    """Returns the peak memory of all its processes together, counting shared pages once."""
    choicelab = Path(sys.executable).with_name("choicelab")
    command = [choicelab, "run", "07", "-p", "events", path, "--out", folder]
    process, peak = psutil.Popen(command, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        with suppress(psutil.Error):
            sizes = [p.memory_full_info() for p in (process, *process.children(recursive=True))]
            peak = max(peak, sum(getattr(size, "pss", size.uss) for size in sizes))
        time.sleep(0.3)
    assert process.returncode == 0
    return peak


def training_set(log):
    examples = consumers.visit_examples(log, consumers.default_horizon(log))
    return consumers.time_splits(examples)[0].train


def race_rnn(name, train):
    """Both train until the same held-out consumers stop improving for three epochs."""
    held = consumer_folds(train, seed=0) == 0
    seconds, model = timed(partial(consumers.make_model("event_rnn").fit, train))
    slow, their_nll = timed(
        partial(bucketed_lightning, train[~held], train[held], model.vocabulary)
    )
    nll = log_losses(train.label[held], model.predict_proba(train[held])).mean()
    assert nll < 1.01 * their_nll, (nll, their_nll)
    work = f"Event RNN on {name} (validation NLL {nll:.3f}; baseline {their_nll:.3f})"
    return Race(work, "Lightning, histories bucketed by length", seconds, slow, 2)


def write_csv(folder, n_events):
    """A simulated export, in order of time as shops write them."""
    path = Path(folder) / f"{n_events}.csv"
    events = consumers.simulate_shop(int(n_events / EVENTS_PER_CONSUMER)).drop(columns="member")
    events["time"] = events["time"].dt.tz_localize(None).dt.floor("s")
    duckdb.execute("SET enable_progress_bar = false")
    duckdb.from_df(events).order("time").write_csv(str(path))
    return path


def features(path):
    examples = consumers.visit_examples(consumers.load_log(path))
    vocabulary = Vocabulary.learn(examples)
    return history_features(examples, vocabulary), examples.label, vocabulary.actions
