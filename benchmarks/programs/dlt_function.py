"""dlt as a Cloud Function. Its transfers use Google's client, which dlt's `gs` extra imports."""

import uuid
from pathlib import Path

import dlt_pipeline
import functions_framework
from cloudevents.http import CloudEvent
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage
from task import TASK


@functions_framework.cloud_event
def extract(event: CloudEvent) -> None:
    client = storage.Client("bench", AnonymousCredentials())
    if uri := event.data.get("file"):
        blob = storage.Blob.from_uri(uri, client)
        with blob.open("rb", 8 * 2**20, raw_download=True, single_shot_download=True) as file:
            dlt_pipeline.run(event.data["resource"], file)
    else:
        dlt_pipeline.run(event.data["resource"])
    bucket = client.bucket(TASK["bucket"])
    for path in Path("out").rglob("*.parquet"):
        bucket.blob(uuid.uuid4().hex).upload_from_filename(str(path))
