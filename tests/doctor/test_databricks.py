"""The doctor around its job: the login, grants, compute and cleaning up."""

import json

import pytest

from airflow_provider_ontos_dq.backends.base import Backend
from airflow_provider_ontos_dq.backends.wheel import build_wheel
from airflow_provider_ontos_dq.runner.jobs.self_test_documents import Answer
from tests.doctor.workspace import PRINCIPAL, replaying, with_identity
from tests.doubles.databricks import Output, jobs

SCRATCH = ("--scratch-schema", "main.scratch")


def left_in(databricks):
    return [path.name for path in databricks.local_path(databricks.volume).rglob("*") if path.is_file()]


def test_a_sound_workspace_passes_with_one_job_and_keeps_nothing(doctor, databricks):
    result = doctor("--store", databricks.volume, "--readable-table", "main.sales.orders")
    assert (result.code, result.failed, left_in(databricks)) == (0, [], [])
    for words in (f"Logged in as {PRINCIPAL}", "environment 6", "can read main.sales.orders", "skipped  quarantine"):
        assert words in result.out
    assert ([run.result for run in databricks.runs], databricks.jobs.saved) == (["SUCCESS"], {})


def test_a_kept_cluster_keeps_the_wheel_that_it_will_install_again(doctor, databricks):
    assert doctor("--store", databricks.volume, "--cluster-id", "0101-abcd").code == 0
    assert databricks.runs[0].settings["tasks"][0]["existing_cluster_id"] == "0101-abcd"
    assert left_in(databricks) == [build_wheel().name]


@pytest.mark.parametrize(
    ("route", "arguments", "words"),
    [
        ("scim", (), "has been added to the workspace"),
        ("PUT /api/2.0/fs", (), f"GRANT READ VOLUME, WRITE VOLUME ON VOLUME main.dq.runs TO `{PRINCIPAL}`;"),
        ("GET /api/2.0/fs/files", (), f"GRANT USE SCHEMA ON SCHEMA main.dq TO `{PRINCIPAL}`;"),
        ("runs/submit", (), "needs serverless jobs with environment 6"),
        ("runs/submit", ("--cluster-id", "0101-abcd"), "CAN MANAGE on 0101-abcd"),
        ("runs/submit", ("--new-cluster", '{"spark_version": "16.4"}'), "entitlement to create clusters"),
    ],
)
def test_a_refusal_comes_with_what_mends_it(doctor, databricks, route, arguments, words):
    databricks.refuse(route, 403, times=100)
    result = doctor("--store", databricks.volume, *arguments)
    assert (result.code, [words in finding for finding in result.failed], databricks.jobs_started) == (1, [True], 0)


def test_grants_inside_the_job_go_to_whom_it_runs_as(doctor, databricks):
    denied = "[INSUFFICIENT_PERMISSIONS] Insufficient privileges."
    databricks.compute = replaying({"quarantine": Answer(setup_error=denied)}, read_errors={"main.my-crm.a": denied})
    run_as = ("--job-options", '{"run_as": {"service_principal_name": "other"}}')
    schema, table = doctor("--store", databricks.volume, *SCRATCH, "--readable-table", "main.my-crm.a", *run_as).failed
    assert schema.endswith("GRANT CREATE TABLE ON SCHEMA main.scratch TO `other`;")
    assert table.endswith("GRANT SELECT ON TABLE main.`my-crm`.a TO `other`;")


def test_an_error_inside_the_job_is_not_blamed_on_the_compute(doctor, databricks):
    databricks.break_next_run("OSError: No space left on device")
    (failure,) = doctor("--store", databricks.volume).failed
    assert ("No space left" in failure, "serverless jobs" in failure) == (True, False)


def test_a_broken_job_is_explained_and_its_tables_are_dropped(doctor, databricks, monkeypatch):
    monkeypatch.setitem(jobs.CODES, "FAILED", "LIBRARY_INSTALLATION_ERROR")
    databricks.break_next_run("No matching distribution")
    (failure,) = doctor("--store", databricks.volume, *SCRATCH).failed
    assert "No matching distribution" in failure
    assert "a package index that has databricks-labs-dqx" in failure
    assert {name.rpartition("_")[2] for name in databricks.dropped} == {
        "versions",
        "feed",
        "tracking",
        "key",
        "budget",
        "loads",
        "failing",
        "passing",
    }
    assert all(name.startswith("main.scratch.ontos_dq_doctor_") for name in databricks.dropped)
    assert left_in(databricks) == []


def test_a_table_that_cannot_be_dropped_is_named(doctor, databricks):
    databricks.compute = replaying(drop_errors={"main.scratch.t": "Denied."})
    databricks.refuse("unity-catalog", 403, times=100)
    (failure,) = doctor("--store", databricks.volume, *SCRATCH).failed
    assert failure.endswith("DROP TABLE IF EXISTS main.scratch.t;")


def test_a_job_that_succeeds_without_answers_fails(doctor, databricks):
    databricks.compute = lambda task: Output()
    (failure,) = doctor("--store", databricks.volume).failed
    assert "its answers cannot be read" in failure


def test_an_interrupt_cancels_the_job_and_cleans_up(doctor, databricks, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    databricks.hold()
    monkeypatch.setattr(Backend, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        doctor("--store", databricks.volume, *SCRATCH)
    assert ([run.result for run in databricks.runs], len(databricks.dropped)) == (["CANCELED"], 10)
    assert left_in(databricks) == []


def test_the_output_holds_no_secret_and_no_persons_address(doctor, databricks):
    with_identity(databricks, "ada@example.com")
    cluster = {"spark_version": "16.4", "spark_env_vars": {"PIP_TOKEN": "index-password"}}
    databricks.break_next_run(f"Refused index-password and {databricks.token}")
    result = doctor("--store", databricks.volume, "--new-cluster", json.dumps(cluster))
    assert "Refused *** and ***" in result.out
    assert [text for text in ("index-password", databricks.token, "ada@") if text in result.out + result.err] == []


@pytest.mark.parametrize(("wheel", "code"), [(None, 0), ("ontos_dq_runner-1.0.1-py3-none-any.whl", 1)])
def test_a_users_job_is_not_run_but_lends_its_compute(doctor, databricks, wheel, code):
    cluster = {"spark_version": "15.4"}
    task = {
        "task_key": "dq",
        "job_cluster_key": "small",
        "python_wheel_task": {"package_name": "a", "entry_point": "b"},
    }
    task["libraries"] = [{"whl": f"{databricks.volume}/runner/{wheel or build_wheel().name}"}]
    settings = {"tasks": [task], "job_clusters": [{"job_cluster_key": "small", "new_cluster": cluster}]}
    settings |= {"timeout_seconds": 60, "parameters": [{"name": "spec", "default": ""}]}
    databricks.jobs.saved[7] = {"job_id": 7, "created_time": 0, "settings": settings}
    result = doctor("--store", databricks.volume, "--job-id", 7)
    assert (result.code, ["this release's runner" in failure for failure in result.failed]) == (code, [True] * code)
    assert [(run.job_id, run.settings["tasks"][0]["new_cluster"]) for run in databricks.runs] == [(None, cluster)]


def test_a_service_principal_can_log_in(doctor, databricks, monkeypatch):
    route = databricks._route
    token = {"access_token": databricks.token, "expires_in": 3600}
    databricks._route = lambda *request: token if request[:2] == ("POST", "/oidc/v1/token") else route(*request)
    monkeypatch.delenv("DATABRICKS_TOKEN")
    assert "Set DATABRICKS_HOST and DATABRICKS_TOKEN" in doctor("--store", databricks.volume).failed[0]
    monkeypatch.setenv("DATABRICKS_CLIENT_ID", PRINCIPAL)
    monkeypatch.setenv("DATABRICKS_CLIENT_SECRET", "oauth-secret")
    assert doctor("--store", databricks.volume).code == 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("--store", "/Volumes/main/dq/runs", "--scratch-schema", "main"), "Write it as CATALOG.SCHEMA."),
        (("--store", "/Volumes/main/dq/runs", "--scratch-schema", "a.b; DROP"), "Write it as CATALOG.SCHEMA."),
        (("--store", "/Volumes/main/dq/runs", "--readable-table", "orders"), "CATALOG.SCHEMA.TABLE"),
        (("--store", "/Volumes/main/dq/runs", "--python", "python"), "Add --engine local"),
        (("--cluster-id", "1"), "--cluster-id is for Databricks"),
        (SCRATCH, "The local engine has no catalog"),
    ],
)
def test_arguments_that_make_no_sense_are_refused_before_any_call(doctor, databricks, arguments, words):
    result = doctor(*arguments)
    assert (result.code, words in result.err, databricks.requests) == (2, True, [])
