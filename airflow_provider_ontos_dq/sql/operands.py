"""Writes the SQL for the variables and comparisons of a query."""

from __future__ import annotations

from ..errors import BrokenCheck
from ..model import constraints as c
from . import arithmetic, compare
from . import text as sql
from .conditions import holds
from .context import Node, SqlContext
from .forms import MOMENTS, Operand, lexical
from .joins import key_form
from .types import FLOATING, STRING, SqlType

_SWAPPED = {"=": "=", "<": ">", "<=": ">="}


@holds.register
def _let(test: c.Let, node: Node, context: SqlContext) -> str:
    context.bound[test.variable] = node
    return holds(test.test, node, context)


@holds.register
def _at(test: c.At, node: Node, context: SqlContext) -> str:
    return holds(test.test, _node(test.value, context), context)


@holds.register
def _defined(test: c.Defined, node: Node, context: SqlContext) -> str:
    if _is_computed_number(test.value):
        return _number(test.value, context).valid
    if isinstance(test.value, c.Given):
        return sql.TRUE
    value = _node(test.value, context)
    parsed = _as_kind(value, test.kind)
    if value.type.name in FLOATING:  # NaN is a number, though it equals none.
        return sql.TRUE
    return sql.any_of([parsed.valid, f"{parsed.text} = 'NaN'" if parsed.text else sql.FALSE])


@holds.register
def comparison_holds(test: c.Comparison, node: Node, context: SqlContext) -> str:
    left, op, right = test.left, test.op, test.right
    if _is_computed_number(left) or _is_computed_number(right):
        return arithmetic.comparison(_number(left, context), op, _number(right, context))
    if op not in _SWAPPED:
        texts = [_as_kind(_node(side, context), c.Kind.STRING).sql for side in (left, right)]
        return f"{op}({texts[0]}, {texts[1]})"
    if isinstance(left, c.Given):
        left, op, right = right, _SWAPPED[op], left
    a = _node(left, context)
    if isinstance(right, c.Given):
        x = _as_kind(a, test.kind)
        if a.type.text_of and test.kind in MOMENTS:
            return sql.all_of([x.valid, f"{x.sql} {op} {compare.literal(right.term, x.type)}"])
        return compare.one_of(a, [right.term]) if op == "=" else compare.bound(a, c.Op(op), right.term) or sql.FALSE
    b = _node(right, context)
    if test.kind is c.Kind.CODE:
        form = key_form([a, b])
        return f"{form(a)} = {form(b)}"
    x, y = _as_kind(a, test.kind), _as_kind(b, test.kind)
    return sql.all_of([x.valid, y.valid, compare.between_operands(x, op, y)])


def _as_kind(node: Node, kind: c.Kind) -> Operand:
    """Return a node as the kind that the query compares. In SPARQL a mismatch is an error, which would pass the row."""
    if found := compare.as_compared(node, kind):
        return found
    raise BrokenCheck(
        f"Column {node.label} is {node.type.ddl}, and the query reads it as a {kind}. Correct the query or the table."
    )


def _node(value: c.Value, context: SqlContext) -> Node:
    if isinstance(value, c.Variable):
        return context.bound[value.name]
    if isinstance(value, c.Given):
        return Node(sql.string(value.term.text), STRING)
    assert isinstance(value, c.Computed)
    return Node(lexical(_node(value.arguments[0], context)), STRING)


def _is_computed_number(value: c.Value) -> bool:
    return isinstance(value, c.Computed) and value.function is not c.Function.TEXT


def _number(value: c.Value, context: SqlContext) -> arithmetic.Number:
    if isinstance(value, c.Variable):
        return arithmetic.of_column(context.bound[value.name], value.type)
    if isinstance(value, c.Given):
        return arithmetic.of_constant(value.term, value.floating)
    assert isinstance(value, c.Computed)
    if value.function is c.Function.LENGTH:
        text = _as_kind(_node(value.arguments[0], context), c.Kind.STRING).sql
        return arithmetic.of_column(Node(f"length({text})", SqlType("int")), "")
    return arithmetic.calculate(value.function, [_number(argument, context) for argument in value.arguments])
