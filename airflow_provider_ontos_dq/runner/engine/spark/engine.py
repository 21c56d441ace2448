"""Spark on Databricks. It reads a table at one Delta version, and says when no version can be pinned."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import TYPE_CHECKING

import pyspark.errors.utils
from pyspark.sql import DataFrame, Row, SparkSession

from ....errors import BrokenCheck
from ....model.causes import COMMIT, FILE
from ....model.plan import TablePlan
from ....sql.types import SqlType, quote, quote_table
from ..base import Engine, Snapshot
from ..declarations import Declarations
from ..errors import describe
from ..opened import OpenTable
from .declarations import read_declarations
from .delta import SparkLog, SparkTarget, newest_commit
from .parquet import read_parquet
from .protection import CatalogEntry

if TYPE_CHECKING:
    import pyarrow

_POLICY_ERRORS = frozenset(
    {
        "COLUMN_MASKS_FEATURE_NOT_SUPPORTED",
        "ROW_LEVEL_SECURITY_FEATURE_NOT_SUPPORTED",
        "ROW_LEVEL_SECURITY_COLUMN_MASK_FEATURE_NOT_SUPPORTED",
        "FGAC_TIME_TRAVEL_NOT_SUPPORTED",
    }
)
"""The error conditions with which Databricks refuses history and time travel on a table that has a policy."""
_RETENTION = re.compile(r"delta\.deletedfileretentionduration=(?:interval )?(\d+) (hour|day|week)")
_USUAL_RETENTION = timedelta(weeks=1)
_ORIGINS = {
    COMMIT: ("row_commit_version", "{}"),
    FILE: ("file_path", "regexp_extract({}, '/(([^/=]+=[^/]*/)*[^/]+)$', 1)"),
}
"""Each with its field of ``_metadata``. Only a table with row tracking knows the commit.

A file is named with its partition's folders, as Spark gives files of several partitions one name.
"""


class SparkEngine(Engine):
    has_dqx = has_java_regex = has_catalog = sets_table_properties = True
    compiles_queries = trusts_declared_keys = skips_nan_in_parquet = True
    tables_at_once, csv_megabytes = 8, 64

    def __init__(self, spark: SparkSession, scratch: Path) -> None:
        super().__init__(spark, scratch)
        # PySpark 4 would record the calling line of each column that DQX builds. That is most of the trips to the JVM,
        # and no error of ours shows it. Its setting cannot be changed in a running session.
        vars(pyspark.errors.utils)["_enable_debugging_cache"] = False

    def target(self, place: str) -> SparkTarget:
        return SparkTarget(place, self.spark)

    def change_log(self, table: TablePlan, path: str | None, opened: OpenTable, version: int) -> SparkLog:
        return SparkLog(self.spark, table.table, path, version)

    def declarations(self, place: str, opened: OpenTable) -> Declarations:
        return read_declarations(self.spark, place, opened)

    def with_origins(self, opened: OpenTable) -> tuple[str, dict[str, str]]:
        if not opened.columnar or opened.protection.may_hide or opened.row.field("_metadata"):
            return opened.view, {}
        fields: list[str] = []
        with suppress(Exception):  # Asking for a field that it lacks would put a long error into the job's log.
            fields = opened.frame.selectExpr("_metadata").selectExpr("_metadata.*").columns
        found = {
            name: value.format(f"_metadata.{field}") for name, (field, value) in _ORIGINS.items() if field in fields
        }
        if not found:
            return opened.view, {}
        columns = {name: f"dq_origin{number}" for number, name in enumerate(found)}
        return self.view(opened.frame.selectExpr("*", *(f"{found[n]} AS {columns[n]}" for n in found))), columns

    def _as_on_spark(self, query: str, tables: Mapping[str, SqlType]) -> str:
        return query

    def _read_table(self, table: TablePlan, version: int | None) -> Snapshot:
        """If the newest version cannot be pinned, return the table as it is, with a note."""
        name, quoted = table.table, quote_table(table.table)
        try:
            # Spark 3.5 ignores the version of what has no history, such as a view.
            newest = newest_commit(self.spark, quoted)
            pinned = int(newest["version"]) if version is None else version
            frame = self.spark.read.option("versionAsOf", pinned).table(quoted)
            frame.limit(0).collect()  # Spark Connect reports a refusal only when the frame is used.
        except Exception as error:
            if version is not None:
                raise BrokenCheck(
                    f"Cannot read version {version} of {name}: {describe(error)} "
                    "Ask for a version that it has, or for none, in versions= or --table-version."
                ) from error
            frame = self.spark.read.table(quoted)
            frame.limit(0).collect()  # If the table cannot be read at all, this error says why.
            refused = _error_condition(error) in _POLICY_ERRORS
            protection = CatalogEntry(self.spark, name).protection(False, refused)
            return Snapshot(frame, None, (_unpinned_note(name, error),), protection)
        entry = CatalogEntry(self.spark, name)
        notes = _expiry_notes(name, newest, entry.properties) if pinned == newest["version"] else ()
        return Snapshot(frame, pinned, notes, entry.protection(True, refused=False))

    def _read_url(self, table: TablePlan, url: str, version: int | None) -> Snapshot:
        try:
            newest = int(newest_commit(self.spark, f"delta.{quote(url)}")["version"])
        except Exception as error:
            newest = None
            if version is None:  # Read as Parquet, the deleted rows of a Delta table would come back.
                with suppress(Exception):  # If it is no Parquet either, reading it says why.
                    if (frame := self.spark.read.format("delta").load(url)).columns:
                        return Snapshot(frame, None, (_unpinned_note(url, error),), is_delta=True)
        return self._read_path(table, url, version, newest)

    def _read_delta(self, path: str, version: int) -> DataFrame:
        return self.spark.read.option("versionAsOf", version).format("delta").load(path)

    def _read_parquet(self, table: TablePlan, path: str) -> Snapshot:
        return Snapshot(read_parquet(self.spark, path))

    def _text_frame(self, rows: pyarrow.Table) -> DataFrame:
        """Send the rows with the query, because Spark on Databricks cannot read the driver's own disk."""
        from pyspark.sql.pandas.types import from_arrow_schema

        schema = from_arrow_schema(rows.schema)
        return self.spark.createDataFrame(list(zip(*rows.to_pydict().values(), strict=True)), schema)


def _expiry_notes(name: str, commit: Row, properties: str) -> tuple[str, ...]:
    """Return a note for a version that Delta serves only while it is the newest, as it is older than the retention."""
    stated = _RETENTION.search(properties)
    retention = timedelta(**{f"{stated[2]}s": int(stated[1])}) if stated else _USUAL_RETENTION
    if datetime.now(timezone.utc) - commit["timestamp"].astimezone(timezone.utc) < retention:
        return ()
    return (
        f"Version {commit['version']} of {name} is older than the table's delta.deletedFileRetentionDuration, so it "
        "cannot be read after the next commit, even an OPTIMIZE. If a load is refused it, check the table again.",
    )


def _unpinned_note(name: str, error: Exception) -> str:
    """Return the report's note on a table whose version could not be pinned."""
    return (
        f"No version of {name} could be pinned, so a write during the run may be seen by some checks only, "
        f"and a load cannot ask for the checked version. The engine said: {describe(error)}"
    )


def _error_condition(error: Exception) -> str:
    """Return the name of an engine error's condition, such as ``DELTA_CONCURRENT_APPEND``, without its subclass.

    Spark puts it in brackets before the message, also where Py4J or Spark Connect keeps no field for it.
    """
    found = re.search(r"\[([A-Z][A-Z0-9_]+)(\.[A-Z0-9_]+)*]", str(error))
    return found[1] if found else ""
