"""Carry a finished run into the tracked folders: `reports/`, or the notebooks' stored outputs."""

import re
from pathlib import Path

import nbformat

from lib.errors import InputError
from lib.reports.catalogue import FOLDER, read_notebook
from lib.reports.pages import index_page, report_page


def publish(run_folder: Path, reports: Path, data_set: str = "", credit: str = "") -> Path:
    """Write the run's reports, and only those, into `reports`, and rebuild its index."""
    if not re.fullmatch(r"\w*", data_set):
        raise InputError("A data set's name takes letters, digits and underscores only.")
    notebooks = _executed(run_folder, defaults_only=not data_set)
    reports.mkdir(parents=True, exist_ok=True)
    for name, notebook in notebooks.items():
        page = report_page(notebook, published=True, data_set=data_set, credit=credit)
        (reports / f"{name}{f'-{data_set}' if data_set else ''}.html").write_text(
            page, encoding="utf-8"
        )
    (reports / "index.html").write_text(index_page(reports), encoding="utf-8")
    return reports / "index.html"


def store_outputs(run_folder: Path) -> None:
    """Give the source notebooks the outputs of a run at their defaults."""
    for name, notebook in _executed(run_folder, defaults_only=True).items():
        del notebook.metadata["choicelab"]
        notebook.cells = [
            c for c in notebook.cells if "injected-parameters" not in c.metadata.get("tags", [])
        ]
        source = read_notebook(FOLDER / f"{name}.ipynb")
        if [c.source for c in source.cells] != [c.source for c in notebook.cells]:
            raise InputError(f"{name} was edited after this run. Run it again.")
        for count, cell in enumerate((c for c in notebook.cells if c.cell_type == "code"), 1):
            for counted in (cell, *cell.outputs):
                if "execution_count" in counted:
                    counted.execution_count = count
        nbformat.write(notebook, FOLDER / f"{name}.ipynb")


def _executed(run_folder: Path, defaults_only: bool) -> dict[str, nbformat.NotebookNode]:
    paths = [
        report.with_name(f"{report.parent.name}.ipynb")
        for report in run_folder.glob("*/report.html")
    ]
    notebooks = {path.stem: read_notebook(path) for path in sorted(paths)}
    if not notebooks:
        raise InputError(f"{run_folder} holds no finished run.")
    for name, notebook in notebooks.items():
        if defaults_only and notebook.metadata["choicelab"]["parameters"]:
            raise InputError(f"{name} was not run at its defaults. Publish it with --data-set.")
    return notebooks
