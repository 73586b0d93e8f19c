"""A table built whole from checked files, by an external table and CREATE TABLE AS SELECT."""

import re
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
from google.cloud import bigquery, storage

from dayload.core.config import Source
from dayload.core.deadline import LONGEST_JOB, Deadline
from dayload.core.errors import ConfigError, DeliveryError
from dayload.core.reading import Reading
from dayload.formats.contract import Converted, Input, Target
from dayload.formats.convert import conforming, convert, convert_table
from dayload.gcp import ctas, sql
from dayload.gcp.storage import Bucket, Stored
from dayload.gcp.streams import CHUNK
from dayload.gcp.submissions import Submission, jobs_in
from dayload.gcp.tables import Tables
from dayload.load import files
from dayload.load.config import PATH_PART, RebuildConfig


class RebuiltTable:
    """Stage one file for each batch, such as a month, then `rebuild`."""

    def __init__(
        self, config: RebuildConfig, client: bigquery.Client, storage_client: storage.Client
    ) -> None:
        self.config = config
        self._client, self._storage = client, storage_client
        self._tables = Tables(client, config.project, config.dataset)
        self._bucket = Bucket(storage_client, config.bucket)
        self._folder = f"rebuilds/{config.project}/{config.dataset}/{config.table}/"

    def stage(
        self, batch: str, data: str | Path | pa.Table, reading: Reading | None = None
    ) -> Converted:
        """Check a local file, a `gs://` object or an Arrow table, and make it that batch's file.

        Data that has drifted from the schema raises, and the batch keeps the file that it had.
        """
        name = self._name(batch)
        settings = {"schema": self.config.declared, "on_new_column": "reject"}
        source = Source.model_validate({**dict(reading or ()), **settings})
        advice = "Mend the file or the schema. The batch is unchanged."
        target = Target(self.config.table, source, self.config.declared, None, advice)
        with tempfile.TemporaryDirectory() as folder:
            checked, file = self._check(data, target, Path(folder, "batch.parquet"))
            if not checked.rows:
                raise DeliveryError(
                    f"The data for {batch} has no rows, so it was not staged. "
                    f"To remove that batch, call unstage({batch!r})."
                )
            with file.open() as stream, self._bucket.create(name, replacing=None) as sink:
                shutil.copyfileobj(stream, sink, CHUNK)
        return checked

    def unstage(self, batch: str) -> None:
        """Leave the batch out of later rebuilds."""
        if stored := self._bucket.stat(self._name(batch)):
            self._bucket.delete(stored)

    def batches(self) -> list[str]:
        return [Path(stored.name).stem for stored in self._staged()]

    def create_external_table(self) -> str:
        """Create or update `external_{table}` over every staged file, and return its id."""
        name = ctas.external_name(self.config.table)
        # A batch has one file, so the wildcard reads no row twice and needs no upkeep.
        staged = ctas.parquet_files([self._bucket.uri(f"{self._folder}*.parquet")])
        self._tables.put_external(name, staged, self.config.declared)
        return self._tables.id(name)

    def sql(self) -> str:
        """The statement that `rebuild` runs."""
        config = self.config
        table = self._tables.id(config.table)
        return ctas.statement(table, config.declared, config, config.cluster_fields)

    def rebuild(self, timeout: float = LONGEST_JOB) -> int:
        """Replace the table in one statement, and return its row count."""
        config, deadline = self.config, Deadline.after(timeout)
        table = self._tables.id(config.table)
        uris = [self._bucket.uri(stored.name) for stored in self._staged()]
        if not 0 < len(uris) <= files.MOST_URIS:
            raise ConfigError(
                f"A rebuild of {table} needs 1 to {files.MOST_URIS:,} staged batches, but "
                f"{self._bucket.uri(self._folder)} has {len(uris):,}. The table is unchanged."
            )
        jobs = jobs_in(self._client, config.project, config.dataset)
        self.create_external_table()
        job_config = ctas.job_config(uris, config.declared, config)
        Submission(
            jobs, f"Rebuilding {table}", lambda job_id: jobs.query(job_id, self.sql(), job_config)
        ).wait(deadline)
        return int(jobs.rows(f"SELECT COUNT(*) AS n FROM {sql.name(table)}", deadline)[0]["n"])

    def _name(self, batch: str) -> str:
        if not re.fullmatch(PATH_PART, str(batch)):
            raise ConfigError(
                f"{batch!r} cannot name a batch. Use letters, digits, `_`, `-` and `.`, "
                "as in 2026-03."
            )
        return f"{self._folder}{batch}.parquet"

    def _staged(self) -> list[Stored]:
        return [s for s in self._bucket.list(self._folder) if s.name.endswith(".parquet")]

    def _check(
        self, data: str | Path | pa.Table, target: Target, scratch: Path
    ) -> tuple[Converted, Input]:
        """What the data holds, and Parquet of it that conforms: the file itself, if it does."""
        if isinstance(data, pa.Table):
            return convert_table(data, target, lambda: scratch.open("wb")), Input.from_path(scratch)
        file = self._input(str(data))
        if checked := conforming([file], target):
            return checked, file
        return convert([file], target, lambda: scratch.open("wb")), Input.from_path(scratch)

    def _input(self, source: str) -> Input:
        if files.is_remote(source):
            bucket_name, name = files.split_uri(source)
            bucket = Bucket(self._storage, bucket_name)
            if stored := bucket.stat(name):
                return bucket.input(stored)
        elif Path(source).is_file():
            return Input.from_path(Path(source))
        raise ConfigError(f"There is no file {source}. A batch is one file or one gs:// object.")
