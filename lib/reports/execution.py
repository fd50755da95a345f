"""Execute a notebook with papermill, showing its progress on the terminal."""

import logging
import sys
from typing import Any

import nbformat
import papermill
from jupyter_client import KernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from papermill.engines import Engine, papermill_engines
from tqdm import tqdm

# The kernel is stopped without ceremony, so files that a cell left open are flushed first.
_FLUSH = """
for _value in list(globals().values()):
    if isinstance(_value, __import__("io").IOBase) and not _value.closed:
        _value.flush()
"""


class RunError(Exception):
    """A notebook stopped. The message is its cause in one line."""


class _Client(NotebookClient):
    """Repeats the cells' progress lines on a terminal bar."""

    bar: tqdm

    def process_message(self, msg: dict[str, Any], cell: Any, cell_index: int) -> Any:
        self.bar.n = cell_index
        is_update = msg["msg_type"] == "update_display_data"
        self.bar.set_postfix_str(msg["content"]["data"].get("text/plain", "") if is_update else "")
        return super().process_message(msg, cell, cell_index)


class _Engine(Engine):
    """Runs the cells on a kernel that has been started already."""

    @classmethod
    def execute_managed_notebook(cls, nb_man: Any, kernel_name: str, **options: Any) -> None:
        cells = nb_man.nb.cells
        client = _Client(nb_man.nb, km=options["kernel"], timeout=None, record_timing=False)
        client.bar = tqdm(
            total=len(cells),
            bar_format="cell {n} of {total} [{elapsed}]{postfix}",
            leave=False,
            disable=None,
            dynamic_ncols=True,
        )
        channels = client.start_new_kernel_client()
        with client.bar:
            try:
                for index, cell in enumerate(cells):
                    client.execute_cell(cell, index)
                client.wait_for_reply(channels.execute(_FLUSH, silent=True))
            except CellExecutionError as error:
                nb_man.cell_exception(cell, cell_index=index, exception=error)
            finally:
                channels.stop_channels()


papermill_engines.register("choicelab", _Engine)


def execute(
    notebook: nbformat.NotebookNode, parameters: dict[str, Any], kernel: KernelManager
) -> nbformat.NotebookNode:
    """The `notebook` run with `parameters` on a `kernel`, without timestamps or progress lines.

    Warnings go to the terminal, since they name paths of this machine.
    """
    logging.getLogger("papermill").setLevel(logging.ERROR)
    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            parameters,
            engine_name="choicelab",
            kernel_name="python3",
            progress_bar=False,
            kernel=kernel,
        )
    except papermill.PapermillExecutionError as error:
        cause = " ".join(str(error.evalue).split())[:900]
        where = f"{error.ename} in cell {error.exec_count}: " if error.ename != "InputError" else ""
        raise RunError(where + cause) from None
    except DeadKernelError:
        raise RunError("The kernel died, most likely for lack of memory.") from None
    executed.metadata.pop("papermill")
    executed.metadata["language_info"] = {"name": "python"}
    for cell in executed.cells:
        cell.metadata = {"tags": cell.metadata["tags"]} if cell.metadata.get("tags") else {}
        if cell.cell_type == "code":
            warnings = [output for output in cell.outputs if output.get("name") == "stderr"]
            sys.stderr.writelines(warning.text for warning in warnings)
            cell.outputs = [o for o in cell.outputs if o.get("data", True) and o not in warnings]
    return nbformat.from_dict(executed)
