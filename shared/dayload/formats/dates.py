"""The spellings of a calendar day. Month names are English whatever the machine's locale."""

import re
from datetime import date, datetime
from functools import lru_cache

import pyarrow as pa

from dayload.formats import arrays
from dayload.formats.arrays import Array
from dayload.formats.faults import BadValue, Doubt
from dayload.formats.habits import Habits
from dayload.formats.memo import Memo

MONTH_NAMES = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_MONTHS = {
    spelling: number
    for number, name in enumerate(MONTH_NAMES, 1)
    for spelling in (name, name[:3], "sept" if number == 9 else name)
}
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +")
_YEAR_LAST = re.compile(r"([0-9]{1,2})([-/.]) ?([0-9]{1,2})\2 ?([0-9]{4})")
_DAY = "(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_CERTAIN = [
    re.compile(pattern)
    for pattern in (
        r"(?P<y>[0-9]{4})([-/.])(?P<m>[0-9]{1,2}|[a-z]+)\2(?P<d>[0-9]{1,2})",
        r"(?P<y>[12][0-9]{3})(?P<m>[0-9]{2})(?P<d>[0-9]{2})",
        r"(?P<y>[0-9]{4})年(?P<m>[0-9]{1,2})月(?P<d>[0-9]{1,2})日",
        rf"{_DAY}[-/. ]*(?P<m>[a-z]+)[-/., ]*(?P<y>[0-9]{{4}})",
        rf"(?P<m>[a-z]+)[-/. ]+{_DAY}[-/, ]+(?P<y>[0-9]{{4}})",
    )
]
_CLOCK_DIRECTIVES = re.compile(r"[T, ]*%[HIMSfpzZ].*")
_DAY_DIRECTIVE = re.compile("%[YyGmbBdjUWV]")
_RUN = "(?:%[YymdjHIMS]){2,}|%j"
_SWAP = str.maketrans("dm", "md")
_SAMPLE = datetime(2026, 12, 31)


def by_format(text: str, date_format: str) -> datetime | None:
    """`strptime`, which alone would read `1032026` under `%d%m%Y` as the 10th of March."""
    try:
        moment = datetime.strptime(text, date_format)
    except (ValueError, re.error):
        return None
    runs, finder = _runs(date_format)
    if not runs:
        return moment
    if not (found := finder.fullmatch(text)):
        return None
    written = (moment.strftime(run.replace("%Y", f"{moment.year:04}")) for run in runs)
    return moment if list(map(int, found.groups())) == list(map(int, written)) else None


@lru_cache
def _runs(date_format: str) -> tuple[list[str], re.Pattern[str]]:
    """The numbers that run together, and a pattern that finds their digits in a value."""
    runs, pattern = [], ""
    for run, other in re.findall(rf"({_RUN})|(%.|\s+|.)", date_format):
        if run:
            # A spreadsheet drops the first zero, which does no harm where one reading is left.
            width = len(_SAMPLE.strftime(run))
            pattern += f"([0-9]{{{1 if run == '%j' else width - 1},{width}}})"
            runs.append(run)
        else:
            pattern += ".+?" if other[0] == "%" or other.isspace() else re.escape(other)
    return runs, re.compile(pattern, re.IGNORECASE | re.DOTALL)


def digits_of(date_format: str | None) -> int:
    """How long a value is, if the format makes a number of it."""
    return (
        len(_SAMPLE.strftime(date_format)) if date_format and re.fullmatch(_RUN, date_format) else 0
    )


def swaps_iso(date_format: str | None) -> bool:
    """Whether the format would take an ISO date's month for its day."""
    return bool(date_format and date_format.startswith("%Y-%d"))


def with_month_name(moment: date) -> str:
    """A spelling in which no format can take the day for another."""
    return f"{moment.year:04}-{MONTH_NAMES[moment.month - 1]}-{moment.isoformat()[8:]}"


@lru_cache
def _day_format(date_format: str) -> str:
    """What comes before the clock, if that is the whole day. `strptime` would fill in 1900."""
    if not (clock := _CLOCK_DIRECTIVES.search(date_format)):
        return date_format
    return "" if _DAY_DIRECTIVE.search(clock[0]) else date_format[: clock.start()]


def readings(text: str, date_format: str | None) -> dict[bool | None, date]:
    """The days that `text` could mean, keyed by whether the day comes first, if that matters."""
    if (day_format := _day_format(date_format or "")) and (moment := by_format(text, day_format)):
        return {None: moment.date()}
    if re.fullmatch("%Y(.?)%d\\1%m", day_format) and by_format(text, day_format.translate(_SWAP)):
        return {}  # Its neighbours up to the 12th would be read in the other order.
    text = _WEEKDAY.sub("", text.lower())
    found: dict[bool | None, date | None] = {}
    if not date_format and (match := _YEAR_LAST.fullmatch(text)):
        one, _, two, year = match.groups()
        found = {True: _day(year, two, one), False: _day(year, one, two)}
    elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _CERTAIN)), None):
        found = {None: _day(match["y"], match["m"], match["d"])}
    return {order: day for order, day in found.items() if day}


@lru_cache(maxsize=2**15)
def is_day(text: str, date_format: str | None) -> bool:
    return bool(readings(text, date_format))


def _day(year: str, month: str, day: str) -> date | None:
    try:
        return date(int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None


def read_days(text: Array, habits: Habits) -> Array:
    """Read dates with no time of day. One `14/03/2026` settles the order of its whole column."""
    if habits.file.scouting:  # A doubtful day is then only a guess.
        return _read_each(text, habits)
    habits.days = habits.days or Memo(pa.date32())
    return habits.days.apply(text, lambda unread: _read_each(unread, habits))


def _read_each(text: Array, habits: Habits) -> Array:
    date_format = habits.file.source.csv.date_format
    found = {value: readings(value, date_format) for value in text.unique().drop_null().to_pylist()}
    if habits.day_first is None:
        certain = (order for days in found.values() if len(days) == 1 for order in days)
        habits.day_first = next((order for order in certain if order is not None), None)
    return arrays.each_distinct(text, lambda v: _choose(v, found[v], habits), pa.date32())


def _choose(text: str, days: dict[bool | None, date], habits: Habits) -> date:
    if day := days.get(None) or days.get(habits.day_first):
        return day
    if not days:
        advice = "Correct it, or set `csv.date_format`, or list it in `csv.null_values`."
        if text.isdigit() and habits.file.source.csv.date_format:
            advice = "Write every digit that `csv.date_format` asks for, with its leading zeros."
        raise BadValue(0, text, "is not a date in a known spelling", advice, "STRING")
    mark = re.sub("[0-9 ]", "", text)[0]
    day_first, month_first = (mark.join((*order, "%Y")) for order in (("%d", "%m"), ("%m", "%d")))
    advice = f'Set `csv.date_format` to "{day_first}" or "{month_first}".'
    if habits.day_first is not None:
        raise BadValue(0, text, "has day and month in another order than other values", advice)
    if days[True] == days[False] or habits.file.scouting:
        return days[True]
    raise Doubt(0, text, "could have the day or the month first", advice)
