"""A contract's rule that cannot be run closes the gate if it would have blocked, and an override waives it by name."""

from datetime import UTC, date, datetime

import pytest

from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.plan import Severity
from tests.checking import by_name

NOW = "2026-03-03T12:00:00Z"
SODA = "type: custom, engine: soda, implementation: 'missing_count(v) = 0'"


def table(declaration):
    return f"- name: t\n  properties:\n  - {{name: id, required: true}}\n  - {{name: v, {declaration}}}\n"


@pytest.mark.parametrize(
    ("declaration", "name"),
    [
        ("nullable: false", "t.v.nullable.key"),
        ("minValue: 0", "t.v.minValue.key"),
        ("logicalType: integr", "t.v.logicalType"),
        ("logicalTypeOptions: {format: phone}", "t.v.format"),
        ("relationships: [{to: other.id}]", "t.v.relationships"),
        (f"quality: [{{{SODA}}}]", "t.v.custom"),
        (f"quality: [{{id: filled, {SODA}, severity: high}}]", "t.v.filled.custom"),
        ("quality: [{rule: nullCheck}]", "t.v.quality"),
        ("quality: [{type: text, description: Filled, metric: nullValues, mustBe: 0}]", "t.v.text"),
        ("quality: [{type: text, description: Filled, required: true}]", "t.v.text"),
        ("map: {value: {quality: [{type: text}, {metric: nullValues, mustBe: 0}]}}", "t.v.map"),
        ("semanticType: measure, logicalTypeOptions: {minimum: 0}", "t.v.measure"),
    ],
)
def test_a_blocking_rule_that_is_not_run_fails_until_it_is_waived(checker, declaration, name):
    plan = checker.plan(table(declaration))
    tables = {"t": {"id": [1], "v": [None]}}
    report = checker.run(plan, tables)
    assert report.verdict == "failed"
    assert [(entry.check, entry.blocks) for entry in report.unchecked] == [(f"{name}.unchecked", True)]
    waiver = Override(f"{name}.unchecked", severity=Severity.WARNING, reason="It is checked upstream.")
    assert checker.run(plan, tables, overrides=(waiver,)).verdict == "warned"


@pytest.mark.parametrize(
    ("declaration", "severity"),
    [
        ("quality: [{type: text, description: Filled, severity: error}]", None),
        (f"quality: [{{{SODA}, severity: warning}}]", "warning"),
        (f"quality: [{{{SODA}, severity: '${{LEVEL:-info}}'}}]", "info"),
        ("quality: [{rule: nullCheck, severity: low}]", "warning"),
        ("map: {value: {quality: [{type: text}, {metric: nullValues, mustBe: 0, severity: warning}]}}", "warning"),
        ("semanticType: measure, quality: [{type: text}]", None),
    ],
)
def test_a_milder_rule_or_one_in_prose_only_warns(checker, declaration, severity):
    report = checker.run(checker.plan(table(declaration)), {"t": {"id": [1], "v": [None]}})
    assert (report.verdict, [entry.severity for entry in report.unchecked]) == ("warned", [severity])


@pytest.mark.parametrize("declaration", ["requierd: true", "minLenght: 2", f"pattern: {'a' * 200_000}"], ids=len)
def test_a_misspelt_constraint_or_a_pattern_past_its_limit_is_broken(checker, declaration):
    assert checker.run(checker.plan(table(declaration)), {"t": {"id": [1], "v": ["a"]}}).verdict == "broken"


def sla(keys=""):
    return f"slaProperties: [{{property: latency, value: 4, unit: h, {keys}}}]"


def test_freshness_on_text_in_an_undeclared_format_closes_the_gate(checker):
    plan = checker.plan(table("logicalType: string") + sla("element: t.v"))
    report = checker.run(plan, {"t": {"id": [1], "v": ["01/03/2020 10:00"]}}, as_of=NOW)
    assert report.verdict == "failed"
    assert "declare its type and its format" in by_name(report.results[0])["t.v.freshness"].detail


@pytest.mark.parametrize("element", ["", "element: t"])
@pytest.mark.parametrize(
    ("declared", "fresh", "stale"),
    [
        ("logicalType: timestamp", datetime(2026, 3, 3, 9, tzinfo=UTC), datetime(2026, 3, 3, 7, tzinfo=UTC)),
        ("logicalType: date", date(2026, 3, 3), date(2026, 3, 2)),
        ("required: true", "2026-03-03", "2026-03-02"),
    ],
)
def test_an_sla_with_no_column_is_checked_on_the_partition_column(checker, element, declared, fresh, stale):
    plan = checker.plan(table(f"partitioned: true, {declared}") + sla(element))
    reports = [checker.run(plan, {"t": {"id": [1], "v": [value]}}, as_of=NOW) for value in (fresh, stale)]
    assert [report.verdict for report in reports] == ["passed", "failed"]
    assert by_name(reports[1].results[0])["t.v.freshness"].status == "failed"
    assert "checked on the partition column v" in reports[0].notes[0].text


def test_of_several_partition_columns_the_sla_takes_the_one_with_times(checker):
    plan = checker.plan(table("partitioned: true") + "  - {name: at, logicalType: date, partitioned: true}\n" + sla())
    assert ("t.at.freshness" in by_name(plan.tables[0]), plan.unchecked) == (True, ())


@pytest.mark.parametrize(
    "schema",
    [
        table("logicalType: date") + sla(),
        table("logicalType: string, partitioned: true") + sla(),
        table("partitioned: true") + sla(),
        table("logicalType: date, partitioned: true")
        + "  - {name: at, logicalType: date, partitioned: true}\n"
        + sla(),
        table("logicalType: date, partitioned: true") + sla("element: t.loaded"),
        table("logicalType: date, partitioned: true") + sla("elemnt: t.at"),
        table("logicalType: date, partitioned: true") + sla("element: t.at").replace("property", "proprety"),
    ],
)
def test_an_sla_whose_column_cannot_be_told_closes_the_gate(checker, schema):
    value = date(2026, 3, 3) if "date" in schema else "emea"
    report = checker.run(checker.plan(schema), {"t": {"id": [1], "v": [value], "at": [value]}}, as_of=NOW)
    assert report.verdict == "failed"
    assert "failed" not in {check.status for check in report.results[0].checks}
