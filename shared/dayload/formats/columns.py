"""The conforming step: a chunk under a file's names and types to a batch under the table's."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from difflib import get_close_matches

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from dayload.core.plurals import listed
from dayload.core.schema import Field, Schema, find
from dayload.formats import arrays, casts, times
from dayload.formats.arrays import Array, literal
from dayload.formats.chunk import Chunk, Origin, Request
from dayload.formats.contract import Target
from dayload.formats.faults import BadFile, BadValue, described, quoted
from dayload.formats.habits import FileHabits, tidied
from dayload.formats.json_shape import Shape, lines_of
from dayload.formats.types import (
    TOKENS,
    arrow_field,
    element_of,
    is_list,
    marked_type,
    to_arrow,
    value_type,
)


class NewColumns(Exception):
    """The data has a column that the schema is to gain, so its type must be inferred first."""


@dataclass
class Tally:
    """What one pass over a delivery met. The dicts are ordered sets of dotted names."""

    present: set[str] = field(default_factory=set)
    absent: dict[str, None] = field(default_factory=dict)
    skipped: dict[str, None] = field(default_factory=dict)
    notes: dict[str, None] = field(default_factory=dict)


class Conformer:
    """Conforms the chunks of one file. Raises `BadFile`, `BadValue` and `NewColumns`."""

    def __init__(
        self, target: Target, request: Request, habits: FileHabits, tally: Tally, may_add: bool
    ) -> None:
        self._target = target
        self._request = request
        self._habits = habits
        self._tally = tally
        self._may_add = may_add
        self._arrow = to_arrow(request.schema)
        self._naming = request.naming
        partition = find(request.schema, target.source.partition_field)
        self._partition = partition.name if partition else ""
        self._positions: dict[tuple[str, tuple[str, ...]], dict[str, int]] = {}
        self._header_checked = False
        self._present: set[str] = set()
        self._absent: dict[str, None] = {}
        self._strangers: dict[str, None] = {}
        self._rows = 0
        self._filled_dates = False

    def batch(self, chunk: Chunk) -> pa.RecordBatch:
        self._habits.delimiter = chunk.delimiter
        self._tally.notes.update(dict.fromkeys(chunk.notes))
        if not self._header_checked:
            self._naming = self._request.naming.without(chunk.renamed)
            self._header_checked = True
            if chunk.has_header:
                self._check_header([given.name for given in chunk.fields])
        schema = self._request.schema
        self._rows += chunk.rows
        found = self._match(schema, "", chunk.fields)
        columns = []
        for column in schema:
            index = found.get(column.name)
            if column.name == self._partition and self._target.date:
                values = None if index is None else chunk.arrays[index]
                columns.append(self._dates(values, column, chunk, self._target.date))
            elif index is None:
                columns.append(self._member(pa.nulls(chunk.rows), None, column, "", "typed", None))
            else:
                given = chunk.fields[index]
                columns.append(
                    self._member(chunk.arrays[index], given, column, "", chunk.origin, None)
                )
        return pa.RecordBatch.from_arrays(columns, schema=self._arrow)

    def finish(self) -> None:
        """Call after the last chunk."""
        if self._rows:
            self._refuse_strangers(self._present, list(self._strangers))
        self._tally.present |= self._present
        missing = (name for name in self._absent if name not in self._present)
        self._tally.absent.update(dict.fromkeys(missing))

    def _refuse_strangers(self, present: set[str], others: list[str]) -> None:
        """Rows with none of the table's columns would load as nulls."""
        names = [c.name for c in self._target.schema or () if c.name != self._partition]
        if present.intersection(names) if names else present:
            return
        if not names:
            raise BadFile("its rows have no columns that the table could take.")
        first = f" Its first is {quoted(others[0])}." if others else ""
        raise BadFile(
            f"it has none of the table's columns ({listed(names, 8)}).{first} If it is the right "
            "file, map its names with `rename`, or check `csv.delimiter` and `csv.skip_rows`."
        )

    def _check_header(self, names: list[str]) -> None:
        known = self._target.schema
        if not known or not names:
            return
        found = self._naming.columns(known, "", names)
        present = {column.name for _, column in found if column}
        new = [
            given
            for given, (name, column) in zip(names, found, strict=True)
            if not column and name != self._partition
        ]
        if any(column.name != self._partition for column in known):
            self._refuse_strangers(present, new)
        new = [given for given in new if not self._naming.renamed("", given)]
        missing = [c.name for c in known if c.name not in present and c.name != self._partition]
        if new and missing:
            raise BadFile(
                f"it lacks {listed(missing, 8)} and brings {listed([quoted(n) for n in new], 8)}, "
                f"which looks like a rename. If so, add `rename: {{{quoted(new[0])}: "
                f"{_nearest(new[0], missing)}}}`. If the column is new, rename it to itself."
            )
        for column in known:
            if column.mode == "REQUIRED" and column.name in missing:
                raise BadFile(
                    f"it lacks the REQUIRED column {column.name}. Add the column, or make it "
                    "NULLABLE in the schema."
                )

    def _match(self, known: Schema, prefix: str, given: Sequence[pa.Field]) -> dict[str, int]:
        """The position in `given` of each known column that is there."""
        names = tuple(each.name for each in given)
        if (prefix, names) not in self._positions:
            positions = {}
            for index, (name, column) in enumerate(self._naming.columns(known, prefix, names)):
                if column:
                    positions[name] = index
                else:
                    self._meet(prefix + name)
            self._present.update(prefix + name for name in positions)
            absent = (prefix + column.name for column in known if column.name not in positions)
            self._absent.update(dict.fromkeys(absent))
            if len(self._positions) > 2000:
                self._positions.clear()
            self._positions[prefix, names] = positions
        return self._positions[prefix, names]

    def _meet(self, path: str) -> None:
        if self._may_add:
            raise NewColumns
        if self._target.source.new_columns == "reject":
            advice = self._target.advice or (
                "`on_new_column` is `reject`: add the column to the schema, map it with "
                "`rename`, or set that key to `skip` or `add`."
            )
            raise BadFile(f"it has the new column {path}. {advice}")
        self._strangers[path] = self._tally.skipped[path] = None

    def _dates(self, values: Array | None, column: Field, chunk: Chunk, day: date) -> Array:
        kind = value_type(column)
        zone = self._target.source.zone
        if values is None and (chunk.origin != "json" or column.name not in self._present):
            midnight = literal(day.isoformat(), pa.date32()).cast(kind)
            self._filled_dates = self._filled_dates or chunk.rows > 0
            return pa.repeat(midnight, chunk.rows)
        values = pa.nulls(chunk.rows) if values is None else values
        result = self._member(values, None, replace(column, mode="NULLABLE"), "", "typed", None)
        if self._filled_dates and chunk.origin == "json":
            raise BadFile(
                f"only its later records have the partition field {column.name}. Give every "
                "record one, or set `partition_field` to another name."
            )
        ends = pa.concat_arrays([pa.repeat(end, 1) for end in pc.min_max(result).values()])
        bounds = times.days_of(ends, zone)
        number = (day - date(1970, 1, 1)).days
        if len(result) and (result.null_count or bounds.to_pylist() != [number, number]):
            other = pc.not_equal(times.days_of(result, zone), literal(number))
            index = arrays.first(other.fill_null(literal(True))) or 0
            fault = BadValue(
                index,
                arrays.shown(values, index),
                f"is not on {day}, the day that the file is for",
                f"Load a file of several days with `dayload drop {self._target.name} FILE "
                f"--split-by {column.name}`. If the column means something else, set "
                "`partition_field` to another name.",
            )
            fault.column = column.name
            raise fault
        return result

    def _member(
        self,
        values: Array,
        given: pa.Field | None,
        column: Field,
        prefix: str,
        origin: Origin,
        orphans: Array | None,
    ) -> Array:
        """One column of a row or a STRUCT. `orphans` marks where that STRUCT is itself null."""
        path = prefix + column.name
        try:
            result = self._values(arrays.plain(values), given, column, path, origin)
            if column.mode == "REQUIRED" and result.null_count:
                nulls = pc.is_null(result)
                arrays.refuse(
                    nulls if orphans is None else pc.and_not(nulls, orphans),
                    result,
                    "is not allowed, since the column is REQUIRED",
                    "Give it a value, or make the column NULLABLE in the schema.",
                )
                return _without_nulls(result)
        except BadValue as fault:
            if not fault.column:
                fault.column = path
                if fault.wider and column.mode == "REPEATED" and fault.wider != "JSON":
                    fault.wider = f"ARRAY<{fault.wider}>"
            if not self._habits.scouting:
                raise
            return pa.nulls(len(values), arrow_field(column).type)
        return result

    def _values(
        self, values: Array, given: pa.Field | None, column: Field, path: str, origin: Origin
    ) -> Array:
        if column.mode != "REPEATED" and column.type != "STRUCT":
            if column.type == "JSON" and given is not None and values.type == pa.string():
                marked = marked_type(given)
                values = arrays.tokens(values) if marked and marked.type == "JSON" else values
            return casts.cast(values, column, origin, self._habits.of(path))
        is_repeated = column.mode == "REPEATED"
        if not (is_list if is_repeated else pa.types.is_struct)(values.type):
            values, origin = self._parsed(values, column, path), "json"
        if is_repeated:
            return self._list(values, given, column, path, origin)
        return self._struct(values, column, path, origin)

    def _parsed(self, values: Array, column: Field, path: str) -> Array:
        """A list or a STRUCT from JSON text, as in a CSV cell. Anything else is refused."""
        if values.null_count == len(values):
            return pa.nulls(len(values))
        if values.type == pa.string():
            text = tidied(values, self._target.source)
        else:
            text = values.storage if values.type == TOKENS else casts.as_json(values)
        opening, wanted = ("[", "a list") if column.mode == "REPEATED" else ("{", "an object")
        if (index := arrays.first(pc.invert(pc.starts_with(text, opening)))) is not None:
            problem = f"is not {wanted}, as the schema says that it is"
            raise BadValue(index, described(text[index].as_py()), problem, wider="JSON")
        casts.check_json(text)
        request = replace(self._request, surveying=False)
        try:
            return Shape(request, column, f"{path}.", 1).read(lines_of(text))
        except (msgspec.DecodeError, RecursionError):
            raise BadFile(f"column {path} holds JSON that cannot be read. Correct it.") from None

    def _list(
        self, values: Array, given: pa.Field | None, column: Field, path: str, origin: Origin
    ) -> Array:
        """BigQuery has no null list, so one becomes empty."""
        if values.type == pa.null():
            values = pa.nulls(len(values), pa.list_(pa.null()))
        try:
            element = element_of(column)
            items = self._values(arrays.plain(values.flatten()), given, element, path, origin)
            if items.null_count and column.type == "JSON":
                items = items.fill_null(literal("null"))
            if items.null_count:
                problem = "is in the list, and BigQuery's arrays cannot hold a null"
                arrays.refuse(pc.is_null(items), items, problem, wider="JSON")
        except BadValue as fault:
            offsets = arrays.offsets_of(pc.list_value_length(values))
            raise fault.at(
                arrays.first(pc.greater(offsets[1:], literal(fault.index))) or 0
            ) from None
        offsets = arrays.offsets_of(pc.list_value_length(values))
        return pa.ListArray.from_arrays(offsets, items, arrow_field(column).type)

    def _struct(self, values: Array, column: Field, path: str, origin: Origin) -> Array:
        given, children, found = [], [], {}
        if values.type != pa.null():
            given, children = list(values.type), values.flatten()
            found = self._match(column.fields, f"{path}.", given)
        orphans = pc.is_null(values) if values.null_count else None
        members = [
            self._member(children[index], given[index], member, f"{path}.", origin, orphans)
            if (index := found.get(member.name)) is not None
            else self._member(pa.nulls(len(values)), None, member, f"{path}.", origin, orphans)
            for member in column.fields
        ]
        return pa.StructArray.from_arrays(members, fields=value_type(column), mask=orphans)


def _nearest(name: str, names: list[str]) -> str:
    return get_close_matches(name.lower(), names, n=1, cutoff=0)[0]


def _without_nulls(values: Array) -> Array:
    """Parquet wants a value for a REQUIRED field even where its STRUCT is null."""
    if pa.types.is_struct(values.type):
        members = [values.field(n) for n in range(values.type.num_fields)]
        return pa.StructArray.from_arrays(members, fields=values.type)
    zeros = pa.py_buffer(bytes(32))
    buffers = [None] + [zeros] * (values.type.num_buffers - 1)
    return values.fill_null(pa.Array.from_buffers(values.type, 1, buffers)[0])
