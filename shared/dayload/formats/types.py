"""The one map between BigQuery's types and Arrow's."""

from dataclasses import replace

import pyarrow as pa

from dayload.core.schema import Field, Schema, parse_schema, type_text
from dayload.formats import limits
from dayload.formats.faults import BadFile

TOKENS = pa.json_()
"""JSON values of any kind, as the text that the file has for them."""

NUMERIC = pa.decimal128(38, 9)

_MARK = b"dayload.type"
_ARROW = {
    "STRING": pa.string(),
    "JSON": pa.string(),
    "GEOGRAPHY": pa.string(),
    "BYTES": pa.binary(),
    "INT64": pa.int64(),
    "FLOAT64": pa.float64(),
    "NUMERIC": NUMERIC,
    "BIGNUMERIC": pa.decimal256(76, 38),
    "BOOL": pa.bool_(),
    "DATE": pa.date32(),
    "TIME": pa.time64("us"),
    "DATETIME": pa.timestamp("us"),
    "TIMESTAMP": pa.timestamp("us", "UTC"),
}


def to_arrow(schema: Schema) -> pa.Schema:
    return pa.schema([arrow_field(field) for field in schema])


def from_arrow(schema: pa.Schema) -> Schema:
    """The columns that hold Arrow data. Names are kept as they are, and every one is nullable."""
    return tuple(from_arrow_field(field) for field in schema)


def arrow_field(field: Field) -> pa.Field:
    """Types that Arrow cannot tell apart are marked, so that they survive in a Parquet file."""
    kind = value_type(field)
    if field.mode == "REPEATED":
        kind = pa.list_(pa.field("element", kind, nullable=False))
    marked = field.type in ("JSON", "GEOGRAPHY") or field.max_length
    mark = {_MARK: type_text(element_of(field))} if marked else None
    return pa.field(field.name, kind, field.mode != "REQUIRED", mark)


def value_type(field: Field) -> pa.DataType:
    """The type of the field, or of one element if it is repeated."""
    if field.type == "STRUCT":
        return pa.struct([arrow_field(child) for child in field.fields])
    if field.precision:
        decimal = pa.decimal128 if field.precision <= 38 else pa.decimal256
        return decimal(min(field.precision, 76), field.scale or 0)
    return _ARROW[field.type]


def element_of(field: Field) -> Field:
    return replace(field, mode="NULLABLE") if field.mode == "REPEATED" else field


def marked_type(field: pa.Field) -> Field | None:
    """What `arrow_field` marked this field, or its elements, as."""
    mark = (field.metadata or {}).get(_MARK)
    return replace(parse_schema({"_": mark.decode()})[0], name=field.name) if mark else None


def from_arrow_field(field: pa.Field, depth: int = 1) -> Field:
    kind, name = plain_type(field.type), field.name
    if pa.types.is_map(kind):
        kind = pa.list_(entry_type(kind))
    if is_list(kind):
        item = plain_type(kind.value_type)
        if is_list(item) or pa.types.is_map(item):
            return Field(name, "JSON")
        return replace(from_arrow_field(field.with_type(item), depth), mode="REPEATED")
    if pa.types.is_struct(kind):
        if not kind.num_fields or depth >= limits.DEPTH:
            return Field(name, "JSON")
        return Field(name, "STRUCT", fields=tuple(from_arrow_field(f, depth + 1) for f in kind))
    return marked_type(field) or Field(name, scalar_name(kind, name))


def entry_type(kind: pa.MapType) -> pa.DataType:
    return pa.struct([("key", kind.key_type), ("value", kind.item_type)])


def plain_type(kind: pa.DataType) -> pa.DataType:
    """The type without the encodings that change no value."""
    if pa.types.is_dictionary(kind) or pa.types.is_run_end_encoded(kind):
        return plain_type(kind.value_type)
    if isinstance(kind, pa.JsonType):
        return TOKENS
    if isinstance(kind, pa.UuidType) or is_text(kind):
        return pa.string()
    if isinstance(kind, pa.BaseExtensionType):
        return plain_type(kind.storage_type)
    if kind in (pa.large_binary(), pa.binary_view()) or pa.types.is_fixed_size_binary(kind):
        return pa.binary()
    return kind


def is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view())


def is_list(kind: pa.DataType) -> bool:
    lists = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType
    return isinstance(kind, (*lists, pa.LargeListViewType))


def scalar_name(kind: pa.DataType, column: str) -> str:
    """The BigQuery type that holds every value of a plain Arrow type."""
    if pa.types.is_decimal(kind):
        whole = kind.precision - kind.scale
        if kind.scale <= 9 and whole <= 29:
            return "NUMERIC"
        return "BIGNUMERIC" if kind.scale <= 38 and whole <= 38 else "STRING"
    if pa.types.is_timestamp(kind):
        return "TIMESTAMP" if kind.tz else "DATETIME"
    for name, fits in (
        ("STRING", kind in (pa.string(), pa.null())),
        ("JSON", kind == TOKENS or pa.types.is_union(kind)),
        ("NUMERIC", kind == pa.uint64()),
        ("INT64", pa.types.is_integer(kind) or pa.types.is_duration(kind)),
        ("FLOAT64", pa.types.is_floating(kind)),
        ("BOOL", kind == pa.bool_()),
        ("BYTES", kind == pa.binary()),
        ("DATE", pa.types.is_date(kind)),
        ("TIME", pa.types.is_time(kind)),
    ):
        if fits:
            return name
    raise BadFile(f"BigQuery has no type for column {column}, which is {kind}. Write it as text.")
