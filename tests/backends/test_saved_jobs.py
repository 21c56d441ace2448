from datetime import datetime, timedelta, timezone

import pytest
from deltalake import DeltaTable

from airflow_provider_ontos_dq.backends.engines import SavedJob
from airflow_provider_ontos_dq.backends.job_settings import MANAGED_TAG
from airflow_provider_ontos_dq.errors import InputError
from airflow_provider_ontos_dq.model.verdicts import Verdict
from tests.backends.sample import BAD_DAY, GOOD_DAY, report_nothing, spec, violations, write_customers
from tests.doubles.databricks import on_jvm, on_sail

DAILY = "0 0 3 * * ?"
VIEWERS = {"group_name": "stewards", "permission_level": "CAN_VIEW"}


def run(backend, asked):
    handle = backend.start(asked)
    return backend.collect(handle, backend.wait(handle, interval=0.2))


def users_job(double, new_backend, **changes):
    """A copy of a job that the provider saved, which a user has taken over."""
    original = new_backend(job=SavedJob(name="original")).save_job(spec())
    settings = {**double.jobs.saved.pop(original)["settings"], "name": "Mine", "tags": {}, **changes}
    return double.jobs.create(settings)["job_id"]


def test_a_job_is_created_then_updated_in_place(double, new_backend):
    first = SavedJob(name="checks", schedule=DAILY, timezone="Asia/Tokyo", tags={"team": "a"}, permissions=[VIEWERS])
    assert run(new_backend(job=first), spec("one")).verdict is Verdict.PASSED
    (job,) = double.jobs.saved.values()
    assert job["settings"]["tags"] == {"team": "a", MANAGED_TAG: "true"}
    assert job["settings"]["schedule"] == {
        "quartz_cron_expression": DAILY,
        "timezone_id": "Asia/Tokyo",
        "pause_status": "UNPAUSED",
    }
    assert job["permissions"] == [VIEWERS]

    assert run(new_backend(job=SavedJob(name="checks"), timeout=60), spec("two")).verdict is Verdict.PASSED
    assert [run.job_id for run in double.runs] == [job["job_id"]] * 2
    assert "schedule" not in job["settings"]
    assert job["settings"]["timeout_seconds"] == 60


def test_a_paused_schedule_stays_paused(double, new_backend):
    backend = new_backend(job=SavedJob(name="checks", schedule=DAILY))
    job = double.jobs.saved[backend.save_job(spec())]
    job["settings"]["schedule"]["pause_status"] = "PAUSED"
    backend.save_job(spec())
    assert job["settings"]["schedule"]["pause_status"] == "PAUSED"


def test_a_lost_reply_creates_no_second_job(double, new_backend):
    double.lose_reply("jobs/create")
    job_id = new_backend(job=SavedJob(name="checks")).save_job(spec())
    assert list(double.jobs.saved) == [job_id]


@pytest.mark.parametrize("can_delete", [True, False])
def test_the_loser_of_a_race_to_create_leaves_no_second_schedule(double, new_backend, monkeypatch, can_delete):
    create, rivals = double.jobs.create, []

    def create_after_a_rival(settings):
        rivals.append(create(settings)["job_id"])
        return create(settings)

    monkeypatch.setattr(double.jobs, "create", create_after_a_rival)
    double.refuse("jobs/delete", 400, times=0 if can_delete else 1)
    assert [new_backend(job=SavedJob(name="checks", schedule=DAILY)).save_job(spec())] == rivals
    assert [job_id for job_id, job in double.jobs.saved.items() if "schedule" in job["settings"]] == rivals
    assert len(double.jobs.saved) == (1 if can_delete else 2)


def test_a_strangers_job_is_not_overwritten(double, new_backend):
    job_id = users_job(double, new_backend)
    with pytest.raises(InputError, match=f"'Mine' \\({job_id}\\).*left as it is"):
        new_backend(job=SavedJob(name="Mine")).start(spec())
    assert new_backend(job=SavedJob(name="mine")).save_job(spec()) != job_id
    assert double.jobs.saved[job_id]["settings"]["tags"] == {}


def test_a_users_job_is_run_unchanged_and_queues_its_excess_runs(double, new_backend):
    job_id = users_job(double, new_backend, max_concurrent_runs=1, queue={"enabled": False})
    before = dict(double.jobs.saved[job_id]["settings"])
    backend = new_backend(job_id=str(job_id))
    double.hold()
    handles = [backend.start(spec(day, partitions=(day,))) for day in (GOOD_DAY, BAD_DAY)]
    double.release()
    reports = [backend.collect(handle, backend.wait(handle)) for handle in handles]
    assert [report.partition_verdicts for report in reports] == [{GOOD_DAY: Verdict.PASSED}, {BAD_DAY: Verdict.PASSED}]
    assert double.jobs.saved[job_id]["settings"] == before


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"timeout_seconds": 0}, "has no timeout"), ({"parameters": []}, "no job parameter 'spec'")],
)
def test_an_unfit_users_job_is_refused(double, new_backend, changes, message):
    with pytest.raises(InputError, match=message):
        new_backend(job_id=users_job(double, new_backend, **changes)).start(spec())
    assert double.jobs_started == 0


def test_an_unknown_job_is_named(new_backend):
    with pytest.raises(InputError, match="no Databricks job 42"):
        new_backend(job_id=42).start(spec())
    with pytest.raises(InputError, match="no Databricks job 'checks' yet"):
        new_backend(job=SavedJob(name="checks")).scheduled_runs()


def test_a_schedule_never_guesses_its_partition(double, new_backend):
    with pytest.raises(InputError, match="Set days_back"):
        new_backend(job=SavedJob(name="checks", schedule=DAILY)).start(spec(partitions=(GOOD_DAY,)))
    assert not double.jobs.saved


@pytest.mark.parametrize("compute", [lambda: on_sail, pytest.param(on_jvm, marks=pytest.mark.jvm)], ids=["sail", "jvm"])
def test_scheduled_runs_leave_reports_to_collect(double, new_backend, tmp_path, compute):
    double.compute = compute()
    double.register_table("main.sales.customers", write_customers(tmp_path / "customers"))
    backend = new_backend(job=SavedJob(name="checks", schedule=DAILY, timezone="Asia/Tokyo", days_back=1))
    assert run(backend, spec(partitions=(GOOD_DAY,))).verdict is Verdict.PASSED
    (job_id,) = double.jobs.saved

    third_in_tokyo = datetime(2026, 1, 2, 18, tzinfo=timezone.utc)
    double.fire_schedule(job_id, third_in_tokyo)
    double.break_next_run("Cloud provider has no capacity")
    double.fire_schedule(job_id, third_in_tokyo + timedelta(days=1))
    double.wait_until_idle()
    double.hold()
    double.fire_schedule(job_id)

    checked, broken = backend.scheduled_runs()
    assert violations(checked.report) == {BAD_DAY: [1, 2]}
    assert broken.report.partition_verdicts == {"2026-01-03": Verdict.BROKEN}
    assert "no capacity" in broken.report.error
    assert broken.report.started_at.startswith("2026-01-03T18:00")
    assert broken.handle.url.endswith(f"/runs/{double.runs[2].id}")
    assert backend.scheduled_runs() == [checked, broken]


def test_each_scheduled_run_adds_its_own_results(double, new_backend, tmp_path):
    double.compute = on_sail
    double.register_table("main.sales.customers", write_customers(tmp_path / "customers"))
    backend = new_backend(job=SavedJob(name="checks", schedule=DAILY))
    first = run(backend, spec(results_table=str(tmp_path / "results")))
    (job_id,) = double.jobs.saved
    for _ in range(2):
        double.fire_schedule(job_id)
        double.wait_until_idle()
    runs = {first.run, *(each.report.run for each in backend.scheduled_runs())}
    assert len(runs) == 3
    assert set(DeltaTable(tmp_path / "results").to_pyarrow_table()["run"].to_pylist()) == runs


def test_every_page_of_runs_is_collected_by_when_they_ended(double, new_backend):
    double.compute = report_nothing
    backend = new_backend(job=SavedJob(name="checks", schedule=DAILY))
    job_id = backend.save_job(spec())
    ids = [double.fire_schedule(job_id, datetime(2026, 1, day, tzinfo=timezone.utc)) for day in range(1, 28)]
    double.wait_until_idle()
    for ended in double.runs[1:-1]:
        ended.end_time = ended.start_time

    collected = backend.scheduled_runs(since=datetime(2026, 1, 26, tzinfo=timezone.utc))
    assert [int(scheduled.handle.id) for scheduled in collected] == [ids[0], *ids[-2:]]
    assert all("There is no file" in scheduled.report.error for scheduled in collected)
