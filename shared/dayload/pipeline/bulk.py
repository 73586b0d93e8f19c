"""Working through many days from one process, where no redelivery does the retrying."""

from collections.abc import Callable, Sequence
from functools import partial
from threading import Event

from dayload.core.deadline import Deadline, OutOfTime
from dayload.core.errors import DayloadError, TryAgain
from dayload.core.paths import Day
from dayload.core.threads import threads
from dayload.gcp.errors import Busy, OverQuota
from dayload.pipeline.context import Pipeline
from dayload.pipeline.reconcile import reconcile

WORKERS = 8
"""A partitioned table takes 50 updates in 10 s, and a load takes seconds."""
_PAUSES = (1, 2, 4, 8, 16, 32)


def each_day(
    work: Callable[[Day], None],
    days: Sequence[Day],
    deadline: Deadline,
    workers: int = WORKERS,
    on_done: Callable[[], None] = lambda: None,
) -> dict[Day, DayloadError]:
    """Run `work` on each day, and return the errors. A rate limit is waited out. A spent quota
    ends the pass, as every further job would fail and use more of it."""
    errors: dict[Day, DayloadError] = {}
    stop = Event()

    def attempt(day: Day) -> None:
        try:
            if stop.is_set():
                raise TryAgain("It was left for later, as BigQuery's quota is spent.")
            _patiently(partial(work, day), deadline)
        except OutOfTime:
            raise
        except DayloadError as error:
            errors[day] = error
            if isinstance(error, OverQuota):
                stop.set()
        on_done()

    with threads(workers) as pool:
        list(pool.map(attempt, days))
    return errors


def reconcile_days(
    pipeline: Pipeline,
    days: Sequence[Day],
    deadline: Deadline,
    workers: int = WORKERS,
    on_done: Callable[[], None] = lambda: None,
) -> dict[Day, DayloadError]:
    """Reconcile days of one source."""
    run = partial(reconcile, pipeline, deadline=deadline, persist=True)
    if not days or not pipeline.config.source(days[0].source).rebuild:
        return each_day(run, days, deadline, workers, on_done)
    # Every day makes its request first, so that one rebuild serves them all.
    errors = each_day(partial(run, land=False), days, deadline, workers)
    return errors | each_day(run, [d for d in days if d not in errors], deadline, 1, on_done)


def _patiently(work: Callable[[], None], deadline: Deadline) -> None:
    for pause in _PAUSES:
        try:
            return work()
        except Busy:
            deadline.sleep(pause, "BigQuery's rate limit")
    return work()
