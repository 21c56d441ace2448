"""Gives each failed row check a query for its failing rows, which names real tables and so outlives the run."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ...judging.checks import unassigned_check
from ...model.plan import TablePlan
from ...model.report import TableResult
from ...model.slicing import Slice
from ...model.verdicts import Status
from ...sql import queries
from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.rows import Rows, union
from ...sql.slices import Slices
from ...sql.slices.partitions import cut_of
from ..rows.changes.changed_rows import ChangedRows
from ..rows.checked_rows import CheckedRows
from .sources import Sources

LONGEST_QUERY = 100_000
"""Characters. A longer one holds a vocabulary, and no editor is the place for it."""
ALL_QUERIES = 4_000_000
"""Characters in one report. Its tables share them, but each has room for the longest query."""
NO_QUERY = "To keep the report small, some failed checks have no query here. 'ontos-dq rows' gives their rows."
NOT_IN_SQL = "SQL would read some files in another way, so a failed check has no query. 'ontos-dq rows' gives its rows."

_UTC = "The check read times in UTC. In another zone, first run SET TIME ZONE 'UTC'."
_READS_TIME = re.compile(r"\bAS timestamp\)|_timestamp\(", re.IGNORECASE)


@dataclass(frozen=True)
class RowQueries:
    """The queries of one table's checks."""

    table: TablePlan
    rows: CheckedRows
    changed: ChangedRows
    violations: Mapping[SqlCheck, Mapping[str, int]]
    """For each counted check, the failing rows by slice's key, without those in no partition."""

    def added_to(self, results: Sequence[TableResult]) -> list[TableResult]:
        """Return the results with the queries that fit: each check's newest failure, then its next, and so on."""
        every = SqlCheck(unassigned_check(self.table), sql.FALSE)
        rules = {rule.check.name: rule for rule in (*self.violations, every) if rule.passes}
        sources = {name: Sources(self.rows.tables) for name in rules}
        failures: dict[str, list[tuple[int, int]]] = {}
        for at in sorted(range(len(results)), key=lambda at: results[at].slice.order, reverse=True):
            for number, check in enumerate(results[at].checks):
                if check.status is Status.FAILED and check.name in rules:
                    failures.setdefault(check.name, []).append((at, number))
        room = max(LONGEST_QUERY, ALL_QUERIES // len(self.rows.tables.plans))
        written: dict[int, dict[int, str | None]] = {}
        left_out: dict[str, str] = {}
        notes: dict[int, dict[str, None]] = {}
        for at, number in filter(None, itertools.chain(*itertools.zip_longest(*failures.values()))):
            check = results[at].checks[number]
            query = (
                None
                if check.name in left_out
                else self._query(rules[check.name], results[at], number, sources[check.name])
            )
            if query is None or len(query) > min(room, LONGEST_QUERY):
                why = left_out.setdefault(check.name, NO_QUERY if query else NOT_IN_SQL)
                query, notes.setdefault(at, {})[why] = None, None
            room -= len(query or "")
            written.setdefault(at, {})[number] = query
        return [_with(result, written.get(at, {}), notes.get(at, ())) for at, result in enumerate(results)]

    @functools.cached_property
    def _alone(self) -> Callable[[Slice], Slices]:
        """Gives a partition's own cut. That is a plain range, whose meaning does not depend on the session's zone."""
        row, partitioning, kept = self.rows.opened.row, self.rows.tables.spec.partitioning, self.rows.slices.filter
        return functools.cache(lambda each: Slices(cut_of(self.table, row, [each], partitioning), filter=kept))

    def _query(self, rule: SqlCheck, result: TableResult, number: int, sources: Sources) -> str | None:
        """Return None if it would have to read files that SQL reads in another way."""
        run, row = self.rows, self.rows.opened.row
        rows = Rows(
            source=sources.relation(self.table.key),
            source_of=sources.relation,
            slices=run.slices,
            unique_in_table=run.unique_in_table,
            trusts_keys=run.trusts_keys,
        )
        own, parts = self.violations.get(rule, {}).get(run.slices.keys[result.slice], 0), []
        if own:
            alone = replace(rows, slices=self._alone(result.slice.unsplit))
            conditions = [*queries.in_segment(run.slices.split, result.slice), rule.fails]
            query = queries.failing(alone.joined(rule.helpers), row, conditions, has_others=bool(rule.helpers))
            # After a good run, no unchanged row fails.
            if rule in self.changed.checks and result.changes and not result.changes.last_good:
                query = sources.only_changed(self.table.key, query, alone, conditions, result.changes)
            parts.append(query)
        if result.checks[number].violations != own:
            parts.append(queries.failing_unassigned(rows, row, rule.fails))
        if not sources.are_readable:
            return None
        query = union(parts)
        read = (row.field(name) for name in (*(path[0] for path in rule.reads), *run.slices.filter.columns))
        if _READS_TIME.search(query) or any("timestamp" in found[1].ddl for found in read if found):
            sources.caveats[_UTC] = None
        return f"/* {' '.join(sources.caveats)} */ {query}" if sources.caveats else query


def _with(result: TableResult, written: Mapping[int, str | None], notes: Iterable[str]) -> TableResult:
    checks = list(result.checks)
    for number, query in written.items():
        if query:
            checks[number] = replace(checks[number], query=query)
    return replace(result, checks=tuple(checks), notes=(*result.notes, *notes))
