"""Carry a finished run into the tracked folders: `reports/`, or the notebooks' stored outputs."""

import re
from pathlib import Path

import nbformat

from lib.errors import InputError
from lib.reports.catalogue import FOLDER, has_tag, read_notebook
from lib.reports.pages import index_page, report_page


def publish(
    run_folder: Path, reports: Path, data_set: str = "", title: str = "", credit: str = ""
) -> Path:
    """Write a run's reports, and none of its tables, into a folder, and rebuild the index there.

    Args:
        run_folder: What `choicelab run` wrote.
        reports: Where the pages go.
        data_set: For a run on outside data, the word that ends the pages' file names.
        title: That data set's name as readers see it; by default, the same word.
        credit: Whose data it is.

    Returns:
        The path of the index.
    """
    if not re.fullmatch(r"\w*", data_set):
        raise InputError("A data set's name takes letters, digits and underscores only.")
    notebooks = _executed(run_folder, defaults_only=not data_set)
    reports.mkdir(parents=True, exist_ok=True)
    for name, notebook in notebooks.items():
        page = report_page(notebook, published=True, data_set=title or data_set, credit=credit)
        (reports / f"{name}{f'-{data_set}' if data_set else ''}.html").write_text(
            page, encoding="utf-8"
        )
    (reports / "index.html").write_text(index_page(reports), encoding="utf-8")
    return reports / "index.html"


def store_outputs(run_folder: Path) -> None:
    """Give the source notebooks the outputs of the run in `run_folder`, at their defaults."""
    for name, notebook in _executed(run_folder, defaults_only=True).items():
        del notebook.metadata["choicelab"]
        notebook.cells = [c for c in notebook.cells if not has_tag(c, "injected-parameters")]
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
