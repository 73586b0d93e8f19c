"""One day of a source into a local Parquet file, with no cloud and no time limit."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from dayload.core import windows
from dayload.core.config import Config
from dayload.core.deadline import Deadline
from dayload.core.local_files import replacing
from dayload.formats.contract import Converted, Input
from dayload.pipeline import targets
from dayload.sources.contract import Job
from dayload.sources.reader import read_day
from dayload.sources.secrets import Secrets

_A_WEEK = 7 * 86400


class _ScratchFile:
    def __init__(self, path: Path) -> None:
        self._path = path

    def create(self) -> BinaryIO:
        return self._path.open("wb")

    def input(self, name: str) -> Input:
        return replace(Input.from_path(self._path), name=name)


def extract_to_file(
    config: Config,
    name: str,
    date: dt.date,
    out: Path,
    environ: Mapping[str, str],
    on_progress: Callable[[int], None] = lambda _bytes: None,
) -> Converted:
    """`out` is replaced only by a whole day. `on_progress` is told the bytes read so far."""
    source = config.source(name)
    job = Job(
        targets.target(config, name, date, None),
        windows.window(date, source.zone),
        config.folder,
        Secrets(environ),
        Deadline.after(_A_WEEK),
        on_progress=on_progress,
    )
    with TemporaryDirectory(prefix="dayload-") as folder:
        scratch = _ScratchFile(Path(folder, "scratch"))
        return read_day(job, lambda: replacing(out), scratch).converted
