"""Resolves the names in users' SQL: a query's tables and run values, and an expression's columns.

Names are found in sqlglot's tree and replaced in the author's own text, which is otherwise left as it is.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from ...errors import InvalidRule
from ...model.constraints import Expression, Moment, Placeholder, Query
from ...sql.expressions import with_literals
from ...sql.types import quote
from .guard import DIALECT, ParsedSql, parse_expression, parse_query
from .orderings import orderings_in

TableNames = Mapping[tuple[str, ...], Callable[[], str]]
"""From each spelling of a table's name, in lower case, to its `TablePlan.key`. One table has one function."""

WHOLE_TABLE_NAME = "dq_whole_table"
_PARTITION = "dq_checked_partition"
_MOMENTS = {f"dq_{moment}": moment for moment in Moment}
RUN_VALUES = {_PARTITION: "partition", **_MOMENTS}
"""The names that stand for the run's values while a query is parsed, with their placeholders."""


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    end: int
    text: str
    value: str = ""
    """The key of `RUN_VALUES` that stood here, if any."""
    beside: str = ""
    """The column that this value is compared with, if any."""


def parse_row_filter(text: str) -> Expression:
    """Return a condition that chooses the rows to check. Raises `InvalidRule`."""
    parsed = parse_expression(text, one_row=True)
    if parsed.tree.find(exp.Rand, exp.Randn, exp.Uuid):
        raise InvalidRule("the condition is random, so each pass would read other rows. Use a hash of the key.")
    expression = resolve_expression(parsed, {})
    if not expression.columns:
        raise InvalidRule("the condition reads no column. Name one.")
    return expression


def resolve_expression(
    parsed: ParsedSql, declared: Mapping[str, tuple[str, str]], qualifiers: Collection[str] = ()
) -> Expression:
    """Return an expression, cut at its columns.

    :param declared: From each name for a column, in lower case, to the column and its declared type.
    :param qualifiers: The names of the table, in lower case. They are dropped from before a column.
    """
    found = []
    for column in parsed.tree.find_all(exp.Column):
        first, *rest = column.parts
        name = rest[0] if rest and first.name.lower() in qualifiers else first
        found.append((_span(first)[0], _span(name)[1], name.name))

    parts, columns, types, at = [], [], [], 0
    for start, end, written in sorted(found):
        physical, ddl = declared.get(written.lower(), (written, ""))
        parts.append(parsed.text[at:start])
        columns.append(physical)
        types.append(ddl)
        at = end
    orderings = orderings_in(parsed.tree, {name: physical for name, (physical, _) in declared.items()})
    return Expression((*parts, parsed.text[at : parsed.end]), tuple(columns), tuple(types), orderings)


def resolve_query(parsed: ParsedSql, own: str, tables: TableNames, written: str) -> Query:
    """Return a query that reads views in place of the known tables. Raises `InvalidRule`.

    :param own: The last part of the name of the rule's table.
    :param written: The text before its placeholders were filled in.
    """
    tree = normalize_identifiers(parsed.tree, dialect=DIALECT)
    used: dict[str, str] = {}
    edits = [*_table_edits(tree, {**tables, (WHOLE_TABLE_NAME,): tables[(own.lower(),)]}, used)]
    for column in tree.find_all(exp.Column):
        qualifier = tuple(part.name for part in column.parts[:-1])
        if column.name in RUN_VALUES:
            edits.append(_Edit(*_span(column.this), "", column.name, _compared_with(column)))
        elif prefix := next((n for n in (3, 2) if len(qualifier) >= n and qualifier[:n] in tables), 0):
            # The table is replaced by a view, which sales.orders.amount would not name.
            edits.append(_Edit(_span(column.parts[0])[0], _span(column.parts[prefix - 1])[0], ""))
    spliced, values, at = "", {}, 0
    for edit in sorted(edits):
        spliced += parsed.text[at : edit.start] + edit.text
        if edit.value:
            values[len(spliced)] = edit
        at = edit.end
    return Query(
        spliced + parsed.text[at : parsed.end],
        used,
        whole=(WHOLE_TABLE_NAME,) if WHOLE_TABLE_NAME in used else (),
        partition_at=tuple(place for place, edit in values.items() if edit.value == _PARTITION),
        moments=tuple(
            Placeholder(place, _MOMENTS[edit.value], edit.beside)
            for place, edit in values.items()
            if edit.value in _MOMENTS
        ),
        own_names=_own_names(parsed, tables, tables[(own.lower(),)], written),
        orderings=orderings_in(tree),
    )


def _compared_with(value: exp.Expr) -> str:
    """Return the name of the column that a value is compared with, perhaps after a cast or an added interval."""
    while isinstance(value.parent, exp.Paren | exp.Cast | exp.Add | exp.Sub):
        value = value.parent
    if not isinstance(value.parent, exp.Predicate):
        return ""
    sides = (side.unnest() for side in value.parent.iter_expressions())
    columns = (side.this if isinstance(side, exp.Min | exp.Max) else side for side in sides)
    return next((each.name for each in columns if isinstance(each, exp.Column) and each.name not in RUN_VALUES), "")


def _own_names(parsed: ParsedSql, tables: TableNames, own: Callable[[], str], written: str) -> tuple[str, ...]:
    """Return the spellings by which a query reads its own table, if there are several."""
    spellings = {
        parsed.text[_span(table.parts[0])[0] : _span(table.parts[-1])[1]].lower()
        for table in _real_tables(parsed.tree)
        if tables.get(tuple(part.name.lower() for part in table.parts)) is own
    }
    shown = {each if each in written.lower() else "{object}" for each in spellings}
    return tuple(sorted(shown)) if len(shown) > 1 else ()


def counts_rows(query: Query) -> bool:
    """Return True if a query gives a bare number of rows, as opposed to a share or another figure."""
    places = (*query.partition_at, *(each.at for each in query.moments))
    return _counts_rows(parse_query(with_literals(query.sql, dict.fromkeys(places, "''"))).tree)


def _span(name: exp.Expr) -> tuple[int, int]:
    if "start" not in name.meta:
        raise InvalidRule(f"the name {name.name} cannot be found in the SQL's text. Put it in backticks.")
    return name.meta["start"], name.meta["end"] + 1


def _table_edits(tree: exp.Expr, tables: TableNames, used: dict[str, str]) -> Iterator[_Edit]:
    """Replace each of the contract's tables by a view, and add the views' names to ``used``."""
    common_names = {cte.alias for cte in tree.find_all(exp.CTE)}
    for table in _real_tables(tree):
        parts = tuple(part.name for part in table.parts)
        if parts not in tables:
            continue
        if table.args.get("version") or table.args.get("when") or table.find(exp.Parameter):
            raise InvalidRule(
                f"the query reads another version of {parts[-1]}, but all checks read the same one. "
                "Remove the version, and choose it for the run with versions=... or --table-version."
            )
        # raw.orders and clean.orders must not both become orders, and neither may a WITH clause of that name.
        is_unambiguous = tables[parts] is tables[parts[-1:]] and parts[-1] not in common_names
        view = parts[-1] if is_unambiguous else "_".join(("dq", *parts))
        used[view] = tables[parts]()
        alias = "" if view == parts[-1] or table.alias else f" AS {quote(parts[-1])}"
        yield _Edit(_span(table.parts[0])[0], _span(table.parts[-1])[1], quote(view) + alias)


def _real_tables(tree: exp.Expr) -> list[exp.Table]:
    """Return the tables in a query that are no table functions, and that no WITH clause in scope defines."""
    try:
        scopes = traverse_scope(tree)
    except SqlglotError as error:
        raise InvalidRule(f"the query's tables cannot be told apart: {error}. Give each its own alias.") from error
    common = {
        id(table) for scope in scopes for table in scope.tables if not table.db and table.name in scope.cte_sources
    }
    named = (table for table in tree.find_all(exp.Table) if isinstance(table.this, exp.Identifier))
    return [table for table in named if id(table) not in common]


def _counts_rows(node: exp.Expr) -> bool:
    """Return True for a query or expression that is only a count, or a sum of ones and zeros."""
    if isinstance(node, exp.Select):
        return len(node.selects) == 1 and _counts_rows(node.selects[0])
    if isinstance(node, exp.Alias | exp.Paren | exp.Subquery | exp.Filter | exp.Cast | exp.Coalesce):
        return _counts_rows(node.this)
    if isinstance(node, exp.Add | exp.Sub):
        return _counts_rows(node.this) and _counts_rows(node.expression)
    if isinstance(node, exp.Sum):
        return _is_one_or_zero(node.this)
    return isinstance(node, exp.Count | exp.CountIf)


def _is_one_or_zero(node: exp.Expr | None) -> bool:
    if isinstance(node, exp.Case):
        return all(map(_is_one_or_zero, [*node.args["ifs"], node.args.get("default")]))
    if isinstance(node, exp.If):
        return _is_one_or_zero(node.args["true"]) and _is_one_or_zero(node.args.get("false"))
    if isinstance(node, exp.Cast):
        return isinstance(node.this.unnest(), exp.Predicate | exp.Connector | exp.Not)
    return node is None or isinstance(node, exp.Null) or (node.is_number and node.name in ("0", "1"))
