"""However the operators are composed, a failed verdict is published, is not retried, and holds the load."""

from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import pytest
from airflow.providers.common.compat.sdk import AirflowSkipException, Asset, TaskGroup, task_group
from airflow.providers.standard.operators.empty import EmptyOperator

from airflow_provider_ontos_dq import Databricks, SavedJob
from airflow_provider_ontos_dq.model.schedule import Schedule
from airflow_provider_ontos_dq.operators import (
    DqGateOperator,
    DqNotifyOperator,
    DqxCollectOperator,
    DqxRunOperator,
    OntosPromoteOperator,
    OntosPublishOperator,
    PublishOperator,
    ShaclCompileOperator,
)
from airflow_provider_ontos_dq.sensors import DqxRunSensor
from airflow_provider_ontos_dq.store.layout import spec_path
from airflow_provider_ontos_dq.testing import simulated
from tests.in_process import at
from tests.world import BAD_DAY, GOOD_DAY, Step, new_dag

WARNED_DAY, BROKEN_DAY = "2026-01-03", "2026-01-04"
HELD = "upstream_failed"


class Recorder(PublishOperator):
    """A user's own publisher."""

    def __init__(self, *, verdicts, skips=False, **kwargs):
        super().__init__(**kwargs)
        self.record, self.skips = verdicts.append, skips

    def publish(self, outcome):
        self.record(outcome.report.verdict.value)
        if self.skips:
            raise AirflowSkipException("Nothing new.")


class Parts:
    """Builds a DAG from the operators alone, with retries that must not be used."""

    def __init__(self, world, contracts="Customers", **default_args):
        world.findings |= {WARNED_DAY: "warned", BROKEN_DAY: "broken"}
        self.world, self.recorded = world, []
        with new_dag(retries=1, default_args=default_args) as self.dag:
            source = {"ontos_conn_id": "ontos", "contracts": contracts, "environment": "prod"}
            self.plan = ShaclCompileOperator(task_id="compile", store=world.volume, **source).output
            self.load = EmptyOperator(task_id="load")

    def run(self, task_id="run", **arguments):
        settings = {"engine": Databricks(), "partitioned": True, "poll_interval": 0.05, "dag": self.dag}
        return DqxRunOperator(task_id=task_id, plan=self.plan, **settings | arguments)

    def after(self, operator, source, task_id, **arguments):
        return operator(task_id=task_id, run=source.output, dag=self.dag, **arguments)

    def sensor(self, run, task_id="wait", **arguments):
        return self.after(DqxRunSensor, run, task_id, poke_interval=0.05, **arguments)

    def publish(self, run, **arguments):
        return self.after(OntosPublishOperator, run, "publish", ontos_conn_id="ontos", **arguments)

    def record(self, run, task_id="record", **arguments):
        return self.after(Recorder, run, task_id, verdicts=self.recorded, **arguments)

    def gate(self, run, task_id="gate", **arguments):
        return self.after(DqGateOperator, run, task_id, **arguments)

    def step(self, task_id, **arguments):
        return Step(task_id=task_id, dag=self.dag, **arguments)

    def on(self, day):
        return self.world.airflow.run(self.dag, day)


@pytest.fixture
def parts(world):
    return Parts(world)


def failed(run):
    """The tasks that failed. None of them was tried twice."""
    names = sorted(name for name, state in run.states.items() if state == "failed")
    assert [run.tries(name) for name in names] == [1] * len(names)
    return names


def test_the_four_operators_alone_load_good_data_and_hold_bad_data(world, parts):
    world.use_real_data()
    parts.publish(parts.sensor(parts.run(wait=False))) >> parts.load
    assert (parts.on(GOOD_DAY).states["load"], world.shown()) == ("success", ["passed"])

    run = parts.on(BAD_DAY)
    assert (run.state, run.states["load"], failed(run), world.shown()) == ("failed", HELD, ["publish"], ["failed"])
    assert "customers.email.pattern failed on 3 of 40 rows" in run.errors["publish"]
    assert 'comes before load. If the DAG only monitors, give this task fail_on="never"' in run.errors["publish"]


@pytest.mark.parametrize("arguments", [{}, {"deferrable": True}], ids=["waiting", "deferred"])
def test_a_run_task_holds_its_load_and_the_verdict_is_still_published(world, parts, arguments):
    task = parts.run(**arguments)
    task >> [parts.load, parts.publish(task)]
    run = parts.on(BAD_DAY)
    assert (run.state, run.states["load"], failed(run), world.shown()) == ("failed", HELD, ["run"], ["failed"])
    assert (world.jobs(), run.xcom("run")["verdict"]) == (["SUCCESS"], "failed")

    world.findings = {}
    assert (run.clear("run").finish().states["load"], world.shown()) == ("success", ["passed"])


@pytest.mark.parametrize("mode", [{"mode": "reschedule"}, {"deferrable": True}], ids=["reschedule", "deferred"])
def test_a_sensor_holds_its_load_even_with_soft_fail(world, parts, mode):
    sensor = parts.sensor(parts.run(wait=False), soft_fail=True, **mode)
    sensor >> [parts.load, parts.record(sensor)]
    world.databricks.hold()
    run = world.airflow.start(parts.dag, BAD_DAY).until("wait", "deferred", "up_for_reschedule")
    world.databricks.release()
    assert (run.finish().states["load"], failed(run), parts.recorded) == (HELD, ["wait"], ["failed"])


@pytest.mark.parametrize(
    ("fail_on", "day", "load"),
    [
        (None, WARNED_DAY, "success"),
        ("warn", WARNED_DAY, HELD),
        ("never", BAD_DAY, "success"),
        ("never", BROKEN_DAY, HELD),
    ],
)
def test_fail_on_means_what_it_does_on_a_gate(parts, fail_on, day, load):
    parts.run(fail_on=fail_on) >> parts.load
    assert parts.on(day).states["load"] == load


@pytest.mark.parametrize(("arguments", "state"), [({}, "success"), ({"fail_on": "error"}, "failed")])
def test_with_no_load_only_an_explicit_fail_on_fails_the_dag_run(parts, arguments, state):
    task = parts.run(**arguments)
    parts.record(task) >> parts.step("clean_up").as_teardown()
    run = parts.on(BAD_DAY)
    assert (run.state, parts.recorded, run.states["clean_up"]) == (state, ["failed"], "success")


@pytest.mark.parametrize("rule", [{}, {"trigger_rule": "all_done"}], ids=["default", "all_done"])
def test_a_publisher_does_not_open_what_the_run_task_closed(parts, rule):
    parts.record(parts.run(fail_on="warn"), **rule) >> parts.load
    assert (parts.on(WARNED_DAY).states["load"], parts.recorded) == (HELD, ["warned"])


def test_fail_on_in_default_args_leaves_the_decision_to_the_gate(world):
    parts = Parts(world, fail_on="warn")
    task = parts.run(wait=False)
    sensor = parts.sensor(task)
    parts.record(sensor) >> parts.gate(sensor, on_bad_data="skip") >> parts.load
    [task, sensor] >> parts.load
    run = parts.on(WARNED_DAY)
    assert (run.states["load"], failed(run), parts.recorded) == ("skipped", [], ["warned"])


def test_fail_on_in_default_args_is_the_level_where_there_is_no_gate(world):
    parts = Parts(world, fail_on="warn")
    parts.record(parts.run()) >> parts.load
    run = parts.on(WARNED_DAY)
    assert (run.states["load"], failed(run)) == (HELD, ["record"])


def test_a_trigger_rule_in_default_args_leaves_no_verdict_unpublished(world):
    parts = Parts(world, trigger_rule="none_failed")
    task = parts.run()
    task >> parts.load
    parts.step("other_branch", error=AirflowSkipException()) >> parts.record(task)
    assert [parts.on(day).states["load"] for day in (GOOD_DAY, BAD_DAY)] == ["success", HELD]
    assert parts.recorded == ["passed", "failed"]


def test_a_task_after_wait_false_is_refused_before_a_job_starts(world, parts):
    task = parts.run(wait=False)
    task >> [parts.load, parts.sensor(task)]
    run = parts.on(GOOD_DAY)
    assert "load would start before the verdict is in" in run.errors["run"]
    assert (run.states["load"], failed(run), world.jobs()) == (HELD, ["run"], [])


def test_fail_on_with_wait_false_is_refused_unless_it_is_never(world, parts):
    parts.run(wait=False, fail_on="never") >> parts.load
    parts.sensor(parts.run("strict", wait=False, fail_on="warn"))
    run = parts.on(GOOD_DAY)
    assert (run.states["load"], failed(run), world.jobs()) == ("success", ["strict"], ["SUCCESS"])


@pytest.mark.parametrize(
    ("holder", "rule", "on_bad_data", "fails"),
    [
        ("record", "none_failed_min_one_success", "skip", "record"),
        ("record", "none_failed", "skip", "record"),
        ("run", "one_success", "fail", "run"),
        ("record", "none_failed_min_one_success", "fail", "gate"),
    ],
)
def test_a_gate_counts_only_if_the_loads_trigger_rule_lets_it_hold(parts, holder, rule, on_bad_data, fails):
    task = parts.run()
    beside = task if holder == "run" else parts.record(task)
    [beside, parts.gate(task, on_bad_data=on_bad_data)] >> parts.step("join", trigger_rule=rule)
    run = parts.on(BAD_DAY)
    assert (run.states["join"], failed(run)) == (HELD, [fails])


def test_the_gate_of_another_run_does_not_count(parts):
    bad, good = parts.run("bad", partition=BAD_DAY), parts.run("good")
    bad >> parts.gate(good) >> parts.load
    run = parts.on(GOOD_DAY)
    assert (run.states["load"], failed(run)) == (HELD, ["bad"])


def test_jobs_that_start_one_after_the_other_are_held_by_their_sensors(parts):
    first, second = parts.run("first", wait=False, partition=BAD_DAY), parts.run("second", wait=False)
    first >> second
    [parts.sensor(first, "wait_first"), parts.sensor(second, "wait_second")] >> parts.load
    run = parts.on(GOOD_DAY)
    assert (run.states["load"], failed(run)) == (HELD, ["wait_first"])


def test_a_promotion_of_another_contract_does_not_let_the_load_through(parts):
    parts.after(OntosPromoteOperator, parts.run(), "promote", ontos_conn_id="ontos", contracts="Orders") >> parts.load
    run = parts.on(BAD_DAY)
    assert (run.states["load"], failed(run)) == (HELD, ["run"])


def test_a_load_in_a_task_group_or_mapped_is_held(parts):
    with parts.dag:
        with TaskGroup("checks") as checks:
            parts.record(parts.run())
        checks >> Step.partial(task_id="each").expand(value=[1, 2])
    run = parts.on(BAD_DAY)
    assert ({state for name, state in run.states.items() if "each" in name}, failed(run)) == ({HELD}, ["checks.record"])


def test_mapped_run_tasks_hold_the_load_and_each_is_published(world, parts):
    with parts.dag:
        settings = {"plan": parts.plan, "engine": Databricks(), "poll_interval": 0.05}
        runs = DqxRunOperator.partial(task_id="run", **settings).expand(partition=[GOOD_DAY, BAD_DAY])
        OntosPublishOperator.partial(task_id="publish", ontos_conn_id="ontos").expand(run=runs.output)
        runs >> parts.load
    run = parts.on(GOOD_DAY)
    assert (run.states["load"], failed(run), world.shown()) == (HELD, ["run[1]"], ["failed"])


def test_mapped_gates_count_as_the_gates_of_mapped_runs(parts):
    with parts.dag:
        settings = {"plan": parts.plan, "engine": Databricks(), "poll_interval": 0.05}
        runs = DqxRunOperator.partial(task_id="run", **settings).expand(partition=[BAD_DAY])
        [runs, DqGateOperator.partial(task_id="gate", fail_on="never").expand(run=runs.output)] >> parts.load
    assert parts.on(GOOD_DAY).states["load"] == "success"


def test_in_a_mapped_group_each_index_holds_its_own_load(parts):
    @task_group
    def each(day):
        task = parts.run(partition=day)
        [task, parts.record(task)] >> parts.step("load")

    with parts.dag:
        each.expand(day=[GOOD_DAY, BAD_DAY])
    run = parts.on(GOOD_DAY)
    assert [run.states[f"each.load[{index}]"] for index in (0, 1)] == ["success", HELD]
    assert sorted(parts.recorded) == ["failed", "passed"]


def test_a_publisher_that_skips_still_holds_the_load(parts):
    parts.record(parts.run(), skips=True) >> parts.step("lenient_load", trigger_rule="none_failed")
    assert parts.on(BAD_DAY).states["lenient_load"] == HELD


def test_every_publisher_of_a_chain_publishes(parts):
    task = parts.run()
    parts.record(task) >> [parts.load, parts.record(task, "second")]
    run = parts.on(BAD_DAY)
    assert (run.state, run.states["load"], parts.recorded) == ("failed", HELD, ["failed"] * 2)


def test_a_publisher_after_the_load_publishes_and_keeps_the_dag_run_failed(parts):
    task = parts.run()
    task >> parts.load >> parts.record(task)
    assert (parts.on(BAD_DAY).state, parts.recorded) == ("failed", ["failed"])


@pytest.mark.parametrize("rule", [{}, {"trigger_rule": "all_done"}], ids=["default", "all_done"])
def test_a_broken_job_is_published_and_fails_a_dag_that_ends_in_its_publisher(world, parts, rule):
    world.databricks.break_next_run()
    parts.record(parts.run(retries=0), **rule)
    assert (parts.on(GOOD_DAY).state, parts.recorded) == ("failed", ["broken"])


@pytest.mark.parametrize("rule", [{}, {"trigger_rule": "all_done"}], ids=["default", "all_done"])
def test_a_failed_compile_fails_the_publisher_and_does_not_skip_it(world, rule):
    parts = Parts(world, contracts="Absent")
    parts.record(parts.run(), **rule) >> parts.step("lenient_load", trigger_rule="none_failed")
    assert parts.on(GOOD_DAY).states["lenient_load"] == HELD


def test_a_failed_task_before_a_publisher_holds_it_and_the_load(parts):
    task = parts.run()
    parts.step("approve", error=RuntimeError(), retries=0) >> parts.record(task) >> parts.gate(task) >> parts.load
    assert (parts.on(GOOD_DAY).states["load"], parts.recorded) == (HELD, [])


@pytest.mark.parametrize(("on_bad_data", "load"), [("fail", HELD), ("skip", "skipped")])
def test_a_publisher_or_an_alert_after_a_closed_gate_does_not_open_it(parts, on_bad_data, load):
    task, alerts = parts.run(), []
    gate = parts.gate(task, on_bad_data=on_bad_data)
    gate >> parts.record(task) >> parts.load
    gate >> parts.after(DqNotifyOperator, task, "notify", notify=alerts.append) >> parts.step("second_load")
    run = parts.on(BAD_DAY)
    assert (run.states["load"], run.states["second_load"], parts.recorded, len(alerts)) == (load, load, [], 1)


@pytest.mark.parametrize(("fail_on", "state"), [("error", HELD), ("never", "success")])
def test_a_task_after_the_run_task_of_a_group_goes_by_the_groups_fail_on(world, fail_on, state):
    with new_dag() as dag:
        Step(task_id="load", value=world.group(fail_on=fail_on).run.output)
    assert (world.airflow.run(dag, BAD_DAY).states["load"], world.shown()) == (state, ["failed"])


@pytest.mark.parametrize("holder", ["run", "wait", "record"])
def test_a_simulated_verdict_holds_the_load_too(parts, holder):
    last = parts.run(wait=holder == "run")
    last = last if holder == "run" else parts.sensor(last)
    (parts.record(last) if holder == "record" else last) >> parts.load
    with simulated("failed"):
        run = parts.on(GOOD_DAY)
    assert (run.states["load"], failed(run), parts.recorded) == (HELD, [holder], [])


def fired(run):
    return sorted(event.source_task_id for event in run.asset_events)


@pytest.mark.parametrize(
    ("day", "fail_on", "fires"),
    [(WARNED_DAY, None, True), (WARNED_DAY, "warn", False), (BAD_DAY, None, False), (BAD_DAY, "never", False)],
)
def test_outlets_fire_only_for_a_good_verdict(world, day, fail_on, fires):
    parts = Parts(world, fail_on=fail_on)
    outlets = {name: [Asset(f"{parts.dag.dag_id}.{name}")] for name in ("record", "run", "wait")}
    parts.record(parts.run(deferrable=True, outlets=outlets["run"]), outlets=outlets["record"])
    parts.sensor(parts.run("start", wait=False), outlets=outlets["wait"])
    run = parts.on(day)
    assert (run.state, fired(run)) == ("success", list(outlets) if fires else [])


def test_outlets_are_refused_where_there_is_no_verdict_yet(world, parts):
    parts.sensor(parts.run(wait=False, outlets=[Asset(parts.dag.dag_id)]))
    run = parts.on(GOOD_DAY)
    assert "Give them to the DqxRunSensor" in run.errors["run"]
    assert (failed(run), fired(run), world.jobs()) == (["run"], [], [])


def collector(parts, *days, **arguments):
    """Let Databricks check some days on a saved job's schedule, and return a task that collects those runs."""
    world, engine = parts.world, Databricks(job=SavedJob(name="checks", schedule="0 0 3 * * ?", days_back=0))
    world.run(engine=engine, files=True)
    by_airflow = world.databricks.compute

    def on_schedule(task):
        schedule, run_id, started = task.arguments
        spec = Schedule.from_json(Path(schedule).read_text()).spec_for(run_id, int(started))
        world.store.write(spec_path(spec.run), spec.to_json().encode())
        return by_airflow(replace(task, arguments=[world.store.location(spec_path(spec.run))]))

    world.databricks.compute = on_schedule
    for day in days:
        world.databricks.fire_schedule(*world.databricks.jobs.saved, at(f"{day}T03:00"))
    world.databricks.wait_until_idle()
    settings = {"engine": engine, "store": world.volume, "lookback": timedelta(days=36_500)}
    return DqxCollectOperator(task_id="collect", dag=parts.dag, **settings | arguments)


@pytest.mark.parametrize(
    ("days", "fail_on", "load", "fires"),
    [
        ([GOOD_DAY], None, "success", ["collect"]),
        ([BAD_DAY, WARNED_DAY], None, HELD, []),
        ([], None, HELD, []),
        ([BAD_DAY], "never", "success", []),
    ],
)
def test_a_collector_holds_its_load_unless_every_run_is_good(parts, days, fail_on, load, fires):
    collector(parts, *days, fail_on=fail_on, outlets=[Asset(parts.dag.dag_id)]) >> parts.load
    run = parts.on(GOOD_DAY)
    assert (run.states["load"], failed(run), fired(run)) == (load, ["collect"] if load == HELD else [], fires)


@pytest.mark.parametrize(
    ("days", "load", "published", "fires"),
    [
        ([GOOD_DAY], "success", ["passed"], ["gate", "record"]),
        ([GOOD_DAY, BAD_DAY], HELD, ["passed", "failed"], []),
        ([], "skipped", [], []),
    ],
)
def test_publishers_mapped_over_a_collector_publish_every_run_and_hold_the_load(parts, days, load, published, fires):
    with parts.dag:
        collect, outlets = collector(parts, *days), [Asset(parts.dag.dag_id)]
        publishers = Recorder.partial(task_id="record", verdicts=parts.recorded, outlets=outlets)
        [collect, publishers.expand(run=collect.output)] >> parts.load
        DqGateOperator.partial(task_id="gate", fail_on="never", outlets=outlets).expand(run=collect.output)
    run = parts.on(GOOD_DAY)
    assert (run.states["load"], parts.recorded, fired(run)) == (load, published, fires)


def test_a_collector_that_holds_a_load_holds_what_follows_its_publishers_too(parts):
    with parts.dag:
        collect = collector(parts, BAD_DAY)
        publishers = Recorder.partial(task_id="record", verdicts=parts.recorded).expand(run=collect.output)
        collect >> parts.load
        publishers >> parts.step("lenient_load", trigger_rule="none_failed")
    run = parts.on(GOOD_DAY)
    assert (run.states["load"], run.states["lenient_load"], parts.recorded) == (HELD, HELD, [])


def test_a_simulated_verdict_reaches_a_collector(world, parts):
    DqxCollectOperator(task_id="collect", engine=Databricks(), store=world.volume, dag=parts.dag) >> parts.load
    for verdict, load in (("passed", "success"), ("failed", HELD)):
        with simulated(verdict):
            assert parts.on(GOOD_DAY).states["load"] == load
