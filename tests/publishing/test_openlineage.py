import pytest

from airflow_provider_ontos_dq.model.changes import Changes
from airflow_provider_ontos_dq.model.decision import GateSettings
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.openlineage import checked_datasets
from airflow_provider_ontos_dq.workflow.deciding import decide
from tests.publishing.datahub.runs import EVERY_RULE, customers, plan_of, report_of
from tests.publishing.slices import split, undecided, waived, with_fields
from tests.reporting.made_up import EMAIL


def assertions_of(dataset):
    return {each.name: each for each in dataset.inputFacets["dataQualityAssertions"].assertions}


@pytest.mark.parametrize(
    ("path", "host", "namespace", "name"),
    [
        (None, "https://dbc.example.com/", "databricks://dbc.example.com", "main.sales.customers"),
        (None, None, "databricks://workspace.example.com", "main.sales.customers"),
        ("/data/customers", None, "file", "/data/customers"),
        ("s3a://key:secret@bucket/sales/customers/", None, "s3://bucket", "sales/customers"),
        ("abfss://box@account.example.com/c", None, "abfss://box@account.example.com", "c"),
    ],
)
def test_the_dataset_is_what_was_read(path, host, namespace, name):
    plan = customers()
    (dataset,) = checked_datasets(plan, report_of(plan), {"customers": path} if path else {}, host)
    assert (dataset.namespace, dataset.name) == (namespace, name)


def test_partitions_add_up_and_the_worst_decides():
    plan = plan_of(EVERY_RULE, environment="prod", schema="customers")
    report = report_of(plan, lambda check, day: "passed" if day == "c" else "failed", ("a", "b", "c"))
    (dataset,) = checked_datasets(plan, report, {}, None)

    unique = assertions_of(dataset)["customers.id.unique"]
    assert (unique.status, unique.actual, unique.column, unique.params["partitions"]) == ("fail", "6", "id", ["a", "b"])
    metrics = dataset.inputFacets["dataQualityMetrics"]
    assert (metrics.rowCount, metrics.columnMetrics["id"].nullCount) == (120, 6)


def test_a_broken_run_has_no_success_and_no_counts():
    plan = customers()
    (dataset,) = checked_datasets(plan, Report.broken(plan, "run", (), "Cancelled."), {}, None)
    assert {(each.status, each.success) for each in assertions_of(dataset).values()} == {("error", False)}
    assert "dataQualityMetrics" not in dataset.inputFacets


def test_a_rule_that_cannot_run_is_skipped():
    plan = plan_of(EVERY_RULE, environment="prod", schema="Orders")
    (dataset,) = checked_datasets(plan, report_of(plan), {}, None)
    assert sorted(name for name, each in assertions_of(dataset).items() if each.status == "skip") == sorted(
        entry.source for entry in plan.unchecked
    )
    assert assertions_of(dataset)["Orders.verdict"].actual == "warned"


def bad_email(check, _):
    return "failed" if check.name == EMAIL else "passed"


def test_a_good_segment_does_not_hide_a_bad_one():
    plan = customers()
    report = split(apac=report_of(plan, bad_email, ("2026-01-02",)), emea=report_of(plan, partitions=("2026-01-02",)))
    found = assertions_of(
        *checked_datasets(plan, report, {}, None, [decide(plan, report, GateSettings(per_partition=True))])
    )
    assert (found[EMAIL].status, found[EMAIL].params["partitions"]) == ("fail", ["2026-01-02, region=apac"])
    assert found["customers.verdict"].params["held_back"] == ["2026-01-02, region=apac"]


def test_changed_rows_are_named_and_do_not_shrink_the_table():
    plan = customers()
    report = with_fields(report_of(plan), changes=Changes(since=4, total_rows=9000), where="NOT deleted")
    (dataset,) = checked_datasets(plan, report, {}, None)
    assert (
        assertions_of(dataset)["customers.verdict"].params["rows"] == "rows changed since version 4 where NOT deleted"
    )
    metrics = dataset.inputFacets["dataQualityMetrics"]
    assert (metrics.rowCount, metrics.columnMetrics) == (9000, {})


def test_a_waived_failure_is_a_warning_with_its_override_and_an_undecided_check_is_skipped():
    plan = customers()
    found = assertions_of(*checked_datasets(plan, waived(report_of(plan, bad_email)), {}, None))
    assert (found[EMAIL].status, found[EMAIL].severity) == ("fail", "warn")
    assert found[EMAIL].params["override"].startswith("Without its override: failed.")
    assert found["customers.verdict"].params["waived"] == [EMAIL]
    assert (
        assertions_of(*checked_datasets(plan, undecided(report_of(plan, bad_email)), {}, None))[EMAIL].status == "skip"
    )
