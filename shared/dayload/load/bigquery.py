"""A Parquet object to one day's partition of a table."""

from contextlib import suppress
from dataclasses import replace
from http import HTTPStatus
from typing import cast

from google.cloud import bigquery

from dayload.core import paths
from dayload.core import schema as schemas
from dayload.core.deadline import LONGEST_JOB, Deadline
from dayload.core.errors import ConfigError, DeliveryError, TryAgain, suggestion
from dayload.core.schema import MOMENT_TYPES, Field, Schema
from dayload.gcp import ctas, loads
from dayload.gcp.errors import Conflict, Refusal
from dayload.gcp.jobs import Jobs, new_id
from dayload.gcp.load_options import LoadOptions
from dayload.gcp.submissions import Submission, jobs_in
from dayload.gcp.tables import Tables, daily_field, schema_of
from dayload.load.config import BigQueryConfig

# What BigQuery infers from a file, and another type of column that takes it unchanged.
_ALSO_FITS = {"TIMESTAMP": "DATETIME", "NUMERIC": "BIGNUMERIC"}


def load(
    gcs_uri: str, config: BigQueryConfig, client: bigquery.Client, *, timeout: float = LONGEST_JOB
) -> int:
    """Replace the partition of `config.partition_date` with the file, and return its row count."""
    if not gcs_uri.startswith("gs://"):
        raise ConfigError(f"{gcs_uri!r} is not a gs:// URI. Pass what gcs.load returned.")
    deadline = Deadline.after(timeout)
    jobs = jobs_in(client, config.project, config.dataset)
    tables = Tables(client, config.project, config.dataset)
    schema = _schema_of_file(gcs_uri, jobs)
    _check_layout(gcs_uri, schema, config)
    table = _with_room(tables, gcs_uri, schema, config)
    job_config = loads.replace_partition(table, {}) if table else _first_load(config)
    partition = tables.id(paths.partition(config.table, config.partition_date))
    job = Submission(
        jobs,
        f"Loading {gcs_uri} into {partition}",
        lambda job_id: jobs.load(job_id, [gcs_uri], partition, job_config),
    ).wait(deadline)
    return cast(bigquery.LoadJob, job).output_rows or 0


def _schema_of_file(uri: str, jobs: Jobs) -> Schema:
    """A dry run reads the footer with the one client that we have. It is free and makes no job."""
    config = bigquery.QueryJobConfig(
        dry_run=True, table_definitions={ctas.FILES: ctas.parquet_files([uri])}
    )
    try:
        run = cast(bigquery.QueryJob, jobs.query(new_id(), f"SELECT * FROM {ctas.FILES}", config))
    except Refusal as refusal:
        kind = DeliveryError if refusal.status == HTTPStatus.BAD_REQUEST else ConfigError
        reason = str(refusal).partition("failed: ")[2]
        raise kind(f"{uri} cannot be read as Parquet: {reason}") from refusal
    return schemas.from_api(field.to_api_repr() for field in run.schema or ())


def _check_layout(uri: str, schema: Schema, config: BigQueryConfig) -> None:
    names = [field.name for field in schema]
    wanted = {config.partition_field: "partition"} | dict.fromkeys(
        set(config.cluster_fields) - {config.partition_field}, "cluster"
    )
    for name, role in wanted.items():
        if not schemas.find(schema, name):
            raise DeliveryError(
                f"{uri} has no {role} column {name!r}.{suggestion(name, names)} Its columns are "
                f"{', '.join(names)}. Add the column, or name another in the config."
            )
    field = schemas.find(schema, config.partition_field)
    if field and (field.type not in MOMENT_TYPES or field.mode == "REPEATED"):
        raise DeliveryError(
            f"The partition column {field.name!r} of {uri} is {schemas.type_text(field)}. "
            "Cast it to a DATE, a DATETIME or a TIMESTAMP."
        )


def _first_load(config: BigQueryConfig) -> bigquery.LoadJobConfig:
    """The job creates the table, so that a load that fails leaves none behind."""
    return loads.job_config(
        LoadOptions(
            source_format="PARQUET",
            write_disposition="WRITE_TRUNCATE",
            time_partitioning_field=config.partition_field,
            clustering_fields=config.cluster_fields,
        )
    )


def _with_room(
    tables: Tables, uri: str, schema: Schema, config: BigQueryConfig
) -> bigquery.Table | None:
    """The table, if there is one, with any columns that are new in the file."""
    for _ in range(5):
        table = tables.get(config.table)
        if table is None:
            return None
        if (daily_field(table) or "").lower() != config.partition_field.lower():
            raise ConfigError(
                f"{tables.id(config.table)} is not partitioned by day on "
                f"{config.partition_field!r}. Correct partition_field, or use another table."
            )
        current = schema_of(table)
        fitted = tuple(_fitted(field, current) for field in schema)
        if found := schemas.conflicts(current, fitted):
            raise DeliveryError(
                f"{uri} does not fit {tables.id(config.table)}: in the file, {'; '.join(found)}. "
                "Cast it before gcs.load."
            )
        with suppress(Conflict):  # Another day's load widened the table first.
            return tables.widen(table, fitted, config.cluster_fields)
    raise TryAgain(f"The schema of {tables.id(config.table)} keeps changing. Load again.")


def _fitted(field: Field, table: Schema) -> Field:
    """The file's column as the table declares it, where inference cannot tell the two apart."""
    twin = schemas.find(table, field.name)
    if not twin:
        return field
    if twin.type in (field.type, _ALSO_FITS.get(field.type)):
        field = replace(field, type=twin.type, precision=twin.precision, scale=twin.scale)
    mode = field.mode if "REPEATED" in (field.mode, twin.mode) else twin.mode
    return replace(field, mode=mode, fields=tuple(_fitted(f, twin.fields) for f in field.fields))
