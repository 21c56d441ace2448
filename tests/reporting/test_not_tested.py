"""What was not tested is said in every view, and never scored as success."""

from xml.etree import ElementTree

import pyarrow as pa
import pytest

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.history.entry import Entry
from airflow_provider_ontos_dq.history.series import HistoryFilter, series
from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.reporting.explain import explain
from airflow_provider_ontos_dq.reporting.junit import render_junit
from airflow_provider_ontos_dq.reporting.page import render_page
from airflow_provider_ontos_dq.reporting.text import render_report

COLUMNS = "properties: [{name: day, partitioned: true}, {name: v, logicalType: integer, required: true}]"
ROWS = {"day": ["2026-01-01"], "v": pa.array([1])}


def views(plan, report):
    return render_report(report), render_page(plan, report), render_junit(plan, report).decode()


def trend_score(plan, report):
    return series([Entry.of(plan, report)], HistoryFilter(), lambda _: plan)[0].score


@pytest.mark.parametrize(("allow_empty", "verdict"), [(False, "failed"), (True, "passed")])
def test_on_no_rows_no_check_has_passed(checker, allow_empty, verdict):
    plan = checker.plan(f"- {{name: t, {COLUMNS}}}")
    report = checker.run(plan, {"t": ROWS}, partitions=("2026-01-02",), policy=Policy(allow_empty=allow_empty))
    text, page, junit = views(plan, report)

    assert (report.verdict, report.score, trend_score(plan, report)) == (verdict, 0, 0)
    assert {check.status for check in report.results[0].checks} == {"untested"}
    assert "0 of 2 checks passed" in text
    assert "Of 2 checks, 2 had no rows to test." in page
    assert 'class="badge passed">passed</span><span class="what"><b>odcs' not in page
    assert ElementTree.fromstring(junit).get("skipped") == "2"


def test_an_empty_day_lowers_the_score_of_a_range_once(checker):
    plan = checker.plan(f"- {{name: t, quality: [{{metric: rowCount, mustBeGreaterThan: 0}}], {COLUMNS}}}")
    report = checker.run(plan, {"t": ROWS}, partitions=("2026-01-01", "2026-01-02"))
    assert (report.score, trend_score(plan, report)) == (50, 50)


def test_an_unchecked_rule_lowers_the_score_and_a_note_does_not(checker):
    other = "{id: soda, type: custom, engine: soda, description: <b>No gaps</b>}"
    odd = "{id: some, metric: rowCount, mustBeGreaterThan: 0, severity: sev2}"
    plan = checker.plan(f"- {{name: t, quality: [{other}, {odd}], {COLUMNS}}}")
    report = checker.run(plan, {"t": ROWS})

    assert (report.verdict, report.score, trend_score(plan, report)) == ("failed", 75, 75)
    for view in (explain(plan), *views(plan, report)):
        assert "No gaps" in view
        assert "is not known, so a failure counts as an error" in view
    assert "<b>No gaps" not in render_page(plan, report)


def test_a_green_page_is_replaced_although_another_output_cannot_be_written(checker, tmp_path):
    contract = checker.file("c.yaml", f"apiVersion: v3.1.0\nid: c\nschema:\n- {{name: t, {COLUMNS}}}")
    page = tmp_path / "report.html"
    for table, heading in ((checker.file("t.csv", "day,v\n2026-01-01,\n"), "<h1>Failed"), ("", "--table")):
        page.write_text("<h1>Passed")
        arguments = ["--contract", contract, "--table", f"t={table}", "--html", str(page), "--junit", str(tmp_path)]
        assert main(["check", *arguments]) == 2
        assert heading in page.read_text()
