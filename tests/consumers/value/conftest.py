"""Notebook 14 holds the methods, so the tests take them from its cells."""

import ast
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from lib.reports.catalogue import find_notebooks, read_notebook

CELLS = [c for c in read_notebook(find_notebooks(["14"])[0]).cells if c.cell_type == "code"]


def is_definition(statement):
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]).isupper()
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


@pytest.fixture(scope="session")
def methods():
    """The notebook's functions, classes and constants, without running it."""
    names = {}
    for cell in CELLS:
        kept = list(filter(is_definition, ast.parse(cell.source).body))
        exec(compile(ast.Module(kept, []), "notebook 14", "exec"), names)
    return SimpleNamespace(**names)


@pytest.fixture(scope="session")
def run():
    """Run the notebook here, up to the cell that defines `until`, and return its variables."""

    def run(purchases, until=None, **parameters):
        names = {}
        for cell in CELLS:
            exec(compile(cell.source, "notebook 14", "exec"), names)
            if "parameters" in cell.metadata.get("tags", []):
                names |= {"purchases": purchases, **parameters}
            if until in names:
                break
        return SimpleNamespace(**names)

    return run


@pytest.fixture(scope="session")
def shop():
    """Orders that follow Pareto/NBD and Gamma-Gamma. A `rhythm` above 1 makes gaps more even."""

    def shop(n, days, seed=0, r=0.8, alpha=40, s=0.6, beta=200, rhythm=1, joining=None):
        rng = np.random.default_rng(seed)
        rate, time = rng.gamma(r, 1 / alpha, n) + 1e-12, rng.uniform(0, joining or days, n)
        end = np.minimum(time + rng.exponential(1 / rng.gamma(s, 1 / beta, n)), days)
        scale, user, parts = 1 / rng.gamma(4, 1 / 15, n), np.arange(n), []
        while len(user):
            parts.append(
                pd.DataFrame({"user": user, "day": time, "amount": rng.gamma(6, scale[user])})
            )
            time = time + rng.gamma(rhythm, 1 / rhythm / rate[user])
            user, time = user[time < end[user]], time[time < end[user]]
        rows = pd.concat(parts, ignore_index=True)
        time = pd.Timestamp("2023-01-02") + pd.to_timedelta(rows.pop("day") * 86400 // 1, "s")
        return rows.assign(user="c" + rows["user"].astype(str), time=time)

    return shop
