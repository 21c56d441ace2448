"""Warns about a run from the last good one in which no table has changed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ....model.report import TableResult
from ....model.spec import Policy
from ....model.verdicts import Verdict, worst

_ADVICE = (
    "No table has changed since the last good run. See whether the load ran, "
    "or give Policy(allow_empty=True) or --allow-empty."
)


def warned_if_idle(results: Iterable[TableResult], policy: Policy) -> tuple[TableResult, ...]:
    """Return a run's results, with a warning if none of the tables that start from the last good run has changed."""
    every = tuple(results)
    if policy.allow_empty or not all(map(_is_unchanged, filter(_is_followed, every))):
        return every
    return tuple(_warned(result) if _is_followed(result) else result for result in every)


def _is_followed(result: TableResult) -> bool:
    return bool(result.changes and result.changes.last_good)


def _is_unchanged(result: TableResult) -> bool:
    return bool(result.changes and not (result.rows or result.changes.full_check or result.changes.deleted))


def _warned(result: TableResult) -> TableResult:
    return replace(result, verdict=worst([result.verdict, Verdict.WARNED]), reason=f"{result.reason} {_ADVICE}".strip())
