"""Avro container files."""

import io
import json
import math
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import fastavro
import msgspec
import pyarrow as pa

from dayload.formats import limits, streams
from dayload.formats.chunk import Chunk, no_rows, typed_chunk
from dayload.formats.contract import Input
from dayload.formats.faults import BadFile
from dayload.formats.types import TOKENS

_PRIMITIVES = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int64(),
    "long": pa.int64(),
    "float": pa.float64(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "fixed": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}
_COUNTS = {
    "date": pa.date32(),
    "time-millis": pa.time32("ms"),
    "time-micros": pa.time64("us"),
    **{f"timestamp-{name}": pa.timestamp(unit, "UTC") for name, unit in _UNITS.items()},
    **{f"local-timestamp-{name}": pa.timestamp(unit) for name, unit in _UNITS.items()},
}
_ENCODER = msgspec.json.Encoder(decimal_format="number")

Mend = Callable[[Any], Any] | None
"""Makes a value that fastavro gives into one that pyarrow takes."""


def read_avro(stream: Any, source: Input) -> Iterator[Chunk]:
    most = min(streams.most_bytes(source), limits.AVRO_BYTES)
    if source.size > most:
        raise BadFile(f"it is over {limits.size_text(most)}, the limit for Avro. Send it in parts.")
    end = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    header = fastavro.schemaless_reader(stream, fastavro.read.HEADER_SCHEMA)
    if not isinstance(header, dict) or header["magic"] != b"Obj\x01":
        raise ValueError("it has no Avro header")
    declared = msgspec.json.decode(header["meta"]["avro.schema"])
    codec = header["meta"].get("avro.codec", b"null").decode()
    kind, mend = _Types().of(declared)
    if not pa.types.is_struct(kind):
        raise BadFile("its rows are not Avro records. Write each row as a record.")
    # With a count before it, a block's records are an Avro array, which one call reads.
    block_schema = fastavro.parse_schema({"type": "array", "items": declared})
    yield typed_chunk(no_rows(pa.schema(kind)), 0)
    records: list[Any] = []
    rows = held = total = 0
    while stream.tell() < end:
        count, size = (_long(stream) for _ in range(2))
        if not 0 <= size <= limits.BLOCK_BYTES or not 0 <= count <= limits.BLOCK_BYTES // 8:
            raise _too_large()
        data = _decompressed(stream.read(size), codec)
        if stream.read(16) != header["sync"]:
            raise ValueError("a block does not end as it should")
        held, total = held + len(data), total + len(data)
        if total > most:
            raise streams.too_expanded(most)
        block = io.BytesIO()
        fastavro.schemaless_writer(block, "long", count)
        block = io.BytesIO(block.getvalue() + data + b"\0")
        read: Any = fastavro.schemaless_reader(block, block_schema)
        if len(read) != count or (data and block.read(1)):
            raise ValueError("a block's count of records is wrong")
        records += read
        if held >= streams.BLOCK // 2 or len(records) >= 32_768:
            yield _chunk(records, kind, mend, rows)
            rows, records, held = rows + len(records), [], 0
    if records:
        yield _chunk(records, kind, mend, rows)


def _long(stream: Any) -> int:
    value = fastavro.schemaless_reader(stream, "long")
    assert isinstance(value, int)
    return value


def _too_large() -> BadFile:
    limit = limits.size_text(limits.BLOCK_BYTES)
    return BadFile(f"it is damaged, or has a block of over {limit}. Write smaller blocks.")


def _decompressed(data: bytes, codec: str) -> bytes:
    """fastavro would expand a block to any size."""
    most = limits.BLOCK_BYTES + 1
    if codec == "deflate":
        data = zlib.decompressobj(-15).decompress(data, most)
    elif codec == "snappy":
        import cramjam

        if cramjam.snappy.decompress_raw_len(data[:-4]) >= most:
            raise _too_large()
        data, checksum = bytes(cramjam.snappy.decompress_raw(data[:-4])), data[-4:]
        if zlib.crc32(data) != int.from_bytes(checksum):
            raise ValueError("a block fails its checksum")
    elif codec in ("zstandard", "bzip2"):
        stream = pa.input_stream(pa.py_buffer(data), "bz2" if codec == "bzip2" else "zstd")
        parts = iter(lambda: stream.read(streams.BLOCK), b"")
        data = b"".join(islice(parts, most // streams.BLOCK + 1))
    elif codec == "xz":
        import lzma

        data = lzma.LZMADecompressor().decompress(data, most)
    elif codec != "null":
        raise BadFile(f"its codec {codec[:30]!r} is unknown. Use deflate, snappy or zstandard.")
    if len(data) >= most:
        raise _too_large()
    return data


def _chunk(records: list[Any], kind: pa.DataType, mend: Mend, before: int) -> Chunk:
    values = pa.array(list(map(mend, records)) if mend else records, _stored(kind))
    return typed_chunk(pa.RecordBatch.from_struct_array(values.view(kind)), before)


def _stored(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _stored(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(pa.string(), _stored(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(_stored(kind.value_type))
    return pa.string() if kind == TOKENS else kind


def _as_json(value: Any) -> bytes | None:
    if value is None:
        return None
    text = _ENCODER.encode(value)
    return _ENCODER.encode(_quoting_nan(value)) if b"null" in text else text


def _quoting_nan(value: Any) -> Any:
    """JSON has no such numbers, and the encoder would write null."""
    if isinstance(value, dict):
        return {key: _quoting_nan(member) for key, member in value.items()}
    if isinstance(value, list):
        return list(map(_quoting_nan, value))
    return json.dumps(value) if isinstance(value, float) and not math.isfinite(value) else value


def _full_name(name: str, space: str | None) -> str:
    return name if "." in name or not space else f"{space}.{name}"


def _each_item(mend: Callable[[Any], Any], items: list[Any] | None) -> Any:
    return items and list(map(mend, items))


def _each_value(mend: Callable[[Any], Any], pairs: dict[str, Any] | None) -> Any:
    return pairs and {key: mend(value) for key, value in pairs.items()}


class _Types:
    """Maps an Avro schema to Arrow. It takes dates and times out of the schema as it goes, so
    that fastavro gives their counts, which are exact and quick, and not Python's objects."""

    def __init__(self) -> None:
        self._named: dict[str, tuple[pa.DataType, Mend]] = {}
        self._space = ""

    def of(self, schema: Any) -> tuple[pa.DataType, Mend]:
        if isinstance(schema, list):
            # Mapping a branch changes it, so one that is to be JSON is mapped as a copy.
            branches = [branch for branch in schema if branch != "null"]
            if len(branches) <= 1:
                return self.of(branches[0] if branches else "null")
            for branch in branches:
                self.of(msgspec.json.decode(msgspec.json.encode(branch)))
            return TOKENS, _as_json
        if isinstance(schema, str):
            if schema in _PRIMITIVES:
                return _PRIMITIVES[schema], None
            # A name that is not defined yet is a record that contains itself.
            return self._named.get(_full_name(schema, self._space), (TOKENS, _as_json))
        if schema["type"] not in ("record", "enum", "fixed"):
            return self._complex(schema)
        outer = self._space
        name = _full_name(schema["name"], schema.get("namespace", outer))
        self._space = name.rpartition(".")[0]
        self._named[name] = self._complex(schema)
        self._space = outer
        return self._named[name]

    def _complex(self, schema: dict[str, Any]) -> tuple[pa.DataType, Mend]:
        name, logical = schema["type"], schema.get("logicalType")
        if name == "record":
            return self._record(schema["fields"])
        if name == "array":
            kind, mend = self.of(schema["items"])
            return pa.list_(kind), partial(_each_item, mend) if mend else None
        if name == "map":
            kind, mend = self.of(schema["values"])
            return pa.map_(pa.string(), kind), partial(_each_value, mend) if mend else None
        if logical == "decimal" and name in ("bytes", "fixed"):
            precision, scale = schema["precision"], schema.get("scale", 0)
            if precision > 76:
                return pa.string(), lambda value: None if value is None else f"{value:f}"
            return (pa.decimal128 if precision <= 38 else pa.decimal256)(precision, scale), None
        schema.pop("logicalType", None)
        if logical in _COUNTS and name in ("int", "long"):
            return _COUNTS[logical], None
        return (TOKENS, None) if schema.get("sqlType") == "JSON" else self.of(name)

    def _record(self, fields: list[dict[str, Any]]) -> tuple[pa.DataType, Mend]:
        members = {field["name"]: self.of(field["type"]) for field in fields}
        mends = {name: mend for name, (_, mend) in members.items() if mend}

        def mended(record: dict[str, Any] | None) -> dict[str, Any] | None:
            return record and record | {name: mend(record[name]) for name, mend in mends.items()}

        kind = pa.struct([(name, kind) for name, (kind, _) in members.items()])
        return kind, mended if mends else None
