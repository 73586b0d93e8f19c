"""Columns with many distinct values, and files in many small pieces, are read a batch at a time."""

import json
import random
import uuid
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from dayload.formats import arrays, csv_file, json_file, limits, memo
from tests.formats.delivery import load, parquet, refusal


@pytest.mark.parametrize("most", [0, 50, 50_000])
@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_days_that_come_again_in_later_blocks_are_the_same_days(spelling, most, monkeypatch):
    monkeypatch.setattr(csv_file, "BLOCK", 1024)
    monkeypatch.setattr(memo, "_MOST", most)
    rng = random.Random(1)
    doubtful = [date(2026, rng.randint(1, 12), rng.randint(1, 12)) for _ in range(1500)]
    others = [rng.choice([None, date(2026, 1, 1) + timedelta(n % 400)]) for n in range(1500)]
    days = doubtful + others + doubtful
    text = "n,v\n" + "".join(f"1,{day.strftime(spelling) if day else ''}\n" for day in days)
    assert load("a.csv", text, {"n": "INT64", "v": "DATE"})["v"] == days
    assert load("a.csv", text)["v"] == days
    wrong = refusal("a.csv", f"{text}1,31/31/2026\n", {"n": "INT64", "v": "DATE"})
    assert f"line {len(days) + 2}, column v: '31/31/2026'" in wrong


@pytest.mark.parametrize(
    "name", ["Europe/Paris", "America/Sao_Paulo", "Australia/Lord_Howe", "Pacific/Apia"]
)
def test_every_hour_of_a_year_gets_its_zones_offset(name):
    zone, start = ZoneInfo(name), datetime(2011, 1, 3, tzinfo=UTC)
    instants = [start + timedelta(minutes=30 * n) for n in range(17_600)]
    walls = [instant.astimezone(zone) for instant in instants]
    sure = [w for w in walls if w.replace(fold=0).utcoffset() == w.replace(fold=1).utcoffset()]
    text = "v\n" + "".join(f"{wall:%Y-%m-%d %H:%M}\n" for wall in sure)
    read = load("a.csv", text, {"v": "TIMESTAMP"}, timezone=name)["v"]
    assert read == [wall.astimezone(UTC) for wall in sure]
    twice = next(wall for wall in walls if wall.fold)
    wrong = refusal("a.csv", f"{text}{twice:%Y-%m-%d %H:%M}\n", {"v": "TIMESTAMP"}, timezone=name)
    assert f"line {len(sure) + 2}" in wrong
    assert "twice or never" in wrong


@pytest.mark.parametrize(("start", "stop"), [(0, 20), (3, 12), (5, 5), (4, 5)])
def test_uuids_are_spelt_as_usual(start, stop):
    rng = random.Random(1)
    ids = [uuid.UUID(int=rng.getrandbits(128)) if n % 4 else None for n in range(20)]
    column = pa.array([each and each.bytes for each in ids], pa.uuid())[start:stop]
    assert arrays.plain(column).to_pylist() == [each and str(each) for each in ids[start:stop]]


@pytest.mark.parametrize("kind", [pa.string(), pa.dictionary(pa.int32(), pa.string())])
def test_tiny_row_groups_keep_their_rows_order_and_numbers(kind):
    digits = [str(n) for n in range(1000)]

    def file(values):
        return parquet({"v": pa.array(values).cast(kind)}, row_group_size=7)

    assert load("a.parquet", file(digits), {"v": "INT64"})["v"] == list(range(1000))
    assert "row 1001" in refusal("a.parquet", file([*digits, "x"]), {"v": "INT64"})


@pytest.mark.parametrize("between", ["", " "])
def test_records_with_no_line_end_between_them_may_be_many(between, monkeypatch):
    monkeypatch.setattr(json_file, "BLOCK", 256)
    monkeypatch.setattr(limits, "RECORD_BYTES", 20_000)
    rng = random.Random(1)
    texts = [rng.choice(["a", "b", "c", "}{", '"} {"']) for _ in range(1500)]
    records = [{"text": text, "f": rng.choice([1.5, float("inf")])} for text in texts]
    result = load("a.jsonl", between.join(map(json.dumps, records)))
    assert result.rows == records


@pytest.mark.parametrize("later", ["1.5", "7", '"a"', '"2026-03-14"', "true", "[1]", "NaN"])
@pytest.mark.parametrize("first", ["NaN", "-Infinity", "null", "3"])
def test_a_json_columns_type_does_not_depend_on_where_batches_end(first, later, monkeypatch):
    text = f'{{"v": {first}}}\n' * 100 + f'{{"v": {later}}}\n' * 100
    whole = load("a.jsonl", text)
    monkeypatch.setattr(json_file, "BLOCK", 256)
    in_batches = load("a.jsonl", text)
    assert in_batches.converted.schema == whole.converted.schema
    assert repr(in_batches.rows) == repr(whole.rows)
