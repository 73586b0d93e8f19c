"""Python values as JSON or as Arrow columns, with no digit lost."""

import datetime as dt
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from types import NoneType
from typing import Any

import msgspec
import pyarrow as pa

from dayload.formats import arrays
from dayload.formats.types import NUMERIC

_TYPED = {str, int, float, bool, bytes, Decimal, dt.date, dt.time, dt.datetime}
_PLAIN = {str: pa.string(), int: pa.int64(), float: pa.float64()}
"""Naming the type spares Arrow a pass over the values."""
_PACKED_INFINITY = re.compile(rb"\xcb[\x7f\xff]\xf0\0{6}")


def _builtin(value: Any) -> Any:
    """Stands in for the types of pandas, numpy and pendulum, and for other subclasses."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if type(value).__name__ == "datetime64":
        return None if value != value else str(value)
    if hasattr(value, "tolist"):
        return _finite(value.tolist())
    for kind in (str, int, float, Decimal):
        if isinstance(value, kind):
            return _finite(kind(value))
    raise TypeError(f"a value of type {type(value).__name__} has no place in a table")


_JSON = msgspec.json.Encoder(decimal_format="number", enc_hook=_builtin)
_PACK = msgspec.msgpack.Encoder(enc_hook=_builtin)


def to_json(value: Any) -> bytes:
    """NaN becomes null, as it does in a DataFrame. Raises TypeError for what has no JSON."""
    with suppress(OverflowError, ValueError):
        text = _JSON.encode(value)
        # An infinity would become null too. Packing the value is the quick way to look for one.
        if b"null" not in text or not _PACKED_INFINITY.search(_PACK.encode(value)):
            return text
    return _JSON.encode(_finite(value))


def _finite(value: Any) -> Any:
    if isinstance(value, float | Decimal) and not Decimal(value).is_finite():
        return None if Decimal(value).is_nan() else str(Decimal(value))
    if isinstance(value, Mapping):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value


def to_column(values: Sequence[Any]) -> pa.Array:
    """Arrow's own type if the values share one. Its guess for a mixture would change values."""
    kinds = set(map(type, values)) - {NoneType}
    with suppress(OverflowError, TypeError, ValueError):
        if len(kinds) <= 1 and kinds <= _TYPED and not _mixes_zones(values, kinds):
            return pa.array(values, _PLAIN.get(next(iter(kinds), NoneType)))
    with suppress(OverflowError, ValueError):
        if kinds == {int, float}:  # As in SQLite, which stores an amount of 5.00 as 5.
            digits = pa.array(values, pa.float64()).cast(pa.string())
            if (amounts := arrays.try_cast(digits, NUMERIC)) is not None:
                return amounts
    with suppress(TypeError, ValueError):
        if kinds <= {int, float, Decimal}:
            return pa.array([None if value is None else Decimal(str(value)) for value in values])
    if any(issubclass(kind, Mapping | list | tuple) for kind in kinds):
        tokens = [None if value is None else to_json(value) for value in values]
        return arrays.tokens(pa.array(tokens, pa.binary()).cast(pa.string()))
    return pa.array([None if value is None else _text(value) for value in values], pa.string())


def fit_for_arrow(frame: Any) -> Any:
    """The DataFrame, with text for columns that Arrow would change, such as periods into counts."""
    exact = frame.copy(deep=False)
    for number, dtype in enumerate(frame.dtypes):
        is_period = dtype.name.startswith("period")
        if is_period or (dtype.name == "object" and _mixes_moments(frame.iloc[:, number])):
            column = frame.iloc[:, number].astype(object)
            spell = str if is_period else _text
            exact.isetitem(number, column.map(spell, na_action="ignore").astype("string"))
    return exact


def _mixes_moments(column: Any) -> bool:
    if not any(issubclass(kind, dt.date | dt.time) for kind in set(map(type, column.to_numpy()))):
        return False
    values = column.dropna().tolist()
    families = (dt.datetime, dt.date, dt.time, object)
    kinds: set[type] = {
        next(f for f in families if issubclass(kind, f)) for kind in set(map(type, values))
    }
    return len(kinds) > 1 or _mixes_zones(values, kinds)


def _text(value: Any) -> str | None:
    token = to_json(value)
    if token.startswith(b'"'):
        return msgspec.json.decode(token, type=str)
    return None if token == b"null" else token.decode()


def _mixes_zones(values: Sequence[Any], kinds: set[type]) -> bool:
    if not kinds & {dt.datetime, dt.time}:
        return False
    zoned = {value.tzinfo is not None for value in values if value is not None}
    return len(zoned) > 1 or (dt.time in kinds and True in zoned)
