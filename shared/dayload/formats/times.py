"""Text, epoch numbers and Arrow's own types to DATE, TIME, DATETIME and TIMESTAMP."""

import re
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from dayload.core.schema import Field
from dayload.formats import arrays
from dayload.formats.arrays import Array, floor_divide, literal, matches, nulled, refuse
from dayload.formats.dates import digits_of, read_days, swaps_iso
from dayload.formats.faults import BadValue
from dayload.formats.habits import Habits, tidied
from dayload.formats.numbers import read_plain
from dayload.formats.odd_clocks import by_fixed_format, has_odd_clock, in_usual_order, stated_zone
from dayload.formats.types import value_type
from dayload.formats.zones import DAY, FIRST, LAST, SECOND, offsets

_CLOCK = (
    r"(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,6})[0-9]*)?)?"
    r"[ \x{202f}]?(?P<half>[AaPp][Mm])?"
)
_ZONE = r" ?(?P<zone>[Zz]|UTC|GMT|(?:UTC|GMT)?[+-][0-9]{2}(?::?[0-9]{2})?)?"
_MOMENT = f"^(?P<day>[^:]*[^:Tt, ])[Tt, ]+{_CLOCK}{_ZONE}$"
_NEARLY_ISO = (
    r"(?:19|20|21)[0-9]{2}-[0-9]{2}-[0-9]{2}[T ][0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]{1,9})?"
    r"(?:Z| UTC| ?[+-][0-9]{2}:?[0-9]{2})?"
)
"""In the centuries that a count of nanoseconds reaches."""
_NANOSECONDS = {"seconds": 10**9, "milliseconds": 10**6, "microseconds": 10**3, "nanoseconds": 1}
_TICKS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_NAIVE, _ZONED = pa.timestamp("us"), pa.timestamp("us", "UTC")
_OUT_OF_RANGE = "is outside the years 1 to 9999, which BigQuery holds"


def read_moments(text: Array, field: Field, habits: Habits) -> Array:
    """Read text as a DATE, DATETIME or TIMESTAMP."""
    result = _iso(text, field, habits)
    if result is None:
        tidy = tidied(text, habits.file.source)
        result, habits.plain = _iso(tidy, field, habits), None
        try:
            result = _nearly_iso(tidy, field, habits) if result is None else result
            return _spelled(tidy, field, habits) if result is None else result
        except BadValue as fault:
            fault.value = text[fault.index].as_py()
            raise
    return result


def _iso(text: Array, field: Field, habits: Habits, unit: str = "us") -> Array | None:
    if swaps_iso(habits.file.source.csv.date_format):
        return None
    naive, zoned = pa.timestamp(unit), pa.timestamp(unit, "UTC")
    kinds = {"DATE": [pa.date32()], "DATETIME": [naive], "TIMESTAMP": [zoned, naive]}
    for kind in kinds[field.type]:
        if (result := arrays.try_cast(text, kind)) is not None:
            habits.plain = kind
            return cast_moments(result, field, habits)
    return None


def _nearly_iso(text: Array, field: Field, habits: Habits) -> Array | None:
    """As Go, .NET and BigQuery write times: with nanoseconds, or a space before the zone."""
    if field.type == "DATE" or not arrays.all_match(text, _NEARLY_ISO):
        return None
    data = arrays.characters(text)
    for spaced, tight in ((" UTC", "Z"), (" +", "+"), (" -", "-")):
        if spaced.encode() in data:
            text = pc.replace_substring(text, spaced, tight)
    result, habits.plain = _iso(text, field, habits, "ns"), None
    return result


def _spelled(text: Array, field: Field, habits: Habits) -> Array:
    date_format = habits.file.source.csv.date_format
    zone = stated_zone(date_format) if field.type == "TIMESTAMP" else ""
    if field.type == "TIMESTAMP" and not date_format:
        # Eight digits are a date such as 20260314, unless `epoch_unit` says otherwise.
        digits = "+" if habits.file.source.epoch_unit else "{9,}"
        numeric = matches(text, rf"0|-?[0-9]{digits}(?:\.[0-9]+)?")
        if numeric.true_count:
            epochs = read_epoch_text(nulled(text, pc.invert(numeric)), habits)
            return pc.coalesce(epochs, _spelled(nulled(text, numeric), field, habits))
    moments = by_fixed_format(text, date_format, zone)
    if moments is not None and (field.type == "TIMESTAMP" or not moments.type.tz):
        return cast_moments(moments, field, habits)
    if not has_odd_clock(date_format) and (simple := simple_moments(text)) is not None:
        day, clock = simple
        start = pc.multiply(read_days(day, habits).cast(pa.int32()), literal(DAY))
        return cast_moments(pc.add(start, clock).cast(_NAIVE), field, habits)
    if b":" not in arrays.characters(text) and not has_odd_clock(date_format):
        return cast_moments(read_days(text, habits), field, habits)
    parts = split_moments(in_usual_order(text, date_format, zone))
    days = read_days(parts["day"], habits).cast(pa.int32())
    clock = _microseconds(parts, text).fill_null(literal(0))
    wall = pc.add(pc.multiply(days, literal(DAY)), clock)
    zoned = pc.is_valid(parts["zone"])
    if field.type == "DATETIME":
        refuse(zoned, text, "has a time zone, which DATETIME would lose", wider="TIMESTAMP")
    if field.type != "TIMESTAMP" or not zoned.true_count:
        return cast_moments(wall.cast(_NAIVE), field, habits)
    instants = pc.subtract(wall, arrays.each_distinct(parts["zone"], _offset, pa.int64()))
    local = cast_moments(nulled(wall, zoned).cast(_NAIVE), field, habits)
    return pc.coalesce(cast_moments(instants.cast(_ZONED), field, habits), local)


def simple_moments(text: Array) -> tuple[Array, Array] | None:
    """The day's text and the time of day, if every value is like `3/14/2026 8:30:00 PM`.

    Cutting at spaces is several times as quick as the general pattern.
    """
    data = arrays.characters(text)
    has_seconds, halved = re.search(rb":[0-9]{2}:", data[:40]), b"M" in data
    hour = "(?:0?[0-9]|1[0-2])" if halved else "[0-9]{1,2}"
    rest = ":[0-9]{2}" * (2 if has_seconds else 1) + " [AP]M" * halved
    if not arrays.all_match(text, f"[0-9./-]+ {hour}{rest}"):
        return None
    words = pc.split_pattern(text, " ")
    day, clock = (pc.list_element(words, literal(n)) for n in (0, 1))
    clock = pc.ascii_lpad(clock, 8 if has_seconds else 5, "0")
    on_day_zero = pc.binary_join_element_wise(literal("1970-01-01"), clock, literal(" "))
    if (moments := arrays.try_cast(on_day_zero, _NAIVE)) is None:
        return None
    counts = moments.cast(pa.int64())
    if halved:
        past_noon = pc.greater_equal(counts, literal(DAY // 2)).cast(pa.int64())
        halves = pc.subtract(pc.ends_with(text, "PM").cast(pa.int64()), past_noon)
        counts = pc.add(counts, pc.multiply(halves, literal(DAY // 2)))
    return day, counts


def split_moments(text: Array) -> dict[str, Array]:
    """The day, the parts of the time and the zone of each value, null where it has none."""
    parts = _parts(text, _MOMENT)
    return {**parts, "day": pc.coalesce(parts["day"], text)}


def _parts(text: Array, pattern: str) -> dict[str, Array]:
    found = pc.extract_regex(text, pattern)
    return {
        field.name: nulled(part, pc.equal(part, literal("")))
        for field, part in zip(found.type, found.flatten(), strict=True)
    }


def _offset(zone: str) -> int:
    digits = re.sub("[^0-9]", "", zone).ljust(4, "0")
    hours, minutes = int(digits[:2]), int(digits[2:])
    if hours > 23 or minutes > 59:
        raise BadValue(0, zone, "has an impossible offset from UTC", "Correct it.")
    return (hours * 60 + minutes) * 60 * SECOND * (-1 if "-" in zone else 1)


def _microseconds(parts: dict[str, Array], text: Array) -> Array:
    """The time of day."""
    hour, minute = parts["hour"].cast(pa.int64()), parts["minute"].cast(pa.int64())
    second = parts["second"].cast(pa.int64()).fill_null(literal(0))
    fraction = pc.ascii_rpad(parts["fraction"], 6, "0").cast(pa.int64()).fill_null(literal(0))
    halved = pc.is_valid(parts["half"])
    late = pc.greater(hour, pc.if_else(halved, literal(12), literal(23)))
    wrong = pc.or_(late, pc.greater(pc.max_element_wise(minute, second), literal(59)))
    refuse(wrong, text, "is not a real time of day", "Correct it.", "STRING")
    if halved.true_count:
        afternoon = pc.equal(pc.ascii_lower(parts["half"]), literal("pm"))
        base = pc.if_else(pc.equal(hour, literal(12)), literal(0), hour)
        hour = pc.coalesce(pc.if_else(afternoon, pc.add(base, literal(12)), base), hour)
    total = hour
    for factor, part in ((60, minute), (60, second), (SECOND, fraction)):
        total = pc.add(pc.multiply(total, literal(factor)), part)
    return total


def read_clock(text: Array, habits: Habits) -> Array:
    """Read text as a TIME."""
    text = tidied(text, habits.file.source)
    parts = _parts(text, f"^{_CLOCK}$")
    unread = pc.and_(pc.is_valid(text), pc.is_null(parts["hour"]))
    refuse(unread, text, "is not a time such as 08:30:00", "Correct it.", "STRING")
    return _microseconds(parts, text).cast(pa.time64("us"))


def read_epoch_text(text: Array, habits: Habits) -> Array:
    """Read plain numbers, perhaps with a fraction, as a TIMESTAMP."""
    if arrays.all_match(text, "-?[0-9]+"):
        return read_epochs(read_plain(text, Field("", "INT64")), habits)
    whole, millionths = _at_the_point(text)
    instants = read_epochs(whole, habits).cast(pa.int64())
    extra = pc.divide(pc.multiply(millionths, literal(habits.epoch_unit or 10**9)), literal(10**9))
    return pc.add(instants, extra).cast(_ZONED)


def _at_the_point(text: Array) -> tuple[Array, Array]:
    """Each number's floor, and the millionths above that."""
    if arrays.all_match(text, r"[0-9]{1,18}(?:\.[0-9]+)?"):
        parts = pc.split_pattern(pc.binary_join_element_wise(text, literal("0"), literal(".")), ".")
        whole, fraction = (pc.list_element(parts, literal(n)) for n in (0, 1))
        digits = pc.utf8_slice_codeunits(pc.ascii_rpad(fraction, 6, "0"), 0, 6)
        return whole.cast(pa.int64()), digits.cast(pa.int64())
    exact = read_plain(text, Field("", "BIGNUMERIC"))
    whole = read_plain(pc.floor(exact).cast(pa.string()), Field("", "INT64"))
    rest = pc.subtract(exact.cast(pa.decimal256(60, 38)), whole.cast(pa.decimal256(19, 0)))
    millionths = rest.cast(pa.decimal256(12, 6), safe=False)
    return whole, pc.multiply(millionths, literal(SECOND, pa.decimal256(7, 0))).cast(pa.int64())


def read_epochs(counts: Array, habits: Habits) -> Array:
    """Read whole numbers as a TIMESTAMP. One with the digits of `date_format` is no epoch."""
    source = habits.file.source
    if source.epoch_unit or not (width := digits_of(source.csv.date_format)):
        return _counted(counts, habits)
    text = counts.cast(pa.string())
    spelled = pc.equal(pc.binary_length(text), literal(width))
    moments = _spelled(nulled(text, pc.invert(spelled)), Field("", "TIMESTAMP"), habits)
    return pc.coalesce(moments, _counted(nulled(counts, spelled), habits))


def _counted(counts: Array, habits: Habits) -> Array:
    """From 1979 to 2286, no two units give the same number."""
    if setting := habits.file.source.epoch_unit:
        habits.epoch_unit = _NANOSECONDS[setting]
    elif (index := arrays.first(nonzero := pc.not_equal(counts, literal(0)))) is not None:
        sample = counts[index].as_py()
        fitting = (unit for unit in _NANOSECONDS.values() if sample * unit < 10**19)
        unit = habits.epoch_unit = habits.epoch_unit or next(fitting)
        early = pc.less(counts, literal(3 * 10**17 // unit))
        late = pc.greater(counts, literal(min(10**19 // unit, 2**63) - 1))
        refuse(
            pc.and_(nonzero, pc.or_(early, late)),
            counts,
            "could count seconds, milliseconds or microseconds since 1970",
            "Set `epoch_unit` to say which.",
        )
    return _in_microseconds(counts, habits.epoch_unit or 10**9, counts).cast(_ZONED)


def _in_microseconds(ticks: Array, nanoseconds: int, values: Array) -> Array:
    """Ticks of this many nanoseconds each, checked for range, and cut rather than rounded."""
    if nanoseconds == 1:
        return floor_divide(ticks, 1000)
    factor = nanoseconds // 1000
    low, high = (bound.as_py() or 0 for bound in pc.min_max(ticks).values())
    if low * factor < FIRST or high * factor > LAST:
        early, late = literal(FIRST // factor), literal(LAST // factor)
        refuse(pc.or_(pc.less(ticks, early), pc.greater(ticks, late)), values, _OUT_OF_RANGE)
    return ticks if factor == 1 else pc.multiply(ticks, literal(factor))


def microseconds(values: Array) -> Array:
    """Any Arrow date, time, timestamp or duration, as a count."""
    kind = values.type
    ticks = values.view(pa.int32() if kind.bit_width == 32 else pa.int64()).cast(pa.int64())
    if pa.types.is_date(kind):
        return _in_microseconds(ticks, DAY * 1000 if kind == pa.date32() else 10**6, values)
    return _in_microseconds(ticks, _TICKS[kind.unit], values)


def cast_moments(values: Array, field: Field, habits: Habits) -> Array:
    """Arrow dates or timestamps as a DATE, DATETIME or TIMESTAMP."""
    counts = microseconds(values)
    if values.type == value_type(field):
        return values
    zoned = bool(getattr(values.type, "tz", None))
    if field.type == "DATE":
        if zoned:
            counts = microseconds(pc.local_timestamp(values))
        days = floor_divide(counts, DAY)
        timed = pc.not_equal(pc.multiply(days, literal(DAY)), counts)
        wider = "TIMESTAMP" if zoned else "DATETIME"
        refuse(timed, values, "has a time of day, which DATE would lose", wider=wider)
        return days.cast(pa.int32()).cast(pa.date32())
    if field.type == "DATETIME" and zoned:
        problem = "has a time zone, which DATETIME would lose"
        refuse(pc.is_valid(values), values, problem, wider="TIMESTAMP")
    source = habits.file.source
    if field.type == "TIMESTAMP" and not zoned and source.timezone != "UTC":
        try:
            counts = pc.subtract(counts, offsets(counts, source.zone, from_wall=True))
        except BadValue as fault:
            fault.value = arrays.shown(values, fault.index)
            raise
        _in_microseconds(counts, 1000, values)
    return counts.cast(value_type(field))


def days_of(values: Array, zone: ZoneInfo) -> Array:
    """The day, counted from 1970, that each DATE, DATETIME or TIMESTAMP falls on in `zone`."""
    counts = microseconds(values)
    if values.type == _ZONED and zone.key != "UTC":
        counts = pc.add(counts, offsets(counts, zone, from_wall=False))
    return floor_divide(counts, DAY)
