"""The embedded Sail, as an `Engine`."""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....model.sqltypes import SqlType
from ..base import Engine
from ..errors import describe


class SailEngine(Engine):
    has_dqx = has_java_regex = has_catalog = False
    compiles_queries = trusts_declared_keys = skips_nan_in_parquet = False
    tables_at_once = 4

    def _as_on_spark(self, query: str, tables: Mapping[str, SqlType]) -> str:
        from .spark_semantics import query_as_on_spark  # A run without users' SQL is spared sqlglot.

        return query_as_on_spark(query, tables)

    def _why_invalid(self, error: Exception) -> str:
        # Sail's parser lists every token that it would have accepted, at a position in our wrapped statement.
        if found := re.search(r"found (\S+) at \d+:\d+ expected", str(error)):
            return f"The local engine does not understand the query at {found[1]}. Run it on Databricks, or rewrite it."
        return describe(error)
