"""Finds the checks that earlier runs had and a plan has lost, from the history in the store.

Ontos erases rules as a side effect of other edits, and keeps no trace. So a check that fails and then vanishes from a
contract there is listed as a blocking rule that did not run, in every DAG of that environment. Each run hands it on to
the next in its history entry, until the check is back, a run waives it, or the contract has another version.
Any other removed check gets a note in the next run of the task that had it.
"""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from ..errors import InputError, NotStored, OntosDqError
from ..history.entry import VANISHED, Entry, TableEntry, TaskRef, rules_hash, schema_names
from ..history.index import History
from ..history.summary import DagHistory
from ..model.constraints import Broken
from ..model.plan import Check, Note, NoteKind, Plan, Severity, TablePlan, Unchecked
from ..model.spec import RunSpec
from ..store.base import Store

log = logging.getLogger(__name__)


def with_removed_checks(spec: RunSpec, plan: Plan, history: History, task: TaskRef | None = None) -> RunSpec:
    """Return the specification with the checks that the plan has lost, as unchecked rules and as notes.

    A history that cannot be read is an error only for a contract in Ontos, whose verdict depends on it.

    :param task: The task that starts the run, or None for the command line.
    """
    in_ontos = {contract.id for contract in plan.contracts if contract.ontos_id}
    try:
        dags = history.of_dag_and_contracts(task.dag_id if task else None, in_ontos)
        earlier = _EarlierRuns(plan, history.store, dags)
        vanished = [entry for table in plan.tables if table.contract in in_ontos for entry in earlier.vanished(table)]
        notes = dict.fromkeys(note for table in plan.tables for note in earlier.removed(table, task))
    except (OntosDqError, OSError) as error:
        if in_ontos:
            raise
        log.warning("The history cannot be read, so checks that were removed are not named. %s", error)
        return spec
    listed = {(entry.contract, entry.check) for entry in vanished}
    others = (note for note in notes if (note.contract, note.source) not in listed)
    return replace(spec, unchecked=(*spec.unchecked, *vanished), notes=(*spec.notes, *others))


class _Run(NamedTuple):
    """One table in an earlier run."""

    entry: Entry
    table: TableEntry


class _EarlierRuns:
    """The runs in a plan's environment that got as far as a report. A run that broke as a whole compared nothing."""

    def __init__(self, plan: Plan, store: Store, dags: Sequence[DagHistory]) -> None:
        self._plan, self._store = plan, store
        self._plan_of = cache(self._load)
        self._runs: dict[tuple[str, str], list[_Run]] = defaultdict(list)
        """By `_keys`, the newest first."""
        self._waived: dict[tuple[str, str], Entry] = {}
        """By contract and check, the last run that waived its removal."""
        entries = filter(self._counts, (entry for dag in dags for entry in dag.recent))
        for entry in sorted(entries, key=lambda entry: entry.time, reverse=True):
            for table in entry.tables:
                for key in _keys(table):
                    self._runs[key].append(_Run(entry, table))
                for name in table.vanished.waived if table.vanished else ():
                    self._waived.setdefault((table.contract, name), entry)
        self._failures: dict[str, dict[tuple[str, str, str], _Run]] = defaultdict(dict)
        """By contract, then plan, schema and check: the last run in which it still holds a slice back, or is waived."""
        standing = (result for dag in dags for result in dag.standing if self._counts(result.entry))
        for result in sorted(standing, key=lambda result: result.entry.time):
            entry, table = result.entry, result.table
            for check in (table.failed_checks[at] for at in result.outcome.failing):
                if not check.verdict.good or check.name in table.waived:
                    self._failures[table.contract][entry.plan, table.schema, check.name] = _Run(entry, table)

    def vanished(self, table: TablePlan) -> list[Unchecked]:
        """Return the failing checks that vanished from a table's contract in Ontos, and that nobody has waived."""
        found = {entry.check: entry for entry in (*self._newly_vanished(table), *self._still_vanished(table))}
        return [replace(found[name], contract=table.contract, schema=table.schema) for name in sorted(found)]

    def removed(self, table: TablePlan, task: TaskRef | None) -> Iterator[Note]:
        """Yield a note for each check that the task's last run had. A retry or a clear gets the same notes."""
        for entry, own in self._last_runs(table, task):
            if entry.plan == self._plan.id:
                continue
            gone = [old for old in entry.tables if old.contract == own.contract and self._has_left(old, table)]
            for old in (own, *gone):
                schema = table.schema if old.schema == table.schema else None
                for check in self._lost(_Run(entry, old), table):
                    text = f"The last run had this check, and this one has not. {check.message}".strip()
                    yield Note(NoteKind.REMOVED, check.name, text, table.contract, schema)

    def _newly_vanished(self, table: TablePlan) -> Iterator[Unchecked]:
        names, lost = {check.name for check in table.checks}, dict[tuple[str, str], dict[str, Check]]()
        for (plan_id, schema, name), run in self._failures[table.contract].items():
            if name in names or self._is_waived(table, name, run.entry) or not self._stands_for(table, run):
                continue
            if (before := self._plan_of(plan_id)) is None:
                yield _unchecked(name, run.entry)
                continue
            if (plan_id, schema) not in lost:
                lost[plan_id, schema] = {check.name: check for check in self._lost(run, table)}
            check = lost[plan_id, schema].get(name)
            if check and self._was_erased(check, before, before.table(table.contract, schema), table):
                yield _unchecked(name, run.entry, check, table)

    def _still_vanished(self, table: TablePlan) -> Iterator[Unchecked]:
        """Yield what the last run of each task left open. That run may have passed the slice which had failed."""
        last: dict[object, _Run] = {}
        runs = (run for key in _keys(table) for run in self._runs[key])
        for run in sorted(runs, key=lambda run: run.entry.time, reverse=True):
            is_own = run.table.schema == table.schema or self._has_left(run.table, table)
            if run.table.contract == table.contract and is_own:
                last.setdefault(run.entry.task and (run.entry.task.dag_id, run.entry.task.task_id), run)
        for entry, old in last.values():
            for lost in old.vanished.open if old.vanished else ():
                if self._is_waived(table, lost.check, entry) or self._has_check(table.contract, lost.check):
                    continue
                if (before := self._plan_of(entry.plan)) is None or self._is_same_version(before, table):
                    yield lost

    def _last_runs(self, table: TablePlan, task: TaskRef | None) -> list[_Run]:
        """Return a task's last run on a table. If it was of this DAG run, go back to the last one that was not."""
        by_key = ([run for run in self._runs[key] if _is_by(run.entry, task)] for key in _keys(table))
        runs = next(filter(None, by_key), [])
        if task is None:
            return runs[:1]
        runs = [run for run in runs if run.entry.task and run.entry.task.map_index == task.map_index] or runs
        others = (at for at, run in enumerate(runs) if run.entry.task and run.entry.task.run_id != task.run_id)
        return runs[: next(others, len(runs)) + 1]

    def _stands_for(self, table: TablePlan, run: _Run) -> bool:
        """Return True if an earlier run's schema is this one, or was checked beside it and has left the contract."""
        if run.table.schema == table.schema:
            return True
        beside = (old for old in run.entry.tables if old.contract == table.contract)
        return self._has_left(run.table, table) and any(
            old.schema == table.schema or old.table == table.table for old in beside
        )

    def _has_left(self, old: TableEntry, table: TablePlan) -> bool:
        """Return True if the table's contract has no schema of the old one's name."""
        schemas = schema_names(self._plan.contract(table.contract))
        return bool(schemas) and old.schema not in schemas

    def _lost(self, run: _Run, table: TablePlan) -> list[Check]:
        """Return the checks of an earlier run that the plan has neither by their name nor under another."""
        is_renamed = run.table.schema != table.schema
        tables = [each for each in self._plan.tables if each.table == run.table.table] if is_renamed else [table]
        if run.table.rules in map(rules_hash, tables) or (before := self._plan_of(run.entry.plan)) is None:
            return []
        names = {check.name for each in tables for check in each.checks}
        checks = before.table(run.table.contract, run.table.schema).checks
        missing = [check for check in checks if check.name not in names and not isinstance(check.test, Broken)]
        meanings = {_meaning(check) for each in tables for check in each.checks} if missing else set()
        return [check for check in missing if _meaning(check) not in meanings]

    def _was_erased(self, check: Check, before: Plan, old: TablePlan, table: TablePlan) -> bool:
        """Return True if a check went with an edit of its contract in Ontos, and not of a file or a shape."""
        if not self._is_same_version(before, table):
            return False
        then, now = before.contract(table.contract), self._plan.contract(table.contract)
        is_rule = any(source.pointer is not None for source in check.sources)
        is_shape = any(source.pointer is None for source in check.sources)
        is_edited = not now.from_file and then.document != now.document
        is_unassigned = old.schema != table.schema or not _assignments(old, check) <= _assignments(table, check)
        return (is_rule and is_edited) or (is_shape and is_unassigned)

    def _is_same_version(self, before: Plan, table: TablePlan) -> bool:
        then, now = before.contract(table.contract), self._plan.contract(table.contract)
        return (then.version, then.from_file) == (now.version, now.from_file)

    def _is_waived(self, table: TablePlan, name: str, since: Entry) -> bool:
        waiving = self._waived.get((table.contract, name))
        return waiving is not None and waiving.time >= since.time

    def _has_check(self, contract: str, name: str) -> bool:
        tables = (table for table in self._plan.tables if table.contract == contract)
        return any(check.name == name for table in tables for check in table.checks)

    def _counts(self, entry: Entry) -> bool:
        return not entry.error and (entry.environment or "").casefold() == (self._plan.environment or "").casefold()

    def _load(self, plan_id: str) -> Plan | None:
        try:
            return self._plan if plan_id == self._plan.id else self._store.load_plan(plan_id)
        except (NotStored, InputError) as error:
            log.warning("The plan of an earlier run cannot be compared with this one. %s", error)
            return None


def _keys(table: TableEntry | TablePlan) -> tuple[tuple[str, str], ...]:
    """Return the ways to find a table's runs, the best first. Ontos gives each version of a contract a new id."""
    name = table.contract_name or table.contract
    return (table.contract, f"schema {table.schema}"), (name, f"table {table.table}")


def _is_by(entry: Entry, task: TaskRef | None) -> bool:
    """Return True if a task started the run. A sensor may have recorded it."""
    if entry.task is None or task is None:
        return entry.task is task
    return entry.task.dag_id == task.dag_id and task.task_id in (entry.task.task_id, *entry.upstream)


def _meaning(check: Check) -> str:
    return repr((check.test, check.severity, check.tolerance, check.thresholds, check.percent))


def _assignments(table: TablePlan, check: Check) -> set[str]:
    """Return the classes and properties through which a shape's check may have reached a table."""
    column = table.column(check.column) if check.column else None
    return {*table.classes, *(column.iris if column else (iri for each in table.columns for iri in each.iris))}


def _unchecked(name: str, failed: Entry, check: Check | None = None, table: TablePlan | None = None) -> Unchecked:
    column = table.column(check.column) if table and check and check.column else None
    source = check.sources[0] if check and check.sources else None
    reason = (
        f"The check failed on {failed.time:%Y-%m-%d}, and has since vanished from the contract in Ontos, which can "
        "erase rules when a schema is edited. Add it again under the same name, or make a new version of the contract. "
        "If it was removed on purpose, one run with an override confirms that."
    )
    return Unchecked(
        VANISHED,
        name,
        reason,
        property_iri=(source and source.property_iri) or next(iter(column.iris if column else ()), None),
        message=check.message if check else "",
        text=source.text if source else "",
        severity=Severity.ERROR,
        check=name,
    )
