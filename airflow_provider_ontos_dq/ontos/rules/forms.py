"""Turns one rule, in a form that Ontos writes, into an ordinary ODCS rule.

Ontos stores rules in a key ``rule`` that is free text. Its demo puts a word there, such as ``notNull``, and the word's
argument in a threshold. Its DQX profiler and its form put a SQL condition there.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ...compiler.odcs.read.loader import Plain
from ...errors import NotCheckable
from ...model.plan import Operator
from ...sql.text import string

Rule = Mapping[str, Any]

_RENAMED = {"mustBeGt": Operator.GT, "mustBeGe": Operator.GE, "mustBeLt": Operator.LT, "mustBeLe": Operator.LE}
_RANGE = {"mustBeBetweenMin": Operator.GE, "mustBeBetweenMax": Operator.LE}
THRESHOLDS = (*(operator.value for operator in Operator), *_RENAMED, *_RANGE)
"""The keys of thresholds, as ODCS and as Ontos spell them."""

COLUMN_PLACEHOLDER = re.compile(r"\{\s*(property|column|field)\s*\}", re.IGNORECASE)

_SIGNS = {Operator.GT: ">", Operator.GE: ">=", Operator.LT: "<", Operator.LE: "<=", Operator.NE: "<>"}
_EMAIL = r"^[^@\s]+@[^@\s]+\.[^@\s]+$"
_NO_ROWS = {"mustBe": Plain("0")}


@dataclass(frozen=True)
class Translation:
    keys: Rule
    """The ODCS keys that take the place of the rule's type, text and thresholds."""
    assumed: str = ""
    """What had to be assumed, as a sentence for the report."""


def odcs_thresholds(rule: Rule) -> dict[str, Any]:
    """Return the rule's thresholds under the names that ODCS gives them."""
    limits = {key: Plain(rule[key]) if isinstance(rule[key], str) else rule[key] for key in THRESHOLDS if key in rule}
    if limits.keys() >= _RANGE.keys():
        limits[Operator.BETWEEN.value] = [limits.pop(key) for key in _RANGE]
    return {str((_RENAMED | _RANGE).get(key, key)): value for key, value in limits.items()}


def condition_rule(rule: Rule, sql: str) -> Translation:
    limits = odcs_thresholds(rule)
    if rule.get("name", "min_max") == "min_max" and " BETWEEN " in sql:
        limits = {}  # The profiler repeats the condition's two ends as thresholds.
    if limits not in ({}, _NO_ROWS):
        raise NotCheckable(
            "The rule has both a condition and a threshold, and does not say what the threshold measures. Saving the "
            "rule in Ontos's form removes the threshold."
        )
    assumed = "" if limits else "The rule has no threshold, so it is assumed that no row may fail its condition."
    return Translation(_expression(sql), assumed)


def query_rule(rule: Rule) -> Translation:
    """Give a query that has no threshold the one that its result suggests."""
    from .sql import returns_boolean, returns_count

    keys = {"type": "sql", "query": rule["query"]}
    if limits := odcs_thresholds(rule):
        return Translation(keys | limits)
    if returns_boolean(str(rule["query"])):
        assumed = "The rule has no threshold, so it is assumed that its query must give true."
        return Translation(keys | {"mustBe": Plain("true")}, assumed)
    if returns_count(str(rule["query"])):
        assumed = "The rule has no threshold, so it is assumed that its query counts bad rows and must give 0."
        return Translation(keys | _NO_ROWS, assumed)
    raise NotCheckable(
        "The rule has no threshold, and its query is not a SELECT of one count or one comparison. Edit the query in "
        "Ontos so that it counts the bad rows, or compares its result, as in SELECT AVG(amount) < 100 FROM orders."
    )


def is_word(text: str) -> bool:
    """Return True if the text is one of the names that Ontos's demo and DQX give to a rule."""
    return text in _ON_A_COLUMN or text in _ON_A_TABLE


def needs_column(word: str) -> bool:
    return word in _ON_A_COLUMN


def word_rule(word: str, rule: Rule, column: str) -> Translation:
    """Return what a word means on ``column``, which is SQL. Raises `NotCheckable` if Ontos lost its argument."""
    limits = odcs_thresholds(rule)
    if word == "rowCountCheck" and not limits:  # Unlike a suggestion, it was written with one.
        raise NotCheckable(
            "The rule has no threshold, which saving it in Ontos's form erases. Give it the type sql, and a query "
            "such as: SELECT COUNT(*) >= 1000 FROM my_table"
        )
    if word in _ON_A_TABLE:
        assumed = "" if limits else "The rule has no threshold, so it is assumed that the table must have a row."
        return Translation(
            {"type": "library", "metric": "rowCount", **(limits or {Operator.GT.value: Plain("0")})}, assumed
        )
    translate, argument, example = _ON_A_COLUMN[word]
    if argument and not (limits if translate is _range else limits.get("mustBe")):
        raise NotCheckable(
            f"Ontos stores no {argument} for this {word} rule. Edit the rule in Ontos, and write its Rule "
            f"Expression as a condition, such as: {column} {example}"
        )
    return translate(limits)


def _expression(sql: str) -> Rule:
    return {"type": "custom", "engine": "ontos-dq", "implementation": {"expression": sql}}


def _counting(metric: str, **arguments: Any) -> Callable[[Rule], Translation]:
    keys = {"type": "library", "metric": metric, **({"arguments": arguments} if arguments else {})}
    return lambda limits: Translation({**keys, **(limits or _NO_ROWS)})


def _invalid(**arguments: Any) -> Rule:
    return {"type": "library", "metric": "invalidValues", "arguments": arguments, **_NO_ROWS}


def _pattern(limits: Rule) -> Translation:
    pattern = str(limits["mustBe"])
    if "\\" in pattern and "\\" not in pattern.replace("\\\\", ""):
        single = pattern.replace("\\\\", "\\")
        assumed = f"Every backslash in the pattern is doubled, as in a SQL string, so it is assumed to mean {single}"
        return Translation(_invalid(pattern=single), assumed)
    return Translation(_invalid(pattern=pattern))


def _values(limits: Rule) -> Translation:
    return Translation(_invalid(validValues=[Plain(value.strip()) for value in str(limits["mustBe"]).split(",")]))


def _email(limits: Rule) -> Translation:
    return Translation(_invalid(pattern=_EMAIL), f"The rule has no pattern, so an address is assumed to match {_EMAIL}")


def _range(limits: Rule) -> Translation:
    def literal(value: Any) -> str:
        return str(value) if Plain(str(value)).is_number else string(str(value))

    tests = []
    for key, value in limits.items():
        if isinstance(value, list):
            word = "BETWEEN" if key == Operator.BETWEEN else "NOT BETWEEN"
            tests.append(f"{{property}} {word} {' AND '.join(map(literal, value))}")
        else:
            tests.append(f"{{property}} {_SIGNS.get(Operator(key), '=')} {literal(value)}")
    return Translation(_expression(" AND ".join(tests)))


def profiler_phrase(text: str) -> tuple[str, Translation] | None:
    """Return the column and the meaning of ``c IS UNIQUE`` and ``c MATCHES 'pattern'``, which are not SQL."""
    match = re.fullmatch(r"(`[^`]+`|\S+) (?:IS UNIQUE|MATCHES '(.*)')", text, re.IGNORECASE | re.DOTALL)
    if not match:
        return None
    return match[1], _counting("duplicateValues")({}) if match[2] is None else _pattern({"mustBe": match[2]})


_ON_A_TABLE = ("rowCountCheck", "row_count")
# A word's translation, the argument that it needs, and the end of a condition that could state the argument.
_ON_A_COLUMN: dict[str, tuple[Callable[[Rule], Translation], str, str]] = {
    **dict.fromkeys(("notNull", "is_not_null"), (_counting("nullValues"), "", "")),
    **dict.fromkeys(("unique", "is_unique"), (_counting("duplicateValues"), "", "")),
    **dict.fromkeys(
        ("is_not_null_and_not_empty", "is_not_null_or_empty"),
        (_counting("missingValues", missingValues=[None, ""]), "", ""),
    ),
    "is_not_empty": (lambda _: Translation(_expression("CAST({property} AS STRING) <> ''")), "", ""),
    "is_email": (_email, "", ""),
    **dict.fromkeys(("regex", "matches_regex", "regex_match"), (_pattern, "pattern", "RLIKE '^[A-Z]+$'")),
    **dict.fromkeys(("enumValues", "is_in_list"), (_values, "list of values", "IN ('a', 'b')")),
    **dict.fromkeys(
        ("rangeCheck", "is_between", "is_in_range", "is_not_less_than", "is_not_greater_than"),
        (_range, "limits", "BETWEEN 0 AND 100"),
    ),
}
