"""Threads that read, so that no silent server or endless query can outlast a deadline."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from typing import Generic, Self, TypeVar

from dayload.core.deadline import Deadline, OutOfTime

_Item = TypeVar("_Item")

_HANDFUL = 2**20
"""Bytes of small items worth a change of thread, which costs much of an HTTP request."""
_LINGER = 0.1
"""Seconds for which fewer than that may wait."""
_WAITING = 2 * _HANDFUL
"""What is read ahead. Each worker holds at most one more item, which keeps memory flat."""


class Stopped(BaseException):
    """Unwinds a worker whose results nobody wants any more."""


class _End:
    def __init__(self, error: BaseException | None) -> None:
        self.error = error


class Workers(Generic[_Item]):
    """Workers `put` items and one thread takes them. Leaving the block stops the workers."""

    def __init__(self) -> None:
        self._queue: deque[tuple[_Item | _End, int]] = deque()
        self._size = 0
        lock = threading.Lock()
        self._ready, self._room = threading.Condition(lock), threading.Condition(lock)
        self._stopped = threading.Event()
        self._running = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._stopped.set()
        with self._room:
            self._room.notify_all()

    def start(self, work: Callable[[], object]) -> None:
        def run() -> None:
            try:
                work()
                end = _End(None)
            except BaseException as error:
                end = _End(error)
            with self._ready:
                self._queue.append((end, 0))
                self._ready.notify()

        self._running += 1
        threading.Thread(target=run, name="dayload-source", daemon=True).start()

    def put(self, item: _Item, size: int = _HANDFUL) -> None:
        size = min(max(size, _HANDFUL // 100), _HANDFUL)
        with self._room:
            self._room.wait_for(lambda: self._size < _WAITING or self._stopped.is_set())
            self.sleep(0)
            self._queue.append((item, size))
            self._size += size
            if self._size >= _HANDFUL:
                self._ready.notify()

    def put_all(self, items: Iterable[_Item]) -> None:
        for item in items:
            self.put(item)

    def sleep(self, seconds: float) -> None:
        """Pause a worker, or end it if the block has been left."""
        if self._stopped.wait(seconds) if seconds > 0 else self._stopped.is_set():
            raise Stopped

    def take(self, deadline: Deadline) -> _Item | None:
        """The next item, or None when all workers have ended. Raises what a worker raised."""
        while self._running:
            with self._ready:
                while not self._queue and not deadline.passed:
                    self._ready.wait(min(deadline.remaining, _LINGER))
                if deadline.passed:
                    raise OutOfTime("Time ran out while reading the source.")
                item, size = self._queue.popleft()
                self._size -= size
                self._room.notify_all()
            if not isinstance(item, _End):
                return item
            self._running -= 1
            if item.error:
                raise item.error
        return None
