"""Writes the queries that a run sends beside those that count: for samples, for excluded rows and for users' SQL."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..model.constraints import Ordering
from . import text as sql
from .rows import PART, Rows, numbered, union, where
from .types import SqlType, quote

_VALUE = "coalesce(try_cast(dq_text AS DECIMAL(38,9)), unix_micros(try_cast(dq_text AS timestamp)))"
_BEFORE = "max(dq_value) OVER (ORDER BY dq_text ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
_YEAR_LAST = "^[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{4}"


def tagged(rows: Rows, row: SqlType, relation: str, conditions: Sequence[str], shown: Iterable[str]) -> str:
    """Return a query with a row for each row and condition that it meets: the slice, the condition's number, ``shown``.

    It explodes a list of the numbers, as a filter would be pushed down and computed twice.
    """
    tags = ", ".join(f"CASE WHEN {condition} THEN '{number}' END" for number, condition in enumerate(conditions))
    tag = "dq_rule"
    while row.field(tag):
        tag += "_"
    each = f"SELECT *, explode(regexp_extract_all(concat_ws(',', {tags}), '[0-9]+', 0)) AS {tag} FROM {relation}"
    columns = filter(None, [f"{rows.slice_key} AS {PART}", f"{tag} AS dq_rule", numbered(shown)])
    return f"SELECT {', '.join(columns)} FROM ({each})"


def first_of_each(tagged_rows: str, size: int) -> str:
    """Return a query for at most ``size`` rows of `tagged` for each slice and condition."""
    rank = f"row_number() OVER (PARTITION BY {PART}, dq_rule ORDER BY dq_rule)"
    return f"SELECT * FROM (SELECT *, {rank} AS dq_rank FROM ({tagged_rows})) WHERE dq_rank <= {size}"


def without_spatial(value: str, sqltype: SqlType, depth: int = 0) -> str:
    """Return SQL for a value that can be cast to text: each GEOMETRY or GEOGRAPHY in it is its WKB in hexadecimal."""
    key, item = f"dq_key{depth}", f"dq_item{depth}"
    if sqltype.name.startswith(("geometry", "geography")):
        return f"hex(st_asbinary({value}))"
    if inner := sqltype.element or (sqltype.entry and sqltype.entry[1]):
        if (changed := without_spatial(item, inner, depth + 1)) == item:
            return value
        if sqltype.element:
            return f"transform({value}, {item} -> {changed})"
        return f"transform_values({value}, ({key}, {item}) -> {changed})"
    stored = {name: f"{value}.{quote(name)}" for name, _ in sqltype.fields}
    fields = {name: without_spatial(stored[name], field, depth) for name, field in sqltype.fields}
    if fields == stored:
        return value
    listed = ", ".join(f"{sql.string(name)}, {field}" for name, field in fields.items())
    return f"CASE WHEN {value} IS NOT NULL THEN named_struct({listed}) END"


def left_out(rows: Rows) -> str:
    """Return a query for each slice's key, the rows that the filter leaves out, and those for which it is NULL."""
    condition = rows.slices.filter.condition
    counts = f"count_if({sql.negate(sql.coalesce_bool(condition, False))})", f"count_if({condition} IS NULL)"
    return rows.by_slice(where(rows.source, rows.slices.cut.where), *counts)


def unassigned(rows: Rows) -> str:
    """Return the relation of the rows that lie in no partition of any run."""
    cut = rows.slices.cut
    return where(rows.in_all_partitions, sql.any_of([cut.lacks_value, cut.invalid]))


def unassigned_counts(rows: Rows, conditions: Iterable[str]) -> str:
    """Return a query for how many of those rows meet each condition. A value that names no partition counts as NULL."""
    cut = rows.slices.cut
    values = (f"CASE WHEN {sql.negate(cut.invalid)} THEN {quote(name)} END AS {quote(name)}" for name in cut.columns)
    counts = numbered(f"count_if({condition})" for condition in conditions)
    return f"SELECT {counts} FROM (SELECT {', '.join(values)} FROM {unassigned(rows)})"


def users_statement(query: str, tables: Mapping[str, str]) -> str:
    """Return the statement that runs a user's query, with the query for the rows that each table's name stands for.

    The user's is a subquery, which can only read.
    """
    clauses = ", ".join(f"{quote(name)} AS ({rows})" for name, rows in tables.items())
    return f"{f'WITH {clauses} ' if clauses else ''}SELECT * FROM (\n{query}\n) AS dq_query LIMIT 2"


def misordered(ordering: Ordering, columns: Sequence[str]) -> str:
    """Return a query that has a row if some texts compare otherwise than the values that they spell.

    ``columns`` are queries for the texts of the ordering's columns, as ``dq_text``.
    """
    texts = union([*columns, *(f"SELECT {sql.string(text)} AS dq_text" for text in ordering.texts)])
    values = f"(SELECT dq_text, {_VALUE} AS dq_value FROM (SELECT DISTINCT dq_text FROM ({texts})))"
    if ordering.equality:
        same = "dq_value, try_cast(dq_text AS DOUBLE)"
        wrong = f"SELECT count(*) > 1 AS dq_wrong FROM {values} WHERE dq_value IS NOT NULL GROUP BY {same}"
    else:
        wrong = f"SELECT {_BEFORE} >= dq_value OR {sql.search('dq_text', _YEAR_LAST)} AS dq_wrong FROM {values}"
    return f"SELECT * FROM ({wrong}) WHERE dq_wrong LIMIT 1"
