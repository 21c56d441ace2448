"""Reads a table of Unity Catalog at one Delta version, with its policies, and says when no version can be pinned."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from pyspark.sql import DataFrame, Row, SparkSession

from ....model.errors import BrokenCheck
from ....model.sqltypes import quote_table
from ..errors import describe
from .protection import CatalogEntry, Protection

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


@dataclass(frozen=True)
class Snapshot:
    """A table's rows, with what the report says about how they were read."""

    frame: DataFrame
    version: int | None = None
    notes: tuple[str, ...] = ()
    protection: Protection = field(default_factory=Protection)


def read_table(spark: SparkSession, name: str, version: int | None) -> Snapshot:
    """Return a table at ``version``, or at its newest one. If that cannot be pinned, return it as it is, with a note.

    A version that was asked for is never replaced by another: that raises `BrokenCheck`.
    """
    table = quote_table(name)
    try:
        newest = _newest_commit(spark, table)  # Spark 3.5 ignores the version of what has no history, such as a view.
        pinned = int(newest["version"]) if version is None else version
        frame = spark.read.option("versionAsOf", pinned).table(table)
        frame.limit(0).collect()  # Spark Connect reports a refusal only when the frame is used.
    except Exception as error:
        if version is not None:
            raise BrokenCheck(
                f"Cannot read version {version} of {name}: {describe(error)} "
                "Ask for a version that it has, or for none, in versions= or --table-version."
            ) from error
        frame = spark.read.table(table)
        frame.limit(0).collect()  # If the table cannot be read at all, this error says why.
        protection = CatalogEntry(spark, name).protection(False, refused=error_condition(error) in _POLICY_ERRORS)
        return Snapshot(frame, None, (unpinned_note(name, error),), protection)
    entry = CatalogEntry(spark, name)
    notes = _expiry_notes(name, newest, entry.properties) if pinned == newest["version"] else ()
    return Snapshot(frame, pinned, notes, entry.protection(True, refused=False))


def newest_version(spark: SparkSession, table: str) -> int:
    """Return a Delta table's newest version."""
    return int(_newest_commit(spark, table)["version"])


def _newest_commit(spark: SparkSession, table: str) -> Row:
    """Return the first row of a table's history. It asks twice, so that one passing error leaves no table unpinned."""
    query = f"DESCRIBE HISTORY {table} LIMIT 1"
    try:
        return spark.sql(query).collect()[0]
    except Exception:
        return spark.sql(query).collect()[0]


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


def unpinned_note(name: str, error: Exception) -> str:
    """Return the report's note on a table whose version could not be pinned."""
    return (
        f"No version of {name} could be pinned, so a write during the run may be seen by some checks only, "
        f"and a load cannot ask for the checked version. The engine said: {describe(error)}"
    )


def error_condition(error: Exception) -> str:
    """Return the name of an engine error's condition, such as ``DELTA_CONCURRENT_APPEND``, without its subclass.

    Spark puts it in brackets before the message, also where Py4J or Spark Connect keeps no field for it.
    """
    found = re.search(r"\[([A-Z][A-Z0-9_]+)(\.[A-Z0-9_]+)*]", str(error))
    return found[1] if found else ""
