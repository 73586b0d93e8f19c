"""The settings that decide how a file's bytes become a table's values."""

import re
from datetime import UTC, datetime
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, model_validator
from pydantic import Field as Key

from dayload.core.model import Model
from dayload.core.schema import LEGAL_NAME


def _delimiter(given: str) -> str:
    mark = "\t" if given.lower() in ("tab", "\\t") else given
    if len(mark) != 1 or not mark.isascii() or mark.isalnum() or mark in '"\r\n\0':
        raise ValueError(f'{given!r} is not one ASCII mark such as ";", or the word tab')
    return mark


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is not an encoding such as utf-8, cp1252 or utf-16") from None
    return name


def _spelled_out(date_format: str) -> str:
    """With no shorthand, and the hour that agrees with AM or PM, which `strptime` would ignore."""
    hour = "%I" if "%p" in date_format else "%H"
    clock = f"{hour}:%M:%S"
    meant = {"%H": hour, "%I": hour, "%X": clock, "%x": "%m/%d/%y", "%c": f"%a %b %d {clock} %Y"}
    return re.sub("%.", lambda step: meant.get(step[0], step[0]), date_format)


def _date_format(text: str) -> str:
    sample = datetime(2026, 3, 14, tzinfo=UTC)
    try:
        if datetime.strptime(sample.strftime(text), text).date() == sample.date():
            return _spelled_out(text)
    except (ValueError, re.error):
        pass
    raise ValueError(f'{text!r} is not a format with a year, month and day, such as "%d/%m/%Y"')


def _rename(names: dict[str, str]) -> dict[str, str]:
    for given, name in names.items():
        if not all(LEGAL_NAME.fullmatch(step) for step in name.split(".")):
            raise ValueError(
                f"{given!r} is renamed to {name!r}, which is not a legal column name. Use "
                "letters, digits and underscores, and no digit first."
            )
    return names


class CsvOptions(Model):
    """How text in a CSV file or a workbook is read."""

    delimiter: Annotated[str, AfterValidator(_delimiter)] | None = Key(
        None,
        description="One character, or `tab`. By default a comma, semicolon, tab or bar is "
        "recognised from the header.",
    )
    encoding: Annotated[str, AfterValidator(_encoding)] = Key(
        "utf-8", description="The encoding of CSV and JSON files, such as `cp1252` or `utf-16`."
    )
    decimal: Literal[".", ","] | None = Key(
        None, description="The decimal mark. Needed only for values such as `1,234`."
    )
    thousands: Literal[",", ".", " ", "'", "_"] | None = Key(
        None, description="The mark that groups digits. Needed only for values such as `1,234`."
    )
    date_format: Annotated[str, AfterValidator(_date_format)] | None = Key(
        None,
        description="A `strptime` format such as `%d/%m/%Y`, for dates such as `03/04/2026`. A "
        "time may follow the date, and ISO dates are still read.",
    )
    null_values: tuple[str, ...] | None = Key(
        None,
        description="Cells that mean null in every column, besides empty ones. By default `n/a`, "
        "`null`, `-` and the like are null, but only in columns that are not text.",
    )
    skip_rows: int | None = Key(
        None,
        ge=0,
        le=1000,
        description="How many lines come above the header, blank ones too, but not a `sep=` line. "
        "By default the schema finds it.",
    )
    skip_after_header: int | None = Key(
        None,
        ge=0,
        le=1000,
        description="How many rows under the header, such as units, to leave out. Blank rows do "
        "not count. `0` says that the first is data, whatever it looks like.",
    )
    skip_footer: int | None = Key(
        None,
        ge=0,
        le=1000,
        description="How many last rows, such as totals, to leave out. Blank rows do not count. "
        "`0` says that the last is data, whatever it looks like.",
    )
    trim: bool = Key(True, description="Whether spaces around a text value are removed.")

    def keeps_blank_rows(self, columns: int) -> bool:
        """With one column, a blank line is the only way to write NULL, if the user says so."""
        return columns == 1 and "" in (self.null_values or ())

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("`decimal` and `thousands` must differ")
        return self


class Reading(Model):
    """The keys of a source that concern reading. `Source` inherits them."""

    rename: Annotated[dict[str, str], AfterValidator(_rename)] = Key(
        {}, description="A map of incoming name to column. A nested field is `parent.name`."
    )
    csv: CsvOptions = Key(
        default_factory=CsvOptions, description="How text in a CSV file or a workbook is read."
    )
    sheet: str | None = Key(
        None, description="The name of the sheet to read, if a workbook has several with data."
    )
    records: str | None = Key(
        None,
        min_length=1,
        description="The dotted path of the list of rows, if a `.json` file wraps it in an object.",
    )
    epoch_unit: Literal["seconds", "milliseconds", "microseconds", "nanoseconds"] | None = Key(
        None,
        description="What a number in a TIMESTAMP column counts since 1970. Needed only for "
        "moments before 1979 or after 2286.",
    )
