"""Which partition each kind of DAG run checks."""

from datetime import date, datetime

import pytest
from airflow.sdk import Asset, CronDataIntervalTimetable, CronPartitionTimetable, PartitionedAssetTimetable

from airflow_provider_ontos_dq import Partitioning
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.tasks.partitions import partitions_of_run
from airflow_provider_ontos_dq.workflow.row_choice import listed_partitions, partitions_between, valid_partitioning
from tests.in_process import at
from tests.world import Step, new_dag

TICK = "2026-03-04T02:00"
KINDS = {
    "cron": ("0 2 * * *", TICK, {"run_type": "scheduled", "run_id": "scheduled__1"}, "2026-03-04"),
    "data interval": (
        CronDataIntervalTimetable("0 2 * * *", timezone="UTC"),
        TICK,
        {"run_type": "backfill", "run_id": "backfill__1", "data_interval": (at(TICK), at("2026-03-05T02:00"))},
        "2026-03-04",
    ),
    "partitioned": (
        CronPartitionTimetable("0 2 * * *", timezone="UTC"),
        None,
        {"partition_key": "2026-03-03T02:00:00"},
        "2026-03-03",
    ),
    "partitioned asset": (PartitionedAssetTimetable(assets=Asset("regions")), None, {"partition_key": "emea"}, "emea"),
}


def checked(world):
    return [spec.partitions for spec in world.specs]


@pytest.mark.parametrize(("schedule", "day", "fields", "expected"), KINDS.values(), ids=KINDS)
def test_a_run_checks_its_own_partition(world, schedule, day, fields, expected):
    partitioning = Partitioning(columns=("tier",) if expected == "emea" else ())
    dag = world.gated(
        files=True, dag=new_dag(schedule=schedule, start_date=at("2026-01-01")), partitioning=partitioning
    )
    run = world.airflow.run(dag, day, **fields)
    assert checked(world) == [(expected,)]
    assert run.xcom("dq.gate") == [expected]


@pytest.mark.parametrize(
    ("schedule", "fields"),
    [(None, {}), ([Asset("landed")], {"run_type": "asset_triggered", "run_id": "asset_triggered__1"})],
    ids=["manual", "asset"],
)
def test_a_run_without_a_date_checks_nothing(world, schedule, fields):
    run = world.airflow.run(world.gated(files=True, dag=new_dag(retries=2, schedule=schedule)), None, **fields)
    assert "neither a partition key nor a logical date" in run.errors["dq.run"]
    assert (run.states["load"], run.tries("dq.run"), world.jobs()) == ("upstream_failed", 1, [])


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"partition": "{{ macros.ds_add(ds, -1) }}"}, ("2026-03-03",)),
        ({"partition": "{{ none }}"}, ("2026-03-04",)),
        ({"partitioning": Partitioning(timezone="America/New_York")}, ("2026-03-03",)),
        ({"partitioned": False}, ()),
    ],
    ids=["explicit", "empty falls back", "time zone", "whole table"],
)
def test_the_arguments_choose(world, arguments, expected):
    assert world.run(TICK, files=True, **arguments).states["load"] == "success"
    assert checked(world) == [expected]


def test_an_xcom_that_is_missing_does_not_mean_the_whole_table(world):
    with new_dag() as dag:
        day = Step(task_id="day", value=None).output
        world.group(files=True, partitioned=False, partition=day) >> Step(task_id="load")
    run = world.airflow.run(dag)
    assert "came out empty" in run.errors["dq.run"]
    assert (run.states["load"], world.jobs()) == ("upstream_failed", [])


@pytest.mark.parametrize(
    ("value", "expected"),
    [(" ", ()), ([], ()), (0, ("0",)), (date(2026, 1, 2), ("2026-01-02",)), (["b", "a", "b"], ("b", "a"))],
)
def test_listed_partitions(value, expected):
    assert listed_partitions(value) == expected


def test_a_partition_key_outranks_the_logical_date():
    assert partitions_of_run({"partition_key": "2026-03-01", "logical_date": at(TICK)}, Partitioning()) == (
        "2026-03-01",
    )


def test_a_range_includes_both_ends():
    assert partitions_between(("2024-02-28", date(2024, 3, 1))) == ("2024-02-28", "2024-02-29", "2024-03-01")
    assert partitions_between(("None", "")) == ()


@pytest.mark.parametrize(
    ("read", "value", "message"),
    [
        (listed_partitions, ["a", None], "None is not a partition"),
        (listed_partitions, datetime(2026, 1, 2), "is not a partition"),
        (listed_partitions, {"day": 1}, "is not a partition"),
        (listed_partitions, range(10**9), "more than the limit of 9,000"),
        (partitions_between, "2026-01-02", "as a pair"),
        (partitions_between, ("2026-01-02", ""), "Give two dates"),
        (partitions_between, ("2026-01-02", "2026-01-01"), "Swap the two"),
        (partitions_between, ("0002-01-01", "9999-01-01"), "more than the limit of 9,000"),
        (valid_partitioning, Partitioning(timezone="Mars/Olympus"), "time zone"),
    ],
)
def test_bad_values_are_refused(read, value, message):
    with pytest.raises(InputError, match=message):
        read(value)
