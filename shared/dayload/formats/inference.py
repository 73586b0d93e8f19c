"""The narrowest safe type for each column that the table does not have yet."""

from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from dayload.core.config import Source
from dayload.core.schema import MOMENT_TYPES, Field, Schema
from dayload.formats import arrays, dates, limits, numbers, odd_clocks, times
from dayload.formats.arrays import Array, all_match
from dayload.formats.chunk import Chunk
from dayload.formats.column_names import Naming
from dayload.formats.habits import tidied
from dayload.formats.types import TOKENS, from_arrow_field, is_list

_WHOLE = "-?(?:0|[1-9][0-9]{{0,{}}})"
_ISO_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_ISO_MOMENT = _ISO_DAY + r"[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?"
_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](?:\.[0-9]+)?"
_SURE_PLACES = 7
"""Numbers with more places were computed, not counted, and tomorrow's will overflow NUMERIC."""
_PLAIN = (
    ("INT64", _WHOLE.format(17)),
    ("NUMERIC", _WHOLE.format(17) + rf"(?:\.[0-9]{{1,{_SURE_PLACES}}})?"),
    ("BIGNUMERIC", _WHOLE.format(17) + r"(?:\.[0-9]{1,38})?"),
    ("BOOL", "(?i:true|false)"),
)
# Leading zeros, a plus before bare digits and `12E3` all mark codes, not amounts.
_CODE = r"[+-]?0[0-9].*|\+[0-9]+|[0-9]+[eE][0-9]+"
_NUMBERS = ("INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64")
_WIDENINGS = (_NUMBERS, MOMENT_TYPES)
_NO_WIDER = (
    r"-?[1-8][0-9]{18}",
    r"-?[1-9](?:\.[0-9]{1,7})?[eE]\+[01]?[0-9]|-?[1-9]\.[0-9]{1,17}[eE]\+(?:1[0-9]|2[0-8])",
    r"-?[1-9](?:\.[0-9]{1,18})?[eE][+-][01]?[0-9]",
    r"-?[1-9](?:\.[0-9]{1,16})?[eE][+-][12]?[0-9]{1,2}",
)
"""For each of `_NUMBERS`, long numbers and ones with exponents that surely need no more."""


@dataclass
class _Seen:
    """What one column has held. Kinds are BigQuery's types, "LIST", "BLANK" and "NAN"."""

    name: str
    kinds: set[str] = field(default_factory=set)
    typed: Field | None = None
    """What a file's own schema says, which decides if there are no values."""
    children: dict[str, "_Seen"] = field(default_factory=dict)
    element: "_Seen | None" = None

    def child(self, name: str) -> "_Seen":
        return self.children.setdefault(name.lower(), _Seen(name))

    def inferred(self) -> Field:
        kinds = self.kinds - {"BLANK", "NAN"}
        if "NAN" in self.kinds:
            kinds.add("FLOAT64" if kinds.intersection(_NUMBERS) else "STRING")
        if kinds == {"LIST"} and self.element:
            return replace(self.element.inferred(), mode="REPEATED")
        if kinds == {"STRUCT"} and self.children:
            return Field(self.name, "STRUCT", fields=self.schema(()))
        if kinds & {"LIST", "STRUCT", "JSON"}:
            return Field(self.name, "JSON")
        if self.typed and kinds <= {self.typed.type}:
            return replace(self.typed, name=self.name)
        for order in _WIDENINGS:
            if kinds and kinds <= set(order):
                return Field(self.name, max(kinds, key=order.index))
        return Field(self.name, kinds.pop() if len(kinds) == 1 else "STRING")

    def schema(self, known: Schema) -> Schema:
        """`known`, followed at every depth by the columns seen here."""
        names = {column.name.lower() for column in known}
        kept = (
            replace(column, fields=seen.schema(column.fields))
            if column.fields and (seen := self.children.get(column.name.lower()))
            else column
            for column in known
        )
        return (*kept, *(s.inferred() for key, s in self.children.items() if key not in names))


class Survey:
    """Looks at every value of the columns that `known` lacks."""

    def __init__(self, known: Schema, source: Source, naming: Naming, partition_field: str) -> None:
        self._known = known
        self._source = source
        self._naming = naming
        self._partition_field = partition_field
        self._root = _Seen("")

    def schema(self) -> Schema:
        return self._root.schema(self._known)

    def add(self, chunk: Chunk) -> None:
        self._chunk, self._its_naming = chunk, self._naming.without(chunk.renamed)
        self._members(self._root, self._known, "", chunk.fields, chunk.arrays)

    def _members(self, seen: _Seen, known: Schema, prefix: str, fields: Any, columns: Any) -> None:
        found = self._its_naming.columns(known, prefix, [given.name for given in fields])
        for (name, column), given, values in zip(found, fields, columns, strict=True):
            if column is None:
                self._look(seen.child(name), given, arrays.plain(values), prefix + name)
            elif column.fields:
                values = arrays.plain(values)
                values = arrays.plain(values.flatten()) if is_list(values.type) else values
                if pa.types.is_struct(values.type):
                    inner = seen.child(name), column.fields, f"{prefix}{name}."
                    self._members(*inner, list(values.type), values.flatten())

    def _look(self, seen: _Seen, given: pa.Field, values: Array, path: str) -> None:
        kind = values.type
        if "JSON" in seen.kinds or kind == pa.null():
            return
        if is_list(kind):
            items = arrays.plain(values.flatten())
            seen.kinds.add("JSON" if items.null_count or is_list(items.type) else "LIST")
            seen.element = seen.element or _Seen(seen.name)
            self._look(seen.element, given, items, path)
        elif pa.types.is_struct(kind):
            seen.kinds.add("STRUCT" if path.count(".") + 1 < limits.DEPTH else "JSON")
            if "JSON" not in seen.kinds:
                self._members(seen, (), f"{path}.", list(kind), values.flatten())
        elif self._chunk.origin == "typed" and (
            path != self._partition_field or kind != pa.string()
        ):
            typed = from_arrow_field(given.with_type(kind))
            if values.null_count < len(values):
                seen.kinds.add(typed.type)
            if not seen.typed or typed.type != "STRING":
                seen.typed = typed
        elif values.null_count < len(values) and not self._fits_as_before(seen, values):
            seen.kinds |= self._kinds(values, path)

    def _fits_as_before(self, seen: _Seen, values: Array) -> bool:
        """One match in place of several for a column of plain numbers, and none for text."""
        if "STRING" in seen.kinds and values.type != TOKENS:
            return True
        pattern = next((plain for kind, plain in reversed(_PLAIN) if kind in seen.kinds), None)
        if pattern and values.type == TOKENS:
            return all_match(values.storage, pattern)
        if not pattern or values.type != pa.string() or self._chunk.origin != "text":
            return False
        # Which mark is the decimal one is judged later, when the values are converted.
        marks = r"\." if self._chunk.delimiter == "," else "[.,]"
        return all_match(values, pattern.replace(r"\.", marks))

    def _kinds(self, values: Array, path: str) -> set[str]:
        if values.type == TOKENS:
            return _token_kinds(values.storage)
        if values.type != pa.string():
            return {"BOOL" if values.type == pa.bool_() else "INT64"}
        if self._chunk.origin == "text" or path == self._partition_field:
            return {_cell_kind(values, self._source, self._chunk.delimiter)}
        return {_iso_kind(values) or ("NAN" if _fits(values, "NaN|-?Infinity") else "STRING")}


def _fits(text: Array, pattern: str) -> bool:
    return all_match(text[:16], pattern) and all_match(text, pattern)


def _plain_kind(text: Array) -> str | None:
    return next((kind for kind, pattern in _PLAIN if _fits(text, pattern)), None)


def _token_kinds(tokens: Array) -> set[str]:
    if kind := _plain_kind(tokens):
        return {kind}
    if all_match(tokens, numbers.PLAIN):
        return {_number_kind(tokens, are_amounts=True)}
    if all_match(tokens, f'{numbers.PLAIN}|"NaN"|"-?Infinity"'):
        return {"FLOAT64"}
    return {"JSON" if pc.match_substring_regex(tokens, r"^[\[{]").true_count else "STRING"}


def _iso_kind(text: Array) -> str | None:
    for kind, pattern, arrow_type in (
        ("DATE", _ISO_DAY, pa.date32()),
        ("DATETIME", _ISO_MOMENT, pa.timestamp("us")),
        ("TIMESTAMP", _ISO_MOMENT + "(?:Z|[+-][0-9]{2}:?[0-9]{2})", pa.timestamp("us", "UTC")),
    ):
        if _fits(text, pattern) and not pc.starts_with(text, "0000").true_count:
            if arrays.try_cast(text, arrow_type) is None:
                text = pc.replace_substring_regex(text, r"\.[0-9]+", "")
                return None if arrays.try_cast(text, arrow_type) is None else kind
            return kind
    return None


def _cell_kind(text: Array, source: Source, delimiter: str) -> str:
    options = source.csv
    setting = numbers.decimal_setting(options)
    if not options.date_format and setting != "," and (kind := _plain_kind(text)):
        return kind
    if kind := _iso_kind(text):
        return kind
    text = tidied(text, source).drop_null()
    if not len(text):
        return "BLANK"
    if _fits(text, _CLOCK):
        return "TIME"
    if options.date_format and (kind := _moment_kind(text, options.date_format)):
        return kind
    if (bare := _bare_numbers(text, setting, options.thousands, delimiter)) is not None:
        return _plain_kind(bare) or _number_kind(bare, are_amounts=False)
    if _fits(text, "(?i:true|false)"):
        return "BOOL"
    return (None if _fits(text, "[0-9]+") else _moment_kind(text, None)) or "STRING"


def _bare_numbers(
    text: Array, setting: str | None, thousands: str | None, delimiter: str
) -> Array | None:
    """The numbers with a decimal point and no grouping, or None if they could be anything else."""
    if "\u2212".encode() in arrays.characters(text):
        text = pc.replace_substring(text, "\u2212", "-")
    # Among commas, `1,2` is as likely a list as a number.
    for decimal in setting or ("." if delimiter == "," else ".,"):
        groupers = ("," if decimal == "." else ".") + (thousands or "").strip(".,")
        if decimal.encode() in arrays.characters(text):
            groupers += numbers.SPACERS
        elif decimal == "," and not setting:
            continue  # 192.168.100.200
        else:
            groupers += numbers.SPACERS.replace(" ", "")  # Plain spaces part phone numbers too.
        if _fits(text, f"{numbers.spelling(decimal, groupers)}|{numbers.NOT_FINITE}"):
            if not all_match(text, r"[^0+\n][^eE\n]*") and arrays.matches(text, _CODE).true_count:
                return None
            for mark in groupers:
                if mark.encode() in arrays.characters(text):
                    text = pc.replace_substring(text, mark, "")
            return pc.replace_substring(text, ",", ".")
    return None


def _number_kind(text: Array, are_amounts: bool) -> str:
    """For plain numbers of unusual length or with exponents."""
    if arrays.matches(text, numbers.NOT_FINITE).true_count:
        return "FLOAT64"
    usual = arrays.matches(text, _PLAIN[2][1])
    kind = _plain_kind(text.filter(usual)) or "INT64"
    others = text.filter(pc.invert(usual))
    # The first few tend to widen the kind so far that most of the rest need no look of their own.
    for part in (others[:16], others):
        harmless = "|".join(_NO_WIDER[: _NUMBERS.index(kind) + 1])
        for value in part.filter(pc.invert(arrays.matches(part, harmless))).unique().to_pylist():
            if (needed := _kind_of_number(value, are_amounts)) == "STRING":
                return needed
            kind = max(kind, needed, key=_NUMBERS.index)
    return kind


def _kind_of_number(value: str, is_amount: bool) -> str:
    whole, places = numbers.digits_of(value)
    is_integer = value.lstrip("-").isdigit()
    if is_integer and whole <= 19 and -(2**63) <= int(value) < 2**63:
        return "INT64"
    if whole > 308 or (is_integer and (whole > 38 or not is_amount)):
        return "STRING"
    if whole > 38 or places > 38:
        return "STRING" if len(value.lower().partition("e")[0].strip("+-0.")) > 18 else "FLOAT64"
    return "NUMERIC" if whole <= 29 and places <= _SURE_PLACES else "BIGNUMERIC"


def _moment_kind(text: Array, date_format: str | None) -> str | None:
    def are_days(days: Array) -> bool:
        return all(dates.is_day(day, date_format) for day in days.unique().to_pylist())

    if (moments := odd_clocks.by_fixed_format(text, date_format)) is not None:
        return "TIMESTAMP" if moments.type.tz else "DATETIME"
    if not odd_clocks.has_odd_clock(date_format):
        if b":" not in arrays.characters(text):
            return "DATE" if are_days(text[:4]) and are_days(text) else None
        if (simple := times.simple_moments(text)) is not None:
            return "DATETIME" if are_days(simple[0]) else None
    for sample in (text[:4], text):
        parts = times.split_moments(odd_clocks.in_usual_order(sample, date_format))
        if not are_days(parts["day"]):
            return None
    if parts["zone"].null_count < len(text):
        return "TIMESTAMP"
    return "DATETIME" if parts["hour"].null_count < len(text) else "DATE"
