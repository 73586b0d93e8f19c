"""How long an invocation or a command may go on."""

import time
from dataclasses import dataclass
from typing import Self

from dayload.core.errors import TryAgain

LONGEST_JOB = 6 * 3600.0
"""Seconds after which BigQuery itself stops a job."""


class OutOfTime(TryAgain):
    """The deadline came first. Whatever was being waited for may still be going on."""


@dataclass(frozen=True)
class Deadline:
    started: float
    seconds: float

    @classmethod
    def after(cls, seconds: float) -> Self:
        return cls(time.monotonic(), seconds)

    def share(self, fraction: float) -> Self:
        """An earlier deadline, at this fraction of the whole span."""
        return type(self)(self.started, self.seconds * fraction)

    @property
    def remaining(self) -> float:
        return self.started + self.seconds - time.monotonic()

    @property
    def passed(self) -> bool:
        return self.remaining <= 0

    def sleep(self, seconds: float, waiting_for: str) -> None:
        """Pause, or raise if the pause would outlast the deadline."""
        if seconds >= self.remaining:
            raise OutOfTime(f"Time ran out while waiting for {waiting_for}.")
        time.sleep(seconds)
