"""Which columns of a CSV block pyarrow may convert as it parses, which spares making their text.

They are those whose latest text Arrow's own cast read unaided. A block in which one fails, or
might have changed a value, is parsed again as text, for the conforming step to mend or refuse.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from dayload.formats import arrays
from dayload.formats.arrays import Array
from dayload.formats.chunk import Request
from dayload.formats.faults import BadFile
from dayload.formats.habits import Habits
from dayload.formats.numbers import known_mark, may_be_rounded

_TYPES = ("INT64", "FLOAT64", "BOOL", "DATE", "DATETIME", "TIMESTAMP")
"""Not decimals, whose digits must be counted first."""


@dataclass(frozen=True)
class Plan:
    kinds: dict[int, pa.DataType] = field(default_factory=dict)
    """By the column's position. The others are text."""
    decimal_mark: str = "."

    def holds(self, columns: Sequence[Array], data: bytes) -> bool:
        """Whether the floats are exact. Arrow also takes `nan(anything)` for one."""
        floats = [columns[n] for n, kind in self.kinds.items() if kind == pa.float64()]
        tests = (may_be_rounded, pc.is_nan) if b"(" in data else (may_be_rounded,)
        return not any(test(column).true_count for column in floats for test in tests)


class Planner:
    def __init__(self, header: Sequence[str], request: Request) -> None:
        self._candidates = _candidates(header, request)
        self._blocks = self._misses = 0

    def plan(self, data: bytes) -> Plan:
        self._blocks += 1
        # A file that keeps failing would be parsed twice throughout.
        if self._blocks == 1 or self._misses > 2 + self._blocks // 8:
            return Plan()
        kinds = {n: each.plain for n, each in self._candidates.items() if each.plain is not None}
        marks = {n: known_mark(self._candidates[n]) for n in kinds if kinds[n] == pa.float64()}
        mark = next(filter(None, marks.values()), ".")
        unsafe = {n for n in marks if marks[n] != mark}
        if (b"x" in data or b"X" in data) and arrays.occurs("(?i)0x", data):
            unsafe |= {n for n in kinds if kinds[n] == pa.int64()}  # Arrow reads hexadecimal.
        return Plan({n: kind for n, kind in kinds.items() if n not in unsafe}, mark)

    def missed(self) -> None:
        self._misses += 1


def _candidates(header: Sequence[str], request: Request) -> dict[int, Habits]:
    if request.habits is None or request.source.csv.null_values:
        return {}
    try:
        found = request.naming.columns(request.schema, "", header)
    except BadFile:  # The conforming step reports it, if the columns count.
        return {}
    return {
        number: request.habits.of(name)
        for number, (cell, (name, column)) in enumerate(zip(header, found, strict=True))
        if column and column.type in _TYPES and column.mode != "REPEATED"
        # The day's own column is quoted in refusals, and a repeated header is known by its text.
        if name.lower() != request.source.partition_field.lower() and _is_a_word(cell)
    }


def _is_a_word(cell: str) -> bool:
    return cell[:1].isalpha() and cell.lower() not in ("true", "false", "nan", "inf", "infinity")
