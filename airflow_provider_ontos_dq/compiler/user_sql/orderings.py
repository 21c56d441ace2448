"""Finds the columns that users' SQL puts in order with no number beside them, or tests for equality.

A CSV file has only text, as have some tables. In text, 9 comes after 10, and 7 is not 7.0. The job has no SQL parser,
so the plan names these columns, and the runner looks at their values.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.scope import Scope, traverse_scope

from ...model.constraints import Ordering

_NUMBER = re.compile(r"[+-]?[0-9]+(\.[0-9]*)?")
# Not every supported release of sqlglot has these classes.
_ARRAY_ENDS = tuple(getattr(exp, name) for name in ("ArrayMin", "ArrayMax") if hasattr(exp, name))
_ARRAY_SORTS = (exp.ArraySort, getattr(exp, "SortArray", exp.ArraySort))
_ORDERS_ITS_ARGUMENT = (exp.Min, exp.Max, exp.Ordered, *_ARRAY_SORTS, *_ARRAY_ENDS)
_GIVES_FIRST_ARGUMENT = (
    *(exp.Paren, exp.Alias, exp.Subquery, exp.Any, exp.All, exp.Window, exp.Filter, exp.IgnoreNulls, exp.Trim),
    *(exp.Min, exp.Max, exp.ArgMin, exp.ArgMax, exp.AnyValue, exp.First, exp.Last, exp.FirstValue, exp.LastValue),
    *(exp.Lag, exp.Lead, exp.NthValue, exp.Nullif, exp.ArrayAgg, exp.ArrayUniqueAgg, *_ARRAY_ENDS),
)
_GIVES_ANY_ARGUMENT = (exp.Coalesce, exp.Greatest, exp.Least, exp.Array, exp.Distinct, exp.Tuple, exp.If, exp.Case)


def orderings_in(tree: exp.Expr, physical: Mapping[str, str] | None = None) -> tuple[Ordering, ...]:
    """Return the orderings of a query or an expression. ``physical`` has the columns by other names, in lower case."""
    origins, found = _Origins(tree), []
    for equality, groups in ((False, _ordered_together(tree)), (True, _tested_for_equality(tree))):
        for operands in groups:
            texts = [each.name for each in operands if each.is_string]
            columns = [origins.of(each) for each in operands if not each.is_string]
            if columns and all(columns) and not (equality and texts):  # To equal a string is to have that spelling.
                names = {(physical or {}).get(name, name).lower() for each in columns for name in each}
                found.append(Ordering(tuple(sorted(names)), tuple(filter(_NUMBER.fullmatch, texts)), equality))
    return tuple(dict.fromkeys(found))


def _tested_for_equality(tree: exp.Expr) -> Iterator[list[exp.Expr]]:
    for node in tree.walk():
        if isinstance(node, exp.EQ | exp.NEQ | exp.NullSafeEQ | exp.NullSafeNEQ | exp.Nullif):
            yield list(node.iter_expressions())
        elif isinstance(node, exp.In):
            yield from ([node.this, each] for each in node.iter_expressions() if each is not node.this)
        elif isinstance(node, exp.Case) and node.this:
            yield from ([node.this, each.this] for each in node.args["ifs"])


def _ordered_together(tree: exp.Expr) -> Iterator[list[exp.Expr]]:
    for node in tree.walk():
        if isinstance(node, exp.LT | exp.LTE | exp.GT | exp.GTE | exp.Greatest | exp.Least):
            yield list(node.iter_expressions())
        elif isinstance(node, exp.Between):
            yield from ([node.this, node.args[side]] for side in ("low", "high"))
        elif isinstance(node, exp.ArgMin | exp.ArgMax):
            yield [node.expression]
        elif isinstance(node, exp.Ordered) and node.this.is_int and (select := node.parent_select):  # ORDER BY 1
            yield select.selects[int(node.this.name) - 1 :][:1]
        elif isinstance(node, _ORDERS_ITS_ARGUMENT):
            yield [node.this]


class _Origins:
    """Follows a value back to the tables' columns, through subqueries and functions that leave it as it is."""

    def __init__(self, tree: exp.Expr) -> None:
        try:
            scopes = traverse_scope(tree)
        except SqlglotError:  # The engine will refuse the query. Until then, each name stands for itself.
            scopes = []
        self._scopes = {id(scope.expression): scope for scope in scopes}
        self._known: dict[tuple[int, str], set[str]] = {}

    def of(self, node: exp.Expr) -> set[str]:
        """Return the names of the columns whose value an expression may give. There are none if it is computed."""
        if isinstance(node, exp.Column):
            return self._of_column(node)
        if isinstance(node, _GIVES_FIRST_ARGUMENT):
            return self.of(node.this)
        if isinstance(node, exp.Query):
            return {name for each in node.selects for name in self._given_by(node, each.alias_or_name.lower())}
        arguments = node.iter_expressions() if isinstance(node, _GIVES_ANY_ARGUMENT) else ()
        return {name for each in arguments for name in self.of(each)}

    def _of_column(self, column: exp.Column) -> set[str]:
        name, select = column.name.lower(), column.parent_select
        if select and not column.table and column.find_ancestor(exp.Order, exp.Having, exp.Select) is not select:
            for each in select.selects:
                if each.alias.lower() == name and not any(node is column for node in each.walk()):
                    return self.of(each)
        return self._read_by(self._scopes.get(id(select)), column.table.lower(), name)

    def _read_by(self, scope: Scope | None, table: str, name: str) -> set[str]:
        """Return the origins of a name in the FROM clause of a scope, or else of a scope around it."""
        if scope is None:
            return {name}
        selected = (scope.sources.get(alias) for alias, _ in scope.references if table in ("", alias.lower()))
        sources = [source for source in selected if source is not None]
        if not sources:
            return self._read_by(scope.parent, table, name)
        found = (self._given_by(each.expression, name) if isinstance(each, Scope) else {name} for each in sources)
        return set().union(*found)

    def _given_by(self, query: exp.Expr, name: str) -> set[str]:
        """Return the origins of one of a query's result columns."""
        if (id(query), name) in self._known:
            return self._known[id(query), name]
        found = self._known[id(query), name] = set()  # A recursive query reaches itself.
        if isinstance(query, exp.SetOperation):
            found |= self._given_by(query.left.unnest(), name) | self._given_by(query.right.unnest(), name)
        for each in query.selects if isinstance(query, exp.Select) else ():
            if each.is_star:
                found |= self._read_by(self._scopes.get(id(query)), "", name)
            elif each.alias_or_name.lower() == name:
                found |= self.of(each)
        return found
