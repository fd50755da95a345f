"""The `choicelab` command. Each subcommand imports only what it needs, to start quickly."""

import argparse
import gc
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from lib.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command with these `arguments`, or the process's own, and return its exit status."""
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
    from lib.reports.kernel import Kernel

    gc.set_threshold(100_000)  # this process does little but import
    with ExitStack() as running:
        kernel = running.enter_context(Kernel())
        # These take a second to import, which the kernel spends on its own imports.
        from lib.reports.runs import RunError, new_run_folder, run

        jobs = _jobs(options)
        out, failed = options.out or new_run_folder(), False
        for number, (path, values) in enumerate(jobs):
            if number:
                running.close()
                kernel = running.enter_context(Kernel())
            print(f"Running {path.stem}", flush=True)
            try:
                print(f"  {run(path, values, out, kernel)}", flush=True)
            except RunError as error:
                print(f"choicelab: {path.stem} failed. {error}", file=sys.stderr, flush=True)
                failed = True
    if not options.out and not any(out.iterdir()):
        out.rmdir()
    return int(failed)


def _jobs(options: argparse.Namespace) -> list[tuple[Path, dict[str, Any]]]:
    """Each notebook to run, with its checked parameters."""
    from lib.reports.catalogue import find_notebooks, read_notebook
    from lib.reports.parameters import assign, read_parameter_file, read_parameters

    paths = find_notebooks(options.notebooks)
    given = {name: value for file in options.f for name, value in read_parameter_file(file).items()}
    values = assign(given | dict(options.p), [read_parameters(read_notebook(p)) for p in paths])
    return list(zip(paths, values, strict=True))


def _list(options: argparse.Namespace) -> None:
    from lib.reports.catalogue import find_notebooks, read_notebook, title
    from lib.reports.parameters import read_parameters

    for path in find_notebooks(options.notebooks):
        notebook = read_notebook(path)
        print(f"{path.stem}: {title(notebook)}")
        for parameter in read_parameters(notebook).values():
            print(f"  {f'{parameter.name} = {parameter.default!r}':<34}  {parameter.meaning}")
        print()


def _copy(options: argparse.Namespace) -> None:
    from lib.reports.catalogue import copy_notebooks

    copy_notebooks(options.folder)
    print(f"Copied the notebooks and their manual to {options.folder}")


def _publish(options: argparse.Namespace) -> None:
    from lib.reports.publishing import publish, store_outputs

    if options.store_outputs:
        store_outputs(options.run)
    print(publish(options.run, Path("reports"), options.data_set, options.title, options.credit))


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
    publish.add_argument("--title", default="", metavar="TEXT", help="the data set's full name")
    publish.add_argument("--credit", default="", metavar="TEXT", help="whose data it is")
    publish.set_defaults(command=_publish)
    return parser
