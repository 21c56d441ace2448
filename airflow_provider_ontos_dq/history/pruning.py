"""Removes the folders of old runs, since their reports and pages hold sample rows."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timezone

from ..decisions.ledger import Ledger
from ..errors import NotStored
from ..store.base import Store
from ..store.layout import RUNS, history_folder, job_path, report_path, run_folder
from .attempts import BROKEN_SUFFIX, job_of
from .contents import run_hash_in, short_hash, time_in
from .current import deciding_runs
from .index import History
from .summary import SETTLED

_RECENT = f"it is under {SETTLED.days} days old, so a publish, a gate or a collector may still read it"
_LATEST = "it holds the latest result of a table"
_HELD_BACK = "it holds a slice that is still held back"
_UNCOLLECTED = "it is not in the history, so it may be running or waiting to be collected and published"
_UNDATED = "nothing in it has a date, so its job may be starting"


@dataclass(frozen=True)
class OldRun:
    """The folders of one job: its own, and that of its broken report if it has one."""

    folders: tuple[str, ...]
    time: datetime | None
    """None when nothing in it has a date."""
    needed: str
    """Why the run may still be needed, or an empty string."""


@dataclass(frozen=True)
class Pruning:
    """The old runs to remove, and those to keep."""

    removed: list[OldRun]
    kept: list[OldRun]


def _end_time(store: Store, run: str) -> datetime | None:
    """Return when a run's report was finished, or else its job's deadline. It dates runs with no history entry."""
    with suppress(NotStored, ValueError, KeyError, TypeError):
        return datetime.fromisoformat(json.loads(store.read(report_path(run)))["finished_at"]).astimezone(timezone.utc)
    with suppress(NotStored, ValueError, KeyError, TypeError):
        return datetime.fromtimestamp(json.loads(store.read(job_path(run)))["deadline"], timezone.utc)
    return None


def select(history: History, cutoff: datetime, now: datetime, force: bool = False) -> Pruning:
    """Return which runs from before ``cutoff`` to remove and to keep, without changing the store.

    ``force`` also selects the runs that may still be needed, if they are known to be that old.
    """
    store, dags = history.store, [history.of_dag(dag_id) for dag_id in history.dag_ids()]
    recorded = {run_hash_in(name): time_in(name) for dag in dags for name in dag.names}
    states = [state for dag in dags for state in dag.states]
    shown = {job_of(held.run): _HELD_BACK for held in history.held_slices()}
    shown |= {job_of(state.newest.entry.run): _LATEST for state in states}
    jobs = defaultdict(list)
    for name in store.names(RUNS):
        jobs[job_of(name)].append(name)
    removed: list[OldRun] = []
    kept: list[OldRun] = []
    for job, folders in jobs.items():
        if time := recorded.get(short_hash(job + BROKEN_SUFFIX)) or recorded.get(short_hash(job)):
            needed = _RECENT if now - time < SETTLED else shown.get(job, "")
        else:
            time, needed = max(filter(None, (_end_time(store, name) for name in folders)), default=None), _UNCOLLECTED
        if time is None:
            if non_empty := tuple(name for name in folders if store.names(run_folder(name))):
                kept.append(OldRun(non_empty, None, _UNDATED))
        elif time < cutoff:
            (kept if needed and not force else removed).append(OldRun(tuple(folders), time, needed))
    return Pruning(removed, kept)


def old_entries(history: History, cutoff: datetime, kept: Collection[OldRun]) -> dict[str, list[str]]:
    """Return, by job, the paths of the entries from before ``cutoff`` on which no table's state depends."""
    found: dict[str, list[str]] = {}
    for dag_id in history.dag_ids():
        by_hash = defaultdict(list)
        for name in history.of_dag(dag_id).names:
            by_hash[run_hash_in(name)].append(f"{history_folder(dag_id)}/{name}")
        entries = history.entries([dag_id])
        jobs = {job_of(run.folders[0]) for run in kept}
        staying = {entry.run for entry in entries if entry.time >= cutoff or job_of(entry.run) in jobs}
        staying |= {entry.run for entry in entries if entry.waives_a_removal}
        # The last run that left a vanished check open hands it on, even if its slice decides nothing.
        staying.update([e.run for e in entries if any(each.vanished for each in e.tables)][-1:])
        needed = deciding_runs(entries, staying)
        for job in (job_of(entry.run) for entry in entries if entry.run not in needed):
            found.setdefault(job, []).extend([*by_hash[short_hash(job)], *by_hash[short_hash(job + BROKEN_SUFFIX)]])
    return found


def remove(store: Store, run: OldRun) -> None:
    """Delete a run's folders.

    The broken report goes last, so that an interrupted removal never leaves only the report that it replaced.
    """
    for name in sorted(run.folders, key=lambda name: name.endswith(BROKEN_SUFFIX)):
        store.delete_folder(run_folder(name))


def forget(history: History, old: Mapping[str, Sequence[str]]) -> None:
    """Delete what `old_entries` found, and bring every DAG's summary up to date.

    The oldest go first, and a broken report's entry after the one that it replaces, so that an interruption does not
    bring back a result that was replaced.
    """
    for paths in old.values():
        for path in paths:
            history.store.delete(path)
    for dag_id in history.dag_ids():
        history.summarise(dag_id)


def forget_decisions(store: Store, cutoff: datetime, now: datetime) -> None:
    """Delete gates' old documents. Recent ones stay, as a gate that is deciding now must see every later number."""
    Ledger(store).prune(min(cutoff, now - SETTLED))
