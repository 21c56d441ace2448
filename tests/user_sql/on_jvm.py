"""Runs a folder's specifications on JVM Spark, and writes down which groupings its optimiser keeps."""

import json
import sys
from dataclasses import replace
from pathlib import Path

from databricks.labs.dqx.rule import CHECK_FUNC_REGISTRY
from pyspark.sql import SparkSession

from airflow_provider_ontos_dq.model.plan import Plan
from airflow_provider_ontos_dq.model.spec import RunSpec
from airflow_provider_ontos_dq.runner.engine.spark.engine import SparkEngine
from airflow_provider_ontos_dq.runner.rows.checked_rows import CheckedRows
from airflow_provider_ontos_dq.runner.rows.tables import Tables
from airflow_provider_ontos_dq.sql.helpers import Duplicates, Keys, Lookup
from airflow_provider_ontos_dq.sql.rows import opaque_rows
from tests.proof.on_jvm import INTERPRETED, SETTINGS
from tests.slices import on_jvm


def optimised_plans(spark, folder):
    """The view's own grouping tells the optimiser that ``id`` is a key, as RELY does on Databricks."""
    plan = Plan.from_json((folder / "plan.json").read_bytes())
    view = spark.range(9).selectExpr("id DIV 2 AS id").selectExpr("coalesce(id, 0) AS id").distinct()
    key = next(table.key for table in plan.tables if table.schema == "t")
    tables = Tables(SparkEngine(spark, folder), plan, RunSpec.from_json((folder / "whole.spec").read_bytes()))
    stored = tables.open(key)
    tables._opened[key] = replace(stored, frame=view, view=tables.engine.view(view))
    rows = CheckedRows.of(tables, key, ())
    frames = {
        "plain": view.distinct(),
        "key": spark.sql(rows.shared_keys(Duplicates(("`id`",)))),
        "reference": rows.with_helpers([Lookup("`id`", False, (Keys(key, "`id`"),))]),
        "users": rows.frame(opaque_rows(rows.source)).distinct(),
        "filter": rows.frame(opaque_rows(stored.view)).where("id > 7"),
    }
    return {name: str(frame._jdf.queryExecution().optimizedPlan().toString()) for name, frame in frames.items()}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    spark = SparkSession.builder.config(map=SETTINGS | INTERPRETED).getOrCreate()
    (folder / "plans.json").write_text(json.dumps(optimised_plans(spark, folder)))
    on_jvm.main(folder)
    (folder / "functions.json").write_text(json.dumps(CHECK_FUNC_REGISTRY))
