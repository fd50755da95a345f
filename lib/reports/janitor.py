"""Clean up after a run however it ends, even if it is killed outright.

This runs as a process of its own: `janitor.py KERNEL_PID`. It collects the names of scratch folders
from its input, which closes when the command ends, and then stops the kernel and removes them.
"""

import json
import os
import shutil
import signal
import sys
import time
from contextlib import suppress

LAST_WRITE_SECONDS = 0.02


def clean_up(kernel_pid: int) -> None:
    folders = [json.loads(line) for line in sys.stdin]
    # The kernel leads a process group, which holds its workers too.
    with suppress(OSError):
        getattr(os, "killpg", os.kill)(kernel_pid, signal.SIGTERM)
        time.sleep(LAST_WRITE_SECONDS)
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    clean_up(int(sys.argv[1]))
