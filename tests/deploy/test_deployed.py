"""The plan's zips at work on the local stack, and the plan's roles and alerts against what they
really call and log."""

import base64
import json
import re
from contextlib import ExitStack, closing
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pytest
from google.cloud import bigquery

from dayload.core.config_file import load_config
from dayload.core.deadline import Deadline
from dayload.core.errors import DayloadError
from dayload.core.paths import Day
from dayload.doctor.wiring import ALERTS
from dayload.gcp.clients import Clients
from dayload.pipeline.context import Pipeline
from dayload.pipeline.reconcile import reconcile
from dayload.pipeline.recreate import recreate
from dayload.pipeline.survey import Survey
from tests.deploy import acme, roles
from tests.deploy.instance import Instance, uv
from tests.deploy.offline import ROOT
from tests.deploy.recorder import Recorder

FUNCTIONS = ("extractor", "loader", "sweeper")


class Deployment:
    def __init__(self, plan, endpoints, folders, cleanup):
        self.plan, self._seen = plan, set()
        self.clients = Clients("acme-data", endpoints.environment())
        for bucket in plan.all("google_storage_bucket"):
            made = self.clients.storage.bucket(bucket["name"])
            made.versioning_enabled = bool(bucket.get("versioning"))
            self.clients.storage.create_bucket(made, location=bucket["location"])
        dataset = bigquery.Dataset("acme-data.raw")
        dataset.location = "europe-west1"
        self.clients.bigquery.create_dataset(dataset)
        self.landing = self.clients.storage.bucket("acme-landing")
        self.functions, jobs = {}, {}
        for name in FUNCTIONS:
            own_jobs = jobs.setdefault(plan.function(name)["service_account_email"], set())
            recorder = cleanup.enter_context(closing(Recorder(endpoints, own_jobs)))
            instance = Instance(plan, name, folders.mktemp(name), recorder)
            self.functions[name] = cleanup.enter_context(closing(instance))
        self.person = cleanup.enter_context(closing(Recorder(endpoints, set())))

    def fire(self, job):
        [target] = self.plan.named("google_cloud_scheduler_job")[job]["pubsub_target"]
        function = self.functions["sweeper" if "sweep" in job else "extractor"]
        function.message(target["topic_name"], base64.b64decode(target["data"]))

    def tick(self, source, day):
        extractor = self.functions["extractor"]
        data = json.dumps({"source": source, "date": day}).encode()
        extractor.message(extractor.settings["pubsub_topic"], data)

    def drop(self, name, text):
        self.landing.blob(name).upload_from_string(text)

    def deliver(self):
        """Every event that the extractor's messages and the new objects would cause."""
        extractor = self.functions["extractor"]
        while extractor.recorder.published:
            extractor.message(*extractor.recorder.published.pop())
        for blob in self.landing.list_blobs():
            if (blob.name, blob.generation) not in self._seen:
                self._seen.add((blob.name, blob.generation))
                self.functions["loader"].finalized(blob)

    def abandon(self, kind, config, command):
        """A person's command that is cut off just as BigQuery accepts its job."""

        def edit(method, target, body, status, reply):
            cut = (
                method == "POST" and "/jobs" in target and kind in json.loads(body)["configuration"]
            )
            return (403, b"{}") if cut else (status, reply)

        self.person.edit = edit
        with pytest.raises(DayloadError):
            command(Pipeline(config, Clients(config.project, self.person.environ)))

    def rows(self, sql):
        job = self.clients.bigquery.query(sql, location="europe-west1", job_retry=None)
        return [tuple(row.values()) for row in job.result(timeout=120)]


def _aged(_method, target, _body, status, reply):
    if "prefix=staged" in target:
        reply = re.sub(rb'("timeCreated": ?")\d{4}', rb"\g<1>2020", reply)
    return status, reply


@pytest.fixture(scope="module")
def week(whole_plan, acme_config, request, tmp_path_factory):
    """Every kind of source and every kind of trouble, once."""
    config, soon = load_config(acme_config), Deadline.after(600)
    with ExitStack() as cleanup:
        cloud = Deployment(
            whole_plan, request.getfixturevalue("services"), tmp_path_factory, cleanup
        )
        cloud.fire("dayload-extract-orders")
        for source in ("rates", "ledger", "charges", "noise"):
            cloud.tick(source, "2026-03-14")
        cloud.tick("orders", "2025-12-31")
        cloud.drop("vendor_sales/date=2026-03-14/a.csv", "id\n1\n")
        cloud.drop("stock/date=2026-03-14/a.csv", "sku\n00123\n")
        cloud.drop("trips/date=2026-03-14/a.csv", "id,day\n1,2026-03-01\n")
        cloud.deliver()
        cloud.drop("vendor_sales/date=2026-03-15/a.csv", "id,note\n2,new\n")
        cloud.drop("trips/date=2026-03-15/a.csv", "id,day\n2,2026-03-02\n")
        cloud.drop("trips/date=2026-03-16/a.csv", "id,day\nthree,2026-03-03\n")
        cloud.drop("stock/date=2026-03-15/eu.csv", "sku\n1\n")
        cloud.drop("stock/date=2026-03-15/us.csv", "sku\n2\n")
        cloud.deliver()

        cloud.drop("stock/date=2026-03-16/a.csv", "sku\nadopted\n")
        cloud.abandon("load", config, lambda p: reconcile(p, Day("stock", date(2026, 3, 16)), soon))
        cloud.deliver()
        cloud.abandon("copy", config, lambda p: recreate(p, Survey(p, "rates"), soon, lambda: None))

        cloud.drop("vendor_sales/date=2026-03-16/unannounced.csv", "id,note\n3,swept\n")
        cloud.rows("DELETE FROM `acme-data.raw.stock` WHERE sku = '00123'")
        cloud.fire("dayload-sweep-recent")
        cloud.functions["sweeper"].recorder.edit = _aged
        cloud.fire("dayload-sweep-all")
        entries = [entry for function in cloud.functions.values() for entry in function.entries()]
        yield SimpleNamespace(cloud=cloud, functions=cloud.functions, entries=entries)


@pytest.mark.parametrize(
    ("sql", "rows"),
    [
        (
            "SELECT COUNT(*) / COUNT(DISTINCT date), MIN(date) < MAX(date) FROM raw.orders",
            [(2, True)],
        ),
        ("SELECT MIN(currency), SUM(rate) FROM raw.rates", [("EUR", Decimal("2.5"))]),
        ("SELECT id FROM raw.ledger", [(7,)]),
        ("SELECT COUNT(*) FROM raw.noise", [(2000,)]),
        ("SELECT id FROM raw.trips ORDER BY id", [(1,), (2,)]),
        ("SELECT sku FROM raw.stock", [("adopted",)]),
        ("SELECT note FROM raw.vendor_sales ORDER BY date", [(None,), ("new",), ("swept",)]),
    ],
)
def test_the_zips_do_their_jobs(week, sql, rows):
    assert week.cloud.rows(sql) == rows


def test_the_sweeper_asks_again_prunes_and_finishes_a_swap(week):
    sweeper = week.functions["sweeper"]
    week.functions["extractor"].message(*sweeper.recorder.published[0])
    staged = week.cloud.clients.storage.list_blobs("acme-landing-work", prefix="staged/")
    assert {blob.name.split("/")[1] for blob in staged} == {"trips"}
    tables = [table.table_id for table in week.cloud.clients.bigquery.list_tables("raw")]
    assert [name for name in tables if name.startswith("rates")] == ["rates"]


def test_nothing_is_installed_that_is_not_pinned(week):
    installed = uv("pip", "freeze", "-q", "-p", week.functions["loader"].venv).split()
    assert installed == (ROOT / "requirements.txt").read_text().splitlines()[1:]
    extractor = uv("pip", "freeze", "-q", "-p", week.functions["extractor"].venv).split()
    sql = (ROOT / "terraform/requirements-sql.txt").read_text().splitlines()[1:]
    assert [line.split("==")[0] for line in {*extractor} - {*installed, *sql}] == ["tomli-w"]


def test_every_module_in_the_extractors_zip_can_be_imported_but_the_footer_check(week):
    code = """
import importlib, pkgutil, dayload, psycopg2
for module in pkgutil.walk_packages(dayload.__path__, "dayload."):
    if not module.name.endswith((".footers", ".column_entries")):
        print(importlib.import_module(module.name).__file__)
"""
    extractor = week.functions["extractor"]
    files = extractor.python(code).splitlines()
    assert len(files) > 50 and all(file.startswith(str(extractor.workspace)) for file in files)


def test_the_footer_check_can_be_imported_where_days_are_loaded(week):
    for name in ("loader", "sweeper"):
        function = week.functions[name]
        file = function.python("import dayload.formats.footers as f; print(f.__file__)")
        assert file.startswith(str(function.workspace))


def test_terraform_knows_the_time_zones_that_the_functions_know(week):
    known = week.functions["loader"].python("import zoneinfo as z; print(*z.available_timezones())")
    assert set(known.split()) == set((ROOT / "terraform/timezones.txt").read_text().split())


def _allowed(plan, grant):
    return {(permission, grant.scope) for permission in roles.permissions(plan)[grant.role]}


def _needs(week, account):
    functions = [
        f for f in week.functions.values() if f.settings["service_account_email"] == account
    ]
    return set().union(*(function.recorder.needs for function in functions))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_roles_allow_every_call(week, whole_plan, name):
    function = week.functions[name]
    account = function.settings["service_account_email"]
    grants = [g for g in roles.grants(whole_plan) if g.account == account]
    allowed = [_allowed(whole_plan, grant) for grant in grants if not grant.is_for_the_platform]
    assert function.recorder.unknown == []
    assert function.recorder.needs - set().union(*allowed) == set()


def test_every_role_is_needed_by_a_call_that_no_other_allows(week, whole_plan):
    grants = [grant for grant in roles.grants(whole_plan) if not grant.is_for_the_platform]
    assert {grant.name for grant in grants} == {"extractor", "loader"}
    for grant in grants:
        others = [
            _allowed(whole_plan, g) for g in grants if g.account == grant.account and g != grant
        ]
        assert _needs(week, grant.account) - set().union(*others), grant


def test_the_runs_make_every_kind_of_call(week):
    def on(name, scope):
        needs = week.functions[name].recorder.needs
        return {permission.rpartition(".")[2] for permission, where in needs if where == scope}

    assert on("extractor", "bucket acme-landing") >= {"create", "list"}
    assert on("extractor", "bucket acme-landing-work") >= {"create", "get", "delete"}
    assert on("loader", "dataset raw") >= {"create", "get", "update", "updateData"}
    assert on("sweeper", "dataset raw") >= {"getData", "delete"}
    assert on("loader", "project") == on("sweeper", "project") == {"create", "get"}


def _matches(log_filter, entry):
    terms = [re.fullmatch(r'([\w.]+)=\(?(".+")\)?', term) for term in log_filter.split(" AND ")]
    return all(json.dumps(entry.get(term[1])) in term[2].split(" OR ") for term in terms)


@pytest.mark.parametrize(
    ("outcome", "days"),
    [
        ("rejected", {("trips", "2026-03-16")}),
        ("held", {("stock", "2026-03-15")}),
        ("failed", {("orders", "2025-12-31")}),
        ("drifted", {("stock", "2026-03-14")}),
        ("missing", None),
    ],
)
def test_an_alert_matches_the_lines_of_its_days_and_no_others(week, whole_plan, outcome, days):
    policies = whole_plan.keyed("google_monitoring_alert_policy")
    assert policies.keys() == {*ALERTS, None}
    [condition] = policies[outcome]["conditions"][0]["condition_matched_log"]
    matched = [entry for entry in week.entries if _matches(condition["filter"], entry)]
    fields = [condition["label_extractors"][label][8:-1] for label in ("source", "date")]
    found = {tuple(entry[field] for field in fields) for entry in matched}
    assert found == days if days else "orders" in {source for source, _ in found}
    assert {entry["jsonPayload.severity"] for entry in matched} == {"ERROR"}


def test_no_secret_is_logged(week):
    logged = json.dumps(week.entries)
    assert "orders" in logged and not any(value in logged for value in acme.SECRETS.values())
