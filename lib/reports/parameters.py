"""A notebook's parameters, and values from the command line checked against them."""

import ast
import math
import re
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import nbformat
import yaml

from lib.errors import InputError, suggest
from lib.reports.catalogue import has_tag

_KINDS = {bool: "bool", int: "int", float: "float", str: "text"}
_DECLARED = re.compile(
    r"(path|text|id|column|bool|int|float|list(?: of (?:int|float|text|column))?): "
)
_TRUTH = {"true": True, "yes": True, "false": False, "no": False}
_EXPECTED = {"bool": "true or false", "int": "a whole number", "float": "a number"}


@dataclass(frozen=True)
class Parameter:
    """One line of a parameters cell: `name = default  # [kind: ]meaning`."""

    name: str
    default: Any
    kind: str
    meaning: str

    def parse(self, value: Any) -> Any:
        """The `value`, given as text or a list of texts, in this parameter's type."""
        if value in ("None", "none", "null", "~", "") and (
            self.default is None or "None" in self.meaning
        ):
            return None
        if not self.kind.startswith("list"):
            return self._one(value, self.kind)
        if isinstance(value, str):
            value = _load_yaml(value if value.lstrip().startswith("[") else f"[{value}]", self.name)
        if not isinstance(value, list):
            raise InputError(f"{self.name} must be a list, such as [a, b], not {value!r}.")
        return [
            self._one(item, self.kind.removeprefix("list").removeprefix(" of ")) for item in value
        ]

    def names_input(self, value: Any) -> bool:
        """Whether this `value` puts the reader's data in place of the notebook's own."""
        return self.kind == "path" and self.name != "output_dir" and value != self.default

    def shareable(self, value: Any) -> Any:
        """The `value` as a run records it. Runs get passed on, so folders and ids stay out."""
        if self.kind == "id" and value is not None:
            return "(hidden)"
        is_path = isinstance(value, str) and (self.kind == "path" or PurePath(value).is_absolute())
        return PurePath(value).name if is_path else value

    def _one(self, text: Any, kind: str) -> Any:
        if not isinstance(text, str):
            raise InputError(f"{self.name} takes a single value here, not {text!r}.")
        number = _number(text)
        if kind == "int" and number is not None and number == int(number):
            if self.name == "seed" and not 0 <= number < 2**32:
                raise InputError(f"seed must be between 0 and {2**32 - 1:,}, not {text}.")
            return int(number)
        if kind in ("float", "") and number is not None:
            return float(number) if kind or not text.isdecimal() else int(number)
        if kind == "bool" and text.lower() in _TRUTH:
            return _TRUTH[text.lower()]
        if kind in _EXPECTED:
            raise InputError(f"{self.name} must be {_EXPECTED[kind]}, not {text!r}.")
        return int(text) if kind == "column" and re.fullmatch("0|[1-9][0-9]*", text) else text


def read_parameters(notebook: nbformat.NotebookNode) -> dict[str, Parameter]:
    """The parameters that a `notebook` declares, by name."""
    source = "\n".join(cell.source for cell in notebook.cells if has_tag(cell, "parameters"))
    lines, parameters = source.encode().splitlines(), {}
    for statement in ast.parse(source).body:
        try:
            name, default = statement.targets[0].id, ast.literal_eval(statement.value)  # type: ignore[attr-defined]
        except (AttributeError, ValueError):
            line = ast.unparse(statement)
            raise InputError(
                f"A parameters cell holds only `name = literal`, not: {line}"
            ) from None
        rest = lines[(statement.end_lineno or 0) - 1][statement.end_col_offset :]
        comment = rest.decode().lstrip(" #")
        declared = _DECLARED.match(comment)
        kind = declared[1] if declared else _kind_of(default)
        parameters[name] = Parameter(
            name, default, kind, comment[declared.end() if declared else 0 :]
        )
    return parameters


def assign(given: dict[str, Any], declared: list[dict[str, Parameter]]) -> list[dict[str, Any]]:
    """The `given` values, typed, for each notebook's `declared` parameters. None may be unknown."""
    known = [name for parameters in declared for name in parameters]
    for name in given:
        if name not in known:
            raise InputError(f"There is no parameter {name!r}. {suggest(name, known, most=30)}")
    return [
        {n: ours[n].parse(value) for n, value in given.items() if n in ours} for ours in declared
    ]


def read_parameter_file(path: Path) -> dict[str, Any]:
    """The names and values, still as text, of the YAML file at `path`."""
    values = _load_yaml(path.read_bytes(), path.name) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path.name} must hold lines of the form `name: value`.")
    return values


def _load_yaml(text: str | bytes, subject: str) -> Any:
    """YAML with every scalar left as text, so that 007 and `no` reach their parameter intact."""
    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{subject} cannot be read: {' '.join(str(error).split())}") from None


def _kind_of(default: Any) -> str:
    if isinstance(default, list | tuple):
        return f"list of {_kind_of(default[0])}" if default else "list"
    return _KINDS.get(type(default), "")


def _number(text: str) -> float | None:
    try:
        number = float(
            text.replace(",", "") if re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text) else text
        )
    except ValueError:
        return None
    return number if math.isfinite(number) else None
