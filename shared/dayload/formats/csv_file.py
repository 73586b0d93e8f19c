"""CSV and TSV. pyarrow parses each block; the csv module takes a block that pyarrow cannot."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from dayload.formats import grid, limits
from dayload.formats.arrays import literal, nulled
from dayload.formats.chunk import Chunk, Request
from dayload.formats.csv_quotes import Quoting
from dayload.formats.csv_types import Plan, Planner
from dayload.formats.faults import BadFile
from dayload.formats.grid import Block, filled
from dayload.formats.streams import BLOCK, Text, count_lines

_OTHER_DELIMITERS = ";\t|"
_SEP_LINE = re.compile(rb'"?sep=([^\r\n"])"?[,;\t|]*(?:\r\n|\r|\n)', re.IGNORECASE)
_LINE = re.compile(rb"[^\r\n]*(?:\r\n|\r|\n)")
_HEAD_BYTES = 64 * 1024

csv.field_size_limit(max(csv.field_size_limit(), 2 * limits.RECORD_BYTES))


@dataclass(frozen=True)
class _Span:
    """Whole rows of the file."""

    data: bytes
    line: int
    delimiter: str
    padded: bool = False
    """Whether spaces come before an opening quote, which pyarrow would take for text."""
    final: bool = False

    def rows(self, errors: str = "strict", blank: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row, with the line on which it starts. An empty line is one only if `blank`."""
        try:
            text = self.data.decode(errors=errors)
        except UnicodeDecodeError as error:
            raise BadFile(
                f"the text is not UTF-8 (the byte 0x{self.data[error.start]:02x}). Save it as "
                "UTF-8, or set `csv.encoding`, such as cp1252.",
                f"line {self.line + count_lines(self.data[: error.start])}",
            ) from None
        lines = io.StringIO(text, newline="")
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.padded)
        line = self.line
        for row in reader:
            if row or blank:
                yield line, row or [""]
            line = self.line + reader.line_num

    def place(self, index: int) -> str:
        return f"line {next(islice(self.rows(), index, None))[0]}"

    def cells(self, index: int) -> list[str]:
        return next(islice(self.rows(), index, None))[1]


def read_csv(text: Text, request: Request, prefer_tabs: bool) -> Iterator[Chunk]:
    options = request.source.csv
    data, line, delimiter = text.read(BLOCK), 1, options.delimiter
    if match := _SEP_LINE.match(data):
        data, line, delimiter = data[match.end() :], 2, delimiter or match[1].decode()
    for _ in range(options.skip_rows or 0):
        match = _LINE.match(data)
        data, line = data[match.end() if match else len(data) :], line + 1
    delimiter = delimiter or _find_delimiter(data, line, request, prefer_tabs)
    spans = _spans(text, data, line, delimiter, options.trim and delimiter != " ")
    for span in spans:
        if head := _head(span):
            break
    else:
        return
    rows = [row for _, row in head]
    index = grid.find_header(rows, request)
    header_line, header = head[index]
    grid.check_header(rows, index, request, f"line {header_line}")
    last_line = header_line + count_lines("\0".join(header).encode())
    lines = islice(_LINE.finditer(span.data + b"\n"), last_line - span.line, None)
    rest = _Span(span.data[next(lines).end() :], last_line + 1, delimiter, span.padded)
    parser = _Parser(header[: filled(header)], request)
    blocks = map(parser.block, chain(iter([rest]), spans))
    del data, span, lines, rest  # A block each, which would be held until the file ends.
    yield from grid.chunks(header[: parser.width], parser.checked(blocks), request, delimiter)


def _head(span: _Span, errors: str = "strict") -> list[tuple[int, list[str]]]:
    if span.data.isspace():
        return []
    rows = (entry for entry in span.rows(errors) if filled(entry[1]))
    return list(islice(rows, grid.HEAD_ROWS))


def _find_delimiter(data: bytes, line: int, request: Request, prefer_tabs: bool) -> str:
    """The one under which the schema knows a header, or else the rows are as wide as the first."""
    end = data.find(b"\n", 8 * _HEAD_BYTES if len(request.schema) > 500 else _HEAD_BYTES)
    sample = data[:end] if end > 0 else data
    others = [delimiter for delimiter in _OTHER_DELIMITERS if delimiter.encode() in sample]
    if not others and not prefer_tabs:
        return ","
    scores = {}
    for delimiter in (",", *others):
        rows = [row for _, row in _head(_Span(sample, line, delimiter, True), "replace")]
        if not rows:
            continue
        index = grid.find_header(rows, request)
        header, below = rows[index], rows[index + 1 :]
        even = sum(filled(header) <= len(row) and filled(row) <= len(header) for row in below)
        wide = sum(len(row) > 1 for row in below)
        known = grid.known_names(header, request)
        split = len(header) > 1
        # When nothing splits the first row, what splits all the others shows it to be a title.
        titled = not split and not known and len(below) > 1 and wide >= len(below) - 1 > 0
        fit = 2 * even >= len(below) and even + 1
        scores[delimiter] = (known, split, split and fit, titled and wide, len(header))
    best = [d for d in scores if scores[d] == max(scores.values())]
    if prefer_tabs and ("\t" in best or not best or not scores[best[0]][1]):
        return "\t"
    if len(best) > 1 and scores[best[0]][1]:
        raise BadFile(
            f"both {best[0]!r} and {best[1]!r} could separate its columns. Set `csv.delimiter`.",
            f"line {line}",
        )
    return best[0] if best else ","


def _spans(text: Text, data: bytes, line: int, delimiter: str, trims: bool) -> Iterator[_Span]:
    quoting = Quoting(delimiter)
    # Work is done a column at a time, so wide files take larger blocks.
    columns = data.count(delimiter.encode(), 0, max(data.find(b"\n"), 0))
    size = min(max(BLOCK, columns * 8 * 1024), 4 * BLOCK)
    while True:
        more = text.read(max(size, len(data) // 2))
        end, padded = quoting.scan(data, line, final=not more)
        if end:
            bare = quoting.unpadded(data[:end]) if padded and trims else None
            span = _Span(bare or data[:end], line, delimiter, padded and not bare, final=not more)
            yield span
            line += count_lines(span.data)
        if not more:
            return
        if len(data) - end > limits.RECORD_BYTES:
            limit = limits.size_text(limits.RECORD_BYTES)
            problem = f"the row is longer than {limit}, the limit, or a quote is never closed."
            raise BadFile(problem, f"line {line}")
        data = data[end:] + more


class _Parser:
    def __init__(self, header: grid.Row, request: Request) -> None:
        self.width = width = len(header)
        self._planner = Planner(grid.column_names(header), request)
        self._options = request.source.csv
        self._keeps_blank = self._options.keeps_blank_rows(width)
        self._spare = 0
        """How many empty cells end each row."""
        self._seen = 0
        self._uneven: tuple[BadFile, int] | None = None
        """The first row of the wrong width, which is no fault if it proves to be in the footer."""

    def checked(self, blocks: Iterator[Block]) -> Iterator[Block]:
        for block in blocks:
            if self._uneven and self._seen - self._uneven[1] > (self._options.skip_footer or 0):
                raise self._uneven[0]
            yield block

    def block(self, span: _Span) -> Block:
        if self._keeps_blank:
            return self._carefully(span)
        # pyarrow drops a byte-order mark from the start of whatever it is given.
        if not span.padded and not self._uneven and not span.data.startswith(b"\xef\xbb\xbf"):
            # The last rows are looked at as text, for a footer.
            plan = Plan() if span.final else self._planner.plan(span.data)
            block = self._quickly(span, plan)
            if block is None and plan.kinds:
                self._planner.missed()
                block = self._quickly(span, Plan())
            if block is not None:
                self._seen += len(block)
                return block
        return self._carefully(span)

    def _quickly(self, span: _Span, plan: Plan) -> Block | None:
        names = [str(n) for n in range(self.width + self._spare)]
        try:
            table = arrow_csv.read_csv(
                pa.BufferReader(span.data),
                arrow_csv.ReadOptions(
                    column_names=names, use_threads=False, block_size=len(span.data) + 1
                ),
                arrow_csv.ParseOptions(delimiter=span.delimiter, newlines_in_values=True),
                arrow_csv.ConvertOptions(
                    column_types={name: plan.kinds.get(int(name), pa.string()) for name in names},
                    decimal_point=plan.decimal_mark,
                    null_values=[""],
                    strings_can_be_null=True,
                    check_utf8=not span.data.isascii(),
                ),
            )
        except pa.ArrowInvalid:
            return None
        columns = [c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for c in table.columns]
        if any(column.null_count < len(column) for column in columns[self.width :]):
            return None
        if not plan.holds(columns, span.data):
            return None
        return Block(columns[: self.width], span.place, span.cells)

    def _carefully(self, span: _Span) -> Block:
        width, lines, rows = self.width, [], []
        for line, row in span.rows(blank=self._keeps_blank):
            if len(row) != width:
                if not (used := filled(row)):
                    continue
                is_units = self._seen < (self._options.skip_after_header or 0)
                if len(row) > width >= used:
                    self._spare = len(row) - width
                elif not self._uneven and not is_units:
                    self._uneven = _uneven(len(row), width, line), self._seen
                row[width:] = ()
                row += [""] * (width - len(row))
            elif not any(row) and not self._keeps_blank:
                continue
            else:
                self._spare = 0
            self._seen += 1
            lines.append(line)
            rows.append(row)
        cells = zip(*rows, strict=True) if rows else [()] * width
        texts = (pa.array(column, pa.string()) for column in cells)
        columns = [nulled(text, pc.equal(text, literal(""))) for text in texts]
        return Block(columns, partial(_line, lines))


def _line(lines: list[int], index: int) -> str:
    return f"line {lines[index]}"


def _uneven(found: int, width: int, line: int) -> BadFile:
    if found < width:
        advice = (
            "If the file was cut off, export it again. If it ends with totals or remarks, set "
            "`csv.skip_footer` to their number."
        )
    else:
        advice = (
            "Quote values that hold the separator, or set `csv.delimiter`, or `csv.skip_rows` if "
            "the header is further down."
        )
    values = "1 value" if found == 1 else f"{found} values"
    return BadFile(f"the row has {values}, but the header has {width}. {advice}", f"line {line}")
