"""How a file's names become column names, and find the columns that a table already has."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from dayload.core.schema import LEGAL_NAME, Field, Schema
from dayload.formats import limits
from dayload.formats.faults import BadFile, quoted

_RESERVED = re.compile(
    r"_(TABLE_|FILE_|PARTITION|ROW_TIMESTAMP|_ROOT__|COLIDENTIFIER|CHANGE_(TYPE|SEQUENCE_NUMBER"
    r"|TIMESTAMP))",
    re.IGNORECASE,
)
_LATIN = re.compile(r"LATIN SMALL (?:LETTER|LIGATURE) (?:DOTLESS )?([A-Z]{1,2})(?: WITH .*)?")
_INNER_UNDERSCORES = re.compile(r"(?<=[^_])_+(?=[^_])")


@lru_cache(maxsize=2 * limits.COLUMNS)
def legal_name(given: str) -> str:
    """A legal name stays. Any other is put in lower case, with underscores between its words."""
    name = given.strip()
    if not LEGAL_NAME.fullmatch(name):
        letters = unicodedata.normalize("NFKC", name).casefold()
        spelled = "".join(map(_spell, letters)).strip("_") or "_".join(map(_code, letters))
        name = re.sub("_+", "_", spelled) or "_"
        name = f"_{name}" if name[0].isdigit() else name
    if _RESERVED.match(name):
        name = f"f{name}"
    if len(name) > 300:
        name = f"{name[:291]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
    return name


def _spell(character: str) -> str:
    if character.isascii():
        return character if character.isalnum() else "_"
    if latin := _LATIN.fullmatch(unicodedata.name(character, "")):
        return latin[1].lower()
    if "\u0300" <= character <= "\u036f":
        return ""
    return f"_{_code(character)}_" if unicodedata.category(character)[0] in "LMN" else "_"


def _code(character: str) -> str:
    return f"u{ord(character):04x}"


def paths_of(schema: Schema, prefix: str = "") -> list[str]:
    """The dotted name of every column and nested field."""
    return [
        path
        for column in schema
        for path in (prefix + column.name, *paths_of(column.fields, f"{prefix}{column.name}."))
    ]


def _squeezed(name: str) -> str:
    return _INNER_UNDERSCORES.sub("", name.lower())


Columns = Sequence[tuple[str, Field | None]]
_REMEMBERED = 200
"""Headers and objects' lists of keys. The parts of a delivery have the same few."""


class Naming:
    """Applies `rename`. A `prefix` is the path of the enclosing STRUCT, such as "address."."""

    def __init__(self, rename: Mapping[str, str], partition_field: str = "") -> None:
        self._rename = rename
        self._partition_field = partition_field
        self._loosely = {legal_name(given).lower(): name for given, name in rename.items()}
        self._headers: dict[tuple[int, str, tuple[str, ...]], Columns] = {}
        self._indexes: dict[int, tuple[Schema, dict[str, Field], dict[str, Field]]] = {}

    def without(self, done: Mapping[str, str]) -> "Naming":
        """For a file to which these renames have been applied already."""
        left = {old: new for old, new in self._rename.items() if done.get(old) != new}
        return Naming(left, self._partition_field) if done else self

    def renamed(self, prefix: str, given: str) -> str | None:
        path = prefix + given
        if name := self._rename.get(path) or self._rename.get(path.strip()):
            return name.rpartition(".")[2]
        name = self._loosely.get(legal_name(path).lower()) if self._rename else None
        return name and name.rpartition(".")[2]

    def column(self, known: Schema, prefix: str, given: str) -> tuple[str, Field | None]:
        """The column name for a name in a file, and the known column if it is one."""
        exact, squeezed = self._index(known)
        renamed = self.renamed(prefix, given)
        name = renamed or legal_name(given)
        field = exact.get(name.lower()) or (None if renamed else squeezed.get(_squeezed(name)))
        if field:
            return field.name, field
        is_partition = not prefix and name.lower() == self._partition_field.lower()
        return self._partition_field if is_partition else name, None

    def columns(self, known: Schema, prefix: str, given: Sequence[str]) -> Columns:
        """`column` for each name of one header or object, refusing collisions."""
        self._index(known)  # Which keeps the id from reuse.
        key = id(known), prefix, tuple(given)
        if key not in self._headers:
            if len(self._headers) > _REMEMBERED:
                self._headers.clear()
            self._headers[key] = self._columns(known, prefix, given)
        return self._headers[key]

    def _columns(self, known: Schema, prefix: str, given: Sequence[str]) -> Columns:
        if len(given) > limits.COLUMNS:
            raise BadFile(f"it has over {limits.COLUMNS:,} columns, which is BigQuery's limit.")
        found = [self.column(known, prefix, name) for name in given]
        # `Amount %` is renamed so as to part it from `Amount`, which must not follow it.
        spelled = {name.lower() for n, (name, _) in zip(given, found, strict=True) if
                   prefix + n in self._rename}  # fmt: skip
        first: dict[str, str] = {}
        for index, original in enumerate(given):
            name = found[index][0]
            if name.lower() in spelled and prefix + original not in self._rename:
                found[index] = Naming({}).column(known, prefix, original)
                name = found[index][0]
            if name.lower() in first:
                twin = first[name.lower()]
                advice = "Give one another name" + ("." if twin == original else " with `rename`.")
                raise BadFile(
                    f"{quoted(prefix + twin)} and {quoted(prefix + original)} would both be the "
                    f"column {prefix}{name}. {advice}"
                )
            first[name.lower()] = original
        return found

    def _index(self, known: Schema) -> tuple[dict[str, Field], dict[str, Field]]:
        # Hashing a schema costs as much as indexing it. The entry keeps the id from reuse.
        if id(known) not in self._indexes:
            exact = {field.name.lower(): field for field in known}
            squeezed = {_squeezed(field.name): field for field in reversed(known)}
            self._indexes[id(known)] = known, exact, squeezed
        return self._indexes[id(known)][1:]
