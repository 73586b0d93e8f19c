"""How one file spells its numbers and dates, as its settings say or its values show."""

from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from dayload.core.config import Source
from dayload.formats.arrays import Array, nulled, texts
from dayload.formats.memo import Memo

_NO_VALUE = texts(["", "n/a", "#n/a", "na", "n.a.", "null", "none", "nan", "nat", "-", "\\n"])
_NO_FLOAT = texts([word for word in _NO_VALUE.to_pylist() if word != "nan"])


@dataclass
class FileHabits:
    source: Source
    delimiter: str = ""
    decimal_marks: set[str] = field(default_factory=set)
    """The marks that some column has been shown to use."""
    assumed_point: bool = False
    """Whether `1.234` was read as a fraction with nothing in its column to show that it is."""
    scouting: bool = False
    """While true, doubts pass, because the file is being read only for what would settle them."""
    columns: dict[str, "Habits"] = field(default_factory=dict)

    def of(self, path: str) -> "Habits":
        if path not in self.columns:
            self.columns[path] = Habits(self)
        return self.columns[path]


@dataclass
class Habits:
    """One column's."""

    file: FileHabits
    decimal: str | None = None
    groups_digits: bool = False
    day_first: bool | None = None
    days: Memo | None = None
    epoch_unit: int | None = None
    plain: pa.DataType | None = None
    """The type that Arrow's own cast read the latest text as, if it needed no help."""


def without_null_values(text: Array, source: Source) -> Array:
    """The words in `null_values`, exactly as they are written, as null."""
    words = source.csv.null_values
    return nulled(text, pc.is_in(text, texts(words))) if words else text


def tidied(text: Array, source: Source, keep_nan: bool = False) -> Array:
    """Text bound for a column of another type: trimmed, with the words for "no value" as null."""
    text = pc.utf8_trim_whitespace(text)
    if source.csv.null_values is not None:
        return nulled(text, pc.is_in(text, texts(["", *source.csv.null_values])))
    return nulled(text, pc.is_in(pc.ascii_lower(text), _NO_FLOAT if keep_nan else _NO_VALUE))
