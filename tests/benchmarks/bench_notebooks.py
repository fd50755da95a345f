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
    choicelab = Path(sys.executable).with_name("choicelab")
    for notebook in find_notebooks([]):
        command = [choicelab, "run", notebook, "--out", "reports/runs/bench"]
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | {"NUMBA_CACHE_DIR": cache}
            run = partial(subprocess.run, command, env=environment, check=True, capture_output=True)
            yield f"{notebook.stem}, first run", timed(run)[0]
            compiled = set(Path(cache).rglob("*.nbc"))
            seconds, _ = timed(run)
            again = len(set(Path(cache).rglob("*.nbc")) - compiled)
            yield f"{notebook.stem}, second run ({again} functions compiled)", seconds
