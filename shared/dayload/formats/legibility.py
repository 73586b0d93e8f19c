"""Whether a Parquet footer's entries for its columns are safe to look at.

On a damaged or encrypted entry, pyarrow's `RowGroupMetaData.column` and its properties abort the
process. A reader goes through the same entries before it reads a row, and only raises.
"""

from contextlib import suppress

import pyarrow as pa
import pyarrow.parquet as pq

from dayload.formats.contract import Positioned


class _Unread(Positioned):
    """Stands in for the file, to learn whether a reader gets as far as its rows."""

    reached = False

    def read(self, _size: int = -1) -> bytes:
        self.reached = True
        raise OSError


def columns_are_legible(file: pq.ParquetFile, size: int) -> bool:
    stand_in = _Unread(size)
    reader = pq.ParquetFile(stand_in, metadata=file.metadata, pre_buffer=False, buffer_size=64)
    kinds = [file.schema.column(n).physical_type for n in range(file.metadata.num_columns)]
    for number in range(file.num_row_groups):
        group, stand_in.reached = file.metadata.row_group(number), False
        if not group.num_rows:
            continue
        with suppress(OSError, pa.ArrowException):
            next(reader.iter_batches(1, [number], use_threads=False), None)
        if not stand_in.reached or group.num_columns != len(kinds):
            return False
        if any(group.column(n).physical_type != kind for n, kind in enumerate(kinds)):
            return False
    return True
