"""Threads for work that mostly waits."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager


@contextmanager
def threads(count: int) -> Iterator[ThreadPoolExecutor]:
    """Leaving the block waits for the work that is under way, and drops what has not begun."""
    pool = ThreadPoolExecutor(count, "dayload")
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
