"""Runs the specification in a folder on JVM Spark, and writes the report. Its environment has no Airflow."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import RunSpec
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run
from tests.proof.on_jvm import SETTINGS

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    SparkSession.builder.config(map=SETTINGS).getOrCreate().sparkContext.setLogLevel("OFF")
    spec = RunSpec.from_json((folder / "spec.json").read_bytes())
    with spark_session(spec.engine_kind) as spark:
        report, _ = run(Plan.from_json((folder / "plan.json").read_bytes()), spec, spark)
        (folder / "report.json").write_text(report.to_json())
        spark.stop()
