"""What a Delta table records about its changes, and how that is read on Databricks."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from ....model.changes import FoundBy
from ....model.sqltypes import quote, quote_table
from ...engine.spark.catalog import newest_version
from ...engine.spark.strings import with_plain_strings
from .feed import present_rows

_COMMITS_MEANWHILE = 100
"""How many commits may follow the newest one before the history is read."""


@dataclass(frozen=True)
class Commit:
    operation: str
    """As in ``DESCRIBE HISTORY``."""
    stamp: str
    """Differs between two commits of the same version."""


class ChangeLog(ABC):
    """One table's record of changes, up to the checked version. Each method raises if its part cannot be read."""

    @abstractmethod
    def table_id(self) -> str: ...

    @abstractmethod
    def commits(self, first: int) -> dict[int, Commit]:
        """Return the commits that are still on record, by version, from ``first`` up to the checked one."""

    @abstractmethod
    def rows_after(self, since: int) -> tuple[DataFrame, FoundBy]:
        """Return the rows of the checked version that were inserted or updated after ``since``."""


@dataclass(frozen=True)
class SparkLog(ChangeLog):
    """Asks Spark's own Delta reader."""

    spark: SparkSession
    name: str
    path: str | None
    version: int

    @property
    def _table(self) -> str:
        return f"delta.{quote(self.path)}" if self.path else quote_table(self.name)

    def table_id(self) -> str:
        return str(self.spark.sql(f"DESCRIBE DETAIL {self._table}").select("id").collect()[0][0])

    def commits(self, first: int) -> dict[int, Commit]:
        limit = max(newest_version(self.spark, self._table) - first, 0) + 1 + _COMMITS_MEANWHILE
        history = self.spark.sql(f"DESCRIBE HISTORY {self._table} LIMIT {limit}")
        found = history.selectExpr("version", "operation", "CAST(timestamp AS STRING)").collect()
        return {version: Commit(*rest) for version, *rest in found if first <= version <= self.version}

    def rows_after(self, since: int) -> tuple[DataFrame, FoundBy]:
        """Try row tracking, and then the feed. No table property tells for sure whether either can be read."""
        pinned = self._load(self.spark.read.option("versionAsOf", self.version))
        if "_metadata" not in map(str.lower, pinned.columns):  # Such a column hides Delta's own.
            with suppress(Exception):
                changed = "_metadata.row_commit_version"
                tracked = pinned.where(f"{changed} > {since} OR {changed} IS NULL")
                tracked = tracked.select(*map(quote, pinned.columns))
                tracked.limit(0).collect()
                return with_plain_strings(tracked), FoundBy.ROW_TRACKING
        reader = self.spark.read.option("readChangeFeed", "true")
        feed = self._load(reader.option("startingVersion", since + 1).option("endingVersion", self.version))
        return present_rows(with_plain_strings(feed), pinned.columns), FoundBy.CHANGE_FEED

    def _load(self, reader: DataFrameReader) -> DataFrame:
        return reader.format("delta").load(self.path) if self.path else reader.table(self._table)
