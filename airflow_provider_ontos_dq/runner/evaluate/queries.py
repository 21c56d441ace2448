"""Runs a contract's SQL rule on the checked rows."""

from __future__ import annotations

import functools
import math
from datetime import timezone, tzinfo
from decimal import Decimal

from pyspark.sql import Row

from ...errors import BrokenCheck
from ...model.constraints import Query
from ...model.periods import time_zone
from ...model.slicing import Slice
from ...sql.expressions import query_text
from ...sql.queries import users_statement
from ...sql.rows import opaque_rows
from ...sql.types import FLOATING, SqlType, parse_type, quote
from ..engine.errors import describe, without_data
from ..rows.checked_rows import CheckedRows
from .text_order import QUERY_KINDS


class UsersQuery:
    """A query in which the rule's own table stands for one slice's rows. Each slice takes one statement."""

    def __init__(self, query: Query, rows: CheckedRows, own_table: str) -> None:
        self._query, self._rows, self._own_table, self._tables = query, rows, own_table, rows.tables
        self._for_engine: dict[str, str] = {}

    def value(self, checked: Slice, key: str) -> int | float | Decimal:
        """Return the number that the query gives for a slice, which has this key."""
        engine, clock = self._tables.engine, self._tables.spec.clock
        written = query_text(self._query, checked, clock, self._zone_of)
        if written not in self._for_engine:
            self._for_engine[written] = engine.users_query(written, self._row_types, clock)
        text = self._for_engine[written]
        statement = users_statement(text, {name: self._select(name, key) for name in self._query.tables})
        found = fetch_users_sql(self._rows, statement)
        engine.refuse_silent_overflow(text, lambda: self._rows.fetch(statement))
        return _number(found)

    @functools.cached_property
    def _row_types(self) -> dict[str, SqlType]:
        return {name: self._tables.engine.row_type(self._select(name, None)) for name in self._query.tables}

    def _select(self, name: str, key: str | None) -> str:
        """Return the query for the rows that a name stands for, in the slice with this key or else in all."""
        table, rows = self._query.tables[name], self._rows
        cast = "CAST"
        if table != self._own_table:
            relation = rows.source_of(table)
        elif key is None or name in self._query.whole:
            relation = rows.in_all_partitions
        else:  # In the checked rows, the type checks report what does not fit.
            relation, cast = rows.in_slice(key), "try_cast"
        return f"SELECT {self._columns(table, cast)} FROM {opaque_rows(relation) if rows.trusts_keys else relation}"

    def _columns(self, table: str, cast: str) -> str:
        """Return a table's select list. CSV gets its declared types, since as text 9.5 is above 100."""
        opened = self._tables.open(table)
        typed = {
            found[0]: f"{cast}({quote(found[0])} AS {column.type})"
            for column in self._tables.plans[table].columns
            if opened.text_only and parse_type(column.type or "").kind in QUERY_KINDS
            if (found := opened.row.field(".".join(column.path)))
        }
        if opened.version is None and self._tables.engine.skips_nan_in_parquet:  # A call stops the skipping.
            floats = (name for name, stored in opened.row.fields if stored.name in FLOATING)
            typed |= {name: f"nanvl({quote(name)}, {quote(name)})" for name in floats}
        if not typed:
            return "*"
        return ", ".join(f"{typed[n]} AS {quote(n)}" if n in typed else quote(n) for n, _ in opened.row.fields)

    def _zone_of(self, column: str) -> tzinfo:
        """Return the zone in which a column of dates or local times is read, as for slices. For any other it is UTC."""
        tables, keys = self._tables, self._query.tables.values()
        found = {key: field[1].name for key in keys if (field := tables.open(key).row.field(column))}
        if not found or not set(found.values()) <= {"date", "timestamp_ntz"}:
            return timezone.utc
        declared = (each.zone for key in found if (each := tables.plans[key].column(column)) and each.zone)
        return time_zone(next(declared, tables.spec.partitioning.timezone))


def fetch_users_sql(rows: CheckedRows, query: str) -> list[Row]:
    """Run users' SQL. Raises `BrokenCheck`, with the engine's message only if it cannot hold data."""
    try:
        return rows.fetch(query)
    except Exception as error:
        rows.tables.engine.analysed(query)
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
