"""Run a notebook with papermill into a folder: the report, the executed notebook and its tables."""

import logging
import platform
import sys
import tempfile
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client import KernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError
from papermill.engines import Engine, papermill_engines
from tqdm import tqdm

from lib.reports.catalogue import has_tag, read_notebook
from lib.reports.kernel import Kernel
from lib.reports.pages import report_page
from lib.reports.parameters import read_parameters

PACKAGES = (
    "choicelab",
    "numpy",
    "pandas",
    "scipy",
    "scikit-learn",
    "numba",
    "duckdb",
    "networkx",
    "torch",
    "pytorch-lightning",
    "matplotlib",
)

# The kernel is stopped without ceremony, so files that a cell left open are flushed first.
_FLUSH = """
for _value in list(globals().values()):
    if isinstance(_value, __import__("io").IOBase) and not _value.closed:
        _value.flush()
"""


def new_run_folder() -> Path:
    """A folder under `reports/runs/` that no other run uses."""
    runs = Path("reports", "runs")
    runs.mkdir(parents=True, exist_ok=True)
    (runs / ".gitignore").write_text("*\n")  # results stay untracked in anyone's repository
    return runs / Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d_%H%M%S}_", dir=runs)).name


def run(path: Path, values: dict[str, Any], out: Path, kernel: Kernel) -> Path:
    """Run a notebook into `out/<its name>/`. Nothing there changes unless the run succeeds.

    Args:
        path: The notebook.
        values: The parameters to set.
        out: The folder of the whole run.
        kernel: A fresh kernel.

    Returns:
        The path of the report.
    """
    notebook, folder = read_notebook(path), out / path.stem
    declared = read_parameters(notebook)
    inputs = {name for name, value in values.items() if declared[name].names_input(value)}
    if inputs:
        notebook.cells = [cell for cell in notebook.cells if _is_about(cell, inputs)]
    out.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=".running-", dir=out))
    kernel.remove_afterwards(staging)
    destination = {"output_dir": str(staging)} if "output_dir" in declared else {}
    executed = execute(notebook, destination | values, kernel.manager)

    shareable = {name: declared[name].shareable(value) for name, value in values.items()}
    for cell in executed.cells:
        if has_tag(cell, "injected-parameters"):
            cell.source = "\n".join(f"{name} = {value!r}" for name, value in shareable.items())
    executed.metadata["choicelab"] = {
        "parameters": shareable,
        "inputs": sorted(inputs),
        "tables": sorted(table.name for table in staging.glob("*.csv")),
        "versions": {"Python": platform.python_version()} | {p: version(p) for p in PACKAGES},
    }
    nbformat.write(executed, staging / path.name)
    (staging / "report.html").write_text(report_page(executed), encoding="utf-8")
    folder.mkdir(exist_ok=True)
    _remove_earlier_tables(folder / path.name, values)
    for file in staging.iterdir():
        file.replace(folder / file.name)
    return folder / "report.html"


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


def _is_about(cell: nbformat.NotebookNode, inputs: set[str]) -> bool:
    """Whether a cell belongs in a report on the files that these parameters name."""
    tags = cell.metadata.get("tags", [])
    needs = {tag.removeprefix("about-") for tag in tags if tag.startswith("about-")}
    return "lesson" not in tags and needs <= inputs


def _remove_earlier_tables(earlier: Path, values: dict[str, Any]) -> None:
    """A table from an earlier run must not pass for one of this run, unless it was an input."""
    if earlier.exists():
        tables = read_notebook(earlier).metadata.get("choicelab", {}).get("tables", [])
        inputs = {Path(value).name for value in values.values() if isinstance(value, str)}
        for table in earlier.parent.glob("*.csv"):
            if table.name in tables and table.name not in inputs:
                table.unlink()
