"""A quality rule as the assertion that DataHub's source makes of it. The kind matters: it is part of some URNs."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..model.plan import Operator
from .descriptions import prose
from .elements import Element, Field, column_values, entries, listed, text, with_numbers
from .urns import Json, field_urn, present

TABLE_PLACEHOLDER = re.compile(r"(?<![{$])\$?\{object\}(?!\})")

# Of several operators, DataHub shows the first in this order.
_COMPARISONS = {
    Operator.GT: "GREATER_THAN",
    Operator.GE: "GREATER_THAN_OR_EQUAL_TO",
    Operator.LT: "LESS_THAN",
    Operator.LE: "LESS_THAN_OR_EQUAL_TO",
    Operator.EQ: "EQUAL_TO",
    Operator.NE: "NOT_EQUAL_TO",
}
_NO_FAILURES = {"type": "COUNT", "value": 0}


class Form(NamedTuple):
    kind: str
    body: Json
    """The part of ``assertionInfo`` that depends on the kind."""


class AssertionBuilder:
    """Builds the assertion of one quality rule. ``table`` takes the place of ``{object}`` in a query."""

    def __init__(self, element: Element, field: Field | None, dataset: str, table: str | None) -> None:
        self.element, self.dataset = element, dataset
        self.id, self.name = text(element, "id"), text(element, "name")
        self.column = field.path if field else ""
        self._scope = "property" if field else "schema"
        self._type = text(element, "type").strip().lower()
        self._metric = (text(element, "metric") or text(element, "rule")).strip()
        self._percent = text(element, "unit").strip().lower() == "percent"
        self._query = TABLE_PLACEHOLDER.sub(lambda found: table or found[0], text(element, "query"))
        self._limits = {key: _limit(key, element[key]) for key in Operator if element.get(key) is not None}
        given, column = element.get("arguments"), field.element if field else {}
        self._arguments = {
            key: value if key in ("pattern", "properties") else column_values(value, column)
            for key, value in (given.items() if isinstance(given, Mapping) else ())
            if value is not None
        }
        self._own_values = column_values(element.get("validValues"), column)

    @property
    def runnable(self) -> bool:
        if self._type == "custom":
            return text(self.element, "engine").strip().lower() in ("dqx", "ontos-dq")
        return self._type != "text" and bool(self._metric or self._query)

    def form(self) -> Form | None:
        """Return the assertion's kind and details, or None for a rule with nothing to show."""
        if self._type == "sql":
            return self._sql() or self._custom()
        if self._type in ("custom", "text"):
            return self._custom(text(self.element, "engine") if self._type == "custom" else "text")
        if self._metric == "rowCount":
            return self._volume() or self._custom()
        on_a_column = {
            "nullValues": self._nulls,
            "duplicateValues": self._duplicates,
            "duplicateCount": self._duplicates,
            "invalidValues": self._valid_values,
            "validValues": self._valid_values,
        }.get(self._metric)
        return (on_a_column() if on_a_column and self.column else None) or self._custom()

    def heading(self, contract_id: str) -> Json:
        """Return the part of ``assertionInfo`` that all kinds have."""
        keys = ("id", "name", "unit", "dimension", "severity", "businessImpact", "type")
        facts = {**{key: text(self.element, key) for key in keys}, "metric": self._metric, "arguments": self._given()}
        subject = self.name or self._metric or text(self.element, "type") or "quality rule"
        urls = (text(entry, "url") for entry in entries(self.element, "authoritativeDefinitions"))
        return present(
            description=prose(self.element.get("description"))
            or (f"{subject} on `{self.column}`" if self.column else subject),
            externalUrl=next(filter(None, urls), None),
            customProperties={
                "odcs.id": contract_id,
                "odcs.scope": self._scope,
                "odcs.rule": "true",
                **{f"odcs.rule.{key}": value for key, value in facts.items() if value},
            },
        )

    def _sql(self) -> Form | None:
        if not self._query or not (comparison := self._comparison()):
            return None
        test = {"type": "METRIC", "entity": self.dataset, "statement": self._query, **comparison}
        return Form("sql", {"type": "SQL", "sqlAssertion": test})

    def _volume(self) -> Form | None:
        if self._percent or not (comparison := self._comparison()):
            return None
        test = {"type": "ROW_COUNT_TOTAL", "entity": self.dataset, "rowCountTotal": comparison}
        return Form("volume", {"type": "VOLUME", "volumeAssertion": test})

    def _nulls(self) -> Form | None:
        if self._must_be_zero():
            return self._on_field("Values", operator="NOT_NULL", failThreshold=_NO_FAILURES, excludeNulls=False)
        metric, comparison = "NULL_PERCENTAGE" if self._percent else "NULL_COUNT", self._comparison()
        return self._on_field("Metric", metric=metric, **comparison) if comparison else None

    def _duplicates(self) -> Form | None:
        if self._arguments.get("properties") or not self._must_be_zero():
            return None
        parameters = {"value": _number(100)}
        return self._on_field("Metric", metric="UNIQUE_PERCENTAGE", operator="EQUAL_TO", parameters=parameters)

    def _valid_values(self) -> Form | None:
        values, pattern = listed(self._arguments, "validValues") or self._own_values, text(self._arguments, "pattern")
        most = self._limits.get(Operator.LE)
        if bool(values) == bool(pattern):
            return None
        if not self._limits or self._must_be_zero():
            allowed = _NO_FAILURES
        elif len(self._limits) == 1 and isinstance(most, float) and most.is_integer():
            allowed = {"type": "PERCENTAGE" if self._percent else "COUNT", "value": int(most)}
        else:
            return None
        operator, value, kind = ("IN", json.dumps(values), "SET") if values else ("REGEX_MATCH", pattern, "STRING")
        parameters = {"value": {"value": value, "type": kind}}
        return self._on_field(
            "Values", operator=operator, parameters=parameters, failThreshold=allowed, excludeNulls=True
        )

    def _on_field(self, aspect: str, **test: Any) -> Form:
        kind, field = f"field_{aspect.lower()}", {"path": self.column, "type": "", "nativeType": ""}
        assertion = {"type": kind.upper(), "entity": self.dataset, f"field{aspect}Assertion": {"field": field, **test}}
        return Form(kind, {"type": "FIELD", "fieldAssertion": assertion})

    def _custom(self, label: str = "") -> Form | None:
        implementation = self.element.get("implementation")
        if isinstance(implementation, Mapping):
            implementation = json.dumps(with_numbers(implementation), sort_keys=True)
        logic = (
            self._query
            or prose(implementation)
            or (self._metric and self._in_words())
            or prose(self.element.get("description"))
            or (self.name and f"{self.name}:{self._scope}")
        )
        label = label or self._metric or text(self.element, "type") or "odcs"
        return Form("custom", custom_body(label, self.dataset, self.column, logic)) if logic else None

    def _in_words(self) -> str:
        words = {
            "arguments=": self._given(),
            "validValues=": "" if self._own_values is None else json.dumps(self._own_values),
            **{f"{key.value} ": json.dumps(limit) for key, limit in self._limits.items()},
            "unit ": text(self.element, "unit"),
        }
        return " ".join([self._metric, *(lead + value for lead, value in words.items() if value)])

    def _given(self) -> str:
        return json.dumps(self._arguments, sort_keys=True) if self._arguments else ""

    def _must_be_zero(self) -> bool:
        return _is_number(limit := self._limits.get(Operator.EQ)) and limit == 0

    def _comparison(self) -> Json | None:
        if _is_range(ends := self._limits.get(Operator.BETWEEN, [])):
            return {"operator": "BETWEEN", "parameters": {"minValue": _number(ends[0]), "maxValue": _number(ends[1])}}
        if _is_range(self._limits.get(Operator.NOT_BETWEEN)):
            return None
        for key, operator in _COMPARISONS.items():
            if _is_number(self._limits.get(key)):
                return {"operator": operator, "parameters": {"value": _number(self._limits[key])}}
        return None


def custom_body(label: str, dataset: str, column: str, logic: str) -> Json:
    field = field_urn(dataset, column) if column else None
    return {"type": "CUSTOM", "customAssertion": present(type=label, entity=dataset, field=field, logic=logic)}


def _limit(operator: Operator, value: Any) -> Any:
    """Return an operator's bound as DataHub reads it: any value for the two equalities, and a float for the others."""
    if operator in (Operator.EQ, Operator.NE):
        return with_numbers(value)
    if isinstance(value, list):
        return [_limit(operator, end) for end in value]
    try:
        return float(value)
    except (TypeError, ValueError):
        return value


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_range(value: Any) -> bool:
    return isinstance(value, list) and len(value) == 2 and all(map(_is_number, value))


def _number(value: float) -> Json:
    return {"value": f"{value:g}", "type": "NUMBER"}
