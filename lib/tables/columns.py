"""Which of a file's columns is meant."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from lib.errors import InputError, suggest


@dataclass(frozen=True)
class Column:
    """A column to read: the one `given` by name or position, or else one with a usual name.

    Of several columns with usual names, one in `prefer` wins (by default, the column's own key).
    `parameter` is the setting that messages tell the user to change.
    """

    kind: Literal["id", "label", "number", "count", "time", "auto"]
    given: str | int | None = None
    aliases: Sequence[str] = ()
    prefer: Sequence[str] | None = None
    parameter: str | None = None
    required: bool = True

    def spellings(self, key: str) -> set[str]:
        names = [key, *self.aliases, *(self.prefer or ())] if self.given is None else [self.given]
        return {plain(name) for name in names}

    def find(self, key: str, header: Sequence[str]) -> int | None:
        """The column's position in the header; None if it is optional and absent."""
        spellings = self.spellings(key)
        found = [i for i, name in enumerate(header) if plain(name) in spellings]
        if self.given is None:
            preferred = {plain(name) for name in ([key] if self.prefer is None else self.prefer)}
            found = [i for i in found if plain(header[i]) in preferred] or found
        else:
            found = [i for i in found if header[i] == self.given] or found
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
        if header[0] == "0":
            remedy = f"{advice} to a position from 0" if self.parameter else "Add one"
            raise InputError(f"No header names the {key} column. {remedy}.")
        listed = ", ".join(header[:30])
        raise InputError(f"No {key} column among: {listed}. {advice} to say which it is.")


def plain(name: object) -> str:
    """A name without its letter case, spacing and joining marks."""
    return re.sub(r"[\s_\-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())
