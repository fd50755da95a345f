"""The notebooks that come with choicelab, in a checkout or an installed wheel."""

import shutil
from pathlib import Path

import nbformat

from lib.errors import InputError, suggest

_PACKAGE = Path(__file__).parents[1]
FOLDER = (
    _PACKAGE / "notebooks" if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent / "notebooks"
)


def find_notebooks(names: list[str]) -> list[Path]:
    """Notebooks by number, name or path; all of them if none is named."""
    bundled = sorted(FOLDER.glob("*.ipynb"))
    return list(dict.fromkeys(_find(name, bundled) for name in names)) or bundled


def read_notebook(path: Path) -> nbformat.NotebookNode:
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook.") from None


def title(notebook: nbformat.NotebookNode) -> str:
    return notebook.cells[0].source.partition("\n")[0].lstrip("# ")


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks out for editing, never over an edited copy."""
    notebooks = find_notebooks([])
    if taken := [path.name for path in notebooks if (folder / path.name).exists()]:
        raise InputError(f"{folder / taken[0]} already exists. Name another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    for path in notebooks:
        shutil.copyfile(path, folder / path.name)


def _find(name: str, bundled: list[Path]) -> Path:
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    for path in bundled:
        if name in (path.name, path.stem) or name.zfill(2) == path.stem[:2]:
            return path
    raise InputError(f"There is no notebook {name!r}. {suggest(name, [p.stem for p in bundled])}")
