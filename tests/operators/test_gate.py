"""What each verdict does to the load, and that nothing stale or foreign opens the gate."""

import json
from dataclasses import replace

import pytest
from airflow.providers.common.compat.sdk import AirflowSkipException, Asset

from airflow_provider_ontos_dq import Databricks
from airflow_provider_ontos_dq.model.report import Report
from airflow_provider_ontos_dq.operators import DqGateOperator, DqxRunOperator, ShaclCompileOperator
from tests.environments import AIRFLOW_3_4
from tests.world import BAD_DAY, FILES, GOOD_DAY, Step, new_dag

CHOICES = {
    "error": {},
    "warn": {"fail_on": "warn"},
    "never": {"fail_on": "never"},
    "skip": {"on_bad_data": "skip"},
}


@pytest.mark.parametrize(
    ("verdict", "states", "announced"),
    [
        ("passed", ["success", "success", "success", "success"], {"error", "warn", "never", "skip"}),
        ("warned", ["success", "failed", "success", "success"], {"error", "never", "skip"}),
        ("failed", ["failed", "failed", "success", "skipped"], set()),
        ("broken", ["failed", "failed", "failed", "failed"], set()),
    ],
)
def test_verdict_and_choice_decide_the_state_and_the_asset_event(world, verdict, states, announced):
    world.findings[GOOD_DAY] = None if verdict == "passed" else verdict
    with new_dag(retries=2) as dag:
        output = world.group(files=True).run.output
        for name, choice in CHOICES.items():
            DqGateOperator(task_id=name, run=output, outlets=[Asset(f"{dag.dag_id}.{name}")], **choice)
    run = world.airflow.run(dag)

    assert [run.states[name] for name in CHOICES] == states
    assert {run.tries(name) for name in CHOICES} == {1}
    assert {event.source_task_id for event in run.asset_events} == announced
    for event in run.asset_events:
        assert (event.extra["verdict"], event.extra["score"]) == (verdict, world.report(run).score)
        assert (event.extra["partitions"], event.extra["versions"]) == ([GOOD_DAY], {"customers": 7})


def test_a_closed_gate_names_checks_counts_and_what_to_clear_but_no_data(world, capfd):
    run = world.run(BAD_DAY, files=True)
    (failed,) = [check for check in world.report(run).results[0].checks if check.samples]
    assert f"main.sales.customers, {BAD_DAY}: {failed.name} failed on 3 of 40 rows" in run.errors["dq.gate"]
    assert "clear dq.run with its downstream tasks" in run.errors["dq.gate"]
    assert (run.state, run.states["load"]) == ("failed", "upstream_failed")
    assert run.xcom("dq.gate", "summary")["blocked"] == [BAD_DAY]
    assert run.xcom("dq.gate", "versions") is None
    assert "A sampled value" not in f"{run.errors} {run.xcoms()} {capfd.readouterr()}"
    assert all(len(json.dumps(value)) < 2000 for value in run.xcoms().values())


@pytest.mark.parametrize(
    ("findings", "per_partition", "loaded"),
    [
        ({BAD_DAY: "failed"}, True, [GOOD_DAY, "2026-01-03"]),
        ({BAD_DAY: "failed"}, False, None),
        ({BAD_DAY: "broken"}, True, None),
        (dict.fromkeys([GOOD_DAY, BAD_DAY, "2026-01-03"], "failed"), True, None),
    ],
    ids=["held back", "all or nothing", "broken", "none is good"],
)
def test_a_range_is_one_job_and_only_good_partitions_are_loaded(world, findings, per_partition, loaded):
    world.findings = findings
    with new_dag() as dag:
        choice = {"partition_range": (GOOD_DAY, "2026-01-03"), "per_partition": per_partition}
        group = world.group(files=True, outlets=[Asset(dag.dag_id)], **choice)
        Step.partial(task_id="load").expand(value=group.partitions)
    run = world.airflow.run(dag)

    loads = [day for (name, _), day in sorted(run.xcoms().items()) if name.startswith("load")]
    assert (run.state, loads) == (("success", loaded) if loaded else ("failed", []))
    assert world.jobs() == ["SUCCESS"]
    assert [event.extra["partitions"] for event in run.asset_events] == ([loaded] if loaded else [])


@pytest.mark.parametrize("require_publish", [True, False])
def test_a_green_xcom_from_before_a_clear_opens_nothing_and_does_not_stay_up(world, require_publish):
    run = world.run(require_publish=require_publish)
    assert run.states["load"] == "success"
    world.ontos.fail("GET /api/semantic-models$", 500)

    run.clear("dq").finish()
    assert (run.xcom("dq.run") or {}).get("verdict") == (None if AIRFLOW_3_4 else "passed"), "It is from before"
    assert (run.state, run.states["load"], world.shown()) == ("failed", "upstream_failed", ["broken"])


def test_a_lenient_trigger_rule_does_not_let_a_stale_xcom_through(world):
    with new_dag() as dag:
        ingest = Step(task_id="ingest")
        plan = ShaclCompileOperator(task_id="compile", store=world.volume, environment="prod", **FILES)
        job = DqxRunOperator(task_id="run", plan=plan.output, engine=Databricks())
        ingest >> job
        DqGateOperator(task_id="gate", run=job.output, trigger_rule="all_done")
    run = world.airflow.run(dag)
    assert run.states["gate"] == "success"

    ingest.error = RuntimeError("no files")
    run.clear("ingest").finish()
    assert "run is upstream_failed" in run.errors["gate"]

    ingest.error = AirflowSkipException()
    assert run.clear("ingest").finish().states["gate"] == "skipped"


def test_a_report_from_before_the_last_compile_is_refused(world):
    run = world.run(files=True)
    run.clear("dq.compile", "dq.gate", "load", downstream=False).finish()
    assert "compiled again after the job ran" in run.errors["dq.gate"]
    assert run.states["load"] == "upstream_failed"


def test_the_result_of_another_dag_run_is_refused(world):
    green = world.run(files=True).xcom("dq.run")
    with new_dag() as dag:
        DqGateOperator(task_id="gate", run=Step(task_id="copy", value=green).output)
    assert "dq.run is not done in this DAG run" in world.airflow.run(dag).errors["gate"]


def test_a_report_that_was_swapped_or_removed_after_the_job_closes_the_gate(world):
    run = world.start(BAD_DAY, files=True).until("dq.run", "success")
    report = world.report(run)
    passing = tuple(replace(result, verdict=type(result.verdict).PASSED) for result in report.results)
    world.store.save_report(Report(**{**vars(report), "results": passing}))
    assert "was changed after the job wrote it" in run.finish().errors["dq.gate"]

    world.store.delete(f"runs/{report.run}/report.json")
    assert "clear dq.run" in run.clear("dq.gate").finish().errors["dq.gate"]
    assert run.states["load"] == "upstream_failed"


def test_a_gate_on_something_that_holds_no_report_fails(world):
    with new_dag() as dag:
        plan = ShaclCompileOperator(task_id="compile", store=world.volume, environment="prod", **FILES)
        job = DqxRunOperator(task_id="run", plan=plan.output, engine=Databricks(), wait=False)
        DqGateOperator(task_id="early", run=job.output)
        DqGateOperator(task_id="other", run=Step(task_id="step", value={"verdict": "passed"}).output)
    run = world.airflow.run(dag)
    assert "did not wait for a job" in run.errors["early"]
    assert "Write run=task.output" in run.errors["other"]


@pytest.mark.parametrize("choice", [{"fail_on": "warning"}, {"on_bad_data": "ignore"}])
def test_a_misspelt_choice_is_refused_when_the_dag_is_parsed(choice):
    with pytest.raises(ValueError, match="Choose from"):
        DqGateOperator(task_id="gate", run=None, **choice)
