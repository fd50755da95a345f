"""The `choicelab` command."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from lib.errors import InputError
from lib.reports.catalogue import copy_notebooks, find_notebooks, read_notebook, title
from lib.reports.parameters import assign, read_parameter_file, read_parameters


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        return options.command(options) or 0
    except (InputError, OSError) as error:
        print(f"choicelab: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("choicelab: interrupted.", file=sys.stderr)
        return 130


def _run(options: argparse.Namespace) -> int:
    paths = find_notebooks(options.notebooks)
    given = {name: value for file in options.f for name, value in read_parameter_file(file).items()}
    values = assign(given | dict(options.p), [read_parameters(read_notebook(p)) for p in paths])

    # Imported late, so that a mistyped parameter is refused at once.
    from lib.reports.execution import RunError
    from lib.reports.runs import new_run_folder, run

    out, failed = options.out or new_run_folder(), False
    for path, ours in zip(paths, values, strict=True):
        print(f"Running {path.stem}", flush=True)
        try:
            print(f"  {run(path, ours, out)}", flush=True)
        except RunError as error:
            print(f"choicelab: {path.stem} failed. {error}", file=sys.stderr, flush=True)
            failed = True
    if not options.out and not any(out.iterdir()):
        out.rmdir()
    return int(failed)


def _list(options: argparse.Namespace) -> None:
    for path in find_notebooks(options.notebooks):
        notebook = read_notebook(path)
        print(f"{path.stem}: {title(notebook)}")
        for parameter in read_parameters(notebook).values():
            print(f"  {f'{parameter.name} = {parameter.default!r}':<34}  {parameter.meaning}")
        print()


def _copy(options: argparse.Namespace) -> None:
    copy_notebooks(options.folder)
    print(f"Copied the notebooks to {options.folder}")


def _publish(options: argparse.Namespace) -> None:
    from lib.reports.publishing import publish, store_outputs

    if options.store_outputs:
        store_outputs(options.run)
    print(publish(options.run, Path("reports"), options.data_set, options.credit))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("choicelab", description="Run the notebooks as reports.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    named = argparse.ArgumentParser(add_help=False)
    named.add_argument(
        "notebooks", nargs="*", metavar="NOTEBOOK", help="number, name or path (default: all)"
    )

    run = commands.add_parser("run", parents=[named], help="run notebooks and write their reports")
    run.add_argument(
        "-p",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter",
    )
    run.add_argument(
        "-f", type=Path, action="append", default=[], metavar="FILE.yaml", help="read parameters"
    )
    run.add_argument(
        "--out", type=Path, metavar="DIR", help="default: a new folder under reports/runs/"
    )
    run.set_defaults(command=_run)

    listing = commands.add_parser(
        "list", parents=[named], help="show notebooks and their parameters"
    )
    listing.set_defaults(command=_list)

    copy = commands.add_parser("copy", help="copy the notebooks out for editing")
    copy.add_argument("folder", type=Path, nargs="?", default=Path("notebooks"), metavar="DIR")
    copy.set_defaults(command=_copy)

    publish = commands.add_parser("publish", help="add a run's reports to reports/ and index them")
    publish.add_argument("run", type=Path, metavar="DIR", help="the folder that `run` wrote")
    publish.add_argument("--data-set", default="", metavar="NAME", help="for a run on outside data")
    publish.add_argument(
        "--store-outputs", action="store_true", help="also update the notebooks' outputs"
    )
    publish.add_argument("--credit", default="", metavar="TEXT", help="whose data it is")
    publish.set_defaults(command=_publish)
    return parser
