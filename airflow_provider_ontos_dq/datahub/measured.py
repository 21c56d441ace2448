"""Freshness, anomaly and reconciliation checks as DataHub's own kinds of assertion."""

from __future__ import annotations

from ..model import constraints as c
from ..model.measures import Expected
from ..model.sqltypes import quote
from .urns import Json

_INTERVALS = {"DAY": 86_400, "HOUR": 3600, "MINUTE": 60, "SECOND": 1}
_FIELD_METRICS = {
    c.Metric.NULL_VALUES: "NULL_PERCENTAGE",
    c.Metric.DISTINCT_VALUES: "UNIQUE_COUNT",
    c.Metric.MEAN: "MEAN",
}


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
