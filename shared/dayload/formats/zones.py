"""Moments as microseconds since 1970, and their offsets from UTC in a time zone.

Arrow's own tables of zones need a system database, and end in 2037.
"""

from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache, partial
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from dayload.formats.arrays import Array, each_distinct, floor_divide, nulled
from dayload.formats.faults import BadValue

SECOND = 10**6
DAY = 86_400 * SECOND
FIRST, LAST = -62_135_596_800 * SECOND, 253_402_300_800 * SECOND - 1
"""The years 1 to 9999, in microseconds since 1970."""

_EPOCH = datetime(1970, 1, 1)
_QUARTER = 900 * SECOND
"""Clocks change on the quarter of an hour."""


def offsets(counts: Array, zone: ZoneInfo, from_wall: bool) -> Array:
    """Each moment's offset. With `from_wall`, the moments are what the zone's clocks showed."""
    days = floor_divide(counts, DAY)
    steady = each_distinct(days, partial(_all_day, zone, from_wall), pa.int64())
    if steady.null_count == counts.null_count:
        return steady
    quarters = floor_divide(nulled(counts, pc.is_valid(steady)), _QUARTER)
    changing = each_distinct(quarters, lambda n: _offset(zone, from_wall, n * _QUARTER), pa.int64())
    return pc.coalesce(steady, changing)


@lru_cache(maxsize=2**14)
def _all_day(zone: ZoneInfo, from_wall: bool, day: int) -> int | None:
    """None if the clocks change that day. No zone has changed them and back within one."""
    with suppress(BadValue):
        first, last = (_offset(zone, from_wall, n * DAY) for n in (day, day + 1))
        if first == last:
            return first
    return None


def _offset(zone: ZoneInfo, from_wall: bool, count: int) -> int:
    since = timedelta(microseconds=min(max(count, FIRST + DAY), LAST - DAY))
    moment = (_EPOCH + since).replace(tzinfo=zone)
    if not from_wall:
        moment = zone.fromutc(moment)
    elif moment.utcoffset() != moment.replace(fold=1).utcoffset():
        problem = f"happens twice or never in {zone.key}, because the clocks change"
        raise BadValue(0, None, problem, "Write it with its offset from UTC.", "DATETIME")
    return (moment.utcoffset() or timedelta()) // timedelta(microseconds=1)
