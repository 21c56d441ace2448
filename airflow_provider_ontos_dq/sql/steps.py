"""Sorts a table's checks into steps, each of which evaluates its checks in one way and writes its own queries."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import ClassVar

from ..errors import BrokenCheck
from ..model import constraints as c
from ..model.measures import NotJudged
from ..model.spec import MAX_SLICES
from . import text as sql
from .checks import SqlCheck
from .context import Target
from .dqx import compares_rows
from .expressions import with_literals
from .helpers import Duplicates, Helper, merged
from .measures import ROW_COUNT, Moments, as_array, measure_query, measure_sql, metric_sql
from .queries import numbers_met, users_statement
from .rows import OPENS_FILES, PART, Rows, opaque_rows, union, where
from .schema_drift import Drift
from .skipping import skippable
from .types import SqlType

_NARROW = 16
"""The JVM optimises a short generated method best, and never compiles one of more than 8,000 bytes."""
WIDE = 96
"""Past 100 aggregates, Spark stops fusing the scan and the counting into one generated loop."""

Reader = Callable[[Sequence[SqlCheck]], tuple[str, Sequence[str]]]
"""Returns, for a batch of checks, the relation to read, and the condition under which a row fails each."""


@dataclass(frozen=True)
class Step:
    """Some of a table's checks, which are evaluated in the same way."""

    checks: tuple[SqlCheck, ...]
    summary: ClassVar[str]

    def queries(self, rows: Rows, target: Target) -> list[str]:
        """Return the queries that the step sends, with whatever only a run knows left as a placeholder."""
        return []


@dataclass(frozen=True)
class Scan(Step):
    """Conditions on a row's own values. Every table has a scan, which also gives the size of each slice."""

    summary = "one query counts the rows, and those that fail each check"
    of_changed_rows: bool = False
    skipping: Mapping[SqlCheck, SqlType] = field(default_factory=dict, compare=False)
    """The checks that are counted behind a filter for their failing rows, as `skippable` gives them."""
    suspects: Collection[str] = field(default=(), compare=False)
    """The columns in which the `probe` found failing rows."""

    @property
    def helpers(self) -> tuple[Helper, ...]:
        return merged(helper for rule in self.checks for helper in rule.helpers)

    def batches(self, rows: Rows) -> list[list[SqlCheck]]:
        """Return the checks in `batches`. The first reads every file, and those that are `skipping` come last.

        A filter skips a file only if all its parts can. So the `suspects` go apart, and so do timestamps, which Spark
        writes without statistics.
        """
        filtered: dict[tuple[bool, bool], list[SqlCheck]] = defaultdict(list)
        for rule in self.checks:
            if rule in self.skipping:
                filtered[rule.reads[0][0] in self.suspects, self.skipping[rule].kind is c.Kind.DATETIME].append(rule)
        decoded = [rule for rule in self.checks if rule not in self.skipping]
        return [batch for rules in (decoded, *filtered.values()) for batch in batches(rows, rules)]

    def probe(self, rows: Rows, most: int) -> str:
        """Return a query for the first rows that fail checks which are `skipping`. Each lists their places in that."""
        places, parts = {rule: place for place, rule in enumerate(self.skipping)}, []
        for batch in self.batches(rows):
            if batch and batch[0] in self.skipping:
                met = numbers_met((places[rule], rule.fails) for rule in batch)
                failing = where(rows.checked, sql.any_of(rule.fails for rule in batch))
                parts.append(f"SELECT {met} AS dq_places FROM {failing}")
        return f"SELECT * FROM ({union(parts)}) LIMIT {most}"

    def query(self, rows: Rows, aggregates: Sequence[str] = (), read: Reader | None = None) -> str:
        """Return the query. It has a row for each slice and each of the `batches`.

        The columns are the slice's key, the batch's number, an array of the size and then of each check's failing
        rows, and in the first batch an array of the ``aggregates``. A batch that is `skipping` sees only failing rows.
        """
        parts = []
        for number, batch in enumerate(self.batches(rows)):
            relation, conditions = read(batch) if read else (rows.joined(self.helpers), [rule.fails for rule in batch])
            if batch and batch[0] in self.skipping:
                relation = where(relation, sql.any_of(rule.fails for rule in batch))
            counts = ", ".join([ROW_COUNT, *(f"count(CASE WHEN {condition} THEN 1 END)" for condition in conditions)])
            values = as_array([*aggregates, OPENS_FILES] if number == 0 else [ROW_COUNT])
            parts.append(rows.by_slice(relation, str(number), f"array({counts})", values))
        if not rows.slices.split.columns:
            return union(parts)
        return f"SELECT * FROM ({union(parts)}) LIMIT {(MAX_SLICES + 1) * len(parts)}"

    def queries(self, rows: Rows, target: Target) -> list[str]:
        return [replace(self, skipping=skippable(self.checks, target.row)).query(rows)]


class Join(Scan):
    """Conditions that look values up. Each set of joins has its own query, which shuffles only its columns."""

    summary = "one query joins other rows, and counts the rows that fail each check"


class Group(Step):
    """The checks that one key is unique."""

    summary = "one query groups the rows by a key; for a key in an array, a second counts the rows"

    @property
    def key(self) -> Duplicates:
        (helper,) = self.checks[0].helpers
        assert isinstance(helper, Duplicates)
        return helper

    def query(self, rows: Rows) -> str:
        """Return the query for each slice's key, repeated values, repeated keys, and keys of other partitions too."""
        totals = "sum(dq_rows) AS dq_sum, count(*) AS dq_keys, count_if(dq_across) AS dq_spanning"
        return (
            f"SELECT CAST({PART} AS STRING) AS dq_slice, {totals} FROM ({rows.shared_keys(self.key)}) GROUP BY {PART}"
        )

    @property
    def join(self) -> Join | None:
        """The step that counts the failing rows where a row has many values, so that `query` cannot."""
        return Join(self.checks) if self.key.many else None

    def queries(self, rows: Rows, target: Target) -> list[str]:
        return [self.query(rows), *(self.join.queries(rows, target) if self.join else ())]


class Measure(Step):
    """Freshness, anomaly and reconciliation checks."""

    summary = "aggregates of each slice; the scan works out those of freshness and anomalies where it can"

    def queries(self, rows: Rows, target: Target) -> list[str]:
        aggregates: list[str] = []
        queries = []
        for test in (rule.check.test for rule in self.checks):
            with suppress(BrokenCheck, NotJudged):  # The run reports it, and sends no query.
                if isinstance(test, c.Freshness):
                    aggregates += Moments(test, target, "UTC").aggregates("unix_seconds({as_of})")
                elif isinstance(test, c.Anomaly):
                    aggregates.append(metric_sql(test, target))
                elif isinstance(test, c.Reconciliation):
                    source = replace(target, row=target.row_of(test.source))
                    theirs = replace(rows, source=rows.source_of(test.source))
                    queries.append(measure_query(rows, measure_sql(test.measure, target)))
                    queries.append(measure_query(theirs, measure_sql(test.source_measure, source)))
        if aggregates:
            queries.insert(0, rows.by_slice(rows.checked, as_array(list(dict.fromkeys(aggregates)))))
        return queries


class Schema(Step):
    """The checks that the table has its declared columns and types."""

    summary = "compares the stored types; one query judges text that stands for another type, as in CSV"

    def queries(self, rows: Rows, target: Target) -> list[str]:
        tests = (rule.check.test for rule in self.checks if isinstance(rule.check.test, c.HasColumns))
        return [query for test in tests if (query := Drift(test, target.row, text_only=False).query(rows))]


class PerSlice(Step):
    """A contract's SQL rule."""

    summary = "an aggregate is grouped by slice; any other query is sent for several slices at a time"

    def queries(self, rows: Rows, target: Target) -> list[str]:
        (rule,) = self.checks
        test = rule.check.test
        assert isinstance(test, c.Query)
        marks = dict.fromkeys(test.partition_at, "{partition}") | {m.at: f"{{{m.moment}}}" for m in test.moments}
        tables = {name: f"SELECT * FROM {opaque_rows(rows.source_of(key))}" for name, key in test.tables.items()}
        return [users_statement(with_literals(test.sql, marks), tables)]


class Dataset(Step):
    """A contract's DQX rule that compares rows with each other."""

    summary = "DQX builds a query for each slice, or for is_unique one for all the rows that it compares"


class Size(Step):
    """The checks of the number of rows."""

    summary = "no query, as the scan counts the rows"


class Proven(Step):
    """The checks that no value of the column's type can fail."""

    summary = "no query, as the column types leave no way to fail"


class Broken(Step):
    """The checks that have a `SqlCheck.error`."""

    summary = "no query, as these checks cannot run"


_ORDER = (Join, Group, Measure, Schema, PerSlice, Dataset, Size, Proven, Broken)
_TABLE_RULES = {c.Measured: Measure, c.HasColumns: Schema, c.RowCount: Size, c.Query: PerSlice}


def steps(rules: Iterable[SqlCheck], on_changed_rows: Collection[SqlCheck] | None = None) -> list[Step]:
    """Return the steps that evaluate a table's checks, each check in exactly one.

    The first is the scan of the checked rows. It finds the slices, so it runs before the others, which do not depend
    on each other. In a run of changed rows, a second scan has those of the checks that are ``on_changed_rows``.
    """
    by_kind: dict[type[Step], list[SqlCheck]] = defaultdict(list)
    for rule in rules:
        by_kind[_kind(rule)].append(rule)
    changed = on_changed_rows or ()
    found: list[Step] = [Scan(tuple(rule for rule in by_kind[Scan] if rule not in changed))]
    if on_changed_rows is not None:
        found.append(Scan(tuple(rule for rule in by_kind[Scan] if rule in changed), of_changed_rows=True))
    for kind in _ORDER:
        if kind in (Join, Group):
            found += map(kind, _by_helpers(by_kind[kind]))
        elif kind in (PerSlice, Dataset):
            found += (kind((rule,)) for rule in by_kind[kind])
        elif by_kind[kind]:
            found.append(kind(tuple(by_kind[kind])))
    return found


def _kind(rule: SqlCheck) -> type[Step]:
    test = rule.check.test
    if rule.error:
        return Broken
    if rule.proven:
        return Proven
    if rule.helpers:
        return Group if isinstance(rule.helpers[0], Duplicates) else Join
    if rule.passes is not None:
        return Scan
    if isinstance(test, c.DqxRule):
        return Dataset if compares_rows(test) else Scan
    return next(kind for base, kind in _TABLE_RULES.items() if isinstance(test, base))


def _by_helpers(rules: Iterable[SqlCheck]) -> list[tuple[SqlCheck, ...]]:
    """Return the checks in groups. A check joins the first group that makes all its joins anyway."""
    groups: dict[frozenset[str], list[SqlCheck]] = {}
    for rule in sorted(rules, key=lambda rule: -len(rule.helpers)):
        names = frozenset(helper.name for helper in rule.helpers)
        groups.setdefault(next((joins for joins in groups if names <= joins), names), []).append(rule)
    return [tuple(group) for group in groups.values()]


def batches(rows: Rows, rules: Iterable[SqlCheck]) -> list[list[SqlCheck]]:
    """Return checks in one or more batches by column, so that the engine runs small loops and reads a column once.

    The batches are wide where each would compute a join again.
    """
    ordered = sorted(rules, key=_columns)
    width = _NARROW if rows.narrow_batches and not any(rule.helpers for rule in ordered) else WIDE
    width = max(width, rows.least_batch)
    found: list[list[SqlCheck]] = [[]]
    for _, group in itertools.groupby(ordered, _columns):
        alike = list(group)
        for start in range(0, len(alike), width):
            piece = alike[start : start + width]
            if len(found[-1]) + len(piece) > width:
                found.append([])
            found[-1] += piece
    return found


def _columns(rule: SqlCheck) -> list[str]:
    return sorted({path[0] for path in rule.reads})
