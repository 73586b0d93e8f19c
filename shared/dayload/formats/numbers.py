"""Text to INT64, FLOAT64, NUMERIC and BIGNUMERIC, exactly or not at all."""

import math
import re
from decimal import Decimal, InvalidOperation

import pyarrow as pa
import pyarrow.compute as pc

from dayload.core.reading import CsvOptions
from dayload.core.schema import Field, type_text
from dayload.formats import arrays
from dayload.formats.arrays import Array, all_match, characters, literal, matches
from dayload.formats.faults import BadValue, Doubt
from dayload.formats.habits import Habits, tidied
from dayload.formats.types import value_type

NUMBER_TYPES = ("INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC")
PLAIN = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
NOT_FINITE = r"[+-]?(?i:nan|inf|infinity)"

_BIGNUMERIC = value_type(Field("", "BIGNUMERIC"))
_WITHIN_BIGNUMERIC = (
    r"[+-]?(?:[0-9]{1,38}(?:\.[0-9]{1,38})?"
    r"|[0-9]{1,9}(?:\.[0-9]{1,20})?[eE](?:[+-]?0?[01]?[0-9]|\+?2[0-9]))"
)
"""Numbers that Arrow can scale with no overflow, and so reads exactly or refuses."""
_OTHER = {".": ",", ",": "."}
_SURELY_A_POINT = re.compile(r"-?[0-9]+\.(?:[0-9]{1,2}|[0-9]{4,})")
SPACERS = " '\u00a0\u202f\u2009\u2019"
_EXACT_FLOATS = 2**53


def read_numbers(text: Array, field: Field, habits: Habits) -> Array:
    """Read numbers as people write them."""
    source = habits.file.source
    data = characters(text)
    settled, habits.plain = known_mark(habits), None
    if not settled and b"." in data and _opens_with_a_point(text, habits):
        settled = habits.decimal = "."
        habits.file.decimal_marks.add(".")
    if settled == "." or b"." not in data:
        pointed = pc.replace_substring(text, ",", ".") if settled == "," else text
        if (result := _quickly(pointed, data, field)) is not None:
            habits.plain = result.type
            return result
    tidy = tidied(text, source, keep_nan=field.type == "FLOAT64")
    try:
        return read_plain(_without_separators(tidy, field, habits), field)
    except BadValue as fault:
        fault.value = text[fault.index].as_py()
        raise


def read_plain(text: Array, field: Field) -> Array:
    """Read numbers as programs write them: a decimal point, and perhaps an exponent."""
    result = _quickly(text, characters(text), field)
    if result is not None:
        return result
    kind = value_type(field)
    if field.type == "FLOAT64":
        return arrays.each_distinct(text, _float, kind)
    usual = matches(text, _WITHIN_BIGNUMERIC)
    try:
        result = arrays.nulled(text, pc.invert(usual)).cast(_BIGNUMERIC).cast(kind)
        text = arrays.nulled(text, usual)
    except pa.ArrowInvalid:
        result = pa.nulls(len(text), kind)
    return pc.coalesce(result, arrays.each_distinct(text, lambda n: _exact(n, field), kind))


def decimal_setting(options: CsvOptions) -> str | None:
    return options.decimal or _OTHER.get(options.thousands or "")


def known_mark(habits: Habits) -> str | None:
    """The column's decimal mark, if the settings or its values have said."""
    return decimal_setting(habits.file.source.csv) or habits.decimal


def spelling(decimal: str, groupers: str) -> str:
    """The pattern of a number with this decimal mark, its digits perhaps grouped."""
    point, group = re.escape(decimal), f"[{groupers}]"
    grouped = f"[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:,[0-9]{{2}})+,[0-9]{{3}})"
    if "," not in groupers:
        grouped = f"[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+"
    whole = f"(?:[0-9]+|{grouped})"
    return f"[+-]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][+-]?[0-9]+)?"


def _quickly(text: Array, data: bytes, field: Field) -> Array | None:
    """Arrow's own cast, wherever it can be trusted."""
    kind = value_type(field)
    if field.type == "INT64":
        return None if b"x" in data or b"X" in data else arrays.try_cast(text, kind)
    if field.type == "FLOAT64":
        result = arrays.try_cast(text, kind)
        if result is None or b"(" in data:
            return None
        if (large := may_be_rounded(result)).true_count:
            suspect = pc.and_(large, pc.or_(pc.is_inf(result), matches(text, "[+-]?[0-9]+")))
            arrays.each_distinct(arrays.nulled(text, pc.invert(suspect)), _float, kind)
        return result
    return arrays.try_cast(text, kind)


def may_be_rounded(floats: Array) -> Array:
    """Marks the floats that are too large to stand for only one whole number."""
    return pc.greater_equal(pc.abs(floats), literal(_EXACT_FLOATS, pa.float64()))


def _room(field: Field) -> tuple[int, int]:
    """How many digits fit before the point, and after it."""
    if field.type == "INT64":
        return 19, 0
    kind = value_type(field)
    return kind.precision - kind.scale, kind.scale


def _not_a_number(text: str, field_type: str) -> BadValue:
    advice = "Correct it, or list it in `csv.null_values` if it means no value."
    return BadValue(0, text, f"is not a number, and the column is {field_type}", advice, "STRING")


def _float(text: str) -> float:
    if re.fullmatch(NOT_FINITE, text):
        return float(text)
    if not re.fullmatch(PLAIN, text):
        raise _not_a_number(text, "FLOAT64")
    value = float(text)
    if math.isinf(value):
        raise BadValue(0, text, "is too large for FLOAT64", wider="STRING")
    if text.lstrip("+-").isdigit() and Decimal(text) not in (Decimal(value), Decimal(repr(value))):
        raise BadValue(0, text, "has more digits than FLOAT64 keeps", wider="BIGNUMERIC")
    return value


def _exact(text: str, field: Field) -> int | Decimal:
    name = type_text(field)
    if not re.fullmatch(PLAIN, text):
        raise _not_a_number(text, name)
    whole, places = digits_of(text)
    most_whole, most_places = _room(field)
    if whole <= most_whole and places <= most_places:
        value = Decimal(text) if whole or places else Decimal(0)
        if field.type != "INT64":
            before, _, after = f"{value:f}".partition(".")
            return Decimal(f"{before}.{after[:places]}")
        if -(2**63) <= value < 2**63:
            return int(value)
    wider = "NUMERIC" if whole <= 29 and places <= 9 else "BIGNUMERIC"
    wider = wider if whole <= 38 and places <= 38 else "FLOAT64"
    if places <= most_places:
        raise BadValue(0, text, f"is too large for {name}", wider=wider)
    if field.type == "INT64":
        raise BadValue(0, text, "is not a whole number, and the column is INT64", wider=wider)
    raise BadValue(0, text, f"has more decimal places than {name} keeps", wider=wider)


def digits_of(text: str) -> tuple[int, int]:
    """How many digits a plain number needs before the point, and after it."""
    try:
        _, digits, exponent = Decimal(text).as_tuple()
    except InvalidOperation:
        return 999, 0
    significant = len(bytes(digits).rstrip(b"\0"))
    if not significant:
        return 0, 0
    whole = len(digits) + int(exponent)
    return max(whole, 0), max(significant - whole, 0)


def _without_separators(text: Array, field: Field, habits: Habits) -> Array:
    options = habits.file.source.csv
    data = characters(text)
    if "\u2212".encode() in data:
        text = pc.replace_substring(text, "\u2212", "-")
    if b")" in data or (b"-" in data and pc.ends_with(text, "-").true_count):
        text = pc.replace_substring_regex(text, r"^\(([0-9][^()]*)\)$|^([0-9][^-]*)-$", r"-\1\2")
    setting = decimal_setting(options)
    marked = b"." in data or b"," in data
    decimal = setting or (_decimal_mark(text, field, habits) if marked else ".")
    groupers = _OTHER[decimal] + SPACERS + (options.thousands or "").strip(".,")
    present = [mark for mark in groupers if mark.encode() in data]
    if present:
        bare = text
        for mark in present:
            bare = pc.replace_substring(bare, mark, "")
        if not all_match(text, pattern := spelling(decimal, groupers)):
            valid = matches(text, pattern)
            arrays.refuse(
                pc.and_not(matches(text, r"[+-]?[0-9.,]*[0-9][0-9.,]*"), valid),
                text,
                f"is not a number with {decimal!r} as its decimal mark",
                "Correct it, or set `csv.decimal` and `csv.thousands`.",
                "STRING",
            )
            bare = pc.if_else(valid, bare, text)
        if not setting and _OTHER[decimal] in present:
            _check_grouping(text, decimal, habits)
        text = bare
    return pc.replace_substring(text, ",", ".") if decimal == "," else text


def _either_way(mark: str) -> str:
    return f"[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"


def _opens_with_a_point(text: Array, habits: Habits) -> bool:
    """What `_decimal_mark` finds in most files, without its patterns, which are slow to compile."""
    for value in text[:8]:
        cell = value.as_py() or "0"
        if not cell.isdigit():
            is_number = cell not in (habits.file.source.csv.null_values or ())
            return is_number and _SURELY_A_POINT.fullmatch(cell) is not None
    return False


def _decimal_mark(text: Array, field: Field, habits: Habits) -> str:
    """The column's decimal mark, from the first value that can be read in only one way."""
    file = habits.file
    if habits.decimal:
        return habits.decimal
    point, comma = (matches(text, spelling(mark, _OTHER[mark] + SPACERS)) for mark in ".,")
    if (index := arrays.first(pc.xor(point, comma))) is not None:
        habits.decimal = "." if point[index].as_py() else ","
        file.decimal_marks.add(habits.decimal)
        if habits.decimal == "," and file.assumed_point:
            file.assumed_point = False
            _doubt(index, text, habits, "has a decimal comma, unlike earlier values")
        return habits.decimal
    if (index := arrays.first(matches(text, _either_way(",")))) is not None:
        if file.decimal_marks != {","} or field.type == "INT64":
            _doubt(index, text, habits)
        if all_match(text, r"[^.\n]*"):
            return ","
    if (index := arrays.first(matches(text, _either_way(".")))) is not None:
        european = file.delimiter == ";" and not file.decimal_marks
        if european or "," in file.decimal_marks or field.type == "INT64":
            _doubt(index, text, habits)
        file.assumed_point = True
    return "."


def _check_grouping(text: Array, decimal: str, habits: Habits) -> None:
    """`1,234` is a thousand and more only beside a value such as `1,234.5` or `1,234,567`."""
    if habits.groups_digits:
        return
    group = _OTHER[decimal]
    habits.groups_digits = bool(matches(text, f"[+-]?[0-9]+[{group}][0-9]+[.,].*").true_count)
    index = arrays.first(matches(text, _either_way(group)))
    if index is not None and not habits.groups_digits:
        _doubt(index, text, habits)


def _doubt(
    index: int, text: Array, habits: Habits, problem: str = "could be a fraction or thousands"
) -> None:
    if habits.file.scouting:
        return
    value = text[index].as_py()
    mark = "," if "," in value else "."
    advice = (
        f'Set `csv.thousands: "{mark}"` or `csv.decimal: "{mark}"` to say which, or declare the '
        "column as STRING."
    )
    raise Doubt(index, value, problem, advice)


def whole_numbers(values: Array) -> Array:
    """Integers or floats as INT64."""
    problem = "is not a whole number that INT64 holds"
    wider = "FLOAT64" if pa.types.is_floating(values.type) else "NUMERIC"
    return arrays.cast_or_refuse(values, pa.int64(), problem, wider)
