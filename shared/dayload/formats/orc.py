"""ORC files, a stripe at a time."""

import io
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyarrow import orc

from dayload.formats import limits, streams
from dayload.formats.chunk import Chunk, no_rows, typed_chunk
from dayload.formats.contract import Positioned
from dayload.formats.faults import BadFile

_ROWS = 32_768
_BLOCK = 8 * limits.MIB


def read_orc(stream: Any) -> Iterator[Chunk]:
    stored = _Remembering(stream)
    file = orc.ORCFile(stored)
    streams.check_values(file.nrows, len(file.schema))
    _check_alone(file, stored)
    yield typed_chunk(no_rows(file.schema), 0)
    rows = 0
    for number in range(file.nstripes):
        stripe = _stripe(file, number)
        stored.forget()
        stripe.validate(full=True)
        for start in range(0, stripe.num_rows, _ROWS):
            yield typed_chunk(stripe.slice(start, _ROWS), rows + start)
        rows += stripe.num_rows
        del stripe
    streams.check_count(file.nrows, rows)


def _check_alone(file: orc.ORCFile, stream: Any) -> None:
    """The last of several joined files would describe the first, and leave out the others."""
    tail = file.stripe_statistics_length + file.file_footer_length + file.file_postscript_length
    # Writers differ on whether the content includes the three opening letters.
    if (before := file.file_length - 1 - tail - file.content_length - 3) > 0:
        stream.seek(before)
        if b"ORC" in stream.read(6):
            raise streams.joined()


def _stripe(file: orc.ORCFile, number: int) -> pa.RecordBatch:
    try:
        return file.read_stripe(number)
    except pa.ArrowInvalid as error:
        if "out of range for nanosecond" not in str(error):
            raise
        raise BadFile(
            "it has a timestamp outside the years 1678 to 2261, the limit for ORC. Send it as "
            "Parquet or Avro."
        ) from None


class _Remembering(Positioned):
    """Reads each block once. The library jumps about a stripe, and a jump may be a download."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        super().__init__(stream.seek(0, io.SEEK_END))
        self._blocks: dict[int, bytes] = {}

    def forget(self) -> None:
        """Keep only the furthest block that was read for a stripe, in which the next begins."""
        furthest = max(self._blocks.keys() - {self.size // _BLOCK}, default=self.size // _BLOCK)
        self._blocks = {n: block for n, block in self._blocks.items() if n >= furthest}

    def read(self, size: int = -1) -> bytes:
        start, parts = self.position, []
        self.position = stop = max(start, self.size if size < 0 else min(start + size, self.size))
        for number in range(start // _BLOCK, -(-stop // _BLOCK)):
            first = number * _BLOCK
            if number not in self._blocks:
                self._stream.seek(first)
                self._blocks[number] = self._stream.read(_BLOCK)
            parts.append(memoryview(self._blocks[number])[max(start - first, 0) : stop - first])
        return b"".join(parts)
