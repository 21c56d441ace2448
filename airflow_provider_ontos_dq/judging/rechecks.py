"""Tells a run's own results from those of the held partitions that it checked again."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import replace

from ..model.decision import Decision
from ..model.report import Report


def rechecked_in(decisions: Iterable[Decision]) -> list[str]:
    """Return the partitions that a run checked only because its gate held them."""
    rulings = (each for decision in decisions for each in decision.rulings)
    return sorted({each.slice.partition for each in rulings if each.rechecked and each.slice.partition})


def own_part(report: Report, rechecked: Collection[str]) -> Report:
    """Return the report without the rechecked partitions, so that a bad old day does not speak for today."""
    if not rechecked:
        return report
    results = tuple(each for each in report.results if each.partition not in rechecked)
    return replace(report, results=results, partitions=tuple(e for e in report.partitions if e not in rechecked))
