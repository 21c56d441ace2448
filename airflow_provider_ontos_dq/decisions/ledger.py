"""Keeps each gate's decisions and releases in the store, and reads the held slices from them.

A gate's documents are numbered, and each is written with a create-if-absent. Of two writers that have read the same
documents, one gets the next number. The other reads that document and thinks again. So a decision that offers a held
slice is the one claim on it. A summary of the first so many documents saves reading them all.
"""

from __future__ import annotations

import gzip
import logging
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import TypeVar

from ..errors import InputError, NotStored, OntosDqError, ServiceError
from ..model.codec import FormatError, digest, dump_document, load_document
from ..model.decision import Decision, Gate, HeldSlice, HeldState, Release
from ..store import layout
from ..store.base import Store
from ..store.contents import dags_with
from .compact import CompactDecision
from .holdings import Holdings, Slices
from .passes import with_mended

log = logging.getLogger(__name__)

T = TypeVar("T")
FORMAT = 1
MAX_REASON_LENGTH = 1000
_READER_THREADS = 8

DagIds = Iterable[str | None] | None
"""The DAGs to read, where None among them stands for the command line. Default: all."""


@dataclass(frozen=True)
class Record:
    """One of a gate's numbered documents: a decision, or some slices with their release or dismissal."""

    at: str
    decision: CompactDecision | None = None
    released: tuple[HeldSlice, ...] = ()

    def applied_to(self, holdings: Holdings) -> Holdings:
        return holdings.after(self.decision.expanded()) if self.decision else holdings.after_release(self.released)


def _packed(document: object) -> bytes:
    return gzip.compress(dump_document(document, FORMAT).encode(), 6, mtime=0)


def _folder(gate: Gate) -> str:
    return layout.gate_folder(gate.dag_id, _hash(gate))


def _hash(gate: Gate) -> str:
    return digest([gate.dag_id, gate.task_id, gate.map_index])[:16]


class Ledger:
    """A store's decisions. Its answers are current. Make one for each task or request, as pruning leaves gaps."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._listed: dict[str, Holdings] = {}
        """By folder, what the last list was made from. The next reads only later documents. No decision uses it."""

    def holdings(self, gate: Gate) -> Holdings:
        return self._holdings(_folder(gate))

    def record(self, gate: Gate, decide: Callable[[Holdings], Decision]) -> Decision:
        """Store and return what ``decide`` makes of the gate's holdings. It is called again if they change first."""

        def record_of(holdings: Holdings) -> Record:
            decision = decide(holdings)
            return Record(decision.at, CompactDecision.of(decision))

        # If the summary is behind, the next number is taken, and the gate catches up then.
        stored = self._append(_folder(gate), self._summary(_folder(gate)), record_of).decision
        assert stored
        self.store.write(layout.decision_path(stored.rest.run, _hash(gate)), _packed(stored))
        return stored.expanded()

    def decisions(self, run: str) -> list[Decision]:
        """Return the newest decision of each gate on a report, the oldest first. Earlier versions stored none."""
        folder = layout.decisions_folder(run)
        found = (self._read(CompactDecision, f"{folder}/{name}").expanded() for name in self.store.names(folder))
        return sorted(found, key=lambda decision: decision.at)

    def held(self, dag_ids: DagIds = None, *, ended: bool = False) -> list[HeldSlice]:
        """Return what the gates of some DAGs hold back, from old to new.

        :param ended: Also return the slices that were held, and then offered or dismissed.
        """
        return self.held_and_bad_runs(dag_ids, ended=ended)[0]

    def held_and_bad_runs(self, dag_ids: DagIds, *, ended: bool) -> tuple[list[HeldSlice], set[str]]:
        """Return what `held` does, and the reports with a failed or broken slice on which those gates have decided."""
        dag_ids = None if dag_ids is None else list(dag_ids)
        chosen = self._all_holdings(self._folders(dag_ids))
        held = [each for holdings in chosen for each in holdings.held]
        if contracts := {each.contract for each in held if each.state is HeldState.WAITING}:
            unread = [] if dag_ids is None else [each for each in self._dag_ids() if each not in dag_ids]
            others = self._all_holdings(self._folders(dags_with(self.store, unread, contracts)))
            held = with_mended(held, [each for holdings in (*chosen, *others) for each in holdings.passes])
        if ended:
            held += [each for holdings in chosen for each in holdings.ended]
        held.sort(key=lambda each: (each.slice.order, each.key, each.gate.label))
        return held, {run for holdings in chosen for run in holdings.bad_runs}

    def held_by(self, decision: Decision) -> list[HeldSlice]:
        """Return what became of the slices that a decision held, less those in which a later run found other faults.

        Those that are still held name the decision's report, so that `release` covers that one.
        """
        own = [each for each in self.held([decision.gate.dag_id], ended=True) if each.gate == decision.gate]
        held, ended = Slices(e for e in own if not e.ended_at), Slices(e for e in own if e.ended_at)
        found = []
        for ruling in decision.held:
            if (entry := ended.find(ruling)) and str(entry.ended_at) >= decision.checked_at:
                found.append(entry)
            elif (entry := held.find(ruling)) and entry.findings == ruling.findings:
                found.append(replace(entry, run=decision.run))
            elif entry and not entry.at_fault:
                found.append(entry)
        return found

    def release(self, slices: Sequence[HeldSlice], who: str, reason: str, *, dismiss: bool = False) -> list[HeldSlice]:
        """Let held slices through once or, with ``dismiss``, drop them from the list. Return them with the release.

        Raises `InputError` if one is of a broken run, or has changed since it was read.
        """
        reason = " ".join(reason.split())
        if not 0 < len(reason) <= MAX_REASON_LENGTH:
            raise InputError(f"Give a reason of 1 to {MAX_REASON_LENGTH:,} characters. It stays on the record.")
        by_gate: dict[Gate, list[HeldSlice]] = defaultdict(list)
        for each in slices:
            if not (dismiss or each.can_be_released):
                cause = "its run is broken" if each.findings else "its run is of an earlier version"
                raise InputError(f"{each.label} cannot be released, since {cause}. Check it again, or dismiss it.")
            by_gate[each.gate].append(each)
        release = Release(who, reason, dismiss)
        return [each for gate, own in by_gate.items() for each in self._release(gate, own, release)]

    def _release(self, gate: Gate, slices: Sequence[HeldSlice], release: Release) -> Sequence[HeldSlice]:
        return self._append(
            _folder(gate), self.holdings(gate), lambda now: Record(release.at, None, _released(now, slices, release))
        ).released

    def prune(self, cutoff: datetime) -> None:
        """Delete the documents from before ``cutoff``, but each gate's newest. Its summary has their effect."""
        for folder in self._folders(None):
            holdings = self._holdings(folder)
            self.store.write(layout.holdings_path(folder), _packed(holdings))
            for number in self._numbers(folder):
                path = layout.record_path(folder, number)
                if number >= holdings.count or datetime.fromisoformat(self._read(Record, path).at) >= cutoff:
                    break
                self.store.delete(path)

    def _append(self, folder: str, holdings: Holdings, record_of: Callable[[Holdings], Record]) -> Record:
        while True:
            record = record_of(holdings)
            path = layout.record_path(folder, holdings.count + 1)
            if self.store.create(path, _packed(record)):
                break
            known, holdings = holdings.count, self._caught_up(folder, holdings)
            if holdings.count == known:
                raise ServiceError(f"{self.store.location(path)} can be neither made nor read. Check the store.")
        try:
            self.store.write(layout.holdings_path(folder), _packed(record.applied_to(holdings)))
        except (OntosDqError, OSError) as error:
            log.warning("%s is stored, but the gate's summary was not updated. %s", path, error)
        return record

    def _holdings(self, folder: str) -> Holdings:
        return self._caught_up(folder, self._summary(folder))

    def _summary(self, folder: str) -> Holdings:
        """Return the stored summary, which may lack the newest documents."""
        with suppress(NotStored):
            return self._read(Holdings, layout.holdings_path(folder))
        return Holdings(count=min(self._numbers(folder), default=1) - 1)

    def _caught_up(self, folder: str, holdings: Holdings) -> Holdings:
        while True:
            try:
                record = self._read(Record, layout.record_path(folder, holdings.count + 1))
            except NotStored:
                return holdings
            holdings = record.applied_to(holdings)

    def _numbers(self, folder: str) -> list[int]:
        return layout.record_numbers(self.store.names(folder))

    def _dag_ids(self) -> list[str | None]:
        return layout.history_dag_ids(self.store.names(layout.GATES))

    def _folders(self, dag_ids: DagIds) -> list[str]:
        wanted = self._dag_ids() if dag_ids is None else dict.fromkeys(dag_ids)
        with ThreadPoolExecutor(_READER_THREADS) as pool:
            listings = pool.map(self.store.names, map(layout.gates_folder, wanted))
            return [layout.gate_folder(dag, name) for dag, own in zip(wanted, listings, strict=True) for name in own]

    def _all_holdings(self, folders: Sequence[str]) -> list[Holdings]:
        def current(folder: str) -> Holdings:
            known = self._listed.get(folder)
            self._listed[folder] = found = self._caught_up(folder, known) if known else self._holdings(folder)
            return found

        with ThreadPoolExecutor(_READER_THREADS) as pool:
            return list(pool.map(current, folders))

    def _read(self, cls: type[T], path: str) -> T:
        data = self.store.read(path)
        try:
            return load_document(cls, gzip.decompress(data), FORMAT)
        except (FormatError, gzip.BadGzipFile, EOFError, zlib.error) as error:  # Skipping it could lose a held slice.
            raise InputError(
                f"{self.store.location(path)}: {error}. Restore it, or delete it and lose what only it records."
            ) from error


def _released(holdings: Holdings, slices: Sequence[HeldSlice], release: Release) -> tuple[HeldSlice, ...]:
    """Return the entries with their release. A dismissal takes along the good tables that were held only for it."""
    held, found = Slices(holdings.held), []
    for each in slices:
        entry = held.find(each) if each.findings else each  # A run of an earlier version has no entry.
        if entry is None or entry.findings != each.findings:
            raise InputError(f"{each.label} was offered, dismissed or checked again just now. Look at the list again.")
        held.drop(entry)
        found.append(replace(entry, release=replace(release, run=each.run)))
    if release.dismiss:
        left = {each.slice for each in found} - {each.slice for each in held if each.at_fault}
        runs = {each.run for each in found}
        found += [replace(each, release=release) for each in held if each.slice in left and each.run in runs]
    return tuple(found)
