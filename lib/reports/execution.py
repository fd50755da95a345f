"""Execute a notebook with papermill, showing its progress on the terminal."""

import logging
import os
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from nbclient.exceptions import DeadKernelError
from papermill.clientwrap import PapermillNotebookClient
from papermill.engines import Engine, papermill_engines
from tqdm import tqdm


class RunError(Exception):
    """A notebook stopped. The message is its cause in one line."""


class _Client(PapermillNotebookClient):
    """Runs on this interpreter, and repeats the cells' progress lines on a terminal bar."""

    bar: tqdm
    sockets: Path

    def create_kernel_manager(self) -> Any:
        manager = super().create_kernel_manager()
        manager.kernel_spec_manager = KernelSpecManager(kernel_dirs=[])
        if os.name == "posix":  # users' data then crosses no TCP port
            manager.transport, manager.ip = "ipc", str(self.sockets / "kernel")
        return manager

    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        self.bar.n = cell_index
        is_update = msg["msg_type"] == "update_display_data"
        self.bar.set_postfix_str(msg["content"]["data"].get("text/plain", "") if is_update else "")
        return super().process_message(msg, cell, cell_index)


class _Engine(Engine):
    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **_: Any) -> None:
        client = _Client(nb_man, kernel_name=kernel_name, timeout=None, record_timing=False)
        layout = "cell {n} of {total} [{elapsed}]{postfix}"
        bar = tqdm(
            total=len(nb_man.nb.cells),
            bar_format=layout,
            leave=False,
            disable=None,
            dynamic_ncols=True,
        )
        with bar as client.bar, tempfile.TemporaryDirectory() as sockets:
            client.sockets = Path(sockets)
            client.execute(stderr=subprocess.DEVNULL)  # the kernel's own log, not the cells'


papermill_engines.register("choicelab", _Engine)


def execute(notebook: nbformat.NotebookNode, parameters: dict[str, Any]) -> nbformat.NotebookNode:
    """The executed notebook, without timestamps, paths or finished progress lines."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            parameters,
            engine_name="choicelab",
            kernel_name="python3",
            progress_bar=False,
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(str(error.evalue).split())[:600]
        where = f"{error.ename} in cell {error.exec_count}: " if error.ename != "InputError" else ""
        raise RunError(where + cause) from None
    except DeadKernelError:
        raise RunError("The kernel died, most likely for lack of memory.") from None
    executed.metadata.pop("papermill")
    executed.metadata["language_info"] = {"name": "python"}
    for cell in executed.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("data", True)]
    return nbformat.from_dict(executed)
