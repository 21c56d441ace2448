"""What freshness and anomaly rules ask of a column, whether a contract or a shape states them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..errors import NotCheckable
from ..model import constraints as c
from ..model.measures import Duration
from ..model.plan import Dimension
from ..wording import printable
from .odcs.read.formats import java_formats
from .odcs.read.scalars import declared_zone, type_options


def freshness_test(path: c.Path, kind: c.Kind | None, declared: Mapping[str, Any], limit: Duration) -> c.Freshness:
    """Return the test for a column, in the format and the zone that it declares. Raises `NotCheckable`."""
    if kind in (c.Kind.NUMBER, c.Kind.BOOLEAN, c.Kind.TIME):
        raise NotCheckable(
            f"{'.'.join(path)} is declared to be a {kind}, so stale data passes. Name a date or timestamp column."
        )
    options = type_options(declared)
    written = str(options.get("format") or "") if kind in (c.Kind.DATE, c.Kind.DATETIME) else ""
    formats, has_offset = java_formats(written) if written else ((), False)
    zone = "UTC" if has_offset else declared_zone(options)
    return c.Freshness(path, limit.seconds, limit.months, formats, zone)


def anomaly_test(metric: c.Metric, path: c.Path, kind: c.Kind | None, tolerance: str | None) -> c.Anomaly:
    """Return the test of a metric. Raises `NotCheckable` if the column's declared type has no such metric."""
    if metric in (c.Metric.MEAN, c.Metric.SUM) and kind not in (None, c.Kind.NUMBER):
        raise NotCheckable(f"{'.'.join(path)} is declared to be a {kind}, which has no {metric}. Name a number column.")
    return c.Anomaly(metric, () if metric is c.Metric.ROW_COUNT else path, tolerance)


def measured_message(test: c.Measured, subject: str) -> str:
    """Return what a rule asks for. ``subject`` names its column or table."""
    if isinstance(test, c.Freshness):
        return f"{subject} must have a value that is at most {Duration(test.seconds, test.months).label} old."
    if isinstance(test, c.Anomaly):
        return f"{subject} must have its usual {test.metric.label}."
    assert isinstance(test, c.Reconciliation)
    measure = printable(" ".join(test.measure.text(test.measure.columns).split()), 200)
    within = "" if test.tolerance == "0" else f", within {test.tolerance}%"
    return f"{measure} must agree with the source{within}."


def dimension_of(metric: c.Metric) -> Dimension:
    return Dimension.COMPLETENESS if metric in (c.Metric.ROW_COUNT, c.Metric.NULL_VALUES) else Dimension.ACCURACY
