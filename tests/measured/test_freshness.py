from datetime import date, datetime

import pytest

from airflow_provider_ontos_dq.model.measures import Duration
from airflow_provider_ontos_dq.model.spec import Partitioning, Policy
from airflow_provider_ontos_dq.model.verdicts import Verdict
from tests.checking import by_name

from .tables import day, days, own, results, statuses, utc

NOW = "2026-03-03T12:00:00Z"
ORDERS = """
- name: orders
  properties:
  - {name: day, partitioned: true}
  - {name: updated, physicalName: at}
slaProperties: [{property: latency, value: %s, element: orders.updated}]
"""
NAME = "orders.at.freshness"
DAY = "logicalType: date, logicalTypeOptions: {format: %s}"

# The column's declaration, its values, and the status and the age in hours under a limit of 4 hours, in New York.
COLUMNS = {
    "at_the_limit": ("", [utc("2026-03-03T08:00"), None], "passed", 4),
    "stale": ("", [utc("2026-03-03T07:00"), utc("2020-01-01T00:00")], "failed", 5),
    "far_future": ("", [utc("2026-03-03T07:00"), utc("9999-12-31T23:59")], "failed", 5),
    "later_today": ("", [utc("2026-03-03T07:00"), utc("2026-03-03T15:00")], "failed", 5),
    "clock_skew": ("", [utc("2026-03-03T12:05"), None], "passed", 0),
    "only_future": ("", [utc("2027-01-01T00:00"), None], "failed", None),
    "local": ("", [datetime(2026, 3, 3, 6), datetime(9999, 12, 31)], "passed", 1),
    "own_zone": ("logicalTypeOptions: {defaultTimezone: UTC}", [datetime(2026, 3, 3, 6), None], "failed", 6),
    "today": ("", [date(2026, 3, 3), None], "passed", 0),
    "yesterday": ("", [date(2026, 3, 2), date(9999, 12, 31)], "failed", 7),
    "tomorrow": ("", [date(2026, 3, 2), date(2026, 3, 4)], "failed", 7),
    "text_offset": ("", ["2026-03-03T12:00:00+02:00", "soon"], "passed", 2),
    "text_local": ("", ["2026-03-03 01:00:00", "2026"], "failed", 6),
    "text_day": ("", ["2026-03-02", None], "failed", 7),
    "text_format": (DAY % "dd.MM.yyyy", ["02.03.2026", "04.03.2026"], "failed", 7),
    "number_format": (DAY % "yyyyMMdd", [20260303, 20260101], "passed", 0),
    "nulls": ("", [None, None], "failed", None),
    "words": ("", ["soon", "later"], "unchecked", None),
    "numbers": ("", [1772539200, 1], "unchecked", None),
}


def test_the_age_of_each_kind_of_column(checker):
    properties = "".join(f"  - {{name: {name}, {case[0]}}}\n" for name, case in COLUMNS.items())
    sla = f"slaProperties: [{{property: ly, value: 4, unit: h, element: '{', '.join(COLUMNS)}'}}]"
    plan = checker.plan(f"- name: t\n  properties:\n{properties}{sla}")
    table = {name: case[1] for name, case in COLUMNS.items()}
    report = checker.run(plan, {"t": table}, as_of=NOW, partitioning=Partitioning(timezone="America/New_York"))
    checks = {name: by_name(report.results[0])[f"t.{name}.freshness"] for name in COLUMNS}
    found = {name: (each.status, each.measured and each.measured / 3600) for name, each in checks.items()}
    assert found == {name: case[2:] for name, case in COLUMNS.items()}
    assert checks["stale"].message == (
        "stale must have a value that is at most 4 h old. "
        "At 2026-03-03T12:00:00Z the newest value is 5 h old; expected at most 4 h."
    )


def test_a_backfill_gives_each_day_the_answer_of_its_own_run(checker):
    rows = [
        (1, "2026-03-01T23:00"),
        *((2, "2026-03-02T09:00"), (2, "2026-06-01T00:00")),  # The typo lies before the backfill's clock.
        (3, "2026-03-04T02:00"),  # Loaded in the night after.
        *((4, "2026-09-01T00:00"), (4, "2026-09-01T00:00"), (4, "2026-03-04T01:00")),  # Loaded again in autumn.
    ]
    table = {"day": [date(2026, 3, n) for n, _ in rows], "at": [utc(at) for _, at in rows]}
    plan, wanted = checker.plan(ORDERS % "4, unit: hours"), tuple(f"2026-03-0{n}" for n in (1, 2, 3, 4))
    backfill = checker.run(plan, {"orders": table}, partitions=wanted, as_of="2026-12-01T00:00:00Z")
    assert list(statuses(backfill, NAME).values()) == ["passed", "failed", "passed", "passed"]
    first = checker.run(plan, {"orders": table}, partitions=wanted[1:2], as_of="2026-03-03T01:00:00Z")
    assert results(first, NAME)["2026-03-02"] == results(backfill, NAME)["2026-03-02"]
    at_noon = checker.run(plan, {"orders": table}, partitions=wanted[1:2], as_of="2026-03-02T12:00:00Z")
    assert results(at_noon, NAME)["2026-03-02"].measured == 3 * 3600


def test_hours_that_may_be_empty_fail_once_the_segment_is_stale(checker):
    times = [utc("2026-03-03T05:30"), utc("2026-03-03T08:30"), utc("2026-03-03T11:00")]
    table = {"day": times, "at": times, "region": ["emea", "apac", "emea"]}
    options = {"partitions": ("2026-03-03T08", "2026-03-03T09"), "as_of": NOW, "policy": Policy(allow_empty=True)}
    plan = checker.plan(ORDERS % "PT4H")
    whole = checker.run(plan, {"orders": table}, partitioning=Partitioning(grain="hour"), **options)
    assert statuses(whole, NAME) == {"2026-03-03T08": "passed", "2026-03-03T09": "untested"}
    split = Partitioning(grain="hour", split_by={"region": ["emea"]})
    assert statuses(checker.run(plan, {"orders": table}, partitioning=split, **options), NAME) == {
        "2026-03-03T08, region=apac": "passed",
        "2026-03-03T08, region=emea": "untested",
        "2026-03-03T09, region=emea": "failed",
    }


TWO = """
- {name: a, physicalName: tab_a, properties: [{name: at, required: true}, {name: n, logicalType: integer}]}
- {name: b, id: bee, properties: [{name: seen, id: s, physicalName: seen_at, required: true}]}
"""


@pytest.mark.parametrize(
    ("sla", "checked", "unchecked"),
    [
        ("slaProperties: [{property: latency, value: 1, unit: d, element: 'a.at, b.seen'}]", "a.at b.seen_at", ""),
        ("slaProperties: [{property: Freshness, value: 24 hours, element: main.x.TAB_A.at}]", "a.at", ""),
        ("slaDefaultElement: b.seen_at\nslaProperties: [{property: ly, value: P1D}]", "b.seen_at", ""),
        ("slaProperties: [{property: ly, value: 1440, unit: min, element: schema/bee/properties/s}]", "b.seen_at", ""),
        ("slaProperties: [{property: dataFreshnessMinutes, value: 1440, element: at}]", "a.at", ""),
        ("slaProperties: [{property: latency, value: 1, unit: d}]", "", "a b"),
        ("slaProperties: [{property: latency, value: 1, unit: d, element: tab1.at}]", "", "a b"),
        ("slaProperties: [{property: latency, value: 1, unit: d, element: b}]", "", "b"),
        ("slaProperties: [{property: latency, value: 1, unit: d, element: 'a.n, b.seen'}]", "b.seen_at", "a"),
        ("slaProperties: [{property: latency, value: 1, element: a.at}]", "", "a"),
        ("slaProperties: [{property: latency, value: -1, unit: d, element: a.at}]", "", "a"),
        ("slaProperties: [{property: latancy, value: 1, unit: d, element: a.at}]", "", "a"),
    ],
)
def test_an_sla_entry_is_checked_or_listed(checker, sla, checked, unchecked):
    plan = checker.plan(TWO + sla)
    tests = {c.name: c.test for table in plan.tables for c in table.checks if c.constraint == "odcs:freshness"}
    assert {name: test.seconds for name, test in tests.items()} == {f"{c}.freshness": 86_400 for c in checked.split()}
    assert [entry.schema for entry in plan.unchecked] == unchecked.split()


def test_a_rule_may_only_warn(checker):
    rule = own("{freshness: 1 y}", ", severity: warning")
    plan = checker.plan(f"- {{name: t, properties: [{{name: at, quality: [{rule}]}}]}}")
    verdicts = [
        checker.run(plan, {"t": {"at": [utc(at)]}}, as_of=NOW).verdict
        for at in ("2025-03-03T12:00", "2025-03-03T11:59")
    ]
    assert verdicts == [Verdict.PASSED, Verdict.WARNED]


def test_lengths_of_time():
    read = {"PT90M": (5400, 0), "P1Y2M1W": (604_800, 14), "1.5 years": (0, 18), "2yr": (0, 24), "500 ms": (0, 0)}
    assert {text: Duration.parse(text) for text in read} == {text: Duration(*parts) for text, parts in read.items()}
    assert not any(map(Duration.parse, ["", "P", "PT", "P4H", "4", "h", "0.5 months", "101 y", "1e3 s", "4 parsecs"]))
    assert Duration(0, 1).before(datetime(2026, 3, 31)) == datetime(2026, 2, 28)


@pytest.mark.parametrize("written", [date.fromisoformat, str, lambda text: int(text.replace("-", ""))])
def test_a_segment_that_stops_fails_for_thirty_days_unless_the_expected_values_retire_it(checker, written):
    rows = [(n, region) for n in range(60) for region in ("a", "b", None) if region == "a" or n < 20]
    table = {
        "day": [written(str(day(n))) for n, _ in rows],
        "at": [utc(f"{day(n)}T12:00") for n, _ in rows],
        "r": [region for _, region in rows],
    }

    def failures(split_by, *numbers):
        options = {"partitions": days(*numbers), "partitioning": Partitioning(split_by=split_by)}
        report = checker.run(checker.plan(ORDERS % "P1D"), {"orders": table}, as_of="2026-12-01T00:00:00Z", **options)
        failed = [result for result in report.results if result.verdict is not Verdict.PASSED]
        return {(result.partition, result.segment["r"]): by_name(result)[NAME].measured / 3600 for result in failed}

    assert failures(["r"], 24) == {(str(day(24)), region): 132 for region in ("b", None)}
    assert failures(["r"], *range(60)) == {
        (str(day(n)), region): 24 * (n - 19) + 12 for n in range(20, 50) for region in ("b", None)
    }
    assert failures({"r": ["a"]}, 24) == {}


@pytest.mark.parametrize(
    ("grain", "partition"), [("hour", "2026-03-03T10"), ("day", "2026-03-03T10:00:00Z/2026-03-03T10:20:00Z")]
)
def test_a_segment_that_stops_is_missed_in_an_hour_and_in_a_window(checker, grain, partition):
    times = [utc("2026-03-03T10:10"), utc("2026-03-03T09:00"), utc("2026-03-02T17:00"), utc("2026-03-03T11:30")]
    table = {"day": times, "at": times, "r": ["here", "quiet", "stopped", "stopped"]}
    options = {"partitions": (partition,), "partitioning": Partitioning(grain=grain, split_by=["r"]), "as_of": NOW}
    report = checker.run(checker.plan(ORDERS % "PT4H"), {"orders": table}, **options)
    assert {result.segment["r"]: result.verdict for result in report.results} == {"here": "passed", "stopped": "failed"}
