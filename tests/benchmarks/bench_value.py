"""Notebook 14 from the command line: beside lifetimes on CDNOW, then on many copies of CDNOW."""

import os
import resource
import sys
import tempfile
from importlib.resources import files
from pathlib import Path

import pandas as pd
from harness import Race, command_seconds, notebook_seconds

CDNOW = files("lifetimes") / "datasets" / "CDNOW_master.txt"
SCRIPT = Path(__file__).with_name("baseline_value.py")


def workloads():
    with tempfile.TemporaryDirectory() as folder:
        seconds = notebook_seconds("14", folder, purchases=CDNOW)
        ours = pd.read_csv(Path(folder, "14_customer_value", "metrics.csv"), index_col="model")
        rivals = {"lifetimes' Pareto/NBD": [], "the same, equal customers merged": ["merged"]}
        for rival, options in rivals.items():
            script_seconds = command_seconds([sys.executable, SCRIPT, CDNOW, folder, *options], 1)
            theirs = pd.read_csv(Path(folder, "metrics.csv"))[1:].mean()
            assert abs(ours.loc["pareto_nbd", "orders_rmse"] / theirs["orders_rmse"] - 1) < 0.002
            assert all(ours.loc["forecast", m] < theirs[m] for m in ("orders_rmse", "revenue_rmse"))
            yield Race("14 on CDNOW, whole run", rival, seconds, script_seconds, 1)


def timings():
    orders = pd.read_csv(CDNOW, sep=r"\s+")
    for n_copies in (10, 43) if os.environ.get("FULL_SIZE") else (10,):
        ids = (orders["customer_id"] + 100_000 * copy for copy in range(n_copies))
        copies = pd.concat(orders.assign(customer_id=own) for own in ids)
        with tempfile.TemporaryDirectory() as folder:
            copies.to_csv(path := Path(folder, "orders.csv"), index=False)
            seconds = notebook_seconds("14", repeats=1, purchases=path)
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # bytes on a Mac, else kB
        gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e6)
        size = f"{copies['customer_id'].nunique():,} customers"
        yield f"14 on {size}, whole run (no run so far above {gigabytes:.1f} GB)", seconds
