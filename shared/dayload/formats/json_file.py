"""JSON Lines, JSON arrays and records from an API, cut into batches of whole records."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import TypeVar

import msgspec
import pyarrow as pa

from dayload.core.schema import Field
from dayload.formats import limits
from dayload.formats.chunk import Chunk, Request, counting
from dayload.formats.column_names import paths_of
from dayload.formats.faults import BadFile, quoted
from dayload.formats.json_shape import Shape
from dayload.formats.streams import BLOCK, Text, count_lines

_Decoded = TypeVar("_Decoded")

_ELEMENTS = msgspec.json.Decoder(list[msgspec.Raw])
_VALUES = msgspec.json.Decoder(msgspec.Raw)
_MEMBERS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SCANNER = json.JSONDecoder(parse_int=len, parse_float=len)
_SPACE = re.compile(r"[ \t\r\n]*")
# In valid JSON this occurs only between two records, since no string holds a line end.
_LAST_BREAK = re.compile(rb"(?s:.*)\}[ \t]*[\r\n](?=\s*\{)")
_LAST_JOIN = re.compile(rb"(?s:.*)\}(?=[ \t]*\{)")
_LAST_ELEMENT = re.compile(rb"(?s:.*)\}(?=\s*,\s*\{)")
_UP_TO_NAN = re.compile(
    rb'((?:[^"NI-]++|"(?:[^"\\]++|\\.)*+"|-(?!Infinity))*+)(NaN|-?Infinity|)', re.DOTALL
)
_ROWS_A_BATCH = 1000
_CELLS_A_BATCH = 1_000_000
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


class Records:
    """Decodes one file's or one stream's records, a batch at a time."""

    def __init__(self, request: Request) -> None:
        self._shape = Shape(request, Field("", "STRUCT", fields=request.schema), "", 0)
        self._known_width = len(paths_of(request.schema))
        self.appetite = BLOCK // 8
        """How many bytes the next batch should have, given the shape of the last."""

    def chunk(self, data: bytes, place: Callable[[int], str]) -> Chunk:
        try:
            records = _despite_nan(self._shape.read, data)
        except _UNREADABLE as error:
            raise _find_fault(_quoting_nan(data), place, error) from None
        if len(records) and (records.null_count or not pa.types.is_struct(records.type)):
            raise _find_fault(data, place, None)
        if len(records):
            # Wide records need enough rows to be worth a call for each column. Sparse ones take
            # memory for every column that they lack.
            each = len(data) // len(records) + 1
            most = _CELLS_A_BATCH // max(self._known_width, self._shape.width()) + 1
            self.appetite = min(max(BLOCK, _ROWS_A_BATCH * each), 4 * BLOCK, most * each)
        fields, columns = (list(records.type), records.flatten()) if len(records) else ([], [])
        return Chunk(fields, columns, len(records), "json", place, has_header=False)


def _despite_nan(decode: Callable[[bytes], _Decoded], data: bytes) -> _Decoded:
    try:
        return decode(data)
    except msgspec.DecodeError:
        return decode(_quoting_nan(data))


def _quoting_nan(data: bytes) -> bytes:
    """Python writes NaN and Infinity bare, which is not JSON. As strings, they read as in CSV."""
    if b"NaN" not in data and b"Infinity" not in data:
        return data
    return _UP_TO_NAN.sub(lambda found: found[1] + (found[2] and b'"%b"' % found[2]), data)


def read_json(text: Text, request: Request, is_document: bool) -> Iterator[Chunk]:
    """`is_document` says that the name ends in `.json`, so the records may be inside a wrapper."""
    records = Records(request)
    data = text.read(records.appetite)
    while data.isspace() and (more := text.read(BLOCK)):
        _check_length(data := data + more, "line 1")
    if data.lstrip().startswith(b"["):
        batches = _elements(text, data.lstrip()[1:], records)
    elif is_document and request.source.records:
        inner = _unwrapped(data + text.read(limits.BLOCK_BYTES), request.source.records)
        batches = _elements(Text.of(inner[1:]), b"", records)
    else:
        for number, (batch, line, last) in enumerate(_lines(text, data, records)):
            chunk = records.chunk(batch, partial(_line_of, batch, line))
            if is_document and last and not number and chunk.rows == 1:
                _refuse_wrapper(batch, request)
            yield chunk
        return
    before = 0
    for elements in batches:
        yield records.chunk(b"\n".join(elements), counting("record", before))
        before += len(elements)


def _check_length(data: bytes, place: str) -> None:
    if len(data) > limits.RECORD_BYTES:
        raise BadFile(
            f"a record is longer than {limits.size_text(limits.RECORD_BYTES)}, the limit, or is "
            "never closed. If one object wraps all the records, set `records` to their key.",
            place,
        )


def _lines(text: Text, data: bytes, records: Records) -> Iterator[tuple[bytes, int, bool]]:
    line = 1
    while more := text.read(max(records.appetite, len(data) // 2)):
        if end := _last_break(data):
            batch, data = data[:end], data[end:]
            yield batch, line, False
            line += count_lines(batch)
        _check_length(data, f"line {line}")
        data += more
    yield data, line, True


def _last_break(data: bytes) -> int:
    """Where some whole records end, or 0. Some streams put no line end between them."""
    if match := _LAST_BREAK.match(data):
        return match.end() + data.startswith(b"\r\n", match.end() - 1)
    if not (match := _LAST_JOIN.match(data)):
        return 0
    try:
        _despite_nan(_VALUES.decode_lines, match[0])
    except _UNREADABLE:  # The braces may be inside a string.
        return _starts(data)[1]
    return match.end()


def _elements(text: Text, data: bytes, records: Records) -> Iterator[list[msgspec.Raw]]:
    """The members of an array whose opening bracket has been read."""
    before = 0
    while more := text.read(max(records.appetite, len(data) // 2)):
        if data:
            batch, end = _whole_elements(data)
            if batch:
                yield batch
                before += len(batch)
                data = data[end:].lstrip()[1:]
            _check_length(data, f"record {before + 1}")
        data += more
    try:
        yield _ELEMENTS.decode(_quoting_nan(b"[" + data))
    except _UNREADABLE:
        place = f"record {before + len(_starts(data, ',')[0])}"
        raise BadFile(
            "the array is cut off or is not valid JSON. Export it again.", place
        ) from None


def _whole_elements(data: bytes) -> tuple[list[msgspec.Raw], int]:
    """The complete members at the start of `data`, and where they end."""
    end, depth = len(data), data.count(b"{") - data.count(b"}")
    for _ in range(1000):
        if not (match := _LAST_ELEMENT.match(data, 0, end)):
            break
        depth -= data.count(b"{", match.end(), end) - data.count(b"}", match.end(), end)
        end = match.end()
        if depth == 0:
            try:
                return _despite_nan(_ELEMENTS.decode, b"[%b]" % data[:end]), end
            except _UNREADABLE:
                break
    # Braces inside strings have upset the count. Most records open with the same key.
    opening = data[: data.find(b":")].lstrip()
    whole = data[: data.rfind(opening)].rstrip()
    if whole.endswith(b","):
        with suppress(*_UNREADABLE):
            return _ELEMENTS.decode(b"[%b]" % whole[:-1]), len(whole) - 1
    _, end = _starts(data, ",")
    try:
        return _ELEMENTS.decode(_quoting_nan(b"[%b]" % data[:end])), end
    except _UNREADABLE:
        return [], 0


def _starts(data: bytes, separator: str = "") -> tuple[list[int], int]:
    """Where each value starts, up to the first unreadable one, and where the last good one ends.

    A value is good only if the separator follows it.
    """
    text = data.decode("latin-1")
    starts, position, good = [], 0, 0
    while space := _SPACE.match(text, position):
        starts.append(space.end())
        try:
            _, end = _SCANNER.raw_decode(text, space.end())
        except (ValueError, RecursionError):
            break
        after = _SPACE.match(text, end)
        if not after or not text.startswith(separator, after.end()):
            break
        position, good = after.end() + len(separator), end
    return starts, good


def _line_of(data: bytes, line: int, index: int) -> str:
    starts, _ = _starts(data)
    return f"line {line + count_lines(data[: starts[min(index, len(starts) - 1)]])}"


def _find_fault(data: bytes, place: Callable[[int], str], error: Exception | None) -> BadFile:
    starts, _ = _starts(data)
    for index, (start, end) in enumerate(zip(starts, [*starts[1:], len(data)], strict=True)):
        if problem := _problem(data[start:end]):
            return BadFile(problem, place(index))
    return BadFile(f"it cannot be read as JSON ({type(error).__name__}). Export it again.")


def _problem(record: bytes) -> str | None:
    try:
        record.decode()
        values = msgspec.json.Decoder(float_hook=float).decode_lines(record)
    except UnicodeDecodeError:
        return "the text is not UTF-8. Save it as UTF-8, or set `csv.encoding`."
    except RecursionError:
        return "the record is nested too deeply to read. Flatten it."
    except msgspec.DecodeError as error:
        reason = re.sub(r"^JSON is malformed: | \(byte \d+\)| - at .*", "", str(error))
        return f"the record is not valid JSON ({reason.lower()}). Correct it."
    if values and not isinstance(values[0], dict):
        return 'the record is not a JSON object. Each row must be one, such as {"id": 1}.'
    return None


def _unwrapped(data: bytes, path: str) -> bytes:
    if len(data) > limits.BLOCK_BYTES:
        limit = limits.size_text(limits.BLOCK_BYTES)
        raise BadFile(f"a file read with `records` may be up to {limit}. Send it as JSON Lines.")
    try:
        for key in path.split("."):
            data = bytes(_despite_nan(_MEMBERS.decode, data)[key])
    except (KeyError, msgspec.ValidationError):
        data = b""
    except _UNREADABLE:
        raise BadFile("it is cut off, or is not one JSON object. Export it again.") from None
    if not data.startswith(b"["):
        raise BadFile(f"it has no list at {path!r}, where `records` points. Correct the setting.")
    return data


def _refuse_wrapper(data: bytes, request: Request) -> None:
    """One object around a list of objects could be a row, or the wrapping of many."""
    data = _quoting_nan(data)
    for key, value in _MEMBERS.decode(data).items():
        is_column = request.naming.column(request.schema, "", key)[1]
        if not is_column and re.match(rb"\[\s*\{", value) and not _has_columns(data, request):
            raise BadFile(
                f"it is one object, with a list of objects under {quoted(key)}. If those are the "
                f"rows, set `records: {key[:100]}`. If the object is one row, name the file .jsonl."
            )


def _has_columns(data: bytes, request: Request) -> bool:
    """Whether most of the known columns are among the object's own keys."""
    found = (request.naming.column(request.schema, "", key)[1] for key in _MEMBERS.decode(data))
    return 2 * sum(map(bool, found)) > len(request.schema)
