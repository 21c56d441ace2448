"""Adds casts to users' SQL where Sail would otherwise give another answer than Spark.

Sail lets integers and sums wrap around, cuts a decimal quotient after a few places, turns doubles into decimals,
divides in rows that AND, OR or CASE has already decided, and reads ``\\d``, ``\\w`` and ``\\s`` as Unicode classes.
Each such expression is found in sqlglot's tree, and wrapped where it stands in the text. `not_a_number` finds more.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

import sqlglot
from sqlglot import TokenType, exp
from sqlglot.errors import OptimizeError, SqlglotError

from ....errors import BrokenCheck
from ....sql import text as sql
from ....sql.types import FLOATING, INTEGER_BITS, SqlType
from .not_a_number import wraps_for_nan
from .number_types import DIALECT, MAX_PRECISION, NumberTypes, alternatives_of, exact_size
from .wraps import TextOf, Wrap, checked, literally, whole_call

_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.LT, exp.LTE, exp.GT, exp.GTE, exp.NullSafeEQ, exp.Between, exp.In, exp.Nullif)
_DIVISIONS = (exp.Div, exp.IntDiv, exp.Mod)
_SEARCHES = (exp.RegexpLike, exp.RegexpExtract, exp.RegexpExtractAll, exp.RegexpReplace)
_ASCII_CLASSES = {"d": "digit", "w": "word", "s": "space"}
_WHOLE = "DECIMAL(20,0)"
_EXTRA_PLACES = 4
"""Sail's quotient and average have this many more decimal places than the dividend, and are not rounded."""
_MOST_TOKENS_AROUND = 16
MAX_DEPTH = 2000
"""Of a query's tree. The stack that `session` gives Sail holds more."""
MAX_ARITHMETIC = 250
"""Each such operator may be wrapped in several casts."""
_MOST_CHECKED = 12
"""Of the integer operators in one formula. Sail's time to plan nested checks is cubic, so more share one check."""


def query_as_on_spark(text: str, tables: Mapping[str, SqlType]) -> str:
    """Return a query that gives on Sail what ``text`` gives on Spark, or fails. ``tables`` has the row types."""
    try:
        tree = sqlglot.parse_one(text, read=DIALECT)
        _refuse_too_deep(tree)
        # Finding the types changes a tree, so it is done on a copy whose nodes know their originals.
        originals = list(tree.walk())
        typed = tree.copy()
        for number, node in enumerate(typed.walk()):
            node.meta["original"] = number
        types = NumberTypes(typed, tables)
    except OptimizeError as error:
        raise BrokenCheck(f"{error}. Correct the name. If it is right, run this SQL on Databricks.") from error
    except (SqlglotError, RecursionError) as error:
        raise _cannot_follow() from error

    def original_of(node: exp.Expr) -> exp.Expr:
        if "original" in node.meta:
            return originals[int(node.meta["original"])]
        assert node.parent is not None  # Qualifying replaced this node, as it does for a struct's field.
        in_parent: exp.Expr | list[exp.Expr] = original_of(node.parent).args[str(node.arg_key)]
        return in_parent[node.index or 0] if isinstance(in_parent, list) else in_parent

    def text_of(node: exp.Expr, /, *more: Wrap) -> str:
        start, end = spans.of(original_of(node))
        inside = {span: each for span, each in templates.items() if start <= span[0] and span[1] <= end}
        for wrap in more:
            span = spans.of(original_of(wrap.node))
            inside[span] = [*inside.get(span, ()), wrap.template]
        return _spliced(text, [(*span, each) for span, each in inside.items()], start, end)

    def add(wraps: Iterable[Wrap]) -> None:
        for wrap in wraps:
            templates.setdefault(spans.of(original_of(wrap.node)), []).append(wrap.template)

    spans, done = _Spans(text), set()
    templates: dict[tuple[int, int], list[str]] = {}
    bounded = _long_formulas(typed, types, text_of)
    for node in _inner_first(typed):
        if "original" in node.meta and node.meta["original"] not in done:
            done.add(node.meta["original"])
            add(bounded[id(node)] if id(node) in bounded else _wraps(node, types))
            add(wraps_for_nan(node, types, text_of))
            add(_unless_skipped(node, original_of(node)))
    return _spliced(text, [(*span, each) for span, each in templates.items()])


def _inner_first(tree: exp.Expr) -> list[exp.Expr]:
    """Return the nodes so that each comes after those inside it, and a call after its ``FILTER`` and ``OVER``."""
    return list(tree.dfs())[::-1]


def _unless_skipped(node: exp.Expr, as_written: exp.Expr) -> Iterator[Wrap]:
    """Make a divisor of zero NULL in the rows for which Spark does not compute the division."""
    divides = isinstance(node, _DIVISIONS) and node.expression.find(exp.Column)
    if divides and (skipped := " OR ".join(_skipped_if(as_written))):
        yield Wrap(node.expression, f"nullif({{0}}, CASE WHEN {literally(skipped)} THEN 0 END)")


def _refuse_too_deep(tree: exp.Expr) -> None:
    waiting = [(tree, 0, 0)]
    while waiting:
        node, depth, arithmetic = waiting.pop()
        if depth > MAX_DEPTH or arithmetic > MAX_ARITHMETIC:
            raise BrokenCheck(
                f"The SQL chains more than the local engine's limit of {MAX_DEPTH:,} operators, or {MAX_ARITHMETIC} "
                "arithmetic ones. Write IN (...) in place of many ORs, or group the terms in parentheses."
            )
        waiting += ((each, depth + 1, arithmetic + isinstance(node, _ARITHMETIC)) for each in node.iter_expressions())


def _skipped_if(node: exp.Expr) -> Iterator[str]:
    """Yield conditions under which Spark does not compute a node. Those that could fail themselves are left out."""
    while (parent := node.parent) and not isinstance(parent, exp.Query | exp.AggFunc | exp.Window | exp.Lambda):
        for condition, outcome in _deciding(parent, node):
            if not condition.find(*_DIVISIONS, exp.Query, exp.Rand):
                yield f"({condition.sql(DIALECT)}) {outcome}"
        node = parent


def _deciding(parent: exp.Expr, child: exp.Expr) -> list[tuple[exp.Expr, str]]:
    """Return the conditions that Spark computes before a child, each with the outcome that makes it skip the child."""
    if isinstance(parent, exp.And | exp.Or) and child is parent.right:
        earlier = parent.left.flatten() if type(parent.left) is type(parent) else [parent.left]
        return [(each, "IS TRUE" if isinstance(parent, exp.Or) else "IS FALSE") for each in earlier]
    if isinstance(parent, exp.Case) and not parent.this:
        return [(each.this, "IS TRUE") for each in parent.args["ifs"][: child.index]]
    is_on_value = isinstance(parent.parent, exp.Case) and parent.arg_key == "ifs" and parent.parent.this
    if isinstance(parent, exp.If) and child is not parent.this and not is_on_value:
        return [(parent.this, "IS NOT TRUE" if child.arg_key == "true" else "IS TRUE")]
    return []


def _long_formulas(tree: exp.Expr, types: NumberTypes, text_of: TextOf) -> dict[int, list[Wrap]]:
    """Return the wraps for each operator of a long integer formula, by its id.

    Only the outermost has one. It fails if the formula would overflow with all terms positive and each - a +, which
    bounds every partial result.
    """
    wraps: dict[int, list[Wrap]] = {}
    for root in tree.find_all(exp.Add, exp.Sub, exp.Mul):
        result = types.of(root)
        if id(root) in wraps or result.name not in INTEGER_BITS:
            continue
        inner = root.walk(prune=lambda node: not isinstance(node, exp.Paren) and not _is_operator(node, result, types))  # noqa: B023
        operators = {id(node) for node in inner if _is_operator(node, result, types)}
        if len(operators) > _MOST_CHECKED:
            bound = literally(_magnitude(root, operators, text_of))
            limit = 2.0 ** (INTEGER_BITS[result.name] - 1) * (1 - 1e-12)  # The bound is rounded.
            check = f"CASE WHEN {bound} >= {limit:.17e} THEN raise_error('[ARITHMETIC_OVERFLOW]') ELSE {{0}} END"
            wraps |= {operator: [] for operator in operators} | {id(root): [Wrap(root, check)]}
    return wraps


def _is_operator(node: exp.Expr, result: SqlType, types: NumberTypes) -> bool:
    return isinstance(node, exp.Add | exp.Sub | exp.Mul) and types.of(node) == result


def _magnitude(node: exp.Expr, operators: set[int], text_of: TextOf) -> str:
    """Return SQL for a double that no partial result of a formula exceeds in size."""
    if isinstance(node, exp.Paren):
        return f"({_magnitude(node.this, operators, text_of)})"
    if id(node) not in operators:
        return f"greatest(abs(CAST({text_of(node)} AS DOUBLE)), 1D)"
    left, right = _magnitude(node.this, operators, text_of), _magnitude(node.expression, operators, text_of)
    return f"{left} {'*' if isinstance(node, exp.Mul) else '+'} {right}"


def _wraps(node: exp.Expr, types: NumberTypes) -> Iterator[Wrap]:
    yield from _decimals_beside_doubles(node, types)
    if isinstance(node, _ARITHMETIC):
        yield from _arithmetic(node, types)
    elif isinstance(node, exp.Sum | exp.Avg):
        yield from _aggregate(node, types)
    elif isinstance(node, _SEARCHES) and isinstance(node.expression, exp.Literal | exp.RawString):
        pattern = _java_pattern(node.expression.name, isinstance(node, exp.RegexpLike))
        if pattern != node.expression.name:
            yield Wrap(node.expression, literally(sql.string(pattern)))


def _decimals_beside_doubles(node: exp.Expr, types: NumberTypes) -> Iterator[Wrap]:
    """Make a decimal a double where it meets one. Sail would convert the double instead, and fail on NaN."""
    members = list(node.iter_expressions()) if isinstance(node, _COMPARISONS) else alternatives_of(node)
    if any(types.of(member).name in FLOATING for member in members):
        for member in members:
            if types.of(member).name == "decimal" and member.arg_key != "query":  # IN's subquery is no value.
                yield Wrap(member, "CAST({0} AS DOUBLE)")


def _arithmetic(node: exp.Binary, types: NumberTypes) -> Iterator[Wrap]:
    result, (left, right) = types.of(node), types.operands(node)
    if result.name in INTEGER_BITS and not all(side.is_int and len(side.name) < 5 for side in node.iter_expressions()):
        yield Wrap(node.this, f"CAST({{0}} AS {_WHOLE if result.name == 'bigint' else 'BIGINT'})")
        yield Wrap(node, checked(result))
    elif result.name == "decimal" and isinstance(node, exp.Div):
        places = max(left.scale, result.scale + 1 - _EXTRA_PLACES)
        yield Wrap(node.this, f"CAST({{0}} AS DECIMAL({MAX_PRECISION},{places}))")
        yield Wrap(node, checked(result))
    elif result.name == "decimal" and exact_size(type(node), left, right)[0] > MAX_PRECISION:
        yield Wrap(node, checked(result))


def _aggregate(node: exp.Sum | exp.Avg, types: NumberTypes) -> Iterator[Wrap]:
    argument = node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this
    given, result = types.of(argument), types.of(node)
    call, back = whole_call(node), f"CAST({{0}} AS {result.ddl})"
    if isinstance(node, exp.Sum) and given.name == "bigint":
        yield Wrap(argument, f"CAST({{0}} AS {_WHOLE})")
        yield Wrap(call, checked(result))
    elif isinstance(node, exp.Sum) and given.name == "decimal" and given.precision + 10 > MAX_PRECISION:
        # Such a sum could wrap around. With room for ten more digits it cannot, and a value without that room fails.
        yield Wrap(argument, f"CAST({{0}} AS DECIMAL({max(MAX_PRECISION - 10, given.scale)},{given.scale}))")
    elif isinstance(node, exp.Avg) and given.name == "decimal" and result.scale < MAX_PRECISION:
        yield Wrap(argument, f"CAST({{0}} AS DECIMAL({MAX_PRECISION},{given.scale + 1}))")
        yield Wrap(call, back)


def _java_pattern(pattern: str, only_matches: bool) -> str:
    """Return a pattern in which Rust reads the character classes, and a final ``$``, as Java does."""

    def ascii_class(escape: re.Match[str]) -> str:
        name = _ASCII_CLASSES.get(escape[1].lower())
        return escape[0] if name is None else f"[[:{'^' if escape[1].isupper() else ''}{name}:]]"

    if only_matches and re.fullmatch(r"([^\\]|\\.)*\$", pattern, re.DOTALL):
        pattern = pattern[:-1] + r"(\r\n|[\n\r\x{85}\x{2028}\x{2029}])?$"
    return re.sub(r"\\(.)", ascii_class, pattern, flags=re.DOTALL)


class _Spans:
    """Finds where an expression stands in the text. sqlglot keeps the positions only of names and literals."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens = sqlglot.tokenize(text, read=DIALECT)
        self._index = {token.start: index for index, token in enumerate(self._tokens)}

    def of(self, node: exp.Expr) -> tuple[int, int]:
        """Return the shortest run of tokens around the node's names and literals that parses to the node."""
        inner = [self._index[each.meta["start"]] for each in node.walk() if each.meta.get("start") in self._index]
        for extra in range(2 * _MOST_TOKENS_AROUND) if inner else []:
            for before in range(extra + 1):
                first, last = min(inner) - before, max(inner) + extra - before
                if first >= 0 and last < len(self._tokens) and self._is_balanced(first, last):
                    start, end = self._tokens[first].start, self._tokens[last].end + 1
                    if self._parses_to(self._text[start:end], node):
                        return start, end
        raise _cannot_follow()

    def _is_balanced(self, first: int, last: int) -> bool:
        """Return True if the tokens close each parenthesis. sqlglot reads some calls without their last one."""
        kinds = [token.token_type for token in self._tokens[first : last + 1]]
        return kinds.count(TokenType.L_PAREN) == kinds.count(TokenType.R_PAREN)

    @staticmethod
    def _parses_to(text: str, node: exp.Expr) -> bool:
        try:
            return bool(sqlglot.parse_one(text, read=DIALECT) == node)
        except SqlglotError:
            return False


def _spliced(text: str, wraps: list[tuple[int, int, list[str]]], start: int = 0, end: int | None = None) -> str:
    """Return a part of the text with its wraps applied. Two spans are either nested or apart."""
    waiting = sorted(wraps, key=lambda wrap: (wrap[0], -wrap[1]))
    pieces = []
    while waiting:
        (first, last, templates), *rest = waiting
        piece = _spliced(text, [wrap for wrap in rest if wrap[0] < last], first, last)
        for template in templates:
            piece = template.format(piece)
        pieces += [text[start:first], f" {piece} "]
        start, waiting = last, [wrap for wrap in rest if wrap[0] >= last]
    return "".join(pieces) + text[start:end]


def _cannot_follow() -> BrokenCheck:
    return BrokenCheck("The local engine may not compute this SQL as Spark does. Run it on Databricks, or simplify it.")
