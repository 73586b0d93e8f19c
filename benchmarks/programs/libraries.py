"""An Arrow table into BigQuery, by the `typed loaders` or a `rebuild`: `libraries.py WAY`."""

import os
import sys
from datetime import date
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from task import TASK, timed

from dayload.gcp.clients import Clients
from dayload.load import RebuildConfig, RebuiltTable, bigquery, gcs
from dayload.load.config import BigQueryConfig, GCSConfig

clients = Clients("bench", os.environ)
table, day = pq.read_table(TASK["input"]), date(2026, 3, 14)
place = {"project": "bench", "dataset": "raw", "table": f"t{uuid4().hex}"}
if sys.argv[1] == "rebuild":
    config = RebuildConfig(**place, bucket=TASK["bucket"], schema=TASK["schema"])
    rebuilt = RebuiltTable(config, clients.bigquery, clients.storage)
    with timed():
        rebuilt.stage("all", table)
        rows = rebuilt.rebuild()
else:
    dated = table.append_column("date", pa.repeat(day, len(table)))
    file = GCSConfig(bucket=TASK["bucket"], source="s", partition_date=day, run_id=str(uuid4()))
    storage, jobs = clients.storage, clients.bigquery
    with timed():
        uri = gcs.load(dated, file, storage)
        rows = bigquery.load(uri, BigQueryConfig(**place, partition_date=day), jobs)
if rows != len(table):
    raise SystemExit(f"{rows} of {len(table)} rows were loaded.")
