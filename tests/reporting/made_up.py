"""Plans that are really compiled, and reports that say what a test needs, with no engine."""

import functools
import itertools
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

from airflow_provider_ontos_dq.compiler.build import compile_plan
from airflow_provider_ontos_dq.compiler.request import CompileRequest
from airflow_provider_ontos_dq.judging.checks import judge
from airflow_provider_ontos_dq.model.periods import Period, periods_named
from airflow_provider_ontos_dq.model.report import CheckResult, Report, TableResult, unreadable
from airflow_provider_ontos_dq.model.slicing import Slice
from airflow_provider_ontos_dq.model.spec import Policy
from airflow_provider_ontos_dq.model.verdicts import Status

SALES = Path(__file__).parents[2] / "example_dags/sales"
EX = "https://example.com/sales#"
EMAIL, TIER, AMOUNT = "customers.email.pattern", "customers.tier.in", "orders.amount.minInclusive"
START = datetime(2026, 1, 1, 6, tzinfo=timezone.utc)
_numbers = itertools.count(1)


@functools.cache
def sales_plan(environment="prod"):
    contracts = [str(SALES / f"{name}.odcs.yaml") for name in ("customers", "orders")]
    request = CompileRequest(contract_files=contracts, shape_files=[str(SALES / "shapes.ttl")], environment=environment)
    return compile_plan(request)


def edited(plan, name, /, **changes):
    """The plan with one check changed, or without it."""

    def edit(table):
        kept = (check for check in table.checks if changes or check.name != name)
        return replace(table, checks=tuple(replace(c, **changes) if c.name == name else c for c in kept))

    return replace(plan, tables=tuple(map(edit, plan.tables)))


def large_plan(tables=20, checks=50):
    plan = sales_plan()
    model = plan.tables[0]

    def table(number):
        originals = itertools.islice(itertools.cycle(model.checks), checks)
        copies = tuple(replace(check, name=f"t{number}.{index}.{check.name}") for index, check in enumerate(originals))
        return replace(model, schema=f"t{number}", table=f"main.sales.t{number}", checks=copies)

    return replace(plan, tables=tuple(map(table, range(tables))))


def days(count):
    return [str((START + timedelta(days=offset)).date()) for offset in range(count)]


def _result(plan, table, partition, found, value):
    if isinstance(found, Exception):
        return unreadable(table, partition, str(found))
    rows, value = found.get("rows", 100), found.get("value", value)

    def outcome(check):
        said = found.get(check.name, 0)
        if isinstance(said, dict):
            return replace(CheckResult.of(check, said["status"]), **said)
        if isinstance(said, str):
            return CheckResult.of(check, Status.BROKEN, detail=said)
        samples = [{"key": {"id": str(n)}, "values": {check.column or "row": value}} for n in range(min(said, 5))]
        return replace(CheckResult.of(check, Status.FAILED if said else Status.PASSED, said), samples=tuple(samples))

    checks = tuple(map(outcome, table.checks))
    verdict, reason = judge(table, rows, checks, plan.unchecked, Policy())
    return TableResult(
        contract=table.contract,
        schema=table.schema,
        table=table.table,
        partition=partition,
        rows=rows,
        verdict=verdict,
        checks=checks,
        reason=reason,
        **found.get("fields", {}),
    )


def report_of(plan, found=None, *, day=0, partitions=None, run=None, value="a secret value"):
    """``found`` maps a check to its violations or to why it is broken, and ``rows`` to their number. An exception makes
    the tables unreadable. ``partitions`` has one ``found`` for each. The run starts ``day`` days after `START`."""
    slices = partitions or {None: found or {}}
    results = tuple(_result(plan, table, name, slices[name], value) for table in plan.tables for name in slices)
    start = START + timedelta(days=day)
    times = (moment.isoformat(timespec="milliseconds") for moment in (start, start + timedelta(seconds=42)))
    name = run or f"run-{next(_numbers)}"
    return Report(plan.id, name, results, plan.unchecked, tuple(partitions or ()), plan.environment, *times)


def periods(first, count, zone="UTC"):
    """So many hours, days or months, from the one named ``first``."""
    found = [periods_named(first, zone)[0]]
    while len(found) < count:
        found.append(Period.containing(found[-1].ends, found[-1].grain, zone))
    return found


def sliced_report(plan, own_periods, found=None, regions=(None,)):
    """A report with a result for each period and region. ``found`` is by the slice's label, and as for `report_of`. A
    check may also map to the fields of its result, ``fields`` to those of the table's, and ``value`` to the sample."""
    slices = [
        Slice.named(period and period.name, region and {"region": region}, period)
        for period in own_periods or [None]
        for region in regions
    ]
    results = tuple(
        replace(
            _result(plan, table, each.partition, (found or {}).get(each.label, {}), "a secret value"),
            period=each.period,
            segment=dict(each.segment) or None,
        )
        for table in plan.tables
        for each in slices
    )
    return replace(report_of(plan), results=results, partitions=tuple(period.name for period in own_periods))


def broken_report_of(plan, *, day=0, run=None, error="The cluster did not start."):
    like = report_of(plan, day=day, run=run)
    return replace(Report.broken(plan, like.run, (), error), started_at=like.started_at, finished_at=like.started_at)
