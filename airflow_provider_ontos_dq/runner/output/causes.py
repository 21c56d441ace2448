"""Finds the causes of a table's failed checks: it draws a few rows, and counts the values that stand out in them."""

from __future__ import annotations

import itertools
import json
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from ...judging.causes import Candidate, Tallies, Tally, common_in_failing, may_have_moved, moved, shared_by_failing
from ...model import constraints as c
from ...model.causes import FILE, Cause
from ...model.plan import TablePlan
from ...model.slicing import Slice
from ...model.verdicts import Status
from ...sql import text as sql
from ...sql.causes import (
    LONGEST_VALUE,
    NO_TEXT,
    count_of,
    exact_columns,
    marked,
    scalar_paths,
    shortened,
    text_at,
    variety_of,
)
from ...sql.checks import SqlCheck
from ...sql.rows import numbered, where
from ...sql.types import FLOATING
from ...state.prediction import earlier_periods
from ..engine.errors import describe, error_class
from ..evaluate.measured.checks import MeasuredChecks
from ..masking.shared_values import Place
from ..rows.checked_rows import CheckedRows, FailureCondition
from .drawing import Pool, draw
from .sampling import ROWS_TO_GUESS_BY, SampleScope
from .slice_results import Judged

log = logging.getLogger(__name__)

MAX_COLUMNS = 120
MAX_CHECKS = 10
MAX_QUESTIONS = 30
_FAILING_ROWS = 150
_CHECKED_ROWS = 400
_VOLUME_ROWS = 1500
"""About so many rows are drawn: of a check's failing rows, of their slice, and of each side of a comparison."""
_CANDIDATES = 6
_CANDIDATES_OF_COPIES = 40
_EARLIER_PERIODS = 7
_GENERATED_FILE = re.compile(r"(^|/)part-[0-9a-f.c-]+(\.[a-z0-9]+)?\.parquet$")

Causes = dict[tuple[SqlCheck, str], tuple[Cause, ...]]
"""By check and slice's key."""


@dataclass(frozen=True)
class _Group:
    """The rows of one slice, or those of them that fail a check."""

    rows: CheckedRows = field(compare=False)
    relation: tuple[str, str]
    """Equal for groups that one query can read."""
    key: str
    failing: SqlCheck | None = None


@dataclass(frozen=True, eq=False)
class _Question:
    """A failed check in one slice."""

    rule: SqlCheck
    key: str
    checked: _Group
    others: Sequence[_Group]
    """What the checked rows are compared with. For a row check, it is those of them that fail."""
    sizes: Mapping[_Group, int]
    """The rows in each group, where that is known."""

    @property
    def of_copies(self) -> bool:
        return isinstance(self.rule.check.test, c.Reconciliation)


@dataclass(frozen=True, kw_only=True)
class CauseFinder:
    """Where the limits leave no room for all failures, the newest slices get causes, and in them the worst checks."""

    table: TablePlan
    rows: CheckedRows
    sizes: Mapping[str, int]
    changed_sizes: Mapping[str, int]
    failing: Mapping[SqlCheck, FailureCondition]
    read_by: Callable[[SqlCheck], CheckedRows]
    measured: MeasuredChecks

    def find(self, judged: Judged) -> Causes:
        """Return the causes of the failed results. Whatever goes wrong, the results stand without them."""
        found: Causes = {}
        if self.rows.tables.trial is not None:
            return found
        try:
            if questions := list(itertools.islice(self._questions(judged), MAX_QUESTIONS)):
                for question, causes in _Search(self, questions).run():
                    if self.rows.tables.spec.sampling.rows <= 0:
                        causes = tuple(cause.without_value() for cause in causes)
                    found[question.rule, question.key] = causes
        except Exception as error:  # Its message may hold data.
            kind = error_class(describe(error)) or type(error).__name__
            log.warning("The causes of the failures in %s could not be found: %s", self.table.table, kind)
        return found

    def _questions(self, judged: Judged) -> Iterator[_Question]:
        failed: dict[str, list[SqlCheck]] = defaultdict(list)
        for rule, results in judged.items():
            if rule in self.failing or _is_volume(rule.check.test):
                for key in (key for key, result in results.items() if result.status is Status.FAILED):
                    failed[key].append(rule)
        slices = [(each, key) for each, key in self.rows.slices.keys.items() if key in failed and self.sizes.get(key)]
        slices.sort(key=lambda item: item[0].order, reverse=True)
        volumes = [each for each, key in slices if any(_looks_back(rule.check.test) for rule in failed[key])]
        earlier, asked = self._earlier(volumes), set[SqlCheck]()
        for each, key in slices:
            bad = {
                rule: (judged[rule][key].violations or 0) - (judged[rule][key].unassigned or 0) for rule in failed[key]
            }
            for rule in sorted(bad, key=lambda rule: (rule in self.failing, -bad[rule])):
                if rule not in asked and len(asked) >= MAX_CHECKS:
                    continue
                size = self.sizes[key]
                if rule in self.failing:
                    own = _group(self.read_by(rule), key)
                    size = size if own.rows.source == self.rows.source else self.changed_sizes.get(key, 0)
                    # One row, or every row, has nothing in common that sets it apart.
                    others = [replace(own, failing=rule)] if 1 < bad[rule] < size else []
                elif isinstance(rule.check.test, c.Reconciliation):
                    own, *others = (_side(rows, each) for rows in self.measured.compared(rule))
                else:
                    own, others = _group(self.rows, key), earlier.get(each, [])
                if others:
                    asked.add(rule)
                    sizes = {own: size, others[0]: bad[rule]} if rule in self.failing else {}
                    yield _Question(rule, key, own, others, sizes)

    def _earlier(self, failed: Sequence[Slice]) -> dict[Slice, list[_Group]]:
        """Return the periods before each failed one that did not fail too. Windows may overlap, so each reads apart."""
        together: dict[str | None, dict[Slice, list[Slice]]] = defaultdict(dict)
        skipped = set(failed)
        for each in failed[:MAX_QUESTIONS]:
            if each.period:
                before = (Slice(period.name, period, each.segment) for period in earlier_periods(each.period)[1])
                if wanted := [one for one in before if one not in skipped][:_EARLIER_PERIODS]:
                    together[None if each.period.grain else each.partition][each] = wanted
        found: dict[Slice, list[_Group]] = {}
        for group in together.values():
            periods = sorted({one.unsplit for own in group.values() for one in own}, key=lambda one: one.order)
            rows = CheckedRows.of(self.rows.tables, self.table.key, periods)
            found |= {each: [_side(rows, one) for one in own] for each, own in group.items()}
        return found


class _Search:
    """The queries for some questions, and their answers."""

    def __init__(self, finder: CauseFinder, questions: Sequence[_Question]) -> None:
        self._finder, self._rows, self._table, self._questions = finder, finder.rows, finder.table.key, questions
        self._sensitivity = self._rows.tables.sensitivity
        self._source, self._origins = self._rows.tables.engine.with_origins(self._rows.opened)
        paths = self._columns()[:MAX_COLUMNS] + [tuple(name.split(".")) for name in self._origins]
        self._paths = {".".join(path): path for path in paths}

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

    def run(self) -> Iterator[tuple[_Question, tuple[Cause, ...]]]:
        samples = self._draw() if self._paths else {}
        hinted = {question: self._candidates(question, samples) for question in self._questions}
        shown = self._shown({name for own in hinted.values() for name, _ in own}, samples)
        candidates = {
            question: kept[: _CANDIDATES_OF_COPIES if question.of_copies else _CANDIDATES]
            for question, own in hinted.items()
            if (kept := [each for each in own if each[0] in shown])
        }
        wanted: dict[_Group, list[Candidate]] = defaultdict(list)
        for question, own in candidates.items():
            for group in (question.checked, *question.others):
                wanted[group] += own
        counts = self._count(wanted, samples)
        for question, own in candidates.items():
            sides = [counts[group] for group in (question.checked, *question.others) if group in counts]
            # The columns without a candidate were tried too.
            tried = {name: Tally(distinct=tally.distinct) for name, tally in samples[question.checked].items()}
            checked, *others = _only(own, sides, list(self._paths))
            if question.rule in self._finder.failing:
                yield question, shared_by_failing(tried | checked, others[0])
            else:
                yield question, moved(tried | checked, others, question.of_copies)

    def _draw(self) -> dict[_Group, dict[str, Tally]]:
        """Return the tallies of some random rows of each group that has any."""
        sizes = {group: size for question in self._questions for group, size in question.sizes.items()}
        wanted: dict[_Group, int] = defaultdict(int)
        for question in self._questions:
            for group in (question.checked, *question.others):
                share = 1 if group == question.checked else len(question.others)
                usual = _CHECKED_ROWS if question.sizes else _VOLUME_ROWS // share
                wanted[group] = max(wanted[group], _FAILING_ROWS if group.failing else usual)
        for rows, relation, groups, _ in self._readings(wanted.keys() - sizes.keys()):
            found = {row[0]: row[1] for row in rows.fetch(rows.by_slice(relation, "count(*)"))}
            sizes |= {group: found.get(group.key, 0) for group in groups}
        # Nothing tells whether the first rows of a period are like its others.
        volumes = {group for each in self._questions if not each.sizes for group in (each.checked, *each.others)}
        samples = {}
        for rows, relation, groups, texts in self._readings(group for group in wanted if sizes[group]):
            pools = {group: Pool(condition, group.key) for group, condition in groups.items()}
            numbers = {pool: (wanted[group], sizes[group]) for group, pool in pools.items()}
            drawn = draw(rows, relation, list(texts.values()), numbers, may_stop_early=volumes.isdisjoint(groups))
            for group, pool in pools.items():
                if own := drawn[pool]:
                    samples[group] = {
                        name: Tally(len(own), len(own) - counts[None], len(counts), counts)
                        for name, counts in zip(texts, map(Counter, zip(*own, strict=True)), strict=True)
                    }
        return samples

    def _candidates(self, question: _Question, samples: Mapping[_Group, Tallies]) -> list[Candidate]:
        names = [name for name, path in self._paths.items() if self._may_explain(question, path)]
        sides = [samples[group] for group in (question.checked, *question.others) if group in samples]
        if len(sides) < 2 or question.checked not in samples:
            return []
        checked, *others = ({name: side[name] for name in names} for side in sides)
        if question.rule in self._finder.failing:
            found = common_in_failing(checked, others[0], question.sizes[question.checked])
        else:
            found = may_have_moved(checked, others, question.of_copies)
        return [(name, value) for name, value in found if len(value or "") <= LONGEST_VALUE]

    def _count(
        self, wanted: Mapping[_Group, Sequence[Candidate]], samples: Mapping[_Group, Tallies]
    ) -> dict[_Group, dict[str, Tally]]:
        """Return the exact counts of the candidates, in each group that has rows.

        A column's variety is that of the sample, unless it may be nearly unique.
        """
        plain = (tallies for group, tallies in samples.items() if not group.failing)
        varied = {name for tallies in plain for name, tally in tallies.items() if 3 * tally.distinct > tally.filled}
        counts: dict[_Group, dict[str, Tally]] = defaultdict(dict)
        for rows, relation, groups, texts in self._readings(wanted):
            (with_marks, marks), exact = marked(relation, groups.values()), exact_columns(rows.opened.row)
            aggregates = [f"count({mark})" for mark in marks.values()]
            for group, condition in groups.items():
                for name, value in wanted[group]:
                    aggregates += variety_of(texts[name]) if name in varied else ()
                    aggregates.append(count_of(marks[condition], texts[name], value, exact))
            aggregates = list(dict.fromkeys(aggregates))
            fetched = rows.fetch(rows.by_slice(with_marks, *aggregates))
            by_key = {key: dict(zip(aggregates, numbers, strict=True)) for key, *numbers in fetched}
            for group, condition in groups.items():
                if (found := by_key.get(group.key)) and (size := found[f"count({marks[condition]})"]):
                    for name, value in wanted[group]:
                        filled, distinct = size, samples[group][name].distinct if group in samples else 0
                        if name in varied:
                            filled, distinct = (found[each] for each in variety_of(texts[name]))
                        tally = counts[group].setdefault(name, Tally(size, filled, distinct))
                        tally.counts[value] = found[count_of(marks[condition], texts[name], value, exact)]
        return counts

    def _readings(
        self, wanted: Iterable[_Group]
    ) -> Iterator[tuple[CheckedRows, str, dict[_Group, str], dict[str, str]]]:
        """Yield what each query needs: the rows, their relation, each group's condition and each column's text."""
        by_relation: dict[tuple[str, str], list[_Group]] = defaultdict(list)
        for group in wanted:
            by_relation[group.relation].append(group)
        for groups in by_relation.values():
            rows, rules = groups[0].rows, [group.failing for group in groups if group.failing]
            # The plain SQL finds the same rows as DQX's column, and is quicker to plan.
            failing = {
                rule: FailureCondition(rule.fails) if rule.passes else self._finder.failing[rule] for rule in rules
            }
            origins = self._origins if rows.source == self._rows.source and rules else {}
            read = replace(rows, source=self._source) if origins else rows
            relation = read.for_conditions([each for rule in failing for each in rule.helpers], [*failing.values()])
            if rows.slices.cut is self._rows.slices.cut and rows.slice_key == self._rows.slice_key:
                any_rule = self._questions[0].rule
                scope = SampleScope(self._rows, self._finder.table, {any_rule: {group.key: 1 for group in groups}})
                relation = where(relation, scope.where([any_rule]))
            stored = {".".join(path).lower() for path, _ in scalar_paths(rows.opened.row)}
            texts = {name: text_at(path) if name.lower() in stored else NO_TEXT for name, path in self._paths.items()}
            texts |= {name: text_at((column,)) for name, column in origins.items()}
            yield rows, relation, {g: failing[g.failing].sql if g.failing else sql.TRUE for g in groups}, texts

    def _shown(self, names: Set[str], samples: Mapping[_Group, Tallies]) -> set[str]:
        """Return those of some columns that look sensitive neither in a sample nor in the table's first rows."""
        seen = {name: [set(filter(None, each[name].counts)) for each in samples.values()] for name in names}
        types = {".".join(path): each.name for path, each in scalar_paths(self._rows.opened.row)}
        if asked := [name for name in names if types.get(name) in ("string", "bigint", "decimal")]:
            texts = numbered(shortened(text_at(self._paths[name])) for name in asked)
            first = self._rows.fetch(f"SELECT {texts} FROM {self._rows.source} LIMIT {ROWS_TO_GUESS_BY}")
            for name, values in zip(asked, zip(*first, strict=True), strict=False):
                seen[name].append(set(filter(None, values)))
        return {name for name in names if self._may_show(self._paths[name], seen[name])}

    def _may_show(self, path: c.Path, texts: Sequence[set[str]]) -> bool:
        """Return True unless the values that some group has in a column mark it as sensitive."""
        hides, every = self._sensitivity.hides, set().union(*texts)
        if any(hides(self._table, path, each) for each in (*texts, *([text] for text in every))):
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
        if rule not in self._finder.failing and ".".join(path) in self._origins:
            return False
        if isinstance(test, c.DqxRule):
            return not re.search(
                rf"(?i)(?<!\w){re.escape(path[0])}(?!\w)", json.dumps(test.rule["check"], ensure_ascii=False)
            )
        if isinstance(test, c.Anomaly) and test.path:
            reads.append(test.path)
        if isinstance(test, c.Reconciliation):
            reads += ((name,) for name in (*test.measure.columns, *test.source_measure.columns))
            if not question.others[0].rows.opened.row.field(path[0]) or self._sensitivity.hides(test.source, path):
                return False
        return not any(map(place.overlaps, filter(None, reads)))


def _only(candidates: Sequence[Candidate], sides: Sequence[Tallies], order: Sequence[str]) -> list[dict[str, Tally]]:
    """Return each side's tallies of some candidates, without the nearly unique columns."""
    kept: list[dict[str, Tally]] = [{} for _ in sides]
    for name in order:
        values = [value for column, value in candidates if column == name]
        if values and not max((side[name] for side in sides), key=lambda tally: tally.rows).is_nearly_unique:
            for own, side in zip(kept, sides, strict=True):
                own[name] = replace(side[name], counts={value: side[name].of(value) for value in values})
    return kept


def _group(rows: CheckedRows, key: str) -> _Group:
    return _Group(rows, (rows.checked, rows.slice_key), key)


def _side(rows: CheckedRows, each: Slice) -> _Group:
    split = rows.slices.split
    return _group(rows, split.write(each.segment if split.columns else (), rows.slices.cut.keys[each.unsplit]))


def _looks_back(test: c.Constraint) -> bool:
    is_total = isinstance(test, c.Anomaly) and test.metric in (c.Metric.ROW_COUNT, c.Metric.SUM)
    return is_total or isinstance(test, c.RowCount)


def _is_volume(test: c.Constraint) -> bool:
    return _looks_back(test) or isinstance(test, c.Reconciliation)
