"""Checks that judge a table as a whole: users' queries, and drift from the declared columns."""

from __future__ import annotations

import math
import re
import uuid
from decimal import Decimal

from pyspark.sql import DataFrame, Row
from pyspark.sql import functions as F

from .constraints import Declared, HasColumns, Kind, Query
from .data import Data
from .failures import describe
from .lowering.scope import CannotRun
from .sqltypes import FLOATING, INTEGER_BITS, UNKNOWN, SqlType, parse_type, quote

_TIMESTAMPS = ("timestamp", "timestamp_ntz")
_AS_TEXT = {"integer": "bigint", "number": "double", "date": "timestamp"}
_LOGICAL = {
    "string": ("string",),
    "integer": tuple(INTEGER_BITS),
    "number": (*INTEGER_BITS, *FLOATING, "decimal"),
    "boolean": ("boolean",),
    "date": ("date", *_TIMESTAMPS),  # ODCS 3.0 has no other word for a timestamp.
    "timestamp": _TIMESTAMPS,
    "time": ("time", "string", *INTEGER_BITS, *_TIMESTAMPS),  # Delta has no such type.
    "array": ("array",),
    "vector": ("array",),
    "object": ("struct", "map", "variant"),
    "map": ("map",),
}


def run_query(query: Query, data: Data, own_table: str, key: str) -> float:
    """The table's names stand for the checked partition. As a subquery, the text can only read."""
    spark, views = data.tables.spark, {}
    try:
        for table in set(query.tables.values()):
            views[table] = f"dq_{uuid.uuid4().hex}"
            _rows(data, table, key if table == own_table else None).createOrReplaceTempView(views[table])
        names = ", ".join(f"{quote(name)} AS (SELECT * FROM {views[table]})" for name, table in query.tables.items())
        found = _collect(
            spark.sql(f"{f'WITH {names} ' if names else ''}SELECT * FROM (\n{query.sql}\n) AS dq_query LIMIT 2")
        )
    finally:
        for view in views.values():
            spark.catalog.dropTempView(view)
    if len(found) != 1 or len(found[0]) != 1:
        raise CannotRun("The query must return one row with one column. Aggregate its result.")
    value = found[0][0]
    if isinstance(value, str):
        raise CannotRun("The query returned text. Cast it to a number, or declare the type of its column.")
    if not isinstance(value, int | float | Decimal) or not math.isfinite(value):
        kind = "NULL" if value is None else "no finite number or boolean"
        raise CannotRun(f"The query returned {kind}. Make it return a number, with coalesce if there may be no rows.")
    return int(value) if isinstance(value, int) else float(value)


def _rows(data: Data, table: str, key: str | None) -> DataFrame:
    """CSV has no types, and as text 9.5 is above 100. In the checked table, `drift` reports what does not fit."""
    opened, cast = data.tables.open(table), "CAST" if key is None else "try_cast"
    rows = opened.frame if key is None else data.rows_of(key)
    typed = {
        found[0]: F.expr(f"{cast}({quote(found[0])} AS {column.type})")
        for column in data.tables.plans[table].columns
        if opened.text_only and parse_type(column.type or "").kind in (Kind.NUMBER, Kind.BOOLEAN)
        if (found := opened.row.field(".".join(column.path)))
    }
    return rows.withColumns(typed) if typed else rows


def _collect(frame: DataFrame) -> list[Row]:
    """An error of analysis is about the query. A later one may quote any value in any way, so only its kind is kept."""
    _ = frame.schema
    try:
        return frame.collect()
    except Exception as error:
        kind = re.match(r"\[[A-Z_.]+]|[A-Z][a-z ]+ error(?=:)", describe(error))
        raise CannotRun(
            f"The query failed while reading the rows ({kind[0] if kind else type(error).__name__}). The engine's "
            "message may hold data, so run the query by hand to see it. If a value does not convert, use try_cast."
        ) from None


def drift(test: HasColumns, data: Data, key: str) -> list[str]:
    """How the table differs from its declaration, column by column."""
    row, text_only = data.opened.row, data.opened.text_only
    differences, typed_text = [], {}
    for column in test.columns:
        real, label, declared = _find(row, column.path), ".".join(column.path), column.type or column.logical
        if column.depth:  # That it is missing, or no array, is said of the column itself.
            for _ in range(column.depth):
                real = real and real.element
            if real and not _meets(real, column):
                differences.append(f"{label} has items of {real.ddl}, not {declared}")
        elif real is None:
            differences.append(f"{label} is missing")
        elif text_only:
            wanted = parse_type(_AS_TEXT.get(declared, declared))
            if wanted.kind not in (None, Kind.STRING):
                typed_text[f"{label} holds text that is no {declared}"] = (quote(label), wanted.ddl)
        elif not _meets(real, column):
            differences.append(f"{label} is {real.ddl}, not {declared}")
    if typed_text:  # CSV has no types, so its values are judged.
        counts = (
            f"count_if({name} IS NOT NULL AND try_cast({name} AS {ddl}) IS NULL) AS dq_{n}"
            for n, (name, ddl) in enumerate(typed_text.values())
        )
        unfit = data.rows_of(key).agg(*map(F.expr, counts)).collect()[0]
        differences += [text for text, rows in zip(typed_text, unfit, strict=True) if rows]
    if not test.allow_extra:
        names = {column.path[0].lower() for column in test.columns}
        differences += [f"{name} is not in the contract" for name, _ in row.fields if name.lower() not in names]
    return differences


def _find(sqltype: SqlType, path: tuple[str, ...]) -> SqlType | None:
    for name in path:
        while sqltype.element:
            sqltype = sqltype.element
        if not (found := sqltype.field(name)):
            return None
        sqltype = found[1]
    return sqltype


def _meets(real: SqlType, column: Declared) -> bool:
    if column.type or real.name == "void":
        return _same(real, parse_type(column.type))
    whole_decimal = column.logical == "integer" and real.name == "decimal" and real.scale == 0
    return whole_decimal or column.logical not in _LOGICAL or real.name.split("(")[0] in _LOGICAL[column.logical]


def _same(real: SqlType, declared: SqlType) -> bool:
    """A struct may have more fields. Parquet files do not say which kind of timestamp their table declares."""
    if real.element and declared.element:
        return _same(real.element, declared.element)
    if real.name == declared.name == "struct":
        return all((found := real.field(name)) and _same(found[1], sqltype) for name, sqltype in declared.fields)
    either_timestamp = real.name in _TIMESTAMPS and declared.name == "timestamp"
    return declared in (real, UNKNOWN) or real.name == "void" or either_timestamp
