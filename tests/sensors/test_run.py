"""The sensor in its three modes."""

import pytest

from airflow_provider_ontos_dq import Databricks
from airflow_provider_ontos_dq.operators import (
    DqGateOperator,
    DqxRunOperator,
    OntosPublishOperator,
    ShaclCompileOperator,
)
from airflow_provider_ontos_dq.sensors import DqxRunSensor
from tests.doubles.databricks import wait_until
from tests.world import BAD_DAY, GOOD_DAY, Step, new_dag

every_mode = pytest.mark.parametrize(
    "mode", [{}, {"mode": "reschedule"}, {"deferrable": True}], ids=["poke", "reschedule", "deferred"]
)


def start(world, day=GOOD_DAY, **sensor):
    with new_dag(retries=1) as dag:
        source = {"ontos_conn_id": "ontos", "contracts": "Customers", "environment": "prod"}
        plan = ShaclCompileOperator(task_id="compile", store=world.volume, **source).output
        job = DqxRunOperator(task_id="run", plan=plan, engine=Databricks(), partitioned=True, wait=False).output
        result = DqxRunSensor(task_id="wait", run=job, poke_interval=0.1, **sensor).output
        publish = OntosPublishOperator(task_id="publish", run=result, ontos_conn_id="ontos", trigger_rule="all_done")
        publish >> DqGateOperator(task_id="gate", run=result, plan=plan) >> Step(task_id="load")
    return world.airflow.start(dag, day)


@every_mode
def test_the_run_task_returns_at_once_and_the_sensor_brings_the_verdict(world, mode):
    world.databricks.hold()
    run = start(world, BAD_DAY, **mode).until("run", "success")
    if mode:
        run.until("wait", "deferred" if "deferrable" in mode else "up_for_reschedule")
    assert world.databricks.jobs_running == 1
    world.databricks.release()

    run.finish()
    assert (run.states["wait"], run.states["load"], world.shown()) == ("success", "upstream_failed", ["failed"])
    assert "clear run with its downstream tasks" in run.errors["gate"]
    assert run.link("wait", "Databricks run") == run.link("run", "Databricks run") != ""
    assert world.jobs() == ["SUCCESS"]


@every_mode
def test_a_broken_job_fails_the_sensor_with_its_own_error_and_no_retry(world, mode):
    world.databricks.break_next_run("PermissionError: no SELECT on main.sales.customers")
    world.databricks.hold()
    run = start(world, **mode).until(*(("wait", "deferred") if "deferrable" in mode else ("run", "success")))
    world.databricks.release()
    run.finish()
    assert "no SELECT on main.sales.customers" in run.errors["wait"]
    assert "clear run" in run.errors["wait"]
    assert (run.state, run.tries("wait"), world.shown()) == ("failed", 1, ["broken"])


@every_mode
def test_a_sensor_that_times_out_cancels_the_job(world, mode):
    world.databricks.hold()
    run = start(world, timeout=0.3, **mode).finish()
    assert (run.states["wait"], run.tries("wait"), run.states["load"]) == ("failed", 1, "upstream_failed")
    assert (world.jobs(), world.shown()) == (["CANCELED"], ["broken"])


@pytest.mark.parametrize("mode", [{}, {"deferrable": True}], ids=["poke", "deferred"])
def test_soft_fail_skips_the_load_and_cancels_the_job(world, mode):
    world.databricks.hold()
    run = start(world, timeout=0.3, soft_fail=True, **mode).finish()
    assert (run.states["load"], world.jobs(), world.shown()) == ("skipped", ["CANCELED"], ["broken"])


def test_a_job_that_has_ended_is_not_waited_for_in_the_triggerer(world):
    run = start(world, deferrable=True).until("run", "success")
    assert world.jobs() == ["SUCCESS"]
    assert (run.finish().states["load"], run.triggers) == ("success", {})


def test_clearing_the_run_task_under_a_rescheduled_sensor_replaces_the_job(world):
    world.databricks.hold()
    run = start(world, mode="reschedule").until("wait", "up_for_reschedule")
    run.clear("run").until("run", "success")
    wait_until(lambda: world.databricks.runs[0].result)
    world.databricks.release()
    assert (run.finish().states["load"], world.jobs()) == ("success", ["CANCELED", "SUCCESS"])


def test_a_sensor_that_is_failed_between_two_pokes_has_its_job_cancelled_by_the_publisher(world):
    world.databricks.hold()
    run = start(world, mode="reschedule").until("wait", "up_for_reschedule").mark("wait", "failed").finish()
    assert (run.state, world.jobs(), world.shown()) == ("failed", ["CANCELED"], ["broken"])


def test_a_job_that_cannot_be_started_is_published_although_the_sensor_never_runs(world):
    world.databricks.refuse("runs/submit", 400, times=2)
    run = start(world).finish()
    assert (run.states["wait"], run.state, world.jobs(), world.shown()) == ("upstream_failed", "failed", [], ["broken"])
