import datetime as dt
import sqlite3
import uuid
from contextlib import closing
from decimal import Decimal

import pytest

from dayload.core.errors import ConfigError, DeliveryError

NOON = dt.datetime(2026, 3, 14, 12, tzinfo=dt.UTC)


@pytest.fixture
def query(extract, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("""
            CREATE TABLE orders (id INTEGER, at TEXT, amount NUMERIC, note TEXT, blob BLOB);
            INSERT INTO orders VALUES
                (1, '2026-03-13 23:59:59', 1, 'before', NULL),
                (9007199254740993, '2026-03-14 00:00:00', 2, '', x'00ff'),
                (3, '2026-03-14T23:59:59.5', 19.99, NULL, NULL),
                (4, '2026-03-15 00:00:00', 4, 'after', NULL);
        """)

    def query(text, secret="sqlite:///shop.db", **source):
        return extract({"type": "sql", "secret": "key", "query": text}, secret=secret, **source)

    return query


@pytest.mark.parametrize("clock", ["", " 00:00", "T00:00:00", " 23:59:59.999"])
def test_the_bounds_select_the_day_however_sqlite_spells_it(query, clock):
    days = " UNION ".join(
        f"SELECT {day} AS id, '2026-03-{day}{clock}' AS at" for day in (13, 14, 15)
    )
    assert query(f"SELECT id FROM ({days}) WHERE at >= :start AND at < :end")["id"].to_pylist() == [
        14
    ]


def test_a_day_arrives_exactly(query):
    schema = {"id": "INT64", "at": "DATETIME", "amount": "NUMERIC", "note": "STRING"}
    table = query(
        "SELECT * FROM orders WHERE at >= :start AND at < :end; -- one day",
        schema={**schema, "blob": "BYTES"},
        timezone="Asia/Tokyo",
    )
    assert table.to_pydict() == {
        "id": [9007199254740993, 3],
        "at": [dt.datetime(2026, 3, 14), dt.datetime(2026, 3, 14, 23, 59, 59, 500000)],
        "amount": [2, Decimal("19.99")],
        "note": ["", None],
        "blob": [b"\x00\xff", None],
    }


def test_with_no_schema_whole_and_broken_numbers_share_a_numeric_column(query):
    table = query("SELECT amount FROM orders")
    assert table["amount"].to_pylist() == [1, 2, Decimal("19.99"), 4]


def test_colons_in_quotes_and_comments_are_text(query):
    table = query("SELECT ' :start; 5%' AS a /* :nope; */, :date AS b")
    assert table.to_pylist() == [{"a": " :start; 5%", "b": "2026-03-14"}]


def test_a_long_result_keeps_its_order_and_a_column_that_starts_null(query):
    table = query("""
        WITH RECURSIVE n(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM n WHERE id < 29999)
        SELECT id, CASE WHEN id = 29999 THEN 7 END AS late FROM n
    """)
    assert table.to_pydict() == {"id": list(range(30000)), "late": [None] * 29999 + [7]}


def test_an_empty_result_has_its_columns(query):
    assert query("SELECT id, note FROM orders WHERE 0").to_pydict() == {"id": [], "note": []}


def test_a_fraction_is_not_cut_to_fit_an_integer_column(query):
    with pytest.raises(DeliveryError, match=r"record 3, column amount.*19\.99"):
        query("SELECT amount FROM orders", schema={"amount": "INT64"})


def test_a_query_cannot_write(query):
    with pytest.raises(ConfigError, match="readonly"):
        query("DELETE FROM orders RETURNING id")
    assert query("SELECT id FROM orders").num_rows == 4


@pytest.mark.parametrize(
    ("secret", "message"),
    [
        ("sqlite:///shop.db", "no such table: nope"),
        ("sqlite:///other.db", "is absent"),
        ("just-a-password", "not a database URL"),
        ("nosuchdb://", "does not know the kind of database"),
    ],
)
def test_a_wrong_set_up_is_explained(query, tmp_path, secret, message):
    with pytest.raises(ConfigError, match=message):
        query("SELECT * FROM nope", secret)
    assert not (tmp_path / "other.db").exists()


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        ([Decimal("1.5"), Decimal("1e-12")], "BIGNUMERIC", None),
        ([2**64, 1], "NUMERIC", None),
        ([5, 0.1], "NUMERIC", [5, Decimal("0.1")]),
        ([2**53 + 1, 0.5], "NUMERIC", None),
        ([10**400, 0.5], "STRING", ["1" + "0" * 400, "0.5"]),
        ([5, 0.1 + 0.2], "BIGNUMERIC", [5, Decimal("0.30000000000000004")]),
        ([5, 1e-300], "FLOAT64", None),
        ([NOON.astimezone(dt.timezone(dt.timedelta(hours=2))), NOON], "TIMESTAMP", None),
        ([NOON.replace(tzinfo=None), NOON], "TIMESTAMP", [NOON - dt.timedelta(hours=9), NOON]),
        ([uuid.UUID(int=1), None], "STRING", [str(uuid.UUID(int=1)), None]),
        (["01", 2], "STRING", ["01", "2"]),
        ([{"a": Decimal("1.10")}, "b"], "JSON", ['{"a":1.10}', '"b"']),
    ],
)
def test_the_values_of_other_drivers_arrive_exactly(query, monkeypatch, cells, kind, expected):
    monkeypatch.setitem(sqlite3.converters, "CELL", lambda index: cells[int(index)])
    text = 'SELECT column1 AS "v [cell]" FROM (VALUES (0), (1))'
    url = f"sqlite:///shop.db?detect_types={sqlite3.PARSE_COLNAMES}"
    table = query(text, url, schema={"v": kind}, timezone="Asia/Tokyo")
    assert table["v"].to_pylist() == (expected or cells)
