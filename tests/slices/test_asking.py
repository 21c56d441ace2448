"""Hours, months, windows, segments and filters, as users ask for them at each front door."""

import json
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from airflow.sdk import CronDataIntervalTimetable

from airflow_provider_ontos_dq import Partitioning
from airflow_provider_ontos_dq.backends.base import JobHandle
from airflow_provider_ontos_dq.cli import main
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.model.periods import periods_named
from airflow_provider_ontos_dq.model.schedule import Schedule
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.tasks.partitions import cadence_warning
from airflow_provider_ontos_dq.workflow.row_choice import (
    listed_partitions,
    partitions_between,
    valid_partitioning,
    window_between,
)
from tests.in_process import at
from tests.test_on_demand import CUSTOMERS, trigger
from tests.world import new_dag

HOURLY, MONTHLY = (Partitioning(grain=grain, timezone="Europe/Berlin") for grain in ("hour", "month"))
TICK, NEXT_TICK = "2026-03-04T02:00", "2026-03-04T03:00"
WINDOW = "2026-03-04T02:00:00Z/2026-03-04T03:00:00Z"


@pytest.mark.parametrize(
    ("value", "partitioning", "expected"),
    [
        ("2026-03-03 13:59:59+00:00", HOURLY, ("2026-03-03T14",)),
        (datetime(2026, 10, 25, 1, tzinfo=UTC), HOURLY, ("2026-10-25T02+01:00",)),
        ("2026-10-25T02", HOURLY, ("2026-10-25T02+02:00", "2026-10-25T02+01:00")),
        ([date(2026, 3, 3), "2026-03"], MONTHLY, ("2026-03",)),
        ("2026-03-31T23:00Z", MONTHLY, ("2026-04",)),
    ],
)
def test_a_time_gives_the_partitions_that_it_touches(value, partitioning, expected):
    assert listed_partitions(value, partitioning) == expected


def test_a_day_has_as_many_hours_as_the_clock_gives_it():
    assert [len(listed_partitions(day, HOURLY)) for day in ("2026-03-28", "2026-03-29", "2026-10-25")] == [24, 23, 25]


def test_a_leap_year_of_hours_fits_a_run_and_a_triggers_row():
    hours = partitions_between(("2028-01", "2028-12"), HOURLY)
    handle = JobHandle("run", "1", "plan", hours, 0)
    assert (len(hours), JobHandle.from_json(handle.to_json())) == (366 * 24, handle)
    assert len(json.dumps(handle.to_json())) < 400


def test_a_window_with_no_offset_is_in_the_runs_zone():
    assert window_between(("2026-03-04T03:00", datetime(2026, 3, 4, 4)), HOURLY) == (WINDOW,)


@pytest.mark.parametrize(
    ("read", "value", "message"),
    [
        (listed_partitions, "2026-03-29T02", "is no hour in Europe/Berlin"),
        (listed_partitions, "2026-03-03-14", "Write it as 2026-01-02T14"),
        (partitions_between, ("2026-01", "2027-12"), "more than the limit"),
        (partitions_between, ("2026-01-01T05", "2026-01-01T04"), "Swap the two"),
        (window_between, ("2026-03-04", "2026-03-04"), "so it is empty"),
        (window_between, ("2026-10-25T02:30", "2026-10-26"), "shows twice. Add its offset"),
        (window_between, ("yesterday", "2026-10-26"), "is no moment"),
        (window_between, ("2026-10-25", ""), "is no moment"),
    ],
)
def test_an_unclear_time_is_refused(read, value, message):
    with pytest.raises(InputError, match=message):
        read(value, HOURLY)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"grain": "week"}, "Choose from hour, day, month"),
        ({"split_by": {"region": "emea"}}, "Give a list"),
        ({"split_by": {"region": [1.5]}}, "Give a list"),
        ({"split_by": ["a", "b", "c", "d"]}, "up to 3 different columns"),
        ({"split_by": ["a", "A"]}, "up to 3 different columns"),
        ({"split_by": "day", "columns": ("Day",)}, "is a partition column"),
    ],
)
def test_a_wrong_partitioning_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        valid_partitioning(Partitioning(**settings))


@pytest.mark.parametrize(
    ("column", "date_format", "partitions", "grain"),
    [
        (date(2026, 3, 4), None, ("2026-03-04T02",), "hour"),
        ("2026-03-04", "%Y-%m-%d", ("2026-03-04T00",), "hour"),
        ("2026-W09", "%Y-W%W", ("2026-03",), "month"),
        (date(2026, 3, 4), None, (WINDOW,), "day"),
        ("2026-03-04-02", "%Y-%m-%d-%H", ("2026-03-04T02:00:00Z/2026-03-04T02:30:00Z",), "day"),
    ],
)
def test_a_column_that_is_coarser_than_the_slice_is_broken(checker, column, date_format, partitions, grain):
    plan = checker.plan("- {name: t, properties: [{name: p, partitioned: true}]}")
    partitioning = Partitioning(format=date_format, grain=grain)
    (result,) = checker.run(plan, {"t": {"p": [column]}}, partitions=partitions, partitioning=partitioning).results
    assert (result.verdict, "is too coarse" in result.reason) == ("broken", True)


@pytest.mark.parametrize(
    ("partitioning", "back", "first", "count"),
    [
        (HOURLY, {"partitions_back": 1}, "2026-03-29T01", 1),
        (HOURLY, {"days_back": 0}, "2026-03-29T00", 23),
        (MONTHLY, {"partitions_back": 1}, "2026-02", 1),
    ],
)
def test_a_saved_job_counts_back_in_its_grain(partitioning, back, first, count):
    schedule = Schedule(RunSpec("", "plan", EngineKind.DATABRICKS, partitioning=partitioning), **back)
    spec = Schedule.from_json(schedule.to_json()).spec_for("1", int(at("2026-03-29T01:05").timestamp() * 1000))
    assert (spec.partitions[0], len(spec.partitions), spec.as_of) == (first, count, "2026-03-29T01:05:00Z")


@pytest.mark.parametrize(
    ("schedule", "partition", "words"),
    [
        ("@hourly", "2026-03-04", "more often than once every day"),
        (timedelta(hours=6), "2026-03-04", "more often than once every day"),
        (CronDataIntervalTimetable("*/15 * * * *", timezone="UTC"), "2026-03-04T02", "more often than once every hour"),
        ("@daily", "2026-03", "more often than once every month"),
        ("@daily", "2026-03-04T00", "less often than once every hour"),
        ("0 2 * * 1-5", "2026-03-04", ""),
        ("@hourly", "2026-03-04T02", ""),
        (timedelta(days=1), "2026-03-04", ""),
        (None, "2026-03-04", ""),
    ],
)
def test_a_schedule_that_does_not_fit_the_grain_is_noticed(schedule, partition, words):
    warning = cadence_warning({"dag": new_dag(schedule=schedule, start_date=at(TICK))}, *periods_named(partition))
    assert (words in warning, bool(warning)) == (True, bool(words))


def test_a_dag_checks_its_data_interval_under_a_templated_filter(world):
    dag = new_dag(schedule=CronDataIntervalTimetable("@hourly", timezone="UTC"), start_date=at("2026-01-01"))
    rows = {"window": True, "where": {"customers": "signup_date <= '{{ ds }}'"}, "as_of": "{{ data_interval_end }}"}
    gated = world.gated(files=True, dag=dag, partitioned=False, **rows)
    run = world.airflow.run(gated, TICK, data_interval=(at(TICK), at(NEXT_TICK)))
    (spec,) = world.specs
    assert (run.xcom("dq.gate"), spec.as_of) == ([WINDOW], "2026-03-04T03:00:00Z")
    assert spec.where["customers"].text(["c"]) == "c <= '2026-03-04'"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"window": True, "partitioned": False}, "Use schedule=CronDataIntervalTimetable"),
        ({"window": (TICK, NEXT_TICK), "partition": "2026-03-04"}, "Both partition and window"),
        ({"partitioning": HOURLY, "partitioned": False}, "no partition is asked for"),
        ({"where": {"custmers": "id > 1"}}, "No schema is named 'custmers'"),
    ],
)
def test_a_bad_combination_starts_no_job(world, arguments, words):
    run = world.airflow.run(world.gated(files=True, retries=1, **arguments), TICK, data_interval=(at(TICK), at(TICK)))
    assert words in run.errors["dq.run"]
    assert (run.states["load"], run.tries("dq.run"), world.jobs()) == ("upstream_failed", 1, [])


def test_the_form_gives_a_grain_segments_and_a_filter(world):
    form = {
        "partition": "2026-03-04T02",
        "grain": "hour",
        "split_by": "tier=gold",
        "where": "customers=name <> '{{ ds }}'",
    }
    trigger(world, CUSTOMERS | form, publish=False, partitioning=Partitioning(timezone="Asia/Tokyo"))
    (spec,) = world.specs
    assert (spec.slices[0].period.start, spec.partitioning.segments) == ("2026-03-03T17:00:00Z", {"tier": ("gold",)})
    assert spec.where["customers"].text(["name"]) == "name <> '{{ ds }}'"


def test_the_command_line_checks_hours_by_segment_and_a_filtered_window(checker, tmp_path, capsys):
    moments = [at(TICK), at(TICK), at(NEXT_TICK)]
    pq.write_table(
        pa.table({"at": moments, "region": ["emea", "apac", "emea"], "v": [1, None, 3]}), tmp_path / "t.parquet"
    )
    checker.plan("- {name: t, properties: [{name: at, partitioned: true}, {name: v, required: true}]}")
    common = ["check", "--contract", str(tmp_path / "shop.yaml"), "--table", f"t={tmp_path}/t.parquet", "--format=json"]

    def check(*flags):
        code = main([*common, *flags])
        results = json.loads(capsys.readouterr().out)["results"]
        return code, [(each["partition"], each.get("segment"), each["verdict"]) for each in results]

    assert check("--grain=hour", "--from=2026-03-04T03", "--to=2026-03-04T03", "--split-by=region=apac") == (
        1,
        [("2026-03-04T03", {"region": "apac"}, "failed"), ("2026-03-04T03", {"region": "emea"}, "passed")],
    )
    assert check("--window", TICK, NEXT_TICK, "--where", "t=region = 'emea'") == (0, [(WINDOW, None, "passed")])
    assert main([*common, "--grain=hour"]) == main([*common, "--window", TICK, NEXT_TICK, "--partition=a"]) == 2


@pytest.mark.parametrize(
    ("zone", "partition", "verdict"),
    [
        ("UTC", "2026-03-04T00:00:00Z/2026-03-05T00:00:00Z", "broken"),
        ("America/New_York", "2026-03-04T00:00:00Z/2026-03-05T00:00:00Z", "failed"),
        ("America/Toronto", "2026-03-04T00:00:00Z/2026-03-05T00:00:00Z", "failed"),
        ("UTC", "2026-03-03", "failed"),
    ],
)
def test_a_window_is_not_looked_for_in_another_zone_than_its_columns(checker, zone, partition, verdict):
    at = (
        "{name: at, partitioned: true, logicalType: timestamp, logicalTypeOptions: {defaultTimezone: America/New_York}}"
    )
    plan = checker.plan(f"- {{name: t, properties: [{at}, {{name: v, required: true}}]}}")
    rows = {"at": [datetime(2026, 3, 3, 22), datetime(2026, 3, 4, 12)], "v": [None, 1]}
    (result,) = checker.run(
        plan, {"t": rows}, partitions=(partition,), partitioning=Partitioning(timezone=zone)
    ).results
    assert (result.verdict, "--timezone America/New_York" in result.reason) == (verdict, verdict == "broken")


def test_a_window_is_found_in_a_format_with_shorthands(checker):
    plan = checker.plan("- {name: t, properties: [{name: at, partitioned: true, required: true}]}")
    rows = {"at": [f"2026-03-03 14:{minute}:00" for minute in (14, 15, 29, 30)]}
    window = ("2026-03-03T14:15:00Z/2026-03-03T14:30:00Z",)
    (result,) = checker.run(plan, {"t": rows}, partitions=window, partitioning=Partitioning(format="%F %T")).results
    assert (result.verdict, result.rows) == ("passed", 2)


@pytest.mark.parametrize("zone", ["defaultTimezone: Asia/Tokyo", "logicalTypeOptions: {defaultTimezone: Asia/Tokyo}"])
@pytest.mark.parametrize(
    "rows",
    [{"at": [datetime(2026, 3, 4, 2)]}, {"at": [date(2026, 3, 4)], "hour": [2]}],
    ids=["a timestamp", "a day and an hour"],
)
def test_an_hour_is_not_looked_for_in_another_zone_however_that_is_declared(checker, zone, rows):
    columns = [f"{{name: {name}, partitioned: true, required: true, {zone * (name == 'at')}}}" for name in rows]
    plan = checker.plan(f"- {{name: t, properties: [{', '.join(columns)}]}}")

    def verdict(timezone):
        hourly = Partitioning(grain="hour", timezone=timezone)
        return checker.run(plan, {"t": rows}, partitions=("2026-03-04T02",), partitioning=hourly).results[0].verdict

    assert (verdict("UTC"), verdict("Asia/Tokyo")) == ("broken", "passed")
