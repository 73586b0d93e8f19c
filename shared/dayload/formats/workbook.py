"""xlsx workbooks. Cells become text, so that a sheet is read as its CSV export would be."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from functools import partial
from itertools import chain, islice
from types import NoneType
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
from python_calamine import CalamineWorkbook, SheetVisibleEnum

from dayload.core.errors import suggestion
from dayload.core.plurals import listed
from dayload.core.reading import CsvOptions
from dayload.core.schema import MOMENT_TYPES
from dayload.formats import arrays, dates, grid, limits
from dayload.formats.arrays import Array
from dayload.formats.chunk import Chunk, Request
from dayload.formats.faults import BadFile, quoted
from dayload.formats.numbers import decimal_setting, may_be_rounded
from dayload.formats.sheet_xml import Findings, inspect

_CELLS_A_BLOCK = 100_000
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?")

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
        chosen = _choose(book, archive, request.source.sheet)
    if chosen is None:
        return
    name, findings = chosen
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    numbered: Rows = enumerate(sheet.iter_rows(), 1)
    if findings.negatives and sheet.start:
        numbered = _without_early_dates(numbered, findings, sheet.start[1])
    numbered = islice(numbered, request.source.csv.skip_rows, None)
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


def _choose(
    book: CalamineWorkbook, archive: zipfile.ZipFile, wanted: str | None
) -> tuple[str, Findings] | None:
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
            findings = inspect(xml)
        if findings.has_values:
            filled[name] = findings
    if len(filled) > 1:
        raise BadFile(
            f"several sheets have data: {listed([quoted(name) for name in filled])}. Set `sheet` "
            "to the one to load."
        )
    for name, findings in filled.items():
        if findings.fault:
            raise findings.fault
        return name, findings
    return None


def _sheet_paths(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    paths = {}
    for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        target = targets[next(value for key, value in sheet.items() if key.endswith("}id"))]
        paths[sheet.get("name", "")] = target[1:] if target.startswith("/") else f"xl/{target}"
    return paths


def _without_early_dates(rows: Rows, findings: Findings, margin: int) -> Rows:
    """A cell's style decides its type, so one cell of each style shows them all."""
    sampled: dict[int, list[int]] = {}
    for number, column in sorted(findings.negatives.values()):
        sampled.setdefault(number, []).append(column)
    for number, row in rows:
        for column in sampled.get(number, ()):
            if isinstance(row[column - 1 - margin], time):
                raise BadFile(
                    "it has a date before 1900 or a negative time, which a workbook cannot show. "
                    "Write it as text.",
                    f"row {number}, column {column}",
                )
        yield number, row


def _blocks(rows: Rows, header: Sequence[str], request: Request) -> Iterator[grid.Block]:
    width = len(header)
    fields = [request.naming.column(request.schema, "", name)[1] for name in header]
    options = request.source.csv
    while batch := list(islice(rows, max(_CELLS_A_BLOCK // width, 100))):
        for number, row in batch:
            if len(row) > width and any(str(cell).strip() for cell in row[width:]):
                raise BadFile(
                    "it has a value to the right of the header's last name. Name that column, "
                    "or set `csv.skip_rows` if the header is further down.",
                    f"row {number}",
                )
        columns = [
            _column(cells, options, field.type if field else "")
            for field, cells in zip(
                fields, zip(*(row for _, row in batch), strict=True), strict=False
            )
        ]
        yield grid.Block(columns, partial(_row, [number for number, _ in batch]))


def _row(numbers: list[int], index: int) -> str:
    return f"row {numbers[index]}"


def _as_meant(cells: Sequence[Any], options: CsvOptions, column_type: str) -> list[Any]:
    """Real numbers and dates, under the settings that are written for text."""
    cells = [None if cell == "" else cell for cell in cells]
    if absent := {float(word) for word in options.null_values or () if _PLAIN.fullmatch(word)}:
        cells = [None if type(cell) in (float, int) and cell in absent else cell for cell in cells]
    if column_type in MOMENT_TYPES and dates.swaps_iso(options.date_format):
        cells = [dates.with_month_name(c) if isinstance(c, date) else c for c in cells]
    return cells


def _column(cells: Sequence[Any], options: CsvOptions, column_type: str) -> Array:
    """Real numbers leave no doubt about their decimal mark, and must not come to seem to."""
    spell = repr if column_type == "FLOAT64" else _digits
    cells = _as_meant(cells, options, column_type)
    kinds = set(map(type, cells)) - {NoneType}
    if kinds <= {float, int}:
        whole = _as_whole_numbers(cells)
        spelled = (None if cell is None else spell(cell) for cell in cells)
        return arrays.tokens(pa.array(spelled, pa.string()) if whole is None else whole)
    if kinds == {str}:
        return pa.array(cells, pa.string())

    decimal = decimal_setting(options) or "."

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
