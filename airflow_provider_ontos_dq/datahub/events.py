"""A table's results as assertion run events. They hold counts and reasons, never sample rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any

from ..history.entry import Selection
from ..judging.rollup import TableRollup, badness
from ..judging.rulings import stands_in_the_way
from ..model.causes import columns_sentence
from ..model.decision import Ruling
from ..model.plan import Severity
from ..model.report import CheckResult, Report, TableResult
from ..model.slicing import Slice
from ..model.verdicts import Status, Verdict, worst
from ..reporting.gates import first_hold
from ..wording import listed
from .assertions import Assertion
from .dataset import Dataset
from .urns import Aspect, Json, present

_ORDER = ("SUCCESS", "FAILURE", "ERROR")
"""The order of one run's events."""
_TYPES = {Status.PASSED: "SUCCESS", Status.FAILED: "FAILURE"}
_SEVERITIES = {Severity.ERROR: "HIGH", Severity.WARNING: "MEDIUM", Severity.INFO: "LOW"}
_WHOLE_TABLE = {"type": "FULL_TABLE", "partition": "FULL_TABLE_SNAPSHOT"}
_WHOLE_RUN = {"type": "QUERY", "partition": "all slices of the run"}
_MOST_NAMED = 20
_MOST_SLICES = 400
"""In a run with more, a check gets no event for the older slices in which it found nothing. Each is a request."""


class Events:
    """Builds the run events of one dataset.

    DataHub identifies an event by its assertion, time, ``messageId`` and partition. All four come from the report, so
    publishing a run again replaces its events.
    """

    def __init__(
        self,
        dataset: Dataset,
        table: TableRollup,
        report: Report,
        links: Mapping[str, str],
        held_back: Sequence[str],
        rechecked: Collection[str],
        rulings: Mapping[Slice, Ruling],
    ) -> None:
        self._dataset, self._table, self._report, self._held_back = dataset, table, report, held_back
        self._rechecked, self._rulings = rechecked, rulings
        self.hold = first_hold(rulings)
        """The ruling by which a gate holds back this table's load, or a part of it."""
        self._links = {label: url for label, url in links.items() if url}
        self._finished = round(datetime.fromisoformat(report.finished_at).timestamp() * 1000)
        self._positions = {check.name: at for at, check in enumerate(table.plan.checks)}
        self._older = set(map(id, table.results[:-_MOST_SLICES]))

    def of(self, assertion: Assertion) -> list[Aspect]:
        def outcome(_: Slice, result: TableResult) -> Json | None:
            if assertion.checks:
                own = [result.checks[self._positions[check.name]] for check in assertion.checks]
                found_nothing = result.rows is None or not any(c.status.is_finding or c.blocks for c in own)
                if found_nothing and id(result) in self._older:
                    return None
                return _of_check(max(own, key=badness), result)
            # A failed compile leaves a plan without the rules' checks. Their last success must not stay up.
            is_stale = not self._dataset.compiled and assertion.runnable and id(result) not in self._older
            return _error(_why_broken(result)) if is_stale else None

        return self._events(assertion, self._in_order(outcome))

    def of_verdict(self, assertion: Assertion) -> list[Aspect]:
        """Return an event for each slice. It is a success only if the verdict is good and no gate holds it back."""

        def outcome(where: Slice, result: TableResult) -> Json:
            others = [check for check in result.checks if check.status is not Status.PASSED]
            unchecked = (f"{entry.constraint} of {entry.source}" for entry in self._table.unchecked)
            blocking = replace(self._table, slices=[(where, result)]).blocking
            undecided = (check.name for check in others if check.status is Status.UNCHECKED)
            waived = [check.name for check in others if check.is_waived]
            waived += [entry.check for entry in self._table.unchecked if entry.waiver]
            facts = {
                "verdict": result.verdict.value,
                "reason": result.reason,
                "not passed": listed([check.name for check in others if check.status.is_finding], _MOST_NAMED),
                "blocking rules that did not run": listed(blocking, _MOST_NAMED),
                "not checked": listed([*unchecked, *undecided], _MOST_NAMED),
                "waived": listed(waived, _MOST_NAMED),
                "verdict without overrides": worst([result.verdict, Verdict.FAILED]) if waived else None,
                "overrides": listed([use.text for use in self._report.overrides], _MOST_NAMED, "; "),
                "held back": listed(self._held_back, _MOST_NAMED, "; "),
            }
            if result.verdict is Verdict.BROKEN:
                return {**_error(_why_broken(result)), "nativeResults": facts}
            return {"type": "SUCCESS" if result.verdict.good else "FAILURE", "nativeResults": facts}

        # The verdicts alone give the order, so that the events of a later decision replace those of an earlier one.
        found = self._in_order(outcome)
        events = self._events(assertion, [(each, _ruled(said, self._rulings.get(each.slice))) for each, said in found])
        may_be_held = self.hold or (self._rulings and self._report.verdict is not Verdict.PASSED)
        if may_be_held and len(found) > 1 and found[-1][1]["type"] == "SUCCESS":
            # The newest event has to fail whichever slice is held.
            run = replace(found[-1][0], partition=None, segment=None, rows=None, left_out=None, changes=None)
            said = _ruled({"type": "SUCCESS", "nativeResults": {}}, self.hold)
            event = self._event(assertion, run, said, self._finished + len(found))
            events.append(Aspect(assertion.urn, "assertionRunEvent", {**event, "partitionSpec": _WHOLE_RUN}))
        return events

    def _in_order(self, outcome: Callable[[Slice, TableResult], Json | None]) -> list[tuple[TableResult, Json]]:
        found = [(result, said) for where, result in self._table.slices if (said := outcome(where, result))]
        # An assertion's status is its newest event. A millisecond apart, the worst of the run's own slices comes last.
        return sorted(found, key=lambda pair: (pair[0].partition not in self._rechecked, _ORDER.index(pair[1]["type"])))

    def _events(self, assertion: Assertion, found: Sequence[tuple[TableResult, Json]]) -> list[Aspect]:
        return [
            Aspect(assertion.urn, "assertionRunEvent", self._event(assertion, result, said, self._finished + rank))
            for rank, (result, said) in enumerate(found)
        ]

    def _event(self, assertion: Assertion, result: TableResult, outcome: Json, millis: int) -> Json:
        report = self._report
        facts: dict[str, Any] = {
            **self._links,
            "table": result.table,
            "partition": result.partition,
            "segment": replace(result.slice, partition=None).label if result.segment else None,
            "where": result.where,
            "rows left out": result.left_out,
            "changes": result.changes and result.changes.text,
            "rows, changed or not": result.changes and result.changes.total_rows,
            "version": result.version,
            "environment": report.environment,
            "plan": report.plan,
            **outcome.get("nativeResults", {}),
        }
        return {
            "timestampMillis": millis,
            "runId": report.run,
            "messageId": report.run,
            "assertionUrn": assertion.urn,
            "asserteeUrn": self._dataset.urn,
            "status": "COMPLETE",
            "partitionSpec": _partition_spec(result),
            "result": {
                **present(rowCount=result.rows, externalUrl=next(iter(self._links.values()), None)),
                **outcome,
                "nativeResults": {key: str(value) for key, value in facts.items() if value not in (None, "")},
            },
        }


def _ruled(outcome: Json, ruling: Ruling | None) -> Json:
    """Return a verdict's outcome with what a gate did. Bad data stays a failure, also if it was let through."""
    if ruling is None or not ruling.why:
        return outcome
    is_held = outcome["type"] == "SUCCESS" and stands_in_the_way(ruling)
    facts = {**outcome["nativeResults"], "gate": f"{ruling.label}: {ruling.outcome.value}. {ruling.why}"}
    return {**outcome, "type": "FAILURE" if is_held else outcome["type"], "nativeResults": facts}


def _partition_spec(result: TableResult) -> Json:
    """Return which rows an event is about. Only a result on all rows is called that of the table or the partition."""
    label = ", ".join(filter(None, (result.slice.label, Selection.of(result).label)))
    if not label:
        return _WHOLE_TABLE
    return {"type": "PARTITION" if label == result.partition else "QUERY", "partition": label}


def _of_check(check: CheckResult, result: TableResult) -> Json | None:
    """Return a check's result, or None if there was nothing to judge. DataHub counts its INIT as a failure."""
    facts = {
        "check": check.name,
        "message": check.message,
        "detail": check.detail,
        "cause": columns_sentence(check.causes),
        "measured": check.measured,
        "expected": check.expected and check.expected.label,
        "override": check.override and check.override.text,
    }
    if check.status is Status.BROKEN or check.blocks:
        return {**_error(check.detail or result.reason), "nativeResults": facts}
    if check.status not in _TYPES:
        return None
    return present(
        type=_TYPES[check.status],
        rowCount=check.rows,
        severity=_SEVERITIES[check.severity] if check.status is Status.FAILED else None,
        unexpectedCount=check.violations,
        actualAggValue=float(check.measured) if check.measured is not None and math.isfinite(check.measured) else None,
        nativeResults=facts,
    )


def _error(message: str) -> Json:
    return {"type": "ERROR", "error": {"type": "UNKNOWN_ERROR", "properties": {"message": message}}}


def _why_broken(result: TableResult) -> str:
    return result.reason or next((check.detail for check in result.checks if check.status is Status.BROKEN), "")
