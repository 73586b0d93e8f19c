"""Whether Parquet files can be loaded as they are, judged from their footers alone."""

from collections.abc import Generator, Iterator, Sequence
from datetime import date
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dayload.core.errors import DeliveryError
from dayload.core.schema import Field, Schema, find
from dayload.formats import streams, zones
from dayload.formats.chunk import Chunk, Request
from dayload.formats.column_entries import Entries, bounds, column_entries
from dayload.formats.column_names import Naming
from dayload.formats.contract import Converted, Input, Target
from dayload.formats.conversion import Conversion, Part
from dayload.formats.faults import BadFile
from dayload.formats.parquet import CONFORMED, empty_chunk, footer_of, open_parquet
from dayload.formats.types import arrow_field, element_of, marked_type, value_type

_CODECS = {0, 1, 2, 6}
"""None, Snappy, gzip and Zstandard."""
_ENCODINGS = {0, 2, 3, 4, 8}
"""PLAIN, PLAIN_DICTIONARY, RLE, BIT_PACKED and RLE_DICTIONARY."""
_WIDENED = {
    pa.int8(): pa.int64(),
    pa.int16(): pa.int64(),
    pa.int32(): pa.int64(),
    pa.large_string(): pa.string(),
    pa.large_binary(): pa.binary(),
}


def by_footers(inputs: Sequence[Input], target: Target) -> Converted | None:
    result, first_schema = None, None
    try:
        for source in inputs:
            with streams.opened(source, "Parquet") as stream:
                file = open_parquet(stream)
                chunk, entries = empty_chunk(file), column_entries(stream, file)
            first_schema = first_schema or file.schema_arrow
            if entries is None or not file.schema_arrow.equals(first_schema):
                return None
            one = _judge(source.name, file, entries, chunk, target)
            if one is None or (result and one.schema != result.schema):
                return None
            if result:
                notes = tuple(dict.fromkeys(result.notes + one.notes))
                one = Converted(one.schema, result.rows + one.rows, notes)
            result = one
    except (BadFile, DeliveryError):
        return None
    return result


def _only(chunk: Chunk, _: Request) -> Generator[Chunk, None, None]:
    yield chunk


def _judge(
    name: str, file: pq.ParquetFile, entries: Entries, chunk: Chunk, target: Target
) -> Converted | None:
    # The ordinary step, run over no rows, gives the schema, the notes and the verdict on names.
    conversion = Conversion([Part(name, partial(_only, chunk))], target)
    conversion.settle(lambda: sum(1 for _ in conversion.batches()))
    schema, tally = conversion.schema, conversion.tally
    partition = find(schema, target.source.partition_field) if target.date else None
    naming = Naming(target.source.rename).without(chunk.renamed)
    if tally.skipped or not _fit(chunk.fields, schema, naming, ""):
        return None
    if partition and partition.name not in tally.present:
        return None
    rows = file.metadata.num_rows
    known = {column.name for column in target.schema or ()} - {partition and partition.name}
    if rows and known and not known & tally.present:
        return None
    leaves = list(_leaves(chunk.fields))
    if len(leaves) != len(entries):
        return None
    is_ours = CONFORMED in footer_of(file)
    for number, (leaf, may_hide_nulls) in enumerate(leaves):
        column = file.schema.column(number)
        day = target.date if partition and column.path == partition.name else None
        if is_ours and not day:
            continue
        if column.physical_type == "INT96" or column.max_repetition_level > column.path.count(
            ".list."
        ):
            return None
        if not all(_is_sound(entry, leaf, may_hide_nulls, day) for entry in entries[number]):
            return None
    return Converted(schema, rows, conversion.notes())


def _fit(given: Sequence[pa.Field], schema: Schema, naming: Naming, prefix: str) -> bool:
    """Whether every field has a column's exact name and a type that BigQuery loads into it."""
    by_name = {field.name: field for field in given}
    columns = {column.name: column for column in schema}
    if any(column.mode == "REQUIRED" and name not in by_name for name, column in columns.items()):
        return False
    return all(
        name in columns
        and naming.renamed(prefix, name) in (None, name)
        and _fits(field, columns[name], naming, f"{prefix}{name}.")
        for name, field in by_name.items()
    )


def _fits(given: pa.Field, column: Field, naming: Naming, prefix: str) -> bool:
    kind = given.type
    if column.mode == "REQUIRED" and given.nullable:
        return False
    if column.mode == "REPEATED":
        if not pa.types.is_list(kind) and not pa.types.is_large_list(kind):
            return False
        return _fits(given.with_type(kind.value_type), element_of(column), naming, prefix)
    if column.type == "STRUCT":
        return pa.types.is_struct(kind) and _fit(list(kind), column.fields, naming, prefix)
    if (mark := marked_type(arrow_field(column))) and marked_type(given) != mark:
        return False
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    if pa.types.is_timestamp(kind) and kind.tz:
        kind = pa.timestamp(kind.unit, "UTC")
    if pa.types.is_decimal128(kind) and column.precision is None:
        narrow = 0 <= kind.scale <= 9 and kind.precision - kind.scale <= 29
        return narrow and column.type == "NUMERIC"
    return bool(_WIDENED.get(kind, kind) == value_type(column))


def _leaves(fields: Sequence[pa.Field], hidden: bool = False) -> Iterator[tuple[pa.DataType, bool]]:
    """Each Parquet column's type, and whether it lies under a list that allows null elements."""
    for field in fields:
        kind = field.type
        if pa.types.is_struct(kind):
            yield from _leaves(list(kind), hidden)
        elif pa.types.is_list(kind) or pa.types.is_large_list(kind):
            yield from _leaves([kind.value_field], hidden or kind.value_field.nullable)
        else:
            yield kind, hidden


def _is_sound(entry: Any, kind: pa.DataType, may_hide_nulls: bool, day: date | None) -> bool:
    if entry.codec not in _CODECS or not _ENCODINGS.issuperset(entry.encodings):
        return False
    if not may_hide_nulls and not pa.types.is_temporal(kind):
        return True
    statistics = entry.statistics
    if statistics is None or statistics.null_count is None:
        return False
    if statistics.null_count and (may_hide_nulls or day):
        return False
    if not pa.types.is_temporal(kind) or statistics.null_count == entry.num_values:
        return True
    if not (found := bounds(entry)):
        return False
    low, high = zones.FIRST, zones.LAST
    if day or pa.types.is_time(kind):
        low = (day - date(1970, 1, 1)).days * zones.DAY if day else 0
        high = low + zones.DAY - 1
    unit = zones.DAY if pa.types.is_date(kind) else 1
    return low <= found[0] * unit <= found[1] * unit <= high
