"""One run's folder: the report, the executed notebook and the result tables."""

import platform
import tempfile
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat

from lib.reports.catalogue import has_tag, read_notebook
from lib.reports.execution import execute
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
