"""Renders plans and reports as short tables, for task logs and the terminal."""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from ..judging.overrides import under_policy
from ..judging.rollup import badness
from ..model.causes import columns_sentence
from ..model.constraints import Broken
from ..model.plan import Note, NoteKind, Plan, Unchecked
from ..model.report import CheckResult, Report, TableResult
from ..model.spec import Policy
from ..model.verdicts import Status, Verdict, worst
from ..wording import and_more, counted, first_lines, listed, printable
from .rows import RowCount, narrowing, slice_noun

MAX_ROWS = 25
MAX_RESULTS = 12
_MOST_QUERIES = 3
NOTE_LABELS = {
    NoteKind.DEACTIVATED: "switched off",
    NoteKind.DESCRIPTIVE: "only describes",
    NoteKind.ASSUMED: "assumed",
    NoteKind.INAPPLICABLE: "does not apply",
    NoteKind.REMOVED: "removed",
}


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def finding(check: CheckResult, rows: int | None) -> str:
    """Return a check's count or measured value, in a few words."""
    if expected := check.expected:
        return expected.beside(check.measured)
    rows = check.rows or rows
    if check.violations and check.violations > (rows or 0):  # Some of them are in no partition.
        return counted(check.violations, "row")
    if check.violations and rows:
        allowed = f", {check.tolerance}% allowed" if check.tolerance else ""
        return f"{counted(check.violations, 'row')} ({check.violations / rows * 100:.3g}%{allowed})"
    return "" if check.measured is None else f"measured {check.measured:,.10g}"


def cause_lines(results: Sequence[tuple[CheckResult, int | None]], values: bool) -> list[str]:
    """Return the causes of results, each given with its slice's rows. Without ``values``, only their columns."""
    if values:
        return [
            cause.sentence(check.violations, check.rows or rows) for check, rows in results for cause in check.causes
        ]
    columns = columns_sentence(cause for check, _ in results for cause in check.causes)
    return [columns] if columns else []


def _check_row(check: CheckResult, rows: int | None) -> tuple[str, ...]:
    if check.status is not Status.FAILED:
        return check.status, check.name, finding(check, rows), check.detail
    if check.expected:  # Its message has the value and the range.
        return check.severity, check.name, "", f"{check.message} {check.detail}".strip()
    return check.severity, check.name, finding(check, rows), f"{printable(check.message, 100)} {check.detail}".strip()


def _result(result: TableResult, samples: bool) -> Iterator[str]:
    where = result.slice
    kind = "window" if where.period and where.period.grain is None else "partition"
    label = where.label if where.partition is None else f"{kind} {where.label}"
    head = f"{result.verdict.upper():<6}  {', '.join(filter(None, (result.table, label)))}"
    if rows := RowCount.of([result]):
        passed = sum(check.status is Status.PASSED for check in result.checks)
        head += f": {rows}, {passed} of {len(result.checks)} checks passed"
    yield printable(head)
    if result.reason:
        yield f"  {printable(result.reason, 2000)}"
    yield from (f"  Note: {printable(note, 2000)}" for note in result.notes)
    against = (check for check in result.checks if check.status.is_against)
    findings = [check for check in against if check.detail or check.status is not Status.BROKEN]
    findings.sort(key=badness, reverse=True)
    shown = findings[:MAX_ROWS]
    for line, check in zip(table([_check_row(check, result.rows) for check in shown]), shown, strict=True):
        yield line
        if check.override:
            yield f"      {printable(check.override.text)}"
        yield from (f"      {printable(line)}" for line in cause_lines([(check, result.rows)], samples))
        for sample in check.samples[:3] if samples else ():
            cells = {**sample["key"], **sample["values"]}
            yield "      " + printable(
                ", ".join(f"{k} = {'NULL' if v is None else repr(v)}" for k, v in cells.items()), 160
            )
    yield from _more(len(findings), MAX_ROWS, "checks")


def failing_row_queries(results: Iterable[TableResult]) -> list[str]:
    """Return the worst failures' queries, whole, under SQL comments that name them. They hold no data."""
    found = [(result, check, check.query) for result in results for check in result.checks if check.query]
    found.sort(key=lambda each: badness(each[1]), reverse=True)
    lines = []
    for result, check, query in found[:_MOST_QUERIES]:
        lines.append(printable(f"-- The failing rows of {', '.join(filter(None, (check.name, result.slice.label)))}"))
        lines += [printable(line, sys.maxsize) for line in f"{query};".split("\n")]
    return [*lines, *_more(len(found), _MOST_QUERIES, "queries in the report")]


def _tally(verdicts: Collection[Verdict], noun: str) -> str:
    counts = Counter(verdicts)
    return f"{counted(len(verdicts), noun)}: {', '.join(f'{counts[v]:,} {v}' for v in Verdict if counts[v])}"


def _overrides(report: Report) -> list[str]:
    uses = sorted(report.overrides, key=lambda use: not use.needs_attention)
    return _section("Overrides", [use.text for use in uses])


def _unchecked(entries: Sequence[Unchecked]) -> list[str]:
    """Return a line for each constraint, those that block first. One that stands on several tables names them."""
    tables: dict[str, list[str]] = {}
    for entry in blocking_first(entries):
        tables.setdefault(describe_unchecked(entry), []).append(entry.schema or "every table")
    lines = [f"On {listed(names, 5)}: {line}" if len(names) > 1 else line for line, names in tables.items()]
    return _section("Not checked", lines, 2000)


def blocking_first(entries: Iterable[Unchecked]) -> list[Unchecked]:
    return sorted(entries, key=lambda entry: not entry.blocks)


def unchecked_by_default(plan: Plan) -> list[Unchecked]:
    """Return a plan's unchecked constraints as a run with the default policy and no overrides would list them."""
    return [under_policy(entry, Policy()) for entry in plan.unchecked]


def _notes(notes: Sequence[Note]) -> list[str]:
    return _section("Notes", list(dict.fromkeys(map(describe_note, notes))))


def _section(title: str, lines: Sequence[str], longest: int = 600) -> list[str]:
    if not lines:
        return []
    return [f"{title} ({len(lines):,}):", *first_lines([printable(line, longest) for line in lines], MAX_ROWS)]


def describe_unchecked(entry: Unchecked) -> str:
    """Return an unchecked constraint on one line: what it is, why it is not run, and what follows from that."""
    said = f" Its message is: {entry.message}" if entry.message and entry.message not in entry.reason else ""
    return f"{printable(f'{entry.label}: {entry.reason}{said}', 1000)} {entry.consequence}".rstrip()


def describe_note(note: Note) -> str:
    return f"{note.source} ({NOTE_LABELS[note.kind]}): {note.text}"


def render_report(report: Report, samples: bool = False) -> str:
    """Return a report with its worst results first. The values of samples and causes show only on request."""
    tables, slices = report.results_by_table.values(), report.slice_verdicts
    tallies = [_tally(slices.values(), slice_noun(list(slices)))] if len(slices) > 1 else []
    if len(tables) > MAX_RESULTS:
        tallies.append(_tally([worst(result.verdict for result in own) for own in tables], "table"))
    lines = [f"Verdict: {report.verdict} ({'; '.join(tallies)})" if tallies else f"Verdict: {report.verdict}"]
    if report.error:
        return "\n".join([*lines, *(printable(line, 2000) for line in report.error.splitlines())])
    results = sorted(report.results, key=lambda result: -result.verdict.rank)
    if len(results) > MAX_RESULTS:
        results = [result for result in results if result.verdict is not Verdict.PASSED]
    lines += [line for result in results[:MAX_RESULTS] for line in _result(result, samples)]
    if rest := results[MAX_RESULTS:]:
        names = "; ".join(f"{result.schema} {result.slice.label}".strip() for result in rest)
        lines.append(printable(f"... {and_more(len(rest))} that did not pass: {names}"))
    lines += failing_row_queries(results)
    lines += _section("Which rows", [f"{own[0].table}: {said}" for own in tables for said in narrowing(own)])
    return "\n".join([*lines, *_overrides(report), *_unchecked(report.unchecked), *_notes(report.notes)])


def problems(plan: Plan) -> list[str]:
    """Return the reasons why a plan's verdict will be ``broken``, whatever the data."""
    return [check.test.reason for table in plan.tables for check in table.checks if isinstance(check.test, Broken)]


def render_plan(plan: Plan) -> str:
    checks = sum(len(entry.checks) for entry in plan.tables)
    lines = [f"Plan {plan.id}: {counted(checks, 'check')} on {counted(len(plan.tables), 'table')}"]
    lines += table(
        [
            (entry.table, counted(len(entry.checks), "check"), ", ".join(entry.shapes))
            for entry in plan.tables[:MAX_ROWS]
        ]
    )
    lines += _more(len(plan.tables), MAX_ROWS, "tables")
    lines += [f"Broken: {printable(reason, 2000)}" for reason in problems(plan)[:MAX_ROWS]]
    if blocking := sum(entry.blocks for entry in unchecked_by_default(plan)):
        lines.append(f"The gate will be closed, whatever the data: {counted(blocking, 'blocking rule')} cannot run.")
    lines += _unchecked(unchecked_by_default(plan)) + _notes(plan.notes)
    return "\n".join([*lines, *unreached(plan)])


def unreached(plan: Plan) -> list[str]:
    line = f"Shapes that reach none of these tables ({len(plan.unreached):,}): {', '.join(plan.unreached)}"
    return [printable(line, 400)] if plan.unreached else []


def _more(total: int, shown: int, what: str) -> list[str]:
    return [f"  ... {and_more(total - shown)} {what}"] if total > shown else []
