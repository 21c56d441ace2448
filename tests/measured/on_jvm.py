"""Runs a specification on JVM Spark, and the plan's checks file on stock DQX. Its environment has no Airflow."""

import json
import sys
from pathlib import Path

import yaml
from databricks.labs.dqx.engine import DQEngineCore
from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import RunSpec
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run
from tests.proof.on_jvm import INTERPRETED, OFFLINE, SETTINGS

ROW = (
    "SELECT id, current_timestamp() - INTERVAL {hours} HOURS AS at, CAST({amount} AS DECIMAL(9,2)) AS amount, "
    "CAST(from_utc_timestamp(current_timestamp() - INTERVAL {hours} HOURS, 'Asia/Tokyo') AS STRING) AS at_text "
    "FROM range({rows})"
)


def by_stock_dqx(spark, checks, **table):
    """Return the names of the checks that flag a row."""
    spark.sql(ROW.format(hours=0, amount=10, rows=2)).createOrReplaceTempView("raw")
    engine, frame = DQEngineCore(OFFLINE, spark), spark.sql(ROW.format(**table))
    rows = (
        row for check in checks for row in engine.apply_checks_by_metadata(frame, [check]).select("_errors").take(1)
    )
    return [error["message"] if error["skipped"] else error["name"] for (errors,) in rows for error in errors or ()]


def main(folder):
    SparkSession.builder.config(map=SETTINGS | INTERPRETED).getOrCreate().sparkContext.setLogLevel("OFF")
    plan = Plan.from_json((folder / "plan.json").read_bytes())
    spec = RunSpec.from_json((folder / "spec.json").read_bytes())
    checks = yaml.safe_load((folder / "orders.yml").read_text())
    with spark_session(spec.engine_kind) as spark:
        (folder / "report.json").write_text(run(plan, spec, spark)[0].to_json())
        stock = {
            "good": by_stock_dqx(spark, checks, hours=3, amount=10.05, rows=2),
            "bad": by_stock_dqx(spark, checks, hours=5, amount=-1, rows=3),
        }
        (folder / "stock.json").write_text(json.dumps(stock))
        spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
