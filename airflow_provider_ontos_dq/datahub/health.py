"""Keeps a dataset's health badge true.

DataHub turns the badge red if the newest result of an assertion is no success, or if an incident is active.
It looks at only 500 of a dataset's assertions, in no known order.
"""

from __future__ import annotations

import logging
from collections.abc import Iterator

from ..compiler.literals import parse_moment
from ..history.entry import VANISHED
from ..judging.checks import unassigned_check
from ..judging.rollup import TableRollup
from ..model.decision import Ruling
from ..model.plan import NoteKind
from ..model.report import Report
from ..wording import listed
from .assertions import check_urn
from .client import DataHubClient, Rejected
from .dataset import ACTOR, Dataset
from .urns import Aspect, hashed_urn

log = logging.getLogger(__name__)

MOST_ASSERTIONS = 500


def ended_assertions(client: DataHubClient, dataset: Dataset, table: TableRollup, report: Report) -> Iterator[Aspect]:
    """Yield the removal of each assertion that gets no more results, since its last one would count for ever."""
    for urn in (check_urn(dataset, name) for name in _removed_checks(dataset, report)):
        if client.read(urn, "assertionInfo"):
            yield Aspect(urn, "status", {"removed": True})
    yield from _mended_partitions(client, dataset, table)


def _mended_partitions(client: DataHubClient, dataset: Dataset, table: TableRollup) -> Iterator[Aspect]:
    """Remove the assertion about rows in no partition once a run finds none. It only ever gets failures."""
    check = unassigned_check(dataset.table)
    is_found = any(each.name == check.name for each in table.plan.checks)
    if is_found or any(result.rows is None for result in table.results):
        return
    urn = check_urn(dataset, check.name)
    try:
        if client.read(urn, "assertionInfo"):
            yield Aspect(urn, "status", {"removed": True})
    except Rejected as error:
        log.warning("If DataHub shows an earlier failure of %s, it is out of date. %s", check.name, error)


def _removed_checks(dataset: Dataset, report: Report) -> Iterator[str]:
    table = dataset.table
    for note in report.notes:
        if note.kind is NoteKind.REMOVED and (note.contract, note.schema) == (table.contract, table.schema):
            yield note.source
    yield from (e.check for e in report.unchecked if e.constraint == VANISHED and e.applies_to(table))


def verdict_incident(
    client: DataHubClient, dataset: Dataset, table: TableRollup, report: Report, assertions: int, hold: Ruling | None
) -> Iterator[Aspect]:
    """Yield the incident that stands for bad or held data, or resolve it. An earlier run leaves a later one's alone.

    ``assertions`` is how many the dataset has, and ``hold`` the ruling by which a gate holds back its load.
    """
    is_needed = assertions > MOST_ASSERTIONS
    if not (is_needed or any(_removed_checks(dataset, report))):
        return
    urn = hashed_urn("incident", kind="ontos_dq_verdict", dataset=dataset.urn)
    stamp = {"time": round(parse_moment(report.finished_at).timestamp() * 1000), "actor": ACTOR}
    stored = client.read(urn, "incidentInfo")
    if stored and stored["status"]["lastUpdated"]["time"] > stamp["time"]:
        return
    if is_needed and (hold or not table.verdict.good):
        bad = [each.check.name for each in table.checks if not each.verdict.good]
        facts = (f"Run {report.run}.", table.reason, f"See {listed(bad)}." if bad else hold and hold.why)
        is_ongoing = stored and stored["status"]["state"] == "ACTIVE"
        info = {
            "type": "CUSTOM",
            "customType": "Data quality verdict",
            "title": f"The data quality verdict is {table.verdict.value}"
            + (", and the load is held back" if hold else ""),
            "description": " ".join(str(fact) for fact in facts if fact),
            "entities": [dataset.urn],
            "status": {"state": "ACTIVE", "lastUpdated": stamp},
            "created": stored["created"] if stored and is_ongoing else stamp,
        }
        yield Aspect(urn, "incidentInfo", {**(stored or {}), **info})
    elif stored:
        yield Aspect(urn, "incidentInfo", {**stored, "status": {"state": "RESOLVED", "lastUpdated": stamp}})
