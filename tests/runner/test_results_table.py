"""The Delta table that gets a row for each check and slice."""

import re
from datetime import date, datetime, timezone
from pathlib import Path

import pyarrow as pa
import pytest
from deltalake import DeltaTable, write_deltalake

from airflow_provider_ontos_dq import Override, Partitioning, Quarantine
from airflow_provider_ontos_dq.runner import main
from airflow_provider_ontos_dq.runner.output import results_table

ORDERS = """
- name: orders
  authoritativeDefinitions: [{type: "http://databricks.com/ontology/uc/semanticAssignment", url: "https://example.com/Order"}]
  properties:
  - {name: day, logicalType: date, partitioned: true}
  - {name: region, logicalType: string}
  - name: email
    classification: public
    logicalType: string
    authoritativeDefinitions: [{type: "http://databricks.com/ontology/uc/semanticAssignment", url: "https://example.com/email"}]
"""
SHAPES = """
@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix : <https://example.com/> .
:OrderShape a sh:NodeShape ; sh:targetClass :Order ; sh:property [ sh:path :email ; sh:pattern "@" ] .
"""
DAYS = ("2026-03-03", "2026-03-04")
ROWS = {
    "day": [date(2026, 3, 3)] * 3 + [date(2026, 3, 4)],
    "region": ["emea", "emea", None, "emea"],
    "email": ["a secret", "a@b", "c@d", "e@f"],
}


@pytest.fixture
def run(checker):
    plan = checker.plan(ORDERS, shape_files=[checker.file("shapes.ttl", SHAPES)])
    target = str(checker.folder / "the results")
    return lambda rows=ROWS, **options: checker.run(plan, {"orders": rows}, **{"results_table": target} | options)


def stored(checker):
    return DeltaTable(checker.folder / "the results").to_pyarrow_table().to_pylist()


def test_each_check_and_slice_has_a_row_and_the_manuals_queries_find_them(checker, run, monkeypatch):
    monkeypatch.setattr(results_table, "_BATCH", 4)
    waiver = Override("*pattern*", severity="warning", reason="Ticket 12")
    report = run(partitions=DAYS, partitioning=Partitioning(split_by=["region"]), overrides=(waiver,))
    rows = stored(checker)
    assert len(rows) == sum(len(result.checks) for result in report.results) > 4
    assert "a secret" in report.to_json()
    assert "a secret" not in str(rows)
    (failed,) = [row for row in rows if row["status"] == "failed"]
    expected = {
        "partition_name": DAYS[0],
        "period_end": datetime(2026, 3, 4, tzinfo=timezone.utc),
        "segment": '{"region": "emea"}',
        "class_iris": ["https://example.com/Order"],
        "property_iris": ["https://example.com/email"],
        "checked_rows": 2,
        "failing_rows": 1,
        "verdict": "warned",
        "verdict_without_override": "failed",
        "override_reason": "Ticket 12",
    }
    assert {name: failed[name] for name in expected} == expected
    assert '{"region": null}' in [row["segment"] for row in rows]

    manual = (Path(__file__).parents[2] / "docs/results.md").read_text()
    assert all(f"`{name}`" in manual for name in results_table.COLUMNS)
    (link := checker.folder / "link").symlink_to(checker.folder / "the results")
    checker.spark.read.format("delta").load(str(link)).createOrReplaceTempView("results")
    queries = [text.replace("main.dq.", "") for text in re.findall(r"```sql\n(.*?)```", manual, re.S)]
    worst, by_class, waived = (checker.spark.sql(text).collect() for text in queries)
    assert [(row.check_name, row.failing_rows) for row in worst] == [(failed["check_name"], 1)]
    assert {row.class_iri for row in by_class} == {"https://example.com/Order"}
    assert [(row.override_reason, row.slices) for row in waived] == [("Ticket 12", 1)]


def test_a_retry_replaces_its_rows_and_another_run_adds_its_own(checker, run):
    size = len(run(series="it's first").results[0].checks)
    run(series="second")
    assert run({**ROWS, "email": ["a@b"] * 4}, series="it's first").error == ""
    found = sorted((row["run_series"], row["slice_verdict"]) for row in stored(checker))
    assert found == [("it's first", "passed")] * size + [("second", "failed")] * size


def test_a_try_that_ends_after_its_retry_leaves_the_retrys_rows(checker, run, monkeypatch):
    run({**ROWS, "email": ["a@b"] * 4}, series="one")
    monkeypatch.setattr(main, "now", lambda: "2020-01-01T00:00:00.000+00:00")
    assert run(series="one").error == ""
    assert {row["slice_verdict"] for row in stored(checker)} == {"passed"}


def test_an_unreadable_table_is_written_as_broken(checker, run):
    run(checker.folder / "absent")
    assert {(row["status"], row["checked_rows"]) for row in stored(checker)} == {("broken", None)}


def test_a_target_that_is_not_its_own_breaks_the_run_and_is_left_alone(checker, run):
    other = str(checker.folder / "other")
    run(results_table=None, quarantine={"orders": Quarantine(passing=other)})
    version = DeltaTable(other).version()
    lookalike = str(checker.folder / "lookalike")
    write_deltalake(lookalike, pa.table({"run_series": ["test"], "check_name": ["mine"]}))
    for target, words in {
        other: "holds another table",
        lookalike: "holds another table",
        str(checker.folder / "orders.parquet"): "a checked or quarantine table",
        str(checker.folder / "shop.yaml"): "is no Delta table",
        str(checker.folder / "shop.yaml" / "below"): "cannot be written",
        "main.dq.results": "as a path",
    }.items():
        report = run(results_table=target)
        assert (report.verdict, words in report.error) == ("broken", True), report.error
    assert (DeltaTable(other).version(), DeltaTable(lookalike).version()) == (version, 0)
