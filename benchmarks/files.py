"""A table written as files of each format and habit. They are kept between runs."""

import hashlib
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import fastavro
import openpyxl
import pyarrow.orc
import pyarrow.parquet as pq

from benchmarks.environments import HOME
from benchmarks.tables import DATE, Table, database

Writer = Callable[[Table, Path, Path], None]
"""Given the table, its rows as Parquet, and the file to write."""

_AVRO_TYPES = {
    "INT64": "long",
    "BOOL": "boolean",
    "DATE": {"type": "int", "logicalType": "date"},
    "NUMERIC": {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2},
    "FLOAT64": "double",
    "TIMESTAMP": {"type": "long", "logicalType": "timestamp-micros"},
    "STRING": "string",
}
_PARTS = 1000


def original(table: Table, rows: int) -> Path:
    """The rows that every contender must end with."""
    query = table.query(rows)
    key = hashlib.sha256(query.encode()).hexdigest()[:8]
    path = HOME / "inputs" / f"{table.name}-{rows}-{key}" / "original.parquet"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        database().execute(f"COPY ({query}) TO '{path}.draft' (FORMAT parquet)")
        Path(f"{path}.draft").replace(path)
    return path


def written(table: Table, rows: int, name: str) -> list[Path]:
    """The files of one of the forms in `_WRITERS`."""
    source = original(table, rows)
    folder, draft = source.with_name(f"as-{name}"), source.with_name("draft")
    if not folder.exists():
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir()
        _WRITERS[name](table, source, draft / name)
        draft.replace(folder)
    return sorted(folder.iterdir())


def avro_schema(table: Table) -> dict[str, Any]:
    """Of the columns that are not nested."""
    kinds = {name: _AVRO_TYPES.get(str(kind)) for name, kind in table.schema().items()}
    fields = [{"name": name, "type": ["null", kind]} for name, kind in kinds.items() if kind]
    return {"type": "record", "name": "Row", "fields": fields}


def _copy(options: str, spellings: Mapping[str, str], table: Table, rows: Path, out: Path) -> None:
    """`spellings` gives, by BigQuery type, how a column is written."""
    columns = ", ".join(
        f"{spellings.get(str(kind), '{}').format(name)} AS {name}"
        for name, kind in table.schema().items()
    )
    database().execute(f"COPY (SELECT {columns} FROM '{rows}') TO '{out}' ({options})")


def _text(options: str, **spellings: str) -> Writer:
    return partial(_copy, options, {"TIMESTAMP": "strftime({}, '%Y-%m-%dT%H:%M:%SZ')"} | spellings)


def _dirty(options: str, clean: bytes, dirty: bytes) -> Writer:
    def write(table: Table, rows: Path, out: Path) -> None:
        _text(options)(table, rows, out)
        before, found, after = out.read_bytes().rpartition(clean)
        assert found
        out.write_bytes(before + dirty + after)

    return write


def _padded(table: Table, rows: Path, out: Path) -> None:
    _text("FORMAT csv, FORCE_QUOTE *")(table, rows, out)
    out.write_bytes(out.read_bytes().replace(b',"', b', "'))


def _ragged(table: Table, rows: Path, out: Path) -> None:
    _text("FORMAT csv")(table, rows, out)
    out.write_bytes(out.read_bytes().replace(b",\n", b",,\n"))


def _parts(table: Table, rows: Path, out: Path) -> None:
    _text("FORMAT csv")(table, rows, out)
    header, *lines = out.read_bytes().splitlines(keepends=True)
    out.unlink()
    for number in range(_PARTS):
        out.with_stem(f"{number:04}").write_bytes(b"".join([header, *lines[number::_PARTS]]))


def _orc(_: Table, rows: Path, out: Path) -> None:
    pyarrow.orc.write_table(pq.read_table(rows), out, compression="zstd")


def _avro(table: Table, rows: Path, out: Path) -> None:
    records = (row for batch in pq.ParquetFile(rows).iter_batches() for row in batch.to_pylist())
    with out.open("wb") as file:
        fastavro.writer(file, avro_schema(table), records, "snappy")


def _workbook(_: Table, rows: Path, out: Path) -> None:
    book, table = openpyxl.Workbook(write_only=True), pq.read_table(rows)
    sheet = book.create_sheet()
    sheet.append(table.column_names)
    for row in table.to_pylist():
        sheet.append([v.replace(tzinfo=None) if hasattr(v, "tzinfo") else v for v in row.values()])
    book.save(out)


def _conforming(_: Table, rows: Path, out: Path) -> None:
    database().execute(f"COPY (SELECT *, DATE '{DATE}' AS date FROM '{rows}') TO '{out}'")


_COMMA = "replace({}::TEXT, '.', ',')"
_EXPONENT = "format('{{:.6E}}', {}::DOUBLE)"
_WRITERS: dict[str, Writer] = {
    "plain.csv": _text("FORMAT csv"),
    "plain.csv.gz": _text("FORMAT csv, COMPRESSION gzip"),
    "plain.csv.zst": _text("FORMAT csv, COMPRESSION zstd"),
    "quoted.csv": _text("FORMAT csv, FORCE_QUOTE *, NEW_LINE '\\r\\n'"),
    "padded.csv": _padded,
    "ragged.csv": _ragged,
    "exponents.csv": _text("FORMAT csv", NUMERIC=_EXPONENT, FLOAT64=_EXPONENT),
    "european.csv": _text(
        "FORMAT csv, DELIMITER ';'",
        NUMERIC=_COMMA,
        FLOAT64=_COMMA,
        DATE="strftime({}, '%d.%m.%Y')",
        TIMESTAMP="strftime({}, '%d.%m.%Y %H:%M:%S')",
    ),
    "american.csv": _text(
        "FORMAT csv",
        INT64="format('{{:,}}', {})",
        DATE="strftime({}, '%-m/%-d/%Y')",
        TIMESTAMP="strftime({}, '%-m/%-d/%Y %-I:%M:%S %p')",
        FLOAT64="coalesce({}::TEXT, 'N/A')",
        BOOL="if({}, 'Yes', 'No')",
    ),
    "dirty.csv": _dirty("FORMAT csv", b",,true,", b",n/a,true,"),
    "parts.csv": _parts,
    "plain.jsonl": _text("FORMAT json"),
    "dirty.jsonl": _dirty("FORMAT json", b'"is_gift":false', b'"is_gift":"no"'),
    "array.json": _text("FORMAT json, ARRAY true"),
    "plain.parquet": lambda _, rows, out: out.hardlink_to(rows),
    "conforming.parquet": _conforming,
    "plain.orc": _orc,
    "plain.avro": _avro,
    "plain.xlsx": _workbook,
}
