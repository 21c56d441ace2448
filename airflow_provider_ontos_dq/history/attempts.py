"""Tells which runs are attempts at one check, so that a later one takes the place of what came before it.

Attempts share a `TaskRef`, or come from the tasks of one gate in one DAG run. A retry and a clear count alike.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..model.schedule import is_scheduled_run
from .entry import Entry, place

BROKEN_SUFFIX = "-broken"

DagRun = tuple[str, str]


def job_of(run: str) -> str:
    """Return the run of the job that a report belongs to.

    When a job breaks, a broken report is stored under the job's run name plus `BROKEN_SUFFIX`. It takes the place of
    any report that the job wrote itself.
    """
    return run.removesuffix(BROKEN_SUFFIX)


def one_for_each_job(entries: Iterable[Entry]) -> list[Entry]:
    """Return the entries oldest first, without those whose place a job's broken report takes."""
    by_job = {job_of(entry.run): entry for entry in sorted(entries, key=lambda e: (e.run != job_of(e.run), e.time))}
    return sorted(by_job.values(), key=lambda entry: (entry.time, entry.run))


def dag_run_of(entry: Entry) -> DagRun | None:
    """Return the DAG run that asked for a check. The command line has none, and a collector only finds its runs."""
    return (entry.task.dag_id, entry.task.run_id) if entry.task and not is_scheduled_run(entry.run) else None


def same_gate(one: Entry, other: Entry) -> bool:
    """Return True if both come from one task, or one from the task that compiles or starts the other's check.

    They may be of different DAG runs. A run of the command line has no gate.
    """
    if not (one.task and other.task) or one.task.dag_id != other.task.dag_id:
        return False
    same_index = one.task.map_index == other.task.map_index
    if one.task.task_id == other.task.task_id:
        return same_index
    if one.task.task_id in other.upstream:
        return same_index or one.task.map_index < 0
    if other.task.task_id in one.upstream:
        return same_index or other.task.map_index < 0
    if all(table.outcomes for entry in (one, other) for table in entry.tables[:1]):
        return False
    # An older entry does not name its upstream tasks. It goes with the tasks of its group that check the same tables.
    groups = {task.task_id.rpartition(".")[0] for task in (one.task, other.task)}
    tables = {frozenset(place(entry, table) for table in entry.tables) for entry in (one, other)}
    return same_index and len(groups) == len(tables) == 1


def replaces(later: Entry, earlier: Entry) -> bool:
    """Return True if a run is a further attempt at an earlier one, whatever tables and slices the two cover."""
    return dag_run_of(later) is not None and dag_run_of(later) == dag_run_of(earlier) and same_gate(later, earlier)


def replacements(entries: Sequence[Entry]) -> dict[str, Entry]:
    """Return, for each run that a retry or a clear has replaced, the next attempt. ``entries`` are oldest first."""
    found: dict[str, Entry] = {}
    standing: dict[DagRun, list[Entry]] = defaultdict(list)
    for entry in entries:
        if dag_run := dag_run_of(entry):
            found |= {earlier.run: entry for earlier in standing[dag_run] if same_gate(entry, earlier)}
            standing[dag_run] = [*(earlier for earlier in standing[dag_run] if earlier.run not in found), entry]
    return found


def in_force(entries: Sequence[Entry]) -> list[Entry]:
    """Return the entries that no retry or clear has replaced, the worst first. ``entries`` are oldest first."""
    replaced = replacements(entries)
    standing = (entry for entry in entries if entry.run not in replaced)
    return sorted(standing, key=lambda entry: (entry.verdict.rank, entry.time), reverse=True)
