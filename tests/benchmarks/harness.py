"""What every benchmark reports, and the clock they share."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Race(NamedTuple):
    workload: str
    baseline: str
    seconds: float
    baseline_seconds: float
    target: float


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def command_seconds(command, repeats=2):
    """The quickest of a few runs of a command, so that caches are as a regular user has them."""

    def run():
        finished = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        assert finished.returncode == 0, finished.stderr

    return min(timed(run)[0] for _ in range(repeats))


def notebook_seconds(notebook, out=None, repeats=2, **parameters):
    """`choicelab run`, report included. Pass `out` to look at its tables afterwards."""
    settings = [word for name, value in parameters.items() for word in ("-p", name, value)]
    choicelab = Path(sys.executable).with_name("choicelab")
    with tempfile.TemporaryDirectory() as scratch:
        command = [choicelab, "run", notebook, *settings, "--out", out or scratch]
        return command_seconds(command, repeats)


def outside(name):
    """A file of outside data under the folder `BENCH_DATA`, or None if there is none."""
    path = Path(os.environ.get("BENCH_DATA", "data"), name)
    return path.absolute() if path.exists() else None
