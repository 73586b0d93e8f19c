"""`dayload drop`: upload files as parts, then write the manifest that makes them the day."""

import datetime as dt
import uuid
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from dayload.core.deadline import Deadline
from dayload.core.errors import DeliveryError
from dayload.core.paths import Day
from dayload.formats.contract import Input
from dayload.gcp.storage import Stored
from dayload.pipeline import manifests, targets
from dayload.pipeline.bulk import each_day
from dayload.pipeline.context import Pipeline
from dayload.pipeline.many_files import side_by_side
from dayload.pipeline.reconcile import destination_of

if TYPE_CHECKING:
    from dayload.formats.split import Split


def drop(pipeline: Pipeline, day: Day, files: Sequence[Path]) -> str:
    """Returns the manifest's name. Until that is written, the day is as it was."""
    if len(files) > manifests.MAX_FILES:
        raise DeliveryError(f"A day can have at most {manifests.MAX_FILES:,} files.")
    run_id = str(uuid.uuid4())
    uses = Counter(file.name for file in files)

    def upload(index: int) -> Stored:
        file = files[index]
        name = f"{index + 1}/{file.name}" if uses[file.name] > 1 else file.name
        return pipeline.landing.upload(day.dropped(run_id, name), file)

    stored = side_by_side(upload, range(len(files)))
    return manifests.write(pipeline.landing, day, run_id, stored, "drop")


def split_by_day(
    pipeline: Pipeline, name: str, file: Path, column: str, days: tuple[dt.date, dt.date], to: Path
) -> "Split":
    """Check the whole file against the table, and cut it into one file a day in the folder."""
    from dayload.formats.split import split

    known = destination_of(pipeline, Day(name, days[0])).schema()
    target = targets.target(pipeline.config, name, None, known)
    return split(Input.from_path(file), target, column, *days, to)


def drop_each(
    pipeline: Pipeline, files: Mapping[Day, Path], deadline: Deadline, on_done: Callable[[], None]
) -> dict[Day, str]:
    """One delivery a day. Returns the manifests' names."""
    written: dict[Day, str] = {}

    def deliver(day: Day) -> None:
        written[day] = drop(pipeline, day, [files[day]])

    for error in each_day(deliver, sorted(files), deadline, 4, on_done).values():
        raise error
    return written
