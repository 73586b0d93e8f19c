"""A `date_format` that has a time, but not as `14:30` after the date."""

import re
from datetime import datetime
from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from dayload.formats import arrays
from dayload.formats.arrays import Array
from dayload.formats.dates import MONTH_NAMES, by_format, with_month_name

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
    "%z": ("zone", "(Z|[+-](?:[01][0-9]|2[0-3]):?[0-5][0-9])", "{}"),
    "%Z": ("name", "(UTC|GMT)", ""),
    "%a": ("weekday", "(Mon|Tue|Wed|Thu|Fri|Sat|Sun)", ""),
}
"""What each directive stands for, its usual spelling, and how ISO 8601 writes that."""
_ISO = "{year}-{month}-{day}T{hour}:{minute}:{second}{fraction}{zone}"
_OPTIONAL = {"minute": "00", "second": "00", "fraction": "", "zone": ""}
_MONTHS = {name[:3].upper(): f"{number:02}" for number, name in enumerate(MONTH_NAMES, 1)}
_UTC = "UTC|GMT|%Z"
_USUAL = re.compile(
    rf"^[^HI]*$|^(?!.*({_UTC}))([^%]|%[^pz])*(?<![^%][tT])"  # The t of `at` is no separator.
    r"[T ]%[HI]:%M(:%S(\.%f)?)?( ?%p)?( ?%z|Z)?$"
)
_AFTER_CLOCK = r"(?=%[HI]).*(?:(?<=%[HIMSfp])|(?<=[ 0]))"
_OFFSETS = [
    re.compile(pattern)
    for pattern in (
        rf"(?:{_UTC}) ?([+-])([0-9]{{1,2}}):?([0-9]{{2}})?(?![0-9.])",
        rf"{_AFTER_CLOCK}(\+)([01][0-9]):?([0-9]{{2}})?\b",
        # A hyphen is a minus only before a real offset, and where hyphens do not cut the clock.
        rf"^(?!.*(?:-%[HI]|%[HI]-)).*{_AFTER_CLOCK}(-)(0[1-9]|1[0-2]):?([03]0)?\b",
    )
]
_NO_OFFSET = re.compile(rf"(?:{_UTC})(?![+-])|{_AFTER_CLOCK}(?:Z| -00:?00)\b")


def has_odd_clock(date_format: str | None) -> bool:
    return not _USUAL.search(date_format or "")


def stated_zone(date_format: str | None) -> str:
    """The offset that the format itself spells out, which `strptime` takes for mere text."""
    if not date_format or "%z" in date_format:
        return ""
    for pattern in _OFFSETS:
        if found := pattern.search(date_format):
            return f"{found[1]}{found[2]:0>2}:{found[3] or '00'}"
    return "Z" if _NO_OFFSET.search(date_format) else ""


def in_usual_order(text: Array, date_format: str | None, zone: str = "") -> Array:
    """Rewrite the values that fit the format, one at a time, and end each with `zone`."""
    if not date_format or not has_odd_clock(date_format):
        return text

    def rewritten(value: str) -> str:
        moment = _moment(value, date_format)
        return with_month_name(moment) + zone if moment else value

    return arrays.each_distinct(text, rewritten, pa.string())


def _moment(text: str, date_format: str) -> datetime | None:
    # `%Z` would also take the names of this machine's zone.
    if "%Z" in date_format and "%z" not in date_format and not re.search("(?i)UTC|GMT", text):
        return None
    if (moment := by_format(text, date_format)) or "%p" not in date_format:
        return moment
    moment = by_format(text, date_format.replace("%I", "%H"))  # As in `13.00 PM`.
    return moment if moment and f"{moment:%p}" in text.upper() else None


def by_fixed_format(text: Array, date_format: str | None, zone: str = "") -> Array | None:
    """Every value at once, if all are real moments with their numbers at full width."""
    if not date_format or not (rewrite := _as_iso(date_format)):
        return None
    pattern, replacement = rewrite
    if not arrays.all_match(text, pattern):
        return None
    iso = pc.replace_substring_regex(text, pattern, replacement + zone)
    if "%b" in date_format:
        iso = pc.ascii_upper(iso)
        data = arrays.characters(iso)
        for name, number in _MONTHS.items():
            if name.encode() in data:
                iso = pc.replace_substring(iso, name, number)
    kind = pa.timestamp("us", "UTC" if zone or "%z" in date_format else None)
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
