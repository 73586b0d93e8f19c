"""Settings for a process that is dayload's own: a function or the command, never a library."""

import atexit
import ctypes
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
"""glibc's numbers for `mallopt`."""


def tune() -> None:
    """Spend no time on memory that is about to be used again, or never."""
    atexit.register(gc.freeze)  # Or the interpreter searches everything for cycles as it ends.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Each block's buffers are reused, not returned to the system and faulted in again. A
        # transfer's larger ones are returned, so that they leave no holes in the heap.
        mallopt(_TRIM_THRESHOLD, 16 * 2**20)
        mallopt(_MMAP_THRESHOLD, 7 * 2**20)
        mallopt(_ARENA_MAX, 1)


def spare_memory() -> None:
    """Call before pyarrow is imported. Its default allocator keeps some 30 MiB more."""
    if sys.platform == "linux" and os.uname().machine == "x86_64":
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "jemalloc")


def leave_out_extras() -> None:
    """For a function that neither publishes nor runs a user's code.

    The libraries import these wherever they are installed, and manage without them.
    """
    stores = (f"pyarrow._{name}" for name in ("azurefs", "gcsfs", "hdfs", "s3fs"))
    for name in ("grpc", "opentelemetry", *stores):
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]


@contextmanager
def importing() -> Iterator[None]:
    """Importing makes a great many lasting objects and no garbage, so the collector sits it out.

    No later collection looks at what exists when the block ends, so use it only at a start.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
