"""Has a table's row checks read only its changed rows, while every other check reads all rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from ....judging.checks import untested
from ....model.plan import TablePlan
from ....model.report import CheckResult, TableResult
from ....model.verdicts import Status, Verdict, worst
from ....sql.checks import SqlCheck
from ....sql.slices import Slices
from ..checked_rows import CheckedRows
from .scope import fingerprint, is_row_check
from .search import Search

T = TypeVar("T")

_UNCHANGED = "No row was inserted or updated."
_ADVICE = "Load some, or give Policy(allow_empty=True) or --allow-empty."


class ChangedRows:
    """Which rows each check of a table reads. Unless the run asks for changed rows, every check reads ``whole``.

    After a good run, a check reads only the changed rows if no row failed it then. The verdict is therefore the one
    that a full check would give.
    """

    def __init__(self, table: TablePlan, whole: CheckedRows, rules: Sequence[SqlCheck]) -> None:
        self._table, self._whole, self._rules = table, whole, rules
        asked = whole.tables.spec.changed_since
        since = asked.of(table) if asked else None
        self._found = None if since is None else Search(table, whole, since).run()
        self.rows: CheckedRows | None = None
        """The changed rows, if the run asks for them and they were found."""
        self.checks: set[SqlCheck] = set()
        """The checks that read only those."""
        if self._found and self._found.rows is not None:
            self.rows = replace(whole, source=whole.tables.engine.view(self._found.rows), narrow_batches=False)
            clean = set(self._found.start.clean) if self._found.start else None
            self.checks = {
                rule for rule in rules if is_row_check(rule) and (clean is None or fingerprint(rule) in clean)
            }

    def read_by(self, rule: SqlCheck) -> CheckedRows:
        return self.rows if self.rows and rule in self.checks else self._whole

    def divide(self, by_rule: Mapping[SqlCheck, T]) -> Iterator[tuple[CheckedRows, dict[SqlCheck, T]]]:
        """Yield all rows and then the changed ones, each with the entries of the checks that read them."""
        for rows in filter(None, (self._whole, self.rows)):
            yield rows, {rule: value for rule, value in by_rule.items() if self.read_by(rule) is rows}

    def may_fail_elsewhere(self, rule: SqlCheck) -> bool:
        """Return True if rows that this check did not read may fail it, as no good run vouches for them."""
        return rule in self.checks and not (self._found and self._found.start)

    def _offer_mark(self, results: Sequence[TableResult]) -> None:
        """Offer a mark for the row checks that ran in every slice, and that no row failed."""
        marks = self._whole.tables.marks
        if marks and self._found and self._found.next_mark:
            clean = (
                fingerprint(rule)
                for number, rule in enumerate(self._rules)
                if is_row_check(rule) and all(_is_clean(result.checks[number]) for result in results)
            )
            marks.offer(self._table, replace(self._found.next_mark, clean=tuple(clean)))

    def reported(self, results: list[TableResult], slices: Slices, changed: Mapping[str, int]) -> list[TableResult]:
        """Return the results, in the order of ``slices.keys``, as results about the rows that ``changed`` counts."""
        if self._found is None:
            return results
        self._offer_mark(results)
        if self.rows is None:
            return [replace(result, changes=self._found.changes) for result in results]
        sizes = {each: changed.get(key, 0) for each, key in slices.keys.items()}
        active = {each.unsplit for each, size in sizes.items() if size}
        reported = []
        for (each, size), result in zip(sizes.items(), results, strict=True):
            is_expected = each.unsplit not in active or any(
                value in slices.split.expected[name] for name, value in each.segment
            )
            if size or is_expected or any(check.status.is_finding for check in result.checks):
                changes = replace(self._found.changes, total_rows=result.rows)
                reported.append(replace(self._about(size, result, is_expected), changes=changes))
        return reported

    def _about(self, size: int, result: TableResult, is_expected: bool) -> TableResult:
        """Return the result of a slice in which ``size`` rows changed."""
        is_known = bool(size or (self._found and self._found.start))  # A mark vouches for the rows that did not change.
        checks = tuple(
            (check if is_known else untested(check)) if rule in self.checks else replace(check, rows=result.rows)
            for rule, check in zip(self._rules, result.checks, strict=True)
        )
        verdict, reasons = result.verdict, [result.reason]
        if result.rows and not size:  # With no rows at all, the result already says so.
            reasons.append(_UNCHANGED)
            if is_expected and not is_known and not self._whole.tables.spec.policy.allow_empty:
                verdict = worst([verdict, Verdict.FAILED])
                reasons.append(_ADVICE)
        return replace(result, rows=size, checks=checks, verdict=verdict, reason=" ".join(reasons).strip())


def _is_clean(check: CheckResult) -> bool:
    return check.status in (Status.PASSED, Status.UNTESTED) and not check.violations
