"""Writes a Delta table and reads its changes, with Spark's own Delta reader and statements."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame, DataFrameReader, DataFrameWriter, Row, SparkSession
from pyspark.sql.types import ArrayType, DataType, MapType, StructType

from ....model.changes import FoundBy
from ....sql import text as sql
from ....sql.types import quote, quote_table
from ..change_log import Change, ChangeLog, present_rows
from ..commits import OWNER, Commit, Record
from ..nested import with_plain_strings
from ..targets import Detail, Target, despite_conflicts, storable, time_columns

_RECENT_COMMITS = 20
_COMMITS_MEANWHILE = 100
"""How many commits may follow the newest one before the history is read."""
_NEEDS_MAPPING = re.compile(r"[ ,;{}()\n\t=]")


def newest_commit(spark: SparkSession, table: str) -> Row:
    """Return the first row of a table's history. It asks twice, so that one passing error leaves no table unpinned."""
    query = f"DESCRIBE HISTORY {table} LIMIT 1"
    try:
        return spark.sql(query).collect()[0]
    except Exception:
        return spark.sql(query).collect()[0]


@dataclass(frozen=True)
class SparkTarget(Target):
    place: str
    spark: SparkSession

    def exists(self) -> bool:
        if "/" in self.place and ":" not in self.place and not self._has_log():
            return False
        with suppress(Exception):
            return bool(self.read().columns)
        if "/" in self.place and ":" in self.place and self._has_files():
            with suppress(Exception):  # Another run may just have created it.
                return bool(self.read().columns)
            raise self._holds_files()
        return False

    def _has_files(self) -> bool:
        reader = self.spark.read.format("binaryFile").option("recursiveFileLookup", "true")
        try:
            return bool(reader.load(self.place).select("path").take(1))
        except Exception:  # There is no such folder. If it cannot be written either, writing says why.
            return False

    @property
    def _name(self) -> str:
        return f"delta.{quote(self.place)}" if "/" in self.place else quote_table(self.place)

    def read(self, version: int | None = None) -> DataFrame:
        reader = self.spark.read
        if version is not None:
            reader = reader.option("versionAsOf", version)
        frame = reader.format("delta").load(self.place) if "/" in self.place else reader.table(self._name)
        return with_plain_strings(frame)

    def detail(self) -> Detail:
        (row,) = self.spark.sql(f"DESCRIBE DETAIL {self._name}").collect()
        return Detail(row["id"], row["properties"] or {}, row["partitionColumns"] or ())

    def commits(self) -> Iterator[Commit]:
        recent = self._history(f" LIMIT {_RECENT_COMMITS}")
        yield from recent
        if len(recent) == _RECENT_COMMITS:
            yield from (commit for commit in self._history("") if commit.version < recent[-1].version)

    def _history(self, limit: str) -> list[Commit]:
        rows = self.spark.sql(f"DESCRIBE HISTORY {self._name}{limit}").collect()
        return [
            Commit(row["version"], row["timestamp"].timestamp(), row.asDict(), not row["operation"].endswith("TABLE"))
            for row in sorted(rows, key=lambda row: -row["version"])
        ]

    def create(self, like: DataFrame, partition_columns: Sequence[str] = ()) -> None:
        def create(empty: DataFrame) -> None:
            writer = empty.write.mode("ignore").partitionBy(*partition_columns)
            self._save(
                writer.option("delta.columnMapping.mode", "name") if _needs_column_mapping(like.schema) else writer
            )

        _with_times_if_possible(create, like.limit(0))

    def set_owner(self, owner: str) -> None:
        despite_conflicts(lambda: self.spark.sql(self.owner_statement(owner)).collect())

    def owner_statement(self, owner: str) -> str:
        return f"ALTER TABLE {self._name} SET TBLPROPERTIES ({sql.string(OWNER)} = {sql.string(owner)})"

    def replace(self, rows: DataFrame, where: str, columns: Collection[str], record: Record) -> None:
        stored = self.read()
        known = set(map(str.lower, stored.columns))
        if new := [quote(name) for name in rows.columns if name.lower() not in known]:
            nothing = replace(record, write="", partitions=sql.FALSE).to_json()  # The condition may need them.
            _with_times_if_possible(
                lambda empty: self._save(empty.write.mode("append").option("userMetadata", nothing)),
                stored.limit(0).crossJoin(rows.select(*new).limit(0)),
            )
            stored = self.read()
        rows = storable(rows, time_columns(stored.schema))
        writer = rows.write.mode("overwrite").option("userMetadata", record.to_json())
        self._save(writer if where == sql.TRUE else writer.option("replaceWhere", where))

    def add(self, rows: DataFrame, instead_of: str | None = None) -> None:
        # An append reads nothing, so it does not conflict with the commits of other runs.
        writer = rows.write.mode("overwrite" if instead_of else "append")
        despite_conflicts(lambda: self._save(writer.option("replaceWhere", instead_of) if instead_of else writer))

    def _commit(self, writer: DataFrameWriter) -> None:
        if "/" in self.place:
            writer.save(self.place)
        else:
            writer.saveAsTable(self._name)


def _with_times_if_possible(write: Callable[[DataFrame], None], empty: DataFrame) -> None:
    """Write new columns, with text in place of TIME if this Delta refuses that type."""
    if times := time_columns(empty.schema):
        with suppress(Exception):  # Any other error comes again below.
            despite_conflicts(lambda: write(storable(empty, times)))
            return
    despite_conflicts(lambda: write(storable(empty)))


def _needs_column_mapping(datatype: DataType) -> bool:
    """Return True if a name, at any depth, has a character that Delta allows only with column mapping."""
    if isinstance(datatype, StructType):
        return any(_NEEDS_MAPPING.search(field.name) or _needs_column_mapping(field.dataType) for field in datatype)
    if isinstance(datatype, MapType):
        return _needs_column_mapping(datatype.keyType) or _needs_column_mapping(datatype.valueType)
    return isinstance(datatype, ArrayType) and _needs_column_mapping(datatype.elementType)


@dataclass(frozen=True)
class SparkLog(ChangeLog):
    spark: SparkSession
    name: str
    path: str | None
    version: int

    @property
    def _table(self) -> str:
        return f"delta.{quote(self.path)}" if self.path else quote_table(self.name)

    def table_id(self) -> str:
        return str(self.spark.sql(f"DESCRIBE DETAIL {self._table}").select("id").collect()[0][0])

    def commits(self, first: int) -> dict[int, Change]:
        limit = max(newest_commit(self.spark, self._table)["version"] - first, 0) + 1 + _COMMITS_MEANWHILE
        history = self.spark.sql(f"DESCRIBE HISTORY {self._table} LIMIT {limit}")
        found = history.selectExpr("version", "operation", "CAST(timestamp AS STRING)").collect()
        return {version: Change(*rest) for version, *rest in found if first <= version <= self.version}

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
