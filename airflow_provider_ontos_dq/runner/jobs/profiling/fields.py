"""Lists a table's columns and struct fields, each with a sample and the SQL that reads it as its real type."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from ....sql import text as sql
from ....sql.types import FLOATING, INTEGER_BITS, SqlType, quote
from ...engine.base import Engine
from ...engine.opened import OpenTable
from . import texts
from .documents import ColumnProfile

SAMPLE_ROWS = 5000
MOST_RELATED = 50
"""Relations are looked for among the first so many columns that could have one."""
_SAMPLE_CELLS = 150_000
_SAMPLE_LENGTH = 200
_AGGREGATES_IN_A_QUERY = 96
_MOST_QUERIES = 6
_LOGICAL = {
    **dict.fromkeys(INTEGER_BITS, "integer"),
    **dict.fromkeys((*FLOATING, "decimal"), "number"),
    **dict.fromkeys(("timestamp", "timestamp_ntz"), "timestamp"),
    **dict.fromkeys(("struct", "map"), "object"),
    **{name: name for name in ("string", "boolean", "date", "array")},
}
_CASTS = {"integer": "BIGINT", "number": "DOUBLE", "date": "DATE", "timestamp": "TIMESTAMP"}


@dataclass(eq=False)
class Field:
    """A column or a struct's field while it is measured. Only its ``profile`` leaves the job."""

    profile: ColumnProfile
    stored: SqlType
    sql: str
    sample: Sequence[str | None] = ()
    """Its value as text in each sampled row."""
    distinct: set[str] = field(default_factory=set)
    """The values in the sample."""
    is_cleared: bool = False
    """The user has said that it is not sensitive."""

    @property
    def name(self) -> str:
        return self.profile.name

    @property
    def is_scalar(self) -> bool:
        return self.profile.measured and self.stored.kind is not None

    @property
    def is_whole_number(self) -> bool:
        return self.profile.logical == "integer" or (self.stored.name == "decimal" and not self.stored.scale)

    def update(self, **facts: Any) -> None:
        self.profile = replace(self.profile, **facts)


class Fact(NamedTuple):
    """An aggregate of one value."""

    function: str
    """With ``{}`` for the value. The values that get the same functions must have the same type."""
    value: str


def rows_where(condition: str) -> Fact:
    return Fact("count({})", f"CASE WHEN {condition} THEN 1 END")


def is_plain(text: str) -> bool:
    """Return True if a rule's SQL can hold a name or a value. Braces would be taken for a placeholder."""
    return text.isprintable() and set(text).isdisjoint("{}")


def relatable(fields: Sequence[Field]) -> list[Field]:
    """Return the columns that a rule on several columns may name."""
    columns = (each for each in fields if each.is_scalar and len(each.profile.path) == 1 and each.distinct)
    return [each for each in columns if is_plain(each.name)]


def sampled_fields(engine: Engine, table: OpenTable, untyped: set[str]) -> tuple[DataFrame, list[Field]]:
    """Return the table with plain column names, and its fields. ``untyped`` columns are text for want of a type."""
    aliases = [f"dq_{number}" for number in range(len(table.row.fields))]
    view = engine.view(table.frame.toDF(*aliases))  # A view is sent and resolved only once.
    fields = [
        found
        for alias, (name, stored) in zip(aliases, table.row.fields, strict=True)
        for found in _fields((name,), stored, alias, table.text_only or name.lower() in untyped)
    ]
    if scalars := [each for each in fields if each.is_scalar]:
        cells = ", ".join(f"substr(CAST({each.sql} AS STRING), 1, {_SAMPLE_LENGTH})" for each in scalars)
        size = max(200, min(SAMPLE_ROWS, _SAMPLE_CELLS // len(scalars)))
        rows = engine.fetch(f"SELECT array({cells}) AS dq_cells FROM (SELECT * FROM {view} LIMIT {size})")
        for each, sample in zip(scalars, zip(*(row[0] for row in rows), strict=True), strict=False):
            each.sample, each.distinct = sample, {value for value in sample if value is not None}
    return engine.spark.table(view), fields


def _fields(path: tuple[str, ...], stored: SqlType, expression: str, untyped: bool) -> Iterator[Field]:
    measured = all(name and "${" not in name for name in path)  # Spark would substitute a variable.
    profile = ColumnProfile(path, "" if untyped else _ddl(stored), _LOGICAL.get(stored.name, ""), measured)
    yield Field(profile, stored, expression)
    for name, inner in stored.fields:
        yield from _fields((*path, name), inner, f"{expression}.{quote(name)}", False)


def _ddl(stored: SqlType) -> str:
    """Return a type's DDL, with a map's keys and values."""
    if stored.entry:
        return f"map<{_ddl(stored.entry[0])},{_ddl(stored.entry[1])}>"
    if stored.element:
        return f"array<{_ddl(stored.element)}>"
    if stored.fields:
        return f"struct<{','.join(f'{quote(name)}:{_ddl(inner)}' for name, inner in stored.fields)}>"
    return stored.ddl


def read_text_as_types(frame: DataFrame, fields: Sequence[Field]) -> None:
    """Give each text field the logical type that all its values spell. A stored string can only be a date or time."""
    wanted: dict[tuple[Field, str], Fact] = {}
    for each in fields:
        if each.is_scalar and each.stored.name == "string":
            for logical, form in (texts.TEMPORAL if each.profile.type else texts.FORMS).items():
                if texts.all_match(form, each.distinct):
                    fits = sql.all_of([sql.matches(each.sql, form), f"{_as(logical, each.sql)} IS NOT NULL"])
                    wanted[each, logical] = Fact(
                        "min({})", f"CASE WHEN {fits} THEN 1 WHEN {each.sql} IS NOT NULL THEN 0 END"
                    )
    for (each, logical), all_fit in aggregate(frame, wanted).items():
        if all_fit and each.profile.logical == "string":
            each.update(logical=logical)
            each.sql = _as(logical, each.sql)


def _as(logical: str, text: str) -> str:
    return f"try_cast({text} AS {_CASTS[logical]})" if logical in _CASTS else text


def aggregate(frame: DataFrame, wanted: Mapping[Any, Fact]) -> dict[Any, Any]:
    """Return the value of each aggregate over all the rows."""
    return aggregate_by(frame, None, wanted).get(None, {})


def aggregate_by(frame: DataFrame, group: str | None, wanted: Mapping[Any, Fact]) -> dict[Any, dict[Any, Any]]:
    """Return, for each value of the expression ``group``, the value of each aggregate."""
    found: dict[Any, dict[Fact, Any]] = defaultdict(dict)
    facts = list(dict.fromkeys(wanted.values()))
    # Planning a query takes time for each column of the table, so a wide one gets a few queries for all its columns.
    is_wide = len(facts) > _MOST_QUERIES * _AGGREGATES_IN_A_QUERY and frame.limit(1).count()
    for key, values in (_as_rows if is_wide else _side_by_side)(frame, group, facts):
        found[key].update(values)
    return {key: {name: values[fact] for name, fact in wanted.items()} for key, values in found.items()}


_Found = Iterator[tuple[Any, Iterable[tuple[Fact, Any]]]]


def _side_by_side(frame: DataFrame, group: str | None, facts: Sequence[Fact]) -> _Found:
    grouped = frame.groupBy(F.expr(f"{group} AS dq_group")) if group else frame.groupBy()
    for start in range(0, len(facts), _AGGREGATES_IN_A_QUERY):
        batch = facts[start : start + _AGGREGATES_IN_A_QUERY]
        for row in grouped.agg(*_named(fact.function.format(fact.value) for fact in batch)).collect():
            yield row[0] if group else None, zip(batch, row[-len(batch) :], strict=True)


def _as_rows(frame: DataFrame, group: str | None, facts: Sequence[Fact]) -> _Found:
    """Turn the values that get the same functions into the rows of one column, and group by their place."""
    functions_of, values_of = defaultdict(list), defaultdict(list)
    for fact in facts:
        functions_of[fact.value].append(fact.function)
    for value, own in functions_of.items():
        values_of[tuple(own)].append(value)
    for functions, values in values_of.items():
        cells = f"posexplode(array({', '.join(values)})) AS (dq_n, dq_v)"
        rows = frame.selectExpr(f"{group or 0} AS dq_group", cells).groupBy("dq_group", "dq_n")
        for key, place, *results in rows.agg(*_named(each.format("dq_v") for each in functions)).collect():
            yield key if group else None, zip((Fact(each, values[place]) for each in functions), results, strict=True)


def _named(aggregates: Iterable[str]) -> list[Column]:
    return [F.expr(f"{each} AS dq_a{number}") for number, each in enumerate(aggregates)]
