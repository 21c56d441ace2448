"""The report: what a run found, and the verdicts that follow from it."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from .codec import Word, encode, load_document
from .plan import Check, Dimension, Plan, Severity, TablePlan, Unchecked
from .spec import Policy

FORMAT = 1


class Status(Word):
    PASSED = "passed"
    FAILED = "failed"
    BROKEN = "broken"


class Verdict(Word):
    """From best to worst."""

    PASSED = "passed"
    WARNED = "warned"
    FAILED = "failed"
    BROKEN = "broken"

    @property
    def good(self) -> bool:
        return self in (Verdict.PASSED, Verdict.WARNED)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """No verdict at all means that nothing was checked, which is broken."""
    return max(verdicts, key=list(Verdict).index, default=Verdict.BROKEN)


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
    """The check's message, unless it passed."""
    detail: str = ""
    """Why it is broken, or how it was judged. Never holds data."""
    tolerance: str | None = None
    measured: float | None = None
    """The value of a contract rule's metric. For uniqueness, the number of keys that recur."""
    sources: tuple[str, ...] = ()
    """The shapes and rules that ask for it, by `Source.id`."""

    @classmethod
    def of(cls, check: Check, status: Status, violations: int | None = None, detail: str = "") -> CheckResult:
        return cls(
            name=check.name,
            column=check.column,
            constraint=check.constraint,
            severity=check.severity,
            status=status,
            violations=violations,
            samples=(),
            dimension=check.dimension,
            message="" if status is Status.PASSED else check.message,
            detail=detail,
            tolerance=check.tolerance,
            sources=tuple(dict.fromkeys(source.id for source in check.sources)),
        )

    @property
    def verdict(self) -> Verdict:
        if self.status is Status.FAILED:
            return Verdict.FAILED if self.severity is Severity.ERROR else Verdict.WARNED
        return Verdict(self.status.value)


def score(checks: Iterable[CheckResult]) -> float:
    """The percentage of checks that passed. Only a clean run scores 100."""
    statuses = [check.status for check in checks]
    return statuses.count(Status.PASSED) * 10_000 // len(statuses) / 100 if statuses else 0.0


@dataclass(frozen=True)
class TableResult:
    """One table, or one partition of it."""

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


def judge(
    table: TablePlan, rows: int | None, checks: Sequence[CheckResult], unchecked: Sequence[Unchecked], policy: Policy
) -> tuple[Verdict, str]:
    """The verdict on one table or partition, and its `TableResult.reason`."""
    findings = [(worst(check.verdict for check in checks), "" if checks else "Nothing compiled to a check.")]
    if rows == 0 and not policy.allow_empty:
        findings.append((Verdict.FAILED, "There are no rows. Load them, or allow empty data."))
    if any(entry.applies_to(table) for entry in unchecked):
        if policy.fail_on_unchecked:
            findings.append((Verdict.FAILED, "Some constraints could not be checked, and the policy requires all."))
        else:
            findings.append((Verdict.WARNED, ""))
    return worst(verdict for verdict, _ in findings), " ".join(reason for _, reason in findings if reason)


def unreadable(table: TablePlan, partition: str | None, reason: str) -> TableResult:
    checks = tuple(CheckResult.of(check, Status.BROKEN) for check in table.checks)
    return TableResult(table.contract, table.schema, table.table, partition, None, Verdict.BROKEN, checks, reason)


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

    @classmethod
    def broken(cls, plan: Plan, run: str, partitions: Sequence[str], error: str) -> Report:
        """The report of a run that produced none, so that the failure can be published and gated like any other."""
        slices: Sequence[str | None] = partitions or [None]
        results = tuple(unreadable(table, part, error) for table in plan.tables for part in slices)
        return cls(plan.id, run, results, plan.unchecked, tuple(partitions), plan.environment, now(), error=error)

    @property
    def verdict(self) -> Verdict:
        return Verdict.BROKEN if self.error else worst(result.verdict for result in self.results)

    @property
    def score(self) -> float:
        return score(check for result in self.results for check in result.checks)

    def results_of(self, partition: str | None) -> list[TableResult]:
        """The results that count toward a partition: its own, and those of tables checked whole."""
        return [result for result in self.results if result.partition in (partition, None)]

    @property
    def partition_verdicts(self) -> dict[str, Verdict]:
        return {part: worst(result.verdict for result in self.results_of(part)) for part in self.partitions}

    def to_json(self, indent: int | None = None) -> str:
        head = {"format": FORMAT, "plan": self.plan, "verdict": self.verdict.value, "score": self.score}
        return json.dumps({**head, **encode(self)}, indent=indent)

    @classmethod
    def from_json(cls, text: str | bytes) -> Report:
        return load_document(cls, text, FORMAT)
