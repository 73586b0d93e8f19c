"""A `date_format` that has a time, but not as `14:30` after the date."""

import re
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from dayload.formats import arrays
from dayload.formats.arrays import Array
from dayload.formats.dates import MONTH_NAMES, by_format

_TWO = "([0-9]{2})"
_STEPS = {
    "%Y": ("year", "([0-9]{4})", "{}"),
    "%y": ("year", "([0-5][0-9]|6[0-8])", "20{}"),
    "%m": ("month", _TWO, "{}"),
    "%b": ("month", "([A-Za-z]{3})", "{}"),
    "%d": ("day", _TWO, "{}"),
    "%H": ("hour", _TWO, "{}"),
    "%M": ("minute", _TWO, "{}"),
    "%S": ("second", _TWO, "{}"),
    "%f": ("fraction", "([0-9]{1,6})", ".{}"),
    "%z": ("zone", "(Z|UTC|GMT|[+-](?:[01][0-9]|2[0-3]):?[0-5][0-9])", "{}"),
    "%a": ("weekday", "(Mon|Tue|Wed|Thu|Fri|Sat|Sun)", ""),
}
"""What each directive stands for, its usual spelling, and how ISO 8601 writes that."""
_ISO = "{year}-{month}-{day}T{hour}:{minute}:{second}{fraction}{zone}"
_OPTIONAL = {"minute": "00", "second": "00", "fraction": "", "zone": ""}
_WORDS = {
    **{name[:3].upper(): f"{number:02}" for number, name in enumerate(MONTH_NAMES, 1)},
    "UTC": "Z",
    "GMT": "Z",
}
_UTC = "UTC|GMT"
_WRITTEN_ZONE = re.compile(
    rf"%Z|(?:{_UTC})?(?:\+|(?<= )-)[0-9]{{2}}:?[0-9]{{2}}|{_UTC}|(?:(?<=%[HMSf])|(?<= ))Z\b"
)


def has_odd_clock(date_format: str | None) -> bool:
    usual = r"^[^HI]*$|^([^%]|%[^pzZ])*[T ]%[HI]:%M(:%S(\.%f)?)?( ?%p)?( ?%z|Z)?$"
    return not re.search(usual, date_format or "")


def with_zone(date_format: str | None) -> str | None:
    """The format with `%z` for a zone that it names or spells, which `strptime` would drop."""
    if not date_format or "%z" in date_format or not re.search("%[HI]", date_format):
        return date_format
    return _WRITTEN_ZONE.sub("%z", date_format, count=1)


def in_usual_order(text: Array, date_format: str | None) -> Array:
    """Rewrite the values that fit the format, one at a time."""
    if not date_format or not has_odd_clock(date_format):
        return text
    return arrays.each_distinct(text, lambda value: _reformatted(value, date_format), pa.string())


def _reformatted(text: str, date_format: str) -> str:
    moment = by_format(text, date_format)
    if not moment and "%z" in date_format:
        moment = by_format(re.sub(rf"(?:{_UTC})(?=[+-])", "", text), date_format)
        moment = moment or by_format(re.sub(_UTC, "Z", text), date_format)
    if not moment and "%p" in date_format:  # As in `13.00 PM`.
        moment = by_format(text, date_format.replace("%I", "%H"))
    if not moment:
        return text
    # With its month's name, no format can take the day for another.
    return f"{moment.year:04}-{MONTH_NAMES[moment.month - 1]}-{moment.isoformat()[8:]}"


def by_fixed_format(text: Array, date_format: str | None) -> Array | None:
    """Every value at once, if all are real moments with their numbers at full width."""
    if not date_format or not (rewrite := _as_iso(date_format)):
        return None
    if not arrays.all_match(text, rewrite[0]):
        return None
    iso = pc.replace_substring_regex(text, *rewrite)
    if re.search("%[bz]", date_format):
        iso = pc.ascii_upper(iso)
        data = arrays.characters(iso)
        for word, written in _WORDS.items():
            if word.encode() in data:
                iso = pc.replace_substring(iso, word, written)
    kind = pa.timestamp("us", "UTC" if "%z" in date_format else None)
    return None if pc.starts_with(iso, "0000").true_count else arrays.try_cast(iso, kind)


@lru_cache
def _as_iso(date_format: str) -> tuple[str, str] | None:
    """A pattern for the format, and the replacement that puts its parts in order."""
    # Where a fraction or a zone runs into another number, only `strptime` knows where it ends.
    if not has_odd_clock(date_format) or re.search("%[fz](%[^z]|[0-9:])", date_format):
        return None
    pattern = ""
    parts: dict[str, str] = {}
    for step in re.findall("%.?|[^%]", date_format):
        if step[0] != "%":
            pattern += f"\\x{{{ord(step):x}}}"
        elif step in _STEPS and _STEPS[step][0] not in parts:
            part, spelling, written = _STEPS[step]
            pattern += spelling
            parts[part] = written.format(f"\\{len(parts) + 1}")
        else:
            return None
    if not parts.keys() >= {"year", "month", "day", "hour"}:
        return None
    return pattern, _ISO.format_map(_OPTIONAL | parts)
