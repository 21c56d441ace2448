"""The double against clients that are not ours, and the compute against what serverless is known to do."""

import asyncio
import json

import pytest
from airflow.providers.common.compat.sdk import AirflowException
from airflow.providers.databricks.hooks.databricks import DatabricksHook

from airflow_provider_ontos_dq.backends.engines import Databricks
from airflow_provider_ontos_dq.backends.job_settings import one_off_run
from airflow_provider_ontos_dq.backends.wheel import build_wheel
from tests.backends.sample import write_customers
from tests.doubles.databricks import DatabricksDouble, Output, on_jvm, wait_until

REQUEST = one_off_run(Databricks(), "/Volumes/main/dq/runs/a.whl", "run", "argument")


@pytest.fixture
def double(tmp_path, monkeypatch):
    with DatabricksDouble(tmp_path, compute=lambda task: Output("x" * 6_000_000 + "end", "Boom")) as databricks:
        monkeypatch.setenv("AIRFLOW_CONN_DATABRICKS_DEFAULT", databricks.connection)
        yield databricks


def test_the_stock_hook_follows_a_failing_run(double):
    hook = DatabricksHook()
    run_id = hook.submit_run({**REQUEST, "idempotency_token": "t" * 64})
    double.wait_until_idle()

    async def state():
        async with DatabricksHook() as asynchronous:
            return await asynchronous.a_get_run_state(run_id)

    assert asyncio.run(state()) == hook.get_run_state(str(run_id))
    assert hook.get_run_state(run_id).result_state == "FAILED"
    assert hook.submit_run({**REQUEST, "idempotency_token": "t" * 64}) == run_id
    output = hook.get_run_output(hook.get_run_tasks(run_id)[0]["run_id"])
    assert (output["error"], output["logs_truncated"], output["logs"][-3:]) == ("Boom", True, "end")
    with pytest.raises(AirflowException, match="Status Code: 400"):
        hook.get_run_output(run_id)


def test_the_stock_hook_finds_a_saved_job_that_skips_excess_runs(double):
    hook = DatabricksHook()
    job_id = hook.create_job({**REQUEST, "name": "Checks", "queue": {"enabled": False}})
    assert (hook.find_job_id_by_name("Checks"), hook.find_job_id_by_name("checks")) == (job_id, None)
    double.hold()
    hook.run_now({"job_id": str(job_id)})
    excess = hook.run_now({"job_id": job_id})
    wait_until(lambda: hook.get_run_state(excess).is_terminal)
    assert hook.get_run_state(excess).life_cycle_state == "SKIPPED"


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda hook: hook.get_run(1), "Run 1 does not exist"),
        (lambda hook: hook.run_now({"job_id": 1}), "Job 1 does not exist"),
        (lambda hook: hook.submit_run({**REQUEST, "idempotency_token": "t" * 65}), "at most 64"),
        (lambda hook: hook.submit_run(one_off_run(Databricks(), "a.whl", "run", "x" * 10_000)), "10000 bytes"),
    ],
)
def test_refusals_are_http_400(double, call, message):
    with pytest.raises(AirflowException, match=f"{message}.*Status Code: 400"):
        call(DatabricksHook())


PROBE = """
import json, sys
from pyspark.sql import SparkSession

def main():
    spark = SparkSession.builder.getOrCreate()
    from databricks.labs.dqx.engine import DQEngine
    from databricks.sdk import WorkspaceClient
    import os, tempfile

    def attempt(action):
        try:
            return action()
        except Exception as error:
            return str(error)

    client = WorkspaceClient(host=os.environ["DATABRICKS_HOST"], token=os.environ["DATABRICKS_TOKEN"], auth_type="pat")
    DQEngine(client, spark)
    seen = {
        "rows": spark.read.table("`Main`.`sales`.`customers`").count(),
        "zone": spark.conf.get("spark.sql.session.timeZone"),
        "absent": attempt(lambda: spark.table("main.sales.absent").schema),
        "airflow": attempt(lambda: __import__("airflow")),
        "cast": attempt(lambda: spark.sql("SELECT CAST('x' AS INT)").collect()),
        "cache": attempt(lambda: spark.range(1).cache()),
        "setting": attempt(lambda: spark.conf.set("spark.sql.codegen.wholeStage", "false")),
        "rename": attempt(lambda: os.replace(tempfile.mkstemp()[1], sys.argv[1])),
        "disk": attempt(lambda: spark.read.parquet(tempfile.mkdtemp()).schema),
        "context": attempt(lambda: spark.sparkContext),
    }
    open(sys.argv[1], "w").write(json.dumps(seen))
    sys.exit(0)
"""


@pytest.mark.jvm
def test_the_jvm_compute_behaves_like_serverless(double, tmp_path):
    double.compute = on_jvm()
    double.register_table("main.sales.customers", write_customers(tmp_path / "customers"))
    (tmp_path / "source" / "runner").mkdir(parents=True)
    (tmp_path / "source" / "runner" / "main.py").write_text(PROBE)
    wheel = build_wheel(tmp_path / "source")
    double.local_path(f"{double.volume}/{wheel.name}").write_bytes(wheel.content)
    request = one_off_run(Databricks(), f"{double.volume}/{wheel.name}", "probe", f"{double.volume}/seen.json")
    DatabricksHook().submit_run(request)
    wait_until(lambda: not double.jobs_running, timeout=600)

    assert double.runs[0].output["error"] == "SystemExit: 0", double.runs[0].output["error_trace"]
    seen = json.loads(double.local_path(f"{double.volume}/seen.json").read_text())
    assert (seen["rows"], seen["zone"]) == (5, "UTC")
    assert "TABLE_OR_VIEW_NOT_FOUND" in seen["absent"]
    assert "import of airflow halted" in seen["airflow"]
    assert "CAST_INVALID_INPUT" in seen["cast"]
    assert "NOT_SUPPORTED_WITH_SERVERLESS" in seen["cache"]
    assert "CONFIG_NOT_AVAILABLE" in seen["setting"]
    assert "Function not implemented" in seen["rename"]
    assert "Path does not exist: dbfs:/" in seen["disk"]
    assert "JVM_ATTRIBUTE_NOT_SUPPORTED" in seen["context"]
    assert ("GET", "/api/2.1/clusters/spark-versions") in double.requests
