"""One table's way through quarantine: which of its slices are open, and what is written for them."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from pyspark.sql import DataFrame

from ....judging.budget import Budget, Tally
from ....model.report import Passing, Report, TableResult
from ....model.slicing import Slice
from ....model.spec import Quarantine
from ....model.verdicts import Verdict, worst
from ....sql import text as sql
from ....sql.queries import in_segment
from ....sql.slices.partitions import cut_of
from ....sql.types import quote, quote_table
from ..sources import portable_filter
from . import kept_rows
from .columns import CHECKED_AT, HELD, IS_HELD, IS_MENDED, IS_WAITING, RUN, SOURCE_ROW, STATE, WAITING, fails, like
from .kept_rows import Region
from .mends import Mends
from .ownership import halves_of
from .reasons import reasons_of, references_to_budgets
from .remnants import remnants, revisited
from .sieve import Sieve, Sifted
from .writing import Writer, Written

if TYPE_CHECKING:
    from ...table_run import TableRun


class Parting:
    """It raises `BrokenCheck` if the run must not write to the tables."""

    def __init__(self, run: TableRun, targets: Quarantine, mends: Mends | None, report: Report) -> None:
        self._started_at = report.started_at
        self.table, self.rows, self.targets, self._mends = run.table, run.rows, targets, mends
        self.writer = Writer(run.rows, run.table, halves_of(run.rows.tables, run.table, targets), run.sizes)
        self.writer.require_fit()
        self.failing = next((half for half in self.writer.halves if half.is_failing), None)
        self.passing = next((half for half in self.writer.halves if not half.is_failing), None)
        self.reasons = list(reasons_of(run)) if self.writer.halves else list(references_to_budgets(run))
        self.has_budget = targets.budget is not None
        self.follows = self.has_budget or any(references_to_budgets(run))
        """Its references are judged against the passing rows. With no budget, a row that loses one fails its check."""
        movable = {each.name for each in self.reasons if each.blocks and each.is_whole_check}
        self._budget = Budget(targets.budget, run.table, movable, report.unchecked, run.spec.policy)
        self.sieve = Sieve(run.rows, (), keeps_a_copy=self.has_budget)
        if self.writer.halves:
            self.sieve.aside = self.writer.halves[0].target.aside
        self.open = set(run.rows.slices.keys.values())
        """The keys of the slices that no gate is yet known to hold."""
        self.tallies: dict[str, Tally] = {}
        self._sifted: Sifted | None = None
        self._closed: list[DataFrame] = []
        """The failing rows of the other slices, as they were when each was judged."""
        self._failed_before: DataFrame | None = None
        self.written: Written | None = None
        """The write to the table of passing rows."""
        self.notes: dict[str, None] = {}
        self.seen = -1
        """The version of that table from which the rows were sifted."""
        self.has_rows = False
        """That version has rows."""
        self._revisited = revisited(run.rows, report)
        self._remnants: dict[str, str] = {}

    def begin(self) -> None:
        """Claim the tables, and look at the stored rows. Call it once the run has its turn."""
        self.writer.claim()
        if self.passing:
            self.seen = next(self.passing.target.commits()).version
            self.has_rows = bool(self.passing.target.read(self.seen).selectExpr("1").take(1))
        where = self.rows.slices.cut.where
        if self.has_rows and where != sql.TRUE:
            failing = self.writer.stored(self.failing) if self.failing else None
            self._remnants = remnants(self.writer, self._revisited, self.stored, failing)
        if self.has_rows and self.has_budget and self.rows.unique_in_table and where != sql.TRUE:
            self.sieve.outside = self.stored.where(sql.negate(sql.null_as(where, False)))

    @functools.cached_property
    def stored(self) -> DataFrame:
        """The passing rows from before this run."""
        source = self.rows.opened.frame
        return like(source, self.passing.target.read(self.seen) if self.passing else source.limit(0))

    def use_reasons(self, loadable: Collection[str]) -> None:
        """Sift for all that some row may fail. ``loadable`` has the tables whose passing rows lookups read."""
        self.sieve.known = None
        has_more_keys = self.sieve.outside is not None
        self.sieve.reasons = [
            each
            for each in self.reasons
            if each.is_suspect
            or (self.follows and each.blocks and not each.targets.isdisjoint(loadable))
            or (self.has_budget and each.blocks and each.is_key and (has_more_keys or each.spans_tables))
        ]

    def will_hold(self, good: DataFrame | None) -> DataFrame:
        """Return the table of passing rows as it will be, if it gets the open slices."""
        assert good is not None
        new = good.where(self._open_region.where)
        if not self.has_rows or self.replaced.where == sql.TRUE:
            return new
        return new.union(self.stored.where(sql.negate(sql.null_as(self.replaced.where, False))))

    @property
    def _open_region(self) -> Region:
        return kept_rows.of_slices(self.rows, self.table, self.open)

    @property
    def replaced(self) -> Region:
        """The stored passing rows that the open slices replace."""
        return kept_rows.narrowed(self.writer.region.within(self._open_region), self.rows)

    @property
    def is_rerun(self) -> bool:
        """Whether the run has replaced passing rows, or an earlier try may have."""
        if not self.written:
            return False
        halves = [each for each in (self.stored if self.has_rows else None, self._failed_before) if each is not None]
        return any(each.where(self.replaced.where).selectExpr("1").take(1) for each in halves)

    @property
    def is_raced(self) -> bool:
        """Whether another run has written passing rows that this one has not sifted against."""
        commits = self.passing.target.commits_after(self.seen) if self.passing else ()
        runs = {commit.record.run for commit in commits if commit.record} - {self.rows.tables.spec.run}
        return bool(runs or (self.written and self.written.is_raced))

    def count(self, sifted: Sifted) -> None:
        """Count the open slices' failing rows, and from then on sift only for what some row fails."""
        found = self.sieve.tallies(sifted)
        self.tallies |= {key: found.get(key, Tally()) for key in self.open}
        failed = {name for tally in found.values() for name, count in tally.by_check.items() if count}
        self.sieve.reasons = [each for each in self.sieve.reasons if each.name in failed]

    def keep_open(self, keys: Collection[str], sifted: Sifted) -> bool:
        """Close the other slices, and return True if there are any."""
        self._sifted = sifted
        if closing := self.open.difference(keys):
            self._closed.append(sifted.bad.where(kept_rows.of_slices(self.rows, self.table, closing).where))
            self.open -= closing
        return bool(closing)

    def write_failing(self) -> None:
        """Write the failing rows. Those of a closed slice leave in place what goes with its stored passing rows."""
        if not (self.failing and self._sifted):
            return
        is_open = self._open_region
        stored = self._failed_before = self.writer.stored(self.failing, next(self.failing.target.commits()).version)
        closed = [self.stamped(each, HELD if self.passing else WAITING) for each in self._closed]
        only, settled = Region(sql.negate(IS_MENDED), (STATE,)), Region(sql.TRUE)
        expected: int | None = sum(tally.failing for tally in self.tallies.values())
        if self.passing and closed:
            waiting = stored.where(IS_WAITING).select(SOURCE_ROW)
            closed = [each.join(waiting, SOURCE_ROW, "left_anti").select(*map(quote, each.columns)) for each in closed]
            where = sql.any_of([IS_HELD, sql.all_of([is_open.where, IS_WAITING])])
            only, settled, expected = Region(where, (STATE, *is_open.columns)), is_open, None
        rows = kept_rows.union([self.stamped(self._sifted.bad.where(is_open.where), WAITING), *closed])
        if self._mends:
            rows, expected = self._mends.without_own(rows), None
        self.notes |= dict.fromkeys(self.writer.write(self.failing, rows, only, settled, expected).notes)

    def stamped(self, rows: DataFrame, state: str) -> DataFrame:
        """Return failing rows with this run, its time and a state."""
        run, checked_at = sql.string(self.rows.tables.spec.run), f"CAST({sql.string(self._started_at)} AS TIMESTAMP)"
        return rows.selectExpr("*", f"{run} AS {RUN}", f"{checked_at} AS {CHECKED_AT}", f"'{state}' AS {STATE}")

    def write_passing(self) -> None:
        """Commit the good rows of the open slices, and then say in the other table what became of the mended ones."""
        if not (self.passing and self._sifted):
            return
        is_open = self._open_region
        if self.open:
            expected = sum(self.writer.sizes.get(key, 0) - self.tallies[key].failing for key in self.open)
            rows = self._sifted.good.where(is_open.where)
            self.written = self.writer.write(self.passing, rows, is_open, is_open, expected)
            self.notes |= dict.fromkeys(self.written.notes)
        if self._mends and self.failing:
            bad = kept_rows.union([self._sifted.bad.where(is_open.where), *self._closed] if self.open else self._closed)
            self._mends.settle(self.writer, self.failing, bad, is_open)

    def judged(self, result: TableResult, committed: bool) -> TableResult:
        """Return a result with where its rows go. ``committed`` says whether an open slice counts as written."""
        key = self.rows.slices.keys[result.slice]
        tally, size = self.tallies[key], self.writer.sizes.get(key, 0)
        if self.follows:
            result = self._budget.judged(result, tally, functools.partial(self._query, result.slice))
        if not self.writer.halves:
            return result
        if why := self._remnants.get(key):
            verdict = worst([result.verdict, Verdict.FAILED])
            result = replace(result, verdict=verdict, reason=f"{why} {result.reason}".strip())
        passing = None
        if self.targets.passing:
            is_written, rows = committed and key in self.open, size - tally.failing
            passing = Passing(self.targets.passing, is_written, rows=rows, is_remnant=key in self._remnants)
            if passing.committed and self.written:
                passing = replace(passing, version=self.written.version, where=self._own_rows)
        notes = (*result.notes, *self.notes, *_where_rows_went(self.targets, tally, passing))
        return replace(result, quarantined=tally.failing, passing=passing, notes=notes)

    def _query(self, where: Slice, check: str) -> str | None:
        """Return a query for the stored rows of a slice that fail a check."""
        rows = self.rows
        if not (place := self.targets.failing):
            return None
        cut = cut_of(self.table, rows.opened.row, [where.unsplit], rows.tables.spec.partitioning)
        conditions = [cut.where, *in_segment(rows.slices.split, where), rows.slices.filter.condition, fails(check)]
        name = f"delta.{quote(place)}" if "/" in place else quote_table(place)
        return f"SELECT * FROM {name} WHERE {sql.all_of(conditions)}"

    @functools.cached_property
    def _own_rows(self) -> str | None:
        """The condition for the rows that the run wrote, within a slice."""
        conditions = [*portable_filter(self.rows.tables, self.table.key), *self.writer.region.spares]
        return sql.all_of(f"({each})" for each in conditions) if conditions else None


def _where_rows_went(targets: Quarantine, tally: Tally, passing: Passing | None) -> list[str]:
    if not (tally.failing or (passing and passing.rows and not passing.committed)):
        return []
    parts = []
    if tally.failing:
        copies = f", with {tally.copies:,} marked as a copy" if tally.copies else ""
        where = f"in {targets.failing}" if targets.failing else "left out"
        parts.append(f"Failing rows {where}: {tally.failing:,}{copies}.")
    if passing:
        where = f"in {passing.table}" if passing.committed else f"not written to {passing.table}, as the slice is held"
        parts.append(f"Passing rows {where}: {passing.rows:,}.")
    return [" ".join(parts)]
