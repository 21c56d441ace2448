"""Writes the queries beside those that count: for samples, for failing and excluded rows, and for users' SQL."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal

from ..model.constraints import Ordering
from ..model.slicing import Slice
from . import text as sql
from .rows import PART, Rows, named, numbered, union, where
from .slices.segments import Split
from .types import SqlType, quote

_VALUE = "coalesce(try_cast(dq_text AS DECIMAL(38,9)), unix_micros(try_cast(dq_text AS timestamp)))"
_BEFORE = "max(dq_value) OVER (ORDER BY dq_text ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)"
_INEXACT = re.compile("float|double|decimal")
_YEAR_LAST = "^[0-9]{1,2}[./-][0-9]{1,2}[./-][0-9]{4}"


def numbers_met(conditions: Iterable[tuple[int, str]]) -> str:
    """Return the text that lists, with commas, the numbers of the conditions that a row meets."""
    tags = ", ".join(f"CASE WHEN {condition} THEN '{number}' END" for number, condition in conditions)
    return f"concat_ws(',', {tags})"


def tagged(rows: Rows, row: SqlType, relation: str, conditions: Sequence[str], shown: Iterable[str]) -> str:
    """Return a query with a row for each row and condition that it meets: the slice, the condition's number, ``shown``.

    It explodes a list of the numbers, as a filter would be pushed down and computed twice.
    """
    met, tag = numbers_met(enumerate(conditions)), "dq_rule"
    while row.field(tag):
        tag += "_"
    each = f"SELECT *, explode(regexp_extract_all({met}, '[0-9]+', 0)) AS {tag} FROM {relation}"
    columns = filter(None, [f"{rows.slice_key} AS {PART}", f"{tag} AS dq_rule", numbered(shown)])
    return f"SELECT {', '.join(columns)} FROM ({each})"


def failures_of_each_row(rows: Rows, relation: str, conditions: Sequence[str]) -> str:
    """Return a query for each row's slice, and a text with a comma and a number for each condition that it meets."""
    tags = ", ".join(
        f"CASE WHEN {condition} THEN ',{number}' ELSE '' END" for number, condition in enumerate(conditions)
    )
    return f"SELECT {rows.slice_key} AS {PART}, concat({tags}) AS dq_rules FROM {relation}"


def failures_counted(tables: Sequence[str]) -> str:
    """Return a query that counts the rows of several `failures_of_each_row`. Spark compiles the counting only once.

    Its columns are the table's number, the slice, the condition's number or an empty text for all rows, and the count.
    """
    # As text, the number is no part of the generated code, which tables with equal checks then share.
    every = union([f"SELECT '{number}' AS dq_number, * FROM ({each})" for number, each in enumerate(tables)])
    alike = f"SELECT dq_number, {PART}, dq_rules, count(*) AS dq_rows FROM ({every}) GROUP BY 1, 2, 3"
    each = f"SELECT *, explode(split(dq_rules, ',')) AS dq_rule FROM ({alike})"
    return f"SELECT CAST(dq_number AS INT), {PART}, dq_rule, sum(dq_rows) FROM ({each}) GROUP BY 1, 2, 3"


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
    counts = numbered(f"count_if({condition})" for condition in conditions)
    return f"SELECT {counts} FROM (SELECT {_partition_values(rows)} FROM {unassigned(rows)})"


def _partition_values(rows: Rows) -> str:
    cut = rows.slices.cut
    values = (f"CASE WHEN {sql.negate(cut.invalid)} THEN {quote(name)} END AS {quote(name)}" for name in cut.columns)
    return ", ".join(values)


def failing_unassigned(rows: Rows, row: SqlType, condition: str) -> str:
    """Return a query for the rows that `unassigned_counts` counts for a condition, as they are stored."""
    if condition == sql.TRUE:
        return f"SELECT * FROM {unassigned(rows)}"
    names = _names(row)
    stored = named((f"dq_{number}" for number in range(len(names))), names)
    both = f"SELECT {numbered(names)}, {_partition_values(rows)} FROM {unassigned(rows)}"
    return f"SELECT {stored} FROM ({both}) WHERE {condition}"


def failing(relation: str, row: SqlType, conditions: Sequence[str], *, has_others: bool) -> str:
    """Return a query for the rows that meet all the conditions, without any other columns than the table's."""
    condition = sql.all_of(conditions)
    if " -> " in condition or any(quote(name) in condition and _INEXACT.search(kind.ddl) for name, kind in row.fields):
        return row_by_row(relation, row, condition)
    query = f"SELECT {', '.join(_names(row)) if has_others else '*'} FROM {relation}"
    return f"{query} WHERE {condition}" if conditions else query


def row_by_row(relation: str, row: SqlType, condition: str) -> str:
    """Return a query for the rows that meet a condition, which no engine can push into the scan.

    There, a file's statistics leave out NaN and round decimals, and Sail fails on a lambda.
    """
    once = f"explode(CASE WHEN {condition} THEN array(1) END)"
    return f"SELECT {', '.join(_names(row))} FROM (SELECT *, {once} AS dq_fails FROM {relation})"


def in_segment(split: Split, each: Slice) -> list[str]:
    """Return the conditions that a row of a partition meets if it lies in one segment."""
    return [
        f"{split.columns[name]} IS NULL"
        if value is None
        else f"CAST({split.columns[name]} AS STRING) = {sql.string(value)}"
        for name, value in each.segment
    ]


def matching_copies(query: str, others: str, row: SqlType, join: Literal["SEMI", "ANTI"]) -> str:
    """Return what INTERSECT ALL or EXCEPT ALL would, which refuse a map and a column that the others lack."""

    def copies(rows: str) -> str:
        number = "row_number() OVER (PARTITION BY dq_text ORDER BY dq_text)"
        return f"SELECT *, {number} AS dq_copy FROM (SELECT *, to_json(struct(*)) AS dq_text FROM ({rows}))"

    theirs = f"SELECT dq_text AS dq_other, dq_copy AS dq_other_copy FROM ({copies(others)})"
    same = "dq_text = dq_other AND dq_copy = dq_other_copy"
    return failing(f"({copies(query)}) LEFT {join} JOIN ({theirs}) ON {same}", row, [], has_others=True)


def _names(row: SqlType) -> list[str]:
    return [quote(name) for name, _ in row.fields]


def users_statement(query: str, tables: Mapping[str, str], selected: str = "*", most: int = 2) -> str:
    """Return the statement that runs a user's query, with the query for the rows that each table's name stands for.

    The user's is a subquery, which can only read.
    """
    clauses = ", ".join(f"{quote(name)} AS ({rows})" for name, rows in tables.items())
    return f"{f'WITH {clauses} ' if clauses else ''}SELECT {selected} FROM (\n{query}\n) AS dq_query LIMIT {most}"


def in_one(statements: Sequence[str]) -> str:
    """Return a query for the rows of some statements, each behind its statement's number."""
    return union([f"SELECT {number} AS dq_number, * FROM ({each})" for number, each in enumerate(statements)])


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
