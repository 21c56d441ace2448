"""A few failing rows for each failed check. Only failed checks cost anything, and the driver's memory is bounded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from .constraints import Path
from .data import PART, Data
from .lowering.rules import Rule
from .lowering.scope import Helper, Scope, Target
from .plan import TablePlan
from .spec import MAX_SAMPLES, Sampling

MASK = "***"
MAX_VALUE_LENGTH = 200
MAX_COLUMNS = 100
MAX_SAMPLES_PER_TABLE = 20_000

_ROWS_PER_LOOK = 2000
_RULES_PER_LOOK = 64
_LOOKS = 3

Samples = dict[tuple[Rule, str], list[Mapping[str, Any]]]


class Sampler:
    def __init__(
        self,
        data: Data,
        table: TablePlan,
        settings: Sampling,
        failing: Mapping[Rule, Column],
        violations: Mapping[Rule, Mapping[str, int]],
    ) -> None:
        """``violations`` holds only the rules and partitions to sample."""
        self.data, self.settings, self.failing, self.violations = data, settings, failing, violations
        pairs = sum(map(len, violations.values()))
        self.size = min(settings.rows, MAX_SAMPLES, max(1, MAX_SAMPLES_PER_TABLE // max(pairs, 1)))
        self.key: list[Path] = [(found[0],) for name in table.primary_key if (found := data.opened.row.field(name))]
        self.sensitive = [tuple(map(str.lower, column.path)) for column in table.columns if column.sensitive]
        self.samples: Samples = {}

    def collect(self) -> None:
        groups: dict[tuple[Helper, ...], list[Rule]] = defaultdict(list)
        for rule in self.violations if self.size > 0 else ():
            groups[rule.helpers].append(rule)
        for helpers, rules in groups.items():
            for start in range(0, len(rules), _RULES_PER_LOOK):
                self._collect(self.data.with_helpers(helpers), rules[start : start + _RULES_PER_LOOK])

    def _collect(self, frame: DataFrame, rules: Sequence[Rule]) -> None:
        """The first failing rows usually serve every rule, and the scan stops there. Ranking is the last resort."""
        for _ in range(_LOOKS):
            total = sum(sum(self.violations[rule].values()) for rule in rules)
            if self.data.several and total > _ROWS_PER_LOOK:
                break
            first = self._tagged(frame, rules, [self.failing[rule] for rule in rules]).limit(min(total, _ROWS_PER_LOOK))
            if not (rules := self._keep(first, rules)):
                return
        # Thinning keeps the ranking small when most rows fail.
        shares = [30 * self.size / min(self.violations[rule].values()) for rule in rules]
        thinned = [
            self.failing[rule] & (F.rand() < share) if share < 1 else self.failing[rule]
            for rule, share in zip(rules, shares, strict=True)
        ]
        rank = F.expr(f"row_number() OVER (PARTITION BY {PART}, dq_rule ORDER BY dq_rule)")
        ranked = self._tagged(frame, rules, thinned).withColumn("dq_rank", rank)
        self._keep(ranked.where(f"dq_rank <= {self.size}"), rules)

    def _shown(self, rule: Rule) -> list[Path]:
        whole_row = [(name,) for name, _ in self.data.opened.row.fields] if self.settings.whole_rows else []
        return list(dict.fromkeys([*rule.reads, *whole_row]))[:MAX_COLUMNS]

    def _paths(self, rules: Sequence[Rule]) -> list[Path]:
        return list(dict.fromkeys([*self.key, *(path for rule in rules for path in self._shown(rule))]))

    def _text(self, path: Path) -> str:
        scope = Scope(Target(self.data.opened.row))
        node = scope.row
        for name in path:
            node = scope.cell(node, name).node()
        folded = tuple(map(str.lower, path))
        if any(folded[: len(secret)] == secret[: len(folded)] for secret in self.sensitive):
            return f"CASE WHEN {node.sql} IS NOT NULL THEN '{MASK}' END"
        text = f"hex({node.sql})" if node.type.name == "binary" else f"try_cast({node.sql} AS STRING)"
        return f"substr({text}, 1, {MAX_VALUE_LENGTH})"

    def _tagged(self, frame: DataFrame, rules: Sequence[Rule], conditions: Sequence[Column]) -> DataFrame:
        """One row for each row and rule that it breaks."""
        tags = F.concat_ws(",", *(F.when(condition, str(index)) for index, condition in enumerate(conditions)))
        texts = (F.expr(f"{self._text(path)} AS dq_{index}") for index, path in enumerate(self._paths(rules)))
        part = F.expr(f"CAST({self.data.part} AS STRING) AS {PART}")
        each = F.explode(F.split(F.nullif(tags, F.lit("")), ",")).alias("dq_rule")
        return frame.select("*", each).select(part, "dq_rule", *texts)

    def _keep(self, tagged: DataFrame, rules: Sequence[Rule]) -> list[Rule]:
        """Returns the rules that still lack samples."""
        paths = self._paths(rules)
        found: Samples = defaultdict(list)
        for key, tag, *texts in tagged.collect():
            rule = rules[int(tag)]
            if key in self.violations[rule] and len(found[rule, key]) < self.size:
                row = dict(zip(paths, texts, strict=False))
                sides = {"key": self.key, "values": self._shown(rule)}
                found[rule, key].append({side: {".".join(p): row[p] for p in ps} for side, ps in sides.items()})
        self.samples.update({pair: rows for pair, rows in found.items() if len(rows) > len(self.samples.get(pair, ()))})
        return [
            rule
            for rule in rules
            if any(
                len(self.samples.get((rule, key), ())) < min(n, self.size) for key, n in self.violations[rule].items()
            )
        ]
