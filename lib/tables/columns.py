"""Which of a file's columns is meant."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lib.errors import InputError, suggest

ColumnName = str | int | None  # its name or position, or None to look for a usual name

_UNIT = re.compile(r"\s*[(\[][^%]*[)\]]$")  # as in "Revenue (USD)"


@dataclass(frozen=True)
class Column:
    """A column to read: the one `given`, or else one with a usual name.

    Args:
        kind: "id" is exact text, refused if digits were lost. "text" is exact text. "label" merges
            spellings. "number" has NaN for a blank, and "count" has 0. "time" is a date or an
            instant. "auto" is numbers or labels, whichever the column holds.
        given: The column's name or position, if the user chose one.
        aliases: Usual names, beside the column's own key. A file with several of them is refused.
        prefer: Names that win over `aliases`, best first. By default, the key.
        parameter: The setting that messages tell the user to change.
        required: Whether a file without the column is refused.
        fallback: Names to try when no other is there, best first.
        holding: Failing all names, take a column whose first cells are mostly these words.
        lenient: Read what is not a number, and a file of several that lacks the column, as blank.
        listed: Accept a list in each cell, such as GA4's items, and give a row for each entry.
    """

    kind: Literal["id", "text", "label", "number", "count", "time", "auto"]
    given: ColumnName = None
    aliases: Sequence[str] = ()
    prefer: Sequence[str] | None = None
    parameter: str | None = None
    required: bool = True
    fallback: Sequence[str] = ()
    holding: Sequence[str] = ()
    lenient: bool = False
    listed: bool = False

    def spellings(self, key: str) -> set[str]:
        """Every name that the column called `key` may have, in `plain` form."""
        return set().union(*self._ranks(key))

    def candidates(self, key: str, header: Sequence[str]) -> list[int]:
        """The positions in `header` of the best names there for the column called `key`."""
        if self.given in header:
            return [i for i, name in enumerate(header) if name == self.given]
        names = [plain(name) for name in header]
        without_units = [plain(_UNIT.sub("", name)) for name in header]
        for rank in self._ranks(key):
            for written in (names, without_units):
                if found := [i for i, name in enumerate(written) if name in rank]:
                    return found
        return []

    def find(self, key: str, header: Sequence[str]) -> int | None:
        """The position in `header` of the column called `key`; None if optional and absent."""
        found = self.candidates(key, header)
        if len(found) == 1:
            return found[0]
        advice = f"Set {self.parameter}" if self.parameter else "Rename a column"
        if found:
            listed = ", ".join(repr(header[i]) for i in found)
            raise InputError(f"Several columns could be the {key}: {listed}. {advice} to pick one.")
        if self.given is not None:
            if str(self.given).isdecimal() and int(self.given) < len(header):
                return int(self.given)
            raise InputError(f"There is no column {self.given!r}. {suggest(self.given, header)}")
        if not self.required:
            return None
        if header[:1] == ["0"]:
            remedy = f"{advice} to a position from 0" if self.parameter else "Add one"
            raise InputError(f"No header names the {key} column. {remedy}.")
        listed = ", ".join(header[:30])
        raise InputError(f"No {key} column among: {listed}. {advice} to say which it is.")

    def _ranks(self, key: str) -> list[set[str]]:
        """Sets of equally good names, best first."""
        if self.given is not None:
            return [{plain(self.given)}]
        preferred = [key] if self.prefer is None else self.prefer
        return [
            *({plain(name)} for name in preferred),
            {plain(name) for name in (key, *self.aliases)},
            *({plain(name)} for name in self.fallback),
        ]


def plain(name: object) -> str:
    """A `name` without its letter case, spacing and joining marks."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


# Tells whether files overlap, in a table with one row per person.
_PEOPLE = "user visitor customer person client member household contact subject patient participant"
PERSON = Column(
    "text",
    prefer=[*(f"{who}_id" for who in _PEOPLE.split()), "id", "uid", "user"],
    required=False,
    lenient=True,
)
