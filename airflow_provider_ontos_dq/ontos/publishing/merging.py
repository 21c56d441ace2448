"""Merges the results of a partition's segments, for a catalog that shows one result for the partition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ...model.report import CheckResult, TableResult, worst_check
from ...model.verdicts import Status


def _total(counts: Iterable[int | None]) -> int | None:
    known = [count for count in counts if count is not None]
    return sum(known) if known else None


def merged_check(results: Sequence[CheckResult]) -> CheckResult:
    """Return a check's worst result in some slices, with the failing rows of all those that have its status."""
    worst = worst_check(results)
    if worst.status is Status.BROKEN:
        return worst
    return replace(worst, violations=_total(each.violations for each in results if each.status is worst.status))


def merged(segments: Sequence[TableResult]) -> TableResult:
    """Return one result for the segments of a partition. It has the verdict and the reason of the worst."""
    worst = max(segments, key=lambda result: (result.verdict.rank, bool(result.reason)))
    if worst.segment is None:
        return worst
    checks: dict[str, list[CheckResult]] = defaultdict(list)
    for result in segments:
        for check in result.checks:
            checks[check.name].append(check)
    sizes = (result.changes.total_rows for result in segments if result.changes)
    return replace(
        worst,
        segment=None,
        checks=tuple(map(merged_check, checks.values())),
        rows=_total(result.rows for result in segments),
        left_out=_total(result.left_out for result in segments),
        changes=worst.changes and replace(worst.changes, total_rows=_total(sizes)),
        reason=worst.reason and f"{replace(worst.slice, partition=None).label}: {worst.reason}",
    )
