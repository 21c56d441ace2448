import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta

import pytest

from airflow_provider_ontos_dq.backends.base import JobHandle, JobState, Phase
from airflow_provider_ontos_dq.backends.databricks import _read_state
from airflow_provider_ontos_dq.backends.engines import SavedJob
from airflow_provider_ontos_dq.errors import InputError, NotStored, ServiceError
from airflow_provider_ontos_dq.model.verdicts import Verdict
from tests.backends.sample import BAD_DAY, GOOD_DAY, report_green, report_nothing, spec
from tests.doubles.databricks import wait_until


def finish(backend, handle):
    return backend.collect(handle, backend.wait(handle))


def test_another_process_follows_the_job_from_its_json_handle(double, new_backend):
    started = new_backend().start(spec(partitions=(GOOD_DAY,)))
    handle = JobHandle.from_json(json.loads(json.dumps(started.to_json())))
    state = JobState.from_json(json.loads(json.dumps(new_backend().wait(handle).to_json())))
    report = new_backend().collect(handle, state)

    assert handle == started
    assert state.url == handle.url == f"{double.url}/jobs/{double.runs[0].id + 2}/runs/{double.runs[0].id}"
    assert report.partition_verdicts == {GOOD_DAY: Verdict.PASSED}
    assert new_backend().store.load_report(report.run) == report


@pytest.mark.parametrize(
    "partitions",
    [(), ("2024-02-28", "2024-02-29"), ("2026-01-01", "2026-01-03"), ("20260101", "20260102"), ("9999-12-31", "emea")],
)
def test_a_handle_keeps_its_partitions_whether_or_not_they_are_a_range(partitions):
    handle = JobHandle("run", "1", "plan", partitions, 0.0)
    assert JobHandle.from_json(json.loads(json.dumps(handle.to_json()))) == handle


@pytest.mark.parametrize("compute", [{}, {"new_cluster": {"num_workers": 1}}, {"existing_cluster_id": "0101-abc"}])
def test_any_compute_gets_the_wheel_the_pinned_dqx_and_a_timeout(double, new_backend, compute):
    tasks = []
    double.compute = lambda task: tasks.append(task) or report_green(task)
    backend = new_backend(timeout=timedelta(minutes=5), options={"budget_policy_id": "dq"}, **compute)

    assert finish(backend, backend.start(spec())).verdict is Verdict.PASSED
    (wheel,) = double.local_path(f"{double.volume}/runner").iterdir()
    assert tasks[0].libraries == [str(wheel), "databricks-labs-dqx==0.17.0"]
    assert tasks[0].serverless == (not compute)
    settings = double.runs[0].settings
    assert compute.items() <= settings["tasks"][0].items()
    assert (settings["timeout_seconds"], settings["budget_policy_id"]) == (300, "dq")


def test_the_wheel_is_uploaded_once(double, new_backend):
    for key in ("one", "two"):
        new_backend().start(spec(key))
    double.requests.clear()
    new_backend().start(spec("three"))
    assert double.jobs_started == 3
    assert not [path for method, path in double.requests if method == "PUT" and path.endswith(".whl")]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"timeout": 0}, "timeout is 0"),
        ({"timeout": None}, "timeout is None"),
        ({"timeout": float("inf")}, "timeout is inf"),
        ({"new_cluster": {}, "existing_cluster_id": "a"}, "both new_cluster and existing_cluster_id"),
        ({"options": {"timeout_seconds": 0}}, "may not set timeout_seconds"),
        ({"job_id": "nightly"}, "Give the job's number"),
        ({"job_id": 1, "existing_cluster_id": "a"}, "the job has its own settings"),
        ({"job": "nightly"}, r"Give SavedJob\(name"),
        ({"job": SavedJob(name="a", schedule="0 3 * * *")}, "not a Quartz expression"),
        ({"job": SavedJob(name="a", timezone="Mars/Olympus")}, "not a time zone"),
        ({"job": SavedJob(name="a", days_back=-1)}, "days_back"),
        ({"job": SavedJob(name="a", max_concurrent_runs=0)}, "from 1 to 1000"),
    ],
)
def test_unusable_settings_are_refused(new_backend, settings, message):
    with pytest.raises(InputError, match=message):
        new_backend(**settings)


def test_no_job_is_started_without_its_plan(double, new_backend):
    with pytest.raises(NotStored, match="plans/absent/plan"):
        new_backend().start(replace(spec(), plan="absent"))
    assert double.jobs_started == 0


@pytest.mark.parametrize("settings", [{}, {"job": SavedJob(name="checks")}], ids=["one-off", "saved"])
class TestOneJobForEachKey:
    def test_a_retry_rejoins_the_run_in_flight_and_reuses_its_success(self, double, new_backend, settings):
        double.hold()
        first = new_backend(**settings).start(spec())
        assert new_backend(**settings).start(spec()) == first
        double.release()
        new_backend().wait(first)
        assert new_backend(**settings).start(spec()) == first
        assert double.jobs_started == 1

    def test_a_lost_reply_starts_no_second_job(self, double, new_backend, settings):
        double.lose_reply("run-now" if settings else "runs/submit", times=2)
        backend = new_backend(**settings)
        assert finish(backend, backend.start(spec())).verdict is Verdict.PASSED
        assert double.jobs_started == 1

    def test_a_worker_that_died_before_recording_its_job_is_followed_by_no_second(self, double, new_backend, settings):
        double.lose_reply("run-now" if settings else "runs/submit", times=4)
        with pytest.raises(ServiceError, match="did not answer"):
            new_backend(**settings).start(spec())
        double.wait_until_idle()
        backend = new_backend(**settings)
        assert finish(backend, backend.start(spec())).verdict is Verdict.PASSED
        assert double.jobs_started == 1

    def test_each_retry_after_a_broken_job_starts_exactly_one_more(self, double, new_backend, settings):
        double.break_next_run()
        double.break_next_run(None, life_cycle="SKIPPED", result=None)
        backend = new_backend(**settings)
        verdicts = [finish(backend, backend.start(spec())).verdict for _ in range(4)]
        assert verdicts == [Verdict.BROKEN, Verdict.BROKEN, Verdict.PASSED, Verdict.PASSED]
        assert (double.jobs_started, double.jobs_running) == (3, 0)

    def test_concurrent_runs_share_a_job_only_when_they_share_a_key(self, double, new_backend, settings):
        specs = [spec(f"backfill/{day % 4}", partitions=(f"2026-01-0{day % 4 + 1}",)) for day in range(8)]

        def run(asked):
            backend = new_backend(**settings)
            return finish(backend, backend.start(asked))

        with ThreadPoolExecutor(8) as pool:
            reports = list(pool.map(run, specs))
        assert [report.partition_verdicts for report in reports] == [{s.partitions[0]: Verdict.PASSED} for s in specs]
        assert (double.jobs_started, double.jobs_running) == (4, 0)
        assert len(double.jobs.saved) == len(settings)


def test_another_key_or_question_is_another_job(double, new_backend):
    specs = [spec("a/b"), spec("a.b"), spec("A/B"), spec("../é" * 200), spec("a/b", partitions=(BAD_DAY,))]
    runs = {new_backend().start(asked).run for asked in specs}
    assert runs == set(new_backend().store.names("runs"))
    assert len(runs) == double.jobs_started == 5


def test_a_retry_during_an_outage_of_polling_starts_no_second_job(double, new_backend):
    first = new_backend().start(spec())
    double.refuse("runs/get", 503, times=100)
    assert new_backend().start(spec()) == first
    assert double.jobs_started == 1


def test_a_retry_after_a_success_without_a_report_starts_a_new_job(double, new_backend):
    backend = new_backend()
    double.compute = report_nothing
    assert "There is no file" in finish(backend, backend.start(spec())).error
    double.compute = report_green
    assert finish(backend, backend.start(spec())).verdict is Verdict.PASSED
    assert double.jobs_started == 2


def test_a_deleted_run_is_broken_and_is_replaced(double, new_backend):
    backend = new_backend()
    handle = backend.start(spec())
    double.wait_until_idle()
    double.runs.clear()
    backend.cancel(handle)
    assert "no longer exists" in finish(backend, handle).error
    assert finish(backend, backend.start(spec())).verdict is Verdict.PASSED


def test_cancelling_returns_at_once_and_a_retry_does_not_rejoin_the_dying_job(double, new_backend):
    double.hold()
    double.jobs.cancel_delay = 3600
    backend = new_backend()
    first = backend.start(spec())
    backend.cancel(first)
    assert not backend.poll(first).done
    second = backend.start(spec())
    assert second.id != first.id

    double.jobs.cancel_delay = 0
    backend.cancel(first)
    assert "CANCELED" in finish(backend, first).error
    double.release()
    assert finish(backend, second).verdict is Verdict.PASSED
    assert (double.jobs_started, double.jobs_running) == (2, 0)


def test_the_jobs_own_timeout_ends_it_when_nobody_watches(double, new_backend):
    double.hold()
    handle = new_backend(timeout=1).start(spec())
    double.wait_until_idle()
    assert "TIMEDOUT" in finish(new_backend(), handle).error


@pytest.mark.parametrize(("held_in", "phase"), [("QUEUED", Phase.PENDING), ("HIBERNATING", Phase.UNKNOWN)])
def test_a_job_that_never_ends_is_cancelled_at_the_deadline(double, new_backend, held_in, phase):
    double.hold(held_in)
    backend = new_backend()
    handle = backend.start(spec())
    wait_until(lambda: backend.poll(handle).detail == held_in)
    assert backend.poll(handle).phase is phase

    report = finish(backend, replace(handle, deadline=0))
    assert report.verdict is Verdict.BROKEN
    assert held_in in report.error
    double.wait_until_idle()
    assert double.runs[0].result == "CANCELED"


def test_the_deadline_ends_the_wait_even_when_databricks_is_down(double, new_backend):
    handle = new_backend().start(spec())
    double.refuse("/api/", 503, times=100)
    state = new_backend().wait(replace(handle, deadline=0))
    assert state.phase is Phase.BROKEN
    assert "could not be cancelled" in state.error


@pytest.mark.parametrize("status", [429, 500, 503])
def test_polling_outlasts_more_failures_than_one_call_retries(double, new_backend, status):
    backend = new_backend()
    handle = backend.start(spec())
    double.refuse("runs/get", status, times=10)
    assert backend.poll(handle).phase is Phase.UNKNOWN
    assert finish(backend, handle).verdict is Verdict.PASSED


def test_polling_outlasts_an_expired_token_and_reports_a_lasting_refusal(double, new_backend, monkeypatch):
    backend = new_backend()
    handle = backend.start(spec())
    double.rotate_token()
    with pytest.raises(ServiceError, match=r"HTTP 403.*Invalid access token.*credentials") as refusal:
        backend.poll(handle)
    assert "dapi" not in str(refusal.value)
    monkeypatch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", double.connection)
    assert finish(backend, handle).verdict is Verdict.PASSED


@pytest.mark.parametrize("life_cycle", ["TERMINATED", "INTERNAL_ERROR"])
def test_a_broken_job_shows_its_own_error(double, new_backend, life_cycle):
    double.break_next_run("\x1b[0;31mOutOfMemoryError\x1b[0m: Java heap space", life_cycle=life_cycle)
    backend = new_backend()
    handle = backend.start(spec(partitions=(GOOD_DAY, BAD_DAY)))
    state = backend.wait(handle)
    report = backend.collect(handle, state)

    assert state.error.endswith("OutOfMemoryError: Java heap space")
    assert state.trace.startswith("Traceback")
    assert report.error == state.error
    assert report.partition_verdicts == {GOOD_DAY: Verdict.BROKEN, BAD_DAY: Verdict.BROKEN}
    assert backend.collect(handle, state) == backend.store.load_report(report.run) == report


def test_a_job_whose_output_cannot_be_read_shows_the_runs_message(double, new_backend):
    double.break_next_run(message="Cluster 0101-abc does not exist")
    double.refuse("get-output", 500, times=100)
    backend = new_backend()
    assert "Cluster 0101-abc does not exist" in backend.wait(backend.start(spec())).error


def test_a_green_report_does_not_redeem_a_job_that_broke(double, new_backend):
    double.compute = lambda task: replace(report_green(task), error="Killed while writing the quarantine")
    backend = new_backend()
    report = finish(backend, backend.start(spec()))
    assert backend.store.load_report(report.run).verdict is Verdict.BROKEN


def test_a_report_older_than_its_job_is_not_accepted(double, new_backend):
    backend = new_backend()
    handle = backend.start(spec())
    double.wait_until_idle()
    double.runs[0].start_time += 3_600_000
    assert "is stale" in finish(backend, handle).error


def states(life_cycle=None, result=None, status=None, code=None):
    return {
        "state": {"life_cycle_state": life_cycle, "result_state": result},
        "status": {"state": status, "termination_details": {"code": code}},
    }


@pytest.mark.parametrize(
    ("run", "phase"),
    [
        (states("TERMINATED", "SUCCESS", "TERMINATED", "SUCCESS"), Phase.SUCCEEDED),
        (states("TERMINATED", "SUCCESS"), Phase.SUCCEEDED),
        (states(status="TERMINATED", code="SUCCESS"), Phase.SUCCEEDED),
        (states("TERMINATED"), Phase.BROKEN),
        (states("TERMINATED", "SUCCESS_WITH_FAILURES"), Phase.BROKEN),
        (states("TERMINATED", "SPLENDID"), Phase.BROKEN),
        (states("TERMINATED", "SUCCESS", "TERMINATED", "CLUSTER_ERROR"), Phase.BROKEN),
        (states("INTERNAL_ERROR", "SUCCESS"), Phase.BROKEN),
        (states("TERMINATED", "SUCCESS", "TERMINATING"), Phase.RUNNING),
        (states("NOVEL", None, "RUNNING"), Phase.RUNNING),
        (states("WAITING_FOR_RETRY", None, "WAITING"), Phase.PENDING),
        (states("NOVEL", "SUCCESS"), Phase.UNKNOWN),
        ({}, Phase.UNKNOWN),
    ],
)
def test_only_a_plain_success_passes(run, phase):
    assert _read_state(run)[0] is phase
