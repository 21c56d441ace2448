"""Which step evaluates each check, what ``explain --sql`` says of it, and how many queries a run then sends."""

import re
from collections import Counter
from datetime import date, timedelta

import pytest

from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.model.spec import Sampling
from tests.checking import HEAD, by_name

CONTRACT = """
- name: customers
  properties: [{name: id, physicalType: bigint}]
- name: orders
  properties:
  - {name: day, physicalType: date, partitioned: true}
  - {name: id, physicalType: bigint, required: true, unique: true}
  - {name: customer, physicalType: bigint, relationships: [{to: customers.id}]}
  - {name: amount, physicalType: bigint, logicalTypeOptions: {minimum: 0, exclusiveMaximum: 100}}
  quality:
  - {id: size, metric: rowCount, mustBeGreaterThan: 0}
  - {id: largest, type: sql, query: "SELECT max(amount) FROM {object}", mustBeLessThan: 100}
  - {id: total, type: sql, query: "SELECT sum(amount) FROM {object}", mustBeGreaterThan: 0}
"""
FRESHNESS = "slaProperties: [{property: latency, value: 100, unit: y, element: orders.day}]\n"
DAYS = [date(2026, 1, 1) + timedelta(number) for number in range(30)]


def tables(customers=(0, 1), ids=range(60), amounts=(5, 7) * 30):
    orders = {"day": sorted(DAYS * 2), "id": ids, "customer": [0, 1] * 30, "amount": amounts}
    return {"customers": {"id": customers}, "orders": orders}


@pytest.fixture
def plan(checker):
    return checker.plan(CONTRACT, head=FRESHNESS + HEAD)


@pytest.fixture
def explain(checker, capsys):
    def steps_of_last_table(plan):
        """Each step's kind, what evaluates each of its checks, and its queries."""
        assert main(["explain", "--sql", "--plan", checker.file("plan.json", plan.to_json())]) == 0
        found = []
        for step in re.split(r"\n  \d+\. ", capsys.readouterr().out.split("\nSchema ")[-1])[1:]:
            queries = "\n".join(re.findall(r"^ {6}(.*)", step, re.M)).split(";")[:-1]
            found.append((step.split(":")[0], dict(re.findall(r"^ {4}orders\.(\S+): (.*)", step, re.M)), queries))
        return found

    return steps_of_last_table


def test_explain_gives_each_check_one_step_and_says_whether_dqx_evaluates_it(plan, explain):
    ours = "without DQX"
    assert [(kind, checks, len(queries)) for kind, checks, queries in explain(plan)] == [
        (
            "Scan",
            {
                "id.required": "DQX's is_not_null",
                "amount.minimum": "DQX's is_not_less_than",
                "amount.exclusiveMaximum": ours,
            },
            1,
        ),
        ("Join", {"customer.relationships": ours}, 1),
        ("Group", {"id.unique": ours}, 1),
        ("Measure", {"day.freshness": ours}, 1),
        ("Schema", {"schema": ours}, 0),
        ("PerSlice", {"largest": ours}, 1),
        ("PerSlice", {"total": ours}, 1),
        ("Size", {"size": ours}, 0),
    ]


def test_a_dqx_rule_shares_the_scan_unless_it_compares_rows(checker, explain):
    rules = "".join(
        f"    - {{id: {name}, type: custom, engine: dqx, implementation: {{function: {name}}}}}\n"
        for name in ("is_not_empty", "is_unique")
    )
    found = explain(checker.plan(f"- name: orders\n  properties:\n  - name: id\n    quality:\n{rules}"))
    assert [(kind, [*checks.values()]) for kind, checks, _ in found] == [
        ("Scan", ["DQX's is_not_empty"]),
        ("Schema", ["without DQX"]),
        ("Dataset", ["DQX's is_unique"]),
    ]


def test_the_explained_queries_find_what_a_run_finds(checker, plan, explain):
    report = checker.run(plan, tables(customers=[0], ids=[1, *range(59)], amounts=[-1, 200, 300, *[5] * 57]))
    checks = by_name(report.results[-1])
    for name in ("customers", "orders"):
        checker.spark.read.parquet(str(checker.folder / f"{name}.parquet")).createOrReplaceTempView(name)
    scan, (join,), (group,), (largest,), (total,) = (
        sorted(checker.spark.sql(query).collect())
        for kind, _, queries in explain(plan)
        for query in queries
        if kind != "Measure"
    )
    assert [batch[2] for batch in scan] == [[60], [3, 2, 1, 0]]  # The second batch sees only the failing rows.
    assert (join[2], group[1], largest[0], total[0]) == ([60, 30], 2, 300, 784)
    names = ("amount.minimum", "amount.exclusiveMaximum", "customer.relationships", "id.unique")
    assert [checks[f"orders.{name}"].violations for name in names] == [1, 2, 30, 2]


@pytest.fixture
def sent(checker, monkeypatch):
    """The requests that reach the engine: queries, and those that open a table, make a view or ask for a schema."""
    requests, stub = Counter(), checker.spark.client._stub

    def counting(send):
        def counted(request, **options):
            requests["queries" if send is execute and request.plan.root.HasField("sql") else "others"] += 1
            return send(request, **options)

        return counted

    execute = stub.ExecutePlan
    for name in ("ExecutePlan", "AnalyzePlan"):
        monkeypatch.setattr(stub, name, counting(getattr(stub, name)))
    return requests


def test_more_days_cost_no_more_queries(checker, plan, sent):
    def run(days):
        sent.clear()
        assert checker.run(plan, tables(), partitions=tuple(map(str, days))).verdict == "passed"
        return dict(sent)

    day, month = run(DAYS[:1]), run(DAYS)
    # Two scans, a join, three for the key, and a count of the rows in no partition. Freshness shares a scan.
    assert (day["queries"], month["queries"]) == (7 + 2, 7 + 1)  # In a range, the two SQL rules share one.
    assert run(DAYS[:2])["others"] == month["others"]


@pytest.mark.parametrize(("samples", "more"), [(0, 0), (5, 2)])
def test_failed_checks_of_one_scan_are_sampled_together(checker, plan, sent, samples, more):
    report = checker.run(plan, tables(amounts=[-1, 200] * 30), sampling=Sampling(rows=samples))
    assert len(by_name(report.results[-1])["orders.amount.minimum"].samples) == samples
    assert (
        sent["queries"] == 9 + more
    )  # Three for the causes, one for the samples, and one to see what looks sensitive.
