"""The error for input that the user can fix."""

import difflib
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any


class InputError(ValueError):
    """A parameter or file cannot be used. The message names the cause and what to change."""

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the traceback, which would bury the message."""
        return [f"{type(self).__name__}: {self}"]


def suggest(name: object, valid: Iterable[object], most: int = 12) -> str:
    """A sentence naming the `valid` name nearest to `name`, and listing up to `most` of them."""
    names = {str(option).casefold(): str(option) for option in valid}
    typed = str(name).casefold()
    begun = [option for option in names if typed and option.startswith(typed)]
    nearest = begun or difflib.get_close_matches(typed, names, n=1, cutoff=0.4)
    listed = ", ".join(list(names.values())[:most]) + (", …" if len(names) > most else "")
    guess = f"Did you mean {names[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from: {listed}."


def require_between(name: str, value: object, low: float, high: float) -> None:
    """Refuse the setting called `name` unless its `value` lies from `low` to `high`."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value!r}.")


def require_whole(name: str, value: object, low: int, high: int) -> None:
    """Refuse the setting called `name` unless its `value` is an integer from `low` to `high`."""
    require_between(name, value, low, high)
    if not isinstance(value, Integral):
        raise InputError(f"{name} must be a whole number, not {value!r}.")


def as_whole(name: str, value: Any, low: int, high: int) -> int:
    """`require_whole` for a `name`, `value`, `low` and `high`, with 1e6 turned into an int."""
    require_between(name, value, low, high)
    require_whole(name, value if value % 1 else int(value), low, high)
    return int(value)
