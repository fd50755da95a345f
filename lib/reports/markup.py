"""A notebook's Markdown and tables as HTML that fits a screen, a phone and a printed page."""

import re

import mistune
from bs4 import BeautifulSoup, Tag

_MARKDOWN = mistune.create_markdown(escape=False, plugins=["table", "strikethrough"])
# How many characters fit across a phone, a tablet, and a desktop or A4; see style.css.
_ROOM = {"over-phone": 36, "over-tablet": 74, "over-page": 104}
_LONGEST_WORD = 18
_PADDING = 2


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
