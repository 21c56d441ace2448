"""Counts the rows that fail each rule, in one query, for every partition at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from ...model.spec import MAX_SLICES
from ...sql.checks import SqlCheck
from ...sql.helpers import Duplicates, Helper, merged
from ...sql.measures import ROW_COUNT
from ..engine.errors import describe
from ..rows.checked_rows import PART, CheckedRows
from ..rows.joins import union
from .batching import batches
from .failure_conditions import FailureCondition, with_supplied
from .measured.aggregates import Aggregates, as_array


@dataclass
class Counts:
    """What was found, by rule and then by the partition's key. A partition with no rows has no entry."""

    rows: dict[str, int] = field(default_factory=dict)
    violations: dict[SqlCheck, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    measured: dict[SqlCheck, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    errors: dict[SqlCheck, str] = field(default_factory=dict)
    across: dict[SqlCheck, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For a uniqueness rule, the slices that share a key with another partition."""
    aggregates: Aggregates | None = None
    """Other numbers about the slices, which the pass of the plain rules works out on its way."""


def count(checked: CheckedRows, failing: Mapping[SqlCheck, FailureCondition], counts: Counts) -> None:
    """Fill in ``counts``. All plain rules share a pass. Each set of joins has its own, to shuffle only its columns."""
    passes = _passes(failing)
    for helpers, rules in passes.items():
        if helpers and isinstance(helpers[0], Duplicates):
            _count_duplicates(checked, helpers[0], rules, counts)
            if not helpers[0].many:
                continue
        if helpers or not _count_with_aggregates(checked, rules, failing, counts):
            _count_or_isolate(checked, helpers, rules, failing, counts)
        checked.slices.with_found(counts.rows)  # It refuses too many segments, before another pass is made.
    if any(rule in counts.errors for rule in passes[()]):
        _aggregate(checked, (), [], failing, counts)  # If even this fails, it is the table that cannot be read.


def _passes(rules: Iterable[SqlCheck]) -> dict[tuple[Helper, ...], list[SqlCheck]]:
    """Return the rules by the helpers of their pass. A rule joins the first pass that makes all its joins anyway."""
    groups: dict[frozenset[str], list[SqlCheck]] = {frozenset(): []}
    for rule in sorted(rules, key=lambda rule: -len(rule.helpers)):
        names = frozenset(helper.name for helper in rule.helpers)
        shared = next((joins for joins in groups if names and names <= joins), names)
        groups.setdefault(shared, []).append(rule)
    return {_helpers(group): group for group in groups.values()}


def _helpers(rules: Iterable[SqlCheck]) -> tuple[Helper, ...]:
    return merged(helper for rule in rules for helper in rule.helpers)


def _count_with_aggregates(
    checked: CheckedRows, rules: Sequence[SqlCheck], failing: Mapping[SqlCheck, FailureCondition], counts: Counts
) -> bool:
    """Count the plain rules along with the aggregates. Return False if there are none, or if that fails."""
    aggregates = counts.aggregates
    if aggregates is None or aggregates.rows is not checked or not aggregates.pending:
        return False
    try:
        _aggregate(checked, (), rules, failing, counts, list(dict.fromkeys(aggregates.pending)))
    except Exception:  # Apart, each side finds out whether the fault is its own.
        return False
    return True


def _count_or_isolate(
    checked: CheckedRows,
    helpers: tuple[Helper, ...],
    rules: Sequence[SqlCheck],
    failing: Mapping[SqlCheck, FailureCondition],
    counts: Counts,
) -> None:
    """Count a pass. If it fails, try it again in halves, so that one rule that throws hides no other's result."""
    try:
        _aggregate(checked, helpers, rules, failing, counts)
    except Exception as error:
        if not rules:
            raise
        if len(rules) == 1:
            counts.errors[rules[0]] = describe(error)
            return
        for half in (rules[: len(rules) // 2], rules[len(rules) // 2 :]):
            _count_or_isolate(checked, _helpers(half), half, failing, counts)


def _aggregate(
    checked: CheckedRows,
    helpers: tuple[Helper, ...],
    rules: Sequence[SqlCheck],
    failing: Mapping[SqlCheck, FailureCondition],
    counts: Counts,
    aggregates: Sequence[str] = (),
) -> None:
    divided, rows = batches(checked, rules), checked.with_helpers(helpers)
    frames = [
        _counts(checked, rows, number, [failing[rule] for rule in batch], () if number else aggregates)
        for number, batch in enumerate(divided)
    ]
    every = union(frames)
    found = (every.limit((MAX_SLICES + 1) * len(frames)) if checked.slices.split.columns else every).collect()
    if aggregates and counts.aggregates:
        counts.aggregates.keep(aggregates, [(key, values) for key, number, _, values in found if not number])
    for key, number, (size, *violations), _ in found:
        counts.rows[key] = size
        for rule, failed in zip(divided[number], violations, strict=True):
            counts.violations[rule][key] = failed


def _counts(
    checked: CheckedRows,
    rows: DataFrame,
    number: int,
    conditions: Sequence[FailureCondition],
    aggregates: Sequence[str],
) -> DataFrame:
    """Return each slice's key, ``number``, the counts of all rows and of each condition's, and the aggregates."""
    totals = ", ".join(["count(*)", *(f"count(CASE WHEN {condition.sql} THEN 1 END)" for condition in conditions)])
    frame = checked.by_slice(
        with_supplied(rows, conditions),
        f"array({totals}) AS dq_counts",
        f"{as_array(aggregates or [ROW_COUNT])} AS dq_values",
    )
    return frame.selectExpr(PART, f"{number} AS dq_batch", "dq_counts", "dq_values")


def _count_duplicates(checked: CheckedRows, helper: Duplicates, rules: Sequence[SqlCheck], counts: Counts) -> None:
    try:
        totals = ("sum(dq_rows) AS dq_sum", "count(*) AS dq_keys", "count_if(dq_across) AS dq_spanning")
        grouped = checked.shared_keys(helper).groupBy(PART).agg(*map(F.expr, totals))
        found = grouped.selectExpr(f"CAST({PART} AS STRING)", "dq_sum", "dq_keys", "dq_spanning").collect()
    except Exception as error:
        for rule in rules:
            counts.errors[rule] = describe(error)
        return
    for rule in rules:
        counts.measured[rule] = {key: keys for key, _, keys, _ in found}
        counts.violations[rule] = {key: rows for key, rows, _, _ in found}
        counts.across[rule] = {key for key, _, _, spanning in found if spanning}
