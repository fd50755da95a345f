"""The one parallel map: experiments, seeds, backtests and ensemble members all go through it."""

import warnings
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Literal, TypeVar

import joblib

from lib.errors import InputError
from lib.progress import progress

T = TypeVar("T")
R = TypeVar("R")

_client: Any = None
# joblib replaces a worker that has grown by 300 MB, as one does by importing torch. No loss.
warnings.filterwarnings("ignore", "A worker stopped while some jobs were given to the executor")


def use(scheduler: str | None) -> None:
    """Send later maps to the Dask `scheduler` at this address, or with None to this machine."""
    global _client
    if _client is not None:
        _client.close()
        _client = None
    if scheduler is None:
        return
    try:
        import dask.config
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install choicelab's `dask` extra.") from None
    dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"})
    try:
        _client = Client(scheduler, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {scheduler!r}: {error}") from None


def map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    label: str = "",
    prefer: Literal["threads", "processes"] = "threads",
) -> list[R]:
    """Apply a function to each item on all cores, and return the results in the items' order.

    Args:
        function: Takes one item.
        items: The tasks.
        label: The name on the progress line; without one, none is shown.
        prefer: Threads suit compiled code, and processes suit work that stays in Python.
    """
    # Inputs travel inside each task. As arguments, joblib would scatter them to single workers,
    # and a lost worker would take the only copy with it.
    tasks = [joblib.delayed(partial(function, item))() for item in items]
    if _client is None:
        jobs = -1 if len(tasks) > 1 else 1
        pool = joblib.Parallel(jobs, prefer=prefer, return_as="generator")
    else:
        with joblib.parallel_config(backend="dask", client=_client):
            pool = joblib.Parallel(-1, batch_size=1, return_as="generator")
    # scikit-learn empties the warning filters for a moment as it fits. Two threads can leave them
    # empty, and it then complains of that at every step. So warnings wait until the end.
    with warnings.catch_warnings(record=True) as held:
        results = list(progress(pool(tasks), label, len(tasks)))
    seen: dict[Any, Any] = {}
    for warning in held:
        if "`sklearn.utils.parallel.delayed` should" not in str(warning.message):
            place = warning.filename, warning.lineno
            warnings.warn_explicit(warning.message, warning.category, *place, registry=seen)
    return results
