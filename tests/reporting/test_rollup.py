"""The roll-up of a table's results over its slices."""

from dataclasses import replace

from airflow_provider_ontos_dq.judging.rollup import TableRollup
from airflow_provider_ontos_dq.model.verdicts import Status
from tests.reporting.made_up import EMAIL, TIER, days, report_of, sales_plan


def check_of(name, *found):
    plan = sales_plan()
    report = report_of(plan, partitions=dict(zip(days(len(found)), found, strict=True)))
    return next(each for each in TableRollup.of(report, plan.tables[0]).checks if each.check.name == name)


def test_slices_that_passed_do_not_dilute_the_failing_rows():
    tolerated = {EMAIL: {"status": Status.PASSED, "violations": 1}}
    check = check_of(EMAIL, {EMAIL: 2}, tolerated, {EMAIL: 7})
    assert (check.violations, check.rows, check.all_violations, check.worst_result.violations) == (9, 200, 10, 7)


def test_a_warning_does_not_hide_a_slice_in_which_the_check_blocks():
    check = check_of(TIER, {TIER: 5}, {TIER: {"status": Status.UNCHECKED, "blocks": True}})
    assert (check.verdict, check.merged.status) == ("failed", "unchecked")


def test_an_unreadable_slice_is_no_finding_and_no_pass():
    check = check_of(EMAIL, {}, OSError("No such file."))
    assert (check.findings, check.verdict, check.merged.status) == ([], "broken", "broken")


def test_results_are_matched_by_name_and_a_missing_one_is_broken():
    plan = sales_plan()
    report = report_of(plan, {EMAIL: 2})
    checks = tuple(check for check in reversed(report.results[0].checks) if check.name != TIER)
    table = TableRollup.of(replace(report, results=(replace(report.results[0], checks=checks),)), plan.tables[0])
    found = {each.check.name: each.verdict for each in table.checks if each.findings}
    assert (table.verdict, found) == ("broken", {EMAIL: "failed", TIER: "broken"})
