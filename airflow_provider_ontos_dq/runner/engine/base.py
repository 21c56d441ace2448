"""What the runner asks of an engine. Only `session` knows which engine runs."""

from __future__ import annotations

import functools
import math
import os
import re
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from pyspark import inheritable_thread_target
from pyspark.sql import DataFrame, SparkSession

from ...errors import BrokenCheck
from ...model.plan import TablePlan
from ...sql.steps import WIDE
from ...sql.text_values import with_text_values
from ...sql.types import SqlType, from_spark
from ...sql.users_text import at_clock
from .change_log import ChangeLog
from .csv import with_equal_keys_alike
from .declarations import Declarations
from .errors import describe, error_class
from .files import TABLE_MARKS, Files, Format, first_file, format_of, is_pattern, not_by_path, table_in
from .nested import with_plain_strings
from .opened import OpenTable, Protection
from .targets import Target

if TYPE_CHECKING:
    import pyarrow

T = TypeVar("T")
R = TypeVar("R")
Values = tuple[Any, ...]
"""One row of a query's answer."""
LEAST_BYTES_TO_SKIP = 16 * 2**20
"""The JVM reads a smaller table sooner than it compiles one more aggregate."""
_MOST_BYTES_TO_LIST = 2**20
_ANSI = "spark.sql.ansi.enabled"
_ARITHMETIC = re.compile(r"\bsum\b|[-+]|\*(?!\s*\))", re.IGNORECASE)


@dataclass(frozen=True)
class Snapshot:
    """A table's rows, with what the report says about how they were read."""

    frame: DataFrame
    version: int | None = None
    notes: tuple[str, ...] = ()
    protection: Protection = field(default_factory=Protection)
    is_delta: bool = False
    """It is Delta, although it has no ``version``."""
    text_only: bool = False
    sql_format: str | None = "parquet"
    """As `OpenTable.sql_format`, unless it is Delta."""


class Engine(ABC):
    """One run's use of a Spark session. `session.open_engine` makes it, and cleans up after it."""

    has_dqx: ClassVar[bool]
    """DQX's functions supply the conditions of the checks that they can express."""
    has_java_regex: ClassVar[bool]
    """Regular expressions are Java's, with lookarounds and back-references."""
    has_catalog: ClassVar[bool]
    """Tables have names, and may have row filters and column masks. Without a catalog they have only local paths."""
    sets_table_properties: ClassVar[bool]
    """A write can give a new Delta table its properties, such as a change data feed."""
    compiles_queries: ClassVar[bool]
    """A query becomes generated code, which runs fastest when it has few aggregates."""
    trusts_declared_keys: ClassVar[bool]
    """The optimiser drops a grouping or a join on a key that a table only declares."""
    skips_nan_in_parquet: ClassVar[bool]
    """A filter on a plain Parquet table may miss NaN, which the statistics of its files leave out."""
    groups_hashes_faster: ClassVar[bool] = False
    """Counting the distinct hashes of a key costs far less than grouping by the key."""
    tables_at_once: ClassVar[int]
    """How many tables are checked at a time, unless the user says otherwise."""
    csv_megabytes: ClassVar[int]
    """The most CSV or JSON Lines that it reads for one table, once unpacked."""

    def __init__(self, spark: SparkSession, scratch: Path) -> None:
        self.spark, self.scratch = spark, scratch
        self._views: list[str] = []

    def open(self, table: TablePlan, path: str | None, version: int | None = None) -> OpenTable:
        """Return the table at a path or else in the catalog, at its newest Delta version or the one asked for.

        Raises `BrokenCheck` if it cannot be read. A version that was asked for is never replaced by another.
        """
        try:
            if path is None:
                read = self._read_table(table, version)
            elif _is_url(path):
                read = self._read_url(table, path, version)
            else:
                read = self._read_path(table, path, version, _newest_logged_version(table, path))
            if not read.frame.columns:
                place = path or table.table
                raise BrokenCheck(f"Cannot read table {table.schema}: {place} holds no data. Check the path.")
            frame = with_plain_strings(read.frame)
            return OpenTable(
                frame=frame,
                view=self.view(frame),
                row=with_text_values(from_spark(read.frame.schema.jsonValue()), table),
                stored=read.frame.schema,
                version=read.version,
                is_delta=read.is_delta or read.version is not None,
                text_only=read.text_only,
                columnar=path is not None or read.version is not None,
                path=path,
                notes=read.notes,
                protection=read.protection,
                sql_format="delta" if read.is_delta or read.version is not None else read.sql_format,
            )
        except BrokenCheck:
            raise
        except Exception as error:
            advice = "Check the path." if path else "Check its name and grants, or give a path for it."
            raise BrokenCheck(f"Cannot read table {path or table.table}: {describe(error)} {advice}") from error

    def _read_path(self, table: TablePlan, path: str, version: int | None, newest: int | None) -> Snapshot:
        """Read a path as Delta if it has a ``newest`` version, or else in the format that its files are named for."""
        if version is not None and (newest is None or version > newest):
            raise BrokenCheck(f"{path} has no Delta version {version}. Ask for one that it has, or for none.")
        if newest is not None:
            version = newest if version is None else version
            return Snapshot(self._read_delta(path, version), version)
        first = path if _is_url(path) else first_file(Path(path)) or path
        if (kind := format_of(first)) is Format.EXCEL:
            raise BrokenCheck(f"{first} is a spreadsheet, which is not read. Save its sheet as 'CSV UTF-8'.")
        if _is_url(path):
            if kind in (Format.CSV, Format.JSON):
                raise self._reads_no_url(f"the {kind.upper()} reader", table, path)
            self._refuse_other_tables(path)
        elif kind is not Format.PARQUET and first is not path:
            (files := Files.at(Path(path))).require(kind)
            if kind in (Format.CSV, Format.JSON):
                return self._read_text(table, files)
        if kind in (Format.ORC, Format.AVRO):
            return self._read_natively(table, path, kind)
        return self._read_parquet(table, path)

    def _read_text(self, table: TablePlan, files: Files) -> Snapshot:
        from .text_files import read_text_files  # A run on tables is spared pyarrow's readers.

        rows, notes, is_plain = read_text_files(files, table, self.csv_megabytes)
        frame = with_equal_keys_alike(self._text_frame(rows), table)
        return Snapshot(frame, None, tuple(notes), text_only=True, sql_format="csv" if is_plain else None)

    def _read_natively(self, table: TablePlan, path: str, kind: Format) -> Snapshot:
        """Read ORC or Avro. Unlike this, SQL takes the columns of a folder from one of its files."""
        frame = self.spark.read.option("mergeSchema", "true").format(kind.value).load(path)
        return Snapshot(frame, sql_format=kind.value if kind is Format.AVRO or Path(path).is_file() else None)

    def _refuse_other_tables(self, url: str) -> None:
        """Raise `BrokenCheck` if a URL is that of an Iceberg or Hudi table, or of its folder of data."""
        folder = url.rstrip("/").removesuffix("/data")
        for mark, kind in TABLE_MARKS.items():
            try:
                _ = self.spark.read.format("binaryFile").load(f"{folder}/{mark}").schema
            except Exception:
                continue
            raise not_by_path(folder, kind)

    @staticmethod
    def _reads_no_url(reader: str, table: TablePlan, url: str) -> BrokenCheck:
        return BrokenCheck(
            f"Cannot read table {table.schema}: {reader} reads no URL, such as {url}. Mount or copy the data."
        )

    @abstractmethod
    def _read_table(self, table: TablePlan, version: int | None) -> Snapshot: ...

    @abstractmethod
    def _read_url(self, table: TablePlan, url: str, version: int | None) -> Snapshot: ...

    @abstractmethod
    def _read_delta(self, path: str, version: int) -> DataFrame: ...

    @abstractmethod
    def _read_parquet(self, table: TablePlan, path: str) -> Snapshot: ...

    @abstractmethod
    def _text_frame(self, rows: pyarrow.Table) -> DataFrame: ...

    @abstractmethod
    def change_log(self, table: TablePlan, path: str | None, opened: OpenTable, version: int) -> ChangeLog:
        """Return the record of changes of a Delta table that was opened at ``version``."""

    def with_origins(self, opened: OpenTable) -> tuple[str, dict[str, str]]:
        """Return a relation of a table's rows and, by `model.causes`' names, the SQL for their file and commit in it.

        It has only those that the engine knows.
        """
        return opened.view, {}

    def few_values(self, opened: OpenTable, columns: Collection[str]) -> tuple[str, Collection[str]]:
        """Return a small relation that holds every value of some of these text columns, and which they are.

        They are those whose values the engine can list for far less than a scan costs. It may hold other values too.
        """
        return "", ()

    def _planned_bytes(self, opened: OpenTable) -> float:
        """Return a table's size as the JVM's optimiser knows it. Spark Connect tells none, which gives infinity."""
        with suppress(Exception):
            return int(str(opened.frame._jdf.queryExecution().analyzed().stats().sizeInBytes()))
        return math.inf

    def is_small(self, opened: OpenTable) -> bool:
        """Return True if a table is known to be so small that skipping its files would cost more than it saves."""
        return self._planned_bytes(opened) < LEAST_BYTES_TO_SKIP

    def lists_failures(self, opened: OpenTable, checks: int) -> bool:
        """Return True if a table has so few rows that listing what each one fails beats planning the aggregates."""
        return checks <= WIDE and self._planned_bytes(opened) < _MOST_BYTES_TO_LIST

    def declarations(self, place: str, opened: OpenTable) -> Declarations:
        """Return what the table with this name or path says about itself. A check does not ask."""
        return Declarations()

    def can_write(self, place: str) -> bool:
        """Return True if a Delta table can be written under this name, path or URL."""
        return self.has_catalog or ("/" in place and "://" not in place)

    @abstractmethod
    def target(self, place: str) -> Target:
        """Return the Delta table with this name or path, for writing. It need not exist."""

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
        """Return the rows of a query, which runs when they are collected. An error may come only then."""
        return self.spark.sql(text)

    def fetch(self, text: str) -> Sequence[Values]:
        """Run a query, and return its rows."""
        return self.sql(text).collect()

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

    @functools.cached_property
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

    def in_threads(self, work: Callable[[T], R], items: Sequence[T], most: int | None = None) -> list[R]:
        """Return ``work(item)`` for each item, in their order, with ``most`` or `tables_at_once` at work at a time."""
        most = most or self.tables_at_once
        if min(most, len(items)) <= 1:
            return [work(item) for item in items]
        pool = ThreadPoolExecutor(most)
        try:
            futures = [pool.submit(_inheriting(self.spark, work), item) for item in items]
            return [future.result() for future in futures]
        finally:
            pool.shutdown(wait=False, cancel_futures=True)  # After an interrupt, no further item is started.


def _inheriting(spark: SparkSession, work: Callable[[T], R]) -> Callable[[T], R]:
    """Return ``work`` for one call in another thread. Spark keeps a job's group, tags and session by thread."""
    on_jvm: Any = vars(spark).get("_jsparkSession")
    if on_jvm is None:
        with suppress(TypeError):  # Spark Connect hands these on only from Spark 4.
            inheriting: Any = inheritable_thread_target(spark)
            return inheriting(work)  # type: ignore[no-any-return]
        return work
    context = on_jvm.sparkContext()
    properties = context.getLocalProperties().clone()

    def with_settings(item: T) -> R:
        context.setLocalProperties(properties)
        on_jvm.setActiveSession(on_jvm)  # Without it, SQL is parsed with Spark's defaults, such as for ANSI mode.
        return work(item)

    return with_settings


def _is_url(path: str) -> bool:
    return "://" in path or path.startswith("dbfs:")


def _newest_logged_version(table: TablePlan, path: str) -> int | None:
    """Return the newest version in the Delta log of a folder, or None if it has no log.

    Raises `BrokenCheck` for a part of a table with a log, whose deleted rows would come back if read as Parquet.
    """
    cannot = f"Cannot read table {table.schema}:"
    if not (Path(path).parent if is_pattern(Path(path)) else Path(path)).exists():
        advice = "Only its last part may have * or ?." if "*" in path else "Check the path."
        raise BrokenCheck(f"{cannot} there is no file or folder {path}. {advice}")
    # Unlike pathlib, os.path does not raise where a volume forbids looking at its parents.
    parents = Path(os.path.realpath(path)).parents
    if whole := next((folder for folder in parents if os.path.isdir(folder / "_delta_log")), None):  # noqa: PTH112
        raise BrokenCheck(f"{cannot} {path} is only a part of the Delta table {whole}. Give that folder.")
    logged = (file.stem for file in Path(path).glob("_delta_log/*.json"))
    newest = max((int(stem) for stem in logged if stem.isdecimal()), default=None)
    for folder in parents if newest is None else ():
        if kind := table_in(folder):
            raise not_by_path(folder, kind)
    return newest
