"""Runs the contenders in turn in one Spark session, and prints their times and counts as JSON lines.

It runs in the engine's own environment, which has DQX and no Airflow.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import EngineKind, RunSpec
from airflow_provider_ontos_dq.runner.engine.session import spark_session
from airflow_provider_ontos_dq.runner.main import run

from . import workload
from .memory import peak_megabytes

Counts = dict[str, int]

JVM_SETTINGS = {
    "spark.master": "local[*]",
    "spark.driver.memory": "4g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.liveUpdate.period": "0",
    "spark.ui.showConsoleProgress": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.sql.session.timeZone": "UTC",
    "spark.log.level": "OFF",
}


@contextlib.contextmanager
def session(engine: str) -> Iterator[Any]:
    if engine == "sail":
        with spark_session(EngineKind.LOCAL) as spark:
            yield spark
        return
    from pyspark.sql import SparkSession

    # PySpark sets this in a process that has connected to Sail, and the programs that it starts inherit it.
    os.environ.pop("SPARK_CONNECT_MODE_ENABLED", None)
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with SparkSession.builder.config(map=dict(JVM_SETTINGS)).getOrCreate() as spark:
        yield spark


class Contenders:
    """Each goes from its own description of the checks to counts, so planning is part of its time."""

    def __init__(self, spark: Any, engine: str, plan: Path, data: str) -> None:
        self.spark, self.engine, self.data = spark, engine, data
        self.plan = Plan.from_json(plan.read_bytes())
        self.names = {check.name: check.tags[0] for check in self.plan.tables[0].checks if check.tags}
        self.rules = workload.rules(len(self.names))
        self.report_bytes = 0

    def scan(self) -> None:
        frame = self.spark.read.parquet(self.data)
        frame.selectExpr(
            *(f"max({f'length({c})' if t == 'string' else c}) AS m_{c}" for c, t in frame.dtypes)
        ).collect()

    def _counts_sql(self) -> list[str]:
        return [f"count(CASE WHEN {rule.failing} THEN 1 END) AS {rule.name}" for rule in self.rules]

    def hand(self) -> Counts:
        return dict(self.spark.read.parquet(self.data).selectExpr(*self._counts_sql()).collect()[0].asDict())

    def duckdb(self) -> Counts:
        import duckdb

        query = f"SELECT {', '.join(self._counts_sql())} FROM read_parquet(?)".replace("regexp_like", "regexp_matches")
        row = duckdb.execute(query, [f"{self.data}/*.parquet"]).fetchall()[0]
        return {rule.name: count for rule, count in zip(self.rules, row, strict=True)}

    def stock(self) -> Counts:
        from databricks.labs.dqx.engine import DQEngineCore

        # All that the engine asks of a workspace client, with no way to reach a network.
        client = SimpleNamespace(
            config=SimpleNamespace(_product_info=None), clusters=SimpleNamespace(select_spark_version=lambda: None)
        )
        checks = [rule.dqx for rule in self.rules]
        checked = DQEngineCore(client, self.spark).apply_checks_by_metadata(self.spark.read.parquet(self.data), checks)
        return dict(checked.selectExpr("explode(_errors) AS e").groupBy("e.name").count().collect())

    def ours(self) -> Counts:
        engine_kind = EngineKind.LOCAL if self.engine == "sail" else EngineKind.DATABRICKS
        report, _ = run(self.plan, RunSpec("bench", self.plan.id, engine_kind, tables={"t": self.data}), self.spark)
        checks = [check for check in report.results[0].checks if check.name in self.names]
        if any(check.violations is None or len(check.samples) != min(5, check.violations) for check in checks):
            raise SystemExit(f"A check is broken or lacks samples: {report.to_json()[:2000]}")
        self.report_bytes = len(report.to_json())
        return {self.names[check.name]: check.violations or 0 for check in checks}


def shuffled_bytes(spark: Any, engine: str) -> int:
    """Since the session began."""
    if engine == "sail":
        return 0
    context = spark.sparkContext._jsc.sc()
    context.listenerBus().waitUntilEmpty()
    return int(context.statusStore().executorList(True).head().totalShuffleWrite())


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("engine", choices=("sail", "jvm"))
    parser.add_argument("ways", type=lambda text: text.split(","))
    parser.add_argument("--case", nargs=2, action="append", metavar=("PLAN", "DATA"), required=True)
    parser.add_argument("--warm-up", nargs=2, metavar=("PLAN", "DATA"))
    parser.add_argument("--rounds", type=int, default=1)
    options = parser.parse_args()
    logging.disable(logging.INFO)
    with session(options.engine) as spark:
        for way in options.ways if options.warm_up else ():
            getattr(Contenders(spark, options.engine, Path(options.warm_up[0]), options.warm_up[1]), way)()
        for case, (plan, data) in enumerate(options.case):
            contenders = Contenders(spark, options.engine, Path(plan), data)
            for way in options.ways * options.rounds:
                contender: Callable[[], Counts | None] = getattr(contenders, way)
                shuffled, started = shuffled_bytes(spark, options.engine), time.perf_counter()
                counts = contender()
                line = {
                    "case": case,
                    "way": way,
                    "seconds": time.perf_counter() - started,
                    "shuffled_bytes": shuffled_bytes(spark, options.engine) - shuffled,
                    "peak_mb": peak_megabytes(),
                    "report_bytes": contenders.report_bytes,
                    "counts": counts and {name: count for name, count in counts.items() if count},
                }
                print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
