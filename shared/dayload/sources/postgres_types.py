"""How a column of each PostgreSQL type is asked for, and how its text becomes Arrow values.

A value that its type cannot hold, such as an infinite date, is handed on as text, so that the
conforming step refuses it with its row.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from dayload.core.errors import DeliveryError
from dayload.core.schema import Field, find
from dayload.formats import arrays
from dayload.formats.contract import Target
from dayload.formats.faults import BadValue
from dayload.formats.numbers import read_plain
from dayload.formats.types import NUMERIC

TYPES = """
    SELECT t.oid, e.oid IS NOT NULL, coalesce(b.typname, e.typname, t.typname)::text,
           coalesce(b.typcategory, e.typcategory, t.typcategory)::text
    FROM pg_catalog.pg_type t
    LEFT JOIN pg_catalog.pg_type e ON e.typarray = t.oid
    LEFT JOIN pg_catalog.pg_type b ON b.oid = e.typbasetype
    WHERE t.oid = ANY (%s::oid[])
"""
"""For each type: whether it is an array, and the name and category of it or of its elements."""

Finish = Callable[[pa.Array], pa.Array]

_PARSED = {
    **dict.fromkeys(("int2", "int4", "int8", "oid"), pa.int64()),
    **dict.fromkeys(("float4", "float8"), pa.float64()),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us"),
    "timestamptz": pa.timestamp("us", "UTC"),
}
_ELEMENTS = msgspec.json.Decoder(list[str | None])


@dataclass(frozen=True)
class Column:
    name: str
    expression: str = "{}"
    read_as: pa.DataType = pa.string()  # noqa: RUF009
    finish: Finish = lambda values: values
    """Takes cells of the type `read_as`, or text if some cell of the block did not parse."""


def column_of(described: Any, target: Target, is_array: bool, kind: str, category: str) -> Column:
    name = described.name
    known = find(target.schema or (), target.source.rename.get(name, name))
    finish = _finish(kind, described, known)
    whole = known and (known.type == "STRUCT" or (is_array and known.mode != "REPEATED"))
    if whole or category == "C" or kind == "record":
        return Column(name, "to_json({})", finish=_finish("json", described, known))
    number = "::numeric" + "[]" * is_array if kind == "money" else ""
    if is_array:
        finish = partial(_lists, name, finish)
        return Column(name, f"to_json({{}}{number}::text[])", finish=finish)
    if kind == "timestamptz":
        # Old dates have offsets with seconds in them, which Arrow cannot parse.
        return Column(name, "{} AT TIME ZONE 'UTC'", pa.timestamp("us"), _instants)
    if kind == "numeric" and _is_narrow(described) and (not known or known.type == "NUMERIC"):
        return Column(name, "{}", NUMERIC, lambda c: c if c.type == NUMERIC else finish(c))
    return Column(name, "{}" + number, _PARSED.get(kind, pa.string()), finish)


def _finish(kind: str, described: Any, known: Field | None) -> Finish:
    if kind in ("json", "jsonb"):
        return (lambda text: text) if known and known.type == "STRING" else arrays.tokens
    if kind in ("numeric", "money"):
        inferred = Field("", "NUMERIC" if _is_narrow(described) else "BIGNUMERIC")
        return arrays.tokens if known else partial(_decimals, inferred)
    if kind == "bytea":
        return lambda text: arrays.each_distinct(text, lambda s: bytes.fromhex(s[2:]), pa.binary())
    if kind == "time":
        return _times
    if kind == "bool":
        return lambda cells: cells if cells.type == pa.bool_() else pc.starts_with(cells, "t")
    if kind in _PARSED:
        return partial(_cast, _PARSED[kind])
    return lambda text: text


def _is_narrow(described: Any) -> bool:
    """Whether NUMERIC holds every value that the column could have, tomorrow's too."""
    precision, scale = described.precision, described.scale
    return bool(precision and scale is not None and 0 <= scale <= 9 and precision - scale <= 29)


def _cast(kind: pa.DataType, cells: pa.Array) -> pa.Array:
    values = cells if cells.type == kind else arrays.try_cast(cells, kind)
    return cells if values is None else values


def _decimals(field: Field, text: pa.Array) -> pa.Array:
    try:
        return read_plain(text, field)
    except BadValue:
        return text


def _instants(text: pa.Array) -> pa.Array:
    values = arrays.try_cast(text, pa.timestamp("us"))
    if values is None:
        return pc.replace_substring_regex(text, r"([0-9])$", r"\1Z")
    return values.cast(pa.timestamp("us", "UTC"))


def _times(text: pa.Array) -> pa.Array:
    dated = pc.binary_join_element_wise(arrays.literal("1970-01-01"), text, arrays.literal(" "))
    values = arrays.try_cast(dated, pa.timestamp("us"))
    return text if values is None else values.cast(pa.int64()).cast(pa.time64("us"))


def _lists(name: str, finish: Finish, text: pa.Array) -> pa.Array:
    try:
        rows = [None if row is None else _ELEMENTS.decode(row) for row in text.to_pylist()]
    except msgspec.ValidationError:
        raise DeliveryError(
            f"The column {name} holds an array of arrays, which BigQuery has no type for. "
            f"Declare it as JSON, or select to_json({name})."
        ) from None
    lists = pa.array(rows, pa.list_(pa.string()))
    return pa.ListArray.from_arrays(lists.offsets, finish(lists.values), mask=lists.is_null())
