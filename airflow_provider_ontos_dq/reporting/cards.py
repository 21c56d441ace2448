"""Gathers what the page says about one check: since when it fails, its sample rows, its source and its DQX rule."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import yaml
from markupsafe import Markup

from ..compiler.dqx_files import declared_rules
from ..history.entry import Place
from ..history.results import Streak
from ..judging.rollup import CheckInSlice, badness
from ..model.constraints import Anomaly, Freshness, Reconciliation
from ..model.plan import Check, Plan, Source
from ..model.report import ExecutedRules
from ..wording import counted
from .charts import MOST_POINTS, range_charts
from .groups import names_of, properties_of
from .summary import CheckSummary, SampleTable, TableSummary, sample_table, worst_first

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
MOST_CARDS = 2000
"""In a larger report only the worst checks can be opened. The others are listed."""
_SAMPLE_CHARACTERS = 1_500_000
"""Shared among the failing checks. Each shows at least one row."""
_DRAWN_VALUES = 12_000
"""Shared among the checks that have expected ranges."""
_LONGEST_CODE = 6000


@dataclass(frozen=True)
class Details:
    """What a check shows when it is opened."""

    sources: list[tuple[Source, str]]
    rule: str
    """As YAML. Empty when there is none."""
    rule_note: str
    method: str
    """How a freshness, anomaly or reconciliation check is measured. Empty for any other."""
    samples: SampleTable
    drawings: list[tuple[str, Markup]]
    draws_difference: bool
    worst_finding: CheckInSlice | None
    """The slice whose causes and query it shows."""
    allowance: int
    """How many characters its query may have."""


@dataclass(frozen=True)
class Card:
    id: str
    summary: CheckSummary
    words: str
    """The names by which the filter finds it: its own, and the IRIs of its classes, properties and shapes."""
    since: str
    is_new: bool
    details: Details | None


def _shortened(code: str) -> str:
    return code if len(code) <= _LONGEST_CODE else f"{code[:_LONGEST_CODE]}\n# ... the rest is in the plan"


def _yaml(value: Any) -> str:
    try:
        text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1_000_000)
    except UnicodeError:
        text = json.dumps(value, indent=2)
    return _shortened(text.removesuffix("...\n").rstrip())


def _source_text(source: Source) -> str:
    """Return a source as its author would know it. A contract's rule is kept as JSON, and shown as YAML."""
    if source.pointer is not None:
        with suppress(ValueError):
            return _yaml(json.loads(source.text))
    text = source.text.replace(" ; ", " ;\n", 1) if source.text.startswith("sh:path ") else source.text
    return _shortened(f"{text}\n\n{source.inner}" if source.inner else text)


def _since(streak: Streak | None) -> str:
    if streak is None:
        return ""
    if streak.runs == 1:
        return "New in this run" if streak.start_known else ""
    start = "Since" if streak.start_known else "At least since"
    return f"{start} {streak.since:%Y-%m-%d %H:%M} UTC, {counted(streak.runs, 'run')} in a row"


def _method(plan: Plan, check: Check) -> str:
    match test := check.test:
        case Freshness():
            return (
                f"The age of the newest value of {'.'.join(test.path)}, at the run's clock or at the end of the "
                "slice, whichever is earlier."
            )
        case Anomaly():
            of = f" of {'.'.join(test.path)}" if test.path else ""
            return f"The {test.metric.label}{of}, against the range that earlier periods or runs lead one to expect."
        case Reconciliation():
            ours, theirs = (each.text(each.columns) for each in (test.measure, test.source_measure))
            source = next(each.table for each in (*plan.tables, *plan.references) if each.key == test.source)
            return f"{ours} of this table, against {theirs} of the same slice of {source}."
    return ""


def _rules(plan: Plan, table: TableSummary, executed: ExecutedRules) -> dict[str, tuple[Mapping[str, Any] | None, str]]:
    """Return each check's DQX rule, and where it is from or why there is none."""
    if (ran := executed.get(table.plan.key)) is not None:
        by_name = {rule["name"]: rule for rule in ran}
        none = "None was run. The check holds by the column's type, needs all rows at once, or could not be built."
        return {
            check.name: (by_name.get(check.name), "for the table's real types" if check.name in by_name else none)
            for check in table.plan.checks
        }
    none_needed = "None is needed: the check holds by the declared type, or needs all rows at once."
    return {
        rule.check.name: (metadata, "for the contract's declared types" if metadata else none_needed)
        for rule, metadata in declared_rules(plan, table.plan)
    }


def _details(plan: Plan, tables: Sequence[TableSummary], executed: ExecutedRules) -> dict[CheckSummary, Details]:
    chosen = set(worst_first(summary for table in tables for summary in table.checks)[:MOST_CARDS])
    allowance = _SAMPLE_CHARACTERS // max(sum(bool(summary.findings) for summary in chosen), 1)
    points = min(_DRAWN_VALUES // max(sum(bool(summary.measures) for summary in chosen), 1), MOST_POINTS)
    found = {}
    for table in tables:
        own = [summary for summary in table.checks if summary in chosen]
        rules = _rules(plan, table, executed) if own else {}
        for summary in own:
            rule, note = rules[summary.check.name]
            # The card shows the metadata and the message in its own words.
            shown = {key: value for key, value in (rule or {}).items() if key not in ("user_metadata", "message_expr")}
            is_reconciled = isinstance(summary.check.test, Reconciliation)
            found[summary] = Details(
                sources=[(source, _source_text(source)) for source in summary.check.sources],
                rule=_yaml(shown) if shown else "",
                rule_note=note,
                method=_method(plan, summary.check),
                samples=sample_table(summary.findings, allowance),
                drawings=range_charts(summary.measures, points, is_reconciled),
                draws_difference=is_reconciled,
                worst_finding=max(summary.findings, key=lambda each: badness(each.result), default=None),
                allowance=allowance,
            )
    return found


def cards(
    plan: Plan, tables: Sequence[TableSummary], executed: ExecutedRules, streaks: Mapping[Place, Mapping[str, Streak]]
) -> dict[CheckSummary, Card]:
    details = _details(plan, tables, executed)
    found: dict[CheckSummary, Card] = {}
    for table in tables:
        known = streaks.get((plan.environment, table.plan.key, table.plan.table), {})
        for summary, properties in properties_of(table):
            streak = known.get(summary.check.name)
            found[summary] = Card(
                id=f"check-{len(found) + 1}",
                summary=summary,
                words=" ".join([summary.check.name, *names_of(summary, properties)]),
                since=_since(streak),
                is_new=streak is not None and streak.runs == 1,
                details=details.get(summary),
            )
    return found
