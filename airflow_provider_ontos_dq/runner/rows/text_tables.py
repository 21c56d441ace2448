"""Turns a CSV file into a table of text on either engine."""

from __future__ import annotations

import uuid
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from ...model.constraints import Kind, Unique
from ...model.plan import TablePlan
from ...model.spec import EngineKind
from ...model.sqltypes import INTEGER_BITS, parse_type, quote
from ..engine.spark.catalog import Snapshot
from .csv import read_csv

MAX_MEGABYTES = {EngineKind.LOCAL: 1024, EngineKind.DATABRICKS: 64}


def read_text_table(spark: SparkSession, path: Path, table: TablePlan, engine: EngineKind, scratch: Path) -> Snapshot:
    """Return a CSV file's rows, with every column as text.

    On Databricks the rows are sent with the query, because Spark there cannot read the driver's own disk.
    """
    import pyarrow.parquet

    rows, notes = read_csv(path, table, MAX_MEGABYTES[engine])
    if engine is EngineKind.LOCAL:
        staged = scratch / f"{uuid.uuid4().hex}.parquet"
        pyarrow.parquet.write_table(rows, staged)
        frame = spark.read.parquet(str(staged))
    else:
        schema = StructType([StructField(name, StringType()) for name in rows.column_names])
        frame = spark.createDataFrame(list(zip(*rows.to_pydict().values(), strict=True)), schema)
    return Snapshot(_with_equal_keys_alike(frame, table), None, tuple(notes))


def _with_equal_keys_alike(frame: DataFrame, table: TablePlan) -> DataFrame:
    """Give one spelling to the texts in a unique key that are one value of its declared type, such as 1 and 01.

    They then count as duplicates. A column with no such texts stays as it was typed.
    """
    parts = (part for check in table.checks if isinstance(check.test, Unique) for part in check.test.key)
    keys = {path[0].lower() for part in parts for path in part if len(path) == 1}
    declared = {".".join(column.path).lower(): parse_type(column.type or "") for column in table.columns}
    for name in frame.columns:
        sqltype = declared.get(name.lower())
        if name.lower() not in keys or sqltype is None or sqltype.kind in (None, Kind.STRING):
            continue
        # ODCS 3.0 calls timestamps dates too.
        wide = {"date": "timestamp", **dict.fromkeys(INTEGER_BITS, "bigint")}.get(sqltype.name, sqltype.ddl)
        text, value = quote(name), f"try_cast({quote(name)} AS {wide})"
        spellings = (
            frame.where(f"{value} IS NOT NULL").groupBy(F.expr(value)).agg(F.expr(f"count(DISTINCT {text}) AS n"))
        )
        if spellings.where("n > 1").take(1):
            alike = f"CASE WHEN {value} IS NULL THEN {text} ELSE max({text}) OVER (PARTITION BY {value}) END"
            frame = frame.withColumn(name, F.expr(alike))
    return frame
