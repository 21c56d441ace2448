"""Gives each failed row check a query for its failing rows, which names real tables and so outlives the run."""

from __future__ import annotations

import functools
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ...judging.checks import unassigned_check
from ...model.changes import Changes, FoundBy
from ...model.constraints import Kind
from ...model.plan import TablePlan
from ...model.report import TableResult
from ...model.verdicts import Status
from ...sql import queries
from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.rows import Rows, named, union, where
from ...sql.slices import Slices
from ...sql.slices.partitions import cut_of
from ...sql.types import SqlType, quote, quote_table
from ..engine.change_log import ADDS
from ..engine.nested import plain_columns
from ..rows.changes.changed_rows import ChangedRows
from ..rows.checked_rows import CheckedRows
from ..rows.tables import Tables, setting_for

LONGEST_QUERY = 100_000
"""Characters. A longer one holds a vocabulary, and no editor is the place for it."""
ALL_QUERIES = 4_000_000
"""Characters in one report. Its tables share them, but each has room for the longest query."""
NO_QUERY = "To keep the report small, some failed checks have no query here. 'ontos-dq rows' gives their rows."

_UNPINNED = "No version could be pinned, so this reads the data as it is now."
_CSV = "This reads CSV with the engine's defaults. 'ontos-dq rows' reads it as the check did."
_UTC = "The check read times in UTC. In another zone, first run SET TIME ZONE 'UTC'."
_REWRITTEN = "This misses a row that was written again with the same values. 'ontos-dq rows' finds it."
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
        failures: dict[str, list[tuple[int, int]]] = {}
        for at in sorted(range(len(results)), key=lambda at: results[at].slice.order, reverse=True):
            for number, check in enumerate(results[at].checks):
                if check.status is Status.FAILED and check.name in rules:
                    failures.setdefault(check.name, []).append((at, number))
        room = max(LONGEST_QUERY, ALL_QUERIES // len(self.rows.tables.plans))
        written: dict[int, dict[int, str | None]] = {}
        left_out = set()
        for at, number in filter(None, itertools.chain(*itertools.zip_longest(*failures.values()))):
            check = results[at].checks[number]
            query = None if check.name in left_out else self._query(rules[check.name], results[at], number)
            if query is None or len(query) > min(room, LONGEST_QUERY):
                query = None
                left_out.add(check.name)
            room -= len(query or "")
            written.setdefault(at, {})[number] = query
        return [_with(result, written[at]) if at in written else result for at, result in enumerate(results)]

    def _query(self, rule: SqlCheck, result: TableResult, number: int) -> str:
        run, row, sources = self.rows, self.rows.opened.row, _Sources(self.rows.tables)
        rows = Rows(
            source=sources.relation(self.table.key),
            source_of=sources.relation,
            slices=run.slices,
            unique_in_table=run.unique_in_table,
            trusts_keys=run.trusts_keys,
        )
        own, parts = self.violations.get(rule, {}).get(run.slices.keys[result.slice], 0), []
        if own:
            # A cut of this partition alone is a plain range, whose meaning does not depend on the session's zone.
            cut = cut_of(self.table, row, [result.slice.unsplit], run.tables.spec.partitioning)
            alone = replace(rows, slices=Slices(cut, filter=run.slices.filter))
            conditions = [*queries.in_segment(run.slices.split, result.slice), rule.fails]
            query = queries.failing(alone.joined(rule.helpers), row, conditions, has_others=bool(rule.helpers))
            # After a good run, no unchanged row fails.
            if rule in self.changed.checks and result.changes and not result.changes.last_good:
                query = self._only_changed(query, alone, conditions, result.changes, sources)
            parts.append(query)
        if result.checks[number].violations != own:
            parts.append(queries.failing_unassigned(rows, row, rule.fails))
        query = union(parts)
        read = (row.field(name) for name in (*(path[0] for path in rule.reads), *run.slices.filter.columns))
        if _READS_TIME.search(query) or any("timestamp" in found[1].ddl for found in read if found):
            sources.caveats[_UTC] = None
        return f"/* {' '.join(sources.caveats)} */ {query}" if sources.caveats else query

    def _only_changed(self, query: str, rows: Rows, conditions: list[str], changes: Changes, sources: _Sources) -> str:
        """Return the query for those of its rows that were inserted or updated after a version that the user gave."""
        key, row, since = self.table.key, self.rows.opened.row, changes.since or 0
        name = sources.name(key)
        if changes.found_by is FoundBy.ROW_TRACKING:
            newer = f"coalesce(_metadata.row_commit_version > {since}, true)"
            source = sources.plain(key, where(f"{name} VERSION AS OF {changes.until}", newer))
            return queries.failing(replace(rows, source=source).checked, row, conditions, has_others=False)
        if not self.rows.tables.engine.has_catalog:  # Then SQL cannot read the feed.
            sources.caveats[_REWRITTEN] = None
            return queries.matching_copies(query, f"SELECT * FROM {name} VERSION AS OF {since}", row, "ANTI")
        feed = sources.plain(key, where(f"table_changes({sql.string(name)}, {since + 1}, {changes.until})", ADDS))
        return queries.matching_copies(query, queries.failing(feed, row, [], has_others=True), row, "SEMI")


def _with(result: TableResult, written: Mapping[int, str | None]) -> TableResult:
    checks = list(result.checks)
    for number, query in written.items():
        if query:
            checks[number] = replace(checks[number], query=query)
    return replace(result, checks=tuple(checks), notes=(*result.notes, *([] if all(written.values()) else [NO_QUERY])))


def _typed_columns(path: Path, row: SqlType) -> dict[str, str]:
    """Return the SQL of the Parquet columns that Sail alone misreads: folders' names, and times of other precision."""
    typed = {name: f"CAST({quote(name)} AS {kind.ddl})" for name, kind in row.fields if kind.kind is Kind.DATETIME}
    folder: Path | None = path
    while folder := folder and next(folder.glob("*=*"), None):
        if found := row.field(folder.name.partition("=")[0]):
            value = f"nullif(CAST({quote(found[0])} AS STRING), '__HIVE_DEFAULT_PARTITION__')"
            typed[found[0]] = f"CAST({value} AS {found[1].ddl})"
    return typed


class _Sources:
    """Names the tables of one query as any session can read them, and gathers what its reader must know."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.caveats: dict[str, None] = {}
        self.relation = functools.cache(self._relation)

    def _path(self, key: str) -> str | None:
        return setting_for(self._tables.plans[key], self._tables.spec.tables)

    def name(self, key: str) -> str:
        if (path := self._path(key)) is None:
            return quote_table(self._tables.names[key])
        opened = self._tables.open(key)
        return f"{'csv' if opened.text_only else 'delta' if opened.is_delta else 'parquet'}.{quote(path)}"

    def _relation(self, key: str) -> str:
        opened, name = self._tables.open(key), self.name(key)
        if opened.version is not None:
            return self.plain(key, f"{name} VERSION AS OF {opened.version}")
        self.caveats[_UNPINNED] = None
        if not opened.text_only:
            return self.plain(key, name)
        self.caveats[_CSV] = None
        cells = {f"_c{number}": column for number, (column, _) in enumerate(opened.row.fields)}
        is_header = sql.all_of(f"{cell} <=> {sql.string(column)}" for cell, column in cells.items())
        return f"(SELECT {named(cells, map(quote, cells.values()))} FROM {name} WHERE {sql.negate(is_header)})"

    def plain(self, key: str, relation: str) -> str:
        """Return a relation with its text plain and its columns in their types, as the run read them."""
        opened, path = self._tables.open(key), self._path(key)
        changed = plain_columns(opened.stored)
        if path and not opened.is_delta and "://" not in path:
            changed |= _typed_columns(Path(path), opened.row)
        if not changed:
            return relation
        names = [quote(name) for name, _ in opened.row.fields]
        values = (changed.get(name, quote(name)) for name, _ in opened.row.fields)
        return f"(SELECT {named(values, names)} FROM {relation})"
