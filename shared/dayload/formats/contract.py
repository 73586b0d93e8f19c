"""What callers hand to the conforming step, and what they get back."""

import datetime as dt
import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol, Self

from dayload.core.config import Source
from dayload.core.schema import Schema

OpenSink = Callable[[], AbstractContextManager[BinaryIO]]
"""Opens the output, which is write-only. Leaving the block by an exception discards it, so a
conversion that learns of a new column half-way can open it again and start over."""


@dataclass(frozen=True)
class Input:
    """A file that can be read more than once. Its name gives its format."""

    name: str
    size: int
    open: Callable[[], BinaryIO]
    """Returns a seekable stream. A `TryAgain` that it raises is never the file's fault."""
    gzipped: bool = False
    """Stored with `Content-Encoding: gzip`: the bytes are compressed, whatever the name says."""

    @classmethod
    def from_path(cls, path: Path) -> Self:
        return cls(path.name, path.stat().st_size, lambda: path.open("rb"))


class Positioned(io.RawIOBase):
    """The base of a seekable stream of known size. Its reads advance `position`."""

    def __init__(self, size: int) -> None:
        self.size, self.position = size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self.position = max(0, offset + (0, self.position, self.size)[whence])
        return self.position


class Scratch(Protocol):
    """Room outside memory for one stream that must be read twice."""

    def create(self) -> AbstractContextManager[BinaryIO]: ...

    def input(self, name: str) -> Input:
        """What was written, under a name that gives its format."""


@dataclass(frozen=True)
class Target:
    """What a delivery must become."""

    name: str
    source: Source
    schema: Schema | None
    """The known columns, declared or the table's. None means that all are to be inferred."""
    date: dt.date | None
    """The partition that every row must fall in. None means that there is no partition field."""
    advice: str = ""
    """What to tell a caller that has no `dayload.yaml`, in place of the settings to change."""


@dataclass(frozen=True)
class Converted:
    schema: Schema
    """The output's columns: the known ones in order, then any added, the partition field too."""
    rows: int
    notes: tuple[str, ...] = ()
    """What a user would want to know: columns skipped, added or missing."""
