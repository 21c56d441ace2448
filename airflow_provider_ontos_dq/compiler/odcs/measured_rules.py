"""Compiles freshness, anomaly and reconciliation rules of a contract."""

from __future__ import annotations

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ...errors import InvalidRule, NotCheckable
from ...model import constraints as c
from ...model.measures import Duration
from ...model.plan import Check, Dimension
from ...sql.types import name_parts
from ..measures import anomaly_test, dimension_of, freshness_test
from ..references import References
from ..table_names import aliases
from .element import ContractElement
from .read import quality, scalars
from .read.model import Contract, Schema
from .read.secrets import substitute

Body = Mapping[str, Any]


def freshness_check(element: ContractElement, limit: Duration) -> Check:
    """Return the check that a column's newest value is at most so old. Raises `NotCheckable` for an unfit column."""
    _require_one_value(element)
    test = freshness_test(element.path, element.kind, element.raw, limit)
    return Check("", "odcs:freshness", test, dimension=Dimension.TIMELINESS)


def freshness_rule(element: ContractElement, body: Body, references: References) -> Check:
    written = _text(element, body, "freshness")
    if not element.path:
        raise InvalidRule("freshness is on no property. Move the rule under a date or timestamp property.")
    if not (limit := Duration.parse(written)):
        raise InvalidRule(f"freshness is {written!r}, which is no length of time. Write one such as PT4H or 2 days.")
    return freshness_check(element, limit)


def anomaly_rule(element: ContractElement, body: Body, references: References) -> Check:
    name, known = _text(element, body, "anomaly"), [metric.value for metric in c.Metric]
    if name not in known:
        raise quality.unknown(f"metric of an anomaly ({', '.join(known)})", name, known, "implementation")
    metric = c.Metric(name)
    if metric is not c.Metric.ROW_COUNT:
        if not element.path:
            raise InvalidRule(f"{metric} is on no property. Move the rule under one.")
        _require_one_value(element)
    test = anomaly_test(metric, element.path, element.kind, _tolerance(element, body))
    return Check(f"{metric}Anomaly", "odcs:anomaly", test, dimension=dimension_of(metric))


def reconcile_rule(element: ContractElement, body: Body, references: References) -> Check:
    from .queries import read_measure

    contract, source = _source(element, _text(element, body, "reconcile"), references)
    if (contract.id, source.name) == (element.contract.id, element.schema.name):
        raise InvalidRule("a table always agrees with itself. Name the table that it is loaded from.")
    measure = scalars.spelling(body.get("measure", "count(*)"), "measure")
    theirs = scalars.spelling(body.get("sourceMeasure", measure), "sourceMeasure")
    test = c.Reconciliation(
        references.to(contract, source, ()).table,
        read_measure(measure, element, element.schema),
        read_measure(theirs, element, source if source.properties else element.schema),
        _tolerance(element, body) or "0",
    )
    return Check("", "odcs:reconcile", test, dimension=Dimension.CONSISTENCY)


def _source(element: ContractElement, name: str, references: References) -> tuple[Contract, Schema]:
    """Return the schema of that name, in the rule's own contract first. Any other name is that of a table."""
    for contracts in ([element.contract], references.contracts):
        found = {
            f"{contract.name}/{schema.name}": (contract, schema)
            for contract in contracts
            for schema in contract.schemas
            if name.lower() in map(str.lower, (*aliases(contract, schema), schema.table))
        }
        if len(found) > 1:
            raise InvalidRule(f"{name} could be {' or '.join(sorted(found))}. Write it as CONTRACT/SCHEMA.")
        if found:
            return next(iter(found.values()))
    if "/" in name:
        raise NotCheckable(f"{name} is in none of the given contracts. Add its contract to the run.")
    if not 1 <= len(name_parts(name)) <= 3:
        raise InvalidRule(f"reconcile is {name!r}. Name a schema of a contract, or a table as catalog.schema.table.")
    return element.contract, Schema(name, name, (), (), (), (), (), {})


def _text(element: ContractElement, body: Body, key: str) -> str:
    return substitute(scalars.spelling(body[key], key), element.contract).strip()


def _tolerance(element: ContractElement, body: Body) -> str | None:
    if "tolerance" not in body:
        return None
    number = Decimal(scalars.number(_text(element, body, "tolerance").removesuffix("%").strip(), "tolerance"))
    if not 0 <= number <= 1_000_000:
        raise InvalidRule(f"tolerance is {body['tolerance']}. Write a percentage from 0 up, such as 10.")
    return f"{number.normalize():f}"


def _require_one_value(element: ContractElement) -> None:
    if None in element.steps:
        raise NotCheckable(f"{element.column} is in an array, and the rule needs one value in each row.")
