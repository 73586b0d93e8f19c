"""A workload, and the same made ready to run: its inputs, its servers and its config."""

import json
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from benchmarks import files, upstreams
from benchmarks.cloud import Cloud
from benchmarks.environments import PROGRAMS
from benchmarks.meter import Sample
from benchmarks.tables import Table
from dayload.pipeline.context import Pipeline

Contender = Callable[["Case", Path], Sample]
"""Does the work in an empty folder, and leaves the resulting rows as Parquet under `out` in it."""


@dataclass(frozen=True)
class Workload:
    name: str
    table: Table
    rows: int
    contenders: Mapping[str, Contender]
    form: str = "plain.csv"
    upstream: Literal["rest", "stripe", "postgres", "sqlite", "file", "python"] | None = None
    """None means that the files are dropped."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """The source's, beside its declared schema."""
    latency: float = 0
    slices: int = 1
    scales: bool = True
    seed: Callable[["Case"], None] | None = None
    """Fills the cloud before any run."""
    makes_rows: bool = True


@dataclass(frozen=True)
class Case:
    workload: Workload
    rows: int
    inputs: Sequence[Path]
    cloud: Cloud
    pipeline: Pipeline
    config: Path
    environ: Mapping[str, str]


@contextmanager
def prepared(workload: Workload, rows: int, cloud: Cloud, folder: Path) -> Iterator[Case]:
    table = workload.table
    inputs = files.written(table, rows, workload.form)
    source = {"schema": table.schema(), **workload.settings}
    with ExitStack() as stack:
        url, source["extract"] = _upstream(workload, inputs[0], folder, stack)
        config = folder / "dayload.yaml"
        task = {
            "table": table.name,
            "schema": table.schema(),
            "avro": files.avro_schema(table),
            "input": str(inputs[0]),
            "url": url,
            "slices": workload.slices,
        }
        pipeline = cloud.project(config, source)
        environ = {
            **cloud.environ,
            "DAYLOAD_CONFIG": str(config),
            "DAYLOAD_SECRET_URL": url,
            "BENCH_TASK": json.dumps(task | {"bucket": pipeline.work.name}),
        }
        case = Case(workload, rows, inputs, cloud, pipeline, config, environ)
        if workload.seed:
            workload.seed(case)
        yield case


def _upstream(workload: Workload, rows: Path, folder: Path, stack: ExitStack) -> tuple[str, Any]:
    """Start it, and give its address and the source's `extract` key."""
    query = {"type": "sql", "secret": "url", "query": f"SELECT * FROM {workload.table.name}"}
    match workload.upstream:
        case "rest":
            url = stack.enter_context(upstreams.api(rows, workload.latency))
            return url, {
                "type": "rest",
                "url": url,
                "params": {"from": "{start_epoch}", "to": "{end_epoch}"},
                "records": "data",
                "paginate": {"type": "cursor", "param": "after", "path": "next_cursor"},
                "slices": workload.slices,
            }
        case "stripe":
            url = stack.enter_context(upstreams.api(rows, 0))
            unpaced = {"base_url": url, "requests_per_second": 10**6}
            return "sk_test_bench", {
                "type": "stripe",
                "resource": "orders",
                "secret": "url",
                **unpaced,
            }
        case "postgres":
            return stack.enter_context(upstreams.postgres(workload.table, rows)), query
        case "sqlite":
            return upstreams.sqlite(workload.table, rows, folder / "source.db"), query
        case "file":
            url = stack.enter_context(upstreams.download(rows))
            return url, {"type": "file", "url": url}
        case "python":
            shutil.copy(PROGRAMS / "generator.py", folder)
            return "", {"type": "python", "callable": "generator:read"}
    return "", None
