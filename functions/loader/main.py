"""On an object's finalize event, bring its day's partition up to date."""

import functions_framework
from cloudevents.http import CloudEvent

from dayload.core import process
from dayload.deployment import Deployment

process.leave_out_extras()
deployment = Deployment()


@functions_framework.cloud_event
def load(event: CloudEvent) -> None:
    deployment.handlers.load(event)
