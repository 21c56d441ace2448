"""Keeps in the store the runs that can decide what Ontos shows for one contract in one environment.

::

    ontos/<contract and environment>/<run>.json
    ontos/<contract and environment>/<random>.again
    ontos/<contract and environment>/runs.copy

Each run writes a file of its own, so none collide. A file on which the status no longer depends is removed, which
keeps the folder small however many runs there were. Runs with held slices stay, so ``runs.copy`` saves reading each
of them. The listing alone says which runs count.

Every publisher leaves a new name in the folder: an empty ``.again`` if it adds no run, as when a gate publishes its
decision. So one listing tells a publisher whether another has started since, who may know more runs or decisions.
"""

from __future__ import annotations

import re
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ...decisions.ledger import DagIds, Ledger
from ...errors import InputError, NotStored, ServiceError
from ...history.attempts import BROKEN_SUFFIX
from ...history.current import Timeline, deciding_runs
from ...history.entry import Entry, place
from ...history.held import held_slices
from ...history.index import History
from ...history.results import SliceResult, TableState
from ...model.codec import FormatError, digest, dump_document, load_document
from ...model.decision import HeldSlice
from ...model.plan import ContractInfo
from ...store.base import Store
from ...store.layout import ontos_status_folder
from .status import ContractStatus, Holds, RunEntry, Shown

FORMAT = 1
_AGAIN = ".again"
_MOST_READ_SINGLY = 3
_MOST_LISTINGS = 50
_MOST_HELD_BACK = 100
"""How many runs are kept only for a bad slice, which counts as held if no gate decided on it."""
_RECENT_FAILURES = 10
"""These stay with the runs that mended them, so that publishing one again does not bring its failure back."""


def status_key(contract_id: str, environment: str | None) -> str:
    """Return the `ContractStatus.key`. It is not made from the contract's name, which can change."""
    readable = "-".join(re.findall("[a-z0-9]+", f"{contract_id[:40]} {(environment or '')[:20]}".lower()))
    return f"{readable}-{digest([contract_id, environment])[:8]}".lstrip("-")


def _runs(entries: Iterable[RunEntry]) -> dict[str, tuple[RunEntry, Entry]]:
    """Return each run with its history entry, by that entry's name and oldest first."""
    ordered = sorted(entries, key=lambda entry: entry.order)
    names = {entry.run for entry in ordered}
    pairs = ((entry, entry.as_history()) for entry in ordered if entry.run + BROKEN_SUFFIX not in names)
    return {history.run: (entry, history) for entry, history in pairs}


def _shown(entry: RunEntry, state: TableState) -> Shown:
    """Return a table's result in the run that gives its state. If its newest slice was withdrawn, another counts."""
    result = next(each for each in entry.schemas if each.schema == state.newest.table.schema)
    return entry, replace(result, partition=state.newest.partition, verdict=state.verdict)


@dataclass(frozen=True)
class _Copy:
    runs: Mapping[str, RunEntry]
    """By path."""


def _needed(entries: Iterable[RunEntry]) -> set[str]:
    """Return the `RunEntry.order` of each run on which the status depends."""
    runs = _runs(entries)
    history = [each for _, each in runs.values()]
    failures = [each.run for each in history if not all(verdict.good for verdict in each.partitions.values())]
    return {runs[run][0].order for run in deciding_runs(history, failures[-_RECENT_FAILURES:], _MOST_HELD_BACK)}


class GatesReadOnce(Ledger):
    """The gates that may hold slices of some contracts. One reading serves them all, until `forget` is called."""

    def __init__(self, store: Store, contract_ids: Collection[str]) -> None:
        super().__init__(store)
        self._contract_ids = contract_ids
        self._answers: dict[frozenset[str | None], tuple[list[HeldSlice], set[str]]] = {}

    def held_and_bad_runs(self, dag_ids: DagIds, *, ended: bool) -> tuple[list[HeldSlice], set[str]]:
        """Answer also for other DAGs that may have checked the contracts, as the index may keep none of their runs."""
        known = frozenset(dag_ids or ())
        if known not in self._answers:
            others = History(self.store).other_dag_ids(known, self._contract_ids)
            self._answers[known] = super().held_and_bad_runs([*known, *others], ended=True)
        held, runs = self._answers[known]
        return [each for each in held if ended or not each.ended_at], runs

    def forget(self) -> None:
        self._answers.clear()


class StatusIndex:
    def __init__(self, gates: GatesReadOnce, contract: ContractInfo, environment: str | None) -> None:
        self._store, self._gates = gates.store, gates
        self._contract = contract
        self._environment = environment
        self._key = status_key(contract.ontos_id or contract.id, environment)
        self._folder = ontos_status_folder(self._key)
        self._paths: set[str] = set()
        """What the folder holds, unless another publisher has changed it."""
        self._loaded: dict[str, RunEntry] = {}
        self._copy_path = f"{self._folder}/runs.copy"

    def add(self, entry: RunEntry) -> bool:
        """Take in a run. Return True if it is news, so that it can hardly have been published before."""
        copied = self._read()
        own, document = f"{self._folder}/{digest(entry.order)[:24]}.json", dump_document(entry, FORMAT)
        stored, entry = self._loaded.get(own), load_document(RunEntry, document, FORMAT)
        marks = {path for path in self._paths if path.endswith(_AGAIN)}
        is_needed = entry.order in _needed({**self._loaded, own: entry}.values())
        if is_needed and entry != stored:
            self._write(own, document)
            self._loaded[own] = entry
        if stored or not is_needed:
            self._write(f"{self._folder}/{uuid.uuid4().hex}{_AGAIN}", "")
        self._delete(marks)
        self._prune()
        is_outdated = own in copied and copied[own] != entry
        if is_outdated or len(self._loaded.keys() - copied.keys()) > _MOST_READ_SINGLY:
            self._write(self._copy_path, dump_document(_Copy(self._loaded), FORMAT))
        return is_needed and not stored

    def catch_up(self) -> bool:
        """Take in what other publishers have added, and return True if one has started since the last look."""
        known = self._paths
        self._read()
        if self._paths == known:
            return False
        self._gates.forget()
        self._prune()
        return True

    def _prune(self) -> None:
        needed = _needed(self._loaded.values())
        oldest_first = sorted(self._loaded.items(), key=lambda item: item[1].order)  # A failure before its mending.
        self._delete(path for path, entry in oldest_first if entry.order not in needed)

    def _write(self, path: str, text: str) -> None:
        self._store.write(path, text.encode())
        self._paths.add(path)

    def _delete(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._store.delete(path)
            self._paths.discard(path)
            self._loaded.pop(path, None)

    def status(self, schemas: Sequence[str] | None) -> ContractStatus:
        """Return the status of each schema, from the runs taken in and from what the gates hold now.

        ``schemas`` are those that Ontos has. Any other is dropped once a later run leaves it out.
        """
        runs = _runs(self._loaded.values())
        states = sorted(Timeline(each for _, each in runs.values()).states(), key=lambda state: state.newest.entry.time)
        best = {state.newest.table.schema: state for state in states}
        latest = max((state.newest.entry.time for state in states), default=None)
        in_latest = {name for name, state in best.items() if state.newest.entry.time == latest}
        names = sorted(best if schemas is None else {*schemas, *in_latest})
        shown = tuple(_shown(runs[best[name].newest.entry.run][0], best[name]) for name in names if name in best)
        never_checked = tuple(name for name in names if name not in best)
        held = self._held(runs, [each for state in states for each in state.not_good])
        holds = {result.schema: Holds.of(held, entry, result) for entry, result in shown}
        return ContractStatus(self._contract, self._environment, self._key, shown, never_checked, holds)

    def _held(self, runs: Mapping[str, tuple[RunEntry, Entry]], bad: Sequence[SliceResult]) -> list[HeldSlice]:
        """Return the slices of the contract's tables that any gate holds, or did."""
        bad = [self._as_recorded(runs[each.entry.run][0], each) for each in bad]
        entries = [entry.history for entry, _ in runs.values() if entry.history]
        places = {place(entry, table) for entry in entries for table in entry.tables}
        places |= {place(each.entry, each.table) for each in bad}
        dag_ids = {*(entry.dag_id for entry in entries), *(each.entry.dag_id for each in bad)}
        return [each for each in held_slices(self._gates, dag_ids, bad) if each.place in places]

    def _as_recorded(self, run: RunEntry, result: SliceResult) -> SliceResult:
        """Return a result under the names that gates know it by, which `RunEntry.as_history` has changed."""
        recorded = run.history
        contract = recorded.tables[0].contract if recorded else self._contract.id
        entry = replace(result.entry, run=run.run, environment=(recorded or run).environment)
        return replace(result, entry=entry, table=replace(result.table, contract=contract))

    def _read(self) -> Mapping[str, RunEntry]:
        """Bring the runs up to date with the folder, and return the copy of them if it was read."""
        copied: Mapping[str, RunEntry] = {}
        for _ in range(_MOST_LISTINGS):
            self._paths = {f"{self._folder}/{name}" for name in self._store.names(self._folder)}
            files = sorted(path for path in self._paths if path.endswith(".json"))
            if self._copy_path in self._paths and not self._loaded:
                with suppress(NotStored, FormatError):
                    copied = load_document(_Copy, self._store.read(self._copy_path), FORMAT).runs
            try:
                self._loaded = {path: self._loaded.get(path) or copied.get(path) or self._load(path) for path in files}
                return copied
            except NotStored:
                continue  # It made way for a newer entry, which this listing may lack.
        raise ServiceError(f"The files in {self._store.location(self._folder)} kept changing. Publish again.")

    def _load(self, path: str) -> RunEntry:
        try:
            return load_document(RunEntry, self._store.read(path), FORMAT)
        except FormatError as error:
            raise InputError(f"{self._store.location(path)}: {error}. Delete it and publish again.") from error
