"""The DAGs whose held days the scheduler lane mends and releases. They share the store that the API server shows."""

import os
from pathlib import Path

from airflow.sdk import DAG, task

from airflow_provider_ontos_dq import Databricks, DataQualityTaskGroup

HOME = Path(os.environ["AIRFLOW_HOME"])
SHARED = {"environment": "prod", "store": "/Volumes/main/dq/runs", "poll_interval": 0.5}


def append(name, line):
    with (HOME / name).open("a") as file:
        file.write(f"{line}\n")


def tell(context):
    append(f"{context['ti'].dag_id}.alerts", context["dq"].summary.replace("\n", " | "))


@task
def load(day, ti=None):
    append(f"{ti.dag_id}.loaded", day)


with DAG("held_backfill", params={"first": "", "last": ""}):
    gate = DataQualityTaskGroup(
        ontos_conn_id="ontos_held",
        contracts=["Customers"],
        engine=Databricks(conn_id="databricks_held"),
        partition_range=("{{ params.first }}", "{{ params.last }}"),
        per_partition=True,
        recheck=True,
        notify=tell,
        notify_on=["passed", "warned", "failed", "broken"],
        **SHARED,
    )
    load.expand(day=gate.partitions)

with DAG("held_asking"):
    gate = DataQualityTaskGroup(
        ontos_conn_id="ontos_held",
        contracts=["Customers"],
        engine=Databricks(conn_id="databricks_held"),
        partitioned=True,
        on_bad_data="ask",
        notify=tell,
        **SHARED,
    )
    load.expand(day=gate.partitions)
