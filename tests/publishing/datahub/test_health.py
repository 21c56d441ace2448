"""A dataset's health badge is red when its data is bad, and only then."""

from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.datahub.publish import publish_to_datahub
from airflow_provider_ontos_dq.model.plan import Note, NoteKind

from .runs import client_of, customers, publish, report_of


def with_checks(plan, checks):
    return replace(plan, tables=(replace(plan.tables[0], checks=tuple(checks)),))


def failing(name):
    return lambda check, partition: "failed" if check.name == name else "passed"


def test_what_had_nothing_to_judge_leaves_it_healthy(datahub):
    plan = customers()
    first = plan.tables[0].checks[0]
    publish(datahub, plan, report_of(plan, lambda check, _: "unchecked" if check is first else "untested"))
    assert datahub.is_healthy()


def test_the_failure_of_a_removed_check_stops_counting(datahub):
    plan = customers()
    (table,) = plan.tables
    gone = next(check for check in table.checks if all(source.pointer is None for source in check.sources))
    publish(datahub, plan, report_of(plan, failing(gone.name)))
    assert not datahub.is_healthy()
    fewer = with_checks(plan, (check for check in table.checks if check is not gone))
    note = Note(NoteKind.REMOVED, gone.name, "", table.contract, table.schema)
    publish(datahub, fewer, replace(report_of(fewer, day=2), notes=(note,)))
    assert datahub.is_healthy()
    publish(datahub, plan, report_of(plan, failing(gone.name), day=3))
    assert not datahub.is_healthy()


def test_a_late_decision_on_an_old_run_leaves_the_checks_of_a_newer_one(datahub):
    plan = customers()
    (table,) = plan.tables
    back = next(check for check in table.checks if all(source.pointer is None for source in check.sources))
    fewer = with_checks(plan, (check for check in table.checks if check is not back))
    old = replace(report_of(fewer), notes=(Note(NoteKind.REMOVED, back.name, "", table.contract, table.schema),))
    publish(datahub, fewer, old)
    publish(datahub, plan, report_of(plan, failing(back.name), day=2))
    before = dict(datahub.aspects)
    publish_to_datahub(client_of(datahub), fewer, old, links={}, verdicts_only=True)
    assert datahub.aspects == before


def test_a_failure_past_500_assertions_raises_an_incident(datahub, oracle, monkeypatch):
    monkeypatch.setattr("airflow_provider_ontos_dq.datahub.health.MOST_ASSERTIONS", 5)
    datahub.most_assertions = 5
    plan = customers()
    last = [check.name for check in plan.tables[0].checks if check.severity == "error"][-1]
    good, bad, mended = report_of(plan), report_of(plan, failing(last), day=2), report_of(plan, day=3)
    health = []
    for report in (good, bad, good, mended, bad):
        publish(datahub, plan, report)
        health.append(datahub.is_healthy())
    assert health == [True, False, False, True, True]
    assert all(last in aspect["description"] for _, name, aspect in datahub.sent if name == "incidentInfo")
    assert oracle.faults(datahub.sent) == []


@pytest.mark.parametrize(
    ("environment", "env", "expected"),
    [
        ("dev", None, "DEV"),
        ("Staging", None, "STG"),
        ("non-prod", None, "NON_PROD"),
        ("prd", None, "PROD"),
        ("emea", None, "PROD"),
        (None, None, "PROD"),
        ("dev", "prod", "PROD"),
    ],
)
def test_results_go_to_the_environment_that_was_checked(datahub, environment, env, expected):
    publish(datahub, replace(customers(), environment=environment), env=env, physical_link="always")
    datasets = {urn for urn, _ in datahub.aspects if urn.startswith("urn:li:dataset:")}
    assert [urn.rpartition(",")[2] for urn in datasets] == [f"{expected})"] * 2
