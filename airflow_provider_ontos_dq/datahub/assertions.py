"""A dataset's assertions, each with the checks that decide it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from ..judging.checks import IN_PARTITION
from ..judging.rollup import TableRollup
from ..model import constraints as c
from ..model.constraints import HasColumns, Measured
from ..model.measures import Expected
from ..model.plan import Check
from ..sql.types import quote
from .dataset import Dataset
from .elements import fields, numbered, text
from .rules import AssertionBuilder, custom_body
from .urns import Aspect, Json, hashed_urn

_SCHEMA_CHECK = "odcs:schema"
_INTERVALS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_FIELD_METRICS = {
    c.Metric.NULL_VALUES: "NULL_PERCENTAGE",
    c.Metric.DISTINCT_VALUES: "UNIQUE_COUNT",
    c.Metric.MEAN: "MEAN",
}


@dataclass(frozen=True)
class Assertion:
    urn: str
    info: Json
    checks: tuple[Check, ...] = ()
    pointers: tuple[str, ...] = ()
    """The parts of the contract that it stands for."""
    positional: bool = False
    """Its URN comes from the rule's place or name, so after an edit of the contract it may mean another rule."""
    runnable: bool = True
    """False for prose and for another engine's rule, whose results are not ours to give."""


def rule_assertions(dataset: Dataset, table_name: str | None) -> list[Assertion]:
    """Return the assertions that DataHub's source makes of the quality rules. Rules that share a URN are one."""
    placed = [
        (
            f"{field.pointer if field else ''}quality/{position}",
            AssertionBuilder(element, field, dataset.urn, table_name),
        )
        for field in (None, *dataset.fields)
        for position, element in numbered(field.element if field else dataset.schema, "quality")
    ]
    found: dict[str, Assertion] = {}
    for index, (pointer, rule) in enumerate(placed):
        # Ontos drops and reorders rules, so a place in its copy says nothing about the place in the file.
        if (form := rule.form()) is None or not (rule.id or dataset.contract.from_file):
            continue
        place = {"rule_kind": form.kind, "field": rule.column, "rule_name": rule.name or f"{form.kind}_{index}"}
        urn = _urn(dataset, **({"odcs_rule_id": rule.id} if rule.id else place))
        pointers = (*found[urn].pointers, pointer) if urn in found else (pointer,)
        found[urn] = Assertion(
            urn, rule.heading(dataset.contract_id) | form.body, (), pointers, not rule.id, rule.runnable
        )
    stated: dict[str | None, list[Check]] = {}
    for check in dataset.table.checks:
        for source in check.sources:
            stated.setdefault(source.pointer, []).append(check)
    return [
        replace(each, checks=tuple({c.name: c for pointer in each.pointers for c in stated.get(pointer, ())}.values()))
        for each in found.values()
    ]


def schema_assertion(dataset: Dataset) -> Assertion | None:
    """Return the schema assertion. It gets the schema check's result only if the two agree on extra columns."""
    if not (schema := dataset.schema_metadata(fields(dataset.schema, measures=False), "")):
        return None
    checks = tuple(check for check in dataset.table.checks if check.constraint == _SCHEMA_CHECK)
    strict = any(isinstance(check.test, HasColumns) and not check.test.allow_extra for check in checks)
    checked = "EXACT_MATCH" if strict else "SUPERSET"
    compatibility = (dataset.options.schema_compatibility or checked).upper()
    info = {
        "type": "DATA_SCHEMA",
        "description": f"Schema compliance with ODCS contract '{dataset.contract_id}' schema '{dataset.table.schema}'",
        "customProperties": {
            "odcs.id": dataset.contract_id,
            "odcs.scope": "schema",
            "odcs.assertion": "schema-compliance",
        },
        "schemaAssertion": {"entity": dataset.urn, "schema": schema, "compatibility": compatibility},
    }
    urn = _urn(dataset, kind="schema_compliance", schema=dataset.table.schema)
    return Assertion(urn, info, checks, ("properties",)) if compatibility == checked else Assertion(urn, info)


def data_contract(dataset: Dataset, schema: Assertion | None, rules: Sequence[Assertion]) -> Iterator[Aspect]:
    groups = {"schema": [schema] if schema else [], "dataQuality": rules}
    if members := {key: [{"assertion": each.urn} for each in group] for key, group in groups.items() if group}:
        urn = hashed_urn("dataContract", entity=dataset.urn)
        state = "ACTIVE" if text(dataset.document, "status").strip().lower() == "active" else "PENDING"
        yield Aspect(urn, "dataContractProperties", {"entity": dataset.urn, **members})
        yield Aspect(urn, "dataContractStatus", {"state": state, "customProperties": {}})
        yield Aspect(urn, "status", {"removed": False})


def own_assertions(dataset: Dataset, table: TableRollup, others: Sequence[Assertion]) -> Iterator[Assertion]:
    """Return an assertion for each check that DataHub's source has none for: shapes, ``required`` and the like.

    A measured check always gets one of its own kind, as the source sees only a custom rule.
    """
    credited = {(check.name, pointer) for each in others for check in each.checks for pointer in each.pointers}
    names = {".".join(column.path): column.name for column in dataset.table.columns}
    paths = {field.path for field in dataset.fields}
    for rollup in table.checks:
        check = rollup.check
        measured = check.test if isinstance(check.test, Measured) else None
        sources = [each for each in check.sources if measured or (check.name, each.pointer) not in credited]
        if not sources and check.constraint != IN_PARTITION:
            continue
        column = names.get(check.column or "", "")
        while column and column not in paths:  # DataHub has no fields inside an array.
            column = column.rpartition(".")[0]
        facts: dict[str, Sequence[str | None]] = {
            "check": [check.name],
            "constraint": [check.constraint],
            "severity": [check.severity.value],
            "dimension": [check.dimension.value],
            "tolerance": [check.tolerance],
            "tags": check.tags,
            "source": [source.id for source in sources],
            "class": [source.class_iri for source in sources],
            "property": [source.property_iri for source in sources],
        }
        joined = {f"ontos_dq.{key}": ", ".join(dict.fromkeys(filter(None, values))) for key, values in facts.items()}
        label = "SHACL" if any(source.pointer is None for source in sources) else "ODCS"
        logic = "\n".join(dict.fromkeys(source.text or check.constraint for source in sources)) or check.constraint
        body = None
        if measured:
            expected = rollup.measures[-1].result.expected if rollup.measures else None
            body = measured_body(measured, dataset.urn, dataset.physical_name or dataset.table.table, column, expected)
        info = {
            "description": ": ".join(filter(None, (check.name, check.message))),
            "customProperties": {key: value for key, value in joined.items() if value},
            **(body or custom_body(label if sources else "Partitions", dataset.urn, column, logic)),
        }
        yield Assertion(check_urn(dataset, check.name), info, (check,))


def verdict_assertion(dataset: Dataset, own: Sequence[Assertion] = ()) -> Assertion:
    """Return the assertion for the table's verdict. It also fails for an empty partition or unreadable shapes.

    It lists the checks' own assertions, so that a run that could not compile them can still find them.
    """
    logic = "The verdict of the data quality gate is passed or warned, and the gate does not hold the load back."
    listed = {each.urn: each.info["description"][:200] for each in own}
    info = {"description": "Data quality verdict", "customProperties": listed}
    info |= custom_body("Verdict", dataset.urn, "", logic)
    return Assertion(_urn(dataset, kind="ontos_dq_verdict"), info)


def listed_by(verdict_info: Json | None) -> list[Assertion]:
    listed = (verdict_info or {}).get("customProperties", {})
    return [
        Assertion(urn, {"description": label}) for urn, label in listed.items() if urn.startswith("urn:li:assertion:")
    ]


def check_urn(dataset: Dataset, name: str) -> str:
    """Return the URN of a check's own assertion."""
    return _urn(dataset, ontos_dq_check=name)


def _urn(dataset: Dataset, **identity: str) -> str:
    return hashed_urn("assertion", contract=dataset.contract_id, dataset=dataset.urn, **identity)


def measured_body(test: c.Measured, dataset: str, table: str, column: str, expected: Expected | None) -> Json | None:
    """Return the part of ``assertionInfo`` that depends on the kind, or None if DataHub has no such kind.

    The range is the newest slice's, as it is worked out anew in each run.
    """
    if isinstance(test, c.Freshness):
        return _freshness(test, dataset)
    ends = {"minValue": expected.low, "maxValue": expected.high} if expected else {}
    parameters = {end: {"value": str(value), "type": "NUMBER"} for end, value in ends.items()}
    within = {"operator": "BETWEEN", "parameters": parameters}
    if isinstance(test, c.Anomaly) and test.metric in _FIELD_METRICS:
        metric = {"field": {"path": column, "type": "", "nativeType": ""}, "metric": _FIELD_METRICS[test.metric]}
        assertion = {"type": "FIELD_METRIC", "entity": dataset, "fieldMetricAssertion": metric | within}
        return {"type": "FIELD", "fieldAssertion": assertion} if column else None
    if (aggregate := _aggregate(test)).lower() == "count(*)":
        assertion = {"type": "ROW_COUNT_TOTAL", "entity": dataset, "rowCountTotal": within}
        return {"type": "VOLUME", "volumeAssertion": assertion}
    assertion = {"type": "METRIC", "entity": dataset, "statement": f"SELECT {aggregate} FROM {table}"}
    return {"type": "SQL", "sqlAssertion": assertion | within}


def _aggregate(test: c.Measured) -> str:
    if isinstance(test, c.Reconciliation):
        return test.measure.text([quote(name) for name in test.measure.columns])
    assert isinstance(test, c.Anomaly)
    return f"sum({'.'.join(map(quote, test.path))})" if test.path else "count(*)"


def _freshness(test: c.Freshness, dataset: str) -> Json | None:
    if test.months and test.seconds:
        return None
    unit, size = next((unit, size) for unit, size in _INTERVALS.items() if test.seconds % size == 0)
    interval = {"unit": "MONTH" if test.months else unit, "multiple": test.months or test.seconds // size}
    schedule = {"type": "FIXED_INTERVAL", "fixedInterval": interval}
    assertion = {"type": "DATASET_CHANGE", "entity": dataset, "schedule": schedule}
    return {"type": "FRESHNESS", "freshnessAssertion": assertion}
