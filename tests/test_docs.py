import re
import runpy
import shlex
from pathlib import Path

import pytest

from lib.reports.catalogue import find_notebooks, read_notebook
from lib.reports.parameters import assign, read_parameters

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("page", list(filter(python_blocks, PAGES)), ids=lambda page: page.name)
def test_python_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / "example.py"
    script.write_text("\n".join(python_blocks(page)))
    assert runpy.run_path(script, run_name="__main__")


@each_page
def test_commands_name_real_notebooks_and_parameters(page):
    text = page.read_text().replace("\\\n", " ")
    for name, rest in re.findall(r"choicelab run (\d\d)([^`\n]*)", text):
        words = shlex.split(rest, comments=True)
        given = {words[i + 1]: words[i + 2] for i, word in enumerate(words) if word == "-p"}
        declared = read_parameters(read_notebook(find_notebooks([name])[0]))
        assert assign(given, [declared])[0].keys() == given.keys()


@each_page
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target


def test_the_map_of_the_code_names_real_files():
    text = (ROOT / "docs" / "maintaining.md").read_text()
    rows = re.findall(r"^\|[^|]+\| `([\w/]+/)` \|([^|]+)\|", text, re.MULTILINE)
    assert rows
    for folder, files in rows:
        for name in re.findall(r"`(\w+)`", files):
            assert (ROOT / "lib" / folder / f"{name}.py").exists(), folder + name
