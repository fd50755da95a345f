"""A progress line that shows while work runs in a notebook and is gone afterwards."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

T = TypeVar("T")
SECONDS_BETWEEN_UPDATES = 0.5


def progress(items: Iterable[T], label: str, total: int | None = None) -> Iterator[T]:
    """Yield the items, showing how far along they are. Silent outside a notebook.

    Args:
        items: The steps of the work.
        label: What the line calls it. Without one, nothing is shown.
        total: The number of items, if they have no length.
    """
    if not label or not _in_notebook():
        yield from items
        return
    from IPython import get_ipython
    from IPython.display import display
    from tqdm import tqdm

    total = len(items) if isinstance(items, Sized) else total
    start = time.monotonic()

    def line(done: int) -> dict[str, str]:
        meter = tqdm.format_meter(done, total, time.monotonic() - start, 80, label, unit="")
        return {"text/plain": meter}

    handle, shown = display(line(0), raw=True, display_id=True), start
    try:
        for done, item in enumerate(items, 1):
            yield item
            if time.monotonic() - shown > SECONDS_BETWEEN_UPDATES:
                handle.update(line(done), raw=True)
                shown = time.monotonic()
    finally:
        # display() drops an empty bundle, so blank the line through the publisher.
        transient = {"display_id": handle.display_id}
        get_ipython().display_pub.publish({}, transient=transient, update=True)


def _in_notebook() -> bool:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return hasattr(shell, "kernel") and threading.current_thread() is threading.main_thread()
