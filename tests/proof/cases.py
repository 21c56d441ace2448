"""The corpus: for each constraint, values that pass and values that fail, by SHACL, XSD, XPath and the manual.

It holds the ways in which a plain mapping to DQX gives a wrong answer. In a shape, ``:other`` is the second column.
"""

from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal as D
from math import inf, nan

from airflow_provider_ontos_dq.compiler.regex.translate import ECMA, XPATH, translate


@dataclass(frozen=True)
class Case:
    type: str
    """Spark DDL. Two types with `` & `` between them are two columns, and each value is then a pair."""
    shape: object
    """Turtle inside a property shape, or a translated pattern."""
    passing: list
    failing: list
    column: str = ""
    on_sail: bool = True
    untyped: bool = False
    """Also run from a contract that declares no type."""


def utc(*parts):
    return datetime(*parts, tzinfo=UTC)


def pattern(text, passing, failing, flags="", dialect=XPATH, on_sail=True):
    return Case("string", translate(text, flags, dialect), passing, failing, on_sail=on_sail)


def text_of(ddl, forms, failing):
    """Each value has exactly this lexical form."""
    return Case(ddl, f'sh:pattern "^({"|".join(forms).replace(".", "[.]")})$"', list(forms.values()), failing)


STRUCT = "struct<a:int>"
HAS_A = "sh:node [ sh:property [ sh:path :a ; sh:minCount 1 ] ]"

# fmt: off
NULLS = [
    Case("string", "sh:minCount 1", ["", " "], [None], untyped=True),
    Case("string", 'sh:hasValue "a"', ["a"], [None, "b"], untyped=True),
    Case("int & int", "sh:equals :other", [(1, 1), (None, None)], [(1, None), (None, 1), (1, 2)], untyped=True),
    Case("int & int", "sh:lessThan :other", [(1, 2), (None, 1), (1, None)], [(1, 1), (2, 1)]),
    Case("struct<a:int,b:int>", "sh:or ( [ sh:path :a ; sh:hasValue 1 ] [ sh:path :b ; sh:hasValue 1 ] )",
         [{"a": 1}, {"b": 1}, None], [{}, {"a": 2}]),
    Case(STRUCT, "sh:not [ sh:path :a ; sh:minInclusive 5 ]", [{"a": 4}, None], [{}, {"a": 5}]),
    Case("int", "sh:xone ( [ sh:minInclusive 5 ] [ sh:in ( 1 5 ) ] )", [1, 6, None], [5, 2], untyped=True),
    Case("array<int>", "sh:minCount 1", [[1], [None, 1]], [None, [], [None]]),
    Case("array<int>", "sh:minCount 2", [[1, 2]], [None, [1, 1], [1, None]]),
    Case("array<double>", "sh:maxCount 1", [None, [1.0, 1.0, None], [0.0, -0.0], [nan, nan]], [[1.0, 2.0]]),
    Case("array<string>", 'sh:in ( "a" "b" )', [None, [], ["a", None]], [["a", "c"]]),
    Case("array<string>", 'sh:pattern "^a"', [None, ["ab", None]], [["a", "b"]]),
    Case("array<array<int>>", "sh:maxInclusive 1", [None, [None, [1, None]]], [[None, [2]]]),
    Case(STRUCT, HAS_A, [None, {"a": 1}], [{}]),
    Case(f"array<{STRUCT}>", HAS_A, [None, [None], [{"a": 1}]], [[{}], [{"a": 1}, {}]]),
    Case(f"array<{STRUCT}>", "sh:qualifiedValueShape [ sh:path :a ; sh:hasValue 1 ] ; sh:qualifiedMinCount 2",
         [[{"a": 1}, {"a": 1}]], [None, [{"a": 1}, {}, None]]),
    Case("array<int> & array<bigint>", "sh:disjoint :other", [([1], [2]), ([None], [None]), (None, [1])],
         [([1, 2], [None, 2])]),
]

LITERALS = [
    Case("string", 'sh:in ( "c0" "null" "007" "10-20" )', ["c0", "null", "007", "10-20"], ["7", "-10", "C0", "c0 "],
         untyped=True),
    Case("string", r'''sh:in ( "O'B" "a\\b" "\\u0041" "\\%" "a\nb" "é😀" )''',
         ["O'B", "a\\b", "\\u0041", "\\%", "a\nb", "é😀"], ["OB", "A"]),
    Case("string", 'sh:in ( "${java.version}" "{{ x }}" "DELETE" "a;--" )',
         ["${java.version}", "{{ x }}", "DELETE", "a;--"], ["x"]),
    Case("array<string>", r'''sh:hasValue "${x}'\\{{ y }}"''', [["${x}'\\{{ y }}"]], [["x"]]),
    Case("string", '''sh:minLength 2 ; sh:message "it's ${x} {$this} `a` \\\\"''', ["ab"], ["a"]),
    Case("decimal(38,0)", "sh:maxInclusive 99999999999999999999", [D(10**20 - 1)], [D(10**20)], untyped=True),
    Case("bigint", "sh:minInclusive 99999999999999999999", [None], [2**63 - 1]),
    Case("bigint", "sh:in ( -9223372036854775808 )", [-(2**63)], [0]),
    Case("decimal(30,20)", "sh:maxInclusive 0.10000000000000000001", [D("0.10000000000000000001")],
         [D("0.10000000000000000002")], untyped=True),
    Case("decimal(6,2)", "sh:in ( 1.5 2 -0.011 )", [D("1.50"), D("2.00")], [D("-0.01")]),
    Case("float", "sh:in ( 0.1 )", [0.1], [0.2], untyped=True),
    Case("float", 'sh:maxInclusive "0.1"^^xsd:float', [0.1], [0.1000001]),
    Case("bigint", "sh:in ( 9007199254740993 0.5e0 )", [2**53 + 1], [2**53, 0], untyped=True),
    Case("timestamp", 'sh:minInclusive "2020-01-01T10:00:00"^^xsd:dateTime', [utc(2020, 1, 1, 10)],
         [utc(2020, 1, 1, 9, 59, 59, 999999)], untyped=True),
    Case("timestamp_ntz", 'sh:maxExclusive "2020-01-01T12:00:00+02:00"^^xsd:dateTime', [datetime(2020, 1, 1, 9)],
         [datetime(2020, 1, 1, 10)]),
    Case("timestamp", 'sh:in ( "2020-01-01T12:00:00.5+02:00"^^xsd:dateTime )', [utc(2020, 1, 1, 10, 0, 0, 500000)],
         [utc(2020, 1, 1, 12)]),
    Case("timestamp", 'sh:minInclusive "2020-01-01"^^xsd:date', [None], [utc(2021, 1, 1)]),
    Case("date", 'sh:maxInclusive "2020-02-29"^^xsd:date', [date(2020, 2, 29)], [date(2020, 3, 1)], untyped=True),
    Case("boolean", "sh:in ( true )", [True], [False], untyped=True),
    Case("int", "sh:minExclusive 1", [2], [1]),
    Case("tinyint", "sh:maxInclusive 1.5", [1, -128], [2]),
    Case("string", 'sh:minInclusive "b"', ["b", "😀"], ["B", "a"]),
    Case("int", 'sh:in ( "1" )', [None], [1]),
]

VALUES = [
    Case("double", "sh:minInclusive 0", [-0.0, inf], [nan, -inf]),
    Case("double", "sh:minInclusive 0", [-0.0, 1e21], [nan, -1e-9], untyped=True),
    Case("double", "sh:maxExclusive 1", [0.5], [nan, 1.0]),
    Case("double", 'sh:in ( 0 "NaN"^^xsd:double )', [-0.0, 0.0, nan], [1.0]),
    Case("float & double", "sh:lessThanOrEquals :other", [(0.1, 0.1), (0.0, -0.0)], [(nan, 1.0), (1.0, nan)]),
    Case("double & double", "sh:lessThan :other", [(1.0, 2.0)], [(-0.0, 0.0), (1.0, nan)]),
    Case("double & double", "sh:equals :other", [(-0.0, 0.0), (nan, nan)], [(1.0, nan)]),
    Case("double", "sh:minExclusive -0.0e0", [1.0], [0.0, -0.0]),
    Case("double", "sh:maxInclusive -0.0e0", [0.0, -0.0], [1.0]),
    Case("bigint & decimal(20,2)", "sh:lessThan :other", [(2**53, D(2**53 + 1))], [(1, D(1))]),
    Case("string", "sh:maxInclusive 10", ["9.5", "+1e1", ".5", "10.", "-INF"], ["10.5", "abc", "1d"]),
    Case("string", "sh:minExclusive 9007199254740992", ["9007199254740993", "+INF", "1e999"],
         ["9007199254740992", "", " 1e20", "NaN", "Infinity"]),
    Case("string", 'sh:minInclusive "2020-01-02"^^xsd:date', ["2020-01-02", "2020-01-03Z"],
         ["2020-01-01", "2021", "2021-02-30", "2021-01-01 junk"]),
    Case("string", 'sh:minInclusive "2020-01-02T00:00:00Z"^^xsd:dateTime',
         ["2020-01-01T24:00:00", "2020-01-01T23:00:00-01:00", "2020-01-02T00:00:00.1234567891Z"],
         ["2020-01-02T00:30:00+01:00", "2021-01-01 00:00:00", "x"]),
    Case("string", 'sh:maxExclusive "12:00:00"^^xsd:time', ["11:59:59", "12:30:00+01:00"], ["12:00:00", "9:00"]),
    Case("string", "sh:datatype xsd:boolean", ["true", "0"], ["yes", "TRUE", "true\n"]),
    Case("string", "sh:datatype xsd:date", ["2020-02-29", "2000-02-29+14:00"],
         ["2020", "2020-01-01 junk", "1900-02-29", "2020-1-1", "2020-04-31"]),
    Case("string", "sh:datatype xsd:dateTime", ["2020-01-01T10:00:00.5Z"], ["2020-01-01 10:00:00", "2020-01-01"]),
    Case("string", "sh:datatype xsd:long", ["+007", "9223372036854775807", "-9223372036854775808"],
         ["9223372036854775808", "-9223372036854775809", "1.0", "٣"]),
    Case("string", "sh:datatype xsd:decimal", ["1.", "-.5"], ["1e3", "NaN", "."]),
    Case("string", "sh:datatype xsd:double", ["1e3", "NaN", "-INF"], ["1d", "Infinity", "0x1"]),
    Case("string", "sh:datatype xsd:duration", ["P1Y2M", "-PT1.5S"], ["P", "P1YT", "P1S"]),
    Case("string", "sh:datatype xsd:NCName", ["é-1", "𐀀"], ["a:b", "1a", ""]),
    Case("string", "sh:datatype xsd:base64Binary", ["", "QQ==", "QUJD" * 20_000], ["QQ", "QR=="]),
    Case("bigint", "sh:datatype xsd:int", [2**31 - 1], [2**31], untyped=True),
    Case("int", "sh:datatype xsd:unsignedByte", [0, 255], [-1, 256]),
    Case("double", "sh:datatype xsd:long", [2.0, -(2.0**63)], [2.5, nan, inf, 2.0**63]),
    Case("decimal(6,2)", "sh:datatype xsd:positiveInteger", [D("2.00")], [D("2.50"), D(0)]),
    Case("decimal(2,2)", "sh:datatype xsd:integer", [D(0)], [D("0.5")]),
    Case("double", "sh:datatype xsd:decimal", [0.5], [nan, -inf]),
    Case("timestamp", "sh:datatype xsd:date", [None], [utc(2020, 1, 1)], untyped=True),
    Case("int", "sh:datatype xsd:string", [None], [1]),
    Case("string", "sh:maxLength 1", ["😀", "é", ""], ["e\u0301", "a "], untyped=True),
    Case("string", "sh:nodeKind sh:IRI", ["urn:a", "https://example.com/é"], ["a", "http://a b"]),
    text_of("double", {"25": 25.0, "12345678": 1.2345678e7, "0.00000015": 1.5e-7, "-1000000000000000000000": -1e21,
                       "NaN": nan, "-INF": -inf, "12345678.5": 12345678.5}, [2.5]),
    text_of("float", {"0.1": 0.1, "0": -0.0, "10000000": 1e7, "0.0001": 1e-4}, [0.2]),
    text_of("decimal(20,10)", {"0.0000001000": D("1e-7"), "0.0000000000": D(0)}, [D(1)]),
    text_of("timestamp", {"2020-01-01T10:00:00Z": utc(2020, 1, 1, 10),
                          "2020-01-01T10:00:00.5Z": utc(2020, 1, 1, 10, 0, 0, 500000)}, [utc(2021, 1, 1)]),
    text_of("timestamp_ntz", {"2020-01-01T00:00:00.00012": datetime(2020, 1, 1, 0, 0, 0, 120)}, [datetime(2021, 1, 1)]),
    text_of("binary", {"0AFF": b"\n\xff"}, [b"a"]),
    Case("int", 'sh:pattern "^-?1"', [10, -1], [21], untyped=True),
]

PATTERNS = [
    pattern("^abc$", ["abc"], ["abc\n", "abc\r\n", "xabc"]),
    pattern("b", ["abc"], ["B"]),
    pattern("^b$", ["a\nb\nc", "b\n"], ["a\rb", "b\r\n", "b\x85"], "m"),
    pattern(r"^\d$", ["1", "٣"], ["a", "²"]),
    pattern(r"^\w$", ["é", "+", "𐀀"], ["_", "-", " "]),
    pattern(r"^[\W]$", ["_", "\n"], ["a"]),
    pattern(r"^\s$", [" ", "\t"], ["\xa0", "\f"]),
    pattern(r"^[^\S]\D$", [" a"], ["aa", " 1"]),
    pattern("^.$", ["😀", "\x85", "\u2028"], ["\r", "\n"]),
    pattern("^.$", ["\r", "\n"], ["ab"], "s"),
    pattern("^é[a-k]$", ["ÉA", "é\u212a"], ["eA"], "i"),
    pattern("^[^a]$", ["b"], ["A"], "i"),
    pattern("^a b [ ]$", ["ab "], ["a b  "], "x"),
    pattern("a.b$", ["a.b$"], ["axb"], "q"),
    pattern("^[a-z-[aeiou]]$", ["b"], ["a", "-"]),
    pattern("^[^a-c-[x-z-[y]]]$", ["d", "y"], ["a", "x"]),
    pattern(r"^\p{L}\P{Lu}$", ["éa"], ["1a", "aA"]),
    pattern(r"^\i\c*$", ["a-1", ":é"], ["1a", "a b"]),
    pattern(r"^\p{IsBasicLatin}\P{IsBasicLatin}$", ["aé", "a😀"], ["éé", "aa"]),
    pattern(r"^[a&&b~~#]'\\\$\{x\} $", ["&'\\${x} ", "~'\\${x} "], ["c'\\${x} "]),
    pattern(r"^\w{1,255}$", ["é" * 255], ["a" * 256]),
    pattern(r"^.{1,4000}$", ["é" * 100], [""]),
    pattern("^(a|b)*$", ["ab" * 20_000], ["c"]),
    pattern("^(?=.*[0-9])(?!x).+(?<!y)$", ["a1"], ["a", "x1", "1y"], on_sail=False),
    pattern(r"^(a)?(b|c)\2\1$", ["abba", "cc"], ["bc", "abb"], on_sail=False),
    pattern(r"^\d\w$", ["1_"], ["٣a", "1é", "1a\n"], dialect=ECMA),
    pattern(r"^\s.$", ["\xa0a", "\ufeff\x85"], ["\x85a", " \u2028"], dialect=ECMA),
    pattern(r"\ba\B", ["éab"], ["a", "bab"], dialect=ECMA),
    pattern(r"^[^][[]a{$|[]", ["\n[a{"], ["a"], dialect=ECMA),
]

NAMES = [
    Case("int", "sh:minCount 1", [1], [None], column=name)
    for name in ("a.b", "a (x)", "a`b", "user", "current_date", "update", "é ü", "1", "it's", "a-b", "null", "$x")
] + [
    Case("array<int>", "sh:minExclusive 1", [[2]], [[1]], column=name) for name in ("v1", "b.`c` d", "{{ z }}")
]

KEYS = [
    Case("string", "dq:unique true", [None, None, "a", "A"], ["b", "b", "b"], untyped=True),
    Case("double", "dash:uniqueValueForClass :Keys", [None, 1.0], [0.0, -0.0, nan, nan]),
    Case("array<int>", "dq:unique true", [None, [1, 1], [None], [None]], [[2, 3], [3], [3]], column="drop.table"),
    Case("struct<a:int,b:string>", "sh:uniqueValuesFor ( :a :b )", [None, {"a": 1}, {"a": 1}, {"a": 1, "b": "y"}],
         [{"a": 1, "b": "x"}, {"a": 1, "b": "x"}]),
    Case("int", "dq:unique true", [None, 1], [2, 2], column="k (x)"),
    Case("bigint", "sh:class :Part", [None, 1, 1, 2], [3], untyped=True),
    Case("string", "sh:class :Part", [None, "1"], ["abc", "3"]),
    Case("array<int>", "sh:class :Part", [None, [1, None, 2], []], [[1, 3]]),
    Case("decimal(4,1)", "sh:or ( [ sh:class :Part ] [ sh:in ( 9 ) ] )", [None, D(1), D(9)], [D("1.5")]),
]
# fmt: on

PARTS = [1, 2, 2, None]
"""The key of the table that is assigned to ``:Part``."""

TABLES = {"nulls": NULLS, "literals": LITERALS, "values": VALUES, "patterns": PATTERNS, "names": NAMES, "keys": KEYS}

DEEP_PATTERNS = {
    "^(a|bc)*$": "a",
    "^(((a|bc)|de)|fg)*$": "a",
    "^(a?b?c?d?)*$": "a",
    "^((a|bc)*d)*$": "ad",
    "^(a*?b*?c*?d)*?$": "d",
    "^((a|bc){0,30}){0,30}$": "a",
    "^(..)*.?$": "aaa😀",
    "^.{0,90000}$": "a😀",
}
"""Patterns that Java matches on its stack, each with the text that, repeated, takes the most of it."""
