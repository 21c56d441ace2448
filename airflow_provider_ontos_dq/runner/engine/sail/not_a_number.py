"""Finds the expressions in users' SQL for which Sail mistakes NaN or infinity, and says how to wrap them.

Spark has one NaN, above every number. Sail puts a NaN whose sign bit is set below them all, and computes such a one
for ``-x`` or ``sqrt(-1)``. Its aggregates that sort or compare may miss NaN, and its moving sums never get rid of one.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from sqlglot import exp

from ....sql.types import FLOATING
from ..errors import NOT_FINITE
from .number_types import NumberTypes
from .wraps import TextOf, Wrap, checked, literally, whole_call

_NAN, _TOP, _BOTTOM = (f"CAST('{name}' AS FLOAT)" for name in ("NaN", "Infinity", "-Infinity"))
"""Beside a double they are doubles, so they change no expression's type."""
_OPERATORS = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Mod, exp.Neg)
_FUNCTIONS = re.compile("sqrt|power|log|sin|cos|tan|cot|sec|csc|asin|acos|acosh|atanh")
_OF_FLOATS = re.compile(r"negative|pmod|mean|std|try_sum|try_avg|regr_(?!count)\w+")
"""Like the operators and the sums, these give NaN only for a float."""
_SUMS = (
    *(exp.Sum, exp.Avg, exp.Stddev, exp.StddevPop, exp.StddevSamp, exp.Variance, exp.VariancePop),
    *(exp.CovarPop, exp.CovarSamp, exp.Skewness, exp.Kurtosis),
)
_BY_RANK = (exp.Min, exp.Max, exp.Median, exp.Quantile, exp.PercentileCont, exp.PercentileDisc)


def wraps_for_nan(node: exp.Expr, types: NumberTypes, text_of: TextOf) -> Iterator[Wrap]:
    """Yield the wraps for one node. Those of the nodes inside it must be in what ``text_of`` gives."""
    if _may_compute_nan(node, types) and _is_result(node, types):
        yield Wrap(whole_call(node), f"nanvl({{0}}, {_NAN})")
    if not isinstance(node, (*_BY_RANK, *_SUMS, exp.Corr)):
        return
    for argument in (each for each in _arguments(node) if types.of(each).name in FLOATING):
        if _gives_one_ranked_value(node):
            yield from _by_rank(whole_call(node), argument, types, text_of)
        elif not isinstance(node, _SUMS) or _moves(whole_call(node)):
            yield Wrap(argument, f"CASE WHEN isnan(({{0}}) * 0D) THEN raise_error('{NOT_FINITE}') ELSE {{0}} END")


def _may_compute_nan(node: exp.Expr, types: NumberTypes) -> bool:
    name = node.name if isinstance(node, exp.Anonymous) else node.sql_name() if isinstance(node, exp.Func) else ""
    if isinstance(node, (*_OPERATORS, *_SUMS)) or _OF_FLOATS.fullmatch(name.lower()):
        return any(types.of(each).name in FLOATING and each.find(exp.Column) for each in node.iter_expressions())
    return bool(_FUNCTIONS.fullmatch(name.lower()) and node.find(exp.Column))


def _is_result(node: exp.Expr, types: NumberTypes) -> bool:
    """Return False for a part of a formula, unless the query groups by it and so must spell it alike everywhere."""
    group = node.parent_select and node.parent_select.args.get("group")
    parent = node.parent
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    is_part = isinstance(parent, _OPERATORS) and _may_compute_nan(parent, types)
    return not is_part or bool(group and any(node == each for each in group.walk()))


def _arguments(call: exp.Expr) -> list[exp.Expr]:
    if isinstance(call.parent, exp.WithinGroup):
        return [each.this for each in call.parent.expression.expressions]
    if isinstance(call.this, exp.Distinct):
        return list(call.this.expressions[:1])
    return [call.this, call.expression] if isinstance(call, exp.Corr | exp.CovarPop | exp.CovarSamp) else [call.this]


def _gives_one_ranked_value(call: exp.Expr) -> bool:
    if isinstance(call, exp.Min | exp.Max):
        return True
    is_exact = isinstance(call, _BY_RANK) and not isinstance(call, exp.ApproxQuantile)
    return is_exact and not isinstance(call.this, exp.Distinct) and not call.find(exp.Array)


def _by_rank(call: exp.Expr, argument: exp.Expr, types: NumberTypes, text_of: TextOf) -> Iterator[Wrap]:
    """Let the same call on the kinds of the values, which are in the same order, say whether the result is a number."""
    # Sail calls a union of floats and decimals a float, yet computes a decimal, which it cannot compare with infinity.
    value = checked(types.of(argument))
    kinds = f"WHEN {_NAN} THEN 1e30 WHEN {_TOP} THEN 1D WHEN {_BOTTOM} THEN -1D ELSE ({value}) * 0D"
    kind = literally(text_of(call, Wrap(argument, f"CASE nanvl({value}, {_NAN}) {kinds} END")))
    odd = f"WHEN {kind} > 1 THEN {_NAN} WHEN {kind} = 1 THEN {_TOP} WHEN {kind} = -1 THEN {_BOTTOM}"
    yield Wrap(argument, f"nanvl({value}, {_TOP})")
    yield Wrap(call, f"CASE {odd} ELSE {{0}} END")


def _moves(call: exp.Expr) -> bool:
    """Return True if rows may leave the frame of a window."""
    if not isinstance(call, exp.Window):
        return False
    named = call.parent_select.args.get("windows") or () if call.args.get("alias") and call.parent_select else ()
    frames = filter(None, (each.args.get("spec") for each in (call, *named)))
    return any(str(each.args.get("start")).upper() != "UNBOUNDED" for each in frames)
