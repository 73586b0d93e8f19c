"""dlt to Parquet, set up as its guide to performance advises: `dlt_pipeline.py RESOURCE`."""

import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from task import MIDNIGHT, TASK, arrow_type

os.environ.update(
    RUNTIME__DLTHUB_TELEMETRY="false",
    RESTORE_FROM_DESTINATION="false",
    DATA_WRITER__DISABLE_COMPRESSION="true",
    EXTRACT__WORKERS=str(TASK["slices"]),
    LOAD__DELETE_COMPLETED_JOBS="true",
)

import dlt

# Nested values stay in their row as JSON, which costs far less than child tables.
_TABLE = {"table_name": TASK["table"], "max_table_nesting": 0}


def rest() -> list[Any]:
    from dlt.sources.helpers.rest_client import RESTClient
    from dlt.sources.helpers.rest_client.paginators import JSONResponseCursorPaginator

    def pages(number: int) -> Iterator[Any]:
        start, end = (MIDNIGHT + 86400 * n // TASK["slices"] for n in (number, number + 1))
        paginator = JSONResponseCursorPaginator(cursor_path="next_cursor", cursor_param="after")
        client = RESTClient(TASK["url"], paginator=paginator, data_selector="data")
        yield from client.paginate(params={"from": start, "to": end})

    options = {"parallelized": TASK["slices"] > 1, **_TABLE}
    return [dlt.resource(pages, name=f"slice_{n}", **options)(n) for n in range(TASK["slices"])]


def jsonl() -> Any:
    from dlt.sources.filesystem import filesystem, read_jsonl

    path = Path(TASK["input"])
    rows = filesystem(path.parent.as_uri(), file_glob=path.name) | read_jsonl(chunksize=5000)
    rows.max_table_nesting = 0
    return rows.with_name(TASK["table"])


def jsonl_as_arrow() -> Any:
    """Arrow batches skip dlt's normalizer, and with it the typing and the schema's evolution."""
    import pyarrow as pa
    from pyarrow import json

    options = json.ParseOptions(explicit_schema=pa.schema(arrow_type(TASK["schema"])))
    batches = json.open_json(TASK["input"], json.ReadOptions(False, 8 * 2**20), options)
    return dlt.resource(iter(batches), name=TASK["table"])


def csv(file: Any = TASK["input"]) -> Any:
    """Arrow batches, which dlt writes as they come."""
    from pyarrow import csv

    types = {name: arrow_type(kind) for name, kind in TASK["schema"].items()}
    batches = csv.open_csv(
        file,
        csv.ReadOptions(use_threads=False, block_size=8 * 2**20),
        convert_options=csv.ConvertOptions(column_types=types, strings_can_be_null=True),
    )
    return dlt.resource(iter(batches), name=TASK["table"])


def sql() -> Any:
    from dlt.sources.sql_database import sql_table

    return sql_table(
        TASK["url"].replace("postgresql:", "postgresql+psycopg2:"),
        TASK["table"],
        chunk_size=100_000,
        backend="connectorx",
        backend_kwargs={"conn": TASK["url"], "return_type": "arrow_stream"},
    )


def run(resource: str, *arguments: Any) -> None:
    destination = dlt.destinations.filesystem(Path("out").resolve().as_uri())
    pipeline = dlt.pipeline("bench", tempfile.gettempdir(), destination=destination)
    resources = {each.__name__: each for each in (rest, jsonl, jsonl_as_arrow, csv, sql)}
    pipeline.run(resources[resource](*arguments), loader_file_format="parquet")


if __name__ == "__main__":
    run(sys.argv[1])
