"""The notebooks hold methods, so tests and benchmarks take those from their cells."""

import ast
from types import SimpleNamespace

from lib.reports.catalogue import find_notebooks, has_tag, read_notebook


def code_cells(number):
    cells = read_notebook(find_notebooks([number])[0]).cells
    return [cell for cell in cells if cell.cell_type == "code"]


def is_definition(statement):
    if isinstance(statement, ast.Assign):
        return ast.unparse(statement.targets[0]).isupper()
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def definitions(number, **parameters):
    """A notebook's parameters, functions, classes and constants, without running it."""
    names = {}
    for cell in code_cells(number):
        if has_tag(cell, "parameters"):
            exec(cell.source, names)
            names |= parameters
        else:
            kept = list(filter(is_definition, ast.parse(cell.source).body))
            exec(compile(ast.Module(kept, []), f"notebook {number}", "exec"), names)
    return SimpleNamespace(**names)


def run(number, until=None, figures=False, **parameters):
    """Run a notebook without its lessons, up to the cell that defines `until`.

    Cells that end in a figure run only with `figures`. The result holds the notebook's variables,
    and its sentences as `said`.
    """
    names, said = {}, []

    def keep(*sentences):
        said.extend(sentences)

    for cell in code_cells(number):
        is_figure = cell.source.splitlines()[-1].startswith(("chart", "plots."))
        if not has_tag(cell, "lesson") and (figures or not is_figure):
            exec(compile(cell.source, f"notebook {number}", "exec"), names)
            names |= parameters if has_tag(cell, "parameters") else {}
            names |= {"say": keep, "findings": keep}
        if until in names:
            break
    return SimpleNamespace(**names, said=" ".join(said))
