"""Commands that need no cloud, and wrong usage."""

import json
import subprocess
import sys

import pyarrow.parquet as pq
import pytest

from dayload import __version__

D = ("--date", "2026-03-14")


@pytest.fixture
def dayload(new_project):
    return new_project("  sales: {schema: {id: INT64, zip: STRING}}\n  free: {}\n")


def test_init_writes_a_valid_config_and_never_overwrites_one(dayload):
    before = dayload.config.read_text()
    dayload.offline("init", exits=2)
    assert dayload.config.read_text() == before
    dayload.config.unlink()
    dayload.offline("init")
    assert "1 source (sales)" in dayload.offline("validate").stdout
    assert (
        "sources" in json.loads((dayload.folder / "dayload.schema.json").read_text())["properties"]
    )


def test_the_starters_commented_example_is_valid(dayload):
    dayload.config.unlink()
    dayload.offline("init")
    head, orders, example = dayload.config.read_text().partition("  # orders:")
    dayload.config.write_text(head + (orders + example).replace("  # ", "  "))
    assert dayload.offline("validate", "--secrets").stdout == "orders-token\n"


def test_what_infer_prints_can_be_pasted_and_gives_the_same_table(dayload):
    record = {"on": True, "no": "007", "Order ID": 1, "a": {"b": [{"c": 1.5}], "d": ["x"]}}
    file = dayload.file("a.jsonl", json.dumps(record))
    dayload.offline("check", "free", file, *D, "--out", dayload.folder / "inferred.parquet")
    pasted = "".join(f"    {line}\n" for line in dayload.offline("infer", file).stdout.splitlines())
    dayload.configure(f"  pasted:\n{pasted}")
    dayload.offline("check", "pasted", file, *D, "--out", dayload.folder / "declared.parquet")
    assert pq.read_table(dayload.folder / "declared.parquet").equals(
        pq.read_table(dayload.folder / "inferred.parquet")
    )


def test_check_writes_what_would_load_and_tells_what_it_skipped(dayload):
    out = dayload.folder / "out.parquet"
    result = dayload.offline(
        "check", "sales", dayload.file("a.csv", "id,zip,more\n1,01234,x\n"), *D, "--out", out
    )
    assert "would load: 1 row, 3 columns" in result.stdout and "more" in result.stdout
    assert [(row["id"], row["zip"]) for row in pq.read_table(out).to_pylist()] == [(1, "01234")]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.csv", "id,zip\nx,1\n", "line 2"),
        ("a.csv", "", "zero bytes"),
        ("a.pdf", "x", "no format that dayload reads"),
        ("~$a.xlsx", "x", "temporary file"),
    ],
)
def test_check_refuses_with_status_1_and_leaves_the_output_file_alone(dayload, name, text, words):
    out = dayload.file("out.parquet", "earlier")
    result = dayload.offline("check", "sales", dayload.file(name, text), *D, "--out", out, exits=1)
    assert words in result.output
    assert out.read_text() == "earlier"
    assert not list(dayload.folder.glob(".*.tmp"))


def test_check_says_that_a_file_of_no_rows_would_not_load(dayload):
    file = dayload.file("a.csv", "id,zip\n")
    assert "has no rows" in dayload.offline("check", "sales", file, *D, exits=1).stdout


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (("status", "slaes"), "Did you mean 'sales'?"),
        (("explain", "sales", "2026-02-30"), "not a real date"),
        (("status", "--from", "2026-03-02", "--to", "2026-03-01"), "is after"),
        (("drop", "sales", __file__), "Give --date"),
        (("run", "sales"), "has no `extract`"),
        (("reload", "sales", "--recreate", "--from", "2026-03-01"), "every day"),
    ],
)
def test_wrong_usage_is_status_2_before_any_stack_starts(dayload, args, words):
    assert words in dayload(*args, exits=2).stderr
    assert not (dayload.folder / ".dayload").exists()


def python(code, *args, **options):
    command = [sys.executable, "-c", code, *args]
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_help_imports_nothing_heavy():
    loaded = python("import sys, dayload.cli.main; print(*sys.modules)").split()
    assert not {"pyarrow", "pydantic", "google.auth", "rich"} & set(loaded)


def test_a_python_source_has_all_of_pyarrow_though_the_command_starts_without_it(new_project):
    dayload = new_project("  own: {extract: {type: python, callable: 'own:read'}}\n")
    (dayload.folder / "own.py").write_text(
        "def read(window):\n"
        "    from pyarrow.fs import S3FileSystem\n"
        "    yield {'store': S3FileSystem.__name__}\n"
    )
    code = "from dayload.cli.main import main; main()"
    python(code, "extract", "own", *D, "--out", "day.parquet", cwd=dayload.folder)
    assert pq.read_table(dayload.folder / "day.parquet")["store"].to_pylist() == ["S3FileSystem"]


def test_the_version(dayload):
    assert dayload.offline("--version").stdout == f"dayload {__version__}\n"


def test_the_shell_completes_source_names(dayload, monkeypatch):
    monkeypatch.setenv("_DAYLOAD_COMPLETE", "bash_complete")
    monkeypatch.setenv("COMP_WORDS", "dayload status sa")
    monkeypatch.setenv("COMP_CWORD", "2")
    code = "from dayload.cli.main import main; main(prog_name='dayload')"
    assert python(code, cwd=dayload.folder) == "plain,sales\n"
