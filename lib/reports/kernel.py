"""A Jupyter kernel for one run, which leaves no process or scratch folder behind."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, Self

from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpecManager

from lib.reports import janitor

_WARM_UP = "__import__('lib.reports.warm_up')"
_LONGEST_SOCKET_FOLDER = 60  # the path of a Unix socket may have about 100 bytes


class Kernel:
    """Starts at once, on this interpreter. Leaving its `with` block ends it."""

    def __init__(self) -> None:
        too_long = len(os.fsencode(tempfile.gettempdir())) > _LONGEST_SOCKET_FOLDER
        sockets = tempfile.mkdtemp(dir="/tmp" if too_long and os.name == "posix" else None)
        self.manager = KernelManager(
            kernel_spec_manager=KernelSpecManager(kernel_dirs=[]),
            connection_file=os.path.join(sockets, "kernel.json"),
            client_class="jupyter_client.asynchronous.AsyncKernelClient",
        )
        if os.name == "posix":  # users' data then crosses no TCP port
            self.manager.transport, self.manager.ip = "ipc", os.path.join(sockets, "kernel")
        self.manager.start_kernel(
            extra_arguments=[
                "--HistoryManager.enabled=False",
                f"--IPKernelApp.exec_lines={_WARM_UP}",
            ],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # the kernel's own log, not the cells'
        )
        pid = self.manager.provisioner.pid  # type: ignore[union-attr]
        self._janitor: Any = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor.__file__, str(pid)],
            stdin=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.remove_afterwards(sockets)

    def remove_afterwards(self, folder: str | Path) -> None:
        """Have this `folder` removed when the kernel ends, however that happens."""
        print(json.dumps(os.path.abspath(folder)), file=self._janitor.stdin, flush=True)

    def __enter__(self) -> Self:
        stops = signal.SIGINT, signal.SIGTERM
        self._handlers = {number: signal.signal(number, self._abandon) for number in stops}
        return self

    def __exit__(self, *_: object) -> None:
        self._janitor.communicate()
        self.manager.shutdown_kernel(now=True)
        for number, handler in self._handlers.items():
            signal.signal(number, handler)

    def _abandon(self, number: int, _: object) -> None:
        # An exception raised here would surface inside the event loop, with pages of traceback.
        self._janitor.communicate()
        print("\nchoicelab: interrupted.", file=sys.stderr, flush=True)
        os._exit(128 + number)
