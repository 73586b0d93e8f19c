"""A query on any database. PostgreSQL takes the fast path, and the others go through SQLAlchemy."""

import datetime as dt
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from dayload.core import process
from dayload.core.errors import ConfigError, DayloadError, TryAgain, import_extra
from dayload.core.extracts import SqlExtract
from dayload.core.placeholders import bind_sql
from dayload.sources.contract import Job, Pieces
from dayload.sources.values import to_column
from dayload.sources.workers import Workers

_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?://")
_READ_ONLY = {
    "sqlite": "PRAGMA query_only = ON",
    "mysql": "SET SESSION TRANSACTION READ ONLY",
    "mariadb": "SET SESSION TRANSACTION READ ONLY",
    "oracle": "SET TRANSACTION READ ONLY",
    "cockroachdb": "SET TRANSACTION READ ONLY",
    "redshift": "SET TRANSACTION READ ONLY",
}
_DENIED = re.compile(r"denied|authentication|login failed|unknown database", re.IGNORECASE)
_BATCH_BYTES, _MOST_CELLS = 2 * 2**20, 60_000


def read(spec: SqlExtract, job: Job) -> Pieces:
    url = job.secrets.get(spec.secret)
    if match := _POSTGRES.match(url):
        from dayload.sources import postgres

        yield from postgres.read(f"postgresql://{url[match.end() :]}", spec, job)
        return
    process.admit_user_code()
    with Workers[pa.RecordBatch]() as workers:
        workers.start(lambda: workers.put_all(_batches(url, spec, job)))
        while (batch := workers.take(job.deadline)) is not None:
            yield batch


def _batches(url: str, spec: SqlExtract, job: Job) -> Iterator[pa.RecordBatch]:
    alchemy = import_extra("sqlalchemy", "sql")
    engine = _engine(alchemy, url, spec, job)
    # A colon that is no placeholder is escaped, so that SQLAlchemy leaves it alone.
    query = bind_sql(spec.query, lambda name: f":{name} ", lambda text: text.replace(":", r"\:"))
    connected = False
    try:
        # Nothing is ever committed, whatever the database.
        with engine.connect() as connection:
            connected = True
            if statement := _READ_ONLY.get(engine.dialect.name):
                connection.exec_driver_sql(statement)
            streaming = connection.execution_options(stream_results=True)
            result = streaming.execute(alchemy.text(query), _bound(job, engine.dialect.name))
            if not result.returns_rows:
                raise ConfigError("The query returns no rows. It must be a SELECT.")
            yield from _fetched(result)
    except alchemy.exc.DBAPIError as error:
        raise _sorted(error, connected, spec) from None


def _engine(alchemy: Any, url: str, spec: SqlExtract, job: Job) -> Any:
    try:
        address = alchemy.make_url(url)
        if address.get_backend_name() == "sqlite" and "uri" not in address.query:
            # SQLite would make an empty database in place of a missing one.
            path = job.folder / (address.database or "")
            if not path.is_file():
                raise ConfigError(f"The SQLite file that the secret {spec.secret} names is absent.")
            address = address.set(database=str(path))
        return alchemy.create_engine(address, poolclass=alchemy.NullPool)
    except ImportError as error:
        raise ConfigError(
            f"The database's driver is missing: {error}. Install it, and list it in `requirements`."
        ) from None
    except alchemy.exc.NoSuchModuleError:
        raise ConfigError(
            f"SQLAlchemy does not know the kind of database that the secret {spec.secret} names. "
            "Install its dialect, and list it in `requirements`."
        ) from None
    except (alchemy.exc.ArgumentError, ValueError):
        raise ConfigError(
            f"The secret {spec.secret} is not a database URL such as "
            "postgresql://user:password@host/database."
        ) from None


def _bound(job: Job, dialect: str) -> dict[str, dt.date | str]:
    window = job.window
    if dialect != "sqlite":
        return {"date": window.date, "start": window.start, "end": window.end}
    # SQLite compares times as text, and a bare date sorts before every spelling of its times.
    start, end = (moment.date().isoformat() for moment in (window.start, window.end))
    return {"date": window.date.isoformat(), "start": start, "end": end}


def _fetched(result: Any) -> Iterator[pa.RecordBatch]:
    names, count = list(result.keys()), 16
    yield pa.RecordBatch.from_arrays([pa.nulls(0)] * len(names), names)
    while rows := result.fetchmany(count):
        columns = [to_column(values) for values in zip(*rows, strict=True)]
        batch = pa.RecordBatch.from_arrays(columns, names)
        fits = len(rows) * _BATCH_BYTES // (batch.get_total_buffer_size() + 1)
        count = max(1, min(fits, 8 * count, _MOST_CELLS // len(names)))
        yield batch


def _sorted(error: Any, connected: bool, spec: SqlExtract) -> DayloadError:
    said = " ".join(str(error.orig).split())
    if not connected and _DENIED.search(said):
        return ConfigError(f"The database refused the secret {spec.secret}: {said}")
    if not connected or error.connection_invalidated or re.search(r"\b(dead)?lock", said, re.I):
        return TryAgain(f"The database is not available: {said}")
    return ConfigError(f"The query failed: {said}")
