"""Short errors that show the reader's own line, for a slip in a world or in a function."""

import linecache
import re
import sysconfig
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba

from lib.agents.world import World
from lib.errors import InputError, suggest

_NOT_THE_READERS = (
    str(Path(__file__).parent),
    *(sysconfig.get_path(name) for name in ("stdlib", "purelib")),
)


def is_readers(file: str) -> bool:
    """Whether this file holds code of the reader's, and not of a library or the engine."""
    return not file.startswith(_NOT_THE_READERS)


def at_definition(function: Any, problem: str) -> InputError:
    """An error that shows where the function begins."""
    code = getattr(function, "__code__", None)
    if code is None:
        return InputError(f"In {function!r}: {problem}")
    line = code.co_firstlineno
    while linecache.getline(code.co_filename, line).lstrip().startswith("@"):
        line += 1
    return at_line(code.co_filename, line, f"{code.co_name}()", problem)


def at_fault(error: Exception, fields: tuple[str, ...] = ()) -> InputError | None:
    """An error that shows the reader's last line in this one's traceback, if there is one."""
    if isinstance(error, InputError):
        return error
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if is_readers(frame.filename)]
    if not own:
        return None
    problem = f"{type(error).__name__}: {error}"
    if misspelt := re.search(r"'record' object has no attribute '(\w+)'", problem):
        problem = f"Agents have no field {misspelt[1]!r}. {suggest(misspelt[1], fields)}"
    elif "read-only" in problem:
        problem = (
            "Only leave, arrive and prepare write to the board. Others may not change the board."
        )
    return at_line(own[-1].filename, own[-1].lineno or 0, f"{own[-1].name}()", problem)


def at_compiler(world: World, error: Exception) -> InputError:
    """The gist of numba's long message, for a slip that Python does not mind or never reached."""
    text, name = re.sub(r"\x1b\[[\d;]*m", "", str(error)), type(world).__name__
    lines = [line for line in text.splitlines() if line.strip() and "Failed in" not in line]
    gist = f"{type(error).__name__}: {lines[0].strip()[:200] if lines else ''}"
    if isinstance(error, numba.core.errors.NumbaError):
        gist = f"numba cannot compile this, as rules work on numbers and arrays only. {gist}"
    for file, line in re.findall(r'File "([^"]+)", line (\d+)', text):
        path = file if linecache.getline(file, int(line)) else str(Path(file).resolve())
        if is_readers(str(Path(path).resolve())):
            return at_line(path, int(line), name, gist)
    return InputError(f"In {name}: {gist}")


def at_line(file: str, line: int, where: str, problem: str) -> InputError:
    source = linecache.getline(file, line).strip()
    return InputError(f"In {where}, line {line} of {Path(file).name}:\n    {source}\n{problem}")


def call(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function of the reader's, and show their own line if it fails."""
    try:
        return function(*arguments)
    except Exception as error:
        problem = f"{type(error).__name__}: {error}"
        raise at_fault(error) or at_definition(function, problem) from None
