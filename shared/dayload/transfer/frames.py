"""DataFrames to and from Arrow and files. pandas is imported when one is first needed."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from dayload.core.config import Source
from dayload.core.errors import DeliveryError, import_extra, suggestion
from dayload.core.schema import Schema
from dayload.formats.contract import Target
from dayload.formats.convert import convert_table
from dayload.formats.parquet import open_parquet
from dayload.sources.values import fit_for_arrow
from dayload.transfer import csv_files
from dayload.transfer.names import ArgumentError

if TYPE_CHECKING:
    import pandas as pd


def pandas() -> Any:
    return import_extra("pandas", "pandas")


def is_parquet(name: str) -> bool:
    return name.endswith(".parquet")


def flat(frame: "pd.DataFrame") -> "pd.DataFrame":
    """A named index, such as `groupby` leaves, is data and becomes columns. Row numbers go."""
    if not isinstance(frame, pandas().DataFrame):
        raise ArgumentError(f"`dataframe` is a {type(frame).__name__}, not a pandas DataFrame.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    if not len(frame.columns):
        raise DeliveryError("The DataFrame has no columns, so there is nothing to load.")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise DeliveryError(f"The DataFrame has two columns named {twice!r}. Rename one.")
    return frame


def to_arrow(frame: "pd.DataFrame") -> pa.Table:
    frame = flat(frame).rename(columns=str)
    try:
        return pa.Table.from_pandas(fit_for_arrow(frame), preserve_index=False)
    except (pa.ArrowException, OverflowError, TypeError) as error:
        raise DeliveryError(
            f"The DataFrame cannot be given types: {'. '.join(map(str, error.args[::-1]))}. "
            "Give that column one type, with astype."
        ) from error


def schema_of(
    table: pa.Table, timestamp_cols: Sequence[str] | None, date_cols: Sequence[str] | None
) -> Schema:
    """The columns that the conforming step would infer, but for those asked to be otherwise."""
    asked = dict.fromkeys(timestamp_cols or (), "TIMESTAMP") | dict.fromkeys(
        date_cols or (), "DATE"
    )
    _check_columns(asked, table.column_names, "date_cols or timestamp_cols")
    # Only in a list can a value, a null element, change the column's type.
    sample = table if any(pa.types.is_nested(f.type) for f in table.schema) else table[:0]
    inferred = convert_table(sample, Target("the DataFrame", Source(), None, None), io.BytesIO)
    return tuple(
        replace(field, type=asked.get(name, field.type))
        for name, field in zip(table.column_names, inferred.schema, strict=True)
    )


def read(
    paths: Sequence[Path], separator: str, dtype: Any, table_schema: Schema | None
) -> "pd.DataFrame":
    """`table_schema` is that of the table from which the files were extracted, if they were."""

    def wanted(name: str) -> Any:
        kind = dtype.get(name) if isinstance(dtype, Mapping) else dtype
        return None if kind is None else pandas().api.types.pandas_dtype(kind)

    def stays_text(name: str) -> bool:
        return wanted(name) is not None and wanted(name).kind not in "iufb"

    parquet = [path for path in paths if is_parquet(path.name)]
    text = [path for path in paths if not is_parquet(path.name)]
    try:
        tables = [_read_parquet(parquet, table_schema)] if parquet else []
        tables += [csv_files.read(text, separator, stays_text)] if text else []
    except (pa.ArrowException, OSError) as error:
        names = paths[0].name + (f" and {len(paths) - 1} more" if len(paths) > 1 else "")
        raise DeliveryError(f"{names} cannot be read into a DataFrame: {error}") from error
    parts = list(map(_to_pandas, tables))
    frame = parts[0] if len(parts) == 1 else pandas().concat(parts, ignore_index=True)
    for name in frame.columns:
        if wanted(name) is not None:
            frame[name] = _cast(frame[name], wanted(name))
    return frame


def parse_dates(frame: "pd.DataFrame", columns: Sequence[str], one_format: bool) -> None:
    _check_columns(columns, list(frame.columns), "parse_dates")
    for name in columns:
        column = frame[name]
        try:
            frame[name] = pandas().to_datetime(column, format=None if one_format else "mixed")
        except (TypeError, ValueError) as error:
            raise DeliveryError(
                f"Column {name!r} cannot be read as dates: {str(error).splitlines()[0]}"
            ) from error


def _check_columns(asked: Any, columns: Sequence[str], argument: str) -> None:
    for name in asked:
        if name not in columns:
            near = suggestion(str(name), map(str, columns))
            raise ArgumentError(f"{argument} names {name!r}, which is not a column.{near}")


def _read_parquet(paths: Sequence[Path], schema: Schema | None) -> pa.Table:
    shards = []
    for path in paths:
        with open_parquet(path) as file:
            shards.append(file.read(use_threads=False))
    table = pa.concat_tables(shards, promote_options="permissive")
    return table.cast(pa.schema(_as_in_table(list(table.schema), schema))) if schema else table


def _to_pandas(table: pa.Table) -> "pd.DataFrame":
    if len(set(table.column_names)) < table.num_columns:
        raise DeliveryError("The files have two columns of one name. Rename one.")
    noted = table.schema.pandas_metadata or {}
    dtypes = {column["field_name"]: column["numpy_type"] for column in noted.get("columns", ())}
    direct = {
        name: array
        for name, column in zip(table.column_names, table.columns, strict=True)
        if (array := _direct(column, dtypes.get(name))) is not None
    }
    rest = table.drop_columns(list(direct))
    # Inside a list or a struct, a null would otherwise turn its integers into floats.
    nested = any(pa.types.is_nested(field.type) for field in rest.schema)
    frame = rest.to_pandas(
        ignore_metadata=bool(noted.get("index_columns")), integer_object_nulls=nested
    ).copy()  # Some of Arrow's conversions are read-only.
    columns = dict(zip(rest.column_names, (frame[name] for name in frame), strict=True)) | direct
    # pandas warns of a frame in over 100 pieces, and a copy joins them.
    wide = table.num_columns > 50
    return pandas().DataFrame({name: columns[name] for name in table.column_names}, copy=wide)


def _direct(column: pa.ChunkedArray, noted_dtype: str | None) -> Any:
    """The column's array, where Arrow's own conversion would change its values or copy them."""
    kind = column.type
    if column.null_count and (pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
        name = (
            "boolean"
            if kind == pa.bool_()
            else str(kind).replace("uint", "UInt").replace("int", "Int")
        )
        return pandas().api.types.pandas_dtype(name).__from_arrow__(column)
    plain = kind in (pa.int64(), pa.float64(), pa.timestamp("us"))
    if plain and column.num_chunks == 1 and len(column) and not column.null_count:
        view, data = column.chunk(0).to_numpy(), column.chunk(0).buffers()[1]
        if data.is_mutable and noted_dtype in (None, str(view.dtype)):
            # Arrow's own view is read-only, but nothing else holds this memory.
            numpy = import_extra("numpy", "pandas")
            return numpy.frombuffer(data, view.dtype, len(view), column.chunk(0).offset * 8)
    return None


def _cast(series: "pd.Series", kind: Any) -> "pd.Series":
    """`astype`, except that no integer changes and no null becomes the text "nan"."""
    try:
        cast, known = series.astype(kind), series.notna()
        if kind.kind in "iub" and series.dtype.kind in "iuf" and (cast != series).any():
            raise ValueError("some values would change")
        if kind.kind == "b" and series.dtype.kind == "O" and known.any():
            raise ValueError("not all values are true or false")
    except (TypeError, ValueError, OverflowError) as error:
        raise DeliveryError(f"Column {series.name!r} cannot be read as {kind}: {error}") from error
    return cast if known.all() else cast.where(known)


def _as_in_table(fields: Sequence[pa.Field], schema: Schema) -> list[pa.Field]:
    """The table's own types. BigQuery writes a TIMESTAMP and a DATETIME alike."""

    def typed(kind: pa.DataType, column: Any) -> pa.DataType:
        if pa.types.is_timestamp(kind):
            return pa.timestamp("us", "UTC" if column.type == "TIMESTAMP" else None)
        if pa.types.is_integer(kind):
            return pa.int64()
        if pa.types.is_list(kind):
            return pa.list_(kind.value_field.with_type(typed(kind.value_type, column)))
        return (
            pa.struct(_as_in_table(list(kind), column.fields)) if pa.types.is_struct(kind) else kind
        )

    columns = {column.name: column for column in schema}
    return [
        field.with_type(typed(field.type, columns[field.name])) if field.name in columns else field
        for field in fields
    ]
