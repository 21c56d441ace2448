"""Checks the logins and rights in Databricks, Ontos and DataHub, and words what mends a failure. It writes nothing."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..backends.engines import Databricks
from ..backends.job_settings import DQX, check_users_job
from ..backends.wheel import build_wheel
from ..datahub.client import DataHubClient
from ..datahub.urns import dataset_urn
from ..errors import ServiceError
from ..ontos.client import OntosClient
from ..ontos.login import READ, missing_rights
from ..sql.types import quote
from ..workspace import Workspace
from .findings import Finding, Outcome

LOGIN_REMEDY = (
    "Check the workspace's host, that the token or OAuth secret has not expired, "
    "and that the user or service principal has been added to the workspace."
)
_A_PERSON = "YOUR_USER"

TESTED_ONTOS = "1.0"

_WHO = "{ me { corpUser { urn } } }"
_FLAGS = "{ appConfig { featureFlags { logicalModelsEnabled } } }"
_PRIVILEGES = """query ($actor: String!, $dataset: String!) {
  getGrantedPrivileges(input: {actorUrn: $actor, resourceSpec: {resourceType: DATASET, resourceUrn: $dataset}}) {
    privileges
  }
}"""
_GRANT_IN_DATAHUB = (
    "Under Settings, Permissions, Policies, give the token's user Edit Entity on the datasets of the platform odcs, "
    "on their assertions, data contracts and tags, and on the checked tables."
)


@dataclass(frozen=True)
class Grants:
    """Writes the GRANT statements for one principal."""

    principal: str = "PRINCIPAL"

    def on_volume(self, root: str) -> str:
        name = ".".join(root.split("/")[2:5])
        return self._on(name, f"READ VOLUME, WRITE VOLUME ON VOLUME {_quoted(name)}")

    def on_table(self, name: str) -> str:
        return self._on(name, f"SELECT ON TABLE {_quoted(name)}")

    def on_schema(self, name: str) -> str:
        return self._on(name, f"CREATE TABLE ON SCHEMA {_quoted(name)}")

    def _on(self, name: str, privilege: str) -> str:
        catalog, schema = name.split(".")[:2]
        needed = (
            f"USE CATALOG ON CATALOG {_quoted(catalog)}",
            f"USE SCHEMA ON SCHEMA {_quoted(f'{catalog}.{schema}')}",
            privilege,
        )
        return "\n".join(f"GRANT {each} TO {quote(self.principal)};" for each in needed)


def _quoted(name: str) -> str:
    parts = (part.strip("`") for part in name.split("."))
    return ".".join(part if part.isidentifier() and part.isascii() else quote(part) for part in parts)


def logged_in_principal(workspace: Workspace) -> str:
    """Return the name that grants go to. A person's address is replaced, as the output is meant to be shared."""
    return _shareable(str(workspace.json("GET", "2.0/preview/scim/v2/Me", {}, attempts=3).get("userName", "")))


def job_principal(engine: Databricks, logged_in: str) -> str:
    """Return the principal that the job runs as."""
    return _shareable(next(iter(engine.options.get("run_as", {}).values()), logged_in))


def _shareable(name: str) -> str:
    return name if name and "@" not in name else _A_PERSON


def describe_compute(engine: Databricks) -> str:
    if engine.existing_cluster_id is not None:
        return f"the cluster {engine.existing_cluster_id}"
    if engine.new_cluster is not None:
        return f"a new cluster of runtime {engine.new_cluster.get('spark_version')}"
    return f"serverless compute, environment {engine.environment_version}"


def compute_remedy(engine: Databricks, code: str = "") -> str:
    """Return what to change when the job is refused or breaks. ``code`` is Databricks' termination code."""
    if code == "LIBRARY_INSTALLATION_ERROR":
        return (
            f"The compute needs Python 3.10 to 3.12 and a package index that has {DQX}. A cluster in standard access "
            "mode needs the volume on the metastore's allowlist. Uninstall older runner wheels from a kept cluster."
        )
    if code in ("RUN_EXECUTION_ERROR", "DRIVER_ERROR", "CANCELED", "USER_CANCELED"):
        return "The run's page has the job's output. Mend what it names, and run the doctor again."
    if engine.existing_cluster_id is not None:
        return f"The cluster must have Unity Catalog, and the login CAN MANAGE on {engine.existing_cluster_id}."
    if engine.new_cluster is not None:
        return (
            "The login needs the entitlement to create clusters, or CAN USE on a policy that new_cluster names. "
            "Set data_security_mode there, for Unity Catalog."
        )
    return (
        f"The workspace needs serverless jobs with environment {engine.environment_version}. Otherwise give "
        "environment_version (--environment-version), new_cluster (--new-cluster) "
        "or existing_cluster_id (--cluster-id)."
    )


def secrets_of(engine: Databricks) -> Iterator[str]:
    """Yield the values in a cluster's settings that may be credentials."""
    for section in ("spark_conf", "spark_env_vars"):
        yield from map(str, (engine.new_cluster or {}).get(section, {}).values())
    yield from map(str, (engine.new_cluster or {}).get("docker_image", {}).get("basic_auth", {}).values())


def inspect_users_job(workspace: Workspace, engine: Databricks) -> tuple[Finding, Databricks]:
    """Check the job that ``job_id`` names, without running it. Also returns an engine with that job's compute."""
    settings = check_users_job(workspace, int(engine.job_id or 0))
    tasks = settings.get("tasks", ())
    task: Mapping[str, Any] = next((task for task in tasks if "python_wheel_task" in task), {})
    cluster = _entry(settings, "job_clusters", "job_cluster_key", task) or task
    environment = _entry(settings, "environments", "environment_key", task).get("spec", {})
    same_compute = replace(
        engine,
        job_id=None,
        new_cluster=cluster.get("new_cluster"),
        existing_cluster_id=task.get("existing_cluster_id"),
        environment_version=environment.get("environment_version", engine.environment_version),
    )
    libraries = [*environment.get("dependencies", ()), *(each.get("whl", "") for each in task.get("libraries", ()))]
    wheel = build_wheel().name
    if any(library.endswith(f"/{wheel}") for library in libraries):
        return Finding("job", Outcome.OK, f"The job {engine.job_id} has this release's runner."), same_compute
    message = f"The job {engine.job_id} does not install this release's runner, {wheel}."
    remedy = "Put it in the store with backends.wheel.upload_wheel, and point the job's wheel task at that path."
    return Finding("job", Outcome.FAILED, message, remedy), same_compute


def _entry(settings: Mapping[str, Any], section: str, key: str, task: Mapping[str, Any]) -> Mapping[str, Any]:
    """Return the entry of a job's section that a task refers to by ``key``."""
    return next((entry for entry in settings.get(section, ()) if entry[key] == task.get(key)), {})


def check_ontos(client: OntosClient) -> Iterator[Finding]:
    granted, version = client.permissions(), client.version()
    if version.split(".")[:2] == TESTED_ONTOS.split("."):
        yield Finding("Ontos", Outcome.OK, f"Logged in to version {version}.")
    else:
        message = f"Logged in to version {version}. This provider is tested with {TESTED_ONTOS}."
        yield Finding("Ontos", Outcome.WARNING, message, "Compare a first run's rules with `ontos-dq explain`.")
    gaps = missing_rights(granted)
    for aim, gap in gaps.items():
        outcome = Outcome.FAILED if aim == READ else Outcome.WARNING
        yield Finding("Ontos", outcome, gap, "Grant it in Ontos, under Settings, Roles.")
    if not gaps:
        yield Finding("Ontos", Outcome.OK, "The role can read, publish and promote.")


def check_datahub(client: DataHubClient) -> Iterator[Finding]:
    dataset = dataset_urn("odcs", "ontos-dq.doctor", "PROD")
    version = client.version()
    client.read(dataset, "datasetKey")
    yield Finding("DataHub", Outcome.OK, f"Logged in to version {version}.")
    yield _datahub_privileges(client, dataset)
    yield _datahub_logical_models(client)


def _datahub_privileges(client: DataHubClient, dataset: str) -> Finding:
    """Ask about a dataset that does not exist. A policy may cover just the real ones, so a lack is only a warning."""
    try:
        actor = client.query(_WHO)["me"]["corpUser"]["urn"]
        privileges = client.query(_PRIVILEGES, actor=actor, dataset=dataset)["getGrantedPrivileges"]["privileges"]
    except (ServiceError, LookupError, TypeError) as error:
        return Finding("DataHub", Outcome.WARNING, f"The user's privileges are unknown. {error}", _GRANT_IN_DATAHUB)
    if "EDIT_ENTITY" in privileges:
        return Finding("DataHub", Outcome.OK, "The user may edit new datasets.")
    return Finding("DataHub", Outcome.WARNING, "The user lacks Edit Entity on new datasets.", _GRANT_IN_DATAHUB)


def _datahub_logical_models(client: DataHubClient) -> Finding:
    remedy = "Start DataHub's server with LOGICAL_MODELS_ENABLED=true."
    try:
        enabled = client.query(_FLAGS)["appConfig"]["featureFlags"]["logicalModelsEnabled"]
    except (ServiceError, LookupError, TypeError) as error:
        return Finding("DataHub", Outcome.WARNING, f"Whether logical datasets are shown is unknown. {error}", remedy)
    if enabled:
        return Finding("DataHub", Outcome.OK, "Logical datasets are shown.")
    return Finding("DataHub", Outcome.WARNING, "Logical datasets are not shown.", remedy)
