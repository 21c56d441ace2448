import json
import re
from pathlib import Path

import pytest

from airflow_provider_ontos_dq import Databricks, Partitioning, on_demand_dag
from tests.world import BAD_DAY, CUSTOMER, FILES, GOOD_DAY, new_dag

CUSTOMERS = {"contract": "Customers", "environment": "prod"}


def trigger(world, form, source=None, **arguments):
    settings = {"engine": Databricks(), "store": world.volume, "poll_interval": 0.05, **arguments}
    dag = on_demand_dag(**{"dag_id": new_dag().dag_id, **(source or {"ontos_conn_id": "ontos"}), **settings})
    return world.airflow.run(dag, None, conf=form)


@pytest.mark.parametrize(
    ("form", "partitions", "state"),
    [
        (CUSTOMERS | {"first_day": GOOD_DAY, "last_day": BAD_DAY}, (GOOD_DAY, BAD_DAY), "failed"),
        ({"class": f" {CUSTOMER} ", "contract": "", "environment": "prod", "whole_tables": True}, (), "success"),
    ],
)
def test_the_form_decides_what_is_checked(world, form, partitions, state):
    run = trigger(world, form, publish=False)
    report = world.report(run)
    assert (run.state, report.partitions) == (state, partitions)
    assert {result.table for result in report.results} == {"main.sales.customers"}


@pytest.mark.parametrize(
    ("form", "words"),
    [
        (CUSTOMERS, "exactly one of a partition"),
        (CUSTOMERS | {"partition": " "}, "exactly one of a partition"),
        (CUSTOMERS | {"partition": GOOD_DAY, "whole_tables": True}, "exactly one of a partition"),
        (CUSTOMERS | {"first_day": GOOD_DAY}, "its first day and its last day"),
        (CUSTOMERS | {"first_day": BAD_DAY, "last_day": GOOD_DAY}, "Swap the two"),
        (CUSTOMERS | {"class": CUSTOMER, "partition": GOOD_DAY}, "either a contract or a class"),
        (CUSTOMERS | {"partition": "2026-1-2"}, "is no date. Write it as 2026-01-02"),
        (CUSTOMERS | {"partition": GOOD_DAY, "where": "NOT deleted"}, "names no schema"),
        (CUSTOMERS | {"window_start": GOOD_DAY}, "is no moment"),
        ({"partition": GOOD_DAY}, "either a contract or a class"),
        ({"contract": "Customers", "enviroment": "dev", "partition": GOOD_DAY}, "no field 'enviroment'"),
    ],
)
def test_an_unclear_form_fails_and_starts_nothing(world, form, words):
    run = trigger(world, form)
    assert words in run.errors["form"]
    assert (run.state, world.jobs(), world.ontos.requests) == ("failed", [], [])


def test_the_manuals_webhook_checks_the_proposed_contract(world):
    manual = (Path(__file__).parent.parent / "docs/ontos.md").read_text()
    (step,) = json.loads(re.search(r"```json\n(.*?)```", manual, re.S)[1])["steps"]
    body = json.loads(step["config"]["body_template"].replace("${entity_id}", world.customers))
    world.ontos.contract(world.customers)["status"] = "proposed"
    dag = on_demand_dag(engine=Databricks(), store=world.volume, ontos_conn_id="ontos")
    assert step["config"]["url"].endswith(f"/api/v2/dags/{dag.dag_id}/dagRuns")
    run = trigger(world, body["conf"])
    (note,) = world.ontos.notes(world.customers)
    assert (run.state, note["short_description"].split(":")[0]) == ("success", world.report(run).verdict.name)


def test_the_forms_text_is_never_a_template(world):
    text = "{{ 6 * 7 }}.sql"
    run = trigger(world, {"environment": "prod", "partition": text}, FILES, partitioning=Partitioning(("tier",)))
    assert (run.state, world.report(run).partitions) == ("success", (text,))
    assert text in trigger(world, {"contract": text, "partition": GOOD_DAY}, publish=False).errors["dq.compile"]


def test_the_note_in_ontos_links_to_the_report_and_to_this_dag_if_it_exists(world, monkeypatch):
    monkeypatch.setenv("AIRFLOW__ONTOS_DQ__ON_DEMAND_DAG_ID", "check_now")
    monkeypatch.setenv("AIRFLOW__API__BASE_URL", "https://airflow.example.com/team/")
    dag_id = world.run().dag.dag_id
    (note,) = world.ontos.notes(world.customers)
    report = f"https://airflow.example.com/team/dags/{dag_id}/runs/manual__{GOOD_DAY}/plugin/data-quality"
    assert f"[Report]({report})" in note["content_markdown"]
    assert "Run data quality checks" not in note["content_markdown"]

    trigger(world, CUSTOMERS | {"partition": BAD_DAY}, dag_id=None)
    (note,) = world.ontos.notes(world.customers)
    assert "[Run data quality checks](https://airflow.example.com/team/dags/check_now)" in note["content_markdown"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"ontos_conn_id": "ontos", "partitioned": True}, "Leave out partitioned"), ({}, "needs contracts to choose")],
)
def test_arguments_that_would_defeat_the_form_are_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        on_demand_dag(engine=Databricks(), store="store", **arguments)


def test_whole_tables_and_a_partition_together_are_refused_in_any_group(world):
    run = world.run(whole_tables=True, publish=False)
    assert "whole_tables is true, and a partition is asked for too" in run.errors["dq.run"]
    assert world.jobs() == []
