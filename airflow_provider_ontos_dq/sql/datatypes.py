"""The XSD datatypes with their lexical forms and ranges, and the tests that a value fits a declared type.

The expressions mean the same to Python, Java and Rust, and repeat no group that Java would match on its stack.
"""

from __future__ import annotations

from dataclasses import dataclass
from decimal import Decimal

from ..model import constraints as c
from ..model.constraints import Kind
from .types import FLOATING, INTEGER_BITS, parse_type

NAME_START_RANGES = (
    *((0x3A, 0x3A), (0x41, 0x5A), (0x5F, 0x5F), (0x61, 0x7A), (0xC0, 0xD6), (0xD8, 0xF6), (0xF8, 0x2FF)),
    *((0x370, 0x37D), (0x37F, 0x1FFF), (0x200C, 0x200D), (0x2070, 0x218F), (0x2C00, 0x2FEF), (0x3001, 0xD7FF)),
    *((0xF900, 0xFDCF), (0xFDF0, 0xFFFD), (0x10000, 0xEFFFF)),
)
NAME_RANGES = (*NAME_START_RANGES, (0x2D, 0x2E), (0x30, 0x39), (0xB7, 0xB7), (0x300, 0x36F), (0x203F, 0x2040))


def _chars(ranges: tuple[tuple[int, int], ...]) -> str:
    return "[" + "".join(f"\\x{{{low:X}}}-\\x{{{high:X}}}" for low, high in ranges) + "]"


_INTEGER = "[+-]?[0-9]+"
_DECIMAL = "[+-]?([0-9]+([.][0-9]*)?|[.][0-9]+)"
_ZONE = "(Z|[+-]((0[0-9]|1[0-3]):[0-5][0-9]|14:00))"
_YEAR = "-?([1-9][0-9]{3,}|0[0-9]{3})"
_LEAP_YEAR = "-?([1-9][0-9]*)?([0-9]{2}(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)"
_MONTH = "(0[1-9]|1[0-2])"
_MONTH_DAY = f"({_MONTH}-(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)"
_DATE = f"({_YEAR}-{_MONTH_DAY}|{_LEAP_YEAR}-02-29)"
_TIME = "(([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9]([.][0-9]+)?|24:00:00([.]0+)?)"
_YEARS_MONTHS = "([0-9]+Y)?([0-9]+M)?"
_DAYS_TIME = "([0-9]+D)?(T([0-9]+H)?([0-9]+M)?([0-9]+([.][0-9]+)?S)?)?"
_NAME = f"{_chars(NAME_START_RANGES)}{_chars(NAME_RANGES)}*"
_BASE64 = "[A-Za-z0-9+/]"

NUMBER = f"({_DECIMAL}([Ee][+-]?[0-9]+)?|[+-]?INF)"
ABSOLUTE_IRI = r'[A-Za-z][A-Za-z0-9+.-]*:[^\x00-\x20<>"{}|\\^`]*'


@dataclass(frozen=True)
class Xsd:
    kind: Kind | None
    form: str = ""
    """What the whole text must match. Empty: any text."""
    forbidden: str = ""
    """What must not be found in it."""
    integer: bool = False
    low: int | None = None
    high: int | None = None


def _integers(low: int | None = None, high: int | None = None) -> Xsd:
    return Xsd(Kind.NUMBER, _INTEGER, integer=True, low=low, high=high)


_SIZES = {"Byte": 8, "Short": 16, "Int": 32, "Long": 64}

DATATYPES = {
    "string": Xsd(Kind.STRING),
    "anyURI": Xsd(Kind.STRING),
    "normalizedString": Xsd(Kind.STRING, forbidden=r"[\t\n\r]"),
    "token": Xsd(Kind.STRING, forbidden=r"[\t\n\r]|^ | \z|  "),
    "language": Xsd(Kind.STRING, "[a-zA-Z]{1,8}(-[a-zA-Z0-9-]*)?", forbidden=r"--|-\z|[a-zA-Z0-9]{9}"),
    "Name": Xsd(Kind.STRING, _NAME),
    "NCName": Xsd(Kind.STRING, _NAME, forbidden=":"),
    "NMTOKEN": Xsd(Kind.STRING, f"{_chars(NAME_RANGES)}+"),
    "boolean": Xsd(Kind.BOOLEAN, "(true|false|1|0)"),
    "decimal": Xsd(Kind.NUMBER, _DECIMAL),
    "double": Xsd(Kind.NUMBER, f"({NUMBER}|NaN)"),
    "float": Xsd(Kind.NUMBER, f"({NUMBER}|NaN)"),
    "integer": _integers(),
    "nonNegativeInteger": _integers(low=0),
    "positiveInteger": _integers(low=1),
    "nonPositiveInteger": _integers(high=0),
    "negativeInteger": _integers(high=-1),
    **{name.lower(): _integers(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) for name, bits in _SIZES.items()},
    **{f"unsigned{name}": _integers(0, 2**bits - 1) for name, bits in _SIZES.items()},
    "date": Xsd(Kind.DATE, f"{_DATE}{_ZONE}?"),
    "dateTime": Xsd(Kind.DATETIME, f"{_DATE}T{_TIME}{_ZONE}?"),
    "dateTimeStamp": Xsd(Kind.DATETIME, f"{_DATE}T{_TIME}{_ZONE}"),
    "time": Xsd(Kind.TIME, f"{_TIME}{_ZONE}?"),
    "gYear": Xsd(None, f"{_YEAR}{_ZONE}?"),
    "gYearMonth": Xsd(None, f"{_YEAR}-{_MONTH}{_ZONE}?"),
    "gMonth": Xsd(None, f"--{_MONTH}{_ZONE}?"),
    "gMonthDay": Xsd(None, f"--({_MONTH_DAY}|02-29){_ZONE}?"),
    "gDay": Xsd(None, f"---(0[1-9]|[12][0-9]|3[01]){_ZONE}?"),
    "duration": Xsd(None, f"-?P{_YEARS_MONTHS}{_DAYS_TIME}", forbidden=r"[PT]\z"),
    "yearMonthDuration": Xsd(None, f"-?P{_YEARS_MONTHS}", forbidden=r"P\z"),
    "dayTimeDuration": Xsd(None, f"-?P{_DAYS_TIME}", forbidden=r"[PT]\z"),
    "hexBinary": Xsd(None, "(?:[0-9a-fA-F]{2})*"),
    "base64Binary": Xsd(None, f"(?:{_BASE64}{{4}})*({_BASE64}{{2}}[AEIMQUYcgkosw048]=|{_BASE64}[AQgw]==)?"),
}


_DAY = "[0-9]{4}-[0-9]{2}-[0-9]{2}"
_OFFSET = "( ?(Z|UTC|[+-](0[0-9]|1[0-8])(:?[0-5][0-9])?))?"
_CLOCK = f"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?{_OFFSET}"
_MIDNIGHT = f"00:00(:00([.]0+)?)?{_OFFSET}"
_BOOLEANS = "(?i:true|false|t|f|yes|no|y|n|1|0)"  # What Spark casts to a boolean.


def _whole(regex: str) -> c.Pattern:
    return c.Pattern(f"^{regex}\\z", f"^{regex}\\z")


def _day_and(clock: str) -> c.Test:
    """Return a test for an ISO date that is in the calendar, which ``clock`` may follow."""
    in_calendar = f"^{DATATYPES['date'].form}"
    return c.AllOf((_whole(f"{_DAY}([T ]{clock})?"), c.Pattern(in_calendar, in_calendar)))


_LOGICAL_TEXT = {
    "integer": _whole(DATATYPES["integer"].form),
    "number": _whole(f"({NUMBER}|(?i:nan|[+-]?inf|[+-]?infinity))"),
    "boolean": _whole(_BOOLEANS),
    "date": _day_and(_CLOCK),  # ODCS 3.0 has no other word for a timestamp.
    "timestamp": _day_and(_CLOCK),
    "time": _whole(_CLOCK),
}


def in_range(low: int, high: int) -> c.Test:
    """Return a test that a number is from ``low`` to ``high``, both included."""
    return c.AllOf((_bound(c.Op.GE, Decimal(low)), _bound(c.Op.LE, Decimal(high))))


def has_digits(precision: int, scale: int) -> c.Test:
    """Return a test that a number fits ``decimal(precision, scale)`` without being rounded."""
    limit = Decimal(f"1E{precision - scale}")
    return c.AllOf((c.MultipleOf(f"{Decimal(f'1E{-scale}'):f}"), _bound(c.Op.GT, -limit), _bound(c.Op.LT, limit)))


def _bound(op: c.Op, limit: Decimal) -> c.Bound:
    return c.Bound(op, c.Term(c.Kind.NUMBER, f"{limit:f}"))


def spells_logical_type(name: str) -> c.Test | None:
    """Return a test that text is a value of an ODCS logical type, or None if any text will do."""
    return _LOGICAL_TEXT.get(name)


def spells_spark_type(ddl: str) -> c.Test | None:
    """Return a test that text is a value of a Spark type, or None if any text will do.

    A cast would be too lenient: it reads ``46024`` as a year, and rounds ``1.234`` to fit ``decimal(7,2)``.
    """
    sqltype = parse_type(ddl)
    if bits := INTEGER_BITS.get(sqltype.name):
        return c.AllOf((_LOGICAL_TEXT["integer"], in_range(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)))
    if sqltype.name in FLOATING:
        return _LOGICAL_TEXT["number"]
    if sqltype.name == "decimal":
        return has_digits(sqltype.precision, sqltype.scale)
    if sqltype.name == "date":
        return _day_and(_MIDNIGHT)
    if sqltype.kind is c.Kind.DATETIME:
        return _LOGICAL_TEXT["timestamp"]
    return _LOGICAL_TEXT["boolean"] if sqltype.kind is c.Kind.BOOLEAN else None
