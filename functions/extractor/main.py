"""On a Pub/Sub tick, write one day of a source to the landing bucket as Parquet."""

import functions_framework
from cloudevents.http import CloudEvent

from dayload.deployment import Deployment

deployment = Deployment()


@functions_framework.cloud_event
def extract(event: CloudEvent) -> None:
    deployment.handlers.extract(event)
