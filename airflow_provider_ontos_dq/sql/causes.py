"""Writes the one query that counts each column's values among some groups of rows, such as a check's failing rows.

Values are counted in a fixed number of buckets by their hash, so a column of many values takes bounded memory.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..model.constraints import Path
from . import text as sql
from .rows import numbered, union
from .types import SqlType, quote

BUCKETS = 16_384
LONGEST_VALUE = 120
FAMILY = 10_000
"""Groups whose numbers agree when divided by this are compared with each other."""


@dataclass(frozen=True)
class Part:
    """Some rows to read, and the groups that they belong to."""

    relation: str
    key: str
    """SQL for a row's slice."""
    values: Sequence[str | None]
    """SQL for each column's value, or None where this relation has none."""
    groups: Mapping[int, tuple[str, str]]
    """By its number, the slice of each group and the condition that its rows meet."""

    @property
    def query(self) -> str:
        numbers: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        for number, (key, condition) in self.groups.items():
            numbers[condition][key].append(str(number))
        lists = []
        for condition, by_key in numbers.items():
            cases = " ".join(f"WHEN {sql.string(key)} THEN '{','.join(own)}'" for key, own in by_key.items())
            lists.append(f"CASE WHEN {condition} THEN CASE {self.key} {cases} END END")
        each = f"explode(regexp_extract_all(concat_ws(',', {', '.join(lists)}), '[0-9]+', 0))"
        values = numbered(value or "CAST(NULL AS STRING)" for value in self.values)
        rows = f"SELECT {values}, {each} AS dq_number FROM {self.relation}"
        texts = (f"substr(CAST(dq_{n} AS STRING), 1, {LONGEST_VALUE + 1})" for n in range(len(self.values)))
        cells = f"posexplode(array({', '.join(texts)})) AS (dq_column, dq_text)"
        return f"SELECT CAST(dq_number AS INT) AS dq_group, {cells} FROM ({rows})"


def scalar_paths(row: SqlType) -> Iterator[tuple[Path, SqlType]]:
    """Yield the columns, and the fields of structs, that hold one plain value."""
    for name, sqltype in row.fields:
        if sqltype.kind:
            yield (name,), sqltype
        yield from (((name, *path), inner) for path, inner in scalar_paths(sqltype))


def value_at(path: Path) -> str:
    return ".".join(map(quote, path))


def value_counts(parts: Sequence[Part], least_share: Mapping[int, float], bucketed: bool) -> str:
    """Return the query. It has a family's rows for each value that holds the ``least_share`` of one of its groups.

    The columns are the group, the column's number, the bucket, its least and its greatest value, and its rows. Then,
    for that group and column: all rows, those with a value, the buckets, and the buckets that hold several values.
    Each group and column has at least one row.
    """
    hashed = f"pmod(xxhash64(dq_text), {BUCKETS})" if bucketed else "xxhash64(dq_text)"
    bucket = f"CASE WHEN dq_text IS NULL THEN -1L ELSE {hashed} END"
    counted = (
        f"SELECT dq_group, dq_column, {bucket} AS dq_bucket, min(dq_text) AS dq_low, max(dq_text) AS dq_high, "
        f"count(*) AS dq_rows FROM ({union([part.query for part in parts])}) GROUP BY 1, 2, 3"
    )
    totals = {
        "dq_all": "sum(dq_rows)",
        "dq_filled": "sum(CASE WHEN dq_low IS NULL THEN 0L ELSE dq_rows END)",
        "dq_buckets": "count(dq_low)",
        "dq_mixed": "count(CASE WHEN dq_low <> dq_high THEN 1 END)",
        "dq_first": "min(dq_bucket)",
    }
    over = ", ".join(f"{total} OVER (PARTITION BY dq_group, dq_column) AS {name}" for name, total in totals.items())
    groups: dict[float, list[str]] = defaultdict(list)
    for number, share in least_share.items():
        groups[share].append(str(number))
    common = (f"dq_group IN ({', '.join(own)}) AND dq_rows >= {share}D * dq_all" for share, own in groups.items())
    wanted = sql.one_if(sql.any_of(["dq_bucket = dq_first", *common]))
    marked = (
        f"SELECT *, max({wanted}) OVER (PARTITION BY dq_group div {FAMILY}, dq_column, dq_bucket) AS dq_wanted "
        f"FROM (SELECT *, {over} FROM ({counted}))"
    )
    return (
        "SELECT dq_group, dq_column, dq_bucket, dq_low, dq_high, dq_rows, dq_all, dq_filled, dq_buckets, dq_mixed "
        f"FROM ({marked}) WHERE dq_wanted = 1"
    )
