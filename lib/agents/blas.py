"""Our matrices are tiny. Extra BLAS threads only slow them, and could change their rounding."""

import functools
from contextlib import AbstractContextManager
from typing import Any

from threadpoolctl import ThreadpoolController

_libraries = functools.cache(ThreadpoolController)  # finding them takes milliseconds


def one_blas_thread() -> AbstractContextManager[Any]:
    return _libraries().limit(limits=1, user_api="blas")
