"""Summarises one run for one contract, and combines such summaries into the contract's current status.

Entries hold counts and messages, never sample rows.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone

from ...compiler.literals import parse_moment
from ...history.current import Timeline
from ...history.entry import ALL_ROWS, Entry, PartitionResult, Selection, SharedOutcome, TableEntry
from ...history.results import SliceResult, position_of
from ...judging.rollup import TableRollup
from ...model.causes import columns_sentence
from ...model.codec import digest
from ...model.decision import HeldSlice
from ...model.overrides import OverrideUse
from ...model.plan import ContractInfo, Dimension, NoteKind, Plan, Severity, Unchecked
from ...model.report import CheckResult, Report, TableResult
from ...model.verdicts import Status, Verdict, worst
from ...reporting.markdown import is_web_address, one_line
from .concept_results import ConceptResult, TableConcepts

MOST_LISTED = 30
_TEXT = 300
_RECENTLY = timedelta(days=7)
_OF_THE_SELECTION = ("ontos:link", "dq:reached")


@dataclass(frozen=True)
class Tally:
    dimension: Dimension
    passed: int
    total: int


@dataclass(frozen=True)
class Finding:
    """A check that failed or broke, or that blocks because it could not be judged."""

    name: str
    column: str
    constraint: str
    severity: Severity
    status: Status
    violations: int | None
    text: str
    override: str = ""
    """The check's override, and its result without it."""


@dataclass(frozen=True)
class SchemaResult:
    """The newest partition of one table in a run. Its segments count together."""

    schema: str
    table: str
    partition: str | None
    rows: int | None
    version: int | None
    verdict: Verdict
    reason: str
    shapes: tuple[str, ...]
    tallies: tuple[Tally, ...]
    findings: tuple[Finding, ...]
    finding_count: int
    unchecked: tuple[Unchecked, ...]
    concepts: tuple[ConceptResult, ...]
    partition_count: int
    held_back: tuple[str, ...]
    """The run's partitions of this table whose verdict is not good. Some may have been mended since."""
    notes: tuple[str, ...] = ()
    """What was assumed, and other remarks that change no verdict."""
    selection: Selection = ALL_ROWS
    other_rows: int | None = None
    """How many rows of the partition the filter left out, or had not changed."""
    segments: tuple[str, ...] = ()
    """The labels of the partition's segments that are failed or broken."""
    waived: int = 0
    """How many checks would have failed the table without their override."""

    @property
    def extent(self) -> str:
        """Which rows were checked, as in ``partition 2026-03-03, rows where NOT deleted``. It is empty for all."""
        return ", ".join(filter(None, (self.partition and f"partition {self.partition}", self.selection.label)))


@dataclass(frozen=True)
class RunEntry:
    run: str
    environment: str | None
    started_at: str
    finished_at: str
    links: tuple[tuple[str, ...], ...]
    """Pairs of label and URL."""
    schemas: tuple[SchemaResult, ...]
    history: Entry | None = None
    """The run's history entry, for this contract's tables. Older files lack it: read it through `as_history`."""
    overrides: tuple[str, ...] = ()
    """A line for each of the run's overrides."""

    @property
    def urls(self) -> dict[str, str]:
        """The links, by label."""
        return {link[0]: link[1] for link in self.links}

    @property
    def report_url(self) -> str:
        """The link labelled ``Report`` if it is a web address, else the first link."""
        reports = (url for label, url in self.links if label == "Report" and is_web_address(url))
        return next(reports, self.links[0][1] if self.links else "")

    @property
    def order(self) -> str:
        """A key that sorts runs by time, without ties."""
        return f"{self.started_at} {self.finished_at} {digest(self.run)[:12]}"

    @property
    def partition(self) -> str | None:
        """The newest partition, if the run's partitions have an order."""
        partitions = (result.partition or "" for result in self.schemas)
        return max(filter(position_of, partitions), key=position_of, default=None)

    def as_history(self) -> Entry:
        """Return the run as a `Timeline` takes it, under a name that no other file has."""
        entry = self.history or _older_history(self)
        tables = tuple(replace(table, contract="") for table in entry.tables)  # A file's id is not that of Ontos.
        others = {"": next(iter(entry.other_schemas.values()))} if entry.other_schemas else None
        run = f"{self.run} {self.order}"
        return replace(entry, run=run, environment=self.environment, tables=tables, other_schemas=others)


def _older_history(entry: RunEntry) -> Entry:
    """Return what a file with no history entry tells: each table's newest partition, and those held back."""
    names = dict.fromkeys(name for each in entry.schemas for name in (each.partition, *each.held_back) if name)
    at = {name: position for position, name in enumerate(names)}

    def table(result: SchemaResult) -> TableEntry:
        has_rows = None if result.rows is None else result.rows > 0
        newest = SharedOutcome(
            PartitionResult(result.verdict, has_rows), (at[result.partition],) if result.partition else ()
        )
        others = tuple(at[name] for name in result.held_back if name != result.partition)
        held_back = PartitionResult(Verdict.BROKEN, None) if has_rows is None else PartitionResult(Verdict.FAILED)
        outcomes = (newest, SharedOutcome(held_back, others)) if others else (newest,)
        return TableEntry("", "", result.schema, result.table, (), "", result.verdict, 0, 0, outcomes=outcomes)

    verdict = worst(result.verdict for result in entry.schemas)
    tables, partitions = tuple(map(table, entry.schemas)), dict.fromkeys(names, verdict)
    return Entry(entry.run, "", entry.started_at, verdict, 0, tables, partitions=partitions)


Shown = tuple[RunEntry, SchemaResult]


@dataclass(frozen=True)
class Holds:
    """What the gates hold back of one table, and what people have decided on it. The newest slices come first."""

    shown: Sequence[HeldSlice]
    """The held slices of the result that is shown."""
    others: Sequence[HeldSlice]
    released: Sequence[HeldSlice]
    """Those with a release or a dismissal that is recent, or still waits for its gate."""

    @property
    def is_held_back(self) -> bool:
        """Whether a gate has decided to hold back the shown result. It may do so for a warning or another table."""
        return any(each.findings and not each.release for each in self.shown)

    @classmethod
    def of(cls, slices: Iterable[HeldSlice], entry: RunEntry, result: SchemaResult) -> Holds:
        """Sort the slices that are or were held, given from old to new, by what they mean for a shown result."""
        recently = timestamp(parse_moment(entry.started_at) - _RECENTLY)
        own = [each for each in slices if each.schema == result.schema][::-1]
        shown: list[HeldSlice] = []
        others: list[HeldSlice] = []
        for each in (each for each in own if not each.ended_at):
            (shown if (each.run, each.slice.partition) == (entry.run, result.partition) else others).append(each)
        return cls(shown, others, [each for each in own if each.release and (each.ended_at or recently) >= recently])


@dataclass(frozen=True)
class ContractStatus:
    contract: ContractInfo
    environment: str | None
    key: str
    """Names the contract and the environment together, in lower-case letters, digits and hyphens."""
    shown: tuple[Shown, ...]
    never_checked: tuple[str, ...]
    holds: Mapping[str, Holds]
    """For each shown schema."""

    @property
    def verdict(self) -> Verdict:
        return worst(result.verdict for _, result in self.shown)

    @property
    def is_held_back(self) -> bool:
        return any(each.is_held_back for each in self.holds.values())

    @property
    def tallies(self) -> list[Tally]:
        """The counts of all shown results. A schema that was never checked counts as one check that did not pass."""
        return total((result for _, result in self.shown), len(self.never_checked))

    @property
    def deciding_run(self) -> RunEntry | None:
        """The latest of the runs with the worst verdict."""
        entries = (entry for entry, result in self.shown if result.verdict is self.verdict)
        return max(entries, key=lambda entry: entry.order, default=None)


def timestamp(moment: str | datetime) -> str:
    """Return a time as UTC text of a fixed width, which sorts as the times do."""
    parsed = parse_moment(moment) if isinstance(moment, str) else moment
    aware = parsed if parsed.tzinfo else parsed.replace(tzinfo=timezone.utc)
    return aware.astimezone(timezone.utc).isoformat(timespec="microseconds")


def total(results: Iterable[SchemaResult], missing: int = 0) -> list[Tally]:
    """Add up the counts by dimension. Unchecked constraints and ``missing`` count under coverage, as not passed."""
    passed: Counter[Dimension] = Counter()
    counted: Counter[Dimension] = Counter()
    for result in results:
        missing += sum(map(_counts, result.unchecked))
        for tally in result.tallies:
            passed[tally.dimension] += tally.passed
            counted[tally.dimension] += tally.total
    if missing:
        counted[Dimension.COVERAGE] += missing
    return [Tally(dimension, passed[dimension], counted[dimension]) for dimension in Dimension if dimension in counted]


def _counts(entry: Unchecked) -> bool:
    """Return False for a warning about something else that is linked to the selected class."""
    return entry.blocks or entry.constraint not in _OF_THE_SELECTION


def run_entry(plan: Plan, report: Report, contract: ContractInfo, entry: Entry) -> RunEntry:
    """Return a run's results for one contract. ``entry`` is its history entry."""
    tables = [TableRollup.of(report, table) for table in plan.tables if table.contract == contract.id]
    own = replace(
        entry,
        started_at=timestamp(report.started_at),
        tables=tuple(table for table in entry.tables if table.contract == contract.id),
        other_schemas={key: names for key, names in (entry.other_schemas or {}).items() if key == contract.id},
        links={},
    )
    newest = {state.newest.table.schema: state.newest for state in Timeline([own]).states()}
    server = contract.server or {}
    environment = report.environment or plan.environment or server.get("environment") or server.get("server")
    return RunEntry(
        run=report.run,
        environment=environment.lower() if environment else None,
        started_at=timestamp(report.started_at),
        finished_at=timestamp(report.finished_at),
        links=tuple((label, url) for label, url in entry.links.items() if url),
        schemas=tuple(_schema_result(plan, table, newest[table.plan.schema], report) for table in tables),
        history=own,
        overrides=tuple(one_line(use.text, 2 * _TEXT) for use in _overrides(tables, report, contract))[:MOST_LISTED],
    )


def _overrides(tables: Sequence[TableRollup], report: Report, contract: ContractInfo) -> list[OverrideUse]:
    """Return the overrides that applied to the contract's checks, after those that need attention."""
    overridden = (check.override for table in tables for check in table.results[0].checks if check.override)
    applied = {override for each in overridden for override in each.overrides}
    waivers = {entry.waiver for entry in report.unchecked if entry.contract in (None, contract.id)}
    own = [
        use
        for use in report.overrides
        if use.needs_attention or use.override in applied or use.override.label in waivers
    ]
    return sorted(own, key=lambda use: not use.needs_attention)


def _merged(partition: TableRollup) -> TableResult:
    """Return one result for the segments of a partition. It has the verdict and the reason of the worst."""
    segments = partition.results
    result = max(segments, key=lambda each: (each.verdict.rank, bool(each.reason)))
    if result.segment is None:
        return result
    sizes = (each.changes.total_rows for each in segments if each.changes)
    return replace(
        result,
        segment=None,
        checks=tuple(check.merged for check in partition.checks),
        rows=_sum_of_known(each.rows for each in segments),
        left_out=_sum_of_known(each.left_out for each in segments),
        changes=result.changes and replace(result.changes, total_rows=_sum_of_known(sizes)),
        reason=result.reason and f"{replace(result.slice, partition=None).label}: {result.reason}",
    )


def _sum_of_known(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def _schema_result(plan: Plan, rollup: TableRollup, newest: SliceResult, report: Report) -> SchemaResult:
    table, unchecked, partitions = rollup.plan, rollup.unchecked, rollup.by_partition
    result = _merged(partitions[newest.partition])
    findings = [check for check in result.checks if check.status.is_finding or check.blocks]
    findings.sort(key=lambda check: (check.verdict.good, not check.is_waived, check.column or "", check.name))
    notes = [
        f"{note.source}: {note.text}"
        for note in sorted(report.notes or plan.notes, key=lambda note: note.kind is not NoteKind.REMOVED)
        if note.kind is not NoteKind.DESCRIPTIVE
        and note.contract == table.contract
        and note.schema in (None, table.schema)
    ]
    undecided = [
        f"{check.name}: {check.detail}"
        for check in result.checks
        if check.status is Status.UNCHECKED and not check.blocks
    ]
    remarks = (*undecided, *([result.changes.text] if result.changes else []), *result.notes, *notes)
    size = result.changes.total_rows if result.changes else None
    unchanged = 0 if size is None else size - (result.rows or 0)
    tallies = _tallies(result)
    concepts = TableConcepts(plan, table, result, unchecked)
    shown = (*concepts.classes(sum(tally.passed for tally in tallies)), *concepts.properties())
    return SchemaResult(
        schema=table.schema,
        table=result.table,
        partition=result.partition,
        rows=result.rows,
        version=result.version,
        verdict=result.verdict,
        reason=one_line(result.reason, 1000),
        shapes=table.shapes,
        tallies=tallies,
        findings=tuple(map(_finding, findings[:MOST_LISTED])),
        finding_count=len(findings),
        unchecked=tuple(unchecked),
        concepts=(*shown, *concepts.shapes(shown)),
        partition_count=len(partitions),
        held_back=tuple(name for name, partition in partitions.items() if name and not partition.verdict.good),
        notes=tuple(one_line(text, 2 * _TEXT) for text in remarks)[:MOST_LISTED],
        selection=newest.table.selection,
        other_rows=(result.left_out or 0) + unchanged if newest.table.selection != ALL_ROWS else None,
        segments=newest.segments,
        waived=sum(check.is_waived for check in result.checks) + sum(bool(each.waiver) for each in unchecked),
    )


def _finding(check: CheckResult) -> Finding:
    text = one_line(f"{check.message} {check.detail}" if check.status is Status.FAILED else check.detail, _TEXT)
    text = f"{text} {one_line(columns_sentence(check.causes), _TEXT)}".strip()
    override = one_line(check.override.text, 2 * _TEXT) if check.override else ""
    return Finding(
        check.name, check.column or "", check.constraint, check.severity, check.status, check.violations, text, override
    )


def _vacuous(result: TableResult) -> bool:
    """Return True if checks passed only because a partition that should have rows has none."""
    return result.rows == 0 and not result.verdict.good


def _passed(checks: Iterable[CheckResult]) -> int:
    return sum(check.status is Status.PASSED for check in checks)


def _tallies(result: TableResult) -> tuple[Tally, ...]:
    """Count the passed checks of each dimension. None counts as passed on a table that a policy failed."""
    findings = (check for check in result.checks if check.status.is_finding)
    earns = not _vacuous(result) and (result.verdict.good or any(not check.verdict.good for check in findings))
    groups: dict[Dimension, list[CheckResult]] = {} if result.checks else {Dimension.OTHER: []}
    for check in result.checks:
        groups.setdefault(check.dimension, []).append(check)
    return tuple(Tally(name, _passed(checks) if earns else 0, len(checks)) for name, checks in groups.items())
