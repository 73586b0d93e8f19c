"""Files, streams and tables to Parquet that BigQuery loads exactly."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import ExitStack
from functools import partial

import pyarrow as pa

from dayload.core.config import Source
from dayload.core.schema import Schema
from dayload.formats import names
from dayload.formats.chunk import Chunk, Request, no_rows, typed_chunk
from dayload.formats.contract import Converted, Input, OpenSink, Scratch, Target
from dayload.formats.conversion import Conversion, Part
from dayload.formats.parquet import Footer
from dayload.formats.readers import file_parts
from dayload.formats.split import Split, split
from dayload.formats.spool import Spool

__all__ = ["Split", "conforming", "convert", "convert_stream", "convert_table", "infer", "split"]


def conforming(inputs: Sequence[Input], target: Target) -> Converted | None:
    """What `convert` would report, if BigQuery can load these files unchanged; otherwise None.

    None is no verdict: `convert` then mends the files or names their fault.
    """
    if not inputs or any(f.gzipped or names.format_of(f.name)[0] != "parquet" for f in inputs):
        return None
    from dayload.formats.footers import by_footers  # It needs Thrift, which the extractor lacks.

    return by_footers(inputs, target)


def convert(
    inputs: Sequence[Input], target: Target, open_sink: OpenSink, next_sink: OpenSink | None = None
) -> Converted:
    """Conform files of any formats. Given `next_sink`, a long output goes on in further files."""
    return Conversion(file_parts(inputs), target).write(open_sink, next_sink=next_sink)


def convert_stream(
    pieces: Iterable[bytes | pa.RecordBatch],
    target: Target,
    open_sink: OpenSink,
    scratch: Scratch,
    footer: Footer | None = None,
) -> Converted:
    """Conform a source that can be read only once. A `bytes` piece is whole JSON objects.

    `footer` is called after the last row.
    """
    may_infer = not target.schema or target.source.new_columns == "add"
    with ExitStack() as stack:
        spool = Spool(pieces, scratch if may_infer else None, stack)
        part = Part(target.name, spool.read, rereadable=may_infer)
        return Conversion([part], target).write(open_sink, footer)


def convert_table(table: pa.Table, target: Target, open_sink: OpenSink) -> Converted:
    """Conform a table in memory."""
    return Conversion([Part(target.name, partial(_chunks, table))], target).write(open_sink)


def infer(inputs: Sequence[Input], source: Source) -> Schema:
    """The files' columns, whatever the source declares. No partition field is added."""
    conversion = Conversion(file_parts(inputs), Target("SOURCE", source, None, None))
    # The second pass finds what no type can settle, such as a doubtful date.
    conversion.settle(lambda: sum(1 for _ in conversion.batches()))
    return conversion.schema


def _chunks(table: pa.Table, _: Request) -> Generator[Chunk, None, None]:
    rows = 0
    for batch in table.to_batches(65_536) or [no_rows(table.schema)]:
        yield typed_chunk(batch, rows)
        rows += batch.num_rows
