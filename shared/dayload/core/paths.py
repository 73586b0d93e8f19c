"""Every object name that the pipeline builds or parses."""

import re
from dataclasses import dataclass
from datetime import date

from dayload.core.errors import DeliveryError

MANIFEST_SUFFIX = ".manifest.json"

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_IN_DAY = re.compile(r"([^/]+)/date=([0-9]{4}-[0-9]{2}-[0-9]{2})/(.*)", re.DOTALL)


@dataclass(frozen=True, order=True)
class Day:
    """One day of one source: a folder in the landing bucket and a partition of a table."""

    source: str
    date: date

    def __str__(self) -> str:
        return f"{self.source} {self.date}"

    @property
    def folder(self) -> str:
        return f"{self.source}/date={self.date}/"

    def run(self, run_id: str) -> str:
        return f"{self.folder}{self.source}-{run_id}.parquet"

    def part(self, run_id: str, number: int) -> str:
        """One invocation's share of a long extraction."""
        return f"{self.folder}{self.source}-{run_id}/{number:05}.parquet"

    def manifest(self, run_id: str) -> str:
        return f"{self.folder}{self.source}-{run_id}{MANIFEST_SUFFIX}"

    def dropped(self, run_id: str, file_name: str) -> str:
        """Where `dayload drop` puts a file, inert until its manifest follows."""
        return f"{self.folder}drop-{run_id}/{file_name}"

    def is_dropped(self, name: str) -> bool:
        return as_dropped(name) != name

    def is_run(self, name: str) -> bool:
        """Whether `name`, relative to the folder, is a whole extracted day."""
        return bool(re.fullmatch(rf"{self.source}-{_UUID}\.parquet", name))

    def is_extracted(self, name: str) -> bool:
        """Whether `name`, relative to the folder, is a run or a part of one."""
        return bool(re.fullmatch(rf"{self.source}-{_UUID}(/[0-9]+)?\.parquet", name))

    @property
    def state(self) -> str:
        return f"{state_prefix(self.source)}{self.date}.json"

    def staged(self, token: str, number: int) -> str:
        return f"{staged_prefix(self.source)}date={self.date}/{token}/{number}.parquet"

    def scratch(self, token: str) -> str:
        """Records that wait for their types to be inferred. Pruned like any staged file."""
        return f"{staged_prefix(self.source)}date={self.date}/{token}/scratch"


def as_dropped(name: str) -> str:
    """A name within a day's folder, without the subfolder that `dayload drop` put it in."""
    return re.sub(rf"^drop-{_UUID}/", "", name)


def state_prefix(source: str) -> str:
    return f"state/{source}/date="


def table_state(source: str) -> str:
    return f"state/{source}/table.json"


def staged_prefix(source: str) -> str:
    return f"staged/{source}/"


def date_of_state(name: str) -> date:
    return date.fromisoformat(name.rpartition("=")[2].removesuffix(".json"))


def parse(name: str) -> tuple[Day, str]:
    """Split a landing object's name into its day and its name within the day's folder."""
    match = _IN_DAY.fullmatch(name)
    if not match:
        raise DeliveryError("The path is not of the form SOURCE/date=YYYY-MM-DD/FILE.")
    try:
        return Day(match[1], date.fromisoformat(match[2])), match[3]
    except ValueError:
        raise DeliveryError(f"{match[2]} is not a real date.") from None


def partition(table: str, day: date) -> str:
    """A table's name with the decorator of one day."""
    return f"{table}${day.isoformat().replace('-', '')}"
