"""The report: what a run found, and the verdicts that follow from it."""

from __future__ import annotations

import functools
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timezone
from typing import Any

from .causes import Cause
from .changes import Changes
from .codec import dump_document, encode_without
from .loading import RowSource
from .measures import Expected, Kept
from .overrides import Overridden, OverrideUse
from .periods import Period
from .plan import Check, Dimension, Note, Plan, Severity, TablePlan, Unchecked
from .report_file import read_report, report_chunks
from .slicing import Segment, Slice
from .verdicts import Status, Verdict, percent_passed, verdict_of, worst

FORMAT = 1
MASK = "***"
"""Stands in a sample for a sensitive value."""


@dataclass(frozen=True)
class CheckResult:
    name: str
    column: str | None
    constraint: str
    severity: Severity
    status: Status
    violations: int | None
    """Rows, not values. None for a broken check and for one that judges the table as a whole."""
    samples: tuple[Mapping[str, Any], ...]
    """Each is ``{"key": {column: text}, "values": {column: text}}``."""
    dimension: Dimension
    message: str = ""
    """The check's message, if it failed or broke."""
    detail: str = ""
    """Why it is broken, or how it was judged. Never holds data."""
    tolerance: str | None = None
    measured: float | None = None
    """The value of a contract rule's metric. For uniqueness, the number of keys that recur."""
    sources: tuple[str, ...] = ()
    """The shapes and rules that ask for it, by `Source.id`."""
    override: Overridden | None = None
    """The override that applied, and the result without it. The other fields hold the result with it."""
    rows: int | None = None
    """How many rows it judged, where those are not `TableResult.rows`: all of them, in a check of changed rows."""
    expected: Expected | None = None
    """The range in which ``measured`` passes, for a freshness, anomaly or reconciliation check."""
    blocks: bool = False
    """It could not be judged, and the policy does not let data through without it."""
    kept: Kept | None = None
    """What the store's baselines get from an anomaly check."""
    query: str | None = None
    """A ``SELECT`` of a failed row check's failing rows, in the checked slice and version. It holds no data."""
    causes: tuple[Cause, ...] = ()
    """The best first."""
    unassigned: int | None = None
    """How many of ``violations`` are rows in no partition. Every slice of the run counts those same rows."""
    fingerprint: str | None = None
    """A short hash of the failing rows, or for a query of its slice, where samples do not tell a gate enough."""
    is_quarantined: bool = False
    """It failed a blocking rule, and only warns because its rows went to quarantine within the budget."""
    usually_empty: bool = False
    """The slice has no rows, and this anomaly check found that the table usually has none on such a day."""

    @classmethod
    def of(cls, check: Check, status: Status, violations: int | None = None, detail: str = "") -> CheckResult:
        if status is Status.BROKEN and detail and check.is_derived and check.severity is not Severity.ERROR:
            status = Status.UNCHECKED  # Nobody wrote it as a rule, so it may not close the gate.
        return cls(
            name=check.name,
            column=check.column,
            constraint=check.constraint,
            severity=check.severity,
            status=status,
            violations=violations,
            samples=(),
            dimension=check.dimension,
            message=check.message if status.is_finding else "",
            detail=detail,
            tolerance=check.tolerance,
            sources=tuple(dict.fromkeys(source.id for source in check.sources)),
        )

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.status, self.severity, self.blocks)

    @property
    def samples_name_all_rows(self) -> bool:
        """Whether every failing row is sampled, with a key that is not masked."""
        keys = [each["key"] for each in self.samples]
        return len(keys) == self.violations and all(key and MASK not in key.values() for key in keys)

    @property
    def is_waived(self) -> bool:
        """Whether it would fail the run without its override, and only warns with it."""
        is_let_through = self.verdict.good and not self.is_quarantined
        return self.override is not None and self.override.verdict is Verdict.FAILED and is_let_through


def score(checks: Iterable[CheckResult], unchecked: int = 0) -> float:
    """Return the percentage of checks that passed. Only a clean run scores 100."""
    statuses = [check.status for check in checks]
    return percent_passed(statuses.count(Status.PASSED), len(statuses) + unchecked)


@dataclass(frozen=True)
class Passing:
    """What a run did with a slice's good rows."""

    table: str
    """`Quarantine.passing`."""
    committed: bool = False
    """They are in that table. If not, it has the slice as an earlier run left it, which is not this run's to offer."""
    version: int | None = None
    """The Delta version of that table which holds them."""
    rows: int = 0
    """How many they are. With none, the table may have kept the rows of an earlier run."""
    where: str | None = None
    """The SQL condition that tells them from the rows that the table has kept within the slice, if there are any."""
    is_remnant: bool = False
    """The slice has failed because the source lacks most of the rows that the table has of it."""


@dataclass(frozen=True, kw_only=True)
class TableResult:
    """The result of one table, or of one slice of it."""

    contract: str
    schema: str
    table: str
    partition: str | None
    """None when the table was checked whole. It then counts toward every partition of the run."""
    rows: int | None
    verdict: Verdict
    checks: tuple[CheckResult, ...]
    reason: str = ""
    """What decided the verdict, where the checks do not show it: an empty partition, an unreadable table."""
    version: int | None = None
    """The Delta version that every pass read."""
    notes: tuple[str, ...] = ()
    """What a reader should know about how the table was read, such as that a row filter applied."""
    unchecked: int = 0
    """How many of the report's unchecked constraints apply here. They lower the score."""
    period: Period | None = None
    """The time that the partition covers."""
    segment: Segment | None = None
    """None when the table was not split. The result then counts toward every segment of its partition."""
    where: str | None = None
    """The condition that chose the rows."""
    left_out: int | None = None
    """How many rows of the slice do not meet ``where``."""
    changes: Changes | None = None
    """Set when changed rows were asked for. Unless the check was a full one, ``rows`` counts only those."""
    quarantined: int | None = None
    """How many of all the slice's rows are failing rows, which no load gets. None if the rows were not separated."""
    passing: Passing | None = None
    """Set if the table has a table of passing rows, which a load must then read in its place."""

    @property
    def slice(self) -> Slice:
        return Slice.named(self.partition, self.segment, self.period)


def unreadable(table: TablePlan, partition: str | None, reason: str) -> TableResult:
    """Return the result of a table on which no check could run."""
    checks = tuple(CheckResult.of(check, Status.BROKEN) for check in table.checks)
    return TableResult(
        contract=table.contract,
        schema=table.schema,
        table=table.table,
        partition=partition,
        rows=None,
        verdict=Verdict.BROKEN,
        checks=checks,
        reason=reason,
    )


def all_unreadable(table: TablePlan, partitions: Sequence[str], reason: str) -> list[TableResult]:
    """Return such a result for each partition, or one for the whole table if there are none."""
    whole = unreadable(table, None, reason)
    return [replace(whole, partition=name) for name in partitions] or [whole]


def now() -> str:
    return datetime.now(timezone.utc).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Report:
    plan: str
    """The plan's id."""
    run: str
    """`RunSpec.run`."""
    results: tuple[TableResult, ...]
    unchecked: tuple[Unchecked, ...]
    partitions: tuple[str, ...]
    """The partitions that were asked for. Empty: whole tables."""
    environment: str | None
    started_at: str
    finished_at: str = field(default_factory=now)
    error: str = ""
    """Why the run as a whole broke."""
    notes: tuple[Note, ...] = ()
    """The plan's notes."""
    overrides: tuple[OverrideUse, ...] = ()
    """Each override that the run was given, and what became of it."""
    as_of: str | None = None
    """`RunSpec.as_of`."""
    versions: Mapping[str, int] | None = None
    """By `TablePlan.key`, the version of each Delta table that was read, also of those that are only referred to."""
    sources: Mapping[str, RowSource] | None = None
    """By `TablePlan.key`, where a load finds the checked rows of each table that could be read."""
    late: tuple[str, ...] = ()
    """Those of ``partitions`` that are not the run's own, and got rows since the last good run."""

    @classmethod
    def broken(cls, plan: Plan, run: str, partitions: Sequence[str], error: str) -> Report:
        """Return a report for a run that produced none, so that its failure is published and gated like any other."""
        results = tuple(result for table in plan.tables for result in all_unreadable(table, partitions, error))
        return cls(plan.id, run, results, plan.unchecked, tuple(partitions), plan.environment, now(), error=error)

    @property
    def verdict(self) -> Verdict:
        return Verdict.BROKEN if self.error else worst(result.verdict for result in self.results)

    @functools.cached_property
    def score(self) -> float:
        """The percentage of checks that passed. An unchecked constraint counts as a check that did not."""
        checks = (check for result in self.results for check in result.checks)
        return score(checks, sum(result.unchecked for result in self.results))

    @property
    def partition_verdicts(self) -> dict[str, Verdict]:
        found: dict[str | None, list[Verdict]] = defaultdict(list)
        for result in self.results:
            found[result.partition].append(result.verdict)
        whole = set(found[None])
        return {part: worst([*found[part], *whole]) for part in self.partitions}

    @functools.cached_property
    def results_by_table(self) -> dict[tuple[str, str], list[TableResult]]:
        """The results of each contract and schema."""
        found: dict[tuple[str, str], list[TableResult]] = {}
        for result in self.results:
            found.setdefault((result.contract, result.schema), []).append(result)
        return found

    @functools.cached_property
    def results_by_slice(self) -> dict[Slice, list[TableResult]]:
        """The finest slices of the run, each with its own results and those of tables that were cut less finely."""
        own: dict[Slice, list[TableResult]] = defaultdict(list)
        for result in self.results:
            own[result.slice].append(result)
        parts: dict[str | None, list[Slice]] = defaultdict(list)
        for each in own:
            parts[each.partition].append(each)
        found = {}
        for name in self.partitions or (None,):
            whole = parts[name][0].unsplit if parts[name] else Slice.named(name)
            segments = [replace(whole, segment=each.segment) for each in (*parts[name], *parts[None])] or [whole]
            covered = {wider for each in segments for wider in each.wider()}
            for each in segments:
                if each not in covered:
                    found[each] = [result for part in (each, *each.wider()) for result in own.get(part, ())]
        return found

    @property
    def slice_verdicts(self) -> dict[Slice, Verdict]:
        return {each: worst(result.verdict for result in results) for each, results in self.results_by_slice.items()}

    def chunks(self) -> Iterator[bytes]:
        """Yield the report's JSON in parts, so that a large one is never in memory as a whole."""
        head = {"format": FORMAT, "plan": self.plan, "verdict": self.verdict.value, "score": self.score}
        return report_chunks({**head, **encode_without(self, "results")}, self.results)

    def to_json(self, indent: int | None = None) -> str:
        text = b"".join(self.chunks()).decode()
        return text if indent is None else json.dumps(json.loads(text), indent=indent)

    @classmethod
    def from_lines(cls, lines: Iterable[bytes]) -> Report:
        return read_report(cls, CheckResult, lines, FORMAT)

    @classmethod
    def from_json(cls, text: str | bytes) -> Report:
        return cls.from_lines(io.BytesIO(text.encode() if isinstance(text, str) else text))


ExecutedRules = Mapping[str, Sequence[Mapping[str, Any]]]
"""The DQX rules that a run executed, by `TablePlan.key`."""


def executed_to_json(executed: ExecutedRules) -> str:
    return dump_document({"tables": executed}, indent=1)
