locals {
  # An instance handles one event at a time, so the cap on instances is the cap on parallel work.
  functions = {
    extractor = {
      description   = "Writes one day of a source to the landing bucket"
      entry_point   = "extract"
      account       = "extractor"
      topic         = "extract"
      memory        = "1Gi"
      max_instances = 3 # Each instance keeps to a source's rate limit by itself.
    }
    loader = {
      description   = "Brings a day's partition up to date when a file lands"
      entry_point   = "load"
      account       = "loader"
      topic         = null
      memory        = "1Gi"
      max_instances = 4 # A partitioned table takes 50 updates in 10 seconds.
    }
    sweeper = {
      description   = "Finishes what lost events left undone, and reports days that need attention"
      entry_point   = "sweep"
      account       = "loader"
      topic         = "sweep"
      memory        = "1Gi"
      max_instances = 1
    }
  }

  # The CPU counts that Cloud Run allows with each amount of memory.
  cpus = {
    "512Mi" = [1, 2]
    "1Gi"   = [1, 2]
    "2Gi"   = [1, 2, 4]
    "4Gi"   = [1, 2, 4, 8]
    "8Gi"   = [2, 4, 8]
    "16Gi"  = [4, 8]
    "32Gi"  = [8]
  }

  memory = { for name, function in local.functions : name => try(coalesce(var.functions[name].memory), function.memory) }
  sizes = {
    for name, function in local.functions : name => {
      cpu             = try(coalesce(var.functions[name].cpu), local.cpus[local.memory[name]][0])
      timeout_seconds = try(var.functions[name].timeout_seconds, 540)
      max_instances   = try(coalesce(var.functions[name].max_instances), function.max_instances)
    }
  }
}

resource "google_artifact_registry_repository" "images" {
  project       = local.project
  location      = local.region
  repository_id = "dayload"
  description   = "The images of dayload's functions"
  format        = "DOCKER"
  labels        = local.labels

  depends_on = [google_project_service.api]
}

resource "google_cloudfunctions2_function" "function" {
  for_each = local.functions

  project     = local.project
  location    = local.region
  name        = "dayload-${each.key}"
  description = each.value.description

  # `dayload doctor` reads these two.
  labels = merge(local.labels, {
    config-digest    = substr(filesha256(local.config_file), 0, 32)
    scheduler-region = local.scheduler_region
  })

  build_config {
    runtime           = "python313"
    entry_point       = each.value.entry_point
    service_account   = "projects/${local.project}/serviceAccounts/${local.emails.builder}"
    docker_repository = "projects/${local.project}/locations/${local.region}/repositories/${google_artifact_registry_repository.images.repository_id}"

    source {
      storage_source {
        bucket = google_storage_bucket_object.function[each.key].bucket
        object = google_storage_bucket_object.function[each.key].name
      }
    }
  }

  service_config {
    service_account_email            = local.emails[each.value.account]
    ingress_settings                 = "ALLOW_INTERNAL_ONLY"
    available_memory                 = local.memory[each.key]
    available_cpu                    = tostring(local.sizes[each.key].cpu)
    timeout_seconds                  = local.sizes[each.key].timeout_seconds
    max_instance_count               = local.sizes[each.key].max_instances
    max_instance_request_concurrency = 1
    vpc_connector                    = each.key == "extractor" ? var.vpc_connector : null
    vpc_connector_egress_settings    = each.key == "extractor" && var.vpc_connector != null ? "PRIVATE_RANGES_ONLY" : null

    environment_variables = {
      DAYLOAD_CONFIG          = local.zip_config
      DAYLOAD_TIMEOUT_SECONDS = tostring(local.sizes[each.key].timeout_seconds)

      # The service adds this itself, which would show as drift.
      LOG_EXECUTION_ID = "true"
    }

    dynamic "secret_environment_variables" {
      for_each = each.key == "extractor" ? local.secret_variables : {}

      content {
        key        = secret_environment_variables.value
        project_id = local.project
        secret     = secret_environment_variables.key
        version    = "latest"
      }
    }
  }

  event_trigger {
    event_type            = each.value.topic == null ? "google.cloud.storage.object.v1.finalized" : "google.cloud.pubsub.topic.v1.messagePublished"
    pubsub_topic          = each.value.topic == null ? null : local.topics[each.value.topic]
    trigger_region        = each.value.topic == null ? lower(local.location) : local.region
    retry_policy          = "RETRY_POLICY_RETRY"
    service_account_email = local.emails.trigger

    dynamic "event_filters" {
      for_each = each.value.topic == null ? [local.buckets.landing] : []

      content {
        attribute = "bucket"
        value     = event_filters.value
      }
    }
  }

  lifecycle {
    precondition {
      condition     = contains(local.cpus[local.memory[each.key]], local.sizes[each.key].cpu)
      error_message = "With ${local.memory[each.key]} of memory, the ${each.key}'s CPU count must be one of ${join(", ", local.cpus[local.memory[each.key]])}."
    }
  }

  depends_on = [
    google_artifact_registry_repository_iam_member.builder,
    google_bigquery_dataset_access.grant,
    google_project_iam_member.build_sources,
    google_project_iam_member.grant,
    google_project_iam_member.storage_agent,
    google_pubsub_topic_iam_member.publisher,
    google_secret_manager_secret_iam_member.extractor,
    google_storage_bucket_iam_member.grant,
  ]
}
