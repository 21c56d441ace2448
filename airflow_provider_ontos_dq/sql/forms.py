"""Converts between values and their XSD lexical forms, in SQL that all engines evaluate alike and never throws."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..errors import BrokenCheck
from ..model.constraints import Kind
from . import text as sql
from .context import Node
from .datatypes import DATATYPES, NUMBER
from .text_values import ISO_DAY, has_time_of_day, moment_in, value_in
from .types import FLOATING, SqlType

MOMENTS = (Kind.DATE, Kind.DATETIME)

_DAY_AT_MIDNIGHT = f"{ISO_DAY}[T ]00:00(:00([.]0+)?)?"
_POINT_ZEROS = sql.string(r"[.]0*\z")
_TRAILING_ZEROS = sql.string(r"0+\z")


def require_plain(node: Node) -> None:
    """Raise `BrokenCheck` for an array, a map, a variant or an interval, which are neither literals nor nodes."""
    if node.type.element:
        raise BrokenCheck(f"Column {node.label} is an array. Declare it as one, and put the rule on its items.")
    if node.type.kind is None and node.type.name not in ("struct", "binary"):
        raise BrokenCheck(
            f"Column {node.label} is a {node.type.ddl}, whose values cannot be judged. Check a view that casts it."
        )


def lexical(node: Node) -> str:
    """Return the text of a scalar. Numbers have no exponent, and a decimal keeps its scale."""
    require_plain(node)
    name, text = node.type.name, f"try_cast({node.sql} AS STRING)"  # CAST writes 1E-7 for a decimal, without ANSI.
    if name == "string":
        return node.sql
    if name in FLOATING:
        return _plain_float(node.sql)
    if name == "binary":
        return f"hex({node.sql})"
    if node.type.kind is Kind.DATETIME:
        local = f"replace({text}, ' ', 'T')"
        return f"concat({local}, 'Z')" if name == "timestamp" else local
    return text


def _plain_float(value: str) -> str:
    """Return a number's text with no exponent. Java writes 1.2E7 and Sail 12000000.0. Both become 12000000."""
    text = f"upper(CAST(abs({value}) AS STRING))"
    digits = f"regexp_replace({text}, '[.]|0*E.*', '')"
    whole = f"(try_cast(regexp_extract({text}, 'E(.*)', 1) AS INT) + 1)"
    unsigned = (
        f"CASE WHEN {text} LIKE 'INF%' THEN 'INF' WHEN {text} = 'NAN' THEN 'NaN'"
        f" WHEN {whole} IS NULL THEN regexp_replace({text}, {_POINT_ZEROS}, '')"
        f" WHEN {whole} <= 0 THEN concat('0.', repeat('0', abs({whole})), {digits})"
        f" WHEN {whole} >= length({digits}) THEN rpad({digits}, abs({whole}), '0')"
        f" ELSE concat(left({digits}, abs({whole})), '.', substr({digits}, abs({whole}) + 1)) END"
    )
    return f"concat(CASE WHEN {value} < 0 AND NOT isnan({value}) THEN '-' ELSE '' END, {unsigned})"


def identity(node: Node) -> str:
    """Return an expression that is equal exactly when two values of this type are. Sail tells -0.0 from 0.0."""
    return f"({node.sql} + CAST(0 AS {node.type.name.upper()}))" if node.type.name in FLOATING else node.sql


def key_text(node: Node) -> str:
    """Return text that is equal for equal values of different types: 1, 1.0, 1.00 and '1'."""
    text = lexical(node)
    if node.type.name == "decimal" and node.type.scale:
        return f"regexp_replace(regexp_replace({text}, {_TRAILING_ZEROS}, ''), {_POINT_ZEROS}, '')"
    return text


def temporal_text(node: Node) -> str:
    """Return a string's text. An untyped column may really be a timestamp, which Spark spells with a space."""
    if not node.untyped:
        return node.sql
    return f"IF(typeof({node.untyped}) LIKE 'timestamp%', replace({node.sql}, ' ', 'T'), {node.sql})"


@dataclass(frozen=True)
class Operand:
    """A node read as a value of some kind."""

    sql: str
    type: SqlType
    valid: str = "true"
    """False for text that does not parse, and for NaN."""
    text: str = ""
    """The text a number was parsed from, which may hold more digits than the double."""


def as_kind(node: Node, kind: Kind) -> Operand | None:
    """Return the node read as a value of a kind, or None if its type has no such value."""
    require_plain(node)
    if node.type.kind is kind:
        if node.type.name == "timestamp_ntz":
            return Operand(f"CAST({node.sql} AS TIMESTAMP)", SqlType("timestamp"))
        return Operand(node.sql, node.type, f"NOT isnan({node.sql})" if node.type.name in FLOATING else sql.TRUE)
    if node.type.name != "string":
        return None
    strict = _parsed(node, kind)
    if not (declared := _as_declared(node, kind)):
        return strict
    value = f"CASE WHEN {declared.valid} THEN {declared.sql} ELSE {strict.sql} END"
    return Operand(value, strict.type, sql.any_of([declared.valid, strict.valid]))


def as_moment(node: Node) -> Operand | None:
    """Return text that the contract declares as a date or a timestamp as a timestamp, and None for any other node."""
    meant = node.type.text_of
    if not meant or meant.type.kind not in MOMENTS:
        return None
    moment = moment_in(node.sql, meant.formats)
    is_iso = sql.TRUE if meant.formats else sql.search(node.sql, f"^{ISO_DAY}")  # A cast would also read 2031.
    return Operand(moment, SqlType("timestamp"), sql.all_of([is_iso, f"{moment} IS NOT NULL"]))


def _as_declared(node: Node, kind: Kind) -> Operand | None:
    """Return text as the contract's type reads it, which allows more spellings than XSD, such as ``True``."""
    meant = node.type.text_of
    if meant and meant.type.kind is kind is Kind.BOOLEAN:
        value = value_in(node.sql, meant)
        return Operand(value, meant.type, f"{value} IS NOT NULL")
    if not (meant and kind in MOMENTS and (moment := as_moment(node))):
        return None
    if meant.formats:
        is_of_kind = sql.constant((kind is Kind.DATETIME) == has_time_of_day(meant.formats))
    elif kind is Kind.DATE:  # As pandas writes a date.
        is_of_kind = sql.all_of([sql.constant(meant.type.kind is kind), sql.matches(node.sql, _DAY_AT_MIDNIGHT)])
    else:
        is_of_kind = sql.search(node.sql, f"^{ISO_DAY}[T ][0-9]{{2}}:")
    value = f"CAST({moment.sql} AS DATE)" if kind is Kind.DATE else moment.sql
    return None if is_of_kind == sql.FALSE else replace(moment, sql=value, valid=sql.all_of([is_of_kind, moment.valid]))


def _parsed(node: Node, kind: Kind) -> Operand:
    text = temporal_text(node) if kind is Kind.DATETIME else node.sql
    if kind is Kind.NUMBER:
        return Operand(f"try_cast({text} AS DOUBLE)", SqlType("double"), sql.matches(text, NUMBER), text)
    valid = sql.matches(text, DATATYPES[kind.value].form)
    if kind is Kind.BOOLEAN:
        return Operand(f"({text} IN ('true', '1'))", SqlType("boolean"), valid)
    if kind is Kind.DATE:
        value, sqltype = f"try_cast(substr({text}, 1, 10) AS DATE)", SqlType("date")
    else:
        moment = text if kind is Kind.DATETIME else f"concat('1970-01-01T', {text})"
        value, sqltype = f"try_cast(replace({moment}, 'T24:', 'T00:') AS TIMESTAMP)", SqlType("timestamp")
        if kind is Kind.DATETIME:
            next_day = sql.one_if(f"contains({text}, 'T24:')")
            value = f"({value} + make_dt_interval({next_day}))"
    four_digit_year = sql.TRUE if kind is Kind.TIME else f"substr({text}, 5, 1) = '-'"
    return Operand(value, sqltype, sql.all_of([valid, four_digit_year, f"{value} IS NOT NULL"]))
