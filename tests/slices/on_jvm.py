"""Runs each specification of a folder on JVM Spark, and writes its report beside it."""

import sys
from pathlib import Path

from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run
from tests.proof.on_jvm import INTERPRETED, SETTINGS


def main(folder):
    SparkSession.builder.config(map=SETTINGS | INTERPRETED).getOrCreate().sparkContext.setLogLevel("OFF")
    plan = Plan.from_json((folder / "plan.json").read_bytes())
    with spark_session(EngineKind.DATABRICKS) as spark:
        for file in folder.glob("*.spec"):
            file.with_suffix(".report").write_text(run(plan, RunSpec.from_json(file.read_bytes()), spark)[0].to_json())
        spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
