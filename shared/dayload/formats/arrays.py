"""Whole-column operations that pyarrow lacks, or does slowly."""

import struct
from binascii import hexlify
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dayload.formats.faults import BadValue
from dayload.formats.types import TOKENS, entry_type, plain_type

Array = Any
"""A pyarrow array. pyarrow has no type annotations."""

_ALWAYS_PLAIN = {
    kind.id for kind in (pa.string(), pa.int64(), pa.float64(), pa.struct([]), pa.list_(pa.null()))
}


def texts(values: Sequence[str]) -> Array:
    """A short array of text. `pa.array` and `pa.scalar` import pandas wherever it is installed."""
    encoded = [value.encode() for value in values]
    offsets = struct.pack(f"{len(encoded) + 1}i", 0, *accumulate(map(len, encoded)))
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)


def one_blob(data: bytes | memoryview) -> Array:
    """An array whose only value is `data`, not copied."""
    offsets = pa.py_buffer(struct.pack("2i", 0, len(data)))
    return pa.Array.from_buffers(pa.binary(), 1, [None, offsets, pa.py_buffer(data)])


@lru_cache(maxsize=256, typed=True)
def literal(value: str | int, kind: pa.DataType = None) -> pa.Scalar:
    default = {str: pa.string(), bool: pa.bool_()}.get(type(value), pa.int64())
    return texts([str(value)]).cast(kind or default)[0]


def characters(text: Array) -> bytes:
    """Every value's bytes end to end, to learn cheaply that some character occurs in none."""
    if not len(text):
        return b""
    _, offsets, data = text.buffers()
    (start,) = struct.unpack_from("i", offsets, 4 * text.offset)
    (end,) = struct.unpack_from("i", offsets, 4 * (text.offset + len(text)))
    return bytes(memoryview(data)[start:end]) if data else b""


def matches(text: Array, pattern: str) -> Array:
    return pc.match_substring_regex(text, f"^(?:{pattern})$")


def occurs(pattern: str, data: bytes | memoryview) -> bool:
    """A search of a large block, which Arrow's matcher makes faster than Python's."""
    return bool(pc.match_substring_regex(one_blob(data), pattern).true_count)


def all_match(text: Array, pattern: str) -> bool:
    """Whether every value but the nulls matches. One long match is quicker than many short."""
    text = text.drop_null() if text.null_count else text
    if not len(text):
        return True
    if b"\n" in characters(text):
        return bool(pc.all(matches(text, pattern)).as_py())
    ends = pa.py_buffer(struct.pack("2i", 0, len(text)))
    offsets = pa.Array.from_buffers(pa.int32(), 2, [None, ends])
    joined = pc.binary_join(pa.ListArray.from_arrays(offsets, text), literal("\n"))
    return bool(matches(joined, f"(?:{pattern})(?:\n(?:{pattern}))*")[0].as_py())


def first(mask: Array) -> int | None:
    return pc.indices_nonzero(mask)[0].as_py() if mask.true_count else None


def refuse(mask: Array, values: Array, problem: str, advice: str = "", wider: str = "") -> None:
    """Raise for the first value that `mask` marks, if there is one."""
    if (index := first(mask)) is not None:
        raise BadValue(index, shown(values, index), problem, advice, wider)


def shown(values: Array, index: int) -> object:
    try:
        return values[index].as_py()
    except (ValueError, OverflowError):
        return values[index].value if pa.types.is_temporal(values.type) else "?"


def cast_or_refuse(values: Array, kind: pa.DataType, problem: str, wider: str = "") -> Array:
    """A safe cast that finds, by halving, the first value that it fails on."""
    try:
        return values.cast(kind)
    except pa.ArrowInvalid:
        low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            values[low:middle].cast(kind)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    raise BadValue(low, shown(values, low), problem, wider=wider)


@lru_cache(maxsize=256)
def _cast_options(kind: pa.DataType) -> pc.CastOptions:
    return pc.CastOptions.safe(kind)


def try_cast(text: Array, kind: pa.DataType) -> Array | None:
    """The cast, or None. A failing cast is slow for each bad value, so a few are tried first."""
    if pa.types.is_decimal(kind) and not _safe_as_decimals(text, kind):
        return None
    options = _cast_options(kind)
    try:
        if len(text) > 1024:
            pc.call_function("cast", [text[:8]], options)
        return pc.call_function("cast", [text], options)
    except pa.ArrowInvalid:
        return None


def _safe_as_decimals(text: Array, kind: pa.DataType) -> bool:
    """On the way to the scale, Arrow wraps too many digits round, and crashes on an exponent."""
    data, room = characters(text), (38 if kind.bit_width == 128 else 76) - kind.scale
    longest = pc.max(pc.binary_length(text)).as_py() or 0
    return b"e" not in data and b"E" not in data and longest <= room


def nulled(values: Array, mask: Array) -> Array:
    if not mask.true_count:
        return values
    return pc.if_else(mask, pa.nulls(1, values.type)[0], values)


def each_distinct(values: Array, read: Callable[[Any], object], kind: pa.DataType) -> Array:
    """Apply a Python function once to each distinct value. It raises `BadValue` at any index."""
    encoded = values.dictionary_encode()
    results = []
    for code, value in enumerate(encoded.dictionary.to_pylist()):
        try:
            results.append(read(value))
        except BadValue as fault:
            raise fault.at(first(pc.equal(encoded.indices, literal(code))) or 0) from None
    return pa.array(results, kind).take(encoded.indices)


def plain(values: Array) -> Array:
    """The same values, as `plain_type` has them. A map becomes a list of keys and values."""
    kind = values.type
    if kind.id in _ALWAYS_PLAIN:
        return values
    if pa.types.is_dictionary(kind):
        return plain(values.dictionary).take(values.indices)
    if pa.types.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(values))
    if pa.types.is_map(kind):
        entries = pa.StructArray.from_arrays([values.keys, values.items], fields=entry_type(kind))
        lists = pa.list_(entries.type)
        buffers = values.buffers()[:2]
        return pa.Array.from_buffers(lists, len(values), buffers, -1, values.offset, [entries])
    if isinstance(kind, pa.UuidType):
        return _uuid_text(values.storage)
    if isinstance(kind, pa.JsonType) and kind != TOKENS:
        return tokens(values.storage.cast(pa.string()))
    if isinstance(kind, pa.BaseExtensionType):
        return values if kind == TOKENS else plain(values.storage)
    return values if (wanted := plain_type(kind)) == kind else values.cast(wanted)


def _uuid_text(raw: Array) -> Array:
    validity, data = pa.concat_arrays([raw]).buffers()  # A slice's own are those of the whole.
    text = pa.Array.from_buffers(pa.binary(32), len(raw), [validity, pa.py_buffer(hexlify(data))])
    for place in (20, 16, 12, 8):
        text = pc.binary_replace_slice(text, place, place, "-")
    return text.cast(pa.string())


def tokens(text: Array) -> Array:
    return pa.ExtensionArray.from_storage(TOKENS, text)


def offsets_of(lengths: Array) -> Array:
    ends = pc.cumulative_sum(lengths.cast(pa.int32()).fill_null(literal(0, pa.int32())))
    return pa.concat_arrays([pa.repeat(literal(0, pa.int32()), 1), ends])


def floor_divide(values: Array, divisor: int) -> Array:
    quotient = pc.divide(values, literal(divisor))
    overshot = pc.greater(pc.multiply(quotient, literal(divisor)), values)
    return pc.subtract(quotient, overshot.cast(pa.int64())) if overshot.true_count else quotient
