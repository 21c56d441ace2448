"""Spark on Databricks, as an `Engine`."""

from __future__ import annotations

from collections.abc import Mapping

from ....model.sqltypes import SqlType
from ..base import Engine


class SparkEngine(Engine):
    has_dqx = has_java_regex = has_catalog = True
    compiles_queries = trusts_declared_keys = skips_nan_in_parquet = True
    tables_at_once = 8

    def _as_on_spark(self, query: str, tables: Mapping[str, SqlType]) -> str:
        return query
