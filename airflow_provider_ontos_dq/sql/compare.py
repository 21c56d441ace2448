"""Compares a value with a constant or with another value, without rounding either."""

from __future__ import annotations

import itertools
import math
import operator
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction

from ..model.constraints import Kind, Op, Term
from . import text as sql
from .context import Node
from .forms import MOMENTS, Operand, as_kind, as_moment, identity, lexical
from .types import FLOATING, INTEGER_BITS, SqlType

LONGEST_IN = 20_000
_PER_BUCKET = 4
_PRIVATE_USE = range(0xE000, 0xF900)
_NUMERAL = re.compile(r"[+-]?([0-9]{1,99}([.][0-9]*)?|[.][0-9]+)([Ee][+-]?[0-9]{1,3})?")
_FEW = 8
_DOUBLE_DIGITS = 15
"""No two decimal numbers of this many digits are the same double."""
_OUTER_ZEROS = r"^0+|0+\z"
OPERATORS = {Op.LT: operator.lt, Op.LE: operator.le, Op.GT: operator.gt, Op.GE: operator.ge}


def is_exact(sqltype: SqlType) -> bool:
    return sqltype.name in INTEGER_BITS or sqltype.name == "decimal"


def _steps(sqltype: SqlType) -> range:
    """Return an exact type's values, counted in its smallest unit."""
    if bits := INTEGER_BITS.get(sqltype.name):
        return range(-(2 ** (bits - 1)), 2 ** (bits - 1))
    return range(1 - 10**sqltype.precision, 10**sqltype.precision)


def _exact_literal(steps: int, sqltype: SqlType) -> str:
    return str(steps) if sqltype.name != "decimal" else f"{Decimal(f'{steps}E-{sqltype.scale}'):f}BD"


def _floating_literal(number: Decimal, sqltype: SqlType) -> str:
    """Return a literal of the column's type. The FLOAT nearest to 0.1 is above the DOUBLE nearest to it."""
    value = float(number)
    if not math.isfinite(value):
        return f"CAST('{'NaN' if math.isnan(value) else '-Infinity' if value < 0 else 'Infinity'}' AS {sqltype.name})"
    return (
        f"CAST({value!r}D AS FLOAT)" if sqltype.name == "float" and 1e-45 < abs(value) < 3.402823e38 else f"{value!r}D"
    )


def literal(term: Term, sqltype: SqlType) -> str | None:
    """Return the term as a literal of that type, or None if the type has no such value."""
    if term.kind is Kind.NUMBER:
        number = Decimal(term.text)
        if sqltype.name in FLOATING:
            return _floating_literal(number, sqltype)
        steps = Fraction(number) * 10**sqltype.scale if number.is_finite() else Fraction(1, 2)
        return _exact_literal(int(steps), sqltype) if steps.denominator == 1 and int(steps) in _steps(sqltype) else None
    if term.kind is Kind.BOOLEAN:
        return term.text
    if term.kind is Kind.DATE:
        return f"DATE {sql.string(term.text)}"
    if term.kind in (Kind.DATETIME, Kind.TIME):
        return f"TIMESTAMP {sql.string(term.text + 'Z')}"
    return sql.string(term.text)


def exact_limit(op: Op, number: Decimal, sqltype: SqlType) -> str | bool:
    """Return a bound as the last value of an exact type that meets it, or whether all of them or none do."""
    if not number.is_finite():
        return not number.is_nan() and OPERATORS[op](0, number)
    scaled, steps = Fraction(number) * 10**sqltype.scale, _steps(sqltype)
    limits = {
        Op.GE: math.ceil(scaled),
        Op.GT: math.floor(scaled) + 1,
        Op.LE: math.floor(scaled),
        Op.LT: math.ceil(scaled) - 1,
    }
    lowest, highest = OPERATORS[op](steps[0], scaled), OPERATORS[op](steps[-1], scaled)
    return lowest if lowest == highest else _exact_literal(limits[op], sqltype)


def bound(node: Node, op: Op, limit: Term) -> str | None:
    """Return the condition that a value is within a limit, or None if the two cannot be compared."""
    value = as_kind(node, limit.kind)
    if value is None:
        return None
    if limit.kind is not Kind.NUMBER:
        return sql.all_of([value.valid, f"{value.sql} {op} {literal(limit, value.type)}"])
    number = Decimal(limit.text)
    if is_exact(value.type):
        last = exact_limit(op, number, value.type)
        return sql.constant(last) if isinstance(last, bool) else f"{value.sql} {'>=' if op.is_minimum else '<='} {last}"
    if number.is_nan():
        return sql.FALSE
    return sql.all_of([value.valid, _against_number(value, op.value, number)])


def _against_number(value: Operand, op: str, number: Decimal) -> str:
    double = _floating_literal(number, value.type)
    if not value.text:
        return f"{value.sql} {op} {double}"
    scale = 37 - max(0, number.adjusted() + 1) if number.is_finite() else -1
    wide = SqlType("decimal", 38, scale)
    if scale < 0 or not (exact := literal(Term(Kind.NUMBER, str(number)), wide)):
        return sql.coalesce_bool(f"{value.sql} {op} {double}", False)
    return _with_tie_break(value.sql, op, double, f"try_cast({value.text} AS {wide.ddl})", _trimmed(exact))


def _trimmed(decimal: str) -> str:
    digits = decimal.removesuffix("BD")
    return f"{digits.rstrip('0').rstrip('.') if '.' in digits else digits}BD"


def _with_tie_break(left: str, op: str, right: str, exact_left: str, exact_right: str) -> str:
    """Compare as doubles and, if those are equal, exactly: 2^53 and 2^53+1 are the same double."""
    tie = sql.coalesce_bool(f"{exact_left} {op} {exact_right}", "=" in op)
    return f"CASE WHEN {left} = {right} THEN {tie} ELSE {sql.coalesce_bool(f'{left} {op} {right}', False)} END"


def by_kind(terms: Iterable[Term]) -> dict[Kind, list[Term]]:
    groups = defaultdict(list)
    for term in terms:
        groups[term.kind].append(term)
    return groups


def literals(terms: Iterable[Term], sqltype: SqlType) -> list[str]:
    return list(dict.fromkeys(filter(None, (literal(term, sqltype) for term in terms))))


def _is_in(value: str, options: list[str]) -> str:
    return f"{value} IN ({', '.join(options)})" if options else sql.FALSE


def one_of(node: Node, terms: Iterable[Term], on_spark: bool = False) -> str:
    """Return the condition that a value is one of the terms. Sail takes an ``IN`` of any length, and Spark does not."""
    if node.type.name == "struct":
        return sql.FALSE
    return sql.any_of(
        _one_of_kind(node, kind, group, is_long=on_spark and len(group) > LONGEST_IN)
        for kind, group in by_kind(terms).items()
    )


def _one_of_kind(node: Node, kind: Kind, terms: list[Term], is_long: bool) -> str:
    if kind is Kind.CODE and node.type.kind is Kind.NUMBER:
        kind, terms = Kind.NUMBER, [Term(Kind.NUMBER, term.text) for term in terms if _NUMERAL.fullmatch(term.text)]
    if is_long and (kind is Kind.CODE or kind is node.type.kind is Kind.STRING):
        return is_among(lexical(node), [term.text for term in terms])
    is_whole = is_exact(node.type) and not node.type.scale
    if is_long and kind is Kind.NUMBER and is_whole and (numerals := literals(terms, node.type)):
        return is_among(f"CAST({node.sql} AS STRING)", [each.removesuffix("BD") for each in numerals])
    if kind is Kind.CODE:
        return _is_in(lexical(node), literals(terms, node.type))
    value = as_kind(node, kind)
    if value is None:
        return sql.FALSE
    if value.text:
        numbers = [Decimal(term.text) for term in terms]
        equal = _among_numerals(value, [number for number in numbers if not number.is_nan()])
        not_a_number = f"{value.text} = 'NaN'" if any(number.is_nan() for number in numbers) else sql.FALSE
        return sql.any_of([sql.all_of([value.valid, equal]), not_a_number])
    if value.type.name in FLOATING:
        return _is_in(identity(node), literals((_unsigned_zero(term) for term in terms), node.type))
    return sql.all_of([value.valid, _is_in(value.sql, literals(terms, value.type))])


def _among_numerals(value: Operand, numbers: list[Decimal]) -> str:
    """Return the condition that the text of a number is one of these, with one list however many they are."""
    if len(numbers) <= _FEW:
        return sql.any_of(_against_number(value, "=", number) for number in numbers)
    by_length = defaultdict(list)
    for number in numbers:
        by_length[len(_digits(number)) > _DOUBLE_DIGITS].append(number)
    digits = f"regexp_replace(regexp_replace({value.text}, '[Ee].*|[^0-9]', ''), {sql.string(_OUTER_ZEROS)}, '')"
    # A number of few digits is told by its double, and one of many by its digits and its size.
    short = _is_in(f"({value.sql} + 0.0D)", _doubles(by_length[False]))
    by_size = defaultdict(list)
    for number in by_length[True]:
        by_size[number.is_signed(), number.adjusted()].append(number)
    long = [
        sql.all_of(
            [
                f"{value.sql} BETWEEN {_doubles([min(alike)])[0]} AND {_doubles([max(alike)])[0]}",
                _is_in(digits, [sql.string(_digits(number)) for number in alike]),
            ]
        )
        for alike in by_size.values()
    ]
    return sql.coalesce_bool(sql.any_of([sql.all_of([short, f"length({digits}) <= {_DOUBLE_DIGITS}"]), *long]), False)


def _digits(number: Decimal) -> str:
    return "".join(map(str, number.as_tuple().digits)).strip("0")


def _doubles(numbers: Iterable[Decimal]) -> list[str]:
    return list(dict.fromkeys(_floating_literal(number or Decimal(0), SqlType("double")) for number in numbers))


def _unsigned_zero(term: Term) -> Term:
    return Term(Kind.NUMBER, "0") if Decimal(term.text).is_zero() else term


def between_values(left: Node, op: str, right: Node, text_as: Kind | None) -> str:
    """Return the condition for ``=``, ``<`` or ``<=``. It is false for values that cannot be compared."""
    if "struct" in (left.type.name, right.type.name):
        return sql.constant(op == "=" and left.path == right.path)
    both_text = left.type.name == right.type.name == "string"
    same = f"{left.sql} = {right.sql}" if op == "=" and left.type == right.type else sql.FALSE
    if same != sql.FALSE and not (both_text and text_as):
        return same
    kind = (text_as or Kind.STRING) if both_text else (right if left.type.name == "string" else left).type.kind
    a, b = (as_compared(left, kind), as_compared(right, kind)) if kind else (None, None)
    if a is None or b is None:
        return sql.FALSE
    return sql.any_of([same, sql.all_of([a.valid, b.valid, between_operands(a, op, b)])])


def as_compared(node: Node, kind: Kind) -> Operand | None:
    """Return a node to compare with another. Text that is declared as a date may have a time, as in ODCS 3.0."""
    return (as_moment(node) if kind in MOMENTS else None) or as_kind(node, kind)


def between_operands(a: Operand, op: str, b: Operand) -> str:
    """Return the comparison of two valid values of one kind."""
    if a.type.kind is not Kind.NUMBER or (is_exact(a.type) and is_exact(b.type) and a.type.scale == b.type.scale):
        return f"{a.sql} {op} {b.sql}"
    if a.type == b.type and not (a.text or b.text):
        return f"{a.sql} {op} {b.sql}"
    # Through text, so that the FLOAT 0.1 is the DOUBLE 0.1, and no decimal overflows another's precision.
    doubles = [x.sql if x.type.name == "double" else f"try_cast(try_cast({x.sql} AS STRING) AS DOUBLE)" for x in (a, b)]
    if any(x.type.name in FLOATING and not x.text for x in (a, b)):
        return sql.coalesce_bool(f"{doubles[0]} {op} {doubles[1]}", False)
    scale = max(a.type.scale, b.type.scale) or 10
    exact = [f"try_cast({x.text or x.sql} AS decimal(38,{scale}))" for x in (a, b)]
    return _with_tie_break(doubles[0], op, doubles[1], exact[0], exact[1])


def is_among(text: str, members: Sequence[str]) -> str:
    """Return the condition that a string, which is not NULL, is in a list too long for Spark to parse as ``IN``.

    The list becomes one string of buckets, which Spark splits once, while it plans. A checksum picks a value's bucket.
    """
    buckets: list[list[str]] = [[] for _ in range(len(members) // _PER_BUCKET + 1)]
    for member in members:
        buckets[zlib.crc32(member.encode(errors="replace")) % len(buckets)].append(member)
    used = set("".join(members))
    outer, inner = itertools.islice((each for each in (*";,~!", *map(chr, _PRIVATE_USE)) if each not in used), 2)
    # An empty bucket would be read as holding the empty string. A member in the wrong bucket does no harm.
    whole = outer.join(inner.join(bucket or members[:1]) for bucket in buckets)
    number = f"CAST(crc32(CAST({text} AS BINARY)) % {len(buckets)} AS INT) + 1"
    bucket = f"element_at(split({sql.string(whole)}, '{outer}'), {number})"
    return f"array_contains(split({bucket}, '{inner}'), {text})"
