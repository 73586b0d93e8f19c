"""The results of a slow reading, kept from one batch of a column to the next."""

from collections.abc import Callable

import pyarrow as pa
import pyarrow.compute as pc

from dayload.formats.arrays import Array, nulled

_MOST = 50_000
"""Values kept. A column of birthdays has some 30,000."""


class Memo:
    def __init__(self, kind: pa.DataType) -> None:
        self._texts, self._results = pa.nulls(0, pa.string()), pa.nulls(0, kind)

    def apply(self, text: Array, read: Callable[[Array], Array]) -> Array:
        """`read(text)`, in which the values that have been read before are null."""
        places = pc.index_in(text, self._texts)
        known = self._results.take(places)
        if places.null_count == text.null_count:
            return known
        unread = nulled(text, pc.is_valid(places))
        results = read(unread)
        if len(self._texts) < _MOST:
            new = unread.unique().drop_null()
            theirs = results.take(pc.index_in(new, unread))
            self._texts = pa.concat_arrays([self._texts, new])
            self._results = pa.concat_arrays([self._results, theirs])
        return pc.coalesce(known, results)
