"""Counting the rows that fail each rule, in one aggregate, for every partition at once."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import functions as F

from .data import PART, Data
from .failing import Failing, with_supplied
from .failures import describe
from .lowering.rules import Rule
from .lowering.scope import CannotRun, Duplicates, Helper
from .spec import Route

_JVM_WIDTH = 96
"""Past 100 aggregates, Spark stops fusing the scan and the counting into one generated loop."""


@dataclass
class Tally:
    """What was found, by rule and then by the partition's key. A partition with no rows has no entry."""

    rows: dict[str, int] = field(default_factory=dict)
    violations: dict[Rule, dict[str, int]] = field(default_factory=lambda: defaultdict(dict))
    measured: dict[Rule, dict[str, float]] = field(default_factory=lambda: defaultdict(dict))
    errors: dict[Rule, str] = field(default_factory=dict)


def count(data: Data, failing: Mapping[Rule, Failing], tally: Tally) -> None:
    """One pass for all plain row rules. A rule that needs a join has its own, so only its columns are shuffled."""
    passes: dict[tuple[Helper, ...], list[Rule]] = {(): []}
    for rule in failing:
        passes.setdefault(rule.helpers, []).append(rule)
    for helpers, rules in passes.items():
        if helpers and isinstance(helpers[0], Duplicates):
            _count_duplicates(data, helpers[0], rules, tally)
            if not helpers[0].many:
                continue
        for share in _shares(rules) if data.tables.spec.route is Route.DATABRICKS else [rules]:
            _count_or_isolate(data, helpers, share, failing, tally)
    if any(rule in tally.errors for rule in passes[()]):
        _aggregate(data, (), [], failing, tally)  # If even this fails, it is the table that cannot be read.


def _shares(rules: list[Rule]) -> list[list[Rule]]:
    """Very many rules are split by column, so that the table is still read about once."""
    ordered = sorted(rules, key=lambda rule: rule.reads)
    count = max(1, -(-len(rules) // _JVM_WIDTH))
    return [ordered[len(rules) * n // count : len(rules) * (n + 1) // count] for n in range(count)]


def _count_or_isolate(
    data: Data, helpers: tuple[Helper, ...], rules: Sequence[Rule], failing: Mapping[Rule, Failing], tally: Tally
) -> None:
    """One rule that throws must not hide the results of the others, so a failed pass is tried again in halves."""
    try:
        _aggregate(data, helpers, rules, failing, tally)
    except Exception as error:
        if not rules:
            raise
        if len(rules) == 1:
            tally.errors[rules[0]] = describe(error)
            return
        for half in (rules[: len(rules) // 2], rules[len(rules) // 2 :]):
            _count_or_isolate(data, helpers, half, failing, tally)


def _aggregate(
    data: Data, helpers: tuple[Helper, ...], rules: Sequence[Rule], failing: Mapping[Rule, Failing], tally: Tally
) -> None:
    counts = [f"count(CASE WHEN {failing[rule].sql} THEN 1 END) AS dq_{index}" for index, rule in enumerate(rules)]
    frame = with_supplied(data.with_helpers(helpers), (failing[rule] for rule in rules))
    if data.several:
        grouped = frame.groupBy(F.expr(f"{data.part} AS {PART}")).agg(*map(F.expr, ["count(*) AS dq_rows", *counts]))
        found = [tuple(row) for row in grouped.withColumn(PART, F.expr(f"CAST({PART} AS STRING)")).collect()]
    else:
        (only,) = set(data.slices.keys.values())
        found = [(only, *row) for row in frame.selectExpr("count(*) AS dq_rows", *counts).collect()]
    if {row[0] for row in found} - set(data.slices.keys.values()):  # They would count toward no verdict.
        raise CannotRun("Some rows match the partition filter and no partition. Check the partition column and zone.")
    for key, rows, *violations in found:
        tally.rows[key] = rows
        for rule, number in zip(rules, violations, strict=True):
            tally.violations[rule][key] = number


def _count_duplicates(data: Data, helper: Duplicates, rules: Sequence[Rule], tally: Tally) -> None:
    try:
        grouped = (
            data.shared_keys(helper).groupBy(PART).agg(F.expr("sum(dq_rows) AS dq_sum"), F.expr("count(*) AS dq_keys"))
        )
        found = grouped.selectExpr(f"CAST({PART} AS STRING)", "dq_sum", "dq_keys").collect()
    except Exception as error:
        for rule in rules:
            tally.errors[rule] = describe(error)
        return
    for rule in rules:
        tally.measured[rule] = {key: keys for key, _, keys in found}
        tally.violations[rule] = {key: rows for key, rows, _ in found}
