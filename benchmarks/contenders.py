"""The ways to do a workload: dayload as a function or a command, and the programs of its peers."""

import base64
import datetime as dt
import json
import shutil
import socket
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import urllib3

from benchmarks.cases import Case, Contender
from benchmarks.cloud import SOURCE
from benchmarks.environments import PROGRAMS, ROOT, program
from benchmarks.meter import PATIENCE, Sample, watching
from benchmarks.tables import DATE
from dayload.core.paths import Day, staged_prefix
from dayload.gcp.storage import Bucket, Stored
from dayload.pipeline.dropping import drop

DAY = Day(SOURCE, DATE)

_DEPLOYED = {"LOG_EXECUTION_ID": "true"}
"""What the service sets, and terraform/functions.tf repeats."""
_QUIET = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DAGSTER_DISABLE_TELEMETRY": "1"}
_TARGETS = {"extractor": "extract", "loader": "load", "sweeper": "sweep"}


def function(case: Case, folder: Path) -> Sample:
    """A new instance of the extractor or the loader, from its start to its answer to one event."""
    landing, work = case.pipeline.landing, case.pipeline.work
    case.cloud.forget(case.pipeline)
    if case.workload.upstream:
        sample = invoke("extractor", message({"source": SOURCE, "date": str(DATE)}), case, folder)
        for stored in _download(landing, DAY.folder, folder):
            landing.delete(stored)
    else:
        sample = invoke("loader", {"bucket": landing.name, "name": _dropped(case)}, case, folder)
        if not case.pipeline.states.read(DAY)[0].loaded:
            raise RuntimeError(f"The day did not load:\n{(folder / 'log').read_text()}")
        _download(work, staged_prefix(SOURCE), folder)
    return sample


def command(case: Case, folder: Path) -> Sample:
    """`dayload extract` or `dayload check`, to a local file."""
    verb = ["extract", SOURCE]
    if not case.workload.upstream:
        verb = ["check", SOURCE, *map(str, case.inputs)]
    return cli(*verb, "--date", str(DATE), "--out", "out/day.parquet")(case, folder)


def cli(*arguments: str, environment: str = "dayload") -> Contender:
    return lambda case, folder: run(
        [program(environment, "dayload"), *arguments], case.environ, folder
    )


def script(environment: str, name: str, *arguments: str) -> Contender:
    """One of `programs/`. If it times a part of itself, that part counts."""

    def contender(case: Case, folder: Path) -> Sample:
        line = [program(environment), str(PROGRAMS / f"{name}.py"), *arguments]
        sample = run(line, {**case.environ, **_QUIET}, folder)
        timing = folder / "timing.json"
        return replace(sample, **json.loads(timing.read_text())) if timing.exists() else sample

    return contender


def served(environment: str, name: str, **data: str) -> Contender:
    """One of `programs/` under functions-framework, given one event, which names any file."""

    def contender(case: Case, folder: Path) -> Sample:
        environ = {**case.environ, **_QUIET, **_DEPLOYED}
        file = "" if case.workload.upstream else case.pipeline.landing.uri(_dropped(case))
        event = {**data, "file": file}
        return _serve(environment, PROGRAMS / f"{name}.py", "extract", event, environ, folder)

    return contender


def run(line: Sequence[str], environ: Mapping[str, str], folder: Path) -> Sample:
    with watching(line, environ, folder) as watched:
        return watched.to_its_end()


def invoke(name: str, data: Mapping[str, Any], case: Case, folder: Path) -> Sample:
    source = ROOT / "functions" / name / "main.py"
    return _serve("dayload", source, _TARGETS[name], data, {**case.environ, **_DEPLOYED}, folder)


def message(content: Mapping[str, str]) -> dict[str, Any]:
    """The data of a Pub/Sub event."""
    data = base64.b64encode(json.dumps(content).encode()).decode()
    now = dt.datetime.now(dt.UTC).isoformat()
    return {"message": {"data": data, "messageId": uuid.uuid4().hex, "publishTime": now}}


def _serve(
    environment: str,
    source: Path,
    target: str,
    data: Mapping[str, Any],
    environ: Mapping[str, str],
    folder: Path,
) -> Sample:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = [program(environment, "functions-framework"), "--source", str(source)]
    line += ["--target", target, "--signature-type", "cloudevent"]
    line += ["--host", "127.0.0.1", "--port", str(port)]
    headers = {"ce-id": "1", "ce-specversion": "1.0", "ce-type": "bench", "ce-source": "bench"}
    with (
        watching(line, environ, folder) as watched,
        urllib3.HTTPConnectionPool("127.0.0.1", port, timeout=PATIENCE, retries=False) as pool,
    ):
        while watched.process.poll() is None:
            try:
                status = pool.request("POST", "/", json=data, headers=headers).status
            except urllib3.exceptions.NewConnectionError:
                time.sleep(0.005)
                continue
            if status != 200:
                raise watched.failure(f"answered {status}")
            return watched.so_far()
        raise watched.failure("did not start")


def _dropped(case: Case) -> str:
    """The name of the object that completes the delivery, which is uploaded on first use."""
    landing = case.pipeline.landing
    if not any(landing.list(DAY.folder)):
        if len(case.inputs) == 1:
            landing.upload(DAY.folder + case.inputs[0].name, case.inputs[0])
        else:
            drop(case.pipeline, DAY, case.inputs)
    return max(landing.list(DAY.folder), key=lambda stored: stored.generation).name


def _download(bucket: Bucket, prefix: str, folder: Path) -> list[Stored]:
    objects = list(bucket.list(prefix))
    for number, stored in enumerate(objects):
        with (
            bucket.input(stored).open() as data,
            (folder / f"out/{number}.parquet").open("wb") as f,
        ):
            shutil.copyfileobj(data, f)
    return objects
