"""The check that a run adds for rows in no partition is in no plan, and still reaches every reader of the report."""

import pytest

from airflow_provider_ontos_dq.history.entry import Entry
from airflow_provider_ontos_dq.history.series import HistoryFilter, series
from airflow_provider_ontos_dq.ontos.publishing.status import run_entry
from airflow_provider_ontos_dq.openlineage import checked_datasets
from airflow_provider_ontos_dq.reporting.junit import render_junit
from airflow_provider_ontos_dq.reporting.page import render_page
from airflow_provider_ontos_dq.workflow.alerts import alert_for
from tests.checking import checker, embedded_spark
from tests.doubles.datahub import DataHubDouble
from tests.publishing.datahub.runs import publish

__all__ = ["checker", "embedded_spark"]

NAME = "t.inPartition"
DAYS = ["2026-01-01", "2026-01-02"]


def checked(checker, days):
    plan = checker.plan("- {name: t, properties: [{name: day, partitioned: true}, {name: v, required: true}]}")
    return plan, checker.run(plan, {"t": {"day": days, "v": [1] * len(days)}}, partitions=tuple(DAYS))


@pytest.fixture
def run(checker):
    return checked(checker, [*DAYS, None, None, None])


def test_datahub_says_why_until_the_rows_are_mended(checker, run):
    with DataHubDouble() as datahub:
        publish(datahub, *run)
        own = [e["result"] for e in datahub.events() if e["result"]["nativeResults"].get("check") == NAME]
        assert [(each["type"], each["severity"], each["unexpectedCount"]) for each in own] == [
            ("FAILURE", "MEDIUM", 3)
        ] * 2
        assert "day is NULL or no date" in own[0]["nativeResults"]["detail"]
        assert not datahub.is_healthy()
        publish(datahub, *checked(checker, DAYS))
        assert datahub.is_healthy()
        publish(datahub, *checked(checker, [*DAYS, None]))
        assert not datahub.is_healthy()


def test_openlineage_has_an_assertion_for_it(run):
    (dataset,) = checked_datasets(*run, {}, None)
    (found,) = [each for each in dataset.inputFacets["dataQualityAssertions"].assertions if not each.success]
    assert (found.name, found.status, found.severity, found.actual) == (NAME, "fail", "warn", "3")
    assert "day is NULL or no date" in found.description


def test_ontos_lists_it(run):
    plan, report = run
    (schema,) = run_entry(plan, report, plan.contracts[0], Entry.of(plan, report)).schemas
    assert [(each.name, each.violations) for each in schema.findings] == [(NAME, 3)]


def test_its_rows_count_once_however_many_partitions_are_checked(run):
    plan, report = run
    assert f"{NAME} failed on 3 of 5 rows (a warning)" in alert_for("daily", plan, report, {}, "").summary
    assert b"3 rows (60%)" in render_junit(plan, report)
    (point,) = series([Entry.of(plan, report)], HistoryFilter(), lambda _: plan)
    assert (point.violations, point.score) == (3, report.score)


def test_they_count_once_also_where_they_break_a_required_partition_column(checker):
    plan = checker.plan("- {name: t, properties: [{name: day, partitioned: true, required: true}]}")
    report = checker.run(plan, {"t": {"day": [*DAYS * 5, None, None, None]}}, partitions=tuple(DAYS))
    assert [result.verdict for result in report.results] == ["failed"] * 2
    assert "failed on 3 of 10 rows" in alert_for("daily", plan, report, {}, "").summary
    assert "<dd>3 of 10</dd>" in render_page(plan, report)
    (point,) = series([Entry.of(plan, report)], HistoryFilter(), lambda _: plan)
    assert point.violations == 3
