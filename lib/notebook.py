"""What a notebook shows and writes. Users' text stays text in all of it."""

import html
import inspect
import re
import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from IPython.display import display
from pyarrow import csv

# Text that already has an apostrophe gets another, so that the reader can always take one off.
_FORMULA = r"'*([\s\xa0]*[=+\-@]|[\t\r])"
_SIGNED_NUMBER = r"[+-]\d+(\.\d+)?"


def say(*sentences: str) -> None:
    """Show computed `sentences` as one paragraph of plain text."""
    text = " ".join(filter(None, sentences))
    _show(f"<p>{html.escape(text)}</p>", text)


def findings(*points: str) -> None:
    """Show computed `points` as a list of plain text. Empty ones are left out."""
    kept = list(filter(None, points))
    items = "".join(f"<li>{html.escape(point)}</li>" for point in kept)
    _show(f"<ul>{items}</ul>", "\n".join(f"- {point}" for point in kept))


def table(frame: pd.DataFrame, formats: str | Mapping[str, str] = ",.3f") -> None:
    """Show a `frame` as a table. `formats` is a format spec for all floats, or one per column."""
    shown = frame.reset_index() if any(frame.index.names) else frame
    cells, sides = {}, []
    for name, column in shown.items():
        is_float, is_whole = column.dtype.kind == "f", column.dtype.kind in "iu"
        float_spec = formats if isinstance(formats, str) else ",.3f"
        spec = float_spec if is_float else "," if is_whole else ""
        spec = spec if isinstance(formats, str) else formats.get(str(name), spec)
        spec = re.sub(r"^(\+?)z?", r"\1z", spec) if is_float else spec  # no "-0.0"
        cells[name] = ["–" if pd.isna(value) else format(value, spec) for value in column]
        sides.append("right" if is_float or is_whole else "left")
    text = pd.DataFrame(cells)

    def row(tag: str, values: Iterable[object]) -> str:
        pairs = zip(sides, map(html.escape, map(str, values)), strict=True)
        return "".join(f'<{tag} style="text-align:{side}">{cell}</{tag}>' for side, cell in pairs)

    body = "".join(f"<tr>{row('td', values)}</tr>" for values in text.to_numpy())
    markup = f"<table><thead><tr>{row('th', text)}</tr></thead><tbody>{body}</tbody></table>"
    _show(markup, text.to_string(index=False))


def show_source(*definitions: Any) -> None:
    """Show the whole source of functions or classes, read from the live `definitions`."""
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import PythonLexer

    plain = (getattr(definition, "py_func", definition) for definition in definitions)
    source = "\n\n".join(textwrap.dedent(inspect.getsource(definition)) for definition in plain)
    style = HtmlFormatter(style="friendly", noclasses=True, prestyles="padding:.6em;color:#1f2328")
    _show(highlight(source, PythonLexer(), style), source, is_source=True)


def save_tables(output_dir: str | Path | None, **tables: pd.DataFrame) -> None:
    """Write each of the `tables` as `<name>.csv` in `output_dir`; with None, write nothing."""
    if output_dir is None:
        return
    folder = Path(output_dir).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    for name, frame in tables.items():
        flat = frame.reset_index() if any(frame.index.names) else frame
        columns = [_column(values) for _, values in flat.items()]
        names = _inert(pd.Series(flat.columns, dtype="str"))
        csv.write_csv(pa.table(columns, names=list(names)), folder / f"{name}.csv")


def _column(values: pd.Series) -> pa.Array:
    if isinstance(values.dtype, pd.CategoricalDtype):
        codes = pa.array(values.cat.codes, mask=values.isna().to_numpy())
        return _column(pd.Series(values.cat.categories)).take(codes)
    return pa.array(values if values.dtype.kind in "biuf" else _inert(values.astype("str")))


def _inert(text: pd.Series) -> pd.Series:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    runs = text.str.match(_FORMULA) & ~text.str.fullmatch(_SIGNED_NUMBER)
    return text.mask(runs, "'" + text) if runs.any() else text


def _show(markup: str, text: str, **metadata: Any) -> None:
    # These classes stop JupyterLab from typesetting "$5 off $20" as a formula.
    wrapped = f'<div class="tex2jax_ignore mathjax_ignore">{markup}</div>'
    display({"text/html": wrapped, "text/plain": text}, raw=True, metadata=metadata)
