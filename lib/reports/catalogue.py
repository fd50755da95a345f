"""The notebooks that come with choicelab, in a checkout or an installed wheel."""

from pathlib import Path

import nbformat

from lib.errors import InputError, suggest

_PACKAGE = Path(__file__).parents[1]
_ROOT = _PACKAGE if (_PACKAGE / "notebooks").is_dir() else _PACKAGE.parent
FOLDER, MANUAL = _ROOT / "notebooks", _ROOT / "docs"


def find_notebooks(names: list[str]) -> list[Path]:
    """The paths of the notebooks with these `names`, numbers or paths; of all if none is named."""
    bundled = sorted(FOLDER.glob("*.ipynb"))
    return list(dict.fromkeys(_find(name, bundled) for name in names)) or bundled


def read_notebook(path: Path) -> nbformat.NotebookNode:
    """The notebook at `path`."""
    try:
        return nbformat.read(path, as_version=4)
    except (ValueError, nbformat.ValidationError):
        raise InputError(f"{path} is not a notebook.") from None


def title(notebook: nbformat.NotebookNode) -> str:
    """The `notebook`'s first heading."""
    return notebook.cells[0].source.partition("\n")[0].lstrip("# ")


def has_tag(cell: nbformat.NotebookNode, tag: str) -> bool:
    """Whether the `cell` carries this `tag`."""
    return tag in cell.metadata.get("tags", [])


def copy_notebooks(folder: Path) -> None:
    """Copy the notebooks into `folder` with the manual that they link to, never over a file."""
    copies = {folder / path.name: path for path in find_notebooks([])}
    copies |= {folder / "docs" / path.name: path for path in MANUAL.glob("*.*")}
    if taken := [copy for copy in copies if copy.exists()]:
        raise InputError(f"{taken[0]} already exists. Name another folder.")
    (folder / "docs").mkdir(parents=True, exist_ok=True)
    for copy, path in copies.items():
        relinked = path.read_bytes().replace(b"](../docs/", b"](docs/")
        copy.write_bytes(relinked.replace(b"](../notebooks/", b"](../"))


def _find(name: str, bundled: list[Path]) -> Path:
    if name.endswith(".ipynb") and Path(name).is_file():
        return Path(name)
    for path in bundled:
        if name in (path.name, path.stem) or name.zfill(2) == path.stem[:2]:
            return path
    raise InputError(f"There is no notebook {name!r}. {suggest(name, [p.stem for p in bundled])}")
