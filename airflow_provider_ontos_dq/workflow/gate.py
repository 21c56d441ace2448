"""Decides from a report whether the gate opens, and explains why it is closed."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from ..model.decision import FailOn as FailOn
from ..model.report import Report, TableResult
from ..model.slicing import Slice
from ..model.verdicts import Verdict
from ..reporting.text import describe_unchecked
from ..wording import first_lines, printable
from .tables import table_names

_MAX_LINES = 20


@dataclass(frozen=True)
class Decision:
    """Whether the gate is open, and which partitions may be loaded."""

    is_open: bool
    allowed: list[str]
    """The partitions that may be loaded. None are, when the gate is closed."""
    blocked: list[str]
    slices: list[Slice] = field(default_factory=list)
    """The finest slices that may be loaded. A partition is allowed only if all of its segments are among them."""


def decide(report: Report, fail_on: FailOn, per_partition: bool) -> Decision:
    """Decide whether the gate opens. With ``per_partition``, one good slice opens it unless the run is broken."""
    opens_in_part = per_partition and report.verdict is not Verdict.BROKEN and bool(_good_slices(report, fail_on))
    return decided(report, fail_on, fail_on.allows(report.verdict) or opens_in_part)


def decided(report: Report, fail_on: FailOn, is_open: bool) -> Decision:
    """Return what may be loaded from every table of a report, given that the gate is open or closed."""
    verdicts = report.partition_verdicts
    if not is_open:
        return Decision(False, [], sorted(verdicts))
    allowed = [partition for partition, verdict in verdicts.items() if fail_on.allows(verdict)]
    return Decision(True, allowed, sorted(verdicts.keys() - set(allowed)), _good_slices(report, fail_on))


def _good_slices(report: Report, fail_on: FailOn) -> list[Slice]:
    return [each for each, verdict in report.slice_verdicts.items() if fail_on.allows(verdict)]


def reasons(report: Report, fail_on: FailOn) -> str:
    """Return a line for each unchecked rule and failure that closes the gate, then the rest of what is unchecked.

    No row is shown.
    """
    if report.error:
        return report.error
    lines = [f"Not checked: {describe_unchecked(entry)}" for entry in report.unchecked if entry.blocks]
    lines = first_lines(lines, _MAX_LINES // 2, indent="")
    lines += [line for result in report.results for line in _failure_lines(result, fail_on)]
    lines += [f"Not checked: {describe_unchecked(entry)}" for entry in report.unchecked if not entry.blocks]
    return "\n".join(first_lines(lines, _MAX_LINES))


def place_of(result: TableResult) -> str:
    """Return a result's table and slice, as in ``main.sales.orders, 2026-03-03, region=emea``."""
    return ", ".join(filter(None, (result.table, printable(result.slice.label, 200))))


def _failure_lines(result: TableResult, fail_on: FailOn) -> Iterator[str]:
    if fail_on.allows(result.verdict):
        return
    place = place_of(result)
    if result.reason:
        yield f"{place}: {result.reason}"
        if result.rows is None:  # An unreadable table breaks every check, for that one reason.
            return
    for check in result.checks:
        if not fail_on.allows(check.verdict):
            count = (
                ""
                if check.violations is None
                else f" on {check.violations:,} of {check.rows or result.rows or 0:,} rows"
            )
            words = " ".join(filter(None, (check.message, check.detail)))
            yield f"{place}: {check.name} {check.status}{count}" + (f". {words}" if words else "")


def checked_versions(
    results: Sequence[TableResult], names: Mapping[tuple[str, str], str] | None = None
) -> dict[str, int]:
    """Return each table's checked Delta version, by schema, or by ``CONTRACT/SCHEMA`` where a name is shared."""
    names = names or table_names(results)
    return {names[result.contract, result.schema]: result.version for result in results if result.version is not None}
