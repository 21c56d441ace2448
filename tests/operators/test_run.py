"""The life of a job under faults: the verdict, how many jobs were started, and that none is left running.

Backfills and triggerer restarts are in the scheduler lane.
"""

import asyncio
import json
import os
import signal
import threading
import time
from datetime import timedelta
from pathlib import Path

import pytest
from airflow.sdk import task_group

from airflow_provider_ontos_dq import Databricks, DataQualityTaskGroup, Partitioning, SavedJob
from airflow_provider_ontos_dq.hooks.databricks import HookTransport
from airflow_provider_ontos_dq.triggers import DqxRunTrigger
from tests.doubles.databricks import Output, wait_until
from tests.environments import AIRFLOW_3_4
from tests.world import BAD_DAY, FILES, GOOD_DAY, Step, new_dag

both_ways = pytest.mark.parametrize("deferrable", [False, True], ids=["on the worker", "deferred"])


def loaded(run):
    return run.states["load"] == "success"


def waiting(world, **arguments):
    """A DAG run whose job is in flight, and stays so until it is released."""
    world.databricks.hold()
    return world.start(deferrable=True, **arguments).until("dq.run", "deferred")


@both_ways
def test_a_retry_after_a_broken_job_starts_a_new_one(world, deferrable):
    world.databricks.break_next_run()
    run = world.run(files=True, retries=1, deferrable=deferrable)
    assert (loaded(run), world.jobs()) == (True, ["FAILED", "SUCCESS"])


@both_ways
def test_a_broken_job_shows_its_error_is_published_and_closes_the_gate(world, deferrable):
    world.run()
    assert world.shown() == ["passed"]
    world.databricks.break_next_run("OutOfMemoryError: Java heap space")

    run = world.run(BAD_DAY, deferrable=deferrable, fail_on="never", on_bad_data="skip")
    assert "Java heap space" in run.errors["dq.run"]
    assert "clear dq.run" in run.errors["dq.run"]
    assert (run.state, run.states["load"], world.shown()) == ("failed", "upstream_failed", ["broken"])
    assert run.link("dq.run", "Databricks run").endswith(f"/runs/{world.databricks.runs[1].id}")


def test_a_retry_after_a_killed_worker_rejoins_the_job(world):
    run = waiting(world, files=True, retries=2)
    for _ in range(2):
        run.kill_worker("dq.run").until("dq.run", "deferred")
    world.databricks.release()
    assert (loaded(run.finish()), run.tries("dq.run"), world.jobs()) == (True, 3, ["SUCCESS"])


def test_a_clear_cancels_a_job_whose_record_the_store_refused_once(world):
    world.databricks.refuse("/job.json", 400)
    run = waiting(world, files=True).clear("dq.run").until("dq.run", "deferred")
    wait_until(lambda: world.databricks.runs[0].result)
    world.databricks.release()
    assert (loaded(run.finish()), world.jobs()) == (True, ["CANCELED", "SUCCESS"])


@pytest.mark.skipif(not AIRFLOW_3_4, reason="Loops came with Airflow 3.4.")
def test_a_retry_in_a_loop_does_not_take_the_job_of_the_pass_before(world):
    def fail_before_the_second_job(context):
        if (context["loop"].index, context["ti"].try_number) == (2, 1):
            world.findings[GOOD_DAY] = "failed"
            raise RuntimeError("The worker was lost.")

    @task_group
    def batch():
        gate = DataQualityTaskGroup(
            engine=Databricks(), store=world.volume, environment="prod", partitioned=True, **FILES
        )
        gate.run._pre_execute_hook = fail_before_the_second_job
        gate >> Step(task_id="load")

    with new_dag(retries=1) as dag:
        batch.loop(max_iterations=2)
    assert (world.airflow.run(dag, GOOD_DAY).state, world.jobs()) == ("failed", ["SUCCESS"] * 2)


def test_a_retry_takes_the_result_of_a_job_that_has_ended_without_deferring(world):
    run = waiting(world, files=True, retries=1).kill_worker("dq.run")
    world.databricks.release()
    assert world.jobs() == ["SUCCESS"]
    run.triggers.clear()
    assert (loaded(run.finish()), run.triggers, world.jobs()) == (True, {}, ["SUCCESS"])


def test_a_worker_killed_on_the_last_try_is_published_as_broken_and_its_job_cancelled(world):
    run = waiting(world).kill_worker("dq.run").finish()
    assert (loaded(run), world.shown(), world.jobs()) == (False, ["broken"], ["CANCELED"])


def test_clearing_the_run_task_or_the_group_checks_the_data_afresh(world):
    run = world.run(files=True, retries=2)
    assert loaded(run)
    world.findings[GOOD_DAY] = "failed"
    assert not loaded(run.clear("dq.run").finish())
    world.findings.clear()
    assert not loaded(run.clear("dq.gate").finish())
    assert loaded(run.clear("dq").finish())
    assert world.jobs() == ["SUCCESS"] * 3


def test_a_retry_after_a_clear_rejoins_the_new_job_and_not_the_old(world):
    run = world.run(files=True, retries=1, deferrable=True)
    world.findings[GOOD_DAY] = "failed"
    world.databricks.hold()
    run.clear("dq.run").until("dq.run", "deferred").kill_worker("dq.run").until("dq.run", "deferred")
    world.databricks.release()
    assert (loaded(run.finish()), world.jobs()) == (False, ["SUCCESS"] * 2)


def test_a_dag_run_that_is_deleted_and_made_again_checks_afresh(world):
    dag = world.gated(files=True, retries=1)
    assert loaded(world.airflow.run(dag))
    world.findings[GOOD_DAY] = "failed"
    assert not loaded(world.airflow.run(dag))


def test_a_lost_reply_to_submit_starts_no_second_job(world):
    world.databricks.lose_reply("runs/submit")
    assert (loaded(world.run(files=True)), world.jobs()) == (True, ["SUCCESS"])


def test_a_job_that_cannot_be_recorded_is_still_followed(world):
    original = world.databricks.jobs.runs_submit

    def submit_then_refuse_writes(arguments):
        if not world.databricks.runs:
            world.databricks.refuse("PUT /api/2.0/fs/files", 400, times=2)
        return original(arguments)

    world.databricks.jobs.runs_submit = submit_then_refuse_writes
    assert (loaded(world.run(files=True)), world.jobs()) == (True, ["SUCCESS"])


def test_a_retry_does_not_reuse_a_job_that_ended_just_as_it_was_cancelled(world):
    """Airflow 2 clears a running task by stopping it and retrying it."""
    run = waiting(world, files=True, retries=1)
    world.databricks.release()
    assert world.jobs() == ["SUCCESS"]
    world.findings[GOOD_DAY] = "failed"
    asyncio.run(run.kill_worker("dq.run").triggers["dq.run"].on_kill())
    assert (loaded(run.finish()), world.jobs()) == (False, ["SUCCESS"] * 2)


def test_ten_years_are_one_job_and_only_the_gate_spells_their_days_out(world):
    days = ("2016-01-01", "2026-02-16")
    run = world.run(files=True, partition_range=days, per_partition=True, deferrable=True)
    assert (len(run.xcom("dq.gate")), run.xcom("dq.gate", "summary")["blocked"]) == (3699, [BAD_DAY])
    assert [name for name, value in run.xcoms().items() if len(json.dumps(value)) > 2000] == [
        ("dq.gate", "return_value")
    ]
    assert len(json.dumps(run.triggers["dq.run"].serialize())) < 2000
    assert (loaded(run), world.jobs()) == (True, ["SUCCESS"])


@both_ways
def test_polling_outlasts_throttling_and_outages(world, deferrable):
    world.databricks.refuse("runs/get", 429, times=1, retry_after=0)
    world.databricks.refuse("runs/get", 503, times=3)
    assert (loaded(world.run(files=True, deferrable=deferrable)), world.jobs()) == (True, ["SUCCESS"])


def test_polling_outlasts_an_expired_token(world, monkeypatch):
    report = world.databricks.compute

    def expire_token(task):
        monkeypatch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", world.databricks.connection.replace('-0"', '-00"'))
        world.databricks.rotate_token()
        return report(task)

    world.databricks.compute = expire_token
    assert (loaded(world.run(files=True)), world.jobs()) == (True, ["SUCCESS"])


def test_a_job_that_may_not_be_polled_is_cancelled_on_the_last_try(world):
    world.databricks.hold()
    world.databricks.refuse("runs/get", 403, times=1000)
    run = world.run(files=True, retries=1)
    assert "HTTP 403" in run.errors["dq.run"]
    assert (loaded(run), world.jobs()) == (False, ["CANCELED"])


def test_an_unknown_state_never_passes(world):
    world.databricks.hold("HIBERNATING")
    run = world.run(files=True, engine=Databricks(timeout=1, queue_timeout=0))
    assert "The job broke" in run.errors["dq.run"]
    assert (loaded(run), len(world.jobs())) == (False, 1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.unlink(),
        lambda path: path.write_text(path.read_text()[:200]),
        lambda path: path.write_text(path.read_text().replace(path.parent.name, "another-run")),
    ],
    ids=["missing", "cut off", "foreign"],
)
def test_an_unsound_report_closes_the_gate(world, spoil):
    report = world.databricks.compute

    def report_badly(task):
        report(task)
        spoil(Path(task.arguments[0]).with_name("report.json"))
        return Output()

    world.databricks.compute = report_badly
    run = world.run(files=True, fail_on="never")
    assert "its report cannot be used" in run.errors["dq.run"]
    assert (loaded(run), world.jobs()) == (False, ["SUCCESS"])


@both_ways
def test_a_task_that_times_out_cancels_its_job(world, deferrable):
    world.databricks.hold()
    dag = world.gated(deferrable=deferrable)
    run = world.airflow.start(dag).until("dq.compile", "success")
    # On a slow machine the time can run out before a job is followed, so it grows until one was.
    for seconds in (1.5, 6, 24):
        dag.get_task("dq.run").execution_timeout = timedelta(seconds=seconds)
        if "job" in (run.finish().xcom("dq.run") or {}):
            break
        run.clear("dq.run")
    assert (loaded(run), world.shown()) == (False, ["broken"])
    assert wait_until(lambda: world.databricks.runs[-1].result) == "CANCELED"


@pytest.mark.parametrize("moment", ["runs_submit", "runs_get"])
def test_stopping_a_task_on_the_worker_cancels_its_job(world, moment, monkeypatch):
    """Airflow stops a task that is failed or cleared with SIGTERM, whose handler the task runner has installed."""

    serve, calls = getattr(world.databricks.jobs, moment), []
    send, channel = HookTransport.send, threading.Lock()

    def send_under_a_lock(*arguments):
        """Reading a connection takes the lock of Airflow's channel, which the interrupted code may hold."""
        assert channel.acquire(timeout=30), "The signal handler waits for the code that it has interrupted"
        try:
            return send(*arguments)
        finally:
            channel.release()

    monkeypatch.setattr(HookTransport, "send", send_under_a_lock)

    def stop_then_serve(arguments):
        calls.append(arguments)
        if len(calls) == (1 if moment == "runs_submit" else 3):
            os.kill(os.getpid(), signal.SIGTERM)
        return serve(arguments)

    world.databricks.hold()
    setattr(world.databricks.jobs, moment, stop_then_serve)
    assert (loaded(world.run(files=True)), world.jobs()) == (False, ["CANCELED"])


def test_failing_a_deferred_task_cancels_its_job(world):
    run = waiting(world)
    assert run.link("dq.run", "Databricks run").endswith(f"/runs/{world.databricks.runs[0].id}")
    asyncio.run(run.mark("dq.run", "failed").triggers["dq.run"].on_kill())
    assert (loaded(run.finish()), world.jobs(), world.shown()) == (False, ["CANCELED"], ["broken"])


def test_a_clear_that_sends_no_signal_still_cancels_the_old_job(world):
    run = waiting(world, files=True)
    run.clear("dq.run").until("dq.run", "deferred")
    wait_until(lambda: world.databricks.runs[0].result)
    world.databricks.release()
    assert (loaded(run.finish()), world.jobs()) == (True, ["CANCELED", "SUCCESS"])


@pytest.mark.parametrize("error", ["Trigger timeout", "Trigger failure"])
def test_a_trigger_that_airflow_gives_up_on_has_its_job_cancelled(world, error):
    run = waiting(world, files=True).resume("dq.run", error=error).finish()
    assert (loaded(run), world.jobs()) == (False, ["CANCELED"])


def test_a_job_that_cannot_be_started_is_published_as_broken(world):
    run = world.run(engine=Databricks(job_id=404), retries=2)
    assert "There is no Databricks job 404" in run.errors["dq.run"]
    assert (loaded(run), run.tries("dq.run"), world.shown()) == (False, 1, ["broken"])


def test_templates_in_an_engine_are_rendered_once_and_stay_out_of_xcom(world):
    engine = Databricks(job=SavedJob(name="{{ params.name }}", tags={"secret": "{{ params.secret }}"}))
    dag = new_dag(params={"name": "{{ 6 * 7 }}", "secret": "hunter2"})
    run = world.airflow.run(world.gated(dag=dag, files=True, engine=engine)).clear("dq").finish()
    assert loaded(run)
    assert [job["settings"]["name"] for job in world.databricks.jobs.saved.values()] == ["{{ 6 * 7 }}"]
    assert engine.job.name == "{{ params.name }}"
    assert "hunter2" not in str(run.xcoms())
    assert world.databricks.token not in str(run.xcoms())


def test_a_partition_from_xcom_stays_text(world):
    with new_dag(params={"text": "{{ 6 * 7 }}.yaml"}) as dag:
        name = Step(task_id="name", value="{{ params.text }}").output
        group = world.group(files=True, partition=name, partitioning=Partitioning(("tier",)))
        Step.partial(task_id="load").expand(value=group.partitions)
    assert world.airflow.run(dag).xcom("load[0]") == "{{ 6 * 7 }}.yaml"


def test_a_trigger_does_not_fire_at_once_for_a_job_that_has_ended(world):
    """Airflow's scheduler would fail the task, had it not yet seen the end of the process that deferred it."""
    trigger = DqxRunTrigger(world.run(files=True).xcom("dq.run"), poll_interval=1)

    async def first_event():
        started = time.monotonic()
        event = await anext(trigger.run())
        return event.payload["state"]["phase"], time.monotonic() - started > 0.99

    assert asyncio.run(first_event()) == ("succeeded", True)
