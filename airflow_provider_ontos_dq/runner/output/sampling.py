"""Collects a few failing rows for each failed check, without filling the driver's memory."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...model.constraints import Kind, Path
from ...model.periods import Grain
from ...model.plan import TablePlan
from ...model.spec import MAX_SAMPLES, Sampling
from ...sql import text as sql
from ...sql.checks import SqlCheck
from ...sql.context import Node, SqlContext, Target
from ...sql.helpers import Helper
from ...sql.queries import first_of_each, tagged, without_spatial
from ...sql.rows import numbered, where
from ...sql.skipping import skippable
from ...sql.slices.partitions import cut_of
from ...sql.steps import batches
from ..masking.columns import MASK
from ..rows.checked_rows import CheckedRows, FailureCondition

MAX_VALUE_LENGTH = 200
MAX_COLUMNS = 100
MAX_SAMPLES_PER_TABLE = 20_000
MANY_SLICES = 1000
NEWEST_PARTITIONS = 30
NOT_SAMPLED = (
    f"A run of this size has samples only in the newest {NEWEST_PARTITIONS} partitions in which a check fails. "
    "Check this partition alone to see its failing rows."
)

_MOST_RANGES = 30
"""Each partition in a filter costs two comparisons for each row. Past this many, one range around them is quicker."""
_ROWS_PER_QUERY = 2000
_LIMIT_QUERIES = 3
_EXTRA_ROWS = 15
"""Extra rows to fetch, so that one LIMIT query usually covers the rarest check."""
ROWS_TO_GUESS_BY = 1000
_SEPARATORS = re.compile(r"[\[\]{}]|, | -> ")
"""What stands between the values in the text of a struct, an array or a map."""

Samples = dict[tuple[SqlCheck, str], list[Mapping[str, Any]]]


class SampleScope:
    """Every failed slice is sampled, except in a run of many hours or segments. There it would double the time."""

    def __init__(
        self, checked: CheckedRows, table: TablePlan, violations: Mapping[SqlCheck, Mapping[str, int]]
    ) -> None:
        self._checked, self._table = checked, table
        slices, partitioning = checked.slices, checked.tables.spec.partitioning
        self._partitions = sorted(slices.cut.keys, key=lambda each: each.order)
        places = {slices.cut.keys[each]: place for place, each in enumerate(self._partitions)}
        keys = {key for own in violations.values() for key in own}
        self._place = {key: places[slices.split.read(key)[1]] for key in keys}
        is_fine = bool(slices.split.columns) or partitioning.size is Grain.HOUR
        is_large = is_fine and len(slices.keys) > MANY_SLICES
        self.wanted = {rule: self._newest(own) if is_large else own for rule, own in violations.items()}
        """The number of failing rows in each slice that is sampled."""
        self.left_out = {key for rule, own in violations.items() for key in own.keys() - self.wanted[rule].keys()}
        """The keys of the slices in which some failed check is not sampled."""

    def _newest(self, counts: Mapping[str, int]) -> Mapping[str, int]:
        oldest = sorted({self._place[key] for key in counts})[-NEWEST_PARTITIONS:][0]
        return {key: count for key, count in counts.items() if self._place[key] >= oldest}

    def where(self, rules: Iterable[SqlCheck]) -> str:
        """Return a filter that keeps at least the rows of the slices in which these checks are sampled."""
        places = sorted({self._place[key] for rule in rules for key in self.wanted[rule]})
        if len(places) > _MOST_RANGES:
            places = list(range(places[0], places[-1] + 1))
        if len(places) == len(self._partitions) or not self._checked.slices.cut.several:
            return sql.TRUE
        wanted = [self._partitions[place] for place in places]
        return cut_of(self._table, self._checked.opened.row, wanted, self._checked.tables.spec.partitioning).where


class Sampler:
    """Collects the samples of one table. They stay in ``samples`` even if a later query fails."""

    def __init__(
        self,
        checked: CheckedRows,
        table: TablePlan,
        settings: Sampling,
        failing: Mapping[SqlCheck, FailureCondition],
        scope: SampleScope,
    ) -> None:
        """Prepare to sample the checks in ``failing``, each in the slices that ``scope`` wants."""
        self.checked, self.settings, self.failing, self.scope = checked, settings, failing, scope
        self.violations = {rule: scope.wanted[rule] for rule in failing}
        pairs = sum(map(len, self.violations.values()))
        self.size = min(settings.rows, MAX_SAMPLES, max(1, MAX_SAMPLES_PER_TABLE // max(pairs, 1)))
        self.key: list[Path] = [(found[0],) for name in table.primary_key if (found := checked.opened.row.field(name))]
        self._table, self._sensitivity = table.key, checked.tables.sensitivity
        self._looks_sensitive: dict[Path, bool] = {}
        self.samples: Samples = {}

    def collect(self) -> None:
        """Fill ``samples``, with one set of queries for each batch of checks."""
        self._guess_by_values(self._paths(list(self.violations))[:MAX_COLUMNS], [])  # One query serves all batches.
        groups: dict[tuple[Helper, ...], list[SqlCheck]] = defaultdict(list)
        for rule in self.violations:
            groups[rule.helpers].append(rule)
        for helpers, rules in groups.items():
            for batch in batches(self.checked, rules):
                relation = self.checked.for_conditions(helpers, [self.failing[rule] for rule in batch])
                if len(skippable(batch, self.checked.opened.row)) == len(batch):
                    relation = where(relation, sql.any_of(self.failing[rule].sql for rule in batch))
                self._collect(where(relation, self.scope.where(batch)), batch)

    def _collect(self, relation: str, rules: Sequence[SqlCheck]) -> None:
        """Sample one batch: with LIMIT queries, which stop the scan early, and then by ranking what is left."""
        for _ in range(_LIMIT_QUERIES):
            counts = [count for rule in rules for count in self.violations[rule].values()]
            enough = min(sum(counts), sum(counts) * (self.size + _EXTRA_ROWS) // min(counts))
            # Partitions lie one after another, so only all failing rows serve them all, with those left out.
            if self.checked.slices.several and ((enough := sum(counts)) > _ROWS_PER_QUERY or self.scope.left_out):
                break
            first = self._tagged(relation, rules, [self.failing[rule].sql for rule in rules])
            if not (rules := self._keep(f"{first} LIMIT {min(enough, _ROWS_PER_QUERY)}", rules)):
                return
        # Thinning keeps the ranking small when most rows fail.
        kept = {rule: 30 * self.size / min(self.violations[rule].values()) for rule in rules}
        thinned = [
            f"({self.failing[rule].sql}) AND rand() < {fraction!r}D" if fraction < 1 else self.failing[rule].sql
            for rule, fraction in kept.items()
        ]
        self._keep(first_of_each(self._tagged(relation, rules, thinned), self.size), rules)

    def _shown(self, rule: SqlCheck) -> list[Path]:
        """Return the columns that a sample of this check shows beside the key."""
        whole_row = [(name,) for name, _ in self.checked.opened.row.fields] if self.settings.whole_rows else []
        return list(dict.fromkeys([*rule.reads, *whole_row]))[:MAX_COLUMNS]

    def _paths(self, rules: Sequence[SqlCheck]) -> list[Path]:
        """Return the columns to fetch for these checks, the key first."""
        return list(dict.fromkeys([*self.key, *(path for rule in rules for path in self._shown(rule))]))

    def _node(self, path: Path) -> Node:
        context = SqlContext(Target(self.checked.opened.row))
        node = context.row
        for name in path:
            node = context.cell(node, name).node()
        return node

    def _text(self, path: Path) -> str:
        """Return SQL for a column's value as short text, or as the mask if it is known to be sensitive."""
        node = self._node(path)
        if self._sensitivity.hides(self._table, path):
            return f"CASE WHEN {node.sql} IS NOT NULL THEN '{MASK}' END"
        value = f"hex({node.sql})" if node.type.name == "binary" else without_spatial(node.sql, node.type)
        return f"substr(try_cast({value} AS STRING), 1, {MAX_VALUE_LENGTH})"

    def _guess_by_values(self, paths: Sequence[Path], texts: Sequence[Sequence[str | None]]) -> None:
        """Mark the columns in which these rows, or the table's first ones, hold what looks sensitive.

        A value often fails because it is malformed, and then only the other values show what it is.
        """
        unseen = [path for path in paths if path not in self._looks_sensitive]
        self._looks_sensitive |= dict.fromkeys(unseen, False)
        if asked := [path for path in unseen if self._may_show_more(path)]:
            whole = self.checked.source_of(self._table)
            first = f"SELECT {numbered(map(self._text, asked))} FROM {whole} LIMIT {ROWS_TO_GUESS_BY}"
            self._mark(asked, self.checked.fetch(first))
        self._mark(paths, texts)

    def _may_show_more(self, path: Path) -> bool:
        """Return True if a column's values could tell what its name and its classification do not."""
        stored = self._node(path).type
        holds_text = stored.kind in (None, Kind.STRING) or stored.name in ("bigint", "decimal")
        is_decided = self._sensitivity.hides(self._table, path) or self._sensitivity.is_public(self._table, path)
        return holds_text and not is_decided

    def _mark(self, paths: Sequence[Path], rows: Iterable[Sequence[str | None]]) -> None:
        for path, texts in zip(paths, zip(*rows, strict=True), strict=False):
            values = set(filter(None, texts))
            is_nested = self._node(path).type.kind is None
            parts = itertools.zip_longest(*map(_SEPARATORS.split, values), fillvalue="") if is_nested else ()
            self._looks_sensitive[path] |= any(
                self._sensitivity.hides(self._table, path, filter(None, each)) for each in (values, *parts)
            )

    def _masked(self, path: Path, text: str | None) -> str | None:
        if text and (self._looks_sensitive[path] or self._sensitivity.hides(self._table, path, [text])):
            return MASK
        return text

    def _tagged(self, relation: str, rules: Sequence[SqlCheck], conditions: Sequence[str]) -> str:
        return tagged(self.checked, self.checked.opened.row, relation, conditions, map(self._text, self._paths(rules)))

    def _keep(self, query: str, rules: Sequence[SqlCheck]) -> list[SqlCheck]:
        """Run the query, store its samples, and return the checks that still lack some."""
        places = {path: place for place, path in enumerate(self._paths(rules))}
        sides = {rule: {"key": self.key, "values": self._shown(rule)} for rule in rules}
        found: Samples = defaultdict(list)
        fetched = [row for row in self.checked.fetch(query) if row[0] in self.violations[rules[int(row[1])]]]
        self._guess_by_values(list(places), [row[2:] for row in fetched])
        for key, tag, *texts in fetched:
            rule = rules[int(tag)]
            if len(found[rule, key]) < self.size:
                sample = {
                    side: {".".join(path): self._masked(path, texts[places[path]]) for path in paths}
                    for side, paths in sides[rule].items()
                }
                found[rule, key].append(sample)
        self.samples.update({pair: rows for pair, rows in found.items() if len(rows) > len(self.samples.get(pair, ()))})
        return [
            rule
            for rule in rules
            if any(
                len(self.samples.get((rule, key), ())) < min(n, self.size) for key, n in self.violations[rule].items()
            )
        ]
