"""Writes the failing and the passing rows to two Delta tables. A rerun replaces only the partitions it checked."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from pyspark.sql import DataFrame

from ..model.errors import BrokenCheck
from ..model.plan import Severity, TablePlan
from ..model.spec import EngineKind, Quarantine
from ..model.sqltypes import quote
from ..sql import text as sql
from ..sql.checks import SqlCheck
from ..sql.slices import Slices
from .checked_rows import CheckedRows
from .failure_conditions import FailureCondition, with_supplied
from .local.delta import replace_slice
from .storable import needs_column_mapping, partition_by, storable
from .strings import with_plain_strings
from .targets import despite_conflicts, is_local_path, is_shared, save, stored, stored_columns

FAILED_CHECKS = "dq_failed_checks"


def separate(
    checked: CheckedRows,
    table: TablePlan,
    targets: Quarantine,
    failing: Mapping[SqlCheck, FailureCondition],
    sizes: Mapping[str, int],
) -> tuple[str, ...]:
    """Write the checked rows to the targets, and return notes for the report. ``sizes`` is by slice's key."""
    write(checked, targets, failing, sum(sizes.values()))
    return ()


def write(checked: CheckedRows, targets: Quarantine, failing: Mapping[SqlCheck, FailureCondition], rows: int) -> None:
    """Write the checked rows to the targets. ``failing`` holds the checks that some row breaks."""
    places = list(filter(None, (targets.failing, targets.passing)))
    if any(is_shared(place, checked.tables) for place in places):
        raise BrokenCheck(
            "Quarantine would overwrite, or lie inside, a checked table or another quarantine table. "
            "Give each half a table of its own."
        )
    if checked.tables.spec.route is EngineKind.LOCAL and not all(map(is_local_path, places)):
        raise BrokenCheck("The local engine has no catalog, and writes to no URL. Give the quarantine tables as paths.")
    for target in places:
        _require_no_other_data(checked, target)
    frame = with_supplied(checked.with_helpers(helper for rule in failing for helper in rule.helpers), failing.values())
    columns = [quote(name) for name, _ in checked.opened.row.fields]
    bad = sql.any_of(f"({fails.sql})" for rule, fails in failing.items() if rule.check.severity is Severity.ERROR)
    names = [f"CASE WHEN {fails.sql} THEN {sql.string(rule.check.name)} END" for rule, fails in failing.items()]
    broken = f"array_compact(array({', '.join(names) or 'CAST(NULL AS STRING)'})) AS {FAILED_CHECKS}"
    halves = (
        (
            targets.failing,
            frame.where(bad).selectExpr(*(c for c in columns if c.lower() != quote(FAILED_CHECKS)), broken),
        ),
        (targets.passing, frame.where(sql.negate(bad)).selectExpr(*columns)),
    )
    written = sum(_replace(checked, half, target) if target else half.count() for target, half in halves)
    if written != rows:
        raise BrokenCheck(
            f"Quarantine holds {written:,} rows, and {rows:,} were checked: the table changed meanwhile. Run it again."
        )


def _require_no_other_data(checked: CheckedRows, target: str) -> None:
    """Raise `BrokenCheck` if the target holds files that a Delta log would hide, or another table's rows."""
    theirs = stored_columns(target, checked.tables) - {FAILED_CHECKS}
    if 2 * sum(bool(checked.opened.row.field(name)) for name in theirs) < len(theirs):
        raise BrokenCheck(f"{target} holds another table: most of its columns are not in this one. Give a new table.")


def _replace(checked: CheckedRows, half: DataFrame, target: str) -> int:
    """Replace the checked partitions of a target, and return how many rows it then holds for them."""
    if checked.tables.spec.route is EngineKind.LOCAL:
        return replace_slice(half, checked.slices, Path(target), checked.tables)
    despite_conflicts(lambda: _overwrite(storable(half), checked.slices, target))
    return with_plain_strings(stored(target, checked.tables)).where(checked.slices.where).count()


def _overwrite(half: DataFrame, slices: Slices, target: str) -> None:
    """Create the target on Databricks if it is new, and replace the slice in one commit."""
    create = half.limit(0).write.mode("ignore").partitionBy(*partition_by(half, slices))
    save(create.option("delta.columnMapping.mode", "name") if needs_column_mapping(half.schema) else create, target)
    replace = half.write.mode("overwrite")
    save(replace if slices.where == sql.TRUE else replace.option("replaceWhere", slices.where), target)
