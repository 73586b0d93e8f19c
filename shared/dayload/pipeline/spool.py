"""A stream that is kept until it is known what to do with it. A function's disk is its memory,
so a large one goes to the work bucket."""

import io
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import BinaryIO, Self

from dayload.core.deadline import Deadline
from dayload.core.errors import DayloadError
from dayload.core.paths import Day
from dayload.formats.contract import Input
from dayload.gcp.storage import Bucket, Gone, Stored


class Spool:
    """A `Scratch` for the formats, or a draft of a file whose name is not yet known."""

    def __init__(
        self,
        work: Bucket,
        day: Day,
        deadline: Deadline | None = None,
        metadata: Mapping[str, str] | None = None,
    ) -> None:
        self._work, self._day, self._deadline, self._metadata = work, day, deadline, metadata
        self._kept: bytes | Stored = b""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._discard()

    @contextmanager
    def create(self) -> Iterator[BinaryIO]:
        self._discard()
        name = self._day.scratch(uuid.uuid4().hex)
        small: list[bytes] = []
        with self._work.create(name, metadata=self._metadata, if_small=small.append) as sink:
            yield sink
        kept = small[0] if small else self._work.stat(name)
        if kept is None:
            raise Gone(f"{self._work.uri(name)} was deleted while in use.")
        self._kept = kept

    def input(self, name: str) -> Input:
        kept = self._kept
        if isinstance(kept, bytes):
            return Input(name, len(kept), lambda: io.BytesIO(kept))
        return replace(self._work.input(kept, self._deadline), name=name)

    def publish(self, bucket: Bucket, name: str) -> None:
        """Create an object with what was written. Raises `Conflict` if there is one."""
        if isinstance(self._kept, bytes):
            bucket.write(name, self._kept, metadata=self._metadata)
        else:
            self._work.copy(self._kept, bucket, name)

    def _discard(self) -> None:
        kept, self._kept = self._kept, b""
        if not isinstance(kept, bytes):
            with suppress(DayloadError):  # The sweeper prunes what is left behind.
                self._work.delete(kept)
