# One zip for each function, built during the plan and named by its content.

locals {
  checkout = "${path.module}/.."
  package  = "${local.checkout}/shared/dayload"

  # Zipping these takes most of a plan's time, so a config that is refused goes without.
  package_files = length(local.config_problems) > 0 ? {} : {
    for path in fileset(local.package, "**/*.{py,json}") : "dayload/${path}" => file("${local.package}/${path}")
    if !can(regex("^(__main__|cli|deploy|doctor|io_manager|load|local|transfer)[/.]", path))
  }

  hidden  = "(^|/)(\\.[^./]|__pycache__/)"
  outside = "^/|(^|/)\\.\\.(/|$)"

  # Of a Python source's package, only the code. Anything else must be listed under `files`.
  module_files = {
    for name, source in local.sources : name => [
      for path in try(setunion(fileset(local.config_folder, "${source.module}.py"), fileset(local.config_folder, "${source.module}/**/*.py")), []) :
      path if !can(regex(local.hidden, path))
    ]
  }

  # A folder stands for what it holds. As in a shell, a wildcard does not match hidden names.
  listed_files = {
    for name, source in local.sources : name => {
      for pattern in distinct(source.files) : pattern => [
        for path in try(setunion(fileset(local.config_folder, pattern), fileset(local.config_folder, "${pattern}/**")), []) :
        path if length(regexall(local.hidden, path)) <= length(regexall(local.hidden, pattern))
      ] if !can(regex(local.outside, pattern))
    }
  }

  schema_paths = [
    for path in distinct(compact([for source in local.sources : source.schema_file])) :
    path if fileexists("${local.config_folder}/${path}") && !can(regex(local.outside, replace(path, "/^(\\.\\.?/)+/", "")))
  ]
  extractor_paths = distinct(flatten([values(local.module_files), [for patterns in local.listed_files : values(patterns)]]))

  # The user's files get a folder of their own, where they can replace nothing of ours. It is deep
  # enough that a path such as ../schemas/orders.json stays inside it.
  climb      = max(0, [for path in local.schema_paths : length(regexall("\\.\\./", path))]...)
  zip_folder = join("/", [for _ in range(local.climb + 1) : "config"])
  zip_config = "${local.zip_folder}/dayload.yaml"

  user_paths = {
    extractor = concat(local.schema_paths, local.extractor_paths)
    loader    = local.schema_paths
    sweeper   = local.schema_paths
  }
  user_files = {
    for name, paths in local.user_paths : name => merge([
      for path in paths : { (regex("config/.*", abspath("/${local.zip_folder}/${path}"))) = try(file("${local.config_folder}/${path}"), "") }
    ]...)
  }

  # A source's own choice of a SQL package replaces our pin.
  own_requirements = distinct(flatten([for source in local.sources : source.requirements]))
  own_packages     = [for line in local.own_requirements : try(replace(lower(regex("^[\\w.-]+", line)), "_", "-"), "")]
  sql_requirements = [
    for line in regexall("(?m)^[a-z]\\S+", file("${path.module}/requirements-sql.txt")) : line
    if contains([for source in local.sources : source.type == "sql"], true) && !contains(local.own_packages, split("==", line)[0])
  ]
  pins = split("\n", trimspace(file("${local.checkout}/requirements.txt")))
  # The extractor does not use Thrift, and some databases' drivers need another version of it.
  requirements = {
    extractor = concat([for pin in local.pins : pin if !startswith(pin, "thrift==")], local.sql_requirements, local.own_requirements)
  }
}

data "archive_file" "function" {
  for_each = local.functions

  type             = "zip"
  output_path      = "${path.root}/.terraform/dayload/${replace(local.project, ":", "-")}-${each.key}.zip"
  output_file_mode = "0644"

  dynamic "source" {
    for_each = merge(local.package_files, local.user_files[each.key], {
      (local.zip_config) = local.config_text
      "main.py"          = file("${local.checkout}/functions/${each.key}/main.py")
      "requirements.txt" = join("\n", concat(lookup(local.requirements, each.key, local.pins), [""]))
    })

    content {
      filename = source.key
      content  = source.value
    }
  }
}

# Not the work bucket: the functions can write there, and must not be able to change their code.
resource "google_storage_bucket" "code" {
  project                     = local.project
  name                        = "${replace(local.project, "/[.:]/", "-")}-dayload-code"
  location                    = upper(local.location)
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  labels                      = local.labels

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_object" "function" {
  for_each = local.functions

  bucket       = google_storage_bucket.code.name
  name         = "${each.key}-${data.archive_file.function[each.key].output_sha256}.zip"
  source       = data.archive_file.function[each.key].output_path
  content_type = "application/zip"
}
