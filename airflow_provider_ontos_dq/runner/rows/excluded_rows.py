"""Accounts for the rows that no slice holds: those that the filter leaves out, and those in no partition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ...errors import BrokenCheck
from ...judging.checks import judge_check, unassigned_check
from ...model.plan import Check, Severity, TablePlan
from ...model.report import CheckResult, TableResult
from ...model.slicing import Slice
from ...model.verdicts import Status, worst
from ...sql import queries
from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.slices import Slices, whole_table
from ...wording import counted, listed
from ..engine.errors import describe, without_data
from ..output.sampling import Samples, SampleScope
from .checked_rows import CheckedRows, FailureCondition

Sample = Callable[[CheckedRows, Mapping[SqlCheck, FailureCondition], SampleScope], Samples]


def require_condition(rows: CheckedRows) -> None:
    """Raise `BrokenCheck` if the engine cannot read the filter, or it is no condition."""
    condition, shown = rows.slices.filter.condition, rows.slices.filter.shown
    if shown is None:
        return
    try:
        kind = (
            rows.tables.engine.sql(f"SELECT {condition} AS dq_filter FROM {rows.source}")
            .schema[0]
            .dataType.simpleString()
        )
    except Exception as error:
        raise BrokenCheck(f"The filter {shown} cannot be used. Correct it. {describe(error)}") from None
    if kind != "boolean":
        raise BrokenCheck(f"The filter {shown} gives a {kind}, not true or false. Compare it with something.")


def count_left_out(rows: CheckedRows) -> dict[str, tuple[int, int]]:
    """Return, by slice's key, how many rows the filter leaves out, and for how many of those it is NULL."""
    if (shown := rows.slices.filter.shown) is None:
        return {}
    try:
        found = rows.fetch(queries.left_out(rows))
    except Exception as error:
        raise BrokenCheck(f"The filter {shown} cannot be evaluated. {without_data(describe(error))}") from None
    return {key: (out or 0, null or 0) for key, out, null in found}


def left_out_by_slice(left_out: dict[str, tuple[int, int]], slices: Slices) -> tuple[dict[Slice, int], tuple[str, ...]]:
    """Return how many rows each slice leaves out, and notes on what those numbers do not say."""
    partitions = defaultdict(list)
    for each, key in slices.cut.keys.items():
        partitions[key].append(each)
    numbers = dict.fromkeys(slices.keys, 0) if slices.filter.shown else {}
    elsewhere, notes = 0, []
    for key, (out, _) in left_out.items():
        items, partition = slices.split.read(key)
        segments = (replace(each, segment=items) for each in partitions[partition])
        holders = [wider for each in segments for wider in (each, *each.wider()) if wider in numbers]
        for each in holders:
            numbers[each] += out
        elsewhere += 0 if holders else out
    if null := sum(null for _, null in left_out.values()):
        notes.append(f"The filter is NULL for {counted(null, 'row')} in this run. As in SQL, such rows are left out.")
    if elsewhere:
        notes.append(f"The filter also leaves out {counted(elsewhere, 'row')} of segments in which no row meets it.")
    return numbers, tuple(notes)


@dataclass(frozen=True)
class Unassigned:
    """The rows in no partition that fail one check. A tolerance is taken as a share of the whole table."""

    number: int
    table_rows: int
    samples: tuple[Mapping[str, Any], ...] = ()

    def fail(self, check: Check) -> bool:
        return judge_check(check, self.table_rows, self.number, None, "").status is Status.FAILED

    def added_to(self, result: CheckResult, check: Check) -> CheckResult:
        """Return a check's result on one partition, failed by these rows too."""
        rows = counted(self.number, "row")
        detail = f"{rows} of the table cannot be in any partition: the partition column is NULL or no date."
        violations = (result.violations or 0) + self.number
        failed = CheckResult.of(check, Status.FAILED, violations, detail)
        measured = None if result.measured is None else violations
        return replace(failed, samples=self.samples, measured=measured, unassigned=self.number)

    def waived(self, result: CheckResult, check: Check) -> CheckResult:
        """Return the result as a waived failure, if only its override's tolerance lets these rows pass."""
        without = result.override
        if not without or result.status is Status.FAILED or not self.fail(replace(check, tolerance=without.tolerance)):
            return result
        severity = Severity.WARNING if check.severity is Severity.ERROR else check.severity
        return replace(self.added_to(result, check), severity=severity, override=replace(without, status=Status.FAILED))


@dataclass(frozen=True)
class UnassignedRows:
    """What a run says about a table's rows that lie in no partition."""

    by_check: Mapping[SqlCheck, Unassigned] = field(default_factory=dict)
    """Those that fail each check of the partition columns."""
    warning: CheckResult | None = None
    """About all of them. None if there are none, or if a check of the plan fails for them all."""

    def warned(self, results: list[TableResult]) -> list[TableResult]:
        """Return the table's results with the warning."""
        if (warning := self.warning) is None:
            return results
        distinct = {id(each.checks): each.checks for each in results}
        longer = {key: (*checks, warning) for key, checks in distinct.items()}
        return [
            replace(each, checks=longer[id(each.checks)], verdict=worst([each.verdict, warning.verdict]))
            for each in results
        ]


def find_unassigned(table: TablePlan, rows: CheckedRows, checks: Iterable[SqlCheck], sample: Sample) -> UnassignedRows:
    """Count and sample the rows in no partition. For the checks, a value that names no partition counts as NULL."""
    cut = rows.slices.cut
    if not cut.columns:
        return UnassignedRows()
    columns = {(name,) for name in cut.columns}
    own = [each for each in checks if each.passes and each.reads and set(each.reads) <= columns and not each.helpers]
    every = SqlCheck(unassigned_check(table), sql.FALSE, reads=tuple((name,) for name in cut.used))
    fails = {each: each.fails for each in (every, *own)}
    (found,) = rows.fetch(queries.unassigned_counts(rows, fails.values()))
    numbers = {each: number for each, number in zip(fails, found, strict=True) if number}
    if not numbers:
        return UnassignedRows()

    outside = replace(rows, source=queries.unassigned(rows), slices=whole_table())
    failing = {each: FailureCondition(sql.any_of([cut.invalid, fails[each]])) for each in numbers}
    samples = sample(outside, failing, SampleScope(outside, table, {each: {"": n} for each, n in numbers.items()}))
    ((size,),) = rows.fetch(f"SELECT count(*) FROM {rows.in_all_partitions}")
    by_check = {each: Unassigned(n, size, tuple(samples.get((each, ""), ()))) for each, n in numbers.items()}
    whole = by_check.pop(every)
    if any(its.number == whole.number and its.fail(each.check) for each, its in by_check.items()):
        return UnassignedRows(by_check)
    detail = (
        f"In {counted(whole.number, 'row')} of the table, {listed(cut.used)} is NULL or no date. "
        "Correct them, or leave them out with where or --where."
    )
    warning = CheckResult.of(every.check, Status.FAILED, whole.number, detail)
    return UnassignedRows(by_check, replace(warning, samples=whole.samples, rows=size))
