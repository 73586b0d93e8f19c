"""CloudEvents in. Returning acknowledges the event, and raising has it delivered again."""

import base64
import binascii
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import Any, TypeVar

import msgspec
from cloudevents.http import CloudEvent

from dayload.core import log
from dayload.core.deadline import Deadline
from dayload.core.errors import ConfigError, DayloadError, DeliveryError
from dayload.core.paths import Day
from dayload.pipeline import ticks
from dayload.pipeline.context import Pipeline

_Shape = TypeVar("_Shape")

TIMEOUT_SECONDS = 540
"""The ceiling for an event function. DAYLOAD_TIMEOUT_SECONDS tells of a lower one."""


class _Message(msgspec.Struct, rename="camel"):
    message_id: str
    publish_time: datetime
    data: str = ""


class _Published(msgspec.Struct):
    message: _Message


class _Finalized(msgspec.Struct):
    bucket: str
    name: str


class _Sweep(msgspec.Struct):
    scope: str = "all"


class Handlers:
    """The three functions, bound to a pipeline."""

    def __init__(self, pipeline: Pipeline, environ: Mapping[str, str]) -> None:
        self._pipeline = pipeline
        self._environ = environ
        self._timeout = float(environ.get("DAYLOAD_TIMEOUT_SECONDS", TIMEOUT_SECONDS))

    def extract(self, event: CloudEvent) -> None:
        from dayload.pipeline.extract import handle_tick

        deadline = Deadline.after(self._timeout)
        try:
            message = _parse(event.data, _Published).message
            tick = ticks.parse(_content(message))
            if not self._pipeline.config.source(tick.source).extract:
                raise ConfigError(f"The source {tick.source} has no `extract` key.")
        except DayloadError as error:
            return log.report("invalid", str(error))
        with _retrying(Day(tick.source, tick.date) if tick.date else None):
            sent = message.message_id, message.publish_time
            return handle_tick(self._pipeline, tick, *sent, deadline, self._environ)

    def load(self, event: CloudEvent) -> None:
        from dayload.pipeline import names
        from dayload.pipeline.reconcile import reconcile

        deadline = Deadline.after(self._timeout).share(0.9)
        try:
            stored = _parse(event.data, _Finalized)
            if stored.bucket != self._pipeline.config.bucket:
                raise DeliveryError(f"The event is for another bucket, {stored.bucket}.")
        except DeliveryError as error:
            return log.report("invalid", str(error))
        try:
            day = names.day_to_look_at(self._pipeline.config, stored.name)
        except DeliveryError as error:
            return log.report("stray", f"{stored.name}: {error}", file=stored.name)
        if day is None:
            return log.report("ignored", f"{stored.name} is not data.", file=stored.name)
        with _retrying(day):
            reconcile(self._pipeline, day, deadline)
        return None

    def sweep(self, event: CloudEvent) -> None:
        from dayload.pipeline.sweep import sweep

        deadline = Deadline.after(self._timeout).share(0.9)
        try:
            content = _content(_parse(event.data, _Published).message)
            scope = msgspec.json.decode(content or b"{}", type=_Sweep).scope
        except (DeliveryError, msgspec.DecodeError, UnicodeDecodeError) as error:
            return log.report("invalid", f"The message is not a sweep's: {error}")
        with _retrying(None):
            sweep(self._pipeline, deadline, recent=scope == "recent")
        return None


def _parse(data: Any, shape: type[_Shape]) -> _Shape:
    try:
        return msgspec.convert(data, shape)
    except msgspec.ValidationError as error:
        raise DeliveryError(f"The event is malformed: {error}.") from None


def _content(message: _Message) -> bytes:
    try:
        return base64.b64decode(message.data)
    except (binascii.Error, ValueError):
        raise DeliveryError("The message's data is not base64.") from None


@contextmanager
def _retrying(day: Day | None) -> Iterator[None]:
    """Whatever gets this far may succeed later, so it is logged and raised."""
    try:
        yield
    except DayloadError as error:
        log.report("retry", str(error), day)
        raise
