"""Shift+Tab on anything that a study exports explains each of its arguments."""

import importlib
import inspect
import pkgutil
import re

import pytest

import lib

SHARED = ["errors", "intervals", "notebook", "parallel", "plots", "progress"]
NAMED_IN_THE_MANUAL = (".plots", ".public_goods", ".training", ".value")


def public_modules():
    for found in pkgutil.walk_packages(lib.__path__, "lib."):
        is_door = (
            found.ispkg or found.name.endswith(NAMED_IN_THE_MANUAL) or found.name[4:] in SHARED
        )
        if is_door and "._" not in found.name:
            yield found.name


def ours(namespace):
    for name, value in vars(namespace).items():
        value = getattr(value, "py_func", getattr(value, "__func__", value))
        is_ours = str(getattr(value, "__module__", "")).startswith("lib.")
        if is_ours and name[0] != "_" and (inspect.isfunction(value) or inspect.isclass(value)):
            yield value


def unexplained(definition):
    """The arguments that its help leaves out. A class may leave some to the classes above it."""
    owners = definition.__mro__ if inspect.isclass(definition) else []
    written = [owner for owner in owners if owner.__module__.startswith("lib.")]
    sources = [definition, *written, *(owner.__init__ for owner in written)]
    texts = [inspect.getdoc(source) or "" for source in sources]
    if not texts[0] or texts[0].startswith(f"{definition.__name__}("):  # dataclass makes those up
        return ["everything"]
    if owners and not getattr(definition.__init__, "__module__", "").startswith("lib."):
        return []  # its arguments are another library's, or it has none
    arguments = set(inspect.signature(definition).parameters) - {"self", "cls"}
    words = set(re.findall(r"\w+", " ".join(texts)))
    return sorted(name for name in arguments - words if name[0] != "_")


@pytest.mark.parametrize("module", list(public_modules()))
def test_help_names_every_argument(module):
    definitions = list(ours(importlib.import_module(module)))
    definitions += [
        method for owner in definitions if inspect.isclass(owner) for method in ours(owner)
    ]
    gaps = {definition.__qualname__: unexplained(definition) for definition in definitions}
    assert {name: missing for name, missing in gaps.items() if missing} == {}
