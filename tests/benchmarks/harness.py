"""What every benchmark reports, and the clock they share."""

import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

T = TypeVar("T")


class Race(NamedTuple):
    workload: str
    baseline: str
    seconds: float
    baseline_seconds: float
    target: float


def timed(work: Callable[[], T]) -> tuple[float, T]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result
