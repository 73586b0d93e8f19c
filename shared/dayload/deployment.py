"""A function's instance: what it does once at its start, and once before its first event."""

import os
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING

from dayload.core import log, process

if TYPE_CHECKING:
    from dayload.handlers import Handlers


class Deployment:
    """The handlers for the config that DAYLOAD_CONFIG names, as that file now stands.

    The config is first read at import, so that a wrong one fails the deployment and not every
    event. The rest waits for the first event, since the server forks after the import: clients
    do not survive that, and whatever was imported before it soon takes memory twice.
    """

    def __init__(self) -> None:
        process.tune()
        process.spare_memory()
        log.to_stdout()
        self._path = Path(os.environ.get("DAYLOAD_CONFIG", "dayload.yaml"))
        self._handlers: Handlers | None = None
        with process.importing():
            self._read_config()

    @property
    def handlers(self) -> "Handlers":
        if self._path.stat().st_mtime_ns != self._modified:
            self._read_config()
        if self._handlers is None:
            with nullcontext() if "dayload.handlers" in sys.modules else process.importing():
                from dayload.gcp.clients import Clients
                from dayload.handlers import Handlers
                from dayload.pipeline.context import Pipeline
            clients = Clients(self._config.project, os.environ)
            self._handlers = Handlers(Pipeline(self._config, clients), os.environ)
        return self._handlers

    def _read_config(self) -> None:
        from dayload.core.config_file import load_config

        self._config = load_config(self._path)
        self._modified = self._path.stat().st_mtime_ns
        self._handlers = None
