"""Rules on each table and slice of a report as a gate does. The job needs it too, for the tables of passing rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from ..model.codec import digest
from ..model.decision import FailOn, HeldSlice, Outcome, Ruling
from ..model.plan import Dimension, Plan
from ..model.report import CheckResult, Report, TableResult
from ..model.slicing import Slice
from ..model.spec import GateState
from ..model.verdicts import Verdict
from ..wording import listed
from .held import Slices, has_other_filter, is_outdated
from .selection import Selection
from .tables import reports_by_table

_Key = tuple[str, str, Slice]
_UNWRITTEN = "No job has written it to the table of passing rows yet. Clear the run task, or check it again."


def key_of(each: TableResult | Ruling) -> _Key:
    return each.contract, each.schema, each.slice


def rulings_on(plan: Plan, report: Report, gate: GateState) -> tuple[Ruling, ...]:
    """Return what a gate does with each slice of the tables on which it decides."""
    settings, parts = gate.settings, [report]
    gate = replace(gate, rechecked=(*gate.rechecked, *report.late))
    if settings.table is not None:
        parts = [_by_table(plan, report, gate.rechecked)[settings.table]]
    judge = _Judge(parts[0], gate)
    if settings.per_table and settings.table is None:
        parts = [*_by_table(plan, report, gate.rechecked).values()]
    return tuple(ruling for part in parts for ruling in judge.together(part))


def with_whole_partitions(rulings: Sequence[Ruling]) -> tuple[Ruling, ...]:
    """Return the rulings for a load of whole partitions, which could not take one while a part of it was held.

    Once that part is offered, such a load also needs the good tables and segments that were never held back.
    """
    offered = {each.slice.partition for each in rulings if each.outcome.let_through}
    return tuple(
        replace(each, outcome=Outcome.PASSED)
        if each.outcome is Outcome.SKIPPED and not each.at_fault and each.slice.partition in offered
        else each
        for each in rulings
    )


def _by_table(plan: Plan, report: Report, rechecked: Collection[str]) -> dict[str, Report]:
    """Like `reports_by_table`, but a table that is broken only on an old day does not break others' new days."""
    whole, old = reports_by_table(plan, report), set(rechecked)
    if not old:
        return whole
    own = reports_by_table(plan, replace(report, results=tuple(e for e in report.results if e.partition not in old)))
    return {
        name: replace(part, results=(*(each for each in part.results if each.partition in old), *own[name].results))
        for name, part in whole.items()
    }


class _Judge:
    def __init__(self, report: Report, gate: GateState) -> None:
        self.report, self.settings, self.dag_run = report, gate.settings, gate.dag_run
        self.rechecked, self.held, self.ended = frozenset(gate.rechecked), Slices(gate.held), Slices(gate.ended)
        self.late, self.needs_job = frozenset(report.late), needs_job(report)

    def together(self, part: Report) -> list[Ruling]:
        """Return the rulings on tables that are loaded together, so that one of them can hold the others."""
        alone = {key_of(result): self._alone(result) for result in part.results}
        rulings = list(self._together(part, alone))
        unwritten = {key_of(each) for each in part.results if each.passing and not each.passing.committed}
        if missing := [key_of(each) for each in rulings if each.outcome.let_through and key_of(each) in unwritten]:
            alone |= {key: replace(alone[key], outcome=Outcome.HELD, why=_UNWRITTEN) for key in missing}
            return list(self._together(part, alone))
        return rulings

    def _together(self, part: Report, alone: Mapping[_Key, Ruling]) -> Iterator[Ruling]:
        own = [each for each in alone.values() if stands_in_the_way(each) and not each.rechecked]
        closing = [each for each in own if not self.settings.per_partition or each.verdict is Verdict.BROKEN]
        by_slice = {where: [alone[key_of(each)] for each in found] for where, found in part.results_by_slice.items()}
        in_the_way: dict[Slice, list[Ruling]] = defaultdict(list)
        for where, found in by_slice.items():
            in_the_way[self._unit(where)] += filter(stands_in_the_way, found)
        going: set[_Key] = set()
        causes: dict[_Key, list[Ruling]] = {}
        for where, found in by_slice.items():
            if blocking := closing or in_the_way[self._unit(where)]:
                causes |= {key_of(each): blocking for each in found}
            elif self._is_wanted(where, found):
                going |= set(map(key_of, found))
        for key, ruling in alone.items():
            if not ruling.outcome.let_through or key in going:
                yield ruling
            elif key in causes:
                first, more = causes[key][0].label, len(causes[key]) - 1
                why = f"It is held with {first}" + (f" and {more:,} more." if more else ".")
                yield replace(ruling, outcome=Outcome.HELD, why=why)
            else:
                yield replace(ruling, outcome=Outcome.SKIPPED, why="Other runs have offered all the partitions.")

    def _unit(self, where: Slice) -> Slice:
        return where if self.settings.per_partition else where.unsplit

    def _is_wanted(self, where: Slice, found: Sequence[Ruling]) -> bool:
        cut = [each for each in found if each.slice.partition == where.partition]
        return any(each.outcome.let_through for each in cut) if cut else where.partition not in self.rechecked

    def _alone(self, result: TableResult) -> Ruling:
        """Return the ruling that a result would get if no other could hold it."""
        ruling = _by_verdict(result, self.report, self.settings.fail_on, result.partition in self.rechecked)
        entry, ended = self.held.find(ruling), self.ended.find(ruling)
        claim = ended if ended and ended.claimed_by == self.dag_run else None
        if not (entry or claim) and (why := self._why_not_ours(ruling, ended)):
            is_settled = ended is not None and ended.claimed_by is not None and ended.findings == ruling.findings
            return replace(ruling, outcome=Outcome.SKIPPED, why=why, at_fault=ruling.at_fault and not is_settled)
        if ruling.slice.partition is not None and is_outdated(ruling, self.report.started_at, entry):
            return replace(ruling, outcome=Outcome.HELD, why=ruling.why or "A later run has found it bad.")
        if entry and has_other_filter(ruling, entry):
            why = "It was held under another filter, so this run cannot settle it. Check it in a run of its own."
            return replace(ruling, outcome=Outcome.HELD, why=why, at_fault=True)
        if ruling.rechecked and not ruling.at_fault and result.changes and not result.changes.full_check:
            why = "Only its changed rows were checked again. Check all its rows."
            return replace(ruling, outcome=Outcome.SKIPPED, why=why, at_fault=True)
        for each in (claim, entry):
            if each and each.release and self._covers(each, ruling):
                return replace(ruling, outcome=Outcome.RELEASED, release=each.release, why=each.release.label)
        if entry and entry.release and ruling.at_fault and ruling.verdict is not Verdict.BROKEN:
            return replace(ruling, why=f"{ruling.why} An earlier release was for another report.")
        return ruling

    def _covers(self, released: HeldSlice, ruling: Ruling) -> bool:
        if not ruling.at_fault or ruling.verdict is Verdict.BROKEN or released.findings != ruling.findings:
            return False
        is_same_report = released.release is not None and released.release.run == self.report.run
        return is_same_report or self.settings.recheck or self.needs_job

    def _why_not_ours(self, ruling: Ruling, ended: HeldSlice | None) -> str:
        """Return why a slice that the gate does not hold is not this run's to offer or hold, if it is not."""
        if ruling.slice.partition is None or ruling.slice.partition in self.late:
            return ""
        if ended is None:
            holds_others = ruling.at_fault and not (self.settings.per_table or ruling.slice.segment)
            return "It was not held back." if ruling.rechecked and not holds_others else ""
        if ended.claimed_by is None:
            return ended.release.label if ruling.rechecked and ended.release else ""
        was_first = self.report.started_at < str(ended.ended_at)
        is_news = ruling.at_fault and ruling.verdict is not Verdict.BROKEN and ruling.findings != ended.findings
        is_rival = was_first or (self.dag_run in ended.dag_runs and not is_news)
        if ruling.rechecked or (is_rival and (self.settings.recheck or ended.rechecked)):
            return f"The run {ended.claimed_by} has offered it."
        return ""


def needs_job(report: Report) -> bool:
    """Return True if what is released can be loaded only after another job, which writes it to a passing table."""
    return any(each.passing for each in report.results)


def stands_in_the_way(ruling: Ruling) -> bool:
    return ruling.outcome is Outcome.HELD or (ruling.outcome is Outcome.SKIPPED and ruling.at_fault)


def _by_verdict(result: TableResult, report: Report, fail_on: FailOn, rechecked: bool) -> Ruling:
    verdict = Verdict.BROKEN if report.error else result.verdict
    outcome, why, findings = Outcome.PASSED, "", "none"
    if not fail_on.allows(verdict):
        outcome, (why, findings) = Outcome.HELD, _faults(result, report, fail_on)
    elif not verdict.good:
        outcome, why = Outcome.IGNORED, 'It failed, and was let through under fail_on="never".'
    return Ruling(
        contract=result.contract,
        schema=result.schema,
        table=result.table,
        environment=report.environment,
        slice=result.slice,
        verdict=verdict,
        outcome=outcome,
        why=why,
        at_fault=outcome is Outcome.HELD,
        findings=findings,
        is_empty=result.rows == 0,
        selection=Selection.of(result).standing.label,
        rechecked=rechecked,
    )


def _faults(result: TableResult, report: Report, fail_on: FailOn) -> tuple[str, str]:
    """Return what holds a result back, in words and as a hash. The hash leaves out ages, which grow by themselves."""
    checks = [] if result.rows is None else [each for each in result.checks if not fail_on.allows(each.verdict)]
    unchecked = [
        each.check or each.label
        for each in report.unchecked
        if (each.blocks or fail_on is FailOn.WARN)
        and (each.schema is None or (each.contract, each.schema) == (result.contract, result.schema))
    ]
    names = listed([f"{each.name} {each.status}" for each in checks], 5)
    words = [
        (report.error or result.reason)[:500],
        f"{names}." if checks else "",
        f"Not checked: {listed(unchecked, 5)}." if unchecked else "",
        'fail_on="warn" holds it for its warnings.' if result.verdict.good and not report.error else "",
    ]
    counts = [
        (each.name, each.status, each.violations, None if each.dimension is Dimension.TIMELINESS else each.measured)
        for each in checks
    ]
    rows = [_which_rows(each, result) for each in checks if each.violations or each.fingerprint]
    parts = [bool(report.error), result.verdict, result.rows == 0, result.where, counts, rows, unchecked]
    left = f"{result.rows} left" if result.passing and result.passing.is_remnant else None
    found = digest([*parts, *filter(None, [result.quarantined, left])])
    return " ".join(filter(None, words)) or f"Its verdict is {result.verdict}.", found[:16]


def _which_rows(check: CheckResult, result: TableResult) -> tuple[object, ...]:
    """Return what tells a check's failing rows from as many others.

    That is the samples, if they are all of those rows. Unless their keys name them, it is also the slice's size and the
    rows' fingerprint.
    """
    samples = check.samples if len(check.samples) == check.violations else ()
    size = (result.changes and result.changes.total_rows) or result.rows
    return (
        sorted(map(digest, samples)),
        None if check.samples_name_all_rows else size,
        *filter(None, [check.fingerprint]),
    )
