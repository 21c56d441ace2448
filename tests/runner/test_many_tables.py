"""Tables are checked side by side, and one that is broken holds back only itself and those that read it."""

import json
import threading
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from airflow_provider_ontos_dq.judging.tables import reports_by_table
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.engine.sail import statistics
from airflow_provider_ontos_dq.runner.engine.sail.engine import SailEngine
from airflow_provider_ontos_dq.runner.table_run import TableRun
from tests.jvm import spark_python
from tests.proof.project import run_on_jvm

CHAIN = """
- name: customers
  properties: [{name: id, required: true}, {name: name, required: true}]
- name: orders
  properties: [{name: id}, {name: customer, relationships: [{to: customers.id}]}]
- name: items
  properties: [{name: order_id, relationships: [{to: orders.id}]}]
- name: totals
  properties: [{name: id}]
  quality: [{type: sql, query: "SELECT count(*) FROM customers", mustBe: 1}]
- name: stock
  properties: [{name: id, required: true}]
"""
GOOD = {
    "customers": {"id": [1], "name": ["a"]},
    "orders": {"id": [5], "customer": [1]},
    "items": {"order_id": [5]},
    "totals": {"id": [1]},
    "stock": {"id": [1]},
}


@pytest.mark.parametrize(
    ("customers", "held"),
    [
        (None, {"customers", "orders", "totals"}),
        ({"id": [1]}, {"customers", "orders", "totals"}),
        ({"id": [1], "name": pa.array([None], pa.string())}, {"customers"}),
    ],
    ids=["unreadable", "a check is broken", "failed"],
)
def test_which_tables_one_bad_table_holds_back(checker, customers, held):
    plan = checker.plan(CHAIN)
    report = checker.run(plan, GOOD | {"customers": customers or checker.folder / "absent"})
    assert {name for name, own in reports_by_table(plan, report).items() if not own.verdict.good} == held


def test_tables_are_checked_together_up_to_the_bound_with_the_same_results(checker, monkeypatch):
    plan = checker.plan("".join(f"- {{name: t{n}, properties: [{{name: v, required: true}}]}}\n" for n in range(6)))
    tables = {f"t{n}": {"v": [1, *[None] * n]} for n in range(6)}
    alone = checker.run(plan, tables, max_active_tables=1)
    three, threads, results = threading.Barrier(3, timeout=60), set(), TableRun.results

    def in_threes(self, unchecked):
        threads.add(threading.get_ident())
        three.wait()
        return results(self, unchecked)

    monkeypatch.setattr(TableRun, "results", in_threes)
    assert checker.run(plan, tables, max_active_tables=3).results == alone.results
    assert len(threads) == 3


SMALL = """
- name: t{n}
  properties:
  - {{name: day, logicalType: string, partitioned: true}}
  - {{name: v{n}, required: true, logicalType: integer, logicalTypeOptions: {{maximum: {n}}}}}
  quality:
  - {{id: regex, type: custom, engine: ontos-dq, implementation: {{expression: "day RLIKE pattern"}}}}
"""
DAYS = ("2026-01-01", "2026-01-02")
THROWS, IS_GONE = 3, 5


def small_tables(checker, count, faults=()):
    """Table n has 2n rows that are too high on the first day, and n with no value on the second."""
    paths = {}
    for n in range(count):
        rows = {
            "day": pa.array([DAYS[1]] * n + [DAYS[0]] * 3 * n, pa.string()),
            f"v{n}": pa.array([None] * n + [n, n + 1, n + 2] * n, pa.int64()),
            "pattern": pa.array(["(" if n == THROWS and n in faults else "2"] * 4 * n, pa.string()),
        }
        paths[f"t{n}"] = checker.folder / f"t{n}.parquet"
        if not (n == IS_GONE and n in faults):
            pq.write_table(pa.table(rows), paths[f"t{n}"])
    return checker.plan("".join(SMALL.format(n=n) for n in range(count))), paths


@pytest.mark.parametrize("partitions", [(), DAYS[:1], DAYS])
def test_small_tables_share_a_query_and_get_the_same_results(checker, monkeypatch, partitions):
    plan, paths = small_tables(checker, 4)
    alone, sent, fetch = checker.run(plan, paths, partitions=partitions), [], SailEngine.fetch
    monkeypatch.setattr(SailEngine, "lists_failures", lambda *_: True)
    monkeypatch.setattr(SailEngine, "fetch", lambda self, text: sent.append(text) or fetch(self, text))
    together = checker.run(plan, paths, partitions=partitions)
    assert list(map(counted, together.results)) == list(map(counted, alone.results))
    assert sum("RLIKE `pattern`" in text for text in sent) == 1


def counted(result):
    return result.schema, result.rows, result.verdict, [(each.status, each.violations) for each in result.checks]


def assert_only_the_faults_are_broken(report, count):
    found = {(check.name, each.slice.partition): check for each in report.results for check in each.checks}
    for n in set(range(1, count)) - {IS_GONE}:
        assert [found[f"t{n}.v{n}.required", day].violations for day in DAYS] == [0, n]
        assert [found[f"t{n}.v{n}.maximum", day].violations for day in DAYS] == [2 * n, 0]
        assert {found[f"t{n}.regex", day].status for day in DAYS} == {"broken" if n == THROWS else "passed"}
    assert {each.verdict for each in report.results if each.schema == f"t{IS_GONE}"} == {"broken"}


def test_a_check_that_throws_in_a_shared_query_hides_no_other_result(checker, monkeypatch):
    monkeypatch.setattr(SailEngine, "lists_failures", lambda *_: True)
    plan, paths = small_tables(checker, 6, (THROWS, IS_GONE))
    assert_only_the_faults_are_broken(checker.run(plan, paths, partitions=DAYS), 6)


@pytest.mark.jvm
@pytest.mark.parametrize("version", ["spark4", "spark35"])
def test_small_tables_on_the_jvm(checker, version):
    plan, paths = small_tables(checker, 10, (THROWS, IS_GONE))
    tables = {name: str(path) for name, path in paths.items()}
    checker.file("plan.json", plan.to_json())
    checker.file("spec.json", RunSpec("test", plan.id, EngineKind.DATABRICKS, tables=tables, partitions=DAYS).to_json())
    run_on_jvm(spark_python(version), checker.folder, "tests.runner.causes_on_jvm", checker.folder)
    assert_only_the_faults_are_broken(Report.from_json((checker.folder / "report.json").read_text()), 10)


@pytest.mark.jvm
def test_plain_parquet_is_opened_without_a_job_and_all_parquet_as_spark_would(tmp_path):
    numbers = (pa.int8(), pa.int16(), pa.int32(), pa.int64(), pa.float32(), pa.float64())
    moment = [datetime(2026, 1, 2, 3, 4, 5)]
    plain = {str(each): pa.array([1], each) for each in numbers} | {
        "Text": ["a"],
        "long text": pa.array(["a"], pa.large_string()),
        "flag": [True],
        "day": [date(2026, 1, 2)],
        "price": [Decimal("1.50")],
        **{unit: pa.array(moment, pa.timestamp(unit, "UTC")) for unit in ("ms", "us")},
    }
    files = {
        "plain/0": plain,
        "plain/1": plain,
        "unsigned/0": {"a": pa.array([200], pa.uint8())},
        "local time/0": {"a": moment},
        "grown/0": {"a": [1]},
        "grown/1": {"a": [1], "b": [2]},
        "folders/a=1/0": {"a": [1], "b": [2]},
        "t[1]/0": {"a": [1]},
        "t1/0": {"b": [1]},
    }
    for name, columns in files.items():
        (file := tmp_path / f"tables/{name}.parquet").parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), file)
    run_on_jvm(spark_python(), tmp_path, "tests.runner.schemas_on_jvm", tmp_path)
    answers = json.loads((tmp_path / "answers.json").read_text())
    assert [name for name, answer in answers.items() if not answer["same"]] == []
    assert {name for name, answer in answers.items() if not answer["took a job"]} == {"plain", "t1", "spark"}


def test_a_wide_table_of_few_rows_is_counted_without_an_aggregate_for_each_check(checker, monkeypatch):
    columns = {f"v{n}": [float("nan"), None, *[-1.0] * (n % 3), *[1.0] * (3 - n % 3)] for n in range(50)}
    rules = "required: true, logicalType: number, logicalTypeOptions: {minimum: 0}"
    plan = checker.plan(f"- {{name: t, properties: [{', '.join(f'{{name: {name}, {rules}}}' for name in columns)}]}}")
    sent, fetch = [], SailEngine.fetch
    monkeypatch.setattr(SailEngine, "fetch", lambda self, text: sent.append(text) or fetch(self, text))
    (result,) = checker.run(plan, {"t": columns}).results
    assert (result.rows, {check.name: check.violations for check in result.checks if check.violations}) == (
        5,
        {f"t.v{n}.{rule}": count for n in range(50) for rule, count in (("required", 1), ("minimum", 1 + n % 3))},
    )
    assert sent[0].count("count(") == 1


def test_tables_that_share_a_path_are_not_taken_for_larger_ones(checker, monkeypatch, tmp_path):
    plan, paths = small_tables(checker, 2)
    monkeypatch.setattr(statistics, "LEAST_BYTES_TO_SKIP", paths["t1"].stat().st_size + 1)
    engine = SailEngine(checker.spark, tmp_path)
    assert [engine.is_small(engine.open(table, str(paths["t1"]))) for table in plan.tables] == [True, True]
    engine.drop_views()
