from dataclasses import replace

import pytest

from airflow_provider_ontos_dq.history.series import HistoryFilter
from airflow_provider_ontos_dq.model.plan import Unchecked
from tests.reporting.made_up import AMOUNT, EMAIL, EX, TIER, edited, sales_plan


def changes(points):
    return [
        [f"-{change.check}" for change in point.newly_failing] + [f"+{change.check}" for change in point.recovered]
        for point in points
    ]


@pytest.mark.parametrize(
    ("scope", "expected"),
    [
        ({}, ("failed", 81.25, 16)),
        ({"contract": "Orders"}, ("failed", 87.5, 10)),
        ({"contract": "customers"}, ("failed", 75, 6)),
        ({"class_iri": f"{EX}Customer"}, ("failed", 75, 6)),
        ({"class_iri": "Order"}, ("failed", 87.5, 10)),
        ({"property_iri": f"{EX}email"}, ("failed", 50, 4)),
        ({"property_iri": "tier"}, ("warned", 0, 2)),
        ({"property_iri": "name"}, ("passed", 100, 0)),
        ({"check": AMOUNT}, ("failed", 0, 10)),
    ],
)
def test_a_point_counts_only_its_scope(recorder, scope, expected):
    recorder.add({EMAIL: 4, TIER: 2, AMOUNT: 10})
    assert [(point.verdict, point.score, point.violations) for point in recorder.points(**scope)] == [expected]


@pytest.mark.parametrize("field", list(vars(HistoryFilter())))
def test_a_scope_that_matches_nothing_has_no_points(recorder, field):
    recorder.add()
    recorder.add(error="No cluster.")
    assert recorder.points(**{field: "unknown"}) == []


def test_a_backfill_is_one_point_with_the_reports_own_score(recorder):
    report = recorder.add(partitions={"a": {EMAIL: 1}, "b": {EMAIL: 2, TIER: 4}, "c": {}, "d": OSError("gone")})
    (point,) = recorder.points()
    assert (point.verdict, point.score, point.violations) == ("broken", report.score, 7)


def test_new_failures_and_recoveries(recorder):
    for found in ({TIER: 1}, {TIER: 1, EMAIL: 2}, {EMAIL: 5}, {}, {EMAIL: 1}):
        recorder.add(found)
    assert changes(recorder.points()) == [[], [f"-{EMAIL}"], [f"+{TIER}"], [f"+{EMAIL}"], [f"-{EMAIL}"]]


@pytest.mark.parametrize(
    "between",
    [{"error": "No cluster."}, {"found": {"rows": 0}}, {"found": {EMAIL: "No such column."}}, {"found": OSError("x")}],
    ids=["broken run", "no rows", "broken check", "unreadable table"],
)
def test_a_check_that_was_not_judged_has_not_recovered(recorder, between):
    recorder.add({EMAIL: 1})
    recorder.add(**between)
    recorder.add({EMAIL: 1})
    points = recorder.points(check=EMAIL)
    assert changes(points) == [[], [], []]
    assert not points[1].verdict.good


def test_a_removed_check_changes_the_plan_and_has_not_recovered(recorder):
    recorder.add({EMAIL: 1})
    recorder.add(plan=edited(sales_plan(), EMAIL))
    assert changes(recorder.points()) == [[], []]
    assert [point.plan_changed for point in recorder.points(contract="customers")] == [False, True]
    assert [point.plan_changed for point in recorder.points(contract="orders")] == [False, False]


def test_a_failed_compile_is_the_newest_point_of_a_check_that_it_lacks(recorder):
    recorder.add()
    recorder.add(plan=edited(sales_plan(), EMAIL), error="The shapes cannot be read.")
    assert [point.verdict for point in recorder.points(check=EMAIL)] == ["passed", "broken"]


def test_a_property_with_an_unchecked_constraint_has_not_passed(recorder):
    left = Unchecked("sh:sparql", "shape", "SPARQL", "customers", "customers", f"{EX}email")
    recorder.add(plan=replace(sales_plan(), unchecked=(left,)))
    assert [recorder.points(property_iri=name)[0].verdict for name in ("email", "name")] == ["warned", "passed"]


def test_environments_are_not_compared_with_one_another(recorder):
    recorder.add({EMAIL: 1})
    recorder.add(plan=sales_plan("dev"))
    recorder.add({EMAIL: 1})
    assert changes(recorder.points()) == [[], [], []]
    found = recorder.history.lines(HistoryFilter(class_iri="Customer"))
    assert [(each.state.place[0], each.state.verdict) for each in found] == [("prod", "failed"), ("dev", "passed")]


def test_the_oldest_point_shown_is_compared_with_the_run_before_it(recorder):
    recorder.add()
    recorder.add({EMAIL: 1})
    assert changes(recorder.history.trend(HistoryFilter(), 1)) == [[f"-{EMAIL}"]]
