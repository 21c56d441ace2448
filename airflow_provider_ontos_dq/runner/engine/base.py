"""What the runner asks of an engine. Only `session` knows which engine runs."""

from __future__ import annotations

import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from ...model.errors import BrokenCheck
from ...model.sqltypes import SqlType, from_spark
from ...sql.run_clock import at_clock
from .errors import describe, error_class

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_ANSI = "spark.sql.ansi.enabled"
_ARITHMETIC = re.compile(r"\bsum\b|[-+]|\*(?!\s*\))", re.IGNORECASE)


class Engine(ABC):
    """One run's use of a Spark session. `session.open_engine` makes it, and cleans up after it."""

    has_dqx: ClassVar[bool]
    """DQX's functions supply the conditions of the checks that they can express."""
    has_java_regex: ClassVar[bool]
    """Regular expressions are Java's, with lookarounds and back-references."""
    has_catalog: ClassVar[bool]
    """Tables have names, and may have row filters and column masks. Without a catalog they have only local paths."""
    compiles_queries: ClassVar[bool]
    """A query becomes generated code, which runs fastest when it has few aggregates."""
    trusts_declared_keys: ClassVar[bool]
    """The optimiser drops a grouping or a join on a key that a table only declares."""
    skips_nan_in_parquet: ClassVar[bool]
    """A filter on a plain Parquet table may miss NaN, which the statistics of its files leave out."""
    tables_at_once: ClassVar[int]
    """How many tables are checked at a time, unless the user says otherwise."""

    def __init__(self, spark: SparkSession, scratch: Path) -> None:
        self.spark, self.scratch = spark, scratch
        self._views: list[str] = []

    def view(self, frame: DataFrame) -> str:
        """Return a new name by which SQL text can read a frame until the run ends. It needs no quotes."""
        name = f"dq_{uuid.uuid4().hex}"
        frame.createOrReplaceTempView(name)
        self._views.append(name)
        return name

    def drop_views(self) -> None:
        with suppress(Exception):  # A lost session has no views, and must not cost the run its report.
            while self._views:
                self.spark.catalog.dropTempView(self._views.pop())

    def sql(self, text: str) -> DataFrame:
        """Return the rows of a query, which runs when they are collected."""
        return self.spark.sql(text)

    def row_type(self, text: str) -> SqlType:
        """Return the columns of a query without running it."""
        return from_spark(self.sql(text).schema.jsonValue())

    def analysed(self, text: str) -> DataFrame:
        """Return the same as `sql`, with its names and types resolved. Raises `BrokenCheck`, which holds no data."""
        try:
            frame = self.sql(text)
            _ = frame.schema
        except Exception as error:
            raise BrokenCheck(self._why_invalid(error)) from None
        return frame

    def _why_invalid(self, error: Exception) -> str:
        return describe(error)

    def users_query(self, text: str, tables: Mapping[str, SqlType], clock: datetime) -> str:
        """Return a user's query so that it reads the run's clock and gives Spark's answer. Raises `BrokenCheck`.

        ``tables`` has the row type of each table that the query names.
        """
        columns = (name for row in tables.values() for name, _ in row.fields)
        return self._as_on_spark(at_clock(text, clock, columns), tables)

    def users_expression(self, text: str, row: SqlType, clock: datetime) -> str:
        """Return the same as `users_query`, for a condition on one row or an aggregate of a table's rows."""
        start, end = "SELECT (", ") FROM dq_row"
        return self.users_query(start + text + end, {"dq_row": row}, clock).removeprefix(start).removesuffix(end)

    @abstractmethod
    def _as_on_spark(self, query: str, tables: Mapping[str, SqlType]) -> str: ...

    @property
    def is_ansi(self) -> bool:
        """The session is in ANSI mode, in which an overflow is an error."""
        return str(self.spark.conf.get(_ANSI)).lower() == "true"

    def refuse_silent_overflow(self, text: str, run: Callable[[], object]) -> None:
        """Raise `BrokenCheck` if users' SQL overflows in a session without ANSI mode, where a sum wraps around.

        ``run`` executes it once more, in ANSI mode, so no other table may be checked meanwhile. Other errors of that
        mode are ignored, as the cluster's setting holds.
        """
        if not _ARITHMETIC.search(text) or self.is_ansi:
            return
        self.spark.conf.set(_ANSI, "true")
        try:
            run()
        except Exception as error:
            if re.search("OVERFLOW|OUT_OF_RANGE", error_class(error)):
                raise BrokenCheck("A number in the rule's SQL overflows. Cast it to a wider decimal first.") from None
        finally:
            self.spark.conf.set(_ANSI, "false")
