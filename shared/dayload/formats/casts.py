"""Any Arrow array to one of BigQuery's scalar types. A cast that would change a value fails."""

import base64
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from dayload.core.schema import MOMENT_TYPES, Field, type_text
from dayload.formats import arrays, numbers, times, zones
from dayload.formats.arrays import Array, literal, nulled, refuse, texts
from dayload.formats.chunk import Origin
from dayload.formats.faults import BadValue, described
from dayload.formats.habits import Habits, tidied, without_null_values
from dayload.formats.types import TOKENS, is_list, scalar_name, value_type

_TRUE = texts(["true", "t", "yes", "y", "1", "1.0"])
_FALSE = texts(["false", "f", "no", "n", "0", "0.0"])
_ENCODER = msgspec.json.Encoder(decimal_format="number")
_SYNTAX = msgspec.json.Decoder(msgspec.Raw)


def cast(values: Array, field: Field, origin: Origin, habits: Habits) -> Array:
    """`values` are plain, and `field` is neither a STRUCT nor repeated."""
    if values.null_count == len(values):
        return pa.nulls(len(values), value_type(field))
    if field.type == "JSON":
        return _json(values, origin, habits)
    if values.type == TOKENS:
        result = _from_tokens(values.storage, field, habits)
    elif values.type == pa.string():
        result = _from_text(values, field, habits)
    elif pa.types.is_nested(values.type):
        result = _from_tokens(as_json(values), field, habits)
    else:
        result = _from_typed(values, field, habits)
    if field.max_length:
        length = pc.utf8_length if field.type == "STRING" else pc.binary_length
        long = pc.greater(length(result), literal(field.max_length))
        refuse(long, result, f"is longer than {type_text(field)} allows", wider=field.type)
    return result


def _from_text(text: Array, field: Field, habits: Habits) -> Array:
    if field.type == "STRING":
        return text
    text = without_null_values(text, habits.file.source)  # Such as `-999`, which would be read.
    if field.type in numbers.NUMBER_TYPES:
        return numbers.read_numbers(text, field, habits)
    if field.type in MOMENT_TYPES:
        return times.read_moments(text, field, habits)
    if field.type == "TIME":
        return times.read_clock(text, habits)
    if field.type == "BOOL":
        return _booleans(text, habits)
    if field.type == "BYTES":
        return arrays.each_distinct(text, _from_base64, pa.binary())
    return tidied(text, habits.file.source)


def _booleans(text: Array, habits: Habits) -> Array:
    if (result := arrays.try_cast(text, pa.bool_())) is not None:
        habits.plain = result.type
        return result
    habits.plain = None
    words = pc.ascii_lower(tidied(text, habits.file.source))
    true, false = pc.is_in(words, _TRUE), pc.is_in(words, _FALSE)
    other = pc.and_not(pc.is_valid(words), pc.or_(true, false))
    advice = "Correct it, or list it in `csv.null_values` if it means no value."
    refuse(other, text, "is neither true nor false, and the column is BOOL", advice, "STRING")
    return nulled(true, pc.is_null(words))


def _from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text, validate=True)
    except ValueError:
        raise BadValue(0, text, "is not base64, as BYTES in text must be", "", "STRING") from None


def _from_tokens(tokens: Array, field: Field, habits: Habits) -> Array:
    data = arrays.characters(tokens)
    if b"{" in data or b"[" in data:
        # Text was inferred for a column that had shown nothing but nulls, so it takes anything.
        lenient = field.type == "STRING" and not habits.file.source.declared
        if not lenient and field.type != "GEOGRAPHY":
            nested = pc.or_(pc.starts_with(tokens, "{"), pc.starts_with(tokens, "["))
            if (index := arrays.first(nested)) is not None:
                problem = f"does not fit a column of type {field.type}"
                raise BadValue(index, described(tokens[index].as_py()), problem, wider="JSON")
    if b'"' not in data:
        return _from_bare(tokens, field, habits)
    is_string = pc.starts_with(tokens, '"')
    strings = _from_text(unquoted(nulled(tokens, pc.invert(is_string))), field, habits)
    return pc.coalesce(strings, _from_bare(nulled(tokens, is_string), field, habits))


def unquoted(strings: Array) -> Array:
    """The text of JSON strings."""
    if b"\\" in arrays.characters(strings):
        return arrays.each_distinct(strings, _unescaped, pa.string())
    return pc.utf8_trim(strings, '"')


def _unescaped(token: str) -> str:
    try:
        return msgspec.json.decode(token, type=str)
    except msgspec.DecodeError:
        raise BadValue(0, token, "is not valid Unicode text", "Correct it.") from None


def _from_bare(text: Array, field: Field, habits: Habits) -> Array:
    """Numbers and truth values as a program writes them, whatever the `csv` settings say."""
    if field.type in numbers.NUMBER_TYPES:
        return numbers.read_plain(text, field)
    if field.type == "TIMESTAMP":
        return times.read_epoch_text(text, habits)
    if field.type == "BYTES":
        refuse(pc.is_valid(text), text, "is not BYTES", wider="STRING")
    return _from_text(text, field, habits)


def _from_typed(values: Array, field: Field, habits: Habits) -> Array:
    kind, wanted = values.type, value_type(field)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        if field.type in MOMENT_TYPES:
            return times.cast_moments(values, field, habits)
        own = Field("", scalar_name(kind, field.name))
        values = times.cast_moments(values, own, habits)
    elif pa.types.is_duration(kind):
        return _from_typed(times.microseconds(values), field, habits)
    elif pa.types.is_time(kind):
        counts = times.microseconds(values)
        outside = pc.not_equal(arrays.floor_divide(counts, zones.DAY), literal(0))
        refuse(outside, counts, "microseconds is not a time of day", "Correct it.")
        values = counts.cast(pa.time64("us"))
    elif pa.types.is_floating(kind) and field.type == "FLOAT64":
        return values.cast(wanted)
    elif kind == pa.float16():
        values = values.cast(pa.float32())
    if values.type == wanted:
        return values
    if kind == pa.binary():
        text = arrays.cast_or_refuse(values, pa.string(), "is not UTF-8 text", "BYTES")
        return _from_text(text, field, habits)
    if pa.types.is_integer(kind) and field.type == "TIMESTAMP":
        return times.read_epochs(numbers.whole_numbers(values), habits)
    is_number = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if is_number and field.type == "INT64" and not pa.types.is_decimal(kind):
        return numbers.whole_numbers(values)
    if _widens(kind, wanted):
        same_bits = kind.id == wanted.id and kind.scale == wanted.scale
        return values.view(wanted) if same_bits else values.cast(wanted)
    if not is_number and field.type != "STRING":
        own_type = scalar_name(kind, field.name)
        problem = f"is {own_type}, and the column is {type_text(field)}"
        refuse(pc.is_valid(values), values, problem, wider=own_type)
    return _from_bare(_as_text(values), field, habits)


def _widens(kind: pa.DataType, wanted: pa.DataType) -> bool:
    if not pa.types.is_decimal(wanted):
        return False
    whole = wanted.precision - wanted.scale
    if pa.types.is_decimal(kind):
        return bool(0 <= kind.scale <= wanted.scale and kind.precision - kind.scale <= whole)
    return bool(pa.types.is_integer(kind) and whole >= 20)


def _as_text(values: Array) -> Array:
    kind = values.type
    if pa.types.is_timestamp(kind):
        text = values.cast(pa.int64()).cast(pa.timestamp("us")).cast(pa.string())
        text = pc.replace_substring(pc.replace_substring(text, " ", "T"), ".000000", "")
        return pc.binary_join_element_wise(text, literal("Z" if kind.tz else ""), literal(""))
    text = values.cast(pa.string())
    if pa.types.is_decimal(kind) and kind.scale > 0:
        text = pc.replace_substring_regex(text, r"^0E-[0-9]+$", "0")
        if (kind.precision, kind.scale) in ((38, 9), (76, 38)):
            # These zeros come from NUMERIC's fixed scale, not from whoever wrote the number.
            text = pc.replace_substring_regex(text, r"\.0*$|(\.[0-9]*[1-9])0+$", r"\1")
    return text


def _json(values: Array, origin: Origin, habits: Habits) -> Array:
    if values.type == TOKENS:
        return values.storage
    if values.type != pa.string() or origin == "json":
        return as_json(values)
    if habits.file.source.declared:
        check_json(values)
        return values
    # The column was inferred from mixed values, and today's happen all to be strings.
    return arrays.each_distinct(
        values, lambda text: text if _is_json(text) else _ENCODER.encode(text).decode(), pa.string()
    )


def check_json(text: Array) -> None:
    for index, value in enumerate(text.to_pylist()):
        if value is not None and not _is_json(value):
            raise BadValue(index, value, "is not valid JSON", "Correct it.", "STRING")


def _is_json(text: str) -> bool:
    try:
        _SYNTAX.decode(text)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def as_json(values: Array) -> Array:
    """Typed values as JSON text. Bytes become base64, and NaN and the infinities strings."""
    encoded = [None if item is None else _ENCODER.encode(item) for item in _jsonable(values)]
    return pa.array(encoded, pa.binary()).cast(pa.string())


def _jsonable(values: Array) -> list[Any]:
    values = arrays.plain(values)
    kind = values.type
    valid = pc.is_valid(values).to_pylist()
    if pa.types.is_struct(kind):
        names = [child.name for child in kind]
        rows = zip(valid, *map(_jsonable, values.flatten()), strict=True)
        return [dict(zip(names, row, strict=True)) if ok else None for ok, *row in rows]
    if is_list(kind):
        items = iter(_jsonable(values.flatten()))
        lengths = pc.list_value_length(values).to_pylist()
        return [None if n is None else [next(items) for _ in range(n)] for n in lengths]
    if kind == TOKENS:
        return [text and msgspec.Raw(text) for text in values.storage.to_pylist()]
    if pa.types.is_floating(kind):
        floats = values.cast(pa.float64()).to_pylist()
        return [x if x is None or x - x == 0 else str(x) for x in floats]
    if pa.types.is_duration(kind):
        values = times.microseconds(values)
    elif pa.types.is_timestamp(kind):
        values = _as_text(times.microseconds(values).cast(pa.timestamp("us", kind.tz)))
    elif pa.types.is_temporal(kind) or pa.types.is_decimal(kind):
        text = _as_text(values).to_pylist()
        return [t and msgspec.Raw(t) for t in text] if pa.types.is_decimal(kind) else list(text)
    return list(values.to_pylist())
