"""Make `np.random` and `random` obey a seed, for a world that draws from them and not from `rng`.

Python has one pair of these generators, and numba has another pair in each thread.
"""

import random
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from lib.compiling import cached_jit

_lock = threading.RLock()


@contextmanager
def in_python(seeds: list[int]) -> Iterator[None]:
    """Seed Python's generators for a while, and leave them as they were."""
    with _lock:
        numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
        np.random.seed(_one_number(seeds))  # noqa: NPY002
        random.seed(_one_number(seeds))
        try:
            yield
        finally:
            np.random.set_state(numpy_state)  # noqa: NPY002
            random.setstate(python_state)


def in_numba(seeds: list[int]) -> None:
    _seed_numba(_one_number(seeds))


def next_in_python() -> float:
    """A draw from both generators. If it is not the first after seeding, something else drew."""
    return np.random.random() + random.random()  # noqa: NPY002


next_in_numba = cached_jit()(next_in_python)


@cached_jit()
def _seed_numba(seed: int) -> None:
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed + 1)


def _one_number(seeds: list[int]) -> int:
    return int(np.random.SeedSequence(seeds).generate_state(1)[0])
