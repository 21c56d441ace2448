"""A DAG for each scenario of the scheduler lane, named after it. Each has connections of its own."""

import runpy
from datetime import datetime, timedelta, timezone
from pathlib import Path

from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, Asset, CronPartitionTimetable, PartitionedAssetTimetable, get_parsing_context, task

from airflow_provider_ontos_dq import Databricks, DataQualityTaskGroup, Partitioning
from airflow_provider_ontos_dq.operators import DqGateOperator, DqxRunOperator, ShaclCompileOperator
from airflow_provider_ontos_dq.sensors import DqxRunSensor

SALES = Path(__file__).parents[3] / "example_dags/sales"
FILES = {"shape_files": [SALES / "shapes.ttl"], "contract_files": [SALES / "customers.odcs.yaml"]}
WHERE = {"environment": "prod", "store": "/Volumes/main/dq/runs"}
START = datetime(2025, 1, 1, tzinfo=timezone.utc)


def new_dag(name, schedule=None, retries=0, **default_args):
    default_args = {"retries": retries, "retry_delay": timedelta(0), **default_args}
    # These schedules have ended, so that only a scenario starts a run.
    ended = {"end_date": START + timedelta(days=30)} if name in ("backfill", "partition_key") else {}
    return DAG(name, schedule=schedule, start_date=START, catchup=False, default_args=default_args, **ended)


def gated(name, *, ontos=False, dag=None, timeout=None, **arguments):
    """The DAG ``dq >> load``. A name that ends in ``deferred`` waits in the triggerer."""
    if get_parsing_context().dag_id not in (None, name):
        return
    source = {"ontos_conn_id": f"ontos_{name}", "contracts": ["Customers"]} if ontos else FILES
    waiting = {"deferrable": name.endswith("deferred"), "poll_interval": 1}
    with new_dag(name, **dag or {}):
        engine = Databricks(conn_id=f"databricks_{name}")
        group = DataQualityTaskGroup(engine=engine, partitioned=True, **source, **WHERE, **waiting, **arguments)
        group.run.execution_timeout = timeout
        group >> EmptyOperator(task_id="load")


gated("killed_worker", dag={"retries": 1})
gated("killed_on_the_last_try", ontos=True)
gated("cleared_after_the_end", dag={"retries": 1})
gated("stale_report", require_publish=False)
gated("triggerer_restart_deferred")
gated("triggerer_handover_deferred")
for way in ("on_the_worker", "deferred"):
    gated(f"cleared_run_task_{way}", dag={"retries": 1})
    gated(f"cleared_group_{way}")
    gated(f"marked_failed_{way}")
# On the worker, the time must last until the job has started, even on a busy machine.
gated("timed_out_on_the_worker", timeout=timedelta(seconds=45), dag={"priority_weight": 100})
gated("timed_out_deferred", timeout=timedelta(seconds=45), dag={"priority_weight": 100})
gated("backfill", ontos=True, dag={"schedule": "@daily"})
gated("partition_key", dag={"schedule": CronPartitionTimetable("0 2 * * *", timezone="UTC")})
gated(
    "partitioned_asset",
    dag={"schedule": PartitionedAssetTimetable(assets=Asset("regions"))},
    partitioning=Partitioning(columns=("tier",)),
)
gated("plain_asset", dag={"schedule": [Asset("landed")], "retries": 1})
gated("producer", outlets=[Asset("checked")], fail_on="never")

with new_dag("consumer", [Asset("checked")]):

    @task
    def consume(triggering_asset_events=None):
        return [event.extra for events in triggering_asset_events.values() for event in events]

    consume()

with new_dag("rescheduled_sensor"):
    engine = Databricks(conn_id="databricks_rescheduled_sensor")
    plan = ShaclCompileOperator(task_id="compile", engine=engine, **FILES, **WHERE).output
    job = DqxRunOperator(task_id="run", plan=plan, engine=engine, partitioned=True, wait=False).output
    result = DqxRunSensor(task_id="wait", run=job, mode="reschedule", poke_interval=10).output
    DqGateOperator(task_id="gate", run=result, plan=plan) >> EmptyOperator(task_id="load")


# The example itself, with a schedule that has ended, so that only its scenario starts runs.
if get_parsing_context().dag_id in (None, "hourly_gate"):
    hourly = runpy.run_path(str(SALES.parent / "hourly_gate.py"))
    hourly["dag"].end_date = hourly["dag"].start_date + timedelta(days=1)
    hourly["gate"].compile.contract_files = [SALES.parent / "clicks/clicks.odcs.yaml"]
