"""Writes, for each kind of test, the SQL that is true when a node passes it. It is never NULL."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import singledispatch

from ..errors import BrokenCheck
from ..model import constraints as c
from . import compare
from . import text as sql
from .context import Node, SqlContext, Values
from .datatypes import ABSOLUTE_IRI, DATATYPES, Xsd
from .forms import identity, key_text, lexical, require_plain, temporal_text
from .helpers import WEIGHT
from .joins import follow, follow_all, is_key_of
from .types import FLOATING, STRING

# Sail copies a class for each repetition, and refuses the size of ^\w{1,255}$.
_LONG_RUN = re.compile(r"\^(?P<chars>\[[^][]+]|\\[pP]\{\w+})\{(?P<low>\d+),(?P<high>\d{3,})}\\z")


@singledispatch
def holds(test: c.Test, node: Node, context: SqlContext) -> str:
    """Return the condition under which the node passes the test."""
    raise BrokenCheck(f"This release cannot run a {type(test).__name__} test. Compile the plan again.")


def predicate(test: c.Test, context: SqlContext) -> Callable[[Node], str]:
    return lambda node: holds(test, node, context)


@holds.register
def _constant(test: c.Constant, node: Node, context: SqlContext) -> str:
    return sql.constant(test.holds)


@holds.register
def _datatype(test: c.Datatype, node: Node, context: SqlContext) -> str:
    require_plain(node)
    xsd = DATATYPES[test.name]
    if node.type.name == "string":
        text = temporal_text(node) if xsd.kind is c.Kind.DATETIME else node.sql
        form = sql.matches(text, xsd.form) if xsd.form else sql.TRUE
        clean = sql.negate(sql.search(text, xsd.forbidden)) if xsd.forbidden else sql.TRUE
        return sql.all_of([form, clean, *_in_range(xsd, node)])
    if node.type.name == "binary":
        return sql.constant(test.name.endswith("Binary"))
    if xsd.kind is None or node.type.kind is not xsd.kind:
        context.notes[f"No {node.type.name} is an xsd:{test.name}."] = None
        return sql.FALSE
    if xsd.kind is not c.Kind.NUMBER or test.name in FLOATING:
        return sql.constant(test.name != "dateTimeStamp" or node.type.name == "timestamp")
    floating = node.type.name in FLOATING
    finite = f"NOT isnan({node.sql}) AND abs({node.sql}) < CAST('Infinity' AS DOUBLE)" if floating else sql.TRUE
    fractions = xsd.integer and (floating or node.type.scale > 0)
    whole = (f"{node.sql} = rint({node.sql})" if floating else f"{node.sql} % 1 = 0") if fractions else sql.TRUE
    exact = (
        replace(node, sql=f"CAST({node.sql} AS DOUBLE)", type=replace(node.type, name="double")) if floating else node
    )
    return sql.all_of([finite, whole, *_in_range(xsd, exact)])


def _in_range(xsd: Xsd, node: Node) -> list[str]:
    # The end above the range is a power of two, which a double holds exactly.
    ends = [(c.Op.GE, xsd.low), (c.Op.LT, None if xsd.high is None else xsd.high + 1)]
    return [
        compare.bound(node, op, c.Term(c.Kind.NUMBER, str(end))) or sql.FALSE for op, end in ends if end is not None
    ]


@holds.register
def _node_kind(test: c.NodeKind, node: Node, context: SqlContext) -> str:
    require_plain(node)
    if node.type.name == "struct":
        return sql.constant(test.blank)
    if test.literal or (test.iri and test.reference):
        return sql.TRUE
    return sql.matches(node.sql, ABSOLUTE_IRI) if test.iri and node.type.name == "string" else sql.FALSE


@holds.register
def _length(test: c.Length, node: Node, context: SqlContext) -> str:
    return sql.FALSE if node.type.name == "struct" else f"length({lexical(node)}) {test.op} {test.limit}"


@holds.register
def _pattern(test: c.Pattern, node: Node, context: SqlContext) -> str:
    if node.type.name == "struct":
        return sql.FALSE
    text = lexical(node)
    if not context.target.java:
        if test.rust is None:
            raise BrokenCheck(
                "Not run: the local engine has no lookahead, lookbehind or back-references. "
                "Run it on Databricks, or write the pattern without them."
            )
        if run := _LONG_RUN.fullmatch(test.rust):
            length = f"length({text}) BETWEEN {run['low']} AND {run['high']}"
            return sql.all_of([length, sql.matches(text, f"{run['chars']}*")])
        return sql.search(text, test.rust)
    if test.longest is None:
        return sql.search(text, test.java)
    refusal = (
        f"A value of {node.label} is longer than {test.longest} characters, too long for a pattern that "
        "repeats a group. Repeat a character class instead."
    )
    return (
        f"CASE WHEN length({text}) > {test.longest} THEN raise_error({sql.string(refusal)})"
        f" ELSE {sql.search(text, test.java)} END"
    )


@holds.register
def _one_of(test: c.OneOf, node: Node, context: SqlContext) -> str:
    found = compare.one_of(node, test.terms, on_spark=context.target.java)
    if found == sql.FALSE:
        context.notes[f"No {node.type.name} is among the listed values."] = None
    return found


@holds.register
def _bound(test: c.Bound, node: Node, context: SqlContext) -> str:
    within = compare.bound(node, test.op, test.limit)
    if within is None:
        context.notes[f"No {node.type.name} can be compared with a {test.limit.kind}."] = None
    return within or sql.FALSE


@holds.register
def _key_of(test: c.KeyOf, node: Node, context: SqlContext) -> str:
    return is_key_of(context, node, [test.target])


@holds.register
def _joined(test: c.Joined, node: Node, context: SqlContext) -> str:
    context.links |= {link.name: link for link in test.links}
    return holds(test.test, node, context)


@holds.register
def _not(test: c.Not, node: Node, context: SqlContext) -> str:
    return sql.negate(holds(test.test, node, context))


@holds.register
def _all_of(test: c.AllOf, node: Node, context: SqlContext) -> str:
    return sql.all_of(holds(member, node, context) for member in test.tests)


@holds.register
def _any_of(test: c.AnyOf, node: Node, context: SqlContext) -> str:
    members = list(_alternatives(test))
    keys = [member.target for member in members if isinstance(member, c.KeyOf)]
    others = [holds(member, node, context) for member in members if not isinstance(member, c.KeyOf)]
    if sql.TRUE in others or not keys:
        return sql.any_of(others)
    return sql.any_of([*others, is_key_of(context, node, list(dict.fromkeys(keys)))])


def _alternatives(test: c.AnyOf) -> Iterator[c.Test]:
    for member in test.tests:
        if isinstance(member, c.AnyOf):
            yield from _alternatives(member)
        else:
            yield member


@holds.register
def _exactly_one(test: c.ExactlyOne, node: Node, context: SqlContext) -> str:
    members = [holds(member, node, context) for member in test.tests]
    certain = members.count(sql.TRUE)
    open_ = [sql.one_if(member) for member in members if member not in (sql.TRUE, sql.FALSE)]
    return f"{sql.total(open_)} = {1 - certain}" if open_ and certain <= 1 else sql.constant(certain == 1)


@holds.register
def _each(test: c.Each, node: Node, context: SqlContext) -> str:
    return context.every(follow(context, node, test.path), predicate(test.test, context))


@holds.register
def _count(test: c.Count, node: Node, context: SqlContext) -> str:
    filters = [predicate(where, context) for where in test.where or [c.Constant(True)] * len(test.paths)]
    parts = [
        (values, where)
        for values, where in zip(follow_all(context, node, test.paths), filters, strict=True)
        if values.type.name != "void"
    ]

    def meets(count: float) -> bool:
        return bool(compare.OPERATORS[test.op](count, test.limit))

    most = float("inf") if any(values.many for values, _ in parts) else len(parts)
    if meets(0) == meets(most):
        return sql.constant(meets(0))
    if meets(1) == meets(most):
        present = sql.any_of(context.some(values, where) for values, where in parts)
        return present if meets(1) else sql.negate(present)
    sizes = [_size(values, where, context) for values, where in parts if values.type.name == "struct"]
    if scalars := [(values, where) for values, where in parts if values.type.name != "struct"]:
        sizes.append(f"array_size({distinct_values(scalars, context)})")
    return f"{sql.total([context.once(size, 'coalesce({}, 0)'.format) for size in sizes])} {test.op} {test.limit}"


def _size(nodes: Values, where: Callable[[Node], str], context: SqlContext) -> str:
    """Return the number of structs or rows that pass, or NULL."""
    if not nodes.sql:
        return sql.one_if(where(context.row))
    kept = context.kept(nodes, where)
    if nodes.are_joined_rows:  # One entry stands for all the rows, or each entry for one.
        return context.once(kept, lambda rows: f"array_size({rows}) * get({rows}, 0).{WEIGHT}")
    return f"array_size({kept})"


def distinct_values(parts: list[tuple[Values, Callable[[Node], str]]], context: SqlContext) -> str:
    """Return an array, or NULL. Structs are left to the caller: each one is a node of its own, whatever it holds."""
    mixed = len({values.type for values, _ in parts}) > 1

    def form(node: Node) -> str:
        require_plain(node)
        return f"concat('{node.type.kind or STRING.name}:', {key_text(node)})" if mixed else identity(node)

    arrays = [
        context.mapped(replace(values, sql=context.kept(values, where), many=True), form) for values, where in parts
    ]
    return context.union(arrays)


def _for_every(parts: list[Values], test: Callable[[Node], str], context: SqlContext) -> str:
    return sql.all_of(context.every(values, test) for values in parts)


def _among(parts: list[Values], pair: c.Pair, context: SqlContext) -> Callable[[Node], str]:
    return lambda a: sql.any_of(
        context.some(values, lambda b: compare.between_values(a, "=", b, pair.text_as)) for values in parts
    )


@holds.register
def _equals(test: c.Equals, node: Node, context: SqlContext) -> str:
    left, right = follow_all(context, node, test.paths), follow_all(context, node, test.others)
    both_ways = ((left, right), (right, left))
    return sql.all_of(_for_every(these, _among(those, test, context), context) for these, those in both_ways)


@holds.register
def _subset(test: c.Subset, node: Node, context: SqlContext) -> str:
    return _for_every(
        follow_all(context, node, test.paths), _among(follow_all(context, node, test.others), test, context), context
    )


@holds.register
def _disjoint(test: c.Disjoint, node: Node, context: SqlContext) -> str:
    among = _among(follow_all(context, node, test.others), test, context)
    return _for_every(follow_all(context, node, test.paths), lambda a: sql.negate(among(a)), context)


@holds.register
def _less_than(test: c.LessThan, node: Node, context: SqlContext) -> str:
    right, op = follow_all(context, node, test.others), "<=" if test.or_equal else "<"

    def below(a: Node, b: Node) -> str:
        if not test.text_as and all(each.type == STRING and not each.origin for each in (a, b)):
            context.orderings[c.Ordering((a.label, b.label))] = None
        return compare.between_values(a, op, b, test.text_as)

    def below_all(a: Node) -> str:
        return _for_every(right, lambda b: below(a, b), context)

    return _for_every(follow_all(context, node, test.paths), below_all, context)
