"""Reads the SQL of a rule from Ontos, to find which table the rule is about and what its query returns.

Nothing here decides whether the SQL is safe to run. `user_sql.guard` does that for every rule.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from ...compiler.odcs.read.model import Property, Schema
from ...compiler.user_sql.guard import DIALECT, MAX_LENGTH

_TRUE_OR_FALSE = (exp.Predicate, exp.Connector, exp.Not, exp.Boolean, exp.RegexpLike, exp.LogicalAnd, exp.LogicalOr)
_OWN_TABLE = re.compile(r"\$?\{\s*(object|table|model|whole_table)\s*\}")
_RUN_VALUE = re.compile(r"\$?\{\s*(partition|window_start|window_end|as_of)\s*\}")


def _parse(sql: str) -> exp.Expression | None:
    try:
        tree = sqlglot.parse_one(sql, dialect=DIALECT) if len(sql) <= MAX_LENGTH else None
    except (SqlglotError, RecursionError):
        return None
    return tree if isinstance(tree, exp.Expression) else None


def _names_of(schema: Schema) -> set[str]:
    return {schema.name.lower(), schema.table.lower().rpartition(".")[2].strip("`")}


@dataclass(frozen=True)
class Reading:
    """A condition as it applies to one table."""

    sql: str
    """The text as typed, without the table's name in front of its columns."""
    columns: tuple[Property, ...]
    unknown: tuple[str, ...]
    """The names in it that are not columns of this table."""


@dataclass(frozen=True)
class Condition:
    """A SQL condition on one row, such as ``email is not null``."""

    sql: str
    tree: exp.Expression

    @classmethod
    def parse(cls, text: str) -> Condition | None:
        """Return None for prose, for a query, and for a condition that names no column."""
        tree = _parse(text)
        if tree and isinstance(tree.unnest(), (*_TRUE_OR_FALSE, exp.Func, exp.Column)) and tree.find(exp.Column):
            return None if tree.find(exp.Query) else cls(text, tree)
        return None

    def is_a_label(self, schemas: Collection[Schema]) -> bool:
        """Return True if it is one word that names no column."""
        return isinstance(self.tree, exp.Column) and all(self.on(schema).unknown for schema in schemas)

    def on(self, schema: Schema) -> Reading:
        known = {name.lower(): prop for prop in schema.properties for name in (prop.name, prop.column)}
        columns, unknown, cuts = {}, [], []
        for column in self.tree.find_all(exp.Column):
            first, *rest = column.parts
            if rest and first.name.lower() not in known and first.name.lower() in _names_of(schema):
                cuts.append((first.meta["start"], rest[0].meta["start"]))
                first = rest[0]
            if prop := known.get(first.name.lower()):
                columns[prop.name] = prop
            else:
                unknown.append(first.name)
        sql = self.sql
        for start, end in sorted(cuts, reverse=True):
            sql = sql[:start] + sql[end:]
        return Reading(sql, tuple(columns.values()), tuple(dict.fromkeys(unknown)))


def schemas_read_by(query: str, schemas: Collection[Schema]) -> list[Schema]:
    tree = _parse(query)
    names = {table.name.lower() for table in tree.find_all(exp.Table)} if tree else set()
    return [schema for schema in schemas if names & _names_of(schema)]


def schemas_meant_by_placeholder(query: str, schemas: Collection[Schema]) -> list[Schema]:
    """Return the schemas that have the columns which a query reads from ``{object}``, if it has that word."""
    plain = _RUN_VALUE.sub("NULL", _OWN_TABLE.sub("dq_own", query))
    if not (_OWN_TABLE.search(query) and (tree := _parse(plain))):
        return []
    named = schemas_read_by(plain, schemas)
    own = {table.alias_or_name.lower() for table in tree.find_all(exp.Table) if table.name == "dq_own"}
    elsewhere = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}.union(*map(_columns_of, named))
    names = {
        column.name.lower()
        for column in tree.find_all(exp.Column)
        if not column.is_star
        and (column.table.lower() in own if column.table else column.name.lower() not in elsewhere)
    }
    return [schema for schema in schemas if names <= _columns_of(schema)]


def _columns_of(schema: Schema) -> set[str]:
    return {name.lower() for prop in schema.properties for name in (prop.name, prop.column)}


def _result(query: str) -> exp.Expression | None:
    """Return the one expression that the query selects."""
    tree = _parse(query)
    result = tree.selects[0].unalias().unnest() if isinstance(tree, exp.Select) and len(tree.selects) == 1 else None
    return result if isinstance(result, exp.Expression) else None


def returns_boolean(query: str) -> bool:
    return isinstance(_result(query), _TRUE_OR_FALSE)


def returns_count(query: str) -> bool:
    """Return True if the query selects a count, a sum over a CASE, or the difference of two of these."""
    result = _result(query)
    terms = (result.left, result.right) if isinstance(result, exp.Sub) else (result,)
    return all(
        isinstance(term, exp.Count | exp.CountIf) or (isinstance(term, exp.Sum) and isinstance(term.this, exp.Case))
        for term in terms
    )
