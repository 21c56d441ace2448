"""Runs a contract's SQL rule on the checked rows."""

from __future__ import annotations

import math
import re
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timezone, tzinfo
from decimal import Decimal

from pyspark.sql import DataFrame, Row, SparkSession
from pyspark.sql import functions as F

from ...model.constraints import DqxRule, Expression, Query, Reconciliation
from ...model.errors import BrokenCheck
from ...model.periods import time_zone
from ...model.plan import TablePlan
from ...model.spec import EngineKind
from ...model.sqltypes import FLOATING, from_spark, parse_type, quote
from ...sql.expressions import query_text
from ..engine.declared_keys import opaque_rows
from ..engine.errors import describe, error_class, without_data
from ..engine.users_sql import query_for_run
from ..rows.checked_rows import CheckedRows
from ..rows.tables import Tables
from .text_order import QUERY_KINDS

_ANSI = "spark.sql.ansi.enabled"
_ARITHMETIC = re.compile(r"\bsum\b|[-+]|\*(?!\s*\))", re.IGNORECASE)


def run_query(query: Query, rows: CheckedRows, own_table: str, key: str) -> int | float | Decimal:
    """Return the number that a query gives for one slice. The rule's own table stands for that slice's rows."""
    spark = rows.tables.spark
    checked = next(each for each, its_key in rows.slices.keys.items() if its_key == key)
    text = query_text(query, checked, rows.tables.spec.clock, lambda name: _zone_of(name, query, rows.tables))
    frames = {
        name: _typed_rows(rows, table, key if table == own_table and name not in query.whole else None, own_table)
        for name, table in query.tables.items()
    }
    is_local = rows.tables.spec.route is EngineKind.LOCAL
    row_types = {name: from_spark(frame.schema.jsonValue()) for name, frame in frames.items()}
    text = query_for_run(text, row_types, rows.tables.spec)
    if not is_local:  # Sail knows no declared keys.
        frames = {name: opaque_rows(frame) for name, frame in frames.items()}
    with _views(spark, frames) as with_clause:
        statement = f"{with_clause}SELECT * FROM (\n{text}\n) AS dq_query LIMIT 2"  # A subquery can only read.
        found = collect(_analysed(spark, statement, is_local))
        refuse_silent_overflow(spark, text, lambda: spark.sql(statement).collect())
    return _number(found)


def _zone_of(column: str, query: Query, tables: Tables) -> tzinfo:
    """Return the zone in which a column of dates or local times is read, as for slices. For any other it is UTC."""
    found = {key: field[1].name for key in query.tables.values() if (field := tables.open(key).row.field(column))}
    if not found or not set(found.values()) <= {"date", "timestamp_ntz"}:
        return timezone.utc
    declared = (each.zone for key in found if (each := tables.plans[key].column(column)) and each.zone)
    return time_zone(next(declared, tables.spec.partitioning.timezone))


def refuse_silent_overflow(spark: SparkSession, text: str, run: Callable[[], object]) -> None:
    """Raise `BrokenCheck` if users' SQL overflows on a cluster without ANSI mode, where a sum wraps around.

    ``run`` executes it once more, in ANSI mode. Other errors of that mode are ignored, as the cluster's setting holds.
    """
    if not _ARITHMETIC.search(text) or str(spark.conf.get(_ANSI)).lower() == "true":
        return
    spark.conf.set(_ANSI, "true")
    try:
        run()
    except Exception as error:
        if re.search("OVERFLOW|OUT_OF_RANGE", error_class(error)):
            raise BrokenCheck("A number in the rule's SQL overflows. Cast it to a wider decimal first.") from None
    finally:
        spark.conf.set(_ANSI, "false")


def changes_session(spark: SparkSession, table: TablePlan) -> bool:
    """Return True if checking a table may switch ANSI mode on for a moment, which would affect other tables."""
    has_users_sql = any(isinstance(check.test, Query | Expression | DqxRule | Reconciliation) for check in table.checks)
    return has_users_sql and str(spark.conf.get(_ANSI)).lower() != "true"


@contextmanager
def _views(spark: SparkSession, frames: Mapping[str, DataFrame]) -> Iterator[str]:
    """Register the frames as temporary views, and yield a WITH clause that gives them their names."""
    views: dict[str, str] = {}
    try:
        for name, frame in frames.items():
            views[name] = f"dq_{uuid.uuid4().hex}"
            frame.createOrReplaceTempView(views[name])
        clauses = ", ".join(f"{quote(name)} AS (SELECT * FROM {view})" for name, view in views.items())
        yield f"WITH {clauses} " if clauses else ""
    finally:
        for view in views.values():
            spark.catalog.dropTempView(view)


def _typed_rows(rows: CheckedRows, table: str, key: str | None, own_table: str) -> DataFrame:
    """Return a table's rows, or one slice of them. CSV gets its declared types, since as text 9.5 is above 100."""
    opened = rows.tables.open(table)
    whole = rows.in_all_partitions if table == own_table else opened.frame
    frame = whole if key is None else rows.rows_of(key)
    cast = "CAST" if key is None else "try_cast"  # In the checked rows, the type checks report what does not fit.
    typed = {
        found[0]: F.expr(f"{cast}({quote(found[0])} AS {column.type})")
        for column in rows.tables.plans[table].columns
        if opened.text_only and parse_type(column.type or "").kind in QUERY_KINDS
        if (found := opened.row.field(".".join(column.path)))
    }
    if opened.version is None and rows.tables.spec.route is not EngineKind.LOCAL:  # Sail's reader has done this.
        # Parquet's statistics may leave out NaN, and Spark then skips files that hold it. A call stops that.
        floats = (name for name, stored in opened.row.fields if stored.name in FLOATING)
        typed |= {name: F.expr(f"nanvl({quote(name)}, {quote(name)})") for name in floats}
    return frame.withColumns(typed) if typed else frame


def _analysed(spark: SparkSession, statement: str, is_local: bool) -> DataFrame:
    """Return the query's frame once the engine has resolved it. An error at this stage holds no data."""
    try:
        frame = spark.sql(statement)
        _ = frame.schema
    except Exception as error:
        # Sail's parser lists every token that it would have accepted, at a position in our wrapped statement.
        if is_local and (found := re.search(r"found (\S+) at \d+:\d+ expected", str(error))):
            raise BrokenCheck(
                f"The local engine does not understand the query at {found[1]}. Run it on Databricks, or rewrite it."
            ) from None
        raise BrokenCheck(describe(error)) from None
    return frame


def collect(frame: DataFrame) -> list[Row]:
    """Return the result of users' SQL. Raises `BrokenCheck` without the engine's message, which may hold data."""
    try:
        return frame.collect()
    except Exception as error:
        raise BrokenCheck(without_data(describe(error))) from None


def _number(found: list[Row]) -> int | float | Decimal:
    if len(found) != 1 or len(found[0]) != 1:
        raise BrokenCheck("The query must return one row with one column. Aggregate its result.")
    value = found[0][0]
    if isinstance(value, str):
        raise BrokenCheck("The query returned text. Cast it to a number, or declare the type of its column.")
    if not isinstance(value, int | float | Decimal) or not math.isfinite(value):
        kind = "NULL" if value is None else "no finite number or boolean"
        raise BrokenCheck(f"The query returned {kind}. Make it return a number, with coalesce if there may be no rows.")
    return int(value) if isinstance(value, bool) else value
