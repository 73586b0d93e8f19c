"""A file's bytes: opened, decompressed within the limits, and decoded."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO, Self

import pyarrow as pa

from dayload.core.errors import DayloadError
from dayload.formats import limits
from dayload.formats.contract import Input
from dayload.formats.faults import BadFile

BLOCK = limits.MIB
_GZIP = b"\x1f\x8b"


class _Watched(io.RawIOBase):
    """Remembers a failure of the stream itself, which libraries report as a damaged file."""

    def __init__(self, stream: BinaryIO, size: int) -> None:
        self._stream = stream
        self._size = size
        self.failure: BaseException | None = None

    def _call(self, method: Callable[..., Any], *arguments: int) -> Any:
        try:
            return method(*arguments)
        except BaseException as error:
            self.failure = self.failure or error
            raise

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return int(self._call(self._stream.tell))

    def seek(self, offset: int, whence: int = 0) -> int:
        # A damaged file asks for impossible places, and that is no failure of the stream.
        position = offset + (self._size if whence == 2 else self.tell() if whence else 0)
        if position < 0:
            raise OSError("it points before its own start")
        self._call(self._stream.seek, min(position, self._size))
        return position

    def read(self, size: int = -1) -> bytes:
        size = self._size if size is None or size < 0 else min(size, self._size)
        data: bytes = self._call(self._stream.read, size)
        while 0 < len(data) < size and (more := self._call(self._stream.read, size - len(data))):
            data += more
        return data

    def readinto(self, buffer: Any) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def opened(file: Input, kind: str) -> Iterator[Any]:
    """The stored bytes. In the block, whatever a library raises means that the file is damaged."""
    with file.open() as stream:
        watched = _Watched(stream, file.size)
        try:
            yield watched
        except Exception as error:
            if watched.failure:
                raise watched.failure from watched.failure.__cause__
            if isinstance(error, BadFile | DayloadError | ImportError):
                raise
            raise damaged(kind, error) from error
        except BaseException as error:
            if type(error).__name__ == "PanicException":
                raise damaged(kind, error) from error
            raise
        if watched.failure:
            raise watched.failure


def damaged(kind: str, error: BaseException) -> BadFile:
    if isinstance(error, MemoryError):
        return BadFile(f"it is damaged, or needs more memory than there is to read as {kind}.")
    reason = (str(error).splitlines() or [type(error).__name__])[0][:100]
    return BadFile(
        f"it is cut off, damaged or not {kind} ({ascii(reason)[1:-1]}). Export it again."
    )


def most_bytes(file: Input) -> int:
    """How far this file may expand."""
    return min(limits.FILE_BYTES, max(limits.FREE_EXPANSION, file.size * limits.EXPANSION))


def too_expanded(most: int) -> BadFile:
    return BadFile(
        f"it expands to over {limits.size_text(most)}, the limit for such a "
        "file. Send it in parts, or less compressed."
    )


def check_count(counted: int, read: int) -> None:
    """The libraries stop at a damaged count without a word, and leave out the other rows."""
    if counted != read:
        raise ValueError(f"its footer counts {counted:,} rows, but {read:,} could be read")


def joined() -> BadFile:
    return BadFile("it is several files joined end to end. Send them as the parts of a manifest.")


def check_values(rows: int, columns: int) -> None:
    if rows * max(columns, 1) > limits.VALUES:
        raise BadFile(f"it has over {limits.VALUES:,} values to convert. Send it in parts.")


def whole(stream: Any, file: Input) -> Any:
    """A binary format needs to seek, so a gzip-encoded one is decompressed into memory."""
    if not file.gzipped:
        return stream
    data = gzip.GzipFile(fileobj=stream, mode="rb").read(limits.BLOCK_BYTES + 1)
    if len(data) > limits.BLOCK_BYTES:
        raise BadFile(
            f"it is stored with Content-Encoding: gzip and is over "
            f"{limits.size_text(limits.BLOCK_BYTES)}. Upload it without that encoding."
        )
    return io.BytesIO(data)


def count_lines(data: bytes) -> int:
    feeds = len(data) - len(data.replace(b"\n", b""))  # Three times as quick as `count`.
    returns = data.count(b"\r") if b"\r" in data else 0
    if not returns or (returns == feeds and data.endswith(b"\r\n")):
        return feeds
    return feeds + returns - data.count(b"\r\n")


class Text:
    """A text file as UTF-8 with no byte-order mark. UTF-8 itself is checked by the parsers."""

    def __init__(self, stream: Any, encoding: str = "utf-8", file: Input | None = None) -> None:
        self._stream = stream
        self._file = file
        self._encoding = encoding
        is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
        self._decoder = None if is_utf8 else codecs.getincrementaldecoder(encoding)()
        self._count = 0
        self._lines = 0

    @classmethod
    def of(cls, data: bytes) -> Self:
        return cls(io.BytesIO(data))

    @classmethod
    def unpacked(cls, stream: Any, file: Input, codec: str | None, encoding: str) -> Self:
        if file.gzipped:
            stream = gzip.GzipFile(fileobj=stream, mode="rb")
            if codec == "gzip" and not stream.peek(2).startswith(_GZIP):
                codec = None  # The name and the encoding tell of the same compression.
        if codec == "gzip":
            stream = gzip.GzipFile(fileobj=stream, mode="rb")
        elif codec:
            stream = pa.CompressedInputStream(pa.PythonFile(stream, "r"), codec)
        return cls(stream, encoding, file)

    def read(self, size: int) -> bytes:
        try:
            data: bytes = self._stream.read(size)
        except (EOFError, zlib.error) as error:
            raise damaged("gzip", error) from error
        at_start = not self._count
        self._count += len(data)
        if self._file and self._count > most_bytes(self._file):
            raise too_expanded(most_bytes(self._file))
        if self._decoder:
            if at_start and data.startswith(codecs.BOM_UTF8):
                problem = f"the text is UTF-8, not {self._encoding}. Correct `csv.encoding`."
                raise BadFile(problem, "line 1")
            data = self._decoded(self._decoder, data)
        elif at_start and (data.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in data[:2]):
            raise BadFile("the text is not UTF-8. Set `csv.encoding`, such as utf-16.", "line 1")
        return data.removeprefix(codecs.BOM_UTF8) if at_start else data

    def _decoded(self, decoder: codecs.IncrementalDecoder, data: bytes) -> bytes:
        try:
            text = decoder.decode(data, final=not data)
            self._lines += text.count("\n")
            return text.encode() if text or not data else self.read(BLOCK)
        except UnicodeError as error:
            line = self._lines + data[: getattr(error, "start", 0)].count(b"\n") + 1
            problem = f"the text is not {self._encoding}. Correct `csv.encoding`."
            raise BadFile(problem, f"line {line}") from None
