"""JSON values to Arrow, through a decoder built for the shape that they have shown so far.

A batch that fits the shape is decoded in one strict call: by pyarrow where it can give every
value exactly, and otherwise by msgspec, which keeps fractions and mixed values as the file's
own text. A batch that does not fit is first read loosely, to widen the shape.
"""

import re
from collections.abc import Callable, Sequence
from functools import cache, reduce
from itertools import chain, repeat
from operator import iadd, is_
from typing import Annotated, Any

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as arrow_json

from dayload.core.schema import Field
from dayload.formats import arrays, limits
from dayload.formats.arrays import Array
from dayload.formats.chunk import Request
from dayload.formats.faults import BadFile
from dayload.formats.numbers import decimal_setting, may_be_rounded
from dayload.formats.types import element_of, is_list

_NULL = msgspec.Raw(b"null")
_LOOSE = msgspec.json.Decoder(float_hook=float)
_SCALARS = {str: pa.string(), int: pa.int64(), bool: pa.bool_()}
_INT64 = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
_NARROW_NUMERIC = pa.decimal128(29, 9)
"""pyarrow counts a number's digits before it adds the scale's zeros, which can wrap round."""
_SMALL = r'(?i)e-[0-9]{2,}[,}\]\s"]'
_TINY = r'(?i)[":,\[\s][+-]?[0-9]*(?:\.[0-9]{19,}e-|(?:\.[0-9]*)?e-0*(?:[3-9]|[1-9][0-9]))[0-9]'
_ESCAPED_NUMERAL = r"\\u00(?:2[dDeE]|3[0-9]|[46]5)"
_PATIENCE = 3
"""How many batches pyarrow may fail on, though they fit, before it is no longer tried."""
_UNFIT_FOR_A_STRUCT = re.compile(r'["\\\x00-\x1f]')


class Shape:
    """What has been seen at one place in the records."""

    def __init__(self, request: Request, field: Field | None, prefix: str, depth: int) -> None:
        self._request = request
        self._field = field
        self._prefix = prefix
        self._depth = depth
        self._kind: type | None = None
        self._children: dict[str, Shape] = {}
        self._element: Shape | None = None
        self._struct: Any = None
        self._decoder: msgspec.json.Decoder[Any] | None = None
        self._wire: pa.DataType | None = None
        self._misses = 0
        self._unwanted = field is None and not request.surveying
        is_json = field and field.type == "JSON" and field.mode != "REPEATED"
        if self._unwanted or is_json:
            self._kind = msgspec.Raw

    def read(self, data: bytes) -> Array:
        """Decode values that whitespace separates. Raises `msgspec.DecodeError`."""
        if self._decoder is None:
            self._widen(data)
        if self._wire and (records := _by_arrow(data, self._wire)) is not None:
            return records
        try:
            records = self._decode(data)
        except msgspec.ValidationError:
            self._widen(data)
            return self._decode(data)
        self._misses += 1
        if self._misses == _PATIENCE:
            self._wire = None
        return records

    def width(self) -> int:
        """How many columns a batch has, at every depth."""
        inner = [self._element] if self._element else self._children.values()
        return 1 + sum(shape.width() for shape in inner)

    def _decode(self, data: bytes) -> Array:
        assert self._decoder
        return self._array(self._decoder.decode_lines(data))

    def _widen(self, data: bytes) -> None:
        self._learn(_LOOSE.decode_lines(data))
        self._decoder = msgspec.json.Decoder(self._annotation())
        self._wire = self._arrow_type() if self._kind is dict and not self._depth else None
        self._misses = 0

    def _arrow_type(self) -> pa.DataType | None:
        """What pyarrow can read these values as, if anything."""
        if self._unwanted or (self._kind is dict and not self._children):
            return None
        if self._kind is dict:
            members = [(key, child._arrow_type()) for key, child in self._children.items()]
            return None if any(kind is None for _, kind in members) else pa.struct(members)
        if self._kind is list and self._element:
            item = self._element._arrow_type()
            return None if item is None else pa.list_(item)
        if self._kind is not msgspec.Raw:
            return _SCALARS[self._kind] if self._kind else pa.null()
        field = self._field
        if not field or field.mode == "REPEATED" or field.type not in ("FLOAT64", "NUMERIC"):
            return None
        # pyarrow also reads a decimal from a string, always with a point and never as null.
        options = self._request.source.csv
        if field.precision or options.null_values or decimal_setting(options) == ",":
            return None
        return _NARROW_NUMERIC if field.type == "NUMERIC" else pa.float64()

    def _learn(self, values: Sequence[Any]) -> None:
        self._decoder = None
        kinds = {*map(type, values), self._kind} - {type(None), None}
        if not kinds or self._kind is msgspec.Raw:
            return
        kind = kinds.pop() if len(kinds) == 1 else msgspec.Raw
        present = [value for value in values if value is not None]
        if kind is dict and self._may_be_struct():
            self._kind = dict
            self._learn_keys(present)
        elif kind is list and self._may_be_list():
            self._kind = list
            field = self._field and element_of(self._field)
            self._element = self._element or Shape(self._request, field, self._prefix, self._depth)
            self._element._learn(list(chain.from_iterable(present)))
            if self._element._kind is list:
                self._kind = msgspec.Raw
        elif kind is int and present and not -(2**63) <= min(present) <= max(present) < 2**63:
            self._kind = msgspec.Raw
        else:
            self._kind = kind if kind in _SCALARS else msgspec.Raw

    def _may_be_struct(self) -> bool:
        if self._field:
            return self._field.type == "STRUCT" and self._field.mode != "REPEATED"
        return self._depth < limits.DEPTH

    def _may_be_list(self) -> bool:
        return not self._field or self._field.mode == "REPEATED"

    def _learn_keys(self, objects: list[dict[str, Any]]) -> None:
        keys = dict.fromkeys(chain.from_iterable(objects))
        count = len(keys.keys() | self._children.keys())
        if not self._field and count > limits.STRUCT_FIELDS:
            self._kind = msgspec.Raw
            return
        if count > limits.COLUMNS:
            where = f"`{self._prefix[:-1]}` has" if self._prefix else "its records have"
            raise BadFile(
                f"{where} over {limits.COLUMNS:,} different keys, which is BigQuery's limit on "
                "columns. Put such keys in one object, declared as JSON."
            )
        known = self._field.fields if self._field else ()
        columns: dict[str, list[Any]] = {key: [] for key in keys}
        for item in objects:
            for key, value in item.items():
                columns[key].append(value)
        for key, values in columns.items():
            if key not in self._children:
                name, field = self._request.naming.column(known, self._prefix, key)
                prefix = f"{self._prefix}{name}."
                self._children[key] = Shape(self._request, field, prefix, self._depth + 1)
            self._children[key]._learn(values)

    def _annotation(self) -> Any:
        kind: Any = self._kind
        if kind is dict:
            kind = self._struct = self._define_struct()
            kind = kind or dict[str, msgspec.Raw]
        elif kind is list and self._element:
            kind = list.__class_getitem__(self._element._annotation())
        elif kind is int:
            kind = _INT64
        return kind if kind in (None, msgspec.Raw) else kind | None

    def _define_struct(self) -> Any:
        if any(map(_UNFIT_FOR_A_STRUCT.search, self._children)):
            return None
        fields = [
            (f"f{n}", child._annotation(), _NULL if child._kind is msgspec.Raw else None)
            for n, child in enumerate(self._children.values())
        ]
        names = {f"f{n}": key for n, key in enumerate(self._children)}
        return msgspec.defstruct("Item", fields, rename=names, forbid_unknown_fields=True, gc=False)

    def _array(self, values: list[Any]) -> Array:
        if self._kind is dict:
            return self._struct_array(values)
        if self._kind is list and self._element:
            mask = _nulls(values)
            lists = values if mask is None else [value or () for value in values]
            offsets = arrays.offsets_of(pa.array(list(map(len, lists)), pa.int32()))
            items = self._element._array(reduce(iadd, lists, []))
            return pa.ListArray.from_arrays(offsets, items, mask=mask)
        if self._kind is msgspec.Raw:
            return _tokens(values)
        return pa.array(values, _SCALARS[self._kind]) if self._kind else pa.nulls(len(values))

    def _struct_array(self, values: list[Any]) -> Array:
        mask = _nulls(values)
        if mask is not None:
            blank: Any = (self._struct or dict)()
            values = [blank if value is None else value for value in values]
        if not self._struct and not self._children.keys() >= {*chain.from_iterable(values)}:
            raise msgspec.ValidationError("a new key")
        columns = []
        for n, (key, child) in enumerate(self._children.items()):
            if child._unwanted:
                columns.append(pa.nulls(len(values)))
            elif self._struct:
                columns.append(child._array(_member_getter(n)(values)))
            else:
                column = _tokens([value.get(key, _NULL) for value in values])
                columns.append(column if child._kind is msgspec.Raw else child._reread(column))
        if not columns:
            empty = pa.array([{}] * len(values), pa.struct([]))
            return empty if mask is None else arrays.nulled(empty, mask)
        return pa.StructArray.from_arrays(columns, list(self._children), mask=mask)

    def _reread(self, column: Array) -> Array:
        return self.read(lines_of(column.storage))


def _by_arrow(data: bytes, kind: pa.DataType) -> Array | None:
    if not data.lstrip().startswith(b"{") or (
        "decimal" in str(kind) and _may_have_tiny_number(data)
    ):
        return None
    try:
        table = arrow_json.read_json(
            pa.BufferReader(data),
            arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
            arrow_json.ParseOptions(pa.schema(kind), unexpected_field_behavior="error"),
        )
        table.validate(full=True)
    except pa.ArrowException:
        return None
    batches = table.to_batches()
    records = batches[0].to_struct_array() if len(batches) == 1 else None
    return records if records is not None and _is_exact(records) else None


def _may_have_tiny_number(data: bytes) -> bool:
    """Given over 47 decimal places, pyarrow reads past its powers of ten, and may crash.

    `_SMALL` only spares most data the slower `_TINY`. An escape could hide one from both.
    """
    if b"\\" in data and arrays.occurs(_ESCAPED_NUMERAL, data):
        return True
    return arrays.occurs(_SMALL, data) and arrays.occurs(_TINY, data)


def _is_exact(values: Array) -> bool:
    """pyarrow rounds a long integer to a float."""
    kind = values.type
    if pa.types.is_struct(kind):
        return all(_is_exact(values.field(n)) for n in range(kind.num_fields))
    if is_list(kind):
        return _is_exact(values.values)
    return kind != pa.float64() or not may_be_rounded(values).true_count


@cache
def _member_getter(number: int) -> Callable[[list[Any]], list[Any]]:
    """Compiled, because the interpreter reads a slot three times as fast as `attrgetter` does."""
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda items: [i.f{number:d} for i in items]")
    return getter


def lines_of(tokens: Array) -> bytes:
    return "\n".join(token or "null" for token in tokens.to_pylist()).encode()


def _nulls(values: list[Any]) -> Array | None:
    if all(values) or not any(map(is_, values, repeat(None))):
        return None
    return pa.array(list(map(is_, values, repeat(None))), pa.bool_())


def _tokens(values: list[msgspec.Raw]) -> Array:
    if not values:
        return arrays.tokens(pa.nulls(0, pa.string()))
    # No JSON text holds a zero byte.
    joined = b"\0".join(values)
    if not joined.isascii():
        joined.decode()
    text = pc.split_pattern(arrays.one_blob(joined), b"\0").values.view(pa.string())
    return arrays.tokens(arrays.nulled(text, pc.equal(text, arrays.literal("null"))))
