"""Runs the corpus in a folder on JVM Spark, and writes the counts. Its environment has DQX and no Airflow."""

import json
import sys
from pathlib import Path
from types import SimpleNamespace

import yaml
from databricks.labs.dqx.engine import DQEngineCore
from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec, Sampling
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run

SHORT_RUN = (
    "-XX:TieredStopAtLevel=1",
    "-XX:ReservedCodeCacheSize=256m",
    "-XX:+UseSerialGC",
    "-XX:MetaspaceSize=512m",
    "-Xms1g",
    "-XX:+UnlockDiagnosticVMOptions",
    "-XX:-BytecodeVerificationRemote",
)
SETTINGS = {
    "spark.master": "local[1]",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.extraJavaOptions": " ".join(SHORT_RUN),
    # With these two, generated code is compiled once, and not again for each task's class loader.
    "spark.sql.artifact.isolation.enabled": "false",
    "spark.sql.codegen.cache.maxEntries": "5000",
    "spark.sql.shuffle.partitions": "1",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
INTERPRETED = {"spark.sql.codegen.wholeStage": "false", "spark.sql.codegen.factoryMode": "NO_CODEGEN"}
"""Quicker where each query runs once, on a few rows."""
OFFLINE = SimpleNamespace(
    config=SimpleNamespace(_product_info=None), clusters=SimpleNamespace(select_spark_version=lambda: None)
)
"""What DQX's engine asks of a workspace client. It cannot reach a network."""


def by_the_runner(spark, folder):
    """Files and views have their rules divided differently, so one lane reads each."""
    plan = Plan.from_json((folder / "plan.json").read_bytes())
    file = {plan.tables[0].key: str(folder / f"{folder.name}.parquet")}
    tables = file if spark.conf.get("spark.sql.ansi.enabled") == "true" else {}
    report, _ = run(
        plan, RunSpec("test", plan.id, EngineKind.DATABRICKS, tables=tables, sampling=Sampling(rows=0)), spark
    )
    (result,) = report.results
    return {c.name: (c.detail or result.reason) if c.violations is None else c.violations for c in result.checks}


def by_stock_dqx(spark, folder):
    checks = DQEngineCore.load_checks_from_local_file(str(folder / "checks.yml"))
    assert checks == yaml.safe_load((folder / "checks.yml").read_text())
    counts = dict.fromkeys((check["name"] for check in checks), 0)
    engine, table = DQEngineCore(OFFLINE, spark), spark.table(f"`{folder.name}`")
    # Each query doubles the plan of the checks after it, so those are applied one by one.
    queries = [check for check in checks if check["check"]["function"] == "sql_query"]
    for group in ([check for check in checks if check not in queries], *([query] for query in queries)):
        rows = engine.apply_checks_by_metadata(table, group).select("_errors").collect()
        for error in (error for (errors,) in rows for error in errors or ()):
            counts[error["name"]] = error["message"] if error["skipped"] else counts[error["name"]] + 1
    return counts


def main(corpus, output):
    SparkSession.builder.config(map=SETTINGS).getOrCreate().sparkContext.setLogLevel("OFF")
    found = {}
    with spark_session(EngineKind.DATABRICKS) as spark:
        for file in corpus.glob("*/*.parquet"):
            spark.read.parquet(str(file)).createOrReplaceTempView(f"`{file.stem}`")
        for ansi in ("true", "false"):
            spark.conf.set("spark.sql.ansi.enabled", ansi)
            for folder in sorted(corpus.iterdir()):
                for route, count in (("runner", by_the_runner), ("stock", by_stock_dqx)):
                    try:
                        found[f"{route} {ansi} {folder.name}"] = count(spark, folder)
                    except Exception as error:
                        found[f"{route} {ansi} {folder.name}"] = str(error)[:2000]
        spark.stop()
    output.write_text(json.dumps(found))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
