"""What a daily DAG run asks of Databricks, and that the calls which it saves cost no guarantee."""

import json
import shutil
from pathlib import Path

import pytest

from airflow_provider_ontos_dq.store.layout import page_path
from tests.doubles.databricks import wait_until
from tests.operators.test_run import loaded, waiting


@pytest.mark.parametrize(("deferrable", "most"), [(False, 37), (True, 39)], ids=["on the worker", "deferred"])
def test_a_good_day_takes_a_bounded_number_of_calls(world, deferrable, most):
    dag, world.findings = world.gated(deferrable=deferrable), {}
    assert loaded(world.airflow.run(dag, "2026-01-01"))
    world.databricks.requests.clear()
    assert world.airflow.run(dag, "2026-01-02").state == "success"
    assert sum(not path.endswith("/runs/get") for _, path in world.databricks.requests) <= most


@pytest.mark.parametrize("loss", [shutil.rmtree, lambda folder: (folder / "plan.json").write_text("{")])
def test_an_unchanged_plan_is_stored_again_if_it_was_lost(world, loss):
    dag, world.findings = world.gated(), {}
    folder = Path(world.store.root, "plans", world.airflow.run(dag, "2026-01-01").xcom("dq.compile")["plan"])
    stored = {path: path.read_bytes() for path in folder.rglob("*.*")}
    loss(folder)
    assert loaded(world.airflow.run(dag, "2026-01-02"))
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == stored


def test_a_page_links_to_ontos_whose_address_is_stored_a_day_late(world):
    dag, world.findings = world.gated(), {}
    world.databricks.refuse("/ontos.json", 400, times=1)
    first = world.airflow.run(dag, "2026-01-01").xcom("dq.run")
    assert f"{world.ontos.url}/data-contracts/" in world.store.read(page_path(first["run"])).decode()
    assert "ontos.json" not in world.store.names(f"plans/{first['plan']}")
    world.airflow.run(dag, "2026-01-02")
    assert json.loads(world.store.read(f"plans/{first['plan']}/ontos.json"))["url"] == world.ontos.url


def test_a_dag_run_that_is_made_again_cancels_the_job_of_the_deleted_one(world):
    old = waiting(world, files=True)
    new = world.airflow.start(old.dag).until("dq.run", "deferred")
    wait_until(lambda: world.databricks.runs[0].result)
    world.databricks.release()
    assert (loaded(new.finish()), world.jobs()) == (True, ["CANCELED", "SUCCESS"])


def test_a_clear_cancels_the_job_that_a_retry_started(world):
    world.databricks.break_next_run()
    run = world.start(files=True, retries=1, deferrable=True).until("dq.run", "deferred")
    assert world.jobs() == ["FAILED"]
    world.databricks.hold()
    run.kill_worker("dq.run").until("dq.run", "deferred").clear("dq.run").until("dq.run", "deferred")
    wait_until(lambda: world.databricks.runs[1].result)
    world.databricks.release()
    assert (loaded(run.finish()), world.jobs()) == (True, ["FAILED", "CANCELED", "SUCCESS"])
