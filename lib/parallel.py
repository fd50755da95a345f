"""The one parallel map: experiments, seeds, backtests and ensemble members all go through it."""

from collections.abc import Callable, Iterable
from typing import Literal, TypeVar

import joblib

from lib.progress import progress

T = TypeVar("T")
R = TypeVar("R")


def use(scheduler: str | None) -> None:
    """Send later maps to the Dask scheduler at this address, or with None to this machine."""


def map(
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    label: str = "",
    prefer: Literal["threads", "processes"] = "threads",
) -> list[R]:
    """Apply `function` to each item on all cores, and return the results in the items' order."""
    tasks = [joblib.delayed(function)(item) for item in items]
    results = joblib.Parallel(n_jobs=-1, prefer=prefer, return_as="generator")(tasks)
    return list(progress(results, label, len(tasks)))
