"""What a Parquet footer says of each column of each row group.

pyarrow shows the same, but aborts the process on an entry that is encrypted or damaged, or whose
statistics are too short for their type. The names and field numbers are those of `parquet.thrift`.
"""

import io
from types import SimpleNamespace
from typing import Any, BinaryIO

import pyarrow.parquet as pq
from thrift.protocol.TBase import TBase
from thrift.protocol.TCompactProtocol import TCompactProtocolAccelerated
from thrift.Thrift import TType
from thrift.transport.TTransport import TMemoryBuffer

_TYPES = (
    "BOOLEAN", "INT32", "INT64", "INT96", "FLOAT", "DOUBLE", "BYTE_ARRAY", "FIXED_LEN_BYTE_ARRAY",
)  # fmt: skip
_WIDTHS = {"INT32": 4, "INT64": 8}

Entries = list[list[Any]]
"""For each column, its entries in the row groups that have rows."""

_Kind = tuple[int, Any]
_I32, _I64, _BYTES = (TType.I32, None), (TType.I64, None), (TType.STRING, "BINARY")


def _list(element: _Kind) -> _Kind:
    return TType.LIST, (*element, False)


def _struct(**fields: tuple[int, _Kind]) -> _Kind:
    """A struct of which only these fields are read. One that the footer lacks is None."""
    by_number = {n: (n, kind, name, of, None) for name, (n, (kind, of)) in fields.items()}
    spec = tuple(map(by_number.get, range(max(by_number) + 1)))
    holder = type(
        "Struct", (SimpleNamespace, TBase), {"thrift_spec": spec, **dict.fromkeys(fields)}
    )
    return TType.STRUCT, [holder, spec]


_STATISTICS = _struct(
    max=(1, _BYTES),
    min=(2, _BYTES),
    null_count=(3, _I64),
    max_value=(5, _BYTES),
    min_value=(6, _BYTES),
)
_ENTRY = _struct(
    type=(1, _I32),
    encodings=(2, _list(_I32)),
    codec=(4, _I32),
    num_values=(5, _I64),
    total_compressed_size=(7, _I64),
    data_page_offset=(9, _I64),
    dictionary_page_offset=(11, _I64),
    statistics=(12, _STATISTICS),
    bloom_filter_offset=(14, _I64),
    bloom_filter_length=(15, _I32),
    size_statistics=(16, _struct(repetitions=(2, _list(_I64)), definitions=(3, _list(_I64)))),
)
_CHUNK = _struct(
    file_path=(1, _BYTES),
    meta_data=(3, _ENTRY),
    offset_index_offset=(4, _I64),
    offset_index_length=(5, _I32),
    column_index_offset=(6, _I64),
    column_index_length=(7, _I32),
    encrypted_metadata=(9, _BYTES),
)
_GROUP = _struct(columns=(1, _list(_CHUNK)), num_rows=(3, _I64))
_Footer, _ = _struct(row_groups=(4, _list(_GROUP)))[1]


def column_entries(stream: BinaryIO, file: pq.ParquetFile) -> Entries | None:
    """None if any entry cannot be right. `file` has been opened on `stream`."""
    tail = stream.seek(-8, io.SEEK_END)
    length = int.from_bytes(stream.read(4), "little")
    end = stream.seek(tail - length)
    footer, stored = _Footer(), TMemoryBuffer(stream.read())
    footer.read(TCompactProtocolAccelerated(stored, string_length_limit=None))
    groups = [group for group in footer.row_groups if group.num_rows]
    if any(len(group.columns) != file.metadata.num_columns for group in groups):
        return None
    if sum(group.num_rows for group in groups) != file.metadata.num_rows:
        return None
    found = []
    for number in range(file.metadata.num_columns):
        column = file.schema.column(number)
        if not all(_is_credible(g.columns[number], column, g.num_rows, end) for g in groups):
            return None
        found.append([group.columns[number].meta_data for group in groups])
    # Room that the footer does not explain may hold another file, joined on before this one.
    # Older writers put a copy of the last entry there.
    reach = max((_reach(chunk, end) for group in groups[-1:] for chunk in group.columns), default=4)
    return found if end - reach <= min(length // 2, 4096) else None


def _start(entry: Any) -> int:
    return int(min(entry.dictionary_page_offset or entry.data_page_offset, entry.data_page_offset))


def _reach(chunk: Any, end: int) -> int:
    """Where a column's pages, indexes and Bloom filter end. An old filter gives no length."""
    entry = chunk.meta_data
    spans = (
        (_start(entry), entry.total_compressed_size),
        (chunk.offset_index_offset, chunk.offset_index_length),
        (chunk.column_index_offset, chunk.column_index_length),
        (entry.bloom_filter_offset, entry.bloom_filter_length),
    )
    return max(start + length if length else end for start, length in spans if start)


def _is_credible(chunk: Any, column: pq.ColumnSchema, rows: int, end: int) -> bool:
    entry = chunk.meta_data
    if not entry or chunk.file_path or chunk.encrypted_metadata:
        return False
    if not 0 < rows <= entry.num_values or (
        entry.num_values > rows and not column.max_repetition_level
    ):
        return False
    if levels := entry.size_statistics:
        counted = (
            (levels.repetitions, column.max_repetition_level),
            (levels.definitions, column.max_definition_level),
        )
        if any(counts and len(counts) != most + 1 for counts, most in counted):
            return False
    inside = 0 < _start(entry) < _start(entry) + entry.total_compressed_size <= end
    return bool(inside and entry.type == _TYPES.index(column.physical_type))


def bounds(entry: Any) -> tuple[int, int] | None:
    """The least and the greatest value of a column of signed integers, if its entry has them."""
    known, width = entry.statistics, _WIDTHS.get(_TYPES[entry.type])
    for pair in ((known.min_value, known.max_value), (known.min, known.max)):
        if all(value and len(value) == width for value in pair):
            low, high = (int.from_bytes(value, "little", signed=True) for value in pair)
            return low, high
    return None
