"""Executed notebooks as self-contained HTML that fits a screen, a phone and a printed page."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import mistune
from bs4 import BeautifulSoup, Tag
from nbformat import NotebookNode
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from lib.reports.catalogue import has_tag, title
from lib.reports.parameters import read_parameters

_TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters["fit_tables"] = lambda markup: fit_tables(str(markup))
_TEMPLATES.filters["highlight"] = lambda code: highlight(code, PythonLexer(), HtmlFormatter())
_LAST_HEADING = re.compile(r"(^|\n)<h[23][^\n]*</h[23]>\s*$")
_MARKDOWN = mistune.create_markdown(escape=False, plugins=["table", "strikethrough"])
# How many characters fit across a phone, a tablet, and a desktop or A4; see style.css.
_ROOM = {"over-phone": 36, "over-tablet": 74, "over-page": 104}
_LONGEST_WORD = 18
_PADDING = 2


@dataclass
class _Block:
    """A passage of prose, or code cells up to and including one that shows something."""

    prose: str = ""
    code: str = ""
    outputs: list[NotebookNode] = field(default_factory=list)


def report_page(
    notebook: NotebookNode, published: bool = False, data_set: str = "", credit: str = ""
) -> str:
    """A report: findings, key figure and data first, then the study with its code folded.

    Args:
        notebook: The executed notebook of a run.
        published: Whether the page will stand among other reports, and not beside its tables.
        data_set: The name of the outside data that it ran on.
        credit: Whose data that is.
    """
    run = notebook.metadata["choicelab"]
    showing = [cell for cell in notebook.cells if cell.get("outputs")]
    lead = {
        "findings": [cell for cell in showing if has_tag(cell, "report-findings")],
        "figure": [cell for cell in showing if has_tag(cell, "report-figure")][:1],
        "data": [cell for cell in showing if has_tag(cell, "report-data")],
    }
    moved = [cell for cells in lead.values() for cell in cells]
    blocks = _blocks(notebook.cells, moved, published)
    headings = BeautifulSoup("".join(block.prose for block in blocks), "html.parser")("h2")
    return _TEMPLATES.get_template("report.html").render(
        title=title(notebook),
        data_set=data_set,
        published=published,
        credit=credit,
        opening=prose(notebook.cells[0].source.partition("\n")[2], published),
        lead={part: [o for cell in cells for o in cell.outputs] for part, cells in lead.items()},
        sections={heading["id"]: heading.text for heading in headings},
        blocks=blocks,
        parameters=read_parameters(notebook).values(),
        run=run,
        code_style=HtmlFormatter(style="friendly").get_style_defs(".highlight"),
    )


def index_page(folder: Path) -> str:
    """The question, headline finding and key figure of each report in `folder`, as one page."""
    studies: dict[str, list[dict[str, Any]]] = {}
    parts = {
        "title": "h1",
        "data_set": "#data-set",
        "finding": "#findings li",
        "figure": "#findings img",
    }
    for path in sorted(folder.glob("[0-9][0-9]_*.html"), key=lambda path: path.stem):
        page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
        found = {key: page.select_one(selector) for key, selector in parts.items()}
        studies.setdefault(path.stem.partition("-")[0], []).append({"file": path.name, **found})
    return _TEMPLATES.get_template("index.html").render(studies=studies)


def prose(markdown: str, published: bool) -> str:
    """The `markdown` as HTML. Only a `published` page has neighbouring files to link to."""
    page = BeautifulSoup(str(_MARKDOWN(markdown)), "html.parser")
    for heading in page("h2"):
        heading["id"] = re.sub(r"\W+", "-", heading.text).strip("-")
    for link in page("a", href=re.compile(r"^(?!\w+:|#)")):
        if published:
            link["href"] = re.sub(r"\.ipynb\b.*", ".html", str(link["href"]))
        else:
            link.unwrap()
    return fit_tables(str(page))


def fit_tables(markup: str) -> str:
    """The `markup` with each table marked by the room it needs, and each cell by its heading.

    Where there is less room, style.css lays a row out as a card, so that no column is cut off.
    """
    page = BeautifulSoup(markup, "html.parser")
    for table in page("table"):
        rows = [row(["th", "td"]) for row in table("tr")]
        for row in rows[1:]:
            for heading, cell in zip(rows[0], row, strict=False):
                cell["data-label"] = heading.text
        width = sum(_least_width(column) + _PADDING for column in zip(*rows, strict=False))
        table["class"] = " ".join(name for name, room in _ROOM.items() if width > room)
    return str(page)


def _blocks(cells: list[NotebookNode], moved: list[NotebookNode], published: bool) -> list[_Block]:
    """The page's body: all cells after the opening, without the outputs `moved` to the top."""
    blocks = [_Block()]
    for cell in cells[cells[0].cell_type == "markdown" :]:
        if cell.cell_type == "markdown":
            passage = prose(cell.source, published)
            if passage.startswith("<h2"):
                _drop_empty_section(blocks)
            blocks.append(_Block(prose=passage))
        elif cell.cell_type == "code":
            if any(has_tag(cell, tag) for tag in ("parameters", "injected-parameters", "check")):
                continue
            if not blocks[-1].code or blocks[-1].outputs:
                blocks.append(_Block())
            blocks[-1].code += cell.source + "\n\n"
            blocks[-1].outputs = [] if cell in moved else cell.outputs
    _drop_empty_section(blocks)
    return blocks


def _drop_empty_section(blocks: list[_Block]) -> None:
    """Drop the latest heading if nothing shows under it, as when its outputs lead the page."""
    latest = next((block for block in reversed(blocks) if block.prose or block.outputs), _Block())
    latest.prose = _LAST_HEADING.sub("", latest.prose)


def _least_width(column: tuple[Tag, ...]) -> int:
    """A column's longest word, once cells with very long ones may break anywhere."""
    longest = [max(map(_width, cell.text.split()), default=0) for cell in column]
    for cell, length in zip(column, longest, strict=True):
        if length > _LONGEST_WORD:
            cell["class"] = "breakable"
    return min(max(longest), _LONGEST_WORD)


def _width(word: str) -> int:
    """Capitals and the letters of other scripts can be twice as wide as a digit."""
    return sum(2 if letter.isupper() or not letter.isascii() else 1 for letter in word)
