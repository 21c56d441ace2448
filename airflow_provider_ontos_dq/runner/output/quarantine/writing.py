"""Writes rows to the two Delta tables of a quarantine. A run replaces only what it has newer rows for."""

from __future__ import annotations

import functools
import uuid
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame

from ....errors import BrokenCheck
from ....model.periods import Grain
from ....model.plan import TablePlan, setting_for
from ....sql import text as sql
from ....sql.slices import partition_columns
from ...engine.commits import Commit, Record
from ...engine.targets import Target, despite_conflicts
from ...rows.checked_rows import CheckedRows
from . import kept_rows
from .columns import own_columns, with_added
from .kept_rows import Region, Unfiltered
from .ownership import Half

_NEWER = "Quarantine keeps the rows that a run on a later version of the table wrote, in place of this run's."


def _require_unchanged(found: int, counted: int) -> None:
    if found != counted:
        raise BrokenCheck(
            f"There are {found:,} rows to write, and {counted:,} were checked: the table changed meanwhile. "
            "Run it again."
        )


def _smallest(grains: Sequence[str | None]) -> str:
    """Return the smallest of the grains, or an empty string if none is set."""
    return next((grain.value for grain in (Grain.HOUR, Grain.DAY, Grain.MONTH) if grain in grains), "")


@dataclass(frozen=True)
class Written:
    """What came of one write."""

    version: int
    notes: tuple[str, ...] = ()
    is_raced: bool = False
    """The table has rows of the same slices that another run wrote."""


@dataclass(eq=False)
class Writer:
    """One run's writes to the tables that it owns."""

    checked: CheckedRows
    table: TablePlan
    halves: Sequence[Half]
    sizes: Mapping[str, int]
    """The number of checked rows, by slice's key."""

    def require_fit(self) -> None:
        """Raise `BrokenCheck` if a table is not ours, or the checked one has changed. Nothing is written."""
        for half in self.halves:
            if half.target.exists():
                half.require_ours()
        if self.checked.opened.version is None:
            _require_unchanged(self.checked.rows.count(), sum(self.sizes.values()))

    def claim(self) -> None:
        """Create the tables that are missing, and mark all as ours."""
        source, folders = self.checked.opened.frame, self.checked.slices.cut.folders
        for half in self.halves:
            if not half.target.exists():
                own = source.selectExpr(*own_columns(source))
                like = with_added(own) if half.is_failing else own
                # Delta needs one column that is no partition column.
                half.target.create(like, folders if len(folders) < len(like.columns) else ())
        for half in self.halves:
            half.claim()

    def write(self, half: Half, rows: DataFrame, only: Region, settled: Region, expected: int | None) -> Written:
        """Put the rows in place of the stored ones in `region` that meet ``only``.

        No run on an older version then replaces those in ``settled``. ``expected`` is the number of rows, if known.
        """
        region, record = self.region.within(only), self._record
        if self.partitions.where == sql.FALSE or only.where == sql.FALSE:
            return Written(next(half.target.commits()).version, region.notes)
        if settled.where != sql.TRUE:
            condition, columns = sql.all_of([record.filter, settled.where]), [*record.filter_columns, *settled.columns]
            record = replace(record, filter=condition, filter_columns=columns)
        write = functools.partial(self._replace, half, rows, region, self._older, record)
        held, version, is_late = despite_conflicts(write)
        if expected is not None:
            counted = sum(self.sizes.values())
            _require_unchanged(counted - expected + held, counted)
        return Written(version, (*region.notes, *([_NEWER] if is_late else [])), is_late)

    def amend(self, half: Half, rows: DataFrame, where: str) -> None:
        """Put the rows in place of the stored ones that meet a condition, whatever their slice."""
        record = replace(self._record, write=uuid.uuid4().hex, partitions=sql.FALSE)
        despite_conflicts(lambda: half.target.replace(rows, where, rows.columns, record))

    def stored(self, half: Half, version: int | None = None) -> DataFrame:
        """Return a half's rows, with NULL in the columns that it has yet to gain."""
        frame = kept_rows.with_columns_of(self._own, half.target.read(version))
        return with_added(frame) if half.is_failing else frame

    @functools.cached_property
    def _own(self) -> DataFrame:
        return self.checked.opened.frame.selectExpr(*own_columns(self.checked.opened.frame))

    @functools.cached_property
    def partitions(self) -> Region:
        """Those for which the run has rows."""
        return kept_rows.filled_partitions(self.checked, self.table, self.sizes)

    @functools.cached_property
    def region(self) -> Region:
        """The partitions, less what is stored for slices of them that the run has no rows for."""
        region, checked = self.partitions, self.checked
        if region.where == sql.FALSE:
            return region
        size = checked.tables.spec.partitioning.size
        grain = _smallest([size, self._record.grain])
        # The whole table, or a month, may hold days that earlier runs wrote one by one.
        holds_smaller = checked.slices.cut.where == sql.TRUE or any(
            each.period and each.period.grain != grain and self._earlier.grain for each in checked.slices.cut.keys
        )
        names = self._record.partition_columns if holds_smaller else ()
        if not (names or checked.slices.split.columns):
            return region
        stored = [self.stored(half).where(checked.slices.filter.condition) for half in self.halves]
        if names:
            region = kept_rows.without_lost_partitions(region, checked, stored, names, Grain(grain))
        if checked.slices.split.columns:
            region = kept_rows.without_lost_segments(region, checked, self.table, stored)
        return region

    def _replace(
        self, half: Half, rows: DataFrame, region: Region, older: Unfiltered | None, record: Record
    ) -> tuple[int, int, bool]:
        """Write one half. Return how many of its rows are accounted for, its version, and whether newer rows stayed."""
        target, superseded = half.target, 0
        seen = next(target.commits()).version
        newer = self._newer(target.commits())
        is_late = newer.where != sql.FALSE and self._meets(newer, region, half)
        if is_late:
            superseded = rows.where(newer.where).count()
            region = region.without(newer.where, newer.columns, _NEWER)
            rows = rows.where(region.where)
        own = replaced = kept_rows.narrowed(region, self.checked)
        if own.where == sql.FALSE:
            return superseded, seen, is_late
        if older:
            replaced = replace(own, where=sql.any_of([own.where, sql.all_of([region.where, older.where])]))
            again = older.to_write_again(self.stored(half, seen).where(region.where))
            rows = rows.unionByName(again, allowMissingColumns=True)
        record = replace(record, write=uuid.uuid4().hex)
        target.replace(rows, replaced.where, replaced.columns, record)
        commits = target.commits_after(seen)
        version = next((commit.version for commit in commits if commit.record == record), None)
        held = self.stored(half, version).where(own.where).count()
        if version is not None:
            is_late |= self._put_back(half, replaced, (each for each in commits if each.version < version), version)
        return held + superseded, next(target.commits()).version if is_late or version is None else version, is_late

    @functools.cached_property
    def _older(self) -> Unfiltered | None:
        if not (names := set(map(str.lower, self.checked.slices.filter.columns))):
            return None
        stored = [half.target.read() for half in self.halves]
        has_columns = any(names <= set(map(str.lower, frame.columns)) for frame in stored)
        widened = [kept_rows.with_columns_of(self.checked.opened.frame, frame) for frame in stored]
        return kept_rows.unfiltered_rows(self.region, self.checked, self.table, widened, has_columns)

    def _meets(self, newer: Region, region: Region, half: Half) -> bool:
        """Return True if some checked or stored row lies in both regions."""
        both = sql.all_of([newer.where, kept_rows.narrowed(region, self.checked).where])
        return any(frame.where(both).count() for frame in (with_added(self.checked.rows), self.stored(half)))

    def _put_back(self, half: Half, replaced: Region, meanwhile: Iterable[Commit], version: int) -> bool:
        """Restore any newer rows that came between reading the history and the commit of ``version``."""
        newer = self._newer(meanwhile)
        if newer.where == sql.FALSE or not self._meets(newer, replaced, half):
            return False
        where, columns = sql.all_of([replaced.where, newer.where]), (*replaced.columns, *newer.columns)
        rows, record = self.stored(half, version - 1).where(where), replace(self._record, partitions=sql.FALSE)
        despite_conflicts(lambda: half.target.replace(rows, where, columns, record))
        return True

    def replaceable(self, stored: DataFrame) -> DataFrame:
        """Return the stored rows, less those that runs on later versions of the checked table have written."""
        return stored.where(sql.negate(sql.null_as(self._newer(self.halves[-1].target.commits()).where, False)))

    def _newer(self, commits: Iterable[Commit]) -> Region:
        own, recent = self._record, iter(commits)
        first = next(recent, None)  # Read before the checked table's history, which then has all that it names.
        if first is None or own.version is None or (newest := next(self._source.commits()).version) == own.version:
            return Region(sql.FALSE)
        return kept_rows.newer_rows([first, *recent], own, newest, self.checked.opened.frame.columns)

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
        checked, version = self.checked, self.checked.tables.versions.get(self.table.key)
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
        if record := next((each.record for half in self.halves for each in half.target.commits() if each.record), None):
            return record
        target, in_parts = self.halves[-1].target, False
        for commit in target.commits():
            is_append = commit.parameters.get("mode") == "Append" and commit.version > 1
            in_parts |= commit.operation == "WRITE" and (is_append or "predicate" in commit.parameters)
        declared = partition_columns(self.table, self.checked.opened.row, self.checked.tables.spec.partitioning)
        columns = target.detail().partition_columns or (declared if in_parts else ())
        return Record(partition_columns=columns, grain=Grain.DAY.value if in_parts else "")
