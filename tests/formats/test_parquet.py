import base64
import gzip
import io
import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow.parquet import encryption

from dayload.core.errors import DeliveryError
from dayload.core.schema import SCALAR_TYPES, parse_schema
from dayload.formats import limits
from dayload.formats import split as splitting
from dayload.formats.convert import conforming, convert, convert_table, split
from dayload.formats.parquet import write_parquet
from dayload.formats.types import from_arrow, to_arrow
from tests.formats.delivery import (
    DAY,
    Result,
    Sink,
    file,
    lines,
    load,
    load_all,
    parquet,
    refusal,
    target,
)

EVERY_TYPE = {
    **{name.lower() + "_": name for name in SCALAR_TYPES},
    "list": "ARRAY<JSON>",
    "items": [{"n": "NUMERIC", "tags": ["STRING"], "on": "DATE"}],
}
FLAT = {"id": "INT64", "date": "DATE"}


def judged(data, *schema, **settings):
    return conforming([file("a.parquet", data)], target(*schema, day=DAY, **settings))


def test_the_type_map_goes_both_ways():
    schema = parse_schema(EVERY_TYPE)
    assert from_arrow(to_arrow(schema)) == schema


def test_our_own_output_always_conforms():
    schema = {**EVERY_TYPE, "id": "INT64 REQUIRED", "code": "STRING(3)", "fee": "NUMERIC(5, 2)"}
    record = {"id": 1, "json_": {}, "items": [{"tags": []}], "unknown": 1}
    first = load("a.jsonl", lines(record), schema, day=DAY)
    assert "unknown" in first.notes
    assert judged(first.data, schema).notes == first.converted.notes
    gained = {**schema, "date": "DATE", "later": "STRING"}
    for settings in ({"schema": schema}, {}, {"known": gained}, {"known": {"id": "INT64"}}):
        verdict = judged(first.data, **settings)
        assert verdict == load("a.parquet", first.data, day=DAY, **settings).converted
    assert "later" in judged(first.data, known=gained).notes[-1]


def test_an_empty_extract_conforms():
    assert judged(load("a.jsonl", "", day=DAY).data, FLAT).rows == 0


def test_plain_parquet_conforms_from_its_footer_alone():
    table = {"id": pa.array(range(100_000), pa.int32()), "date": [DAY] * 100_000}
    data = bytearray(parquet(table, row_group_size=40_000))
    data[4:300_000] = bytes(299_996)
    assert judged(bytes(data), FLAT).rows == 100_000


@pytest.mark.parametrize(
    ("columns", "schema", "options"),
    [
        ({"date": [DAY, DAY + timedelta(1)]}, {}, {}),
        ({"date": [DAY, None]}, {}, {}),
        ({"date": [str(DAY)] * 2}, {}, {}),
        ({}, {}, {"write_statistics": False}),
        ({}, {}, {"compression": "brotli"}),
        ({}, {"id": "INT64 REQUIRED"}, {}),
        ({"id": [1.0, 2.0]}, {}, {}),
        ({"extra": [1, 2]}, {}, {}),
        ({"V": [1, 2]}, {"v": "INT64"}, {}),
        ({"v": [[1], [None]]}, {"v": ["INT64"]}, {}),
        ({"v": ["{", "}"]}, {"v": "JSON"}, {}),
        ({"v": ["ab", "c"]}, {"v": "STRING(1)"}, {}),
        ({"v": [Decimal("0.123456789012")] * 2}, {"v": "NUMERIC"}, {}),
        ({"v": pa.array([1, 2], pa.timestamp("ns", "UTC"))}, {"v": "TIMESTAMP"}, {}),
        ({"v": pa.array([1, 2], pa.timestamp("us"))}, {"v": "TIMESTAMP"}, {}),
        ({"v": pa.array([1, 2**62], pa.timestamp("us"))}, {"v": "DATETIME"}, {}),
    ],
)
def test_anything_that_a_footer_cannot_vouch_for_is_converted(columns, schema, options):
    data = parquet({"id": [1, 2], "date": [DAY, DAY], **columns}, **options)
    assert judged(data, {**FLAT, **schema}) is None


@pytest.mark.parametrize(
    "options", [{"write_page_index": True}, {"bloom_filter_options": {"id": {"ndv": 50_000}}}]
)
def test_indexes_and_filters_before_the_footer_do_not_stop_a_copy(options):
    data = parquet({"id": range(1000), "date": [DAY] * 1000}, row_group_size=10, **options)
    assert judged(data, FLAT).rows == load("a.parquet", data).converted.rows == 1000


def test_parts_conform_only_together():
    one = file("a.parquet", parquet({"id": [1], "date": [DAY]}))
    other = file("b.parquet", parquet({"date": [DAY], "id": [1]}))
    wanted = target(FLAT, day=DAY)
    assert conforming([one, one], wanted).rows == 2
    assert conforming([one, other], wanted) is None
    assert conforming([one, file("c.csv", "id\n1\n")], wanted) is None
    assert judged(parquet({"id": [1]}), FLAT) is None
    assert judged(parquet({"date": [DAY]}), FLAT) is None
    assert judged(b"not Parquet", FLAT) is None


def test_gzip_encoded_parquet_is_read():
    packed = file("a.parquet", gzip.compress(parquet({"id": [1]})), gzipped=True)
    assert load_all([packed]).rows == [{"id": 1}]


def test_a_failed_write_leaves_no_footer():
    def batches():
        yield pa.record_batch({"n": pa.repeat(1, 3_000_000)})
        raise KeyError

    sink = io.BytesIO()
    with pytest.raises(KeyError):
        write_parquet(batches(), pa.schema({"n": pa.int64()}), sink)
    assert sink.tell()
    assert not sink.getvalue().endswith(b"PAR1")


def test_a_table_in_memory_is_made_loadable():
    table = pa.table({"Order ID": pa.array([1, 2, 3], pa.uint8()), "l": [[0], None, [1, 2]]})
    table = table.append_column("e", pa.array([{}, {}, None], pa.struct([])))
    sink = Sink()
    result = Result(convert_table(table[1:], target(), sink), sink.data)
    assert result.rows == [
        {"order_id": 2, "l": [], "e": "{}"},
        {"order_id": 3, "l": [1, 2], "e": None},
    ]


def days_of(parts):
    return {day: pq.ParquetFile(path).read().to_pylist() for day, path in parts.files.items()}


def test_a_split_keeps_order_counts_strays_and_loads_by_the_ordinary_rules(tmp_path, monkeypatch):
    monkeypatch.setattr(splitting, "_RUN_BYTES", 1)
    text = "Sold On,n\n2026-02-02,1\n2026-01-31,2\n2026-02-01,3\n,4\n2026-02-02,5\n"
    settings = {"schema": {"day": "DATE", "n": "INT64", "date": "DATE REQUIRED"}}
    settings["rename"] = {"Sold On": "day"}
    for column in ("Sold On", "day"):
        february = date(2026, 2, 1), date(2026, 2, 28)
        parts = split(file("a.csv", text), target(**settings), column, *february, tmp_path)
        assert parts.outside == 2
        assert [[row["n"] for row in rows] for rows in days_of(parts).values()] == [[3], [1, 5]]
    for day, path in parts.files.items():
        assert set(load(path.name, path.read_bytes(), day=day, **settings)["date"]) == {day}


@pytest.mark.parametrize("value", ["2026-03-15T03:30:00Z", 1773545400000, 20260314])
def test_a_split_cuts_days_in_the_sources_zone(value, tmp_path):
    data = file("a.jsonl", lines({"s": {"at": value}}))
    wanted = target(timezone="America/New_York")
    assert list(split(data, wanted, "s.at", date.min, date.max, tmp_path).files) == [DAY]


def test_a_split_names_a_column_that_is_not_there(tmp_path):
    data = file("a.jsonl", lines({"id": 1, "sold": str(datetime.now(UTC))}))
    with pytest.raises(DeliveryError, match="Did you mean 'sold'"):
        split(data, target(), "solt", DAY, DAY, tmp_path)
    with pytest.raises(DeliveryError, match="no column 'date'"):
        split(data, target(FLAT), "date", DAY, DAY, tmp_path)


def test_a_tiny_file_of_billions_of_values_is_refused_from_its_footer(monkeypatch):
    monkeypatch.setattr(limits, "VALUES", 10**6)
    data = parquet({"id": pa.repeat(1, 10**6 + 1)})
    assert "1,000,000 values" in refusal("a.parquet", data)


def damaged(before, after):
    data = parquet({"date": [DAY]}, store_schema=False, compression="gzip")
    assert judged(data, {"date": "DATE"})
    assert before in data
    return after.join(data.rsplit(before, 1))


def with_short_statistics(value):
    """A column of one value, whose minimum and maximum each lack a byte."""
    data = parquet({"date": [DAY], "v": [value]}, store_schema=False)
    start = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    both = list(re.finditer(rb"\x28([\x01-\x09])(.{1,9}?)\x18\1\2", data[start:], re.DOTALL))[-1]
    short = bytes([both[1][0] - 1]) + both[2][:-1]
    head, tail = data[start:][: both.start()], data[start:-8][both.end() :]
    footer = head + b"\x28" + short + b"\x18" + short + tail
    return data[:start] + footer + len(footer).to_bytes(4, "little") + b"PAR1"


@pytest.mark.parametrize(
    ("value", "declared"),
    [
        (DAY - timedelta(9), "DATE"),
        (datetime(2026, 3, 1, 8, 30), "DATETIME"),
        ([77], ["INT64"]),
        ([True], ["BOOL"]),
        ([Decimal("12.5")], ["NUMERIC"]),
    ],
)
def test_statistics_too_short_for_their_type_end_no_process(value, declared):
    given = [file("a.parquet", with_short_statistics(value))]
    wanted = target({"date": "DATE", "v": declared}, day=DAY)
    if not (result := conforming(given, wanted)):
        with pytest.raises(DeliveryError, match="damaged"):
            convert(given, wanted, Sink())
    assert not result or result.rows == 1


def test_a_footer_with_any_byte_changed_gives_every_row_or_a_refusal():
    data = parquet({"date": [DAY] * 4, "v": [[1]] * 4}, store_schema=False, row_group_size=2)
    wanted, outcomes = target({"date": "DATE", "v": ["INT64"]}, day=DAY), set()
    for place in range(len(data) - 8 - int.from_bytes(data[-8:-4], "little"), len(data) - 8):
        for flipped in (1, 4):
            given = [
                file("a.parquet", data[:place] + bytes([data[place] ^ flipped]) + data[place + 1 :])
            ]
            try:
                outcomes.add((conforming(given, wanted) or convert(given, wanted, Sink())).rows)
            except DeliveryError:
                outcomes.add("refused")
    assert outcomes == {4, "refused"}


def with_an_encrypted_column():
    class Keys(encryption.KmsClient):
        def wrap_key(self, key, _):
            return base64.b64encode(key)

    settings = encryption.EncryptionConfiguration(
        footer_key="f", column_keys={"c": ["date"]}, plaintext_footer=True
    )
    factory = encryption.CryptoFactory(lambda _: Keys())
    keys = factory.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    return parquet({"date": [DAY]}, encryption_properties=keys)


@pytest.mark.parametrize(
    "make",
    [
        with_an_encrypted_column,
        lambda: damaged(b"\x25\x02\x18\x04date", b"\x25\x00\x18\x04date"),
        lambda: damaged(b"date\x15\x04", b"date\x15\x30"),
        lambda: damaged(b"\x1c\x15\x02\x19", b"\x1c\x15\x04\x19"),
        lambda: b"PAR1" + (data := parquet({"date": [DAY]}))[-8 - data[-8] - 256 * data[-7] :],
    ],
    ids=["encrypted", "levels", "codec", "type", "no-rows"],
)
def test_a_columns_illegible_entry_in_the_footer_ends_no_process(make):
    given, wanted = [file("a.parquet", make())], target({"date": "DATE"}, day=DAY)
    assert conforming(given, wanted) is None
    with suppress(DeliveryError):
        assert convert(given, wanted, Sink()).rows == 1
