"""Writes the SQL for tests on stored arrays, steps, date formats and composite keys."""

from __future__ import annotations

from decimal import Decimal

from ..errors import BrokenCheck
from ..model import constraints as c
from . import text as sql
from .compare import is_exact
from .conditions import holds, predicate
from .context import Node, SqlContext, Values
from .forms import as_kind, key_text
from .helpers import Keys, Lookup
from .joins import follow_all, key_form, referenced_key
from .types import FLOATING, UNKNOWN, SqlType, array_of


def _items(node: Node) -> Values:
    if node.type.element is None and not node.untyped:
        raise BrokenCheck(f"Column {node.label} is {node.type.ddl}, not an array. Correct the contract or the table.")
    return Values(node.untyped or node.sql, node.type.element or UNKNOWN, node.path, True, node.origin)


@holds.register
def _cell(test: c.Cell, node: Node, context: SqlContext) -> str:
    values = _items(node) if test.name is None else context.cell(node, test.name)
    if not values.many:
        return (context.some if test.required else context.every)(values, predicate(test.test, context))
    no_nulls = f"array_size({values.sql}) = array_size({context.kept(values)})" if test.required else sql.TRUE
    return sql.all_of([no_nulls, context.every(values, predicate(test.test, context))])


@holds.register
def _size(test: c.Size, node: Node, context: SqlContext) -> str:
    if node.type.name == "struct":
        size = sql.total([sql.one_if(f"{context.cell(node, name).sql} IS NOT NULL") for name, _ in node.type.fields])
    else:
        size = f"size({node.sql if node.type.name == 'map' else _items(node).sql})"
    return sql.coalesce_bool(f"{size} {test.op} {test.limit}", False)


@holds.register
def _distinct_items(test: c.DistinctItems, node: Node, context: SqlContext) -> str:
    items = _items(node).sql
    return f"array_size(array_distinct({items})) = array_size({items})"


@holds.register
def _not_a_number(test: c.NotANumber, node: Node, context: SqlContext) -> str:
    if node.type.name == "string":
        return f"lower({node.sql}) = 'nan'" if node.type.text_of else f"{node.sql} = 'NaN'"
    return f"isnan({node.sql})" if node.type.name in FLOATING else sql.FALSE


@holds.register
def _without_nulls(test: c.Items, node: Node, context: SqlContext) -> str:
    items = _items(node)
    return holds(test.test, Node(context.kept(items), array_of(items.type), node.path, origin=node.origin), context)


@holds.register
def _multiple_of(test: c.MultipleOf, node: Node, context: SqlContext) -> str:
    """Compare the decimal digits: as doubles, 0.3 is no multiple of 0.1."""
    value = as_kind(node, c.Kind.NUMBER)
    if value is None:
        return sql.FALSE
    step = Decimal(test.step).normalize()
    places = max(0, -int(step.as_tuple().exponent))
    if is_exact(node.type) and (Decimal(1).scaleb(-node.type.scale) / step) % 1 == 0:
        return sql.TRUE
    text = key_text(node)
    if value.text:  # Sail casts no exponent to a decimal.
        text = f"IF({text} RLIKE '[Ee]', {key_text(Node(value.sql, value.type))}, {text})"
    finer = sql.search(text, f"[.][0-9]{{{places}}}[0-9]*[1-9]")
    divides = sql.coalesce_bool(f"try_cast({text} AS decimal(38,{places})) % {step:f}BD = 0", False)
    return sql.all_of([sql.TRUE if node.type.name in FLOATING else value.valid, sql.negate(finer), divides])


@holds.register
def _formatted(test: c.Formatted, node: Node, context: SqlContext) -> str:
    if node.type.kind in (c.Kind.DATE, c.Kind.DATETIME):
        return holds(test.test, node, context)
    parsed = f"try_to_timestamp({key_text(node)}, {sql.string(test.format)})"
    if test.zone != "UTC":
        parsed = f"to_utc_timestamp({parsed}, {sql.string(test.zone)})"
    moment = Values(parsed, SqlType("timestamp"), node.path)
    return context.some(moment, predicate(test.test, context))


@holds.register
def _foreign_key(test: c.ForeignKey, node: Node, context: SqlContext) -> str:
    own = follow_all(context, node, test.paths)
    if any(values.many for values in own):
        raise BrokenCheck("A key of several columns cannot hold an array. Correct the relationship.")
    pairs = list(zip((values.node() for values in own), referenced_key(test.target, context), strict=True))
    for pair in pairs:
        key_form(pair)
    left, right = (_joined_key(side) for side in zip(*pairs, strict=True))
    lookup = Lookup(left, False, (Keys(test.target.table, right),))
    context.helpers[lookup] = None
    return sql.any_of([f"{left} IS NULL", sql.coalesce_bool(f"array_contains({lookup.name}, {left})", False)])


def _joined_key(parts: tuple[Node, ...]) -> str:
    """Return one text for a key. Each part follows its length, so that ('a', 'bc') is not ('ab', 'c')."""
    pieces = (f"CAST(length({text}) AS STRING), ':', {text}" for text in map(key_text, parts))
    return f"concat({', '.join(pieces)})"
