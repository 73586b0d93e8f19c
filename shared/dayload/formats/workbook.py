"""xlsx workbooks. Cells become text, so that a sheet is read as its CSV export would be."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import chain, islice
from types import NoneType
from typing import IO, Any
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from dayload.core.errors import suggestion
from dayload.core.plurals import listed
from dayload.formats import arrays, grid, limits
from dayload.formats.arrays import Array
from dayload.formats.chunk import Chunk, Request
from dayload.formats.faults import BadFile, quoted
from dayload.formats.numbers import decimal_setting, may_be_rounded
from dayload.formats.streams import BLOCK

_CELLS_A_BLOCK = 100_000
_REFERENCE = re.compile(rb"""c (?:[^<>]* )?r=["']([A-Za-z]+)([0-9]+)""")
_ERROR = re.compile(rb"""t=["']e["'][^<>]*>(?:<[^v][^<]*)*<(?:\w+:)?v>(#[^<]*)<""")
_UNCALCULATED = re.compile(rb"</(?:\w+:)?f>(?:<(?:\w+:)?v ?/>|<v></v>)?</(?:\w+:)?c>")

Rows = Iterator[tuple[int, Sequence[Any]]]


def read_workbook(stream: Any, request: Request) -> Iterator[Chunk]:
    if stream.read(4) == b"\xd0\xcf\x11\xe0":
        raise BadFile("it has a password, or is an old .xls file. Save it as a plain .xlsx.")
    with zipfile.ZipFile(stream) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.WORKBOOK_BYTES:
            limit = limits.size_text(limits.WORKBOOK_BYTES)
            raise BadFile(f"it expands to over {limit}, the limit for a workbook. Send it as CSV.")
        stream.seek(0)
        book = CalamineWorkbook.from_filelike(stream)
        name = _choose(book, archive, request.source.sheet)
    if name is None:
        return
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    numbered = islice(enumerate(sheet.iter_rows(), 1), request.source.csv.skip_rows, None)
    rows = (entry for entry in numbered if any(entry[1]) or entry[1].count("") < len(entry[1]))
    head = list(islice(rows, grid.HEAD_ROWS))
    texts = [[_text(cell) or "" for cell in row] for _, row in head]
    start = next((n for n, row in enumerate(texts) if grid.filled(row)), None)
    if start is None:
        return
    index = start + grid.find_header(texts[start:], request)
    grid.check_header(texts, index, request, f"row {head[index][0]}")
    header = texts[index][: grid.filled(texts[index])]
    yield from grid.chunks(
        header, _blocks(chain(head[index + 1 :], rows), header, request), request
    )


def _choose(book: CalamineWorkbook, archive: zipfile.ZipFile, wanted: str | None) -> str | None:
    paths = _sheet_paths(archive)
    if wanted is not None and wanted not in paths:
        raise BadFile(
            f"it has no sheet {wanted!r}, only {listed([quoted(name) for name in paths])}. "
            f"Correct `sheet`.{suggestion(wanted, paths)}"
        )
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    filled = {}
    for name in shown if wanted is None else [wanted]:
        with archive.open(paths[name]) as xml:
            has_values, fault = _inspect(xml)
        if has_values:
            filled[name] = fault
    if len(filled) > 1:
        raise BadFile(
            f"several sheets have data: {listed([quoted(name) for name in filled])}. Set `sheet` "
            "to the one to load."
        )
    for name, fault in filled.items():
        if fault:
            raise fault
        return name
    return None


def _sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    paths = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = targets[next(value for key, value in sheet.items() if key.endswith("}id"))]
        paths[sheet.get("name", "")] = target[1:] if target.startswith("/") else f"xl/{target}"
    return paths


def _inspect(xml: IO[bytes]) -> tuple[bool, BadFile | None]:
    """Whether a sheet has values, and what calamine would hide: it reads errors as empty cells,
    and sets aside memory for every cell up to the furthest."""
    has_values, fault, rest = False, None, b""
    rows = columns = 0
    while more := xml.read(BLOCK):
        data, end, rest = (rest + more).rpartition(b"row>")
        data += end
        has_values = has_values or bool(re.search(rb"[<:](?:v|is|f)>", data))
        cells = list(_last_filled(data))
        rows = max([rows, *(int(cell[2]) for cell in cells)])
        columns = max([columns, *map(_column_number, {cell[1] for cell in cells})])
        fault = fault or _hidden_fault(data)
    if rows * columns > limits.WORKBOOK_CELLS:
        fault = BadFile(
            f"its sheet spans {rows:,} rows and {columns:,} columns, and the limit is "
            f"{limits.WORKBOOK_CELLS:,} cells. Clear any stray cells, or send it as CSV."
        )
    return has_values, fault


def _last_filled(data: bytes) -> Iterator[re.Match[bytes]]:
    """The reference of each row's last cell that is not only formatting."""
    for row in data.split(b"row>"):
        end = row.rfind(b"c>")
        if end > 0 and (cell := _cell_before(row, end)):
            yield cell


def _cell_before(data: bytes, position: int) -> re.Match[bytes] | None:
    start = max(data.rfind(b"<c ", 0, position), data.rfind(b":c ", 0, position))
    return _REFERENCE.match(data, start + 1)


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**n for n, code in enumerate(reversed(letters.upper()[:8])))


def _hidden_fault(data: bytes) -> BadFile | None:
    def place(match: re.Match[bytes]) -> str:
        cell = _cell_before(data, match.start())
        return f"cell {(cell[1] + cell[2]).decode()}" if cell else ""

    for match in _ERROR.finditer(data) if b"#" in data else ():
        if match[1] != b"#N/A":
            return BadFile(
                f"{quoted(match[1])} is an error, not a value. Correct it.", place(match)
            )
    for match in _UNCALCULATED.finditer(data) if b"f" in data and b"f>" in data else ():
        # A formula whose result is empty text says that it is a string.
        if (
            b'"str"'
            not in data[data.rfind(b"c ", 0, data.rfind(b"<f", 0, match.start())) : match.end()]
        ):
            problem = "its formula was never calculated. Open the workbook, and save it again."
            return BadFile(problem, place(match))
    return None


def _blocks(rows: Rows, header: Sequence[str], request: Request) -> Iterator[grid.Block]:
    width = len(header)
    fields = [request.naming.column(request.schema, "", name)[1] for name in header]
    decimal = decimal_setting(request.source.csv) or "."
    while batch := list(islice(rows, max(_CELLS_A_BLOCK // width, 100))):
        for number, row in batch:
            if len(row) > width and any(str(cell).strip() for cell in row[width:]):
                raise BadFile(
                    "it has a value to the right of the header's last name. Name that column, "
                    "or set `csv.skip_rows` if the header is further down.",
                    f"row {number}",
                )
        columns = [
            _column(cells, decimal, field.type if field else "")
            for field, cells in zip(
                fields, zip(*(row for _, row in batch), strict=True), strict=False
            )
        ]
        yield grid.Block(columns, partial(_row, [number for number, _ in batch]))


def _row(numbers: list[int], index: int) -> str:
    return f"row {numbers[index]}"


def _column(cells: Sequence[Any], decimal: str, column_type: str) -> Array:
    """Real numbers leave no doubt about their decimal mark, and must not come to seem to."""
    spell = repr if column_type == "FLOAT64" else _digits
    cells = [None if cell == "" else cell for cell in cells]
    kinds = set(map(type, cells)) - {NoneType}
    if kinds <= {float, int}:
        whole = _as_whole_numbers(cells)
        spelled = (None if cell is None else spell(cell) for cell in cells)
        return arrays.tokens(pa.array(spelled, pa.string()) if whole is None else whole)
    if kinds == {str}:
        return pa.array(cells, pa.string())

    def among_text(number: float) -> str:
        text = re.sub(r"^-?[1-9][0-9]{0,2}\.[0-9]{3}$", r"\g<0>0", spell(number))
        return text.replace(".", decimal)

    as_is = column_type == "STRING"
    texts = [_text(c) if as_is or type(c) is not float else among_text(c) for c in cells]
    return pa.array(texts, pa.string())


def _as_whole_numbers(cells: Sequence[float | None]) -> Array | None:
    """The digits of a whole column at once, if it has no fraction and nothing huge."""
    with suppress(pa.ArrowInvalid):
        numbers = pa.array(cells, pa.float64())
        if not may_be_rounded(numbers).true_count:
            return numbers.cast(pa.int64()).cast(pa.string())
    return None


def _digits(number: float) -> str:
    """The number as the sheet shows it, so 0.1 + 0.2 is 0.3."""
    if abs(number) < 2**53 and number == int(number):
        return str(int(number))
    exact = repr(number)
    if len(exact) < 17:
        return exact
    shown = f"{number:.15g}"
    return shown if len(shown.lstrip("-0.")) <= 13 else exact


def _text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell or None
    if isinstance(cell, bool):
        return "true" if cell else "false"
    if isinstance(cell, int | float):
        return _digits(cell)
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(abs(cell), timedelta(minutes=1))
        sign = "-" if cell < timedelta() else ""
        return f"{sign}{minutes // 60:02}:{minutes % 60:02}:{str(seconds).rpartition(':')[2]}"
    return str(cell.isoformat())
