"""Writes the failing and the passing rows to two Delta tables. A run replaces only what it has newer rows for."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from ....errors import BrokenCheck
from ....model.periods import Grain
from ....model.plan import Severity, TablePlan
from ....model.spec import Quarantine
from ....sql import text as sql
from ....sql.checks import SqlCheck
from ....sql.slices import partition_columns
from ....sql.types import quote
from ....state.measured_values import location_of
from ...engine.commits import Commit, Record
from ...engine.targets import Target, despite_conflicts
from ...rows.checked_rows import CheckedRows, FailureCondition, with_supplied
from ...rows.tables import setting_for
from . import kept_rows
from .kept_rows import Region, Unfiltered
from .ownership import FAILED_CHECKS, Half

_NEWER = "Quarantine keeps the rows that a run on a later version of the table wrote, in place of this run's."


def separate(
    checked: CheckedRows,
    table: TablePlan,
    targets: Quarantine,
    failing: Mapping[SqlCheck, FailureCondition],
    sizes: Mapping[str, int],
) -> tuple[str, ...]:
    """Write the checked rows to the targets, and return notes for the report.

    ``failing`` holds the checks that some row breaks, and ``sizes`` the number of rows by slice's key.
    """
    halves = _halves(checked, table, targets)
    for half in halves:
        if half.target.exists():
            half.require_ours()
    counted = sum(sizes.values())
    if checked.opened.version is None:
        _require_unchanged(checked.rows.count(), counted)
    rows = _divided(checked, failing)
    with ExitStack() as turns:
        for half in sorted(halves, key=lambda half: half.target.place):
            turns.enter_context(half.target.turn())
        for half in halves:
            if not half.target.exists():
                like, folders = rows[half.is_failing], checked.slices.cut.folders
                # Delta needs one column that is no partition column.
                half.target.create(like, folders if len(folders) < len(like.columns) else ())
        for half in halves:
            half.claim()
        partitions = kept_rows.filled_partitions(checked, table, sizes)
        if partitions.where == sql.FALSE or not halves:
            return partitions.notes
        return _Write(checked, table, halves, partitions).run(rows, counted)


def _halves(checked: CheckedRows, table: TablePlan, targets: Quarantine) -> list[Half]:
    engine, spec = checked.tables.engine, checked.tables.spec
    places = list(filter(None, (targets.failing, targets.passing)))
    if any(map(checked.tables.is_shared, places)):
        raise BrokenCheck(
            "Quarantine would overwrite, or lie inside, a checked table or another quarantine table. "
            "Give each half a table of its own."
        )
    if not all(map(engine.can_write, places)):
        raise BrokenCheck("The local engine has no catalog, and writes to no URL. Give the quarantine tables as paths.")
    bad, good = (engine.target(place) if place else None for place in (targets.failing, targets.passing))
    location = location_of(table, spec) if setting_for(table, spec.tables) else ""
    return [Half(target, table, checked.opened.row, location, target is bad, bad) for target in (bad, good) if target]


def _divided(checked: CheckedRows, failing: Mapping[SqlCheck, FailureCondition]) -> dict[bool, DataFrame]:
    """Return the failing rows under True, and the passing ones under False."""
    frame = with_supplied(checked.with_helpers(helper for rule in failing for helper in rule.helpers), failing.values())
    columns = [quote(name) for name, _ in checked.opened.row.fields]
    bad = sql.any_of(f"({fails.sql})" for rule, fails in failing.items() if rule.check.severity is Severity.ERROR)
    names = [f"CASE WHEN {fails.sql} THEN {sql.string(rule.check.name)} END" for rule, fails in failing.items()]
    broken = f"array_compact(array({', '.join(names) or 'CAST(NULL AS STRING)'})) AS {FAILED_CHECKS}"
    return {
        True: frame.where(bad).selectExpr(*(c for c in columns if c.lower() != quote(FAILED_CHECKS)), broken),
        False: frame.where(sql.negate(bad)).selectExpr(*columns),
    }


def _require_unchanged(found: int, counted: int) -> None:
    if found != counted:
        raise BrokenCheck(
            f"There are {found:,} rows to write, and {counted:,} were checked: the table changed meanwhile. "
            "Run it again."
        )


def _smallest(grains: Sequence[str | None]) -> str:
    """Return the smallest of the grains, or an empty string if none is set."""
    return next((grain.value for grain in (Grain.HOUR, Grain.DAY, Grain.MONTH) if grain in grains), "")


@dataclass
class _Write:
    """One run's write to the tables that it owns."""

    checked: CheckedRows
    table: TablePlan
    halves: Sequence[Half]
    partitions: Region
    """Those for which the run has rows."""

    def run(self, rows: Mapping[bool, DataFrame], counted: int) -> tuple[str, ...]:
        region, notes = self._region(), []
        older = self._unfiltered_rows(region)
        found = sum(rows[kind].count() for kind in rows.keys() - {half.is_failing for half in self.halves})
        for half in self.halves:
            write = functools.partial(self._replace, half, rows[half.is_failing], region, older)
            held, is_late = despite_conflicts(write)
            found += held
            notes += [_NEWER] if is_late else []
        _require_unchanged(found, counted)
        return (*region.notes, *dict.fromkeys(notes))

    def _region(self) -> Region:
        """Return the partitions, less what is stored for slices of them that the run has no rows for."""
        region, checked = self.partitions, self.checked
        size = checked.tables.spec.partitioning.size
        grain = _smallest([size, self._record.grain])
        # The whole table, or a month, may hold days that earlier runs wrote one by one.
        holds_smaller = checked.slices.cut.where == sql.TRUE or any(
            each.period and each.period.grain != grain and self._earlier.grain for each in checked.slices.cut.keys
        )
        names = self._record.partition_columns if holds_smaller else ()
        if not (names or checked.slices.split.columns):
            return region
        stored = [self._stored(half.target).where(checked.slices.filter.condition) for half in self.halves]
        if names:
            region = kept_rows.without_lost_partitions(region, checked, stored, names, Grain(grain))
        if checked.slices.split.columns:
            region = kept_rows.without_lost_segments(region, checked, self.table, stored)
        return region

    def _replace(self, half: Half, rows: DataFrame, region: Region, older: Unfiltered | None) -> tuple[int, bool]:
        """Write one half. Return how many of its rows are accounted for, and whether newer rows stayed."""
        target, superseded = half.target, 0
        seen = next(target.commits()).version
        newer = self._newer(target.commits())
        is_late = newer.where != sql.FALSE and self._meets(newer, region, target)
        if is_late:
            superseded = rows.where(newer.where).count()
            region = region.without(newer.where, newer.columns, _NEWER)
            rows = rows.where(region.where)
        own = replaced = kept_rows.narrowed(region, self.checked)
        if own.where == sql.FALSE:
            return superseded, is_late
        if older:
            replaced = replace(own, where=sql.any_of([own.where, sql.all_of([region.where, older.where])]))
            again = older.to_write_again(self._stored(target, seen).where(region.where))
            rows = rows.unionByName(again, allowMissingColumns=True)
        record = replace(self._record, write=uuid.uuid4().hex)
        target.replace(rows, replaced.where, replaced.columns, record)
        commits = target.commits_after(seen)
        version = next((commit.version for commit in commits if commit.record == record), None)
        held = self._stored(target, version).where(own.where).count()
        if version is not None:
            is_late |= self._put_back(target, replaced, (each for each in commits if each.version < version), version)
        return held + superseded, is_late

    def _unfiltered_rows(self, region: Region) -> Unfiltered | None:
        if not (names := set(map(str.lower, self.checked.slices.filter.columns))):
            return None
        stored = [half.target.read() for half in self.halves]
        has_columns = any(names <= set(map(str.lower, frame.columns)) for frame in stored)
        widened = [kept_rows.with_columns_of(self.checked.opened.frame, frame) for frame in stored]
        return kept_rows.unfiltered_rows(region, self.checked, self.table, widened, has_columns)

    def _meets(self, newer: Region, region: Region, target: Target) -> bool:
        """Return True if some checked or stored row lies in both regions."""
        both = sql.all_of([newer.where, kept_rows.narrowed(region, self.checked).where])
        return any(frame.where(both).count() for frame in (self.checked.rows, self._stored(target)))

    def _put_back(self, target: Target, replaced: Region, meanwhile: Iterable[Commit], version: int) -> bool:
        """Restore any newer rows that came between reading the history and the commit of ``version``."""
        newer = self._newer(meanwhile)
        if newer.where == sql.FALSE or not self._meets(newer, replaced, target):
            return False
        where, columns = sql.all_of([replaced.where, newer.where]), (*replaced.columns, *newer.columns)
        rows, record = self._stored(target, version - 1).where(where), replace(self._record, partitions=sql.FALSE)
        despite_conflicts(lambda: target.replace(rows, where, columns, record))
        return True

    def _newer(self, commits: Iterable[Commit]) -> Region:
        own, recent = self._record, iter(commits)
        first = next(recent, None)  # Read before the checked table's history, which then has all that it names.
        if first is None or own.version is None or (newest := next(self._source.commits()).version) == own.version:
            return Region(sql.FALSE)
        return kept_rows.newer_rows([first, *recent], own, newest, self.checked.opened.frame.columns)

    def _stored(self, target: Target, version: int | None = None) -> DataFrame:
        return kept_rows.with_columns_of(self.checked.opened.frame, target.read(version))

    @property
    def _source(self) -> Target:
        tables = self.checked.tables
        path = setting_for(self.table, tables.spec.tables)
        return tables.engine.target(self.table.table if path is None else path if "/" in path else f"./{path}")

    def _source_id(self) -> str:
        try:
            return self._source.detail().id
        except Exception:  # A streaming table has versions, and may refuse to give its detail.
            return self._source.place

    @functools.cached_property
    def _record(self) -> Record:
        checked, version = self.checked, self.checked.opened.version
        earlier = self._earlier.partition_columns
        still_there = earlier if all(map(checked.opened.row.field, earlier)) else ()
        grains = [each.period.grain for each in checked.slices.cut.keys if each.period]
        return Record(
            run=checked.tables.spec.run,
            source="" if version is None else self._source_id(),
            version=version,
            partitions=self.partitions.where,
            filter=checked.slices.filter.condition,
            filter_columns=list(checked.slices.filter.columns),
            partition_columns=list(checked.slices.cut.columns or still_there),
            grain=_smallest([self._earlier.grain, *grains]),
        )

    @functools.cached_property
    def _earlier(self) -> Record:
        """By which columns and grain earlier runs chose partitions. Release 0.1.0 left no record, and had only days."""
        target, in_parts = self.halves[-1].target, False
        for commit in target.commits():
            if record := commit.record:
                return record
            is_append = commit.parameters.get("mode") == "Append" and commit.version > 1
            in_parts |= commit.operation == "WRITE" and (is_append or "predicate" in commit.parameters)
        declared = partition_columns(self.table, self.checked.opened.row, self.checked.tables.spec.partitioning)
        columns = target.detail().partition_columns or (declared if in_parts else ())
        return Record(partition_columns=columns, grain=Grain.DAY.value if in_parts else "")
