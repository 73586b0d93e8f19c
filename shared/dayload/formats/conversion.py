"""The passes over a delivery: as few as its columns and spellings allow."""

import json
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain, islice

import pyarrow as pa

from dayload.core.errors import DeliveryError
from dayload.core.plurals import listed
from dayload.core.schema import MOMENT_TYPES, Field, Schema, find
from dayload.formats import limits
from dayload.formats.chunk import Chunk, Request
from dayload.formats.column_names import Naming, paths_of
from dayload.formats.columns import Conformer, NewColumns, Tally
from dayload.formats.contract import Converted, OpenSink, Target
from dayload.formats.faults import BadFile, BadValue, Doubt, quoted
from dayload.formats.habits import FileHabits
from dayload.formats.parquet import CONFORMED, Footer, write_parquet
from dayload.formats.types import to_arrow


@dataclass(frozen=True)
class Part:
    """One file, table or stream of a delivery."""

    name: str
    read: Callable[[Request], Generator[Chunk, None, None]]
    rereadable: bool = True


class _Unsettled(Exception):
    """A part has a doubtful value, and has not been searched yet for one that settles it."""


class Conversion:
    def __init__(self, parts: Sequence[Part], target: Target) -> None:
        self._parts = parts
        self._target = target
        source = target.source
        self._partition_field = source.partition_field if target.date else ""
        self._naming = Naming(source.rename, self._partition_field)
        self._habits = [FileHabits(source) for _ in parts]
        self._scouted: set[int] = set()
        self._may_add = not target.schema or source.new_columns == "add"
        self.tally = Tally()
        self.schema = self._with_partition(target.schema or ())

    def write(
        self, open_sink: OpenSink, footer: Footer | None = None, next_sink: OpenSink | None = None
    ) -> Converted:
        def whole_footer() -> dict[str, str]:
            facts = {"notes": self.notes(), "rename": self._target.source.rename}
            return {**(footer() if footer else {}), CONFORMED: json.dumps(facts)}

        def attempt() -> int:
            rows, arrow, opener = 0, to_arrow(self.schema), open_sink
            with closing(self.batches()) as batches:
                # Most faults and new columns show in the first rows, before any upload starts.
                first = list(islice(batches, 1))
                while True:
                    with opener() as sink:
                        rest = _resumed(first, batches)
                        rows += write_parquet(rest, arrow, sink, whole_footer, bool(next_sink))
                    if not next_sink or not (first := list(islice(batches, 1))):
                        return rows
                    opener = next_sink

        rows = self.settle(attempt)
        return Converted(self.schema, rows, self.notes())

    def settle(self, attempt: Callable[[], int]) -> int:
        """Call `attempt`, which consumes `batches`, until the schema and the spellings hold."""
        if not self._target.schema:
            self.survey()
        while True:
            try:
                return attempt()
            except NewColumns:
                self.survey()
            except _Unsettled as unsettled:
                self._scout(unsettled.args[0])

    def survey(self) -> None:
        """Infer the columns that the table lacks, from every row of every part."""
        from dayload.formats.inference import Survey

        known, source = self._target.schema or (), self._target.source
        survey = Survey(known, source, self._naming, self._partition_field)
        for part in self._parts:
            with self._reading(part, Request(source, known, self._naming, True)) as chunks:
                for chunk in chunks:
                    with self._locating(chunk):
                        survey.add(chunk)
                    if chunk.has_header and _types_say_all(
                        chunk, self._partition_field, self._parts
                    ):
                        break
        self.schema = self._with_partition(survey.schema())
        self._may_add = False
        if len(paths_of(self.schema)) > limits.COLUMNS:
            raise DeliveryError(
                f"{self._parts[0].name}: the table would have over {limits.COLUMNS:,} columns, "
                "nested ones included, which is BigQuery's limit. Declare a `schema`."
            )

    def batches(self) -> Generator[pa.RecordBatch, None, None]:
        self.tally = Tally()
        for number, (part, habits) in enumerate(zip(self._parts, self._habits, strict=True)):
            request = Request(self._target.source, self.schema, self._naming, False, habits)
            conformer = Conformer(self._target, request, habits, self.tally, self._may_add)
            may_scout = part.rereadable and number not in self._scouted
            with self._reading(part, request) as chunks:
                for chunk in chunks:
                    with self._locating(chunk, number if may_scout else None):
                        batch = conformer.batch(chunk)
                    if batch.num_rows:
                        yield batch
                conformer.finish()

    def notes(self) -> tuple[str, ...]:
        tally, source = self.tally, self._target.source
        known = set(paths_of(self._target.schema or self.schema))
        partition = source.partition_field.lower()
        added = [
            path
            for path in paths_of(self.schema)
            if path not in known and path.lower() != partition
            if "." not in path or path.rpartition(".")[0] in known
        ]
        missing = [path for path in tally.absent if path.lower() != partition]
        notes = [
            f"{words}: {listed(names, 100)}."
            for words, names in (
                ("Skipped columns that the schema lacks", list(tally.skipped)),
                ("Added columns", added),
                ("Missing columns, left null", missing),
            )
            if names
        ]
        return tuple(dict.fromkeys([*tally.notes, *notes]))

    def _scout(self, number: int) -> None:
        """Read a part only for the values that show how it spells dates and numbers."""
        self._scouted.add(number)
        habits, target = self._habits[number], self._target
        source = target.source.model_copy(update={"on_new_column": "skip"})
        request = Request(source, self.schema, self._naming, False)
        lenient = replace(target, source=source, date=None)
        conformer = Conformer(lenient, request, habits, Tally(), may_add=False)
        habits.scouting = True
        with suppress(BadFile), closing(self._parts[number].read(request)) as chunks:
            for chunk in chunks:
                conformer.batch(chunk)
        habits.scouting = habits.assumed_point = False

    def _with_partition(self, schema: Schema) -> Schema:
        name, source = self._partition_field, self._target.source
        if not name:
            return schema
        column = find(schema, name)
        if column is None:
            return (*schema, Field(name, "DATE"))
        if column.type == "TIMESTAMP" and source.timezone != "UTC":
            raise DeliveryError(
                f"{self._parts[0].name}: the partition field {name} is a TIMESTAMP, which BigQuery "
                "cuts into UTC days. Set `timezone: UTC`, or set `partition_field` to another name."
            )
        if column.type in MOMENT_TYPES and column.mode != "REPEATED":
            return schema
        return tuple(Field(c.name, "DATE") if c is column else c for c in schema)

    @contextmanager
    def _reading(self, part: Part, request: Request) -> Iterator[Iterator[Chunk]]:
        try:
            with closing(part.read(request)) as chunks:
                yield chunks
        except BadFile as fault:
            where = f"{part.name}, {fault.place}" if fault.place else part.name
            raise DeliveryError(f"{where}: {fault}") from None

    @contextmanager
    def _locating(self, chunk: Chunk, may_scout: int | None = None) -> Iterator[None]:
        try:
            yield
        except BadValue as fault:
            if isinstance(fault, Doubt) and may_scout is not None:
                raise _Unsettled(may_scout) from None
            problem = f"{quoted(fault.value)} {fault.problem}. {self._advice(fault)}".rstrip()
            raise BadFile(problem, f"{chunk.place(fault.index)}, column {fault.column}") from None
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowCapacityError) as error:
            problem = f"its columns cannot be converted ({quoted(error)}). Export it again."
            raise BadFile(problem) from error

    def _advice(self, fault: BadValue) -> str:
        target = self._target
        if target.advice:
            return target.advice
        if fault.column.lower() == self._partition_field.lower():
            other = "If the column is not the day, set `partition_field` to another name."
            return fault.advice if "partition_field" in fault.advice else f"{fault.advice} {other}"
        if not fault.wider:
            return fault.advice
        line = _declaration(self.schema, fault.column.split("."), fault.wider)
        change = f"put `{line}` in the source's `schema`"
        if not target.source.declared:  # Without `add`, the other columns would be skipped.
            change = f"give the source `schema: {{{line}}}` and `on_new_column: add`"
        then = f", then run `dayload reload {target.name} --recreate`" if target.schema else ""
        return f"{fault.advice} To keep such values, {change}{then}.".lstrip()


def _resumed(
    first: list[pa.RecordBatch], rest: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Empties `first` as it goes, or its batch would be held until the file ends."""
    return chain((first.pop() for _ in range(len(first))), rest)


def _types_say_all(chunk: Chunk, partition_field: str, parts: Sequence[Part]) -> bool:
    """Whether a lone typed file need not be read: only lists and text dates hide anything."""
    return (
        chunk.origin == "typed"
        and len(parts) == 1
        and not any(
            "list<" in str(given.type)
            or "map<" in str(given.type)
            or (given.name.lower() == partition_field.lower() and "string" in str(given.type))
            for given in chunk.fields
        )
    )


def _declaration(schema: Schema, path: list[str], kind: str) -> str:
    """The line of a schema that gives the field at `path` this type."""
    name, *rest = path
    column = find(schema, name)
    if not rest or not column:
        return f"{name}: {kind}"
    inner = f"{{{_declaration(column.fields, rest, kind)}}}"
    return f"{name}: [{inner}]" if column.mode == "REPEATED" else f"{name}: {inner}"
