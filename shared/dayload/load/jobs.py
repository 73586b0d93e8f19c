"""Plain load jobs: any format that BigQuery reads, from buckets or from this machine."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from google.cloud import bigquery, storage

from dayload.core.deadline import LONGEST_JOB, Deadline
from dayload.core.errors import ConfigError, DayloadError, TryAgain
from dayload.gcp import load_sql, loads
from dayload.gcp.jobs import Job, new_id
from dayload.gcp.load_options import TEXT_FORMATS, LoadOptions
from dayload.gcp.storage import Bucket, Stored
from dayload.gcp.submissions import Submission, jobs_in
from dayload.gcp.table_names import TableName
from dayload.gcp.tables import Tables
from dayload.load import files, unknown_values

_JOB_ID = re.compile(r"[A-Za-z0-9_-]{1,900}")
_REQUEST, _CALLER = "dayload-request", "dayload-caller"


@dataclass(frozen=True)
class LoadResult:
    job_id: str
    table: str
    rows: int
    files: int
    bad_records: int
    """Rows that `max_bad_records` let the job skip."""
    errors: tuple[str, ...]
    """BigQuery's account of the first of those rows."""
    unknown_values: tuple[str, ...]
    """Fields that `ignore_unknown_values` dropped, as far as a sample of the files shows."""
    repeated: bool
    """An earlier call with the same job id ran the job, and this one added nothing."""


class PendingLoad:
    """A load that has been submitted. It goes on whether or not anyone waits."""

    def __init__(
        self,
        table: TableName,
        sources: Sequence[str],
        options: LoadOptions,
        client: bigquery.Client,
        job_id: str,
        storage_client: storage.Client | None,
        staging_bucket: str | None,
    ) -> None:
        self.job_id = job_id
        """Submit the same load with this id to join it. It never runs twice."""
        self.table = str(table)
        self._caller = new_id()
        self._jobs = jobs_in(client, table.project, table.dataset)
        identities = [files.identity(source) for source in sources]
        request = [self.table, identities, loads.job_config(options).to_api_repr()]
        self._request = hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()[
            :40
        ]

        options = _with_schema(options, table, client)
        self._config = loads.job_config(options)
        self._config.labels = {**options.labels, _REQUEST: self._request, _CALLER: self._caller}
        sampled = options.ignore_unknown_values and options.source_format in TEXT_FORMATS
        self._unknown = (
            unknown_values.sample(sources, options, storage_client)
            if sampled and options.fields
            else ()
        )
        self._staged: list[tuple[Bucket, Stored]] = []
        self._sources = [
            source
            if len(sources) == 1 or files.is_remote(source)
            else self._stage(Path(source), number, storage_client, staging_bucket)
            for number, source in enumerate(sources)
        ]
        try:
            self._submission = Submission(
                self._jobs, f"Loading {table}", self._start, job_id, self._superseded
            )
        except TryAgain as error:
            raise self._with_job_id(error) from error
        except ConfigError:
            self._unstage()
            raise

    def done(self) -> bool:
        """Whether the job has ended, well or badly. `wait` tells which."""
        return self._submission.done()

    def wait(self, timeout: float = LONGEST_JOB) -> LoadResult:
        try:
            job = cast(bigquery.LoadJob, self._submission.wait(Deadline.after(timeout)))
        except TryAgain as error:
            raise self._with_job_id(error) from error
        finally:
            if self._submission.job.state == "DONE":
                self._unstage()
        # The client has no property for this count.
        bad_records = job._properties.get("statistics", {}).get("load", {}).get("badRecords", 0)
        return LoadResult(
            job_id=str(job.job_id),
            table=self.table,
            rows=job.output_rows or 0,
            files=job.input_files or 0,
            bad_records=int(bad_records),
            errors=tuple(error.get("message", "") for error in job.errors or ()),
            unknown_values=self._unknown,
            repeated=job.labels.get(_CALLER) != self._caller,
        )

    def _start(self, job_id: str) -> Job:
        if files.is_remote(self._sources[0]):
            return self._jobs.load(job_id, self._sources, self.table, self._config)
        with Path(self._sources[0]).open("rb") as file:
            return self._jobs.load(job_id, file, self.table, self._config)

    def _superseded(self, job: Job) -> bool:
        labels = job.labels or {}
        if labels.get(_CALLER) == self._caller:
            return False
        if not job.error_result and labels.get(_REQUEST) != self._request:
            raise ConfigError(
                f"The job id {job.job_id} belongs to a job with another table, other files or "
                "other options, so nothing was loaded. Use a new id for a new load."
            )
        return bool(job.error_result)

    def _with_job_id(self, error: TryAgain) -> TryAgain:
        return type(error)(
            f"{error} The load may still go through. Repeat it with the job id {self.job_id}, "
            "and it will not run twice."
        )

    def _stage(
        self, path: Path, number: int, client: storage.Client | None, bucket_name: str | None
    ) -> str:
        """A job takes one upload, so several local files stay one atomic load via a bucket."""
        if not client or not bucket_name:
            raise ConfigError(
                "A local file can be loaded along with others only through a bucket. Pass "
                "storage_client and staging_bucket, or load one file."
            )
        bucket = Bucket(client, bucket_name)
        name = f"loads/{self.job_id}/{self._request}/{number}-{path.name.replace('*', '_')}"
        self._staged.append((bucket, bucket.upload(name, path)))
        return bucket.uri(name)

    def _unstage(self) -> None:
        while self._staged:
            bucket, stored = self._staged.pop()
            with suppress(DayloadError):  # A load that succeeded must not look as if it failed.
                bucket.delete(stored)


def submit(
    table: str,
    sources: files.Sources,
    options: LoadOptions,
    client: bigquery.Client,
    *,
    job_id: str | None = None,
    storage_client: storage.Client | None = None,
    staging_bucket: str | None = None,
) -> PendingLoad:
    """Start one atomic load of `gs://` URIs and local files into `dataset.table[$partition]`."""
    if job_id is not None and not _JOB_ID.fullmatch(job_id):
        raise ConfigError(f"The job id {job_id!r} may hold only letters, digits, `_` and `-`.")
    name, found, options = _checked(table, sources, options, client.project)
    return PendingLoad(
        name, found, options, client, job_id or new_id(), storage_client, staging_bucket
    )


def load(
    table: str,
    sources: files.Sources,
    options: LoadOptions,
    client: bigquery.Client,
    timeout: float = LONGEST_JOB,
    **keywords: Any,
) -> LoadResult:
    """`submit`, with the same keywords, then wait."""
    return submit(table, sources, options, client, **keywords).wait(timeout)


def to_sql(table: str, sources: files.Sources, options: LoadOptions) -> str:
    """The same load as a `LOAD DATA` statement. Raises if SQL cannot say one of the options."""
    return load_sql.statement(*_checked(table, sources, options, ""))


def _checked(
    table: str, sources: files.Sources, options: LoadOptions, project: str
) -> tuple[TableName, list[str], LoadOptions]:
    name, found = TableName.parse(table, project), files.expand(sources)
    options = replace(options, source_format=options.source_format or files.format_of(found))
    loads.settings(options)
    if options.source_format == "DATASTORE_BACKUP":
        if len(found) > 1 or "*" in found[0] or not files.is_remote(found[0]):
            raise ConfigError("A Datastore export loads from one gs:// URI, with no wildcard.")
        if options.write_disposition == "WRITE_APPEND":
            # BigQuery cannot append an export, and replacing a table is never a default.
            options = replace(options, write_disposition="WRITE_EMPTY")
    whole = options.write_disposition == "WRITE_TRUNCATE" and not name.partition
    if options.schema_update_options and (whole or options.write_disposition == "WRITE_EMPTY"):
        raise ConfigError(
            "schema_update_options applies when appending, or when replacing one partition. "
            "Leave it out: this load sets the whole schema."
        )
    return name, found, options


def _with_schema(options: LoadOptions, name: TableName, client: bigquery.Client) -> LoadOptions:
    """Text that comes with no schema takes the table's."""
    if options.fields or options.autodetect or options.source_format not in TEXT_FORMATS:
        return options
    table = Tables(client, name.project, name.dataset).get(name.table)
    if not table or not table.schema:
        raise ConfigError(
            f"{name.id} has no schema yet, and {options.source_format} files carry none. "
            "Pass a schema, or autodetect."
        )
    hive = options.hive_partitioning_source_uri_prefix  # Its keys are not in the files.
    return options if hive else replace(options, schema=table.schema)
