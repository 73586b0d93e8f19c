"""What goes into the functions' zips."""

import hashlib
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.deploy import acme
from tests.deploy.offline import ROOT

FUNCTIONS = ("extractor", "loader", "sweeper")
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def pins(text):
    lines = [line for line in text.splitlines() if not line.startswith("#")]
    return dict(re.fullmatch(r"([a-z0-9-]+)==([\w.]+)", line).groups() for line in lines)


@pytest.mark.parametrize(
    ("file", "wanted"),
    [
        ("requirements.txt", PROJECT["dependencies"]),
        ("terraform/requirements-sql.txt", PROJECT["optional-dependencies"]["sql"]),
    ],
)
def test_the_pins_satisfy_the_packages_dependencies(file, wanted):
    pinned = pins((ROOT / file).read_text())
    for requirement in map(Requirement, wanted):
        if requirement.name != "rich":  # Only the command uses it.
            assert pinned[canonicalize_name(requirement.name)] in requirement.specifier
    assert not pinned.keys() & {"pandas", "numpy", "rich"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_zip_holds_only_the_users_files_that_its_function_needs(plan, acme_config, name):
    files = plan.files(name)
    theirs = {p: data for p, data in files.items() if not p.startswith("dayload/")}
    wanted = acme.SCHEMAS | (acme.CODE if name == "extractor" else {})
    wanted["pipeline/dayload.yaml"] = acme_config.read_text()
    assert theirs.pop("main.py") == (ROOT / f"functions/{name}/main.py").read_bytes()
    del theirs["requirements.txt"]
    assert theirs == {
        "config/" + path.replace("pipeline/", "config/"): text.encode()
        for path, text in wanted.items()
    }


def test_a_zip_holds_the_package_unchanged_but_for_what_no_function_uses(whole_plan, offline):
    shared, files = offline("terraform", True).checkout / "shared", whole_plan.files("loader")
    left_out = {"__main__", "cli", "doctor", "io_manager", "load", "local", "transfer", "py"}
    paths = [path.relative_to(shared) for path in shared.glob("dayload/**/*") if path.is_file()]
    assert {p: data for p, data in files.items() if p.startswith("dayload/")} == {
        str(path): (shared / path).read_bytes()
        for path in paths
        if path.parts[1].partition(".")[0] not in left_out
    }


def test_only_the_extractor_gets_extra_requirements(plan):
    base = (ROOT / "requirements.txt").read_text()
    assert plan.files("loader")["requirements.txt"].decode() == base
    shared = re.sub("thrift==.*\n", "", base)
    extra = plan.files("extractor")["requirements.txt"].decode().removeprefix(shared).split()
    assert [Requirement(line).name for line in extra] == [
        "psycopg2-binary",
        "sqlalchemy",
        "tomli-w",
    ]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_built_from_the_zip_that_is_named_by_its_content(plan, name):
    [source] = plan.function(name)["source"][0]["storage_source"]
    assert source["object"] == f"{name}-{hashlib.sha256(plan.zips[name]).hexdigest()}.zip"


def test_a_change_to_a_source_redeploys_only_the_extractor(terraform, plan, acme_config, tmp_path):
    config = acme.write(tmp_path, acme_config.read_text())
    (config.parent / "money.py").write_text("RATE = 2\n")
    (config.parent / "notes.py").write_text("changed")
    (config.parent / "tables/orders.json").chmod(0o755)
    again = terraform.plan(config)
    assert [name for name in FUNCTIONS if again.zips[name] != plan.zips[name]] == ["extractor"]


def test_a_users_files_replace_none_of_ours_and_globs_skip_hidden_ones(terraform, tmp_path):
    config = acme.write(
        tmp_path,
        acme.CONFIG.partition("sources:")[0]
        + """sources:
  a:
    extract:
      type: python
      callable: main:fetch
      files: [requirements.txt, "*.json", ./lookups/.env, "**/*.csv", "feeds/*"]
  b:
    extract: {type: sql, secret: url, query: SELECT 1, requirements: [SQLAlchemy==2.0.40]}
""",
    )
    for name in ("main.py", "requirements.txt", ".hidden.json", ".dayload/day.csv"):
        (config.parent / name).write_text("theirs")
    files = terraform.plan(config).files("extractor")
    assert {path.removeprefix("config/") for path in files if path.startswith("config/")} == {
        *("dayload.yaml", "main.py", "requirements.txt", "key.json"),
        *("lookups/.env", "lookups/currencies.csv"),
        *("feeds/__init__.py", "feeds/rates.py", "feeds/key.json"),
    }
    assert files["main.py"] != b"theirs"
    assert re.findall(rb"(?i)sqlalchemy.*", files["requirements.txt"]) == [b"SQLAlchemy==2.0.40"]
