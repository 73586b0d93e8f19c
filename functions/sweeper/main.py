"""On a schedule, finish what lost events left undone, and report days that need attention."""

import functions_framework
from cloudevents.http import CloudEvent

from dayload.deployment import Deployment

deployment = Deployment()


@functions_framework.cloud_event
def sweep(event: CloudEvent) -> None:
    deployment.handlers.sweep(event)
