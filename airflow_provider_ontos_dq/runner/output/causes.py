"""Finds the causes of a table's failed checks, with one query for all checks and slices."""

from __future__ import annotations

import json
import logging
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ...judging.causes import LEAST_MOVED_SHARE, LEAST_SHARE, moved, shared_by_failing
from ...model import constraints as c
from ...model.causes import FILE, Cause
from ...model.plan import TablePlan
from ...model.slicing import Slice
from ...model.verdicts import Status
from ...sql import text as sql
from ...sql.causes import BUCKETS, FAMILY, Part, scalar_paths, value_at, value_counts
from ...sql.checks import SqlCheck
from ...sql.rows import where
from ...sql.types import FLOATING
from ...state.prediction import earlier_periods
from ..engine.errors import describe, error_class
from ..evaluate.measured.checks import MeasuredChecks
from ..masking.shared_values import Place
from ..rows.checked_rows import CheckedRows, FailureCondition
from .causes_counts import ValueCounts
from .sampling import ROWS_TO_GUESS_BY, SampleScope
from .slice_results import Judged

log = logging.getLogger(__name__)

MAX_COLUMNS = 120
MAX_GROUPS = 1000
MAX_COUNTERS = 3_000_000
"""For all groups and columns together. It bounds the engine's memory."""
MAX_CELLS = 20_000_000
"""Rows times columns. It bounds the time: past it, the large groups are sampled, and their counts are estimates."""
LEAST_SAMPLE = 100_000
_EARLIER_PERIODS = 7
_FIRST_ROWS = 0
"""The group of the table's first rows, whose values may show that a column is sensitive."""
_GENERATED_FILE = re.compile(r"(^|/)part-[0-9a-f.c-]+(\.[a-z0-9]+)?\.parquet$")

_Side = tuple[CheckedRows, str]
"""Some rows, and the key of one of their slices."""


@dataclass(frozen=True)
class _Question:
    """A failed check in one slice."""

    rule: SqlCheck
    key: str
    checked: _Side
    size: int
    others: Sequence[_Side]
    """What the checked rows are compared with. For a row check, it is those of them that fail."""
    other_size: int
    """The rows in each of those. Unless they are failing rows, it is a guess."""


@dataclass(frozen=True, kw_only=True)
class CauseFinder:
    """Where the limits leave no room for all failures, the newest slices get causes."""

    table: TablePlan
    rows: CheckedRows
    sizes: Mapping[str, int]
    changed_sizes: Mapping[str, int]
    failing: Mapping[SqlCheck, FailureCondition]
    read_by: Callable[[SqlCheck], CheckedRows]
    measured: MeasuredChecks

    def add_to(self, judged: Judged) -> None:
        """Give the failed results their causes. Whatever goes wrong, the results stand without them."""
        try:
            if questions := list(self._questions(judged)):
                for question, causes in _Search(self, questions).run():
                    if self.rows.tables.spec.sampling.rows <= 0:
                        causes = tuple(cause.without_value() for cause in causes)
                    results = judged[question.rule]
                    results[question.key] = replace(results[question.key], causes=causes)
        except Exception as error:  # Its message may hold data.
            kind = error_class(describe(error)) or type(error).__name__
            log.warning("The causes of the failures in %s could not be found: %s", self.table.table, kind)

    def _questions(self, judged: Judged) -> Iterator[_Question]:
        failed: dict[str, list[SqlCheck]] = defaultdict(list)
        for rule, results in judged.items():
            if rule in self.failing or _is_volume(rule.check.test):
                for key in (key for key, result in results.items() if result.status is Status.FAILED):
                    failed[key].append(rule)
        slices = [(each, key) for each, key in self.rows.slices.keys.items() if key in failed and self.sizes.get(key)]
        slices = sorted(slices, key=lambda item: item[0].order, reverse=True)[:MAX_GROUPS]
        volumes = [each for each, key in slices if any(_looks_back(rule.check.test) for rule in failed[key])]
        earlier, usual = self._earlier(volumes), max(self.sizes.values(), default=0)
        for each, key in slices:
            size = self.sizes[key]
            for rule in failed[key]:
                result = judged[rule][key]
                if rule in self.failing:
                    count, side = (result.violations or 0) - (result.unassigned or 0), (self.read_by(rule), key)
                    read = size if side[0].source == self.rows.source else self.changed_sizes.get(key, 0)
                    if 1 < count < read:  # One row, or every row, has nothing in common that sets it apart.
                        yield _Question(rule, key, side, read, [side], count)
                elif isinstance(rule.check.test, c.Reconciliation):
                    own, source = (_side(rows, each) for rows in self.measured.compared(rule))
                    yield _Question(rule, key, own, size, [source], usual)
                elif each in earlier:
                    yield _Question(rule, key, (self.rows, key), size, earlier[each], usual)

    def _earlier(self, failed: Sequence[Slice]) -> dict[Slice, list[_Side]]:
        """Return the periods before each failed one that did not fail too. Windows may overlap, so each reads apart."""
        together: dict[str | None, dict[Slice, list[Slice]]] = defaultdict(dict)
        skipped = set(failed)
        for each in failed:
            if each.period:
                before = (Slice(period.name, period, each.segment) for period in earlier_periods(each.period)[1])
                if wanted := [one for one in before if one not in skipped][:_EARLIER_PERIODS]:
                    together[None if each.period.grain else each.partition][each] = wanted
        found: dict[Slice, list[_Side]] = {}
        for group in together.values():
            periods = sorted({one.unsplit for own in group.values() for one in own}, key=lambda one: one.order)
            rows = CheckedRows.of(self.rows.tables, self.table.key, periods)
            found |= {each: [_side(rows, one) for one in own] for each, own in group.items()}
        return found


class _Search:
    """The query for some questions, and their answers."""

    def __init__(self, finder: CauseFinder, questions: Sequence[_Question]) -> None:
        self._finder, self._rows, self._table = finder, finder.rows, finder.table.key
        self._sensitivity = self._rows.tables.sensitivity
        self._paths = self._columns()[:MAX_COLUMNS]
        self._families: dict[tuple[str, str, str], int] = {}
        self._groups: dict[int, tuple[CheckedRows, str, SqlCheck | None]] = {}
        self._asked: list[tuple[_Question, int, list[int]]] = []
        self._counters = 0
        self._sizes: dict[int, int] = {}
        for question in questions:
            self._ask(question)
        room = max(LEAST_SAMPLE, MAX_CELLS // (max(len(self._paths), 1) * len(self._groups)))
        self._steps = {number: -(-size // room) for number, size in self._sizes.items() if size > room}
        """For each sampled group, the number of rows of which one is counted."""

    def _columns(self) -> list[c.Path]:
        """Return the columns that may be named. Those that seldom repeat a value come last."""
        split = set(map(str.lower, self._rows.slices.split.columns))
        found = sorted(
            scalar_paths(self._rows.opened.row),
            key=lambda each: each[1].name in (*FLOATING, "decimal", "timestamp", "timestamp_ntz"),
        )
        return [
            path for path, _ in found if path[0].lower() not in split and not self._sensitivity.hides(self._table, path)
        ]

    def _ask(self, question: _Question) -> None:
        """Add a question's groups, unless the limits leave no room for them."""
        (rows, key), rule, width = question.checked, question.rule, len(self._paths)
        is_new = (place := (rows.checked, rows.slice_key, key)) not in self._families
        sizes = [question.size if is_new else 0, *[question.other_size] * len(question.others)]
        counters = self._counters + width * sum(min(size, BUCKETS) for size in sizes)
        if self._asked and (counters > MAX_COUNTERS or len(self._groups) >= MAX_GROUPS):
            return
        self._counters = counters
        own = FAMILY * self._families.setdefault(place, len(self._families) + 1)
        self._groups[own], self._sizes[own] = (rows, key, None), question.size
        others = []
        for other in question.others:
            others.append(own + len(self._groups))
            self._groups[others[-1]] = (*other, rule if rule in self._finder.failing else None)
        self._sizes |= dict.fromkeys(others, question.other_size)
        self._asked.append((question, own, others))

    def run(self) -> Iterator[tuple[_Question, tuple[Cause, ...]]]:
        source, origins = self._rows.tables.engine.with_origins(self._rows.opened)
        paths = self._paths + [tuple(name.split(".")) for name in origins]
        if not paths:
            return
        shares = {_FIRST_ROWS: 0.0}
        for question, own, others in self._asked:
            is_row_check = question.rule in self._finder.failing
            shares |= (
                dict.fromkeys(others, LEAST_SHARE) if is_row_check else dict.fromkeys([own, *others], LEAST_MOVED_SHARE)
            )
        bucketed = any(each.size > BUCKETS or each.rule not in self._finder.failing for each, _, _ in self._asked)
        query = value_counts(list(self._parts(source, list(origins.values()))), shares, bucketed)
        failing = {number: self._sizes[number] for number, (_, _, rule) in self._groups.items() if rule}
        counts = ValueCounts([".".join(path) for path in paths], self._rows.fetch(query), self._steps, failing)
        shown = [path for number, path in enumerate(paths) if self._may_show(path, counts.texts[number])]
        for question, own, others in self._asked:
            names = [".".join(path) for path in shown if self._may_explain(question, path)]
            checked, *compared = counts.tallies([own, *others], names)
            if question.rule not in self._finder.failing:
                yield question, moved(checked, compared, isinstance(question.rule.check.test, c.Reconciliation))
            elif compared:
                yield question, shared_by_failing(checked, compared[0])

    def _parts(self, source: str, origins: Sequence[str]) -> Iterator[Part]:
        """Yield a part for each relation. ``source`` is the table with the columns that say where a row came from."""
        finder, row = self._finder, self._rows.opened.row
        none = [None] * len(origins)
        first = f"(SELECT * FROM {self._rows.source} LIMIT {ROWS_TO_GUESS_BY})"
        texts = {path for path, each in scalar_paths(row) if each.name in ("string", "bigint", "decimal")}
        values = [value_at(path) if path in texts else None for path in self._paths]
        yield Part(first, "''", [*values, *none], {_FIRST_ROWS: ("", sql.TRUE)})
        by_relation: dict[tuple[str, str], list[int]] = defaultdict(list)
        for number, (rows, _, _) in self._groups.items():
            by_relation[rows.checked, rows.slice_key].append(number)
        for numbers in by_relation.values():
            groups = {number: self._groups[number] for number in numbers}
            rows = groups[numbers[0]][0]
            # The plain SQL finds the same rows as DQX's column, and is quicker to plan.
            conditions = {
                rule: FailureCondition(rule.fails) if rule.passes else finder.failing[rule]
                for _, _, rule in groups.values()
                if rule
            }
            has_origins = rows.source == self._rows.source and bool(conditions)
            read = replace(rows, source=source) if has_origins else rows
            relation = read.for_conditions([h for rule in conditions for h in rule.helpers], [*conditions.values()])
            if rows.slices.cut is self._rows.slices.cut and rows.slice_key == self._rows.slice_key:
                any_rule = self._asked[0][0].rule
                scope = SampleScope(self._rows, finder.table, {any_rule: {key: 1 for _, key, _ in groups.values()}})
                relation = where(relation, scope.where([any_rule]))
            stored = {".".join(path).lower() for path, _ in scalar_paths(rows.opened.row)}
            values = [value_at(path) if ".".join(path).lower() in stored else None for path in self._paths]
            wanted = {n: (key, conditions[rule].sql if rule else sql.TRUE) for n, (_, key, rule) in groups.items()}
            for number in wanted.keys() & self._steps.keys():
                key, condition = wanted[number]
                wanted[number] = key, f"({condition}) AND rand() * {self._steps[number]} < 1"
            yield Part(relation, rows.slice_key, [*values, *(origins if has_origins else none)], wanted)

    def _may_show(self, path: c.Path, texts: Mapping[int, set[str]]) -> bool:
        """Return True unless the values that some group has in a column mark it as sensitive."""
        hides, every = self._sensitivity.hides, set().union(*texts.values())
        if any(hides(self._table, path, each) for each in (*texts.values(), *([text] for text in every))):
            return False
        if any(self._sensitivity.without_folders(self._table, text) != text for text in every):
            return False
        if ".".join(path) == FILE and not all(map(_GENERATED_FILE.search, every)):
            # Someone chose these names, perhaps by a sensitive column's values.
            return not any(hides(self._table, (name,)) for name, _ in self._rows.opened.row.fields)
        return True

    def _may_explain(self, question: _Question, path: c.Path) -> bool:
        """Return True if the check does not itself read a column, and both sides of a comparison have it."""
        rule, test, place = question.rule, question.rule.check.test, Place(self._table, ()).at(*path)
        reads = list(rule.reads)
        if rule not in self._finder.failing and path not in self._paths:
            return False
        if isinstance(test, c.DqxRule):
            return not re.search(
                rf"(?i)(?<!\w){re.escape(path[0])}(?!\w)", json.dumps(test.rule["check"], ensure_ascii=False)
            )
        if isinstance(test, c.Anomaly) and test.path:
            reads.append(test.path)
        if isinstance(test, c.Reconciliation):
            reads += ((name,) for name in (*test.measure.columns, *test.source_measure.columns))
            if not question.others[0][0].opened.row.field(path[0]) or self._sensitivity.hides(test.source, path):
                return False
        return not any(map(place.overlaps, filter(None, reads)))


def _side(rows: CheckedRows, each: Slice) -> _Side:
    split = rows.slices.split
    return rows, split.write(each.segment if split.columns else (), rows.slices.cut.keys[each.unsplit])


def _looks_back(test: c.Constraint) -> bool:
    is_total = isinstance(test, c.Anomaly) and test.metric in (c.Metric.ROW_COUNT, c.Metric.SUM)
    return is_total or isinstance(test, c.RowCount)


def _is_volume(test: c.Constraint) -> bool:
    return _looks_back(test) or isinstance(test, c.Reconciliation)
