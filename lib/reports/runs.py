"""One run's folder: the report, the executed notebook and the result tables."""

import platform
import tempfile
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat

from lib.reports.catalogue import read_notebook
from lib.reports.execution import execute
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
    runs = Path("reports", "runs")
    runs.mkdir(parents=True, exist_ok=True)
    (runs / ".gitignore").write_text("*\n")  # results stay untracked in anyone's repository
    return runs / Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y-%m-%d_%H%M%S}_", dir=runs)).name


def run(path: Path, values: dict[str, Any], out: Path) -> Path:
    """Run a notebook into `out/<its name>/`. Nothing there changes unless the run succeeds."""
    notebook, folder = read_notebook(path), out / path.stem
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".running-", dir=out) as name:
        staging = Path(name).absolute()
        tables = {"output_dir": str(staging)} if "output_dir" in read_parameters(notebook) else {}
        executed = execute(notebook, tables | values)
        for cell in executed.cells:
            cell.source = cell.source.replace(staging.name, folder.name)
        executed.metadata["choicelab"] = {
            "parameters": values,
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


def _remove_earlier_tables(earlier: Path, values: dict[str, Any]) -> None:
    """A table from an earlier run must not pass for one of this run, unless it was an input."""
    if earlier.exists():
        tables = read_notebook(earlier).metadata.get("choicelab", {}).get("tables", [])
        inputs = {Path(value).name for value in values.values() if isinstance(value, str)}
        for table in earlier.parent.glob("*.csv"):
            if table.name in tables and table.name not in inputs:
                table.unlink()
