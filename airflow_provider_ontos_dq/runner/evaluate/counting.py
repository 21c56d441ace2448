"""Runs the steps that count failing rows, each for every slice at once."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.rows import OPENS_FILES, numbered
from ...sql.skipping import skippable, sole_column
from ...sql.slices import whole_table
from ...sql.steps import Group, Scan
from ...sql.types import quote
from ..engine.errors import describe
from ..rows.checked_rows import CheckedRows, FailureCondition
from .key_ranges import hashes_differ, narrow_search
from .measured.base import Aggregates

Sizes = dict[str, int]
"""The number of rows by slice's key. A slice with no rows may have no entry."""
Failing = Mapping[SqlCheck, FailureCondition]
_FAILING_VALUES = 3
"""Comparing with more values than this is no quicker than looking one up in a list."""
_PROBED_ROWS = 100


@dataclass(frozen=True)
class Count:
    """What was found for one check, by slice's key. A slice with no rows may have no entry."""

    violations: dict[str, int] = field(default_factory=dict)
    keys: Mapping[str, int] = field(default_factory=dict)
    """For a uniqueness check, the number of keys that recur."""
    across: Collection[str] = ()
    """For a uniqueness check, the slices that share a key with another partition."""
    error: str = ""


Counts = dict[SqlCheck, Count]


def scan(step: Scan, rows: CheckedRows, failing: Failing, aggregates: Aggregates | None = None) -> tuple[Sizes, Counts]:
    """Count the rows and the failing ones, and work out the pending aggregates. Raises if the table cannot be read."""
    if not rows.opened.columnar or rows.opened.text_only or rows.source != rows.opened.view:  # They have no statistics.
        return _scan(step, rows, failing, aggregates)
    passed, quicker = _judge_values(step, rows, failing)
    rest = tuple(rule for rule in step.checks if rule not in passed)
    skipping = skippable(
        rest, rows.opened.row, (*rows.tables.plans[rows.key].partition_columns, *rows.slices.cut.columns)
    )
    step = replace(step, checks=rest)
    if skipping and not rows.tables.engine.is_small(rows.opened):
        step = _probed(replace(step, skipping=skipping), rows)
        passed |= {rule: Count() for rule in skipping.keys() - step.checks}
    sizes, counts = _scan(step, rows, {**failing, **quicker}, aggregates)
    return sizes, passed | counts


def _probed(step: Scan, rows: CheckedRows) -> Scan:
    """Return the step without the checks that no row fails, or else with the columns in which the first ones fail.

    One column that is spoilt throughout would otherwise make the engine decode all the others too.
    """
    rules = list(step.skipping)
    try:
        found = rows.fetch(step.probe(rows, _PROBED_ROWS))
    except Exception:  # The scan says what is wrong.
        return step
    failed = {rules[int(place)] for (places,) in found for place in places.split(",")}
    if len(found) < _PROBED_ROWS:
        return replace(step, checks=tuple(rule for rule in step.checks if rule in failed or rule not in step.skipping))
    return replace(step, suspects={rule.reads[0][0] for rule in failed})


def _judge_values(step: Scan, rows: CheckedRows, failing: Failing) -> tuple[Counts, Failing]:
    """Judge columns of few values. Return the counts of the checks that all pass, and quicker conditions for others."""
    if rows.slices.cut.where != sql.TRUE:  # The values of all partitions cost more than the rows of one.
        return {}, {}
    columns = {
        rule: found[0]
        for rule in step.checks
        if (found := sole_column(rule, rows.opened.row)) and found[1].name == "string"
    }
    wanted = {columns[rule] for rule in columns.keys() - skippable(step.checks, rows.opened.row).keys()}
    with suppress(Exception):  # The scan finds the same, or says what is wrong.
        values, listed = rows.tables.engine.few_values(rows.opened, wanted) if wanted else ("", ())
        if rules := tuple(rule for rule, name in columns.items() if name in listed):
            few = replace(rows, source=values, slices=whole_table())
            _, counts = _run(Scan(rules), few, failing)
            passed = {rule: Count() for rule, count in counts.items() if count.violations == {"": 0}}
            failed = {rule: columns[rule] for rule in rules if rule not in passed}
            return passed, _by_failing_values(failed, few, failing, counts)
    return {}, {}


def _by_failing_values(columns: Mapping[SqlCheck, str], few: CheckedRows, failing: Failing, counts: Counts) -> Failing:
    """Return conditions that just name the failing values, where those are few and it gives the same ``counts``."""
    if not columns:
        return {}
    with suppress(Exception):  # The checks' own conditions serve.
        sets = (f"collect_set(CASE WHEN {failing[rule].sql} THEN {quote(name)} END)" for rule, name in columns.items())
        (found,) = few.fetch(f"SELECT {numbered(sets)} FROM {few.source}")
        named = {
            rule: FailureCondition(f"{quote(name)} IN ({', '.join(map(sql.string, values))})")
            for (rule, name), values in zip(columns.items(), found, strict=True)
            if 0 < len(values) <= _FAILING_VALUES and not few.tables.sensitivity.hides(few.key, (name,), values)
        }
        again = _run(Scan(tuple(named)), few, named)[1] if named else {}
        return {rule: named[rule] for rule, count in again.items() if count == counts[rule]}
    return {}


def _scan(step: Scan, rows: CheckedRows, failing: Failing, aggregates: Aggregates | None) -> tuple[Sizes, Counts]:
    if aggregates and aggregates.pending:
        with suppress(Exception):  # Apart, each side finds out whether the fault is its own.
            return _run(step, rows, failing, aggregates)
    sizes, counts = _run_or_isolate(step, rows, failing)
    if sizes is None:
        sizes, _ = _run(replace(step, checks=()), rows, failing)
    return sizes, counts


def join(step: Scan, rows: CheckedRows, failing: Failing) -> Counts:
    """Count the rows that fail checks which need helper columns."""
    return _run_or_isolate(step, rows, failing)[1]


def group(step: Group, rows: CheckedRows, failing: Failing) -> Counts:
    """Count the keys that recur, and the rows that hold them."""
    try:
        if rows.opened.is_delta and rows.may_span_partitions(step.key):  # No key is unique beside a file that is gone.
            rows.fetch(f"SELECT {OPENS_FILES} FROM {rows.in_all_partitions}")
        with suppress(Exception):  # Grouping the whole table finds the same.
            narrow_search(step.key, rows)
            if hashes_differ(step.key, rows):
                return dict.fromkeys(step.checks, Count())
        found = rows.fetch(step.query(rows))
    except Exception as error:
        return dict.fromkeys(step.checks, Count(error=describe(error)))
    keys = {key: number for key, _, number, _ in found}
    across = {key for key, _, _, spanning in found if spanning}
    if step.join:
        return {
            rule: replace(count, keys=keys, across=across) for rule, count in join(step.join, rows, failing).items()
        }
    return dict.fromkeys(step.checks, Count({key: size for key, size, _, _ in found}, keys, across))


def _run_or_isolate(step: Scan, rows: CheckedRows, failing: Failing) -> tuple[Sizes | None, Counts]:
    """Run a step. If it fails, try it again in halves, so that one check that throws hides no other's result.

    There are no sizes if every check throws.
    """
    try:
        return _run(step, rows, failing)
    except Exception as error:
        if not step.checks:
            raise
        if len(step.checks) == 1:
            return None, {step.checks[0]: Count(error=describe(error))}
    half = len(step.checks) // 2
    sizes, first = _run_or_isolate(replace(step, checks=step.checks[:half]), rows, failing)
    other_sizes, second = _run_or_isolate(replace(step, checks=step.checks[half:]), rows, failing)
    return other_sizes if sizes is None else sizes, first | second


def _run(step: Scan, rows: CheckedRows, failing: Failing, aggregates: Aggregates | None = None) -> tuple[Sizes, Counts]:
    helpers, divided = step.helpers, step.batches(rows)

    def read(batch: Sequence[SqlCheck]) -> tuple[str, list[str]]:
        conditions = [failing[rule] for rule in batch]
        return rows.for_conditions(helpers, conditions), [condition.sql for condition in conditions]

    wanted = list(dict.fromkeys(aggregates.pending)) if aggregates else []
    found = rows.fetch(step.query(rows, wanted, read))
    if aggregates:
        aggregates.keep(wanted, [(key, values) for key, number, _, values in found if number == 0])
    sizes: Sizes = {}
    counts = {rule: Count() for rule in step.checks}
    for key, number, (size, *violations), _ in found:
        sizes[key] = max(size, sizes.get(key, 0))
        for rule, failed in zip(divided[number], violations, strict=True):
            counts[rule].violations[key] = failed
    return sizes, counts
