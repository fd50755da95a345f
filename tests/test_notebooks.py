"""What every committed notebook keeps to. nbval runs them."""

import json

import pytest

from lib.reports.catalogue import FOLDER, find_notebooks, has_tag, read_notebook
from lib.reports.parameters import read_parameters
from tests.notebook_code import code_cells

COMMON = {"seed", "output_dir", "scheduler"}


@pytest.fixture(params=find_notebooks([]), ids=lambda path: path.stem)
def notebook(request):
    return read_notebook(request.param)


def test_parameters_are_typed_explained_and_listed_in_the_manual(notebook):
    parameters = read_parameters(notebook)
    assert parameters.keys() >= COMMON
    assert parameters["output_dir"].default is None
    manual = (FOLDER.parent / "docs" / "notebooks.md").read_text()
    for parameter in parameters.values():
        assert parameter.kind and parameter.meaning, parameter
        row = f"| `{parameter.name}` | `{parameter.default!r}` | "
        assert row + ("" if parameter.name in COMMON else parameter.meaning) in manual


def test_stored_outputs_come_from_one_clean_run(notebook):
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    tags = {tag for cell in cells for tag in cell.metadata.get("tags", [])}
    assert {"report-findings", "report-figure", "nbval-check-output"} <= tags
    assert "injected-parameters" not in tags
    assert str(FOLDER) not in json.dumps(notebook)
    for output in (output for cell in cells for output in cell.outputs):
        assert output.get("name") != "stderr" and output.output_type != "error"
        assert output.get("data", True), "a progress line was stored"
        if "image/png" in output.get("data", {}):
            assert output.metadata["image/png"]["alt"]


def test_the_models_that_readers_are_invited_to_edit_stay_in_a_run_on_their_own_file():
    examples = {
        "01": "def optimistic",
        "07": "class GRU",
        "09": "class Trees",
        "10": "class LastNine",
    }
    for number, definition in examples.items():
        [cell] = [cell for cell in code_cells(number) if definition in cell.source]
        assert not has_tag(cell, "lesson"), number
