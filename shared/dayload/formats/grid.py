"""What CSV files and workbooks share: a header somewhere near the top, and rows of text cells."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from dayload.formats import arrays, limits
from dayload.formats.arrays import Array, literal
from dayload.formats.chunk import Chunk, Request
from dayload.formats.faults import BadFile, quoted
from dayload.formats.habits import tidied, without_null_values

HEAD_ROWS = 50
"""How far down a header is looked for."""

_FIGURE = re.compile(r"[+-]?[0-9][0-9.,:/T -]*Z?")
_TOTAL = re.compile(
    r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale|total général|合計|合计"
    r"|итого) ?(?:[:(].*)?",
    re.IGNORECASE,
)
_SPACES = " \t\u00a0"

Row = Sequence[str]


@dataclass(frozen=True)
class Block:
    """Rows as columns. An empty cell is null."""

    columns: list[Array]
    place: Callable[[int], str]
    written: Callable[[int], Row] | None = None
    """A row's cells as the file has them. Needed if a column holds neither text nor tokens."""

    def __len__(self) -> int:
        return len(self.columns[0])

    def cut(self, start: int, stop: int) -> "Block":
        return self._part([c[start:stop] for c in self.columns], lambda i: start + i)

    def without(self, mask: Array) -> "Block":
        keep = pc.invert(mask)
        kept = pc.indices_nonzero(keep)
        return self._part([c.filter(keep) for c in self.columns], lambda i: kept[i].as_py())

    def row(self, index: int) -> list[str]:
        if self.written and any(column.type != pa.string() for column in self.columns):
            return list(self.written(index)[: len(self.columns)])
        return [column[index].as_py() or "" for column in self.columns]

    def _part(self, columns: list[Array], before: Callable[[int], int]) -> "Block":
        """Some of the rows. `before` gives each one's index in this block."""
        place, written = self.place, self.written
        return Block(
            columns, lambda i: place(before(i)), written and (lambda i: written(before(i)))
        )


def filled(row: Row) -> int:
    """The row's width without its trailing empty cells."""
    width = len(row)
    while width and not row[width - 1].strip():
        width -= 1
    return width


def known_names(row: Row, request: Request) -> int:
    if not request.schema or len(row) > limits.COLUMNS:
        return 0
    cells = (cell for cell in row if cell.strip() and len(cell) < 1000)
    found = (request.naming.column(request.schema, "", cell)[1] for cell in cells)
    return len({field.name for field in found if field})


def find_header(rows: Sequence[Row], request: Request) -> int:
    """The index of the header among the first rows, of which none is blank."""
    if request.source.csv.skip_rows is not None:
        return 0
    best, most = 0, known_names(rows[0], request)
    for index, row in enumerate(rows[1:], 1):
        if most > 1 and 2 * most > len(request.schema):
            break
        # A full row that names a column is the header, whatever the data below it spells.
        if most and 2 * most >= filled(rows[best]) >= filled(row):
            continue
        count = known_names(row, request)
        if (
            count > most
            and (count > 1 or not most)
            and 2 * count >= min(filled(row), len(request.schema) - 1)
        ):
            best, most = index, count
    return best


def _has_figures(row: Row) -> bool:
    return all(map(str.strip, row[:2])) and any(_FIGURE.fullmatch(cell.strip()) for cell in row)


def check_header(rows: Sequence[Row], index: int, request: Request, place: str) -> None:
    """Refuse a header that would lose rows, or that seems not to be one."""
    above, header, below = rows[:index], rows[index], rows[index + 1 :]
    if len(header) > limits.COLUMNS and filled(header) > limits.COLUMNS:
        raise BadFile(f"it has over {limits.COLUMNS:,} columns, which is BigQuery's limit.", place)
    if request.source.csv.skip_rows is not None:
        return
    if known_names(header, request):
        if any(filled(row) == filled(header) > 2 and _has_figures(row) for row in above):
            raise BadFile(
                "the header has rows above it that seem to be data. Move it to the top, or set "
                "`csv.skip_rows` to the number of lines to leave out.",
                place,
            )
        return
    label = next(cell.strip() for cell in header if cell.strip())
    wider = sum(filled(row) > filled(header) for row in below)
    if filled(header) < 3 and wider and 2 * wider >= len(below):
        raise BadFile(
            f"{quoted(label)} seems to be a title, since the rows below it are wider. Set "
            "`csv.skip_rows` to the number of lines above the header, or declare a `schema`.",
            place,
        )
    if _FIGURE.fullmatch(label):
        raise BadFile(
            f"{quoted(label)} seems to be a value, but the first row must name the columns. Add "
            "a header, or set `csv.skip_rows: 0` if this is one.",
            place,
        )


def column_names(header: Row) -> list[str]:
    return [cell.strip() or f"column_{n}" for n, cell in enumerate(header, 1)]


def chunks(
    header: Row, blocks: Iterable[Block], request: Request, delimiter: str = ""
) -> Iterator[Chunk]:
    """Each block has one column for each cell of `header`, which ends with a name."""
    options = request.source.csv
    names = column_names(header)
    notes: list[str] = []
    tidy = (_without_headers(_tidied(block, request), header, notes) for block in blocks)
    body = _after(filter(len, tidy), options.skip_after_header, header, request)
    empty = Block([pa.nulls(0, pa.string())] * len(names), str)
    for block in _before(body, options.skip_footer, empty):
        # A column with no name counts only once it has a value.
        kept = [
            (pa.field(name, column.type), column)
            for name, cell, column in zip(names, header, block.columns, strict=True)
            if cell.strip() or column.null_count < len(column)
        ]
        fields, columns = zip(*kept, strict=True)
        chunk = Chunk(fields, columns, len(block), "text", block.place, delimiter=delimiter)
        yield replace(chunk, notes=tuple(notes))


def _tidied(block: Block, request: Request) -> Block:
    options = request.source.csv
    columns = block.columns
    if options.trim:
        columns = [_trimmed(column) for column in columns]
    block = replace(block, columns=columns)
    if all(c.null_count for c in columns) and not options.keeps_blank_rows(len(columns)):
        blank = reduce(pc.and_, map(pc.is_null, columns))
        block = block.without(blank) if blank.true_count else block
    if not options.null_values:
        return block
    columns = [
        without_null_values(c, request.source) if c.type == pa.string() else c
        for c in block.columns
    ]
    return replace(block, columns=columns)


def _trimmed(column: Array) -> Array:
    if column.type != pa.string():
        return column
    data = arrays.characters(column)
    if b"\xa0" in data:
        trimmed = pc.utf8_trim(column, _SPACES)
    elif b" " in data or b"\t" in data:
        trimmed = pc.ascii_trim(column, " \t")
    else:
        return column
    if trimmed.buffers()[2].size == len(data):
        return column
    return arrays.nulled(trimmed, pc.equal(trimmed, literal("")))


def _without_headers(block: Block, header: Row, notes: list[str]) -> Block:
    """Drop the header where it comes again, as it does in files that were joined end to end."""
    same = None
    for cell, column in zip(header, block.columns, strict=True):
        if cell.strip():
            if column.type != pa.string():
                return block
            name = cell.strip()  # Each of the files may have begun with a byte-order mark.
            equal = pc.is_in(column, arrays.texts([name, f"\ufeff{name}", f'\ufeff"{name}"']))
            same = equal if same is None else pc.and_(same, equal)
            if len(header) == 1 or not same.true_count:
                return block
    notes[:] = ["Skipped rows that repeat the header."]
    return block.without(same)


def _after(
    blocks: Iterator[Block], count: int | None, header: Row, request: Request
) -> Iterator[Block]:
    for number, block in enumerate(blocks):
        if count is None and not number:
            _refuse_units(block, header, request)
        if count:
            block, count = block.cut(count, len(block)), max(count - len(block), 0)
        if len(block):
            yield block


def _refuse_units(block: Block, header: Row, request: Request) -> None:
    top = block.row(0)
    if len(block) < 2 or len(top) < 2 or any(_FIGURE.fullmatch(cell) for cell in top):
        return
    for name, cell, column in zip(header, top, block.columns, strict=True):
        if not cell or column.type != pa.string():
            continue
        field = request.naming.column(request.schema, "", name)[1]
        below = column[1:HEAD_ROWS].drop_null()
        is_word = tidied(column[:1], request.source).null_count == 0
        if (field and field.type == "STRING") or not is_word or not len(below):
            continue
        if arrays.all_match(below, _FIGURE.pattern) and not re.search("[0-9]{2}|(?i:inf)", cell):
            raise BadFile(
                f"column {quoted(name.strip())} has {quoted(cell)} above its numbers, so this "
                "seems to be a row of units. Set `csv.skip_after_header` to 1 to leave it out, "
                "or to 0 if it is data.",
                block.place(0),
            )


def _before(blocks: Iterator[Block], count: int | None, empty: Block) -> Iterator[Block]:
    """Hold back the last rows, which may be a footer. Gives at least one block."""
    held: list[Block] = []
    for block in blocks:
        held.append(block)
        while sum(map(len, held[1:])) > (count or 0):
            yield held.pop(0)
    keep = sum(map(len, held)) - (count or 0)
    kept = []
    for block in held:
        if keep > 0:
            kept.append(block.cut(0, keep))
        keep -= len(block)
    if count != 0 and kept:
        _refuse_totals(kept[-1], (count or 0) + 1)
    yield from kept or [empty]


def _refuse_totals(block: Block, footer_rows: int) -> None:
    cells = {n: cell.strip() for n, cell in enumerate(block.row(len(block) - 1)) if cell.strip()}
    words = [n for n, cell in cells.items() if not _FIGURE.fullmatch(cell)]
    if not words or block.columns[words[0]].type != pa.string():
        return
    label = cells[words[0]]
    above = block.columns[words[0]][max(len(block) - HEAD_ROWS, 0) : len(block) - 1].drop_null()
    if len(cells) == 1 < len(block.columns):
        is_footer = " " in label and len(above) > 0 and arrays.all_match(above, _FIGURE.pattern)
    else:
        is_total = len(words) < len(cells) and _TOTAL.fullmatch(label) is not None
        is_footer = is_total and label not in above.to_pylist()
    if is_footer:
        raise BadFile(
            f"{quoted(label)} in column {words[0] + 1} seems to start a row of totals or a remark. "
            f"Set `csv.skip_footer` to {footer_rows} to leave it out, or to 0 if it is data.",
            block.place(len(block) - 1),
        )
