"""Faults under a real scheduler and triggerer. The scenarios run at once, and each test waits for its own.

Each asserts the verdict and, through `jobs`, how many jobs were started and that none is left running.
"""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from tests.doubles.databricks import DatabricksDouble
from tests.doubles.ontos import OntosDouble
from tests.environments import AIRFLOW_3_4
from tests.scheduler.scene import DagRun, Scene
from tests.world import BAD_DAY, GOOD_DAY

pytestmark = pytest.mark.scheduler

SCENARIOS = {}
BOTH_WAYS = ("_on_the_worker", "_deferred")


def scenario(*endings):
    """Registers a function under the ids of its DAGs: its name, with each ending."""

    def register(play):
        SCENARIOS.update({play.__name__ + ending: play for ending in endings or [""]})
        return play

    return register


def signal_gets_through(scene):
    """Only a triggerer that is up can tell a trigger that its task was stopped."""
    return scene.stack.steady_triggerer if scene.dag_id.endswith("deferred") else nullcontext()


@scenario(*BOTH_WAYS)
def timed_out(scene):
    scene.databricks.hold()
    run = scene.trigger().finish()
    assert (run.states["dq.run"], run.loaded, scene.jobs()) == ("failed", False, ["CANCELED"])


@scenario()
def backfill(scene):
    days = [f"2025-01-{day:02}" for day in range(1, 9)]
    scene.findings = {days[2]: "failed", days[-1]: "warned"}
    scene.databricks.hold()
    dates = ["--from-date", days[0], "--to-date", days[-1]]
    scene.stack.command("backfill", "create", "--dag-id", scene.dag_id, *dates, "--run-backwards")
    scene.stack.wait(lambda: scene.databricks.jobs_started >= 3, "several jobs at once")
    scene.databricks.release()

    runs = scene.runs(len(days))
    assert [scene.report(run).partitions for run in runs] == [(day,) for day in days]
    assert [run.loaded for run in runs] == [day != days[2] for day in days]
    assert {run.states["dq.publish"] for run in runs} == {"success"}
    assert (scene.jobs(), scene.shown()) == (["SUCCESS"] * len(days), ["warned"])
    (note,) = scene.ontos.notes(scene.customers)
    assert days[-1] in note["content_markdown"]
    items = Counter(item["dimension"] for item in scene.ontos.quality_items(scene.customers))
    assert set(items.values()) == {len(days)}, "The history has each day once"
    assert len(scene.ontos.web_links(scene.customers)) == 1


@scenario()
def killed_worker(scene):
    run = scene.in_flight().kill_worker("dq.run").until_try("dq.run", 2)
    scene.stack.wait(lambda: "Rejoining the job" in run.log("dq.run"), run.describe)
    scene.databricks.release()
    assert (run.finish().loaded, run.tries("dq.run"), scene.jobs()) == (True, 2, ["SUCCESS"])


@scenario()
def killed_on_the_last_try(scene):
    run = scene.in_flight().kill_worker("dq.run").finish()
    assert (run.state, run.loaded, scene.shown(), scene.jobs()) == ("failed", False, ["broken"], ["CANCELED"])


@scenario()
def cleared_after_the_end(scene):
    run = scene.trigger().finish()
    assert run.loaded
    scene.findings[GOOD_DAY] = "failed"
    assert not run.clear("dq.run").finish().loaded
    assert "clear dq.run with its downstream tasks" in run.log("dq.gate")
    scene.findings.clear()
    assert (run.clear("dq").finish().loaded, scene.jobs()) == (True, ["SUCCESS"] * 3)


def cleared_while_waiting(scene, name):
    run = scene.in_flight()
    with signal_gets_through(scene):
        scene.polling(run).clear(name)
        scene.stack.wait(lambda: scene.databricks.runs[0].result, run.describe)
    scene.until_jobs("CANCELED", None)
    scene.polling(run)
    scene.findings[GOOD_DAY] = "failed"
    scene.databricks.release()
    assert (run.finish().loaded, scene.jobs()) == (False, ["CANCELED", "SUCCESS"])
    assert run.xcom("dq.gate", "summary")["verdict"] == "failed"


@scenario(*BOTH_WAYS)
def cleared_run_task(scene):
    cleared_while_waiting(scene, "dq.run")


@scenario(*BOTH_WAYS)
def cleared_group(scene):
    cleared_while_waiting(scene, "dq")


@scenario()
def stale_report(scene):
    run = scene.trigger().finish()
    assert run.loaded
    scene.databricks.refuse("/tasks/plan-", 400, times=1000)  # The compile task fails.
    run.clear("dq").finish()
    assert (run.xcom("dq.run") or {}).get("verdict") == (None if AIRFLOW_3_4 else "passed"), "It is from before"
    assert "Nothing was checked" in run.log("dq.gate")
    assert (run.state, run.loaded, scene.jobs()) == ("failed", False, ["SUCCESS"])


@scenario(*BOTH_WAYS)
def marked_failed(scene):
    run = scene.in_flight()
    with signal_gets_through(scene):
        scene.polling(run).mark("dq.run", "failed")
        scene.until_jobs("CANCELED")
    assert (run.finish().state, run.loaded, scene.jobs()) == ("failed", False, ["CANCELED"])


@scenario("_deferred")
def triggerer_restart(scene):
    run = scene.in_flight()
    with scene.stack.steady_triggerer:
        scene.stack.restart_triggerer()
        scene.polling(run)
    scene.databricks.release()
    assert (run.finish().loaded, run.tries("dq.run"), scene.jobs()) == (True, 1, ["SUCCESS"])


@scenario("_deferred")
def triggerer_handover(scene):
    """Airflow moves a slow triggerer's triggers to another, and before 3.4 tells it that their tasks were stopped."""
    other = "INSERT INTO job (job_type, state, latest_heartbeat) VALUES ('TriggererJob', 'running', now()) RETURNING id"
    move = (
        "UPDATE trigger t SET triggerer_id = %s FROM task_instance WHERE trigger_id = t.id AND dag_id = %s RETURNING 1"
    )
    run = scene.in_flight()

    def has_let_go():
        return "were reassigned" in scene.stack.log("triggerer") if AIRFLOW_3_4 else "left running" in run.log("dq.run")

    with scene.stack.steady_triggerer:
        scene.polling(run)
        scene.stack.query(move, scene.stack.query(other)[0][0], scene.dag_id)
        scene.stack.wait(lambda: has_let_go() or scene.databricks.runs[0].result, run.describe)
        scene.stack.query(move, None, scene.dag_id)
    scene.databricks.release()
    assert (run.finish().loaded, run.tries("dq.run"), scene.jobs()) == (True, 1, ["SUCCESS"])


@scenario()
def rescheduled_sensor(scene):
    scene.databricks.hold()
    run = scene.trigger().until("wait", "up_for_reschedule").clear("run")
    scene.until_jobs("CANCELED", None)
    scene.databricks.release()
    assert (run.finish().loaded, scene.jobs()) == (True, ["CANCELED", "SUCCESS"])


@scenario()
def partition_key(scene):
    run = scene.trigger(None, partition_key="2025-01-03T02:00:00").finish()
    assert (run.xcom("dq.gate"), run.loaded, scene.jobs()) == (["2025-01-03"], True, ["SUCCESS"])


@scenario()
def hourly_gate(scene):
    def hour(number):
        run = scene.stack.api("POST", "dags/hourly_gate/dagRuns", logical_date=f"2026-01-01T{number:02}:00:00Z")
        return DagRun(scene.stack, scene.dag_id, run["dag_run_id"]).finish()

    def loaded(run):
        sql = "SELECT value FROM xcom WHERE task_id = 'load' AND dag_id = %s AND run_id = %s"
        return sorted(value for (value,) in scene.stack.query(sql, scene.dag_id, run.run_id))

    assert loaded(hour(2)) == ["2026-01-01T02 apac", "2026-01-01T02 emea"]
    missing = hour(3)
    assert (missing.state, loaded(missing), "There are no rows" in missing.log("dq.gate")) == ("failed", [], True)
    bad = hour(5)
    assert (loaded(bad), "clicks.page.required failed on 59" in bad.log("dq.gate")) == (["2026-01-01T05 emea"], True)


def update_asset(scene, name, **fields):
    sql = "SELECT id FROM asset JOIN asset_active USING (name, uri) WHERE name = %s"
    ((asset_id,),) = scene.stack.wait(lambda: scene.stack.query(sql, name), f"the asset {name}")
    scene.stack.api("POST", "assets/events", asset_id=asset_id, **fields)


@scenario()
def partitioned_asset(scene):
    update_asset(scene, "regions", partition_key="emea")
    (run,) = scene.runs(1)
    assert (run.xcom("dq.gate"), run.loaded, scene.jobs()) == (["emea"], True, ["SUCCESS"])


@scenario()
def plain_asset(scene):
    update_asset(scene, "landed")
    (run,) = scene.runs(1)
    assert "there is no partition to check" in run.log("dq.run")
    assert (run.loaded, run.tries("dq.run"), scene.jobs()) == (False, 1, [])


@scenario()
def producer(scene):
    """The gate has ``fail_on="never"``, so it succeeds on both days."""
    assert scene.trigger(BAD_DAY).finish().loaded
    assert scene.trigger(GOOD_DAY).finish().loaded
    (consumer,) = scene.runs(1, "consumer")
    seen = [(extra["verdict"], extra["score"], extra["partitions"]) for extra in consumer.xcom("consume")]
    assert (seen, scene.jobs()) == ([("passed", 100, [GOOD_DAY])], ["SUCCESS"] * 2)


def play(stack, name):
    folder = stack.home / "scenes" / name
    with OntosDouble() as ontos, DatabricksDouble(folder) as databricks:
        SCENARIOS[name](Scene(stack, name, ontos, databricks, folder))


@pytest.fixture(scope="module")
def outcomes(request, stack):
    """Starts all the selected scenarios, and gives their futures."""
    names = [item.callspec.params["name"] for item in request.session.items if item.module is request.module]
    pool = ThreadPoolExecutor(len(names))
    yield {name: pool.submit(play, stack, name) for name in names}
    pool.shutdown(wait=False)  # A scenario that is left ends when the stack stops.


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(outcomes, name):
    outcomes[name].result()
