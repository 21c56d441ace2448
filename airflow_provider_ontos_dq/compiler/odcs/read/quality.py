"""Reads one entry of ``quality``. It is strict, because a misspelt key must not leave a rule that passes."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from ....errors import InvalidRule, NotCheckable
from ....model.plan import Dimension, Operator, Severity, Threshold
from .loader import Plain
from .scalars import number, spelling

QualityEntry = Mapping[str, Any]

ARGUMENTS = {
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
    "rowCount": (),
}
"""The library's metrics, with the arguments that each takes."""

_V30_METRICS = {"duplicateCount": "duplicateValues", "validValues": "invalidValues"}
_TYPES = ("library", "sql", "custom", "text")
_OPERATORS = tuple(operator.value for operator in Operator)
_ANY_ARGUMENT = tuple(name for names in ARGUMENTS.values() for name in names)
_KEYS = (
    *("id", "name", "description", "type", "metric", "rule", "arguments", "unit", "query", "engine", "implementation"),
    *("dimension", "severity", "businessImpact", "method", "schedule", "scheduler", "tags", "customProperties"),
    *("authoritativeDefinitions", *_OPERATORS, *_ANY_ARGUMENT),
)
_SEVERITIES = {
    **dict.fromkeys(("warning", "warn", "low", "minor"), Severity.WARNING),
    **dict.fromkeys(("info", "trivial"), Severity.INFO),
    **dict.fromkeys(("error", "critical", "blocker", "fatal", "high", "major", "medium"), Severity.ERROR),
}
_KEYS_OF_TYPE = {"library": ("metric", "arguments", *_ANY_ARGUMENT), "sql": ("query",), "custom": ("implementation",)}
_DIMENSIONS = {
    **{dimension.value: dimension for dimension in Dimension},
    **dict(zip(("ac", "cp", "cf", "cs", "cv", "tm", "uq"), Dimension, strict=False)),
}


def closest(word: str, known: Collection[str], cutoff: float = 0.75) -> str | None:
    by_lower = {name.lower(): name for name in known}
    return next((by_lower[name] for name in difflib.get_close_matches(word.lower(), by_lower, 1, cutoff)), None)


def unknown(what: str, word: str, known: Collection[str], key: str) -> InvalidRule:
    close = closest(word, known)
    return InvalidRule(
        f"{word!r} is no {what}. " + (f"Did you mean {close}?" if close else "Correct or remove it."), key
    )


def rule_type(rule: QualityEntry) -> str:
    implied = "sql" if "query" in rule else "custom" if "engine" in rule else "library"
    name = str(rule.get("type") or implied).lower()
    if name not in _TYPES:
        raise unknown("type of rule", name, _TYPES, "type")
    return name


def refuse_unknown_keys(rule: QualityEntry) -> None:
    for key in rule:
        if key not in _KEYS and not key.startswith("x-"):
            raise unknown("operator" if key.lower().startswith("must") else "key of a rule", key, _KEYS, key)


def refuse_keys_of_other_types(rule: QualityEntry, kind: str) -> None:
    """Refuse a key that only another type of rule would run. It usually means that a dash is missing."""
    for other, keys in _KEYS_OF_TYPE.items():
        if other != kind and (key := next((key for key in keys if rule.get(key)), None)):
            raise InvalidRule(f"a {kind} rule does not run its {key}. Correct the type, or make it its own rule.", key)


def metric(rule: QualityEntry) -> str:
    key = "metric" if rule.get("metric") else "rule"
    if not rule.get(key):
        raise InvalidRule("the rule has no metric. Add one, or give it 'type: text'.")
    name = spelling(rule[key], key)
    known = (*ARGUMENTS, *_V30_METRICS)
    if name in known:
        return _V30_METRICS.get(name, name)
    if key == "rule" and not closest(name, known):  # Free text, in ODCS 3.0.
        raise NotCheckable(
            f"{name!r} is not one of the library's metrics: {', '.join(ARGUMENTS)}. "
            "Use one of them or a query, or give the rule 'type: text' if it only describes."
        )
    raise unknown("metric", name, known, key)


def arguments(rule: QualityEntry, metric_name: str) -> dict[str, Any]:
    """Return a metric's arguments. ODCS 3.0, and one example of the specification, put them on the rule itself."""
    nested = rule.get("arguments") or {}
    if not isinstance(nested, Mapping):
        raise InvalidRule("arguments must be a mapping. Indent its entries.", "arguments")
    given = {name: rule[name] for name in _ANY_ARGUMENT if name in rule}
    for name in [*given, *nested]:
        if name not in ARGUMENTS[metric_name]:
            raise unknown(
                f"argument of {metric_name}", name, ARGUMENTS[metric_name], name if name in rule else "arguments"
            )
        if name in given and name in nested:
            raise InvalidRule(f"{name} is given both on the rule and under arguments. Keep one.", name)
    return {**given, **nested}


def thresholds(rule: QualityEntry) -> tuple[Threshold, ...]:
    """Return the rule's operators with their values, all of which must be met."""
    found = []
    for operator in (operator for operator in Operator if operator.value in rule):
        key, value = operator.value, rule[operator.value]
        if operator in (Operator.BETWEEN, Operator.NOT_BETWEEN):
            ends = tuple(number(end, key) for end in value) if isinstance(value, list) else ()
            if len(ends) != 2 or Decimal(ends[0]) > Decimal(ends[1]):
                raise InvalidRule(f"{key} takes two numbers, the smaller first. Write it as [1, 10].", key)
            found.append(Threshold(operator, ends))
        else:
            boolean = Plain(spelling(value, key)).boolean
            found.append(Threshold(operator, (number(value, key) if boolean is None else str(int(boolean)),)))
    return tuple(found)


def required_thresholds(rule: QualityEntry) -> tuple[Threshold, ...]:
    if not (found := thresholds(rule)):
        raise InvalidRule("the rule has no criterion. Add an operator, such as 'mustBe: 0'.")
    return found


def allows_no_row(limits: tuple[Threshold, ...]) -> bool:
    return all(limit.operator in (Operator.EQ, Operator.LE) and Decimal(limit.values[0]) == 0 for limit in limits)


def in_percent(rule: QualityEntry) -> bool:
    unit = str(rule.get("unit") or "rows").lower()
    if unit not in ("rows", "percent"):
        raise InvalidRule(f"the unit is {rule['unit']!r}. Write rows or percent.", "unit")
    return unit == "percent"


def asks_for_percent(rule: QualityEntry) -> bool:
    """Return True if a SQL rule's unit is percent. Any other unit, such as seconds, only describes its result."""
    return str(rule.get("unit")).strip().lower() in ("percent", "percentage", "%")


def is_known_severity(text: object) -> bool:
    return str(text).lower() in _SEVERITIES


def severity(text: object) -> Severity:
    """Return the severity that free text stands for. Anything not known to be mild is an error."""
    return _SEVERITIES.get(str(text).lower(), Severity.ERROR)


def unchecked_severity(rule: QualityEntry) -> Severity | None:
    """Return the `Unchecked.severity` of a rule that is not run: None for one in prose, else the rule's own."""
    if str(rule.get("type")).lower() == "text" and not key_beyond_prose(rule):
        return None
    return severity(rule.get("severity"))


def key_beyond_prose(rule: QualityEntry) -> str | None:
    """Return a key that a text rule cannot have, such as the metric of the next rule whose dash is missing."""
    runnable = {key for keys in _KEYS_OF_TYPE.values() for key in keys}
    stated = (key for key, value in rule.items() if value not in (None, "") and not key.startswith("x-"))
    return next((key for key in stated if key in runnable or key not in _KEYS), None)


def dimension(rule: QualityEntry, default: Dimension) -> Dimension:
    return _DIMENSIONS.get(str(rule["dimension"]).lower(), Dimension.OTHER) if rule.get("dimension") else default
