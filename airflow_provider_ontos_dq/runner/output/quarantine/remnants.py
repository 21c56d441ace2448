"""Finds the slices of which the source has only a few rows left, as a staging table has of a day that it has passed.

A run that comes back to such a slice must not put those few in place of the stored ones.
"""

from __future__ import annotations

from collections.abc import Collection

from pyspark.sql import DataFrame

from ....model.report import Report
from ....wording import counted
from ...rows.checked_rows import CheckedRows
from .columns import DIGEST, HELD, REPLAYED, STATE, digest_of, like
from .writing import Writer

_STILL_STORED = f"{STATE} IS NULL OR {STATE} NOT IN ('{HELD}', '{REPLAYED}')"
"""The failing rows that make up a loaded slice, together with its passing ones."""


def revisited(rows: CheckedRows, report: Report) -> set[str]:
    """Return the keys of the slices that a run checks for late rows, for having been held, or with mended rows."""
    added = {*report.late, *(name for gate in rows.tables.spec.gates for name in gate.rechecked)}
    slices = ((each.partition, key) for each, key in rows.slices.keys.items() if each.partition is not None)
    return {key for partition, key in slices if rows.tables.mended or partition in added}


def remnants(
    writer: Writer, revisited: Collection[str], passing: DataFrame, failing: DataFrame | None
) -> dict[str, str]:
    """Return why a slice is held, by its key, for those that have shrunk and lack most of the rows that they replace.

    A rerun that someone asked for may restate every row. So unless ``revisited``, a slice must shrink by over half.
    """
    rows, sizes = writer.checked, writer.sizes

    def count(frame: DataFrame) -> dict[str, int]:
        return dict(rows.fetch(rows.by_slice(rows.tables.engine.view(frame), "count(*)")))

    source = rows.opened.frame
    stored = passing if failing is None else passing.union(like(source, failing.where(_STILL_STORED)))
    stored = stored.where(writer.region.where).where(rows.slices.filter.condition)
    shrunk = {
        key: size
        for key, size in count(stored).items()
        if 0 < sizes.get(key, 0) < (size if key in revisited else size / 2)
    }
    if not shrunk:
        return {}
    digest = f"{digest_of(stored)} AS {DIGEST}"
    replaced = writer.replaceable(stored).selectExpr("*", digest)
    lacking = count(replaced.join(like(source, rows.rows).selectExpr(digest), DIGEST, "left_anti"))
    return {
        key: f"The source has only {counted(sizes[key], 'row')} of it, which would replace the {size:,} in quarantine. "
        "If it is a staging table, stage the whole slice again. "
        "To replace them all the same, release the slice, or delete them from quarantine."
        for key, size in shrunk.items()
        if 2 * lacking.get(key, 0) > size
    }
