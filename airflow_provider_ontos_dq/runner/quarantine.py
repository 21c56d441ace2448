"""Splitting the checked rows into two Delta tables. A rerun replaces only the partitions it checked."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from .data import Data
from .lowering import sql
from .lowering.rules import Rule
from .lowering.scope import CannotRun
from .plan import Severity
from .spec import Quarantine
from .sqltypes import quote, quote_table

FAILED_CHECKS = "dq_failed_checks"


def write(data: Data, targets: Quarantine, failing: Mapping[Rule, Column], rows: int) -> None:
    """``failing`` holds the rules that some row breaks."""
    places = [_place(name) for name in (targets.failing, targets.passing) if name]
    if len(set(places)) < len(places) or data.tables.locations(_place) & set(places):
        raise CannotRun("Quarantine would overwrite a checked table, or its own other half. Give it tables of its own.")
    frame = data.with_helpers(helper for rule in failing for helper in rule.helpers)
    columns = [F.expr(quote(name)) for name, _ in data.opened.row.fields]
    errors = (F.when(fails, "x") for rule, fails in failing.items() if rule.check.severity is Severity.ERROR)
    bad = F.coalesce(*errors, F.lit("")) == "x"
    names = F.array(*(F.when(fails, rule.check.name) for rule, fails in failing.items()), F.lit(None).cast("string"))
    halves = (
        (targets.failing, frame.where(bad).select(*columns, F.array_compact(names).alias(FAILED_CHECKS))),
        (targets.passing, frame.where(~bad).select(*columns)),
    )
    written = sum(_replace(data, half, target) if target else half.count() for target, half in halves)
    if written != rows:
        raise CannotRun(
            f"Quarantine holds {written:,} rows, and {rows:,} were checked: the table changed meanwhile. Run it again."
        )


def _place(name: str) -> str:
    if "/" not in name:
        return quote_table(name).lower()
    return name.rstrip("/") if ":" in name else str(Path(name).resolve())


def _replace(data: Data, half: DataFrame, target: str) -> int:
    """Returns the rows that the target now holds for the checked partitions."""
    spark, where = data.tables.spark, data.slices.where
    writer = half.write.format("delta").mode("overwrite")
    if where != sql.TRUE:
        writer = writer.option("replaceWhere", where)
    if "/" in target:
        writer.save(target)
        return spark.read.format("delta").load(target).where(where).count()
    writer.saveAsTable(quote_table(target))
    return spark.read.table(quote_table(target)).where(where).count()
