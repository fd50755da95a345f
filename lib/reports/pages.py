"""Executed notebooks as self-contained HTML pages, and an index of such pages."""

import re
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any

import jinja2
from bs4 import BeautifulSoup
from nbconvert.filters import markdown2html
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from lib.reports.catalogue import title
from lib.reports.parameters import read_parameters

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_NOTEBOOK_LINK = re.compile(r"\[([^\]]+)\]\((\d\d_\w+)\.ipynb\)")
_OTHER_LOCAL_LINK = re.compile(r"\[([^\]]+)\]\(\.\./[^)]+\)")


@dataclass
class Block:
    """A passage of prose, or code cells up to and including one that shows something."""

    prose: str = ""
    code: str = ""
    outputs: list[NotebookNode] = field(default_factory=list)


def report_page(
    notebook: NotebookNode, published: bool = False, data_set: str = "", credit: str = ""
) -> str:
    """The report: data, findings and key figure first, then the study with its code folded."""
    run = notebook.metadata["choicelab"]
    parameters = [
        {
            "declared": p,
            "value": _shown(run["parameters"].get(name, p.default), p.kind),
            "set": name in run["parameters"],
        }
        for name, p in read_parameters(notebook).items()
        if name not in ("output_dir", "scheduler")
    ]
    lead = {
        part: [
            output
            for cell in notebook.cells
            if _tagged(cell, f"report-{part}")
            for output in cell.outputs
        ]
        for part in ("data", "findings", "figure")
    }
    opening, *blocks = _blocks(notebook.cells, published)
    prose = BeautifulSoup("".join(block.prose for block in blocks), "html.parser")
    return _TEMPLATES.get_template("report.html").render(
        title=title(notebook),
        data_set=data_set,
        published=published,
        credit=credit,
        opening=opening,
        lead=lead,
        sections={heading["id"]: heading.text.removesuffix("¶") for heading in prose("h2")},
        blocks=blocks,
        parameters=parameters,
        versions=run["versions"],
        highlight=lambda code: highlight(code, PythonLexer(), HtmlFormatter()),
        code_style=HtmlFormatter(style="friendly").get_style_defs(".highlight"),
    )


def index_page(folder: Path) -> str:
    """Each report's question, headline finding and key figure, with its runs on outside data."""
    studies: dict[str, list[dict[str, Any]]] = {}
    for path in sorted(folder.glob("[0-9][0-9]_*.html"), key=lambda path: path.stem):
        page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
        name, _, data_set = path.stem.partition("-")
        parts = {"title": "h1", "finding": "#findings li", "figure": "#findings img"}
        found = {key: page.select_one(selector) for key, selector in parts.items()}
        studies.setdefault(name, []).append({"file": path.name, "data_set": data_set, **found})
    return _TEMPLATES.get_template("index.html").render(studies=studies)


def _blocks(cells: list[NotebookNode], published: bool) -> list[Block]:
    blocks = [Block()] if cells[0].cell_type != "markdown" else []
    for cell in cells:
        if cell.cell_type == "markdown":
            text = _NOTEBOOK_LINK.sub(r"[\1](\2.html)" if published else r"\1", cell.source)
            blocks.append(Block(prose=markdown2html(_OTHER_LOCAL_LINK.sub(r"\1", text))))
        elif _tagged(cell, "parameters"):
            _drop_heading(blocks, "Parameters")
        elif cell.cell_type == "code" and not _tagged(cell, "injected-parameters"):
            moved = _tagged(cell, "report-findings") and _drop_heading(blocks, "Findings")
            moved |= _tagged(cell, "report-data") and not any(block.prose for block in blocks[1:])
            if not blocks[-1].code or blocks[-1].outputs:
                blocks.append(Block())
            blocks[-1].code += cell.source + "\n\n"
            blocks[-1].outputs = [] if moved else cell.outputs
    return blocks


def _drop_heading(blocks: list[Block], heading: str) -> bool:
    """If the latest prose ends in this heading, drop it: the page shows that part elsewhere."""
    latest = next((block for block in reversed(blocks) if block.prose), Block())
    latest.prose, dropped = re.subn(rf'<h2 id="{heading}">.*</h2>\s*$', "", latest.prose)
    blocks[1:] = [block for block in blocks[1:] if block.prose or block.code]
    return bool(dropped)


def _tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def _shown(value: Any, kind: str) -> str:
    """Reports get passed on, so they name a file without its folder."""
    if isinstance(value, list | tuple):
        return ", ".join(map(str, value)) or "none"
    return PurePath(value).name if kind == "path" and value else str(value)
