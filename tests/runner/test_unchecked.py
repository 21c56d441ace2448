"""A blocking rule that did not run closes the gate, and the message gives the override that waives it."""

import json
import re
from dataclasses import replace
from xml.etree import ElementTree

import pytest

from airflow_provider_ontos_dq import Override, Policy
from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.reporting.junit import render_junit
from airflow_provider_ontos_dq.reporting.page import render_page
from airflow_provider_ontos_dq.workflow.gate import FailOn, reasons

SODA = "{id: gaps, type: custom, engine: soda, implementation: x%s}"
BLOCKING, MILD, PROSE = SODA % "", SODA % ", severity: warning", "{type: text, description: Be good}"
TWO_NAMES = "{id: twice, type: sql, query: 'SELECT count(*) FROM {object} a JOIN t b ON a.v = b.v', mustBe: 1}"
HISTORY = "{type: custom, engine: ontos-dq, implementation: {anomaly: rowCount}}"
ROWS = {"day": ["2026-01-01"], "v": [1]}
WAIVE_ALL, RAISE_ALL = (Override("*", severity=severity, reason="r") for severity in ("warning", "error"))


def schema(*rules, name="t"):
    columns = "[{name: day, partitioned: true}, {name: v, logicalType: integer, required: true}]"
    return f"- {{name: {name}, quality: [{', '.join(rules)}], properties: {columns}}}\n"


def run(checker, rules, *overrides, **options):
    plan = checker.plan(schema(*rules))
    return checker.run(plan, {"t": ROWS}, overrides=overrides, partitions=("2026-01-01",), **options)


@pytest.mark.parametrize(
    ("rule", "verdicts"),
    [(BLOCKING, "FFW"), (TWO_NAMES, "FFW"), (MILD, "WFW"), (PROSE, "WFW"), (HISTORY, "WFW")],
    ids=["blocking", "blocking on a slice", "mild", "prose", "too little history"],
)
def test_the_policy_says_which_unchecked_rules_fail_the_run(checker, rule, verdicts):
    found = [run(checker, [rule], policy=Policy(fail_on_unchecked=asked)) for asked in (None, True, False)]
    assert "".join(report.verdict.upper()[0] for report in found) == verdicts
    assert [Report.from_json(report.to_json()) for report in found] == found


@pytest.mark.parametrize("rule", [BLOCKING, TWO_NAMES])
def test_the_override_in_the_message_waives_it(checker, rule):
    (name,) = re.findall(r'\{check: (".*?"), severity: warning', reasons(run(checker, [rule]), FailOn.ERROR))
    waiver = Override(json.loads(name), severity="warning", until="2026-03-31", reason="It runs elsewhere")
    waived = run(checker, [rule], waiver, as_of="2026-03-31T12:00:00Z")
    assert (waived.verdict, waived.overrides[0].state) == ("warned", "applied")
    assert "It runs elsewhere" in render_page(checker.plan(schema(rule)), waived)
    assert run(checker, [rule], waiver, as_of="2026-04-01T00:00:00Z").verdict == "failed"
    assert run(checker, [rule], waiver, as_of="2026-03-31T12:00:00Z", policy=Policy(False, True)).verdict == "failed"


def test_a_waiver_covers_only_the_rule_that_it_names(checker):
    rules = [BLOCKING, BLOCKING.replace("gaps", "other")]
    first, second = (Override(each.check, severity="warning", reason="r") for each in run(checker, rules).unchecked)
    assert run(checker, rules, first).verdict == "failed"
    assert run(checker, rules, first, second).verdict == "warned"
    assert run(checker, rules, replace(WAIVE_ALL, schema="other")).verdict == "failed"
    assert run(checker, rules, Override("*", tolerance=100, reason="r")).verdict == "failed"


@pytest.mark.parametrize(("rule", "verdict"), [(MILD, "failed"), (PROSE, "warned"), (HISTORY, "warned")])
def test_an_override_can_make_an_unchecked_rule_block(checker, rule, verdict):
    assert run(checker, [rule], RAISE_ALL).verdict == verdict


def test_it_holds_back_only_its_own_table(checker):
    report = checker.run(checker.plan(schema(BLOCKING) + schema(name="u")), {"t": ROWS, "u": ROWS})
    assert {result.schema: result.verdict for result in report.results} == {"t": "failed", "u": "passed"}


def test_an_entry_of_a_released_plan_only_warns(checker):
    plan = checker.plan(schema(BLOCKING))
    released = replace(plan, unchecked=tuple(replace(each, severity=None, check="") for each in plan.unchecked))
    assert checker.run(released, {"t": ROWS}).verdict == "warned"


@pytest.mark.parametrize("rule", [BLOCKING, TWO_NAMES])
def test_junit_has_it_as_a_failure(checker, rule):
    cases = ElementTree.fromstring(render_junit(checker.plan(schema(rule)), run(checker, [rule]))).iter("failure")
    assert any("severity: warning" in case.get("message") for case in cases)


@pytest.mark.parametrize("command", ["compile", "explain"])
def test_it_is_said_before_any_data_is_read(checker, capsys, command):
    said = []
    for rule in (BLOCKING, MILD):
        checker.plan(schema(rule))
        main([command, "--contract", str(checker.folder / "shop.yaml")])
        said.append("closes the gate" in "".join(capsys.readouterr()))
    assert said == [True, False]


@pytest.mark.parametrize(
    ("override", "verdict"),
    [
        (Override("t.vv.*", severity="error", reason="r"), "failed"),
        (Override("tt.v.*", severity="error", reason="r"), "failed"),
        (Override("*", schema="tt", severity="error", reason="r"), "failed"),
        (Override("t.vv.*", tolerance=0, reason="r"), "failed"),
        (Override("t.vv.*", severity="warning", reason="r"), "passed"),
        (Override("t.vv.*", tolerance=5, reason="r"), "passed"),
        (Override("t.vv.*", severity="error", environment="dev", reason="r"), "passed"),
        (Override("u.v.*", severity="error", reason="That table is not in this run"), "passed"),
        (Override("*", schema="shop/u", severity="error", reason="Likewise"), "passed"),
    ],
)
def test_an_override_that_should_be_stricter_and_matches_nothing_closes_the_gate(checker, override, verdict):
    plan = checker.plan(schema() + schema(name="u"), schema="t")
    report = checker.run(plan, {"t": ROWS}, overrides=(override,))
    assert report.verdict == verdict
    assert (override.check in reasons(report, FailOn.ERROR)) == (verdict == "failed")
