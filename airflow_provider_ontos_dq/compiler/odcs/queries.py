"""Compiles a contract's SQL rules and row expressions, by filling in placeholders and resolving names.

Names are found in sqlglot's tree and replaced in the author's own text, which is otherwise left as it is.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import TokenType, exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.normalize_identifiers import normalize_identifiers
from sqlglot.optimizer.scope import traverse_scope

from ...errors import InvalidRule
from ...model.constraints import Expression, Moment, Placeholder, Query
from ...model.sqltypes import name_parts, quote
from ...sql import text as sql
from ...sql.expressions import with_literals
from ..user_sql.guard import DIALECT, ParsedSql, parse_expression, parse_query, tokenize
from ..user_sql.orderings import orderings_in
from .element import ContractElement
from .read.model import Schema
from .read.quality import closest
from .read.variables import substitute

TableNames = Mapping[tuple[str, ...], Callable[[], str]]
"""From each spelling of a table's name, in lower case, to its `TablePlan.key`. One table has one function."""

_WHOLE_TABLE = "dq_whole_table"
_PARTITION = "dq_checked_partition"
_MOMENTS = {f"dq_{moment}": moment for moment in Moment}
_VALUES = {_PARTITION: "partition", **_MOMENTS}
"""The names that stand for the run's values while a query is parsed, with their placeholders."""
_COLUMN_WORDS = ("property", "column", "field")
_WORDS = ("object", "table", "model", "schema", "catalog", "whole_table", *_VALUES.values(), *_COLUMN_WORDS)
_PLACEHOLDER = re.compile(rf"(?P<mark>[`\"']?)\$?\{{\s*(?P<word>{'|'.join(_WORDS)})\s*\}}(?P=mark)(?P<dot>\.?)")
_TEMPLATE = re.compile(r"\{\{-?\s*[A-Za-z_][^}]*\}\}|\{%-?\s+\w.*?%\}|\{\s*(ds|ds_nodash)\s*\}")
_IN_BRACES = re.compile(r"\{\s*([A-Za-z][\w -]*?)\s*\}")


@dataclass(frozen=True, order=True)
class _Edit:
    start: int
    end: int
    text: str
    value: str = ""
    """The key of `_VALUES` that stood here, if any."""
    beside: str = ""
    """The column that this value is compared with, if any."""


def read_query(text: str, element: ContractElement, own_name: str, tables: TableNames) -> Query:
    """Compile a SQL rule. ``own_name`` is the full name of the rule's table. Raises `InvalidRule`."""
    own = name_parts(own_name)
    parsed = parse_query(_filled(text, element, own))
    _refuse_text_that_is_no_value(parsed, element)
    tree = normalize_identifiers(parsed.tree, dialect=DIALECT)
    used: dict[str, str] = {}
    edits = [*_table_edits(tree, {**tables, (_WHOLE_TABLE,): tables[(own[-1].lower(),)]}, used)]
    for column in tree.find_all(exp.Column):
        qualifier = tuple(part.name for part in column.parts[:-1])
        if column.name in _VALUES:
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
        whole=(_WHOLE_TABLE,) if _WHOLE_TABLE in used else (),
        partition_at=tuple(place for place, edit in values.items() if edit.value == _PARTITION),
        moments=tuple(
            Placeholder(place, _MOMENTS[edit.value], edit.beside)
            for place, edit in values.items()
            if edit.value in _MOMENTS
        ),
        own_names=_own_names(parsed, tables, tables[(own[-1].lower(),)], text),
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
    return next((each.name for each in columns if isinstance(each, exp.Column) and each.name not in _VALUES), "")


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


def read_expression(text: str, element: ContractElement) -> Expression:
    """Compile a condition on one row. It may name columns as the contract or as the table does."""
    parsed = parse_expression(_filled(text, element, name_parts(element.schema.table)), one_row=True)
    _refuse_text_that_is_no_value(parsed, element)
    _refuse_comparison_with_null(parsed.tree)
    if isinstance(parsed.tree.unnest(), exp.Add | exp.Sub | exp.Mul | exp.Div):
        raise InvalidRule("the condition gives a number, not true or false. Compare it with something.")
    expression = _cut_at_columns(parsed, element.schema)
    if not expression.columns:
        raise InvalidRule("the condition reads no column, so no row could change its result. Name a column.")
    return expression


def read_measure(text: str, element: ContractElement, schema: Schema) -> Expression:
    """Compile an aggregate, such as ``sum(amount)``, over the columns of ``schema``."""
    parsed = parse_expression(_filled(text, element, name_parts(schema.table)))
    _refuse_text_that_is_no_value(parsed, element)
    if parsed.tree.find(exp.Query, exp.Window) or not parsed.tree.find(exp.AggFunc, exp.Anonymous):
        raise InvalidRule("the measure must be an aggregate of the table's rows. Write one such as sum(amount).")
    return _cut_at_columns(parsed, schema)


def _cut_at_columns(parsed: ParsedSql, schema: Schema) -> Expression:
    table = name_parts(schema.table)
    properties = {prop.name.lower(): prop for prop in schema.properties}
    properties |= {prop.column.lower(): prop for prop in schema.properties}
    qualifiers = {schema.name.lower(), table[-1].lower()} - properties.keys()

    found = []
    for column in parsed.tree.find_all(exp.Column):
        first, *rest = column.parts
        name = rest[0] if rest and first.name.lower() in qualifiers else first
        if name.name in _VALUES:
            raise InvalidRule(f"only a query can use {{{_VALUES[name.name]}}}. Make it a SQL rule.")
        found.append((_span(first)[0], _span(name)[1], name.name))

    parts, columns, types, at = [], [], [], 0
    for start, end, written in sorted(found):
        prop = properties.get(written.lower())
        parts.append(parsed.text[at:start])
        columns.append(prop.column if prop else written)
        types.append((prop and prop.type) or "")
        at = end
    orderings = orderings_in(parsed.tree, {name: prop.column for name, prop in properties.items()})
    return Expression((*parts, parsed.text[at : parsed.end]), tuple(columns), tuple(types), orderings)


def _filled(text: str, element: ContractElement, table: list[str]) -> str:
    """Fill in placeholders and variables. A placeholder in a comment, or within a longer string, is left alone."""
    token_starts = {token.start for token in tokenize(text)}

    def fill(found: re.Match[str]) -> str:
        word, mark = found["word"], found["mark"]
        if found.start() not in token_starts:
            return found[0]
        if name := next((name for name, placeholder in _VALUES.items() if placeholder == word), None):
            return f"CAST({name} AS STRING)" if mark else name
        if word in _COLUMN_WORDS:
            if not element.path:
                raise InvalidRule(f"the SQL uses {{{word}}}, and the rule is on no property. Move it to one.")
            parts = list(element.path)
        else:  # A table read from a path has no catalog or schema.
            parts = {"catalog": table[-3:-2], "schema": table[-2:-1], "whole_table": [_WHOLE_TABLE]}.get(
                word, table[-1:]
            )
        if mark == "'":
            return sql.string(".".join(parts))
        return ".".join(map(quote, parts)) + found["dot"] if parts else ""

    filled = substitute(_PLACEHOLDER.sub(fill, text), element.contract)
    _refuse_templates(filled)
    return filled


def _refuse_templates(text: str) -> None:
    """Refuse what looks like a placeholder and is none. In a string it would match no row, and the rule would pass."""
    for token in tokenize(text):
        if token.token_type in (TokenType.STRING, TokenType.RAW_STRING):
            found = _TEMPLATE.search(token.text)
            if not found:
                _refuse_value_in_text(token.text)
        else:
            found = re.match(r"\{+[^{}]*\}*", text[token.start : token.start + 60])
        if found:
            raise InvalidRule(
                f"the SQL has the unknown placeholder {found[0]}, which nothing fills in. Use {{object}}, "
                "{property}, {whole_table} or, outside quotes, {partition}, {window_start}, {window_end} or {as_of}."
            )


def _refuse_value_in_text(text: str) -> None:
    """Refuse a string that holds one of the run's placeholders, or a misspelling of one."""
    for found in _IN_BRACES.finditer(text):
        if meant := closest(found[1], _VALUES.values(), cutoff=0.85):
            raise InvalidRule(
                f"the SQL has {found[0]} in a string, where nothing fills it in. Write '{{{meant}}}' as a string of "
                f"its own, as in concat('{{{meant}}}', '%')."
            )


def _refuse_comparison_with_null(tree: exp.Expr) -> None:
    """Refuse a comparison that is never false. A row passes if its condition is NULL."""
    for null in tree.find_all(exp.Null):
        parent = null.parent
        is_listed = isinstance(parent, exp.In) and not isinstance(parent.parent, exp.Not)
        if is_listed or isinstance(parent, exp.EQ | exp.NEQ | exp.LT | exp.LTE | exp.GT | exp.GTE):
            raise InvalidRule(
                "the condition compares with NULL, which is never false. Write IS NULL or IS NOT NULL, or take NULL "
                "out of the list: a row whose value is NULL passes anyway."
            )


def _refuse_text_that_is_no_value(parsed: ParsedSql, element: ContractElement) -> None:
    """Refuse a column's name in double quotes, as in ``WHERE "amount" IS NULL``, which would never find a row."""
    columns = {name.lower() for prop in element.schema.properties for name in (prop.column, prop.name)}
    for token in parsed.tokens:
        if parsed.text[token.start] == '"' and token.text.lower() in columns:
            raise InvalidRule(
                f'Spark reads "{token.text}" as text. Put a column in backticks, and text in single quotes.'
            )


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
