"""What every format's reader hands to the conforming step."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa

from dayload.core.config import Source
from dayload.core.schema import Schema
from dayload.formats.column_names import Naming
from dayload.formats.habits import FileHabits

Origin = Literal["text", "json", "typed"]
"""Cells of text, JSON values, or columns that carry their own types."""


@dataclass(frozen=True)
class Request:
    """What a reader is told of the table, so that it can find a header or pass over a field."""

    source: Source
    schema: Schema
    naming: Naming
    surveying: bool
    """Whether the values of columns outside `schema` are wanted."""
    habits: FileHabits | None = None
    """What conforming has learnt so far, by which a reader may convert plain text itself."""


@dataclass(frozen=True)
class Chunk:
    """Some rows of a file, under the file's own names and types."""

    fields: Sequence[pa.Field]
    arrays: Sequence[pa.Array]
    rows: int
    origin: Origin
    place: Callable[[int], str]
    """Says where a row is in the file, such as "line 12"."""
    has_header: bool = True
    """Whether a column's absence is a statement, as it is not among JSON records."""
    delimiter: str = ""
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The renames that an earlier conversion has already made."""
    notes: Sequence[str] = ()


def counting(word: str, before: int) -> Callable[[int], str]:
    return lambda index: f"{word} {before + index + 1}"


def typed_chunk(batch: pa.RecordBatch, before: int, word: str = "row") -> Chunk:
    return Chunk(list(batch.schema), batch.columns, batch.num_rows, "typed", counting(word, before))


def no_rows(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, f.type) for f in schema], schema=schema)
