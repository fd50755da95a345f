import ast
import re
import tomllib
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[1]
PIP_NAMES = {
    "python-duckdb": "duckdb",
    "matplotlib-base": "matplotlib",
    "pytorch-cpu": "torch",
    "jupyter_client": "jupyter-client",
}
STUDIES = {"agents", "bandits", "causal", "consumers"}


def test_the_conda_environment_and_the_package_ask_for_the_same_versions():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    *conda, pip = yaml.safe_load((ROOT / "environment.yml").read_text())["dependencies"]
    renamed = {
        re.sub(r"^[\w-]+", lambda name: PIP_NAMES.get(name[0], name[0]), requirement)
        for requirement in conda + pip["pip"]
        if not re.fullmatch(r"python=.*|pip", requirement)
    }
    assert renamed == {*project["dependencies"], *extras["dask"], *extras["test"]}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("study", sorted(STUDIES))
def test_a_study_imports_no_other_and_draws_only_in_its_plots(study):
    paths = list((ROOT / "lib" / study).rglob("*.py"))
    assert paths
    for path in paths:
        names = [name.split(".") for name in imports(path)]
        assert not {name[1] for name in names if name[0] == "lib"} & STUDIES - {study}, path
        if "plots" not in (path.stem, path.parent.name):
            assert not {name[0] for name in names} & {"matplotlib", "seaborn"}, path
