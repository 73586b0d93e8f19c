"""What a sheet's XML shows and calamine would hide. It reads errors as empty cells, rounds long
integers, takes a date before 1900 for a time, and sets aside memory up to the furthest cell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from decimal import Decimal
from typing import IO

from dayload.formats import limits
from dayload.formats.faults import BadFile, quoted
from dayload.formats.streams import BLOCK

_REFERENCE = re.compile(rb"""c (?:[^<>]* )?r=["']([A-Za-z]+)([0-9]+)""")
_STYLE = re.compile(rb"""\ss=["']([0-9]+)""")
_CELL = re.compile(rb"<(?:\w+:)?(?=c[\s>])")
_ERROR = re.compile(rb"""t=["']e["'][^<>]*>\s*(?:</?(?:\w+:)?f\b[^<]*){0,2}<(?:\w+:)?v>(#[^<]*)<""")
_NO_RESULT = re.compile(
    rb"f(?:(?<=[/:]f)>|(?<=[<:]f) [^<>]*/>)\s*(<(?:\w+:)?v(?: ?/>|></(?:\w+:)?v>))?\s*</(?:\w+:)?c>"
)
_LONG_INTEGER = re.compile(rb"v>(-?[0-9]{16,300})</")
_NEGATIVE = re.compile(rb"v>-")


@dataclass
class Findings:
    has_values: bool = False
    fault: BadFile | None = None
    negatives: dict[bytes, tuple[int, int]] = field(default_factory=dict)
    """For each style, the row and the column of one cell that has a number below zero."""


def inspect(xml: IO[bytes]) -> Findings:
    found, rest = Findings(), b""
    rows = columns = 0
    while more := xml.read(BLOCK):
        data, end, rest = (rest + more).rpartition(b"row>")
        data += end
        found.has_values = found.has_values or bool(re.search(rb"[<:](?:v|is|f)>", data))
        cells = list(_last_filled(data))
        rows = max([rows, *(int(cell[2]) for cell in cells)])
        columns = max([columns, *map(_column_number, {cell[1] for cell in cells})])
        found.fault = found.fault or _hidden_fault(data)
        _sample_negatives(data, found.negatives)
    if rows * columns > limits.WORKBOOK_CELLS:
        found.fault = BadFile(
            f"its sheet spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{limits.WORKBOOK_CELLS:,} cells. Clear any stray cells, or send it as CSV."
        )
    return found


def _sample_negatives(data: bytes, samples: dict[bytes, tuple[int, int]]) -> None:
    for match in _NEGATIVE.finditer(data):
        start = _start_before(data, match.start())
        style = _STYLE.search(data, start, match.start())
        if not style or style[1] in samples or _is_text(data, match):
            continue
        if cell := _REFERENCE.match(data, start):
            samples[style[1]] = int(cell[2]), _column_number(cell[1])


def _last_filled(data: bytes) -> Iterator[re.Match[bytes]]:
    """The reference of each row's last cell that is not only formatting."""
    for row in data.split(b"row>"):
        end = row.rfind(b"c>")
        if end > 0 and (cell := _cell_before(row, end)):
            yield cell


def _start_before(data: bytes, position: int) -> int:
    """Where the name of the last cell's tag starts."""
    while (position := data.rfind(b"<", 0, position)) >= 0:
        if tag := _CELL.match(data, position):
            return tag.end()
    return 0


def _cell_before(data: bytes, position: int) -> re.Match[bytes] | None:
    return _REFERENCE.match(data, _start_before(data, position))


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**n for n, code in enumerate(reversed(letters.upper()[:8])))


def _is_text(data: bytes, match: re.Match[bytes]) -> bool:
    """Whether the cell around the match has a formula whose result is a string."""
    return b'"str"' in data[_start_before(data, match.start()) : match.start()]


def _hidden_fault(data: bytes) -> BadFile | None:
    def fault(problem: str, match: re.Match[bytes]) -> BadFile:
        cell = _cell_before(data, match.start())
        return BadFile(problem, f"cell {(cell[1] + cell[2]).decode()}" if cell else "")

    for match in _ERROR.finditer(data) if b"#" in data else ():
        if match[1] != b"#N/A":
            return fault(f"{quoted(match[1])} is an error, not a value. Correct it.", match)
    for match in _NO_RESULT.finditer(data):
        if not match[1] or not _is_text(data, match):  # Empty text is a result.
            problem = "its formula was never calculated. Open the workbook, and save it again."
            return fault(problem, match)
    for match in _LONG_INTEGER.finditer(data):
        if Decimal(repr(float(match[1]))) != int(match[1]) and not _is_text(data, match):
            problem = "has more digits than a number in a workbook keeps. Write it as text."
            return fault(f"{quoted(match[1])} {problem}", match)
    return None
