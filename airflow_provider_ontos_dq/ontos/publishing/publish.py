"""Publishes a report to Ontos: on its contracts, and on the classes and properties behind them.

Ontos has no locks and no transactions, so a publisher never just writes its own result. It adds the result to an index
in the store, derives the current status from that index, and changes whatever differs in Ontos. Then it looks at the
index again, and starts over if the status has changed. Whoever wrote last therefore had the last status.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from ...errors import InputError, OntosDqError, ServiceError
from ...history.entry import Entry, TaskRef
from ...model.plan import ContractInfo, Plan
from ...model.report import Report
from ...model.verdicts import Verdict
from ...store.base import Store
from ..assignments import ASSET, CONTRACT, Entity
from ..client import OntosClient, Row
from ..directory import HIDDEN_DRAFTS, is_in_force
from ..errors import LoginRefused, NotFound, OutcomeUnknown
from ..odcs import assets_of
from .concepts import is_current, replace_results, results_graph, state_of, stored_results, titles_in
from .index import GatesReadOnce, StatusIndex
from .notes import remove_concept_notes, sync_concept_notes, sync_status_note
from .score import add_run, sync_score, writes_score
from .status import ContractStatus, RunEntry, run_entry
from .versions import PublishedVersions

_MOST_PASSES = 25
_MOST_LOST_ANSWERS = 3
_OUTAGE = (None, 429, 502, 503, 504)


@dataclass(frozen=True)
class Publication:
    """What Ontos shows for a contract after publishing. A newer partition's verdict outranks this run's."""

    contract: str
    name: str
    verdict: Verdict
    scored: bool
    """Whether this environment writes the contract's score."""
    url: str | None
    """The contract's page. None for a contract that is not in Ontos, whose results show only on its concepts."""
    has_held_slices: bool = False


def publish_to_ontos(
    client: OntosClient,
    store: Store,
    plan: Plan,
    report: Report,
    *,
    links: Mapping[str, str],
    score_environment: str | None = None,
    task: TaskRef | None = None,
    upstream: Sequence[str | None] = (),
    rechecked: Sequence[str] = (),
) -> list[Publication]:
    """Publish a report, passed or not. It is safe to repeat, and to call from many runs that share the store.

    A deleted contract, a missing right or a refused call does not hold back the rest: its error is raised at the end.

    :param links: Label to URL. The one labelled ``Report``, or else the first, becomes the contract's web link.
        From ``Rules`` and ``Run data quality checks`` come the links of each class, property and shape.
    :param score_environment: The one environment that writes quality items. By default that is the one named ``prod``,
        ``production`` or ``prd``, or the only one the contract has.
    :param task: The task whose run it is, with its ``upstream`` as for `workflow.record.record_run`. They tell a retry
        or a clear from another check.
    :param rechecked: The partitions that the run checked only because its gate held them.
    """
    if report.plan != plan.id:
        raise InputError(
            f"The run {report.run} checked plan {report.plan}, not {plan.id}. Publish it with its own plan."
        )
    checked = {table.contract for table in plan.tables}
    errors: list[OntosDqError] = []
    entry = Entry.of(plan, report, task, links, upstream, rechecked)
    gates = GatesReadOnce(store, checked)
    publishers = [
        _Publisher(client, gates, contract, run_entry(plan, report, contract, entry), errors)
        for contract in plan.contracts
        if contract.id in checked
    ]
    # The index comes first, so that if Ontos is down, the next run to publish still takes this one into account.
    for publisher in publishers:
        publisher.is_news = publisher.index.add(publisher.entry)
    versions = PublishedVersions(client)
    with _collecting(errors):
        classes = {iri for table in plan.tables for iri in table.classes}
        versions.remove_retired(classes, {contract.ontos_id for contract in plan.contracts})
    publications = [publisher.publish(versions, score_environment) for publisher in publishers]
    if errors:
        raise errors[0]
    return publications


@contextmanager
def _collecting(errors: list[OntosDqError]) -> Iterator[None]:
    """Hold back an error until the end, so that the other parts are still updated. An outage is raised at once."""
    try:
        yield
    except InputError as error:
        errors.append(error)
    except ServiceError as error:
        if isinstance(error, LoginRefused) or error.status in _OUTAGE:
            raise
        errors.append(error)


class _Publisher:
    def __init__(
        self,
        client: OntosClient,
        gates: GatesReadOnce,
        contract: ContractInfo,
        entry: RunEntry,
        errors: list[OntosDqError],
    ) -> None:
        self.client = client
        self.contract = contract
        self.entry = entry
        self.errors = errors
        self.index = StatusIndex(gates, contract, entry.environment)
        self.is_news = False
        self.schemas: list[str] | None = None
        self._status: ContractStatus | None = None
        self.page = client.contract_page(contract.ontos_id) if contract.ontos_id else None

    def publish(self, versions: PublishedVersions, score_environment: str | None) -> Publication:
        stored, shown, scored = None, True, False
        owners: dict[Entity, Row] = {}
        with _collecting(self.errors):
            stored = self.stored_contract()
        if stored:
            self.schemas = [schema["name"] for schema in stored["schema"]]
            owners[Entity(CONTRACT, stored["id"])] = stored
        owners |= {Entity(ASSET, asset_id): {"name": self.contract.name} for asset_id in assets_of(self.contract)}
        with _collecting(self.errors):
            shown = self.is_shown(versions, stored)

        def sync_all(status: ContractStatus) -> bool:
            nonlocal scored
            for owner, row in owners.items():
                scored |= self.publish_on(owner, row, score_environment)
            self.is_news = False
            with _collecting(self.errors):
                self.converge(partial(self.sync_concepts, versions, shown))
            with _collecting(self.errors):
                if shown and self.client.takes_notes_on_concepts():
                    self.converge(partial(sync_concept_notes, self.client, self.page))
            return self.catch_up() is not status

        self.converge(sync_all)
        status, url = self.status(), self.page if stored else None
        has_held_slices = any(each.shown or each.others for each in status.holds.values())
        return Publication(self.contract.id, self.contract.name, status.verdict, scored, url, has_held_slices)

    def is_shown(self, versions: PublishedVersions, stored: Row | None) -> bool:
        """Return True if this version's verdicts belong on the concepts, and if so, remove those of other versions."""
        contract_id, environment = self.contract.ontos_id, self.entry.environment
        if not contract_id or (stored and is_in_force(stored) and versions.is_alone(contract_id, environment)):
            return True
        return versions.make_way_for(contract_id, environment)

    def publish_on(self, owner: Entity, stored: Row, score_environment: str | None) -> bool:
        """Write the note, the link and the quality items of a contract or an asset. Return True if it was scored."""
        scored = False
        with _collecting(self.errors):
            # Ontos takes notes on assets from the same version on as notes on concepts.
            if owner.type == CONTRACT or self.client.takes_notes_on_concepts():
                self.converge(partial(sync_status_note, self.client, owner))
        with _collecting(self.errors):
            if scored := writes_score(self.client, owner, stored, self.entry.environment, score_environment):
                if self.is_news:
                    add_run(self.client, owner, self.entry)
                self.converge(partial(sync_score, self.client, owner, self.entry))
        return scored

    def sync_concepts(self, versions: PublishedVersions, shown: bool, status: ContractStatus) -> bool:
        """Put the verdicts on the concepts, or take them off. Return True if anything was written."""
        wanted = results_graph(status if shown else replace(status, shown=()), self.page)
        if versions.take_state(status.key) == state_of(wanted):
            return False
        found = stored_results(self.client, status.key)
        if is_current(found, wanted):
            return False
        if found:
            remove_concept_notes(self.client, titles_in(found) - titles_in(wanted))
        replace_results(self.client, status, found, wanted)
        return True

    def stored_contract(self) -> Row | None:
        """Return the contract as Ontos has it. This is checked first, as Ontos accepts notes for an unknown id."""
        try:
            return self.client.contract(self.contract.ontos_id) if self.contract.ontos_id else None
        except NotFound as error:
            name = f"{self.contract.name!r} ({self.contract.ontos_id})"
            raise InputError(
                f"Contract {name} is not in Ontos at {self.client.url}. Compile again. {HIDDEN_DRAFTS}"
            ) from error

    def status(self) -> ContractStatus:
        self._status = self._status or self.index.status(self.schemas)
        return self._status

    def catch_up(self) -> ContractStatus:
        """Return the status as the store has it now. It is the same object for as long as it has not changed."""
        if self.index.catch_up() and (status := self.index.status(self.schemas)) != self._status:
            self._status = status
        return self.status()

    def converge(self, sync: Callable[[ContractStatus], bool]) -> None:
        """Call ``sync`` with the status until it returns False, which means that it need not look again."""
        lost = 0
        for attempt in range(_MOST_PASSES):
            try:
                if not sync(self.catch_up() if attempt else self.status()):
                    return
            except NotFound:
                pass  # Another publisher removed what this one was changing.
            except OutcomeUnknown:
                lost += 1
                if lost == _MOST_LOST_ANSWERS:
                    raise
            if attempt:
                self.client.pause(min(attempt - 1, 2))
        raise ServiceError(
            f"Ontos did not settle on the status of {self.contract.name!r}: something keeps changing it. "
            "Give all runs of this contract and environment the same store, then publish again."
        )
