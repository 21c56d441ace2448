"""The embedded Sail, which reads and writes local files only."""

from __future__ import annotations

import re
import uuid
from collections.abc import Mapping
from pathlib import Path

import pyarrow.parquet
from pyspark.sql import DataFrame
from pyspark.sql.connect import dataframe, plan

from ....errors import BrokenCheck
from ....model.plan import TablePlan
from ....sql.types import SqlType
from ..base import Engine, Snapshot
from ..errors import describe
from ..opened import OpenTable
from .delta import LocalLog, LocalTarget
from .parquet import read_parquet
from .values import literal_path, read_delta, with_spark_nan


class SailEngine(Engine):
    has_dqx = has_java_regex = has_catalog = sets_table_properties = False
    compiles_queries = trusts_declared_keys = skips_nan_in_parquet = False
    tables_at_once, csv_megabytes = 4, 1024

    def sql(self, text: str) -> DataFrame:
        # `SparkSession.sql` asks the server at once, and Sail would parse and plan the query twice.
        return dataframe.DataFrame(plan.SQL(text), self.spark)  # type: ignore[arg-type]

    def target(self, place: str) -> LocalTarget:
        return LocalTarget(place, self.spark, self.scratch)

    def change_log(self, table: TablePlan, path: str | None, opened: OpenTable, version: int) -> LocalLog:
        return LocalLog(Path(literal_path(path or "", self.scratch)), version, opened.frame, self.scratch)

    def _as_on_spark(self, query: str, tables: Mapping[str, SqlType]) -> str:
        from .spark_semantics import query_as_on_spark  # A run without users' SQL is spared sqlglot.

        return query_as_on_spark(query, tables)

    def _why_invalid(self, error: Exception) -> str:
        # Sail's parser lists every token that it would have accepted, at a position in our wrapped statement.
        if found := re.search(r"found (\S+) at \d+:\d+ expected", str(error)):
            return f"The local engine does not understand the query at {found[1]}. Run it on Databricks, or rewrite it."
        return describe(error)

    def _read_table(self, table: TablePlan, version: int | None) -> Snapshot:
        raise BrokenCheck(
            f"Cannot read table {table.table}: the local engine has no catalog. "
            f"Give its path in tables= or as --table {table.schema}=PATH."
        )

    def _read_url(self, table: TablePlan, url: str, version: int | None) -> Snapshot:
        raise self._reads_no_url("the local engine", table, url)

    def _read_delta(self, path: str, version: int) -> DataFrame:
        return read_delta(self.spark, literal_path(path, self.scratch), self.scratch, version)

    def _read_parquet(self, table: TablePlan, path: str) -> Snapshot:
        frame, notes = read_parquet(self.spark, Path(path), table, self.scratch)
        return Snapshot(with_spark_nan(frame), None, tuple(notes))

    def _text_frame(self, rows: pyarrow.Table) -> DataFrame:
        staged = self.scratch / f"{uuid.uuid4().hex}.parquet"
        pyarrow.parquet.write_table(rows, staged)
        return self.spark.read.parquet(str(staged))
