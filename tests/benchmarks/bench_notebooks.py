"""Each notebook from the command line: with nothing compiled yet, and then again."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import timed

from lib.reports.catalogue import find_notebooks


def timings():
    for notebook in find_notebooks([]):
        with tempfile.TemporaryDirectory() as scratch:
            cache = Path(scratch)
            command = [
                Path(sys.executable).with_name("choicelab"),
                "run",
                notebook,
                "--out",
                "reports/runs/bench",
            ]
            environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
            run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
            yield f"{notebook.stem}, first run", timed(run)[0]
            compiled = set(cache.rglob("*.nbc"))
            yield f"{notebook.stem}, second run", timed(run)[0]
            assert set(cache.rglob("*.nbc")) == compiled, "the second run compiled something"
