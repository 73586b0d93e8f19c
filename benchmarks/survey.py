"""Every other feature, with no peer. A name such as `sales/...` has `sales/csv` as its twin."""

import shutil
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

from benchmarks import history
from benchmarks.cases import Case, Contender, Workload
from benchmarks.cloud import SOURCE
from benchmarks.contenders import cli, function, invoke, message, run, script
from benchmarks.environments import program
from benchmarks.meter import Sample
from benchmarks.tables import DATE, DEEP, LETTERS, ORDERS, PAYMENTS, SALES, WIDE
from benchmarks.workloads import DAYLOAD

_INFERRED: dict[str, Any] = {"settings": {"schema": None}}
_JSON_COLUMNS = {"schema": ORDERS.schema() | {"customer": "JSON", "items": "JSON"}}
_SALES = Workload("sales/csv", SALES, 500_000, DAYLOAD)
_ORDERS = Workload("orders/jsonl", ORDERS, 100_000, DAYLOAD, "plain.jsonl")
_WIDE = Workload("wide/csv", WIDE, 20_000, DAYLOAD)
_LETTERS = Workload("long-text/csv", LETTERS, 10_000, DAYLOAD)
_DEEP = Workload("deep/jsonl", DEEP, 100_000, DAYLOAD, "plain.jsonl")
_FRAME = Workload("", PAYMENTS, 500_000, {}, "plain.parquet")
_IDLE = Workload("", PAYMENTS, 1, {}, "conforming.parquet", scales=False, makes_rows=False)


def _sweep(scope: str) -> Contender:
    return lambda case, folder: invoke("sweeper", message({"scope": scope}), case, folder)


def _first_query(case: Case, folder: Path) -> Sample:
    """A new local stack, from its start to the end of one query."""
    line = ["--config", shutil.copy(case.config, folder), "--local", "query", "SELECT 1"]
    return run([program("development", "dayload"), *map(str, line)], {}, folder)


def _on_the_file(*arguments: str) -> Contender:
    """A command whose last argument is the workload's file."""
    return lambda case, folder: cli(*arguments, str(case.inputs[0]))(case, folder)


_A_MONTH = "--from", str(DATE), "--to", str(DATE + timedelta(29))
_FILE_COMMANDS = {
    "dayload infer": _on_the_file("infer"),
    "dayload drop, split in 30 days": _on_the_file(
        "drop", "--split-by", "ships_on", *_A_MONTH, "--no-wait", SOURCE
    ),
    "dayload load": _on_the_file("load", "--autodetect", "--replace", SOURCE),
}
_OVERVIEWS = {
    "dayload status": cli("status"),
    "dayload sweeper, all days": _sweep("all"),
    "dayload sweeper, recent days": _sweep("recent"),
}

SURVEY = [
    _SALES,
    replace(_SALES, name="sales/100-rows", rows=100, scales=False),
    replace(_SALES, name="sales/no-schema", **_INFERRED),
    replace(_SALES, name="sales/quoted-crlf", form="quoted.csv"),
    replace(_SALES, name="sales/spaces-before-quotes", form="padded.csv"),
    replace(_SALES, name="sales/uneven-rows", form="ragged.csv"),
    replace(_SALES, name="sales/exponents", form="exponents.csv"),
    replace(_SALES, name="sales/semicolons-decimal-commas", form="european.csv"),
    replace(
        _SALES,
        name="sales/us-spreadsheet",
        form="american.csv",
        settings={"csv": {"thousands": ","}},
    ),
    replace(_SALES, name="sales/dirty-last-cell", form="dirty.csv"),
    replace(_SALES, name="sales/gzip", form="plain.csv.gz"),
    replace(_SALES, name="sales/zstd", form="plain.csv.zst"),
    replace(_SALES, name="sales/1000-parts", form="parts.csv"),
    replace(_SALES, name="sales/jsonl", form="plain.jsonl"),
    replace(_SALES, name="sales/parquet", form="plain.parquet"),
    replace(_SALES, name="sales/orc", form="plain.orc"),
    replace(_SALES, name="sales/avro", form="plain.avro"),
    replace(_SALES, name="sales/xlsx", form="plain.xlsx", rows=50_000),
    replace(_SALES, name="sales/file-source", upstream="file"),
    replace(_SALES, name="sales/sqlite-source", upstream="sqlite"),
    _ORDERS,
    replace(_ORDERS, name="orders/no-schema", **_INFERRED),
    replace(_ORDERS, name="orders/dirty-last-cell", form="dirty.jsonl"),
    replace(_ORDERS, name="orders/json-array", form="array.json"),
    replace(_ORDERS, name="orders/rest", upstream="rest"),
    replace(_ORDERS, name="orders/rest-no-schema", upstream="rest", **_INFERRED),
    replace(_ORDERS, name="orders/stripe", upstream="stripe", settings=_JSON_COLUMNS),
    replace(_ORDERS, name="orders/python-source", upstream="python"),
    _WIDE,
    replace(_WIDE, name="wide/no-schema", **_INFERRED),
    replace(_WIDE, name="wide/jsonl", form="plain.jsonl"),
    _LETTERS,
    replace(_LETTERS, name="long-text/jsonl", form="plain.jsonl"),
    _DEEP,
    replace(_DEEP, name="deep/no-schema", **_INFERRED),
    replace(
        _FRAME,
        name="transfer",
        contenders={
            f"dayload Loader, to {place} and back": script(
                "development", "frames", place, "parquet"
            )
            for place in ("local", "gs", "bq")
        },
    ),
    replace(
        _FRAME,
        name="io-manager",
        contenders={
            f"dayload {mode}, out and back": script("development", "assets", mode)
            for mode in ("pickle", "avro", "file")
        },
        rows=100_000,
    ),
    replace(_SALES, name="commands", contenders=_FILE_COMMANDS, makes_rows=False),
    replace(
        _FRAME,
        name="libraries",
        contenders={
            f"dayload {name}": script("dayload", "libraries", name)
            for name in ("typed loaders", "rebuild")
        },
        makes_rows=False,
    ),
    replace(_IDLE, name="ten-years", contenders=_OVERVIEWS, seed=history.ten_years),
    replace(
        _IDLE,
        name="1000-runs",
        contenders={
            "dayload function": function,
            "dayload explain": cli("explain", SOURCE, str(DATE)),
        },
        seed=history.many_runs,
    ),
    replace(
        _IDLE,
        name="start",
        contenders={"dayload --help": cli("--help"), "dayload --local query": _first_query},
    ),
]
