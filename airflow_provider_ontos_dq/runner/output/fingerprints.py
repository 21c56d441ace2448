"""Hashes the rows that fail a check, so that a release does not cover as many other rows."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...model import constraints as c
from ...model.codec import digest
from ...model.plan import Severity
from ...model.report import CheckResult
from ...model.verdicts import Status
from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.helpers import Helper
from ...sql.queries import tagged, without_spatial
from ...sql.rows import PART
from ...sql.slices.cut import is_in
from ...sql.steps import batches
from ...sql.types import quote
from ..engine.errors import describe
from ..rows.changes.changed_rows import ChangedRows
from ..rows.checked_rows import CheckedRows, FailureCondition
from .slice_results import Judged

log = logging.getLogger(__name__)

_VALUES = 2**16
"""So few that a guess at a row cannot be confirmed. Other rows go unnoticed once in this many times."""
_NAME_NO_ROWS = (c.Query, c.DqxRule, c.Reconciliation)


def add_fingerprints(judged: Judged, failing: Mapping[SqlCheck, FailureCondition], changed: ChangedRows) -> None:
    """Add a fingerprint to each failed result whose samples do not name all its rows.

    A blocking rule that fails for some rows without saying which, as a query does, gets that of its whole slice.
    """
    wanted = {}
    for rule, results in judged.items():
        is_asked = changed.read_by(rule).tables.spec.fingerprints
        if not is_asked or not (keys := [key for key, result in results.items() if _needs_one(result)]):
            continue
        if rule in failing:
            wanted[rule] = failing[rule]
        elif isinstance(rule.check.test, _NAME_NO_ROWS) and rule.check.severity is Severity.ERROR:
            wanted[rule] = FailureCondition(is_in(changed.read_by(rule).slice_key, map(sql.string, keys)))
    for rows, conditions in changed.divide(wanted):
        groups: dict[tuple[Helper, ...], list[SqlCheck]] = defaultdict(list)
        for rule in conditions:
            groups[rule.helpers].append(rule)
        for batch in (batch for rules in groups.values() for batch in batches(rows, rules)):
            sums = _sums(rows, batch[0].helpers, [conditions[rule] for rule in batch])
            for number, rule in enumerate(batch):
                for key, result in judged[rule].items():
                    if _needs_one(result):
                        found = digest(rows.tables.spec.run)[:8] if sums is None else f"{sums[key, number]:04x}"
                        judged[rule][key] = replace(result, fingerprint=found)


def _needs_one(result: CheckResult) -> bool:
    return result.status is Status.FAILED and not result.samples_name_all_rows


def _sums(
    rows: CheckedRows, helpers: Sequence[Helper], conditions: Sequence[FailureCondition]
) -> dict[tuple[str, int], int] | None:
    """Return the sum of the failing rows' hashes, by slice's key and condition's number, or None after an error."""
    row = rows.opened.row
    values = (f"'c{at}', {without_spatial(quote(name), kind)}" for at, (name, kind) in enumerate(row.fields))
    hashed = f"pmod(xxhash64(to_json(named_struct({', '.join(values)}))), {_VALUES})"
    try:
        each = tagged(rows, row, rows.for_conditions(helpers, conditions), [e.sql for e in conditions], [hashed])
        found = rows.fetch(f"SELECT {PART}, dq_rule, sum(dq_0) FROM ({each}) GROUP BY {PART}, dq_rule")
    except Exception as error:
        log.warning("Some failing rows could not be hashed, so a release covers only this run: %s", describe(error))
        return None
    return defaultdict(int, {(key, int(number)): total % _VALUES for key, number, total in found})
