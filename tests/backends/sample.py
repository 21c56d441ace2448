"""A small plan, its data, and a stand-in for the runner where only the job's life matters."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from airflow_provider_ontos_dq.model.constraints import Count, Op, Unique
from airflow_provider_ontos_dq.model.plan import Check, Column, ContractInfo, Plan, TablePlan
from airflow_provider_ontos_dq.model.report import CheckResult, Report, TableResult, now
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.model.verdicts import Status, Verdict
from airflow_provider_ontos_dq.store.layout import plan_path
from tests.doubles.databricks import Output

CUSTOMERS = TablePlan(
    contract="sales",
    schema="customers",
    table="main.sales.customers",
    columns=tuple(Column((name,), name) for name in ("id", "email", "day")),
    primary_key=("id",),
    partition_columns=("day",),
    checks=(
        Check("customers.email.minCount", "sh:minCount", Count((("email",),), Op.GE, 1), column="email"),
        Check("customers.id.unique", "dq:unique", Unique(((("id",),),)), column="id"),
    ),
)
PLAN = Plan((ContractInfo("sales", "Sales"),), (CUSTOMERS,), ())
GOOD_DAY, BAD_DAY = "2026-01-01", "2026-01-02"


def spec(key="dag/run/task", **fields):
    return RunSpec(run=key, plan=PLAN.id, engine_kind=EngineKind.LOCAL, **fields)


def put_plan(store, plan=PLAN):
    store.write(plan_path(plan.id), plan.to_json().encode())


def write_customers(folder):
    """The bad day has one row without an email, and two that share an id."""
    folder.mkdir(parents=True)
    rows = {"id": [1, 2, 3, 3, 4], "email": ["a", "b", "c", "d", None], "day": [GOOD_DAY] * 2 + [BAD_DAY] * 3}
    pq.write_table(pa.table(rows), folder / "part-0.parquet")
    return folder


def violations(report):
    return {result.partition: [check.violations for check in result.checks] for result in report.results}


def green_report(run, partitions=()):
    checks = tuple(CheckResult.of(check, Status.PASSED, 0) for check in CUSTOMERS.checks)
    whole = TableResult(
        contract="sales",
        schema="customers",
        table=CUSTOMERS.table,
        partition=None,
        rows=5,
        verdict=Verdict.PASSED,
        checks=checks,
    )
    results = tuple(replace(whole, partition=partition) for partition in partitions) or (whole,)
    return Report(PLAN.id, run, results, (), tuple(partitions), None, now())


def report_green(task):
    path = Path(task.arguments[0])
    asked = RunSpec.from_json(path.read_text())
    path.with_name("report.json").write_text(green_report(asked.run, asked.partitions).to_json())
    return Output()


def report_nothing(task):
    return Output()
