from dataclasses import replace
from datetime import date, timedelta

import pytest

from airflow_provider_ontos_dq.model.constraints import Expression
from airflow_provider_ontos_dq.model.overrides import Override
from airflow_provider_ontos_dq.model.plan import Severity
from airflow_provider_ontos_dq.model.spec import Partitioning, Policy
from airflow_provider_ontos_dq.model.verdicts import Verdict
from tests.checking import by_name
from tests.reporting.made_up import edited

from .tables import columns, day, days, own, results, statuses, utc

ROWS = "t.rowCountAnomaly"
VOLUME = f"- name: t\n  quality: [{own('{anomaly: rowCount}', '%s')}]\n  properties: [{{name: day, partitioned: true}}]"


def week(number):
    return 20 if number % 7 >= 5 else 100


def daily(sizes, **more):
    return [{"day": day(number), **more} for number, size in sizes.items() for _ in range(size)]


def test_a_backfill_knows_the_weekday_and_is_not_poisoned_by_its_bad_days(checker):
    bad = {**dict.fromkeys(range(42, 56), 0.5), 58: 2, 59: 0, 60: 0.7}
    table = columns(daily({number: int(week(number) * bad.get(number, 1)) for number in range(64)}))
    report = checker.run(checker.plan(VOLUME % ""), {"t": table}, partitions=days(*range(64)))
    assert list(statuses(report, ROWS).values()) == [
        "unchecked" if number < 7 else "failed" if number in bad else "passed" for number in range(64)
    ]
    half = results(report, ROWS)[str(day(49))]
    assert (half.measured, half.expected.low, half.expected.typical, half.expected.high) == (50, 80, 100, 120)
    assert half.message.endswith("The number of rows is 50; expected 80 to 120, going by 42 earlier days.")
    alone = checker.run(checker.plan(VOLUME % ""), {"t": table}, partitions=days(49))
    assert [(check.status, check.expected) for check in results(alone, ROWS).values()] == [("failed", half.expected)]


@pytest.mark.parametrize("severity", ["", ", severity: warning"])
def test_a_long_outage_in_a_range_never_becomes_usual(checker, severity):
    table = columns(daily({number: 100 if number < 10 else 20 for number in range(80)}))
    report = checker.run(checker.plan(VOLUME % severity), {"t": table}, partitions=days(*range(10, 80)))
    assert set(statuses(report, ROWS).values()) == {"failed"}
    assert "Too many of the earlier days failed" in results(report, ROWS)[str(day(79))].message
    assert f'{{check: "{ROWS}", severity: warning' in results(report, ROWS)[str(day(79))].detail


@pytest.mark.parametrize("waiver", [{"severity": "warning"}, {"tolerance": 90}])
def test_waived_days_of_a_range_become_the_usual_level(checker, waiver):
    table = columns(daily({number: 100 if number < 10 else 20 for number in range(40)}))
    options = {"partitions": days(*range(10, 40)), "overrides": (Override(ROWS, reason="A shop closed", **waiver),)}
    found = list(statuses(checker.run(checker.plan(VOLUME % ""), {"t": table}, **options), ROWS).values())
    assert (found[0], found[-1]) == ("failed", "passed")


@pytest.mark.parametrize(("check", "last"), [(ROWS, "passed"), ("*", "failed")])
def test_a_rule_that_only_warns_learns_a_new_level_if_an_override_names_it(checker, check, last):
    plan = edited(checker.plan(VOLUME % ""), ROWS, severity=Severity.WARNING)
    table = columns(daily({number: 100 if number < 10 else 20 for number in range(40)}))
    waiver = Override(check, reason="A shop closed", severity="warning")
    report = checker.run(plan, {"t": table}, partitions=days(*range(10, 40)), overrides=(waiver,))
    found = list(statuses(report, ROWS).values())
    assert (found[0], found[-1]) == ("failed", last)


def test_too_little_history_warns_or_fails_by_the_policy(checker):
    plan, table = checker.plan(VOLUME % ""), {"t": columns(daily(dict.fromkeys(range(4), 5)))}
    report = checker.run(plan, table, partitions=days(3))
    assert (report.verdict, report.score) == (Verdict.WARNED, 50)
    assert by_name(report.results[0])[ROWS].detail == "Too little history: 3 of the 7 earlier days that it needs."
    strict = checker.run(plan, table, partitions=days(3), policy=Policy(fail_on_unchecked=True))
    assert strict.verdict is Verdict.FAILED


def test_each_metric_notices_its_own_incident(checker):
    def row(number, n):
        amount = {31: None if n < 20 else 10.0, 32: 1000.0, 34: float("nan"), 35: None}.get(number, 10.0)
        return {"day": day(number), "amount": amount, "shop": n % (3 if number == 33 else 40), "s": {"x": "1"}}

    rules = ", ".join(own(f"{{anomaly: {metric}}}") for metric in ("nullValues", "mean", "sum"))
    plan = checker.plan(f"""
    - name: t
      properties:
      - {{name: day, partitioned: true, quality: [{own("{anomaly: mean}")}]}}
      - {{name: amount, quality: [{rules}, {own("{anomaly: sum, tolerance: 5}", ", name: tight")}]}}
      - {{name: shop, quality: [{own("{anomaly: distinctValues}")}]}}
      - {{name: s, properties: [{{name: x, quality: [{own("{anomaly: sum}")}]}}]}}
    """)
    table = columns([row(number, n) for number in range(36) for n in range(200)])
    report = checker.run(plan, {"t": table}, partitions=days(*range(30, 36)))
    failed = [{c.name.split(".", 1)[1] for c in result.checks if c.status.is_finding} for result in report.results]
    wrong = {"amount.meanAnomaly", "amount.sumAnomaly", "amount.tight"}
    nulls = "amount.nullValuesAnomaly"
    assert failed == [set(), {nulls, "amount.tight"}, wrong, {"shop.distinctValuesAnomaly"}, wrong, {nulls, *wrong}]
    assert set(statuses(report, "t.day.meanAnomaly").values()) == {"unchecked"}
    assert set(statuses(report, "t.s.x.sumAnomaly").values()) == {"passed"}
    assert "NaN" not in report.to_json()


@pytest.mark.parametrize(("severity", "verdict"), [("", Verdict.FAILED), (", severity: warning", Verdict.WARNED)])
def test_each_segment_has_its_own_baseline_and_one_that_vanishes_is_missed(checker, severity, verdict):
    usual = dict.fromkeys(range(29), 1)
    sizes = {
        "big": {**dict.fromkeys(usual, 200)},
        None: {**dict.fromkeys(usual, 20), 28: 10},
        "gone": {**dict.fromkeys(usual, 5), 28: 0},
        "rare": dict.fromkeys(range(0, 28, 3), 5),
        "new": {28: 5},
    }
    table = columns([row for region, own_sizes in sizes.items() for row in daily(own_sizes, region=region)])
    options = {"partitions": days(28), "partitioning": Partitioning(split_by=["region"])}
    report = checker.run(checker.plan(VOLUME % severity), {"t": table}, **options)
    assert {result.segment["region"]: (by_name(result)[ROWS].status, result.verdict) for result in report.results} == {
        "big": ("passed", Verdict.PASSED),
        None: ("failed", verdict),
        "gone": ("failed", verdict),
        "new": ("unchecked", Verdict.WARNED),
    }
    options["partitioning"] = Partitioning(split_by={"region": ["big"]})
    retired = checker.run(checker.plan(VOLUME % severity), {"t": table}, **options)
    assert {result.segment["region"] for result in retired.results} == {"big", None, "new"}


def test_the_baseline_is_filtered_as_the_slice_is(checker):
    rows = daily(dict.fromkeys(range(22), 20), test=False) + daily(dict.fromkeys(range(21), 30), test=True)
    plan, where = checker.plan(VOLUME % ""), {"t": Expression(("NOT ", ""), ("test",), ("",))}
    reports = [checker.run(plan, {"t": columns(rows)}, partitions=days(21), where=each) for each in (where, None)]
    assert [report.verdict for report in reports] == [Verdict.PASSED, Verdict.FAILED]


def test_hours_and_windows_are_compared_with_the_same_local_time_of_other_days(checker):
    """New York's clocks go forward on 8 March. The busy hour stays at 9, and so moves from 14 to 13 in UTC."""
    moments = []
    for number in range(30):
        nine = utc("2026-02-09T14:10") + timedelta(number) - timedelta(hours=number >= 27)
        moments += [nine] * (20 if number == 29 else 40) + [nine + timedelta(hours=1)] * 10
    plan, table = checker.plan(VOLUME % ""), {"t": {"day": moments}}
    hours = ("2026-03-09T09", "2026-03-09T10", "2026-03-10T09", "2026-03-10T10")
    zoned = Partitioning(timezone="America/New_York", grain="hour")
    report = checker.run(plan, table, partitions=hours, partitioning=zoned)
    assert list(statuses(report, ROWS).values()) == ["passed", "passed", "failed", "passed"]
    for number, status in ((9, "passed"), (10, "failed")):
        window = (f"2026-03-{number:02}T13:05:00Z/2026-03-{number:02}T13:20:00Z",)
        report = checker.run(plan, table, partitions=window, partitioning=replace(zoned, grain="day"))
        assert list(statuses(report, ROWS).values()) == [status]


def test_months_follow_their_trend(checker):
    sizes = {1: 100, 2: 120, 3: 140, 4: 160, 5: 180, 6: 200, 7: 220, 8: 140}
    table = {"day": [date(2026, month, 15) for month, size in sizes.items() for _ in range(size)]}
    options = {"partitions": ("2026-05", "2026-07", "2026-08"), "partitioning": Partitioning(grain="month")}
    report = checker.run(checker.plan(VOLUME % ""), {"t": table}, **options)
    assert list(statuses(report, ROWS).values()) == ["unchecked", "passed", "failed"]


@pytest.mark.parametrize(
    ("rule", "complaint"),
    [
        (own("{anomaly: rowcounts}"), "Did you mean rowCount?"),
        (own("{anomally: rowCount}"), "Did you mean anomaly?"),
        (own("{anomaly: mean}"), "mean is on no property"),
        (own("{anomaly: rowCount, tolerence: 5}"), "Did you mean tolerance?"),
        (own("{anomaly: rowCount, tolerance: -5}"), "from 0 up"),
        (own("{anomaly: rowCount, tolerance: }"), "must be one value"),
        (own("{anomaly: rowCount}", ", mustBeLessThan: 5"), "does not read mustBeLessThan"),
        (own("{anomaly: rowCount, reconcile: raw}"), "both anomaly and reconcile"),
        (own("{freshness: PT4H}"), "freshness is on no property"),
        (own("{reconcile: t}"), "agrees with itself"),
        (own("{reconcile: raw, measure: amount}"), "must be an aggregate"),
        (own("{reconcile: raw, measure: '(SELECT count(*) FROM secrets)'}"), "must be an aggregate"),
        (own("{reconcile: raw, measure: 'max(reflect(a, b))'}"), "may only read data"),
    ],
)
def test_a_slip_in_a_rule_breaks_it(checker, rule, complaint):
    plan = checker.plan(f"- {{name: t, quality: [{rule}]}}")
    assert complaint in next(check.test.reason for check in plan.tables[0].checks if check.sources)
