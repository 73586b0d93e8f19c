"""Settings for a process that is dayload's own: a function or the command, never a library."""

import atexit
import ctypes
import gc
import importlib
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
"""glibc's numbers for `mallopt`."""
_ARROW_STORES = [f"pyarrow._{name}" for name in ("azurefs", "gcsfs", "hdfs", "s3fs")]
"""pyarrow's own clients for clouds, which its Parquet module would load. They take 10 MiB."""
_admitting = threading.Lock()


def tune() -> None:
    """Spend nothing on memory that is about to be used again, or on what is never used."""
    _leave_out(_ARROW_STORES)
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
    _leave_out(("grpc", "opentelemetry"))


def admit_user_code() -> None:
    """Call before a user's code or database driver runs. It may want what `tune` left out."""
    with _admitting:
        left_out = [name for name in _ARROW_STORES if sys.modules.get(name, name) is None]
        for name in left_out:
            del sys.modules[name]
        if left_out and "pyarrow.fs" in sys.modules:
            importlib.reload(sys.modules["pyarrow.fs"])


def _leave_out(modules: Iterable[str]) -> None:
    for name in modules:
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
