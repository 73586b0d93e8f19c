"""What the real provider plans, and that it agrees with what Python derives from the config."""

import ast
import base64
import json
import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from dayload.core.config import TOPIC
from dayload.core.config_file import load_config
from dayload.core.extracts import secret_variable, secrets_of
from dayload.handlers import TIMEOUT_SECONDS
from dayload.local import schedules
from dayload.pipeline import ticks
from tests.deploy import acme, roles

FUNCTIONS = ("extractor", "loader", "sweeper")
PUBLISHED = "google.cloud.pubsub.topic.v1.messagePublished"

AWKWARD = """\ufeff# A byte-order mark, Windows line ends, anchors, nulls and unquoted dates.
project: example.com:acme
location: us
dataset: "1e3"
bucket: acme-landing
work_bucket: acme-state
sources:
  nothing:
  nulls: {schedule: null, extract: null, schema: null}
  first: &daily
    timezone: Asia/Kolkata
    schedule: "*/15  0-6/2 1,15 JAN-jul 7"
    start_date: 2026-01-01
    extract:
      type: file
      url: https://example.com/{date}.csv
      auth: {type: bearer, secret: "007"}
  second:
    <<: *daily
    timezone: America/Argentina/Buenos_Aires
  third: {<<: *daily, schedule: 5 4 * * sun}
""".replace("\n", "\r\n")
BARE = "project: acme-data\nlocation: EU\ndataset: raw\nbucket: acme\nsources: {sales: {}}\n"


@pytest.fixture(scope="module", params=["acme", "awkward", "bare"])
def both(request, terraform, tmp_path_factory):
    """One config, as Python and as Terraform read it."""
    if request.param == "acme":
        return load_config(request.getfixturevalue("acme_config")), request.getfixturevalue("plan")
    text = {"awkward": AWKWARD, "bare": BARE}[request.param]
    path = acme.write(tmp_path_factory.mktemp("config"), text)
    return load_config(path), terraform.plan(path)


def test_the_stores_have_the_configs_names_and_location(both):
    config, plan = both
    buckets = plan.named("google_storage_bucket")
    [dataset] = plan.all("google_bigquery_dataset")
    assert dataset["dataset_id"] == config.dataset
    for store in (buckets[config.bucket], buckets[config.work_bucket], dataset):
        assert (store["project"], store["location"].lower()) == (
            config.project,
            config.location.lower(),
        )


def test_each_scheduled_source_has_a_job_whose_tick_the_extractor_reads(both):
    config, plan = both
    found = {}
    for job in plan.all("google_cloud_scheduler_job"):
        [target] = job["pubsub_target"]
        if target["topic_name"] == f"projects/{config.project}/topics/{TOPIC}":
            tick = ticks.parse(base64.b64decode(target["data"]))
            assert tick.origin == "schedule"
            found[tick.source] = job["schedule"].split(), job["time_zone"]
    sources = config.sources.items()
    assert found == {n: (s.schedule.split(), s.timezone) for n, s in sources if s.schedule}


def test_only_the_extractor_gets_the_secrets_under_the_names_that_it_reads(both):
    config, plan = both
    names = {name for source in config.sources.values() for name in secrets_of(source.extract)}
    given = plan.function("extractor")["secret_environment_variables"]
    assert {s["key"]: s["secret"] for s in given} == {secret_variable(n): n for n in names}
    assert plan.named("google_secret_manager_secret_iam_member", "secret_id").keys() == names
    assert not any(plan.function(name)["secret_environment_variables"] for name in FUNCTIONS[1:])


def test_the_loader_watches_the_whole_landing_bucket_from_its_location(both):
    config, plan = both
    loader = plan.function("loader")
    assert loader["event_type"] == "google.cloud.storage.object.v1.finalized"
    filters = [(f["attribute"], f["value"]) for f in loader["event_filters"]]
    assert filters == [("bucket", config.bucket)]
    assert loader["trigger_region"] == config.location.lower()
    region = {"us": "us-central1", "EU": "europe-west1"}.get(config.location, config.location)
    assert {plan.function(name)["location"] for name in FUNCTIONS} == {region}
    assert {job["region"] for job in plan.all("google_cloud_scheduler_job")} == {region}


def test_accounts_are_addressed_as_google_names_them(both):
    config, plan = both
    domain = {"example.com:acme": "acme.example.com"}.get(config.project, config.project)
    made = plan.named("google_service_account", "account_id")
    used = {grant.account for grant in roles.grants(plan) if grant.account}
    assert used == {f"{name}@{domain}.iam.gserviceaccount.com" for name in made}


def test_the_local_stack_fires_what_the_jobs_would(both):
    config, plan = both
    start = datetime(2026, 3, 14, 0, 0, 30, tzinfo=UTC)
    for job in plan.all("google_cloud_scheduler_job"):
        [target] = job["pubsub_target"]
        moment = next(CronSim(job["schedule"], start.astimezone(ZoneInfo(job["time_zone"]))))
        sent = target["topic_name"].rpartition("/")[2], json.loads(base64.b64decode(target["data"]))
        assert sent in list(schedules.due(config, moment - timedelta(seconds=30), moment))


def test_the_other_functions_listen_to_the_topics_that_the_jobs_publish_to(plan):
    topics = {f"projects/acme-data/topics/{name}" for name in plan.named("google_pubsub_topic")}
    extractor, sweeper = plan.function("extractor"), plan.function("sweeper")
    assert (extractor["event_type"], sweeper["event_type"]) == (PUBLISHED, PUBLISHED)
    assert extractor["pubsub_topic"] == f"projects/acme-data/topics/{TOPIC}"
    assert topics == {extractor["pubsub_topic"], sweeper["pubsub_topic"]}
    sweeps = {
        json.loads(base64.b64decode(job["pubsub_target"][0]["data"]))["scope"]: job["schedule"]
        for job in plan.all("google_cloud_scheduler_job")
        if job["pubsub_target"][0]["topic_name"] == sweeper["pubsub_topic"]
    }
    assert sweeps == {"recent": "17 * * * *", "all": "47 3 * * *"}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_private_retried_capped_and_told_its_timeout(plan, name):
    function = plan.function(name)
    assert function["runtime"] == "python313"
    assert function["retry_policy"] == "RETRY_POLICY_RETRY"
    assert function["ingress_settings"] == "ALLOW_INTERNAL_ONLY"
    assert re.fullmatch("[1-9]Gi", function["available_memory"])
    assert function["max_instance_request_concurrency"] == 1
    assert 1 <= function["max_instance_count"] <= 5
    assert function["timeout_seconds"] == TIMEOUT_SECONDS == 540
    assert function["environment_variables"]["DAYLOAD_TIMEOUT_SECONDS"] == "540"
    defined = ast.parse(plan.files(name)["main.py"]).body
    assert [f.name for f in defined if isinstance(f, ast.FunctionDef)] == [function["entry_point"]]


def test_variables_size_and_place_the_functions(terraform, acme_config):
    plan = terraform.plan(
        acme_config,
        functions={"loader": {"memory": "8Gi", "timeout_seconds": 300}, "extractor": {"cpu": 2}},
        region="europe-west4",
        scheduler_region="europe-west3",
        vpc_connector="projects/acme-data/locations/europe-west4/connectors/db",
    )
    extractor, loader = plan.function("extractor"), plan.function("loader")
    assert (loader["available_memory"], loader["available_cpu"]) == ("8Gi", "2")
    assert loader["timeout_seconds"] == 300
    assert loader["environment_variables"]["DAYLOAD_TIMEOUT_SECONDS"] == "300"
    assert (loader["location"], loader["trigger_region"]) == ("europe-west4", "europe-west1")
    assert (extractor["available_memory"], extractor["available_cpu"]) == ("1Gi", "2")
    assert extractor["vpc_connector"] and not loader["vpc_connector"]
    assert {job["region"] for job in plan.all("google_cloud_scheduler_job")} == {"europe-west3"}


def test_nothing_in_the_plan_can_delete_data(plan):
    buckets = plan.named("google_storage_bucket")
    [dataset] = plan.all("google_bigquery_dataset")
    for bucket in (buckets["acme-landing"], buckets["acme-landing-work"]):
        assert (bucket["deletion_policy"], bucket["force_destroy"]) == ("ABANDON", False)
        assert bucket["lifecycle_rule"] == []
    assert buckets["acme-landing"]["versioning"] == [{"enabled": True}]
    assert dataset["deletion_policy"] == "ABANDON" and not dataset["delete_contents_on_destroy"]
    assert not dataset["default_table_expiration_ms"]
    assert not dataset["default_partition_expiration_ms"]
    assert not any(api["disable_on_destroy"] for api in plan.all("google_project_service"))


def test_tables_and_secret_values_are_not_terraforms(plan):
    kinds = {change["type"] for change in plan.document["resource_changes"]}
    assert not {kind for kind in kinds if re.search("bigquery_table|secret_version|_key$", kind)}
    providers = plan.document["configuration"]["provider_config"]
    assert providers.keys() == {"google", "archive"}


def test_every_bucket_is_private(plan):
    for bucket in plan.all("google_storage_bucket"):
        assert bucket["uniform_bucket_level_access"]
        assert bucket["public_access_prevention"] == "enforced"


def test_grants_are_known_additive_and_narrow(plan):
    assert not [c for c in plan.changes if re.search("iam_(binding|policy)$", c["type"])]
    assert "access" not in plan.all("google_bigquery_dataset")[0]
    grants = roles.grants(plan)
    for grant in grants:
        assert grant.role in roles.permissions(plan) or grant.role in roles.PLATFORM
        assert not re.search(r"admin|^roles/(owner|editor|viewer)$", grant.role, re.IGNORECASE)
        assert grant.account is None or grant.account.endswith("@acme-data.iam.gserviceaccount.com")
    assert {(grant.name, grant.role) for grant in grants if grant.scope == "project"} == {
        ("loader", "roles/bigquery.jobUser"),
        ("loader", "projects/acme-data/roles/dayloadJobReader"),
        ("trigger", "roles/eventarc.eventReceiver"),
        ("builder", "roles/logging.logWriter"),
        (None, "roles/pubsub.publisher"),
    }


def test_no_account_can_change_a_landed_file_or_the_code(plan):
    allowed = roles.permissions(plan)
    for grant in roles.grants(plan):
        assert grant.scope != "bucket acme-data-dayload-code"
        if grant.scope == "bucket acme-landing":
            assert not allowed[grant.role] & {"storage.objects.delete", "storage.objects.update"}


def test_the_api_of_every_resource_is_enabled(plan):
    apis = {
        "artifact_registry": "artifactregistry",
        "bigquery": "bigquery",
        "cloud_run": "run",
        "cloud_scheduler": "cloudscheduler",
        "cloudfunctions2": "cloudfunctions cloudbuild eventarc logging",
        "monitoring": "monitoring",
        "project": "cloudresourcemanager",
        "pubsub": "pubsub",
        "secret_manager": "secretmanager",
        "service_account": "iam",
        "storage": "storage",
    }
    needed = set()
    for change in plan.changes:
        [names] = [v for k, v in apis.items() if change["type"].startswith(f"google_{k}")]
        needed |= {f"{name}.googleapis.com" for name in names.split()}
    assert needed == plan.named("google_project_service", "service").keys()
