from datetime import date, datetime
from zoneinfo import ZoneInfo

import pytest

from airflow_provider_ontos_dq.model.constraints import Expression
from airflow_provider_ontos_dq.model.spec import Partitioning
from airflow_provider_ontos_dq.reporting.explain import explain

from .tables import results, utc

TIMES = ["2026-02-28T12:00", "2026-03-01T04:30", "2026-03-03T14:00", "2026-03-03T19:30", "2026-03-04T04:59"]
TABLE = {"at": [utc(text) for text in TIMES], "on": [date(2026, 3, 1)] * 5}
FLIGHTS = "- name: flights\n  physicalName: main.air.flights\n  properties: [{name: at, partitioned: true}]\n"
QUERIES = {
    "within": "SELECT count(*) FROM {whole_table} WHERE at >= {window_start} AND at < {window_end}",
    "since": "SELECT count(*) FROM {whole_table} WHERE at <= {as_of}",
    "typed": "SELECT unix_seconds(CAST({partition} AS TIMESTAMP))",
    "text": "SELECT length('{partition}')",
    "both": "SELECT (SELECT count(*) FROM {object}) / (SELECT count(*) FROM main.air.flights)",
}


def values(checker, **options):
    rules = "".join(f'  - {{name: {name}, query: "{query}", mustBe: 0}}\n' for name, query in QUERIES.items())
    plan = checker.plan(f"{FLIGHTS}  quality:\n{rules}")
    report = checker.run(plan, {"flights": TABLE}, as_of="2026-03-03T14:00:00Z", **options)
    found = {name: next(iter(results(report, f"flights.{name}").values())) for name in QUERIES}
    return {name: check.detail if check.status == "broken" else check.measured for name, check in found.items()}


@pytest.mark.parametrize(
    ("grain", "partition", "within", "start"),
    [
        ("hour", "2026-03-03T14", 1, "2026-03-03T19:00"),
        ("day", "2026-03-03", 3, "2026-03-03T00:00"),
        ("month", "2026-03", 3, "2026-03-01T00:00"),
    ],
)
def test_an_hour_a_day_and_a_month_are_windows(checker, grain, partition, within, start):
    partitioning = Partitioning(timezone="America/New_York", grain=grain)
    found = values(checker, partitions=(partition,), partitioning=partitioning)
    assert found == {"within": within, "since": 3, "typed": utc(start).timestamp(), "text": len(partition), "both": 1}


@pytest.mark.parametrize(
    ("partitions", "limit", "status", "verdict"),
    [
        (("2026-03-03",), 1, "unchecked", "failed"),
        (("2026-03-03",), 2, "failed", "failed"),
        ((), 1, "passed", "passed"),
    ],
)
def test_a_query_with_two_names_for_its_table_does_not_pass_on_a_slice(checker, partitions, limit, status, verdict):
    plan = checker.plan(f'{FLIGHTS}  quality: [{{name: both, query: "{QUERIES["both"]}", mustBe: {limit}}}]')
    report = checker.run(plan, {"flights": TABLE}, partitions=partitions)
    (check,) = results(report, "flights.both").values()
    assert (check.status, check.measured, report.verdict) == (status, 1, verdict)
    assert ("Write {whole_table}" in check.detail) == bool(partitions)
    assert "Write {whole_table}" in explain(plan)


def test_a_window_has_no_partition(checker):
    found = values(checker, partitions=("2026-03-03T14:00:00Z/2026-03-03T19:30:00Z",))
    assert (found["within"], found["since"]) == (1, 3)
    assert found["typed"].endswith("Use {window_start} and {window_end}.")


def test_a_whole_table_has_a_clock_and_no_window(checker):
    found = values(checker, where={"flights": Expression(("month(", ") = 3"), ("at",), ("",))})
    assert (found["since"], found["both"]) == (2, 1)
    assert found["within"].startswith("The query uses {window_start}, but this table is checked whole.")


@pytest.mark.parametrize(
    "condition",
    [
        "{column} >= {window_start} AND {column} < {window_end}",
        "{window_end} > f.{column} AND f.{column} >= {window_end} - INTERVAL 1 DAY",
        "{column} BETWEEN '{window_start}' AND {as_of}",
    ],
)
@pytest.mark.parametrize("column", ["at", "local_time", "local_day"])
def test_a_window_selects_the_slices_rows_by_a_column_with_or_without_a_zone(checker, column, condition):
    local = [datetime.fromisoformat(f"2026-03-{text}") for text in ("02T23", "03T00", "03T02", "03T23", "04T01")]
    table = {
        "at": [each.replace(tzinfo=ZoneInfo("America/New_York")) for each in local],
        "local_time": local,
        "local_day": [each.date() for each in local],
    }
    query = f"SELECT count(*) FROM {{whole_table}} f WHERE {condition.replace('{column}', column)}"
    plan = checker.plan(f'{FLIGHTS}  quality: [{{name: q, query: "{query}", mustBe: 0}}]')
    settings = {"partitioning": Partitioning(timezone="America/New_York"), "as_of": "2026-03-04T04:30:00Z"}
    report = checker.run(plan, {"flights": table}, partitions=("2026-03-03",), **settings)
    assert [check.measured for check in results(report, "flights.q").values()] == [3]
