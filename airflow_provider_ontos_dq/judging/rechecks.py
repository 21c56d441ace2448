"""Tells a run's own results from those of the held partitions that it checked again."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from ..model.report import Report


def own_part(report: Report, rechecked: Collection[str]) -> Report:
    """Return the report without the rechecked partitions, so that a bad old day does not speak for today."""
    if not rechecked:
        return report
    results = tuple(each for each in report.results if each.partition not in rechecked)
    return replace(report, results=results, partitions=tuple(e for e in report.partitions if e not in rechecked))
