"""The one Parquet writer, and reading Parquet."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from dayload.core.errors import DeliveryError
from dayload.formats import limits, streams
from dayload.formats.chunk import Chunk, no_rows, typed_chunk
from dayload.formats.contract import Input, Positioned
from dayload.formats.faults import BadFile

Footer = Callable[[], Mapping[str, str]]

CONFORMED = "dayload.conformed"
"""The footer key of a file that the conforming step wrote: its notes, and the renames made."""

_ROW_GROUP_BYTES = 16 * limits.MIB
_FOOTER_ENTRIES = 512
"""One for each column of each row group. The writer holds about 900 bytes for each."""
_BATCH_BYTES = 4 * limits.MIB
_FIRST_BATCH_ROWS = 128
_READ_AHEAD_BYTES = 64 * limits.MIB
_SHARE_BYTES = 2 * limits.MIB
"""Each read of a column may be a request, so a wide file is read further ahead."""
_REPEATS = {pa.string(): 4, pa.date32(): 4, pa.int64(): 16, pa.float64(): 16}
"""How often a sample's values must recur, on average, for a dictionary to cost no time."""


class _Outlet(io.RawIOBase):
    """Stands before the sink, since pyarrow ends even a failed file with a valid footer."""

    def __init__(self, sink: BinaryIO) -> None:
        self.sink: BinaryIO | None = sink

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self.sink is not None:
            self.sink.write(data)
        return len(data)


def write_parquet(
    batches: Iterable[pa.RecordBatch],
    arrow_schema: pa.Schema,
    sink: BinaryIO,
    footer: Footer | None = None,
    may_stop: bool = False,
) -> int:
    """Write Snappy Parquet and return the count of rows. After a failure there is no footer.

    With `may_stop`, the file ends when its footer grows large, and leaves the other batches.
    """
    outlet = _Outlet(sink)
    writer, rows, entries = None, 0, 0
    leaves = sum(_leaf_count(field.type) for field in arrow_schema)
    try:
        for group in _row_groups(batches, arrow_schema):
            writer = writer or _writer(outlet, group)
            if group.num_rows:
                writer.write_table(group, row_group_size=group.num_rows)
            rows += group.num_rows
            del group
            entries += leaves
            if may_stop and entries >= _FOOTER_ENTRIES:
                break
            # The footer's small, lasting allocations would otherwise pin ever more of the C heap.
            # Arrow's own allocators keep their pages apart, and would only fault them in again.
            pa.system_memory_pool().release_unused()
        assert writer
        if footer:
            writer.add_key_value_metadata(dict(footer()))
        writer.close()
    finally:
        outlet.sink = None
    return rows


def _leaf_count(kind: pa.DataType) -> int:
    return sum(_leaf_count(kind.field(n).type) for n in range(kind.num_fields)) or 1


def _row_groups(batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.Table]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        held.append(batch)
        size += min(batch.get_total_buffer_size(), _ROW_GROUP_BYTES) + 200 * batch.num_columns
        if size >= _ROW_GROUP_BYTES:
            yield pa.Table.from_batches(held, schema)
            held, size = [], 0
    yield pa.Table.from_batches(held, schema)


def _writer(outlet: _Outlet, sample: pa.Table) -> pq.ParquetWriter:
    """Statistics serve only to check partitions, and dictionaries pay only where values repeat."""
    dated = [f.name for f in sample.schema if pa.types.is_temporal(f.type)]
    columns = zip(sample.schema.names, sample[:1000].columns, strict=True)
    repeating = [path for name, values in columns for path in _repeating(name, values)]
    return pq.ParquetWriter(
        outlet,
        sample.schema,
        compression="snappy",
        data_page_version="1.0",  # The kind that every reader knows.
        use_dictionary=repeating,
        write_statistics=dated,
        write_batch_size=8192,
    )


def _repeating(path: str, values: pa.ChunkedArray) -> Iterator[str]:
    kind = values.type
    if pa.types.is_struct(kind):
        for field, member in zip(kind, values.flatten(), strict=True):
            yield from _repeating(f"{path}.{field.name}", member)
    elif pa.types.is_list(kind):
        yield from _repeating(f"{path}.list.element", pc.list_flatten(values))
    elif kind in _REPEATS and _REPEATS[kind] * len(values.unique()) < len(values):
        yield path


def open_parquet(stream: Any, metadata: Any = None, buffer_size: int = 0) -> pq.ParquetFile:
    # Read as nanoseconds, INT96 values past 2262 would wrap round.
    return pq.ParquetFile(
        stream,
        metadata=metadata,
        coerce_int96_timestamp_unit="us",
        pre_buffer=False,
        buffer_size=buffer_size,
        page_checksum_verification=True,
    )


def footer_of(file: pq.ParquetFile) -> dict[str, str]:
    pairs = (file.metadata.metadata or {}).items()
    footer = {key.decode(errors="replace"): value.decode(errors="replace") for key, value in pairs}
    footer.pop("ARROW:schema", None)
    return footer


def read_footer(input: Input) -> dict[str, str]:
    """The key-value metadata of a Parquet file."""
    try:
        with streams.opened(input, "Parquet") as stream:
            return footer_of(open_parquet(streams.whole(stream, input)))
    except BadFile as fault:
        raise DeliveryError(f"{input.name}: {fault}") from None


def empty_chunk(file: pq.ParquetFile) -> Chunk:
    """The file's columns, and what an earlier conversion left in its footer."""
    chunk = typed_chunk(no_rows(_schema(file)), 0)
    if earlier := footer_of(file).get(CONFORMED):
        facts = json.loads(earlier)
        notes = [str(note) for note in facts["notes"]]
        return replace(chunk, has_header=False, renamed=dict(facts["rename"]), notes=notes)
    return chunk


def _schema(file: pq.ParquetFile) -> pa.Schema:
    """INT96 holds instants, though Arrow gives them no zone."""
    leaves = (file.schema.column(n).physical_type for n in range(file.metadata.num_columns))

    def zoned(field: pa.Field) -> pa.Field:
        kind = field.type
        if pa.types.is_struct(kind):
            return field.with_type(pa.struct([zoned(child) for child in kind]))
        if pa.types.is_map(kind):
            return field.with_type(pa.map_(zoned(kind.key_field), zoned(kind.item_field)))
        if pa.types.is_list(kind):
            return field.with_type(pa.list_(zoned(kind.value_field)))
        return field.with_type(pa.timestamp("us", "UTC")) if next(leaves) == "INT96" else field

    schema = file.schema_arrow
    return pa.schema(map(zoned, schema)) if "int96 " in str(file.schema) else schema


class _Tracked(Positioned):
    """Knows how far a reader has got."""

    def __init__(self, stream: Any) -> None:
        super().__init__(stream.seek(0, io.SEEK_END))
        self._stream = stream
        self.furthest = 0

    def read(self, size: int = -1) -> bytes:
        self._stream.seek(self.position)
        data: bytes = self._stream.read(size)
        self.position += len(data)
        self.furthest = max(self.furthest, self.position)
        return data


def _check_alone(stream: _Tracked, footer_size: int) -> None:
    """Of joined files with one layout, only the first is read. The next lies past its rows."""
    end, rest = stream.size - footer_size - 8, b""
    for start in range(stream.seek(stream.furthest), end, streams.BLOCK):
        rest = rest[-8:] + stream.read(min(end - start, streams.BLOCK))
        if b"\0PAR1PAR1" in rest:
            raise streams.joined()


def read_parquet(stream: Any, source: Input) -> Iterator[Chunk]:
    file = open_parquet(stream := _Tracked(stream))
    stream.furthest = 0
    start = empty_chunk(file)
    groups = [file.metadata.row_group(number) for number in range(file.num_row_groups)]
    counted = sum(group.num_rows for group in groups)
    streams.check_values(counted, file.metadata.num_columns)
    expanded = sum(group.total_byte_size for group in groups)
    if expanded > streams.most_bytes(source):
        raise streams.too_expanded(streams.most_bytes(source))
    yield start
    columns = file.metadata.num_columns
    ahead = min(max(columns * _SHARE_BYTES, _READ_AHEAD_BYTES), 3 * _READ_AHEAD_BYTES)
    if any(group.total_byte_size * source.size > ahead * expanded for group in groups):
        # Row groups that are smaller, as stored, are read in one run.
        # These are read by turns, a share for each column.
        file = open_parquet(stream, file.metadata, max(ahead // columns, 64 * 1024))
    schema, rows = pa.schema(start.fields), 0
    for batch in _joined(_batches(file, groups)):
        chunk = typed_chunk(batch if batch.schema == schema else batch.cast(schema), rows)
        yield replace(start, arrays=chunk.arrays, rows=chunk.rows, place=chunk.place)
        rows += batch.num_rows
    _check_alone(stream, file.metadata.serialized_size)
    streams.check_count(counted, rows)
    streams.check_count(file.metadata.num_rows or rows, rows)  # Some writers leave it at zero.


def _batches(file: pq.ParquetFile, groups: list[pq.RowGroupMetaData]) -> Iterator[pa.RecordBatch]:
    for number, group in enumerate(groups):
        if not group.num_rows:
            continue
        width = max(group.total_byte_size // group.num_rows, 8 * group.num_columns, 1)
        for batch in file.iter_batches(_FIRST_BATCH_ROWS, [number], use_threads=False):
            # The footer's sizes are of encoded values, which may stand for far longer ones.
            width = max(width, batch.get_total_buffer_size() // max(batch.num_rows, 1))
            file.reader.set_batch_size(min(max(_BATCH_BYTES // width, 1), 32_768))
            batch.validate(full=True)
            yield batch


def _joined(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Streaming writers leave row groups too small to be worth a pass over each column."""
    held, size = [], 0
    for batch in batches:
        held.append(batch)
        size += batch.get_total_buffer_size() + 200 * batch.num_columns
        if size >= _BATCH_BYTES // 4:
            yield from _as_one(held)
            held, size = [], 0
    yield from _as_one(held)


def _as_one(batches: list[pa.RecordBatch]) -> list[pa.RecordBatch]:
    with suppress(pa.ArrowException):  # Their dictionaries may not fit one type of index.
        if len(batches) > 2:
            return [pa.concat_batches(batches)]
    return batches
