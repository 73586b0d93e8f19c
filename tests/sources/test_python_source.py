import datetime as dt
import math
import sys
import textwrap
from decimal import Decimal

import pytest

from dayload.core.errors import ConfigError, DeliveryError, TryAgain

SPEC = {"type": "python", "callable": "orders:read"}


@pytest.fixture
def run(extract, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def run(body, spec=SPEC, **source):
        code = textwrap.indent(textwrap.dedent(body).strip(), "    ")
        (tmp_path / "orders.py").write_text(f"def read(window):\n{code}\n")
        return extract(spec, **source)

    return run


def test_every_kind_of_item_arrives_in_order(run):
    table = run("""
        import pandas as pd, pyarrow as pa
        yield {"id": 1}
        yield [{"id": 2}, {"id": 3, "late": "x"}]
        yield []
        yield pa.table({"id": [4]})
        yield pa.record_batch({"id": pa.array([5], pa.int8())})
        yield pd.DataFrame({"id": [0, 6]})[1:]
        yield pd.DataFrame({"id": [7], "late": [None]}).set_index("id")
    """)
    assert table.to_pydict() == {"id": [*range(1, 8)], "late": [None, None, "x", *[None] * 4]}


@pytest.mark.parametrize("holder", ["pd.DataFrame({'a': a}, copy=False)", "pa.table({'a': a})"])
def test_a_generator_may_fill_the_same_array_again(run, holder):
    table = run(f"""
        import numpy as np, pandas as pd, pyarrow as pa
        a = np.zeros(2, int)
        for n in range(4):
            a[:] = n
            yield {holder}
    """)
    assert table["a"].to_pylist() == [0, 0, 1, 1, 2, 2, 3, 3]


def test_no_value_of_a_dataframe_is_changed_to_suit_its_neighbours(run):
    code = """
        import datetime as dt, pandas as pd
        one = dt.datetime(2026, 3, 14, 1)
        yield pd.DataFrame({
            "at": [one.date(), one, None],
            "zoned": [one, one.replace(tzinfo=dt.UTC), None],
            "due": [one.date(), 0, None],
            "month": pd.PeriodIndex(["2026-03", "2026-04", None], freq="M"),
        })
    """
    schema = {"at": "DATETIME", "zoned": "TIMESTAMP", "due": "STRING", "month": "STRING"}
    midnight = dt.datetime(2026, 3, 14)
    one = midnight + dt.timedelta(hours=1)
    assert run(code, schema=schema, timezone="Europe/Paris").to_pydict() == {
        "at": [midnight, one, None],
        "zoned": [midnight.replace(tzinfo=dt.UTC), one.replace(tzinfo=dt.UTC), None],
        "due": ["2026-03-14", "0", None],
        "month": ["2026-03", "2026-04", None],
    }


def test_the_window_is_the_day_in_the_sources_zone(run):
    table = run(
        "return [{'day': window.date, 'start': window.start, 'end': window.end}]",
        date="2026-11-01",
        timezone="America/New_York",
    )
    start = dt.datetime(2026, 11, 1, 4, tzinfo=dt.UTC)
    end = start + dt.timedelta(hours=25)
    assert table.to_pylist() == [{"day": dt.date(2026, 11, 1), "start": start, "end": end}]


def test_python_values_arrive_exactly(run):
    schema = {"big": "INT64", "amount": "NUMERIC", "blob": "BYTES", "ratio": "FLOAT64"}
    table = run(
        """
        import decimal, numpy as np, pandas as pd
        yield {"big": 2**53 + 1, "amount": decimal.Decimal("0.100000001"), "blob": b"\\xff"}
        yield {"big": np.int32(7), "ratio": float("-inf"), "at": pd.Timestamp("2026-03-14 08:00")}
        yield {"big": pd.NA, "amount": decimal.Decimal("NaN"), "ratio": float("nan"), "at": pd.NaT}
        """,
        schema={**schema, "at": "DATETIME"},
    )
    assert table.to_pydict() == {
        "big": [2**53 + 1, 7, None],
        "amount": [Decimal("0.100000001"), None, None],
        "blob": [b"\xff", None, None],
        "ratio": [None, -math.inf, None],
        "at": [None, dt.datetime(2026, 3, 14, 8), None],
    }


def test_a_dict_that_is_filled_again_keeps_each_of_its_values(run):
    table = run("""
        row = {}
        for row["id"] in range(3):
            yield row
    """)
    assert table["id"].to_pylist() == [0, 1, 2]


def test_a_package_may_import_its_neighbours_and_share_a_name_with_another(
    extract, tmp_path, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "json").mkdir()
    (tmp_path / "json/__init__.py").write_text("ONE = 1")
    (tmp_path / "a_neighbour.py").write_text("TWO = 2")
    code = "from . import ONE\nimport a_neighbour\nread = lambda _: [{'id': ONE + a_neighbour.TWO}]"
    (tmp_path / "json/orders.py").write_text(code)
    assert extract({**SPEC, "callable": "json.orders:read"}).to_pylist() == [{"id": 3}]


@pytest.mark.parametrize(
    ("body", "kind", "message"),
    [
        ("yield {'id': 1}\n{}['nope']", DeliveryError, r"KeyError at orders\.py:3: 'nope'"),
        ("raise SystemExit(0)", DeliveryError, "SystemExit"),
        ("yield 'text'", DeliveryError, "type str. Yield dicts"),
        ("pass", DeliveryError, "type NoneType"),
        ("yield {'id': object()}", DeliveryError, "type object has no place"),
        ("yield (", DeliveryError, "SyntaxError"),
        ("import not_installed", ConfigError, "not_installed.*`requirements`"),
        ("raise RuntimeError('gave up') from ConnectionResetError()", TryAgain, "gave up"),
    ],
)
def test_a_fault_in_the_function_is_explained(run, tmp_path, body, kind, message):
    with pytest.raises(kind, match=message):
        run(body)
    assert not (tmp_path / "out.parquet").exists()


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"callable": "order:read"}, r"no order\.py beside the config"),
        ({"callable": "orders:reed"}, "Did you mean 'read'"),
        ({"secrets": ["shop-key"]}, "DAYLOAD_SECRET_SHOP_KEY"),
    ],
)
def test_what_is_missing_is_named(run, keys, message):
    with pytest.raises(ConfigError, match=message):
        run("yield {}", {**SPEC, **keys})
