"""Airflow runs every example DAG, with the real runner on real data."""

import functools
import os
import subprocess
import sys

import pytest
from airflow.dag_processing.dagbag import DagBag

from airflow_provider_ontos_dq.store.folder import FolderStore
from tests.doctor.workspace import replaying, with_identity
from tests.doubles.databricks import on_jvm, on_sail
from tests.doubles.datahub import DataHubDouble
from tests.in_process import at
from tests.world import BAD_DAY, CUSTOMER, EXAMPLES, GOOD_DAY, SALES, example

BLIZZARD = "2013-02-08"


@functools.cache
def dags():
    bag = DagBag(EXAMPLES)
    assert bag.import_errors == {}
    for task in (task for dag in bag.dags.values() for task in dag.tasks if hasattr(task, "poll_interval")):
        task.poll_interval = 0.25  # A trigger waits for one interval, however soon the job ends.
    return bag.dags


@pytest.fixture
def flights(world, tmp_path_factory):
    folder = tmp_path_factory.getbasetemp() / "flights"
    if not folder.exists():
        example("flights_gate")["write_flights"](folder)
    world.databricks.register_table("main.nyc.flights", folder)
    world.databricks.compute = on_sail


def counts(report):
    (result,) = report.results
    of_shapes = [check for check in result.checks if check.constraint.startswith("sh:")]
    return result.rows, {check.constraint: check.violations for check in of_shapes}


def assert_the_flights_figures(run, store):
    year, day = (store.load_report(run.xcom(f"{group}.run")["run"]) for group in ("year", "day"))
    assert counts(year) == (336_776, {"sh:minCount": 8_255, "sh:uniqueValuesFor": 48})
    assert counts(day) == (930, {"sh:minCount": 472, "sh:uniqueValuesFor": 0})
    assert (year.verdict, run.states["load_year"]) == ("warned", "success")
    assert (day.verdict, run.states["load_day"]) == ("failed", "upstream_failed")
    assert "472 of 930 rows" in run.errors["day.gate"]


def test_every_example_has_a_test():
    source = "".join(file.read_text() for file in (EXAMPLES.parent / "tests/example_dags").glob("test_*.py"))
    assert [name for name in dags() if f'dags()["{name}"]' not in source] == ["sales_gate"], "The demo runs that one"


def test_the_demo_loads_the_good_day_and_blocks_the_bad_one(tmp_path):
    stale = tmp_path / "demo/sales/warehouse/orders" / f"{BAD_DAY}.parquet"
    stale.parent.mkdir(parents=True)
    stale.touch()
    home = tmp_path / "home"
    home.mkdir()
    command = [sys.executable, EXAMPLES / "demo.py", tmp_path / "demo"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, env={**os.environ, "HOME": str(home)})

    assert (done.returncode, done.stderr) == (0, ""), done.stdout
    assert f"{GOOD_DAY} was loaded" in done.stdout
    assert f"{BAD_DAY} was blocked" in done.stdout
    assert "customers.email.pattern" in done.stdout
    assert len(done.stdout.splitlines()) < 45
    assert b"New in this run" in (tmp_path / done.stdout.splitlines()[-1]).read_bytes()
    assert [file.name for file in stale.parent.iterdir()] == [f"{GOOD_DAY}.parquet"]
    assert not (home / "airflow").exists()


def test_ontos_and_databricks(world):
    world.use_real_data()
    good = world.airflow.run(dags()["ontos_databricks"], GOOD_DAY)
    assert (good.states["load"], world.shown()) == ("success", ["passed"])
    bad = world.airflow.run(dags()["ontos_databricks"], BAD_DAY)
    assert (bad.states["load"], world.shown()) == ("upstream_failed", ["failed"])
    assert "customers.email.pattern failed on 3 of 40 rows. Not an email address" in bad.errors["dq.gate"]
    assert world.jobs() == ["SUCCESS"] * 2


def test_separate_operators(world):
    world.use_real_data()
    run = world.airflow.run(dags()["separate_operators"], BAD_DAY)
    assert "failed on 5 of 200 rows" in run.errors["gate"]
    assert (run.state, run.states["publish"], run.states["load"]) == ("failed", "success", "upstream_failed")


def test_flights_on_the_local_engine(airflow):
    run = airflow.run(dags()["flights_local"], BLIZZARD)
    assert_the_flights_figures(run, FolderStore(example("flights_gate")["HOME"] / "store"))


@pytest.mark.jvm
@pytest.mark.usefixtures("flights")
def test_flights_with_dqx_on_jvm_spark(world):
    world.databricks.compute = on_jvm()
    assert_the_flights_figures(world.airflow.run(dags()["flights_databricks"], BLIZZARD), world.store)


@pytest.mark.usefixtures("flights")
def test_a_year_in_one_job_holds_back_17_days(world):
    run = world.airflow.start(dags()["range_backfill"], None).until("dq.gate", "success")
    allowed, blocked = run.xcom("dq.gate"), run.xcom("dq.gate", "summary")["blocked"]
    assert (len(allowed), len(blocked), world.jobs()) == (348, 17, ["SUCCESS"])
    assert BLIZZARD in blocked
    run.until("load[0]", "success")
    assert sum(name.startswith("load") for name in run.states) == 348


@pytest.mark.usefixtures("flights")
def test_a_range_with_absent_days_loads_only_the_days_that_are_there(world):
    run = world.airflow.run(dags()["range_backfill"], None, conf={"first": "2013-12-30", "last": "2014-01-01"})
    assert (run.state, run.xcom("dq.gate")) == ("success", ["2013-12-30", "2013-12-31"])


def test_asset_gating(world):
    world.use_real_data()
    events = world.airflow.run(dags()["check_orders"], GOOD_DAY).asset_events
    assert [(event.extra["verdict"], event.extra["score"]) for event in events] == [("passed", 100)]
    assert world.airflow.run(dags()["report_on_orders"], None, events=events).xcom("report") == [GOOD_DAY]


def test_every_table_of_a_class(world):
    world.use_real_data([GOOD_DAY])
    text = (SALES / "customers.odcs.yaml").read_text().replace("schema: sales", "schema: crm")
    world.ontos.add_contract(text, id="crm", name="CRM")
    world.databricks.register_table("main.crm.customers", world.write("crm", world.rows("customers", [BAD_DAY])))

    run = world.airflow.run(dags()["class_sweep"])
    verdicts = {result.table: result.verdict for result in world.report(run).results}
    assert verdicts == {"main.sales.customers": "passed", "main.crm.customers": "failed"}
    assert (run.state, len(world.ontos.verdicts(CUSTOMER)), world.jobs()) == ("failed", 2, ["SUCCESS"])


def test_promotion(world):
    world.ontos.contract(world.orders)["status"] = "approved"
    world.use_real_data([GOOD_DAY], catalog="dev")
    run = world.airflow.run(dags()["promotion"], None)
    assert [(each["previous"], each["status"]) for each in run.xcom("promote")] == [("approved", "active")]
    assert world.ontos.contract(world.orders)["status"] == "active"


def test_a_saved_jobs_scheduled_runs_are_collected_and_published(world):
    world.use_real_data()
    assert world.airflow.run(dags()["save_job"], GOOD_DAY).state == "success"
    assert world.airflow.run(dags()["collect_job"], GOOD_DAY).xcom("collect") == []
    assert world.ontos.summary(world.orders)["overall_score_percent"] == 100

    (job_id,) = world.databricks.jobs.saved
    world.databricks.fire_schedule(job_id, at("2026-01-03T03:00"))
    assert world.jobs() == ["SUCCESS"] * 2
    run = world.airflow.run(dags()["collect_job"], BAD_DAY)
    assert ([each["verdict"] for each in run.xcom("collect")], run.state) == (["failed"], "success")
    assert world.ontos.summary(world.orders)["overall_score_percent"] < 100


def test_two_catalogs(world, monkeypatch):
    world.use_real_data()
    with DataHubDouble() as datahub:
        monkeypatch.setenv("AIRFLOW_CONN_DATAHUB", datahub.connection())
        run = world.airflow.run(dags()["two_catalogs"], BAD_DAY)
    shown = datahub.shown()
    assert (shown["customers.email.pattern"], shown["customers.name.maxLength"]) == ("FAILURE", "SUCCESS")
    assert (run.states["load"], world.shown()) == ("upstream_failed", ["failed"])


def test_shapes_as_code(world):
    world.use_real_data([GOOD_DAY], catalog="dev")
    world.ontos.add_model("<urn:a> <urn:left> <urn:over> .", "shapes.ttl")
    run = world.airflow.run(dags()["shapes_as_code"], None)
    assert (run.state, run.xcom("push")) == ("success", {"shapes.ttl": "updated"})
    assert world.airflow.run(dags()["shapes_as_code"], None).xcom("push") == {"shapes.ttl": "unchanged"}


def test_on_demand(world):
    world.use_real_data()
    run = world.airflow.run(dags()["ontos_dq_on_demand"], None, conf={"contract": "Customers", "partition": BAD_DAY})
    assert (run.state, world.shown()) == ("failed", ["failed"])
    assert "customers.email.pattern failed on 3 of 40 rows" in run.errors["dq.gate"]


def test_the_doctor_uses_airflows_connections_and_fails_its_task(world):
    with_identity(world.databricks).compute = replaying()
    run = world.airflow.run(dags()["ontos_dq_doctor"])
    assert (run.state, "0 failed" in run.xcom("doctor", "findings")) == ("success", True)
    world.databricks.break_next_run(f"Refused {world.databricks.token}")
    run = world.airflow.run(dags()["ontos_dq_doctor"], BAD_DAY)
    assert (run.state, "Refused ***" in run.errors["doctor"]) == ("failed", True)
