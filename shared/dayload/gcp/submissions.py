"""A job that a caller waits for, started again under the next id when it fails in passing.

A failed job has changed nothing, and every caller tries the ids in the same order, so at most
one job of a submission ever succeeds.
"""

from collections.abc import Callable

from google.cloud import bigquery

from dayload.core.deadline import Deadline
from dayload.core.errors import TryAgain
from dayload.gcp.errors import calling
from dayload.gcp.jobs import BOUNDED, Job, Jobs, new_id

_PAUSES = (0.5, 2.0, 10.0)


def jobs_in(client: bigquery.Client, project: str, dataset: str) -> Jobs:
    """A runner for the dataset's location, without which a job cannot be found again."""
    with calling(f"Reading dataset {project}.{dataset}"):
        found = client.get_dataset(bigquery.DatasetReference(project, dataset), **BOUNDED)
    return Jobs(client, found.location)


class Submission:
    """Starts at once. `start` inserts the job under the id that it is given."""

    def __init__(
        self,
        jobs: Jobs,
        what: str,
        start: Callable[[str], Job],
        job_id: str | None = None,
        superseded: Callable[[Job], bool] = lambda job: False,
    ) -> None:
        """`superseded` tells a job that failed for an earlier caller, whose id is passed over."""
        self._jobs, self._what, self._start, self._superseded = jobs, what, start, superseded
        self.id = job_id or new_id()
        self._attempts = 0
        self._pauses = list(_PAUSES)
        self.job = self._next()

    def done(self) -> bool:
        """Ask once, without waiting."""
        if self.job.state != "DONE":
            self.job = self._jobs.get(str(self.job.job_id))
        return bool(self.job.state == "DONE")

    def wait(self, deadline: Deadline) -> Job:
        """The job that succeeded. Raises the error that the last failure calls for."""
        while True:
            outcome = self._jobs.wait(self.job, deadline)
            cancelled = (self.job.error_result or {}).get("reason") == "stopped"
            if outcome.fault not in ("transient", "rate") or cancelled or not self._pauses:
                outcome.check(self._what)
                return self.job
            try:
                deadline.sleep(self._pauses.pop(0), "another try")
            except TryAgain:
                outcome.check(self._what)
            self.job = self._next()

    def _next(self) -> Job:
        while True:
            job = self._start(f"{self.id}_retry{self._attempts}" if self._attempts else self.id)
            self._attempts += 1
            if not self._superseded(job):
                return job
