"""Binds ``dq:freshness`` and ``dq:anomaly`` to a table's columns."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ...errors import NotCheckable
from ...model import constraints as c
from ...model.plan import Check, Dimension
from ..focus import Focus
from ..measures import anomaly_test, dimension_of, freshness_test, measured_message
from .conformance import Binder, Placed
from .read import rules as r
from .targets import Targeted


def measured_tests(at: Placed, targeted: Targeted, binder: Binder) -> Iterator[tuple[list[Focus], c.Measured]]:
    """Yield a test for each column of the constraint, or one for the table. Raises `NotCheckable`."""
    rule = at.parameter.rule
    assert isinstance(rule, r.Measured)
    places = binder.places(at)
    selector = {(*targeted.focus.path, *path) for path in targeted.only_with}
    if targeted.only_if or (selector and selector != {place.path for place in places}):
        raise NotCheckable("It is measured on all the rows, not on those that meet a condition. Target a class.")
    if rule.metric is c.Metric.ROW_COUNT:
        if at.focus.is_joined:
            raise NotCheckable("It is on the rows of another table. Put it on a shape that targets their class.")
        yield [], anomaly_test(rule.metric, (), None, at.shape.tolerance)
        return
    for place in places:
        if place.is_row:
            raise NotCheckable("It is measured on a column. Move it to a property shape.")
        if place.is_joined or place.in_array:
            raise NotCheckable(
                "It needs one value in each row, not those of an array or of another table. Put it on a plain column."
            )
        if rule.metric:
            yield [place], anomaly_test(rule.metric, place.path, place.declared_kind, at.shape.tolerance)
        else:
            assert rule.limit
            yield [place], freshness_test(place.path, place.declared_kind, place.element.raw, rule.limit)


def as_measured(check: Check, test: c.Measured, message: str, dimension: Dimension | None, subject: str) -> Check:
    """Return the check as a contract's rule of the same meaning has it. A share of failing rows has no meaning here."""
    check = replace(check, tolerance=None, message=message or measured_message(test, subject))
    if isinstance(test, c.Anomaly):
        return replace(check, name=f"{test.metric}Anomaly", dimension=dimension or dimension_of(test.metric))
    return check
