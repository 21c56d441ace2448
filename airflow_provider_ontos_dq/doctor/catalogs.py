"""Checks the logins and rights in Ontos and DataHub. Nothing is written to either."""

from __future__ import annotations

from collections.abc import Iterator

from ..datahub.client import DataHubClient
from ..datahub.urns import dataset_urn
from ..errors import ServiceError
from ..ontos.client import OntosClient
from ..ontos.rights import READ, missing_rights
from .findings import Finding, Outcome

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
