"""Real plans, and reports on them that say what a test wants."""

from dataclasses import replace
from pathlib import Path

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.datahub.client import DataHubClient
from airflow_provider_ontos_dq.datahub.options import DataHubOptions
from airflow_provider_ontos_dq.datahub.publish import publish_to_datahub
from airflow_provider_ontos_dq.judging.checks import judge
from airflow_provider_ontos_dq.model.report import CheckResult, Report, TableResult
from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.model.verdicts import Status

ROOT = Path(__file__).parents[3]
SALES = ROOT / "example_dags/sales"
EVERY_RULE = ROOT / "tests/odcs/every-rule.odcs.yaml"
DESCRIBED = Path(__file__).with_name("described.odcs.yaml")
LINK = "https://airflow.example.com/runs/1"
SAMPLE = "A sampled value"


def plan_of(*contracts, shapes=(), catalog=None, **request):
    files = {"contract_files": list(map(str, contracts)), "shape_files": list(map(str, shapes))}
    return compile_plan(CompileRequest(**files, **request), catalog)


def customers(**request):
    return plan_of(SALES / "customers.odcs.yaml", shapes=[SALES / "shapes.ttl"], environment="prod", **request)


def report_of(plan, status=lambda check, partition: "passed", partitions=(), rows=40, day=1):
    def outcome(check, partition):
        found = Status(status(check, partition))
        result = CheckResult.of(check, found, {"passed": 0, "failed": 3}.get(found.value))
        return replace(result, samples=({"key": {}, "values": {"x": SAMPLE}},)) if result.violations else result

    results = []
    for table in plan.tables:
        for partition in partitions or [None]:
            checks = tuple(outcome(check, partition) for check in table.checks)
            verdict, reason = judge(table, rows, checks, plan.unchecked, Policy())
            results.append(
                TableResult(
                    contract=table.contract,
                    schema=table.schema,
                    table=table.table,
                    partition=partition,
                    rows=rows,
                    verdict=verdict,
                    checks=checks,
                    reason=reason,
                    version=7,
                )
            )
    moment = f"2026-01-{day:02}T03:00:00.000+00:00"
    return Report(plan.id, f"run-{day}", tuple(results), plan.unchecked, partitions, plan.environment, moment, moment)


def client_of(datahub, **settings):
    return DataHubClient(datahub.url, datahub.token, **{"backoff": 0.001, **settings})


def publish(datahub, plan, report=None, **options):
    report = report or report_of(plan)
    return publish_to_datahub(client_of(datahub), plan, report, links={"Run": LINK}, options=DataHubOptions(**options))
