"""The action "Run data quality checks": a form in Airflow's UI, and a DAG for its REST API to trigger."""

from airflow_provider_ontos_dq import Databricks, on_demand_dag

dag = on_demand_dag(
    ontos_conn_id="ontos",
    environments=["prod", "dev"],
    engine=Databricks(),
    store="/Volumes/main/dq/runs",
)
