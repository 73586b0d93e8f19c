import datetime as dt
import math
import random
from decimal import Decimal

import pyarrow as pa
import pytest

from dayload.core.errors import ConfigError, DeliveryError, TryAgain

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
MOMENT = dt.datetime(2026, 3, 14, 6, 0, 0, 123456, dt.UTC)
VALUES = [
    ("9007199254740993::int8", "INT64", 9007199254740993),
    ("0.1::float8 + 0.2", "FLOAT64", 0.1 + 0.2),
    ("'-Infinity'::float4", "FLOAT64", -math.inf),
    ("1.234::numeric(10, 3)", "NUMERIC", Decimal("1.234")),
    ("0.12345678901234567890123", "BIGNUMERIC", Decimal("0.12345678901234567890123")),
    ("1234.5::money", "NUMERIC", Decimal("1234.5")),
    ("false", "BOOL", False),
    ("''::text", "STRING", ""),
    ("E'\\uFEFF a,\"b\"\\r\\n\\\\.\\nNULL '", "STRING", '\ufeff a,"b"\r\n\\.\nNULL '),
    (f"'{UUID}'::uuid", "STRING", UUID),
    ("'glad'::mood", "STRING", "glad"),
    ("'1 day 2 hours'::interval", "STRING", "P1DT2H"),
    ("'\\x00ff22'::bytea", "BYTES", b'\x00\xff"'),
    ("''::bytea", "BYTES", b""),
    ("'{\"n\": 1.10}'::jsonb", "JSON", '{"n": 1.10}'),
    ("'null'::json", "JSON", "null"),
    ("ROW(1, 'a')", "JSON", '{"f1":1,"f2":"a"}'),
    ("'0001-01-01'::date", "DATE", dt.date(1, 1, 1)),
    ("'23:59:59.5'::time", "TIME", dt.time(23, 59, 59, 500000)),
    ("'2026-03-14 08:00'::timestamp", "DATETIME", dt.datetime(2026, 3, 14, 8)),
    ("'2026-03-14 08:00:00.123456+02'::timestamptz", "TIMESTAMP", MOMENT),
    ("'1800-01-01Z'::timestamptz", "TIMESTAMP", dt.datetime(1800, 1, 1, tzinfo=dt.UTC)),
    ("ARRAY['', 'a,\"b', 'NULL']", "ARRAY<STRING>", ["", 'a,"b', "NULL"]),
    ("ARRAY[9007199254740993]", "ARRAY<INT64>", [9007199254740993]),
    ("ARRAY[1.234, 2]", "ARRAY<NUMERIC>", [Decimal("1.234"), 2]),
    ("ARRAY[true, false]", "ARRAY<BOOL>", [True, False]),
    ("ARRAY['\\xff'::bytea]", "ARRAY<BYTES>", [b"\xff"]),
    ("ARRAY['2026-03-14 06:00:00.123456Z'::timestamptz]", "ARRAY<TIMESTAMP>", [MOMENT]),
    ("ARRAY['{\"a\": 1}'::jsonb]", "ARRAY<JSON>", ['{"a": 1}']),
    ("ARRAY['glad'::mood]", "ARRAY<STRING>", ["glad"]),
]


@pytest.fixture
def query(extract, database):
    def query(text, secret=database.url, **source):
        return extract({"type": "sql", "secret": "key", "query": text}, secret=secret, **source)

    return query


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize("neighbour", ["2026-03-14", "infinity"], ids=["at once", "as text"])
def test_every_type_arrives_exactly_beside_its_null(query, database, declared, neighbour):
    database.cursor.execute("CREATE TYPE mood AS ENUM ('glad')")
    cells = [f"CASE WHEN kept THEN {sql} END AS c{n}" for n, (sql, _, _) in enumerate(VALUES)]
    cells.append(f"'{neighbour}'::date AS neighbour")
    schema = {f"c{n}": kind for n, (_, kind, _) in enumerate(VALUES)}
    text = f"SELECT {', '.join(cells)} FROM (VALUES (true), (false)) AS v (kept)"
    table = query(text, schema=schema if declared else None, timezone="America/New_York")
    full, empty = table.select(list(schema)).to_pylist()
    assert list(full.values()) == [value for _, _, value in VALUES]
    assert all(value in (None, []) for value in empty.values())


def test_the_day_is_bound_in_the_sources_zone(query, database):
    database.cursor.execute("""
        CREATE TABLE orders AS SELECT at FROM
        generate_series('2026-10-31Z'::timestamptz, '2026-11-03Z', '1 hour') AS at
    """)
    for condition in ("at >= :start AND at < :end", "at::date = :date::date AND ':x%' <> $$;:y$$"):
        text = f"SELECT at FROM orders WHERE {condition} -- one day"
        table = query(text, date="2026-11-01", timezone="America/New_York")
        assert table.num_rows == 25
        assert table["at"][0].as_py() == dt.datetime(2026, 11, 1, 4, tzinfo=dt.UTC)


def test_awkward_text_of_any_length_survives_the_cut_into_blocks(query, database):
    noise = random.Random(3)
    texts = [
        "".join(noise.choices('a"\n,\r\\.é', k=noise.randrange(12))) * 300 for _ in range(1500)
    ]
    texts[700:703] = [None, '"\n' * 1_500_000, ""]
    database.cursor.execute("CREATE TABLE notes AS SELECT unnest(%s) AS note", (texts,))
    assert query("SELECT note FROM notes")["note"].to_pylist() == texts


def test_an_empty_result_has_its_types(query):
    table = query("SELECT 1 AS id, now() AS at, 1.5::numeric(4, 2) AS n, ARRAY[1] AS l WHERE false")
    assert table.num_rows == 0
    assert table.schema.types[:3] == [pa.int64(), pa.timestamp("us", "UTC"), pa.decimal128(38, 9)]
    assert table.schema.types[3].value_type == pa.int64()


def test_arrays_that_bigquery_lacks_can_be_json(query):
    text = "SELECT ARRAY[[1, 2]] AS grid, ARRAY[1, NULL] AS gaps"
    table = query(text, schema={"grid": "JSON", "gaps": "JSON"})
    assert table.to_pylist() == [{"grid": "[[1,2]]", "gaps": "[1,null]"}]
    with pytest.raises(DeliveryError, match=r"grid holds an array of arrays.*JSON"):
        query(text)


@pytest.mark.parametrize(
    ("value", "kind"),
    [
        ("0.123456789012", "NUMERIC"),
        ("'NaN'::numeric", "NUMERIC"),
        ("'infinity'::timestamptz", "TIMESTAMP"),
        ("'0044-03-15 BC'::date", "DATE"),
        ("'24:00'::time", "TIME"),
        ("ARRAY[1, NULL]", "ARRAY<INT64>"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_with_its_place(query, value, kind):
    with pytest.raises(DeliveryError, match="record 2, column v"):
        query(f"SELECT v FROM (VALUES (NULL), ({value})) AS t (v)", schema={"v": kind})


def test_a_sized_numeric_that_is_nan_is_the_value_that_gets_named(query):
    text = "SELECT v::numeric(6, 3) AS v FROM (VALUES (1.234), ('NaN')) AS t (v)"
    with pytest.raises(DeliveryError, match="record 2, column v"):
        query(text, schema={"v": "NUMERIC"})


def test_a_query_cannot_write(query, database):
    database.cursor.execute("CREATE SEQUENCE counter")
    with pytest.raises(ConfigError, match="read-only transaction"):
        query("SELECT nextval('counter')")


@pytest.mark.parametrize(
    ("cell", "kind", "message"),
    [
        ("1 / (n - 200000)", DeliveryError, "division by zero"),
        ("n = 200000 AND pg_terminate_backend(pg_backend_pid())", TryAgain, "not available"),
        ("nope", ConfigError, 'column "nope" does not exist'),
        ("1 AS n, 2", DeliveryError, "'n'"),
    ],
)
def test_a_query_that_fails_at_any_point_leaves_no_file(query, tmp_path, cell, kind, message):
    with pytest.raises(kind, match=message):
        query(f"SELECT n, {cell} AS v FROM generate_series(1, 300000) AS n")
    assert not (tmp_path / "out.parquet").exists()


@pytest.mark.parametrize("value", ["7" * 50, "0." + "0" * 3000 + "1"], ids=["huge", "tiny"])
def test_a_numeric_that_no_decimal_holds_keeps_its_digits_as_text(query, value):
    assert query(f"SELECT {value} AS v")["v"].to_pylist() == [value]
