"""With ``recheck``, a held day comes back by itself, and one DAG run offers it."""

import pytest
from airflow.providers.common.compat.sdk import Asset, task, task_group

from airflow_provider_ontos_dq.operators import DqGateOperator
from airflow_provider_ontos_dq.testing import simulated
from tests.doubles.databricks import Output
from tests.world import BAD_DAY, GOOD_DAY, Step, new_dag

DAY_3, DAY_4, DAY_5 = "2026-01-03", "2026-01-04", "2026-01-05"


def daily(world, retries=0, **arguments):
    with new_dag(retries) as dag:
        gate = world.group(files=True, recheck=True, outlets=[Asset(dag.dag_id)], **arguments)
        Step(task_id="load", value=gate.partitions)
    return dag


@pytest.mark.parametrize("old", ["failed", "broken"])
def test_a_bad_old_day_holds_only_itself_and_is_offered_once_when_mended(world, old):
    dag = daily(world)
    assert world.airflow.run(dag, BAD_DAY).states["load"] == "upstream_failed"
    world.findings = {BAD_DAY: old}
    run = world.airflow.run(dag, DAY_3)
    assert (run.state, run.xcom("load"), run.asset_events[0].extra["partitions"]) == ("success", [DAY_3], [DAY_3])

    world.findings = {}
    mending = world.airflow.run(dag, DAY_4)
    assert (mending.xcom("load"), world.held(dag)) == ([BAD_DAY, DAY_4], [])
    assert mending.clear("dq.run").finish().xcom("load") == [BAD_DAY, DAY_4], "A cleared run keeps what it claimed"
    assert world.airflow.run(dag, DAY_5).xcom("load") == [DAY_5]
    assert [len(spec.partitions) for spec in world.specs] == [1, 2, 2, 2, 1]


def test_a_released_day_is_offered_by_the_next_run_and_then_not_by_its_own(world):
    dag = daily(world)
    first = world.airflow.run(dag, BAD_DAY)
    world.release(dag, BAD_DAY)
    assert world.airflow.run(dag, DAY_3).xcom("load") == [BAD_DAY, DAY_3]
    assert first.clear("dq.gate").finish().states["load"] == "skipped"


def test_of_two_runs_at_once_the_first_to_reach_its_gate_offers_the_day(world):
    dag = daily(world)
    world.airflow.run(dag, BAD_DAY)
    world.findings = {}
    slow, quick = (world.airflow.start(dag, day).until("dq.run", "success") for day in (DAY_3, DAY_4))
    assert (quick.finish().xcom("load"), slow.finish().xcom("load")) == ([BAD_DAY, DAY_4], [DAY_3])


def test_a_retry_rejoins_its_job_although_the_held_days_have_changed(world):
    dag = daily(world, retries=1, deferrable=True)
    world.airflow.run(dag, BAD_DAY)
    world.databricks.hold()
    run = world.airflow.start(dag, DAY_3).until("dq.run", "deferred")
    world.release(dag, BAD_DAY, dismiss=True)
    run.kill_worker("dq.run")
    world.databricks.release()
    assert (run.finish().xcom("load"), world.jobs()) == ([DAY_3], ["SUCCESS"] * 2)


def test_the_day_of_a_job_that_broke_comes_back(world):
    dag, working = daily(world), world.databricks.compute
    world.databricks.compute = lambda task: Output(error="The cluster is gone.")
    assert world.airflow.run(dag, GOOD_DAY).states["dq.gate"] == "upstream_failed"
    world.databricks.compute = working
    assert world.airflow.run(dag, DAY_3).xcom("load") == [GOOD_DAY, DAY_3]


def test_a_held_day_is_checked_in_all_its_rows_and_not_only_the_changed_ones(world):
    dag = daily(world, changed_since={"customers": 3})
    for day in (BAD_DAY, DAY_3):
        world.airflow.run(dag, day)
    assert [spec.changed_since is None for spec in world.specs] == [False, True]


def test_a_whole_table_is_released_for_the_next_run_with_the_same_findings(world):
    world.findings = {None: "failed"}
    with new_dag() as dag:
        Step(task_id="load", value=world.group(files=True, partitioned=False, recheck=True).versions)
    world.airflow.run(dag, GOOD_DAY)
    world.release(dag, None)
    assert [world.airflow.run(dag, day).xcom("load") for day in (DAY_3, DAY_4)] == [{"customers": 7}, None]


@task
def load(day):
    return day


@task_group
def loads(day):
    load(day)


@pytest.mark.parametrize(
    ("wire", "is_read"),
    [
        (lambda gate: gate >> Step(task_id="load", value="{{ ds }}"), False),
        (lambda gate: load(gate.versions), False),
        (lambda gate: gate.segments, False),
        (lambda gate: (load(gate.partitions), DqGateOperator(task_id="second", run=gate.run.output)), False),
        (lambda gate: load.expand(day=gate.partitions), True),
        (lambda gate: loads.expand(day=gate.segments), True),
        (lambda gate: gate >> Step(task_id="load", value="{{ ti.xcom_pull(task_ids='dq.gate') }}"), True),
    ],
    ids=["by date", "versions", "unused list", "second gate", "mapped", "mapped group", "template"],
)
def test_recheck_is_refused_unless_a_task_reads_which_partitions_are_offered(world, wire, is_read):
    with new_dag() as dag:
        wire(world.group(files=True, recheck=True))
    with simulated():
        run = world.airflow.start(dag).until("dq.run", "success", "failed")
    assert ("no task reads them" not in run.errors.get("dq.run", ""), not run.errors) == (is_read, is_read)


def test_a_refused_recheck_starts_no_job(world):
    run = world.run(files=True, recheck=True)
    assert ("no task reads them" in run.errors["dq.run"], world.jobs()) == (True, [])


def test_each_instance_of_a_mapped_group_has_its_own_held_days(world):
    @task_group
    def region(name):
        gate = world.group(files=True, recheck=True)
        Step(task_id="load", value=gate.partitions)

    with new_dag() as dag:
        region.expand(name=["emea", "apac"])
    world.airflow.run(dag, BAD_DAY)
    assert sorted(each.gate.map_index for each in world.held(dag)) == [0, 1]
    world.findings = {}
    run = world.airflow.run(dag, DAY_3)
    assert [run.xcom(f"region.load[{index}]") for index in (0, 1)] == [[BAD_DAY, DAY_3]] * 2


def test_a_cleared_run_that_closes_names_the_day_that_only_it_can_offer(world):
    dag = daily(world)
    world.airflow.run(dag, BAD_DAY)
    world.findings = {}
    run = world.airflow.run(dag, DAY_3)
    world.findings = {DAY_3: "failed"}
    assert f"has offered customers, {BAD_DAY} before" in run.clear("dq.run").finish().errors["dq.gate"]
    world.release(dag, DAY_3)
    assert run.clear("dq.gate").finish().xcom("load") == [BAD_DAY, DAY_3]
