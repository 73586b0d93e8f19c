"""Checked, immutable copies of a delivery in the work bucket: the only files that a job reads."""

import uuid
from contextlib import AbstractContextManager
from dataclasses import dataclass
from itertools import count, islice
from typing import BinaryIO, Literal

from dayload.core.config import Source
from dayload.core.deadline import Deadline
from dayload.core.errors import DeliveryError
from dayload.core.schema import Schema
from dayload.formats.contract import Converted
from dayload.gcp.storage import Gone, Stored
from dayload.pipeline import targets
from dayload.pipeline.context import Pipeline
from dayload.pipeline.folder import Folder
from dayload.pipeline.many_files import reading_ahead, side_by_side
from dayload.pipeline.state import Delivery, Load


class Suspect(DeliveryError):
    """A sound file whose size suggests an outage, not a fact."""

    def __init__(self, kind: Literal["empty", "shrunk"], reason: str) -> None:
        super().__init__(reason)
        self.kind = kind


@dataclass(frozen=True)
class Staged:
    uris: tuple[str, ...]
    """Empty if there are no rows."""
    converted: Converted


def stage(
    pipeline: Pipeline,
    folder: Folder,
    delivery: Delivery,
    table: Schema | None,
    loaded: Load | None,
    deadline: Deadline,
) -> Staged:
    """Raises `DeliveryError` if the delivery is bad, and `Gone` if it has been deleted."""
    from dayload.formats.convert import conforming, convert

    day, landing, work = folder.day, pipeline.landing, pipeline.work
    target = targets.target(pipeline.config, day.source, day.date, table)
    if not all(member in folder.objects for member in delivery.members):
        raise Gone(f"A file of {delivery.label} has been deleted.")
    files = [folder.objects[member] for member in delivery.members]
    stored = [landing.input(file, deadline) for file in files]
    # Each attempt writes names of its own, so that a name never stands for two contents.
    token = f"{delivery.id}-{uuid.uuid4().hex[:12]}"
    fresh = (day.staged(token, number) for number in count())
    names: list[str] = []

    def first_sink() -> AbstractContextManager[BinaryIO]:
        names.clear()
        return next_sink()

    def next_sink() -> AbstractContextManager[BinaryIO]:
        names.append(next(fresh))
        return work.create(names[-1])

    def copy(pair: tuple[Stored, str]) -> None:
        deadline.sleep(0, "the files to be copied")
        landing.copy(pair[0], work, pair[1])

    with reading_ahead(stored) as inputs:
        converted = conforming(inputs, target) or convert(inputs, target, first_sink, next_sink)
    _screen(target.source, delivery, converted.rows, loaded)
    if not converted.rows:
        return Staged((), converted)
    if not names:
        names += islice(fresh, len(files))
        side_by_side(copy, list(zip(files, names, strict=True)))
    return Staged(tuple(map(work.uri, names)), converted)


def _screen(source: Source, delivery: Delivery, rows: int, loaded: Load | None) -> None:
    if delivery.insists or (loaded and loaded.delivery.id == delivery.id):
        return
    had = loaded.rows if loaded else 0
    if not rows and source.on_empty == "hold":
        kept = f", and the day keeps its {had:,}" if had else ""
        raise Suspect("empty", f"{delivery.label} has no rows{kept}.")
    if rows and source.max_shrink is not None and had - rows > had * source.max_shrink:
        raise Suspect(
            "shrunk",
            f"{delivery.label} has {rows:,} rows where the day has {had:,}, and `max_shrink` is "
            f"{source.max_shrink}.",
        )
