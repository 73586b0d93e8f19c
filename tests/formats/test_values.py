import random
import time
from datetime import UTC, date, datetime, timedelta
from datetime import time as clock
from decimal import Decimal

import pyarrow as pa
import pytest

from tests.formats.delivery import DAY, load, parquet, refusal, says, workbook

NOON = datetime(2026, 3, 14, 12, tzinfo=UTC)
NEW_YORK = {"timezone": "America/New_York"}


def cells(*values):
    return "k,v\n" + "".join(f'7,"{value}"\n' for value in values)


def as_type(kind):
    return {"k": "INT64", "v": kind}


def records(*tokens):
    return "".join(f'{{"k": 7, "v": {token}}}\n' for token in tokens)


def typed(values, kind=None):
    return parquet({"k": [7] * len(values), "v": pa.array(values, kind)})


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("INT64", "9007199254740993", 9007199254740993),
        ("INT64", "-9223372036854775808", -(2**63)),
        ("INT64", "+12.0", 12),
        ("INT64", "1.2e3", 1200),
        ("INT64", "1,234,567", 1234567),
        ("INT64", "1 234", 1234),
        ("INT64", "n/a", None),
        ("INT64", "(12)", -12),
        ("NUMERIC", "0.75-", Decimal("-0.75")),
        ("NUMERIC", "−1'234.50", Decimal("-1234.5")),
        ("NUMERIC", "1.234,5", Decimal("1234.5")),
        ("NUMERIC", "12,34,567.8", Decimal("1234567.8")),
        ("NUMERIC", "0.100000000000000000000000000000000000000000", Decimal("0.1")),
        ("NUMERIC", "9" * 29 + ".999999999", Decimal("9" * 29 + ".999999999")),
        ("NUMERIC(5, 2)", "999.99", Decimal("999.99")),
        ("BIGNUMERIC", "0.123456789012", Decimal("0.123456789012")),
        ("FLOAT64", "-inf", float("-inf")),
        ("FLOAT64", "100000000000000000000000", 1e23),
        ("BOOL", "Yes", True),
        ("BOOL", "f", False),
        ("DATE", "20260314", DAY),
        ("DATE", "2026/3/14", DAY),
        ("DATE", "Saturday, March 14th, 2026", DAY),
        ("DATE", "14.03.2026", DAY),
        ("TIME", "8:05 PM", clock(20, 5)),
        ("TIME", "23:59:59.9999999", clock(23, 59, 59, 999999)),
        ("DATETIME", "2026-03-14 08:00", datetime(2026, 3, 14, 8)),
        ("DATETIME", "14.03.2026 23:59:58", datetime(2026, 3, 14, 23, 59, 58)),
        ("DATETIME", "3/14/2026 12:30:00 AM", datetime(2026, 3, 14, 0, 30)),
        ("TIMESTAMP", "2026-03-14T13:00:00+01:00", NOON),
        ("TIMESTAMP", "2026-03-14 12:00:00 UTC", NOON),
        ("TIMESTAMP", "Sat, 14 Mar 2026 07:00:00 -0500", NOON),
        ("TIMESTAMP", "2026-03-14T11:59:59.9999999Z", NOON - timedelta(microseconds=1)),
        ("TIMESTAMP", "1773489600", NOON),
        ("TIMESTAMP", "1773489600.25", NOON + timedelta(seconds=0.25)),
        ("TIMESTAMP", "1773489600000", NOON),
        ("TIMESTAMP", "1773489600000000999", NOON),
        ("BYTES", "AP8=", b"\0\xff"),
        ("JSON", "[1.10, null]", "[1.10, null]"),
        ("GEOGRAPHY", "POINT(1 2)", "POINT(1 2)"),
        ("ARRAY<INT64>", "[1, 2]", [1, 2]),
    ],
)
def test_text_is_read_exactly(kind, text, value):
    assert load("a.csv", cells(text, ""), as_type(kind))["v"][0] == value
    if kind != "JSON":
        assert load("a.jsonl", records(f'"{text}"'), as_type(kind))["v"] == [value]


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("INT64", "1.5"),
        ("INT64", "0x10"),
        ("INT64", "1.000"),
        ("INT64", "9223372036854775808"),
        ("INT64", "1e999999999999"),
        ("INT64", "١٢"),
        ("NUMERIC", "0.123456789012"),
        ("NUMERIC", "1e-48"),
        ("NUMERIC", "1e30"),
        ("NUMERIC", "340282366920938463463374607431768211457"),
        ("NUMERIC", "$5"),
        ("NUMERIC", "5%"),
        ("NUMERIC", "1,2,3"),
        ("NUMERIC(5, 2)", "1000"),
        ("FLOAT64", "9007199254740993"),
        ("FLOAT64", "1e999"),
        ("BOOL", "2"),
        ("STRING(3)", "four"),
        ("DATE", "2026-02-30"),
        ("DATE", "0000-01-01"),
        ("DATE", "14/03/26"),
        ("DATE", "2026-03-14 08:00"),
        ("TIME", "24:00"),
        ("DATETIME", "2026-03-14T08:00:00Z"),
        ("TIMESTAMP", "2026-03-14 25:00"),
        ("DATETIME", "14.03.2026 24:00"),
        ("TIMESTAMP", "9999-12-31T23:00:00-05:00"),
        ("TIMESTAMP", "123456789"),
        ("BYTES", "not base64"),
        ("JSON", "{oops"),
        ("ARRAY<INT64>", "1"),
    ],
)
def test_a_value_that_would_change_is_refused_with_its_line(kind, text):
    assert says(refusal("a.csv", cells("", text), as_type(kind)), "line 3, column v")


@pytest.mark.parametrize("token", ["1.9", "1e-48", "true", "9223372036854775808", "[1]", '{"a":1}'])
@pytest.mark.parametrize("kind", ["INT64", "NUMERIC(18)"])
def test_json_values_are_never_coerced(token, kind):
    assert "line 2, column v" in refusal("a.jsonl", records(1, token), as_type(kind))


@pytest.mark.parametrize(("kind", "token"), [("NUMERIC", "1e-48"), ("FLOAT64", 2**53 + 1)])
def test_what_pyarrows_json_reader_would_round_is_refused(kind, token):
    assert "line 2" in refusal("a.jsonl", records(1.5, token), as_type(kind))


def test_a_json_number_ignores_the_decimal_setting():
    result = load("a.jsonl", records(1.234, '"1.234"'), as_type("NUMERIC"), csv={"decimal": ","})
    assert result["v"] == [Decimal("1.234"), 1234]


def test_a_zoneless_time_is_in_the_sources_zone():
    for name, data in (
        ("a.csv", cells("2026-03-14 08:00")),
        ("a.parquet", typed([datetime(2026, 3, 14, 8)])),
    ):
        assert load(name, data, as_type("TIMESTAMP"), **NEW_YORK)["v"] == [NOON]
        assert load(name, data, as_type("DATETIME"), **NEW_YORK)["v"] == [datetime(2026, 3, 14, 8)]


@pytest.mark.parametrize("text", ["2026-11-01 01:30", "2026-03-08 02:30"])
def test_a_time_that_the_clocks_repeat_or_skip_is_refused(text):
    assert "clocks change" in refusal("a.csv", cells(text), as_type("TIMESTAMP"), **NEW_YORK)


def test_the_machines_zone_plays_no_part(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        result = load("a.csv", cells("14 Mar 2026 12:00", 1773489600), as_type("TIMESTAMP"))
    time.tzset()
    assert result["v"] == [NOON, NOON]


def test_a_date_format_may_have_any_time():
    for spelling, text in (("%d/%m/%y", "14/03/26 12:00"), ("%Y%m%d%H%M", "202603141200")):
        result = load("a.csv", cells(text), as_type("TIMESTAMP"), csv={"date_format": spelling})
        assert result["v"] == [NOON]


@pytest.mark.parametrize(
    ("spelling", "text"),
    [
        ("%a %b %d %H:%M:%S %Z %Y", "Sat Mar 14 12:00:00 UTC 2026"),
        ("%a %b %d %H:%M:%S +0000 %Y", "Sat Mar 14 12:00:00 +0000 2026"),
        ("%b %d %H:%M GMT+0100 %Y", "Mar 14 13:00 GMT+0100 2026"),
        ("%b %d %H:%M GMT%z %Y", "Mar 14 13:00 GMT+0100 2026"),
        ("%Y%m%dT%H%M%SZ", "20260314T120000Z"),
        ("%d/%m/%Y %H:%M UTC", "14/03/2026 12:00 UTC"),
        ("%d/%m/%Y %H:%M %Z", "14/03/2026 12:00 GMT"),
        ("UTC %d/%m/%Y %H:%M", "UTC 14/03/2026 12:00"),
        ("%d/%m/%Y %H:%M GMT-05:00", "14/03/2026 07:00 GMT-05:00"),
        ("%d/%m/%Y %H:%M UTC+1", "14/03/2026 13:00 UTC+1"),
        ("%d/%m/%Y %H:%M UTC +530", "14/03/2026 17:30 UTC +530"),
        ("%d/%m/%Y %H:%M:%S+00", "14/03/2026 12:00:00+00"),
        ("%Y%m%d%H%M%S-0500", "20260314070000-0500"),
        ("%Y%m%d%H%M%S.0Z", "20260314120000.0Z"),
        ("%d-%b-%y %H.%M %p %Z", "14-MAR-26 12.00 PM utc"),
        ("%d/%m/%Y %I:%M%p+0530", "14/03/2026 05:30PM+0530"),
        ("%Y-%m-%d %H-00-00", "2026-03-14 08-00-00"),
        ("%Y%m%d-%H%M%S-01", "20260314-080000-01"),
        ("%Y%m%d%H%M%S-001", "20260314080000-001"),
        ("%Y-%m-%d-%H-%M-00", "2026-03-14-08-00-00"),
        ("%B %d, %Y at %I:%M%p", "March 14, 2026 at 8:00AM"),
        ("%c", "Sat Mar 14 08:00:00 2026"),
        ("%x %X", "03/14/26 08:00:00"),
        ("%d/%m/%Y %Ih%M %z", "14/03/2026 12h00 Z"),
        ("%d/%m/%Y %H.%M %p %z", "14/03/2026 01.00 PM +0100"),
        ("%d/%m/%Y %H.%M %p %z", "14/03/2026 13.00 PM +0100"),
        ("%Y/%m/%d %p %I:%M", "2026/03/14 AM 08:00"),
    ],
)
def test_no_part_of_a_date_formats_time_or_zone_is_ignored(spelling, text):
    settings = {"csv": {"date_format": spelling}, **NEW_YORK}
    assert load("a.csv", cells(text), as_type("TIMESTAMP"), **settings)["v"] == [NOON]


def test_a_datetime_keeps_the_clock_beside_a_formats_own_letters():
    settings = {"csv": {"date_format": "%Y%m%dT%H%M%SZ"}, **NEW_YORK}
    result = load("a.csv", cells("20260314T120000Z"), **settings)
    assert result["v"] == [NOON.replace(tzinfo=None)]


@pytest.mark.parametrize(
    ("spelling", "text"),
    [
        ("%a %b %d %H:%M:%S %Y", "Sat Mar 14 08:30:00"),
        ("%Y %H:%M %d.%m", "2026"),
        ("%b %d %H:%M %Z %Y", "Mar 14 12:00 CET 2026"),
        ("%d%m%Y", "1032026"),
        ("%Y%m%d", "2026111"),
        ("%Y%m%d %H%M", "20260105 15"),
        ("%Y%d%m", "20260314"),
        ("%Y-%j", "2026-366"),
        ("%d/%m/%Y %H.%M %p", "14/03/2026 13.30 AM"),
        ("%Y%m%d%H%M%S", "202603140830"),
    ],
)
def test_what_a_value_lacks_of_its_date_format_is_not_made_up(spelling, text):
    message = refusal("a.csv", cells(text), as_type("TIMESTAMP"), csv={"date_format": spelling})
    assert text in message


def test_a_lost_leading_zero_is_no_fault_where_one_reading_is_left():
    text = cells("4032026", "01010001")
    result = load("a.csv", text, as_type("DATE"), csv={"date_format": "%d%m%Y"})
    assert result["v"] == [date(2026, 3, 4), date.min]


def test_a_number_with_the_digits_of_the_date_format_is_no_epoch():
    settings = {"csv": {"date_format": "%Y%m%d%H"}}
    for name, data in (
        ("a.jsonl", records(2026031412, 1773489600000)),
        ("a.parquet", typed([2026031412, 1773489600000])),
        ("a.xlsx", workbook([["k", "v"], [7, 2026031412], [7, 1773489600000]])),
    ):
        assert load(name, data, as_type("TIMESTAMP"), **settings)["v"] == [NOON, NOON]


@pytest.mark.parametrize("kind", ["INT64", "NUMERIC", "FLOAT64"])
def test_a_number_in_null_values_is_null_whatever_shares_its_column(kind):
    for name, data in (
        ("a.csv", cells(-999, 5)),
        ("a.jsonl", records('"-999"', '"5"')),
        ("a.jsonl", records('"-999"', 5)),
        ("a.parquet", typed(["-999", "5"])),
        ("a.xlsx", workbook([["k", "v"], [7, -999], [7, 5]])),
    ):
        assert load(name, data, as_type(kind), csv={"null_values": ["-999"]})["v"] == [None, 5]


def test_epoch_unit_settles_what_magnitude_cannot():
    for values in ([86_400_000], [1773489600, 1773489600000]):
        assert "epoch_unit" in refusal("a.jsonl", records(*values), as_type("TIMESTAMP"))
    result = load("a.jsonl", records(-86_400_000), as_type("TIMESTAMP"), epoch_unit="milliseconds")
    assert result["v"] == [datetime(1969, 12, 31, tzinfo=UTC)]


@pytest.mark.parametrize(
    ("kind", "data", "values"),
    [
        ("INT64", typed([1.0, None]), [1, None]),
        ("INT64", typed([1], pa.int32()), [1]),
        ("INT64", typed([None], pa.null()), [None]),
        ("INT64", typed([9007199254740993, None]), [9007199254740993, None]),
        ("INT64", typed([Decimal("12.000")]), [12]),
        ("INT64", typed([timedelta(seconds=1)]), [10**6]),
        ("FLOAT64", typed([3]), [3.0]),
        ("NUMERIC", typed([19.99]), [Decimal("19.99")]),
        ("NUMERIC", typed([2**64 - 1], pa.uint64()), [2**64 - 1]),
        ("NUMERIC", typed([Decimal(0), Decimal("1.5")], pa.decimal256(76, 38)), [0, 1.5]),
        ("BIGNUMERIC", typed([Decimal("1.5")]), [1.5]),
        ("STRING", typed([12]), ["12"]),
        ("STRING", typed([NOON]), ["2026-03-14T12:00:00Z"]),
        ("STRING", typed(["a"], pa.dictionary(pa.int8(), pa.string())), ["a"]),
        ("DATE", typed([datetime(2026, 3, 14)]), [DAY]),
        ("TIMESTAMP", typed([1773489600]), [NOON]),
        ("TIMESTAMP", typed([NOON], pa.timestamp("ms", "Asia/Tokyo")), [NOON]),
        (
            "DATETIME",
            typed([1999, -1], pa.timestamp("ns")),
            [datetime(1970, 1, 1, 0, 0, 0, 1), datetime(1969, 12, 31, 23, 59, 59, 999999)],
        ),
        ("JSON", typed([{"a": [Decimal("1.10")], "b": DAY}]), ['{"a":[1.10],"b":"2026-03-14"}']),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_typed_columns_are_cast_exactly(kind, data, values):
    assert load("a.parquet", data, as_type(kind))["v"] == values


@pytest.mark.parametrize(
    ("kind", "data"),
    [
        ("INT64", typed([1.0, 1.5])),
        ("INT64", typed([1, 2**63], pa.uint64())),
        ("INT64", typed([None, True])),
        ("FLOAT64", typed([1, 2**53 + 1])),
        ("NUMERIC", typed([Decimal(1), Decimal("0.123456789012")])),
        ("NUMERIC", typed([1.0, float("inf")])),
        ("DATE", typed([0, 3_000_000], pa.date32())),
        ("DATETIME", typed([None, NOON])),
        ("STRING", typed([b"a", b"\xff"])),
        ("STRING REQUIRED", typed(["a", None])),
        ("ARRAY<INT64>", typed([[1, 2], [3, None]])),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_typed_value_that_would_change_is_refused_with_its_row(kind, data):
    assert "row 2, column v" in refusal("a.parquet", data, as_type(kind))


def test_a_message_quotes_one_value_cut_short():
    text = "k,v,other\n1,2,a\n1," + "x" * 5000 + ",private\n"
    message = refusal("a.csv", text, as_type("INT64"))
    assert len(message) < 400
    assert "private" not in message


def _spellings(rng):
    moment = datetime(2026, 1, 1) + timedelta(seconds=rng.uniform(-3e9, 3e9))
    return {
        "INT64": str(rng.randrange(-(2**63), 2**63) >> rng.randrange(64)),
        "FLOAT64": repr(rng.uniform(-1, 1) * 10 ** rng.randrange(-20, 20)),
        "NUMERIC": f"{Decimal(rng.randrange(-(10**18), 10**18)).scaleb(-rng.randrange(10)):f}",
        "BOOL": rng.choice(["true", "False", "0", "1"]),
        "DATE": str(date.fromordinal(rng.randrange(1, 3_652_059))),
        "DATETIME": moment.isoformat(rng.choice("T ")),
        "TIMESTAMP": moment.isoformat() + rng.choice(["Z", "+05:30", "-0800"]),
    }


@pytest.mark.parametrize("kind", list(_spellings(random.Random(0))))
def test_the_quick_cast_and_the_mending_pass_agree(kind):
    rng = random.Random(kind)
    values = [_spellings(rng)[kind] for _ in range(500)]
    dirty = {"BOOL": "yes", "INT64": "1e3", "FLOAT64": "1 000.5", "NUMERIC": "1 000.5e0"}
    mended = load("a.csv", cells(*values, dirty.get(kind, "14 Mar 2026")), as_type(kind))
    assert mended["v"][:-1] == load("a.csv", cells(*values), as_type(kind))["v"]
