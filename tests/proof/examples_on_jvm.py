"""Runs a plan on JVM Spark, and its checks files on stock DQX. Its environment has DQX and no Airflow."""

import sys
from collections import defaultdict
from json import dumps
from pathlib import Path

import yaml
from databricks.labs.dqx.engine import DQEngineCore
from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec, Sampling
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run
from tests.proof.on_jvm import INTERPRETED, OFFLINE, SETTINGS


def by_the_runner(spark, plan):
    """Return each check's count of failing rows, or its error."""
    report, _ = run(plan, RunSpec("test", plan.id, EngineKind.DATABRICKS, sampling=Sampling(rows=0)), spark)
    checks = (check for result in report.results for check in result.checks)
    return {check.name: check.detail if check.status == "broken" else check.violations for check in checks}


def by_stock_dqx(spark, folder):
    """Return the ids of the rows that fail each check. Each query doubles the plan after it, so they go one by one."""
    engine, found = DQEngineCore(OFFLINE, spark), defaultdict(list)
    for file in folder.glob("*.yml"):
        checks = yaml.safe_load(file.read_text())
        queries = [check for check in checks if check["check"]["function"] == "sql_query"]
        for group in ([check for check in checks if check not in queries], *([query] for query in queries)):
            for key, errors in (
                engine.apply_checks_by_metadata(spark.table(file.stem), group).select("id", "_errors").collect()
            ):
                for error in errors or ():
                    found[error["name"]].append(error["message"] if error["skipped"] else str(key))
    return found


def main(folder):
    # On a few rows, generating code takes longer than running without it. The corpus runs with it.
    settings = SETTINGS | INTERPRETED
    SparkSession.builder.config(map=settings).getOrCreate().sparkContext.setLogLevel("OFF")
    with spark_session(EngineKind.DATABRICKS) as spark:
        for file in folder.glob("*.parquet"):
            spark.read.parquet(str(file)).createOrReplaceTempView(file.stem)
        plan = Plan.from_json((folder / "plan.json").read_bytes())
        (folder / "runner.json").write_text(dumps(by_the_runner(spark, plan)))
        (folder / "stock.json").write_text(dumps(by_stock_dqx(spark, folder)))
        spark.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
