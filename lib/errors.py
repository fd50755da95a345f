"""The error for input that the user can fix."""

import difflib
from collections.abc import Iterable
from numbers import Real


class InputError(ValueError):
    """A parameter or file cannot be used. The message names the cause and what to change."""


def suggest(name: object, valid: Iterable[object], most: int = 12) -> str:
    """Say which of the valid names is nearest, and list the first few."""
    names = {str(option).casefold(): str(option) for option in valid}
    typed = str(name).casefold()
    begun = [option for option in names if typed and option.startswith(typed)]
    nearest = begun or difflib.get_close_matches(typed, names, n=1, cutoff=0.4)
    listed = ", ".join(list(names.values())[:most]) + (", …" if len(names) > most else "")
    guess = f"Did you mean {names[nearest[0]]!r}? " if nearest else ""
    return f"{guess}Choose from: {listed}."


def require_between(name: str, value: object, low: float, high: float) -> None:
    """Refuse a setting outside its stated limits."""
    if not isinstance(value, Real) or not low <= float(value) <= high:
        raise InputError(f"{name} must be between {low:,} and {high:,}, not {value!r}.")
