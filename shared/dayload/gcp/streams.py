"""Large objects as files, read and written a chunk at a time."""

import io
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from google.cloud.storage.exceptions import DataCorruption, InvalidResponse

from dayload.core.errors import TryAgain
from dayload.formats.contract import Positioned
from dayload.gcp.errors import calling, from_status

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, WriteableBuffer

CHUNK = 8 * 2**20
"""Bytes in one request of a large upload or download."""

_TAIL = 2**18


@contextmanager
def transferring(what: str) -> Iterator[None]:
    """`calling`, and the errors that only uploads and downloads raise."""
    with calling(what):
        try:
            yield
        except InvalidResponse as error:
            raise from_status(what, error.response.status_code, error.response.text) from error
        except DataCorruption as error:
            raise TryAgain(f"{what} failed: the checksums differ") from error


class Download(Positioned):
    """Ranged reads, a chunk at a time. A read near the end brings the whole tail with it, so a
    footer costs one request whatever the object's size. A reader that has jumped is likely to
    jump again, so it gets little more than it asks for, and more each time that it goes on.

    A reader that has gone straight through a chunk gets the rest from `follow`, in one request
    that keeps arriving while the reader works. If that ends early, `fetch` takes over.
    """

    def __init__(
        self,
        fetch: Callable[[int, int], bytes],
        follow: Callable[[int], Generator[bytes, None, None]],
        size: int,
    ) -> None:
        super().__init__(size)
        self._fetch, self._follow = fetch, follow
        self._start = self._straight = 0
        self._chunk = memoryview(b"")
        self._following: Generator[bytes, None, None] | None = None

    def close(self) -> None:
        self._stop_following()
        super().close()

    def readinto(self, buffer: "WriteableBuffer") -> int:
        if self.position >= self.size:
            return 0
        view = memoryview(buffer).cast("B")
        if not self._start <= self.position < self._start + len(self._chunk):
            self._refill(len(view))
        data = self._chunk[self.position - self._start :][: len(view)]
        view[: len(data)] = data
        self.position += len(data)
        self._straight += len(data)
        return len(data)

    def _refill(self, wanted: int) -> None:
        start, goes_on = self.position, self.position == self._start + len(self._chunk)
        length = CHUNK if start < _TAIL else wanted + _TAIL + 2 * len(self._chunk) * goes_on
        self._chunk, piece = memoryview(b""), b""
        if goes_on and self._straight >= CHUNK:
            self._following = self._following or self._follow(start)
            piece = next(self._following, b"")
        if not piece:
            self._stop_following()
            start, self._straight = max(0, min(start, self.size - _TAIL)), 0
            piece = self._fetch(start, min(start + min(length, CHUNK), self.size))
        self._start, self._chunk = start, memoryview(piece)

    def _stop_following(self) -> None:
        if self._following:
            self._following.close()
        self._following = None


class Upload(io.RawIOBase):
    """Keeps a small object for one request. Sends each chunk of a large one while the next is
    being written, since a function is billed for its waiting too.

    Closing it does not finish the upload: writers close their sinks even after an error, and
    the part that they leave behind would look like a whole file.
    """

    def __init__(
        self, uri: str, start: Callable[[Any], tuple[Any, Any]], timeout: float, sender: Executor
    ) -> None:
        """`start` opens a resumable upload of a stream, and gives it with its session."""
        self._what, self._start, self._timeout = f"Writing {uri}", start, timeout
        self._sender = sender
        self._buffer, self._spare = _empty_chunk(), _empty_chunk()
        self._position = 0
        self._outbox = _Outbox()
        self._upload: tuple[Any, Any] | None = None
        self._sending: Future[None] | None = None

    def writable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def write(self, data: "ReadableBuffer") -> int:
        view = rest = memoryview(data).cast("B")
        while rest:
            rest = rest[self._buffer.write(rest[: CHUNK - self._buffer.tell()]) :]
            if self._buffer.tell() == CHUNK:
                self._hand_over()
                self._sending = self._sender.submit(self._send, is_last=False)
        self._position += len(view)
        return len(view)

    def finish(self, write_whole: Callable[[bytes], object]) -> None:
        self._hand_over()
        if self._upload is None:
            write_whole(self._outbox.read())
        else:
            self._send(is_last=True)  # A short chunk, even an empty one, ends the object.

    def abandon(self) -> None:
        with suppress(Exception):
            self._wait()
        if self._upload is not None:
            upload, session = self._upload
            with suppress(Exception):  # An upload that is never finished expires.
                session.delete(upload.resumable_url, timeout=self._timeout)

    def _wait(self) -> None:
        if self._sending:
            self._sending.result()

    def _hand_over(self) -> None:
        self._wait()
        self._buffer.truncate()
        self._outbox.chunk = self._buffer.getvalue()
        # Fresh pages are slow. Were the last chunk still in use, `BytesIO` would copy it first.
        self._buffer, self._spare = self._spare, self._buffer
        self._buffer.seek(0)

    def _send(self, is_last: bool) -> None:
        with transferring(self._what):
            self._upload = upload, session = self._upload or self._start(self._outbox)
            upload.transmit_next_chunk(session, timeout=self._timeout)
        if not (upload.finished if is_last else upload.bytes_uploaded == self._outbox.tell()):
            raise TryAgain(f"{self._what} failed: the service kept only part of a chunk")


def _empty_chunk() -> io.BytesIO:
    """Its pages take memory only once written. One that grew would leave holes in the heap."""
    return io.BytesIO(bytes(CHUNK))


class _Outbox:
    """The stream that the client reads each chunk from. Its own writer would copy the chunk."""

    chunk, _sent = b"", 0

    def tell(self) -> int:
        return self._sent

    def read(self, _size: int = -1) -> bytes:
        data, self.chunk = self.chunk, b""
        self._sent += len(data)
        return data


class Received(io.RawIOBase):
    """Keeps the one piece that it is given, where `BytesIO` would hold a second copy."""

    data = b""

    def write(self, data: "ReadableBuffer") -> int:
        self.data += data
        return memoryview(data).nbytes
