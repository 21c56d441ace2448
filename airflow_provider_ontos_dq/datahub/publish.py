"""Publishes a report to DataHub: first what the results are about, then the results."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from ..errors import InputError, OntosDqError
from ..judging.rollup import TableRollup
from ..model.decision import Decision
from ..model.plan import Plan
from ..model.report import Report
from ..reporting.gates import rulings_by_table
from .assertions import (
    Assertion,
    data_contract,
    listed_by,
    own_assertions,
    rule_assertions,
    schema_assertion,
    verdict_assertion,
)
from .client import DataHubClient, Rejected
from .dataset import Dataset
from .events import Events
from .health import ended_assertions, verdict_incident
from .options import DataHubOptions
from .rules import TABLE_PLACEHOLDER
from .urns import Aspect, assertion_aspects

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Publication:
    dataset: str
    """The logical dataset's URN."""
    results: int
    """How many run events it got."""


def publish_to_datahub(
    client: DataHubClient,
    plan: Plan,
    report: Report,
    *,
    links: Mapping[str, str],
    options: DataHubOptions | None = None,
    held_back: Mapping[str, Sequence[str]] | None = None,
    rechecked: Sequence[str] = (),
    decisions: Sequence[Decision] = (),
    verdicts_only: bool = False,
) -> list[Publication]:
    """Publish a report, whether it passed or not. It is safe to repeat.

    What DataHub rejects or lacks for one table does not hold back the others: that error is raised at the end.

    :param links: Label to URL. The first is the run.
    :param held_back: For each `TablePlan.key`, the slices of any run that are held back.
    :param rechecked: The partitions that the run checked only because its gate held them.
    :param decisions: What the gates have decided on the report so far.
    :param verdicts_only: The report has been published, so send only what a decision changes.
    """
    options = options or DataHubOptions()
    options.validate()
    if report.plan != plan.id:
        raise InputError(f"The run {report.run} is of the plan {report.plan}, so it cannot be published as {plan.id}.")
    datasets = [Dataset(plan, table, options) for table in plan.tables]
    _require_distinct(datasets)
    publications: list[Publication] = []
    errors: list[OntosDqError] = []
    rulings = rulings_by_table(decisions)
    for dataset in datasets:
        try:
            table, key = TableRollup.of(report, dataset.table), dataset.table.key
            events = Events(dataset, table, report, links, (held_back or {}).get(key, ()), rechecked, rulings[key])
            publications.append(_publish(client, dataset, table, report, events, verdicts_only))
        except (InputError, Rejected) as error:
            log.error("%s", error)
            errors.append(error)
    if errors:
        raise errors[0]
    return publications


def _require_distinct(datasets: Sequence[Dataset]) -> None:
    first: dict[str, Dataset] = {}
    for dataset in datasets:
        if (other := first.setdefault(dataset.urn, dataset)) is not dataset:
            raise InputError(
                f"{other.table.key} and {dataset.table.key} would both be {dataset.urn} in DataHub. "
                "Use a name_template that tells them apart."
            )


def _publish(
    client: DataHubClient, dataset: Dataset, table: TableRollup, report: Report, events: Events, verdicts_only: bool
) -> Publication:
    results_only = dataset.options.results_only
    schema = schema_assertion(dataset)
    rules = rule_assertions(dataset, None if results_only else dataset.physical_name)
    stated = [*rules, schema] if schema else rules
    own = list(own_assertions(dataset, table, stated))
    kept = own if dataset.compiled else listed_by(client.read(verdict_assertion(dataset).urn, "assertionInfo"))
    verdict = verdict_assertion(dataset, kept)
    aspects = list(verdict_incident(client, dataset, table, report, len(stated) + len(kept) + 1, events.hold))
    if verdicts_only:  # The run may be old, so what it says of the checks must not replace what a later one said.
        checks = []
    else:
        described = [] if results_only else _description(client, dataset, schema, rules) + _definitions(stated)
        ended = ended_assertions(client, dataset, table, report)
        aspects = [*described, *_definitions(own), *ended, *aspects, *_definitions([verdict])]
        checks = [*(_ingested(client, dataset, stated) if results_only else stated), *kept]
    results = chain(events.of_verdict(verdict), (event for each in checks for event in events.of(each)))
    count = client.write(aspects, results)[-1]
    log.info("Published %d results on %s.", count, dataset.urn)
    return Publication(dataset.urn, count)


def _description(
    client: DataHubClient, dataset: Dataset, schema: Assertion | None, rules: Sequence[Assertion]
) -> list[Aspect]:
    """Return the dataset, its contract and the link from the checked table, as an ingestion would write them."""
    aspects = [*dataset.aspects(), *data_contract(dataset, schema, rules)]
    if physical := _physical_to_link(client, dataset):
        aspects.append(Aspect(physical, "logicalParent", {"parent": {"destinationUrn": dataset.urn}}))
    if unmapped := dataset.unmapped_types():
        log.warning("DataHub has no type for these fields of %s: %s.", dataset.table.key, ", ".join(unmapped))
    return aspects


def _definitions(assertions: Sequence[Assertion]) -> list[Aspect]:
    return [aspect for each in assertions for aspect in assertion_aspects(each.urn, each.info)]


def _ingested(client: DataHubClient, dataset: Dataset, assertions: Sequence[Assertion]) -> list[Assertion]:
    if client.read(dataset.urn, "datasetProperties") is None:
        raise InputError(
            f"DataHub has no {dataset.urn} to add results to. Ingest the contract first, give env and "
            "name_template the recipe's values, and for a contract from Ontos give its file too."
        )
    return [each for each in assertions if _is_ingested(client, each)]


def _physical_to_link(client: DataHubClient, dataset: Dataset) -> str | None:
    urn, when = dataset.physical_urn, dataset.options.physical_link
    if when == "never":
        return None
    if urn is None:
        log.info("%s is linked to no physical dataset: its server does not say which.", dataset.table.key)
        return None
    try:
        is_missing = when == "if_exists" and client.read(urn, "datasetKey") is None
        parent = (client.read(urn, "logicalParent") or {}).get("parent", {}).get("destinationUrn")
    except Rejected as error:  # DataHub's source, too, writes the link when it may not look first.
        log.warning("%s is linked without knowing whether it exists, or has another parent. %s", urn, error)
        return urn
    if is_missing:
        log.warning(
            "DataHub has no %s, so %s is not linked to it. Ingest the table, correct physical_env and "
            "platform_instance, or set physical_link='always' (--physical-link always).",
            urn,
            dataset.table.key,
        )
        return None
    if parent not in (None, dataset.urn):
        log.warning(
            "%s was linked to %s. A table has one logical parent, so %s takes its place. "
            "To keep a link, set physical_link='never' (--physical-link never).",
            urn,
            parent,
            dataset.urn,
        )
    return urn


def _is_ingested(client: DataHubClient, assertion: Assertion) -> bool:
    """Return True if the ingestion has written this assertion, and its URN stands for the rule that was checked."""
    stored, info = client.read(assertion.urn, "assertionInfo"), assertion.info
    if "schemaAssertion" in info:
        meaning = {"schemaAssertion": {"compatibility": info["schemaAssertion"]["compatibility"]}}
    else:
        meaning = {key: info[key] for key in info if assertion.positional and key.endswith("Assertion")}
    if stored is not None and _agrees(meaning, stored):
        return True
    if assertion.checks:
        log.warning(
            "The result of %s is left out: DataHub %s %s. Ingest the contract as it was checked, and give rules an id.",
            assertion.checks[0].name,
            "does not have" if stored is None else "has something else as",
            assertion.urn,
        )
    return False


def _agrees(ours: Any, stored: Any) -> bool:
    """Return True if a stored aspect holds all that ours does, with any table's name in place of ``{object}``."""
    if isinstance(ours, Mapping):
        return isinstance(stored, Mapping) and all(_agrees(value, stored.get(key)) for key, value in ours.items())
    if isinstance(ours, str) and isinstance(stored, str):
        return bool(re.fullmatch(r"\S+".join(map(re.escape, TABLE_PLACEHOLDER.split(ours))), stored))
    return bool(ours == stored)
