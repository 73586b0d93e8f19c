"""Properties that hold for every format."""

import base64
import csv
import gzip
import io
import os
import random
import re
import resource
import subprocess
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import fastavro
import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from dayload.core.errors import DeliveryError, TryAgain
from dayload.core.schema import parse_schema
from dayload.formats.contract import Input
from dayload.formats.convert import conforming, convert
from dayload.formats.types import to_arrow
from tests.formats.delivery import Sink, file, load, load_all, parquet, refusal, target, workbook

SCHEMA = {
    "n": "INT64",
    "text": "STRING",
    "x": "FLOAT64",
    "price": "NUMERIC",
    "ok": "BOOL",
    "day": "DATE",
    "at": "TIMESTAMP",
    "raw": "BYTES",
    "items": [{"sku": "STRING", "qty": "INT64"}],
}
ITEM = [{"name": "sku", "type": "string"}, {"name": "qty", "type": "long"}]
AVRO_TYPES = [
    "long",
    "string",
    "double",
    {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 9},
    "boolean",
    {"type": "int", "logicalType": "date"},
    {"type": "long", "logicalType": "timestamp-micros"},
    "bytes",
    {"type": "array", "items": {"type": "record", "name": "item", "fields": ITEM}},
]


def some_rows(rng, count):
    def row():
        values = {
            "text": "".join(rng.choices("aé😀\",;|'\\0\n ", k=rng.randrange(9))).strip() or None,
            "x": rng.uniform(-1, 1) * 10 ** rng.randrange(-30, 30),
            "price": Decimal(rng.randrange(-(10**20), 10**20)).scaleb(-rng.randrange(10)),
            "ok": rng.random() < 0.5,
            "day": date.fromordinal(rng.randrange(600_000, 3_000_000)),
            "at": datetime(2026, 1, 1, tzinfo=UTC) + timedelta(seconds=rng.uniform(0, 1e9)),
            "raw": rng.randbytes(rng.randrange(1, 5)),
        }
        return {
            "n": rng.randrange(-(2**63), 2**63),
            **{name: value if rng.random() < 0.8 else None for name, value in values.items()},
            "items": [{"sku": f"0{n}", "qty": n} for n in range(rng.randrange(3))],
        }

    return [row() for _ in range(count)]


def as_cells(rows):
    def cell(value):
        if isinstance(value, bytes):
            return base64.b64encode(value).decode()
        if isinstance(value, list):
            return msgspec.json.encode(value).decode()
        return None if value is None else str(value)

    return [list(SCHEMA), *([cell(value) for value in row.values()] for row in rows)]


def as_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(as_cells(rows))
    return text.getvalue().encode()


def avro(fields, rows, codec="null"):
    buffer = io.BytesIO()
    fields = [{"name": name, "type": kind} for name, kind in fields.items()]
    fastavro.writer(buffer, {"type": "record", "name": "row", "fields": fields}, rows, codec)
    return buffer.getvalue()


def as_avro(rows, codec):
    return avro({n: ["null", t] for n, t in zip(SCHEMA, AVRO_TYPES, strict=True)}, rows, codec)


def as_table(rows):
    return pa.Table.from_pylist(rows, to_arrow(parse_schema(SCHEMA)))


def as_orc(rows):
    buffer = io.BytesIO()
    orc.write_table(as_table(rows), buffer)
    return buffer.getvalue()


JSON = msgspec.json.Encoder(decimal_format="number")
WRITERS = {
    "a.csv": as_csv,
    "a.tsv.gz": lambda rows: gzip.compress(as_csv(rows, "\t"), mtime=0),
    "a.jsonl": JSON.encode_lines,
    "a.json.zst": lambda rows: pa.compress(JSON.encode(rows), "zstd", asbytes=True),
    "a.parquet": lambda rows: parquet(as_table(rows)),
    "a.orc": as_orc,
    "a.xlsx": lambda rows: workbook(as_cells(rows)),
    **{
        f"{codec}.avro": lambda rows, codec=codec: as_avro(rows, codec)
        for codec in ("null", "deflate", "snappy", "bzip2", "xz")
    },
}


@pytest.mark.parametrize("name", WRITERS)
def test_any_table_reads_back_equal(name):
    for seed in range(8):
        rows = some_rows(random.Random(seed), seed**2)
        assert load(name, WRITERS[name](rows), SCHEMA).rows == rows


@pytest.mark.parametrize("name", WRITERS)
def test_damaged_bytes_give_our_own_error(name):
    rng = random.Random(name)
    whole = WRITERS[name](some_rows(rng, 12))
    refused = 0
    for attempt in range(40):
        data = bytearray(whole)
        start = rng.randrange(len(data))
        data[start : start + rng.choice([1, 1, 8, len(data)])] = rng.randbytes(1)
        inputs, wanted = [file(name, bytes(data))], target(SCHEMA if attempt % 2 else None)
        try:
            conforming(inputs, wanted)
            convert(inputs, wanted, Sink())
        except DeliveryError:
            refused += 1
    assert refused >= 10


@pytest.mark.parametrize("name", [name for name in WRITERS if name.startswith(("a.", "null"))])
@pytest.mark.parametrize("failure", [TryAgain, ConnectionError])
def test_a_failing_stream_is_never_the_files_fault(name, failure):
    data = WRITERS[name](some_rows(random.Random(0), 5))

    class Flaky(io.BytesIO):
        def read(self, size=-1):
            nonlocal reads
            reads -= 1
            if reads == 0:
                raise failure("storage is down")
            return super().read(size)

    source = Input(name, len(data), lambda: Flaky(data))
    reads = 0
    load_all([source], SCHEMA)
    for reads in range(1, min(-reads, 25) + 1):  # noqa: B007, B020
        with pytest.raises(failure, match="storage is down"):
            load_all([source], SCHEMA)


def test_a_failing_sink_is_never_the_files_fault():
    class Full(Sink):
        def write(self, data):
            raise TryAgain("storage is down")

    with pytest.raises(TryAgain):
        convert([file("a.csv", "a\n1\n")], target(), Full())


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "null.avro"])
def test_a_later_day_is_read_once(name):
    data, opened = WRITERS[name](some_rows(random.Random(0), 5)), []
    load_all([Input(name, len(data), lambda: opened.append(1) or io.BytesIO(data))], known=SCHEMA)
    assert len(opened) == 1


def test_a_damaged_count_leaves_out_no_rows():
    records = avro({"s": ["null", "string"]}, [{"s": None}] * 6)
    stripes = io.BytesIO()
    orc.write_table(pa.table({"n": range(3000)}), stripes, stripe_size=1, batch_size=1000)
    for name, data, count, lower in (
        ("a.avro", records, b"\x0c\x0c", b"\x08\x0c"),
        ("a.avro", records, b"\x0c\x0c", b"\x00\x0c"),
        ("a.orc", stripes.getvalue(), b"\x28\xe8\x07", b"\x28\xe0\x07"),
    ):
        assert count in data
        assert "damaged" in refusal(name, data.replace(count, lower, 1))


@pytest.mark.parametrize("name", ["a.parquet", "a.orc"])
@pytest.mark.parametrize("second", [[3, 4], [3, 4, 5], [3]])
def test_binary_files_joined_end_to_end_are_refused(name, second):
    data = b""
    for values in ([1, 2], second):
        buffer = io.BytesIO()
        (orc if name == "a.orc" else pq).write_table(pa.table({"v": values}), buffer)
        data += buffer.getvalue()
    assert conforming([file(name, data)], target({"v": "INT64"})) is None
    assert re.search("joined|damaged", refusal(name, data))


@pytest.mark.parametrize("header", ["id,v", '"id","v"'])
def test_joined_csv_files_may_each_have_a_byte_order_mark(header):
    assert load("a.csv", f"\ufeff{header}\n1,a\n" * 2).rows == [{"id": 1, "v": "a"}] * 2


def test_a_byte_order_mark_overrules_no_encoding_in_silence():
    assert "is UTF-8" in refusal("a.csv", "\ufeffid,v\n1,é", csv={"encoding": "cp1252"})


def test_orcs_range_of_timestamps_is_named():
    buffer = io.BytesIO()
    orc.write_table(pa.table({"v": [datetime(9999, 12, 31)]}), buffer)
    assert "1678 to 2261" in refusal("a.orc", buffer.getvalue())


def test_avro_types_of_one_name_are_told_apart_by_namespace():
    def address(space, *names):
        fields = [{"name": name, "type": "string"} for name in names]
        return {"type": "record", "name": "Address", "namespace": space, "fields": fields}

    fields = {
        "a": address("bill", "city", "zip"),
        "b": address("ship", "city"),
        "c": "bill.Address",
    }
    row = {"a": {"city": "A", "zip": "1"}, "b": {"city": "B"}, "c": {"city": "C", "zip": "3"}}
    assert load("a.avro", avro(fields, [row])).rows == [row]


def test_nan_is_kept_in_an_avro_union_and_under_records():
    data = avro({"v": ["string", "double"]}, [{"v": float("nan")}, {"v": "null"}])
    assert load("a.avro", data)["v"] == ['"NaN"', '"null"']
    result = load("a.json", '{"d": [{"v": -Infinity}]}', {"v": "FLOAT64"}, records="d")
    assert result["v"] == [float("-inf")]


def test_avros_own_shapes_load():
    node = {
        "type": "record",
        "name": "node",
        "fields": [{"name": "next", "type": ["null", "node"]}],
    }
    fields = {
        "either": ["null", "long", "string"],
        "counts": {"type": "map", "values": ["long", "string"]},
        "chain": node,
        "id": {"type": "string", "logicalType": "uuid"},
        "opens": {"type": "int", "logicalType": "time-millis"},
    }
    uuid = "123e4567-e89b-12d3-a456-426614174000"
    row = {"either": "a", "counts": {"k": 1}, "chain": {"next": {"next": None}}}
    assert load("a.avro", avro(fields, [{**row, "id": uuid, "opens": time(9)}])).rows == [
        {
            "either": '"a"',
            "counts": [{"key": "k", "value": "1"}],
            "chain": {"next": '{"next":null}'},
            "id": uuid,
            "opens": time(9),
        }
    ]


def test_avro_with_zstandard_loads():
    head = io.BytesIO()
    meta = {
        "avro.schema": b'{"type":"record","name":"r","fields":[{"name":"n","type":"long"}]}',
        "avro.codec": b"zstandard",
    }
    fastavro.schemaless_writer(head, {"type": "map", "values": "bytes"}, meta)
    block, sync = pa.compress(b"\x02\x04", "zstd", asbytes=True), bytes(16)
    data = b"Obj\x01" + head.getvalue() + sync + bytes([4, 2 * len(block)]) + block + sync
    assert load("a.avro", data)["n"] == [1, 2]


def test_an_unknown_format_is_refused():
    assert "no known format" in refusal("a.pdf", "a\n1\n")


def test_the_names_of_formats_need_no_pyarrow():
    code = "import sys, dayload.formats.names as n; print(n.is_supported('A.Csv.GZ'), *sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True).stdout.split()
    assert words[0] == b"True"
    assert b"pyarrow" not in words


PAST_THE_LIMITS = """
import gzip, io, sys
from dayload.core.config import Source
from dayload.core.errors import DeliveryError
from dayload.formats.contract import Input
from dayload.formats.convert import infer

def packed(start, unit, mebibytes):
    return gzip.compress(start) + gzip.compress(unit * (2**20 // len(unit))) * mebibytes

for name, data, size in [
    ("huge.csv", b"a", 2**40),
    ("line.csv.gz", packed(b"a\\n", b"x", 4000), 0),
    ("quote.csv.gz", packed(b'a\\n"', b"x\\n", 4000), 0),
    ("line.jsonl.gz", packed(b'{"a":"', b"x", 4000), 0),
    ("array.json.gz", packed(b'[{"a":"', b"x", 4000), 0),
    ("bomb.csv.gz", packed(b"", b"\\n", 300), 0),
    ("wide.csv", b",".join(b"c%d" % n for n in range(20_000)), 0),
    ("wide.jsonl", b"".join(b'{"c%d":1}\\n' % n for n in range(20_000)), 0),
    ("deep.jsonl", b'{"a":' * 100_000 + b"1" + b"}" * 100_000, 0),
]:
    try:
        infer([Input(name, max(size, len(data)), lambda: io.BytesIO(data))], Source())
    except DeliveryError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on data")
def test_input_past_a_limit_is_refused_under_a_memory_cap():
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (512 * 2**20, 512 * 2**20))

    child = subprocess.run(
        [sys.executable, "-c", PAST_THE_LIMITS],
        env={**os.environ, "ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=cap,
        capture_output=True,
        text=True,
        timeout=40,
    )
    expected = ["5 GiB", *["16 MiB"] * 4, "expands", "10,000", "10,000", "too deeply"]
    messages = child.stdout.splitlines()
    assert len(messages) == len(expected), child.stderr
    for words, message in zip(expected, messages, strict=True):
        assert words in message
