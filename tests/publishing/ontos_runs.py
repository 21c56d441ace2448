"""Plans and reports to publish, with verdicts judged as the runner judges them."""

import itertools
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from airflow_provider_ontos_dq.judging.checks import judge
from airflow_provider_ontos_dq.model.constraints import Constant
from airflow_provider_ontos_dq.model.plan import Check, Column, ContractInfo, Dimension, Plan, Source, TablePlan
from airflow_provider_ontos_dq.model.report import CheckResult, Report, TableResult
from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.model.verdicts import Status

EX = "https://example.com/sales#"
RULES = {"id": Dimension.COMPLETENESS, "email": Dimension.CONFORMITY}
_minutes = itertools.count()


def odcs(schemas=("customers",), environments=("prod", "dev"), **fields):
    return {
        "name": "Customers",
        "version": "1.0.0",
        "status": "active",
        "servers": [{"server": name, "type": "databricks", "environment": name} for name in environments],
        "schema": [{"name": name, "properties": [{"name": column} for column in RULES]} for name in schemas],
        **fields,
    }


def plan_of(key, schemas=("customers",), environment="prod", rules=RULES, unchecked=(), ex=EX, in_ontos=True):
    tables = tuple(
        TablePlan(
            contract=key,
            schema=schema,
            table=f"main.sales.{schema}",
            columns=tuple(Column((column,), column, iris=(f"{ex}{column}",)) for column in RULES),
            classes=(f"{ex}Customer",),
            shapes=(f"{ex}CustomerShape",),
            checks=tuple(
                Check(
                    name=f"{schema}.{column}",
                    constraint="sh:pattern",
                    test=Constant(True),
                    column=column,
                    dimension=dimension,
                    message=f"Bad {column}",
                    sources=(Source(f"{ex}CustomerShape", f"{ex}Customer", f"{ex}{column}"),),
                )
                for column, dimension in rules.items()
            ),
        )
        for schema in schemas
    )
    contract = ContractInfo(key, "Customers", "1.0.0", key if in_ontos else None)
    return Plan((contract,), tables, tuple(unchecked), environment)


def later():
    """Each call is a minute after the last."""
    return (datetime(2026, 6, 1, tzinfo=timezone.utc) + timedelta(minutes=next(_minutes))).isoformat()


def report_of(plan, *partitions, failing=(), rows=100, policy=None):
    """``failing`` holds columns, or pairs of a partition and a column."""
    results, policy = [], policy or Policy()
    unchecked = tuple(replace(entry, blocks=policy.blocks_unchecked(entry.severity)) for entry in plan.unchecked)
    for table, partition in itertools.product(plan.tables, partitions or [None]):
        checks = tuple(
            CheckResult.of(check, Status.FAILED, 3)
            if check.column in failing or (partition, check.column) in failing
            else CheckResult.of(check, Status.PASSED, 0)
            for check in table.checks
        )
        verdict, reason = judge(table, rows, checks, unchecked, policy)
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
            )
        )
    moment = later()
    return Report(
        plan.id, f"run-{moment[:16]}", tuple(results), unchecked, partitions, plan.environment, moment, moment
    )
